//! `GET …/records`.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::Query;
use axum::http::header::CONTENT_LENGTH;
use axum::response::IntoResponse;

use super::{Answer, Call, Media, Rejection, consumers};
use crate::gateway::consume::{Ask, Page};
use crate::gateway::{Codec, Format, Side};
use crate::kafka::Message;

/// A reply is given to the connection in pieces, so that a client that leaves in the middle of it is noticed.
const PIECE_BYTES: usize = 128 << 10;

#[derive(Clone, Copy)]
struct Shape {
    codec: Codec,
    headers: bool,
    timestamp: bool,
}

pub async fn records(call: Call) -> Answer {
    let instance = consumers::instance(&call)?;
    let (format, codec) = (instance.settings.format, instance.settings.codec);
    let wanted = match call.accept {
        Media::Records(wanted) => wanted,
        Media::V2 => Format::Binary,
        Media::PlainJson => format,
    };
    if wanted != format {
        let cause =
            format!("the instance's format is {format}, so send Accept: {}", Media::Records(format).name());
        return Err(Rejection::new(40601, cause));
    }

    let Query(parameters): Query<Vec<(String, String)>> =
        Query::try_from_uri(&call.parts.uri).map_err(|error| Rejection::new(400, error))?;
    let values = |name: &'static str| {
        parameters.iter().filter(move |(given, _)| given == name).map(|(_, value)| value.trim())
    };
    let positive = |name| match values(name).find(|text| !text.is_empty()).map(str::parse::<i64>) {
        Some(Err(_)) => {
            Err(Rejection::new(404, format!("HTTP 404 Not Found: {name} must be a whole number")))
        }
        number => Ok(number.and_then(Result::ok).filter(|&number| number > 0).map(i64::unsigned_abs)),
    };
    let mut shape = Shape { codec, headers: false, timestamp: false };
    for word in values("include").flat_map(|words| words.split([',', ' '])) {
        match word.to_lowercase().trim_end_matches('s') {
            "header" => shape.headers = true,
            "timestamp" => shape.timestamp = true,
            "" => {}
            _ => return Err(Rejection::new(422, "include takes headers and timestamp")),
        }
    }
    let ask = Ask {
        timeout: positive("timeout")?.map(Duration::from_millis),
        max_bytes: positive("max_bytes")?.map(|bytes| bytes as usize),
        encode: Box::new(move |topic, message, out| shape.write(topic, message, out)),
    };

    // A long poll would hold up the drain.
    let Some(page) = call.server.draining.run_until_cancelled(instance.read(ask)).await else {
        return super::json([(); 0]);
    };
    let Page { mut body, receipt } = page?;
    body.extend(if body.is_empty() { &b"[]"[..] } else { b"]" });
    let (length, mut rest, mut receipt) = (body.len(), Bytes::from(body), Some(receipt));
    let pieces = std::iter::from_fn(move || {
        let piece = rest.split_to(rest.len().min(PIECE_BYTES));
        // Before the last piece goes out, so that the client's next call finds the records delivered.
        receipt.take_if(|_| rest.is_empty()).into_iter().for_each(|receipt| receipt.sign());
        (!piece.is_empty()).then_some(Ok::<_, Infallible>(piece))
    });
    Ok(([(CONTENT_LENGTH, length)], Body::from_stream(futures_util::stream::iter(pieces))).into_response())
}

impl Shape {
    #[inline]
    fn write(self, topic: &str, message: &Message<'_>, out: &mut Vec<u8>) -> Result<(), String> {
        let record = &message.record;
        let number = |out: &mut Vec<u8>, name: &[u8], number: i64| {
            out.extend_from_slice(name);
            out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
        };
        out.push(if out.is_empty() { b'[' } else { b',' });
        // No character of a topic's name needs an escape.
        out.extend_from_slice(br#"{"topic":""#);
        out.extend_from_slice(topic.as_bytes());
        for (name, side, bytes) in
            [(&br#"","key":"#[..], Side::Key, record.key), (br#","value":"#, Side::Value, record.value)]
        {
            out.extend_from_slice(name);
            self.codec.to_json(bytes, out).map_err(|cause| format!("its {side} {cause}"))?;
        }
        number(out, br#","partition":"#, record.partition.0.into());
        number(out, br#","offset":"#, record.offset.0);
        if self.timestamp {
            match record.timestamp {
                Some(time) => number(out, br#","timestamp":"#, time.0),
                None => out.extend_from_slice(br#","timestamp":null"#),
            }
        }
        if self.headers {
            out.extend_from_slice(br#","headers":["#);
            for (index, header) in message.headers()?.iter().enumerate() {
                out.extend_from_slice(if index == 0 { br#"{"name":"# } else { br#",{"name":"# });
                serde_json::to_writer(&mut *out, &String::from_utf8_lossy(header.name))
                    .expect("a buffer takes anything");
                out.extend_from_slice(br#","value":"#);
                Codec::Binary.to_json(header.value, out)?;
                out.push(b'}');
            }
            out.push(b']');
        }
        out.push(b'}');
        Ok(())
    }
}
