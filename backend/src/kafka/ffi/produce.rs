//! Producing without a look-up of the topic for each record, and with headers of any bytes.

use std::ffi::{CString, c_void};
use std::marker::PhantomData;
use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use rdkafka::bindings::{self as rd, rd_kafka_vtype_t as Kind, rd_kafka_vu_s__bindgen_ty_1 as Argument};
use rdkafka::producer::{BaseProducer, Producer, ProducerContext};
use rdkafka::types::RDKafkaErrorCode;

use super::consume::Headers;
use super::token::Enrolled;
use super::{Bell, Owned, c_string, millis};
use crate::kafka::{Outgoing, Result};
use crate::record::{Header, Partition};

/// Headers for a record that is to be sent.
#[derive(Default)]
pub struct HeaderList(Option<Owned<rd::rd_kafka_headers_t>>);

impl HeaderList {
    #[inline]
    pub fn copy_of(headers: Headers<'_>) -> Self {
        // SAFETY: the original is alive, and the copy is ours to free.
        let copy =
            || unsafe { Owned::new(rd::rd_kafka_headers_copy(headers.0), rd::rd_kafka_headers_destroy).ok() };
        Self((!headers.0.is_null()).then(copy).flatten())
    }

    pub fn headers(&self) -> Headers<'_> {
        Headers(self.ptr(), PhantomData)
    }

    pub fn push(&mut self, Header { name, value }: Header<'_>) {
        let (start, length) = pointer_and_length(value);
        // SAFETY: a new list is ours to free, and the call copies the name and the value.
        unsafe {
            if self.0.is_none() {
                // librdkafka aborts rather than return null for want of memory.
                self.0 = Owned::new(rd::rd_kafka_headers_new(4), rd::rd_kafka_headers_destroy).ok();
            }
            rd::rd_kafka_header_add(
                self.ptr(),
                name.as_ptr().cast(),
                name.len() as isize,
                start,
                length as isize,
            );
        }
    }

    /// Every header of this name.
    pub fn remove(&mut self, name: &[u8]) {
        if let Some((list, name)) = self.0.as_ref().zip(CString::new(name).ok()) {
            // SAFETY: both pointers are valid for the call.
            unsafe { rd::rd_kafka_header_remove(list.ptr(), name.as_ptr()) };
        }
    }

    fn ptr(&self) -> *mut rd::rd_kafka_headers_t {
        self.0.as_ref().map_or(ptr::null_mut(), Owned::ptr)
    }
}

fn pointer_and_length(bytes: Option<&[u8]>) -> (*mut c_void, usize) {
    bytes.map_or((ptr::null_mut(), 0), |bytes| (bytes.as_ptr().cast_mut().cast(), bytes.len()))
}

/// The partition that Java's producer gives this key.
pub fn murmur2(key: &[u8], partition_count: i32) -> Partition {
    assert!(partition_count > 0);
    let (key, length) = pointer_and_length(Some(key));
    let nothing = ptr::null_mut();
    // SAFETY: the function reads the key and nothing else.
    Partition(unsafe {
        rd::rd_kafka_msg_partitioner_murmur2(ptr::null(), key, length, partition_count, nothing, nothing)
    })
}

pub struct TopicProducer<C: ProducerContext> {
    // Fields drop in this order, and the topics must go before their client.
    topics: foldhash::HashMap<String, Owned<rd::rd_kafka_topic_t>>,
    producer: Arc<Enrolled<BaseProducer<C>>>,
}

impl<C: ProducerContext<DeliveryOpaque = usize>> TopicProducer<C> {
    pub fn new(producer: Enrolled<BaseProducer<C>>) -> Self {
        Self { topics: Default::default(), producer: producer.into() }
    }

    pub fn client(&self) -> &Arc<Enrolled<BaseProducer<C>>> {
        &self.producer
    }

    /// Of the queue that `poll` serves.
    pub fn bell(&self) -> Result<Bell> {
        // SAFETY: the call gives a new handle that is ours to free.
        let handle = unsafe {
            Owned::new(
                rd::rd_kafka_queue_get_main(self.producer.client().native_ptr()),
                rd::rd_kafka_queue_destroy,
            )?
        };
        Ok(Bell::silent(handle))
    }

