//! What is kept about a pipeline, apart from its results and its offsets.

use std::collections::VecDeque;
use std::ops::Range;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use weir_shared::pipeline::{Definition, Reject};

use super::Tx;
use super::sql::{Conflict, Insert, Json};
use crate::kafka::Offsets;
use crate::record::{Offset, Partition, Time};
use crate::refusal::Refusal;
use crate::selection::Span;

/// The newest rejects that are kept for each pipeline. Their count is exact however many there are.
pub const REJECTS_KEPT: usize = 1000;

/// Counts a pipeline's writes. Each write stamps the rows that it changes, so "what is new" is a comparison.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Version(pub i64);

impl Version {
    /// A window that is marked as closed by this counts as published, so what happens to it is a correction.
    pub const BEFORE_ALL: Self = Self(0);
}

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
    /// During a recovery: windows that start before this are taken to be in Kafka already.
    pub published_before: Option<Time>,
    pub counts: Counts,
    pub standing: Standing,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Standing {
    #[default]
    Active,
    Paused,
    /// Kafka has newer results than this database, which has been restored from a backup.
    Outdated,
}

impl Standing {
    fn of(paused: bool, outdated: bool) -> Self {
        match (paused, outdated) {
            (_, true) => Self::Outdated,
            (true, false) => Self::Paused,
            (false, false) => Self::Active,
        }
    }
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
    pub id: String,
    pub standing: Standing,
    pub from_file: bool,
}

/// The two lists of records that a pipeline keeps.
#[derive(Clone, Copy)]
pub enum List {
    Rejected,
    Late,
}

impl List {
    fn name(self) -> &'static str {
        match self {
            Self::Rejected => "rejected",
            Self::Late => "late",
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
        let (id, Json(definition), Json(span)) = row.all()?;
        Ok(Registered { id, definition, span })
    })
}

