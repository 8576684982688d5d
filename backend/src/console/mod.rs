//! Looking at a cluster and changing it by hand: topics, their records, and consumer groups. Calls here block.

mod census;
mod groups;
mod lag;
pub mod records;
mod resets;
mod topics;

use std::time::{Duration, Instant};

use anyhow::Result;
use census::Census;
use lag::Tails;
use parking_lot::Mutex;
pub use resets::ResetRequest;
pub use topics::Consent;

use crate::kafka::{self, Kafka, PartitionInfo, Place, TopicInfo};
use crate::refusal::Refusal;
use crate::work::Context;

/// The controller has made a change when it answers, and the brokers hear of it a moment later.
const SEEN_WITHIN: Duration = Duration::from_secs(3);

pub struct Console {
    context: Context,
    census: Mutex<Census>,
    tails: Tails,
}

impl Console {
    pub fn new(context: Context) -> Self {
        Self { context, census: Mutex::default(), tails: Tails::default() }
    }

    fn kafka(&self) -> &Kafka {
        &self.context.kafka
    }

    pub fn topic(&self, name: &str) -> Result<TopicInfo> {
        let found = if kafka::is_topic_name(name) { self.kafka().find_topic(name)? } else { None };
        Ok(found.ok_or_else(|| Refusal::NotFound(format!("there is no topic {name:.260}")))?)
    }

    /// So that whoever has made a change sees it with the next call. Past the bound, it is still made.
    fn await_change(&self, mut is_seen: impl FnMut() -> kafka::Result<bool>) {
        let started = Instant::now();
        while !is_seen().unwrap_or(false) && started.elapsed() < SEEN_WITHIN {
            std::thread::sleep(Duration::from_millis(10));
        }
        self.census.lock().expire();
    }
}

/// Those that can be asked for their offsets.
fn led<'a>(topic: &'a str, partitions: &'a [PartitionInfo]) -> impl Iterator<Item = Place> {
    partitions
        .iter()
        .filter(|info| info.leader.is_some())
        .map(|info| Place { topic: topic.into(), partition: info.partition })
}
