//! What a request came to at launch, beyond its range. It is stored with the job, so its fields are a format that
//! users keep.

use serde::{Deserialize, Serialize};
use weir_shared::replay::Partitioning;

use crate::kafka::{Offsets, TopicInfo};
use crate::pipeline::audit::Scope;
use crate::selection::Span;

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
