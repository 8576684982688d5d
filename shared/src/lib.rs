//! The types that cross the wire between Weir's server and its clients, over REST and the WebSocket.
//!
//! Decimals are strings here, so that their digits survive a JavaScript client.

pub mod access;
pub mod console;
pub mod gateway;
pub mod live;
pub mod numbers;
pub mod orders;
pub mod pipeline;
pub mod replay;

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

/// An RFC 9457 problem document: the body of every error reply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Problem {
    pub title: String,
    pub status: u16,
    pub detail: String,
    /// The parameter at fault, if one is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    /// The id of the replay that is in the way, if one is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replay: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Health {
    /// Empty when all is well.
    pub faults: Vec<Fault>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Fault {
    /// `Kafka`, `Database`, `Orders` or `Pipeline NAME`.
    pub part: String,
    pub cause: String,
}

/// Stands for a [`Timestamp`] in the API's description.
#[derive(JsonSchema)]
#[schemars(inline, description = "", extend("format" = "date-time"))]
struct Rfc3339(#[expect(dead_code, reason = "only its type is read")] String);

/// Tells a field that is `null` from one that is left out.
fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(from: D) -> Result<Option<T>, D::Error> {
    T::deserialize(from).map(Some)
}

/// One of the servers that share a database, and its part of the work.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Instance {
    /// Its host name and port.
    pub name: String,
    pub version: String,
    #[schemars(with = "Rfc3339")]
    pub started_at: Timestamp,
    /// It is the one that was asked.
    pub answering: bool,
    /// The partitions that it folds, by pipeline.
    pub reads: BTreeMap<String, Vec<i32>>,
    /// The pipelines whose results it sends to Kafka.
    pub publishes: Vec<String>,
    /// Their ids.
    pub replays: Vec<String>,
    pub runs_orders: bool,
}

/// What had stopped because the database was restored, and now goes on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Recovered {
    pub pipelines: Vec<String>,
    /// The order generator.
    pub orders: bool,
}
