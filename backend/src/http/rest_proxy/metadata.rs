//! Brokers, topics, partitions and offsets.

use serde::Serialize;
use serde_json::json;

use super::{Answer, Call, Rejection, json};
use crate::gateway::{self, Error};
use crate::kafka::{Edge, Kafka, PartitionInfo, Place, TopicSettings};
use crate::record::Partition;

#[derive(Serialize)]
struct TopicReply {
    name: String,
    configs: TopicSettings,
    partitions: Vec<PartitionReply>,
}

#[derive(Serialize)]
struct PartitionReply {
    partition: Partition,
    leader: i32,
    replicas: Vec<Replica>,
}

#[derive(Serialize)]
struct Replica {
    broker: i32,
    leader: bool,
    in_sync: bool,
}

impl From<PartitionInfo> for PartitionReply {
    fn from(PartitionInfo { partition, leader, replicas, in_sync }: PartitionInfo) -> Self {
        let replica =
            |broker| Replica { broker, leader: Some(broker) == leader, in_sync: in_sync.contains(&broker) };
        Self {
            partition,
            leader: leader.unwrap_or(-1),
            replicas: replicas.into_iter().map(replica).collect(),
        }
    }
}

pub async fn brokers(call: Call) -> Answer {
    ask(call, |kafka, _| Ok(json!({ "brokers": kafka.brokers()? }))).await
}

pub async fn topics(call: Call) -> Answer {
    let seen = call.asker.topics.clone();
    ask(call, move |kafka, _| {
        Ok(Vec::from_iter(kafka.ordinary_topics()?.into_iter().filter(|topic| seen.cover(topic))))
    })
    .await
}

pub async fn topic(call: Call) -> Answer {
    ask(call, |kafka, name| {
        Ok(TopicReply { partitions: layout(kafka, &name)?, configs: kafka.topic_settings(&name)?, name })
    })
    .await
}

pub async fn partitions(call: Call) -> Answer {
    ask(call, |kafka, topic| layout(kafka, &topic)).await
}

pub async fn partition(call: Call) -> Answer {
    let partition = number(&call.names[1])?;
    ask(call, move |kafka, topic| one(kafka, topic, partition)).await
}

pub async fn offsets(call: Call) -> Answer {
    let partition = number(&call.names[1])?;
    ask(call, move |kafka, topic| {
        one(kafka, topic.clone(), partition)?;
        let [beginning, end] = [Edge::Start, Edge::End].map(|edge| kafka.offset(&topic, partition, edge));
        Ok(json!({ "beginning_offset": beginning?, "end_offset": end? }))
    })
    .await
}

/// A partition's, in a path. Anything else there is no route.
pub fn number(text: &str) -> Result<Partition, Rejection> {
    text.parse()
        .map(Partition)
        .map_err(|_| Rejection::new(404, "HTTP 404 Not Found: a partition is a number"))
}

fn layout(kafka: &Kafka, topic: &str) -> gateway::Result<Vec<PartitionReply>> {
    Ok(kafka.layout(topic)?.into_iter().map(PartitionReply::from).collect())
}

fn one(kafka: &Kafka, topic: String, partition: Partition) -> gateway::Result<PartitionReply> {
    let found = layout(kafka, &topic)?.into_iter().find(|reply| reply.partition == partition);
    found.ok_or(Error::NoPartition(Place { topic, partition }))
}

/// `question` is given the topic in the path, if there is one.
async fn ask<T: Serialize + Send + 'static>(
    call: Call,
    question: impl FnOnce(&Kafka, String) -> gateway::Result<T> + Send + 'static,
) -> Answer {
    let topic = call.names.first().cloned().unwrap_or_default();
    json(call.gateway().desk.ask(move |kafka| question(kafka, topic)).await?)
}
