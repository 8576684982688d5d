//! Which brokers there are, and where a topic's partitions lie on them.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer, DefaultConsumerContext};
use rdkafka::types::RDKafkaErrorCode;

use super::acl::{Needs, On, Operation};
use super::cluster::ANSWER_WITHIN;
use super::ffi::admin::offsets::{self, Mark};
use super::ffi::token::Enrolled;
use super::settings::Role;
use super::{CHECKPOINT_TOPIC, Error, Kafka, Kind, Place, Positions, Result, is_topic_name};
use crate::record::{Partition, Time};

const CREATED_WITHIN: Duration = Duration::from_secs(10);
/// For a broker that does not tell whether it creates topics.
const PERHAPS_CREATED_WITHIN: Duration = Duration::from_secs(1);
const LOOK_EVERY: Duration = Duration::from_millis(20);
pub const INTERNAL_TOPICS: [&str; 3] = ["__consumer_offsets", "__transaction_state", "__share_group_state"];

#[derive(Clone, Debug)]
pub struct PartitionInfo {
    pub partition: Partition,
    pub leader: Option<i32>,
    pub replicas: Vec<i32>,
    pub in_sync: Vec<i32>,
}

/// All that this client may see.
pub struct Layout {
    /// Each one's `host:port`, by id.
    pub brokers: BTreeMap<i32, String>,
    pub topics: BTreeMap<String, Vec<PartitionInfo>>,
}

impl Kafka {
    pub fn whole_layout(&self) -> Result<Layout> {
        let metadata = self.metadata(None)?;
        Ok(Layout {
            brokers: metadata
                .brokers()
                .iter()
                .map(|broker| (broker.id(), format!("{}:{}", broker.host(), broker.port())))
                .collect(),
            topics: metadata
                .topics()
                .iter()
                .map(|topic| (topic.name().into(), partitions_of(topic)))
                .collect(),
        })
    }

    /// The partitions must be known to have leaders, or this waits for them. One whose broker refuses is left out.
    pub fn marks(&self, places: &[Place], mark: Mark) -> Result<Positions> {
        let found = offsets::list(self.probe.client(), places, mark, ANSWER_WITHIN)?;
        Ok(found.into_iter().map(|(place, offset, _)| (place, offset)).collect())
    }

    /// From the oldest first record to the greatest timestamp, if there are records.
    pub fn time_span(&self, places: &[Place]) -> Result<Option<(Time, Time)>> {
        let times = |mark| {
            offsets::list(self.probe.client(), places, mark, ANSWER_WITHIN)
                .map(|found| found.into_iter().filter_map(|(.., time)| time))
        };
        Ok(times(Mark::First)?.min().zip(times(Mark::Latest)?.max()))
    }

    /// Their ids, in order.
    pub fn brokers(&self) -> Result<Vec<i32>> {
        // Any one topic will do, and spares the broker listing them all.
        let metadata = self.metadata(Some(CHECKPOINT_TOPIC))?;
        let mut ids: Vec<_> = metadata.brokers().iter().map(|broker| broker.id()).collect();
        ids.sort_unstable();
        Ok(ids)
    }

    /// The names of all topics but the brokers' own.
    pub fn ordinary_topics(&self) -> Result<Vec<String>> {
        Ok(self
            .whole_layout()?
            .topics
            .into_keys()
            .filter(|name| !INTERNAL_TOPICS.contains(&name.as_str()))
            .collect())
    }

    /// A topic's partitions, in order.
    pub fn layout(&self, topic: &str) -> Result<Vec<PartitionInfo>> {
        check_name(topic)?;
        self.describe(topic)?.ok_or_else(|| Error::NoTopic(topic.into()))?;
        partitions(topic, &self.metadata(Some(topic))?)
    }

    /// The same, after having the broker create the topic if it is missing and the broker does that for producers.
    pub fn layout_for_producing(&self, topic: &str) -> Result<Vec<PartitionInfo>> {
        let mut layout = self.layout(topic);
        if !matches!(layout, Err(Error::NoTopic(_))) {
            return layout;
        }
        // A broker answers "no such topic" whether or not it has begun to create it, so only its settings tell.
        let broker = self.brokers()?.first().copied().unwrap_or_default();
        let settings = self.broker_settings(broker).unwrap_or_default();
        let creates = settings
            .into_iter()
            .find(|setting| setting.name == "auto.create.topics.enable")
            .and_then(|setting| setting.value);
        let patience = match creates.map(|is| is.eq_ignore_ascii_case("true")) {
            Some(false) => return layout,
            Some(true) => CREATED_WITHIN,
            None => PERHAPS_CREATED_WITHIN,
        };
        // A client that stayed would bring the topic back with its next refresh, each time that someone deleted it.
        let creator: Enrolled<BaseConsumer> = self.open(
            self.settings.client(Role::Probe).set("allow.auto.create.topics", "true"),
            DefaultConsumerContext,
        )?;
        let started = Instant::now();
        loop {
            layout = partitions(topic, &creator.fetch_metadata(Some(topic), ANSWER_WITHIN)?)
                .needs(Operation::Create, On::Topic(topic));
            let is_coming =
                layout.as_ref().is_err_and(|error| matches!(error.kind(), Kind::Missing | Kind::Passing));
            if !is_coming || started.elapsed() > patience {
                return layout;
            }
            std::thread::sleep(LOOK_EVERY);
        }
    }
}

/// The client would take some illegal names for patterns, and fail on others.
pub fn check_name(topic: &str) -> Result<()> {
    let rule = "a topic's name is 1 to 249 letters, digits, dots, underscores and hyphens";
    match is_topic_name(topic) {
        true => Ok(()),
        false => {
            Err(Error::Failed(RDKafkaErrorCode::InvalidTopic, format!("`{topic:.260}` is illegal: {rule}")))
        }
    }
}

fn partitions(topic: &str, metadata: &rdkafka::metadata::Metadata) -> Result<Vec<PartitionInfo>> {
    let found = metadata.topics().first().ok_or_else(|| Error::NoTopic(topic.into()))?;
    match found.error().map(RDKafkaErrorCode::from) {
        None if !found.partitions().is_empty() => {}
        None | Some(RDKafkaErrorCode::UnknownTopicOrPartition) => return Err(Error::NoTopic(topic.into())),
        Some(code) => return Err(Error::about(format_args!("topic {topic}"), code)),
    }
    Ok(partitions_of(found))
}

fn partitions_of(topic: &rdkafka::metadata::MetadataTopic) -> Vec<PartitionInfo> {
    let info = |partition: &rdkafka::metadata::MetadataPartition| PartitionInfo {
        partition: Partition(partition.id()),
        leader: Some(partition.leader()).filter(|&leader| leader >= 0),
        replicas: partition.replicas().into(),
        in_sync: partition.isr().into(),
    };
    let mut all: Vec<_> = topic.partitions().iter().map(info).collect();
    all.sort_by_key(|info| info.partition);
    all
}
