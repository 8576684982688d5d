//! A pipeline's results as CSV, under the names of its tables' columns. Pure.

use anyhow::Result;
use weir_shared::pipeline::{Measures, Row, Window};

use super::Plan;
use crate::view::inert;

pub fn windows(plan: &Plan, windows: &[Window], with_header: bool, text: &mut Vec<u8>) -> Result<()> {
    let (layout, mut csv) = (&plan.layout, csv::Writer::from_writer(text));
    let has_keys = !plan.key.is_empty();
    if with_header {
        let names = [&layout.window, &layout.count]
            .into_iter()
            .chain(&layout.measures)
            .chain(has_keys.then_some(&layout.keys));
        csv.write_record(names.map(String::as_str).chain(["weir_late", "weir_closed", "weir_incomplete"]))?;
    }
    for window in windows {
        let first = [plan.windowing.label(window.start.into()), window.count.to_string()];
        let last = [window.late.to_string(), window.closed.to_string(), window.incomplete.to_string()];
        csv.write_record(
            first
                .into_iter()
                .chain(measures(plan, &window.measures))
                .chain(has_keys.then(|| window.keys.to_string()))
                .chain(last),
        )?;
    }
    Ok(csv.flush()?)
}

pub fn rows(plan: &Plan, rows: &[Row], with_header: bool, text: &mut Vec<u8>) -> Result<()> {
    let (layout, mut csv) = (&plan.layout, csv::Writer::from_writer(text));
    if with_header {
        csv.write_record(
            [&layout.window].into_iter().chain(&layout.key).chain([&layout.count]).chain(&layout.measures),
        )?;
    }
    for rows in rows.chunk_by(|one, next| one.start == next.start) {
        let label = plan.windowing.label(rows[0].start.into());
        for row in rows {
            csv.write_field(&label)?;
            row.key.as_slice().iter().try_for_each(|part| csv.write_field(inert(part).as_bytes()))?;
            csv.write_record([row.count.to_string()].into_iter().chain(measures(plan, &row.measures)))?;
        }
    }
    Ok(csv.flush()?)
}

fn measures(plan: &Plan, measures: &Measures) -> impl Iterator<Item = String> {
    plan.layout.measures.iter().map(|name| measures.get(name).cloned().unwrap_or_default())
}
