//! Adds records up into deltas by window and key. Pure: it holds nothing that a crash could lose for good.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use compact_str::CompactString;
use weir_shared::pipeline::LatePolicy;

use super::clock::AHEAD_MAX;
use super::plan::Plan;
use crate::kafka::Message;
use crate::record::{Fields, LastTime, Offset, Outline, Partition, Record, Tally, Time, Unreadable};
use crate::selection::{Choice, Selection};
use crate::source::Cursor;
use crate::store::pipelines::{Counts, NewReject, REJECTS_KEPT};
use crate::store::results::join_key;
use crate::store::sources::{Advance, Lane};

const SAMPLE_BYTES_MAX: usize = 300;
/// Late records that are counted all the same. Listing every one would slow the fold when most are late.
const LATE_LISTED_PER_SAVE: usize = 50;
const ROW_BYTES: usize = size_of::<(CompactString, Tally)>();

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
    /// A pipeline without a key has one row, under the empty key.
    pub rows: foldhash::HashMap<CompactString, Tally>,
    pub late: u64,
    pub first_offsets: Vec<(Partition, Offset)>,
}

impl WindowDelta {
    /// By key.
    pub fn sorted(&self) -> Vec<(&str, &Tally)> {
        // The first bytes decide nearly always, and spare a visit to each key wherever it lies in the table.
        let first = |key: &str| {
            let (mut bytes, length) = ([0; 8], key.len().min(8));
            bytes[..length].copy_from_slice(&key.as_bytes()[..length]);
            u64::from_be_bytes(bytes)
        };
        let mut rows: Vec<_> =
            self.rows.iter().map(|(key, tally)| (first(key), key.as_str(), tally)).collect();
        rows.sort_unstable_by_key(|&(first, key, _)| (first, key));
        rows.into_iter().map(|(_, key, tally)| (key, tally)).collect()
    }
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
    reading: Reading,
}

#[derive(Clone, Default)]
struct LaneState {
    clock: Option<Time>,
    /// The window of the partition's last record in these deltas; the next is nearly always in the same one.
    window: Option<Range<Time>>,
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
            reading: Reading::default(),
        }
    }

    /// Leaves out every window that starts outside the range.
    pub fn only(self, starts: Range<Time>) -> Self {
        Self { starts, ..self }
    }

    /// A record that is not wanted moves no clock.
    #[inline]
    pub fn offer(&mut self, selection: &Selection, message: &Message<'_>, now: Time) {
        let record = message.record;
        match selection.choose(message) {
            Choice::Wanted => return self.add(record, now),
            Choice::Unwanted => {}
            Choice::Unevaluable(reason) => self.reject(record, format!("the filter failed: {reason}")),
        }
        self.cursor.reach(record.partition, record.offset.next());
    }

    pub fn add(&mut self, record: Record<'_>, now: Time) {
        let Record { partition, offset, .. } = record;
        let step = self.cursor.step(partition);
        step.to = offset.next();
        let time = match self.reading.read(&self.plan, record) {
            Ok(time) => time,
            Err(Unreadable(reason)) => return self.reject(record, reason),
        };

        let (windowing, lane) = (&self.plan.windowing, &mut self.lanes[partition.0 as usize]);
        let Range { start, end } = match &lane.window {
            Some(window) if window.contains(&time) => window.clone(),
            last => {
                if last.is_none() {
                    self.deltas.firsts.push((partition, time));
                }
                let start = windowing.start_of(time);
                lane.is_noted = false;
                lane.window.insert(start..windowing.end_of(start)).clone()
            }
        };
        let late = lane.clock.min(Some(now)) >= Some(end + windowing.grace);
        // One record from the far future must not close every window between now and then.
        if Some(time) > lane.clock && time <= now + AHEAD_MAX {
            (lane.clock, step.clock) = (Some(time), Some(time));
        }
        if !self.starts.contains(&start) {
            return;
        }
        self.deltas.counts.late += u64::from(late);
        let drops = self.plan.late == LatePolicy::Drop;
        if late && (drops || self.deltas.late.len() < LATE_LISTED_PER_SAVE) {
            let (label, fate) = (windowing.label(start), if drops { "dropped" } else { "counted" });
            list(
                &mut self.deltas.late,
                record,
                format!("{fate}; the window {label} was over in this partition"),
            );
            if drops {
                return;
            }
        }

        self.deltas.counts.records += 1;
        let window = self.deltas.windows.entry(start).or_insert_with(|| {
            self.bytes += 4 * ROW_BYTES;
            WindowDelta::default()
        });
        window.late += u64::from(late);
        if !std::mem::replace(&mut lane.is_noted, true)
            && window.first_offsets.iter().all(|first| first.0 != partition)
        {
            window.first_offsets.push((partition, offset));
        }
        let Reading { key, tally, .. } = &self.reading;
        match window.rows.get_mut(key) {
            Some(row) => row.merge(tally, &self.plan.layout.aggregates),
            None => {
                self.bytes += ROW_BYTES + key.len() + size_of_val(tally.values.as_slice());
                window.rows.insert(key.clone(), tally.clone());
            }
        }
    }

    #[cold]
    fn reject(&mut self, record: Record<'_>, reason: String) {
        self.deltas.counts.rejected += 1;
        list(&mut self.deltas.rejects, record, reason);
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
        self.bytes = 0;
        self.lanes.iter_mut().for_each(|lane| lane.window = None);
        Deltas { advances: self.cursor.take(), ..std::mem::take(&mut self.deltas) }
    }
}

fn list(newest: &mut VecDeque<NewReject>, record: Record<'_>, mut reason: String) {
    if newest.len() == REJECTS_KEPT {
        newest.pop_front();
    }
    // A filter's error may quote the whole record.
    reason.truncate(reason.floor_char_boundary(SAMPLE_BYTES_MAX));
    let sample =
        record.value.map(|value| String::from_utf8_lossy(&value[..value.len().min(SAMPLE_BYTES_MAX)]).into());
    newest.push_back(NewReject { partition: record.partition, offset: record.offset, reason, sample });
}

/// The key and the values of the record in hand. They are overwritten in place, because returning them for each
/// record costs a tenth of the fold's time.
#[derive(Default)]
struct Reading {
    key: CompactString,
    tally: Tally,
    last_time: LastTime,
    outline: Outline,
}

impl Reading {
    /// Returns the event time.
    fn read(&mut self, plan: &Plan, record: Record<'_>) -> Result<Time, Unreadable> {
        let mut fields = Fields::default();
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
        self.tally.count = 1;
        self.tally.values.clear();
        for field in &plan.measured {
            self.tally.values.push(fields[field.slot].decimal(&field.path)?);
        }
        Ok(time)
    }
}
