//! The table with one row for each window and key.

use std::ops::{ControlFlow, Range};

use anyhow::Result;
use compact_str::CompactString;
use rusqlite::{Row, Statement};

use super::{Layout, TallyColumns, Texts, as_text, listed, quoted, read_texts};
use crate::record::{Aggregate, Tally, Time};
use crate::store::Tx;
use crate::store::pipelines::Version;

/// In memory a key of several fields is one string, with this between its parts. No part contains it, and it
/// sorts first, so joined keys sort as their columns do.
const SEPARATOR: char = '\0';

pub fn split_key(key: &str) -> impl Iterator<Item = &str> {
    key.split(SEPARATOR)
}

/// Makes `key` of the parts that `push` appends.
pub fn join_key<P, E>(
    key: &mut CompactString,
    parts: impl IntoIterator<Item = P>,
    mut push: impl FnMut(P, &mut CompactString) -> Result<(), E>,
) -> Result<(), E> {
    key.clear();
    for (index, part) in parts.into_iter().enumerate() {
        if index > 0 {
            key.push(SEPARATOR);
        }
        push(part, key)?;
    }
    Ok(())
}

pub struct KeyedTable {
    parts: usize,
    tally: TallyColumns,
    create: String,
    get: String,
    insert: String,
    update: String,
    scan: String,
    rank: String,
    stored: String,
    delete: String,
    delete_window: String,
    first_label: String,
}

