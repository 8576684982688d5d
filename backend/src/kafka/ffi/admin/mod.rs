//! Admin requests. rdkafka lacks most of these, and from the rest it drops the broker's reason for a refusal.

pub mod groups;
pub mod offsets;
pub mod settings;
pub mod topics;

use std::ffi::c_char;
use std::ptr;
use std::time::{Duration, Instant};

use rdkafka::bindings as rd;
use rdkafka::client::{Client, ClientContext};
use rdkafka::types::{RDKafkaErrorCode, RDKafkaRespErr};

use super::{Owned, millis, text};
use crate::kafka::{Error, Result};

type Call<T> = unsafe extern "C" fn(
    *mut rd::rd_kafka_t,
    *mut *mut T,
    usize,
    *const rd::rd_kafka_AdminOptions_t,
    *mut rd::rd_kafka_queue_t,
);

/// Where requests go out and their replies come in. It must not outlive the client.
struct Desk {
    client: *mut rd::rd_kafka_t,
    options: Owned<rd::rd_kafka_AdminOptions_t>,
    replies: Owned<rd::rd_kafka_queue_t>,
    /// If the wait ends sooner than the request does.
    deadline: Option<Instant>,
}

impl Desk {
    fn new<C: ClientContext>(client: &Client<C>, timeout: Duration) -> Result<Self> {
        let (client, any) = (client.native_ptr(), rd::rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_ANY);
        // SAFETY: both objects are new, and ours to free.
        unsafe {
            let options =
                Owned::new(rd::rd_kafka_AdminOptions_new(client, any), rd::rd_kafka_AdminOptions_destroy)?;
            rd::rd_kafka_AdminOptions_set_request_timeout(options.ptr(), millis(timeout), ptr::null_mut(), 0);
            // How long the broker waits for a change to take hold. Requests that change nothing ignore it.
            rd::rd_kafka_AdminOptions_set_operation_timeout(
                options.ptr(),
                millis(timeout / 2),
                ptr::null_mut(),
                0,
            );
            let replies = Owned::new(rd::rd_kafka_queue_new(client), rd::rd_kafka_queue_destroy)?;
            Ok(Self { client, options, replies, deadline: None })
        }
    }

    /// librdkafka frees a request to a coordinator twice if that comes back after the request's time-out. So these get
    /// the longest time-out that there is, and after a wait in vain the client must be dropped.
    fn for_coordinators<C: ClientContext>(client: &Client<C>, wait: Duration) -> Result<Self> {
        Ok(Self { deadline: Some(Instant::now() + wait), ..Self::new(client, Duration::from_secs(3600))? })
    }

    /// Sends one request, and waits for its reply.
    ///
    /// # Safety
    /// `call` is librdkafka's for requests of this kind.
    unsafe fn ask<T>(&self, request: &Owned<T>, call: Call<T>) -> Result<Owned<rd::rd_kafka_event_t>> {
        // SAFETY: promised by the caller. The call copies the request.
        unsafe { call(self.client, &mut request.ptr(), 1, self.options.ptr(), self.replies.ptr()) };
        self.reply()
    }

    /// Once for each request, whose own time-out always brings a reply.
    fn reply(&self) -> Result<Owned<rd::rd_kafka_event_t>> {
        let wait =
            self.deadline.map_or(-1, |deadline| millis(deadline.saturating_duration_since(Instant::now())));
        // SAFETY: the event is ours to free, and its description is copied.
        unsafe {
            let event =
                Owned::new(rd::rd_kafka_queue_poll(self.replies.ptr(), wait), rd::rd_kafka_event_destroy)
                    .map_err(|_| {
                        Error::about("the group's coordinator", RDKafkaErrorCode::OperationTimedOut)
                    })?;
            check(rd::rd_kafka_event_error(event.ptr()), rd::rd_kafka_event_error_string(event.ptr()))
                .map(|()| event)
        }
    }
}

/// # Safety
/// `list` is null, or lives for `'a`.
pub(super) unsafe fn elements<'a>(
    list: *const rd::rd_kafka_topic_partition_list_t,
) -> &'a [rd::rd_kafka_topic_partition_t] {
    // SAFETY: promised by the caller. An empty list may have no array.
    unsafe {
        let list = list.as_ref().filter(|list| list.cnt > 0);
        list.map_or(&[], |list| std::slice::from_raw_parts(list.elems, list.cnt as usize))
    }
}

/// An array that a call returns along with its length.
///
/// # Safety
/// `call` sets the count, and the array lives for `'a`.
unsafe fn items<'a, T>(call: impl FnOnce(&mut usize) -> *mut *const T) -> &'a [*const T] {
    let mut count = 0;
    let start = call(&mut count);
    // SAFETY: promised by the caller. An empty one may be null.
    if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(start, count) } }
}

/// # Safety
/// `start` is null or a C string.
unsafe fn optional_text(start: *const c_char) -> Option<String> {
    // SAFETY: promised by the caller.
    (!start.is_null()).then(|| unsafe { text(start) })
}

/// # Safety
/// `reason` is null or a C string.
unsafe fn check(code: RDKafkaRespErr, reason: *const c_char) -> Result<()> {
    if code == RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR {
        return Ok(());
    }
    // SAFETY: promised by the caller.
    let (code, reason) = (RDKafkaErrorCode::from(code), unsafe { optional_text(reason) });
    Err(Error::Failed(code, reason.filter(|reason| !reason.is_empty()).unwrap_or_else(|| code.to_string())))
}

/// # Safety
/// `error` is null or alive.
unsafe fn check_error(error: *const rd::rd_kafka_error_t) -> Result<()> {
    // SAFETY: promised by the caller.
    unsafe {
        if error.is_null() {
            Ok(())
        } else {
            check(rd::rd_kafka_error_code(error), rd::rd_kafka_error_string(error))
        }
    }
}

/// The first partition's error, if any has one.
///
/// # Safety
/// `list` is null or alive.
pub(super) unsafe fn check_each(list: *const rd::rd_kafka_topic_partition_list_t) -> Result<()> {
    // SAFETY: promised by the caller.
    unsafe {
        let failed =
            elements(list).iter().find(|place| place.err != RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR);
        failed.map_or(Ok(()), |place| {
            Err(Error::about(format_args!("{}/{}", text(place.topic), place.partition), place.err.into()))
        })
    }
}
