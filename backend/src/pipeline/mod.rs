//! Exact statistics by window and key over a topic.
//!
//! ```text
//! topic ─► consume (fold) ─► ledger: one SQL transaction ─► query
//!                               ▲              └─► publish: one Kafka transaction ─► result topics
//!                     clock ─► close
//! ```

pub mod audit;
mod clock;
mod closer;
mod consume;
mod crew;
mod duty;
pub mod export;
mod fold;
mod hints;
mod ledger;
#[cfg(test)]
mod oracle_tests;
mod plan;
mod preview;
mod publish;
mod publisher;
mod query;
mod recovery;
mod registry;
mod retention;
mod run;
mod start;
mod windowing;

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context as _, Result};
use duty::{Duty, Publisher};
use ledger::Ledger;
use parking_lot::Mutex;
pub use plan::Plan;
pub use preview::preview;
pub use query::{Query, RowCursor};
pub use registry::{Pipelines, Tables};
use weir_shared::pipeline::{Definition, HeldBy, PipelineState, PipelineStatus};

use crate::record::{Millis, Time};
use crate::store::pipelines::{Counts, Progress, Standing};
use crate::store::sources;
use crate::work::{Context, Halt, Trouble};

const GAPS_SHOWN: usize = 50;

pub struct Pipeline {
    pub plan: Plan,
    /// It is in this instance's `weir.toml`, or is its order scenario's.
    pub is_in_file: bool,
    definition: Definition,
    retain: Option<Millis>,
    context: Context,
    /// Set once the pipeline is known to the database.
    ledger: OnceLock<Ledger>,
    halted: OnceLock<Halt>,
    standing: Mutex<Standing>,
    duty: Mutex<Duty>,
    troubles: Troubles,
    awaits_publisher: AtomicBool,
    /// Through this instance's API, and it has not run yet.
    is_just_made: AtomicBool,
    has_source: AtomicBool,
    has_result_topics: AtomicBool,
    surveyed: Mutex<Surveyed>,
}

#[derive(Default)]
struct Troubles {
    start: Trouble,
    fold: Trouble,
    close: Trouble,
    publish: Trouble,
}

/// What the last survey found.
#[derive(Clone, Default)]
struct Surveyed {
    lag: Option<u64>,
    held_by: Option<HeldBy>,
    hints: Vec<String>,
}

/// Where a status takes its lag from.
#[derive(Clone, Copy)]
pub enum Lag {
    /// Asks Kafka, so that 0 means that every record acknowledged before the call is saved.
    Measured,
    /// Up to half a second old, and never blocks.
    Recent,
}

impl Pipeline {
    fn new(context: Context, definition: Definition, is_in_file: bool) -> Result<Self> {
        let plan = Plan::new(&definition).with_context(|| format!("pipeline {}", definition.name))?;
        Ok(Self {
            has_result_topics: plan.result_topics().is_empty().into(),
            has_source: false.into(),
            awaits_publisher: false.into(),
            is_just_made: false.into(),
            standing: Mutex::default(),
            duty: Mutex::default(),
            retain: plan::retain(&definition)?,
            plan,
            is_in_file,
            definition,
            context,
            ledger: OnceLock::new(),
            halted: OnceLock::new(),
            troubles: Troubles::default(),
            surveyed: Mutex::default(),
        })
    }

    /// Tells it from an earlier pipeline of the same name.
    pub fn id(&self) -> Option<&str> {
        self.ledger.get().map(|ledger| ledger.id.as_str())
    }

    /// On any instance.
    fn is_configured(&self) -> bool {
        self.is_in_file || self.others().iter().any(|duty| duty.configured)
    }

    fn standing(&self) -> Standing {
        *self.standing.lock()
    }

