//! What a replay would do, worked out before anything is sent.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Failure, PartitionRange, Partitioning};
use crate::console::RecordView;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Preview {
    pub topic: String,
    pub partitions: Vec<PartitionRange>,
    pub total_offsets: u64,
    /// How many records are wanted. Unless `exact`, it is scaled up from the part that there was time to read.
    pub records: u64,
    pub exact: bool,
    pub scanned_records: u64,
    /// Of the scanned ones, as are `refusedRecords` and the destinations' `records`.
    pub unevaluable_records: u64,
    pub refused_records: u64,
    /// The first few of either kind.
    pub failures: Vec<Failure>,
    pub seconds: f64,
    /// Nothing but the reading sets `seconds`, so a slower target makes it longer.
    pub seconds_at_least: bool,
    pub samples: Vec<RecordView>,
    pub destinations: Vec<Destination>,
    pub groups: Vec<Downstream>,
    pub warnings: Vec<String>,
    /// Why the request would be refused as a second run.
    pub repeats: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Destination {
    pub topic: String,
    pub partitions: i32,
    pub partitioning: Partitioning,
    pub records: u64,
}

/// A consumer group that reads a destination.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Downstream {
    pub group: String,
    pub topic: String,
    /// With none, it sees the records when it next starts.
    pub members: usize,
    /// `None` if it has committed nothing.
    pub lag: Option<u64>,
}
