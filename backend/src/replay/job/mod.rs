//! One replay's thread: it takes the job from wherever it had come to, until it ends or is told to stop.

mod courier;
mod meter;
mod pass;
mod yielding;

use std::time::Instant;

use anyhow::{Context as _, Result};
use meter::{Meter, Speed};
use parking_lot::Mutex;
use pass::Pass;
use serde::{Deserialize, Serialize};
use weir_shared::replay::{Replay, ReplayState};

use super::plan::Plan;
use super::{Policy, target};
use crate::kafka;
use crate::record::Time;
use crate::refusal::Refusal;
use crate::selection::Selection;
use crate::store::replays;
use crate::store::replays::progress::{self, Round};
use crate::work::{Context, Halt, Trouble};

/// What only the running thread knows of a job.
#[derive(Default)]
pub struct Activity {
    waiting_for: Trouble,
    meter: Mutex<Meter>,
}

/// The same at one moment, which other instances are told too.
#[derive(Serialize, Deserialize)]
pub struct Report {
    waiting_for: Option<String>,
    speed: Option<Speed>,
}

impl Activity {
    pub fn report(&self) -> Report {
        Report { waiting_for: self.waiting_for.get(), speed: self.meter.lock().speed(Instant::now()) }
    }
}

impl Report {
    pub fn describe(self, replay: &mut Replay) {
        if replay.status == ReplayState::Running || replay.stopping {
            replay.waiting_for = self.waiting_for;
        }
        if let Some(speed) = self.speed.filter(|_| replay.status == ReplayState::Running) {
            (replay.records_per_second, replay.seconds_left) =
                (Some(speed.records), speed.seconds_left(replay));
        }
    }
}

pub struct Job<'a> {
    pub context: &'a Context,
    pub policy: &'a Policy,
    pub id: &'a str,
    pub activity: &'a Activity,
}

impl Job<'_> {
    pub fn run(&self) {
        let Err(Halt(cause)) = self.persist(|| self.attempt()) else { return };
        let _ = self.persist(|| self.end(ReplayState::Failed, Some(&cause)));
        if self.persist(|| self.settle()).is_err() {
            let _ = self.persist(|| self.release());
        }
    }

    fn persist(&self, work: impl Fn() -> Result<()>) -> Result<Option<()>, Halt> {
        self.context.persist(&self.name(), &self.activity.waiting_for, || {
            work().map_err(|error| match (error.downcast_ref(), error.downcast_ref::<Refusal>()) {
                (Some(kafka::Error::Gone(_) | kafka::Error::Refused(_)), _) | (_, Some(_)) => {
                    Halt(error.to_string()).into()
                }
                _ => error,
            })
        })
    }

    fn name(&self) -> String {
        format!("replay {}", self.id)
    }

    fn status(&self) -> Result<Replay> {
        self.context.store.read(|tx| replays::find(tx, self.id))?.context("the job is gone from the database")
    }

    fn attempt(&self) -> Result<()> {
        let (store, job) = (&self.context.store, self.status()?);
        if job.status != ReplayState::Running {
            return self.settle();
        }
        let plan: Plan = store.read(|tx| replays::plan(tx, self.id))?;
        let selection = Selection::new(plan.span.clone(), job.request.filter.as_deref())?;
        let mut sink = target::open(self.context, self.policy, &job, &plan)?;
        while !self.context.stopping() {
            let (job, (saved, left)) = (self.status()?, store.read(|tx| progress::current(tx, self.id))?);
            if job.status != ReplayState::Running {
                return self.release();
            }
            let has_enough = saved.round == Round::FIRST
                && job.requested_max_records.is_some_and(|max| saved.counts.matched >= max.get());
            if left.offsets() > 0 && !has_enough {
                Pass::open(self, &job, &plan, &selection, &mut *sink, saved, left)?.run()?;
            } else if sink.conclude()? {
                match job.refused_records {
                    0 => self.end(ReplayState::Completed, None)?,
                    1 => self.end(
                        ReplayState::Failed,
                        Some("1 record was refused; it is listed, and can be retried"),
                    )?,
                    refused => self.end(
                        ReplayState::Failed,
                        Some(&format!("{refused} records were refused; they are listed, and can be retried")),
                    )?,
                }
                return self.release();
            } else {
                self.activity.waiting_for.clear();
            }
        }
        Ok(())
    }

    /// A pause or a cancellation that came first stands.
    fn end(&self, state: ReplayState, error: Option<&str>) -> Result<()> {
        self.context.store.write(|tx| {
            if replays::controls(tx, self.id)?.state == ReplayState::Running {
                replays::set_state(tx, self.id, state, error, Time::now())?;
            }
            replays::admit(tx, self.policy.running_max)
        })
    }

    /// For a job that is to stop, after a crash or an error that has left it unknown what it last sent.
    fn settle(&self) -> Result<()> {
        target::recover(self.context, &self.status()?)?;
        self.release()
    }

    fn release(&self) -> Result<()> {
        let (store, job) = (&self.context.store, self.status()?);
        if job.audited.is_some() && job.status.is_over() {
            // Beside other writes, since a server makes it wait for a backup that is under way.
            store.write_beside(|tx| replays::audits::drop_tables(tx, job.number))?;
        }
        store.write(|tx| replays::release(tx, self.id, job.status))
    }
}
