//! A pipeline's two result tables: totals by window, and rows by window and key.
//!
//! Their names and columns are the user's, so the SQL is put together once for each pipeline. Weir's own
//! columns follow the user's and begin with `weir_`.

mod keyed;
mod totals;

use anyhow::Result;
pub use keyed::{KeyedTable, join_key, split_key};
use rusqlite::{Row, Statement};
pub use totals::{TotalsTable, WindowRow};

use super::Tx;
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

pub struct Tables {
    pub totals: TotalsTable,
    pub keyed: Option<KeyedTable>,
}

impl Tables {
    pub fn new(layout: &Layout) -> Self {
        Self {
            totals: TotalsTable::new(layout),
            keyed: (!layout.key.is_empty()).then(|| KeyedTable::new(layout)),
        }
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

    /// Binds from parameter `first` on, and returns the next free parameter.
    fn bind(&self, statement: &mut Statement<'_>, first: usize, tally: &Tally) -> rusqlite::Result<usize> {
        statement.raw_bind_parameter(first, tally.count)?;
        let mut next = first + 1;
        for (&kept, &aggregate) in tally.values.iter().zip(&self.aggregates) {
            let sum = (aggregate == Aggregate::Avg).then_some(kept);
            for value in [aggregate.result(kept, tally.count)].into_iter().chain(sum) {
                statement.raw_bind_parameter(next, value)?;
                next += 1;
            }
        }
        Ok(next)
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
