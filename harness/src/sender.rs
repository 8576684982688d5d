//! A plain rdkafka producer for one topic.

use std::time::Duration;

use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::types::RDKafkaErrorCode;

use crate::{Order, PATIENCE, Raw, wait};

pub struct Sender {
    pub(crate) producer: BaseProducer,
    pub(crate) topic: String,
}

impl Sender {
    /// Only queues the record; [`Self::flush`] waits for the broker.
    pub fn send(&self, partition: i32, key: &[u8], value: Option<&[u8]>, timestamp: Option<i64>) {
        let mut record = BaseRecord::<_, [u8]>::to(&self.topic).partition(partition).key(key);
        (record.payload, record.timestamp) = (value, timestamp);
        self.queue(record);
    }

    /// To the partition that the client chooses.
    pub fn anywhere(&self, key: Option<&[u8]>, value: &[u8]) {
        let mut record = BaseRecord::to(&self.topic).payload(value);
        record.key = key;
        self.queue(record);
    }

    /// Their offsets play no part.
    pub fn raw<'a>(&self, records: impl IntoIterator<Item = &'a Raw>) -> &Self {
        for Raw { partition, timestamp, key, value, headers, .. } in records {
            let mut record =
                BaseRecord::<[u8], [u8]>::to(&self.topic).partition(*partition).timestamp(*timestamp);
            let add = |list: OwnedHeaders, (key, value): &(String, Option<Vec<u8>>)| {
                list.insert(Header { key, value: value.as_ref() })
            };
            record.headers = (!headers.is_empty()).then(|| headers.iter().fold(OwnedHeaders::new(), add));
            (record.key, record.payload) = (key.as_deref(), value.as_deref());
            self.queue(record);
        }
        self.flush()
    }

    fn queue(&self, mut record: BaseRecord<'_, [u8], [u8]>) {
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
