//! Topics as a target, for a copy and for a redrive: exactly once, because each Kafka transaction carries the
//! job's progress along with its records.

mod copier;
mod dead_letters;
mod router;

use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
pub use copier::Copier;
pub use dead_letters::DeadLetters;
pub use router::Router;
use weir_shared::replay::Replay;

use super::{Answer, Sent, Sink};
use crate::kafka::{self, Checkpointed, Load, Message, Writer};
use crate::record::Time;
use crate::replay::plan::{Outlet, Plan};
use crate::store::replays::progress::{self, Progress};
use crate::topics;
use crate::work::{Context, Every, Halt};

const VERIFY_EVERY: Duration = Duration::from_secs(1);

pub struct Topics<'a> {
    context: &'a Context,
    id: String,
    copier: Copier,
    output: Checkpointed,
    compression: Compression,
    verify: Every,
    /// As of the last save.
    now: Time,
}

/// Compressing halves the speed of a copy, so it begins only with a record that does not fit otherwise.
#[derive(Clone, Copy, PartialEq)]
enum Compression {
    Off,
    Needed,
    On,
}

/// Takes over the job's writer, which aborts what a dead one left open, and saves what that one last committed.
pub fn recover(context: &Context, id: &str, load: Load) -> Result<Checkpointed> {
    let (output, checkpoint) = topics::resume_writer::<Progress>(context, id, load)?;
    context.store.write(|tx| {
        let saves = progress::current(tx, id)?.0.saves;
        let Some(checkpoint) = checkpoint.filter(|checkpoint| checkpoint.saves > saves) else { return Ok(()) };
        let cause = "Kafka has this replay further on than the database, as after a restore from a backup. Going on would send records twice";
        ensure!(checkpoint.saves == saves + 1, Halt(cause.into()));
        progress::save(tx, id, &checkpoint)
    })?;
    Ok(output)
}

impl<'a> Topics<'a> {
    pub fn open(context: &'a Context, job: &Replay, plan: &Plan) -> Result<Self> {
        let id = job.replay_group_id.clone();
        verify(context, &plan.outlets)?;
        let copier = Copier::new(&context.kafka, &id, &job.topic, &job.request.target, plan)?
            .context("the target is no topic")?;
        let output = recover(context, &id, copier.load(false))?;
        Ok(Self {
            context,
            id,
            copier,
            output,
            compression: Compression::Off,
            verify: Every::new(VERIFY_EVERY),
            now: Time::now(),
        })
    }
}

/// A missing topic is waited for, since a broker that has just started may deny one that it has.
fn verify(context: &Context, outlets: &[Outlet]) -> kafka::Result<()> {
    outlets.iter().try_for_each(|Outlet { topic, .. }| {
        match context.kafka.topic(&topic.name)?.id == topic.id {
            true => Ok(()),
            false => {
                Err(kafka::Error::Gone(format!("the target {} was deleted and created again", topic.name)))
            }
        }
    })
}

impl Sink for Topics<'_> {
    fn send(&mut self, message: &Message<'_>) -> Result<Sent> {
        match self.copier.copy(message, self.now) {
            Err(reason) => return Ok(Sent::Answered(Answer::Refused(reason))),
            Ok(copy) if copy.needs_compression && self.compression != Compression::On => {
                self.compression = Compression::Needed;
                return Ok(Sent::NotYet);
            }
            Ok(copy) => self.output.writer.send(copy.outgoing)?,
        }
        Ok(Sent::Answered(Answer::Taken))
    }

    fn is_full(&self) -> bool {
        self.compression == Compression::Needed
    }

    fn commit(&mut self, progress: &Progress) -> Result<()> {
        self.now = Time::now();
        if self.output.writer.in_transaction() {
            if self.verify.due() {
                verify(self.context, &self.copier.router.outlets)?;
            }
            self.output.commit(progress)?;
        }
        if self.compression == Compression::Needed {
            self.output.writer = Writer::open(&self.context.kafka, &self.id, self.copier.load(true))?;
            self.compression = Compression::On;
        }
        Ok(())
    }

    fn collect(&mut self, wait: Duration) -> Vec<(crate::record::Partition, Answer)> {
        if !wait.is_zero() {
            self.output.writer.idle();
            std::thread::sleep(wait);
        }
        Vec::new()
    }
}
