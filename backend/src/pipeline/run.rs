//! A pipeline's threads: one folds, one closes windows, one publishes.

use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use anyhow::{Result, bail};
use weir_shared::pipeline::Emit;

use super::Pipeline;
use super::consume::{BACKLOG_OFFSETS, consume};
use super::ledger::Ledger;
use super::publish::{Checkpoint, publish};
use crate::kafka::{Checkpointed, Load, Outgoing, TopicSpec};
use crate::record::{Millis, Time};
use crate::topics::{self, Adopt};
use crate::work::{Context, Halt, Trouble, spawn_scoped};

const SURVEY_EVERY: Duration = Duration::from_millis(500);
/// In a backlog each save lets many windows close.
const BACKLOG_SURVEY_EVERY: Duration = Duration::from_millis(100);
/// Surveys further apart than this mean that Kafka, or this machine, was away.
const WATCH_GAP_MAX: Millis = Millis::seconds(3);
const PUBLISH_EVERY: Duration = Duration::from_millis(100);
const PUBLISH_ROWS_MAX: u64 = 250_000;

impl Pipeline {
    /// Runs until the stop, or until going on would give wrong numbers.
    pub fn run(&self) {
        let context = &self.context.child();
        let job = |step: &str, trouble: &Trouble, attempt: &mut dyn FnMut() -> Result<()>| {
            if let Err(halt) =
                context.persist(&format!("pipeline {} ({step})", self.plan.name), trouble, attempt)
            {
                self.halted.get_or_init(|| halt);
                context.stop.cancel();
            }
        };
        job("starting", &self.troubles.start, &mut || self.start(context));
        let Some(ledger) = self.ledger.get() else { return };

        thread::scope(|scope| {
            let (folding, closing, publishing) =
                (&self.troubles.fold, &self.troubles.close, &self.troubles.publish);
            spawn_scoped(scope, "close", || {
                job("closing", closing, &mut || self.close_windows(context, ledger))
            });
            if self.plan.emit == Emit::Close {
                spawn_scoped(scope, "publish", || {
                    job("publishing", publishing, &mut || self.publish(context, ledger))
                });
            }
            job("reading", folding, &mut || {
                ledger.source.follow(context, folding, |session| consume(ledger, &context.store, session))
            });
        });
    }

    fn start(&self, context: &Context) -> Result<()> {
        let Some(ledger) = context.store.read(|tx| Ledger::find(tx, &self.plan))? else {
            let ledger = context.store.write(|tx| Ledger::create(tx, &self.definition, &self.plan))?;
            self.ledger.get_or_init(|| ledger);
            return Ok(());
        };
        let ledger = self.ledger.get_or_init(|| ledger);
        // Before the first save, whose new versions would hide that the database is older than the checkpoint.
        if self.plan.emit == Emit::Close {
            resume_publishing(context, ledger)?;
        }
        Ok(())
    }

    fn close_windows(&self, context: &Context, ledger: &Ledger) -> Result<()> {
        let mut watched = Time::MIN..Time::MIN;
        while !context.stopping() {
            let survey = ledger.source.survey(context).inspect_err(|_| *self.lag.lock() = None)?;
            let lag = survey.lag();
            *self.lag.lock() = Some(lag);
            let now = Time::now();
            watched = if now - watched.end > WATCH_GAP_MAX { now } else { watched.start }..now;
            let closed = context.store.read(|tx| ledger.progress(tx))?.closed_through;
            let closable = self.plan.windowing.closable_through(&survey.lanes, &survey.ends, watched.clone());
            if let Some(end) = closable.filter(|&end| Some(end) > closed) {
                context.store.write(|tx| ledger.close(tx, end))?;
            }
            self.troubles.close.clear();
            self.has_source.store(true, Relaxed);
            context.sleep(if lag < BACKLOG_OFFSETS { SURVEY_EVERY } else { BACKLOG_SURVEY_EVERY });
        }
        Ok(())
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
        while !context.stopping() {
            let send = |topic: &str, key: &str, value: &str| {
                let (key, value) = (Some(key.as_bytes()), Some(value.as_bytes()));
                // With the wall time, not the window's, or retention would take old windows at once.
                Ok(output.writer.send(Outgoing { topic, key, value, ..Outgoing::default() })?)
            };
            match context.store.read(|tx| publish(ledger, tx, checkpoint, PUBLISH_ROWS_MAX, send))? {
                Some(next) => {
                    output.commit(&next)?;
                    checkpoint = next;
                }
                None => {
                    output.writer.idle();
                    context.sleep(PUBLISH_EVERY);
                }
            }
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
