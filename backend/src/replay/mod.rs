//! Replays: a scan of a fixed range, a choice of its records, a pace, and a target.
//!
//! ```text
//! request ─► launch ─► a row in the database ─► job: a thread for each running one ─► target
//! ```
//!
//! The database is the list of jobs and holds their states. This module changes those; a job notices and follows.

mod job;
mod launch;
mod plan;
mod target;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use job::{Activity, Job, Report};
use launch::Draft;
use parking_lot::Mutex;
pub use target::AllowedTarget;
use weir_shared::replay::{
    Audited, Change, Difference, Failure, Preview, Replay, ReplayDetail, ReplayState, Request, Retry, Target,
};

use crate::access::Sight;
use crate::kafka::Edge;
use crate::record::Time;
use crate::refusal::Refusal;
use crate::store::replays::progress::{self, Round};
use crate::store::replays::{self, NewJob, audits};
use crate::store::{Commits, Redo, Tx};
use crate::work::{Context, Trouble, note, spawn_scoped};

const QUEUED_MAX: u64 = 1000;
/// How long a pause or a cancellation waits for the job's last counts.
const SETTLE_WITHIN: Duration = Duration::from_secs(5);

/// What this server lets replays do.
pub struct Policy {
    /// Each running job has Kafka clients and their buffers. The others wait their turn.
    pub running_max: u64,
    pub targets: Vec<AllowedTarget>,
    /// Whether the order processor is there to be fed.
    pub orders: bool,
}

pub struct Replays {
    context: Context,
    policy: Policy,
    /// The jobs that have a thread, by id.
    active: Mutex<BTreeMap<String, Arc<Activity>>>,
    /// Held from the search for an earlier run until the job is stored, so that two alike cannot both pass.
    launching: Mutex<()>,
}

pub enum Launched {
    New(Replay),
    /// By an earlier request with the same idempotency key.
    Already(Replay),
}

impl Replays {
    pub fn new(context: Context, policy: Policy) -> Self {
        Self { context, policy, active: Mutex::default(), launching: Mutex::default() }
    }

    pub fn preview(&self, request: Request) -> Result<Preview> {
        launch::preview(&self.context, &Draft::new(&self.context, &self.policy, request)?)
    }

    /// Fixes the range as the topic is now, and queues a job for it.
    pub fn launch(&self, request: Request, idempotency_key: Option<&str>) -> Result<Launched> {
        // Before Kafka is asked: what was a good request the first time may be a bad one by now.
        if let Some(earlier) = self.launched_with(idempotency_key, &request)? {
            return Ok(Launched::Already(earlier));
        }
        let draft = Draft::new(&self.context, &self.policy, request)?;
        let _turn = self.launching.lock();
        loop {
            match self.queue(&draft, idempotency_key) {
                Err(error) if error.is::<Redo>() => {}
                outcome => return outcome,
            }
        }
    }

    fn queue(&self, draft: &Draft, idempotency_key: Option<&str>) -> Result<Launched> {
        let newest = self.context.store.read(replays::last_number)?;
        if let Some(earlier) = self.launched_with(idempotency_key, &draft.request)? {
            return Ok(Launched::Already(earlier));
        }
        if let Some(repeat) = launch::repeat_of_new(&self.context, draft)? {
            bail!(repeat);
        }
        let id = &format!("weir-replay-{}", uuid::Uuid::new_v4());
        let Draft { request, range, plan, .. } = draft;
        self.change_state(id, |tx| {
            ensure!(
                replays::last_number(tx)? == newest,
                Redo("another instance has launched one, which may be alike".into())
            );
            ensure!(replays::count(tx, ReplayState::Queued)? < QUEUED_MAX, Refusal::QueueFull(QUEUED_MAX));
            let job = NewJob {
                id,
                request,
                credentials: draft.credentials.as_ref(),
                idempotency_key,
                range,
                plan,
                destinations: plan.outlets.iter().map(|outlet| outlet.topic.name.as_str()).collect(),
                partitioning: plan.outlets.first().map(|outlet| outlet.partitioning),
                audited: plan.audit.as_ref().map(|scope| Audited {
                    from: scope.starts.start.timestamp(),
                    to: scope.starts.end.timestamp(),
                }),
            };
            replays::queue(tx, job, Time::now())
        })
        .map(Launched::New)
    }

