//! From parsed arguments to a running server, and back down.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};
use parking_lot::Mutex;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::output::Progress;
use super::{Options, secret};
use crate::app::{App, config};
use crate::gateway::Gateway;
use crate::gateway::produce::Rules;
use crate::http::Server;
use crate::kafka::Kafka;
use crate::orders::{self, DEFAULT_RATE};
use crate::pipeline::Plan;
use crate::record::Millis;
use crate::replay;
use crate::sandbox::Sandbox;
use crate::store::{Address, Store};
use crate::work::{Context, Trouble, spawn};

/// How long requests get to finish. With the next, it stays within the 30 s that Kubernetes gives.
const DRAIN: Duration = Duration::from_secs(20);
/// How long jobs get to finish after that. Cutting them off is safe, since every one of them survives a crash.
const WIND_DOWN: Duration = Duration::from_secs(3);
/// The address is printed once all is ready, or after this long, when the dashboard can say what is not.
const READY_WITHIN: Duration = Duration::from_secs(15);

pub fn launch(brokers: Option<String>, demo: Option<config::Orders>, options: Options) -> Result<()> {
    // Whatever can be wrong with the arguments is found before the broker's seconds are spent.
    let file = options.config.as_deref().map(config::File::read).transpose()?.unwrap_or_default();
    if options.config.is_none() && std::path::Path::new("weir.toml").exists() {
        tracing::warn!("weir.toml is not read without --config weir.toml");
    }
    for definition in &file.pipelines {
        Plan::new(definition).with_context(|| format!("pipeline {}", definition.name))?;
    }
    let rules = Rules::new(file.producers)?;
    let (is_demo, has_cluster) = (demo.is_some(), demo.is_none() || brokers.is_some());
    let settings = if has_cluster {
        options.client.for_cluster(brokers.as_deref())?
    } else {
        options.client.for_sandbox()?
    };
    let brokers = has_cluster.then(|| settings.brokers().to_owned());
    allow_more_files();
    let (listener, policy, url) = options.exposure.open(file.tokens, file.anonymous)?;
    // With a cluster and a database of its own, it needs no disk.

    let data_dir = || data_dir(options.data_dir.clone(), is_demo, has_cluster);
    let database = secret("--database", options.database.as_deref(), options.database_file.as_deref())?;
    let database = database.map(|url| Address::parse(url.reveal())).transpose().context("--database")?;
    let store = Store::open(
        database.map_or_else(|| data_dir().map(|data| Address::Sqlite(data.join("weir.db"))), Ok)?,
    )?;

    let progress = Progress::new(options.log_format);
    let (brokers, sandbox) = match brokers {
        Some(brokers) => (brokers, None),
        None => {
            let sandbox = Sandbox::start(&data_dir()?.join("kafka"), &|step| progress.step(step))?;
            (sandbox.brokers(), Some(Arc::new(Mutex::new(sandbox))))
        }
    };
    let context = Context::new(Kafka::new(settings.at(&brokers))?, store)?;

    let orders = scenario(demo, file.orders);
    let replays = replay::Policy {
        running_max: options.max_replays,
        targets: options.allow_target,
        orders: orders.is_some(),
    };
    let gateway = Gateway::new(context.clone(), file.gateway, rules);
    let app = Arc::new(App::new(
        context.clone(),
        listener.socket.local_addr()?.port(),
        orders,
        file.pipelines,
        replays,
        gateway,
    )?);
    let server = Arc::new(Server::new(app.clone(), policy)?);

    let runtime =
        tokio::runtime::Builder::new_multi_thread().max_blocking_threads(64).enable_all().build()?;
    let (draining, hurry) = (server.draining.clone(), CancellationToken::new());
    runtime.block_on(async { follow_signals([draining.clone(), hurry.clone()]) })?;
    let serving = runtime.spawn(listener.serve(server.clone()));
    let jobs = spawn("probe-kafka", {
        let app = app.clone();
        move || app.run()
    });
    let recording = spawn("audit-log", move || server.run());
    if let Some(sandbox) = sandbox.clone() {
        let context = context.clone();
        spawn("sandbox", move || keep_running(&context, &sandbox));
    }

    await_ready(&app, &progress, &draining);
    drop(progress);
    if !draining.is_cancelled() {
        options.log_format.announce(&url, &brokers, &context.store.address().to_string());
    }

    // The jobs go on through the drain, since requests may be waiting for them.
    runtime.block_on(async {
        draining.cancelled().await;
        if !matches!(hurry.run_until_cancelled(tokio::time::timeout(DRAIN, serving)).await, Some(Ok(_))) {
            tracing::warn!("stopping before every request has been answered");
        }
    });
    context.stop.cancel();
    let closing = runtime.spawn({
        let app = app.clone();
        async move { app.gateway.closed().await }
    });
    let stopped_at = Instant::now();
    while !(jobs.is_finished() && recording.is_finished() && closing.is_finished())
        && stopped_at.elapsed() < WIND_DOWN
    {
        std::thread::sleep(Duration::from_millis(10));
    }
    match app.gateway.unwritten_bytes() {
        0 => {}
        bytes => tracing::error!(
            "Kafka has not acknowledged about {bytes} bytes of records that the gateway had taken; they may be lost"
        ),
    }
    // A broker in the middle of a restart is left to its watchdog.
    if let Some(mut sandbox) =
        sandbox.as_ref().and_then(|sandbox| sandbox.try_lock_for(Duration::from_millis(100)))
    {
        sandbox.stop();
    }
    runtime.shutdown_background();
    Ok(())
}

