//! Reading in batches, and headers as the bytes that they are.

use std::any::Any;
use std::collections::VecDeque;
use std::ffi::CStr;
use std::marker::PhantomData;
use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use rdkafka::bindings as rd;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext, DefaultConsumerContext};
use rdkafka::types::RDKafkaRespErr;

use super::token::Enrolled;
use super::{Bell, Owned, bytes, c_string, millis};
use crate::kafka::acl::{On, Operation};
use crate::kafka::{Error, Result};
use crate::record::{Header, Offset, Partition, Record, Time};

/// What the client keeps for each record, beside the record's own bytes.
pub const MESSAGE_BYTES: usize = 300;

/// A consumer whose records go to queues of their own, apart from its errors, log lines and rebalances.
pub struct BatchConsumer<C: ConsumerContext = DefaultConsumerContext>(pub Enrolled<BaseConsumer<C>>);

impl<C: ConsumerContext + 'static> BatchConsumer<C> {
    pub fn queue(self: &Arc<Self>) -> Result<Queue> {
        let client = self.0.client().native_ptr();
        // SAFETY: the handle is ours to free, and the queue keeps `client` alive.
        let handle = unsafe { Owned::new(rd::rd_kafka_queue_new(client), rd::rd_kafka_queue_destroy)? };
        Ok(Queue { held: VecDeque::new(), bell: Bell::silent(handle), client, consumer: self.clone() })
    }

    /// Of the queue that `poll` serves.
    pub fn bell(&self) -> Result<Bell> {
        // SAFETY: the call gives a new handle that is ours to free.
        let handle = unsafe {
            Owned::new(
                rd::rd_kafka_queue_get_consumer(self.0.client().native_ptr()),
                rd::rd_kafka_queue_destroy,
            )?
        };
        Ok(Bell::silent(handle))
    }

    /// The end of a partition as of its last fetch. This asks no broker.
    pub fn last_seen_end(&self, topic: &str, partition: Partition) -> Option<Offset> {
        let (client, topic, mut low, mut high) = (self.0.client().native_ptr(), c_string(topic).ok()?, 0, -1);
        // SAFETY: every pointer is valid for the call.
        unsafe {
            rd::rd_kafka_get_watermark_offsets(client, topic.as_ptr(), partition.0, &mut low, &mut high)
        };
        (high >= 0).then_some(Offset(high))
    }
}

impl<C: ConsumerContext> Drop for BatchConsumer<C> {
    /// rdkafka's own closing polls in steps of 100 ms, which every scan would then take.
    fn drop(&mut self) {
        if self.0.close_queue().is_ok() {
            while !self.0.closed() {
                self.0.poll(Duration::from_millis(1));
            }
        }
    }
}

/// Events that have been fetched. Within a partition they are in order.
pub struct Queue {
    held: VecDeque<*mut rd::rd_kafka_message_t>,
    // Fields drop in this order, and the consumer cannot close while a queue of its own is held.
    pub(in crate::kafka) bell: Bell,
    client: *mut rd::rd_kafka_t,
    consumer: Arc<dyn Any + Send + Sync>,
}

