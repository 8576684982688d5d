//! Media types: the one that a body has, and the one that a reply gets.

use axum::http::header::{ACCEPT, CONTENT_TYPE};
use axum::http::{HeaderMap, HeaderValue};

use super::Rejection;
use crate::gateway::Format;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Media {
    V2,
    Records(Format),
    /// Not in the protocol. As records, it is `json` to a producer and the instance's own format to a consumer.
    PlainJson,
}

/// In the server's order of preference.
pub type Offers = &'static [Media];

const BINARY: Media = Media::Records(Format::Binary);
const JSON: Media = Media::Records(Format::Json);
const AVRO: Media = Media::Records(Format::Avro);
const JSON_SCHEMA: Media = Media::Records(Format::JsonSchema);
const PROTOBUF: Media = Media::Records(Format::Protobuf);

pub const PLAIN: Offers = &[Media::V2, Media::PlainJson];
pub const CONTROL: Offers = &[Media::V2, BINARY, JSON, AVRO, JSON_SCHEMA, PROTOBUF, Media::PlainJson];
pub const RECORDS: Offers = &[BINARY, Media::V2, JSON, AVRO, JSON_SCHEMA, PROTOBUF, Media::PlainJson];

impl Media {
    pub fn name(self) -> &'static str {
        match self {
            Self::V2 => "application/vnd.kafka.v2+json",
            Self::Records(Format::Binary) => "application/vnd.kafka.binary.v2+json",
            Self::Records(Format::Json) => "application/vnd.kafka.json.v2+json",
            Self::Records(Format::Avro) => "application/vnd.kafka.avro.v2+json",
            Self::Records(Format::JsonSchema) => "application/vnd.kafka.jsonschema.v2+json",
            Self::Records(Format::Protobuf) => "application/vnd.kafka.protobuf.v2+json",
            Self::PlainJson => "application/json",
        }
    }

    pub fn header(self) -> HeaderValue {
        HeaderValue::from_static(self.name())
    }
}

/// `None` if the request does not say.
pub fn content(headers: &HeaderMap) -> Result<Option<Media>, Rejection> {
    let Some(given) = headers.get(CONTENT_TYPE).filter(|given| !given.is_empty()) else { return Ok(None) };
    let name = given.to_str().unwrap_or_default().split(';').next().unwrap_or_default().trim();
    let found = CONTROL.iter().copied().find(|media| media.name().eq_ignore_ascii_case(name));
    found.map(Some).ok_or_else(|| {
        unsupported(&format!("{}, or for records {} or {}", Media::V2.name(), JSON.name(), BINARY.name()))
    })
}

/// Of a body that has records. It is never guessed: base64 is a JSON string too.
pub fn format(headers: &HeaderMap) -> Result<Format, Rejection> {
    match content(headers) {
        Ok(Some(Media::Records(format))) => Ok(format),
        Ok(Some(Media::PlainJson)) => Ok(Format::Json),
        _ => Err(unsupported(&format!("{} or {}", JSON.name(), BINARY.name()))),
    }
}

fn unsupported(wanted: &str) -> Rejection {
    Rejection::new(415, format!("HTTP 415 Unsupported Media Type: Content-Type must be {wanted}"))
}

/// The client's weights rank first, then a type that it has named over one that it has not, then the server's order.
pub fn negotiate(headers: &HeaderMap, offers: Offers) -> Result<Media, Rejection> {
    let ranges = || {
        let all =
            headers.get_all(ACCEPT).iter().flat_map(|line| line.to_str().unwrap_or_default().split(','));
        all.map(str::trim).filter(|range| !range.is_empty())
    };
    if ranges().next().is_none() {
        return Ok(offers[0]);
    }
    let rank = |offer: Media| {
        let (precision, weight) = ranges().filter_map(|range| fit(range, offer)).max()?;
        (weight > 0).then_some((weight, precision))
    };
    // Of equals, the last is the greatest.
    let best =
        offers.iter().rev().filter_map(|&offer| Some((rank(offer)?, offer))).max_by_key(|(rank, _)| *rank);
    best.map(|(_, offer)| offer).ok_or_else(|| {
        Rejection::new(406, format!("HTTP 406 Not Acceptable: Accept must allow {}", offers[0].name()))
    })
}

/// How precisely the range names the offer, and its weight in thousandths.
fn fit(range: &str, offer: Media) -> Option<(usize, u32)> {
    let mut parts = range.split(';').map(str::trim);
    let name = parts.next()?;
    // Java's own HTTP client sends a bare star.
    let precision = ["*", "*/*", "application/*", offer.name()]
        .iter()
        .position(|known| known.eq_ignore_ascii_case(name))?;
    let weight = parts.find_map(|part| part.strip_prefix(['q', 'Q'])?.strip_prefix('=')?.parse::<f32>().ok());
    Some((precision, (weight.unwrap_or(1.0) * 1000.0) as u32))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_reply_has_the_type_that_the_client_likes_best() {
        let json = JSON.name();
        for (accept, offers, expected) in [
            ("", RECORDS, Some(BINARY)),
            ("*/*", CONTROL, Some(Media::V2)),
            (&format!("*/*, {json}"), RECORDS, Some(JSON)),
            (&format!("{json};q=0.1, application/*;Q=0.5"), RECORDS, Some(BINARY)),
            (&format!("{}; charset=utf-8", json.to_uppercase()), CONTROL, Some(JSON)),
            (
                "application/vnd.kafka.v2+json, application/vnd.kafka+json, application/json",
                PLAIN,
                Some(Media::V2),
            ),
            ("application/json, text/plain, */*", PLAIN, Some(Media::PlainJson)),
            ("text/html, image/gif, image/jpeg, *; q=.2, */*; q=.2", PLAIN, Some(Media::V2)),
            ("*/*, application/vnd.kafka.v2+json;q=0", PLAIN, Some(Media::PlainJson)),
            (json, PLAIN, None),
            ("application/vnd.kafka.v1+json", CONTROL, None),
        ] {
            let headers = HeaderMap::from_iter([(ACCEPT, accept.parse().unwrap())]);
            assert_eq!(negotiate(&headers, offers).ok(), expected, "{accept}");
        }
    }
}
