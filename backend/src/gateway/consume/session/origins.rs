//! What `latest` means for a partition without a commit: everything since the subscription, however late the partition
//! comes to this instance.

use std::collections::{BTreeMap, BTreeSet};

use super::Goal;
use crate::kafka::{self, Edge, Kafka, Kind, Offsets, Place, Positions, Subscriber, TopicId, TopicInfo};
use crate::record::Partition;

#[derive(Default)]
pub struct Origins(BTreeMap<String, Origin>);

#[derive(Default)]
struct Origin {
    /// `None` if the topic did not exist.
    id: Option<TopicId>,
    /// Its ends at the time, or how far this instance has read since.
    starts: Offsets,
}

impl Origins {
    /// Notes the ends of those that are new, and forgets all others.
    pub fn follow(&mut self, topics: &BTreeSet<String>, kafka: &Kafka, client: &Subscriber) {
        self.0.retain(|topic, _| topics.contains(topic));
        let origin = |topic: &String| -> kafka::Result<Origin> {
            let Some(TopicInfo { id, partition_count, .. }) = kafka.find_topic(topic)? else {
                return Ok(Origin::default());
            };
            let places: Vec<_> = (0..partition_count)
                .map(|number| Place { topic: topic.clone(), partition: Partition(number) })
                .collect();
            let ends =
                client.look_up(&places, Edge::End)?.into_iter().map(|(place, end)| (place.partition, end));
            Ok(Origin { id: Some(id), starts: ends.collect() })
        };
        for topic in topics.iter().filter(|topic| !self.0.contains_key(*topic)).collect::<Vec<_>>() {
            match origin(topic) {
                Ok(origin) => _ = self.0.insert(topic.clone(), origin),
                // Each further question would take its whole time-out.
                Err(error) if error.kind() == Kind::Unreachable => return,
                Err(_) => {}
            }
        }
    }

    /// These did not exist at the subscription.
    pub fn add_newborn(&mut self, topics: BTreeSet<String>) {
        self.0.extend(topics.into_iter().map(|topic| (topic, Origin::default())));
    }

    pub fn advance(&mut self, positions: &Positions) {
        for (place, next) in positions {
            self.0.get_mut(&place.topic).map(|origin| origin.starts.insert(place.partition, *next));
        }
    }

    /// If Kafka did not answer at the subscription, the end now stands in.
    pub fn start(&mut self, topic: &TopicInfo, partition: Partition) -> Goal {
        let Some(origin) = self.0.get_mut(&topic.name) else { return Goal::Edge(Edge::End) };
        if origin.id.as_ref() != Some(&topic.id) {
            *origin = Origin { id: Some(topic.id.clone()), starts: Offsets::new() };
        }
        origin.starts.get(&partition).map_or(Goal::Edge(Edge::Start), |&next| Goal::At(next))
    }
}
