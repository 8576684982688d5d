//! Questions about the cluster and its topics, and the making of topics.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use rdkafka::admin::{AdminClient, AdminOptions};
use rdkafka::client::{ClientContext, DefaultClientContext};
use rdkafka::config::{FromClientConfigAndContext, RDKafkaLogLevel};
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::metadata::Metadata;
use rdkafka::types::RDKafkaErrorCode;
use rdkafka::{ClientConfig, TopicPartitionList};
use serde::{Deserialize, Serialize};

use super::acl::{Needs, On, Operation};
use super::diagnosis::{Complaints, Reach};
use super::ffi::admin::settings::Resource;
use super::ffi::token::{Enrolled, Native, Roster};
use super::oauth::Supplier;
use super::settings::Role;
use super::{CHECKPOINT_TOPIC, Error, Kind, Result, Settings, ffi};
use crate::record::{Offset, Partition, Time};

pub(super) const ANSWER_WITHIN: Duration = Duration::from_secs(3);

pub type Offsets = BTreeMap<Partition, Offset>;

/// A topic's settings by name. It is empty if the broker does not tell.
pub type TopicSettings = BTreeMap<String, String>;

pub fn is_topic_name(name: &str) -> bool {
    (1..250).contains(&name.len())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        && ![".", ".."].contains(&name)
}

/// Differs between two topics that had the same name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TopicId(pub String);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TopicInfo {
    pub name: String,
    pub id: TopicId,
    pub partition_count: i32,
}

pub struct TopicSpec<'a> {
    pub name: &'a str,
    pub partition_count: i32,
    pub config: &'a [(&'a str, &'a str)],
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Edge {
    /// The oldest offset that retention has left.
    Start,
    /// The high watermark, which is past open transactions too.
    End,
    /// The first record that is stamped at or after this time. A partition that has none is left out.
    Stamped(Time),
}

/// One cluster. Making this connects to nothing yet, and changes nothing on the cluster.
pub struct Kafka {
    pub(super) settings: Settings,
    pub(super) probe: Enrolled<BaseConsumer<Complaints>>,
    pub(super) liaison: super::groups::Liaison,
    roster: Arc<Roster>,
    /// With OAUTHBEARER.
    supplier: Option<Supplier>,
    /// Whether a broker has ever answered at the address that it advertises.
    has_reached_brokers: AtomicBool,
    round_trip_micros: AtomicU64,
}

impl Kafka {
    pub fn new(settings: Settings) -> Result<Self> {
        let (roster, mut config) = (Arc::<Roster>::default(), settings.client(Role::Probe));
        // That a broker has closed the connection is logged at this level.
        config.set("log.connection.close", "true");
        if !matches!(config.log_level, RDKafkaLogLevel::Debug) {
            config.set_log_level(RDKafkaLogLevel::Info);
        }
        let probe = roster.enrol(config.create_with_context(Complaints::default())?);
        let credentials = settings.security.sasl.as_ref().and_then(|sasl| sasl.credentials.clone());
        let supplier = credentials.map(|credentials| Supplier::start(credentials, roster.clone()));
        Ok(Self {
            settings,
            probe,
            liaison: Default::default(),
            roster,
            supplier,
            has_reached_brokers: false.into(),
            round_trip_micros: u64::MAX.into(),
        })
    }

    /// Every client is made here, or it would get no tokens.
    pub(super) fn open<C: ClientContext, T: FromClientConfigAndContext<C> + Native>(
        &self,
        config: &ClientConfig,
        context: C,
    ) -> Result<Enrolled<T>> {
        Ok(self.roster.enrol(config.create_with_context(context)?))
    }

    /// Succeeds if the cluster answers.
    pub fn ping(&self) -> Result<()> {
        // Any answer will do, "no such topic" and "not allowed" too.
        self.ask_about(CHECKPOINT_TOPIC).map(drop)
    }

    /// To a broker and back: the least that has been seen, since on a busy machine most answers have had to wait.
    pub fn round_trip(&self) -> Duration {
        Duration::from_micros(self.round_trip_micros.load(Relaxed))
    }

    pub fn topic(&self, name: &str) -> Result<TopicInfo> {
        self.find_topic(name)?.ok_or_else(|| Error::NoTopic(name.into()))
    }

    pub fn find_topic(&self, name: &str) -> Result<Option<TopicInfo>> {
        // Nothing else has this client refresh what it knows. It would go on asking a dead broker, as a partition's
        // leader, for minutes.
        self.describe(name)?.map(|topic| self.metadata(Some(name)).map(|_| topic)).transpose()
    }

    pub(super) fn describe(&self, name: &str) -> Result<Option<TopicInfo>> {
        match self.ask_about(name)? {
            Ok(topic) => Ok(Some(topic)),
            Err(RDKafkaErrorCode::UnknownTopicOrPartition) => Ok(None),
            Err(code) => Err(Error::about(format_args!("topic {name}"), code)
                .needing(Operation::Describe, On::Topic(name))),
        }
    }

    fn ask_about(&self, topic: &str) -> Result<std::result::Result<TopicInfo, RDKafkaErrorCode>> {
        if !is_topic_name(topic) {
            return Ok(Err(RDKafkaErrorCode::InvalidTopic));
        }
        // One that is alive. The client would ask the last controller that it has heard of.
        let broker = self.metadata(Some(CHECKPOINT_TOPIC))?.orig_broker_id();
        let answer = ffi::admin::topics::describe(self.probe.client(), broker, topic, ANSWER_WITHIN).ok();
        self.has_reached_brokers.fetch_or(answer.is_some(), Relaxed);
        self.answered(answer)
    }

