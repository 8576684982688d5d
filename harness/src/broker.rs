//! A private Apache Kafka, and plain rdkafka clients to put things in and see what is there.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use futures_executor::block_on;
use rdkafka::admin::{AdminClient, AdminOptions, AlterConfig, NewPartitions, ResourceSpecifier};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::message::Headers;
use rdkafka::producer::Producer;
use rdkafka::{ClientConfig, Message as _, Offset, TopicPartitionList};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;
use weir::kafka::{Edge, Kafka, Settings, TopicSpec};
use weir::sandbox::Sandbox;

use crate::{PATIENCE, Sender, free_ports, until, wait};

pub struct Broker {
    // Before the folder, so that they stop before their files go.
    pub nodes: Vec<Sandbox>,
    pub address: String,
    pub kafka: Kafka,
    folder: TempDir,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Message {
    pub partition: i32,
    pub timestamp: i64,
    pub key: String,
    pub value: String,
}

/// A record, byte for byte.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Raw {
    pub partition: i32,
    pub offset: i64,
    pub timestamp: i64,
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub headers: Vec<(String, Option<Vec<u8>>)>,
}

impl Broker {
    pub fn start() -> Self {
        Self::start_with("")
    }

    /// With more lines for its `server.properties`.
    pub fn start_with(properties: &str) -> Self {
        Self::formatted_with(properties, &[])
    }

    /// Also with more arguments for `kafka-storage format`.
    pub(crate) fn formatted_with(properties: &str, arguments: &[String]) -> Self {
        let folder = TempDir::new().unwrap();
        let sandbox = Sandbox::start_with(folder.path(), properties, arguments, &|_| {}).unwrap();
        Self::of(vec![sandbox], folder)
    }

    /// Three brokers, with three replicas of everything.
    pub fn cluster() -> Self {
        let folder = TempDir::new().unwrap();
        Self::of(Sandbox::start_cluster(folder.path(), &[(); 3].map(|()| free_ports(2))).unwrap(), folder)
    }

    fn of(nodes: Vec<Sandbox>, folder: TempDir) -> Self {
        let address = nodes.iter().map(Sandbox::brokers).collect::<Vec<_>>().join(",");
        Self { kafka: Kafka::new(Settings::default().at(&address)).unwrap(), nodes, address, folder }
    }

    /// `kill -9`.
    pub fn kill(&self, node: usize) {
        kill_process(Pid::from_raw(self.nodes[node].process_id().unwrap() as i32).unwrap(), Signal::KILL)
            .unwrap();
    }

    /// Until every replica of every partition is in sync, so that the cluster can lose a broker again.
    pub fn await_replicas(&self) {
        let admin = self.admin();
        wait("the replicas", || {
            admin.inner().fetch_metadata(None, Duration::from_secs(2)).is_ok_and(|metadata| {
                let mut partitions = metadata.topics().iter().flat_map(|topic| topic.partitions());
                partitions.all(|partition| partition.isr().len() == self.nodes.len())
            })
        });
    }

    /// Of its first partition.
    pub fn replicas(&self, topic: &str) -> usize {
        self.admin().inner().fetch_metadata(Some(topic), PATIENCE).unwrap().topics()[0].partitions()[0]
            .replicas()
            .len()
    }

    fn config(&self, settings: &[(&str, &str)]) -> ClientConfig {
        let mut config = ClientConfig::new();
        for (name, value) in [("bootstrap.servers", self.address.as_str())].iter().chain(settings) {
            config.set(*name, *value);
        }
        config
    }

    fn admin(&self) -> AdminClient<DefaultClientContext> {
        self.config(&[]).create().unwrap()
    }

    fn consumer(&self, group: &str) -> BaseConsumer {
        self.config(&[
            ("group.id", group),
            ("enable.auto.commit", "false"),
            ("enable.partition.eof", "true"),
            ("fetch.wait.max.ms", "10"),
            ("fetch.queue.backoff.ms", "10"),
        ])
        .create()
        .unwrap()
    }

