//! Hearing that a queue has something, without a thread that waits on it.

use std::ffi::c_void;
use std::ptr;

use rdkafka::bindings as rd;

use super::Owned;

type Ring = Box<dyn Fn() + Send + Sync>;

/// A queue's handle. It must be dropped before the client.
pub struct Bell {
    pub(super) queue: Owned<rd::rd_kafka_queue_t>,
    ring: Option<Box<Ring>>,
}

impl Bell {
    pub(super) fn silent(queue: Owned<rd::rd_kafka_queue_t>) -> Self {
        Self { queue, ring: None }
    }

    /// `ring` is called each time that the queue ceases to be empty: on one of the client's threads and under the
    /// queue's lock, so it must do no more than wake someone.
    pub fn ring_with(&mut self, ring: impl Fn() + Send + Sync + 'static) {
        unsafe extern "C" fn call(_: *mut rd::rd_kafka_t, ring: *mut c_void) {
            // SAFETY: it lives until the callback has been taken off the queue.
            unsafe { (*ring.cast::<Ring>())() }
        }
        let ring: Box<Ring> = Box::new(Box::new(ring));
        // SAFETY: the box is kept, and does not move. An earlier one is dropped only after this call has replaced it.
        unsafe {
            rd::rd_kafka_queue_cb_event_enable(
                self.queue.ptr(),
                Some(call),
                ptr::from_ref(&*ring).cast_mut().cast(),
            );
        }
        self.ring = Some(ring);
    }

    pub fn is_empty(&self) -> bool {
        // SAFETY: the handle is alive.
        unsafe { rd::rd_kafka_queue_length(self.queue.ptr()) == 0 }
    }
}

impl Drop for Bell {
    fn drop(&mut self) {
        // SAFETY: the handle is alive. The call takes the queue's lock, so no callback is running after it.
        unsafe { rd::rd_kafka_queue_cb_event_enable(self.queue.ptr(), None, ptr::null_mut()) }
    }
}
