//! The table with one row for each window.

use std::ops::Range;

use anyhow::Result;
use rusqlite::{Params, Row};

use super::{Layout, TallyColumns, Texts, as_text, listed, quoted, read_texts};
use crate::record::{Tally, Time};
use crate::store::Tx;
use crate::store::pipelines::Version;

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
    create: String,
    select: String,
    put: String,
    stored: String,
}

impl TotalsTable {
    pub(super) fn new(layout: &Layout) -> Self {
        let (name, tally) = (&layout.totals, TallyColumns::new(layout));
        let (table, window, keys) = (quoted(name), quoted(&layout.window), quoted(&layout.keys));
        let create = format!(
            "CREATE TABLE {table} ({window} TEXT NOT NULL UNIQUE, {}, {keys} INTEGER NOT NULL,
                 weir_start INTEGER PRIMARY KEY, weir_late INTEGER NOT NULL, weir_version INTEGER NOT NULL,
                 weir_closed INTEGER);
             CREATE INDEX weir_version_{name} ON {table} (weir_version);
             CREATE INDEX weir_closed_{name} ON {table} (weir_closed, weir_start);",
            tally.declarations()
        );
        let mut columns = ["weir_start", &window, &keys, "weir_late", "weir_version", "weir_closed"]
            .map(String::from)
            .to_vec();
        columns.extend_from_slice(&tally.names);
        let (names, marks) = (columns.join(", "), listed(&columns, |_| "?".into()));
        let updates = listed(&columns[2..], |column| format!("{column} = excluded.{column}"));
        Self {
            select: format!("SELECT {names} FROM {table}"),
            put: format!(
                "INSERT INTO {table} ({names}) VALUES ({marks}) ON CONFLICT (weir_start) DO UPDATE SET {updates}"
            ),
            stored: format!(
                "SELECT weir_late, weir_version, weir_closed, {}, {} FROM {table} WHERE weir_start = ?",
                listed(&tally.names, as_text),
                as_text(&keys)
            ),
            create,
            table,
            tally,
        }
    }

    pub(super) fn create(&self, tx: &Tx<'_>) -> Result<()> {
        Ok(tx.0.execute_batch(&self.create)?)
    }

    pub fn put(&self, tx: &Tx<'_>, window: &WindowRow) -> Result<()> {
        let mut put = tx.0.prepare_cached(&self.put)?;
        let own = rusqlite::params![
            window.start,
            window.label,
            window.keys,
            window.late,
            window.version,
            window.closed
        ];
        for (value, index) in own.iter().zip(1..) {
            put.raw_bind_parameter(index, value)?;
        }
        self.tally.bind(&mut put, own.len() + 1, &window.tally)?;
        Ok(put.raw_execute().map(drop)?)
    }

    /// Closes the open windows that start before `end`.
    pub fn close(&self, tx: &Tx<'_>, end: Time, version: Version) -> Result<()> {
        let sql = format!(
            "UPDATE {} SET weir_closed = ?1, weir_version = ?1 WHERE weir_closed IS NULL AND weir_start < ?2",
            self.table
        );
        tx.execute(&sql, (version, end)).map(drop)
    }

    pub fn get(&self, tx: &Tx<'_>, start: Time) -> Result<Option<WindowRow>> {
        Ok(self.select(tx, "weir_start = ?", [start])?.pop())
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
        // The `+` steers SQLite to the index that ends the search soonest.
        let clause = match version {
            Version(0) => "weir_start < ? AND +weir_version > ? ORDER BY weir_start DESC LIMIT ?",
            _ => "+weir_start < ? AND weir_version > ? ORDER BY +weir_start DESC LIMIT ?",
        };
        self.select(tx, clause, (end, version, most))
    }

    /// The first `most` closed windows after `place`, in the order of (closing version, start).
    pub fn closed_after(&self, tx: &Tx<'_>, place: (Version, Time), most: usize) -> Result<Vec<WindowRow>> {
        let clause = "(weir_closed, weir_start) > (?, ?) ORDER BY weir_closed, weir_start LIMIT ?";
        self.select(tx, clause, (place.0, place.1, most))
    }

    /// The last `most` open windows that have changed since `version`, newest first.
    pub fn open(&self, tx: &Tx<'_>, version: Version, most: usize) -> Result<Vec<WindowRow>> {
        self.select(
            tx,
            "weir_closed IS NULL AND +weir_version > ? ORDER BY weir_start DESC LIMIT ?",
            (version, most),
        )
    }

    /// The records in the windows that start in the range, and the start of the last.
    pub fn records_in(&self, tx: &Tx<'_>, starts: Range<Time>) -> Result<(u64, Option<Time>)> {
        let (count, table) = (&self.tally.names[0], &self.table);
        let sql = format!(
            "SELECT max(CAST(total({count}) AS INTEGER), 0), max(weir_start) FROM {table} WHERE weir_start >= ? AND weir_start < ?"
        );
        tx.one(&sql, (starts.start, starts.end), |row| row.try_into())
    }

    /// The closed windows up to `place`, in that same order, that have changed since `version`.
    pub fn corrected(&self, tx: &Tx<'_>, place: (Version, Time), version: Version) -> Result<Vec<WindowRow>> {
        let clause = "weir_version > ? AND (+weir_closed, +weir_start) <= (?, ?) ORDER BY +weir_start";
        self.select(tx, clause, (version, place.0, place.1))
    }

    fn select(&self, tx: &Tx<'_>, clause: &str, params: impl Params) -> Result<Vec<WindowRow>> {
        tx.all(&format!("{} WHERE {clause}", self.select), params, |row: &Row<'_>| {
            Ok(WindowRow {
                start: row.get(0)?,
                label: row.get(1)?,
                keys: row.get(2)?,
                late: row.get(3)?,
                version: row.get(4)?,
                closed: row.get(5)?,
                tally: self.tally.read(row, 6)?,
            })
        })
    }
}
