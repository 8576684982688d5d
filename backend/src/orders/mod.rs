//! The order scenario.
//!
//! ```text
//! generator ─► order (table) ─► outbox ─► order_queue ─┬─► processor ─► processed_order
//!                                                      └─► the pipeline `orders`
//! ```
//!
//! One instance runs it at a time. Any can place orders and steer it.

mod generator;
pub mod order;
mod outbox;
pub mod processor;

use std::num::NonZeroU32;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use weir_shared::orders::{OrdersStatus, Throttle};
use weir_shared::pipeline::Definition;

use crate::record::Millis;
use crate::source::{Share, Source};
use crate::store::orders::{self, Controls, OrderCounts, OrderId};
use crate::work::{Context, Halt, Trouble, note, spawn_scoped};

pub const TOPIC: &str = "order_queue";
pub const PROCESSOR_GROUP: &str = "orders-processor";
pub const DEFAULT_RATE: NonZeroU32 = NonZeroU32::new(30).unwrap();

const JOB: &str = "orders";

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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Outlet {
    /// Kafka has yet to say whose the topic is.
    Unknown,
    /// History is being placed. Orders dated now must wait, or they would make all of it late.
    Filling,
    Open,
    /// The topic was not created here.
    Foreign,
    /// Kafka has orders that the database lacks.
    Outdated,
}

pub struct Orders {
    context: Context,
    config: Config,
    source: Source,
    runs_here: AtomicBool,
    outlet: watch::Sender<Outlet>,
    /// The last order that is committed in Kafka.
    sent: watch::Sender<OrderId>,

    /// The processor's, in offsets. Kept only for a foreign topic, whose orders are in no table here.
    foreign_lag: AtomicU64,
    generator_halt: OnceLock<Halt>,
    processor_halt: OnceLock<Halt>,
    troubles: Troubles,
}

#[derive(Default)]
struct Troubles {
    lease: Trouble,
    generator: Trouble,
    outbox: Trouble,
    processor: Trouble,
}

/// What only the instance that runs the scenario knows of it.
#[derive(Serialize, Deserialize)]
struct Report {
    outlet: Outlet,
    sent: OrderId,
    foreign_lag: u64,
    generator_halt: Option<String>,
    problem: Option<String>,
}

impl Orders {
    pub fn new(context: Context, config: Config) -> Result<Self> {
        let controls = Controls {
            generator: Throttle {
                running: config.rate().is_some(),
                rate: config.rate().or(Some(DEFAULT_RATE)),
            },
            processor: Throttle { running: true, rate: None },
            losing: 0,
            configured_rate: config.rate,
        };
        orders::set_up(&context.store, controls)?;
        // An instance that joins others leaves the controls as they are, unless it has been given another rate.
        let stored = context.store.read(orders::controls)?;
        if stored != controls && (context.fleet.is_alone() || stored.configured_rate != config.rate) {
            context.store.write(|tx| orders::steer(tx, |stored| *stored = controls))?;
        }
        Ok(Self {
            context,
            config,
            source: Source {
                group: PROCESSOR_GROUP.into(),
                topic: TOPIC.into(),
                share: Share::Whole,
                pipeline: None,
            },
            runs_here: false.into(),
            outlet: watch::Sender::new(Outlet::Unknown),
            sent: watch::Sender::default(),
            foreign_lag: 0.into(),
            generator_halt: OnceLock::new(),
            processor_halt: OnceLock::new(),
            troubles: Troubles::default(),
        })
    }

    /// Runs the scenario whenever no other instance does, until the stop.
    pub fn run(&self) {
        let mirror = || {
            self.troubles.lease.clear();
            // One that has just taken over has yet to find out.
            if let Some(report) = self
                .context
                .fleet
                .heard::<Report>(JOB)
                .pop()
                .filter(|report| report.outlet != Outlet::Unknown)
            {
                self.outlet.send_replace(report.outlet);
                self.sent.send_replace(report.sent);
            }
        };
        let run_jobs = |context: &Context| {
            self.runs_here.store(true, Relaxed);
            self.run_jobs(context);
            self.runs_here.store(false, Relaxed);
            Ok(())
        };
        let _ = self.context.persist("the order scenario", &self.troubles.lease, || {
            self.context.alone(JOB, mirror, run_jobs)
        });
    }

