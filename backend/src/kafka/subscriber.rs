//! A consumer on someone else's behalf. It decides nothing: its owner says where to fetch from, what to commit and
//! when to let go of partitions.
//!
//! The batch call is safe beside seeks and rebalances as long as one thread makes all of them, and this is not `Send`.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext};
use rdkafka::types::RDKafkaRespErr;
use rdkafka::{ClientContext, TopicPartitionList};

use super::acl::{Needs, On, Operation};
use super::cluster::{ANSWER_WITHIN, look_up};
use super::ffi::consume::{BatchConsumer, Queue};
use super::ffi::{self, Bell};
use super::{Edge, Error, Event, Kafka, Kind, Result};
use crate::record::{Millis, Offset, Partition};

const COMMIT_WITHIN: Duration = Duration::from_secs(10);
const EVENTS_AT_ONCE: usize = 1024;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub topic: String,
    pub partition: Partition,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.topic, self.partition)
    }
}

/// The next offset to read in each.
pub type Positions = BTreeMap<Place, Offset>;

/// As Kafka stores it.
pub struct Commit {
    pub next: Offset,
    pub metadata: String,
}

/// Where to begin in a partition for which the group has no offset.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reset {
    Earliest,
    Latest,
    Back(Millis),
    Never,
}

pub enum News {
    /// The whole assignment. Nothing is fetched yet.
    Assigned(Vec<Place>),
    /// The group waits for [`Subscriber::let_go`], and commits are still taken until then.
    Revoked,
    /// By [`Subscriber::commit_soon`].
    Committed(Positions),
    /// Something that waiting will not cure, such as a missing ACL.
    Refused(Error),
}

#[derive(Default)]
struct Listener {
    news: Mutex<Vec<News>>,
    is_awaited: AtomicBool,
    is_closing: AtomicBool,
}

impl ClientContext for Listener {}

impl ConsumerContext for Listener {
    fn commit_callback(&self, outcome: rdkafka::error::KafkaResult<()>, list: &TopicPartitionList) {
        let taken = list.elements().into_iter().filter(|element| outcome.is_ok() && element.error().is_ok());
        let positions =
            taken.filter_map(|element| Some((place(&element), Offset(element.offset().to_raw()?))));
        self.news.lock().push(News::Committed(positions.collect()));
    }

    fn rebalance(&self, consumer: &BaseConsumer<Self>, event: RDKafkaRespErr, list: &mut TopicPartitionList) {
        // These calls fail only while the client is closing.
        if self.is_closing.load(Relaxed) {
            let _ = consumer.unassign();
        } else if event == RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS {
            let _ = consumer.assign(&TopicPartitionList::new());
            self.news.lock().push(News::Assigned(list.elements().iter().map(place).collect()));
        } else {
            self.is_awaited.store(true, Relaxed);
            self.news.lock().push(News::Revoked);
        }
    }
}

/// It unparks the thread that opened it whenever there is news or a record. Dropping it leaves the group.
pub struct Subscriber {
    // Fields drop in this order, and the queues must go before their client.
    records: Queue,
    events: Bell,
    inner: Arc<BatchConsumer<Listener>>,
    group: String,
}

impl Subscriber {
    pub fn open(kafka: &Kafka, group: &str, name: &str, reset: Reset, buffer_bytes: usize) -> Result<Self> {
        let mut config = kafka.settings.subscriber(reset, buffer_bytes);
        // So that Kafka's own tools show which member this is.
        let client_id = format!("{}-{name}", config.get("client.id").unwrap_or_default());
        let consumer =
            kafka.open(config.set("group.id", group).set("client.id", client_id), Listener::default())?;
        let inner = Arc::new(BatchConsumer(consumer));
        let (mut records, mut events) = (inner.queue()?, inner.bell()?);
        for bell in [&mut records.bell, &mut events] {
            let owner = thread::current();
            bell.ring_with(move || owner.unpark());
        }
        Ok(Self { records, events, inner, group: group.into() })
    }

