//! Replay jobs: what is asked for, what a preview says of it, and how a job stands.

mod audit;
mod preview;
mod request;
mod status;
mod words;

pub use audit::{AuditCounts, Audited, Cells, Difference, Differences, Finding};
pub use preview::{Destination, Downstream, Preview};
pub use request::{Auth, Bound, Change, Moment, Request, Retry, Target, Timestamps, YieldTo};
pub use status::{
    Failure, FailureKind, Failures, PartitionRange, Partitioning, Replay, ReplayDetail, ReplayState, Sample,
};
pub use words::READ_COMMITTED;
