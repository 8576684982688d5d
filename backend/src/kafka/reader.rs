//! Reads committed records in batches, from given offsets on.

use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};

use super::cluster::partition_list;
use super::ffi::BatchConsumer;
use super::settings::Role;
use super::{Batch, Kafka, Result};
use crate::record::{Offset, Partition};

/// A reader is assigned once and never seeks; to read from elsewhere, make another. That keeps clear of the
/// cases in which librdkafka's batch call is unsafe to use. It joins no group and commits nothing.
pub struct Reader {
    topic: String,
    inner: BatchConsumer,
}

impl Reader {
    /// `group` only names the client: librdkafka wants one even for partitions that are assigned by hand.
    pub fn open(kafka: &Kafka, group: &str, topic: &str, from: &[(Partition, Offset)]) -> Result<Self> {
        let consumer: BaseConsumer = kafka.settings.client(Role::Reader).set("group.id", group).create()?;
        let inner = BatchConsumer::new(consumer, topic, from.iter().map(|&(partition, _)| partition))?;
        inner.consumer.assign(&partition_list(topic, from.iter().copied())?)?;
        Ok(Self { topic: topic.into(), inner })
    }

    /// Up to `most` events, after waiting up to `wait` for the first.
    pub fn read(&mut self, most: usize, wait: Duration) -> Batch<'_> {
        // The main queue has only log lines and connection errors, which the client recovers from by itself.
        while self.inner.consumer.poll(Duration::ZERO).is_some() {}
        self.inner.read(most, wait)
    }

    /// Roughly how many offsets lie beyond these, as of the last fetch.
    pub fn behind(&self, positions: impl Iterator<Item = (Partition, Offset)>) -> u64 {
        positions.map(|(partition, next)| next.until(self.inner.last_seen_end(partition))).sum()
    }

    /// Stops fetching a partition for good.
    pub(super) fn leave(&self, partition: Partition) -> Result<()> {
        Ok(self.inner.consumer.pause(&partition_list(&self.topic, [(partition, Offset(0))])?)?)
    }
}
