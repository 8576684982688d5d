//! Sessions that were ended by signing out, until they would have expired.

use std::collections::HashSet;

use anyhow::Result;

use super::Tx;
use crate::record::Time;

pub fn end(tx: &Tx<'_>, id: &str, expires: Time, now: Time) -> Result<()> {
    tx.execute("DELETE FROM weir_ended_session WHERE id = ? OR expires_millis < ?", (id, now.0))?;
    tx.execute("INSERT INTO weir_ended_session VALUES (?, ?)", (id, expires.0)).map(drop)
}

pub fn ended(tx: &Tx<'_>) -> Result<HashSet<String>> {
    Ok(tx.all("SELECT id FROM weir_ended_session", (), |row| row.get(0))?.into_iter().collect())
}
