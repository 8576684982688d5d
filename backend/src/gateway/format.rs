//! How keys and values are written in a request or a reply, and what they are in Kafka.

use std::fmt;
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurposeConfig};
use serde_json::value::RawValue;

use super::{Error, json};

static BASE64: LazyLock<base64::engine::Simd> = LazyLock::new(|| base64::engine::Simd::standard(LENIENT));

/// Java's decoder asks neither for padding nor that the last digit's spare bits be zero.
const LENIENT: GeneralPurposeConfig = GeneralPurposeConfig::new()
    .with_decode_padding_mode(DecodePaddingMode::Indifferent)
    .with_decode_allow_trailing_bits(true);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Binary,
    Json,
    Avro,
    JsonSchema,
    Protobuf,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    Key,
    Value,
}

/// A format that can be used. One that needs a schema would carry its registry here.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Codec {
    Binary,
    Json,
}

impl Format {
    pub const ALL: [Self; 5] = [Self::Binary, Self::Json, Self::Avro, Self::JsonSchema, Self::Protobuf];

    pub fn name(self) -> &'static str {
        match self {
            Self::Binary => "binary",
            Self::Json => "json",
            Self::Avro => "avro",
            Self::JsonSchema => "jsonschema",
            Self::Protobuf => "protobuf",
        }
    }

    pub fn codec(self) -> Result<Codec, Error> {
        match self {
            Self::Binary => Ok(Codec::Binary),
            Self::Json => Ok(Codec::Json),
            Self::Avro | Self::JsonSchema | Self::Protobuf => Err(Error::NoRegistry(self)),
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Key { "key" } else { "value" })
    }
}

impl Codec {
    /// The bytes for Kafka. The error completes a sentence about what was given.
    pub fn to_bytes(self, given: &RawValue, side: Side) -> Result<Vec<u8>, String> {
        let given = given.get();
        match self {
            Self::Json => json::compact(given, side),
            Self::Binary => {
                // Some writers of JSON escape every slash.
                let text = match serde_json::from_str::<&str>(given) {
                    Ok(text) => std::borrow::Cow::from(text),
                    Err(_) => {
                        serde_json::from_str::<String>(given).map_err(|_| "is not a string of base64")?.into()
                    }
                };
                BASE64.decode(text.trim_end_matches('=')).map_err(|error| format!("is not base64: {error}"))
            }
        }
    }

    /// Appends the JSON for these bytes. The error completes a sentence about them.
    #[inline]
    pub fn to_json(self, bytes: Option<&[u8]>, out: &mut Vec<u8>) -> Result<(), String> {
        match (self, bytes) {
            (_, None) => out.extend(b"null"),
            (Self::Json, Some(bytes)) => json::write_first(bytes, out)?,
            (Self::Binary, Some(bytes)) => {
                let (start, length) = (out.len() + 1, bytes.len().div_ceil(3) * 4);
                out.resize(start + length + 1, b'"');
                BASE64.encode_slice(bytes, &mut out[start..start + length]).expect("the room is exact");
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn base64_may_lack_padding_or_have_too_much() {
        let decode =
            |json: &str| Codec::Binary.to_bytes(serde_json::from_str(json).unwrap(), Side::Value).ok();
        for json in [r#""/w==""#, r#""/w""#, r#""/w=""#, r#""/w====""#, r#""\/w==""#] {
            assert_eq!(decode(json), Some(vec![0xff]), "{json}");
        }
        assert_eq!(decode(r#""""#), Some(vec![]));
        for json in [r#""_w==""#, r#""/w ==""#, r#""/w==/w==""#, "7", "{}"] {
            assert_eq!(decode(json), None, "{json}");
        }
    }
}
