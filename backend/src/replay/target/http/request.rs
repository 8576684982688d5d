//! A record as an HTTP request: the value is the body, and the rest is in headers. Pure.

use axum::body::Bytes;
use percent_encoding::{AsciiSet, CONTROLS, percent_encode};
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};

use super::Endpoint;
use crate::record::{Header, Record};

/// With all that is not ASCII. A proxy may trim spaces, and join repeated headers with commas.
const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'%').add(b',').add(b'"').add(b'+');
const ESCAPED_IN_NAMES: &AsciiSet = &ESCAPED.add(b'=');
/// The header map has a limit of its own, and no server takes nearly so many.
const HEADERS_MAX: usize = 10_000;

#[derive(Clone)]
pub struct Parcel {
    pub headers: HeaderMap,
    pub body: Bytes,
}

/// The error says why the record cannot be sent.
pub fn parcel<'a>(
    endpoint: &Endpoint,
    replay: &str,
    topic: &str,
    record: Record<'a>,
    own: impl Iterator<Item = Header<'a>>,
) -> Result<Parcel, String> {
    let Record { partition, offset, timestamp, key, value } = record;
    let mut headers = HeaderMap::with_capacity(10);
    let text = |text: String| HeaderValue::try_from(text).expect("only visible ASCII is left");
    let mut add = |name, value| headers.append(HeaderName::from_static(name), value);
    add("idempotency-key", text(format!("{replay}-{partition}-{offset}")));
    add("kafka-topic", text(topic.into()));
    add("kafka-partition", partition.0.into());
    add("kafka-offset", offset.0.into());
    timestamp.map(|time| add("kafka-timestamp", time.0.into()));
    key.map(|key| add("kafka-key", text(percent_encode(key, ESCAPED).to_string())));
    value.is_none().then(|| add("kafka-tombstone", HeaderValue::from_static("true")));

    // One field for each, since names of their own would lose their case and their order.
    let mut declared = None;
    for (Header { name, value }, count) in own.zip(1..) {
        if count > HEADERS_MAX {
            return Err(format!("it has more than {HEADERS_MAX} headers"));
        }
        let (sign, shown) = value.map_or(("", &[][..]), |value| ("=", value));
        add(
            "kafka-header",
            text(format!(
                "{}{sign}{}",
                percent_encode(name, ESCAPED_IN_NAMES),
                percent_encode(shown, ESCAPED)
            )),
        );
        if name.eq_ignore_ascii_case(b"content-type") {
            declared = value.and_then(|value| HeaderValue::from_bytes(value).ok());
        }
    }
    let body = Bytes::copy_from_slice(value.unwrap_or_default());
    let usual = || {
        HeaderValue::from_static(if matches!(body.trim_ascii_start().first(), Some(b'{' | b'[')) {
            "application/json"
        } else {
            "application/octet-stream"
        })
    };
    headers.insert(CONTENT_TYPE, endpoint.content_type.clone().or(declared).unwrap_or_else(usual));
    headers.extend(endpoint.credentials.clone());
    Ok(Parcel { headers, body })
}
