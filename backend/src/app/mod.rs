//! One running Weir: its features, wired to Kafka and the database.

pub mod config;
mod dependents;
mod health;
mod instances;
mod metrics;

use std::sync::Arc;
use std::thread;

use anyhow::Result;
use parking_lot::Mutex;
use weir_shared::Recovered;
use weir_shared::pipeline::Definition;

use crate::console::Console;
use crate::gateway::Gateway;
use crate::orders::{self, Orders};
use crate::pipeline::Pipelines;
use crate::record::Time;
use crate::replay::{self, Replays};
use crate::work::{Context, spawn_scoped};

pub struct App {
    pub context: Context,
    pub pipelines: Pipelines,
    /// `None` unless the order scenario is configured.
    pub orders: Option<Arc<Orders>>,
    pub replays: Replays,
    pub gateway: Gateway,
    pub console: Console,
    /// Its host and port.
    name: String,
    started_at: Time,
    /// Why Kafka does not answer, as of the last probe.
    kafka_fault: Mutex<Option<String>>,
}

impl App {
    /// Checks the definitions. Nothing is started, and Kafka is not touched.
    pub fn new(
        context: Context,
        port: u16,
        orders: Option<orders::Config>,
        definitions: Vec<Definition>,
        replays: replay::Policy,
        gateway: Gateway,
    ) -> Result<Self> {
        let pipelines = Pipelines::new(
            context.clone(),
            orders.map(|_| orders::definition()).into_iter().chain(definitions),
        )?;
        Ok(Self {
            pipelines,
            gateway,
            console: Console::new(context.clone()),
            orders: orders.map(|config| Orders::new(context.clone(), config)).transpose()?.map(Arc::new),
            name: format!("{}:{port}", rustix::system::uname().nodename().to_string_lossy()),
            started_at: Time::now(),
            replays: Replays::new(context.clone(), replays),
            kafka_fault: Mutex::new(Some("connecting".into())),
            context,
        })
    }

    /// Has what has stopped because the database was restored go on: one pipeline, or else everything.
    pub fn recover(&self, pipeline: Option<&str>) -> Result<Recovered> {
        let orders = self
            .orders
            .as_ref()
            .filter(|_| pipeline.is_none_or(|name| name == weir_shared::orders::PIPELINE));
        Ok(Recovered {
            orders: orders.map_or(Ok(false), |orders| orders.recover())?,
            pipelines: self.pipelines.recover(pipeline)?,
        })
    }

    /// Runs every job, and returns when all have seen the stop.
    pub fn run(&self) {
        thread::scope(|scope| {
            let mut jobs = vec![
                spawn_scoped(scope, "pipelines", || self.pipelines.run()),
                spawn_scoped(scope, "replays", || self.replays.run()),
            ];
            jobs.extend(self.orders.iter().map(|orders| spawn_scoped(scope, "generator", || orders.run())));
            // To the very end, so that no job loses its lease while it makes its last save.
            spawn_scoped(scope, "fleet", move || {
                self.context.fleet.stay(|| self.notes(), || jobs.iter().all(|job| job.is_finished()))
            });
            spawn_scoped(scope, "gateway", || self.gateway.run());
            spawn_scoped(scope, "probe-database", || self.probe_database());
            self.probe_kafka();
        });
    }
}
