//! Adds records up into deltas by window and key. Pure: it holds nothing that a crash could lose for good.

mod parse;
mod rows;

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use foldhash::fast::RandomState;
use parse::Run;
pub use parse::{Parsed, Parser};
use rows::Rows;
use weir_shared::pipeline::LatePolicy;

use super::plan::Plan;
use crate::kafka::Message;
use crate::record::{Offset, Partition, Record, Time};
use crate::selection::Selection;
use crate::source::Cursor;
use crate::store::pipelines::{Counts, NewReject, REJECTS_KEPT};
use crate::store::sources::{Advance, Lane};

/// Deltas of this size must be taken.
pub const BYTES_MAX: usize = 80 << 20;
const SAMPLE_BYTES_MAX: usize = 300;
/// Late records that are counted all the same. Listing every one would slow the fold when most are late.
const LATE_LISTED_PER_SAVE: usize = 50;
/// The one that fills, and the rest of the one before.
const ROOMY_WINDOWS_MAX: usize = 2;
/// With the least that its lists take.
const WINDOW_BYTES: usize = 500;

/// Everything that one save adds to the database.
#[derive(Debug, Default)]
pub struct Deltas {
    pub windows: BTreeMap<Time, WindowDelta>,
    pub advances: Vec<Advance>,
    pub counts: Counts,
    /// The newest only.
    pub rejects: VecDeque<NewReject>,
    pub late: VecDeque<NewReject>,
    /// The first event time of each partition.
    pub firsts: Vec<(Partition, Time)>,
}

#[derive(Debug, Default)]
pub struct WindowDelta {
    pub rows: Rows,
    pub late: u64,
    pub first_offsets: Vec<(Partition, Offset)>,
}

pub struct Fold {
    plan: Plan,
    /// Of the windows that are added up.
    starts: Range<Time>,
    pub cursor: Cursor,
    /// By partition number.
    lanes: Vec<LaneState>,
    deltas: Deltas,
    bytes: usize,
    /// Windows of the deltas that have been given room.
    roomy: usize,
    hasher: RandomState,
    /// For records that come one by one.
    own: Option<Box<(Parser, Parsed)>>,
}

#[derive(Clone, Default)]
struct LaneState {
    clock: Option<Time>,
    /// The start of the window of the partition's last record in these deltas.
    window: Option<Time>,
    /// Whether the deltas have that window's first offset in this partition.
    is_noted: bool,
}

impl Fold {
    pub fn new(plan: &Plan, saved: &[Lane]) -> Self {
        let highest = saved.iter().map(|lane| lane.partition.0 as usize).max().unwrap_or(0);
        let mut lanes = vec![LaneState::default(); highest + 1];
        for lane in saved {
            lanes[lane.partition.0 as usize].clock = lane.clock;
        }
        Self {
            plan: plan.clone(),
            starts: Time(i64::MIN)..Time(i64::MAX),
            cursor: Cursor::new(saved),
            lanes,
            deltas: Deltas::default(),
            bytes: 0,
            roomy: 0,
            hasher: RandomState::default(),
            own: None,
        }
    }

    /// Leaves out every window that starts outside the range.
    pub fn only(self, starts: Range<Time>) -> Self {
        Self { starts, ..self }
    }

    pub fn parser(&self) -> Parser {
        Parser::new(&self.plan, self.hasher.clone())
    }

    /// Parses one record and adds it.
    pub fn offer(&mut self, selection: &Selection, message: &Message<'_>, now: Time) {
        let mut own = self.own.take().unwrap_or_else(|| (self.parser(), Parsed::default()).into());
        let (parser, parsed) = &mut *own;
        parsed.clear();
        parser.offer(selection, 0, message, now, parsed);
        self.add(parsed, |_| message.record, now);
        self.own = Some(own);
    }

    /// Whether adding these would begin a window later than any in the deltas.
    pub fn would_move_on(&self, parsed: &Parsed) -> bool {
        let newest = self.deltas.windows.keys().next_back();
        parsed.runs.iter().any(|run| run.clock.is_some() && Some(&run.window.start) > newest)
    }

