//! The table with one row for each window.
//!
//! A column with `+ 0` is looked up in no index, which steers the database to the one that ends the search soonest.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::Result;

use super::{Layout, TallyColumns, Texts, quoted, read_texts};
use crate::record::{Tally, Time};
use crate::store::Tx;
use crate::store::pipelines::Version;
use crate::store::sql::{Adding, Conflict, Dialect, Insert, LookUp, Params, Row};

#[derive(Clone, Debug, PartialEq)]
pub struct WindowRow {
    pub start: Time,
    /// The start as people read it, and the window's name in the keyed table.
    pub label: String,
    pub tally: Tally,
    pub keys: u64,
    pub late: u64,
    /// The write that last changed it.
    pub version: Version,
    /// The write that closed it, or that created it already closed.
    pub closed: Option<Version>,
}

impl WindowRow {
    /// Whether it has changed since it closed.
    pub fn is_corrected(&self) -> bool {
        self.closed.is_some_and(|closed| self.version > closed)
    }
}

/// A window as it stands, whatever has been done to its results.
pub struct StoredWindow {
    pub texts: Texts,
    pub late: u64,
    pub version: Version,
    pub closed: Option<Version>,
}

pub struct TotalsTable {
    table: String,
    tally: TallyColumns,
    pub(super) create: String,
    written: String,
    selected: String,
    stored: String,
}

