//! All pipelines: those of `weir.toml`, and those that are made over the API.
//!
//! The database is the list. This keeps an object for each, and a thread for each that is to run.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, bail, ensure};
use parking_lot::{Mutex, MutexGuard, RwLock};
use tokio_util::sync::CancellationToken;
use weir_shared::pipeline::{Definition, PipelineState, PipelineStatus};

use super::ledger::{Ledger, Origin};
use super::start::Start;
use super::{Lag, Pipeline, Plan};
use crate::refusal::Refusal;
use crate::store::Tx;
use crate::store::pipelines::{self, Listed, Standing};
use crate::work::{Context, Halt, Trouble, spawn};

/// Each has threads and Kafka clients of its own.
const PIPELINES_MAX: usize = 100;
const FOLLOW_EVERY: Duration = Duration::from_millis(500);
/// A thread that takes longer is stuck on an outage. It can do no harm: its writes fail once the pipeline is gone.
const STOP_WITHIN: Duration = Duration::from_secs(5);

pub struct Pipelines {
    context: Context,
    all: RwLock<BTreeMap<String, Arc<Pipeline>>>,
    /// By name.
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
        for pipeline in pipelines.all().iter().filter(|pipeline| pipeline.is_in_file) {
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

    /// The same, with what other instances have just done.
    pub fn current(&self) -> Result<Vec<Arc<Pipeline>>> {
        if self.context.store.is_shared() {
            drop(self.lock()?);
        }
        Ok(self.all())
    }

    pub fn find(&self, name: &str) -> Result<Arc<Pipeline>> {
        self.known(name).or_else(|_| self.current().and_then(|_| self.known(name)))
    }

    /// Without asking the database.
    pub fn known(&self, name: &str) -> Result<Arc<Pipeline>> {
        let found = self.all.read().get(name).cloned();
        Ok(found.ok_or_else(|| Refusal::NotFound(format!("there is no pipeline {name}")))?)
    }

    /// Whoever changes the list holds this.
    fn lock(&self) -> Result<MutexGuard<'_, BTreeMap<String, Run>>> {
        let mut runs = self.runs.lock();
        self.follow(&mut runs)?;
        Ok(runs)
    }

    pub fn create(&self, definition: Definition) -> Result<PipelineStatus> {
        let Context { kafka, store, .. } = &self.context;
        let plan = Plan::checked(&definition)?;
        let start = Start::resolve(&self.context, &plan)?;
        let existing = plan
            .result_topics()
            .iter()
            .map(|topic| kafka.find_topic(topic))
            .collect::<Result<Vec<_>, _>>()?;
        let mut runs = self.lock()?;
        let taken = || {
            Refusal::State(format!(
                "there is a pipeline {} already. A definition is fixed, so give this one another name",
                plan.name
            ))
        };
        ensure!(self.known(&plan.name).is_err(), taken());
        ensure!(
            self.all.read().len() < PIPELINES_MAX,
            Refusal::State(format!("there are {PIPELINES_MAX} pipelines already"))
        );
        if let Some(topic) = existing.into_iter().flatten().next() {
            // Even an empty one may be someone's, who has yet to write to it.
            bail!(Refusal::State(format!(
                "the topic {} exists already; choose another name, or others under `names`",
                topic.name
            )));
        }
        match Ledger::create(store, &definition, &plan, Origin::Api, Some(&start))
            .map_err(anyhow::Error::downcast)
        {
            Ok(created) => ensure!(created.is_some(), taken()),
            Err(Ok(Halt(cause))) => bail!(Refusal::State(cause)),
            Err(Err(outage)) => return Err(outage),
        }
        self.load_all(&mut runs)?;
        let pipeline = self.known(&plan.name)?;
        pipeline.is_just_made.store(true, Relaxed);
        self.match_threads(&mut runs);
        drop(runs);
        pipeline.status(Lag::Measured)
    }

    /// Once a pause returns, the pipeline saves nothing more. A deletion waits until the answer is made.
    pub fn set_paused(&self, name: &str, paused: bool) -> Result<PipelineStatus> {
        let mut runs = self.lock()?;
        let pipeline = self.known(name)?;
        if let Some(cause) = pipeline.own_problem().filter(|_| pipeline.state() == PipelineState::Stopped) {
            bail!(Refusal::State(format!("the pipeline {name} has stopped: {cause}")));
        }
        let id = &pipeline
            .ledger
            .get()
            .ok_or_else(|| Refusal::State(format!("the pipeline {name} has not started")))?
            .id;
        // One that has been taken out of weir.toml goes on as if it had been made here.
        self.context.store.write(|tx| pipelines::steer(tx, id, paused, pipeline.is_configured()))?;
        self.follow(&mut runs)?;
        runs.get(name).filter(|_| paused).into_iter().for_each(Run::end);
        pipeline.status(Lag::Measured)
    }

