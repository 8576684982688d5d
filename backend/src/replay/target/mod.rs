//! Where a replay's records go. Each target is a [`Sink`].

mod audit;
mod http;
mod orders;
mod topic;

use std::time::Duration;

use anyhow::Result;
pub use http::{AllowedTarget, Endpoint, credential_header, same_endpoint};
pub use topic::{Copier, DeadLetters, Router};
use weir_shared::replay::{Failure, FailureKind, Replay, Target};

use super::Policy;
use super::plan::Plan;
use crate::kafka::Message;
use crate::record::{Offset, Partition};
use crate::store::replays::progress::Progress;
use crate::store::{Tx, replays};
use crate::work::Context;

const REASON_BYTES_MAX: usize = 300;

pub enum Answer {
    Taken,
    /// For good, and for this reason.
    Refused(String),
}

pub enum Sent {
    Answered(Answer),
    /// The answer will come from [`Sink::collect`]. Until then the sink gets no other record of the partition.
    Pending,
    /// It is to be sent again after the next save.
    NotYet,
}

/// After any error a sink is dropped, and the job opens another from what is saved.
pub trait Sink {
    fn send(&mut self, message: &Message<'_>) -> Result<Sent>;

    /// Whether it needs a save before it takes much more.
    fn is_full(&self) -> bool {
        false
    }

    /// The first half of a save, for a target that can keep the progress together with the records.
    fn commit(&mut self, _: &Progress) -> Result<()> {
        Ok(())
    }

    /// The second half, in the SQL transaction that saves the progress.
    fn write(&mut self, _: &Tx<'_>) -> Result<()> {
        Ok(())
    }

    /// Whether [`Self::send`] returns [`Sent::Pending`].
    fn answers_later(&self) -> bool {
        false
    }

    /// The answers that have come, after waiting up to `wait` for the first.
    fn collect(&mut self, wait: Duration) -> Vec<(Partition, Answer)> {
        std::thread::sleep(wait);
        Vec::new()
    }

    /// The answers that come within a moment. The other pending records are forgotten.
    fn wind_down(&mut self) -> Vec<(Partition, Answer)> {
        Vec::new()
    }

    fn waiting_for(&self) -> Option<String> {
        None
    }

    /// Does a short piece of whatever follows the last record, and returns whether that is done.
    fn conclude(&mut self) -> Result<bool> {
        Ok(true)
    }
}

/// A dry run.
struct Count;

impl Sink for Count {
    fn send(&mut self, _: &Message<'_>) -> Result<Sent> {
        Ok(Sent::Answered(Answer::Taken))
    }
}

/// Afterwards the database has all that the job has done.
pub fn open<'a>(
    context: &'a Context,
    policy: &Policy,
    job: &Replay,
    plan: &Plan,
) -> Result<Box<dyn Sink + 'a>> {
    let (id, target) = (&job.replay_group_id, &job.request.target);
    Ok(match target {
        Target::Topic { .. } | Target::Redrive { .. } => Box::new(topic::Topics::open(context, job, plan)?),
        Target::Http { .. } => {
            let credentials = context.store.read(|tx| replays::credentials(tx, id))?;
            // Checked again, since the server may have been restarted with fewer targets allowed.
            Box::new(http::Http::open(Endpoint::new(target, credentials.as_ref(), &policy.targets)?, job)?)
        }
        Target::Orders {} => Box::new(orders::Orders::new(id)),
        Target::Audit { pipeline, repair } => {
            Box::new(audit::Auditor::open(context, job, plan, pipeline, *repair)?)
        }
        Target::Count {} => Box::new(Count),
    })
}

/// Brings the database up to what the job has done, without taking the job any further.
pub fn recover(context: &Context, job: &Replay) -> Result<()> {
    match job.request.target {
        Target::Topic { .. } | Target::Redrive { .. } => {
            topic::recover(context, &job.replay_group_id, crate::kafka::Load::Own).map(drop)
        }
        _ => Ok(()),
    }
}

pub fn failure(kind: FailureKind, partition: Partition, offset: Offset, mut reason: String) -> Failure {
    reason.truncate(reason.floor_char_boundary(REASON_BYTES_MAX));
    // A reason may quote a record or a reply, and is shown in terminals.
    Failure { kind, partition: partition.0, offset: offset.0, reason: reason.replace(char::is_control, " ") }
}
