//! Reads committed records in batches, from given offsets on.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::ClientConfig;
use rdkafka::consumer::Consumer;

use super::abreast::Abreast;
use super::cluster::{look_up, partition_list};
use super::ffi::consume::{BatchConsumer, Queue};
use super::gauge::Gauge;
use super::settings::{FETCH_BYTES, Role};
use super::{Batch, Edge, Kafka, Offsets, Result};
use crate::cores;
use crate::record::{Offset, Partition};

/// Up to this many partitions have read-ahead of their own, each of at least one of its producer's batches.
const APART_MAX: usize = 64;
/// A client has one thread and one fetch for each broker, and unpacks an answer before it asks again.
const CLIENTS_MAX: usize = 4;

/// A client that is given each partition once and never seeks; to read from elsewhere, make another. That keeps
/// clear of the cases in which librdkafka's batch call is unsafe to use. It joins no group and commits nothing.
pub(super) struct Fetcher {
    topic: String,
    inner: Arc<BatchConsumer<Gauge>>,
}

impl Fetcher {
    /// `group` only names the client: librdkafka wants one even for partitions that are assigned by hand.
    pub fn open(kafka: &Kafka, mut config: ClientConfig, group: &str, topic: &str) -> Result<Self> {
        let consumer = kafka.open(config.set("group.id", group), Gauge::default())?;
        Ok(Self { topic: topic.into(), inner: BatchConsumer(consumer).into() })
    }

    /// Starts to fetch these partitions, into one queue.
    pub fn fetch(&self, from: &[(Partition, Offset)]) -> Result<Queue> {
        let queue = self.inner.queue()?;
        from.iter().try_for_each(|&(partition, _)| queue.carry(&self.topic, partition))?;
        self.assign(from).map(|()| queue)
    }

    /// Each into a queue of its own.
    pub fn fetch_apart(&self, from: &[(Partition, Offset)]) -> Result<Vec<Queue>> {
        let own = |&(partition, _): &_| {
            let queue = self.inner.queue()?;
            queue.carry(&self.topic, partition).map(|()| queue)
        };
        let queues = from.iter().map(own).collect::<Result<_>>()?;
        self.assign(from).map(|()| queues)
    }

    fn assign(&self, from: &[(Partition, Offset)]) -> Result<()> {
        Ok(self.inner.0.incremental_assign(&partition_list(&self.topic, from.iter().copied())?)?)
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
    queues: Queues,
    fetchers: Vec<Fetcher>,
    dry_since: Option<Instant>,
}

enum Queues {
    Shared(Queue),
    Abreast(Abreast),
}

impl Reader {
    /// For records as they arrive.
    pub fn open(kafka: &Kafka, group: &str, topic: &str, from: &[(Partition, Offset)]) -> Result<Self> {
        let fetcher = Fetcher::open(kafka, kafka.settings.client(Role::Reader), group, topic)?;
        Ok(Self { queues: Queues::Shared(fetcher.fetch(from)?), fetchers: vec![fetcher], dry_since: None })
    }

    /// Keeps the partitions side by side in time, unless they are very many. It asks the brokers often, even at the end.
    /// Its fetches are `widened` times the usual size.
    pub fn for_backlog(
        kafka: &Kafka,
        group: &str,
        topic: &str,
        from: &[(Partition, Offset)],
        widened: usize,
    ) -> Result<Self> {
        let (is_apart, clients) = (from.len() <= APART_MAX, cores().min(CLIENTS_MAX).min(from.len()));
        let config = kafka.settings.backlog_reader(if is_apart { from.len() } else { clients }, widened);
        let (mut fetchers, mut queues) = (Vec::new(), Vec::new());
        for own in from.chunks(from.len().div_ceil(clients)) {
            let fetcher = fetchers.push_mut(Fetcher::open(kafka, config.clone(), group, topic)?);
            queues.extend(if is_apart { fetcher.fetch_apart(own)? } else { vec![fetcher.fetch(own)?] });
        }
        Ok(Self { queues: Queues::Abreast(Abreast::new(queues)), fetchers, dry_since: None })
    }

    /// Up to `most` events, after waiting up to `wait` for the first.
    pub fn read(&mut self, most: usize, wait: Duration) -> Batch {
        self.read_in_step(most, wait, false)
    }

    /// If `patient`, it lets no partition of a backlog get ahead of one whose records are on their way.
    pub fn read_in_step(&mut self, most: usize, wait: Duration, patient: bool) -> Batch {
        self.fetchers.iter().for_each(Fetcher::idle);
        let batch = match &mut self.queues {
            Queues::Shared(queue) => {
                queue.fill(most, wait);
                queue.take()
            }
            Queues::Abreast(abreast) => abreast.take(most, wait, patient),
        };
        let is_dry = most > 0 && batch.is_empty();
        self.dry_since = is_dry.then(|| self.dry_since.unwrap_or_else(Instant::now));
        batch
    }

    /// The memory that a fetch of the usual size comes to, once enough have come to tell. Only of a backlog's reader.
    pub fn fetch_memory(&self) -> Option<u64> {
        self.fetchers
            .iter()
            .filter_map(|fetcher| fetcher.inner.0.context().expanded(FETCH_BYTES as u64))
            .max()
    }

    /// For how long every read has come back empty.
    pub fn dry_for(&self) -> Duration {
        self.dry_since.map(|since| since.elapsed()).unwrap_or_default()
    }

    /// Roughly how many offsets lie beyond these, as of the last fetch.
    pub fn behind(&self, positions: impl Iterator<Item = (Partition, Offset)>) -> u64 {
        let end =
            |at| self.fetchers.iter().find_map(|Fetcher { topic, inner }| inner.last_seen_end(topic, at));
        positions.filter_map(|(partition, next)| Some(next.until(end(partition)?))).sum()
    }
}