    /// Its result topics stay, and are no longer this installation's.
    pub fn delete(&self, name: &str, tables: Tables) -> Result<()> {
        let mut runs = self.lock()?;
        let pipeline = self.known(name)?;
        ensure!(
            !pipeline.is_configured(),
            Refusal::State(format!(
                "the pipeline {name} is configured, and would come back; take it out of weir.toml first"
            ))
        );
        runs.remove(name).iter().for_each(Run::end);
        let ledger = self.context.store.write(|tx| Ledger::delete(tx, name))?;
        self.all.write().remove(name);
        drop(runs);
        let Some(ledger) = ledger else { return Ok(()) };
        if tables == Tables::Drop {
            // Beside other writes, since a server makes it wait for a backup that is under way.
            let dropped = self.context.store.write_beside(|tx| ledger.tables.drop(tx));
            dropped.context("the pipeline is deleted, but its tables could not be dropped")?;
        }
        // Other instances leave it within a second. A group that cannot be deleted now expires with its offsets.
        let started = Instant::now();
        while self.context.kafka.delete_group(&ledger.source.group).is_err()
            && started.elapsed() < STOP_WITHIN
        {
            std::thread::sleep(FOLLOW_EVERY);
        }
        Ok(())
    }

    /// Has the named pipeline, or else all, go on from a restored database. Returns those that needed it.
    pub fn recover(&self, name: Option<&str>) -> Result<Vec<String>> {
        let mut runs = self.lock()?;
        let chosen = name.map_or_else(|| Ok(self.all()), |name| self.known(name).map(|one| vec![one]))?;
        // All are tried, so that one which is refused holds up no other.
        let outcomes: Vec<_> = chosen
            .iter()
            .map(|pipeline| Ok(pipeline.recover()?.then(|| pipeline.plan.name.clone())))
            .collect();
        self.follow(&mut runs)?;
        outcomes.into_iter().filter_map(Result::transpose).collect()
    }

    /// Keeps the threads in step with the database, until the stop.
    pub fn run(&self) {
        let trouble = Trouble::default();
        while let Ok(Some(())) =
            self.context.persist("starting pipelines", &trouble, || self.lock().map(drop))
        {
            self.context.sleep(FOLLOW_EVERY);
        }
        std::mem::take(&mut *self.runs.lock()).into_values().for_each(|run| _ = run.thread.join());
    }

    /// Returns the names of those that another instance has deleted.
    fn load(&self) -> Result<Vec<String>> {
        // Before the snapshot, which would lack one that a thread stores meanwhile.
        let stored_before: Vec<_> =
            self.all().into_iter().filter(|pipeline| pipeline.id().is_some()).collect();
        self.context.store.read(|tx| {
            let (listed, mut deleted) = (pipelines::list(tx)?, Vec::new());
            for gone in stored_before
                .iter()
                .filter(|pipeline| listed.iter().all(|one| pipeline.id() != Some(&one.id)))
            {
                let (name, mut all) = (gone.plan.name.clone(), self.all.write());
                all.remove(&name);
                if gone.is_in_file {
                    all.insert(
                        name.clone(),
                        Pipeline::new(self.context.clone(), gone.definition.clone(), true)?.into(),
                    );
                }
                deleted.push(name);
            }
            listed.into_iter().try_for_each(|listed| self.load_one(tx, listed)).map(|()| deleted)
        })
    }

    fn load_one(&self, tx: &Tx<'_>, listed: Listed) -> Result<()> {
        let pipeline = match self.known(&listed.name) {
            Ok(pipeline) => pipeline,
            Err(_) => {
                let Some(stored) = pipelines::find(tx, &listed.name)? else { return Ok(()) };
                Arc::new(Pipeline::new(self.context.clone(), stored.definition, false)?)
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
        *pipeline.standing.lock() = match listed.standing {
            Standing::Active if listed.from_file && !pipeline.is_configured() => Standing::Paused,
            standing => standing,
        };
        self.all.write().insert(listed.name, pipeline);
        Ok(())
    }

    /// And stops those that have been deleted.
    fn load_all(&self, runs: &mut BTreeMap<String, Run>) -> Result<()> {
        self.load()?.iter().filter_map(|deleted| runs.remove(deleted)).for_each(|run| run.stop.cancel());
        Ok(())
    }

    fn follow(&self, runs: &mut BTreeMap<String, Run>) -> Result<()> {
        self.load_all(runs).map(|()| self.match_threads(runs))
    }

    /// Starts and stops threads as the loaded standings say.
    fn match_threads(&self, runs: &mut BTreeMap<String, Run>) {
        // One that has halted keeps its place, and is not started again.
        let has_halted = |name: &str| self.known(name).is_ok_and(|pipeline| pipeline.halted.get().is_some());
        runs.retain(|name, run| !run.thread.is_finished() || has_halted(name));
        for pipeline in self.all().into_iter().filter(|_| !self.context.stopping()) {
            match (runs.get(&pipeline.plan.name), pipeline.standing()) {
                (Some(run), Standing::Paused | Standing::Outdated) => run.stop.cancel(),
                (None, Standing::Active) => {
                    let (name, context) = (pipeline.plan.name.clone(), self.context.child());
                    let stop = context.stop.clone();
                    runs.insert(name, Run { stop, thread: spawn("fold", move || pipeline.run(&context)) });
                }
                _ => {}
            }
        }
    }
}
