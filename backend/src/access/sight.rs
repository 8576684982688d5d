//! What a caller who is limited to some topics sees of the server's work. Pure.

use std::collections::BTreeSet;

use weir_shared::gateway::{GatewayStatus, Traffic};
use weir_shared::live::{Board, Update};
use weir_shared::replay::Replay;
use weir_shared::{Health, Instance};

use super::Topics;
use crate::orders;

pub struct Sight {
    topics: Topics,
    /// Those whose source is among the topics.
    pipelines: BTreeSet<String>,
}

impl Sight {
    /// With the name and the source of each pipeline. `None` for one who sees everything.
    pub fn of<'a>(topics: &Topics, pipelines: impl IntoIterator<Item = (&'a str, &'a str)>) -> Option<Self> {
        let seen = pipelines.into_iter().filter(|(_, source)| topics.cover(source));
        topics
            .are_limited()
            .then(|| Self { topics: topics.clone(), pipelines: seen.map(|(name, _)| name.into()).collect() })
    }

    pub fn shows(&self, replay: &Replay) -> bool {
        self.topics.cover(&replay.topic) && self.topics.cover_all(&replay.destinations)
    }

    /// That a part has failed is still told, since it decides the server's health.
    pub fn health(&self, health: &mut Health) {
        for fault in &mut health.faults {
            let is_hidden = match fault.part.split_once(' ') {
                Some((_, pipeline)) => !self.pipelines.contains(pipeline),
                None => fault.part == "Orders" && !self.topics.cover(orders::TOPIC),
            };
            if is_hidden {
                (fault.part, fault.cause) =
                    ("Another job".into(), "it is on a topic that you may not see".into());
            }
        }
    }

    pub fn instances(&self, instances: &mut [Instance]) {
        for instance in instances {
            instance.reads.retain(|name, _| self.pipelines.contains(name));
            instance.publishes.retain(|name| self.pipelines.contains(name));
        }
    }

    pub fn gateway(&self, gateway: &mut GatewayStatus) {
        gateway.topics.retain(|row| self.topics.cover(&row.topic));
        gateway.failures.retain(|row| self.topics.cover(&row.topic));
        gateway.consumers.retain(|one| self.topics.show(&one.topics));
        gateway.consumer_count = gateway.consumers.len();
        gateway.totals = gateway.topics.iter().map(|row| row.totals).sum::<Traffic>();
        // It is kept for all topics together.
        gateway.history.clear();
    }

    /// Each update must pass through here, in order.
    pub fn update(&mut self, mut update: Update) -> Option<Update> {
        let is_shown = match &mut update {
            Update::Snapshot(board) => {
                self.board(board);
                true
            }
            Update::Heartbeat => true,
            Update::Health(health) => {
                self.health(health);
                true
            }
            Update::Instances(instances) => {
                self.instances(instances);
                true
            }
            Update::Gateway(gateway) => {
                self.gateway(gateway);
                true
            }
            Update::Pipeline(status) if self.topics.cover(&status.topic) => {
                self.pipelines.insert(status.name.clone());
                true
            }
            Update::Pipeline(status) => {
                let was_shown = self.pipelines.remove(&status.name);
                return was_shown.then(|| Update::PipelineDeleted { pipeline: status.name.clone() });
            }
            Update::Windows { pipeline, .. }
            | Update::Top { pipeline, .. }
            | Update::Rejects { pipeline, .. } => self.pipelines.contains(pipeline),
            Update::PipelineDeleted { pipeline } => self.pipelines.remove(pipeline),
            Update::Orders(_) => self.topics.cover(orders::TOPIC),
            Update::Replay(replay) => self.shows(replay),
        };
        is_shown.then_some(update)
    }

    pub fn board(&mut self, board: &mut Board) {
        // Each field is named, so that a new one cannot be forgotten here.
        let Board { read_only: _, identity: _, health, instances, pipelines, orders, replays, gateway } =
            board;
        pipelines.retain(|_, one| one.status.as_ref().is_some_and(|status| self.topics.cover(&status.topic)));
        self.pipelines = pipelines.keys().cloned().collect();
        orders.take_if(|_| !self.topics.cover(orders::TOPIC));
        replays.retain(|replay| self.shows(replay));
        self.health(health);
        self.instances(instances);
        self.gateway(gateway);
    }
}
