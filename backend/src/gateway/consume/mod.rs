//! Consumer instances. Each has a thread of its own, which alone touches its client; requests send it work.

mod delivery;
mod read;
mod session;
mod subscription;
mod worker;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{SyncSender, TrySendError, sync_channel};
use std::thread::{self, Thread};
use std::time::Duration;

pub use delivery::Receipt;
use parking_lot::Mutex;
use read::Read;
pub use read::{Ask, Encode, Page};
pub use session::{Goal, Session};
pub use subscription::Pattern;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use weir_shared::gateway::ConsumerInstance;
use worker::{Order, Worker};

use super::meter::Meter;
use super::{Codec, Config, Error, Format, Result};
use crate::kafka::Reset;
use crate::work::Context;

/// For one instance.
const CALLS_WAITING_MAX: usize = 16;
/// Past this a deleted instance goes on leaving its group, without anyone waiting.
const CLOSE_WITHIN: Duration = Duration::from_secs(15);

#[derive(Clone)]
pub struct Settings {
    pub group: String,
    pub name: String,
    /// The name of the caller who has made it.
    pub owner: String,
    pub format: Format,
    pub codec: Codec,
    pub reset: Reset,
    pub auto_commit: bool,
    /// A records call waits until it has more than this.
    pub min_bytes: Option<usize>,
    /// The longest that a records call waits.
    pub wait: Duration,
}

pub struct Instance {
    pub settings: Settings,
    orders: SyncSender<Order>,
    thread: Thread,
    status: Arc<Mutex<ConsumerInstance>>,
    stop: CancellationToken,
    ended: CancellationToken,
}

/// By group and name.
type Roster = Mutex<BTreeMap<(String, String), Arc<Instance>>>;

pub struct Consumers {
    context: Context,
    config: Config,
    meter: Arc<Meter>,
    roster: Arc<Roster>,
    threads: TaskTracker,
}

impl Consumers {
    pub(super) fn new(context: &Context, config: &Config, meter: Arc<Meter>) -> Self {
        Self {
            context: context.clone(),
            config: config.clone(),
            meter,
            roster: Arc::default(),
            threads: TaskTracker::new(),
        }
    }

    /// Kafka hears nothing of it yet.
    pub fn create(&self, settings: Settings) -> Result<()> {
        let Config { max_consumers, consumer_buffer, consumer_idle, .. } = self.config;
        let (key, mut roster) = ((settings.group.clone(), settings.name.clone()), self.roster.lock());
        let is_full = roster.len() >= max_consumers;
        let Entry::Vacant(place) = roster.entry(key.clone()) else { return Err(Error::NameTaken) };
        if is_full {
            return Err(Error::Busy(format!(
                "this server has its {max_consumers} consumer instances (max_consumers); delete those that are done"
            )));
        }
        let (orders, incoming) = sync_channel(CALLS_WAITING_MAX);
        let (stop, ended, status) = (
            self.context.stop.child_token(),
            CancellationToken::new(),
            Arc::new(Mutex::new(ConsumerInstance {
                group: key.0.clone(),
                name: key.1.clone(),
                format: settings.format.name().into(),
                last_call: jiff::Timestamp::now(),
                ..ConsumerInstance::default()
            })),
        );
        let thread = {
            let (kafka, meter, settings) = (self.context.kafka.clone(), self.meter.clone(), settings.clone());
            let worker =
                Worker { incoming, stop: stop.clone(), status: status.clone(), idle_max: consumer_idle.0 };
            let (roster, alive) = (self.roster.clone(), (self.threads.token(), ended.clone().drop_guard()));
            thread::Builder::new().name("consumer".into()).spawn(move || {
                let (_alive, mut session) = (alive, Session::new(kafka, meter, settings, consumer_buffer.0));
                // After a bug too, the name must come free.
                let _ = catch_unwind(AssertUnwindSafe(|| {
                    worker.run(&mut session);
                    session.finish();
                }));
                roster.lock().remove(&key);
            })
        };
        let thread = thread
            .map_err(|error| Error::Busy(format!("no thread can be started: {error}")))?
            .thread()
            .clone();
        place.insert(Instance { settings, orders, thread, status, stop, ended }.into());
        Ok(())
    }

    pub fn get(&self, group: String, name: String) -> Result<Arc<Instance>> {
        self.roster.lock().get(&(group, name)).cloned().ok_or(Error::NoInstance)
    }

    pub(super) fn count(&self) -> usize {
        self.roster.lock().len()
    }

    pub(super) fn list(&self, rows: usize) -> Vec<ConsumerInstance> {
        self.roster.lock().values().take(rows).map(|instance| instance.status.lock().clone()).collect()
    }

    /// After the stop.
    pub(super) async fn closed(&self) {
        self.threads.close();
        self.threads.wait().await;
    }

    /// So that they see the stop at once.
    pub(super) fn wake(&self) {
        self.roster.lock().values().for_each(|instance| instance.thread.unpark());
    }
}

impl Instance {
    /// Runs on the instance's thread, between the steps of any records call that is waiting.
    pub async fn call<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Session) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.order(|reply| Order::Call(Box::new(move |session| _ = reply.send(work(session))))).await
    }

    /// If this is dropped before it returns, nothing counts as delivered.
    pub async fn read(&self, ask: Ask) -> Result<Page> {
        self.order(|reply| Order::Read(Read::new(ask, reply))).await
    }

    /// Returns when it has made its last commit and left its group.
    pub async fn delete(&self) {
        self.stop.cancel();
        self.thread.unpark();
        let _ = tokio::time::timeout(CLOSE_WITHIN, self.ended.cancelled()).await;
    }

    async fn order<T>(&self, order: impl FnOnce(oneshot::Sender<Result<T>>) -> Order) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        if let Err(TrySendError::Full(_)) = self.orders.try_send(order(reply)) {
            return Err(too_many_calls());
        }
        self.thread.unpark();
        answer.await.unwrap_or(Err(Error::NoInstance))
    }
}

fn too_many_calls() -> Error {
    Error::Busy(format!("{CALLS_WAITING_MAX} calls are waiting on this consumer instance already"))
}
