//! A pipeline in the database: its registration, and the two writes that change it.

use anyhow::Result;
use weir_shared::pipeline::{Definition, Gap, GapKind};

use super::fold::{Deltas, WindowDelta};
use super::plan::Plan;
use super::start::Start;
use crate::record::{Tally, Time};
use crate::selection::{Selection, Span};
use crate::source::{Share, Source};
use crate::store::pipelines::{self, Counts, List, Progress, Registered};
use crate::store::results::{self, Tables, WindowRow};
use crate::store::{Tx, sources};
use crate::work::Halt;

pub struct Ledger {
    /// Random, so that a pipeline made again under its old name, or elsewhere, shares nothing with this one.
    pub id: String,
    pub plan: Plan,
    pub tables: Tables,
    pub source: Source,
    span: Span,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    File,
    Api,
}

impl Ledger {
    fn new(Registered { id, span, .. }: Registered, plan: Plan) -> Self {
        let source = Source {
            group: format!("weir-{}-{id}", plan.name),
            topic: plan.topic.clone(),
            share: Share::Assigned,
        };
        Self { tables: Tables::new(&plan.layout), id, plan, source, span }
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
        Ok(Some(Self::new(stored, plan.clone())))
    }

    /// The pipeline of this name, as it was defined.
    pub fn stored(tx: &Tx<'_>, name: &str) -> Result<Option<Self>> {
        pipelines::find(tx, name)?
            .map(|stored| Plan::new(&stored.definition).map(|plan| Self::new(stored, plan)))
            .transpose()
    }

    /// Without a start, it begins wherever the topic does once that exists.
    pub fn create(
        tx: &Tx<'_>,
        definition: &Definition,
        plan: &Plan,
        origin: Origin,
        start: Option<&Start>,
    ) -> Result<Self> {
        for table in plan.layout.tables() {
            if results::table_exists(tx, table)? {
                return Err(
                    Halt(format!("the table {table} exists already; choose another under `names`")).into()
                );
            }
        }
        let (id, span) =
            (format!("{:016x}", uuid::Uuid::new_v4().as_u64_pair().1), start.map(|start| start.span.clone()));
        let registered = Registered { id, definition: definition.clone(), span: span.unwrap_or_default() };
        pipelines::insert(tx, &registered, origin == Origin::File)?;
        let ledger = Self::new(registered, plan.clone());
        ledger.tables.create(tx)?;
        if let Some(Start { range, skipped, .. }) = start {
            sources::extend(tx, &ledger.source.group, &range.topic_id, range.starts(), skipped, Time::now())?;
        }
        Ok(ledger)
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
        let progress = pipelines::next_version(tx, &self.id, deltas.counts)?;
        sources::advance(tx, &self.source.group, &deltas.advances, now)?;
        // A pruned window would come back with only these records, and be published a second time.
        for (&start, delta) in deltas.windows.iter().filter(|(start, _)| progress.keeps(**start)) {
            self.add(tx, &self.tables, start, delta, progress)?;
            pipelines::count_given(tx, &self.id, start, delta.rows.values().map(|tally| tally.count).sum())?;
            for &(partition, offset) in &delta.first_offsets {
                pipelines::note_first_offset(tx, &self.id, start, partition, offset)?;
            }
        }
        sources::close_gaps(tx, &self.source.group, &deltas.firsts)?;
        for (list, records) in [(List::Rejected, &deltas.rejects), (List::Late, &deltas.late)] {
            if !records.is_empty() {
                pipelines::add_rejects(tx, &self.id, list, records.iter(), now)?;
            }
        }
        Ok(())
    }

    /// Adds to one window, in the pipeline's own tables or in an audit's.
    pub fn add(
        &self,
        tx: &Tx<'_>,
        tables: &Tables,
        start: Time,
        delta: &WindowDelta,
        progress: Progress,
    ) -> Result<()> {
        let Progress { version, closed_through, .. } = progress;
        let mut window = tables.totals.get(tx, start)?.unwrap_or_else(|| WindowRow {
            start,
            label: self.plan.windowing.label(start),
            tally: Tally::default(),
            keys: 0,
            late: 0,
            version,
            closed: (Some(start) < closed_through).then_some(version),
        });
        if let Some(keyed) = &tables.keyed {
            let mut rows: Vec<_> = delta.rows.iter().map(|(key, tally)| (key.as_str(), tally)).collect();
            rows.sort_unstable_by_key(|(key, _)| *key);
            // The distinct count is the number of rows, so nothing assumes that a key stays in one partition.
            window.keys += keyed.add(tx, &window.label, window.keys > 0, rows.into_iter(), version)?;
        }
        delta.rows.values().for_each(|tally| window.tally.merge(tally, &self.plan.layout.aggregates));
        window.late += delta.late;
        window.version = version;
        tables.totals.put(tx, &window)
    }

    /// Closes every window that ends at or before `end`. None ever reopens.
    pub fn close(&self, tx: &Tx<'_>, end: Time) -> Result<()> {
        let Progress { version, closed_through, .. } =
            pipelines::next_version(tx, &self.id, Counts::default())?;
        if Some(end) > closed_through {
            pipelines::set_closed_through(tx, &self.id, end)?;
            self.tables.totals.close(tx, end, version)?;
        }
        Ok(())
    }
}
