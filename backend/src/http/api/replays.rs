//! Launching and following replays.

use std::num::{NonZeroU32, NonZeroU64};

use axum::Json;
use axum::extract::Path;
use weir_shared::replay::Replay;

use super::orders::scenario;
use crate::http::input::Parameters;
use crate::http::{Failure, State, blocking};
use crate::store::replays::Limits;

pub async fn from_beginning(server: State, mut parameters: Parameters) -> Result<Json<Replay>, Failure> {
    let max_records = parameters.number("maxRecords", 1..=i64::MAX as u64)?.and_then(NonZeroU64::new);
    let rate = parameters.number("rate", 1..=u32::MAX.into())?.and_then(|rate| NonZeroU32::new(rate as u32));
    parameters.finish()?;
    scenario(&server)?;
    blocking(move || server.app.replays.launch(Limits { max_records, rate })).await.map(Json)
}

pub async fn list(server: State) -> Result<Json<Vec<Replay>>, Failure> {
    blocking(move || server.app.replays.newest(u32::MAX)).await.map(Json)
}

pub async fn status(server: State, Path(id): Path<String>) -> Result<Json<Replay>, Failure> {
    found(blocking(move || server.app.replays.find(&id)).await?)
}

pub async fn cancel(server: State, Path(id): Path<String>) -> Result<Json<Replay>, Failure> {
    found(blocking(move || server.app.replays.cancel(&id)).await?)
}

fn found(replay: Option<Replay>) -> Result<Json<Replay>, Failure> {
    replay.map(Json).ok_or_else(|| Failure::not_found("there is no such replay"))
}
