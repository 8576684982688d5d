//! Everything that talks to Kafka. Calls here block, so none may run on the async runtime unless it says so.

mod abreast;
mod acl;
mod changes;
mod checkpoint;
mod cluster;
mod config;
mod diagnosis;
mod error;
#[expect(unsafe_code, reason = "rdkafka has no safe wrapper for these calls")]
mod ffi;
mod gauge;
mod groups;
mod layout;
mod limits;
mod member;
mod oauth;
mod peek;
mod producer;
mod range;
mod reader;
mod scan;
mod settings;
mod subscriber;
mod writer;

pub use checkpoint::{CHECKPOINT_TOPIC, Checkpointed};
pub use cluster::{Edge, Kafka, Offsets, TopicId, TopicInfo, TopicSettings, TopicSpec, is_topic_name};
pub use config::{Configured, configure};
pub use error::{Error, Kind, Result};
pub use ffi::admin::offsets::Mark;
pub use ffi::consume::{Batch, Event, Headers, Message};
pub use ffi::produce::{HeaderList, murmur2};
pub use groups::{Committed, Group, GroupMember, Membership};
pub use layout::{INTERNAL_TOPICS, Layout, PartitionInfo, check_name};
pub use limits::Limits;
pub use member::Member;
pub use peek::Next;
pub use producer::{Compression, Producer, Refresher, Report, Ticket, Tuning};
pub use range::Range;
pub use reader::Reader;
pub use scan::{Mix, Scan, Step, Visit};
pub use settings::Settings;
pub use subscriber::{Commit, News, Place, Positions, Reset, Subscriber};
pub use writer::{Load, Outgoing, Writer};
