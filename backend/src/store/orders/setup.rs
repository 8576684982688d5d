//! The scenario's tables are made only where it runs: in a shared database, `order` may well be someone else's.

use anyhow::{Result, ensure};

use super::Controls;
use crate::store::Store;
use crate::store::sql::{Dialect, Json};

/// Deleting rows by hand is the other way to lose orders, and a replay brings those back too.
fn trigger(dialect: Dialect) -> String {
    let head = "CREATE TRIGGER weir_order_deleted AFTER DELETE ON processed_order FOR EACH ROW";
    let body = "BEGIN
        INSERT INTO missing_order VALUES (old.order_id);
        UPDATE weir_order_count SET processed = processed - 1;";
    match dialect {
        Dialect::Postgres => format!(
            "CREATE OR REPLACE FUNCTION weir_order_deleted() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT
             AS $$ {body} RETURN NULL; END $$; {head} EXECUTE FUNCTION weir_order_deleted()"
        ),
        _ => format!("{head} {body} END"),
    }
}

pub fn set_up(store: &Store, controls: Controls) -> Result<()> {
    let is_new = store.write(|tx| {
        if !tx.has_table("weir_order_count")? {
            for table in ["order", "processed_order", "missing_order"] {
                ensure!(
                    !tx.has_table(table)?,
                    "the order scenario needs a table named {table}, and the database has someone else's"
                );
            }
        } else if tx.one("SELECT count(*) FROM weir_order_count", (), |row| row.get(0))? {
            return Ok(false);
        }
        tx.define(include_str!("tables.sql"))?;
        tx.execute("INSERT INTO weir_order_count (id, controls) VALUES (1, ?)", [Json(controls)])?;
        Ok(true)
    })?;
    // A MySQL that writes a binary log lets only its administrators make triggers.
    if is_new && let Err(error) = store.write(|tx| tx.define(&trigger(tx.dialect()))) {
        tracing::warn!(
            "rows that are deleted from processed_order by hand will not be counted as missing: {error:#}"
        );
    }
    Ok(())
}
