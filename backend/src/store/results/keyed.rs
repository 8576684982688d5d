//! The table with one row for each window and key.

use std::ops::Range;

use anyhow::Result;
use compact_str::CompactString;

use super::{Layout, TallyColumns, Texts, listed, quoted, read_texts};
use crate::record::{Aggregate, Tally, Time};
use crate::store::Tx;
use crate::store::pipelines::Version;
use crate::store::sql::{Adding, Conflict, Dialect, Encode, Insert, Inserter, LookUp, Params, Row, Value};

/// Rows that are held in memory at a time.
const PAGE: usize = 4096;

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
    table: String,
    parts: usize,
    tally: TallyColumns,
    pub(super) create: String,
    /// The window and the key's parts.
    primary: String,
    written: String,
    selected: String,
    scan: String,
    rank: String,
    stored: String,
    delete: String,
    delete_window: String,
    first_label: String,
    last_label: String,
}

impl KeyedTable {
    pub(super) fn new(dialect: Dialect, layout: &Layout) -> Self {
        let (table, window, totals) = (quoted(&layout.keyed), quoted(&layout.window), quoted(&layout.totals));
        let tally = TallyColumns::new(dialect, layout);
        let key_columns: Vec<_> = layout.key.iter().map(|name| quoted(name)).collect();
        let (key, parts) = (key_columns.join(", "), key_columns.len());
        let key_type = if parts <= 2 { "{name}" } else { "{name in bytes}" };
        let (count, first) = (&tally.results[0], tally.results.get(1).map(|first| dialect.as_number(first)));
        let size = match layout.aggregates.first().zip(first) {
            None => format!("sum({count})"),
            Some((Aggregate::Sum, first)) => format!("sum({first})"),
            Some((Aggregate::Min, first)) => format!("min({first})"),
            Some((Aggregate::Max, first)) => format!("max({first})"),
            Some((Aggregate::Avg, first)) => format!("sum({first} * {count}) / nullif(sum({count}), 0)"),
        };
        let selected = format!("{key}, {}", tally.selected);
        let page = format!(
            "FROM {table} WHERE {window} = ?3 AND {} AND weir_version > ?1 ORDER BY {key} LIMIT ?2",
            dialect.at_least(&key_columns, 4)
        );
        Self {
            // No index by key: a look-up is one point read for each window, and an index would double each save.
            create: format!(
                "CREATE TABLE IF NOT EXISTS {table} ({window} {{label}} NOT NULL, {}, {}, weir_version {{integer}} NOT NULL,
                     {}PRIMARY KEY ({window}, {key})) {{clustered}}",
                listed(&key_columns, |column| format!("{column} {key_type} NOT NULL")),
                tally.declarations,
                tally.scale_declarations
            ),
            primary: format!("{window}, {key}"),
            written: format!("{}, weir_version", tally.written),
            scan: format!("SELECT {selected} {page}"),
            stored: format!("SELECT {key}, {} {page}", tally.as_they_stand(dialect)),
            rank: format!(
                "SELECT {key} FROM {table} WHERE {} GROUP BY {key} ORDER BY {size} DESC, {key} LIMIT ?",
                dialect.among(&window, &format!("SELECT {window} FROM {totals} WHERE weir_start >= ? AND weir_start < ?"))
            ),
            delete: format!("DELETE FROM {table} WHERE {window} = ? AND {}", key_columns.join(" = ? AND ") + " = ?"),
            delete_window: format!("DELETE FROM {table} WHERE {window} = ?"),
            first_label: format!("SELECT min({window}) FROM {table} WHERE {window} >= ?"),
            last_label: format!("SELECT max({window}) FROM {table}"),
            selected,
            table,
            parts,
            tally,
        }
    }

    /// Visits the key and the tally of each of these rows, given by window and key, that exists.
    pub fn look_up<'a>(
        &self,
        tx: &Tx<'_>,
        rows: impl Iterator<Item = (&'a str, &'a str)>,
        mut visit: impl FnMut(&str, Tally),
    ) -> Result<()> {
        let look_up = LookUp { table: &self.table, key: &self.primary, columns: &self.selected };
        let keys =
            rows.map(|(label, key)| Adding(move |values: &mut _| self.write_place(label, key, values)));
        tx.look_up(look_up, keys, |row| {
            visit(&self.read_key(row)?, self.tally.read(row, self.parts)?);
            Ok(())
        })
    }

    /// For rows that are to be stamped with `version`.
    pub fn writer<'a>(&'a self, tx: &'a Tx<'a>, version: Version) -> KeyedWriter<'a> {
        let inserter = |conflict| {
            tx.inserter(Insert { table: &self.table, key: &self.primary, rest: &self.written, conflict })
        };
        KeyedWriter {
            table: self,
            tx,
            version,
            new: inserter(Conflict::Fail),
            any: inserter(Conflict::Replace),
            last_label: None,
        }
    }

    /// Visits, in key order and starting at `from`, up to `most` of a window's rows that have changed since `version`.
    pub fn scan(
        &self,
        tx: &Tx<'_>,
        label: &str,
        from: &str,
        version: Version,
        mut most: usize,
        mut visit: impl FnMut(&str, &Tally) -> Result<()>,
    ) -> Result<()> {
        let mut next = Some(CompactString::from(from));
        while let Some(from) = next.take().filter(|_| most > 0) {
            let mut left = most.min(PAGE);
            most -= left;
            // One row more than is visited, which tells where the next page begins.
            tx.each(&self.scan, self.page(version, left + 1, label, &from), |row| {
                let key = self.read_key(row)?;
                match left.checked_sub(1) {
                    Some(fewer) => left = visit(&key, &self.tally.read(row, self.parts)?).map(|()| fewer)?,
                    None => next = Some(key),
                }
                Ok(())
            })?;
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
        tx.all(&self.stored, self.page(Version(i64::MIN), most, label, from), |row| {
            Ok((self.read_key(row)?, read_texts(row, self.parts)?))
        })
    }

    pub fn delete(&self, tx: &Tx<'_>, label: &str, key: &str) -> Result<()> {
        tx.execute(&self.delete, Adding(|values: &mut _| self.write_place(label, key, values))).map(drop)
    }

    /// Returns how many rows it had.
    pub fn delete_window(&self, tx: &Tx<'_>, label: &str) -> Result<u64> {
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

    fn page(&self, since: Version, most: usize, label: &str, from: &str) -> impl Params {
        Adding(move |values: &mut _| {
            (since, most).add_to(values);
            self.write_place(label, from, values);
        })
    }

    fn write_place(&self, label: &str, key: &str, values: &mut Vec<Value>) {
        values.push(label.encode());
        // Padded, so that the empty string stands for the first key of any width.
        values.extend(split_key(key).chain(std::iter::repeat("")).take(self.parts).map(str::encode));
    }

    fn read_key(&self, row: &Row<'_>) -> Result<CompactString> {
        let mut key = CompactString::default();
        join_key(&mut key, 0..self.parts, |column, key| {
            row.get(column).map(|part: CompactString| key.push_str(&part))
        })?;
        Ok(key)
    }
}

/// Its rows are all in the table only after [`Self::finish`]. It takes each window and key once.
pub struct KeyedWriter<'a> {
    table: &'a KeyedTable,
    tx: &'a Tx<'a>,
    version: Version,
    /// For rows that are known not to exist, which spares the database a search.
    new: Inserter<'a>,
    any: Inserter<'a>,
    /// Of the table's last window, once that has been asked.
    last_label: Option<String>,
}

