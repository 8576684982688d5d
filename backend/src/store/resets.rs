//! The changes that people have made to consumer groups' offsets.

use anyhow::Result;
use weir_shared::console::Reset;

use super::Tx;

/// Over all groups.
const KEPT: u64 = 1000;
const SHOWN: u64 = 20;

/// Gives it its number.
pub fn add(tx: &Tx<'_>, group: &str, reset: &Reset) -> Result<Reset> {
    let last = tx.maybe("SELECT number FROM weir_group_reset ORDER BY number DESC LIMIT 1", (), |row| {
        row.get::<u64>(0)
    })?;
    let reset = Reset { number: last.unwrap_or(0) + 1, ..reset.clone() };
    tx.execute(
        "INSERT INTO weir_group_reset VALUES (?, ?, ?)",
        (reset.number, group, serde_json::to_string(&reset)?),
    )?;
    tx.execute("DELETE FROM weir_group_reset WHERE number <= ?", [reset.number.saturating_sub(KEPT)])?;
    Ok(reset)
}

/// For one that Kafka has refused.
pub fn remove(tx: &Tx<'_>, number: u64) -> Result<()> {
    tx.execute("DELETE FROM weir_group_reset WHERE number = ?", [number]).map(drop)
}

/// Newest first.
pub fn of_group(tx: &Tx<'_>, group: &str) -> Result<Vec<Reset>> {
    let sql = "SELECT details FROM weir_group_reset WHERE group_name = ? ORDER BY number DESC LIMIT ?";
    let all = tx.all(sql, (group, SHOWN), |row| row.get::<String>(0))?;
    Ok(all.iter().map(|json| serde_json::from_str(json)).collect::<Result<_, _>>()?)
}
