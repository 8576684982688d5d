//! A pipeline's two result tables: totals by window, and rows by window and key.
//!
//! Their names and columns are the user's, so the SQL is put together once for each pipeline. Weir's own
//! columns follow the user's and begin with `weir_`.

mod keyed;
mod totals;

use anyhow::Result;
use compact_str::{CompactString, ToCompactString};
pub use keyed::{KeyedTable, join_key, split_key};
use rusqlite::{Row, Statement};
use smallvec::SmallVec;
pub use totals::{StoredWindow, TotalsTable, WindowRow};

use super::Tx;
use crate::record::{Aggregate, Decimal, Tally};

/// The names in a pipeline's tables. Each has been checked to be a plain identifier.
#[derive(Clone, Debug, PartialEq)]
pub struct Layout {
    pub totals: String,
    pub keyed: String,
    pub window: String,
    /// Empty if the pipeline has no key, and so no keyed table.
    pub key: Vec<String>,
    pub count: String,
    pub keys: String,
    pub measures: Vec<String>,
    /// One for each measure.
    pub aggregates: Vec<Aggregate>,
}

impl Layout {
    pub fn columns(&self) -> impl Iterator<Item = &String> {
        [&self.window, &self.count, &self.keys].into_iter().chain(&self.key).chain(&self.measures)
    }

    pub fn tables(&self) -> impl Iterator<Item = &String> {
        [&self.totals].into_iter().chain((!self.key.is_empty()).then_some(&self.keyed))
    }
}

/// A row's values as they stand, in the order of [`Tables::columns`]. Edited by hand, they need not be numbers.
pub type Texts = SmallVec<[CompactString; 3]>;

pub struct Tables {
    pub totals: TotalsTable,
    pub keyed: Option<KeyedTable>,
    names: Vec<String>,
    tally: TallyColumns,
    keys: String,
}

impl Tables {
    pub fn new(layout: &Layout) -> Self {
        Self {
            totals: TotalsTable::new(layout),
            keyed: (!layout.key.is_empty()).then(|| KeyedTable::new(layout)),
            tally: TallyColumns::new(layout),
            keys: layout.keys.clone(),
            names: layout.tables().cloned().collect(),
        }
    }

    /// The columns that hold results. Only the totals have the last one.
    pub fn columns(&self) -> impl Iterator<Item = &str> {
        self.tally.names.iter().map(|name| name.trim_matches('"')).chain([self.keys.as_str()])
    }

    /// What a keyed row with this tally holds.
    pub fn texts(&self, tally: &Tally) -> Texts {
        let values = self.tally.values(tally).map(|value| value.to_compact_string());
        [tally.count.to_compact_string()].into_iter().chain(values).collect()
    }

    pub fn drop(&self, tx: &Tx<'_>) -> Result<()> {
        self.names.iter().try_for_each(|table| {
            Ok(tx.0.execute_batch(&format!("DROP TABLE IF EXISTS {}", quoted(table)))?)
        })
    }

    pub fn create(&self, tx: &Tx<'_>) -> Result<()> {
        self.totals.create(tx)?;
        self.keyed.iter().try_for_each(|keyed| keyed.create(tx))
    }
}

pub fn table_exists(tx: &Tx<'_>, name: &str) -> Result<bool> {
    tx.one("SELECT count(*) > 0 FROM sqlite_schema WHERE name = ? COLLATE NOCASE", [name], |row| row.get(0))
}

fn quoted(name: &str) -> String {
    format!("\"{name}\"")
}

/// `first, second, …`, each column put through `each`.
fn listed(columns: &[String], each: impl Fn(&str) -> String) -> String {
    columns.iter().map(|column| each(column)).collect::<Vec<_>>().join(", ")
}

fn as_text(column: &str) -> String {
    format!("CAST({column} AS TEXT)")
}

/// The row from column `first` on.
fn read_texts(row: &Row<'_>, first: usize) -> rusqlite::Result<Texts> {
    (first..row.as_ref().column_count())
        .map(|column| Ok(CompactString::from_utf8_lossy(row.get_ref(column)?.as_bytes()?)))
        .collect()
}

/// The columns that hold a [`Tally`]: the count, each measure as people read it, and the sum behind each mean.
#[derive(Clone)]
struct TallyColumns {
    names: Vec<String>,
    aggregates: Vec<Aggregate>,
}

impl TallyColumns {
    fn new(layout: &Layout) -> Self {
        let mut names = vec![quoted(&layout.count)];
        for (name, &aggregate) in layout.measures.iter().zip(&layout.aggregates) {
            names.push(quoted(name));
            names.extend((aggregate == Aggregate::Avg).then(|| quoted(&format!("weir_sum_{name}"))));
        }
        Self { names, aggregates: layout.aggregates.clone() }
    }

    fn declarations(&self) -> String {
        let count = &self.names[0];
        listed(&self.names, |name| {
            format!("{name} {} NOT NULL", if name == count { "INTEGER" } else { "TEXT" })
        })
    }

    /// What follows the count.
    fn values(&self, tally: &Tally) -> impl Iterator<Item = Decimal> {
        tally.values.iter().zip(&self.aggregates).flat_map(|(&kept, &aggregate)| {
            [aggregate.result(kept, tally.count)]
                .into_iter()
                .chain((aggregate == Aggregate::Avg).then_some(kept))
        })
    }

    /// Binds from parameter `first` on, and returns the next free parameter.
    fn bind(&self, statement: &mut Statement<'_>, first: usize, tally: &Tally) -> rusqlite::Result<usize> {
        statement.raw_bind_parameter(first, tally.count)?;
        self.values(tally)
            .zip(first + 1..)
            .try_for_each(|(value, index)| statement.raw_bind_parameter(index, value))?;
        Ok(first + self.names.len())
    }

    fn read(&self, row: &Row<'_>, first: usize) -> rusqlite::Result<Tally> {
        let mut column = first;
        let values = self.aggregates.iter().map(|&aggregate| {
            column += if aggregate == Aggregate::Avg { 2 } else { 1 };
            row.get(column)
        });
        Ok(Tally { count: row.get(first)?, values: values.collect::<Result<_, _>>()? })
    }
}
