//! A pipeline's threads: one folds, one closes windows, one publishes.

use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use weir_shared::pipeline::HeldBy;

use super::clock::Clocks;
use super::consume::{BACKLOG_OFFSETS, consume};
use super::hints::{AHEAD, Future, hints};
use super::ledger::{Ledger, Origin};
use super::plan::Emit;
use super::publish::{Checkpoint, publish};
use super::retention::Retention;
use super::start::Start;
use super::{Pipeline, Query, Surveyed};
use crate::kafka::{Checkpointed, Load, Outgoing, TopicSpec};
use crate::record::{Millis, Time};
use crate::refusal::Refusal;
use crate::store::pipelines::{List, Version};
use crate::topics::{self, Adopt};
use crate::work::{Context, Every, Halt, Trouble, spawn_scoped};

const SURVEY_EVERY: Duration = Duration::from_millis(500);
/// In a backlog each save lets many windows close.
const BACKLOG_SURVEY_EVERY: Duration = Duration::from_millis(100);
/// Surveys further apart than this mean that Kafka, or this machine, was away.
const WATCH_GAP_MAX: Millis = Millis::seconds(3);
const HINTS_EVERY: Duration = Duration::from_secs(2);
const PUBLISH_EVERY: Duration = Duration::from_millis(100);
const PUBLISH_ROWS_MAX: u64 = 250_000;

impl Pipeline {
    /// Runs until the stop, or until going on would give wrong numbers.
    pub(super) fn run(&self, context: &Context) {
        let context = &context.child();
        let job = |step: &str, trouble: &Trouble, attempt: &mut dyn FnMut() -> Result<()>| {
            if let Err(halt) =
                context.persist(&format!("pipeline {} ({step})", self.plan.name), trouble, attempt)
            {
                self.halted.get_or_init(|| halt);
                context.stop.cancel();
            }
        };
        job("starting", &self.troubles.start, &mut || self.start(context));
        let Some(ledger) = self.ledger.get().filter(|_| !context.stopping()) else { return };

        thread::scope(|scope| {
            let (folding, closing, publishing) =
                (&self.troubles.fold, &self.troubles.close, &self.troubles.publish);
            spawn_scoped(scope, "close", || {
                job("closing", closing, &mut || self.close_windows(context, ledger))
            });
            if self.plan.emit != Emit::Never {
                spawn_scoped(scope, "publish", || {
                    job("publishing", publishing, &mut || self.publish(context, ledger))
                });
            }
            job("reading", folding, &mut || {
                ledger.source.follow(context, folding, |session| {
                    consume(ledger, &context.store, self.definition.rate, session)
                })
            });
        });
    }

    fn start(&self, context: &Context) -> Result<()> {
        let Some(ledger) = context.store.read(|tx| Ledger::find(tx, &self.plan))? else {
            ensure!(self.is_configured, Halt("it has been deleted".into()));
            let start = self.plan.from.as_ref().map(|_| {
                // A topic that is not there yet is waited for. Any other refusal is a mistake in the file.
                context.kafka.topic(&self.plan.topic)?;
                Start::resolve(context, &self.plan).map_err(|error| {
                    error
                        .downcast::<Refusal>()
                        .map_or_else(|error| error, |refusal| Halt(refusal.to_string()).into())
                })
            });
            let start = start.transpose()?;
            let ledger = context
                .store
                .write(|tx| Ledger::create(tx, &self.definition, &self.plan, Origin::File, start.as_ref()))?;
            self.ledger.get_or_init(|| ledger);
            return Ok(());
        };
        let ledger = self.ledger.get_or_init(|| ledger);
        // Before the first save, whose new versions would hide that the database is older than the checkpoint.
        if self.plan.emit != Emit::Never {
            resume_publishing(context, ledger)?;
        }
        Ok(())
    }

