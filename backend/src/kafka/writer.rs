//! A transactional producer.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use rdkafka::ClientContext;
use rdkafka::Message as _;
use rdkafka::error::KafkaError;
use rdkafka::producer::{BaseProducer, DeliveryResult, Producer, ProducerContext};
use rdkafka::types::RDKafkaErrorCode;

use super::acl::{Needs, On, Operation};
use super::ffi::produce::TopicProducer;
use super::ffi::token::Enrolled;
use super::{CHECKPOINT_TOPIC, Error, HeaderList, Kafka, Result};
use crate::record::{Partition, Time};

const CALL_WITHIN: Duration = Duration::from_secs(10);
const HURRY_AFTER: Duration = Duration::from_millis(20);
const CONNECTED_WITHIN: Duration = Duration::from_millis(500);
const POLL: Duration = Duration::from_millis(1);

#[derive(Default)]
pub struct Outgoing<'a> {
    pub topic: &'a str,
    /// Without one, the key decides, as it would in Java.
    pub partition: Option<Partition>,
    /// Without one, the record carries the wall time.
    pub timestamp: Option<Time>,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    pub headers: HeaderList,
}

/// What a writer's records are like.
#[derive(Clone, Copy, Debug)]
pub enum Load {
    /// Weir's own, which are small.
    Own,
    /// Anyone's, in bulk, with the least and the greatest of their topics' size limits.
    Copies { batch_bytes_max: Option<usize>, record_bytes_max: Option<usize>, zstd: bool },
}

/// Keeps the first refusal that sending again would not cure. The transaction's own error does not name the topic.
#[derive(Default)]
struct Refusals(OnceLock<String>);

impl ClientContext for Refusals {}

impl ProducerContext for Refusals {
    type DeliveryOpaque = usize;

    fn delivery(&self, result: &DeliveryResult<'_>, _: usize) {
        use RDKafkaErrorCode::{
            InvalidRecord, InvalidTimestamp, MessageBatchTooLarge, MessageSizeTooLarge, PolicyViolation,
        };
        if let Err((KafkaError::MessageProduction(code), message)) = result
            && matches!(
                code,
                InvalidRecord
                    | InvalidTimestamp
                    | MessageBatchTooLarge
                    | MessageSizeTooLarge
                    | PolicyViolation
            )
        {
            self.0.get_or_init(|| format!("the topic {} refused a record: {code}", message.topic()));
        }
    }
}

/// After any error, drop it and open another: only that settles whether the last commit went through.
pub struct Writer {
    producer: TopicProducer<Refusals>,
    in_transaction: bool,
}

impl Writer {
    /// Fences every earlier writer with this id, and commits or aborts what that one left open.
    pub fn open(kafka: &Kafka, transactional_id: &str, load: Load) -> Result<Self> {
        let mut config = kafka.settings.writer(load);
        let producer: Enrolled<BaseProducer<_>> =
            kafka.open(config.set("transactional.id", transactional_id), Refusals::default())?;
        // Without a connection the client would wait half a second before it looks for its coordinator. The first answer
        // only tells of the brokers. A failure is for the next call to explain.
        let _ = (0..2).try_for_each(|_| {
            producer.client().fetch_metadata(Some(CHECKPOINT_TOPIC), CONNECTED_WITHIN).map(drop)
        });
        producer
            .init_transactions(CALL_WITHIN)
            .needs(Operation::Write, On::TransactionalId(transactional_id))?;
        Ok(Self { producer: TopicProducer::new(producer), in_transaction: false })
    }

    pub fn in_transaction(&self) -> bool {
        self.in_transaction
    }

    /// Adds a record to the transaction, and begins one if need be.
    pub fn send(&mut self, mut outgoing: Outgoing<'_>) -> Result<()> {
        if !self.in_transaction {
            self.producer.client().begin_transaction()?;
            self.in_transaction = true;
        }
        let mut full_since = None;
        loop {
            match self.producer.enqueue(&mut outgoing, 0)? {
                Ok(()) => return Ok(()),
                Err(RDKafkaErrorCode::QueueFull) => {
                    // Hurried, the client spins while the broker is behind. But no batch may be full.
                    let since = *full_since.get_or_insert_with(Instant::now);
                    self.wait(since, since.elapsed() > HURRY_AFTER)?
                }
                // The commit cannot succeed now, and its error says why.
                Err(RDKafkaErrorCode::State) => {
                    return self.commit().and(Err(Error::Other("the transaction has failed".into())));
                }
                Err(code @ RDKafkaErrorCode::MessageSizeTooLarge) => {
                    return Err(Error::Refused(format!("a record for {}: {code}", outgoing.topic)));
                }
                Err(RDKafkaErrorCode::TopicAuthorizationFailed) => {
                    return Err(Error::denied(Operation::Write, On::Topic(outgoing.topic)));
                }
                Err(code) => return Err(Error::Other(format!("writing to {}: {code}", outgoing.topic))),
            }
        }
    }

    pub fn commit(&mut self) -> Result<()> {
        // rdkafka's own flush polls in steps of 100 ms, which every commit would then take.
        let (producer, mut fewest) = (self.producer.client(), (i32::MAX, Instant::now()));
        while let in_flight @ 1.. = producer.in_flight_count() {
            if in_flight < fewest.0 {
                fewest = (in_flight, Instant::now());
            }
            self.wait(fewest.1, true)?;
        }
        if let Some(refusal) = producer.context().0.get() {
            return Err(Error::Refused(refusal.clone()));
        }
        producer
            .commit_transaction(CALL_WITHIN)
            .needs(Operation::Write, On::Topics(&self.producer.topics()))?;
        self.in_transaction = false;
        Ok(())
    }

    /// Serves the client's log lines and errors, which would otherwise pile up between transactions.
    pub fn idle(&self) {
        self.producer.client().poll(Duration::ZERO);
    }

    fn wait(&self, since: Instant, hurry: bool) -> Result<()> {
        if since.elapsed() > CALL_WITHIN {
            return Err(Error::Other("the brokers are not taking records".into()));
        }
        self.idle();
        if hurry {
            self.producer.hurry(POLL)
        } else {
            std::thread::sleep(POLL)
        }
        Ok(())
    }
}