    pub fn create_topic(&self, name: &str, partition_count: i32) {
        self.create_topic_with(name, partition_count, &[("retention.ms", "-1")]);
    }

    pub fn create_topic_with(&self, name: &str, partition_count: i32, config: &[(&str, &str)]) {
        let spec = TopicSpec { name, partition_count, config };
        wait("the topic to be created", || self.kafka.create_topic(&spec).is_ok());
        self.await_partitions(name, partition_count);
    }

    /// Every other setting goes back to its default.
    pub fn set_topic_config(&self, topic: &str, config: &[(&str, &str)]) {
        let change = AlterConfig {
            specifier: ResourceSpecifier::Topic(topic),
            entries: config.iter().copied().collect(),
        };
        block_on(self.admin().alter_configs([&change], &AdminOptions::new())).unwrap();
        wait("the settings to hold", || {
            let settings = self.kafka.topic_settings(topic).unwrap();
            config.iter().all(|(name, value)| settings[*name] == *value)
        });
    }

    pub fn add_partitions(&self, topic: &str, total: i32) {
        let request = [NewPartitions::new(topic, total as usize)];
        block_on(self.admin().create_partitions(&request, &AdminOptions::new())).unwrap().remove(0).unwrap();
        self.await_partitions(topic, total);
    }

    fn await_partitions(&self, topic: &str, count: i32) {
        let led = || self.kafka.offsets(&self.kafka.topic(topic).ok()?, Edge::End).ok();
        wait("the partitions to have leaders", || led().is_some_and(|ends| ends.len() == count as usize));
    }

    pub fn delete_topic(&self, topic: &str) {
        block_on(self.admin().delete_topics(&[topic], &AdminOptions::new())).unwrap().remove(0).unwrap();
        wait("the topic to go", || self.kafka.find_topic(topic).unwrap().is_none());
    }

    /// Does what retention would.
    pub fn delete_records(&self, topic: &str, partition: i32, before: i64) {
        let mut list = TopicPartitionList::new();
        list.add_partition_offset(topic, partition, Offset::Offset(before)).unwrap();
        block_on(self.admin().delete_records(&list, &AdminOptions::new())).unwrap();
    }

    pub fn topics(&self) -> BTreeSet<String> {
        let metadata = self.admin().inner().fetch_metadata(None, PATIENCE).unwrap();
        metadata.topics().iter().map(|topic| topic.name().into()).collect()
    }

    /// Each group, with the ids of its members.
    pub fn groups(&self) -> Vec<(String, Vec<String>)> {
        let list = self.admin().inner().fetch_group_list(None, PATIENCE).unwrap();
        let members = |group: &rdkafka::groups::GroupInfo| {
            group.members().iter().map(|member| member.id().into()).collect()
        };
        list.groups().iter().map(|group| (group.name().into(), members(group))).collect()
    }

    pub fn ends(&self, topic: &str) -> Vec<i64> {
        let ends =
            until("the topic's ends", || self.kafka.offsets(&self.kafka.topic(topic).ok()?, Edge::End).ok());
        ends.values().map(|end| end.0).collect()
    }

    fn partitions(&self, topic: &str) -> TopicPartitionList {
        let mut list = TopicPartitionList::new();
        for partition in 0..self.ends(topic).len() as i32 {
            list.add_partition_offset(topic, partition, Offset::Beginning).unwrap();
        }
        list
    }

    /// By partition; negative where the group has none.
    pub fn committed(&self, group: &str, topic: &str) -> Vec<i64> {
        let (consumer, partitions) = (self.consumer(group), self.partitions(topic));
        let offsets =
            until("the group's offsets", || consumer.committed_offsets(partitions.clone(), PATIENCE).ok());
        offsets.elements().iter().map(|element| element.offset().to_raw().unwrap()).collect()
    }

