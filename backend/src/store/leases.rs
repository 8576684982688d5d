//! The instances that share the database, and which of them does each job that only one may.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::Tx;
use super::sql::{Conflict, Insert, Json};
use crate::record::Time;

/// An instance that has not been seen for this long has lost its leases. It is Kafka's session time-out too.
pub const TERM: Duration = Duration::from_secs(6);

#[derive(Clone, Debug)]
pub struct Lease {
    pub job: String,
    pub instance: String,
}

/// What an instance tells the others, by subject.
pub type Notes = BTreeMap<String, serde_json::Value>;

fn is_live(tx: &Tx<'_>) -> String {
    format!("seen_at > {} - {}", tx.dialect().now(), TERM.as_millis())
}

pub fn join(tx: &Tx<'_>, instance: &str, notes: &Notes) -> Result<()> {
    let sql = format!("INSERT INTO weir_instance VALUES (?, {}, ?)", tx.dialect().now());
    tx.execute(&sql, (instance, Json(notes))).map(drop)
}

/// Extends all its leases. Returns false if its term has run out, and it must join anew under another id.
pub fn renew(tx: &Tx<'_>, instance: &str, notes: &Notes) -> Result<bool> {
    let sql = format!(
        "UPDATE weir_instance SET seen_at = {}, notes = ? WHERE id = ? AND {}",
        tx.dialect().now(),
        is_live(tx)
    );
    Ok(tx.execute(&sql, (Json(notes), instance))? == 1)
}

/// Frees all its leases at once.
pub fn leave(tx: &Tx<'_>, instance: &str) -> Result<()> {
    tx.execute("DELETE FROM weir_instance WHERE id = ?", [instance]).map(drop)
}

pub struct Other {
    pub id: String,
    pub seen_at: Time,
    pub notes: Notes,
}

/// The other instances whose terms have not run out.
pub fn others(tx: &Tx<'_>, instance: &str) -> Result<Vec<Other>> {
    let sql =
        format!("SELECT id, seen_at, notes FROM weir_instance WHERE id != ? AND {} ORDER BY id", is_live(tx));
    tx.all(&sql, [instance], |row| row.all().map(|(id, seen_at, Json(notes))| Other { id, seen_at, notes }))
}

/// The jobs that those hold.
pub fn held_by_others(tx: &Tx<'_>, instance: &str) -> Result<Vec<String>> {
    let sql = format!(
        "SELECT job FROM weir_lease JOIN weir_instance ON id = instance WHERE id != ? AND {}",
        is_live(tx)
    );
    tx.all(&sql, [instance], |row| row.get(0))
}

/// Returns whether the instance has the lease now.
pub fn take(tx: &Tx<'_>, lease: &Lease) -> Result<bool> {
    tx.execute(&format!("DELETE FROM weir_instance WHERE NOT ({})", is_live(tx)), ())?;
    tx.execute("DELETE FROM weir_lease WHERE instance NOT IN (SELECT id FROM weir_instance)", ())?;
    let insert = Insert { table: "weir_lease", key: "job", rest: "instance", conflict: Conflict::Keep };
    tx.insert(insert, [[&lease.job, &lease.instance]])?;
    holds(tx, lease)
}

pub fn release(tx: &Tx<'_>, Lease { job, instance }: &Lease) -> Result<()> {
    tx.execute("DELETE FROM weir_lease WHERE job = ? AND instance = ?", [job, instance]).map(drop)
}

/// Leases are taken in turn with other writes, so one that passes this is over before any successor begins.
pub(super) fn check(tx: &Tx<'_>, lease: &Lease) -> Result<()> {
    ensure!(holds(tx, lease)?, "another instance has taken over");
    Ok(())
}

fn holds(tx: &Tx<'_>, Lease { job, instance }: &Lease) -> Result<bool> {
    let sql =
        "SELECT count(*) FROM weir_lease JOIN weir_instance ON id = instance WHERE job = ? AND instance = ?";
    tx.one(sql, [job, instance], |row| row.get(0))
}