pub fn list(tx: &Tx<'_>) -> Result<Vec<Listed>> {
    tx.all("SELECT name, id, paused, outdated, from_file FROM weir_pipeline", (), |row| {
        let (name, id, paused, outdated, from_file) = row.all()?;
        Ok(Listed { name, id, standing: Standing::of(paused, outdated), from_file })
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
    for table in ["weir_window_offset", "weir_window_count", "weir_listed", "weir_removed"] {
        tx.execute(&format!("DELETE FROM {table} WHERE pipeline = ?"), [id])?;
    }
    super::sources::delete(tx, source)
}

pub fn progress(tx: &Tx<'_>, id: &str) -> Result<Progress> {
    let sql = "SELECT version, closed_through, pruned_before, published_before, records, late, rejected, paused, outdated
               FROM weir_pipeline WHERE id = ?";
    let progress = tx.maybe(sql, [id], |row| {
        let (
            version,
            closed_through,
            pruned_before,
            published_before,
            records,
            late,
            rejected,
            paused,
            outdated,
        ) = row.all()?;
        let (counts, standing) = (Counts { records, late, rejected }, Standing::of(paused, outdated));
        Ok(Progress { version, closed_through, pruned_before, published_before, counts, standing })
    });
    Ok(progress?.ok_or_else(|| Refusal::NotFound("the pipeline has been deleted".into()))?)
}

/// Keeps the pipeline's other writers out until the transaction ends.
pub fn lock(tx: &Tx<'_>, id: &str) -> Result<Progress> {
    tx.lock("weir_pipeline", "id", id)?;
    progress(tx, id)
}

/// The first step of every write. It takes the same lock, so versions commit in order.
pub fn next_version(tx: &Tx<'_>, id: &str, added: Counts) -> Result<Progress> {
    let sql = "UPDATE weir_pipeline
               SET version = version + 1, records = records + ?, late = late + ?, rejected = rejected + ? WHERE id = ?";
    tx.execute(sql, (added.records, added.late, added.rejected, id))?;
    progress(tx, id)
}

pub fn set_outdated(tx: &Tx<'_>, id: &str) -> Result<()> {
    tx.execute("UPDATE weir_pipeline SET outdated = 1 WHERE id = ?", [id]).map(drop)
}

/// Goes on from `version`, and holds publishing back until the topic has been read up to `ends`.
pub fn begin_recovery(
    tx: &Tx<'_>,
    id: &str,
    version: Version,
    published_before: Option<Time>,
    ends: &Offsets,
) -> Result<()> {
    let sql = "UPDATE weir_pipeline SET outdated = 0, version = ?, published_before = ?, recovery_ends = ? WHERE id = ?";
    tx.execute(sql, (version, published_before, Json(ends), id)).map(drop)
}

pub fn recovery_ends(tx: &Tx<'_>, id: &str) -> Result<Option<Offsets>> {
    let ends = tx.maybe("SELECT recovery_ends FROM weir_pipeline WHERE id = ?", [id], |row| row.get(0))?;
    Ok(ends.and_then(|Json(ends)| ends))
}

pub fn end_recovery(tx: &Tx<'_>, id: &str) -> Result<()> {
    tx.execute("UPDATE weir_pipeline SET published_before = NULL, recovery_ends = NULL WHERE id = ?", [id])
        .map(drop)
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

/// Takes each window's first offset in each partition, and keeps an earlier one that it has.
pub fn note_first_offsets(
    tx: &Tx<'_>,
    id: &str,
    firsts: impl Iterator<Item = (Time, Partition, Offset)>,
) -> Result<()> {
    let key = "pipeline, window_start, kafka_partition";
    let insert = Insert { table: "weir_window_offset", key, rest: "first_offset", conflict: Conflict::Keep };
    tx.insert(insert, firsts.map(|(window, partition, offset)| (id, window, partition, offset)))
}

pub fn count_given(tx: &Tx<'_>, id: &str, windows: impl Iterator<Item = (Time, u64)>) -> Result<()> {
    let insert = Insert {
        table: "weir_window_count",
        key: "pipeline, window_start",
        rest: "records",
        conflict: Conflict::Add,
    };
    tx.insert(insert, windows.map(|(window, records)| (id, window, records)))
}

/// How many records the window has been given, if any.
pub fn given(tx: &Tx<'_>, id: &str, window: Time) -> Result<Option<u64>> {
    let sql = "SELECT records FROM weir_window_count WHERE pipeline = ? AND window_start = ?";
    tx.maybe(sql, (id, window), |row| row.get(0))
}

/// In each partition that has any, the first record of the windows that start in the range.
pub fn first_offsets(tx: &Tx<'_>, id: &str, starts: Range<Time>) -> Result<Offsets> {
    let sql = "SELECT kafka_partition, min(first_offset) FROM weir_window_offset
               WHERE pipeline = ? AND window_start >= ? AND window_start < ? GROUP BY kafka_partition";
    Ok(tx.all(sql, (id, starts.start, starts.end), |row| row.all())?.into_iter().collect())
}

/// Without a key, it is the window's totals that are gone.
pub fn note_removal(tx: &Tx<'_>, id: &str, version: Version, window: Time, key: Option<&str>) -> Result<()> {
    let sql = "SELECT coalesce(max(number), 0) + 1 FROM weir_removed WHERE pipeline = ? AND version = ?";
    let number: i64 = tx.one(sql, (id, version), |row| row.get(0))?;
    tx.execute(
        "INSERT INTO weir_removed VALUES (?, ?, ?, ?, ?)",
        (id, version, number, window, key.map(Json)),
    )
    .map(drop)
}

/// The window and key of each row that has been removed since `version`, in the order of removal.
pub fn removals(tx: &Tx<'_>, id: &str, version: Version) -> Result<Vec<(Time, Option<String>)>> {
    let sql = "SELECT window_start, row_key FROM weir_removed WHERE pipeline = ? AND version > ? ORDER BY version, number";
    tx.all(sql, (id, version), |row| row.all().map(|(window, Json(key))| (window, key)))
}

/// Forgets the removals from pruned windows, up to `version`.
pub fn prune_removals(tx: &Tx<'_>, id: &str, before: Time, version: Version) -> Result<()> {
    let sql = "DELETE FROM weir_removed WHERE pipeline = ? AND version <= ? AND window_start < ?";
    tx.execute(sql, (id, version, before)).map(drop)
}

pub fn add_rejects(
    tx: &Tx<'_>,
    id: &str,
    list: List,
    rejects: &VecDeque<NewReject>,
    now: Time,
) -> Result<()> {
    let (list, sql) =
        (list.name(), "SELECT coalesce(max(number), 0) FROM weir_listed WHERE pipeline = ? AND list = ?");
    let last: i64 = tx.one(sql, [id, list], |row| row.get(0))?;
    let rows =
        rejects.iter().zip(last + 1..).map(|(NewReject { partition, offset, reason, sample }, number)| {
            (id, list, number, partition, offset, reason, sample, now)
        });
    let (key, rest) = ("pipeline, list, number", "kafka_partition, kafka_offset, reason, sample, seen_at");
    tx.insert(Insert { table: "weir_listed", key, rest, conflict: Conflict::Fail }, rows)?;
    // With a lower bound, so that a server need not step over the rows that it has yet to clear away.
    let gone = last - REJECTS_KEPT as i64;
    let sql = "DELETE FROM weir_listed WHERE pipeline = ? AND list = ? AND number > ? AND number <= ?";
    tx.execute(sql, (id, list, gone, gone + rejects.len() as i64)).map(drop)
}

/// Newest first.
pub fn rejects(tx: &Tx<'_>, id: &str, list: List, most: usize) -> Result<Vec<Reject>> {
    let sql = "SELECT kafka_partition, kafka_offset, reason, sample, seen_at FROM weir_listed WHERE pipeline = ? AND list = ?
               ORDER BY number DESC LIMIT ?";
    tx.all(sql, (id, list.name(), most), |row| {
        let seen_at = row.get::<Time>(4)?.timestamp();
        Ok(Reject {
            partition: row.get(0)?,
            offset: row.get(1)?,
            reason: row.get(2)?,
            sample: row.get(3)?,
            seen_at,
        })
    })
}
