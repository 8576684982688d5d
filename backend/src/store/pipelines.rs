//! What is kept about a pipeline, apart from its results and its offsets.

use std::ops::Range;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use weir_shared::pipeline::{Definition, Reject};

use super::Tx;
use super::values::Json;
use crate::kafka::Offsets;
use crate::record::{Offset, Partition, Time};
use crate::selection::Span;

/// The newest rejects that are kept for each pipeline. Their count is exact however many there are.
pub const REJECTS_KEPT: usize = 1000;

/// Counts a pipeline's writes. Each write stamps the rows that it changes, so "what is new" is a comparison.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Version(pub i64);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub records: u64,
    pub late: u64,
    pub rejected: u64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Progress {
    pub version: Version,
    /// Windows that end at or before this are closed.
    pub closed_through: Option<Time>,
    /// Windows that start before this have been deleted for their age.
    pub pruned_before: Option<Time>,
    pub counts: Counts,
}

impl Progress {
    pub fn keeps(&self, window: Time) -> bool {
        Some(window) >= self.pruned_before
    }
}

pub struct Registered {
    pub id: String,
    pub definition: Definition,
    pub span: Span,
}

pub struct Listed {
    pub name: String,
    pub paused: bool,
    pub from_file: bool,
}

/// The two lists of records that a pipeline keeps.
#[derive(Clone, Copy)]
pub enum List {
    Rejected,
    Late,
}

