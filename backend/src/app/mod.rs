//! One running Weir: its features, wired to Kafka and the database.

pub mod config;
mod health;

use std::sync::Arc;
use std::thread;

use anyhow::Result;
use parking_lot::Mutex;
use weir_shared::pipeline::Definition;

use crate::orders::{self, Orders};
use crate::pipeline::Pipelines;
use crate::replay::{self, Replays};
use crate::work::{Context, spawn_scoped};

pub struct App {
    pub context: Context,
    pub pipelines: Pipelines,
    /// `None` unless the order scenario is configured.
    pub orders: Option<Arc<Orders>>,
    pub replays: Replays,
    /// Why Kafka does not answer, as of the last probe.
    kafka_fault: Mutex<Option<String>>,
}

impl App {
    /// Checks the definitions. Nothing is started, and Kafka is not touched.
    pub fn new(
        context: Context,
        orders: Option<orders::Config>,
        definitions: Vec<Definition>,
        replays: replay::Policy,
    ) -> Result<Self> {
        let pipelines = Pipelines::new(
            context.clone(),
            orders.map(|_| orders::definition()).into_iter().chain(definitions),
        )?;
        Ok(Self {
            pipelines,
            orders: orders.map(|config| Arc::new(Orders::new(context.clone(), config))),
            replays: Replays::new(context.clone(), replays),
            kafka_fault: Mutex::new(Some("connecting".into())),
            context,
        })
    }

    /// Runs every job, and returns when all have seen the stop.
    pub fn run(&self) {
        thread::scope(|scope| {
            spawn_scoped(scope, "pipelines", || self.pipelines.run());
            if let Some(orders) = &self.orders {
                spawn_scoped(scope, "generator", || orders.run());
            }
            spawn_scoped(scope, "replays", || self.replays.run());
            spawn_scoped(scope, "probe-database", || self.probe_database());
            self.probe_kafka();
        });
    }
}
