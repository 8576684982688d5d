//! A private Apache Kafka, and plain rdkafka clients to put things in and see what is there.

use std::collections::BTreeSet;
use std::time::Duration;

use futures_executor::block_on;
use rdkafka::admin::{AdminClient, AdminOptions, NewPartitions};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::types::RDKafkaErrorCode;
use rdkafka::{ClientConfig, Message as _, Offset, TopicPartitionList};
use tempfile::TempDir;
use weir::kafka::{Edge, Kafka, Settings, TopicSpec};
use weir::sandbox::Sandbox;

use crate::{Order, PATIENCE, until, wait};

pub struct Broker {
    // Before the folder, so that it stops before its files go.
    pub sandbox: Sandbox,
    pub address: String,
    pub kafka: Kafka,
    _folder: TempDir,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Message {
    pub partition: i32,
    pub timestamp: i64,
    pub key: String,
    pub value: String,
}

impl Broker {
    pub fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let sandbox = Sandbox::start(folder.path(), &|_| {}).unwrap();
        let address = sandbox.brokers();
        Self {
            kafka: Kafka::new(Settings::default().at(&address)).unwrap(),
            sandbox,
            address,
            _folder: folder,
        }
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
        ])
        .create()
        .unwrap()
    }

    pub fn create_topic(&self, name: &str, partition_count: i32) {
        let spec = TopicSpec { name, partition_count, config: &[("retention.ms", "-1")] };
        wait("the topic to be created", || self.kafka.create_topic(&spec).unwrap());
        self.await_partitions(name, partition_count);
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
        let offsets = self.consumer(group).committed_offsets(self.partitions(topic), PATIENCE).unwrap();
        offsets.elements().iter().map(|element| element.offset().to_raw().unwrap()).collect()
    }

    /// All that a `read_committed` reader sees now.
    pub fn read(&self, topic: &str) -> Vec<Message> {
        let (consumer, partitions) = (self.consumer("harness"), self.partitions(topic));
        consumer.assign(&partitions).unwrap();
        let (mut messages, mut ended) = (Vec::new(), BTreeSet::new());
        let text = |bytes: Option<&[u8]>| String::from_utf8_lossy(bytes.unwrap_or_default()).into_owned();
        while ended.len() < partitions.count() {
            match consumer.poll(PATIENCE).expect("the broker answers") {
                Ok(message) => messages.push(Message {
                    partition: message.partition(),
                    timestamp: message.timestamp().to_millis().unwrap(),
                    key: text(message.key()),
                    value: text(message.payload()),
                }),
                Err(KafkaError::PartitionEOF(partition)) => _ = ended.insert(partition),
                Err(error) => panic!("reading {topic}: {error}"),
            }
        }
        messages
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

pub struct Sender {
    producer: BaseProducer,
    topic: String,
}

impl Sender {
    /// Only queues the record; [`Self::flush`] waits for the broker.
    pub fn send(&self, partition: i32, key: &[u8], value: Option<&[u8]>, timestamp: Option<i64>) {
        let mut record = BaseRecord::<_, [u8]>::to(&self.topic).partition(partition).key(key);
        (record.payload, record.timestamp) = (value, timestamp);
        while let Err((error, unsent)) = self.producer.send(record) {
            assert_eq!(error.rdkafka_error_code(), Some(RDKafkaErrorCode::QueueFull));
            record = unsent;
            self.producer.poll(Duration::from_millis(5));
        }
    }

    /// Keyed by four binary bytes, as a Java producer would.
    pub fn order(&self, order: Order) {
        self.send(
            order.partition(),
            &(order.customer as i32).to_be_bytes(),
            Some(order.json().as_bytes()),
            None,
        );
    }

    pub fn orders(&self, orders: &[Order]) -> &Self {
        orders.iter().for_each(|&order| self.order(order));
        self.flush()
    }

    pub fn text(&self, partition: i32, value: &str) -> &Self {
        self.send(partition, b"", Some(value.as_bytes()), None);
        self.flush()
    }

    pub fn flush(&self) -> &Self {
        wait("the broker to take the records", || self.producer.flush(Duration::from_millis(1)).is_ok());
        self
    }

    pub fn commit(&self) {
        self.producer.commit_transaction(PATIENCE).unwrap();
    }

    pub fn abort(&self) {
        self.flush().producer.abort_transaction(PATIENCE).unwrap();
    }
}
