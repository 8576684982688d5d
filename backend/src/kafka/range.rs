//! A fixed stretch of a topic.

use std::collections::BTreeMap;

use super::{Edge, Error, Kafka, Offsets, Result, TopicId, TopicInfo};
use crate::record::{Offset, Partition};

/// What is left to read of one incarnation of a topic.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Range {
    pub topic: String,
    pub topic_id: TopicId,
    pub partitions: BTreeMap<Partition, std::ops::Range<Offset>>,
}

impl Range {
    /// Everything in the topic now, including what lies in or behind an open transaction.
    pub fn whole(kafka: &Kafka, topic: &TopicInfo) -> Result<Self> {
        let (starts, ends) = (kafka.offsets(topic, Edge::Start)?, kafka.offsets(topic, Edge::End)?);
        let partitions =
            starts.into_iter().zip(ends.into_values()).map(|((at, start), end)| (at, start..end));
        Ok(Self { partitions: partitions.collect(), topic: topic.name.clone(), topic_id: topic.id.clone() })
    }

    pub fn offsets(&self) -> u64 {
        self.partitions.values().map(|left| left.start.until(left.end)).sum()
    }

    /// Where each partition stands.
    pub fn starts(&self) -> Offsets {
        self.partitions.iter().map(|(&partition, left)| (partition, left.start)).collect()
    }

    pub(super) fn unread(&self) -> impl Iterator<Item = (Partition, &std::ops::Range<Offset>)> {
        self.partitions
            .iter()
            .filter(|(_, left)| !left.is_empty())
            .map(|(&partition, left)| (partition, left))
    }

    /// Fails with [`Error::Gone`] unless all that is left can still be read.
    pub fn verify(&self, kafka: &Kafka) -> Result<()> {
        let name = &self.topic;
        // A broker that has just started may not know the topic yet, so a missing one is only waited for.
        let topic = kafka.topic(name)?;
        if topic.id != self.topic_id {
            return Err(Error::Gone(format!("the topic {name} was deleted and created again")));
        }
        let (starts, ends) = (kafka.offsets(&topic, Edge::Start)?, kafka.offsets(&topic, Edge::End)?);
        let mut gone = Vec::new();
        for (partition, left) in self.unread() {
            let held = starts.get(&partition).zip(ends.get(&partition));
            let (&start, &end) =
                held.ok_or_else(|| Error::Other(format!("{name}/{partition} is unknown")))?;
            for lost in [left.start..start.min(left.end), end.max(left.start)..left.end] {
                if !lost.is_empty() {
                    gone.push(format!("{} to {} of partition {partition}", lost.start, lost.end.0 - 1));
                }
            }
        }
        if gone.is_empty() {
            return Ok(());
        }
        Err(Error::Gone(format!("{name} no longer holds offsets {}", gone.join(", "))))
    }
}
