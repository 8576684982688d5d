//! A pipeline in the database: its registration, and the two writes that change it.

use anyhow::{Result, ensure};
use parking_lot::Mutex;
use weir_shared::pipeline::{Definition, Gap, GapKind};

use super::clock::Clocks;
use super::fold::{Deltas, WindowDelta};
use super::plan::Plan;
use super::start::Start;
use crate::record::{Tally, Time};
use crate::selection::{Selection, Span};
use crate::source::{Share, Source};
use crate::store::pipelines::{self, Counts, List, Progress, Registered, Standing, Version};
use crate::store::results::{Tables, WindowRow};
use crate::store::{Redo, Store, Tx, random_id, sources, topics};
use crate::work::Halt;

pub struct Ledger {
    /// Random, so that a pipeline made again under its old name, or elsewhere, shares nothing with this one.
    pub id: String,
    pub plan: Plan,
    pub tables: Tables,
    pub source: Source,
    span: Span,
    /// Of a pipeline that publishes: a version that is known to have been committed.
    pub floor: Mutex<Version>,
}

/// The database has been put back to an earlier state while Weir was running.
#[derive(Debug, thiserror::Error)]
#[error("the database has gone back to an earlier state")]
pub struct WentBack;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    File,
    Api,
}

impl Ledger {
    fn new(tx: &Tx<'_>, Registered { id, span, .. }: Registered, plan: Plan) -> Self {
        let source = Source {
            group: format!("weir-{}-{id}", plan.name),
            topic: plan.topic.clone(),
            share: Share::Assigned,
            pipeline: Some(id.clone()),
        };
        Self { tables: Tables::new(tx, &plan.layout), id, plan, source, span, floor: Mutex::default() }
    }

    /// The pipeline that is stored under this plan's name, which must be this one.
    pub fn find(tx: &Tx<'_>, plan: &Plan) -> Result<Option<Self>> {
        let Some(stored) = pipelines::find(tx, &plan.name)? else { return Ok(None) };
        if Plan::new(&stored.definition)? != *plan {
            let cause = format!(
                "its definition has changed, and the stored results are those of the old one. Give the new one \
                 another name, or go back to {}",
                serde_json::to_string(&stored.definition)?
            );
            return Err(Halt(cause).into());
        }
        Ok(Some(Self::new(tx, stored, plan.clone())))
    }

    /// The pipeline of this name, as it was defined.
    pub fn stored(tx: &Tx<'_>, name: &str) -> Result<Option<Self>> {
        pipelines::find(tx, name)?
            .map(|stored| Plan::new(&stored.definition).map(|plan| Self::new(tx, stored, plan)))
            .transpose()
    }

    /// `None` if there is a pipeline of that name. Without a start, it begins wherever the topic does once that exists.
    pub fn create(
        store: &Store,
        definition: &Definition,
        plan: &Plan,
        origin: Origin,
        start: Option<&Start>,
    ) -> Result<Option<Self>> {
        let id = random_id();
        let created = store.write(|tx| {
            if pipelines::find(tx, &plan.name)?.is_some() {
                return Ok(None);
            }
            for table in plan.layout.tables() {
                ensure!(
                    !tx.has_table(table)?,
                    Halt(format!("the table {table} exists already; choose another under `names`"))
                );
            }
            let span = start.map(|start| start.span.clone()).unwrap_or_default();
            let registered = Registered { id: id.clone(), definition: definition.clone(), span };
            pipelines::insert(tx, &registered, origin == Origin::File)?;
            let ledger = Self::new(tx, registered, plan.clone());
            if let Some(Start { range, skipped, .. }) = start {
                sources::extend(
                    tx,
                    &ledger.source.group,
                    &range.topic_id,
                    range.starts(),
                    skipped,
                    Time::now(),
                )?;
            }
            ledger.tables.create(tx).map(|()| Some(ledger))
        });
        // MySQL commits the rest before it tries to make a table. The error to report is the first.
        if created.is_err() {
            let _ = store.write(|tx| {
                match pipelines::find(tx, &plan.name)?.is_some_and(|stored| stored.id == id) {
                    true => Self::delete(tx, &plan.name)?.map_or(Ok(()), |ledger| ledger.tables.drop(tx)),
                    false => Ok(()),
                }
            });
        }
        created
    }

    /// All but its tables. Its result topics are no longer this installation's.
    pub fn delete(tx: &Tx<'_>, name: &str) -> Result<Option<Self>> {
        let Some(ledger) = Self::stored(tx, name)? else { return Ok(None) };
        pipelines::delete(tx, &ledger.id, &ledger.source.group)?;
        ledger.plan.result_topics().iter().try_for_each(|topic| topics::set_claim(tx, topic, None))?;
        Ok(Some(ledger))
    }

    pub fn selection(&self) -> Result<Selection> {
        Ok(Selection::new(self.span.clone(), self.plan.filter.as_deref())?)
    }