    /// What one of its parsers has made of each partition's next events. `record` finds one by its number.
    pub fn add<'a>(&mut self, parsed: &Parsed, record: impl Fn(usize) -> Record<'a>, now: Time) {
        for &(partition, next) in &parsed.reached {
            self.cursor.reach(partition, next);
        }
        for (event, reason) in &parsed.rejects {
            self.deltas.counts.rejected += 1;
            list(&mut self.deltas.rejects, record(*event), reason);
        }
        for run in &parsed.runs {
            let is_late = self.follow(run, now);
            if !self.starts.contains(&run.window.start) {
                continue;
            }
            if is_late {
                self.note_late(
                    run,
                    parsed.entries[run.entries.clone()].iter().map(|entry| record(entry.event as usize)),
                );
            }
            if !is_late || self.plan.late != LatePolicy::Drop {
                self.count(run, parsed, is_late);
            }
        }
    }

    /// Moves the partition's clock, and returns whether the run is late by it.
    fn follow(&mut self, run: &Run, now: Time) -> bool {
        let lane = &mut self.lanes[run.partition.0 as usize];
        match lane.window.replace(run.window.start) {
            None => self.deltas.firsts.push((run.partition, run.first.1)),
            Some(last) if last == run.window.start => {}
            Some(_) => lane.is_noted = false,
        }
        if run.clock > lane.clock {
            (lane.clock, self.cursor.step(run.partition).clock) = (run.clock, run.clock);
        }
        lane.clock.min(Some(now)) >= Some(run.window.end + self.plan.windowing.grace)
    }

    fn note_late<'a>(&mut self, run: &Run, records: impl Iterator<Item = Record<'a>>) {
        self.deltas.counts.late += run.entries.len() as u64;
        let (fate, most) = match self.plan.late {
            LatePolicy::Drop => ("dropped", usize::MAX),
            _ => ("counted", LATE_LISTED_PER_SAVE.saturating_sub(self.deltas.late.len())),
        };
        if most > 0 {
            let label = self.plan.windowing.label(run.window.start);
            let reason = format!("{fate}; the window {label} was over in this partition");
            records.take(most).for_each(|record| list(&mut self.deltas.late, record, &reason));
        }
    }

    fn count(&mut self, run: &Run, parsed: &Parsed, is_late: bool) {
        let (aggregates, records) = (&self.plan.layout.aggregates, run.entries.len() as u64);
        self.deltas.counts.records += records;
        let window = self.deltas.windows.entry(run.window.start).or_insert_with(|| {
            self.bytes += WINDOW_BYTES;
            WindowDelta::default()
        });
        window.late += if is_late { records } else { 0 };
        if !std::mem::replace(&mut self.lanes[run.partition.0 as usize].is_noted, true)
            && window.first_offsets.iter().all(|first| first.0 != run.partition)
        {
            window.first_offsets.push((run.partition, run.first.0));
        }
        if self.roomy < ROOMY_WINDOWS_MAX && window.rows.make_room(aggregates.len()) {
            self.roomy += 1;
        }
        let entries = &parsed.entries[run.entries.clone()];
        window.rows.expect(entries.iter().map(|entry| entry.hash), aggregates.len());
        for (entry, at) in entries.iter().zip(run.entries.start..) {
            let values = &parsed.values[at * aggregates.len()..][..aggregates.len()];
            self.bytes += window.rows.add(entry.hash, &parsed.keys[entry.key.clone()], values, aggregates);
        }
    }

    pub fn window(&self, start: Time) -> Option<&WindowDelta> {
        self.deltas.windows.get(&start)
    }

    /// About how much memory the deltas take.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The deltas so far. The fold goes on as if they were saved, so it must be dropped if they are not.
    pub fn take(&mut self) -> Deltas {
        (self.bytes, self.roomy) = (0, 0);
        self.lanes.iter_mut().for_each(|lane| (lane.window, lane.is_noted) = (None, false));
        self.deltas.windows.values_mut().for_each(|window| window.rows.seal());
        Deltas { advances: self.cursor.take(), ..std::mem::take(&mut self.deltas) }
    }
}

fn list(newest: &mut VecDeque<NewReject>, record: Record<'_>, reason: &str) {
    if newest.len() == REJECTS_KEPT {
        newest.pop_front();
    }
    // A filter's error may quote the whole record.
    let reason = reason[..reason.floor_char_boundary(SAMPLE_BYTES_MAX)].into();
    let sample =
        record.value.map(|value| String::from_utf8_lossy(&value[..value.len().min(SAMPLE_BYTES_MAX)]).into());
    newest.push_back(NewReject { partition: record.partition, offset: record.offset, reason, sample });
}