    /// Of one topic, or of all. The client keeps each name for good, and asks about a missing one every second, so a
    /// name that comes from a user must be known to exist.
    pub(super) fn metadata(&self, topic: Option<&str>) -> Result<Metadata> {
        let asked = Instant::now();
        let metadata = self.answered(self.probe.fetch_metadata(topic, ANSWER_WITHIN).ok())?;
        self.round_trip_micros.fetch_min(asked.elapsed().as_micros() as u64, Relaxed);
        Ok(metadata)
    }

    /// Says why there is no answer, if there is none.
    fn answered<T>(&self, answer: Option<T>) -> Result<T> {
        Complaints::collect(&self.probe);
        answer.ok_or_else(|| {
            if let Some(supplier) = self.supplier.as_ref().filter(|_| !self.roster.has_token_at(Time::now()))
            {
                return Error::Login { brokers: self.settings.brokers.clone(), cause: supplier.excuse() };
            }
            let reach = match self.has_reached_brokers.load(Relaxed) {
                true => Reach::Brokers,
                false if self.probe.client().fetch_cluster_id(Duration::ZERO).is_some() => Reach::Bootstrap,
                false => Reach::Nowhere,
            };
            self.probe.context().explain(&self.settings, reach)
        })
    }

    /// The cluster may answer while a partition's leader cannot be reached.
    fn look_up(
        &self,
        topic: &str,
        partitions: impl Iterator<Item = Partition>,
        edge: Edge,
    ) -> Result<Offsets> {
        look_up(&self.probe, topic, partitions, edge).map_err(|error| {
            match (error.kind(), self.probe.context().any(&self.settings), error) {
                (Kind::Passing, Some(cause), Error::Failed(code, _)) => {
                    Error::Failed(code, format!("a leader of {topic} does not answer, and {cause}"))
                }
                (.., error) => error,
            }
        })
    }

    /// One edge of every partition, as the brokers have it now.
    pub fn offsets(&self, topic: &TopicInfo, edge: Edge) -> Result<Offsets> {
        self.look_up(&topic.name, (0..topic.partition_count).map(Partition), edge)
    }

    /// `None` for a time after the last record.
    pub fn offset(&self, topic: &str, partition: Partition, edge: Edge) -> Result<Option<Offset>> {
        Ok(self.look_up(topic, [partition].into_iter(), edge)?.remove(&partition))
    }

    pub fn topic_settings(&self, topic: &str) -> Result<TopicSettings> {
        let settings =
            ffi::admin::settings::describe(self.probe.client(), Resource::Topic(topic), ANSWER_WITHIN)?;
        Ok(settings
            .unwrap_or_default()
            .into_iter()
            .filter_map(|setting| Some((setting.name, setting.value?)))
            .collect())
    }

    /// It must have no members.
    pub fn delete_group(&self, group: &str) -> Result<()> {
        let options = AdminOptions::new().request_timeout(Some(ANSWER_WITHIN));
        let admin: Enrolled<AdminClient<_>> =
            self.open(&self.settings.client(Role::Probe), DefaultClientContext)?;
        let answer = futures_executor::block_on(admin.delete_groups(&[group], &options))?.remove(0);
        match answer {
            Ok(_) | Err((_, RDKafkaErrorCode::GroupIdNotFound)) => Ok(()),
            Err((_, code)) => Err(Error::about(format_args!("deleting the group {group}"), code)),
        }
        .needs(Operation::Delete, On::Group(group))
    }

    /// Returns false if the topic was there already. The cluster's defaults decide its replication.
    pub fn create_topic(&self, spec: &TopicSpec<'_>) -> Result<bool> {
        match self.create_replicated(spec, -1) {
            Err(Error::Failed(RDKafkaErrorCode::TopicAlreadyExists, _)) => Ok(false),
            created => created.map(|()| true),
        }
    }
}

pub(super) fn partition_list(
    topic: &str,
    offsets: impl IntoIterator<Item = (Partition, Offset)>,
) -> Result<TopicPartitionList> {
    let mut list = TopicPartitionList::new();
    for (partition, offset) in offsets {
        list.add_partition_offset(topic, partition.0, rdkafka::Offset::Offset(offset.0))?;
    }
    Ok(list)
}

/// What `End` is depends on the client's isolation level.
pub(super) fn look_up<C: ConsumerContext>(
    client: &BaseConsumer<C>,
    topic: &str,
    partitions: impl Iterator<Item = Partition>,
    edge: Edge,
) -> Result<Offsets> {
    // In the protocol the first two are special timestamps, so one request to each leader covers the topic.
    let wanted = match edge {
        Edge::Start => rdkafka::Offset::Beginning,
        Edge::End => rdkafka::Offset::End,
        Edge::Stamped(time) => rdkafka::Offset::Offset(time.0.max(0)),
    };
    let mut list = TopicPartitionList::new();
    for partition in partitions {
        list.add_partition(topic, partition.0).set_offset(wanted)?;
    }
    let answers =
        client.offsets_for_times(list, ANSWER_WITHIN).needs(Operation::Describe, On::Topic(topic))?;
    let mut offsets = Offsets::new();
    for answer in answers.elements() {
        match (answer.error().map(|()| answer.offset())?, edge) {
            (rdkafka::Offset::Offset(at), _) => _ = offsets.insert(Partition(answer.partition()), Offset(at)),
            (rdkafka::Offset::End, Edge::Stamped(_)) => {}
            _ => {
                return Err(Error::Other(format!("{}/{} has no leader", topic, answer.partition())));
            }
        }
    }
    Ok(offsets)
}