    fn state(&self) -> PipelineState {
        // For good, so that the pipeline is not starting again whenever another instance takes over.
        self.has_result_topics.fetch_or(self.publisher() == Publisher::Ready, Relaxed);
        match self.standing() {
            _ if self.halted.get().is_some() => PipelineState::Stopped,
            Standing::Outdated => PipelineState::Stopped,
            Standing::Paused => PipelineState::Paused,
            _ if self.has_source.load(Relaxed) && self.has_result_topics.load(Relaxed) => {
                PipelineState::Running
            }
            Standing::Active => PipelineState::Starting,
        }
    }

    fn own_problem(&self) -> Option<String> {
        let Troubles { fold, publish, .. } = &self.troubles;
        self.halted.get().map(Halt::to_string).or_else(|| match self.standing() {
            Standing::Outdated => Some(recovery::OUTDATED.into()),
            Standing::Paused => None,
            Standing::Active => {
                self.blockage().or_else(|| [fold, publish].into_iter().find_map(Trouble::lasting))
            }
        })
    }

    /// Why the topic is not being surveyed.
    fn blockage(&self) -> Option<String> {
        let Troubles { start, close, publish, .. } = &self.troubles;
        start
            .get()
            .or_else(|| close.get())
            .or_else(|| publish.get().filter(|_| self.awaits_publisher.load(Relaxed)))
    }

    fn problem(&self) -> Option<String> {
        let elsewhere = || {
            self.others()
                .into_iter()
                .find_map(|duty| duty.problem)
                .filter(|_| self.standing() == Standing::Active)
        };
        self.own_problem().or_else(|| elsewhere().map(|problem| format!("on another instance: {problem}")))
    }

    /// Why the pipeline is not counting its topic, if it should be and is not.
    pub fn fault(&self) -> Option<String> {
        match self.state() {
            PipelineState::Paused => None,
            PipelineState::Running => self.blockage().or_else(|| self.troubles.fold.lasting()),
            PipelineState::Starting | PipelineState::Stopped => {
                Some(self.problem().unwrap_or_else(|| "starting".into()))
            }
        }
    }

    pub fn status(&self, lag: Lag) -> Result<PipelineStatus> {
        let (ledger, mut surveyed) = (self.ledger.get(), self.surveyed.lock().clone());
        if self.standing() != Standing::Active {
            (surveyed.lag, surveyed.held_by) = (None, None);
        }
        // If the last survey failed, another would only make the caller wait for its time-out.
        let is_failing = self.blockage().is_some();
        if let (Lag::Measured, Some(ledger), false) = (lag, ledger, is_failing || self.halted.get().is_some())
        {
            surveyed.lag = ledger.source.survey(&self.context).ok().map(|survey| survey.lag());
        }
        // After the lag, so that these totals include all that it says is saved.
        let (progress, expired, mut gaps) = match ledger {
            None => (Progress::default(), 0, Vec::new()),
            Some(ledger) => self.context.store.read(|tx| {
                Ok((ledger.progress(tx)?, sources::expired(tx, &ledger.source.group)?, ledger.gaps(tx)?))
            })?,
        };
        let Counts { records, late, rejected } = progress.counts;
        Ok(PipelineStatus {
            name: self.plan.name.clone(),
            topic: self.plan.topic.clone(),
            state: self.state(),
            configured: self.is_configured(),
            problem: self.problem(),
            hints: surveyed.hints,
            lag: surveyed.lag,
            records,
            late,
            rejected,
            expired,
            gaps: gaps.split_off(gaps.len().saturating_sub(GAPS_SHOWN)),
            closed_through: progress.closed_through.map(Time::timestamp),
            pruned_before: progress.pruned_before.map(Time::timestamp),
            held_by: surveyed.held_by,
            window_seconds: self.plan.window_seconds(),
            definition: self.definition.clone(),
        })
    }

    /// Runs `work` on one snapshot of the results.
    pub fn query<T>(&self, work: impl FnOnce(Query<'_>) -> Result<T>) -> Result<T> {
        let no_tables = || format!("the pipeline has no tables: {}", self.fault().unwrap_or_default());
        let ledger = self.ledger.get().with_context(no_tables)?;
        self.context.store.read(|tx| work(Query::new(ledger, tx)?))
    }
}
