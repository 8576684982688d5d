//! Weir's own tables, and the steps from one format of them to the next.

use anyhow::{Context, Result, ensure};

use super::Tx;

/// A database of format N has had the first N of these. A released one never changes.
const MIGRATIONS: &[&str] = &[include_str!("1.sql"), include_str!("2.sql"), include_str!("3.sql")];

/// One row. The id tells this database's Kafka clients and checkpoints from any other's.
const INSTALLATION: &str = "CREATE TABLE IF NOT EXISTS weir_installation (id {name} NOT NULL PRIMARY KEY, format {integer} NOT NULL) {table}";

pub(super) fn migrate(tx: &Tx<'_>) -> Result<()> {
    if !tx.has_table("weir_installation")? {
        tx.define(INSTALLATION)?;
    }
    let format = tx.maybe("SELECT format FROM weir_installation", (), |row| row.get::<usize>(0));
    let format = format.context("its table weir_installation does not tell its format")?;
    if format.is_none() {
        tx.execute("INSERT INTO weir_installation VALUES (?, 0)", [super::random_id()])?;
    }
    let (format, known) = (format.unwrap_or(0), MIGRATIONS.len());
    ensure!(format <= known, "it has format {format}, from a newer Weir; this one knows up to {known}");
    for (migration, format) in MIGRATIONS.iter().zip(1usize..).skip(format) {
        tx.define(migration)?;
        tx.execute("UPDATE weir_installation SET format = ?", [format])?;
    }
    Ok(())
}
