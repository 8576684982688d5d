//! Handing an OAUTHBEARER token to every client that is alive. librdkafka asks for one only from a client's `poll`,
//! which many of Weir's clients seldom call, and rdkafka's answer to that has no room for extensions.

use std::ffi::CString;
use std::ops::Deref;
use std::ptr;
use std::sync::Arc;

use parking_lot::Mutex;
use rdkafka::admin::AdminClient;
use rdkafka::bindings as rd;
use rdkafka::client::ClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::producer::{BaseProducer, Producer, ProducerContext};
use slab::Slab;

use crate::record::Time;

pub struct Token {
    pub value: CString,
    pub expires_at: Time,
    /// Keys and values in turn.
    pub extensions: Vec<CString>,
}

/// A client of any kind.
///
/// # Safety
/// The handle is valid until the client is dropped, wherever that has moved.
pub unsafe trait Native {
    fn handle(&self) -> *mut rd::rd_kafka_t;
}

// SAFETY: it owns the handle, which is on the heap.
unsafe impl<C: ConsumerContext> Native for BaseConsumer<C> {
    fn handle(&self) -> *mut rd::rd_kafka_t {
        self.client().native_ptr()
    }
}

// SAFETY: as for a consumer.
unsafe impl<C: ProducerContext> Native for BaseProducer<C> {
    fn handle(&self) -> *mut rd::rd_kafka_t {
        self.client().native_ptr()
    }
}

// SAFETY: as for a consumer.
unsafe impl<C: ClientContext> Native for AdminClient<C> {
    fn handle(&self) -> *mut rd::rd_kafka_t {
        self.inner().native_ptr()
    }
}

/// Of a client that is alive.
struct Handle(*mut rd::rd_kafka_t);

// SAFETY: any thread may call a client.
unsafe impl Send for Handle {}

impl Handle {
    /// The client refuses only a token that has expired, and then waits for the next.
    fn give(&self, token: &Token) {
        let mut extensions: Vec<_> = token.extensions.iter().map(|text| text.as_ptr()).collect();
        // SAFETY: a client leaves the roster before it is dropped, under the lock that every caller holds. The call
        // copies the strings.
        unsafe {
            rd::rd_kafka_oauthbearer_set_token(
                self.0,
                token.value.as_ptr(),
                token.expires_at.0,
                c"weir".as_ptr(), // Only for the client's log. The broker takes the principal from the token.
                extensions.as_mut_ptr(),
                extensions.len(),
                ptr::null_mut(),
                0,
            );
        }
    }
}

/// The newest token, and the clients that get the next. Without OAUTHBEARER there never is one.
#[derive(Default)]
pub struct Roster(Mutex<(Option<Token>, Slab<Handle>)>);

impl Roster {
    pub fn enrol<T: Native>(self: &Arc<Self>, client: T) -> Enrolled<T> {
        let ((token, clients), handle) = (&mut *self.0.lock(), Handle(client.handle()));
        token.iter().for_each(|token| handle.give(token));
        Enrolled { place: clients.insert(handle), roster: self.clone(), client }
    }

    pub fn hand_out(&self, token: Token) {
        let (newest, clients) = &mut *self.0.lock();
        clients.iter().for_each(|(_, handle)| handle.give(&token));
        *newest = Some(token);
    }

    pub fn has_token_at(&self, time: Time) -> bool {
        self.0.lock().0.as_ref().is_some_and(|token| token.expires_at > time)
    }
}

/// A client that gets each new token.
pub struct Enrolled<T> {
    client: T,
    roster: Arc<Roster>,
    place: usize,
}

impl<T> Deref for Enrolled<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.client
    }
}

impl<T> Drop for Enrolled<T> {
    fn drop(&mut self) {
        self.roster.0.lock().1.remove(self.place);
    }
}
