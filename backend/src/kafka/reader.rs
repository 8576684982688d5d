//! Reads committed records in batches, from given offsets on.

use std::rc::Rc;
use std::time::{Duration, Instant};

use rdkafka::ClientConfig;
use rdkafka::consumer::{Consumer, DefaultConsumerContext};

use super::cluster::{look_up, partition_list};
use super::ffi::consume::{BatchConsumer, Queue};
use super::settings::Role;
use super::{Edge, Event, Kafka, Offsets, Result};
use crate::record::{Offset, Partition};

/// A client that is given each partition once and never seeks; to read from elsewhere, make another. That keeps
/// clear of the cases in which librdkafka's batch call is unsafe to use. It joins no group and commits nothing.
pub(super) struct Fetcher {
    topic: String,
    inner: Rc<BatchConsumer>,
}

impl Fetcher {
    /// `group` only names the client: librdkafka wants one even for partitions that are assigned by hand.
    pub fn open(kafka: &Kafka, mut config: ClientConfig, group: &str, topic: &str) -> Result<Self> {
        let consumer = kafka.open(config.set("group.id", group), DefaultConsumerContext)?;
        Ok(Self { topic: topic.into(), inner: BatchConsumer(consumer).into() })
    }

    /// Starts to fetch these partitions, into one queue.
    pub fn fetch(&self, from: &[(Partition, Offset)]) -> Result<Queue> {
        let queue = self.inner.queue()?;
        from.iter().try_for_each(|&(partition, _)| queue.carry(&self.topic, partition))?;
        self.inner.0.incremental_assign(&partition_list(&self.topic, from.iter().copied())?)?;
        Ok(queue)
    }

    /// Stops fetching a partition for good.
    pub fn leave(&self, partition: Partition) -> Result<()> {
        Ok(self.inner.0.pause(&partition_list(&self.topic, [(partition, Offset(0))])?)?)
    }

    /// Where the oldest open transaction begins, or else the end.
    pub fn stable_ends(&self, partitions: impl Iterator<Item = Partition>) -> Result<Offsets> {
        look_up(&self.inner.0, &self.topic, partitions, Edge::End)
    }

    /// The main queue has only log lines and connection errors, which the client recovers from by itself.
    pub fn idle(&self) {
        while self.inner.0.poll(Duration::ZERO).is_some() {}
    }
}

/// Follows partitions without an end.
pub struct Reader {
    queue: Queue,
    fetcher: Fetcher,
    dry_since: Option<Instant>,
}

impl Reader {
    pub fn open(kafka: &Kafka, group: &str, topic: &str, from: &[(Partition, Offset)]) -> Result<Self> {
        let fetcher = Fetcher::open(kafka, kafka.settings.client(Role::Reader), group, topic)?;
        Ok(Self { queue: fetcher.fetch(from)?, fetcher, dry_since: None })
    }

    /// Up to `most` events, after waiting up to `wait` for the first.
    pub fn read(&mut self, most: usize, wait: Duration) -> impl Iterator<Item = Result<Event<'_>>> {
        self.fetcher.idle();
        self.queue.clear();
        self.queue.fill(most, wait);
        let is_dry = most > 0 && self.queue.events().next().is_none();
        self.dry_since = is_dry.then(|| self.dry_since.unwrap_or_else(Instant::now));
        self.queue.events()
    }

    /// For how long every read has come back empty.
    pub fn dry_for(&self) -> Duration {
        self.dry_since.map(|since| since.elapsed()).unwrap_or_default()
    }

    /// Roughly how many offsets lie beyond these, as of the last fetch.
    pub fn behind(&self, positions: impl Iterator<Item = (Partition, Offset)>) -> u64 {
        let Fetcher { topic, inner } = &self.fetcher;
        positions
            .filter_map(|(partition, next)| Some(next.until(inner.last_seen_end(topic, partition)?)))
            .sum()
    }
}
