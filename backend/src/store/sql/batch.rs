//! Statements over many rows. Each engine has its own quickest way to run them, with few round trips.

use anyhow::Result;

use super::{Params, Row, Tx, Value};

/// Rows at one go.
const BATCH: usize = 4096;

/// Columns are listed with commas, and each row has the key's values first.
#[derive(Clone, Copy)]
pub struct Insert<'a> {
    pub table: &'a str,
    pub key: &'a str,
    pub rest: &'a str,
    pub conflict: Conflict,
}

/// What becomes of a row that has the same key already. One batch may not have a key twice.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Conflict {
    Fail,
    Keep,
    Replace,
    /// The new numbers are added to its own.
    Add,
}

/// Reads `columns` of the rows that have given keys.
#[derive(Clone, Copy)]
pub struct LookUp<'a> {
    pub table: &'a str,
    pub key: &'a str,
    pub columns: &'a str,
}

pub fn names(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|name| !name.is_empty())
}

impl Insert<'_> {
    pub fn columns(&self) -> impl Iterator<Item = &str> {
        names(self.key).chain(names(self.rest))
    }

    /// `INSERT INTO table (columns)`.
    pub fn head(&self) -> String {
        format!("INSERT INTO {} ({})", self.table, self.columns().collect::<Vec<_>>().join(", "))
    }

    /// What to set in a row that is there. `new` is how the statement refers to a column's new value.
    pub fn assignments(&self, new: impl Fn(&str) -> String) -> String {
        let assignment = |column| match self.conflict {
            Conflict::Add => format!("{column} = {}.{column} + {}", self.table, new(column)),
            _ => format!("{column} = {}", new(column)),
        };
        names(self.rest).map(assignment).collect::<Vec<_>>().join(", ")
    }

    /// The clause that SQLite and PostgreSQL share.
    pub fn on_conflict(&self) -> String {
        match self.conflict {
            Conflict::Fail => String::new(),
            Conflict::Keep => "ON CONFLICT DO NOTHING".into(),
            Conflict::Replace | Conflict::Add => {
                let assignments = self.assignments(|column| format!("excluded.{column}"));
                format!("ON CONFLICT ({}) DO UPDATE SET {assignments}", self.key)
            }
        }
    }
}

/// Gathers rows, which are all in the table only after [`Self::finish`].
pub struct Inserter<'a> {
    tx: &'a Tx<'a>,
    insert: Insert<'a>,
    values: Vec<Value>,
    rows: usize,
}

impl Inserter<'_> {
    pub fn push(&mut self, row: impl Params) -> Result<()> {
        row.add_to(&mut self.values);
        self.rows += 1;
        if self.rows == BATCH { self.finish() } else { Ok(()) }
    }

    pub fn finish(&mut self) -> Result<()> {
        if std::mem::take(&mut self.rows) > 0 {
            self.tx.connection.insert(self.insert, &self.values)?;
            self.tx.has_changed.set(true);
            self.values.clear();
        }
        Ok(())
    }
}

impl<'a> Tx<'a> {
    pub(in crate::store) fn inserter(&'a self, insert: Insert<'a>) -> Inserter<'a> {
        Inserter { tx: self, insert, values: Vec::new(), rows: 0 }
    }

    pub(in crate::store) fn insert(
        &'a self,
        insert: Insert<'a>,
        rows: impl IntoIterator<Item: Params>,
    ) -> Result<()> {
        let mut inserter = self.inserter(insert);
        rows.into_iter().try_for_each(|row| inserter.push(row))?;
        inserter.finish()
    }

    /// Visits the rows that exist, in no particular order. No key may be given twice.
    pub(in crate::store) fn look_up(
        &self,
        look_up: LookUp<'_>,
        keys: impl IntoIterator<Item: Params>,
        mut visit: impl FnMut(&Row<'_>) -> Result<()>,
    ) -> Result<()> {
        let (mut keys, mut values) = (keys.into_iter().peekable(), Vec::new());
        while keys.peek().is_some() {
            values.clear();
            keys.by_ref().take(BATCH).for_each(|key| key.add_to(&mut values));
            self.connection.look_up(look_up, &values, &mut visit)?;
        }
        Ok(())
    }
}