    /// The event times that unread records may have had, taking records to be out of order by the grace at most.
    pub fn gaps(&self, tx: &Tx<'_>) -> Result<Vec<Gap>> {
        let gap = |sources::Gap { expired, from, to }| Gap {
            kind: if expired { GapKind::Expired } else { GapKind::Start },
            from: from.map(Time::timestamp),
            to: to.timestamp(),
        };
        Ok(sources::gaps(tx, &self.source.group, self.plan.windowing.grace)?.into_iter().map(gap).collect())
    }

    pub fn progress(&self, tx: &Tx<'_>) -> Result<Progress> {
        pipelines::progress(tx, &self.id)
    }

    /// Results, offsets and clocks share this one transaction. That is the whole of "exactly once".
    pub fn save(&self, tx: &Tx<'_>, deltas: &Deltas, now: Time) -> Result<()> {
        let floor = *self.floor.lock();
        let progress = pipelines::next_version(tx, &self.id, deltas.counts)?;
        ensure!(progress.version > floor, WentBack);
        ensure!(progress.standing == Standing::Active, Redo("the pipeline is not to run".into()));
        sources::advance(tx, &self.source.group, &deltas.advances, now)?;
        // A pruned window would come back with only these records, and be published a second time.
        let windows = deltas.windows.range(progress.pruned_before.unwrap_or(Time(i64::MIN))..);
        self.add(tx, &self.tables, windows.clone(), progress)?;
        let given = windows.clone().map(|(&start, delta)| (start, delta.rows.records()));
        pipelines::count_given(tx, &self.id, given)?;
        let firsts = windows.flat_map(|(&start, delta)| {
            delta.first_offsets.iter().map(move |&(partition, offset)| (start, partition, offset))
        });
        pipelines::note_first_offsets(tx, &self.id, firsts)?;
        sources::close_gaps(tx, &self.source.group, &deltas.firsts)?;
        for (list, records) in [(List::Rejected, &deltas.rejects), (List::Late, &deltas.late)] {
            if !records.is_empty() {
                pipelines::add_rejects(tx, &self.id, list, records, now)?;
            }
        }
        Ok(())
    }

    /// Adds to windows, in the pipeline's own tables or in an audit's.
    pub fn add<'a>(
        &self,
        tx: &Tx<'_>,
        tables: &Tables,
        deltas: impl Iterator<Item = (&'a Time, &'a WindowDelta)> + Clone,
        progress: Progress,
    ) -> Result<()> {
        let Progress { version, closed_through, published_before, .. } = progress;
        let mut stored = tables.totals.look_up(tx, deltas.clone().map(|(&start, _)| start))?;
        let (mut keyed, mut windows) =
            (tables.keyed.as_ref().map(|keyed| keyed.writer(tx, version)), Vec::new());
        for (&start, delta) in deltas {
            let mut window = stored.remove(&start).unwrap_or_else(|| WindowRow {
                start,
                label: self.plan.windowing.label(start),
                tally: Tally::default(),
                keys: 0,
                late: 0,
                version,
                closed: (Some(start) < closed_through).then_some(if Some(start) < published_before {
                    Version::BEFORE_ALL
                } else {
                    version
                }),
            });
            if let Some(keyed) = &mut keyed {
                // The distinct count is the number of rows, so nothing assumes that a key stays in one partition.
                window.keys += keyed.add(&window.label, window.keys > 0, delta.rows.sorted())?;
            }
            let aggregates = &self.plan.layout.aggregates;
            window.tally.merge(&delta.rows.total(aggregates), aggregates);
            windows.push(WindowRow { late: window.late + delta.late, version, ..window });
        }
        keyed.map_or(Ok(()), |keyed| keyed.finish())?;
        tables.totals.put(tx, &windows)
    }

    /// Closes the windows that every partition's saved clock has passed.
    pub fn close_passed(&self, tx: &Tx<'_>, now: Time) -> Result<()> {
        // Watched for no time, no partition is quiet.
        let clocks = Clocks {
            lanes: sources::lanes(tx, &self.source.group)?,
            ends: Default::default(),
            watched: now..now,
        };
        clocks.closable_through(&self.plan.windowing).map_or(Ok(()), |end| self.close(tx, end))
    }

    /// Closes every window that ends at or before `end`. None ever reopens.
    pub fn close(&self, tx: &Tx<'_>, end: Time) -> Result<()> {
        let floor = *self.floor.lock();
        let progress = pipelines::lock(tx, &self.id)?;
        ensure!(progress.version >= floor, WentBack);
        if Some(end) > progress.closed_through && progress.standing == Standing::Active {
            let version = pipelines::next_version(tx, &self.id, Counts::default())?.version;
            pipelines::set_closed_through(tx, &self.id, end)?;
            self.tables.totals.close(tx, end, version, version)?;
        }
        Ok(())
    }
}
