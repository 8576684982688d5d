//! The loop that watches the partitions' clocks, and closes the windows that they have passed.
//!
//! Every instance runs it. They agree, since each goes by what is saved, and a window closes once.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::Result;
use weir_shared::pipeline::HeldBy;

use super::clock::Clocks;

use super::hints::{AHEAD, Future, hints};
use super::ledger::Ledger;
use super::plan::Emit;
use super::{Pipeline, Query, Surveyed};
use crate::record::{Millis, Time};
use crate::source::{BACKLOG_OFFSETS, Survey};
use crate::store::pipelines::List;
use crate::work::{Context, Every};

const SURVEY_EVERY: Duration = Duration::from_millis(500);
/// In a backlog each save lets many windows close.
const BACKLOG_SURVEY_EVERY: Duration = Duration::from_millis(100);
/// Surveys further apart than this mean that Kafka, or this machine, was away.
const WATCH_GAP_MAX: Millis = Millis::seconds(3);
const HINTS_EVERY: Duration = Duration::from_secs(2);

/// The last survey's clocks.
#[derive(Default)]
struct Watch(Option<Clocks>);

impl Watch {
    /// Returns the end of the last window that may close, and the partition that keeps the next from it.
    fn take_in(&mut self, survey: Survey, ledger: &Ledger, now: Time) -> (Option<Time>, Option<HeldBy>) {
        let mut earlier = self.0.take().filter(|earlier| {
            let has_gone_back =
                earlier.lanes.iter().zip(&survey.lanes).any(|(then, now)| now.next < then.next);
            now - earlier.watched.end <= WATCH_GAP_MAX && !has_gone_back
        });
        let watched = earlier.as_ref().map_or(now, |earlier| earlier.watched.start)..now;
        let clocks = &*self.0.insert(Clocks { lanes: survey.lanes, ends: survey.ends, watched });
        earlier.iter_mut().for_each(|earlier| earlier.catch_up(&clocks.lanes));

        let closable = |clocks: &Clocks| clocks.closable_through(&ledger.plan.windowing);
        let furthest =
            earlier.as_ref().filter(|earlier| closable(earlier) > closable(clocks)).unwrap_or(clocks);
        // At the first look nothing may have been read yet, which is no news.
        let held_by = furthest.slowest().filter(|_| earlier.is_some()).map(|lane| HeldBy {
            partition: lane.partition.0,
            clock: lane.clock.map(Time::timestamp),
            lag: lane.next.until(furthest.ends[&lane.partition]),
        });
        (closable(furthest), held_by)
    }
}

impl Pipeline {
    pub(super) fn close_windows(&self, context: &Context, ledger: &Ledger) -> Result<()> {
        let (mut watch, mut hinting) = (Watch::default(), Every::new(HINTS_EVERY));
        while !context.stopping() {
            let survey = ledger.source.survey(context).inspect_err(|_| self.surveyed.lock().lag = None)?;
            let (lag, now) = (survey.lag(), Time::now());
            let (closable, held_by) = watch.take_in(survey, ledger, now);
            let progress = context.store.read(|tx| ledger.progress(tx))?;
            if self.plan.emit != Emit::Never {
                let mut floor = ledger.floor.lock();
                *floor = progress.version.max(*floor);
            }
            if let Some(end) = closable.filter(|&end| Some(end) > progress.closed_through) {
                context.store.write_beside(|tx| ledger.close(tx, end))?;
            }
            if self.plan.emit == Emit::Never {
                self.prune(ledger, None)?;
            }
            let hints =
                if hinting.due() { self.hints(ledger, now)? } else { self.surveyed.lock().hints.clone() };
            *self.surveyed.lock() = Surveyed { lag: Some(lag), held_by, hints };
            self.troubles.close.clear();
            self.has_source.store(true, Relaxed);
            context.sleep(if lag < BACKLOG_OFFSETS { SURVEY_EVERY } else { BACKLOG_SURVEY_EVERY });
        }
        Ok(())
    }

    fn hints(&self, ledger: &Ledger, now: Time) -> Result<Vec<String>> {
        self.context.store.read(|tx| {
            let records_in = |starts| ledger.tables.totals.records_in(tx, starts);
            let (ahead, furthest) = records_in(now + AHEAD..Time::MAX)?;
            let hour = self.plan.windowing.start_of(now - Millis::MINUTE.times(60))..now + AHEAD;
            let future = Future {
                ahead,
                recent: if ahead > 0 { records_in(hour)?.0 } else { 0 },
                by: furthest.map(|start| start - now),
            };
            let query = Query::new(ledger, tx)?;
            let newest = query.listed(List::Rejected, 1)?.pop().map(|reject| reject.reason);
            Ok(hints(&self.plan, query.progress.counts, newest.as_deref(), future))
        })
    }
}
