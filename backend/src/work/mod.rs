//! How background jobs run: on threads of their own, retrying through outages until they are told to stop.

mod fleet;
mod pace;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::Result;
use fleet::Hold;
pub use fleet::{Fleet, note};
pub use pace::Pace;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::kafka::Kafka;
use crate::store::Store;

const RETRY_FIRST: Duration = Duration::from_millis(50);
const RETRY_MAX: Duration = Duration::from_secs(1);
/// Failures that pass sooner, such as a new topic that has no leader yet, are not worth a log line.
const LOG_AFTER: Duration = Duration::from_secs(3);
const STOP_NOTICED_WITHIN: Duration = Duration::from_millis(100);

/// What every job works with.
#[derive(Clone)]
pub struct Context {
    pub kafka: Arc<Kafka>,
    pub store: Arc<Store>,
    pub fleet: Arc<Fleet>,
    pub stop: CancellationToken,
    /// Of a job that only one instance may do.
    hold: Option<Arc<Hold>>,
}

/// An error that trying again cannot cure. Every other error is taken to be an outage.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Halt(pub String);

/// What a job is failing at, until it works again.
#[derive(Default)]
pub struct Trouble(Mutex<Option<Failing>>);

struct Failing {
    cause: String,
    since: Instant,
    logged: bool,
}

impl Trouble {
    pub fn get(&self) -> Option<String> {
        self.0.lock().as_ref().map(|failing| failing.cause.clone())
    }

    /// Only what has gone on for longer than a hiccup.
    pub fn lasting(&self) -> Option<String> {
        self.0.lock().as_ref().filter(|failing| failing.logged).map(|failing| failing.cause.clone())
    }

    pub fn clear(&self) {
        *self.0.lock() = None;
    }

    /// Returns how long the job has been failing.
    pub fn report(&self, job: &str, cause: String) -> Duration {
        let mut slot = self.0.lock();
        let (since, logged) = slot.as_ref().map_or((Instant::now(), false), |old| (old.since, old.logged));
        let log = !logged && since.elapsed() >= LOG_AFTER;
        if log {
            tracing::warn!("{job} is waiting: {cause}");
        }
        *slot = Some(Failing { cause, since, logged: logged || log });
        since.elapsed()
    }
}

impl Context {
    pub fn new(kafka: Kafka, store: Store) -> Result<Self> {
        let store = Arc::new(store);
        let fleet = Fleet::join(store.clone())?.into();
        Ok(Self { kafka: kafka.into(), store, fleet, stop: CancellationToken::new(), hold: None })
    }

    pub fn stopping(&self) -> bool {
        self.stop.is_cancelled() || self.hold.as_ref().is_some_and(|hold| hold.is_over())
    }

    /// The same context with a stop of its own, which this one's still reaches.
    pub fn child(&self) -> Self {
        Self { stop: self.stop.child_token(), ..self.clone() }
    }

    /// Sleeps, but not through a stop.
    pub fn sleep(&self, duration: Duration) {
        let until = Instant::now() + duration;
        while !self.stopping() && Instant::now() < until {
            thread::sleep(until.saturating_duration_since(Instant::now()).min(STOP_NOTICED_WITHIN));
        }
    }

    /// Calls `attempt` until it succeeds or halts, or, with `Ok(None)`, until the stop.
    ///
    /// An attempt must start from what is stored and keep nothing from a failed one. That makes recovery from
    /// an error the same as recovery from a crash. An attempt that runs for long clears `trouble` itself.
    pub fn persist<T>(
        &self,
        job: &str,
        trouble: &Trouble,
        mut attempt: impl FnMut() -> Result<T>,
    ) -> Result<Option<T>, Halt> {
        while !self.stopping() {
            let outcome = catch_unwind(AssertUnwindSafe(&mut attempt))
                .unwrap_or_else(|_| Err(Halt("it hit a bug in Weir; the log has the details".into()).into()));
            match outcome.map_err(anyhow::Error::downcast::<Halt>) {
                Ok(done) => {
                    trouble.clear();
                    return Ok(Some(done));
                }
                Err(Ok(halt)) => {
                    tracing::error!("{job} has stopped: {halt}");
                    return Err(halt);
                }
                Err(Err(_)) if self.stopping() => {}
                Err(Err(outage)) => {
                    let failing_for = trouble.report(job, format!("{outage:#}"));
                    self.sleep((failing_for / 2).clamp(RETRY_FIRST, RETRY_MAX));
                }
            }
        }
        Ok(None)
    }
}

pub fn spawn(name: &str, job: impl FnOnce() + Send + 'static) -> JoinHandle<()> {
    thread::Builder::new().name(name.into()).spawn(job).expect("the system can start a thread")
}

pub fn spawn_scoped<'scope, T: Send + 'scope>(
    scope: &'scope thread::Scope<'scope, '_>,
    name: &str,
    job: impl FnOnce() -> T + Send + 'scope,
) -> thread::ScopedJoinHandle<'scope, T> {
    thread::Builder::new().name(name.into()).spawn_scoped(scope, job).expect("the system can start a thread")
}

/// For a task that has this many bytes to work through: a large job first hands the thread's other tasks on.
pub fn crunch<T>(bytes: usize, work: impl FnOnce() -> T) -> T {
    if bytes > 256 << 10 { tokio::task::block_in_place(work) } else { work() }
}

/// Says "now" at most once in each period, and at once the first time.
pub struct Every {
    period: Duration,
    last: Option<Instant>,
}

impl Every {
    pub fn new(period: Duration) -> Self {
        Self { period, last: None }
    }

    pub fn due(&mut self) -> bool {
        let due = self.last.is_none_or(|last| last.elapsed() >= self.period);
        if due {
            self.last = Some(Instant::now());
        }
        due
    }
}
