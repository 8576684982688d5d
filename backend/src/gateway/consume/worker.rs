//! An instance's thread: it serves calls and the group, and ends when the instance is deleted or has been idle.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::thread;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use weir_shared::gateway::ConsumerInstance;

use super::read::Read;
use super::{CALLS_WAITING_MAX, Session, too_many_calls};

/// Calls, records and the group's news wake the thread. This is for what is due at a time.
const LOOK_EVERY: Duration = Duration::from_millis(500);

pub enum Order {
    Call(Box<dyn FnOnce(&mut Session) + Send>),
    Read(Read),
}

pub struct Worker {
    pub incoming: Receiver<Order>,
    pub stop: CancellationToken,
    pub status: Arc<Mutex<ConsumerInstance>>,
    pub idle_max: Duration,
}

impl Worker {
    pub fn run(self, session: &mut Session) {
        let (mut reads, mut last_call, mut shown_at) =
            (VecDeque::<Read>::new(), Instant::now(), Instant::now());
        while !self.stop.is_cancelled() {
            // The order is taken first, so that whatever happened before it was sent is known when it is served.
            let order = self.incoming.try_recv().ok();
            session.tend();
            let (is_called, mut wake_at) = (order.is_some() || !reads.is_empty(), None);
            let has_served = order.is_some();
            reads.retain(|read| read.is_awaited(session));
            match order {
                Some(Order::Call(call)) => call(session),
                Some(Order::Read(read)) if reads.len() >= CALLS_WAITING_MAX => read.refuse(too_many_calls()),
                Some(Order::Read(read)) => reads.push_back(read),
                None => {}
            }
            if let Some(read) = reads.pop_front() {
                wake_at = Some(read.advance(session).map_or_else(Instant::now, |(read, wake_at)| {
                    reads.push_front(read);
                    wake_at
                }));
            }
            if is_called {
                last_call = Instant::now();
            } else if last_call.elapsed() >= self.idle_max {
                return;
            }
            if has_served && reads.is_empty() && wake_at.is_none() || shown_at.elapsed() >= LOOK_EVERY {
                let mut status = self.status.lock();
                session.describe(&mut status);
                if last_call > shown_at {
                    status.last_call = Timestamp::now() - last_call.elapsed();
                }
                shown_at = Instant::now();
            }
            if !has_served {
                thread::park_timeout(
                    wake_at.map_or(LOOK_EVERY, |at| {
                        at.saturating_duration_since(Instant::now()).min(LOOK_EVERY)
                    }),
                );
            }
        }
    }
}
