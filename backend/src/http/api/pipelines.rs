//! Making, steering and deleting pipelines.

use axum::Json;
use axum::body::Bytes;
use axum::extract::Path;
use axum::http::header::LOCATION;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::json;
use weir_shared::access::Role::{Admin, Operator, Viewer};
use weir_shared::pipeline::{Definition, PipelinePreview, PipelineStatus};

use crate::http::guard::Asker;
use crate::http::input::Parameters;
use crate::http::route::{Effect, Parameter, Route, Scope};
use crate::http::{Failure, State, blocking};
use crate::pipeline::{self, Lag, Plan, Tables};
use crate::refusal::Refusal;

type Status = Result<Json<PipelineStatus>, Failure>;

pub fn routes() -> Vec<Route> {
    let example = || json!({ "name": "by_product", "topic": "order_queue", "key": "productCode", "measures": { "paid": "sum(payAmt)" } });
    vec![
        Route::new(Method::GET, "/api/pipelines", list)
            .does("List the pipelines")
            .by(Viewer, Scope::Handler)
            .gives::<Vec<PipelineStatus>>(200),
        Route::new(Method::POST, "/api/pipelines", create)
            .does("Create a pipeline")
            .by(Operator, Scope::Handler)
            .takes::<Definition>(example())
            .gives::<PipelineStatus>(201),
        Route::new(Method::POST, "/api/pipeline-preview", preview)
            .does("Try a definition on its topic's newest records")
            .by(Viewer, Scope::Handler)
            .effect(Effect::Asks)
            .takes::<Definition>(example())
            .gives::<PipelinePreview>(200),
        Route::new(Method::GET, "/api/pipelines/{name}", status)
            .does("Tell how a pipeline stands")
            .by(Viewer, Scope::Pipeline)
            .gives::<PipelineStatus>(200),
        Route::new(Method::DELETE, "/api/pipelines/{name}", delete)
            .does("Delete a pipeline")
            .by(Admin, Scope::Pipeline)
            .with([Parameter::choice("tables", &["keep", "drop"], "With `drop`, its results go too.")])
            .gives_nothing(204),
        Route::new(Method::POST, "/api/pipelines/{name}/pause", pause)
            .does("Pause a pipeline")
            .by(Operator, Scope::Pipeline)
            .gives::<PipelineStatus>(200),
        Route::new(Method::POST, "/api/pipelines/{name}/resume", resume)
            .does("Resume a pipeline")
            .by(Operator, Scope::Pipeline)
            .gives::<PipelineStatus>(200),
    ]
}

async fn list(server: State, asker: Asker) -> Result<Json<Vec<PipelineStatus>>, Failure> {
    let statuses = move || {
        // One may be deleted while the others are being asked about.
        let is_gone = |error: &anyhow::Error| matches!(error.downcast_ref(), Some(Refusal::NotFound(_)));
        let seen =
            server.app.pipelines.current()?.into_iter().filter(|one| asker.topics.cover(&one.plan.topic));
        let statuses = seen.map(|pipeline| pipeline.status(Lag::Measured));
        statuses.filter(|status| !status.as_ref().is_err_and(is_gone)).collect()
    };
    blocking(statuses).await.map(Json)
}

async fn status(server: State, Path(name): Path<String>) -> Status {
    blocking(move || server.app.pipelines.find(&name)?.status(Lag::Measured)).await.map(Json)
}

async fn create(
    server: State,
    asker: Asker,
    parameters: Parameters,
    text: Bytes,
) -> Result<Response, Failure> {
    let definition = parameters.body(&text)?;
    let plan = Plan::checked(&definition).map_err(anyhow::Error::from)?;
    asker.check([&plan.topic])?;
    if let Some(result) = plan.result_topics().iter().find(|topic| !asker.topics.cover(topic)) {
        return Err(asker
            .beyond(&format!(
                "this pipeline would publish to {result}; choose another name, or leave emit at never"
            ))
            .into());
    }
    let status = blocking(move || server.app.pipelines.create(definition)).await?;
    Ok((StatusCode::CREATED, [(LOCATION, format!("/api/pipelines/{}", status.name))], Json(status))
        .into_response())
}

async fn preview(
    server: State,
    asker: Asker,
    parameters: Parameters,
    text: Bytes,
) -> Result<Json<PipelinePreview>, Failure> {
    let definition: Definition = parameters.body(&text)?;
    asker.check([&definition.topic])?;
    let turn = server.previews.clone().acquire_owned().await;
    blocking(move || pipeline::preview(&server.app.context, &definition).inspect(|_| drop(turn)))
        .await
        .map(Json)
}

async fn pause(server: State, Path(name): Path<String>) -> Status {
    blocking(move || server.app.pipelines.set_paused(&name, true)).await.map(Json)
}

async fn resume(server: State, Path(name): Path<String>) -> Status {
    blocking(move || server.app.pipelines.set_paused(&name, false)).await.map(Json)
}

async fn delete(
    server: State,
    Path(name): Path<String>,
    mut parameters: Parameters,
) -> Result<StatusCode, Failure> {
    let tables = parameters.choice("tables", &[("keep", Tables::Keep), ("drop", Tables::Drop)])?;
    parameters.finish()?;
    blocking(move || server.app.pipelines.delete(&name, tables.unwrap_or(Tables::Keep))).await?;
    Ok(StatusCode::NO_CONTENT)
}
