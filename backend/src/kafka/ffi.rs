//! Safe wrappers for two librdkafka calls that rdkafka lacks: reading in batches, and a topic's id.

use std::ffi::{CStr, CString};
use std::ptr::{self, NonNull};
use std::time::Duration;

use rdkafka::bindings as rd;
use rdkafka::client::{Client, ClientContext};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::types::{RDKafkaErrorCode, RDKafkaRespErr};

use super::{Error, Result, TopicId, TopicInfo};
use crate::record::{Offset, Partition, Record, Time};

/// A librdkafka object and the function that frees it.
struct Owned<T>(NonNull<T>, unsafe extern "C" fn(*mut T));

impl<T> Owned<T> {
    /// # Safety
    /// `object` is null, or is the caller's to free with `destroy`, for as long as the result lives.
    unsafe fn new(object: *mut T, destroy: unsafe extern "C" fn(*mut T)) -> Result<Self> {
        let object = NonNull::new(object).ok_or_else(|| Error::Other("the client refused a call".into()))?;
        Ok(Self(object, destroy))
    }

    fn ptr(&self) -> *mut T {
        self.0.as_ptr()
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: promised to `new`.
        unsafe { self.1(self.ptr()) }
    }
}

fn c_string(topic: &str) -> Result<CString> {
    CString::new(topic).map_err(|_| Error::NoTopic(topic.into()))
}

fn millis(duration: Duration) -> i32 {
    duration.as_millis().try_into().unwrap_or(i32::MAX)
}

/// A consumer whose records go to a queue of their own, apart from its errors and log lines.
pub(super) struct BatchConsumer {
    // Fields drop in this order, and the consumer cannot close while a queue of its own is held.
    records: Owned<rd::rd_kafka_queue_t>,
    messages: Vec<*mut rd::rd_kafka_message_t>,
    topic: CString,
    pub consumer: BaseConsumer,
}

impl BatchConsumer {
    /// Must come before the partitions are assigned, or their first records would miss the queue.
    pub fn new(
        consumer: BaseConsumer,
        topic: &str,
        partitions: impl Iterator<Item = Partition>,
    ) -> Result<Self> {
        let topic = c_string(topic)?;
        let client = consumer.client().native_ptr();
        // SAFETY: `client` outlives every queue made here, and each queue is a new handle that is ours to free.
        let records = unsafe {
            let records = Owned::new(rd::rd_kafka_queue_new(client), rd::rd_kafka_queue_destroy)?;
            for partition in partitions {
                let queue = rd::rd_kafka_queue_get_partition(client, topic.as_ptr(), partition.0);
                rd::rd_kafka_queue_forward(
                    Owned::new(queue, rd::rd_kafka_queue_destroy)?.ptr(),
                    records.ptr(),
                );
            }
            records
        };
        Ok(Self { records, messages: Vec::new(), topic, consumer })
    }

    /// Waits up to `wait` for the first event, and takes along whatever else is there, up to `most` in all.
    pub fn read(&mut self, most: usize, wait: Duration) -> Batch<'_> {
        self.messages.clear();
        self.messages.reserve(most);
        // Given time, librdkafka waits for a full batch. So the wait is for one event only.
        for (up_to, wait) in [(most.min(1), millis(wait)), (most, 0)] {
            let held = self.messages.len();
            // SAFETY: there is room for `up_to` pointers, and the call says how many it wrote.
            unsafe {
                let room = self.messages.as_mut_ptr().add(held);
                let added = rd::rd_kafka_consume_batch_queue(self.records.ptr(), wait, room, up_to - held);
                self.messages.set_len(held + usize::try_from(added).unwrap_or(0));
            }
        }
        Batch { messages: &self.messages }
    }

    /// The end of a partition as of its last fetch. This asks no broker.
    pub fn last_seen_end(&self, partition: Partition) -> Offset {
        let (client, mut low, mut high) = (self.consumer.client().native_ptr(), 0, 0);
        // SAFETY: every pointer is valid for the call.
        unsafe {
            rd::rd_kafka_get_watermark_offsets(client, self.topic.as_ptr(), partition.0, &mut low, &mut high)
        };
        Offset(high)
    }
}

/// Events that were read together. Within a partition they are in order.
pub struct Batch<'a> {
    messages: &'a [*mut rd::rd_kafka_message_t],
}

pub enum Event<'a> {
    Record(Record<'a>),
    /// Nothing more can be read from the partition for now, and nothing before this offset is left.
    End(Partition, Offset),
}

