//! Producing and consuming on behalf of clients that have no Kafka driver. `http/rest_proxy` speaks the protocol.

pub mod config;
pub mod consume;
mod desk;
mod format;
mod json;
mod meter;
pub mod produce;

use std::sync::Arc;
use std::time::Duration;

pub use config::Config;
use consume::Consumers;
pub use desk::Desk;
pub use format::{Codec, Format, Side};
use meter::Meter;
use produce::{Producers, Rules};
use weir_shared::gateway::GatewayStatus;

use crate::kafka::{self, Place};
use crate::record::Offset;
use crate::work::Context;

const SAMPLE_EVERY: Duration = Duration::from_secs(1);

/// Why a call is refused.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Kafka(#[from] kafka::Error),
    #[error("the topic {} has no partition {}", .0.topic, .0.partition)]
    NoPartition(Place),
    #[error("Consumer instance not found.")]
    NoInstance,
    #[error("the group has a consumer instance of this name already; delete it, or choose another name")]
    NameTaken,
    /// The call does not go with what the instance has been told before.
    #[error("{0}")]
    State(String),
    /// A limit has been reached, for now.
    #[error("{0}")]
    Busy(String),
    #[error("the format {0} needs a schema registry, and none is configured; use json or binary")]
    NoRegistry(Format),
    #[error(transparent)]
    Stuck(#[from] Box<Stuck>),
}

impl Error {
    /// Whether a record that has failed so may be written if it is sent again.
    pub fn is_passing(&self) -> bool {
        use kafka::Kind::{Missing, Passing, Unreachable};
        !matches!(self, Self::Kafka(error) if !matches!(error.kind(), Missing | Unreachable | Passing))
    }
}

/// A record that cannot be handed over. Its partition stays at it, so that no commit passes it unasked.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the record at offset {offset} of {place} {obstacle}; to step over it, POST offset {} to positions", offset.next())]
pub struct Stuck {
    pub place: Place,
    pub offset: Offset,
    pub obstacle: Obstacle,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Obstacle {
    #[error("has {bytes} bytes, and a reply must stay below {limit} (max_bytes)")]
    TooLarge { bytes: usize, limit: usize },
    #[error("cannot be decoded, except by an instance of the format binary: {0}")]
    Undecodable(String),
}

pub type Result<T> = std::result::Result<T, Error>;

pub struct Gateway {
    pub config: Config,
    pub desk: Desk,
    pub producers: Producers,
    pub consumers: Consumers,
    context: Context,
    meter: Arc<Meter>,
}

impl Gateway {
    /// It opens no client until a request needs one.
    pub fn new(context: Context, config: Config, rules: Rules) -> Self {
        let (meter, desk) = (Arc::new(Meter::new()), Desk::new(context.kafka.clone()));
        Self {
            producers: Producers::new(desk.clone(), rules, meter.clone()),
            consumers: Consumers::new(&context, &config, meter.clone()),
            config,
            desk,
            context,
            meter,
        }
    }

    /// With up to `rows` topics and consumer instances.
    pub fn status(&self, rows: usize) -> GatewayStatus {
        GatewayStatus {
            consumer_count: self.consumers.count(),
            consumers: self.consumers.list(rows),
            ..self.meter.status(rows)
        }
    }

    /// In the OpenMetrics text format, without its last line.
    pub fn metrics(&self) -> String {
        self.meter.text(self.consumers.count())
    }

    /// Of records that were taken and are not yet settled.
    pub fn unwritten_bytes(&self) -> i64 {
        self.meter.buffered_bytes.get()
    }

    /// Keeps the history of the throughput, until the stop.
    pub fn run(&self) {
        while !self.context.stopping() {
            self.meter.sample();
            self.context.sleep(SAMPLE_EVERY);
        }
        self.consumers.wake();
    }

    /// After the stop: returns once every record that was taken is written, and every instance has left its group.
    pub async fn closed(&self) {
        tokio::join!(self.producers.close(), self.consumers.closed());
    }
}
