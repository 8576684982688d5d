//! The loop that reads the topic into the fold, and decides when to save.

use std::num::NonZeroU32;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};

use super::fold::{Deltas, Fold};
use super::ledger::Ledger;
use crate::kafka::Event;
use crate::record::Time;
use crate::source::Session;
use crate::store::Store;
use crate::store::sources::Advance;
use crate::work::{Pace, spawn_scoped};

const BATCH_MAX: usize = 1024;
const SAVE_EVERY: Duration = Duration::from_millis(50);
/// In a backlog, saving less often means that a row is rarely written twice.
const BACKLOG_SAVE_EVERY: Duration = Duration::from_secs(1);
pub const BACKLOG_OFFSETS: u64 = 100_000;
/// At this size the fold waits for the database. One more set of deltas may be in the middle of its save.
const DELTA_BYTES_MAX: usize = 40 << 20;
const WAIT_WITH_WORK_LEFT: Duration = Duration::from_millis(10);
const WAIT_WHEN_IDLE: Duration = Duration::from_millis(100);

/// Folds one assignment. Saves run on a thread of their own, one at a time, while the fold goes on.
pub fn consume(
    ledger: &Ledger,
    store: &Store,
    rate: Option<NonZeroU32>,
    session: &mut Session<'_>,
) -> Result<()> {
    thread::scope(|scope| {
        let (requests, inbox) = sync_channel::<Deltas>(1);
        let (outbox, outcomes) = sync_channel(1);
        spawn_scoped(scope, "save", move || {
            for mut deltas in inbox {
                let saved = store.write_beside(|tx| ledger.save(tx, &deltas, Time::now()));
                let _ = outbox.send(saved.map(|()| std::mem::take(&mut deltas.advances)));
            }
        });
        let mut saver = Saver { requests, outcomes, busy: false };
        let mut fold = Fold::new(&ledger.plan, &session.lanes);
        let (selection, mut pace, mut saved_at) =
            (ledger.selection()?, Pace::new(Instant::now()), Instant::now());

        while session.goes_on()? {
            let wait =
                if saver.busy || fold.cursor.has_moved() { WAIT_WITH_WORK_LEFT } else { WAIT_WHEN_IDLE };
            let allowed = pace.allowance(rate, Instant::now(), BATCH_MAX);
            if allowed == 0 {
                thread::sleep(WAIT_WITH_WORK_LEFT);
            }
            let batch = session.reader.read(allowed, wait);
            let now = Time::now();
            for event in batch {
                match event? {
                    Event::Record(message) => {
                        fold.offer(&selection, &message, now);
                        pace.spend(1);
                    }
                    Event::End(partition, offset) => fold.cursor.reach(partition, offset),
                }
            }

            let full = fold.bytes() >= DELTA_BYTES_MAX;
            saver.collect(session, full)?;
            let waited = saved_at.elapsed();
            let due = || {
                waited >= BACKLOG_SAVE_EVERY
                    || waited >= SAVE_EVERY
                        && session.reader.behind(fold.cursor.positions()) < BACKLOG_OFFSETS
            };
            if !saver.busy && fold.cursor.has_moved() && (full || due()) {
                saver.start(fold.take())?;
                saved_at = Instant::now();
            }
        }
        saver.collect(session, true)
    })
}

struct Saver {
    requests: SyncSender<Deltas>,
    outcomes: Receiver<Result<Vec<Advance>>>,
    busy: bool,
}

impl Saver {
    fn start(&mut self, deltas: Deltas) -> Result<()> {
        self.busy = true;
        self.requests.send(deltas).map_err(|_| anyhow!("the saving thread has ended"))
    }

    /// Takes the outcome of the save under way, if it is there or `wait` says to wait for it.
    fn collect(&mut self, session: &mut Session<'_>, wait: bool) -> Result<()> {
        let outcome = match self.outcomes.try_recv() {
            _ if !self.busy => return Ok(()),
            Ok(outcome) => outcome,
            Err(std::sync::mpsc::TryRecvError::Empty) if !wait => return Ok(()),
            Err(_) => self.outcomes.recv()?,
        };
        self.busy = false;
        session.saved(&outcome?);
        Ok(())
    }
}
