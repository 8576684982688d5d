//! Decides about each record of a scan, hands it to the target, and keeps the score.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use weir_shared::replay::{FailureKind, Replay};

use crate::kafka::{Message, Mix, Offsets, Scan, Step, Visit};
use crate::record::{Offset, Partition};
use crate::replay::target::{Answer, Sent, Sink, failure};
use crate::selection::{Choice, Selection};
use crate::store::replays::Controls;
use crate::store::replays::progress::{Places, Progress};
use crate::store::{Store, Tx};
use crate::work::Halt;

/// So many refusals mean that something is wrong with the target, and not with the records.
const REFUSED_MAX: u64 = 10_000;
const UNEVALUABLE_LISTED: u64 = 100;
/// They travel in the checkpoint, which must fit in one record.
const FAILURES_PER_SAVE: usize = 400;

pub struct Courier<'a> {
    sink: &'a mut dyn Sink,
    selection: &'a Selection,
    /// In a retry, these take the selection's place.
    retried: Option<Places>,
    /// With the target and not yet answered. Their partitions stand still meanwhile.
    pending: BTreeMap<Partition, Offset>,
    progress: Progress,
    saved: Progress,
    /// Until `maxRecords`.
    wanted: u64,
    refused: u64,
    /// How many more may go in this step, and whether any was ready to.
    allowed: usize,
    met_any: bool,
    health: Health,
}

enum Health {
    Sound,
    /// The target has failed in the middle of a step.
    Failing(anyhow::Error),
    Broken,
}

impl<'a> Courier<'a> {
    pub fn new(
        job: &Replay,
        sink: &'a mut dyn Sink,
        selection: &'a Selection,
        retried: Option<Places>,
        saved: Progress,
    ) -> Result<Self, Halt> {
        let (most, refused) =
            if retried.is_none() { (job.requested_max_records, job.refused_records) } else { (None, 0) };
        if refused >= REFUSED_MAX {
            return Err(Halt(format!(
                "it stopped after {refused} records were refused; they are listed, and a retry sends them and goes on"
            )));
        }
        Ok(Self {
            wanted: most.map_or(u64::MAX, |most| most.get() - saved.counts.matched),
            progress: saved.clone(),
            pending: BTreeMap::new(),
            allowed: 0,
            met_any: false,
            health: Health::Sound,
            sink,
            selection,
            retried,
            saved,
            refused,
        })
    }

    pub fn processed(&self) -> u64 {
        self.progress.counts.processed
    }

    pub fn wants_more(&self) -> bool {
        self.wanted > 0 && self.refused < REFUSED_MAX
    }

    pub fn is_idle(&self) -> bool {
        self.pending.is_empty()
    }

    /// If so, nothing that the target holds may be saved.
    pub fn is_broken(&self) -> bool {
        !matches!(self.health, Health::Sound)
    }

    pub fn waiting_for(&self) -> Option<String> {
        self.sink.waiting_for()
    }

    /// At a pace, every partition downstream gets its share of the load, and none runs hours ahead of another.
    pub fn mix(&self, controls: &Controls) -> Mix {
        if self.sink.answers_later() || controls.rate.is_some() || controls.yield_to.is_some() {
            Mix::Even
        } else {
            Mix::AsFetched
        }
    }

    /// Whether a save is due whatever the time.
    pub fn is_full(&self) -> bool {
        self.progress.failures.len() >= FAILURES_PER_SAVE || self.sink.is_full()
    }

    /// Sends up to `allowed` records. Unless none was ready to go, it also returns how many did.
    pub fn step(&mut self, scan: &mut Scan<'_>, allowed: usize) -> Result<(Step, Option<usize>)> {
        (self.allowed, self.met_any) = (allowed, false);
        let step = scan.step(|message| self.offer(message));
        if self.is_broken()
            && let Health::Failing(error) = std::mem::replace(&mut self.health, Health::Broken)
        {
            return Err(error);
        }
        Ok((step?, self.met_any.then_some(allowed - self.allowed)))
    }

