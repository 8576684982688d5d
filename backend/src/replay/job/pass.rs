//! The loop that takes records from a scan to a target, at the job's pace, and saves how far it has come.

use std::time::{Duration, Instant};

use anyhow::Result;
use weir_shared::replay::{Replay, ReplayState};

use super::Job;
use super::courier::Courier;
use super::meter::Reading;
use super::yielding::Yielding;
use crate::kafka::{Mix, Range, Scan, Step};
use crate::record::{Millis, Time};
use crate::replay::plan::Plan;
use crate::replay::target::Sink;
use crate::selection::Selection;
use crate::store::replays::progress::{self, Progress, Round};
use crate::store::replays::{self, Controls};
use crate::work::{Every, Pace};

const TICK: Duration = Duration::from_millis(10);
const CONTROLS_EVERY: Duration = Duration::from_millis(100);
/// Also how long a Kafka transaction stays open, and how much an endpoint may get twice after a crash.
const SAVE_EVERY: Duration = Duration::from_millis(250);
/// At full speed. A Kafka commit stops the flow for some 40 ms.
const BULK_SAVE_EVERY: Duration = Duration::from_secs(1);
const RECORDS_PER_STEP: usize = 1024;
/// The history's samples grow further apart with the job's age, so that a week has about a thousand.
const SAMPLES_PER_AGE: i64 = 120;
const SAMPLE_GAP_MIN: Millis = Millis(450);

#[derive(PartialEq)]
enum Sampling {
    IfDue,
    Now,
}

/// One stretch of a job's work, within one round and with one [`Mix`].
pub struct Pass<'a> {
    job: &'a Job<'a>,
    plan: &'a Plan,
    scan: Scan<'a>,
    mix: Mix,
    controls: Controls,
    /// `None` until there is a record to send, so that waiting for the first builds up no burst.
    pace: Option<Pace>,
    yielding: Option<Yielding<'a>>,
    courier: Courier<'a>,
    saved_at: Instant,
    started_at: Time,
    /// The newest one, which the next is stored together with.
    sample: (Time, u64),
    /// Whether what the job is shown to wait for was found by this pass, and not left by a failed attempt.
    owns_trouble: bool,
}

impl<'a> Pass<'a> {
    pub fn open(
        job: &'a Job<'a>,
        status: &Replay,
        plan: &'a Plan,
        selection: &'a Selection,
        sink: &'a mut dyn Sink,
        saved: Progress,
        left: Range,
    ) -> Result<Self> {
        let context = job.context;
        let controls =
            Controls { state: status.status, rate: status.rate, yield_to: status.yield_to.clone() };
        let retried =
            (saved.round != Round::FIRST).then(|| context.store.read(|tx| progress::refused(tx, job.id)));
        let courier = Courier::new(status, sink, selection, retried.transpose()?, saved.clone())?;
        let mix = courier.mix(&controls);
        Ok(Self {
            scan: Scan::open(&context.kafka, job.id, left, mix)?,
            yielding: controls.yield_to.clone().map(|to| Yielding::new(to, &plan.outlets)),
            pace: None,
            sample: (Time::now(), saved.counts.processed),
            started_at: status.started_at.into(),
            saved_at: Instant::now(),
            owns_trouble: false,
            job,
            plan,
            mix,
            controls,
            courier,
        })
    }

    /// Returns, with all saved, at the end of the round or when the job's controls call for something else.
    pub fn run(mut self) -> Result<()> {
        let outcome = self.deliver();
        if self.courier.is_broken() {
            return outcome;
        }
        // Also when the source has failed: what an endpoint has been sent need not be sent again.
        self.courier.wind_down();
        let saved = self.save(Sampling::Now);
        outcome.and(saved)
    }

    fn deliver(&mut self) -> Result<()> {
        let mut controls = Every::new(CONTROLS_EVERY);
        let save_every = if self.mix == Mix::AsFetched { BULK_SAVE_EVERY } else { SAVE_EVERY };
        loop {
            let has_more = !self.scan.is_done() && self.courier.wants_more();
            if !has_more && self.courier.is_idle() || controls.due() && !self.follow_controls()? {
                return Ok(());
            }
            let step = if has_more { self.step()? } else { Step::Idle };
            self.courier.collect(if step == Step::Idle && !self.courier.is_full() {
                TICK
            } else {
                Duration::ZERO
            });
            let looks = self.yielding.as_ref().is_some_and(Yielding::is_due);
            if looks || self.courier.is_full() || self.saved_at.elapsed() >= save_every {
                self.save(Sampling::IfDue)?;
            }
            if let Some(yielding) = self.yielding.as_mut().filter(|_| looks) {
                yielding.look(&self.job.context.kafka, self.job.id)?;
            }
        }
    }

    fn step(&mut self) -> Result<Step> {
        let (now, rate) = (Instant::now(), self.controls.rate);
        let paced = self.pace.as_mut().unwrap_or(&mut Pace::new(now)).allowance(rate, now, RECORDS_PER_STEP);
        let budget = self.yielding.as_ref().map_or(u64::MAX, |yielding| yielding.budget);
        let (step, offered) = self.courier.step(&mut self.scan, budget.min(paced as u64) as usize)?;
        if let Some(sent) = offered {
            self.pace.get_or_insert_with(|| Pace::new(Instant::now())).spend(sent);
            self.yielding.iter_mut().for_each(|yielding| yielding.budget -= sent as u64);
        }
        Ok(step)
    }

    /// Returns whether the pass goes on.
    fn follow_controls(&mut self) -> Result<bool> {
        let Job { context, id, activity, .. } = self.job;
        let controls = context.store.read(|tx| replays::controls(tx, id))?;
        if controls.rate != self.controls.rate {
            self.pace = None;
        }
        if controls.yield_to != self.controls.yield_to {
            self.yielding = controls.yield_to.clone().map(|to| Yielding::new(to, &self.plan.outlets));
        }
        self.controls = controls;

        let yielding = || self.yielding.as_ref().and_then(Yielding::waiting_for);
        match self.courier.waiting_for().or_else(yielding).or_else(|| self.scan.waiting_for()) {
            Some(cause) => {
                activity.waiting_for.report(&self.job.name(), cause);
                self.owns_trouble = true;
            }
            None if self.owns_trouble => activity.waiting_for.clear(),
            None => {}
        }
        let (processed, offsets_left) = (self.courier.processed(), self.scan.left().offsets());
        activity.meter.lock().note(Reading { at: Instant::now(), processed, offsets_left });
        Ok(self.controls.state == ReplayState::Running
            && self.courier.mix(&self.controls) == self.mix
            && !context.stopping())
    }

    /// Progress is saved with its effect, so a restart neither repeats nor skips a record.
    fn save(&mut self, sampling: Sampling) -> Result<()> {
        self.saved_at = Instant::now();
        let (Job { context, id, .. }, now) = (self.job, Time::now());
        let gap = Millis((now - self.started_at).0 / SAMPLES_PER_AGE).max(SAMPLE_GAP_MIN);
        let samples = [self.sample, (now, self.courier.processed())];
        let samples =
            if sampling == Sampling::Now || now - self.sample.0 >= gap { &samples[..] } else { &[] };
        let has_saved = self.courier.save(self.scan.left().starts(), &context.store, |tx, progress| {
            progress::save(tx, id, progress)?;
            samples.iter().try_for_each(|&(at, processed)| progress::add_sample(tx, id, at, processed))
        })?;
        if has_saved {
            self.owns_trouble = true;
            self.sample = *samples.last().unwrap_or(&self.sample);
        }
        Ok(())
    }
}
