//! Subscribing, assigning, and following the group's rebalances.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::offsets::commits;
use super::{Origins, PATIENCE, Patience, Session, Standing};
use crate::gateway::consume::subscription::{Pattern, Subscription};
use crate::gateway::{Error, Result};
use crate::kafka::{self, News, Place, Reset, check_name};

/// How long a rebalance waits for the commit of records that were delivered. Without it they are delivered twice.
const COMMIT_AWAITED_FOR: Duration = Duration::from_secs(5);

impl Session {
    /// An empty list unsubscribes.
    pub fn subscribe(&mut self, topics: BTreeSet<String>) -> Result<()> {
        topics.iter().try_for_each(|topic| check_name(topic))?;
        if topics.is_empty() {
            self.unsubscribe();
        } else if !matches!(&self.subscription, Subscription::Topics(same) if *same == topics) {
            self.change_to(Subscription::Topics(topics))?;
            self.join().inspect_err(|_| self.unsubscribe())?;
        }
        Ok(())
    }

    pub fn subscribe_to(&mut self, pattern: Pattern) -> Result<()> {
        if !matches!(&self.subscription, Subscription::Pattern(same) if same.is_same_as(&pattern)) {
            self.change_to(Subscription::Pattern(pattern.into()))?;
            self.leave();
            // Every records call tries again, and says what is wrong.
            let _ = self.follow_pattern();
        }
        Ok(())
    }

    /// Partitions that stay keep their positions. An empty list unsubscribes.
    pub fn assign(&mut self, places: BTreeSet<Place>) -> Result<()> {
        if places.is_empty() {
            self.unsubscribe();
            return Ok(());
        }
        self.change_to(Subscription::Manual)?;
        let mut before = self.release();
        self.held = places.into_iter().map(|place| (place.clone(), before.remove(&place))).collect();
        self.note_origins(&self.held.keys().map(|place| place.topic.clone()).collect())
    }

    fn unsubscribe(&mut self) {
        self.leave();
        (self.subscription, self.problem) = (Subscription::None, None);
        self.origins = Origins::default();
        self.uncommitted.clear();
    }

    pub fn subscription(&self) -> BTreeSet<String> {
        self.subscription.topics()
    }

    pub fn assignment(&self) -> Vec<Place> {
        self.held.keys().cloned().collect()
    }

    fn change_to(&mut self, wanted: Subscription) -> Result<()> {
        if let Some(kind) = self.subscription.kind().filter(|&kind| Some(kind) != wanted.kind()) {
            return Err(Error::State(format!("the instance has {kind}; DELETE its subscription first")));
        }
        (self.subscription, self.patience) = (wanted, Patience::Owed);
        Ok(())
    }

    /// With a new client each time, so that no news of an earlier subscription can be taken for this one's.
    fn join(&mut self) -> Result<()> {
        self.leave();
        let topics = self.subscription.topics();
        if !topics.is_empty() {
            self.standing = Standing::Joining;
            self.open()?.join(&topics)?;
        }
        self.note_origins(&topics)
    }

    fn note_origins(&mut self, topics: &BTreeSet<String>) -> Result<()> {
        if self.settings.reset == Reset::Latest && !topics.is_empty() {
            self.open()?;
            self.client.iter().for_each(|client| self.origins.follow(topics, &self.kafka, client));
        }
        Ok(())
    }

    fn leave(&mut self) {
        self.release();
        (self.client, self.standing, self.refusal) = (None, Standing::Holding, None);
    }

    /// Gives up every partition, after the automatic commit. Returns where they stood.
    pub(super) fn release(&mut self) -> kafka::Positions {
        let positions = self.positions();
        if let Some(client) = self.client.as_ref().filter(|_| self.settings.auto_commit)
            && let Err(error) = client.commit(commits(self.unsaved()))
        {
            tracing::warn!(
                "the consumer instance {:?} of {:?} could not commit, so records may be read twice: {error}",
                self.settings.name,
                self.settings.group
            );
        }
        self.stop_fetching();
        self.held.clear();
        self.saved.clear();
        self.origins.advance(&positions);
        self.is_working = false;
        positions
    }

    pub(super) fn follow_pattern(&mut self) -> Result<()> {
        let Subscription::Pattern(pattern) = &mut self.subscription else { return Ok(()) };
        let has_failed_to_join = self.standing == Standing::Joining && self.client.is_none();
        if let Some(newborn) = pattern.look(&self.kafka)?.or(has_failed_to_join.then(BTreeSet::new)) {
            self.origins.add_newborn(newborn);
            self.patience = Patience::Owed;
            self.join()?;
        }
        Ok(())
    }

    /// The client tells of a refusal only once, though it keeps the member out of the group for as long as it holds.
    pub(super) fn check_refusal(&mut self) -> Result<()> {
        let refusal =
            if self.standing == Standing::Joining { self.refusal.clone() } else { self.refusal.take() };
        refusal.map_or(Ok(()), |refusal| Err(refusal.into()))
    }

    pub(super) fn follow_group(&mut self) {
        for news in self.client.iter().flat_map(|client| client.news()).collect::<Vec<_>>() {
            match news {
                News::Assigned(places) => {
                    self.stop_fetching();
                    self.held = places.into_iter().map(|place| (place, None)).collect();
                    (self.standing, self.refusal) = (Standing::Holding, None);
                }
                News::Revoked => self.standing = Standing::Leaving(Instant::now()),
                News::Committed(positions) => self.saved.extend(positions),
                News::Refused(error) => self.refusal = Some(error),
            }
        }
        if let Standing::Leaving(since) = self.standing
            && (!self.is_working && self.delivery.is_none() || since.elapsed() >= COMMIT_AWAITED_FOR)
        {
            self.release();
            self.client.iter_mut().for_each(|client| client.let_go());
            self.standing = Standing::Joining;
        }
    }

    /// For a call that needs to know its partitions. Past the bound, it goes on without.
    pub(super) fn await_group(&mut self) -> Result<()> {
        let until = Instant::now() + PATIENCE;
        while self.standing == Standing::Joining && Instant::now() < until {
            self.check_refusal()?;
            std::thread::park_timeout(until.saturating_duration_since(Instant::now()));
            self.follow_group();
        }
        Ok(())
    }
}
