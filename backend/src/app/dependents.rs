//! What of Weir's would suffer if a topic lost its records.

use anyhow::Result;

use super::App;
use crate::access::Topics;
use crate::kafka::CHECKPOINT_TOPIC;
use crate::orders;
use crate::store::replays;

impl App {
    /// Each as a phrase, which names no pipeline that reads a topic beyond `seen`.
    pub fn dependents(&self, topic: &str, seen: &Topics) -> Result<Vec<String>> {
        let mut found = Vec::new();
        for pipeline in self.pipelines.current()? {
            let name = &pipeline.plan.name;
            let is_seen = seen.cover(&pipeline.plan.topic);
            found.extend((pipeline.plan.topic == topic).then(|| format!("the pipeline {name} reads it")));
            found.extend(pipeline.plan.result_topics().iter().any(|own| own == topic).then(|| {
                if is_seen {
                    format!("the pipeline {name} publishes to it")
                } else {
                    "a pipeline publishes to it".into()
                }
            }));
        }
        for replay in self.context.store.read(replays::unfinished)? {
            found.extend((replay.topic == topic).then(|| format!("replay {} reads it", replay.number)));
            found.extend(
                replay
                    .destinations
                    .iter()
                    .any(|own| own == topic)
                    .then(|| format!("replay {} writes to it", replay.number)),
            );
        }
        found.extend(
            (self.orders.is_some() && topic == orders::TOPIC).then(|| "the order scenario runs on it".into()),
        );
        found.extend(
            (topic == CHECKPOINT_TOPIC)
                .then(|| "it holds the record of what every pipeline and replay has sent".into()),
        );
        Ok(found)
    }
}
