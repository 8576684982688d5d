//! A commit that waits for a bounded time, and fails if any partition does. rdkafka's waits without a bound, and
//! succeeds if any partition does.

use std::ptr;
use std::time::Duration;

use rdkafka::TopicPartitionList;
use rdkafka::bindings as rd;
use rdkafka::client::{Client, ClientContext};
use rdkafka::types::{RDKafkaErrorCode, RDKafkaRespErr};

use super::admin::{check_each, elements};
use super::{Owned, bytes, millis};
use crate::kafka::{Error, Result};

pub fn commit<C: ClientContext>(
    client: &Client<C>,
    offsets: &TopicPartitionList,
    timeout: Duration,
) -> Result<()> {
    let check = |subject: &str, code: RDKafkaRespErr| match code {
        RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR => Ok(()),
        code => Err(Error::about(subject, code.into())),
    };
    let client = client.native_ptr();
    // SAFETY: the list is copied by the call. The queue and the event are ours to free, and the event's own list is
    // not used after it. A reply that comes after the queue has gone is discarded.
    unsafe {
        let replies = Owned::new(rd::rd_kafka_queue_new(client), rd::rd_kafka_queue_destroy)?;
        check(
            "the commit",
            rd::rd_kafka_commit_queue(client, offsets.ptr(), replies.ptr(), None, ptr::null_mut()),
        )?;
        let event =
            Owned::new(rd::rd_kafka_queue_poll(replies.ptr(), millis(timeout)), rd::rd_kafka_event_destroy)
                .map_err(|_| Error::about("the commit", RDKafkaErrorCode::OperationTimedOut))?;
        check_each(rd::rd_kafka_event_topic_partition_list(event.ptr()))?;
        check("the commit", rd::rd_kafka_event_error(event.ptr()))
    }
}

/// Of each element. rdkafka's own call panics on any that is not UTF-8.
pub fn metadata(list: &TopicPartitionList) -> Vec<String> {
    // SAFETY: the list and what it points at live for the call.
    unsafe {
        let all = elements(list.ptr()).iter().map(|place| bytes(place.metadata, place.metadata_size));
        all.map(|metadata| String::from_utf8_lossy(metadata.unwrap_or_default()).into()).collect()
    }
}
