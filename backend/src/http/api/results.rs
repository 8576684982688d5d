//! A pipeline's results.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::Path;
use axum::http::Method;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use compact_str::CompactString;
use futures_util::{StreamExt, stream};
use schemars::SchemaGenerator;
use weir_shared::access::Role::Viewer;
use weir_shared::pipeline::{KeyTotals, Rejects, Row, TopKeys, Window, Windows};

use super::time;
use crate::http::input::Parameters;
use crate::http::route::{CSV, JSON, LINES, Number, Parameter, Route, Scope, Shape};
use crate::http::{Failure, State, blocking};
use crate::pipeline::{Pipeline, Query, RowCursor, export};
use crate::record::{Millis, Time};
use crate::store::pipelines::{List, REJECTS_KEPT};
use crate::store::results::join_key;

const ROWS_PER_PAGE: usize = 5000;
const STEPS_MAX: i64 = 5000;
const DEFAULT_SPAN: Millis = Millis::MINUTE.times(5);

const TOP: Number = Number("limit", 1..=100, "The default is 10.");

pub fn routes() -> Vec<Route> {
    let range = || {
        [
            Parameter::text("from", time!("The first window's start.")),
            Parameter::text("to", time!("Windows start before it.")),
        ]
    };
    let moment = || {
        [
            Parameter::text("at", time!("In the span's last window. The default is now.")),
            Parameter::text("span", "A duration. The default is `5m`."),
        ]
    };
    let routes = [
        Route::new(Method::GET, "/api/pipelines/{name}/windows", windows)
            .does("Give each window's totals")
            .with(range())
            .with([
                Parameter::text("step", "A duration such as `1d`, to merge the windows into."),
                Parameter::choice("format", &FORMATS.map(|(word, _)| word), "The default is `json`."),
            ])
            .gives::<Windows>(200)
            .gives_as(200, LINES, Shape::Type(SchemaGenerator::subschema_for::<Window>))
            .gives_as(200, CSV, Shape::Text),
        Route::new(Method::GET, "/api/pipelines/{name}/rows", rows)
            .does("Give a row for each window and key")
            .with(range())
            .with([Parameter::choice("format", &["jsonl", "csv"], "The default is `jsonl`.")])
            .gives_as(200, LINES, Shape::Type(SchemaGenerator::subschema_for::<Row>))
            .gives_as(200, CSV, Shape::Text),
        Route::new(Method::GET, "/api/pipelines/{name}/keys/{*key}", key)
            .does("Give one key's totals over a span")
            .with(moment())
            .gives::<KeyTotals>(200),
        Route::new(Method::GET, "/api/pipelines/{name}/top", top)
            .does("Give the largest keys over a span")
            .with(moment())
            .with([TOP])
            .gives::<TopKeys>(200),
        Route::new(Method::GET, "/api/pipelines/{name}/rejects", rejects)
            .does("List the newest rejected and late records")
            .gives::<Rejects>(200),
    ];
    routes.map(|route| route.by(Viewer, Scope::Pipeline)).into()
}

async fn find(server: State, name: &str) -> Result<Arc<Pipeline>, Failure> {
    let name = name.to_owned();
    match server.app.pipelines.known(&name) {
        Ok(pipeline) => Ok(pipeline),
        Err(_) => blocking(move || server.app.pipelines.find(&name)).await,
    }
}

async fn query<T: Send + 'static>(
    pipeline: Arc<Pipeline>,
    work: impl FnOnce(Query<'_>) -> anyhow::Result<T> + Send + 'static,
) -> Result<T, Failure> {
    blocking(move || pipeline.query(work)).await
}

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Json,
    Lines,
    Csv,
}

const FORMATS: [(&str, Format); 3] = [("json", Format::Json), ("jsonl", Format::Lines), ("csv", Format::Csv)];

fn lines(items: &[impl serde::Serialize], text: &mut Vec<u8>) -> anyhow::Result<()> {
    items.iter().try_for_each(|item| {
        serde_json::to_writer(&mut *text, item)?;
        text.push(b'\n');
        Ok(())
    })
}

