//! Everything that talks to Kafka. Calls here block, so none may run on the async runtime.

mod checkpoint;
mod cluster;
#[expect(unsafe_code, reason = "rdkafka has no safe wrapper for these calls")]
mod ffi;
mod groups;
mod member;
mod range;
mod reader;
mod scan;
mod settings;
mod writer;

pub use checkpoint::{CHECKPOINT_TOPIC, Checkpointed};
pub use cluster::{Edge, Kafka, Offsets, TopicId, TopicInfo, TopicSettings, TopicSpec, is_topic_name};
pub use ffi::consume::{Event, Headers, Message};
pub use ffi::produce::{HeaderList, murmur2};
pub use groups::{Committed, Group, Membership};
pub use member::Member;
pub use range::Range;
pub use reader::Reader;
pub use scan::{Mix, Scan, Step, Visit};
pub use settings::Settings;
pub use writer::{Load, Outgoing, Writer};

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
    /// A topic will not take a record, however often it is sent.
    #[error("{0}")]
    Refused(String),
    #[error("Kafka: {0}")]
    Other(String),
}

impl From<rdkafka::error::KafkaError> for Error {
    fn from(error: rdkafka::error::KafkaError) -> Self {
        Self::Other(error.to_string())
    }
}

pub type Result<T> = std::result::Result<T, Error>;
