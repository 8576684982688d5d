//! Consumer groups.

use axum::Json;
use axum::body::Bytes;
use axum::extract::Path;
use weir_shared::console::{GroupDetail, Groups, Reset, ResetPlan};

use super::{Answer, ask};
use crate::console::ResetRequest;
use crate::http::input::Parameters;
use crate::http::{Failure, State};

pub async fn list(server: State, parameters: Parameters) -> Answer<Groups> {
    parameters.finish()?;
    ask(&server, |app| app.console.groups()).await.map(Json)
}

pub async fn detail(server: State, Path(group): Path<String>, parameters: Parameters) -> Answer<GroupDetail> {
    parameters.finish()?;
    ask(&server, move |app| app.console.group(&group)).await.map(Json)
}

pub async fn preview(
    server: State,
    Path(group): Path<String>,
    mut parameters: Parameters,
) -> Answer<ResetPlan> {
    let (topic, partitions, to) =
        (parameters.given("topic")?, parameters.partitions()?, parameters.verbatim("to")?);
    parameters.finish()?;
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

pub async fn reset(
    server: State,
    Path(group): Path<String>,
    parameters: Parameters,
    body: Bytes,
) -> Answer<Reset> {
    let ResetPlan { moves, .. } = parameters.body(&body)?;
    ask(&server, move |app| app.console.reset(&group, moves)).await.map(Json)
}

pub async fn undo(
    server: State,
    Path((group, number)): Path<(String, u64)>,
    parameters: Parameters,
) -> Answer<Reset> {
    parameters.finish()?;
    ask(&server, move |app| app.console.undo(&group, number)).await.map(Json)
}

pub async fn delete(server: State, Path(group): Path<String>, mut parameters: Parameters) -> Answer<Reset> {
    let confirm = parameters.text("confirm")?;
    parameters.finish()?;
    ask(&server, move |app| app.console.delete_group(&group, confirm.as_deref())).await.map(Json)
}