    fn run_jobs(&self, context: &Context) {
        let troubles = &self.troubles;
        let job = |name, trouble, halted: &OnceLock<Halt>, attempt: &dyn Fn() -> Result<()>| {
            if let Err(halt) = context.persist(name, trouble, attempt) {
                halted.get_or_init(|| halt);
            }
        };
        thread::scope(|scope| {
            spawn_scoped(scope, "outbox", || {
                job("the outbox", &troubles.outbox, &self.generator_halt, &|| self.relay(context))
            });
            spawn_scoped(scope, "processor", || {
                let follow = || {
                    self.source.follow(context, &troubles.processor, |session| self.process(context, session))
                };
                job("the order processor", &troubles.processor, &self.processor_halt, &follow);
            });
            while matches!(*self.outlet.borrow(), Outlet::Unknown | Outlet::Outdated) && !context.stopping() {
                context.sleep(Duration::from_millis(20));
            }
            if *self.outlet.borrow() == Outlet::Foreign {
                tracing::warn!("{}", self.generator_refusal().unwrap_or_default());
            } else {
                job("the generator", &troubles.generator, &self.generator_halt, &|| self.generate(context));
            }
            while !context.stopping() {
                // The processor reports the same failures, so none is lost here.
                if *self.outlet.borrow() == Outlet::Foreign
                    && let Ok(survey) = self.source.survey(context)
                {
                    self.foreign_lag.store(survey.lag(), Relaxed);
                }
                context.sleep(Duration::from_millis(500));
            }
        });
    }

    pub fn runs_here(&self) -> bool {
        self.runs_here.load(Relaxed)
    }

    /// For the other instances.
    pub fn note(&self) -> Option<(String, serde_json::Value)> {
        self.runs_here().then(|| note(JOB.into(), self.report()))
    }

    fn report(&self) -> Report {
        let Troubles { generator, outbox, processor, .. } = &self.troubles;
        let heard = self.context.fleet.heard(JOB).pop().filter(|_| !self.runs_here());
        heard.unwrap_or_else(|| Report {
            outlet: *self.outlet.borrow(),
            sent: *self.sent.borrow(),
            foreign_lag: self.foreign_lag.load(Relaxed),
            generator_halt: self.generator_halt.get().map(Halt::to_string),
            problem: (self.processor_halt.get().map(Halt::to_string)).or_else(|| {
                [generator, outbox, processor]
                    .into_iter()
                    .filter(|_| self.runs_here())
                    .find_map(Trouble::lasting)
            }),
        })
    }

    /// Why no orders will be placed, if that is settled.
    pub fn generator_refusal(&self) -> Option<String> {
        self.report().generator_halt.or_else(|| match *self.outlet.borrow() {
            Outlet::Foreign => Some(format!(
                "no orders are generated, because the topic {TOPIC} was not created by this Weir"
            )),
            Outlet::Outdated => Some(outbox::OUTDATED.into()),
            Outlet::Unknown | Outlet::Filling | Outlet::Open => None,
        })
    }

    /// Why the scenario is not ready, if it is not.
    pub fn fault(&self) -> Option<String> {
        let Troubles { outbox, processor, .. } = &self.troubles;
        let halt = self.generator_halt.get().or(self.processor_halt.get()).map(Halt::to_string);
        halt.or_else(|| match *self.outlet.borrow() {
            Outlet::Unknown => Some(outbox.get().unwrap_or_else(|| "starting".into())),
            Outlet::Filling => Some("filling in history".into()),
            Outlet::Outdated => Some(outbox::OUTDATED.into()),
            Outlet::Open | Outlet::Foreign => {
                outbox.lasting().or_else(|| processor.lasting()).filter(|_| self.runs_here())
            }
        })
    }

    /// Resolves once orders may be placed, or are refused.
    pub async fn settled(&self) {
        let _ = self
            .outlet
            .subscribe()
            .wait_for(|outlet| !matches!(outlet, Outlet::Unknown | Outlet::Filling))
            .await;
    }

    /// Resolves once the order is committed in Kafka.
    pub async fn sent(&self, id: OrderId) {
        let _ = self.sent.subscribe().wait_for(|&sent| sent >= id).await;
    }

    /// Once this returns, the generator places nothing more under the old controls.
    pub fn steer(&self, change: impl FnOnce(&mut Controls)) -> Result<OrdersStatus> {
        self.context.store.write(|tx| orders::steer(tx, change))?;
        self.status()
    }

    pub fn status(&self) -> Result<OrdersStatus> {
        let (counts, controls) =
            self.context.store.read(|tx| Ok((orders::counts(tx)?, orders::controls(tx)?)))?;
        let (OrderCounts { known, processed, missing, unreadable }, report) = (counts, self.report());
        let waiting = known.saturating_sub(processed + missing);
        Ok(OrdersStatus {
            placed: waiting + processed + missing,
            waiting,
            processed,
            missing,
            unread_offsets: report.foreign_lag,
            losing: controls.losing,
            unreadable,
            generator: controls.generator,
            processor: controls.processor,
            generator_refusal: self.generator_refusal(),
            problem: report.problem,
        })
    }
}
