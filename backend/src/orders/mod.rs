//! The order scenario.
//!
//! ```text
//! generator ─► order (table) ─► outbox ─► order_queue ─┬─► processor ─► processed_order
//!                                                      └─► the pipeline `orders`
//! ```

mod generator;
pub mod order;
mod outbox;
pub mod processor;

use std::num::NonZeroU32;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;
use tokio::sync::watch;
use weir_shared::orders::{OrdersStatus, Throttle};
use weir_shared::pipeline::Definition;

use crate::record::Millis;
use crate::source::{Share, Source};
use crate::store::orders::{self, OrderCounts, OrderId};
use crate::work::{Context, Halt, Trouble, spawn_scoped};

pub const TOPIC: &str = "order_queue";
pub const PROCESSOR_GROUP: &str = "orders-processor";
pub const DEFAULT_RATE: NonZeroU32 = NonZeroU32::new(30).unwrap();

/// The order statistics are this definition and no special code.
pub const PIPELINE: &str = include_str!("pipeline.toml");

pub fn definition() -> Definition {
    toml::from_str(PIPELINE).expect("the built-in definition is valid")
}

#[derive(Clone, Copy, Debug)]
pub struct Config {
    /// Orders a second. With 0 the generator starts out stopped.
    pub rate: u32,
    /// How much of the past to fill in on the first run.
    pub history: Millis,
}

impl Config {
    fn rate(&self) -> Option<NonZeroU32> {
        NonZeroU32::new(self.rate)
    }
}

/// Whether orders can be placed.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Outlet {
    /// Kafka has yet to say whose the topic is.
    Unknown,
    /// History is being placed. Orders dated now must wait, or they would make all of it late.
    Filling,
    Open,
    /// The topic was not created here.
    Foreign,
}

pub struct Orders {
    context: Context,
    config: Config,
    source: Source,
    generator: Mutex<Throttle>,
    pub processor: Mutex<Throttle>,
    outlet: watch::Sender<Outlet>,
    /// The last order that is committed in Kafka.
    sent: watch::Sender<OrderId>,
    losing: AtomicU64,
    /// The processor's, in offsets. Kept only for a foreign topic, whose orders are in no table here.
    foreign_lag: AtomicU64,
    generator_halt: OnceLock<Halt>,
    processor_halt: OnceLock<Halt>,
    troubles: Troubles,
}

#[derive(Default)]
struct Troubles {
    generator: Trouble,
    outbox: Trouble,
    processor: Trouble,
}

impl Orders {
    pub fn new(context: Context, config: Config) -> Self {
        let generator =
            Throttle { running: config.rate().is_some(), rate: config.rate().or(Some(DEFAULT_RATE)) };
        Self {
            context,
            config,
            source: Source { group: PROCESSOR_GROUP.into(), topic: TOPIC.into(), share: Share::Whole },
            generator: generator.into(),
            processor: Throttle { running: true, rate: None }.into(),
            outlet: watch::Sender::new(Outlet::Unknown),
            sent: watch::Sender::default(),
            losing: 0.into(),
            foreign_lag: 0.into(),
            generator_halt: OnceLock::new(),
            processor_halt: OnceLock::new(),
            troubles: Troubles::default(),
        }
    }

    /// Runs the scenario's jobs until the stop.
    pub fn run(&self) {
        let (context, troubles) = (&self.context, &self.troubles);
        let job = |name, trouble, halted: &OnceLock<Halt>, attempt: &dyn Fn() -> Result<()>| {
            if let Err(halt) = context.persist(name, trouble, attempt) {
                halted.get_or_init(|| halt);
            }
        };
        thread::scope(|scope| {
            spawn_scoped(scope, "outbox", || {
                job("the outbox", &troubles.outbox, &self.generator_halt, &|| self.relay())
            });
            spawn_scoped(scope, "processor", || {
                let follow =
                    || self.source.follow(context, &troubles.processor, |session| self.process(session));
                job("the order processor", &troubles.processor, &self.processor_halt, &follow);
            });
            while *self.outlet.borrow() == Outlet::Unknown && !context.stopping() {
                context.sleep(Duration::from_millis(20));
            }
            if *self.outlet.borrow() == Outlet::Foreign {
                self.watch_foreign_topic();
            } else {
                job("the generator", &troubles.generator, &self.generator_halt, &|| self.generate());
            }
        });
    }

    fn watch_foreign_topic(&self) {
        tracing::warn!("{}", self.generator_refusal().unwrap_or_default());
        while !self.context.stopping() {
            // The processor reports the same failures, so none is lost here.
            if let Ok(survey) = self.source.survey(&self.context) {
                self.foreign_lag.store(survey.lag(), Relaxed);
            }
            self.context.sleep(Duration::from_millis(500));
        }
    }

    /// Why no orders will be placed, if that is settled.
    pub fn generator_refusal(&self) -> Option<String> {
        let foreign =
            || format!("no orders are generated, because the topic {TOPIC} was not created by this Weir");
        let halt = self.generator_halt.get().map(Halt::to_string);
        halt.or_else(|| (*self.outlet.borrow() == Outlet::Foreign).then(foreign))
    }

    /// Why the scenario is not ready, if it is not.
    pub fn fault(&self) -> Option<String> {
        let halt = self.generator_halt.get().or(self.processor_halt.get()).map(Halt::to_string);
        halt.or_else(|| match *self.outlet.borrow() {
            Outlet::Unknown => Some(self.troubles.outbox.get().unwrap_or_else(|| "starting".into())),
            Outlet::Filling => Some("filling in history".into()),
            Outlet::Open | Outlet::Foreign => {
                self.troubles.outbox.lasting().or_else(|| self.troubles.processor.lasting())
            }
        })
    }

    /// Resolves once orders may be placed, or never will be.
    pub async fn settled(&self) {
        let _ =
            self.outlet.subscribe().wait_for(|outlet| matches!(outlet, Outlet::Open | Outlet::Foreign)).await;
    }

    /// Resolves once the order is committed in Kafka.
    pub async fn sent(&self, id: OrderId) {
        let _ = self.sent.subscribe().wait_for(|&sent| sent >= id).await;
    }

    /// Makes the processor skip its next orders, as a bug might.
    pub fn lose(&self, count: u64) {
        self.losing.fetch_add(count, Relaxed);
    }

    pub fn status(&self) -> Result<OrdersStatus> {
        let OrderCounts { known, processed, missing, unreadable } =
            self.context.store.read(orders::counts)?;
        let waiting = known.saturating_sub(processed + missing);
        let Troubles { generator, outbox, processor } = &self.troubles;
        let halt = self.processor_halt.get().map(Halt::to_string);
        Ok(OrdersStatus {
            placed: waiting + processed + missing,
            waiting,
            processed,
            missing,
            unread_offsets: self.foreign_lag.load(Relaxed),
            losing: self.losing.load(Relaxed),
            unreadable,
            generator: *self.generator.lock(),
            processor: *self.processor.lock(),
            generator_refusal: self.generator_refusal(),
            problem: halt.or_else(|| [generator, outbox, processor].into_iter().find_map(Trouble::lasting)),
        })
    }
}