    fn launched_with(&self, key: Option<&str>, request: &Request) -> Result<Option<Replay>> {
        let Some(earlier) =
            self.context.store.read(|tx| key.map_or(Ok(None), |key| replays::with_key(tx, key)))?
        else {
            return Ok(None);
        };
        let (request, _) = launch::tidied(request.clone());
        ensure!(earlier.request == request, Refusal::KeyReused { earlier: earlier.replay_group_id });
        Ok(Some(self.with_activity(earlier)))
    }

    /// `name`, here and below, is the job's id or its number.
    pub fn detail(&self, name: &str) -> Result<ReplayDetail> {
        self.context.store.read(|tx| {
            let replay = self.with_activity(find(tx, name)?);
            let id = &replay.replay_group_id;
            let (partitions, history) =
                (progress::partitions(tx, id, Round::FIRST)?, progress::history(tx, id)?);
            Ok(ReplayDetail { replay, partitions, history })
        })
    }

    pub fn newest(&self, before: i64, most: u32) -> Result<Vec<Replay>> {
        let newest = self.context.store.read(|tx| replays::newest(tx, before, most))?;
        Ok(newest.into_iter().map(|replay| self.with_activity(replay)).collect())
    }

    /// The same, of those that a caller may see.
    pub fn newest_seen(&self, before: i64, most: u32, sight: Option<&Sight>) -> Result<Vec<Replay>> {
        let Some(sight) = sight else { return self.newest(before, most) };
        Ok(self
            .newest(before, u32::MAX)?
            .into_iter()
            .filter(|one| sight.shows(one))
            .take(most as usize)
            .collect())
    }

    pub fn failures(&self, name: &str, most: u32) -> Result<Vec<Failure>> {
        self.context.store.read(|tx| progress::failures(tx, &find(tx, name)?.replay_group_id, most))
    }

    pub fn differences(&self, name: &str, after: u64, most: u32) -> Result<Vec<Difference>> {
        self.context.store.read(|tx| audits::differences(tx, &find(tx, name)?.replay_group_id, after, most))
    }

    pub fn change(&self, name: &str, mut change: Change) -> Result<Replay> {
        if let Some(Some(yield_to)) = &mut change.yield_to {
            yield_to.group = crate::bounds::group_name("yieldTo.group", &yield_to.group)?.into();
        }
        self.change_state(name, |tx| {
            let job = find(tx, name)?;
            // A failed job keeps its pace for a retry.
            ensure!(
                !job.status.is_over() || job.status == ReplayState::Failed,
                not_in_state(&job, "changed")
            );
            replays::change(tx, &job.replay_group_id, &change)
        })
    }

    pub fn pause(&self, name: &str) -> Result<Replay> {
        self.stop(name, |job| match job.status.is_over() {
            true => Err(not_in_state(job, "paused")),
            false => Ok(Some(ReplayState::Paused)),
        })
    }

    /// One that is over already stays as it ended.
    pub fn cancel(&self, name: &str) -> Result<Replay> {
        self.stop(name, |job| Ok((!job.status.is_over()).then_some(ReplayState::Cancelled)))
    }

    /// Unless the answer says `stopping`, the job has sent all that it will and its counts say so.
    fn stop(
        &self,
        name: &str,
        state: impl Fn(&Replay) -> Result<Option<ReplayState>, Refusal>,
    ) -> Result<Replay> {
        let mut job = self.change_state(name, |tx| {
            let job = find(tx, name)?;
            state(&job)?.map_or(Ok(()), |state| {
                replays::set_state(tx, &job.replay_group_id, state, None, Time::now())
            })
        })?;
        let (store, started, mut seen) = (&self.context.store, Instant::now(), Commits::default());
        while job.stopping && started.elapsed() < SETTLE_WITHIN {
            store.await_commit(&mut seen, Duration::from_millis(100));
            job = self.with_activity(store.read(|tx| find(tx, name))?);
        }
        Ok(job)
    }

    pub fn resume(&self, name: &str) -> Result<Replay> {
        self.change_state(name, |tx| {
            let job = find(tx, name)?;
            ensure!(!job.status.is_over(), not_in_state(&job, "resumed"));
            match job.status {
                ReplayState::Paused => {
                    replays::set_state(tx, &job.replay_group_id, ReplayState::Queued, None, Time::now())
                }
                _ => Ok(()),
            }
        })
    }