impl Queue {
    /// Must come before the partition is assigned, or its first records would miss the queue.
    pub fn carry(&self, topic: &str, partition: Partition) -> Result<()> {
        let topic = c_string(topic)?;
        // SAFETY: the client is alive, and the call gives a new handle that is ours to free.
        unsafe {
            let own = rd::rd_kafka_queue_get_partition(self.client, topic.as_ptr(), partition.0);
            rd::rd_kafka_queue_forward(
                Owned::new(own, rd::rd_kafka_queue_destroy)?.ptr(),
                self.bell.queue.ptr(),
            );
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.held.is_empty() && self.bell.is_empty()
    }

    /// With its topic's name, which is empty for an error that concerns none.
    #[inline]
    pub fn first(&self) -> Option<(&str, Result<Event<'_>>)> {
        let &message = self.held.front()?;
        // SAFETY: a message is freed only through `&mut self`.
        unsafe { Some((topic_of(message), event(message))) }
    }

    /// If no event is held: waits up to `wait` for one, and takes along whatever else is there, up to `most` in all.
    pub fn fill(&mut self, most: usize, wait: Duration) {
        if !self.held.is_empty() {
            return;
        }
        // Both conversions keep the allocation.
        let mut messages = Vec::from(std::mem::take(&mut self.held));
        messages.reserve(most);
        // Given time, librdkafka waits for a full batch. So the wait is for one event only.
        let first = (!wait.is_zero()).then(|| (most.min(1), millis(wait)));
        for (up_to, wait) in first.into_iter().chain([(most, 0)]) {
            let held = messages.len();
            // SAFETY: there is room for `up_to` pointers, and the call says how many it wrote.
            unsafe {
                let room = messages.as_mut_ptr().add(held);
                let added = rd::rd_kafka_consume_batch_queue(self.bell.queue.ptr(), wait, room, up_to - held);
                messages.set_len(held + usize::try_from(added).unwrap_or(0));
            }
        }
        self.held = messages.into();
    }

    #[inline]
    pub fn events(&self) -> impl Iterator<Item = Result<Event<'_>>> {
        // SAFETY: a message is freed only through `&mut self`.
        self.held.iter().map(|&message| unsafe { event(message) })
    }

    /// Lets go of the first event.
    #[inline]
    pub fn advance(&mut self) {
        if let Some(message) = self.held.pop_front() {
            // SAFETY: the message was ours, and nothing points at it any more.
            unsafe { rd::rd_kafka_message_destroy(message) }
        }
    }

    /// Hands over the events that are held.
    pub fn take(&mut self) -> Batch {
        Batch { messages: std::mem::take(&mut self.held).into(), _consumer: self.consumer.clone() }
    }

    pub fn clear(&mut self) {
        while !self.held.is_empty() {
            self.advance();
        }
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.clear();
    }
}

/// Events that have left their queue, and may go to another thread.
pub struct Batch {
    messages: Vec<*mut rd::rd_kafka_message_t>,
    _consumer: Arc<dyn Any + Send + Sync>,
}

// SAFETY: librdkafka ties no message to a thread, and these are the batch's alone.
unsafe impl Send for Batch {}

impl Batch {
    pub fn len(&self) -> usize {
        self.messages.len()
    }

    pub fn is_empty(&self) -> bool {
        self.messages.is_empty()
    }

    /// About how much memory it holds.
    pub fn bytes(&self) -> usize {
        // SAFETY: a message is freed only with the batch.
        self.messages
            .iter()
            .map(|&message| unsafe { MESSAGE_BYTES + (*message).len + (*message).key_len })
            .sum()
    }

    #[inline]
    pub fn event(&self, index: usize) -> Result<Event<'_>> {
        // SAFETY: a message is freed only with the batch.
        unsafe { event(self.messages[index]) }
    }

    #[inline]
    pub fn events(&self) -> impl DoubleEndedIterator<Item = Result<Event<'_>>> {
        (0..self.len()).map(|index| self.event(index))
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        // SAFETY: the messages were ours, and their client is still alive.
        self.messages.iter().for_each(|&message| unsafe { rd::rd_kafka_message_destroy(message) });
    }
}

pub enum Event<'a> {
    Record(Message<'a>),
    /// Nothing more can be read from the partition for now, and nothing before this offset is left.
    End(Partition, Offset),
}

