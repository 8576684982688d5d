//! How a replay stands.

use std::num::{NonZeroU32, NonZeroU64};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{AuditCounts, Audited, Request, YieldTo};
use crate::Rfc3339;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum ReplayState {
    Queued,
    Running,
    Paused,
    Completed,
    Cancelled,
    Failed,
}

impl ReplayState {
    pub const ALL: [Self; 6] =
        [Self::Queued, Self::Running, Self::Paused, Self::Completed, Self::Cancelled, Self::Failed];

    pub fn is_over(self) -> bool {
        matches!(self, Self::Completed | Self::Cancelled | Self::Failed)
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Queued => "queued",
            Self::Running => "running",
            Self::Paused => "paused",
            Self::Completed => "completed",
            Self::Cancelled => "cancelled",
            Self::Failed => "failed",
        }
    }
}

/// How a record's partition in a target topic is chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Partitioning {
    /// The number that it has in the source.
    Same,
    /// By its key, as Java's producer does.
    Murmur2,
    /// The one that its dead-letter headers name.
    Header,
}

impl Partitioning {
    pub fn words(self) -> &'static str {
        match self {
            Self::Same => "same partition numbers",
            Self::Murmur2 => "partitioned by key (murmur2)",
            Self::Header => "original partitions",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Replay {
    /// The job's id, and the group id of its consumer.
    pub replay_group_id: String,
    /// Counts up from 1 in the order of launch. It serves wherever the id does.
    pub number: u64,
    pub topic: String,
    pub status: ReplayState,
    /// It has been told to stop, and what it last sent may not be in these counts yet.
    pub stopping: bool,
    /// Records that the target has taken.
    pub processed_records: u64,
    /// Records that have been read, wanted or not.
    pub scanned_records: u64,
    /// Records that the target would not take, and that a retry has not delivered since.
    pub refused_records: u64,
    /// Records on which the filter failed. They are not sent.
    pub unevaluable_records: u64,
    /// Orders that were not in `processed_order` until this job put them there.
    pub recorded_orders: u64,
    /// Processed records that the order processor could not read.
    pub unreadable_records: u64,
    pub requested_max_records: Option<NonZeroU64>,
    /// As it is now. `request` has the one at launch.
    pub rate: Option<NonZeroU32>,
    pub yield_to: Option<YieldTo>,
    /// The size of the range. Transaction markers take up offsets too, so this is no count of records.
    pub total_offsets: u64,
    pub remaining_offsets: u64,
    /// Over the last few seconds, while it runs.
    pub records_per_second: Option<f64>,
    pub seconds_left: Option<u64>,
    #[schemars(with = "Rfc3339")]
    pub started_at: Timestamp,
    #[schemars(with = "Option<Rfc3339>")]
    pub finished_at: Option<Timestamp>,
    /// What the job is held up by.
    pub waiting_for: Option<String>,
    pub last_error: Option<String>,
    /// The topics that it may write to.
    pub destinations: Vec<String>,
    pub partitioning: Option<Partitioning>,
    pub audit: Option<AuditCounts>,
    pub audited: Option<Audited>,
    pub request: Request,
}

impl Replay {
    /// From 0 to 1, towards the end of the range or `maxRecords`, whichever is nearer.
    pub fn progress(&self) -> f64 {
        if self.status == ReplayState::Completed {
            return 1.0;
        }
        let of_range =
            (self.total_offsets - self.remaining_offsets) as f64 / self.total_offsets.max(1) as f64;
        let of_max = self.requested_max_records.map(|max| self.processed_records as f64 / max.get() as f64);
        of_range.max(of_max.unwrap_or(0.0))
    }

    /// Over, with its final counts.
    pub fn is_settled(&self) -> bool {
        self.status.is_over() && !self.stopping
    }
}

/// One job's status, with the parts that would make a list too long.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ReplayDetail {
    #[serde(flatten)]
    pub replay: Replay,
    pub partitions: Vec<PartitionRange>,
    /// Oldest first.
    pub history: Vec<Sample>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PartitionRange {
    pub partition: i32,
    pub start: i64,
    /// The first offset that has not been dealt with.
    pub next: i64,
    pub end: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Sample {
    #[schemars(with = "Rfc3339")]
    pub at: Timestamp,
    pub processed_records: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum FailureKind {
    Refused,
    Unevaluable,
}

/// A record that was not delivered.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Failure {
    pub kind: FailureKind,
    pub partition: i32,
    pub offset: i64,
    pub reason: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Failures {
    /// The refused ones first, each kind by partition and offset.
    pub failures: Vec<Failure>,
}
