//! The order scenario: its two jobs and where each order stands.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::present;

/// The name of the scenario's pipeline.
pub const PIPELINE: &str = "orders";

/// Whether a job runs, and how fast.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Throttle {
    pub running: bool,
    /// Orders a second. `None` is as fast as the machine goes.
    pub rate: Option<NonZeroU32>,
}

/// What to change in a [`Throttle`]. A field that is left out stays; `"rate": null` lifts the limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ThrottleChange {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub running: Option<bool>,
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "present")]
    pub rate: Option<Option<NonZeroU32>>,
}

impl Throttle {
    pub fn apply(&mut self, change: ThrottleChange) {
        self.running = change.running.unwrap_or(self.running);
        self.rate = change.rate.unwrap_or(self.rate);
    }
}

/// `placed` is always the sum of `waiting`, `processed` and `missing`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OrdersStatus {
    pub placed: u64,
    pub waiting: u64,
    pub processed: u64,
    /// The processor has gone past these, and they are not in `processed_order`.
    pub missing: u64,
    /// On a topic that was not created here, how far the processor is behind. Those orders are not known yet.
    pub unread_offsets: u64,
    /// How many of its next orders the processor has been told to lose.
    pub losing: u64,
    /// Records that the processor skipped because they are not orders.
    pub unreadable: u64,
    pub generator: Throttle,
    pub processor: Throttle,
    /// Why this installation generates no orders, if it does not.
    pub generator_refusal: Option<String>,
    pub problem: Option<String>,
}