/// # Safety
/// `raw` is a consumed message that lives, with its key and payload, for `'a`.
#[inline]
unsafe fn event<'a>(raw: *mut rd::rd_kafka_message_t) -> Result<Event<'a>> {
    // SAFETY: promised by the caller.
    let (message, key, value, timestamp) = unsafe {
        let message = &*raw;
        let timestamp = rd::rd_kafka_message_timestamp(raw, ptr::null_mut());
        (message, bytes(message.key, message.key_len), bytes(message.payload, message.len), timestamp)
    };
    let (partition, offset) = (Partition(message.partition), Offset(message.offset));
    match message.err {
        RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR => {
            let timestamp = (timestamp >= 0).then_some(Time(timestamp));
            Ok(Event::Record(Message { record: Record { partition, offset, timestamp, key, value }, raw }))
        }
        RDKafkaRespErr::RD_KAFKA_RESP_ERR__PARTITION_EOF => Ok(Event::End(partition, offset)),
        // An error's payload is its description.
        code => {
            // SAFETY: promised by the caller.
            let topic = unsafe { topic_of(raw) };
            Err(read_error(code, partition, value.unwrap_or_default())
                .needing(Operation::Read, On::Topic(topic)))
        }
    }
}

/// # Safety
/// `raw` is a consumed message that lives for `'a`.
#[inline]
unsafe fn topic_of<'a>(raw: *mut rd::rd_kafka_message_t) -> &'a str {
    // SAFETY: promised by the caller. A message keeps its topic alive.
    unsafe {
        let topic = (*raw).rkt;
        let name = (!topic.is_null()).then(|| CStr::from_ptr(rd::rd_kafka_topic_name(topic)));
        name.and_then(|name| name.to_str().ok()).unwrap_or_default()
    }
}

#[cold]
fn read_error(code: RDKafkaRespErr, partition: Partition, cause: &[u8]) -> Error {
    let text = format!("reading partition {partition}: {}", String::from_utf8_lossy(cause));
    // A log that was cut short and one that has expired share an error code.
    if text.contains("log truncation detected") {
        Error::Gone(text)
    } else {
        Error::Failed(code.into(), text)
    }
}

/// A record with its headers, which are decoded only for those who ask.
pub struct Message<'a> {
    pub record: Record<'a>,
    raw: *mut rd::rd_kafka_message_t,
}

impl<'a> Message<'a> {
    /// Whether the timestamp is the broker's, and not the producer's.
    pub fn is_stamped_on_append(&self) -> bool {
        let mut kind = rd::rd_kafka_timestamp_type_t::RD_KAFKA_TIMESTAMP_NOT_AVAILABLE;
        // SAFETY: the message lives for `'a`.
        unsafe { rd::rd_kafka_message_timestamp(self.raw, &mut kind) };
        kind == rd::rd_kafka_timestamp_type_t::RD_KAFKA_TIMESTAMP_LOG_APPEND_TIME
    }

    /// The error says why this record has none that can be used.
    #[inline]
    pub fn headers(&self) -> std::result::Result<Headers<'a>, String> {
        let mut list = ptr::null_mut();
        // SAFETY: the message lives for `'a`, and keeps the list that this call makes.
        match unsafe { rd::rd_kafka_message_headers(self.raw, &mut list) } {
            RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR => Ok(Headers(list, PhantomData)),
            RDKafkaRespErr::RD_KAFKA_RESP_ERR__NOENT => Ok(Headers(ptr::null(), PhantomData)),
            _ => Err("its headers cannot be decoded".into()),
        }
    }
}

/// A record's headers, in order. The pointer is null if there are none.
#[derive(Clone, Copy)]
pub struct Headers<'a>(pub(super) *const rd::rd_kafka_headers_t, pub(super) PhantomData<&'a ()>);

impl<'a> Headers<'a> {
    /// librdkafka lends a name as a C string, so one with a NUL in it is cut short here. A copy has it whole.
    pub fn iter(self) -> impl Iterator<Item = Header<'a>> + Clone {
        (0..).map_while(move |index| {
            let (mut name, mut value, mut length) = (ptr::null(), ptr::null(), 0);
            // SAFETY: the list lives unchanged for `'a`, and the pointers are read only if the call has set them.
            unsafe {
                let found = !self.0.is_null()
                    && rd::rd_kafka_header_get_all(self.0, index, &mut name, &mut value, &mut length)
                        == RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR;
                found.then(|| Header { name: CStr::from_ptr(name).to_bytes(), value: bytes(value, length) })
            }
        })
    }
}