async fn windows(
    server: State,
    Path(name): Path<String>,
    mut parameters: Parameters,
) -> Result<Response, Failure> {
    let (starts, step, format) =
        (parameters.range()?, parameters.duration("step")?, parameters.choice("format", &FORMATS)?);
    parameters.finish()?;
    let pipeline = find(server, &name).await?;
    if let Some(step) = step {
        if step < pipeline.plan.windowing.size
            || (starts.end - starts.start).0 / step.0 > STEPS_MAX
            || format.is_some_and(|format| format != Format::Json)
        {
            return Err(Failure::invalid(
                "step",
                format!(
                    "it is at least a window, takes a `from` and a `to` at most {STEPS_MAX} steps apart, and gives JSON only"
                ),
            ));
        }
        let windows = query(pipeline, move |query| query.merged(starts, step)).await?;
        return Ok(Json(Windows { windows }).into_response());
    }
    paged(pipeline, "windows", format.unwrap_or(Format::Json), starts, |query, page, starts, text| {
        let (windows, rest) = query.windows(starts)?;
        match page.format {
            Format::Csv => export::windows(query.plan(), &windows, page.is_first, text)?,
            Format::Lines => lines(&windows, text)?,
            Format::Json => {
                text.extend(if page.is_first { &br#"{"windows":["#[..] } else { b"" });
                for (index, window) in windows.iter().enumerate() {
                    text.extend((index > 0 || !page.is_first).then_some(b','));
                    serde_json::to_writer(&mut *text, window)?;
                }
                text.extend(if rest.is_none() { &b"]}"[..] } else { b"" });
            }
        }
        Ok(rest)
    })
    .await
}

async fn rows(
    server: State,
    Path(name): Path<String>,
    mut parameters: Parameters,
) -> Result<Response, Failure> {
    let (cursor, format) = (RowCursor::new(parameters.range()?), parameters.choice("format", &FORMATS[1..])?);
    parameters.finish()?;
    paged(
        find(server, &name).await?,
        "rows",
        format.unwrap_or(Format::Lines),
        cursor,
        |query, page, cursor, text| {
            let (rows, next) = query.rows(cursor, ROWS_PER_PAGE)?;
            match page.format {
                Format::Csv => export::rows(query.plan(), &rows, page.is_first, text)?,
                Format::Json | Format::Lines => lines(&rows, text)?,
            }
            Ok(next)
        },
    )
    .await
}

#[derive(Clone, Copy)]
struct Page {
    format: Format,
    is_first: bool,
}

type WritePage<C> = fn(&Query<'_>, Page, C, &mut Vec<u8>) -> anyhow::Result<Option<C>>;

/// Streams a reply of any length, a page at a time and only as fast as the client reads.
///
/// A failure on the first page is an error reply. A later one breaks the connection, so that a part of the answer
/// never looks like the whole.
async fn paged<C: Send + 'static>(
    pipeline: Arc<Pipeline>,
    what: &str,
    format: Format,
    cursor: C,
    write_page: WritePage<C>,
) -> Result<Response, Failure> {
    let (media_type, extension) = match format {
        Format::Json => (JSON, "json"),
        Format::Lines => (LINES, "jsonl"),
        Format::Csv => (CSV, "csv"),
    };
    // A pipeline's name has nothing that a header would need escaped.
    let headers = [
        (CONTENT_TYPE, media_type.into()),
        (CONTENT_DISPOSITION, format!("inline; filename=\"{}-{what}.{extension}\"", pipeline.plan.name)),
    ];
    let page = move |cursor, is_first| {
        query(pipeline.clone(), move |query| {
            let mut text = Vec::new();
            write_page(&query, Page { format, is_first }, cursor, &mut text).map(|next| (text, next))
        })
    };
    let (first, next) = page(cursor, true).await?;
    let rest = stream::try_unfold(next, move |cursor| {
        let page = cursor.map(|cursor| page(cursor, false));
        async move {
            let Some(page) = page else { return Ok(None) };
            page.await.map(Some).map_err(|failure| failure.document().detail)
        }
    });
    Ok((headers, Body::from_stream(stream::iter([Ok(first)]).chain(rest))).into_response())
}

/// `at` and `span`, which default to the last five minutes.
fn moment(parameters: &mut Parameters) -> Result<(Time, Millis), Failure> {
    Ok((
        parameters.time("at")?.unwrap_or_else(Time::now),
        parameters.duration("span")?.unwrap_or(DEFAULT_SPAN),
    ))
}

async fn key(
    server: State,
    Path((name, key)): Path<(String, String)>,
    mut parameters: Parameters,
) -> Result<Json<KeyTotals>, Failure> {
    let (at, span) = moment(&mut parameters)?;
    parameters.finish()?;
    let pipeline = find(server, &name).await?;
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

async fn top(
    server: State,
    Path(name): Path<String>,
    mut parameters: Parameters,
) -> Result<Json<TopKeys>, Failure> {
    let (at, span) = moment(&mut parameters)?;
    let most = parameters.number(TOP)?.unwrap_or(10) as usize;
    parameters.finish()?;
    let keys = query(find(server, &name).await?, move |query| query.top(query.span(at, span), most)).await?;
    Ok(Json(TopKeys { keys }))
}

async fn rejects(server: State, Path(name): Path<String>) -> Result<Json<Rejects>, Failure> {
    let lists = |query: Query<'_>| {
        Ok(Rejects {
            rejects: query.listed(List::Rejected, REJECTS_KEPT)?,
            late: query.listed(List::Late, REJECTS_KEPT)?,
        })
    };
    query(find(server, &name).await?, lists).await.map(Json)
}
