//! Exact statistics by window and key over a topic.
//!
//! ```text
//! topic ─► consume (fold) ─► ledger: one SQL transaction ─► query
//!                               ▲              └─► publish: one Kafka transaction ─► result topics
//!                     clock ─► close
//! ```

pub mod audit;
mod clock;
mod consume;
mod fold;
mod ledger;
#[cfg(test)]
mod oracle_tests;
mod plan;
mod publish;
mod query;
mod run;

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context as _, Result};
use ledger::Ledger;
use parking_lot::Mutex;
pub use plan::Plan;
pub use query::{Query, RowCursor};
use weir_shared::pipeline::{Definition, PipelineState, PipelineStatus};

use crate::record::{Millis, Time};
use crate::store::pipelines::{Counts, Progress};
use crate::store::sources;
use crate::work::{Context, Halt, Trouble};

pub struct Pipeline {
    pub plan: Plan,
    definition: Definition,
    context: Context,
    /// Set once the pipeline is known to the database.
    ledger: OnceLock<Ledger>,
    halted: OnceLock<Halt>,
    troubles: Troubles,
    has_source: AtomicBool,
    has_result_topics: AtomicBool,
    /// As of the last survey.
    lag: Mutex<Option<u64>>,
}

#[derive(Default)]
struct Troubles {
    start: Trouble,
    fold: Trouble,
    close: Trouble,
    publish: Trouble,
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
    pub fn new(context: Context, definition: Definition) -> Result<Self> {
        let plan = Plan::new(&definition).with_context(|| format!("pipeline {}", definition.name))?;
        Ok(Self {
            has_result_topics: plan.result_topics().is_empty().into(),
            has_source: false.into(),
            plan,
            definition,
            context,
            ledger: OnceLock::new(),
            halted: OnceLock::new(),
            troubles: Troubles::default(),
            lag: Mutex::default(),
        })
    }

    fn state(&self) -> PipelineState {
        if self.halted.get().is_some() {
            PipelineState::Stopped
        } else if self.has_source.load(Relaxed) && self.has_result_topics.load(Relaxed) {
            PipelineState::Running
        } else {
            PipelineState::Starting
        }
    }

    fn problem(&self) -> Option<String> {
        let Troubles { start, fold, close, publish } = &self.troubles;
        let halt = self.halted.get().map(Halt::to_string);
        halt.or_else(|| start.get().or_else(|| close.get()))
            .or_else(|| [fold, publish].into_iter().find_map(Trouble::lasting))
    }

    /// Why the pipeline is not counting its topic, if it is not.
    pub fn fault(&self) -> Option<String> {
        match self.state() {
            PipelineState::Running => self.troubles.close.get().or_else(|| self.troubles.fold.lasting()),
            _ => Some(self.problem().unwrap_or_else(|| "starting".into())),
        }
    }

    pub fn status(&self, lag: Lag) -> Result<PipelineStatus> {
        let ledger = self.ledger.get();
        let recent = *self.lag.lock();
        let lag = match (lag, ledger) {
            // If the last survey failed, another would only make the caller wait for its time-out.
            (Lag::Measured, Some(ledger)) if recent.is_some() => {
                ledger.source.survey(&self.context).ok().map(|survey| survey.lag())
            }
            _ => recent,
        };
        // After the lag, so that these totals include all that it says is saved.
        let (progress, expired) = match ledger {
            None => (Progress::default(), 0),
            Some(ledger) => self
                .context
                .store
                .read(|tx| Ok((ledger.progress(tx)?, sources::expired(tx, &ledger.source.group)?)))?,
        };
        let Counts { records, late, rejected } = progress.counts;
        Ok(PipelineStatus {
            name: self.plan.name.clone(),
            topic: self.plan.topic.clone(),
            state: self.state(),
            problem: self.problem(),
            lag,
            records,
            late,
            rejected,
            expired,
            closed_through: progress.closed_through.map(Time::timestamp),
            window_seconds: (self.plan.windowing.size.0 / Millis::SECOND.0) as u32,
            definition: self.definition.clone(),
        })
    }

    /// Runs `work` on one snapshot of the results.
    pub fn query<T>(&self, work: impl FnOnce(Query<'_>) -> Result<T>) -> Result<T> {
        let no_tables = || format!("the pipeline has no tables: {}", self.fault().unwrap_or_default());
        let ledger = self.ledger.get().with_context(no_tables)?;
        self.context.store.read(|tx| work(Query { ledger, tx }))
    }
}
