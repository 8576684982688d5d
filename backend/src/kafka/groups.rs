//! Other people's consumer groups, seen from outside: nothing here joins one or commits to one.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use rdkafka::consumer::Consumer;

use super::cluster::ANSWER_WITHIN;
use super::ffi::admin;
use super::{Kafka, Offsets, Result};

/// A cluster may have thousands of groups. This many are asked about at once.
const GROUPS_AT_ONCE: usize = 200;
const LIST_WITHIN: Duration = Duration::from_secs(20);

/// By topic.
pub type Committed = BTreeMap<String, Offsets>;

#[derive(Default)]
pub struct Membership {
    pub members: usize,
    /// Those of which a member has a partition.
    pub topics: BTreeSet<String>,
}

pub struct Group {
    pub name: String,
    pub membership: Membership,
    /// `None` if the broker did not tell, as for want of an ACL.
    pub committed: Option<Committed>,
}

impl Kafka {
    pub fn committed(&self, group: &str) -> Result<Committed> {
        let (mut answers, failure) = admin::committed(self.probe.client(), &[group.into()], ANSWER_WITHIN)?;
        failure.map_or_else(|| Ok(answers.remove(group).unwrap_or_default()), Err)
    }

    pub fn membership(&self, group: &str) -> Result<Membership> {
        Ok(admin::memberships(self.probe.client(), &[group.into()], ANSWER_WITHIN)?
            .remove(group)
            .unwrap_or_default())
    }

    /// Every group that this client may see, by name.
    pub fn groups(&self) -> Result<Vec<Group>> {
        let listed = self.probe.fetch_group_list(None, LIST_WITHIN)?;
        // A share group keeps no offsets of this kind, and the broker refuses to be asked for them.
        let listed = listed.groups().iter().filter(|group| group.protocol_type() != "share");
        let names: BTreeSet<String> = listed.map(|group| group.name().into()).collect();
        let (names, mut groups) = (Vec::from_iter(names), Vec::new());
        for names in names.chunks(GROUPS_AT_ONCE) {
            let mut memberships = admin::memberships(self.probe.client(), names, LIST_WITHIN)?;
            let (mut committed, _) = admin::committed(self.probe.client(), names, LIST_WITHIN)?;
            groups.extend(names.iter().map(|name| Group {
                name: name.clone(),
                membership: memberships.remove(name).unwrap_or_default(),
                committed: committed.remove(name),
            }));
        }
        Ok(groups)
    }
}