    /// Once for each subscriber.
    pub fn join<'a>(&self, topics: impl IntoIterator<Item = &'a String>) -> Result<()> {
        Ok(self.inner.0.subscribe(&topics.into_iter().map(String::as_str).collect::<Vec<_>>())?)
    }

    /// Must be called now and then, or the group takes the member for stuck.
    pub fn news(&self) -> Vec<News> {
        let news = &self.inner.0.context().news;
        loop {
            if let Some(Err(error)) =
                self.inner.0.poll(Duration::ZERO).map(|polled| polled.map_err(Error::from))
                && !matches!(error.kind(), Kind::Passing | Kind::Missing)
            {
                news.lock().push(News::Refused(
                    self.explain(error, &self.inner.0.subscription().unwrap_or_default()),
                ));
            }
            if self.events.is_empty() {
                return std::mem::take(&mut news.lock());
            }
        }
    }

    pub fn let_go(&mut self) {
        self.records.clear();
        if self.inner.0.context().is_awaited.swap(false, Relaxed) {
            let _ = self.inner.0.unassign();
        }
    }

    /// Fetches these partitions and no others, and forgets all that was read ahead. `None` is the beginning.
    pub fn fetch<'a>(
        &mut self,
        from: impl IntoIterator<Item = (&'a Place, &'a Option<Offset>)>,
    ) -> Result<()> {
        let mut list = TopicPartitionList::new();
        for (Place { topic, partition }, offset) in from {
            self.records.carry(topic, *partition)?;
            let offset =
                offset.map_or(rdkafka::Offset::Beginning, |offset| rdkafka::Offset::Offset(offset.0));
            list.add_partition(topic, partition.0).set_offset(offset)?;
        }
        self.records.clear();
        self.inner.0.assign(&list)?;
        if list.count() == 0 {
            // What is outdated is freed only as it is passed over.
            self.records.fill(1, Duration::ZERO);
            self.records.clear();
        }
        Ok(())
    }

    pub fn has_read_ahead(&self) -> bool {
        !self.records.is_empty()
    }

    /// The next event that has been fetched, with its topic. It stays until [`Self::advance`].
    #[inline]
    pub fn peek(&mut self) -> Option<(&str, Result<Event<'_>>)> {
        self.records.fill(EVENTS_AT_ONCE, Duration::ZERO);
        self.records.first()
    }

    #[inline]
    pub fn advance(&mut self) {
        self.records.advance();
    }

    pub fn last_seen_end(&self, place: &Place) -> Option<Offset> {
        self.inner.last_seen_end(&place.topic, place.partition)
    }

    /// The end is where the oldest open transaction begins. A time after the last record stands for the end.
    pub fn look_up(&self, places: &[Place], edge: Edge) -> Result<Positions> {
        let mut found = Positions::new();
        for run in places.chunk_by(|a, b| a.topic == b.topic) {
            let (topic, partitions) = (&run[0].topic, || run.iter().map(|place| place.partition));
            // The end first: a record that arrives between the two questions is then not passed over.
            let ends = matches!(edge, Edge::Stamped(_)).then_some(Edge::End);
            for edge in ends.into_iter().chain([edge]) {
                let offsets = look_up(&self.inner.0, topic, partitions(), edge)?;
                found.extend(
                    offsets
                        .into_iter()
                        .map(|(partition, at)| (Place { topic: topic.clone(), partition }, at)),
                );
            }
        }
        Ok(found)
    }

    /// Those without a commit are left out.
    pub fn committed(&self, places: &[Place]) -> Result<BTreeMap<Place, Commit>> {
        let (mut list, mut found) = (TopicPartitionList::new(), BTreeMap::new());
        if places.is_empty() {
            return Ok(found);
        }
        places.iter().for_each(|place| _ = list.add_partition(&place.topic, place.partition.0));
        let answers = self
            .inner
            .0
            .committed_offsets(list, ANSWER_WITHIN)
            .needs(Operation::Read, On::Group(&self.group))?;
        for (answer, metadata) in answers.elements().into_iter().zip(ffi::commit::metadata(&answers)) {
            match (answer.error().map_err(Error::from), answer.offset()) {
                (Err(error), _) if error.kind() != Kind::Missing => {
                    return Err(error.needing(Operation::Read, On::Topic(answer.topic())));
                }
                (Ok(()), rdkafka::Offset::Offset(next)) => {
                    found.insert(place(&answer), Commit { next: Offset(next), metadata });
                }
                _ => {}
            }
        }
        Ok(found)
    }

    /// Waits for the broker.
    pub fn commit(&self, commits: impl IntoIterator<Item = (Place, Commit)>) -> Result<()> {
        let Some(list) = commit_list(commits)? else { return Ok(()) };
        ffi::commit::commit(self.inner.0.client(), &list, COMMIT_WITHIN)
            .map_err(|error| self.explain(error, &list))
    }

    /// Names the ACL, if one is missing for the group or for these topics.
    fn explain(&self, error: Error, list: &TopicPartitionList) -> Error {
        let places = list.elements();
        let topics: Vec<_> = places.iter().map(|place| place.topic()).collect();
        error.needing(Operation::Read, On::Group(&self.group)).needing(Operation::Read, On::Topics(&topics))
    }

    /// Does not wait. Only a success is news.
    pub fn commit_soon(&self, commits: impl IntoIterator<Item = (Place, Commit)>) -> Result<()> {
        commit_list(commits)?.map_or(Ok(()), |list| Ok(self.inner.0.commit(&list, CommitMode::Async)?))
    }
}

impl Drop for Subscriber {
    fn drop(&mut self) {
        self.inner.0.context().is_closing.store(true, Relaxed);
        self.let_go();
    }
}

fn place(element: &rdkafka::topic_partition_list::TopicPartitionListElem<'_>) -> Place {
    Place { topic: element.topic().into(), partition: Partition(element.partition()) }
}

/// `None` for no commits, which the client takes for an error.
fn commit_list(commits: impl IntoIterator<Item = (Place, Commit)>) -> Result<Option<TopicPartitionList>> {
    let mut list = TopicPartitionList::new();
    for (place, Commit { next, metadata }) in commits {
        let mut element = list.add_partition(&place.topic, place.partition.0);
        element.set_offset(rdkafka::Offset::Offset(next.0))?;
        if !metadata.is_empty() {
            element.set_metadata(metadata);
        }
    }
    Ok(Some(list).filter(|list| list.count() > 0))
}
