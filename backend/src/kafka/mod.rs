//! Everything that talks to Kafka. Calls here block, so none may run on the async runtime.

mod checkpoint;
mod cluster;
#[expect(unsafe_code, reason = "rdkafka has no safe wrapper for these calls")]
mod ffi;
mod member;
mod reader;
mod scan;
mod settings;
mod writer;

pub use checkpoint::{CHECKPOINT_TOPIC, Checkpointed};
pub use cluster::{Edge, Kafka, TopicId, TopicInfo, TopicSpec};
pub use ffi::{Batch, Event};
pub use member::Member;
pub use reader::Reader;
pub use scan::{Range, Scan};
pub use settings::Settings;
pub use writer::{Outgoing, Writer};

/// Why a call to Kafka, or a read, cannot go on.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("Kafka at {brokers} does not answer: {cause}")]
    Unreachable { brokers: String, cause: String },
    #[error("the topic {0} does not exist")]
    NoTopic(String),
    /// Records that were counted on no longer exist.
    #[error("{0}")]
    Gone(String),
    #[error("Kafka: {0}")]
    Other(String),
}

impl From<rdkafka::error::KafkaError> for Error {
    fn from(error: rdkafka::error::KafkaError) -> Self {
        Self::Other(error.to_string())
    }
}

pub type Result<T> = std::result::Result<T, Error>;
