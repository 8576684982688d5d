//! A place in a consumer group: it learns which partitions are ours, and leaves the fetching to a reader.

use std::time::Duration;

use parking_lot::Mutex;
use rdkafka::TopicPartitionList;
use rdkafka::client::ClientContext;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext};
use rdkafka::error::KafkaError;
use rdkafka::types::{RDKafkaErrorCode, RDKafkaRespErr};

use super::cluster::partition_list;
use super::settings::Role;
use super::{Error, Kafka, Result};
use crate::record::{Offset, Partition};

/// Because it fetches nothing, it can be polled however slowly the records are handled, and so is never evicted.
pub struct Member {
    topic: String,
    consumer: BaseConsumer<Assignment>,
}

/// The newest assignment, until it is collected.
#[derive(Default)]
struct Assignment(Mutex<Option<Vec<Partition>>>);

impl ClientContext for Assignment {}

impl ConsumerContext for Assignment {
    fn rebalance(&self, consumer: &BaseConsumer<Self>, event: RDKafkaRespErr, list: &mut TopicPartitionList) {
        // The client waits for one of these calls before it goes on. They fail only while it is closing.
        let partitions = if event == RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS {
            let _ = consumer.assign(&TopicPartitionList::new());
            list.elements().iter().map(|element| Partition(element.partition())).collect()
        } else {
            let _ = consumer.unassign();
            Vec::new()
        };
        *self.0.lock() = Some(partitions);
    }
}

impl Member {
    pub fn join(kafka: &Kafka, group: &str, topic: &str) -> Result<Self> {
        let mut config = kafka.settings.client(Role::Member);
        let consumer: BaseConsumer<_> =
            config.set("group.id", group).create_with_context(Assignment::default())?;
        consumer.subscribe(&[topic])?;
        Ok(Self { topic: topic.into(), consumer })
    }

    /// The partitions that are ours now, if there has been a rebalance.
    pub fn poll(&self, wait: Duration) -> Result<Option<Vec<Partition>>> {
        use RDKafkaErrorCode::{AllBrokersDown, BrokerTransportFailure, Resolve};
        match self.consumer.poll(wait) {
            Some(Err(KafkaError::MessageConsumption(AllBrokersDown | BrokerTransportFailure | Resolve))) => {}
            Some(Err(error)) => return Err(Error::Other(format!("in the consumer group: {error}"))),
            Some(Ok(_)) | None => {}
        }
        Ok(self.consumer.context().0.lock().take())
    }

    /// Commits offsets, without waiting, so that other tools show the group's lag. Weir never reads them back.
    pub fn advertise(&self, offsets: impl IntoIterator<Item = (Partition, Offset)>) -> Result<()> {
        Ok(self.consumer.commit(&partition_list(&self.topic, offsets)?, CommitMode::Async)?)
    }
}
