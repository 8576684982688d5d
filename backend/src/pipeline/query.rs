//! Reading a pipeline's results, open windows included.

use std::collections::HashMap;
use std::ops::Range;

use anyhow::{Result, ensure};
use compact_str::CompactString;
use weir_shared::pipeline::{Gap, KeyTotals, Measures, Reject, Row, Window};

use super::Plan;
use super::ledger::Ledger;
use crate::record::{Millis, Tally, Time};
use crate::store::Tx;
use crate::store::pipelines::{self, List, Progress, Version};
use crate::store::results::WindowRow;

const WINDOWS_PER_READ: usize = 1000;
/// How far ahead a producer's clock may be for its newest window to show at once.
const SKEW_MAX: Millis = Millis::seconds(5);

/// One snapshot of a pipeline's tables.
pub struct Query<'a> {
    ledger: &'a Ledger,
    tx: &'a Tx<'a>,
    pub(super) progress: Progress,
}

/// Where a listing of rows goes on. A long listing takes a new snapshot for each page, so a slow client holds none.
pub struct RowCursor {
    starts: Range<Time>,
    /// The first key to list in the window at `starts.start`.
    key: CompactString,
}

impl RowCursor {
    pub fn new(starts: Range<Time>) -> Self {
        Self { starts, key: CompactString::default() }
    }
}

impl<'a> Query<'a> {
    /// Fails if the pipeline has been deleted, since tables of these names may then be gone, or someone else's.
    pub(super) fn new(ledger: &'a Ledger, tx: &'a Tx<'a>) -> Result<Self> {
        Ok(Self { progress: ledger.progress(tx)?, ledger, tx })
    }

    pub fn plan(&self) -> &Plan {
        &self.ledger.plan
    }

    pub fn version(&self) -> Version {
        self.progress.version
    }

    /// The first windows that start in the range, and the rest of the range if there may be more.
    pub fn windows(&self, starts: Range<Time>) -> Result<(Vec<Window>, Option<Range<Time>>)> {
        let (rows, rest) = self.window_page(starts)?;
        Ok((self.shown(rows.iter())?, rest))
    }

    /// The windows that start in the range, merged into one for each `step` from its start on. `keys` is the most that
    /// one of them has.
    pub fn merged(&self, starts: Range<Time>, step: Millis) -> Result<Vec<Window>> {
        let (origin, mut rest, mut merged) = (starts.start, Some(starts), Vec::<(WindowRow, bool)>::new());
        while let Some(starts) = rest {
            let rows;
            (rows, rest) = self.window_page(starts)?;
            for row in rows {
                let (start, corrected) =
                    (origin + step.times((row.start - origin).0 / step.0), row.is_corrected());
                match merged.last_mut().filter(|(sum, _)| sum.start == start) {
                    None => merged.push((WindowRow { start, ..row }, corrected)),
                    Some((sum, any_corrected)) => {
                        sum.tally.merge(&row.tally, &self.ledger.plan.layout.aggregates);
                        (sum.keys, sum.late, sum.closed) =
                            (sum.keys.max(row.keys), sum.late + row.late, row.closed);
                        *any_corrected |= corrected;
                    }
                }
            }
        }
        let gaps = self.ledger.gaps(self.tx)?;
        let show = |(sum, corrected): (WindowRow, bool)| {
            let window = self.show(&sum, sum.start + step, &gaps);
            Window { corrected, incomplete: window.incomplete || !self.progress.keeps(sum.start), ..window }
        };
        Ok(merged.into_iter().map(show).collect())
    }

    fn window_page(&self, starts: Range<Time>) -> Result<(Vec<WindowRow>, Option<Range<Time>>)> {
        let rows = self.ledger.tables.totals.starting_in(self.tx, starts.clone(), WINDOWS_PER_READ)?;
        let rest = rows.get(WINDOWS_PER_READ - 1).map(|last| last.start + Millis(1)..starts.end);
        Ok((rows, rest))
    }

    /// Of the windows that have changed since `version`, the newest `most`, oldest first. Those yet to begin are left
    /// out: one order with a wrong date should not become the latest minute of every chart.
    pub fn recent_windows(&self, version: Version, most: usize, now: Time) -> Result<Vec<Window>> {
        let rows = self.ledger.tables.totals.newest(self.tx, now + SKEW_MAX, version, most)?;
        self.shown(rows.iter().rev())
    }

    /// Whether a window that was there at `version`, and had yet to begin then, has begun within these times.
    pub fn has_uncovered(&self, version: Version, times: Range<Time>) -> Result<bool> {
        let (rows, _) = self.window_page(times.start + SKEW_MAX..times.end + SKEW_MAX)?;
        Ok(rows.iter().any(|row| row.version <= version))
    }

    /// The windows that a repair has removed since `version`, each with a count of 0.
    pub fn removed_windows(&self, version: Version) -> Result<Vec<Window>> {
        let removals = pipelines::removals(self.tx, &self.ledger.id, version)?.into_iter();
        let empty = |start| window(&self.ledger.plan, start, &Tally::default());
        Ok(removals.filter(|(_, key)| key.is_none()).map(|(start, _)| empty(start)).collect())
    }

