//! Launching, steering and following replays.

use std::num::{NonZeroU32, NonZeroU64};

use axum::Json;
use axum::body::Bytes;
use axum::extract::Path;
use axum::http::header::LOCATION;
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::json;
use weir_shared::access::Role::{Operator, Viewer};
use weir_shared::replay::{
    Change, Differences, Failures, Preview, Replay, ReplayDetail, Request, Retry, Target, YieldTo,
};

use super::orders::scenario;
use crate::http::guard::Asker;
use crate::http::input::Parameters;
use crate::http::route::{Effect, Number, Parameter, Route, Scope};
use crate::http::{Failure, State, blocking};
use crate::replay::{Launched, Replays};

const KEY_BYTES_MAX: usize = 255;
const LISTED_DEFAULT: u64 = 1000;
const LISTED_MAX: u64 = 100_000;

type Reply<T> = Result<Json<T>, Failure>;

const BEFORE: Number = Number("before", 1..=i64::MAX as u64, "Only those with a lower number.");
const AFTER: Number = Number("after", 0..=i64::MAX as u64, "Only those with a higher number.");
const REPLAYS: Number = Number("limit", 1..=u32::MAX as u64, "By default, all.");
const FAILURES: Number = Number("limit", 1..=LISTED_MAX, "By default, all.");
const DIFFERENCES: Number = Number("limit", 1..=LISTED_MAX, "The default is 1,000.");
const MAX_RECORDS: Number = Number("maxRecords", 1..=i64::MAX as u64, "By default, all.");
const RATE: Number = Number("rate", 1..=u32::MAX as u64, "Records a second. By default there is no limit.");

pub fn routes() -> Vec<Route> {
    let example = || json!({ "topic": "order_queue", "from": { "time": "2h ago" }, "rate": 200, "target": { "kind": "count" } });
    let key = || Parameter::text("Idempotency-Key", "A request that repeats this launches nothing more.");
    let listing = |path| {
        Route::new(Method::GET, path, list)
            .does("List the replays, newest first")
            .by(Viewer, Scope::Handler)
            .with([BEFORE, REPLAYS])
            .gives::<Vec<Replay>>(200)
    };
    let steering = |route: Route| route.by(Operator, Scope::Replay).gives::<Replay>(200);
    vec![
        listing("/api/replays"),
        Route::new(Method::POST, "/api/replays", create)
            .does("Launch a replay")
            .by(Operator, Scope::Handler)
            .with([key()])
            .takes::<Request>(example())
            .gives::<Replay>(201)
            .gives::<Replay>(200),
        Route::new(Method::POST, "/api/replays/preview", preview)
            .does("Say what a replay would do")
            .by(Viewer, Scope::Handler)
            .effect(Effect::Asks)
            .takes::<Request>(example())
            .gives::<Preview>(200),
        Route::new(Method::GET, "/api/replays/{id}", status)
            .does("Tell how a replay stands, by its id or its number")
            .by(Viewer, Scope::Replay)
            .gives::<ReplayDetail>(200),
        steering(Route::new(Method::PATCH, "/api/replays/{id}", change))
            .does("Change a replay's pace")
            .takes::<Change>(json!({ "rate": 500 })),
        steering(Route::new(Method::POST, "/api/replays/{id}/pause", pause)).does("Pause a replay"),
        steering(Route::new(Method::POST, "/api/replays/{id}/resume", resume)).does("Resume a replay"),
        steering(Route::new(Method::POST, "/api/replays/{id}/cancel", cancel)).does("Cancel a replay"),
        steering(Route::new(Method::POST, "/api/replays/{id}/retry", retry))
            .does("Retry a failed replay")
            .takes::<Retry>(json!({}))
            .or_nothing(),
        Route::new(Method::GET, "/api/replays/{id}/failures", failures)
            .does("List the records that were not delivered")
            .by(Viewer, Scope::Replay)
            .with([FAILURES])
            .gives::<Failures>(200),
        Route::new(Method::GET, "/api/replays/{id}/differences", differences)
            .does("List what an audit has found")
            .by(Viewer, Scope::Replay)
            .with([AFTER, DIFFERENCES])
            .gives::<Differences>(200),
        listing("/replays"),
        Route::new(Method::POST, "/replays/from-beginning", from_beginning)
            .does("Replay the order topic to its processor")
            .by(Operator, Scope::Orders)
            .with([MAX_RECORDS.into(), RATE.into(), key()])
            .gives::<Replay>(200),
    ]
}

/// Before anything is read, so that a refusal tells nothing of another topic.
async fn check_topics(server: &State, asker: Asker, request: &Request) -> Result<(), Failure> {
    if !asker.topics.are_limited() {
        return Ok(());
    }
    asker.check(request.topic.iter().filter(|topic| !topic.trim().is_empty()))?;
    check_yielding(server, &asker, request.yield_to.as_ref()).await?;
    Ok(match &request.target {
        Target::Topic { topic, .. } => asker.check([topic]),
        Target::Redrive { topics: Some(topics), .. } => asker.check(topics),
        Target::Redrive { topics: None, .. } => {
            Err(asker.beyond("so must list a redrive's topics in target.topics"))
        }
        Target::Orders {} => asker.check([crate::orders::TOPIC]),
        Target::Audit { pipeline, repair } => {
            let (app, name, repair) = (server.app.clone(), pipeline.trim().to_owned(), *repair);
            asker.check(blocking(move || Ok(app.pipelines.find(&name)?.plan.topics(repair))).await?)
        }
        Target::Http { .. } | Target::Count {} => Ok(()),
    }?)
}

