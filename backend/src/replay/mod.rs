//! Replays: a scan of a fixed range, at a pace of its own, into the order processor's code.
//!
//! The database is the list of jobs. This module launches them and gives each running one a thread.

mod job;

use std::collections::HashMap;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use weir_shared::replay::{Replay, ReplayState};

use crate::kafka::Range;
use crate::orders;
use crate::record::Time;
use crate::store::Commits;
use crate::store::replays::{self, Limits};
use crate::work::{Context, Trouble, spawn_scoped};

/// Each running job has a Kafka client and its read-ahead; the others wait their turn.
const RUNNING_MAX: u64 = 8;
const QUEUED_MAX: u64 = 1000;

#[derive(Debug, thiserror::Error)]
#[error("{QUEUED_MAX} replays are queued already")]
pub struct QueueFull;

pub struct Replays {
    context: Context,
    /// The jobs that have a thread, by id.
    active: Mutex<HashMap<String, Arc<Activity>>>,
}

struct Activity {
    stop: CancellationToken,
    waiting_for: Trouble,
}

impl Replays {
    pub fn new(context: Context) -> Self {
        Self { context, active: Mutex::default() }
    }

    /// Fixes the range as the topic is now, and queues a job for it.
    pub fn launch(&self, limits: Limits) -> Result<Replay> {
        let range = Range::whole(&self.context.kafka, orders::TOPIC)?;
        let id = format!("weir-replay-{}", uuid::Uuid::new_v4());
        let launched = self.context.store.write(|tx| {
            anyhow::ensure!(replays::count(tx, ReplayState::Queued)? < QUEUED_MAX, QueueFull);
            replays::queue(tx, &id, &range, limits, Time::now())?;
            replays::admit(tx, RUNNING_MAX)?;
            replays::find(tx, &id)
        })?;
        Ok(launched.expect("inserted in the same transaction"))
    }

    pub fn find(&self, id: &str) -> Result<Option<Replay>> {
        Ok(self.context.store.read(|tx| replays::find(tx, id))?.map(|replay| self.with_activity(replay)))
    }

    pub fn newest(&self, most: u32) -> Result<Vec<Replay>> {
        let newest = self.context.store.read(|tx| replays::newest(tx, most))?;
        Ok(newest.into_iter().map(|replay| self.with_activity(replay)).collect())
    }

    /// Once this returns, the job records nothing more. One that is over already stays as it ended.
    pub fn cancel(&self, id: &str) -> Result<Option<Replay>> {
        finish(&self.context, id, ReplayState::Cancelled, None)?;
        if let Some(activity) = self.active.lock().get(id) {
            activity.stop.cancel();
        }
        self.find(id)
    }

    fn with_activity(&self, mut replay: Replay) -> Replay {
        if replay.status == ReplayState::Running {
            let active = self.active.lock();
            replay.waiting_for =
                active.get(&replay.replay_group_id).and_then(|activity| activity.waiting_for.get());
        }
        replay
    }

    /// Gives a thread to every running job, those of an earlier process too, until the stop.
    pub fn run(&self) {
        thread::scope(|scope| {
            let (trouble, mut seen) = (Trouble::default(), Commits::default());
            let running = || self.context.store.read(replays::running);
            while let Ok(Some(jobs)) = self.context.persist("starting replays", &trouble, running) {
                for id in jobs.into_iter().map(|job| job.replay_group_id) {
                    let mut active = self.active.lock();
                    if active.contains_key(&id) {
                        continue;
                    }
                    let context = self.context.child();
                    let activity =
                        Arc::new(Activity { stop: context.stop.clone(), waiting_for: Trouble::default() });
                    active.insert(id.clone(), activity.clone());
                    spawn_scoped(scope, "replay", move || {
                        job::run(&context, &id, &activity.waiting_for);
                        self.active.lock().remove(&id);
                    });
                }
                self.context.sleep(Duration::from_millis(20));
                self.context.store.await_commit(&mut seen, Duration::from_millis(250));
            }
        });
    }
}

fn finish(context: &Context, id: &str, state: ReplayState, error: Option<&str>) -> Result<()> {
    context.store.write(|tx| {
        replays::finish(tx, id, state, error, Time::now())?;
        replays::admit(tx, RUNNING_MAX)
    })
}