impl Batch<'_> {
    pub fn events(&self) -> impl Iterator<Item = Result<Event<'_>>> {
        self.messages.iter().map(|&pointer| {
            // SAFETY: the batch owns the message, and its key and payload with it, until it is dropped.
            let (message, key, value, timestamp) = unsafe {
                let message = &*pointer;
                let bytes = |start: *mut std::ffi::c_void, length| {
                    (!start.is_null()).then(|| std::slice::from_raw_parts(start.cast::<u8>(), length))
                };
                let timestamp = rd::rd_kafka_message_timestamp(pointer, ptr::null_mut());
                (message, bytes(message.key, message.key_len), bytes(message.payload, message.len), timestamp)
            };
            let (partition, offset) = (Partition(message.partition), Offset(message.offset));
            match message.err {
                RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR => {
                    let timestamp = (timestamp >= 0).then_some(Time(timestamp));
                    Ok(Event::Record(Record { partition, offset, timestamp, key, value }))
                }
                RDKafkaRespErr::RD_KAFKA_RESP_ERR__PARTITION_EOF => Ok(Event::End(partition, offset)),
                // An error's payload is its description.
                _ => {
                    let cause = String::from_utf8_lossy(value.unwrap_or_default());
                    // A log that was cut short and one that has expired share an error code.
                    let kind =
                        if cause.contains("log truncation detected") { Error::Gone } else { Error::Other };
                    Err(kind(format!("reading partition {partition}: {cause}")))
                }
            }
        })
    }
}

impl Drop for Batch<'_> {
    fn drop(&mut self) {
        for &message in self.messages {
            // SAFETY: each message is ours, and the next read clears the pointers before it does anything else.
            unsafe { rd::rd_kafka_message_destroy(message) }
        }
    }
}

/// The outer error is a failure to ask; the inner one is the broker's answer about the topic.
pub(super) fn describe_topic<C: ClientContext>(
    client: &Client<C>,
    topic: &str,
    timeout: Duration,
) -> Result<std::result::Result<TopicInfo, RDKafkaErrorCode>> {
    let name = c_string(topic)?;
    let client = client.native_ptr();
    // SAFETY: each object is freed once, by its `Owned`, while the client lives. The descriptions belong to
    // `event` and are not used after it.
    unsafe {
        let replies = Owned::new(rd::rd_kafka_queue_new(client), rd::rd_kafka_queue_destroy)?;
        let operation = rd::rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_DESCRIBETOPICS;
        let options =
            Owned::new(rd::rd_kafka_AdminOptions_new(client, operation), rd::rd_kafka_AdminOptions_destroy)?;
        rd::rd_kafka_AdminOptions_set_request_timeout(options.ptr(), millis(timeout), ptr::null_mut(), 0);
        let names = rd::rd_kafka_TopicCollection_of_topic_names([name.as_ptr()].as_mut_ptr(), 1);
        let names = Owned::new(names, rd::rd_kafka_TopicCollection_destroy)?;
        rd::rd_kafka_DescribeTopics(client, names.ptr(), options.ptr(), replies.ptr());

        // The request's own time-out always brings a reply.
        let event = Owned::new(rd::rd_kafka_queue_poll(replies.ptr(), -1), rd::rd_kafka_event_destroy)?;
        if rd::rd_kafka_event_error(event.ptr()) != RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR {
            let cause = CStr::from_ptr(rd::rd_kafka_event_error_string(event.ptr()));
            return Err(Error::Other(cause.to_string_lossy().into()));
        }
        let mut count = 0;
        let result = rd::rd_kafka_event_DescribeTopics_result(event.ptr());
        let descriptions = rd::rd_kafka_DescribeTopics_result_topics(result, &mut count);
        if count == 0 {
            return Ok(Err(RDKafkaErrorCode::UnknownTopicOrPartition));
        }
        let error = rd::rd_kafka_TopicDescription_error(*descriptions);
        if !error.is_null() {
            return Ok(Err(rd::rd_kafka_error_code(error).into()));
        }
        let id = rd::rd_kafka_TopicDescription_topic_id(*descriptions);
        let (high, low) =
            (rd::rd_kafka_Uuid_most_significant_bits(id), rd::rd_kafka_Uuid_least_significant_bits(id));
        rd::rd_kafka_TopicDescription_partitions(*descriptions, &mut count);
        let id = TopicId(uuid::Uuid::from_u64_pair(high as u64, low as u64).to_string());
        Ok(Ok(TopicInfo { name: topic.into(), id, partition_count: count as i32 }))
    }
}
