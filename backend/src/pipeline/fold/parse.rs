//! What a fold needs of each record. It depends on no other record, so any thread can work it out.

use std::hash::BuildHasher;
use std::ops::Range;

use compact_str::CompactString;
use foldhash::fast::RandomState;

use super::rows::KeyHash;
use crate::kafka::{self, Batch, Event, Message};
use crate::pipeline::Plan;
use crate::pipeline::clock::AHEAD_MAX;
use crate::record::{Decimal, Fields, LastTime, Offset, Outline, Partition, Record, Time, Unreadable};
use crate::selection::{Choice, Selection};
use crate::store::results::join_key;

/// Of some events, which it refers to by their number.
#[derive(Default)]
pub struct Parsed {
    /// How far they go in their partitions.
    pub(super) reached: Vec<(Partition, Offset)>,
    pub(super) rejects: Vec<(usize, String)>,
    pub(super) runs: Vec<Run>,
    pub(super) entries: Vec<Entry>,
    /// The entries' keys, end to end.
    pub(super) keys: String,
    /// For each entry in turn, one for each measure.
    pub(super) values: Vec<Decimal>,
}

/// Entries in a row that have one partition and one window. Either all of them are late, or none is.
pub(super) struct Run {
    pub partition: Partition,
    pub window: Range<Time>,
    pub first: (Offset, Time),
    /// The latest of their times that may move a clock.
    pub clock: Option<Time>,
    pub entries: Range<usize>,
}

pub(super) struct Entry {
    pub key: Range<usize>,
    pub hash: KeyHash,
    pub event: u32,
}

impl Parsed {
    pub fn clear(&mut self) {
        self.reached.clear();
        self.rejects.clear();
        self.runs.clear();
        self.entries.clear();
        self.keys.clear();
        self.values.clear();
    }

    #[inline]
    fn reach(&mut self, partition: Partition, next: Offset) {
        match self.reached.last_mut() {
            Some(last) if last.0 == partition => last.1 = next.max(last.1),
            _ => self.reached.push((partition, next)),
        }
    }
}

/// For the fold that it came from.
pub struct Parser {
    plan: Plan,
    hasher: RandomState,
    /// Of the record in hand.
    key: CompactString,
    last_time: LastTime,
    last_window: Range<Time>,
    outline: Outline,
}

impl Parser {
    pub(super) fn new(plan: &Plan, hasher: RandomState) -> Self {
        let (key, last_time, outline) = Default::default();
        Self { plan: plan.clone(), hasher, key, last_time, last_window: Time(0)..Time(0), outline }
    }

    pub fn batch(
        &mut self,
        selection: &Selection,
        batch: &Batch,
        now: Time,
        parsed: &mut Parsed,
    ) -> kafka::Result<()> {
        parsed.clear();
        for (number, event) in batch.events().enumerate() {
            match event? {
                Event::Record(message) => self.offer(selection, number, &message, now, parsed),
                Event::End(partition, offset) => parsed.reach(partition, offset),
            }
        }
        Ok(())
    }

    /// A record that is not wanted moves no clock.
    #[inline]
    pub(super) fn offer(
        &mut self,
        selection: &Selection,
        event: usize,
        message: &Message<'_>,
        now: Time,
        parsed: &mut Parsed,
    ) {
        match selection.choose(message) {
            Choice::Wanted => return self.add(event, message.record, now, parsed),
            Choice::Unwanted => {}
            Choice::Unevaluable(reason) => {
                parsed.rejects.push((event, format!("the filter failed: {reason}")))
            }
        }
        parsed.reach(message.record.partition, message.record.offset.next());
    }

    pub fn add(&mut self, event: usize, record: Record<'_>, now: Time, parsed: &mut Parsed) {
        let (Record { partition, offset, .. }, at) = (record, parsed.entries.len());
        parsed.reach(partition, offset.next());
        let time = match self.read(record, &mut parsed.values) {
            Ok(time) => time,
            Err(Unreadable(reason)) => {
                parsed.values.truncate(at * self.plan.measured.len());
                return parsed.rejects.push((event, reason));
            }
        };
        let (from, hash) = (parsed.keys.len(), KeyHash(self.hasher.hash_one(self.key.as_bytes()) as u32));
        parsed.keys.push_str(&self.key);
        parsed.entries.push(Entry { key: from..parsed.keys.len(), hash, event: event as u32 });
        // One record from the far future must not close every window between now and then.
        let clock = (time <= now + AHEAD_MAX).then_some(time);
        match parsed.runs.last_mut() {
            Some(run) if run.partition == partition && run.window.contains(&time) => {
                (run.clock, run.entries.end) = (run.clock.max(clock), at + 1);
            }
            _ => {
                if !self.last_window.contains(&time) {
                    let start = self.plan.windowing.start_of(time);
                    self.last_window = start..self.plan.windowing.end_of(start);
                }
                let window = self.last_window.clone();
                parsed.runs.push(Run {
                    partition,
                    window,
                    first: (offset, time),
                    clock,
                    entries: at..at + 1,
                });
            }
        }
    }

    /// Returns the event time.
    #[inline]
    fn read(&mut self, record: Record<'_>, values: &mut Vec<Decimal>) -> Result<Time, Unreadable> {
        let (plan, mut fields) = (&self.plan, Fields::default());
        self.outline.read(&plan.projection, record.value, &mut fields)?;
        let time = match &plan.time {
            Some(field) => self.last_time.read(&fields[field.slot], &field.path, &plan.windowing.zone)?,
            None => {
                let timestamp =
                    record.timestamp.ok_or_else(|| Unreadable("the record has no timestamp".into()))?;
                timestamp.in_range().map_err(|cause| Unreadable(format!("the record's timestamp {cause}")))?
            }
        };
        join_key(&mut self.key, &plan.key, |field, key| fields[field.slot].push_key(&field.path, key))?;
        for field in &plan.measured {
            values.push(fields[field.slot].decimal(&field.path)?);
        }

        Ok(time)
    }
}
