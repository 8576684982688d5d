//! Replay jobs.

use std::num::{NonZeroU32, NonZeroU64};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum ReplayState {
    Queued,
    Running,
    Completed,
    Cancelled,
    Failed,
}

impl ReplayState {
    pub fn is_over(self) -> bool {
        !matches!(self, Self::Queued | Self::Running)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Replay {
    /// The job's id, and the group id of its consumer.
    pub replay_group_id: String,
    /// Counts up from 1 in the order of launch.
    pub number: u64,
    pub topic: String,
    pub status: ReplayState,
    pub processed_records: u64,
    /// Orders that were not in `processed_order` until this job put them there.
    pub recorded_orders: u64,
    /// Processed records that are not orders.
    pub unreadable_records: u64,
    pub requested_max_records: Option<NonZeroU64>,
    pub rate: Option<NonZeroU32>,
    /// The size of the range. Transaction markers take up offsets too, so this is no count of records.
    pub total_offsets: u64,
    pub remaining_offsets: u64,
    pub started_at: Timestamp,
    pub finished_at: Option<Timestamp>,
    /// What a running job is held up by.
    pub waiting_for: Option<String>,
    pub last_error: Option<String>,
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
}
