//! The changes that callers have asked for.

use anyhow::Result;
use weir_shared::access::LogEntry;

use super::Tx;
use crate::record::Time;

/// Returns its number.
pub fn add(tx: &Tx<'_>, entry: &LogEntry) -> Result<u64> {
    let number = last_number(tx)? + 1;
    let details = serde_json::to_string(&LogEntry { number, ..entry.clone() })?;
    let row = (number, entry.at.as_millisecond(), entry.who.as_str(), details);
    tx.execute("INSERT INTO weir_audit_log VALUES (?, ?, ?, ?)", row)?;
    Ok(number)
}

/// A restored database may have given the number to another entry, so the time must match too. Returns whether it did.
pub fn update(tx: &Tx<'_>, entry: &LogEntry) -> Result<bool> {
    let row = (serde_json::to_string(entry)?, entry.number, entry.at.as_millisecond());
    Ok(tx.execute("UPDATE weir_audit_log SET details = ? WHERE number = ? AND at_millis = ?", row)? > 0)
}

pub fn newest(tx: &Tx<'_>, before: i64, who: Option<&str>, most: u64) -> Result<Vec<LogEntry>> {
    let sql = "SELECT details FROM weir_audit_log WHERE number < ? AND (? = 1 OR who = ?) ORDER BY number DESC LIMIT ?";
    let wanted = (before, i64::from(who.is_none()), who.unwrap_or_default(), most);
    tx.all(sql, wanted, |row| Ok(serde_json::from_str(&row.get::<String>(0)?)?))
}

/// The newest stays, so that no number is given twice.
pub fn prune(tx: &Tx<'_>, before: Time) -> Result<()> {
    let sql = "SELECT number FROM weir_audit_log WHERE at_millis >= ? ORDER BY number LIMIT 1";
    let first_kept = tx.maybe(sql, [before.0], |row| row.get(0))?.map_or_else(|| last_number(tx), Ok)?;
    tx.execute("DELETE FROM weir_audit_log WHERE number < ?", [first_kept]).map(drop)
}

fn last_number(tx: &Tx<'_>) -> Result<u64> {
    tx.one("SELECT coalesce(max(number), 0) FROM weir_audit_log", (), |row| row.get(0))
}