    /// Up to `most` rows by window and key, and where to go on if there may be more.
    pub fn rows(&self, cursor: RowCursor, most: usize) -> Result<(Vec<Row>, Option<RowCursor>)> {
        let Some(keyed) = &self.ledger.tables.keyed else { return Ok((Vec::new(), None)) };
        ensure!(
            cursor.key.is_empty() || self.progress.keeps(cursor.starts.start),
            "a window was pruned while its rows were being listed"
        );
        let (windows, rest) = self.window_page(cursor.starts.clone())?;
        let (mut rows, mut next) = (Vec::new(), None);
        for window in windows {
            let from = if window.start == cursor.starts.start { cursor.key.as_str() } else { "" };
            let start = window.start.timestamp();
            keyed.scan(self.tx, &window.label, from, Version(0), most + 1 - rows.len(), |key, tally| {
                if rows.len() == most {
                    next = Some(RowCursor { starts: window.start..cursor.starts.end, key: key.into() });
                    return Ok(());
                }
                rows.push(Row {
                    start,
                    key: self.ledger.plan.shown_key(key),
                    count: tally.count,
                    measures: measures(&self.ledger.plan, tally),
                });
                Ok(())
            })?;
            if next.is_some() {
                break;
            }
        }
        Ok((rows, next.or(rest.map(RowCursor::new))))
    }

    /// The starts of the windows that cover `span` and end with the one that holds `at`.
    pub fn span(&self, at: Time, span: Millis) -> Range<Time> {
        let windowing = &self.ledger.plan.windowing;
        let (last, windows) = (windowing.start_of(at), (span.0.max(1) - 1) / windowing.size.0);
        (if windows == 0 { last } else { windowing.back(last, windows).min(last) })..windowing.end_of(last)
    }

    pub fn key_totals(&self, key: &str, starts: Range<Time>) -> Result<KeyTotals> {
        let starts = self.kept(starts);
        Ok(self.totals(key, &self.key_tallies(&[key.into()], starts.clone())?[0], &starts))
    }

    pub fn top(&self, starts: Range<Time>, most: usize) -> Result<Vec<KeyTotals>> {
        let Ledger { plan, tables, .. } = self.ledger;
        let Some(keyed) = &tables.keyed else { return Ok(Vec::new()) };
        let starts = self.kept(starts);
        // SQL picks the candidates, with some to spare for near ties. Their values and order are then made exact.
        let keys = keyed.rank(self.tx, starts.clone(), 2 * most)?;
        let mut top: Vec<_> = keys.iter().zip(self.key_tallies(&keys, starts.clone())?).collect();
        top.sort_by(|(_, a), (_, b)| {
            let first_measure = |tally: &Tally| tally.results(&plan.layout.aggregates).next().flatten();
            first_measure(b).zip(first_measure(a)).map_or(b.count.cmp(&a.count), |(b, a)| b.compare(&a))
        });
        Ok(top.iter().take(most).map(|(key, tally)| self.totals(key, tally, &starts)).collect())
    }

    /// Newest first.
    pub fn listed(&self, list: List, most: usize) -> Result<Vec<Reject>> {
        pipelines::rejects(self.tx, &self.ledger.id, list, most)
    }

    /// So that totals say which times they really cover.
    fn kept(&self, starts: Range<Time>) -> Range<Time> {
        let first = self.progress.pruned_before.unwrap_or(starts.start);
        first.max(starts.start).min(starts.end)..starts.end
    }

    fn key_tallies(&self, keys: &[CompactString], starts: Range<Time>) -> Result<Vec<Tally>> {
        let mut tallies = vec![Tally::default(); keys.len()];
        let places: HashMap<_, _> = keys.iter().map(CompactString::as_str).zip(0..).collect();
        let mut rest = Some(starts);
        while let Some((starts, keyed)) = rest.take().zip(self.ledger.tables.keyed.as_ref()) {
            let windows;
            (windows, rest) = self.window_page(starts)?;
            let rows = windows
                .iter()
                .flat_map(|window| keys.iter().map(|key| (window.label.as_str(), key.as_str())));
            keyed.look_up(self.tx, rows, |key, tally| {
                places
                    .get(key)
                    .into_iter()
                    .for_each(|&at: &usize| tallies[at].merge(&tally, &self.ledger.plan.layout.aggregates));
            })?;
        }
        Ok(tallies)
    }

    fn totals(&self, key: &str, tally: &Tally, starts: &Range<Time>) -> KeyTotals {
        let (from, to) = (starts.start.timestamp(), starts.end.timestamp());
        KeyTotals {
            key: self.ledger.plan.shown_key(key),
            from,
            to,
            count: tally.count,
            measures: measures(&self.ledger.plan, tally),
        }
    }

    fn shown<'r>(&self, rows: impl Iterator<Item = &'r WindowRow>) -> Result<Vec<Window>> {
        let gaps = self.ledger.gaps(self.tx)?;
        Ok(rows.map(|row| self.show(row, self.ledger.plan.windowing.end_of(row.start), &gaps)).collect())
    }

    fn show(&self, row: &WindowRow, end: Time, gaps: &[Gap]) -> Window {
        Window {
            closed: row.closed.is_some(),
            corrected: row.is_corrected(),
            incomplete: gaps.iter().any(|gap| gap.touches(row.start.timestamp(), end.timestamp())),
            keys: row.keys,
            late: row.late,
            ..window(&self.ledger.plan, row.start, &row.tally)
        }
    }
}

/// An open one with nothing but this tally.
pub(super) fn window(plan: &Plan, start: Time, tally: &Tally) -> Window {
    Window {
        start: start.timestamp(),
        utc_offset_seconds: plan.windowing.offset_at(start).0 / Millis::SECOND.0,
        count: tally.count,
        measures: measures(plan, tally),
        ..Window::default()
    }
}

fn measures(plan: &Plan, tally: &Tally) -> Measures {
    let results = plan.layout.measures.iter().zip(tally.results(&plan.layout.aggregates));
    results.filter_map(|(name, result)| Some((name.clone(), result?.to_string()))).collect()
}
