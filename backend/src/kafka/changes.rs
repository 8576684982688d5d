//! Changes to topics, and the settings that they are made against. A refusal has the broker's own words.

use std::time::Duration;

use rdkafka::consumer::Consumer;
use weir_shared::console::Setting;

use super::acl::{Needs, On, Operation};
use super::cluster::{ANSWER_WITHIN, partition_list};
use super::ffi::admin::settings::{self, Resource};
use super::ffi::admin::topics;
use super::{Kafka, Offsets, Result, TopicInfo, TopicSpec};

const CHANGE_WITHIN: Duration = Duration::from_secs(20);

// A `TopicInfo` shows that the client has just heard who the controller and the leaders are.
impl Kafka {
    /// For either count, -1 is the cluster's default.
    pub fn create_replicated(&self, spec: &TopicSpec<'_>, replicas: i32) -> Result<()> {
        self.ping()?;
        topics::create(self.probe.client(), spec, replicas, CHANGE_WITHIN)
            .needs(Operation::Create, On::Topic(spec.name))
    }

    pub fn grow(&self, topic: &TopicInfo, total: usize) -> Result<()> {
        topics::grow(self.probe.client(), &topic.name, total, CHANGE_WITHIN)
            .needs(Operation::Alter, On::Topic(&topic.name))
    }

    /// Deletes the records before these offsets.
    pub fn purge(&self, topic: &TopicInfo, before: Offsets) -> Result<()> {
        topics::purge(self.probe.client(), &partition_list(&topic.name, before)?, CHANGE_WITHIN)
            .needs(Operation::Delete, On::Topic(&topic.name))
    }

    pub fn delete_topic(&self, topic: &TopicInfo) -> Result<()> {
        topics::delete(self.probe.client(), &topic.name, CHANGE_WITHIN)
            .needs(Operation::Delete, On::Topic(&topic.name))
    }

    /// By name.
    pub fn settings_of(&self, topic: &TopicInfo) -> Result<Vec<Setting>> {
        settings::describe(self.probe.client(), Resource::Topic(&topic.name), ANSWER_WITHIN)?
            .needs(Operation::DescribeConfigs, On::Topic(&topic.name))
    }

    pub fn broker_settings(&self, id: i32) -> Result<Vec<Setting>> {
        settings::describe(self.probe.client(), Resource::Broker(id), ANSWER_WITHIN)?
            .needs(Operation::DescribeConfigs, On::Cluster)
    }

    /// All or none. `None` takes the topic's own value away.
    pub fn alter(&self, topic: &TopicInfo, changes: &[(&str, Option<&str>)]) -> Result<()> {
        settings::alter(self.probe.client(), &topic.name, changes, CHANGE_WITHIN)
            .needs(Operation::AlterConfigs, On::Topic(&topic.name))
    }
}
