//! The loop that reads the topic into the fold, and decides when to save.

use std::num::NonZeroU32;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};

use super::crew::{Crew, Job};
use super::fold::{BYTES_MAX, Deltas, Fold};
use super::ledger::Ledger;
use crate::kafka::Event;
use crate::record::Time;
use crate::source::{BACKLOG_OFFSETS, Session};
use crate::store::Store;
use crate::store::sources::Advance;
use crate::work::{Every, Pace, spawn_scoped};

const BATCH_MAX: usize = 2048;
const SAVE_EVERY: Duration = Duration::from_millis(50);
/// In a backlog, saving less often means that a row is rarely written twice.
const BACKLOG_SAVE_EVERY: Duration = Duration::from_secs(1);
/// Deltas of this size are saved just before the next window begins. The rows of a window that has none yet are appended
/// to the table, which is several times as fast as merging them in.
const LARGE_BYTES: usize = 8 << 20;
const LARGE_SAVE_EVERY: Duration = Duration::from_secs(3);

const WAIT_WITH_WORK_LEFT: Duration = Duration::from_millis(10);
const WAIT_WHEN_IDLE: Duration = Duration::from_millis(100);

/// Folds one assignment. Saves run on a thread of their own, one at a time, while the fold goes on.
pub fn consume(
    ledger: &Ledger,
    store: &Store,
    rate: Option<NonZeroU32>,
    session: &mut Session<'_>,
) -> Result<()> {
    let (selection, closes) = (ledger.selection()?, session.is_for_backlog());
    thread::scope(|scope| {
        let (requests, inbox) = sync_channel::<Deltas>(1);
        let (outbox, outcomes) = sync_channel(1);
        spawn_scoped(scope, "save", move || {
            for mut deltas in inbox {
                let saved = store.write_beside(|tx| {
                    ledger.save(tx, &deltas, Time::now())?;
                    // The closer would have to wait for the next save, and publishing with it.
                    if closes { ledger.close_passed(tx, Time::now()) } else { Ok(()) }
                });
                let _ = outbox.send(saved.map(|()| std::mem::take(&mut deltas.advances)));
            }
        });
        let mut saver = Saver { requests, outcomes, busy: false, started: Instant::now(), is_backlog: false };
        let mut fold = Fold::new(&ledger.plan, &session.lanes);
        let mut crew = Crew::new(scope, &selection, &fold);
        let (mut pace, mut look) = (Pace::new(Instant::now()), Every::new(SAVE_EVERY / 2));

        while session.goes_on()? {
            let allowed = pace.allowance(rate, Instant::now(), BATCH_MAX);
            let wait = match crew.is_idle() {
                false => Duration::ZERO,
                true if saver.busy || fold.cursor.has_moved() => WAIT_WITH_WORK_LEFT,
                true => WAIT_WHEN_IDLE,
            };
            if allowed == 0 {
                thread::sleep(wait.min(WAIT_WITH_WORK_LEFT));
            }
            // While the database is what takes the time, order is worth more than speed.
            let batch = session.read(allowed, wait, saver.busy);
            let is_dry = batch.is_empty();
            if !is_dry {
                if rate.is_some() {
                    pace.spend(batch.events().filter(|event| matches!(event, Ok(Event::Record(_)))).count());
                }
                crew.give(&fold, batch)?;
            }
            if look.due() {
                saver.is_backlog = session.keep_up(fold.cursor.positions()) >= BACKLOG_OFFSETS;
            }

            let mut waits = is_dry;
            while let Some(job) = crew.next(std::mem::take(&mut waits) || crew.is_full())? {
                let Job { batch, parsed, now } = &job;
                // Here the fold waits for the database, so there are never more than two sets of deltas.
                if fold.bytes() >= BYTES_MAX || fold.bytes() >= LARGE_BYTES && fold.would_move_on(parsed) {
                    saver.start(session, fold.take())?;
                }
                let record = |event| match batch.event(event) {
                    Ok(Event::Record(message)) => message.record,
                    _ => unreachable!("only records are listed"),
                };
                fold.add(parsed, record, *now);
                crew.put_back(job);
            }

            saver.collect(session, false)?;
            if saver.is_due(fold.bytes()) && fold.cursor.has_moved() {
                saver.start(session, fold.take())?;
            }
        }
        if session.is_changing_reader() && fold.cursor.has_moved() {
            saver.start(session, fold.take())?;
        }
        saver.collect(session, true)
    })
}

struct Saver {
    requests: SyncSender<Deltas>,
    outcomes: Receiver<Result<Vec<Advance>>>,
    busy: bool,
    started: Instant,
    is_backlog: bool,
}

impl Saver {
    fn is_due(&self, bytes: usize) -> bool {
        let every = match self.is_backlog {
            false => SAVE_EVERY,
            true if bytes < LARGE_BYTES => BACKLOG_SAVE_EVERY,
            true => LARGE_SAVE_EVERY,
        };
        !self.busy && self.started.elapsed() >= every
    }

    /// Once the save under way is done.
    fn start(&mut self, session: &mut Session<'_>, deltas: Deltas) -> Result<()> {
        self.collect(session, true)?;
        (self.busy, self.started) = (true, Instant::now());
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
