//! From parsed arguments to a running server, and back down.

use std::io::Write;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use parking_lot::Mutex;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::Options;
use crate::app::{App, config};
use crate::gateway::Gateway;
use crate::gateway::produce::Rules;
use crate::http::{self, Access, Server};
use crate::kafka::{Kafka, Settings};
use crate::orders::{self, DEFAULT_RATE};
use crate::pipeline::Plan;
use crate::record::Millis;
use crate::replay;
use crate::sandbox::Sandbox;
use crate::store::{Address, Store};
use crate::work::{Context, Trouble, spawn};

/// How long jobs get to finish. Cutting them off is safe, since every one of them survives a crash.
const WIND_DOWN: Duration = Duration::from_secs(3);
/// The address is printed once all is ready, or after this long, when the dashboard can say what is not.
const READY_WITHIN: Duration = Duration::from_secs(15);

pub fn launch(brokers: Option<String>, demo: Option<config::Orders>, options: Options) -> Result<()> {
    // Whatever can be wrong with the arguments is found before the broker's seconds are spent.
    let file = options.config.as_deref().map(config::File::read).transpose()?.unwrap_or_default();
    for definition in &file.pipelines {
        Plan::new(definition).with_context(|| format!("pipeline {}", definition.name))?;
    }
    let rules = Rules::new(file.producers)?;
    let settings = Settings::default().with(properties(&options.properties)?)?;
    ensure!(
        options.listen.ip().is_loopback() || options.token.is_some(),
        "--listen {} would open Weir to the network; set --token as well",
        options.listen
    );
    let listener = TcpListener::bind(options.listen).with_context(|| {
        format!("cannot listen on {}; choose another address with --listen", options.listen)
    })?;
    // With a cluster and a database of its own, it needs no disk.
    let (is_demo, has_cluster) = (demo.is_some(), brokers.is_some());
    let data_dir = || data_dir(&options, is_demo, has_cluster);
    let database = options.database.as_deref().map(Address::parse).transpose().context("--database")?;
    let store = Store::open(
        database.map_or_else(|| data_dir().map(|data| Address::Sqlite(data.join("weir.db"))), Ok)?,
    )?;

    allow_more_files();
    let progress = Progress::new();
    let (brokers, sandbox) = match brokers {
        Some(brokers) => (brokers, None),
        None => {
            let sandbox = Sandbox::start(&data_dir()?.join("kafka"), &|step| progress.step(step))?;
            (sandbox.brokers(), Some(Arc::new(Mutex::new(sandbox))))
        }
    };
    let context = Context::new(Kafka::new(settings.at(&brokers))?, store)?;
    let Options { token, read_only, allow_origin, allow_target, max_replays, listen, .. } = options;
    let orders = scenario(demo, file.orders);
    let replays =
        replay::Policy { running_max: max_replays, targets: allow_target, orders: orders.is_some() };
    let gateway = Gateway::new(context.clone(), file.gateway, rules);
    let app = Arc::new(App::new(
        context.clone(),
        listener.local_addr()?.port(),
        orders,
        file.pipelines,
        replays,
        gateway,
    )?);
    let access = Access { token, read_only, origins: allow_origin, loopback_only: listen.ip().is_loopback() };
    let server = Arc::new(Server::new(app.clone(), access));

    let runtime =
        tokio::runtime::Builder::new_multi_thread().max_blocking_threads(64).enable_all().build()?;
    runtime.block_on(async { stop_on_signal(context.stop.clone()) })?;
    let mut address = listener.local_addr()?;
    if address.ip().is_unspecified() {
        address = SocketAddr::from((Ipv4Addr::LOCALHOST, address.port()));
    }
    let serving = runtime.spawn(http::serve(server.clone(), listener));
    let jobs = spawn("probe-kafka", {
        let app = app.clone();
        move || app.run()
    });
    spawn("live", move || server.feed());
    if let Some(sandbox) = sandbox.clone() {
        let context = context.clone();
        spawn("sandbox", move || keep_running(&context, &sandbox));
    }

    await_ready(&app, &progress);
    drop(progress);
    if !context.stopping() {
        let (url, database) = (format!("http://{address}/ui/"), context.store.address());
        // Whoever was reading may have gone, which is no reason to stop.
        let _ = writeln!(
            std::io::stdout(),
            "\n  Weir is running at {url}\n\n  Kafka     {brokers}\n  Database  {database}\n\n  Press Ctrl-C to stop."
        );
    }

    runtime.block_on(context.stop.cancelled());
    let stopped_at = Instant::now();
    while !(jobs.is_finished() && serving.is_finished()) && stopped_at.elapsed() < WIND_DOWN {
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

fn properties(arguments: &[String]) -> Result<Vec<(String, String)>> {
    let pairs = arguments.iter().map(|argument| argument.trim()).filter(|argument| !argument.is_empty()).map(
        |argument| {
            // The argument is not quoted: without its name, it may be a bare password.
            let (name, value) = argument.split_once('=').context("-X takes PROPERTY=VALUE")?;
            Ok((name.trim().into(), value.trim().into()))
        },
    );
    pairs.collect()
}

fn data_dir(options: &Options, demo: bool, own_cluster: bool) -> Result<PathBuf> {
    // A database belongs to one cluster, so each way of running has a default of its own.
    let name = match (demo, own_cluster) {
        (true, false) => "demo",
        (true, true) => "demo-on-cluster",
        (false, _) => "serve",
    };
    let default = || dirs::data_dir().map(|data| data.join("weir").join(name));
    let folder =
        options.data_dir.clone().or_else(default).context("there is no home directory; give --data-dir")?;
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

fn stop_on_signal(stop: CancellationToken) -> Result<()> {
    for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
        let (mut signal, stop) = (signal(kind)?, stop.clone());
        tokio::spawn(async move {
            signal.recv().await;
            stop.cancel();
        });
    }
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

fn await_ready(app: &App, progress: &Progress) {
    progress.step(if app.orders.is_some() { "Setting up the order scenario" } else { "Connecting to Kafka" });
    let started = Instant::now();
    while !app.health().faults.is_empty() && started.elapsed() < READY_WITHIN && !app.context.stopping() {
        app.context.sleep(Duration::from_millis(20));
    }
}

/// A spinner at a terminal, and plain lines anywhere else.
struct Progress(ProgressBar);

impl Progress {
    fn new() -> Self {
        let style = ProgressStyle::with_template("{spinner} {msg} ({elapsed})").expect("a valid template");
        let bar = ProgressBar::new_spinner().with_style(style);
        bar.enable_steady_tick(Duration::from_millis(100));
        Self(bar)
    }

    fn step(&self, step: &str) {
        if self.0.is_hidden() {
            eprintln!("{step}");
        }
        self.0.set_message(step.to_owned());
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
