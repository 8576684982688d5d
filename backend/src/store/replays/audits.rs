//! What audits have found, and the tables in which they recount.

use anyhow::Result;
use weir_shared::replay::{AuditCounts, Difference};

use super::json;
use crate::record::Time;
use crate::store::Tx;
use crate::store::results::Layout;
use crate::store::sql::{Conflict, Insert, Json};

/// The rows that are listed for each audit. Their count is exact however many there are.
pub const DIFFERENCES_KEPT: u64 = 100_000;

fn table_names(job: u64) -> [String; 2] {
    ["totals", "keyed"].map(|table| format!("weir_audit_{job}_{table}"))
}

/// A pipeline's layout, with tables that are this job's own.
pub fn layout(pipeline: &Layout, job: u64) -> Layout {
    let [totals, keyed] = table_names(job);
    Layout { totals, keyed, ..pipeline.clone() }
}

pub fn drop_tables(tx: &Tx<'_>, job: u64) -> Result<()> {
    table_names(job).iter().try_for_each(|table| tx.define(&format!("DROP TABLE IF EXISTS {table}")))
}

/// The counts so far, and the time before which every window has been compared.
pub fn standing(tx: &Tx<'_>, id: &str) -> Result<(AuditCounts, Option<Time>)> {
    let sql = "SELECT audit, audited_until FROM weir_replay WHERE id = ?";
    tx.one(sql, [id], |row| Ok((json(row, "audit")?, row.named("audited_until")?)))
}

/// The differences get their numbers here.
pub fn advance(
    tx: &Tx<'_>,
    id: &str,
    counts: AuditCounts,
    until: Time,
    found: Vec<Difference>,
) -> Result<()> {
    tx.execute(
        "UPDATE weir_replay SET audit = ?, audited_until = ? WHERE id = ?",
        (Json(counts), until, id),
    )?;
    let sql = "SELECT coalesce(max(number), 0) FROM weir_replay_difference WHERE replay = ?";
    let last: u64 = tx.one(sql, [id], |row| row.get(0))?;
    let numbered = found.into_iter().zip(last + 1..=DIFFERENCES_KEPT);
    let insert = Insert {
        table: "weir_replay_difference",
        key: "replay, number",
        rest: "difference",
        conflict: Conflict::Fail,
    };
    tx.insert(
        insert,
        numbered.map(|(difference, number)| (id, number, Json(Difference { number, ..difference }))),
    )
}

pub fn differences(tx: &Tx<'_>, id: &str, after: u64, most: u32) -> Result<Vec<Difference>> {
    let sql = "SELECT difference FROM weir_replay_difference WHERE replay = ? AND number > ? ORDER BY number LIMIT ?";
    tx.all(sql, (id, after, most), |row| json(row, "difference"))
}
