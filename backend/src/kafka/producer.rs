//! An idempotent producer that reports on each record. Only opening and dropping it block.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rdkafka::producer::{BaseProducer, DeliveryResult, Producer as _, ProducerContext};
use rdkafka::types::RDKafkaErrorCode;
use rdkafka::{ClientContext, Message as _};
use serde::Deserialize;

use super::acl::{On, Operation};
use super::cluster::ANSWER_WITHIN;
use super::ffi::Bell;
use super::ffi::produce::TopicProducer;
use super::ffi::token::Enrolled;
use super::{Error, Kafka, Outgoing, Result};
use crate::record::{Offset, Partition};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "String")]
pub enum Compression {
    None,
    Gzip,
    Snappy,
    Lz4,
    Zstd,
}

impl Compression {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Gzip => "gzip",
            Self::Snappy => "snappy",
            Self::Lz4 => "lz4",
            Self::Zstd => "zstd",
        }
    }
}

impl TryFrom<String> for Compression {
    type Error = String;

    fn try_from(name: String) -> std::result::Result<Self, String> {
        let all = [Self::None, Self::Gzip, Self::Snappy, Self::Lz4, Self::Zstd];
        let found = all.into_iter().find(|kind| kind.name().eq_ignore_ascii_case(name.trim()));
        found.ok_or_else(|| format!("give one of {}", all.map(Self::name).join(", ")))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tuning {
    /// Without one, `-X compression.type` holds.
    pub compression: Option<Compression>,
    pub batch_bytes: usize,
    pub deliver_within: Duration,
}

/// The caller's number for a record.
#[derive(Clone, Copy)]
pub struct Ticket(pub usize);

pub type Report = Result<(Partition, Offset)>;

#[derive(Default)]
struct Reports(Mutex<Vec<(Ticket, Delivery)>>);

/// A failure has its topic.
type Delivery = std::result::Result<(Partition, Offset), (String, RDKafkaErrorCode)>;

impl ClientContext for Reports {}

impl ProducerContext for Reports {
    type DeliveryOpaque = usize;

    fn delivery(&self, result: &DeliveryResult<'_>, ticket: usize) {
        let report = match result {
            Ok(message) => Ok((Partition(message.partition()), Offset(message.offset()))),
            Err((error, message)) => {
                Err((message.topic().into(), error.rdkafka_error_code().unwrap_or(RDKafkaErrorCode::Fail)))
            }
        };
        self.0.lock().push((Ticket(ticket), report));
    }
}

pub struct Producer {
    // Fields drop in this order, and the bell must go before its client.
    bell: Bell,
    inner: TopicProducer<Reports>,
}

impl Producer {
    /// `wake` is called when there is something to [collect](Self::collect).
    pub fn open(kafka: &Kafka, tuning: &Tuning, wake: impl Fn() + Send + Sync + 'static) -> Result<Self> {
        let inner = TopicProducer::new(kafka.open(&kafka.settings.producer(tuning), Reports::default())?);
        let mut bell = inner.bell()?;
        bell.ring_with(wake);
        Ok(Self { bell, inner })
    }

    pub fn refresher(&self) -> Refresher {
        Refresher(self.inner.client().clone())
    }

    /// If this succeeds, exactly one report will come with the ticket.
    pub fn send(&mut self, mut record: Outgoing<'_>, ticket: Ticket) -> Result<()> {
        self.inner.enqueue(&mut record, ticket.0)?.map_err(|code| self.failure(record.topic, code))
    }

    /// The reports that have come since the last call.
    pub fn collect(&self) -> Vec<(Ticket, Report)> {
        let client = self.inner.client();
        while !self.bell.is_empty() {
            client.poll(Duration::ZERO);
        }
        let deliveries = std::mem::take(&mut *client.context().0.lock()).into_iter();
        deliveries
            .map(|(ticket, delivery)| (ticket, delivery.map_err(|(topic, code)| self.failure(&topic, code))))
            .collect()
    }

    fn failure(&self, topic: &str, code: RDKafkaErrorCode) -> Error {
        use RDKafkaErrorCode::{ClusterAuthorizationFailed, MessageTimedOut, TopicAuthorizationFailed};
        match (code, self.inner.client().client().fatal_error()) {
            // A client that may write to no topic at all is refused its producer id, in the cluster's name.
            (TopicAuthorizationFailed, _) | (_, Some((ClusterAuthorizationFailed, _))) => {
                Error::denied(Operation::Write, On::Topic(topic))
            }
            (MessageTimedOut, _) => Error::Failed(
                code,
                "no acknowledgement came in time; the record may or may not have been written".into(),
            ),
            _ => Error::about(format_args!("writing to {topic}"), code),
        }
    }
}

/// A producer, as other threads see it.
pub struct Refresher(Arc<Enrolled<BaseProducer<Reports>>>);

impl Refresher {
    /// The producer refuses a partition that it has not heard of. This blocks.
    pub fn refresh(&self, topic: &str) -> Result<()> {
        Ok(self.0.client().fetch_metadata(Some(topic), ANSWER_WITHIN).map(drop)?)
    }

    /// An idempotent producer that has lost track of what the broker holds takes no more records.
    pub fn is_broken(&self) -> bool {
        self.0.client().fatal_error().is_some()
    }
}