impl KeyedTable {
    pub(super) fn new(layout: &Layout) -> Self {
        let (table, window, tally) =
            (quoted(&layout.keyed), quoted(&layout.window), TallyColumns::new(layout));
        let totals = quoted(&layout.totals);
        let key_columns: Vec<_> = layout.key.iter().map(|name| quoted(name)).collect();
        let (key, key_marks) = (key_columns.join(", "), listed(&key_columns, |_| "?".into()));
        let (values, value_marks) = (tally.names.join(", "), listed(&tally.names, |_| "?".into()));
        let one_row = format!("{window} = ? AND ({key}) = ({key_marks})");
        let (count, first) = (&tally.names[0], tally.names.get(1));
        let size = match layout.aggregates.first().zip(first) {
            None => format!("sum({count})"),
            Some((Aggregate::Sum, first)) => format!("sum(CAST({first} AS REAL))"),
            Some((Aggregate::Min, first)) => format!("min(CAST({first} AS REAL))"),
            Some((Aggregate::Max, first)) => format!("max(CAST({first} AS REAL))"),
            Some((Aggregate::Avg, first)) => format!("sum(CAST({first} AS REAL) * {count}) / sum({count})"),
        };
        Self {
            // No index by key: a look-up is one point read for each window, and an index would double each save.
            create: format!(
                "CREATE TABLE {table} ({window} TEXT NOT NULL, {}, {}, weir_version INTEGER NOT NULL,
                     PRIMARY KEY ({window}, {key})) WITHOUT ROWID",
                listed(&key_columns, |column| format!("{column} TEXT NOT NULL")),
                tally.declarations()
            ),
            get: format!("SELECT {values} FROM {table} WHERE {one_row}"),
            // These two take the same parameters in the same order.
            insert: format!(
                "INSERT INTO {table} (weir_version, {values}, {window}, {key}) VALUES (?, {value_marks}, ?, {key_marks})"
            ),
            update: format!(
                "UPDATE {table} SET (weir_version, {values}) = (?, {value_marks}) WHERE {one_row}"
            ),
            scan: format!(
                "SELECT {key}, {values} FROM {table}
                 WHERE weir_version > ? AND {window} = ? AND ({key}) >= ({key_marks}) ORDER BY {key}"
            ),
            rank: format!(
                "SELECT {key} FROM {table} WHERE {window} IN (SELECT {window} FROM {totals} WHERE weir_start >= ? AND weir_start < ?)
                 GROUP BY {key} ORDER BY {size} DESC, {key} LIMIT ?"
            ),
            stored: format!(
                "SELECT {key}, {} FROM {table} WHERE {window} = ? AND ({key}) >= ({key_marks}) ORDER BY {key} LIMIT ?",
                listed(&tally.names, as_text)
            ),
            delete: format!("DELETE FROM {table} WHERE {one_row}"),
            delete_window: format!("DELETE FROM {table} WHERE {window} = ?"),
            first_label: format!("SELECT min({window}) FROM {table} WHERE {window} >= ?"),
            parts: key_columns.len(),
            tally,
        }
    }

    pub(super) fn create(&self, tx: &Tx<'_>) -> Result<()> {
        Ok(tx.0.execute_batch(&self.create)?)
    }

    pub fn get(&self, tx: &Tx<'_>, label: &str, key: &str) -> Result<Option<Tally>> {
        self.get_with(&mut *tx.0.prepare_cached(&self.get)?, label, key)
    }

    fn get_with(&self, get: &mut Statement<'_>, label: &str, key: &str) -> Result<Option<Tally>> {
        self.bind_row(get, 1, label, key)?;
        Ok(get.raw_query().next()?.map(|row| self.tally.read(row, 0)).transpose()?)
    }

    /// Merges tallies into a window's rows, fastest in key order, and returns how many of the keys were new.
    /// The merging is done here and not in SQL, whose arithmetic on decimals is floating-point.
    pub fn add<'a>(
        &self,
        tx: &Tx<'_>,
        label: &str,
        window_has_rows: bool,
        rows: impl Iterator<Item = (&'a str, &'a Tally)>,
        version: Version,
    ) -> Result<u64> {
        let prepare = |sql| tx.0.prepare_cached(sql);
        let (mut get, mut insert, mut update) =
            (prepare(&self.get)?, prepare(&self.insert)?, prepare(&self.update)?);
        let mut new_keys = 0;
        for (key, added) in rows {
            let mut stored = if window_has_rows { self.get_with(&mut get, label, key)? } else { None };
            let (write, tally) = match &mut stored {
                Some(stored) => {
                    stored.merge(added, &self.tally.aggregates);
                    (&mut update, &*stored)
                }
                None => {
                    new_keys += 1;
                    (&mut insert, added)
                }
            };
            write.raw_bind_parameter(1, version)?;
            let next = self.tally.bind(write, 2, tally)?;
            self.bind_row(write, next, label, key)?;
            write.raw_execute()?;
        }
        Ok(new_keys)
    }

    /// Visits, in key order and starting at `from`, a window's rows that have changed since `version`.
    pub fn scan(
        &self,
        tx: &Tx<'_>,
        label: &str,
        from: &str,
        version: Version,
        mut visit: impl FnMut(&str, &Tally) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let mut scan = tx.0.prepare_cached(&self.scan)?;
        scan.raw_bind_parameter(1, version)?;
        self.bind_row(&mut scan, 2, label, from)?;
        let mut rows = scan.raw_query();
        while let Some(row) = rows.next()? {
            if visit(&self.read_key(row)?, &self.tally.read(row, self.parts)?)?.is_break() {
                break;
            }
        }
        Ok(())
    }

    /// Up to `most` of a window's rows as they stand, in key order and starting at `from`.
    pub fn stored(
        &self,
        tx: &Tx<'_>,
        label: &str,
        from: &str,
        most: usize,
    ) -> Result<Vec<(CompactString, Texts)>> {
        let mut stored = tx.0.prepare_cached(&self.stored)?;
        self.bind_row(&mut stored, 1, label, from)?;
        stored.raw_bind_parameter(self.parts + 2, most)?;
        let rows = stored.raw_query().mapped(|row| Ok((self.read_key(row)?, read_texts(row, self.parts)?)));
        Ok(rows.collect::<Result<_, _>>()?)
    }

    pub fn delete(&self, tx: &Tx<'_>, label: &str, key: &str) -> Result<()> {
        let mut delete = tx.0.prepare_cached(&self.delete)?;
        self.bind_row(&mut delete, 1, label, key)?;
        Ok(delete.raw_execute().map(drop)?)
    }

    /// Returns how many rows it had.
    pub fn delete_window(&self, tx: &Tx<'_>, label: &str) -> Result<usize> {
        tx.execute(&self.delete_window, [label])
    }

    /// Of the first window from this one on that has rows.
    pub fn first_label(&self, tx: &Tx<'_>, from: &str) -> Result<Option<String>> {
        tx.one(&self.first_label, [from], |row| row.get(0))
    }

    /// The keys that are largest over the windows that start in the range, as far as floating point can tell.
    pub fn rank(&self, tx: &Tx<'_>, starts: Range<Time>, most: usize) -> Result<Vec<CompactString>> {
        tx.all(&self.rank, (starts.start, starts.end, most), |row| self.read_key(row))
    }

    fn bind_row(&self, statement: &mut Statement<'_>, first: usize, label: &str, key: &str) -> Result<()> {
        statement.raw_bind_parameter(first, label)?;
        // Padded, so that the empty string stands for the first key of any width.
        for (part, index) in split_key(key).chain(std::iter::repeat("")).zip(first + 1..=first + self.parts) {
            statement.raw_bind_parameter(index, part)?;
        }
        Ok(())
    }

    fn read_key(&self, row: &Row<'_>) -> rusqlite::Result<CompactString> {
        let mut key = CompactString::default();
        join_key(&mut key, 0..self.parts, |column, key| {
            row.get_ref(column)?.as_str().map(|part| key.push_str(part)).map_err(rusqlite::Error::from)
        })?;
        Ok(key)
    }
}