    /// Commits an offset for each partition, from 0 on, as a group that is not running.
    pub fn commit(&self, group: &str, topic: &str, offsets: &[i64]) {
        let (consumer, mut list) = (self.consumer(group), TopicPartitionList::new());
        for (&offset, partition) in offsets.iter().zip(0..) {
            list.add_partition_offset(topic, partition, Offset::Offset(offset)).unwrap();
        }
        wait("the commit", || consumer.commit(&list, CommitMode::Sync).is_ok());
    }

    /// A member of the group that has the topic's partitions and commits nothing. It leaves when it is dropped.
    pub fn member(&self, group: &str, topic: &str) -> impl Drop + use<> {
        let consumer = self.consumer(group);
        consumer.subscribe(&[topic]).unwrap();
        wait("the assignment", || {
            consumer.poll(Duration::from_millis(50));
            consumer.assignment().unwrap().count() > 0
        });
        consumer
    }

    /// Where the broker keeps a partition's first records.
    pub fn first_segment(&self, topic: &str, partition: i32) -> PathBuf {
        self.folder.path().join(format!("data/{topic}-{partition}/{:020}.log", 0))
    }

    /// The same as [`Self::read_raw`], as text.
    pub fn read(&self, topic: &str) -> Vec<Message> {
        let text = |bytes: Option<Vec<u8>>| String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned();
        let message = |raw: Raw| Message {
            partition: raw.partition,
            timestamp: raw.timestamp,
            key: text(raw.key),
            value: text(raw.value),
        };
        self.read_raw(topic).into_iter().map(message).collect()
    }

    /// All that has been committed, by partition and offset, once no transaction that is open now still is.
    pub fn read_raw(&self, topic: &str) -> Vec<Raw> {
        let (consumer, partitions) = (self.consumer("harness"), self.partitions(topic));
        // A transaction's markers are written after its commit has returned, and until then it is hidden.
        let (ends, mut latest) = (self.ends(topic), partitions.clone());
        latest.set_all_offsets(Offset::End).unwrap();
        wait("open transactions to end", || {
            let stable = consumer.offsets_for_times(latest.clone(), PATIENCE);
            stable.is_ok_and(|stable| {
                stable.elements().iter().all(|at| at.offset().to_raw() >= Some(ends[at.partition() as usize]))
            })
        });
        consumer.assign(&partitions).unwrap();
        let (mut records, mut ended) = (Vec::new(), BTreeSet::new());
        while ended.len() < partitions.count() {
            match consumer.poll(PATIENCE).expect("the broker answers") {
                Ok(message) => {
                    let headers = message.headers().into_iter().flat_map(|headers| headers.iter());
                    records.push(Raw {
                        partition: message.partition(),
                        offset: message.offset(),
                        timestamp: message.timestamp().to_millis().unwrap_or(-1),
                        key: message.key().map(Vec::from),
                        value: message.payload().map(Vec::from),
                        headers: headers
                            .map(|header| (header.key.into(), header.value.map(Vec::from)))
                            .collect(),
                    });
                }
                Err(KafkaError::PartitionEOF(partition)) => _ = ended.insert(partition),
                Err(error) => panic!("reading {topic}: {error}"),
            }
        }
        records.sort_by_key(|record| record.partition);
        records
    }

    pub fn sender(&self, topic: &str, settings: &[(&str, &str)]) -> Sender {
        let mut config = self.config(settings);
        let producer = config
            .set("enable.idempotence", "true")
            .set("delivery.report.only.error", "true")
            .create()
            .unwrap();
        Sender { producer, topic: topic.into() }
    }

    /// A sender in the middle of a transaction.
    pub fn transaction(&self, topic: &str) -> Sender {
        let id = format!("harness-{}", fastrand::u64(..));
        let sender = self.sender(topic, &[("transactional.id", &id), ("transaction.timeout.ms", "600000")]);
        sender.producer.init_transactions(PATIENCE).unwrap();
        sender.producer.begin_transaction().unwrap();
        sender
    }
}
