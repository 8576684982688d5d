//! What one server's HTTP gateway has done since it started, and who reads through it.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Rfc3339;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GatewayStatus {
    pub totals: Traffic,
    /// The totals at each of the last seconds, oldest first. It is empty if they have not changed in that time.
    pub history: Vec<TrafficAt>,
    /// By name.
    pub topics: Vec<TopicTraffic>,
    /// Newest first.
    pub failures: Vec<WriteFailure>,
    /// All of them, though `consumers` may be cut short.
    pub consumer_count: usize,
    /// By group and name.
    pub consumers: Vec<ConsumerInstance>,
}

/// Counts of records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Traffic {
    pub written: u64,
    pub failed: u64,
    pub read: u64,
}

impl std::iter::Sum for Traffic {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, one| Self {
            written: sum.written + one.written,
            failed: sum.failed + one.failed,
            read: sum.read + one.read,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TrafficAt {
    #[schemars(with = "Rfc3339")]
    pub at: Timestamp,
    #[serde(flatten)]
    pub totals: Traffic,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TopicTraffic {
    pub topic: String,
    #[serde(flatten)]
    pub totals: Traffic,
}

/// Records that were not written, for one cause.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WriteFailure {
    /// Of the last.
    #[schemars(with = "Rfc3339")]
    pub at: Timestamp,
    pub topic: String,
    pub records: u64,
    pub cause: String,
    /// The sender had been answered 202, and so does not know.
    pub after_answer: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ConsumerInstance {
    pub group: String,
    pub name: String,
    pub format: String,
    pub state: ConsumerState,
    pub topics: Vec<String>,
    pub partitions: usize,
    /// Records that it has been given.
    pub read: u64,
    /// Offsets beyond those, as of its last fetch. `None` before the first.
    pub lag: Option<u64>,
    #[schemars(with = "Rfc3339")]
    pub last_call: Timestamp,
    /// Why it gets no further.
    pub problem: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ConsumerState {
    #[default]
    Unsubscribed,
    Joining,
    Subscribed,
    /// Its partitions were chosen by hand.
    Assigned,
}
