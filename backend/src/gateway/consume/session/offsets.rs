//! Where to begin, seeking, and committing.

use std::collections::BTreeMap;

use super::{Session, Standing};
use crate::gateway::{Error, Result};
use crate::kafka::{self, Commit, Edge, Place, Positions, Reset};
use crate::record::{Offset, Time};

/// Where to read next.
#[derive(Clone, Copy)]
pub enum Goal {
    At(Offset),
    Edge(Edge),
}

pub(super) fn commits(positions: Positions) -> impl Iterator<Item = (Place, Commit)> {
    positions.into_iter().map(|(place, next)| (place, Commit { next, metadata: String::new() }))
}

impl Session {
    /// All or none. Of two goals for one partition, the later holds.
    pub fn seek(&mut self, goals: Vec<(Place, Goal)>) -> Result<()> {
        self.await_partitions()?;
        if let Some((place, _)) = goals.iter().find(|(place, _)| !self.held.contains_key(place)) {
            return Err(Error::State(format!("{place} is not assigned to this instance")));
        }
        for (place, next) in self.locate(goals.into_iter().collect())? {
            self.uncommitted.remove(&place);
            self.held.insert(place, Some(next));
        }
        self.read_again();
        self.problem = None;
        Ok(())
    }

    fn locate(&mut self, goals: BTreeMap<Place, Goal>) -> Result<Positions> {
        let (mut found, mut by_edge) = (Positions::new(), BTreeMap::<Edge, Vec<Place>>::new());
        for (place, goal) in goals {
            match goal {
                Goal::At(offset) => _ = found.insert(place, offset),
                Goal::Edge(edge) => by_edge.entry(edge).or_default().push(place),
            }
        }
        for (edge, places) in by_edge {
            found.extend(self.open()?.look_up(&places, edge)?);
        }
        Ok(found)
    }

    pub fn seek_all(&mut self, edge: Edge) -> Result<()> {
        self.await_partitions()?;
        self.seek(self.held.keys().map(|place| (place.clone(), Goal::Edge(edge))).collect())
    }

    /// A seek in partitions that are about to be given back would be lost with them.
    fn await_partitions(&mut self) -> Result<()> {
        if let Standing::Leaving(_) = self.standing {
            self.is_working = false;
            self.read_again();
            self.follow_group();
        }
        self.await_group()
    }

    /// These, or else the positions. It waits for the broker.
    pub fn commit(&mut self, given: Option<BTreeMap<Place, Commit>>) -> Result<()> {
        if given.as_ref().map_or(self.uncommitted.is_empty() && self.held.is_empty(), BTreeMap::is_empty) {
            return Ok(());
        }
        self.await_group()?;
        let mut wanted = given
            .unwrap_or_else(|| commits(self.uncommitted.clone()).chain(commits(self.positions())).collect());
        let places: Vec<_> = wanted.keys().cloned().collect();
        // Another member may have got further in a partition that a rebalance has taken away, if only for a while.
        let topics = self.subscription.topics();
        let was_taken = |place: &&Place| match self.held.get(place) {
            Some(next) => next.is_none() && self.uncommitted.contains_key(place),
            None => topics.contains(&place.topic),
        };
        let taken: Vec<_> = places.iter().filter(was_taken).cloned().collect();
        let theirs = self.open()?.committed(&taken)?;
        wanted.retain(|place, ours| theirs.get(place).is_none_or(|theirs| theirs.next < ours.next));
        self.open()?.commit(wanted)?;
        for place in places {
            self.uncommitted.remove(&place);
            self.saved.extend(self.held.get(&place).copied().flatten().map(|next| (place, next)));
        }
        // A client may commit its partitions one at a time.
        self.is_working &= self.uncommitted.keys().any(|place| self.held.contains_key(place));
        Ok(())
    }

    /// Partitions without a commit are left out.
    pub fn committed(&mut self, places: Vec<Place>) -> Result<BTreeMap<Place, Commit>> {
        Ok(self.open()?.committed(&places)?)
    }

    /// Finds a position for each partition that has none. Those that are left without are read from their beginning.
    pub(super) fn resolve(&mut self) -> Result<()> {
        let mut open: Vec<_> =
            self.held.iter().filter(|(_, next)| next.is_none()).map(|(place, _)| place.clone()).collect();
        let committed =
            self.open()?.committed(&open)?.into_iter().map(|(place, commit)| (place, commit.next));
        let mut found: Positions = committed.collect();
        self.saved.extend(found.clone());
        open.retain(|place| !found.contains_key(place));

        let mut goals = BTreeMap::new();
        for run in open.chunk_by(|a, b| a.topic == b.topic) {
            let Some(topic) = self.kafka.find_topic(&run[0].topic)? else { continue };
            for place in run.iter().filter(|place| place.partition.0 < topic.partition_count) {
                let goal = match self.settings.reset {
                    Reset::Earliest => Goal::Edge(Edge::Start),
                    Reset::Latest => self.origins.start(&topic, place.partition),
                    Reset::Back(span) => Goal::Edge(Edge::Stamped(Time::now() - span)),
                    Reset::Never => {
                        let cause =
                            format!("the group has no offset for {place}, and auto.offset.reset is none");
                        return Err(kafka::Error::Refused(cause).into());
                    }
                };
                goals.insert(place.clone(), goal);
            }
        }
        let (starts, others) =
            goals.into_iter().partition(|(_, goal)| matches!(goal, Goal::Edge(Edge::Start)));
        found.extend(self.locate(others)?);
        // These need no number to be read, so one without a leader holds up no other.
        found.extend(self.locate(starts).unwrap_or_default());
        for (place, next) in found {
            self.uncommitted.remove(&place);
            self.held.insert(place, Some(next));
        }
        Ok(())
    }
}