    /// Gives the requests that are on the wire a moment to be answered, and gives up the rest.
    pub fn wind_down(&mut self) {
        for (partition, answer) in self.sink.wind_down() {
            self.answered(partition, answer);
        }
    }

    /// Makes the target's work and `record`'s last together. Returns false if nothing had happened.
    pub fn save(
        &mut self,
        scanned_to: Offsets,
        store: &Store,
        record: impl FnOnce(&Tx<'_>, &Progress) -> Result<()>,
    ) -> Result<bool> {
        self.progress.next = scanned_to;
        self.progress.next.extend(&self.pending);
        if self.progress == self.saved && !self.sink.is_full() {
            return Ok(false);
        }
        self.progress.saves += 1;
        self.health = Health::Broken;
        self.sink.commit(&self.progress)?;
        store.write(|tx| record(tx, &self.progress).and_then(|()| self.sink.write(tx)))?;
        self.health = Health::Sound;
        self.progress.failures.clear();
        self.progress.mended.clear();
        self.saved.clone_from(&self.progress);
        Ok(true)
    }

    #[inline]
    fn offer(&mut self, message: &Message<'_>) -> Visit {
        let (partition, offset) = (message.record.partition, message.record.offset);
        if self.wanted == 0
            || self.is_broken()
            || self.pending.contains_key(&partition)
            || self.progress.failures.len() >= FAILURES_PER_SAVE
        {
            return Visit::Later;
        }
        let choice = match &self.retried {
            None => self.selection.choose(message),
            Some(refused) if refused.contains(&(partition, offset)) => Choice::Wanted,
            Some(_) => return Visit::Done,
        };
        let counts = &mut self.progress.counts;
        match choice {
            Choice::Wanted => return self.send(message),
            Choice::Unwanted => counts.scanned += 1,
            Choice::Unevaluable(reason) => {
                (counts.scanned, counts.unevaluable) = (counts.scanned + 1, counts.unevaluable + 1);
                if counts.unevaluable <= UNEVALUABLE_LISTED {
                    self.progress.failures.push(failure(FailureKind::Unevaluable, partition, offset, reason));
                }
            }
        }
        Visit::Done
    }

    #[inline]
    fn send(&mut self, message: &Message<'_>) -> Visit {
        let (partition, offset) = (message.record.partition, message.record.offset);
        self.met_any = true;
        if self.allowed == 0 {
            return Visit::Later;
        }
        match self.sink.send(message) {
            Ok(Sent::Answered(answer)) => self.score(partition, offset, answer),
            Ok(Sent::Pending) => _ = self.pending.insert(partition, offset),
            Ok(Sent::NotYet) => return Visit::Later,
            Err(error) => {
                self.health = Health::Failing(error);
                return Visit::Later;
            }
        }
        (self.allowed, self.wanted) = (self.allowed - 1, self.wanted - 1);
        Visit::Done
    }

    pub fn collect(&mut self, wait: Duration) {
        for (partition, answer) in self.sink.collect(wait) {
            self.answered(partition, answer);
        }
    }

    fn answered(&mut self, partition: Partition, answer: Answer) {
        let offset = self.pending.remove(&partition).expect("only what is pending is answered");
        self.score(partition, offset, answer);
    }

    #[inline]
    fn score(&mut self, partition: Partition, offset: Offset, answer: Answer) {
        let (counts, is_new) = (&mut self.progress.counts, u64::from(self.retried.is_none()));
        (counts.scanned, counts.matched) = (counts.scanned + is_new, counts.matched + is_new);
        match answer {
            Answer::Taken => {
                counts.processed += 1;
                if self.retried.is_some() {
                    self.progress.mended.push((partition, offset));
                }
            }
            Answer::Refused(reason) => {
                self.refused += is_new;
                self.progress.failures.push(failure(FailureKind::Refused, partition, offset, reason));
            }
        }
    }
}
