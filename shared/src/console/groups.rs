//! Consumer groups.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Rfc3339;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Groups {
    /// By name.
    pub groups: Vec<GroupSummary>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GroupSummary {
    pub name: String,
    /// Kafka's word, such as `Stable` or `Empty`.
    pub state: String,
    pub members: usize,
    pub topics: Vec<String>,
    /// `None` without commits, or if a partition did not answer.
    pub lag: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GroupDetail {
    pub name: String,
    pub state: String,
    pub members: Vec<Member>,
    pub lag: Option<u64>,
    /// Those with an offset or a member.
    pub partitions: Vec<GroupPartition>,
    /// Newest first.
    pub resets: Vec<Reset>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Member {
    pub id: String,
    pub client_id: String,
    pub host: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GroupPartition {
    pub topic: String,
    pub partition: i32,
    pub committed: Option<i64>,
    pub start: Option<i64>,
    /// Where the oldest open transaction begins, or else the end.
    pub end: Option<i64>,
    /// Offsets. It is 0 if they hold no committed record.
    pub lag: Option<u64>,
    /// The id of the member that has it.
    pub member: Option<String>,
}

/// What a preview answers, and a reset takes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ResetPlan {
    pub moves: Vec<Move>,
    #[serde(default)]
    pub warnings: Vec<String>,
}

/// `None` is no offset.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Move {
    pub topic: String,
    pub partition: i32,
    pub from: Option<i64>,
    /// It must be given, since null takes the offset away.
    #[serde(deserialize_with = "Option::deserialize")]
    pub to: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Reset {
    pub number: u64,
    #[schemars(with = "Rfc3339")]
    pub at: Timestamp,
    pub kind: ResetKind,
    /// By name, so that an undo leaves alone a topic that has been made again since.
    pub topic_ids: BTreeMap<String, String>,
    pub moves: Vec<Move>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ResetKind {
    Reset,
    Undo,
    Deletion,
}
