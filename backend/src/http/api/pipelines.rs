//! Pipelines' status and results.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::Path;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use compact_str::CompactString;
use futures_util::{StreamExt, stream};
use weir_shared::pipeline::{KeyTotals, PipelineStatus, Rejects, TopKeys};

use crate::http::input::Parameters;
use crate::http::{Failure, State, blocking};
use crate::pipeline::{Lag, Pipeline, Query, RowCursor};
use crate::record::{Millis, Time};
use crate::store::pipelines::REJECTS_KEPT;
use crate::store::results::join_key;

const ROWS_PER_PAGE: usize = 5000;
const DEFAULT_SPAN: Millis = Millis::MINUTE.times(5);

fn find(server: &State, name: &str) -> Result<Arc<Pipeline>, Failure> {
    server
        .app
        .pipelines
        .get(name)
        .cloned()
        .ok_or_else(|| Failure::not_found(format!("there is no pipeline {name}")))
}

async fn query<T: Send + 'static>(
    pipeline: Arc<Pipeline>,
    work: impl FnOnce(Query<'_>) -> anyhow::Result<T> + Send + 'static,
) -> Result<T, Failure> {
    blocking(move || pipeline.query(work)).await
}

pub async fn list(server: State) -> Result<Json<Vec<PipelineStatus>>, Failure> {
    blocking(move || server.app.pipelines.values().map(|pipeline| pipeline.status(Lag::Measured)).collect())
        .await
        .map(Json)
}

pub async fn status(server: State, Path(name): Path<String>) -> Result<Json<PipelineStatus>, Failure> {
    let pipeline = find(&server, &name)?;
    blocking(move || pipeline.status(Lag::Measured)).await.map(Json)
}

pub async fn windows(
    server: State,
    Path(name): Path<String>,
    mut parameters: Parameters,
) -> Result<Response, Failure> {
    let starts = parameters.range()?;
    parameters.finish()?;
    paged(find(&server, &name)?, "application/json", (starts, true), |query, (starts, mut first), text| {
        if first {
            text.extend(br#"{"windows":["#);
        }
        let (windows, rest) = query.windows(starts)?;
        for window in windows {
            text.extend((!std::mem::take(&mut first)).then_some(b','));
            serde_json::to_writer(&mut *text, &window)?;
        }
        if rest.is_none() {
            text.extend(b"]}");
        }
        Ok(rest.map(|rest| (rest, false)))
    })
    .await
}

pub async fn rows(
    server: State,
    Path(name): Path<String>,
    mut parameters: Parameters,
) -> Result<Response, Failure> {
    let cursor = RowCursor::new(parameters.range()?);
    parameters.finish()?;
    paged(find(&server, &name)?, "application/jsonl", cursor, |query, cursor, text| {
        let (rows, next) = query.rows(cursor, ROWS_PER_PAGE)?;
        for row in rows {
            serde_json::to_writer(&mut *text, &row)?;
            text.push(b'\n');
        }
        Ok(next)
    })
    .await
}

/// Streams a reply of any length, a page at a time and only as fast as the client reads.
///
/// A failure on the first page is an error reply. A later one breaks the connection, so that a part of the answer
/// never looks like the whole.
async fn paged<C: Send + 'static>(
    pipeline: Arc<Pipeline>,
    media_type: &'static str,
    cursor: C,
    write_page: fn(&Query<'_>, C, &mut Vec<u8>) -> anyhow::Result<Option<C>>,
) -> Result<Response, Failure> {
    let page = move |cursor| {
        query(pipeline.clone(), move |query| {
            let mut text = Vec::new();
            write_page(&query, cursor, &mut text).map(|next| (text, next))
        })
    };
    let (first, next) = page(cursor).await?;
    let rest = stream::try_unfold(next, move |cursor| {
        let page = cursor.map(&page);
        async move {
            let Some(page) = page else { return Ok(None) };
            page.await.map(Some).map_err(|failure| failure.document().detail)
        }
    });
    Ok(([(CONTENT_TYPE, media_type)], Body::from_stream(stream::iter([Ok(first)]).chain(rest)))
        .into_response())
}

/// `at` and `span`, which default to the last five minutes.
fn moment(parameters: &mut Parameters) -> Result<(Time, Millis), Failure> {
    Ok((
        parameters.time("at")?.unwrap_or_else(Time::now),
        parameters.duration("span")?.unwrap_or(DEFAULT_SPAN),
    ))
}

pub async fn key(
    server: State,
    Path((name, key)): Path<(String, String)>,
    mut parameters: Parameters,
) -> Result<Json<KeyTotals>, Failure> {
    let (at, span) = moment(&mut parameters)?;
    parameters.finish()?;
    let pipeline = find(&server, &name)?;
    let parts = match pipeline.plan.key.len() {
        0 => return Err(Failure::not_found(format!("the pipeline {name} has no key"))),
        1 => vec![key],
        width => serde_json::from_str::<Vec<String>>(&key)
            .ok()
            .filter(|parts| parts.len() == width)
            .ok_or_else(|| Failure::invalid("key", format!("give a JSON array of {width} strings")))?,
    };
    let mut key = CompactString::default();
    join_key(&mut key, parts, |part, key| match part.contains('\0') {
        true => Err(Failure::invalid("key", "no key contains a NUL character")),
        false => {
            key.push_str(&part);
            Ok(())
        }
    })?;
    query(pipeline, move |query| query.key_totals(&key, query.span(at, span))).await.map(Json)
}

pub async fn top(
    server: State,
    Path(name): Path<String>,
    mut parameters: Parameters,
) -> Result<Json<TopKeys>, Failure> {
    let (at, span) = moment(&mut parameters)?;
    let most = parameters.number("limit", 1..=100)?.unwrap_or(10) as usize;
    parameters.finish()?;
    let keys = query(find(&server, &name)?, move |query| query.top(query.span(at, span), most)).await?;
    Ok(Json(TopKeys { keys }))
}

pub async fn rejects(server: State, Path(name): Path<String>) -> Result<Json<Rejects>, Failure> {
    let rejects = query(find(&server, &name)?, |query| query.rejects(REJECTS_KEPT)).await?;
    Ok(Json(Rejects { rejects }))
}
