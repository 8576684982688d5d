//! Launching, steering and following replays.

use std::num::{NonZeroU32, NonZeroU64};

use axum::Json;
use axum::body::Bytes;
use axum::extract::Path;
use axum::http::header::LOCATION;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use weir_shared::replay::{Differences, Failures, Preview, Replay, ReplayDetail, Request, Retry, Target};

use super::orders::scenario;
use crate::http::input::Parameters;
use crate::http::{Failure, State, blocking};
use crate::replay::{Launched, Replays};

const KEY_BYTES_MAX: usize = 255;
const LISTED_DEFAULT: u64 = 1000;
const LISTED_MAX: u64 = 100_000;

type Reply<T> = Result<Json<T>, Failure>;

async fn ask<T: Send + 'static>(
    server: State,
    work: impl FnOnce(&Replays) -> anyhow::Result<T> + Send + 'static,
) -> Reply<T> {
    blocking(move || work(&server.app.replays)).await.map(Json)
}

fn idempotency_key(headers: &HeaderMap) -> Result<Option<String>, Failure> {
    let read = |value: &axum::http::HeaderValue| {
        // The standard's draft has it in quotes, and most clients without.
        let key = value
            .to_str()
            .ok()
            .map(|key| key.trim().trim_matches('"'))
            .filter(|key| (1..=KEY_BYTES_MAX).contains(&key.len()));
        key.map(String::from).ok_or_else(|| {
            Failure::invalid("Idempotency-Key", format!("use 1 to {KEY_BYTES_MAX} ASCII characters"))
        })
    };
    headers.get("idempotency-key").map(read).transpose()
}

pub async fn create(
    server: State,
    headers: HeaderMap,
    parameters: Parameters,
    text: Bytes,
) -> Result<Response, Failure> {
    let (request, key) = (parameters.body(&text)?, idempotency_key(&headers)?);
    let (status, replay) = match ask(server, move |replays| replays.launch(request, key.as_deref())).await?.0
    {
        Launched::New(replay) => (StatusCode::CREATED, replay),
        Launched::Already(replay) => (StatusCode::OK, replay),
    };
    Ok((status, [(LOCATION, format!("/api/replays/{}", replay.replay_group_id))], Json(replay))
        .into_response())
}

pub async fn from_beginning(server: State, headers: HeaderMap, mut parameters: Parameters) -> Reply<Replay> {
    let max_records = parameters.number("maxRecords", 1..=i64::MAX as u64)?.and_then(NonZeroU64::new);
    let rate = parameters.number("rate", 1..=u32::MAX.into())?.and_then(|rate| NonZeroU32::new(rate as u32));
    parameters.finish()?;
    scenario(&server)?;
    let (request, key) =
        (Request { max_records, rate, ..Request::to(Target::Orders {}) }, idempotency_key(&headers)?);
    let (Launched::New(replay) | Launched::Already(replay)) =
        ask(server, move |replays| replays.launch(request, key.as_deref())).await?.0;
    Ok(Json(replay))
}

pub async fn preview(server: State, parameters: Parameters, text: Bytes) -> Reply<Preview> {
    let request = parameters.body(&text)?;
    // Each has a Kafka client and keeps a core busy.
    let turn = server.previews.clone().acquire_owned().await;
    ask(server, move |replays| replays.preview(request).inspect(|_| drop(turn))).await
}

pub async fn list(server: State, mut parameters: Parameters) -> Reply<Vec<Replay>> {
    let before = parameters.number("before", 1..=i64::MAX as u64)?.map_or(i64::MAX, |before| before as i64);
    let most = parameters.number("limit", 1..=u32::MAX.into())?.map_or(u32::MAX, |most| most as u32);
    parameters.finish()?;
    ask(server, move |replays| replays.newest(before, most)).await
}

pub async fn status(server: State, Path(id): Path<String>) -> Reply<ReplayDetail> {
    ask(server, move |replays| replays.detail(&id)).await
}

pub async fn failures(server: State, Path(id): Path<String>, mut parameters: Parameters) -> Reply<Failures> {
    let most = parameters.number("limit", 1..=LISTED_MAX)?.unwrap_or(LISTED_MAX) as u32;
    parameters.finish()?;
    ask(server, move |replays| Ok(Failures { failures: replays.failures(&id, most)? })).await
}

pub async fn differences(
    server: State,
    Path(id): Path<String>,
    mut parameters: Parameters,
) -> Reply<Differences> {
    let after = parameters.number("after", 0..=i64::MAX as u64)?.unwrap_or(0);
    let most = parameters.number("limit", 1..=LISTED_MAX)?.unwrap_or(LISTED_DEFAULT) as u32;
    parameters.finish()?;
    ask(server, move |replays| Ok(Differences { differences: replays.differences(&id, after, most)? })).await
}

pub async fn change(
    server: State,
    Path(id): Path<String>,
    parameters: Parameters,
    text: Bytes,
) -> Reply<Replay> {
    let change = parameters.body(&text)?;
    ask(server, move |replays| replays.change(&id, change)).await
}

pub async fn pause(server: State, Path(id): Path<String>) -> Reply<Replay> {
    ask(server, move |replays| replays.pause(&id)).await
}

pub async fn resume(server: State, Path(id): Path<String>) -> Reply<Replay> {
    ask(server, move |replays| replays.resume(&id)).await
}

pub async fn cancel(server: State, Path(id): Path<String>) -> Reply<Replay> {
    ask(server, move |replays| replays.cancel(&id)).await
}

pub async fn retry(
    server: State,
    Path(id): Path<String>,
    parameters: Parameters,
    text: Bytes,
) -> Reply<Replay> {
    let retry: Retry = parameters.body(if text.trim_ascii().is_empty() { b"{}" } else { &text })?;
    ask(server, move |replays| replays.retry(&id, retry)).await
}
