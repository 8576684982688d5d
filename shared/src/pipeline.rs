//! Pipelines: what one computes, how far it has come, and its results.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// Exact decimals by measure name.
pub type Measures = BTreeMap<String, String>;

/// A pipeline as its author writes it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Definition {
    pub name: String,
    pub topic: String,
    /// The field that holds the event time. Without it, the record's Kafka timestamp is used.
    pub time: Option<String>,
    pub timezone: Option<String>,
    pub window: Option<String>,
    pub grace: Option<String>,
    pub key: Option<OneOrMany>,
    /// Column names to formulas such as `sum(totalAmt)`.
    #[serde(default)]
    pub measures: BTreeMap<String, String>,
    #[serde(default)]
    pub late: LatePolicy,
    #[serde(default)]
    pub emit: Emit,
    #[serde(default)]
    pub names: Names,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LatePolicy {
    /// A late record is counted like any other.
    #[default]
    Correct,
    /// A late record is listed and not counted.
    Drop,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Emit {
    /// Tables only.
    #[default]
    Never,
    /// Each window also goes to the result topics, once it has closed.
    Close,
}

/// The names of a pipeline's tables (which are also its topics) and of their columns.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Names {
    pub totals: Option<String>,
    pub keyed: Option<String>,
    pub window: Option<String>,
    pub key: Option<OneOrMany>,
    pub count: Option<String>,
    pub keys: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum PipelineState {
    Starting,
    Running,
    /// Stopped itself, because going on would give wrong numbers. `problem` says why.
    Stopped,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PipelineStatus {
    pub name: String,
    pub topic: String,
    pub state: PipelineState,
    pub problem: Option<String>,
    /// Offsets between what is saved and the end of the topic. `None` while Kafka does not say.
    pub lag: Option<u64>,
    pub records: u64,
    pub late: u64,
    pub rejected: u64,
    /// Offsets that retention removed before the pipeline had read them.
    pub expired: u64,
    /// Every window that ends at or before this is closed.
    pub closed_through: Option<Timestamp>,
    pub window_seconds: u32,
    pub definition: Definition,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Window {
    pub start: Timestamp,
    pub closed: bool,
    /// It has changed since it closed.
    pub corrected: bool,
    pub count: u64,
    pub keys: u64,
    pub late: u64,
    pub measures: Measures,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Windows {
    pub windows: Vec<Window>,
}

/// One key in one window.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub start: Timestamp,
    pub key: OneOrMany,
    pub count: u64,
    pub measures: Measures,
}

/// One key over the windows from `from` up to `to`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KeyTotals {
    pub key: OneOrMany,
    pub from: Timestamp,
    pub to: Timestamp,
    pub count: u64,
    /// Without a record, a sum is 0 and the other measures are left out.
    pub measures: Measures,
}

/// The largest keys by the first measure, or by count if there is no measure.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TopKeys {
    pub keys: Vec<KeyTotals>,
}

/// A record that was not counted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Reject {
    pub partition: i32,
    pub offset: i64,
    pub reason: String,
    /// The start of the value, as text. `None` for a tombstone.
    pub sample: Option<String>,
    pub seen_at: Timestamp,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rejects {
    /// Newest first.
    pub rejects: Vec<Reject>,
}
