//! Recomputing a pipeline's closed windows from its topic, while the pipeline goes on.
//!
//! The records up to the offsets that were saved at launch are folded into tables of the audit's own, which bounds
//! memory and survives a restart. Those are then compared with the pipeline's. What the pipeline has added to these
//! windows since launch, late records all, is folded in memory first.

mod compare;

use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, ensure};
use compare::Comparison;
pub use compare::Verdict;
use serde::{Deserialize, Serialize};

use super::fold::Fold;
use super::ledger::Ledger;
use super::plan::Plan;
use crate::kafka::{self, Edge, Kafka, Message, Mix, Offsets, Scan, TopicId};
use crate::record::{Millis, Offset, Partition, Time};
use crate::selection::Selection;
use crate::store::Tx;
use crate::store::pipelines::{self, Progress, Version};
use crate::store::replays::audits;
use crate::store::results::Tables;
use crate::store::sources::{self, Lane};
use crate::work::{Context, Halt};

/// About 50,000 rows, which keep the pipeline's own saves waiting for a twentieth of a second.
const SAVE_BYTES: usize = 4 << 20;
const LATE_BYTES_MAX: usize = 64 << 20;
const WINDOWS_PER_STEP: usize = 500;
const ROWS_PER_STEP: u64 = 30_000;
/// At one go. In a repair it holds the pipeline's lock, which a database server takes from an idle writer.
const CATCH_UP_WITHIN: Duration = Duration::from_secs(2);

/// What was fixed at launch. It is stored with the job.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Scope {
    pipeline_id: String,
    /// Of the windows to look at, all closed.
    pub starts: Range<Time>,
    /// The write whose offsets end the recount.
    version: Version,
    /// The oldest offsets that the topic had.
    held_from: Offsets,
    compacted: bool,
}

impl Scope {
    /// Of the closed windows that overlap `times`, with the part of the topic that their records lie in.
    /// `None` if there is no such pipeline, or it has yet to see its topic.
    pub fn locate(
        context: &Context,
        pipeline: &str,
        times: Range<Time>,
    ) -> Result<Option<(Self, Plan, kafka::Range)>> {
        let Context { kafka, store, .. } = context;
        store.read(|tx| {
            let Some(ledger) = Ledger::stored(tx, pipeline)? else { return Ok(None) };
            let Some(source) = sources::find(tx, &ledger.source.group)? else { return Ok(None) };
            let (Ledger { id, plan, .. }, progress) = (&ledger, ledger.progress(tx)?);
            let first = plan.windowing.start_of(times.start).max(progress.pruned_before.unwrap_or(Time::MIN));
            let starts = first..times.end.min(progress.closed_through.unwrap_or(first)).max(first);

            let held_from = kafka.offsets(&kafka.topic(&plan.topic)?, Edge::Start)?;
            let firsts = pipelines::first_offsets(tx, id, starts.clone())?;
            let stretch = |Lane { partition, next, .. }: Lane| {
                let first = firsts.get(&partition).unwrap_or(&next);
                (partition, *first.max(held_from.get(&partition).unwrap_or(first)).min(&next)..next)
            };
            let partitions = sources::lanes(tx, &ledger.source.group)?.into_iter().map(stretch).collect();
            let range = kafka::Range { topic: plan.topic.clone(), topic_id: source.topic_id, partitions };
            // A broker that does not tell may be compacting.
            let compacted = kafka
                .topic_settings(&plan.topic)?
                .get("cleanup.policy")
                .is_none_or(|policy| policy.contains("compact"));
            let scope =
                Self { pipeline_id: id.clone(), starts, version: progress.version, held_from, compacted };
            Ok(Some((scope, ledger.plan, range)))
        })
    }
}

pub struct Audit {
    ledger: Ledger,
    selection: Selection,
    recount: Tables,
    scope: Scope,
    /// Of the recount, since it was last saved.
    fold: Fold,
    late: Late,
}

/// The records that the pipeline has saved since launch.
struct Late {
    fold: Fold,
    topic_id: TopicId,
    next: Offsets,
    /// The write that it has caught up with.
    version: Version,
}

