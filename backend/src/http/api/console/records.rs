//! Reading a topic's records.

use axum::Json;
use axum::extract::Path;
use axum::http::Method;
use axum::response::Response;
use schemars::SchemaGenerator;
use weir_shared::access::Role::Viewer;
use weir_shared::console::{Line, Search, Timeline, parse_hex};

use super::stream::{self, Format};
use super::{Answer, ask, bound, partitions};
use crate::console::records::{Manner, Query};
use crate::http::guard::Asker;
use crate::http::input::Parameters;
use crate::http::route::{CSV, LINES, Number, Parameter, Route, Scope, Shape};
use crate::http::{Failure, State};
use crate::record::Time;

const PAGE_DEFAULT: u64 = 50;
const PAGE_MAX: u64 = 1000;

const LIMIT: Number = Number("limit", 0..=u64::MAX, "The most matches.");
const CUT: Number = Number("cut", 1..=1 << 30, "Shows each part of a record up to this many bytes.");

pub fn routes() -> Vec<Route> {
    let range = || {
        [
            partitions(),
            Parameter::text("from", bound!("Inclusive.")),
            Parameter::text("to", bound!("Exclusive.")),
        ]
    };
    vec![
        Route::new(Method::GET, "/api/topics/{topic}/records", read)
            .does("Search, page through, follow or export records")
            .by(Viewer, Scope::Topic)
            .with([
                Parameter::text("contains", "Text in the key, the value or a header."),
                Parameter::flag("ignoreCase", "For `contains`."),
                Parameter::text("filter", "In CEL, such as `value.status == 'failed'`."),
                Parameter::text("key", "Exactly this key."),
                Parameter::text("keyHex", "The same, in hexadecimal."),
                Parameter::flag(
                    "keyPartition",
                    "Look only in the partition that Java's producer gives the key.",
                ),
            ])
            .with(range())
            .with([
                LIMIT.into(),
                Parameter::text("after", "Where in the range to begin: an earlier answer's `newer`."),
                Parameter::text("before", "Where in the range to end: an earlier answer's `older`."),
                Parameter::choice(
                    "page",
                    &["newest", "oldest"],
                    "50 records from that end, or `limit`, merged by time.",
                ),
                Parameter::flag("follow", "New records, without an end."),
                CUT.into(),
                Parameter::choice("format", &["jsonl", "count", "export", "csv"], "The default is `jsonl`."),
            ])
            .gives_as(200, LINES, Shape::Type(SchemaGenerator::subschema_for::<Line>))
            .gives_as(200, CSV, Shape::Text),
        Route::new(Method::GET, "/api/topics/{topic}/timeline", timeline)
            .does("Count records by time")
            .by(Viewer, Scope::Topic)
            .with(range())
            .gives::<Timeline>(200),
    ]
}

fn range(parameters: &mut Parameters) -> Result<Query, Failure> {
    Ok(Query {
        partitions: parameters.partitions()?,
        from: parameters.bound("from")?,
        to: parameters.bound("to")?,
        ..Query::default()
    })
}

async fn timeline(server: State, Path(topic): Path<String>, mut parameters: Parameters) -> Answer<Timeline> {
    let query = range(&mut parameters)?;
    parameters.finish()?;
    ask(&server, move |app| app.console.reading(&topic, query, None)?.timeline(Time::now())).await.map(Json)
}

async fn read(
    server: State,
    asker: Asker,
    Path(topic): Path<String>,
    mut parameters: Parameters,
) -> Result<Response, Failure> {
    let hex = |text: String| {
        parse_hex(&text).ok_or_else(|| Failure::invalid("keyHex", "give pairs of hexadecimal digits"))
    };
    let key = match (parameters.verbatim("key")?, parameters.text("keyHex")?) {
        (Some(_), Some(_)) => return Err(Failure::invalid("key", "give it as text or as keyHex, not both")),
        (text, digits) => digits.map(hex).transpose()?.or(text.map(Vec::from)),
    };
    let search = Search {
        contains: parameters.verbatim("contains")?.filter(|text| !text.is_empty()),
        ignore_case: parameters.flag("ignoreCase")?,
        filter: parameters.verbatim("filter")?.filter(|text| !text.trim().is_empty()),
        key,
    };
    let (after, before, key_partition) =
        (parameters.bound("after")?, parameters.bound("before")?, parameters.flag("keyPartition")?);
    let query = Query { after, before, search, key_partition, ..range(&mut parameters)? };

    let (limit, cut) = (parameters.number(LIMIT)?, parameters.number(CUT)?);
    let page = parameters.choice("page", &[("newest", true), ("oldest", false)])?;
    let format = parameters
        .choice(
            "format",
            &[
                ("jsonl", Format::Lines),
                ("export", Format::Export),
                ("csv", Format::Csv),
                ("count", Format::Count),
            ],
        )?
        .unwrap_or(Format::Lines);
    let manner = match (parameters.flag("follow")?, page, format) {
        (true, None, Format::Lines)
            if limit.is_none()
                && [&query.from, &query.to, &query.after, &query.before]
                    .iter()
                    .all(|bound| bound.is_none()) =>
        {
            Manner::Tail
        }
        (true, ..) => {
            return Err(Failure::invalid(
                "follow",
                "it starts now and has no end, so it takes no bound, limit, page or format",
            ));
        }
        (false, Some(_), _) if limit > Some(PAGE_MAX) => {
            return Err(Failure::invalid("limit", format!("a page has {PAGE_MAX} records at most")));
        }
        (false, Some(newest), _) => Manner::Page { newest, limit: limit.unwrap_or(PAGE_DEFAULT) as usize },
        (false, None, Format::Count) if limit.is_none() => Manner::Count,
        (false, None, _) => Manner::Search { limit },
    };
    parameters.finish()?;
    stream::respond(server, asker, topic, query, manner, cut.map(|cut| cut as usize), format).await
}
