//! Writing records by hand or from a file, under the topic's producer controls.

use std::time::Duration;

use axum::Json;
use axum::body::HttpBody;
use axum::extract::{Path, Request};
use axum::http::{Method, StatusCode};
use serde_json::json;
use weir_shared::access::Role::Operator;
use weir_shared::console::Written;

use super::{Answer, ask};
use crate::console::records::files::{self, Keep};
use crate::gateway;
use crate::http::input::Parameters;
use crate::http::route::{JSON, LINES, Parameter, Route, Scope, Shape};
use crate::http::{Failure, State, guard};
use crate::kafka::Kind;

const BODY_BYTES_MAX: usize = 128 << 20;
/// Up to this, a body does not wait for its turn.
const SMALL_BYTES: u64 = 1 << 20;
const BODY_WITHIN: Duration = Duration::from_secs(300);
const RECORDS_MAX: usize = 1_000_000;
const RECORDS_AT_ONCE: usize = 10_000;

pub fn route() -> Route {
    Route::new(Method::POST, "/api/topics/{topic}/records", write)
        .does("Write or import records")
        .by(Operator, Scope::Topic)
        .body_bytes(None)
        .with([
            Parameter::choice("partitions", &["keep", "key"], "With `key`, the keys decide."),
            Parameter::choice("timestamps", &["keep", "renew"], "With `renew`, they are stamped now."),
        ])
        .takes_as(
            JSON,
            Shape::Like(
                json!({ "key": "p-7", "value": "text", "headers": [{ "name": "why", "value": "test" }] }),
            ),
        )
        .takes_as(LINES, Shape::Text)
        .gives::<Written>(200)
}

/// Nothing is written unless all can be read. After a failure, no more than the rest of that batch is.
async fn write(
    server: State,
    Path(topic): Path<String>,
    mut parameters: Parameters,
    request: Request,
) -> Answer<Written> {
    let keep = Keep {
        partitions: parameters.choice("partitions", &[("keep", true), ("key", false)])?.unwrap_or(true),
        timestamps: parameters.choice("timestamps", &[("keep", true), ("renew", false)])?.unwrap_or(true),
    };
    parameters.finish()?;
    let is_small = request.body().size_hint().upper().is_some_and(|bytes| bytes <= SMALL_BYTES);
    let _turn = if is_small { None } else { server.reads.imports.acquire().await.ok() };
    let body = guard::body_within(request, BODY_BYTES_MAX, BODY_WITHIN).await?;
    let drafts = crate::work::crunch(body.len(), || {
        let text = str::from_utf8(&body).map_err(|error| format!("it is not UTF-8: {error}"))?;
        files::read(text, keep, RECORDS_MAX)
    });
    let drafts =
        drafts.map_err(|cause| Failure::new(StatusCode::BAD_REQUEST, format!("the body: {cause}")))?;
    drop(body);
    let name = topic.clone();
    let count = ask(&server, move |app| app.console.topic(&name)).await?.partition_count;
    if let Some(beyond) =
        drafts.iter().filter_map(|draft| draft.partition).find(|partition| partition.0 >= count)
    {
        return Err(Failure::invalid(
            "partitions",
            format!("{topic} has no partition {beyond}; with partitions=key, the keys decide"),
        ));
    }

    let (total, mut drafts, mut last, mut written) = (drafts.len(), drafts.into_iter(), None, 0);
    while drafts.len() > 0 {
        let (done, mut failure) = (total - drafts.len(), None);
        let outcomes = server
            .app
            .gateway
            .producers
            .write(&topic, drafts.by_ref().take(RECORDS_AT_ONCE).collect(), true)
            .await;
        let tried = done + outcomes.len();
        for (outcome, number) in outcomes.into_iter().zip(done + 1..) {
            match outcome {
                Ok(placed) => (last, written) = (Some(placed), written + 1),
                Err(error) => failure = failure.or(Some((number, error))),
            }
        }
        if let Some((number, error)) = failure {
            let status = match &error {
                gateway::Error::Kafka(error) if error.kind() == Kind::Forbidden => StatusCode::FORBIDDEN,
                _ if error.is_passing() => StatusCode::SERVICE_UNAVAILABLE,
                _ => StatusCode::UNPROCESSABLE_ENTITY,
            };
            return Err(Failure::new(
                status,
                match total {
                    1 => error.to_string(),
                    _ => format!(
                        "record {number}: {error}. Of {total} records, the first {tried} were tried and {written} written"
                    ),
                },
            ));
        }
    }
    let last = last.expect("there was a record, and none has failed");
    Ok(Json(Written {
        written,
        topic: last.topic.into(),
        partition: last.partition.0,
        offset: last.offset.map_or(-1, |offset| offset.0),
    }))
}