impl Audit {
    /// `range` is the one that came with the scope. `job` is the replay's number.
    pub fn open(tx: &Tx<'_>, pipeline: &str, scope: Scope, range: &kafka::Range, job: u64) -> Result<Self> {
        let ledger = Ledger::stored(tx, pipeline)?.filter(|ledger| ledger.id == scope.pipeline_id);
        let ledger = ledger.ok_or_else(|| Halt(format!("the pipeline {pipeline} no longer exists")))?;
        let recount = Tables::new(tx, &audits::layout(&ledger.plan.layout, job));
        recount.create(tx)?;
        let mut lanes = sources::lanes(tx, &ledger.source.group)?;
        lanes.iter_mut().for_each(|lane| lane.clock = None);
        let fold = || Fold::new(&ledger.plan, &lanes).only(scope.starts.clone());
        // A partition that has been added since launch began at 0.
        let end = |partition: Partition| range.partitions.get(&partition).map_or(Offset(0), |left| left.end);
        let next = lanes.iter().map(|lane| (lane.partition, end(lane.partition))).collect();
        let late = Late { fold: fold(), topic_id: range.topic_id.clone(), next, version: scope.version };
        Ok(Self { fold: fold(), selection: ledger.selection()?, late, ledger, recount, scope })
    }

    pub fn add(&mut self, message: &Message<'_>, now: Time) {
        self.fold.offer(&self.selection, message, now);
    }

    pub fn is_full(&self) -> bool {
        self.fold.bytes() >= SAVE_BYTES
    }

    /// Adds what has been folded to the audit's tables. It belongs in the transaction that moves the job's offsets.
    pub fn save(&mut self, tx: &Tx<'_>) -> Result<()> {
        self.ledger.add(tx, &self.recount, self.fold.take().windows.iter(), Progress::default())
    }

    /// Compares the next few windows that start at or after `from`, and changes nothing. None are left if the list is
    /// empty. `None` says that there was more to catch up with than there was time for, and to ask again.
    pub fn examine(
        &mut self,
        kafka: &Kafka,
        tx: &Tx<'_>,
        from: Option<Time>,
    ) -> Result<Option<Vec<Verdict>>> {
        self.check_source(tx)?;
        let (mut from, mut verdicts, mut rows) = (from.unwrap_or(self.scope.starts.start), Vec::new(), 0);
        while let Some(start) =
            self.next_window(tx, from)?.filter(|_| verdicts.len() < WINDOWS_PER_STEP && rows < ROWS_PER_STEP)
        {
            let verdict = match self.loss(tx, start)? {
                Some(reason) => Verdict::unverifiable(start, reason),
                None if self.catch_up(kafka, tx, start)? => self.comparison(tx, start, None).run()?,
                None => return Ok(None),
            };
            rows += verdict.rows;
            verdicts.push(verdict);
            from = start + Millis(1);
        }
        Ok(Some(verdicts))
    }

    /// Compares again each window that differed, and sets it right, as one more versioned write of the pipeline's.
    /// If it cannot catch up in time, it writes nothing and returns false.
    pub fn repair(&mut self, kafka: &Kafka, tx: &Tx<'_>, verdicts: &mut [Verdict]) -> Result<bool> {
        self.check_source(tx)?;
        let progress = pipelines::lock(tx, &self.ledger.id)?;
        for verdict in verdicts.iter_mut().filter(|verdict| !progress.keeps(verdict.start)) {
            *verdict = Verdict::unverifiable(verdict.start, "it has been pruned".into());
        }
        let differing: Vec<_> = verdicts.iter_mut().filter(|verdict| verdict.differences > 0).collect();
        // With the lock held no late record can come between this and the write, however many are arriving.
        for verdict in &differing {
            if !self.catch_up(kafka, tx, verdict.start)? {
                return Ok(false);
            }
        }
        if !differing.is_empty() {
            let version = pipelines::next_version(tx, &self.ledger.id, Default::default())?.version;
            for verdict in differing {
                *verdict = self.comparison(tx, verdict.start, Some(version)).run()?;
            }
        }
        Ok(true)
    }