/// A replay tells how the group that it yields to is doing.
async fn check_yielding(server: &State, asker: &Asker, yield_to: Option<&YieldTo>) -> Result<(), Failure> {
    let Some(group) = yield_to.filter(|_| asker.topics.are_limited()).map(|to| to.group.trim().to_owned())
    else {
        return Ok(());
    };
    let app = server.app.clone();
    Ok(asker.check(blocking(move || app.console.topics_of(&group)).await?)?)
}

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

async fn create(
    server: State,
    asker: Asker,
    headers: HeaderMap,
    parameters: Parameters,
    text: Bytes,
) -> Result<Response, Failure> {
    let (request, key) = (parameters.body(&text)?, idempotency_key(&headers)?);
    check_topics(&server, asker, &request).await?;
    let (status, replay) = match ask(server, move |replays| replays.launch(request, key.as_deref())).await?.0
    {
        Launched::New(replay) => (StatusCode::CREATED, replay),
        Launched::Already(replay) => (StatusCode::OK, replay),
    };
    Ok((status, [(LOCATION, format!("/api/replays/{}", replay.replay_group_id))], Json(replay))
        .into_response())
}

async fn from_beginning(server: State, headers: HeaderMap, mut parameters: Parameters) -> Reply<Replay> {
    let max_records = parameters.number(MAX_RECORDS)?.and_then(NonZeroU64::new);
    let rate = parameters.number(RATE)?.and_then(|rate| NonZeroU32::new(rate as u32));
    parameters.finish()?;
    scenario(&server)?;
    let (request, key) =
        (Request { max_records, rate, ..Request::to(Target::Orders {}) }, idempotency_key(&headers)?);
    let (Launched::New(replay) | Launched::Already(replay)) =
        ask(server, move |replays| replays.launch(request, key.as_deref())).await?.0;
    Ok(Json(replay))
}

async fn preview(server: State, asker: Asker, parameters: Parameters, text: Bytes) -> Reply<Preview> {
    let request = parameters.body(&text)?;
    check_topics(&server, asker, &request).await?;
    // Each has a Kafka client and keeps a core busy.
    let turn = server.previews.clone().acquire_owned().await;
    ask(server, move |replays| replays.preview(request).inspect(|_| drop(turn))).await
}

async fn list(server: State, asker: Asker, mut parameters: Parameters) -> Reply<Vec<Replay>> {
    let before = parameters.number(BEFORE)?.map_or(i64::MAX, |before| before as i64);
    let most = parameters.number(REPLAYS)?.map_or(u32::MAX, |most| most as u32);
    parameters.finish()?;
    let sight = server.sight(&asker.topics);
    ask(server, move |replays| replays.newest_seen(before, most, sight.as_ref())).await
}

async fn status(server: State, Path(id): Path<String>) -> Reply<ReplayDetail> {
    ask(server, move |replays| replays.detail(&id)).await
}

async fn failures(server: State, Path(id): Path<String>, mut parameters: Parameters) -> Reply<Failures> {
    let most = parameters.number(FAILURES)?.unwrap_or(LISTED_MAX) as u32;
    parameters.finish()?;
    ask(server, move |replays| Ok(Failures { failures: replays.failures(&id, most)? })).await
}

async fn differences(
    server: State,
    Path(id): Path<String>,
    mut parameters: Parameters,
) -> Reply<Differences> {
    let after = parameters.number(AFTER)?.unwrap_or(0);
    let most = parameters.number(DIFFERENCES)?.unwrap_or(LISTED_DEFAULT) as u32;
    parameters.finish()?;
    ask(server, move |replays| Ok(Differences { differences: replays.differences(&id, after, most)? })).await
}

async fn change(
    server: State,
    asker: Asker,
    Path(id): Path<String>,
    parameters: Parameters,
    text: Bytes,
) -> Reply<Replay> {
    let change: Change = parameters.body(&text)?;
    check_yielding(&server, &asker, change.yield_to.iter().flatten().next()).await?;
    ask(server, move |replays| replays.change(&id, change)).await
}

async fn pause(server: State, Path(id): Path<String>) -> Reply<Replay> {
    ask(server, move |replays| replays.pause(&id)).await
}

async fn resume(server: State, Path(id): Path<String>) -> Reply<Replay> {
    ask(server, move |replays| replays.resume(&id)).await
}

async fn cancel(server: State, Path(id): Path<String>) -> Reply<Replay> {
    ask(server, move |replays| replays.cancel(&id)).await
}

async fn retry(server: State, Path(id): Path<String>, parameters: Parameters, text: Bytes) -> Reply<Replay> {
    let retry: Retry = parameters.body(if text.trim_ascii().is_empty() { b"{}" } else { &text })?;
    ask(server, move |replays| replays.retry(&id, retry)).await
}
