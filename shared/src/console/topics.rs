//! Topics, brokers and their settings.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Topics {
    /// By name.
    pub topics: Vec<Topic>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Topic {
    pub name: String,
    pub internal: bool,
    pub partitions: usize,
    pub replicas: usize,
    /// Partitions that lack a leader, or a replica in sync.
    pub unhealthy: usize,
    /// From the first offsets to the ends. Markers and compaction make it more than the records. `None` if a
    /// partition did not answer.
    pub span: Option<u64>,
    /// Offsets a second, since an earlier call within the last minute.
    pub rate: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TopicDetail {
    pub name: String,
    /// As Kafka's own tools write it.
    pub id: String,
    pub internal: bool,
    pub partitions: Vec<PartitionDetail>,
    /// The sum of the ends. Both are `None` if a partition did not answer.
    pub ever_written: Option<u64>,
    pub span: Option<u64>,
    /// What of Weir's would suffer if the records went, each as a phrase.
    pub dependents: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PartitionDetail {
    pub partition: i32,
    pub leader: Option<i32>,
    pub replicas: Vec<i32>,
    pub in_sync: Vec<i32>,
    pub start: Option<i64>,
    pub end: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(rename = "NewTopic")]
pub struct NewTopic<V = String> {
    pub name: String,
    /// Left out, these are the cluster's defaults.
    pub partitions: Option<u32>,
    pub replicas: Option<u16>,
    #[serde(default = "BTreeMap::<String, V>::new")]
    pub settings: BTreeMap<String, V>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Growth {
    /// In all.
    pub partitions: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Setting {
    pub name: String,
    /// Text, so that every digit survives. `None` if it is unset or `sensitive`.
    pub value: Option<String>,
    pub source: Source,
    pub sensitive: bool,
    /// For one of the topic's own: what would hold without it, as `name=value`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inherited: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Source {
    Default,
    Broker,
    Topic,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Settings {
    pub settings: Vec<Setting>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Brokers {
    pub brokers: Vec<Broker>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Broker {
    pub id: i32,
    pub address: String,
    /// Counts of partitions.
    pub leads: usize,
    pub replicas: usize,
    pub out_of_sync: usize,
}
