//! The drivers: one file for each kind of database, with nothing in it about Weir's tables.

pub mod mysql;
pub mod postgres;
mod server;
pub mod sqlite;

use anyhow::Result;

use super::sql::{Dialect, Insert, LookUp, Row, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// Of one snapshot.
    Read,
    /// While no other such transaction runs, on any instance.
    WriteInTurn,
    /// Kept apart from other writers only by the rows that it changes. Each statement sees what they have committed.
    WriteBeside,
}

pub type Visit<'a> = &'a mut dyn FnMut(&Row<'_>) -> Result<()>;

pub trait Connection: Send {
    fn dialect(&self) -> Dialect;

    fn begin(&self, access: Access) -> Result<()>;

    /// Follows `begin` for [`Access::WriteInTurn`], and may take long.
    fn await_turn(&self) -> Result<()>;

    /// `how` is `COMMIT` or `ROLLBACK`.
    fn end(&self, how: &str) -> Result<()> {
        self.script(how)
    }

    /// Any number of statements, without parameters.
    fn script(&self, sql: &str) -> Result<()>;

    fn execute(&self, sql: &str, values: &[Value]) -> Result<u64>;

    fn query(&self, sql: &str, values: &[Value], visit: Visit<'_>) -> Result<()>;

    /// `rows` has one row's values after another's.
    fn insert(&self, insert: Insert<'_>, rows: &[Value]) -> Result<()>;

    fn look_up(&self, look_up: LookUp<'_>, keys: &[Value], visit: Visit<'_>) -> Result<()>;
}

/// The database itself is at fault, and not the statement.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Outage(String);

/// The transaction is undone, and nothing is amiss: the work is to be done again from what is stored.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Redo(pub String);

/// `?, ?, …`
fn marks(count: usize) -> String {
    vec!["?"; count].join(", ")
}
