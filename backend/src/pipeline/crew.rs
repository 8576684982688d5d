//! The threads that parse a backlog for one fold. Batches come back in the order in which they were given.

use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::Scope;

use anyhow::{Result, anyhow};

use super::fold::{Fold, Parsed, Parser};
use crate::kafka::{self, Batch};
use crate::record::Time;
use crate::selection::Selection;
use crate::work::spawn_scoped;

/// More would wait for the one thread that adds up.
const HANDS_MAX: usize = 8;
const JOBS_PER_HAND: usize = 3;
/// A smaller batch is parsed sooner than a thread is woken.
const HANDED_OVER_FROM_BYTES: usize = 128 << 10;
const UNDER_WAY_BYTES_MAX: usize = 16 << 20;

pub struct Job {
    pub batch: Batch,
    pub parsed: Parsed,
    pub now: Time,
}

struct Hand {
    jobs: SyncSender<Job>,
    done: Receiver<kafka::Result<Job>>,
}

enum Turn {
    Done(Job),
    With { hand: usize, bytes: usize },
}

pub struct Crew<'scope, 'env> {
    scope: &'scope Scope<'scope, 'env>,
    selection: &'env Selection,
    own: Parser,
    /// Each is started when there first is work for it.
    hands: Vec<Hand>,
    size: usize,
    given: usize,
    turns: VecDeque<Turn>,
    spare: Vec<Parsed>,
}

impl<'scope, 'env> Crew<'scope, 'env> {
    pub fn new(scope: &'scope Scope<'scope, 'env>, selection: &'env Selection, fold: &Fold) -> Self {
        let cores = crate::cores();
        let size = if cores > 1 { cores.min(HANDS_MAX) } else { 0 };
        let (hands, turns, spare) = Default::default();
        Self { scope, selection, own: fold.parser(), hands, size, given: 0, turns, spare }
    }

    pub fn is_idle(&self) -> bool {
        self.turns.is_empty()
    }

    /// If so, [`Self::next`] must be waited for before any more is given.
    pub fn is_full(&self) -> bool {
        let bytes =
            self.turns.iter().map(|turn| if let Turn::With { bytes, .. } = turn { *bytes } else { 0 });
        self.turns.len() >= self.size.max(1) * JOBS_PER_HAND || bytes.sum::<usize>() >= UNDER_WAY_BYTES_MAX
    }

    pub fn give(&mut self, fold: &Fold, batch: Batch) -> Result<()> {
        let bytes = batch.bytes();
        let mut job = Job { batch, parsed: self.spare.pop().unwrap_or_default(), now: Time::now() };
        if self.size == 0 || bytes < HANDED_OVER_FROM_BYTES {
            self.own.batch(self.selection, &job.batch, job.now, &mut job.parsed)?;
            self.turns.push_back(Turn::Done(job));
            return Ok(());
        }
        let hand = self.given % self.size;
        if hand == self.hands.len() {
            self.hands.push(self.hire(fold.parser()));
        }
        self.given += 1;
        self.turns.push_back(Turn::With { hand, bytes });
        self.hands[hand].jobs.send(job).map_err(|_| anyhow!("a parsing thread has ended"))
    }

    fn hire(&self, mut parser: Parser) -> Hand {
        let room = self.size * JOBS_PER_HAND;
        let ((jobs, inbox), (outbox, done), selection) =
            (sync_channel::<Job>(room), sync_channel(room), self.selection);
        spawn_scoped(self.scope, "parse", move || {
            for mut job in inbox {
                let _ =
                    outbox.send(parser.batch(selection, &job.batch, job.now, &mut job.parsed).map(|()| job));
            }
        });
        Hand { jobs, done }
    }

    /// The oldest job, if it is done or `wait` says to wait for it.
    pub fn next(&mut self, wait: bool) -> Result<Option<Job>> {
        let job = match self.turns.front() {
            Some(&Turn::With { hand, .. }) if wait => self.hands[hand].done.recv()??,
            Some(&Turn::With { hand, .. }) => match self.hands[hand].done.try_recv() {
                Ok(job) => job?,
                Err(_) => return Ok(None),
            },
            _ => {
                return Ok(self
                    .turns
                    .pop_front()
                    .and_then(|turn| if let Turn::Done(job) = turn { Some(job) } else { None }));
            }
        };
        self.turns.pop_front();
        Ok(Some(job))
    }

    /// Keeps its lists for another job.
    pub fn put_back(&mut self, job: Job) {
        self.spare.push(job.parsed);
    }
}