/// The order scenario's settings, if it is to run. `weir serve` generates nothing unless the file says so.
fn scenario(demo: Option<config::Orders>, file: Option<config::Orders>) -> Option<orders::Config> {
    let (rate, history) =
        if demo.is_some() { (DEFAULT_RATE.get(), Millis::MINUTE.times(60)) } else { (0, Millis(0)) };
    let given = || demo.iter().chain(&file);
    demo.or(file).map(|_| orders::Config {
        rate: given().find_map(|given| given.rate).unwrap_or(rate),
        history: given().find_map(|given| given.history).map_or(history, |history| history.0),
    })
}

fn data_dir(given: Option<PathBuf>, demo: bool, own_cluster: bool) -> Result<PathBuf> {
    // A database belongs to one cluster, so each way of running has a default of its own.
    let name = match (demo, own_cluster) {
        (true, false) => "demo",
        (true, true) => "demo-on-cluster",
        (false, _) => "serve",
    };
    let default = || dirs::data_dir().map(|data| data.join("weir").join(name));
    let folder = given.or_else(default).context("there is no home directory; give --data-dir")?;
    std::fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
    Ok(folder)
}

/// A subscribed consumer instance takes a dozen, and the usual soft limit is 1,024 or less.
fn allow_more_files() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    // macOS refuses an unlimited one.
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let _ = setrlimit(
        Resource::Nofile,
        Rlimit { current: current.map(|now| now.max(maximum.unwrap_or(10_240))), maximum },
    );
}

/// Each signal cancels the next of these.
fn follow_signals(stages: [CancellationToken; 2]) -> Result<()> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    tokio::spawn(async move {
        for stage in stages {
            tokio::select! {
                _ = interrupt.recv() => stage.cancel(),
                _ = terminate.recv() => stage.cancel(),
            }
        }
    });
    Ok(())
}

fn keep_running(context: &Context, sandbox: &Mutex<Sandbox>) {
    while !context.stopping() {
        if !sandbox.lock().is_running() {
            tracing::warn!("the private Kafka has ended; starting it again");
            let _ = context.persist("the private Kafka", &Trouble::default(), || sandbox.lock().restart());
        }
        context.sleep(Duration::from_millis(500));
    }
}

fn await_ready(app: &App, progress: &Progress, draining: &CancellationToken) {
    progress.step(if app.orders.is_some() { "Setting up the order scenario" } else { "Connecting to Kafka" });
    let started = Instant::now();
    while !app.health().faults.is_empty() && started.elapsed() < READY_WITHIN && !draining.is_cancelled() {
        app.context.sleep(Duration::from_millis(20));
    }
}
