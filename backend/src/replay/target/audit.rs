//! A pipeline's audit as a target: the records are recounted, and then the windows are compared.

use anyhow::{Context as _, Result};
use weir_shared::replay::Replay;

use super::{Answer, Sent, Sink};
use crate::kafka::Message;
use crate::pipeline::audit::Audit;
use crate::record::{Millis, Time};
use crate::replay::plan::Plan;
use crate::store::Tx;
use crate::store::replays::audits;
use crate::store::replays::progress::{self, Round};
use crate::work::Context;

/// A year of expired windows must not crowd the differences off the list.
const UNVERIFIABLE_LISTED: u64 = 1000;

pub struct Auditor<'a> {
    context: &'a Context,
    id: String,
    audit: Audit,
    repair: bool,
    now: Time,
}

impl<'a> Auditor<'a> {
    pub fn open(
        context: &'a Context,
        job: &Replay,
        plan: &Plan,
        pipeline: &str,
        repair: bool,
    ) -> Result<Self> {
        let (id, scope) = (job.replay_group_id.clone(), plan.audit.clone().context("the job has no scope")?);
        let audit = context.store.write(|tx| {
            let range = progress::range(tx, &id, Round::FIRST, |whole| [whole.start, whole.end])?;
            Audit::open(tx, pipeline, scope, &range, job.number)
        })?;
        Ok(Self { context, id, audit, repair, now: Time::now() })
    }
}

impl Sink for Auditor<'_> {
    fn send(&mut self, message: &Message<'_>) -> Result<Sent> {
        self.audit.add(message, self.now);
        Ok(Sent::Answered(Answer::Taken))
    }

    fn is_full(&self) -> bool {
        self.audit.is_full()
    }

    fn write(&mut self, tx: &Tx<'_>) -> Result<()> {
        self.audit.save(tx)
    }

    fn conclude(&mut self) -> Result<bool> {
        let Context { kafka, store, .. } = self.context;
        let (mut counts, from) = store.read(|tx| audits::standing(tx, &self.id))?;
        let Some(mut verdicts) = store.read(|tx| self.audit.examine(kafka, tx, from))? else {
            return Ok(false);
        };
        let Some(until) = verdicts.last().map(|last| last.start + Millis(1)) else { return Ok(true) };
        store.write(|tx| {
            if self.repair && !self.audit.repair(kafka, tx, &mut verdicts)? {
                return Ok(());
            }
            let mut listed = Vec::new();
            for verdict in verdicts {
                counts.windows += 1;
                counts.unverifiable_windows += u64::from(!verdict.is_verified);
                counts.differences += verdict.differences;
                counts.repaired += if self.repair { verdict.differences } else { 0 };
                if verdict.is_verified || counts.unverifiable_windows <= UNVERIFIABLE_LISTED {
                    listed.extend(verdict.listed);
                }
            }
            audits::advance(tx, &self.id, counts, until, listed)
        })?;
        Ok(false)
    }
}
