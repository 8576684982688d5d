//! Running SQL on any of the databases. Only the `store` folder can.
//!
//! Parameters are written as in SQLite: `?` is the next one, and `?2` the second.

mod batch;
mod dialect;
mod values;

use std::cell::Cell;

use anyhow::{Context, Result};
pub use batch::{Conflict, Insert, Inserter, LookUp, names};
pub use dialect::Dialect;
pub use values::{Adding, Cells, Encode, Json, Params, Readable, Row, Value};

use super::engine::Connection;

/// A transaction.
pub struct Tx<'a> {
    connection: &'a dyn Connection,
    has_changed: Cell<bool>,
}

impl<'a> Tx<'a> {
    pub(super) fn new(connection: &'a dyn Connection) -> Self {
        Self { connection, has_changed: false.into() }
    }

    pub(super) fn has_changed(&self) -> bool {
        self.has_changed.get()
    }

    pub(super) fn dialect(&self) -> Dialect {
        self.connection.dialect()
    }

    /// Creates or drops tables. On MySQL this commits what has been done so far, so callers put it last.
    pub(super) fn define(&self, script: &str) -> Result<()> {
        self.connection.script(&self.dialect().fill(script))
    }

    pub fn has_table(&self, name: &str) -> Result<bool> {
        self.one(self.dialect().namesakes(), [name], |row| row.get(0))
    }

    /// Keeps other writers from the row with this value until the transaction ends. SQLite has only one writer.
    pub(super) fn lock(&self, table: &str, column: &str, value: &str) -> Result<()> {
        if self.dialect() == Dialect::Sqlite {
            return Ok(());
        }
        self.each(&format!("SELECT 1 FROM {table} WHERE {column} = ? FOR UPDATE"), [value], |_| Ok(()))
    }

    /// Returns the number of rows that it applied to.
    pub(super) fn execute(&self, sql: &str, params: impl Params) -> Result<u64> {
        let rows = self.connection.execute(sql, &values(params))?;
        self.has_changed.update(|before| before || rows > 0);
        Ok(rows)
    }

    pub(super) fn each(&self, sql: &str, params: impl Params, mut visit: impl ReadRow<()>) -> Result<()> {
        self.connection.query(sql, &values(params), &mut visit)
    }

    pub(super) fn all<T>(&self, sql: &str, params: impl Params, mut read: impl ReadRow<T>) -> Result<Vec<T>> {
        let mut all = Vec::new();
        self.each(sql, params, |row| read(row).map(|one| all.push(one)))?;
        Ok(all)
    }

    pub(super) fn maybe<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl ReadRow<T>,
    ) -> Result<Option<T>> {
        Ok(self.all(sql, params, read)?.pop())
    }

    pub(super) fn one<T>(&self, sql: &str, params: impl Params, read: impl ReadRow<T>) -> Result<T> {
        self.maybe(sql, params, read)?.with_context(|| format!("the database lacks a row for `{sql}`"))
    }
}

fn values(params: impl Params) -> Vec<Value> {
    let mut values = Vec::new();
    params.add_to(&mut values);
    values
}

pub(super) trait ReadRow<T>: FnMut(&Row<'_>) -> Result<T> {}

impl<T, F: FnMut(&Row<'_>) -> Result<T>> ReadRow<T> for F {}
