//! Going on from a database that has been restored from a backup, and so is older than the result topics.
//!
//! The fold reads again what the backup lacks. Windows that Kafka has already are not published again: whatever
//! changes in them is a correction, and those wait until the fold has caught up, so that none has a partial value.

use anyhow::{Result, ensure};

use super::ledger::Ledger;
use super::publish::Checkpoint;
use super::{Pipeline, publisher};
use crate::kafka::{Edge, Offsets};
use crate::refusal::Refusal;
use crate::store::pipelines::{self, Standing, Version};
use crate::store::{Store, Tx, sources};
use crate::work::Context;

pub const OUTDATED: &str = "Kafka has newer results than the database, as after a restore from a backup. Going on as \
                            usual would publish windows twice; run `weir recover`";

/// So far on that no copy of the database from before the recovery can pass for a newer one.
const VERSION_LEAP: i64 = 1 << 32;

impl Pipeline {
    /// On all instances. It is stored, since later saves would hide the cause.
    pub(super) fn stop_as_outdated(&self, context: &Context) -> Result<()> {
        self.id().map_or(Ok(()), |id| context.store.write(|tx| pipelines::set_outdated(tx, id)))?;
        tracing::error!("pipeline {} has stopped: {OUTDATED}", self.plan.name);
        context.stop.cancel();
        Ok(())
    }

    /// Returns false if there was no need.
    pub(super) fn recover(&self) -> Result<bool> {
        let (context, name) = (&self.context, &self.plan.name);
        let Some(ledger) = self.ledger.get() else { return Ok(false) };
        let is_outdated = |tx: &Tx<'_>| Ok(ledger.progress(tx)?.standing == Standing::Outdated);
        if !context.store.read(is_outdated)? {
            return Ok(false);
        }
        let (checkpoint, survey) = (publisher::resume(context, ledger)?.1, ledger.source.survey(context)?);
        let starts = context.kafka.offsets(&survey.topic, Edge::Start)?;
        let lost = survey.lanes.iter().find(|lane| Some(&lane.next) < starts.get(&lane.partition));
        ensure!(
            lost.is_none(),
            Refusal::State(format!(
                "the pipeline {name} cannot catch up: {} no longer holds all that came after the backup, and corrections \
                 would replace right results with lower ones. Restore a newer backup, or make a pipeline under another name",
                self.plan.topic
            ))
        );
        context.store.write(|tx| {
            if is_outdated(tx)? { begin(tx, ledger, checkpoint, &survey.ends) } else { Ok(()) }
        })?;
        Ok(true)
    }
}

/// `ends` are those of the topic, as of some time after the checkpoint.
pub(super) fn begin(tx: &Tx<'_>, ledger: &Ledger, checkpoint: Checkpoint, ends: &Offsets) -> Result<()> {
    let progress = pipelines::lock(tx, &ledger.id)?;
    let version = Version(checkpoint.reach().max(progress.version).0 + VERSION_LEAP);
    let newest = checkpoint.newest_closed_after(progress.version);
    // After a second restore, the first may not be over.
    let published_before =
        newest.map(|start| ledger.plan.windowing.end_of(start)).max(progress.published_before);
    pipelines::begin_recovery(tx, &ledger.id, version, published_before, ends)?;
    if let Some(end) = published_before {
        pipelines::set_closed_through(tx, &ledger.id, end.max(progress.closed_through.unwrap_or(end)))?;
        ledger.tables.totals.close(tx, end, Version::BEFORE_ALL, version)?;
        // There are some only if it has closed windows which the database that published never did.
        ledger.tables.totals.close_anew(tx, end, version)?;
    }
    Ok(())
}

/// Returns whether the publisher may go on, which it may if there is no recovery.
pub(super) fn try_finish(store: &Store, ledger: &Ledger) -> Result<bool> {
    let (ends, lanes) = store.read(|tx| {
        Ok((pipelines::recovery_ends(tx, &ledger.id)?, sources::lanes(tx, &ledger.source.group)?))
    })?;
    let Some(ends) = ends else { return Ok(true) };
    let has_caught_up = lanes.iter().all(|lane| Some(&lane.next) >= ends.get(&lane.partition));
    if has_caught_up {
        store.write(|tx| pipelines::end_recovery(tx, &ledger.id))?;
    }
    Ok(has_caught_up)
}
