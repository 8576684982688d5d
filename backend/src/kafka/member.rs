//! A place in a consumer group: it learns which partitions are ours, and leaves the fetching to a reader.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::TopicPartitionList;
use rdkafka::client::ClientContext;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext};
use rdkafka::error::KafkaError;
use rdkafka::types::{RDKafkaErrorCode, RDKafkaRespErr};

use super::acl::{On, Operation};
use super::cluster::partition_list;
use super::ffi::token::Enrolled;
use super::settings::Role;
use super::{Error, Kafka, Result};
use crate::record::{Offset, Partition};

/// After that, joining anew with another client is better than waiting in silence.
const ASSIGNED_WITHIN: Duration = Duration::from_secs(30);

/// Because it fetches nothing, it can be polled however slowly the records are handled, and so is never evicted.
pub struct Member {
    topic: String,
    group: String,
    consumer: Enrolled<BaseConsumer<Assignment>>,
}

struct Assignment {
    /// The newest, until it is collected.
    news: Mutex<Option<Vec<Partition>>>,
    awaited_since: Mutex<Option<Instant>>,
}

impl ClientContext for Assignment {}

impl ConsumerContext for Assignment {
    fn rebalance(&self, consumer: &BaseConsumer<Self>, event: RDKafkaRespErr, list: &mut TopicPartitionList) {
        // The client waits for one of these calls before it goes on. They fail only while it is closing.
        let is_assignment = event == RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
        let partitions = if is_assignment {
            let _ = consumer.assign(&TopicPartitionList::new());
            list.elements().iter().map(|element| Partition(element.partition())).collect()
        } else {
            let _ = consumer.unassign();
            Vec::new()
        };
        *self.news.lock() = Some(partitions);
        *self.awaited_since.lock() = (!is_assignment).then(Instant::now);
    }
}

impl Member {
    pub fn join(kafka: &Kafka, group: &str, topic: &str) -> Result<Self> {
        let mut config = kafka.settings.client(Role::Member);
        let assignment = Assignment { news: None.into(), awaited_since: Some(Instant::now()).into() };
        let consumer: Enrolled<BaseConsumer<_>> = kafka.open(config.set("group.id", group), assignment)?;
        consumer.subscribe(&[topic])?;
        Ok(Self { topic: topic.into(), group: group.into(), consumer })
    }

    /// The partitions that are ours now, if there has been a rebalance.
    pub fn poll(&self, wait: Duration) -> Result<Option<Vec<Partition>>> {
        use RDKafkaErrorCode::{AllBrokersDown, BrokerTransportFailure, GroupAuthorizationFailed, Resolve};
        // A poll serves one event, and after an outage a rebalance may be queued behind hundreds of complaints.
        for wait in [wait].into_iter().chain([Duration::ZERO; 32]) {
            match self.consumer.poll(wait) {
                Some(Err(KafkaError::MessageConsumption(
                    AllBrokersDown | BrokerTransportFailure | Resolve,
                ))) => {}
                Some(Err(KafkaError::MessageConsumption(GroupAuthorizationFailed))) => {
                    return Err(Error::denied(Operation::Read, On::Group(&self.group)));
                }
                Some(Err(error)) => return Err(Error::Other(format!("in the consumer group: {error}"))),
                Some(Ok(_)) | None => {}
            }
        }
        let Assignment { news, awaited_since } = &**self.consumer.context();
        if awaited_since.lock().is_some_and(|since| since.elapsed() > ASSIGNED_WITHIN) {
            return Err(Error::Other(format!(
                "the consumer group has not shared out its partitions for {ASSIGNED_WITHIN:?}"
            )));
        }
        Ok(news.lock().take())
    }

    /// Commits offsets, without waiting, so that other tools show the group's lag. Weir never reads them back.
    pub fn advertise(&self, offsets: impl IntoIterator<Item = (Partition, Offset)>) -> Result<()> {
        Ok(self.consumer.commit(&partition_list(&self.topic, offsets)?, CommitMode::Async)?)
    }
}
