//! A pipeline's two result tables: totals by window, and rows by window and key.
//!
//! Their names and columns are the user's, so the SQL is put together once for each pipeline. Weir's own
//! columns follow the user's and begin with `weir_`.

mod keyed;
mod tally;
mod totals;

use anyhow::Result;
use compact_str::{CompactString, ToCompactString};
pub use keyed::{KeyedTable, join_key, split_key};
use smallvec::SmallVec;
use tally::TallyColumns;
pub use totals::{StoredWindow, TotalsTable, WindowRow};

use super::Tx;
use super::sql::Row;
use crate::record::{Aggregate, Tally};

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
    /// For the kind of database that `tx` is on.
    pub fn new(tx: &Tx<'_>, layout: &Layout) -> Self {
        let dialect = tx.dialect();
        Self {
            totals: TotalsTable::new(dialect, layout),
            keyed: (!layout.key.is_empty()).then(|| KeyedTable::new(dialect, layout)),
            tally: TallyColumns::new(dialect, layout),
            keys: layout.keys.clone(),
            names: layout.tables().cloned().collect(),
        }
    }

    /// The columns that hold results. Only the totals have the last one.
    pub fn columns(&self) -> impl Iterator<Item = &str> {
        self.tally.results.iter().map(|name| name.trim_matches('"')).chain([self.keys.as_str()])
    }

    /// What a keyed row with this tally holds.
    pub fn texts(&self, tally: &Tally) -> Texts {
        let amounts = self.tally.amounts(tally).map(|amount| amount.to_compact_string());
        [tally.count.to_compact_string()].into_iter().chain(amounts).collect()
    }

    pub fn drop(&self, tx: &Tx<'_>) -> Result<()> {
        self.names.iter().try_for_each(|table| tx.define(&format!("DROP TABLE IF EXISTS {}", quoted(table))))
    }

    /// Those that are not there.
    pub fn create(&self, tx: &Tx<'_>) -> Result<()> {
        tx.define(&self.totals.create)?;
        self.keyed.iter().try_for_each(|keyed| tx.define(&keyed.create))
    }
}

fn quoted(name: &str) -> String {
    format!("\"{name}\"")
}

/// `first, second, …`, each column put through `each`.
fn listed(columns: &[String], each: impl Fn(&str) -> String) -> String {
    columns.iter().map(|column| each(column)).collect::<Vec<_>>().join(", ")
}

/// The row from column `first` on.
fn read_texts(row: &Row<'_>, first: usize) -> Result<Texts> {
    (first..row.width())
        .map(|column| Ok(CompactString::from_utf8_lossy(row.text(column)?.unwrap_or_default())))
        .collect()
}