    /// Sends what lingers, and waits up to `most` for all to be acknowledged.
    pub fn hurry(&self, most: Duration) {
        // SAFETY: the client is alive.
        unsafe { rd::rd_kafka_flush(self.producer.client().native_ptr(), millis(most)) };
    }

    /// Those that it has been given records for.
    pub fn topics(&self) -> Vec<&str> {
        self.topics.keys().map(String::as_str).collect()
    }

    fn topic(&mut self, name: &str) -> Result<*mut rd::rd_kafka_topic_t> {
        if let Some(topic) = self.topics.get(name) {
            return Ok(topic.ptr());
        }
        let (client, c_name) = (self.producer.client().native_ptr(), c_string(name)?);
        // SAFETY: the handle is ours to free, and is freed before the client.
        let topic = unsafe {
            Owned::new(
                rd::rd_kafka_topic_new(client, c_name.as_ptr(), ptr::null_mut()),
                rd::rd_kafka_topic_destroy,
            )?
        };
        let handle = topic.ptr();
        self.topics.insert(name.into(), topic);
        Ok(handle)
    }

    /// Queues a copy of the record, and takes its headers. If the client refuses it, the record is left whole.
    /// `opaque` comes back with its delivery report.
    pub fn enqueue(
        &mut self,
        record: &mut Outgoing<'_>,
        opaque: usize,
    ) -> Result<std::result::Result<(), RDKafkaErrorCode>> {
        let memory = |bytes| {
            let (ptr, size) = pointer_and_length(bytes);
            Argument { mem: rd::rd_kafka_vu_s__bindgen_ty_1__bindgen_ty_1 { ptr, size } }
        };
        let arguments = [
            (Kind::RD_KAFKA_VTYPE_RKT, Argument { rkt: self.topic(record.topic)? }),
            (Kind::RD_KAFKA_VTYPE_PARTITION, Argument { i32_: record.partition.map_or(-1, |to| to.0) }),
            (Kind::RD_KAFKA_VTYPE_MSGFLAGS, Argument { i: rd::RD_KAFKA_MSG_F_COPY }),
            (Kind::RD_KAFKA_VTYPE_KEY, memory(record.key)),
            (Kind::RD_KAFKA_VTYPE_VALUE, memory(record.value)),
            // To librdkafka 0 means "now". The next millisecond is the nearest that it can write.
            (
                Kind::RD_KAFKA_VTYPE_TIMESTAMP,
                Argument { i64_: record.timestamp.map_or(0, |time| if time.0 == 0 { 1 } else { time.0 }) },
            ),
            (Kind::RD_KAFKA_VTYPE_HEADERS, Argument { headers: record.headers.ptr() }),
            (Kind::RD_KAFKA_VTYPE_OPAQUE, Argument { ptr: ptr::without_provenance_mut(opaque) }),
        ]
        .map(|(vtype, u)| rd::rd_kafka_vu_t { vtype, u });
        // SAFETY: each argument is of its kind, and the key and value are copied. The client owns the headers if it
        // takes the record, and an error is ours to free.
        unsafe {
            let error = rd::rd_kafka_produceva(
                self.producer.client().native_ptr(),
                arguments.as_ptr(),
                arguments.len(),
            );
            if error.is_null() {
                std::mem::forget(record.headers.0.take());
                return Ok(Ok(()));
            }
            Ok(Err(rd::rd_kafka_error_code(Owned::new(error, rd::rd_kafka_error_destroy)?.ptr()).into()))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_list_keeps_order_repeats_and_nulls() {
        let given = [
            Header { name: b"a", value: Some(b"") },
            Header { name: b"\xff", value: None },
            Header { name: b"gone", value: Some(b"1") },
            Header { name: b"a", value: Some(b"\0\xfe") },
        ];
        let mut list = HeaderList::default();
        given.iter().for_each(|&header| list.push(header));
        let mut copy = HeaderList::copy_of(list.headers());
        copy.remove(b"gone");
        assert_eq!(copy.headers().iter().collect::<Vec<_>>(), [given[0], given[1], given[3]]);
    }
}
