//! Which brokers there are, and where a topic's partitions lie on them.

use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::types::RDKafkaErrorCode;

use super::cluster::ANSWER_WITHIN;
use super::ffi::admin::{self, Resource};
use super::settings::Role;
use super::{CHECKPOINT_TOPIC, Error, Kafka, Kind, Result, is_topic_name};
use crate::record::Partition;

const CREATED_WITHIN: Duration = Duration::from_secs(10);
/// For a broker that does not tell whether it creates topics.
const PERHAPS_CREATED_WITHIN: Duration = Duration::from_secs(1);
const LOOK_EVERY: Duration = Duration::from_millis(20);
const INTERNAL_TOPICS: [&str; 3] = ["__consumer_offsets", "__transaction_state", "__share_group_state"];

#[derive(Clone, Debug)]
pub struct PartitionInfo {
    pub partition: Partition,
    pub leader: Option<i32>,
    pub replicas: Vec<i32>,
    pub in_sync: Vec<i32>,
}

impl Kafka {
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
        Ok(self.topics()?.into_keys().filter(|name| !INTERNAL_TOPICS.contains(&name.as_str())).collect())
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
        let settings =
            admin::settings(self.probe.client(), Resource::Broker(broker), ANSWER_WITHIN).unwrap_or_default();
        let patience =
            match settings.get("auto.create.topics.enable").map(|is| is.eq_ignore_ascii_case("true")) {
                Some(false) => return layout,
                Some(true) => CREATED_WITHIN,
                None => PERHAPS_CREATED_WITHIN,
            };
        // A client that stayed would bring the topic back with its next refresh, each time that someone deleted it.
        let creator: BaseConsumer =
            self.settings.client(Role::Probe).set("allow.auto.create.topics", "true").create()?;
        let started = Instant::now();
        loop {
            layout = partitions(topic, &creator.fetch_metadata(Some(topic), ANSWER_WITHIN)?);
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
    let info = |partition: &rdkafka::metadata::MetadataPartition| PartitionInfo {
        partition: Partition(partition.id()),
        leader: Some(partition.leader()).filter(|&leader| leader >= 0),
        replicas: partition.replicas().into(),
        in_sync: partition.isr().into(),
    };
    let mut all: Vec<_> = found.partitions().iter().map(info).collect();
    all.sort_by_key(|info| info.partition);
    Ok(all)
}