impl KeyedWriter<'_> {
    pub fn put(&mut self, label: &str, key: &str, tally: &Tally) -> Result<()> {
        self.write(label, key, tally, false)
    }

    fn write(&mut self, label: &str, key: &str, tally: &Tally, is_new: bool) -> Result<()> {
        (if is_new { &mut self.new } else { &mut self.any }).push(Adding(|values: &mut _| {
            self.table.write_place(label, key, values);
            self.table.tally.write(tally, values);
            [self.version].add_to(values);
        }))
    }

    fn is_past_the_end(&mut self, label: &str) -> Result<bool> {
        let last = match &self.last_label {
            Some(last) => last,
            None => self.last_label.insert(
                self.tx.one(&self.table.last_label, (), |row| row.get::<Option<_>>(0))?.unwrap_or_default(),
            ),
        };
        Ok(label > last.as_str())
    }

    /// Merges tallies, which are in key order, into a window's rows, and returns how many of the keys were new.
    /// The merging is done here and not in SQL, so that it is the same on every database.
    pub fn add(
        &mut self,
        label: &str,
        window_has_rows: bool,
        rows: impl Iterator<Item = (CompactString, Tally)>,
    ) -> Result<u64> {
        // A window that is said to have no rows may have some that were put there by hand.
        let (mut new_keys, is_certain) = (0, window_has_rows || self.is_past_the_end(label)?);
        let mut left = rows.peekable();
        while left.peek().is_some() {
            // They lie all over a large table. In a loop that does nothing else, the waits for memory overlap.
            let rows: Vec<_> = left.by_ref().take(PAGE).collect();
            let mut stored = vec![None; if window_has_rows { rows.len() } else { 0 }];
            self.table.look_up(
                self.tx,
                rows[..stored.len()].iter().map(|(key, _)| (label, key.as_str())),
                |key, tally| {
                    if let Ok(at) = rows.binary_search_by_key(&key, |(key, _)| key.as_str()) {
                        stored[at] = Some(tally);
                    }
                },
            )?;
            for (at, (key, added)) in rows.iter().enumerate() {
                let mut merged = stored.get_mut(at).and_then(Option::as_mut);
                merged.iter_mut().for_each(|stored| stored.merge(added, &self.table.tally.aggregates));
                new_keys += u64::from(merged.is_none());
                self.write(label, key, merged.as_deref().unwrap_or(added), is_certain && merged.is_none())?;
            }
        }
        Ok(new_keys)
    }

    pub fn finish(mut self) -> Result<()> {
        self.new.finish().and_then(|()| self.any.finish())
    }
}
