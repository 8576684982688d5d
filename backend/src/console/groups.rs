//! Consumer groups: their members, offsets and lag.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use weir_shared::console::{GroupDetail, GroupPartition, GroupSummary, Groups, Member};

use super::Console;
use crate::bounds::group_name;
use crate::kafka::{Committed, Group, GroupMember, Place, Positions};
use crate::record::Offset;
use crate::refusal::Refusal;
use crate::store::resets;

pub(super) fn positions(committed: &Committed) -> Positions {
    let places = committed.iter().flat_map(|(topic, offsets)| {
        offsets.iter().map(move |(&partition, &next)| (Place { topic: topic.clone(), partition }, next))
    });
    places.collect()
}

/// Of the partitions with a commit. A part must not pass for the whole.
fn total(lags: impl Iterator<Item = Option<u64>>) -> Option<u64> {
    lags.reduce(|sum, lag| Some(sum? + lag?)).flatten()
}

impl Console {
    pub fn groups(&self) -> Result<Groups> {
        let with_positions =
            |group: Group| (group.committed.as_ref().map(positions).unwrap_or_default(), group);
        let groups: Vec<_> = self.kafka().groups()?.into_iter().map(with_positions).collect();
        let mut commits = BTreeMap::<Place, BTreeSet<Offset>>::new();
        for (place, next) in groups.iter().flat_map(|(positions, _)| positions) {
            commits.entry(place.clone()).or_default().insert(*next);
        }
        let gauge = self.tails.gauge(self.kafka(), &commits)?;
        let summary = |(positions, Group { name, membership, .. }): (Positions, Group)| {
            let places =
                positions.keys().chain(membership.members.iter().flat_map(|member| &member.assigned));
            GroupSummary {
                topics: BTreeSet::from_iter(places.map(|place| &place.topic)).into_iter().cloned().collect(),
                lag: total(positions.iter().map(|(place, next)| gauge.lag(place, *next))),
                members: membership.members.len(),
                state: membership.state,
                name,
            }
        };
        Ok(Groups { groups: groups.into_iter().map(summary).collect() })
    }

    /// One that has been deleted here is still found, so that the deletion can be undone.
    pub fn group(&self, name: &str) -> Result<GroupDetail> {
        self.reach(name)?;
        let (membership, committed) =
            (self.kafka().membership(name)?, positions(&self.kafka().committed(name)?));
        let resets = self.context.store.read(|tx| resets::of_group(tx, name))?;
        let exists = !["", "Dead"].contains(&membership.state.as_str()) || !committed.is_empty();
        ensure!(exists || !resets.is_empty(), Refusal::NotFound(format!("there is no group {name}")));

        let owners: BTreeMap<_, _> = membership
            .members
            .iter()
            .flat_map(|member| member.assigned.iter().map(move |place| (place, &member.id)))
            .collect();
        let places = committed.keys().chain(owners.keys().copied());
        let commits = places
            .map(|place| (place.clone(), committed.get(place).copied().into_iter().collect()))
            .collect();
        let gauge = self.tails.gauge(self.kafka(), &commits)?;
        let partition = |place: &Place| {
            let [at, start, end] =
                [&committed, &gauge.starts, &gauge.ends].map(|all| all.get(place).map(|offset| offset.0));
            GroupPartition {
                topic: place.topic.clone(),
                partition: place.partition.0,
                committed: at,
                start,
                end,
                lag: at.and_then(|at| gauge.lag(place, Offset(at))),
                member: owners.get(place).map(|&id| id.clone()),
            }
        };
        let partitions: Vec<_> = commits.keys().map(partition).collect();
        let member = |GroupMember { id, client_id, host, .. }| Member { id, client_id, host };
        Ok(GroupDetail {
            name: name.into(),
            state: if exists { membership.state } else { "Dead".into() },
            members: membership.members.into_iter().map(member).collect(),
            lag: total(partitions.iter().filter(|one| one.committed.is_some()).map(|one| one.lag)),
            partitions,
            resets,
        })
    }

    /// With those of its past resets, since these are shown and can be undone. A group that is not there has none.
    pub fn topics_of(&self, name: &str) -> Result<Vec<String>> {
        let group = match self.group(name) {
            Err(error) if matches!(error.downcast_ref(), Some(Refusal::NotFound(_))) => return Ok(Vec::new()),
            found => found?,
        };
        let moved = group.resets.into_iter().flat_map(|reset| reset.moves).map(|one| one.topic);
        Ok(group.partitions.into_iter().map(|one| one.topic).chain(moved).collect())
    }

    /// The name is taken as it is, spaces and all.
    pub(super) fn reach(&self, group: &str) -> Result<()> {
        group_name("group", group)?;
        Ok(self.kafka().ping()?)
    }
}
