//! What a definition makes of its topic's newest records, before it is saved.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::Value;
use weir_shared::pipeline::{Definition, FieldKind, PipelinePreview, SampledField};

use super::fold::Fold;
use super::hints::{AHEAD, Future, hints};
use super::start::Start;
use super::{Plan, query};
use crate::kafka::{Mix, Range, Scan};
use crate::record::{Decimal, Offset, Time};
use crate::selection::Selection;
use crate::store::sources::Lane;
use crate::work::Context;

const SAMPLE_OFFSETS: i64 = 50_000;
const LOOK_WITHIN: Duration = Duration::from_secs(3);
const RECORDS_FOR_FIELDS: usize = 300;
const FIELDS_MAX: usize = 300;
const EXAMPLE_CHARS_MAX: usize = 60;
const WINDOWS_SHOWN: usize = 120;
const REJECTS_SHOWN: usize = 5;

pub fn preview(context: &Context, definition: &Definition) -> Result<PipelinePreview> {
    let (kafka, plan) = (&context.kafka, Plan::checked(definition)?);
    let start = Start::resolve(context, &plan)?;
    let (selection, whole) = (
        Selection::new(start.span, plan.filter.as_deref())?,
        Range::whole(kafka, &kafka.topic(&plan.topic)?)?,
    );
    // The same share of each partition, which is about the same stretch of time.
    let share = (SAMPLE_OFFSETS as f64 / start.range.offsets().max(1) as f64).min(1.0);
    let mut sample = start.range.clone();
    for left in sample.partitions.values_mut() {
        left.start = Offset(left.end.0 - (left.start.until(left.end) as f64 * share).ceil() as i64);
    }

    let now = Time::now();
    let lanes: Vec<_> = sample
        .starts()
        .into_iter()
        .map(|(partition, next)| Lane { partition, next, clock: None, clock_moved_at: now })
        .collect();
    let (mut fold, mut fields, mut sampled, started) =
        (Fold::new(&plan, &lanes), Fields::default(), 0, Instant::now());
    Scan::open(kafka, "weir-pipeline-preview", sample, Mix::Even)?.run(
        |scan| !scan.is_blocked() && started.elapsed() < LOOK_WITHIN,
        |message| {
            sampled += 1;
            // Now and then later too, since the first may all be of one partition.
            if sampled <= RECORDS_FOR_FIELDS || sampled % 97 == 0 {
                fields.add_record(message.record.value);
            }
            fold.offer(&selection, message, now);
        },
    )?;

    let deltas = fold.take();
    let mut future = Future::default();
    let mut windows = Vec::new();
    for (&start, delta) in &deltas.windows {
        let tally = delta.rows.total(&plan.layout.aggregates);
        match start > now + AHEAD {
            true => (future.ahead, future.by) = (future.ahead + tally.count, Some(start - now)),
            false => future.recent += tally.count,
        }
        let keys = if plan.key.is_empty() { 0 } else { delta.rows.len() as u64 };
        windows.push(weir_shared::pipeline::Window {
            closed: true,
            keys,
            ..query::window(&plan, start, &tally)
        });
    }
    let rejects: Vec<_> =
        deltas.rejects.iter().rev().take(REJECTS_SHOWN).map(|reject| reject.seen(now)).collect();
    Ok(PipelinePreview {
        topic_offsets: whole.offsets(),
        offsets_to_read: start.range.offsets(),
        sampled: sampled as u64,
        records: deltas.counts.records,
        rejected: deltas.counts.rejected,
        hints: hints(&plan, deltas.counts, rejects.first().map(|reject| reject.reason.as_str()), future),
        fields: fields.listed(),
        window_seconds: plan.window_seconds(),
        windows: windows.split_off(windows.len().saturating_sub(WINDOWS_SHOWN)),
        rejects,
    })
}

/// The values that each field has been seen with, by its path.
#[derive(Default)]
struct Fields(BTreeMap<String, BTreeSet<String>>);

impl Fields {
    fn add_record(&mut self, value: Option<&[u8]>) {
        let json = value.unwrap_or_default();
        if let Ok(object @ Value::Object(_)) =
            serde_json::from_slice(json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json))
        {
            self.add(String::new(), object);
        }
    }

    fn add(&mut self, path: String, value: Value) {
        let text = match value {
            Value::Object(members) => {
                // A path cannot name a member that has a dot.
                for (name, member) in
                    members.into_iter().filter(|(name, _)| !name.is_empty() && !name.contains('.'))
                {
                    self.add(if path.is_empty() { name } else { format!("{path}.{name}") }, member);
                }
                return;
            }
            Value::Null | Value::Array(_) => return,
            Value::String(text) => text.chars().take(EXAMPLE_CHARS_MAX).collect(),
            other => other.to_string(),
        };
        if self.0.len() < FIELDS_MAX || self.0.contains_key(&path) {
            self.0.entry(path).or_default().insert(text);
        }
    }

    fn listed(self) -> Vec<SampledField> {
        let field = |(path, values): (String, BTreeSet<String>)| {
            let most = |is: fn(&[u8]) -> bool| {
                2 * values.iter().filter(|value| is(value.trim().as_bytes())).count() > values.len()
            };
            let kind =
                match (most(|text| Time::parse(text).is_ok()), most(|text| Decimal::parse(text).is_ok())) {
                    (true, true) => FieldKind::Epoch,
                    (true, false) => FieldKind::Time,
                    (false, true) => FieldKind::Number,
                    (false, false) => FieldKind::Text,
                };
            SampledField {
                path,
                kind,
                distinct: values.len(),
                example: values.into_iter().next_back().unwrap_or_default(),
            }
        };
        self.0.into_iter().map(field).collect()
    }
}