    fn close_windows(&self, context: &Context, ledger: &Ledger) -> Result<()> {
        let (mut earlier, mut hinting) = (None::<Clocks>, Every::new(HINTS_EVERY));
        while !context.stopping() {
            let survey = ledger.source.survey(context).inspect_err(|_| self.surveyed.lock().lag = None)?;
            let (lag, now) = (survey.lag(), Time::now());
            let unbroken = earlier.take().filter(|earlier| now - earlier.watched.end <= WATCH_GAP_MAX);
            let watched = unbroken.as_ref().map_or(now, |earlier| earlier.watched.start)..now;
            let clocks = Clocks { lanes: survey.lanes, ends: survey.ends, watched };
            let mut readings: Vec<_> = unbroken.into_iter().collect();
            readings.iter_mut().for_each(|earlier| earlier.catch_up(&clocks.lanes));
            readings.push(earlier.insert(clocks).clone());

            let closable = |clocks: &Clocks| clocks.closable_through(&self.plan.windowing);
            let furthest = readings.iter().max_by_key(|clocks| closable(clocks)).expect("one was just added");
            let closed = context.store.read(|tx| ledger.progress(tx))?.closed_through;
            if let Some(end) = closable(furthest).filter(|&end| Some(end) > closed) {
                context.store.write(|tx| ledger.close(tx, end))?;
            }
            if self.plan.emit == Emit::Never {
                self.prune(ledger, None)?;
            }
            // At the first look nothing may have been read yet, which is no news.
            let held_by = furthest.slowest().filter(|_| readings.len() > 1).map(|lane| HeldBy {
                partition: lane.partition.0,
                clock: lane.clock.map(Time::timestamp),
                lag: lane.next.until(furthest.ends[&lane.partition]),
            });
            let hints =
                if hinting.due() { self.hints(ledger, now)? } else { self.surveyed.lock().hints.clone() };
            *self.surveyed.lock() = Surveyed { lag: Some(lag), held_by, hints };
            self.troubles.close.clear();
            self.has_source.store(true, Relaxed);
            context.sleep(if lag < BACKLOG_OFFSETS { SURVEY_EVERY } else { BACKLOG_SURVEY_EVERY });
        }
        Ok(())
    }

    fn prune(&self, ledger: &Ledger, published: Option<Checkpoint>) -> Result<()> {
        self.retain.map_or(Ok(()), |keep| Retention { keep, published }.prune(&self.context.store, ledger))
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
            let newest = Query { ledger, tx }.listed(List::Rejected, 1)?.pop().map(|reject| reject.reason);
            Ok(hints(&self.plan, ledger.progress(tx)?.counts, newest.as_deref(), future))
        })
    }

    fn publish(&self, context: &Context, ledger: &Ledger) -> Result<()> {
        for name in &self.plan.result_topics() {
            if !topics::claim(context, &TopicSpec { name, partition_count: 1, config: &[] }, Adopt::IfEmpty)?
            {
                self.has_result_topics.store(true, Relaxed);
                bail!("nothing is published, because the topic {name} holds someone else's records");
            }
        }
        self.has_result_topics.store(true, Relaxed);
        let (mut output, mut checkpoint) = resume_publishing(context, ledger)?;
        // When running values were last sent, and of which version. After a restart they are all sent again.
        let mut running = (Time::now(), Version::default());
        while !context.stopping() {
            let since = matches!(self.plan.emit, Emit::Every(gap) if Time::now() - running.0 >= gap)
                .then_some(running.1);
            let send = |topic: &str, key: &str, value: &str| {
                let (key, value) = (Some(key.as_bytes()), Some(value.as_bytes()));
                // With the wall time, not the window's, or retention would take old windows at once.
                Ok(output.writer.send(Outgoing { topic, key, value, ..Outgoing::default() })?)
            };
            match context.store.read(|tx| publish(ledger, tx, checkpoint, since, PUBLISH_ROWS_MAX, send))? {
                Some(next) => {
                    output.commit(&next)?;
                    checkpoint = next;
                    running = since.map_or(running, |_| (Time::now(), next.version));
                }
                None => {
                    output.writer.idle();
                    context.sleep(PUBLISH_EVERY);
                }
            }
            self.prune(ledger, Some(checkpoint))?;
            self.troubles.publish.clear();
        }
        Ok(())
    }
}

fn resume_publishing(context: &Context, ledger: &Ledger) -> Result<(Checkpointed, Checkpoint)> {
    let (output, checkpoint) = topics::resume_writer(context, &ledger.source.group, Load::Own)?;
    let checkpoint: Checkpoint = checkpoint.unwrap_or_default();
    let stored = context.store.read(|tx| ledger.progress(tx))?.version;
    if checkpoint.version > stored {
        let cause = format!(
            "Kafka has results up to version {} and the database ends at {}, as after a restore from a backup. \
             Going on would publish windows twice",
            checkpoint.version.0, stored.0
        );
        return Err(Halt(cause).into());
    }
    Ok((output, checkpoint))
}
