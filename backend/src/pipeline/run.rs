//! A pipeline's threads: one folds, one closes windows, one publishes.

use std::num::NonZeroU32;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};

use super::Pipeline;
use super::consume::consume;
use super::duty::Publisher;
use super::ledger::{Ledger, Origin, WentBack};
use super::plan::Emit;
use super::publish::Checkpoint;
use super::retention::Retention;
use super::start::Start;
use crate::refusal::Refusal;
use crate::source::Session;
use crate::store::pipelines::Version;
use crate::work::{Context, Halt, Trouble, spawn_scoped};

impl Pipeline {
    /// Runs until the stop, or until going on would give wrong numbers.
    pub(super) fn run(&self, context: &Context) {
        let context = &context.child();
        let job = |step: &str, trouble: &Trouble, attempt: &mut dyn FnMut() -> Result<()>| {
            let attempt = || match attempt() {
                Err(error) if error.is::<WentBack>() => self.stop_as_outdated(context),
                outcome => outcome,
            };
            if let Err(halt) = context.persist(&self.job(step), trouble, attempt) {
                self.halted.get_or_init(|| halt);
                context.stop.cancel();
            }
        };
        let is_new = self.is_just_made.swap(false, Relaxed) || self.ledger.get().is_none();
        job("starting", &self.troubles.start, &mut || self.start(context));
        let Some(ledger) = self.ledger.get().filter(|_| !context.stopping()) else { return };

        thread::scope(|scope| {
            let troubles = &self.troubles;
            *ledger.floor.lock() = Version::BEFORE_ALL;
            if self.plan.emit != Emit::Never {
                spawn_scoped(scope, "publish", || {
                    job("publishing", &troubles.publish, &mut || self.stand_by(context, ledger))
                });
                // New versions would hide from the publisher that the database is older than its checkpoint.
                self.awaits_publisher.store(true, Relaxed);
                while !is_new && self.publisher() == Publisher::No && !context.stopping() {
                    context.sleep(Duration::from_millis(10));
                }
                self.awaits_publisher.store(false, Relaxed);
            }
            spawn_scoped(scope, "close", || {
                job("closing", &troubles.close, &mut || self.close_windows(context, ledger))
            });
            job("reading", &troubles.fold, &mut || {
                ledger.source.follow(context, &troubles.fold, |session| self.fold(context, ledger, session))
            });
        });
    }

    pub(super) fn job(&self, step: &str) -> String {
        format!("pipeline {} ({step})", self.plan.name)
    }

    fn start(&self, context: &Context) -> Result<()> {
        let store = &context.store;
        let ledger = match self.ledger.get() {
            Some(ledger) => ledger,
            None => self.create(context).map(|ledger| self.ledger.get_or_init(|| ledger))?,
        };
        // MySQL makes tables outside the transaction, so a crash can leave a new pipeline without them.
        if store.is_shared() && store.read(|tx| ledger.progress(tx))?.version == Version::BEFORE_ALL {
            store.write(|tx| ledger.progress(tx).and_then(|_| ledger.tables.create(tx)))?;
        }
        Ok(())
    }

    fn create(&self, context: &Context) -> Result<Ledger> {
        ensure!(self.is_in_file, Halt("it has been deleted".into()));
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
        match Ledger::create(&context.store, &self.definition, &self.plan, Origin::File, start.as_ref())? {
            Some(ledger) => Ok(ledger),
            None => context
                .store
                .read(|tx| Ledger::find(tx, &self.plan))?
                .context("another instance is making it"),
        }
    }

    fn fold(&self, context: &Context, ledger: &Ledger, session: &mut Session<'_>) -> Result<()> {
        // The rate is the whole pipeline's.
        let rate = self.definition.rate.map(|rate| {
            NonZeroU32::new((f64::from(rate.get()) * session.share).round() as u32).unwrap_or(NonZeroU32::MIN)
        });
        self.duty.lock().partitions = session.lanes.iter().map(|lane| lane.partition.0).collect();
        let outcome = consume(ledger, &context.store, rate, session);
        self.duty.lock().partitions.clear();
        outcome
    }

    pub(super) fn prune(&self, ledger: &Ledger, published: Option<Checkpoint>) -> Result<()> {
        self.retain.map_or(Ok(()), |keep| Retention { keep, published }.prune(&self.context.store, ledger))
    }
}
