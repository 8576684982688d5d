//! Deleting the windows that are older than a pipeline's `retain`.

use anyhow::Result;

use super::ledger::Ledger;
use super::publish::Checkpoint;
use crate::record::{Millis, Time};
use crate::store::pipelines::{self, Counts};
use crate::store::{Store, Tx};

/// It stops after the window that brings it here, so that saves wait no more than a few hundredths of a second.
const ROWS_PER_WRITE: u64 = 50_000;
/// What a window costs apart from its keyed rows, in rows.
const WINDOW_COST: u64 = 20;

#[derive(Clone, Copy)]
pub struct Retention {
    /// Counted back from the last closing, so that a pipeline that is behind or idle keeps as much as one that is not.
    pub keep: Millis,
    /// Of a pipeline that publishes: nothing goes that Kafka is still owed.
    pub published: Option<Checkpoint>,
}

/// Each moves the one time that divides what is gone from what is whole.
enum Step {
    Delete {
        start: Time,
    },
    /// No window is too old. One that is must not be begun either: it would be published, and pruned half filled.
    MoveTo(Time),
}

impl Retention {
    /// Deletes some of the oldest windows, if any are due.
    pub fn prune(self, store: &Store, ledger: &Ledger) -> Result<()> {
        if store.read(|tx| self.next_step(tx, ledger))?.is_none() {
            return Ok(());
        }
        store.write_beside(|tx| {
            pipelines::next_version(tx, &ledger.id, Counts::default())?;
            let (windowing, mut rows) = (&ledger.plan.windowing, 0);
            while rows < ROWS_PER_WRITE
                && let Some(step) = self.next_step(tx, ledger)?
            {
                let boundary = match step {
                    Step::MoveTo(horizon) => horizon,
                    Step::Delete { start } => {
                        if let Some(keyed) = &ledger.tables.keyed {
                            rows += keyed.delete_window(tx, &windowing.label(start))?;
                        }
                        ledger.tables.totals.delete(tx, start)?;
                        windowing.end_of(start)
                    }
                };
                pipelines::prune_before(tx, &ledger.id, boundary)?;
                rows += WINDOW_COST;
            }
            let (progress, published) =
                (ledger.progress(tx)?, self.published.map(|checkpoint| checkpoint.version));
            let before = progress.pruned_before.unwrap_or(Time::MIN);
            pipelines::prune_removals(tx, &ledger.id, before, published.unwrap_or(progress.version))
        })
    }

    fn next_step(self, tx: &Tx<'_>, ledger: &Ledger) -> Result<Option<Step>> {
        let (totals, progress) = (&ledger.tables.totals, ledger.progress(tx)?);
        let oldest_kept = progress.closed_through.map(|closed| closed - self.keep);
        let Some(oldest_kept) = oldest_kept.filter(|&time| time > Time::MIN + Millis::DAY) else {
            return Ok(None);
        };
        let horizon = ledger.plan.windowing.start_of(oldest_kept);
        let oldest = totals.first_start(tx, progress.pruned_before.unwrap_or(Time(i64::MIN)))?;
        let Some(start) = oldest.filter(|&start| start < horizon) else {
            return Ok((Some(horizon) > progress.pruned_before).then_some(Step::MoveTo(horizon)));
        };
        let window = totals.stored(tx, start)?;
        let is_owed =
            self.published.zip(window).is_some_and(|(checkpoint, window)| !checkpoint.covers(start, &window));
        Ok((!is_owed).then_some(Step::Delete { start }))
    }
}
