//! Consumer groups.

use axum::Json;
use axum::body::Bytes;
use axum::extract::Path;
use axum::http::Method;
use serde_json::json;
use weir_shared::access::Role::{Admin, Operator, Viewer};
use weir_shared::console::{GroupDetail, Groups, Reset, ResetPlan};

use super::{Answer, ask, bound, partitions};
use crate::console::ResetRequest;
use crate::http::guard::Asker;
use crate::http::input::Parameters;
use crate::http::route::{Parameter, Route, Scope};
use crate::http::{Failure, State};

/// Room for a move in each of some 50,000 partitions.
const PLAN_BYTES_MAX: usize = 8 << 20;

pub fn routes() -> Vec<Route> {
    vec![
        Route::new(Method::GET, "/api/groups", list)
            .does("List the groups")
            .by(Viewer, Scope::Handler)
            .gives::<Groups>(200),
        Route::new(Method::GET, "/api/groups/{group}", detail)
            .does("Describe a group")
            .by(Viewer, Scope::Group)
            .gives::<GroupDetail>(200),
        Route::new(Method::DELETE, "/api/groups/{group}", delete)
            .does("Delete a group")
            .by(Admin, Scope::Group)
            .with([Parameter::text("confirm", "The group's name again.").required()])
            .gives::<Reset>(200),
        Route::new(Method::GET, "/api/groups/{group}/reset-preview", preview)
            .does("Plan a reset of a group's offsets")
            .by(Viewer, Scope::Group)
            .with([
                Parameter::text("to", bound!("`beginning`, `end`, `shift:-100`, `offset:500` or a bound."))
                    .required(),
                Parameter::text("topic", "By default, each in which the group has offsets."),
                partitions(),
            ])
            .gives::<ResetPlan>(200),
        Route::new(Method::POST, "/api/groups/{group}/resets", reset)
            .does("Reset a group's offsets")
            .by(Operator, Scope::Group)
            .body_bytes(Some(PLAN_BYTES_MAX))
            .takes::<ResetPlan>(
                json!({ "moves": [{ "topic": "payments", "partition": 0, "from": 900, "to": 500 }] }),
            )
            .gives::<Reset>(200),
        Route::new(Method::POST, "/api/groups/{group}/resets/{number}/undo", undo)
            .does("Undo a reset")
            .by(Operator, Scope::Group)
            .gives::<Reset>(200),
    ]
}

async fn list(server: State, asker: Asker, parameters: Parameters) -> Answer<Groups> {
    parameters.finish()?;
    let mut all = ask(&server, |app| app.console.groups()).await?;
    all.groups.retain(|group| asker.topics.show(&group.topics));
    Ok(Json(all))
}

async fn detail(server: State, Path(group): Path<String>, parameters: Parameters) -> Answer<GroupDetail> {
    parameters.finish()?;
    ask(&server, move |app| app.console.group(&group)).await.map(Json)
}

async fn preview(
    server: State,
    asker: Asker,
    Path(group): Path<String>,
    mut parameters: Parameters,
) -> Answer<ResetPlan> {
    let (topic, partitions, to) =
        (parameters.given("topic")?, parameters.partitions()?, parameters.verbatim("to")?);
    parameters.finish()?;
    asker.check(&topic)?;
    let to = to.ok_or_else(|| {
        Failure::invalid(
            "to",
            "give beginning, end, a time, shift:-100, offset:500, 0=500,1=900 or group:NAME",
        )
    })?;
    ask(&server, move |app| app.console.plan_reset(&group, &ResetRequest { topic, partitions, to }))
        .await
        .map(Json)
}

async fn reset(
    server: State,
    asker: Asker,
    Path(group): Path<String>,
    parameters: Parameters,
    body: Bytes,
) -> Answer<Reset> {
    let ResetPlan { moves, .. } = parameters.body(&body)?;
    asker.check(moves.iter().map(|one| &one.topic))?;
    ask(&server, move |app| app.console.reset(&group, moves)).await.map(Json)
}

async fn undo(
    server: State,
    Path((group, number)): Path<(String, u64)>,
    parameters: Parameters,
) -> Answer<Reset> {
    parameters.finish()?;
    ask(&server, move |app| app.console.undo(&group, number)).await.map(Json)
}

async fn delete(server: State, Path(group): Path<String>, mut parameters: Parameters) -> Answer<Reset> {
    let confirm = parameters.text("confirm")?;
    parameters.finish()?;
    ask(&server, move |app| app.console.delete_group(&group, confirm.as_deref())).await.map(Json)
}
