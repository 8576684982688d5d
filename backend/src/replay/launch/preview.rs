//! What a replay would do, from a short look at its range and at those who read its targets.

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::Result;
use weir_shared::console::RecordView;
use weir_shared::replay::{Destination, Downstream, FailureKind, PartitionRange, Preview, Timestamps};

use super::{Draft, LOOKER, repeat_of_new};
use crate::kafka::{Edge, Group, Kafka, Limits, Message, Mix, Scan};
use crate::record::Time;
use crate::replay::plan::Outlet;
use crate::replay::target::{Copier, failure};
use crate::selection::Choice;
use crate::work::Context;

const LOOK_WITHIN: Duration = Duration::from_millis(1500);
/// A distant cluster may take longer than that to give its first record.
const FIRST_RECORD_WITHIN: Duration = Duration::from_secs(10);
const SAMPLES: usize = 10;
const SHOWN_BYTES_MAX: usize = 2000;

/// What the part of the range that was read holds.
#[derive(Default)]
struct Survey {
    scanned: u64,
    matched: u64,
    unevaluable: u64,
    refused: u64,
    failures: Vec<weir_shared::replay::Failure>,
    samples: Vec<RecordView>,
    /// For each outlet: its records, and the oldest timestamp among them.
    routed: Vec<(u64, Option<Time>)>,
}

pub fn preview(context: &Context, draft: &Draft) -> Result<Preview> {
    let (kafka, Draft { request, range, plan, .. }) = (&*context.kafka, draft);
    let (selection, copier) =
        (draft.selection()?, Copier::new(kafka, LOOKER, &range.topic, &request.target, plan)?);
    let mut survey = Survey { routed: vec![(0, None); plan.outlets.len()], ..Survey::default() };
    // Evenly, so that the part which is read stands for the whole.
    let (mut scan, started, now) =
        (Scan::open(kafka, LOOKER, range.clone(), Mix::Even)?, Instant::now(), Time::now());
    let (mut first_at, most) = (None, request.max_records.map_or(u64::MAX, |max| max.get()));
    let has_enough = Cell::new(false);
    scan.run(
        |scan| {
            first_at = first_at.or_else(|| (scan.left() != *range).then(Instant::now));
            !has_enough.get()
                && !scan.is_blocked()
                && first_at.map_or(started.elapsed() < FIRST_RECORD_WITHIN, |at| at.elapsed() < LOOK_WITHIN)
        },
        |message| {
            if !has_enough.get() {
                survey.add(message, selection.choose(message), copier.as_ref(), now);
                has_enough.set(survey.matched == most);
            }
        },
    )?;

    let total = range.offsets();
    let scale = total as f64 / (total - scan.left().offsets()).max(1) as f64;
    let exact = scan.is_done() || has_enough.get();
    let all = match survey.scanned {
        _ if exact => survey.matched,
        0 => total,
        _ => (survey.matched as f64 * scale) as u64,
    };
    let records = all.min(most);
    let scale = if exact { 1.0 } else { scale * (most as f64 / all as f64).min(1.0) };
    let reading = first_at.map_or(0.0, |at| at.elapsed().as_secs_f64() * scale);
    let paced = request.rate.map_or(0.0, |rate| records as f64 / f64::from(rate.get()));

    let mut warnings = draft.warnings.clone();
    warnings.extend(scan.waiting_for().map(|cause| format!("The replay will wait for {cause}.")));
    if let Some(copier) = &copier {
        let source = Limits::of(kafka, &range.topic)?;
        let keeps = copier.timestamps == Timestamps::Keep;
        for (limits, (_, oldest)) in copier.limits.iter().zip(&survey.routed) {
            warnings.extend(limits.warnings(&source, keeps, oldest.map(|oldest| now - oldest)));
        }
    }
    let groups =
        if plan.outlets.is_empty() && request.yield_to.is_none() { Vec::new() } else { kafka.groups()? };
    if let Some(yield_to) =
        request.yield_to.as_ref().filter(|to| !groups.iter().any(|group| group.name == to.group))
    {
        warnings
            .push(format!("There is no group {} to yield to. The replay will wait for it.", yield_to.group));
    }
    let unknown = groups.iter().filter(|group| group.committed.is_none()).count() as u64;
    if unknown > 0 && !plan.outlets.is_empty() {
        let groups = weir_shared::numbers::counted(unknown, "more group");
        warnings.push(format!("Up to {groups} may see the records too; Kafka did not say what they read."));
    }
    let destination = |(outlet, routed): (&Outlet, &(u64, _))| Destination {
        topic: outlet.topic.name.clone(),
        partitions: outlet.topic.partition_count,
        partitioning: outlet.partitioning,
        records: routed.0,
    };
    Ok(Preview {
        topic: range.topic.clone(),
        partitions: range
            .partitions
            .iter()
            .map(|(at, left)| PartitionRange {
                partition: at.0,
                start: left.start.0,
                next: left.start.0,
                end: left.end.0,
            })
            .collect(),
        total_offsets: total,
        records,
        exact,
        scanned_records: survey.scanned,
        unevaluable_records: survey.unevaluable,
        refused_records: survey.refused,
        seconds: paced.max(reading),
        seconds_at_least: paced < reading || request.rate.is_none() || request.yield_to.is_some(),
        destinations: plan.outlets.iter().zip(&survey.routed).map(destination).collect(),
        groups: readers(kafka, &groups, &plan.outlets)?,
        failures: survey.failures,
        samples: survey.samples,
        warnings,
        repeats: repeat_of_new(context, draft)?.map(|repeat| repeat.to_string()),
    })
}

impl Survey {
    fn add(&mut self, message: &Message<'_>, choice: Choice, copier: Option<&Copier>, now: Time) {
        self.scanned += 1;
        let (kind, count, reason) = match choice {
            Choice::Unwanted => return,
            Choice::Unevaluable(reason) => (FailureKind::Unevaluable, &mut self.unevaluable, reason),
            Choice::Wanted => {
                self.matched += 1;
                if self.samples.len() < SAMPLES {
                    self.samples.push(crate::view::view(message, Some(SHOWN_BYTES_MAX)));
                }
                match copier.map(|copier| copier.copy(message, now)) {
                    None => return,
                    Some(Ok(copy)) => {
                        let (records, oldest) = &mut self.routed[copy.outlet];
                        (*records, *oldest) =
                            (*records + 1, oldest.iter().copied().chain(message.record.timestamp).min());
                        return;
                    }
                    Some(Err(reason)) => (FailureKind::Refused, &mut self.refused, reason),
                }
            }
        };
        *count += 1;
        if *count <= SAMPLES as u64 {
            self.failures.push(failure(kind, message.record.partition, message.record.offset, reason));
        }
    }
}

/// The groups that have offsets in one of the topics, or a member that is reading it.
fn readers(kafka: &Kafka, groups: &[Group], outlets: &[Outlet]) -> Result<Vec<Downstream>> {
    let mut readers = Vec::new();
    for Outlet { topic, .. } in outlets {
        let ends = kafka.offsets(topic, Edge::End)?;
        for Group { name, membership, committed } in groups {
            let offsets = committed.as_ref().and_then(|committed| committed.get(&topic.name));
            if offsets.is_some() || membership.reads(&topic.name) {
                let lag = offsets.map(|offsets| {
                    offsets.iter().filter_map(|(at, next)| Some(next.until(*ends.get(at)?))).sum()
                });
                readers.push(Downstream {
                    group: name.clone(),
                    topic: topic.name.clone(),
                    members: membership.members.len(),
                    lag,
                });
            }
        }
    }
    Ok(readers)
}
