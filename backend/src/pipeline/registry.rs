//! All pipelines: those of `weir.toml`, and those that are made over the API.
//!
//! The database is the list. This keeps an object for each, and a thread for each that is to run.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use parking_lot::{Mutex, RwLock};
use tokio_util::sync::CancellationToken;
use weir_shared::pipeline::{Definition, PipelineStatus};

use super::ledger::{Ledger, Origin};
use super::start::Start;
use super::{Lag, Pipeline, Plan};
use crate::refusal::Refusal;
use crate::store::{pipelines, topics};
use crate::work::{Context, Halt, Trouble, spawn};

/// Each has threads and Kafka clients of its own.
const PIPELINES_MAX: usize = 100;
const FOLLOW_EVERY: Duration = Duration::from_millis(500);
/// A thread that takes longer is stuck on an outage. It can do no harm: its writes fail once the pipeline is gone.
const STOP_WITHIN: Duration = Duration::from_secs(5);

pub struct Pipelines {
    context: Context,
    all: RwLock<BTreeMap<String, Arc<Pipeline>>>,
    /// By name. Whoever changes the list holds this.
    runs: Mutex<BTreeMap<String, Run>>,
}

struct Run {
    stop: CancellationToken,
    thread: JoinHandle<()>,
}

impl Run {
    fn end(&self) {
        self.stop.cancel();
        let started = Instant::now();
        while !self.thread.is_finished() && started.elapsed() < STOP_WITHIN {
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tables {
    Keep,
    Drop,
}

impl Pipelines {
    /// Nothing is started, and Kafka is not touched.
    pub fn new(context: Context, configured: impl IntoIterator<Item = Definition>) -> Result<Self> {
        let mut all = BTreeMap::new();
        for definition in configured {
            let name = definition.name.clone();
            let pipeline = Arc::new(Pipeline::new(context.clone(), definition, true)?);
            ensure!(all.insert(name.clone(), pipeline).is_none(), "there are two pipelines named {name}");
        }
        let pipelines = Self { context, all: all.into(), runs: Mutex::default() };
        pipelines.load()?;
        // One that is later taken out of the file must not go back to a `retain` that it once had.
        for pipeline in pipelines.all().iter().filter(|pipeline| pipeline.is_configured) {
            let store = &pipelines.context.store;
            if let Some(id) = pipeline.id()
                && let Some(stored) = store.read(|tx| pipelines::find(tx, &pipeline.plan.name))?
                && stored.definition != pipeline.definition
            {
                store.write(|tx| pipelines::redefine(tx, id, &pipeline.definition))?;
            }
        }
        Ok(pipelines)
    }

    /// By name.
    pub fn all(&self) -> Vec<Arc<Pipeline>> {
        self.all.read().values().cloned().collect()
    }

    pub fn find(&self, name: &str) -> Result<Arc<Pipeline>, Refusal> {
        self.all
            .read()
            .get(name)
            .cloned()
            .ok_or_else(|| Refusal::NotFound(format!("there is no pipeline {name}")))
    }

    pub fn create(&self, definition: Definition) -> Result<PipelineStatus> {
        let Context { kafka, store, .. } = &self.context;
        let plan = Plan::checked(&definition)?;
        let start = Start::resolve(&self.context, &plan)?;
        let mut runs = self.runs.lock();
        ensure!(
            self.find(&plan.name).is_err(),
            Refusal::State(format!(
                "there is a pipeline {} already. A definition is fixed, so give this one another name",
                plan.name
            ))
        );
        ensure!(
            self.all.read().len() < PIPELINES_MAX,
            Refusal::State(format!("there are {PIPELINES_MAX} pipelines already"))
        );
        for topic in plan.result_topics() {
            // Even an empty one may be someone's, who has yet to write to it.
            let cause =
                format!("the topic {topic} exists already; choose another name, or others under `names`");
            ensure!(kafka.find_topic(&topic)?.is_none(), Refusal::State(cause));
        }
        if let Err(error) =
            store.write(|tx| Ledger::create(tx, &definition, &plan, Origin::Api, Some(&start)))
        {
            bail!(error.downcast().map_or_else(|error| error, |Halt(cause)| Refusal::State(cause).into()));
        }
        self.follow(&mut runs)?;
        self.find(&plan.name)?.status(Lag::Measured)
    }

    /// Once a pause returns, the pipeline saves nothing more. A deletion waits until the answer is made.
    pub fn set_paused(&self, name: &str, paused: bool) -> Result<PipelineStatus> {
        let mut runs = self.runs.lock();
        let pipeline = self.find(name)?;
        if let Some(halt) = pipeline.halted.get() {
            bail!(Refusal::State(format!("the pipeline {name} has stopped: {halt}")));
        }
        let id = &pipeline
            .ledger
            .get()
            .ok_or_else(|| Refusal::State(format!("the pipeline {name} has not started")))?
            .id;
        // One that has been taken out of weir.toml goes on as if it had been made here.
        self.context.store.write(|tx| pipelines::steer(tx, id, paused, pipeline.is_configured))?;
        self.follow(&mut runs)?;
        runs.get(name).filter(|_| paused).into_iter().for_each(Run::end);
        pipeline.status(Lag::Measured)
    }

    /// Its result topics stay, and are no longer this installation's.
    pub fn delete(&self, name: &str, tables: Tables) -> Result<()> {
        let mut runs = self.runs.lock();
        let pipeline = self.find(name)?;
        ensure!(
            !pipeline.is_configured,
            Refusal::State(format!(
                "the pipeline {name} is configured, and would come back; take it out of weir.toml first"
            ))
        );
        runs.remove(name).iter().for_each(Run::end);
        let group = self.context.store.write(|tx| {
            let Some(ledger) = Ledger::stored(tx, name)? else { return Ok(None) };
            pipelines::delete(tx, &ledger.id, &ledger.source.group)?;
            ledger.plan.result_topics().iter().try_for_each(|topic| topics::set_claim(tx, topic, None))?;
            if tables == Tables::Drop {
                ledger.tables.drop(tx)?;
            }
            Ok(Some(ledger.source.group))
        })?;
        self.all.write().remove(name);
        // A group that cannot be deleted now expires with its offsets.
        let started = Instant::now();
        while group.as_ref().is_some_and(|group| self.context.kafka.delete_group(group).is_err())
            && started.elapsed() < STOP_WITHIN
        {
            std::thread::sleep(FOLLOW_EVERY);
        }
        Ok(())
    }

    /// Keeps the threads in step with the database, until the stop.
    pub fn run(&self) {
        let trouble = Trouble::default();
        while let Ok(Some(())) =
            self.context.persist("starting pipelines", &trouble, || self.follow(&mut self.runs.lock()))
        {
            self.context.sleep(FOLLOW_EVERY);
        }
        std::mem::take(&mut *self.runs.lock()).into_values().for_each(|run| _ = run.thread.join());
    }

    fn load(&self) -> Result<()> {
        self.context.store.read(|tx| {
            for listed in pipelines::list(tx)? {
                let pipeline = match self.find(&listed.name) {
                    Ok(pipeline) => pipeline,
                    Err(_) => {
                        let Some(stored) = pipelines::find(tx, &listed.name)? else { continue };
                        let pipeline =
                            Arc::new(Pipeline::new(self.context.clone(), stored.definition, false)?);
                        self.all.write().entry(listed.name).or_insert(pipeline).clone()
                    }
                };
                // Here and not when it starts, which a paused one does not.
                if pipeline.ledger.get().is_none() && pipeline.halted.get().is_none() {
                    match Ledger::find(tx, &pipeline.plan).map_err(anyhow::Error::downcast) {
                        Ok(found) => found.into_iter().for_each(|ledger| _ = pipeline.ledger.set(ledger)),
                        Err(Ok(halt)) => _ = pipeline.halted.set(halt),
                        Err(Err(outage)) => return Err(outage),
                    }
                }
                pipeline.set_paused(listed.paused || listed.from_file && !pipeline.is_configured);
            }
            Ok(())
        })
    }

    fn follow(&self, runs: &mut BTreeMap<String, Run>) -> Result<()> {
        self.load()?;
        // One that has halted keeps its place, and is not started again.
        runs.retain(|_, run| !(run.stop.is_cancelled() && run.thread.is_finished()));
        for pipeline in self.all().into_iter().filter(|_| !self.context.stopping()) {
            match runs.get(&pipeline.plan.name) {
                Some(run) if pipeline.is_paused() => run.stop.cancel(),
                None if !pipeline.is_paused() => {
                    let (name, context) = (pipeline.plan.name.clone(), self.context.child());
                    let stop = context.stop.clone();
                    runs.insert(name, Run { stop, thread: spawn("fold", move || pipeline.run(&context)) });
                }
                _ => {}
            }
        }
        Ok(())
    }
}
