//! The loop that sends the result topics what they are owed. One instance runs it at a time.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::duty::Publisher;
use super::ledger::{Ledger, WentBack};
use super::plan::Emit;
use super::publish::{Checkpoint, publish};
use super::{Pipeline, recovery};
use crate::kafka::{Checkpointed, Load, Outgoing, TopicSpec};
use crate::record::Time;
use crate::store::pipelines::Version;
use crate::topics::{self, Adopt};
use crate::work::Context;

const PUBLISH_EVERY: Duration = Duration::from_millis(100);
const PUBLISH_ROWS_MAX: u64 = 250_000;
const CLAIM_EVERY: Duration = Duration::from_secs(1);

impl Pipeline {
    /// Takes over whenever no other instance is publishing.
    pub(super) fn stand_by(&self, context: &Context, ledger: &Ledger) -> Result<()> {
        context.alone(
            &format!("publish {}", ledger.id),
            // Not before: one that fails hands the lease on, and the next may fail alike.
            || {
                self.others()
                    .iter()
                    .filter(|duty| duty.publishes())
                    .for_each(|_| self.troubles.publish.clear())
            },
            |context| {
                let outcome = self.take_over(context, ledger);
                self.duty.lock().publisher = Publisher::No;
                outcome
            },
        )
    }

    fn take_over(&self, context: &Context, ledger: &Ledger) -> Result<()> {
        let (output, checkpoint) = resume(context, ledger)?;
        ensure!(checkpoint.reach() <= context.store.read(|tx| ledger.progress(tx))?.version, WentBack);
        self.duty.lock().publisher = Publisher::Checked;
        while !context.stopping() {
            let Some(cause) = self.obstacle(context, ledger)? else {
                return self.publish(context, ledger, output, checkpoint);
            };
            self.troubles.publish.report(&self.job("publishing"), cause);
            output.writer.idle();
            context.sleep(CLAIM_EVERY);
        }
        Ok(())
    }

    /// Makes the result topics, and says why nothing can be sent to them yet.
    fn obstacle(&self, context: &Context, ledger: &Ledger) -> Result<Option<String>> {
        let mut foreign = None;
        for name in &self.plan.result_topics() {
            if !topics::claim(context, &TopicSpec { name, partition_count: 1, config: &[] }, Adopt::IfEmpty)?
            {
                foreign = Some(format!(
                    "nothing is published, because the topic {name} holds someone else's records"
                ));
                break;
            }
        }
        self.duty.lock().publisher = Publisher::Ready;
        let catching_up = || "nothing is published until the restored database has caught up".into();
        Ok(foreign.or((!recovery::try_finish(&context.store, ledger)?).then(catching_up)))
    }

    fn publish(
        &self,
        context: &Context,
        ledger: &Ledger,
        mut output: Checkpointed,
        mut checkpoint: Checkpoint,
    ) -> Result<()> {
        // When running values were last sent, and of which version. After a restart they are all sent again.
        let mut running = (Time::now(), Version::default());
        let mut idle_at = None;
        while !context.stopping() {
            let since = matches!(self.plan.emit, Emit::Every(gap) if Time::now() - running.0 >= gap)
                .then_some(running.1);
            // The wall time, not the window's, or retention would take old windows at once.
            let timestamp = Some(Time::now());
            let send = |topic: &str, key: &[u8], value: &[u8]| {
                let (key, value) = (Some(key), Some(value));
                Ok(output.writer.send(Outgoing { topic, timestamp, key, value, ..Outgoing::default() })?)
            };
            let commits = context.store.all_commits();
            let published = match since.is_none() && commits.is_some() && commits == idle_at {
                true => None,
                false => {
                    context.store.read(|tx| publish(ledger, tx, checkpoint, since, PUBLISH_ROWS_MAX, send))?
                }
            };
            idle_at = commits.filter(|_| published.is_none());
            match published {
                Some(next) => {
                    output.commit(&next)?;
                    let has_sent_running = since.is_some() && !checkpoint.is_midway() && !next.is_midway();
                    running = if has_sent_running { (Time::now(), next.version) } else { running };
                    checkpoint = next;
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

/// Fences whoever published before, and returns how far they came.
pub fn resume(context: &Context, ledger: &Ledger) -> Result<(Checkpointed, Checkpoint)> {
    let (output, checkpoint) = topics::resume_writer(context, &ledger.source.group, Load::Own)?;
    Ok((output, checkpoint.unwrap_or_default()))
}
