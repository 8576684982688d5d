//! Records, and the lines in which a read of them is told.

use std::fmt::{self, Write};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Rfc3339;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RecordView {
    pub partition: i32,
    pub offset: i64,
    /// RFC 3339, or the milliseconds if no date can say them.
    pub timestamp: Option<String>,
    pub timestamp_type: TimestampType,
    pub key: Option<Shown>,
    pub value: Option<Shown>,
    pub headers: Vec<HeaderView>,
    pub key_size: Option<usize>,
    pub value_size: Option<usize>,
    /// Something in it is not shown whole.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum TimestampType {
    #[default]
    CreateTime,
    LogAppendTime,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct HeaderView {
    pub name: Shown,
    pub value: Option<Shown>,
}

/// Bytes: as text if they are UTF-8.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields, expecting = r#"expected text or {"base64":"…"}"#)]
pub enum Shown {
    Text(String),
    Binary { base64: String },
}

impl fmt::Display for Shown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => text.fmt(f),
            Self::Binary { base64 } => write!(f, "base64:{base64}"),
        }
    }
}

impl Shown {
    pub fn of(bytes: &[u8]) -> Self {
        str::from_utf8(bytes).map_or_else(|_| Self::binary(bytes), |text| Self::Text(text.into()))
    }

    pub fn binary(bytes: &[u8]) -> Self {
        Self::Binary { base64: base64::Engine::encode(&base64::prelude::BASE64_STANDARD, bytes) }
    }

    /// `None` if it is not base64.
    pub fn into_bytes(self) -> Option<Vec<u8>> {
        match self {
            Self::Text(text) => Some(text.into()),
            Self::Binary { base64 } => base64::Engine::decode(&base64::prelude::BASE64_STANDARD, base64).ok(),
        }
    }
}

impl RecordView {
    pub fn time(&self) -> Option<Timestamp> {
        self.timestamp.as_ref()?.parse().ok()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Line {
    Record(RecordView),
    Progress(Progress),
    End(End),
    /// In place of the end.
    Error {
        detail: String,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Progress {
    /// These count records.
    pub scanned: u64,
    pub matched: u64,
    /// Those on which the filter failed, and the reason for the first.
    pub unevaluable: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    pub offsets_done: u64,
    pub offsets_total: u64,
    /// With `keyPartition`: the one that is read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key_partition: Option<i32>,
    /// In a live tail: matches that came too fast to show, and offsets that came too fast to read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub left_out: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct End {
    #[serde(flatten)]
    pub progress: Progress,
    /// For `before`, if the range goes on in that direction.
    pub older: Option<String>,
    /// For `after`, likewise.
    pub newer: Option<String>,
    /// Offsets that lie in or behind an open transaction, and so were not read.
    pub hidden: u64,
}

/// Records by time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Timeline {
    #[schemars(with = "Rfc3339")]
    pub start: Timestamp,
    pub step_millis: i64,
    pub counts: Vec<u64>,
    /// Those stamped after the last step.
    pub later: u64,
    /// If not, the counts are offsets between look-ups by time, which timestamps out of order distort.
    pub exact: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Written {
    pub written: u64,
    /// Of the last.
    pub topic: String,
    pub partition: i32,
    pub offset: i64,
}

/// What a search asks of a record.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Search {
    pub contains: Option<String>,
    pub ignore_case: bool,
    pub key: Option<Vec<u8>>,
    pub filter: Option<String>,
}

impl Search {
    /// All of it as one filter, which a replay takes too. The cheapest questions come first.
    pub fn as_filter(&self) -> Option<String> {
        let key = self.key.as_ref().map(|key| {
            let escaped = key.iter().fold(String::new(), |mut text, &byte| {
                let is_plain = byte.is_ascii_graphic() && !b"'\\".contains(&byte);
                let _ = if is_plain {
                    write!(text, "{}", char::from(byte))
                } else {
                    write!(text, "\\x{byte:02x}")
                };
                text
            });
            format!("keyIs(b'{escaped}')")
        });
        let function = if self.ignore_case { "mentionsAnyCase" } else { "mentions" };
        let mut parts: Vec<_> = key
            .into_iter()
            .chain(self.contains.iter().map(|text| format!("{function}({})", cel_text(text))))
            .collect();
        // A line of its own ends any comment in it.
        let is_alone = parts.is_empty();
        parts.extend(
            self.filter.iter().map(|filter| if is_alone { filter.clone() } else { format!("({filter}\n)") }),
        );
        (!parts.is_empty()).then(|| parts.join(" && "))
    }
}

/// As a CEL literal.
pub fn cel_text(text: &str) -> String {
    let escape = |c: char| match c {
        '\'' | '\\' => format!("\\{c}"),
        _ if c.is_control() => format!("\\u{:04x}", u32::from(c)),
        _ => c.into(),
    };
    format!("'{}'", text.chars().map(escape).collect::<String>())
}

/// `0a ff`, `0x0AFF` or `0a:ff`.
pub fn parse_hex(text: &str) -> Option<Vec<u8>> {
    let text = text.trim().to_lowercase().replace("0x", "");
    let digits = text.chars().filter(|c| !c.is_whitespace() && !":-".contains(*c)).map(|c| c.to_digit(16));
    let digits = digits.collect::<Option<Vec<_>>>().filter(|digits| digits.len() % 2 == 0)?;
    Some(digits.chunks(2).map(|pair| (pair[0] * 16 + pair[1]) as u8).collect())
}
