//! Pipelines: what one computes, how far it has come, and its results.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Rfc3339;
use crate::replay::Bound;

/// Exact decimals by measure name.
pub type Measures = BTreeMap<String, String>;

/// A pipeline as its author writes it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Definition {
    pub name: String,
    pub topic: String,
    /// The field that holds the event time. Without it, the record's Kafka timestamp is used.
    pub time: Option<String>,
    pub timezone: Option<String>,
    pub window: Option<String>,
    pub grace: Option<String>,
    /// In CEL, as a replay's.
    pub filter: Option<String>,
    pub key: Option<OneOrMany>,
    /// Column names to formulas such as `sum(totalAmt)`.
    #[serde(default)]
    pub measures: BTreeMap<String, String>,
    #[serde(default)]
    pub late: LatePolicy,
    /// `never`, `close` or a duration.
    pub emit: Option<String>,
    pub from: Option<Bound>,
    /// Records read a second, at most.
    pub rate: Option<NonZeroU32>,
    /// A duration. Older windows are deleted.
    pub retain: Option<String>,
    #[serde(default)]
    pub names: Names,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a string or a list of strings")]
pub enum OneOrMany {
    One(String),
    Many(Vec<String>),
}

impl OneOrMany {
    pub fn as_slice(&self) -> &[String] {
        match self {
            Self::One(one) => std::slice::from_ref(one),
            Self::Many(many) => many,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum LatePolicy {
    /// A late record is counted like any other.
    #[default]
    Correct,
    /// A late record is listed and not counted.
    Drop,
}

/// The names of a pipeline's tables (which are also its topics) and of their columns.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Names {
    pub totals: Option<String>,
    pub keyed: Option<String>,
    pub window: Option<String>,
    pub key: Option<OneOrMany>,
    pub count: Option<String>,
    pub keys: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum PipelineState {
    Starting,
    Running,
    Paused,
    /// Stopped itself, because going on would give wrong numbers. `problem` says why.
    Stopped,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PipelineStatus {
    pub name: String,
    pub topic: String,
    pub state: PipelineState,
    /// It is in `weir.toml`, or is the order scenario's.
    pub configured: bool,
    pub problem: Option<String>,
    /// Signs that the definition does not fit the topic.
    pub hints: Vec<String>,
    /// Offsets between what is saved and the end of the topic. `None` while Kafka does not say.
    pub lag: Option<u64>,
    pub records: u64,
    pub late: u64,
    pub rejected: u64,
    /// Offsets that retention removed before the pipeline had read them.
    pub expired: u64,
    /// The newest, oldest first.
    pub gaps: Vec<Gap>,
    /// Every window that ends at or before this is closed.
    #[schemars(with = "Option<Rfc3339>")]
    pub closed_through: Option<Timestamp>,
    /// Windows that start before this have been deleted under `retain`.
    #[schemars(with = "Option<Rfc3339>")]
    pub pruned_before: Option<Timestamp>,
    /// `None` when every partition is quiet.
    pub held_by: Option<HeldBy>,
    pub window_seconds: u32,
    pub definition: Definition,
}

/// The partition with the slowest clock, for which the next window waits.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HeldBy {
    pub partition: i32,
    /// `None` if it has not been heard from.
    #[schemars(with = "Option<Rfc3339>")]
    pub clock: Option<Timestamp>,
    pub lag: u64,
}

/// Event times of which the pipeline may not have read every record.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Gap {
    pub kind: GapKind,
    /// `None` is the beginning of time.
    #[schemars(with = "Option<Rfc3339>")]
    pub from: Option<Timestamp>,
    #[schemars(with = "Rfc3339")]
    pub to: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum GapKind {
    /// They lie before where it began.
    Start,
    /// Retention overtook it.
    Expired,
}

impl Gap {
    pub fn touches(&self, start: Timestamp, end: Timestamp) -> bool {
        start < self.to && Some(end) > self.from
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Window {
    #[schemars(with = "Rfc3339")]
    pub start: Timestamp,
    /// Of the pipeline's time zone, at the start.
    pub utc_offset_seconds: i64,
    pub closed: bool,
    /// It has changed since it closed.
    pub corrected: bool,
    /// It lies in a gap, so records may be missing from it.
    pub incomplete: bool,
    pub count: u64,
    pub keys: u64,
    pub late: u64,
    pub measures: Measures,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Windows {
    pub windows: Vec<Window>,
}

/// One key in one window.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Row {
    #[schemars(with = "Rfc3339")]
    pub start: Timestamp,
    pub key: OneOrMany,
    pub count: u64,
    pub measures: Measures,
}

/// One key over the windows from `from` up to `to`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct KeyTotals {
    pub key: OneOrMany,
    #[schemars(with = "Rfc3339")]
    pub from: Timestamp,
    #[schemars(with = "Rfc3339")]
    pub to: Timestamp,
    pub count: u64,
    /// Without a record, a sum is 0 and the other measures are left out.
    pub measures: Measures,
}

/// The largest keys by the first measure, or by count if there is no measure.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TopKeys {
    pub keys: Vec<KeyTotals>,
}

/// A record that was rejected, or was late.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Reject {
    pub partition: i32,
    pub offset: i64,
    pub reason: String,
    /// The start of the value, as text. `None` for a tombstone.
    pub sample: Option<String>,
    #[schemars(with = "Rfc3339")]
    pub seen_at: Timestamp,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Rejects {
    /// Newest first.
    pub rejects: Vec<Reject>,
    /// Of those that were counted, only some.
    pub late: Vec<Reject>,
}

/// What a definition makes of its topic's newest records.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PipelinePreview {
    pub topic_offsets: u64,
    /// From `from` on.
    pub offsets_to_read: u64,
    pub sampled: u64,
    /// Of the sampled records. The rest were filtered out, or dropped as late.
    pub records: u64,
    pub rejected: u64,
    pub hints: Vec<String>,
    pub fields: Vec<SampledField>,
    pub window_seconds: u32,
    /// Of the sample alone, so the first may lack records.
    pub windows: Vec<Window>,
    pub rejects: Vec<Reject>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SampledField {
    pub path: String,
    pub kind: FieldKind,
    /// How many values it had, in some hundreds of records.
    pub distinct: usize,
    pub example: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum FieldKind {
    Time,
    /// A number that could be a time.
    Epoch,
    Number,
    Text,
}
