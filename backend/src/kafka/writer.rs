//! A transactional producer.

use std::time::{Duration, Instant};

use rdkafka::error::KafkaError;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::types::RDKafkaErrorCode;

use super::settings::Role;
use super::{Error, Kafka, Result};
use crate::record::{Partition, Time};

const CALL_WITHIN: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(1);

#[derive(Clone, Copy, Debug)]
pub struct Outgoing<'a> {
    pub topic: &'a str,
    /// Without one, the key decides, as it would in Java.
    pub partition: Option<Partition>,
    /// Without one, the record carries the wall time.
    pub timestamp: Option<Time>,
    pub key: &'a [u8],
    pub value: &'a [u8],
}

/// After any error, drop it and open another: only that settles whether the last commit went through.
pub struct Writer {
    producer: BaseProducer,
    in_transaction: bool,
}

impl Writer {
    /// Fences every earlier writer with this id, and commits or aborts what that one left open.
    pub fn open(kafka: &Kafka, transactional_id: &str) -> Result<Self> {
        let mut config = kafka.settings.client(Role::Writer);
        let producer: BaseProducer = config.set("transactional.id", transactional_id).create()?;
        producer.init_transactions(CALL_WITHIN)?;
        Ok(Self { producer, in_transaction: false })
    }

    /// Adds a record to the transaction, and begins one if need be.
    pub fn send(&mut self, outgoing: Outgoing<'_>) -> Result<()> {
        if !self.in_transaction {
            self.producer.begin_transaction()?;
            self.in_transaction = true;
        }
        let mut record = BaseRecord::to(outgoing.topic).key(outgoing.key).payload(outgoing.value);
        record.partition = outgoing.partition.map(|partition| partition.0);
        record.timestamp = outgoing.timestamp.map(|time| time.0);
        let mut full_since = None;
        loop {
            match self.producer.send(record) {
                Ok(()) => return Ok(()),
                Err((KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull), unsent)) => record = unsent,
                Err((error, _)) => return Err(error.into()),
            }
            self.wait(*full_since.get_or_insert_with(Instant::now))?;
        }
    }

    pub fn commit(&mut self) -> Result<()> {
        // rdkafka's own flush polls in steps of 100 ms, which every commit would then take.
        let since = Instant::now();
        while self.producer.in_flight_count() > 0 {
            self.wait(since)?;
        }
        self.producer.commit_transaction(CALL_WITHIN)?;
        self.in_transaction = false;
        Ok(())
    }

    /// Serves the client's log lines and errors, which would otherwise pile up between transactions.
    pub fn idle(&self) {
        self.producer.poll(Duration::ZERO);
    }

    fn wait(&self, since: Instant) -> Result<()> {
        if since.elapsed() > CALL_WITHIN {
            return Err(Error::Other("the brokers are not taking records".into()));
        }
        self.idle();
        std::thread::sleep(POLL);
        Ok(())
    }
}
