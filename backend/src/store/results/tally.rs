//! The columns that hold a [`Tally`], which both tables have.

use anyhow::Result;

use super::{Layout, listed, quoted};
use crate::record::{Aggregate, Decimal, Tally};
use crate::store::sql::{Dialect, Encode, Row, Value};

pub struct TallyColumns {
    /// The count, each measure as people read it, and the sum behind each mean.
    pub results: Vec<String>,
    /// On MySQL, which pads every amount to its column's decimals: how many each measure has.
    scales: Vec<String>,
    pub aggregates: Vec<Aggregate>,
    pub declarations: String,
    /// Each with a comma after it. They go with Weir's other columns.
    pub scale_declarations: String,
    /// What [`Self::write`] gives values for.
    pub written: String,
    /// What [`Self::read`] takes.
    pub selected: String,
}

impl TallyColumns {
    pub fn new(dialect: Dialect, layout: &Layout) -> Self {
        let count = quoted(&layout.count);
        let (mut typed, mut selected, mut scales) =
            (vec![(count.clone(), "{integer}")], vec![count], Vec::new());
        for (name, &aggregate) in layout.measures.iter().zip(&layout.aggregates) {
            let mut kept = quoted(name);
            if aggregate == Aggregate::Avg {
                typed.push((std::mem::replace(&mut kept, quoted(&format!("weir_sum_{name}"))), "{mean}"));
            }
            selected.push(dialect.as_text(&kept));
            typed.push((kept, "{amount}"));
            scales.extend(dialect.is_mysql().then(|| quoted(&format!("weir_scale_{name}"))));
        }
        let declarations = typed.iter().map(|(name, kind)| format!("{name} {kind} NOT NULL"));
        let results: Vec<_> = typed.iter().map(|(name, _)| name.clone()).collect();
        Self {
            declarations: declarations.collect::<Vec<_>>().join(", "),
            scale_declarations: scales
                .iter()
                .map(|name| format!("{name} TINYINT NOT NULL DEFAULT 0, "))
                .collect(),
            written: [&results[..], &scales].concat().join(", "),
            selected: [&selected[..], &scales].concat().join(", "),
            aggregates: layout.aggregates.clone(),
            results,
            scales,
        }
    }

    /// The results as text, whatever has been done to them.
    pub fn as_they_stand(&self, dialect: Dialect) -> String {
        listed(&self.results, |column| dialect.as_text(column))
    }

    /// The results that follow the count.
    pub fn amounts(&self, tally: &Tally) -> impl Iterator<Item = Decimal> {
        tally.values.iter().zip(&self.aggregates).flat_map(|(&kept, &aggregate)| {
            [aggregate.result(kept, tally.count)]
                .into_iter()
                .chain((aggregate == Aggregate::Avg).then_some(kept))
        })
    }

    pub fn write(&self, tally: &Tally, values: &mut Vec<Value>) {
        values.push(tally.count.encode());
        values.extend(self.amounts(tally).map(|amount| amount.encode()));
        values.extend(tally.values.iter().take(self.scales.len()).map(|kept| kept.decimals().encode()));
    }

    pub fn read(&self, row: &Row<'_>, first: usize) -> Result<Tally> {
        let measures = self.aggregates.len();
        let values = (first + 1..=first + measures).map(|column| {
            let kept: Decimal = row.get(column)?;
            Ok(if self.scales.is_empty() {
                kept
            } else {
                kept.normalized().padded(row.get(column + measures)?)
            })
        });
        Ok(Tally { count: row.get(first)?, values: values.collect::<Result<_>>()? })
    }
}
