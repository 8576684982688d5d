//! What a request came to at launch, beyond its range. It is stored with the job, so its fields are a format that
//! users keep.

use serde::{Deserialize, Serialize};
use weir_shared::replay::Partitioning;

use crate::kafka::{Offsets, TopicInfo};
use crate::pipeline::audit::Scope;
use crate::record::{Record, Time};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Plan {
    pub span: Span,
    /// The only topics that the job writes to.
    pub outlets: Vec<Outlet>,
    pub audit: Option<Scope>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outlet {
    /// Its partition count stays as it was, so that no key changes partition half-way.
    pub topic: TopicInfo,
    pub partitioning: Partitioning,
    /// Where its partitions ended before the job.
    pub ends: Offsets,
}

/// Which timestamps are wanted. They need not rise, so no offset can stand for either bound.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Span {
    pub since: Option<Time>,
    pub until: Option<Time>,
    /// What the replays that this one continues have left behind them.
    pub covered: Vec<Covered>,
}

/// The records before these offsets *and* before this time. A replay that ends at a time reads on to the end of
/// the topic and passes over what is stamped later, so its offsets alone do not say what it has dealt with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Covered {
    pub next: Offsets,
    pub until: Time,
}

impl Span {
    /// A record without a timestamp is inside no bound.
    #[inline]
    pub fn holds(&self, record: &Record<'_>) -> bool {
        let is_before = |bound: Time| record.timestamp.is_some_and(|time| time < bound);
        let covers = |covered: &Covered| {
            is_before(covered.until) && Some(&record.offset) < covered.next.get(&record.partition)
        };
        record.timestamp >= self.since && self.until.is_none_or(is_before) && !self.covered.iter().any(covers)
    }

    pub fn is_apart_from(&self, other: &Self) -> bool {
        let ends_before =
            |a: &Self, b: &Self| a.until.zip(b.since).is_some_and(|(until, since)| until <= since);
        ends_before(self, other) || ends_before(other, self)
    }
}