impl TotalsTable {
    pub(super) fn new(dialect: Dialect, layout: &Layout) -> Self {
        let (table, window, keys) = (quoted(&layout.totals), quoted(&layout.window), quoted(&layout.keys));
        let tally = TallyColumns::new(dialect, layout);
        let own = format!("{window}, {keys}, weir_late, weir_version, weir_closed");
        Self {
            create: format!(
                "CREATE TABLE IF NOT EXISTS {table} ({window} {{label}} NOT NULL UNIQUE, {}, {keys} {{integer}} NOT NULL,
                     weir_start {{integer}} PRIMARY KEY, weir_late {{integer}} NOT NULL, weir_version {{integer}} NOT NULL,
                     weir_closed {{integer}}, {}UNIQUE (weir_version, weir_start), UNIQUE (weir_closed, weir_start)) {{table}}",
                tally.declarations, tally.scale_declarations
            ),
            written: format!("{own}, {}", tally.written),
            selected: format!("weir_start, {own}, {}", tally.selected),
            stored: format!(
                "SELECT weir_late, weir_version, weir_closed, {}, {} FROM {table} WHERE weir_start = ?",
                tally.as_they_stand(dialect),
                dialect.as_text(&keys)
            ),
            table,
            tally,
        }
    }

    pub fn put(&self, tx: &Tx<'_>, windows: &[WindowRow]) -> Result<()> {
        let insert = Insert {
            table: &self.table,
            key: "weir_start",
            rest: &self.written,
            conflict: Conflict::Replace,
        };
        let rows = windows.iter().map(|WindowRow { start, label, tally, keys, late, version, closed }| {
            Adding(move |values: &mut _| {
                (start, label, keys, late, version, closed).add_to(values);
                self.tally.write(tally, values);
            })
        });
        tx.insert(insert, rows)
    }

    /// Marks the open windows that start before `end` as `closed`, in the write that has `version`.
    pub fn close(&self, tx: &Tx<'_>, end: Time, closed: Version, version: Version) -> Result<()> {
        let sql = format!(
            "UPDATE {} SET weir_closed = ?, weir_version = ? WHERE weir_closed IS NULL AND weir_start + 0 < ?",
            self.table
        );
        tx.execute(&sql, (closed, version, end)).map(drop)
    }

    /// Has the closed windows from `start` on close again, in the write that has `version`.
    pub fn close_anew(&self, tx: &Tx<'_>, start: Time, version: Version) -> Result<()> {
        let sql = format!(
            "UPDATE {} SET weir_closed = ?1, weir_version = ?1 WHERE weir_closed IS NOT NULL AND weir_start >= ?2",
            self.table
        );
        tx.execute(&sql, (version, start)).map(drop)
    }

    /// Those of these windows that exist.
    pub fn look_up(
        &self,
        tx: &Tx<'_>,
        starts: impl IntoIterator<Item = Time>,
    ) -> Result<BTreeMap<Time, WindowRow>> {
        let (look_up, mut found) =
            (LookUp { table: &self.table, key: "weir_start", columns: &self.selected }, BTreeMap::new());
        tx.look_up(look_up, starts.into_iter().map(|start| [start]), |row| {
            self.read(row).map(|window| _ = found.insert(window.start, window))
        })?;
        Ok(found)
    }

    pub fn stored(&self, tx: &Tx<'_>, start: Time) -> Result<Option<StoredWindow>> {
        tx.maybe(&self.stored, [start], |row| {
            Ok(StoredWindow {
                late: row.get(0)?,
                version: row.get(1)?,
                closed: row.get(2)?,
                texts: read_texts(row, 3)?,
            })
        })
    }

    pub fn delete(&self, tx: &Tx<'_>, start: Time) -> Result<()> {
        tx.execute(&format!("DELETE FROM {} WHERE weir_start = ?", self.table), [start]).map(drop)
    }

    pub fn first_start(&self, tx: &Tx<'_>, from: Time) -> Result<Option<Time>> {
        tx.one(&format!("SELECT min(weir_start) FROM {} WHERE weir_start >= ?", self.table), [from], |row| {
            row.get(0)
        })
    }

    /// The first `most` windows that start in the range.
    pub fn starting_in(&self, tx: &Tx<'_>, starts: Range<Time>, most: usize) -> Result<Vec<WindowRow>> {
        let clause = "weir_start >= ? AND weir_start < ? ORDER BY weir_start LIMIT ?";
        self.select(tx, clause, (starts.start, starts.end, most))
    }

    /// Of the windows that start before `end`, the last `most` that have changed since `version`, newest first.
    pub fn newest(&self, tx: &Tx<'_>, end: Time, version: Version, most: usize) -> Result<Vec<WindowRow>> {
        let clause = match version {
            Version(0) => "weir_start < ? AND weir_version + 0 > ? ORDER BY weir_start DESC LIMIT ?",
            _ => "weir_start + 0 < ? AND weir_version > ? ORDER BY weir_start + 0 DESC LIMIT ?",
        };
        self.select(tx, clause, (end, version, most))
    }

    /// The first `most` closed windows after `place`, in the order of (closing version, start).
    pub fn closed_after(&self, tx: &Tx<'_>, place: (Version, Time), most: usize) -> Result<Vec<WindowRow>> {
        let after = tx.dialect().at_least(&["weir_closed", "weir_start"].map(String::from), 1);
        let clause = format!("{after} ORDER BY weir_closed, weir_start LIMIT ?3");
        self.select(tx, &clause, (place.0, place.1.0 + 1, most))
    }

    /// The last `most` open windows that have changed since `version`, newest first.
    pub fn open(&self, tx: &Tx<'_>, version: Version, most: usize) -> Result<Vec<WindowRow>> {
        self.select(
            tx,
            "weir_closed IS NULL AND weir_version + 0 > ? ORDER BY weir_start + 0 DESC LIMIT ?",
            (version, most),
        )
    }

    /// The records in the windows that start in the range, and the start of the last.
    pub fn records_in(&self, tx: &Tx<'_>, starts: Range<Time>) -> Result<(u64, Option<Time>)> {
        let records = tx.dialect().as_integer(&format!("coalesce(sum({}), 0)", self.tally.results[0]));
        let sql = format!(
            "SELECT {records}, max(weir_start) FROM {} WHERE weir_start >= ? AND weir_start < ?",
            self.table
        );
        // A count that was edited by hand may be anything.
        tx.one(&sql, (starts.start, starts.end), |row| Ok((row.get::<i64>(0)?.max(0) as u64, row.get(1)?)))
    }

    /// Of the closed windows up to `place`, in that same order, the first `most` from `from` on that have changed since
    /// `version`.
    pub fn corrected(
        &self,
        tx: &Tx<'_>,
        place: (Version, Time),
        version: Version,
        from: Time,
        most: usize,
    ) -> Result<Vec<WindowRow>> {
        let clause =
            "weir_version > ? AND (weir_closed + 0, weir_start + 0) <= (?, ?) AND weir_start + 0 >= ?
                      ORDER BY weir_start + 0 LIMIT ?";
        self.select(tx, clause, (version, place.0, place.1, from, most))
    }

    fn select(&self, tx: &Tx<'_>, clause: &str, params: impl Params) -> Result<Vec<WindowRow>> {
        tx.all(&format!("SELECT {} FROM {} WHERE {clause}", self.selected, self.table), params, |row| {
            self.read(row)
        })
    }

    fn read(&self, row: &Row<'_>) -> Result<WindowRow> {
        let (start, label, keys, late, version, closed) = row.all()?;
        Ok(WindowRow { start, label, keys, late, version, closed, tally: self.tally.read(row, 6)? })
    }
}
