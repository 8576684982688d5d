//! Making, steering and deleting pipelines.

use axum::Json;
use axum::body::Bytes;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::http::header::LOCATION;
use axum::response::{IntoResponse, Response};
use weir_shared::Recovered;
use weir_shared::pipeline::{PipelinePreview, PipelineStatus};

use crate::http::input::Parameters;
use crate::http::{Failure, State, blocking};
use crate::pipeline::{self, Lag, Tables};
use crate::refusal::Refusal;

type Status = Result<Json<PipelineStatus>, Failure>;

pub async fn list(server: State) -> Result<Json<Vec<PipelineStatus>>, Failure> {
    let statuses = move || {
        // One may be deleted while the others are being asked about.
        let is_gone = |error: &anyhow::Error| matches!(error.downcast_ref(), Some(Refusal::NotFound(_)));
        let statuses =
            server.app.pipelines.current()?.into_iter().map(|pipeline| pipeline.status(Lag::Measured));
        statuses.filter(|status| !status.as_ref().is_err_and(is_gone)).collect()
    };
    blocking(statuses).await.map(Json)
}

pub async fn status(server: State, Path(name): Path<String>) -> Status {
    blocking(move || server.app.pipelines.find(&name)?.status(Lag::Measured)).await.map(Json)
}

pub async fn create(server: State, parameters: Parameters, text: Bytes) -> Result<Response, Failure> {
    let definition = parameters.body(&text)?;
    let status = blocking(move || server.app.pipelines.create(definition)).await?;
    Ok((StatusCode::CREATED, [(LOCATION, format!("/api/pipelines/{}", status.name))], Json(status))
        .into_response())
}

pub async fn preview(
    server: State,
    parameters: Parameters,
    text: Bytes,
) -> Result<Json<PipelinePreview>, Failure> {
    let (definition, turn) = (parameters.body(&text)?, server.previews.clone().acquire_owned().await);
    blocking(move || pipeline::preview(&server.app.context, &definition).inspect(|_| drop(turn)))
        .await
        .map(Json)
}

pub async fn pause(server: State, Path(name): Path<String>) -> Status {
    blocking(move || server.app.pipelines.set_paused(&name, true)).await.map(Json)
}

pub async fn resume(server: State, Path(name): Path<String>) -> Status {
    blocking(move || server.app.pipelines.set_paused(&name, false)).await.map(Json)
}

pub async fn delete(
    server: State,
    Path(name): Path<String>,
    mut parameters: Parameters,
) -> Result<StatusCode, Failure> {
    let tables = parameters.choice("tables", &[("keep", Tables::Keep), ("drop", Tables::Drop)])?;
    parameters.finish()?;
    blocking(move || server.app.pipelines.delete(&name, tables.unwrap_or(Tables::Keep))).await?;
    Ok(StatusCode::NO_CONTENT)
}

pub async fn recover(server: State, mut parameters: Parameters) -> Result<Json<Recovered>, Failure> {
    let name = parameters.text("pipeline")?;
    parameters.finish()?;
    blocking(move || server.app.recover(name.as_deref())).await.map(Json)
}