    /// Has a failed job send its refused records again, and then whatever is left of its range.
    pub fn retry(&self, name: &str, retry: Retry) -> Result<Replay> {
        let Context { kafka, store, .. } = &self.context;
        let _turn = self.launching.lock();
        let job = store.read(|tx| find(tx, name))?;
        ensure!(job.status == ReplayState::Failed && job.is_settled(), not_in_state(&job, "retried"));
        match (&job.request.target, &retry.auth) {
            (Target::Audit { .. }, _) => {
                bail!(Refusal::State("an audit is not retried; start another".into()))
            }
            (Target::Http { .. }, Some(auth)) => _ = target::credential_header("auth", auth)?,
            (_, Some(_)) => bail!(Refusal::invalid("auth", "only an HTTP target takes credentials")),
            (_, None) => {}
        }
        if !retry.allow_duplicates
            && let Some(repeat) = launch::repeat_of_retry(&self.context, &job)?
        {
            bail!(repeat);
        }
        let (id, held_from) = (&job.replay_group_id, kafka.offsets(&kafka.topic(&job.topic)?, Edge::Start)?);
        self.change_state(id, |tx| {
            let job = find(tx, id)?;
            ensure!(job.status == ReplayState::Failed, not_in_state(&job, "retried"));
            retry.auth.iter().try_for_each(|auth| replays::set_credentials(tx, id, Some(auth)))?;
            progress::open_round(tx, id, &held_from)?;
            replays::set_state(tx, id, ReplayState::Queued, None, Time::now())
        })
    }

    /// Makes a change, fills any place that it has freed, and returns the job as it then is.
    fn change_state(&self, name: &str, change: impl FnOnce(&Tx<'_>) -> Result<()>) -> Result<Replay> {
        let job = self.context.store.write(|tx| {
            change(tx)?;
            replays::admit(tx, self.policy.running_max)?;
            find(tx, name)
        });
        job.map(|job| self.with_activity(job))
    }

    fn with_activity(&self, mut replay: Replay) -> Replay {
        let id = &replay.replay_group_id;
        let here = self.active.lock().get(id).map(|activity| activity.report());
        here.or_else(|| self.context.fleet.heard::<Report>(id).pop())
            .into_iter()
            .for_each(|report| report.describe(&mut replay));
        replay
    }

    /// The ids of the jobs that this instance has.
    pub fn running_here(&self) -> Vec<String> {
        self.active.lock().keys().cloned().collect()
    }

    /// For the other instances.
    pub fn notes(&self) -> Vec<(String, serde_json::Value)> {
        self.active.lock().iter().map(|(id, activity)| note(id.clone(), activity.report())).collect()
    }

    /// Gives a thread to every job that needs one, until the stop. A job goes to the first instance to take its lease.
    pub fn run(&self) {
        let Self { context, policy, .. } = self;
        let (trouble, mut seen) = (Trouble::default(), Commits::default());
        // The last process may have allowed fewer to run.
        let _ = context.persist("starting replays", &trouble, || {
            context.store.write(|tx| replays::admit(tx, policy.running_max))
        });
        thread::scope(|scope| {
            let take_up = || {
                for id in context.store.read(replays::busy)? {
                    if self.active.lock().contains_key(&id) {
                        continue;
                    }
                    let Some(context) = context.try_alone(&id)? else { continue };
                    let activity = self.active.lock().entry(id.clone()).or_default().clone();
                    spawn_scoped(scope, "replay", move || {
                        Job { context: &context, policy, id: &id, activity: &activity }.run();
                        // Before this instance can take the lease again.
                        drop(context);
                        self.active.lock().remove(&id);
                    });
                }
                Ok(())
            };
            while let Ok(Some(())) = context.persist("starting replays", &trouble, take_up) {
                context.sleep(Duration::from_millis(10));
                context.store.await_commit(&mut seen, Duration::from_millis(250));
            }
        });
    }
}

fn find(tx: &Tx<'_>, name: &str) -> Result<Replay> {
    Ok(replays::find(tx, name)?.ok_or_else(|| Refusal::NotFound("there is no such replay".into()))?)
}

/// `done` is what cannot be done to it, such as `paused`.
fn not_in_state(job: &Replay, done: &str) -> Refusal {
    let state = if job.stopping { "still stopping" } else { job.status.word() };
    let verb = if state == "failed" { "has" } else { "is" };
    Refusal::State(format!("replay {} {verb} {state}, and cannot be {done}", job.number))
}