impl List {
    fn table(self) -> &'static str {
        match self {
            Self::Rejected => "weir_reject",
            Self::Late => "weir_late",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct NewReject {
    pub partition: Partition,
    pub offset: Offset,
    pub reason: String,
    pub sample: Option<String>,
}

impl NewReject {
    pub fn seen(&self, at: Time) -> Reject {
        let Self { partition, offset, reason, sample } = self.clone();
        Reject { partition: partition.0, offset: offset.0, reason, sample, seen_at: at.timestamp() }
    }
}

pub fn find(tx: &Tx<'_>, name: &str) -> Result<Option<Registered>> {
    tx.maybe("SELECT id, definition, span FROM weir_pipeline WHERE name = ?", [name], |row| {
        let (id, Json(definition), Json(span)) = row.try_into()?;
        Ok(Registered { id, definition, span })
    })
}

pub fn list(tx: &Tx<'_>) -> Result<Vec<Listed>> {
    tx.all("SELECT name, paused, from_file FROM weir_pipeline", [], |row| {
        Ok(Listed { name: row.get(0)?, paused: row.get(1)?, from_file: row.get(2)? })
    })
}

pub fn insert(tx: &Tx<'_>, Registered { id, definition, span }: &Registered, from_file: bool) -> Result<()> {
    let sql = "INSERT INTO weir_pipeline (name, id, definition, span, from_file) VALUES (?, ?, ?, ?, ?)";
    tx.execute(sql, (&definition.name, id, Json(definition), Json(span), from_file)).map(drop)
}

pub fn steer(tx: &Tx<'_>, id: &str, paused: bool, from_file: bool) -> Result<()> {
    tx.execute("UPDATE weir_pipeline SET paused = ?, from_file = ? WHERE id = ?", (paused, from_file, id))
        .map(drop)
}

/// For the settings that may change, which are no part of the plan.
pub fn redefine(tx: &Tx<'_>, id: &str, definition: &Definition) -> Result<()> {
    tx.execute("UPDATE weir_pipeline SET definition = ? WHERE id = ?", (Json(definition), id)).map(drop)
}

/// All but its result tables.
pub fn delete(tx: &Tx<'_>, id: &str, source: &str) -> Result<()> {
    tx.execute("DELETE FROM weir_pipeline WHERE id = ?", [id])?;
    for table in ["weir_window_offset", "weir_window_count", "weir_reject", "weir_late", "weir_removed"] {
        tx.execute(&format!("DELETE FROM {table} WHERE pipeline = ?"), [id])?;
    }
    super::sources::delete(tx, source)
}

pub fn progress(tx: &Tx<'_>, id: &str) -> Result<Progress> {
    let sql = "SELECT version, closed_through, records, late, rejected, pruned_before FROM weir_pipeline WHERE id = ?";
    tx.one(sql, [id], |row| {
        let counts = Counts { records: row.get(2)?, late: row.get(3)?, rejected: row.get(4)? };
        Ok(Progress { version: row.get(0)?, closed_through: row.get(1)?, pruned_before: row.get(5)?, counts })
    })
}

/// The first step of every write. It makes writers take turns, so that versions commit in order.
pub fn next_version(tx: &Tx<'_>, id: &str, added: Counts) -> Result<Progress> {
    let sql = "UPDATE weir_pipeline
               SET version = version + 1, records = records + ?, late = late + ?, rejected = rejected + ? WHERE id = ?";
    tx.execute(sql, (added.records, added.late, added.rejected, id))?;
    progress(tx, id)
}

pub fn set_closed_through(tx: &Tx<'_>, id: &str, end: Time) -> Result<()> {
    tx.execute("UPDATE weir_pipeline SET closed_through = ? WHERE id = ?", (end, id)).map(drop)
}

/// Forgets what is kept here about the windows that start before `end`.
pub fn prune_before(tx: &Tx<'_>, id: &str, end: Time) -> Result<()> {
    for table in ["weir_window_offset", "weir_window_count"] {
        tx.execute(&format!("DELETE FROM {table} WHERE pipeline = ? AND window_start < ?"), (id, end))?;
    }
    tx.execute("UPDATE weir_pipeline SET pruned_before = ? WHERE id = ?", (end, id)).map(drop)
}

/// Keeps the earlier offset if the window has one in this partition already.
pub fn note_first_offset(
    tx: &Tx<'_>,
    id: &str,
    window: Time,
    partition: Partition,
    offset: Offset,
) -> Result<()> {
    let sql = "INSERT INTO weir_window_offset VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING";
    tx.execute(sql, (id, window, partition, offset)).map(drop)
}

pub fn count_given(tx: &Tx<'_>, id: &str, window: Time, records: u64) -> Result<()> {
    let sql = "INSERT INTO weir_window_count VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET records = records + excluded.records";
    tx.execute(sql, (id, window, records)).map(drop)
}

/// How many records the window has been given, if that is known.
pub fn given(tx: &Tx<'_>, id: &str, window: Time) -> Result<Option<u64>> {
    let sql = "SELECT records FROM weir_window_count WHERE pipeline = ? AND window_start = ?";
    Ok(tx.maybe(sql, (id, window), |row| row.get(0))?.flatten())
}

/// In each partition that has any, the first record of the windows that start in the range.
pub fn first_offsets(tx: &Tx<'_>, id: &str, starts: Range<Time>) -> Result<Offsets> {
    let sql = "SELECT kafka_partition, min(first_offset) FROM weir_window_offset
               WHERE pipeline = ? AND window_start >= ? AND window_start < ? GROUP BY kafka_partition";
    Ok(tx.all(sql, (id, starts.start, starts.end), |row| row.try_into())?.into_iter().collect())
}

/// Without a key, it is the window's totals that are gone.
pub fn note_removal(tx: &Tx<'_>, id: &str, version: Version, window: Time, key: Option<&str>) -> Result<()> {
    tx.execute("INSERT INTO weir_removed VALUES (?, ?, ?, ?)", (id, version, window, key)).map(drop)
}

/// The window and key of each row that has been removed since `version`, in the order of removal.
pub fn removals(tx: &Tx<'_>, id: &str, version: Version) -> Result<Vec<(Time, Option<String>)>> {
    let sql = "SELECT window_start, row_key FROM weir_removed WHERE pipeline = ? AND version > ? ORDER BY version, rowid";
    tx.all(sql, (id, version), |row| row.try_into())
}

pub fn add_rejects<'a>(
    tx: &Tx<'_>,
    id: &str,
    list: List,
    rejects: impl Iterator<Item = &'a NewReject>,
    now: Time,
) -> Result<()> {
    let table = list.table();
    let sql = &format!("SELECT coalesce(max(number), 0) FROM {table} WHERE pipeline = ?");
    let mut number: i64 = tx.one(sql, [id], |row| row.get(0))?;
    let sql = &format!("INSERT INTO {table} VALUES (?, ?, ?, ?, ?, ?, ?)");
    for NewReject { partition, offset, reason, sample } in rejects {
        number += 1;
        tx.execute(sql, (id, number, partition, offset, reason, sample, now))?;
    }
    let sql = &format!("DELETE FROM {table} WHERE pipeline = ? AND number <= ?");
    tx.execute(sql, (id, number - REJECTS_KEPT as i64)).map(drop)
}

/// Newest first.
pub fn rejects(tx: &Tx<'_>, id: &str, list: List, most: usize) -> Result<Vec<Reject>> {
    let table = list.table();
    let sql = &format!(
        "SELECT kafka_partition, kafka_offset, reason, sample, seen_at FROM {table} WHERE pipeline = ? ORDER BY number DESC LIMIT ?"
    );
    tx.all(sql, (id, most), |row| {
        let seen_at = row.get::<_, Time>(4)?.timestamp();
        Ok(Reject {
            partition: row.get(0)?,
            offset: row.get(1)?,
            reason: row.get(2)?,
            sample: row.get(3)?,
            seen_at,
        })
    })
}