    /// Once Kafka has lost records, the saved offsets may stand for others than those that were counted.
    fn check_source(&self, tx: &Tx<'_>) -> Result<()> {
        let broken = sources::find(tx, &self.ledger.source.group)?.and_then(|source| source.broken);
        broken.map_or(Ok(()), |cause| Err(Halt(format!("the pipeline has stopped: {cause}")).into()))
    }

    fn comparison<'a>(&'a self, tx: &'a Tx<'a>, start: Time, repair: Option<Version>) -> Comparison<'a> {
        let late = self.late.fold.window(start);
        Comparison {
            tx,
            ledger: &self.ledger,
            recount: &self.recount,
            late,
            start,
            is_compacted: self.scope.compacted,
            repair,
        }
    }

    /// The first window from `from` on that either side has anything in.
    fn next_window(&self, tx: &Tx<'_>, from: Time) -> Result<Option<Time>> {
        let (Ledger { tables, plan, .. }, windowing) = (&self.ledger, &self.ledger.plan.windowing);
        let from = from.max(self.ledger.progress(tx)?.pruned_before.unwrap_or(from));
        let from = windowing.end_of(windowing.start_of(from - Millis(1)));
        let label = tables
            .keyed
            .as_ref()
            .map(|keyed| keyed.first_label(tx, &plan.windowing.label(from)))
            .transpose()?;
        let keyed = label
            .flatten()
            .and_then(|label| Time::parse_in(label.as_bytes(), &windowing.zone).ok())
            .map(|time| windowing.start_of(time));
        let firsts =
            [tables.totals.first_start(tx, from)?, self.recount.totals.first_start(tx, from)?, keyed];
        Ok(firsts.into_iter().flatten().filter(|start| (from..self.scope.starts.end).contains(start)).min())
    }

    /// Why the topic may no longer hold all of the window's records.
    fn loss(&self, tx: &Tx<'_>, start: Time) -> Result<Option<String>> {
        let firsts = pipelines::first_offsets(tx, &self.ledger.id, start..start + Millis(1))?;
        // Rows that the pipeline did not put there may stand for any records that have expired.
        let first =
            |partition| if firsts.is_empty() { Some(Offset(0)) } else { firsts.get(partition).copied() };
        let lost = self
            .scope
            .held_from
            .iter()
            .find(|&(partition, &held)| first(partition).is_some_and(|first| first < held));
        Ok(lost.map(|(partition, held)| {
            format!("its records may have expired: partition {partition} begins at offset {held}")
        }))
    }

    /// If the pipeline has changed the window, reads on to the offsets that it has saved as of `tx`.
    /// Returns false if it has come only part of the way.
    fn catch_up(&mut self, kafka: &Kafka, tx: &Tx<'_>, start: Time) -> Result<bool> {
        let (Ledger { tables, source, .. }, late) = (&self.ledger, &mut self.late);
        if tables.totals.stored(tx, start)?.is_some_and(|stored| stored.version <= late.version) {
            return Ok(true);
        }
        let stretch = |Lane { partition, next, .. }: Lane| {
            Ok((partition, *late.next.get(&partition).context("the topic has gained a partition")?..next))
        };
        let partitions =
            sources::lanes(tx, &source.group)?.into_iter().map(stretch).collect::<Result<_>>()?;
        let range = kafka::Range { topic: source.topic.clone(), topic_id: late.topic_id.clone(), partitions };
        if range.offsets() > 0 {
            let mut scan = Scan::open(kafka, &format!("{}-audit", source.group), range, Mix::AsFetched)?;
            let (started, now, fold) = (Instant::now(), Time::now(), std::cell::RefCell::new(&mut late.fold));
            let has_room = || fold.borrow().bytes() < LATE_BYTES_MAX;
            scan.run(
                |_| started.elapsed() < CATCH_UP_WITHIN && has_room(),
                |message| fold.borrow_mut().offer(&self.selection, message, now),
            )?;
            ensure!(
                has_room(),
                Halt(
                    "old records are arriving in bulk for these windows; audit them once that is over".into()
                )
            );
            late.next = scan.left().starts();
            if !scan.is_done() {
                return Ok(false);
            }
        }
        late.version = self.ledger.progress(tx)?.version;
        Ok(true)
    }
}
