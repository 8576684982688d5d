//! The part that one instance has in a pipeline, which it tells the others.

use serde::{Deserialize, Serialize};

use super::Pipeline;
use crate::work::note;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Duty {
    /// Those that it folds.
    pub partitions: Vec<i32>,
    pub(super) publisher: Publisher,
    /// Its `weir.toml` has the pipeline.
    pub(super) configured: bool,
    pub(super) problem: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Publisher {
    #[default]
    No,
    /// It has the lease, and has found that Kafka is not ahead of the database.
    Checked,
    /// And the result topics exist.
    Ready,
}

impl Duty {
    pub fn publishes(&self) -> bool {
        self.publisher != Publisher::No
    }
}

impl Pipeline {
    pub fn duty(&self) -> Duty {
        Duty { configured: self.is_in_file, problem: self.own_problem(), ..self.duty.lock().clone() }
    }

    pub fn note(&self) -> (String, serde_json::Value) {
        note(self.subject(), self.duty())
    }

    pub(super) fn others(&self) -> Vec<Duty> {
        self.context.fleet.heard(&self.subject())
    }

    /// How far the publisher has come, on whichever instance it is.
    pub(super) fn publisher(&self) -> Publisher {
        self.others().iter().map(|duty| duty.publisher).fold(self.duty.lock().publisher, Ord::max)
    }

    fn subject(&self) -> String {
        format!("pipeline {} {}", self.plan.name, self.id().unwrap_or_default())
    }
}
