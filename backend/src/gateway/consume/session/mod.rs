//! All that an instance knows. Its positions move only when records have been delivered or the client seeks, and
//! they are all that it ever commits by itself. The Kafka client's own read-ahead plays no part in them.

mod fetching;
mod group;
mod offsets;
mod origins;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use offsets::Goal;
use origins::Origins;
use weir_shared::gateway::{ConsumerInstance, ConsumerState};

use super::Settings;
use super::delivery::Delivery;
use super::subscription::Subscription;
use crate::gateway::Result;
use crate::gateway::meter::Meter;
use crate::kafka::{self, Kafka, Place, Positions, Subscriber};
use crate::record::Offset;
use crate::work::Every;

/// How long a call waits for the group, and for the first fetch, beyond its own time-out.
const PATIENCE: Duration = Duration::from_secs(10);
const AUTO_COMMIT_EVERY: Duration = Duration::from_secs(5);
const TOPICS_SHOWN: usize = 20;

pub struct Session {
    pub(super) settings: Settings,
    /// Why the last records call got no further.
    pub(super) problem: Option<String>,
    kafka: Arc<Kafka>,
    meter: Arc<Meter>,
    buffer_bytes: usize,
    /// Opened by the first call that needs Kafka.
    client: Option<Subscriber>,
    subscription: Subscription,
    standing: Standing,
    /// What the group has said, for the next records call.
    refusal: Option<kafka::Error>,
    /// The partitions that are ours, and the next offset to deliver in each. `None` until that is looked up.
    held: BTreeMap<Place, Option<Offset>>,
    origins: Origins,
    /// Positions that need no automatic commit. To repeat one could undo a commit that someone has made since.
    saved: Positions,
    /// How far records have been delivered since the last commit that the client asked for.
    uncommitted: Positions,
    /// Whether the client may still be working on records that it will then commit.
    is_working: bool,
    fetch: Fetch,
    /// Counts the times that fetching has stopped.
    round: u64,
    patience: Patience,
    delivery: Option<Delivery>,
    auto_commit: Every,
    last_read: Instant,
    read: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Standing {
    /// Also without a group.
    Holding,
    Joining,
    /// The group wants the partitions back, since then.
    Leaving(Instant),
}

enum Fetch {
    Stopped,
    /// With the ends that the first reply should reach, in the partitions that had records waiting.
    Running(Positions),
}

#[derive(Clone, Copy)]
enum Patience {
    /// To the next records call.
    Owed,
    Until(Instant),
    Spent,
}

impl Session {
    pub(super) fn new(kafka: Arc<Kafka>, meter: Arc<Meter>, settings: Settings, buffer_bytes: usize) -> Self {
        Self {
            settings,
            problem: None,
            kafka,
            meter,
            buffer_bytes,
            client: None,
            subscription: Subscription::None,
            standing: Standing::Holding,
            refusal: None,
            held: BTreeMap::new(),
            origins: Origins::default(),
            saved: Positions::new(),
            uncommitted: Positions::new(),
            is_working: false,
            fetch: Fetch::Stopped,
            round: 0,
            patience: Patience::Spent,
            delivery: None,
            auto_commit: Every::new(AUTO_COMMIT_EVERY),
            last_read: Instant::now(),
            read: 0,
        }
    }

    /// Does what has come due. It precedes every call.
    pub(super) fn tend(&mut self) {
        self.follow_delivery();
        self.follow_group();
        self.shed_read_ahead();
        if self.settings.auto_commit && self.standing == Standing::Holding && self.auto_commit.due() {
            // The next one makes up for a failure.
            self.client.iter().for_each(|client| _ = client.commit_soon(offsets::commits(self.unsaved())));
        }
    }

    /// Makes the last commit. Dropping it then leaves the group.
    pub(super) fn finish(&mut self) {
        self.follow_delivery();
        self.release();
    }

    pub(super) fn client(&mut self) -> Option<&mut Subscriber> {
        self.client.as_mut()
    }

    fn open(&mut self) -> Result<&mut Subscriber> {
        let Settings { group, name, reset, .. } = &self.settings;
        let open = || Subscriber::open(&self.kafka, group, name, *reset, self.buffer_bytes);
        let client = self.client.take().map_or_else(open, Ok)?;
        Ok(self.client.insert(client))
    }

    fn positions(&self) -> Positions {
        self.held.iter().filter_map(|(place, next)| Some((place.clone(), (*next)?))).collect()
    }

    fn unsaved(&self) -> Positions {
        let mut positions = self.positions();
        positions.retain(|place, next| self.saved.get(place) != Some(next));
        positions
    }

    pub(super) fn describe(&self, status: &mut ConsumerInstance) {
        status.state = match (&self.subscription, self.standing) {
            (Subscription::None, _) => ConsumerState::Unsubscribed,
            (Subscription::Manual, _) => ConsumerState::Assigned,
            (_, Standing::Holding) => ConsumerState::Subscribed,
            _ => ConsumerState::Joining,
        };
        let mut topics = self.subscription.topics();
        topics
            .extend(self.held.keys().map(|place| &place.topic).collect::<BTreeSet<_>>().into_iter().cloned());
        let lag = |(place, next): (&Place, &Option<Offset>)| {
            Some((*next)?.until(self.client.as_ref()?.last_seen_end(place)?))
        };
        status.topics = topics.into_iter().take(TOPICS_SHOWN).collect();
        status.lag = self.held.iter().filter_map(lag).reduce(|sum, lag| sum + lag);
        (status.partitions, status.read) = (self.held.len(), self.read);
        status.problem = self.refusal.as_ref().map(ToString::to_string).or_else(|| self.problem.clone());
    }
}
