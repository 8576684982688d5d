//! `POST /topics/{topic}` and `POST /topics/{topic}/partitions/{partition}`.

use axum::http::StatusCode;
use axum::response::IntoResponse;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::body::{self, Integer, List, Object, Text, objects};
use super::error::record_code;
use super::{Answer, Call, Rejection, json, media, metadata};
use crate::gateway::produce::{Draft, Placed, RECORDS_MAX};
use crate::gateway::{self, Codec, Side};
use crate::http::problem::Cause;
use crate::kafka::HeaderList;
use crate::record::{Header, Offset, Partition};
use crate::work::crunch;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Request<'a> {
    #[serde(borrow)]
    records: Option<List<Object<Given<'a>>, RECORDS_MAX>>,
    key_schema: Option<Text>,
    key_schema_id: Option<Integer<i32>>,
    value_schema: Option<Text>,
    value_schema_id: Option<Integer<i32>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Given<'a> {
    #[serde(borrow)]
    key: Option<&'a RawValue>,
    value: Option<&'a RawValue>,
    partition: Option<Integer<i32>>,
    headers: Option<&'a RawValue>,
    timestamp: Option<Text>,
}

/// As in version 3 of the protocol.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct GivenHeader<'a> {
    #[serde(alias = "key")]
    name: Text,
    #[serde(borrow)]
    value: Option<&'a RawValue>,
}

#[derive(Serialize)]
struct Reply<'a> {
    offsets: Vec<Entry<'a>>,
    key_schema_id: (),
    value_schema_id: (),
}

#[derive(Default, Serialize)]
struct Entry<'a> {
    partition: Option<Partition>,
    offset: Option<Offset>,
    error_code: Option<u32>,
    error: Option<String>,
    /// Only for a record that was routed.
    #[serde(skip_serializing_if = "Option::is_none")]
    topic: Option<&'a str>,
}

pub async fn produce(mut call: Call) -> Answer {
    let body = std::mem::take(&mut call.body);
    let drafts = crunch(body.len(), || drafts(&call, &body))?;
    // Before the wait, so that a request that is held up by Kafka does not keep its records twice.
    drop(body);
    let (topic, producers) = (call.names[0].as_str(), &call.gateway().producers);
    let offsets: Vec<_> = producers
        .write(topic, drafts, !producers.is_async(topic))
        .await
        .into_iter()
        .map(|outcome| Entry::new(topic, outcome))
        .collect();
    let codes = || offsets.iter().filter_map(|entry| entry.error_code);
    let status = match codes().find(|code| *code < 50000) {
        Some(40101) => StatusCode::UNAUTHORIZED,
        Some(_) => StatusCode::FORBIDDEN,
        None if !producers.is_async(topic) => StatusCode::OK,
        // Whoever does not wait for offsets will not read the body either.
        None => match codes().max() {
            None => StatusCode::ACCEPTED,
            Some(50003) => StatusCode::SERVICE_UNAVAILABLE,
            Some(_) => StatusCode::UNPROCESSABLE_ENTITY,
        },
    };
    let cause =
        offsets.iter().find_map(|entry| entry.error.clone()).map(|cause| axum::Extension(Cause(cause)));
    Ok((status, cause, json(Reply { offsets, key_schema_id: (), value_schema_id: () })?).into_response())
}

impl<'a> Entry<'a> {
    fn new(addressed: &str, outcome: gateway::Result<Placed<'a>>) -> Self {
        match outcome {
            Ok(Placed { topic, partition, offset }) => Self {
                partition: Some(partition),
                offset,
                topic: (topic != addressed).then_some(topic),
                ..Self::default()
            },
            Err(error) => Self {
                error_code: Some(record_code(&error)),
                error: Some(error.to_string()),
                ..Self::default()
            },
        }
    }
}

/// One record that cannot be read refuses them all, before any is sent.
fn drafts(call: &Call, body: &[u8]) -> Result<Vec<Draft>, Rejection> {
    let in_path = call.names.get(1).map(|text| Integer(metadata::number(text)?.0).partition()).transpose()?;
    let format = media::format(&call.parts.headers)?;
    let no_records = || Rejection::new(422, "the body needs `records`, with at least one");
    let request: Request<'_> = body::parse(body)?.ok_or_else(no_records)?;
    if request
        .key_schema
        .and(request.key_schema_id)
        .or(request.value_schema.and(request.value_schema_id))
        .is_some()
    {
        return Err(Rejection::new(400, "give a schema or its id, not both"));
    }
    let records = request.records.filter(|records| !records.0.is_empty()).ok_or_else(no_records)?;
    let codec = format.codec()?;
    let draft = |(index, Object(given)): (usize, Object<Given<'_>>)| {
        let blame =
            |field: &str, cause: String| Rejection::new(400, format!("records[{index}].{field} {cause}"));
        let bytes = |json: Option<&RawValue>, side: Side| {
            json.map(|json| codec.to_bytes(json, side))
                .transpose()
                .map_err(|cause| blame(&side.to_string(), cause))
        };
        Ok(Draft {
            partition: given.partition.map(Integer::partition).transpose()?.or(in_path),
            timestamp: given
                .timestamp
                .map(|text| text.timestamp())
                .transpose()
                .map_err(|cause| blame("timestamp", cause))?,
            key: bytes(given.key, Side::Key)?,
            value: bytes(given.value, Side::Value)?,
            headers: given
                .headers
                .map(headers)
                .transpose()
                .map_err(|cause| blame("headers", cause))?
                .unwrap_or_default(),
        })
    };
    let mut drafts = Vec::with_capacity(records.0.len());
    records
        .0
        .into_iter()
        .enumerate()
        .try_for_each(|given| draft(given).map(|draft| drafts.push(draft)))
        .map(|()| drafts)
}

/// A list has names with values in base64, and an object has names with text.
fn headers(json: &RawValue) -> Result<HeaderList, String> {
    let unreadable =
        |error| format!(r#"must be like [{{"name":"id","value":"BASE64"}}] or {{"id":"text"}}: {error}"#);
    let mut list = HeaderList::default();
    let mut push = |name: &str, value: Option<&[u8]>| list.push(Header { name: name.as_bytes(), value });
    if json.get().starts_with('{') {
        for (name, value) in
            serde_json::from_str::<IndexMap<String, Option<Text>>>(json.get()).map_err(unreadable)?
        {
            push(&name, value.as_ref().map(|text| text.0.as_bytes()));
        }
    } else {
        for GivenHeader { name, value } in objects(serde_json::from_str(json.get()).map_err(unreadable)?) {
            let value = value.map(|value| Codec::Binary.to_bytes(value, Side::Value)).transpose();
            push(
                &name.0,
                value.map_err(|cause| format!("has a value for `{:.40}` that {cause}", name.0))?.as_deref(),
            );
        }
    }
    Ok(list)
}
