//! Other people's consumer groups, seen from outside: nothing here joins one.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::TopicPartitionList;
use rdkafka::client::Client;
use rdkafka::consumer::{Consumer, DefaultConsumerContext};

use super::acl::{Needs, On, Operation};
use super::cluster::ANSWER_WITHIN;
use super::ffi::admin::groups as admin;
use super::ffi::consume::BatchConsumer;
use super::settings::Role;
use super::{Error, Kafka, Kind, Offsets, Place, Result};
use crate::record::Offset;

/// A cluster may have thousands of groups. This many are asked about at once.
const GROUPS_AT_ONCE: usize = 200;
const LIST_WITHIN: Duration = Duration::from_secs(20);

/// By topic.
pub type Committed = BTreeMap<String, Offsets>;

#[derive(Default)]
pub struct Membership {
    /// Kafka's word, such as `Stable` or `Empty`.
    pub state: String,
    pub members: Vec<GroupMember>,
}

pub struct GroupMember {
    pub id: String,
    pub client_id: String,
    pub host: String,
    pub assigned: Vec<Place>,
}

impl Membership {
    /// Whether a member has a partition of it.
    pub fn reads(&self, topic: &str) -> bool {
        self.members.iter().flat_map(|member| &member.assigned).any(|place| place.topic == topic)
    }
}

pub struct Group {
    pub name: String,
    pub membership: Membership,
    /// `None` if the broker did not tell, as for want of an ACL.
    pub committed: Option<Committed>,
}

/// The client that talks to coordinators. It is made at the first need, and again after one has been lost.
#[derive(Default)]
pub(super) struct Liaison(Mutex<Option<Arc<BatchConsumer>>>);

/// A coordinator refuses for a moment while it loads its groups: after a move, and on a cluster that has never had one.
fn patiently<T>(ask: impl Fn() -> Result<T>) -> Result<T> {
    let started = Instant::now();
    loop {
        match ask() {
            Err(error) if error.kind() == Kind::Passing && started.elapsed() < ANSWER_WITHIN => {
                std::thread::sleep(Duration::from_millis(100))
            }
            answer => return answer,
        }
    }
}

impl Kafka {
    /// The client goes on asking a broker that has ceased to be the coordinator, and one that was waited for in vain
    /// may answer it at any time. Either way it is replaced.
    fn with_coordinators<T>(
        &self,
        ask: impl FnOnce(&Client<DefaultConsumerContext>) -> Result<(T, Option<Error>)>,
    ) -> Result<(T, Option<Error>)> {
        let client = {
            let mut slot = self.liaison.0.lock();
            // It never joins or commits. Without a group of its own, librdkafka crashes on "not the coordinator".
            let open = || {
                let client = self.open(
                    self.settings.client(Role::Probe).set("group.id", "weir-console"),
                    DefaultConsumerContext,
                );
                client.map(|client| Arc::new(BatchConsumer(client)))
            };
            slot.take().map_or_else(open, Ok).map(|client| slot.insert(client).clone())?
        };
        (0..16).for_each(|_| _ = client.0.poll(Duration::ZERO));
        let outcome = ask(client.0.client());
        if outcome
            .as_ref()
            .map_or_else(Some, |(_, failure)| failure.as_ref())
            .is_some_and(|error| error.kind() == Kind::Passing)
        {
            self.liaison.0.lock().take_if(|current| Arc::ptr_eq(current, &client));
        }
        outcome
    }

    pub fn committed(&self, group: &str) -> Result<Committed> {
        let ask = || {
            let (mut answers, failure) =
                self.with_coordinators(|client| admin::committed(client, &[group.into()], ANSWER_WITHIN))?;
            failure.map_or_else(|| Ok(answers.remove(group).unwrap_or_default()), Err)
        };
        patiently(ask).needs(Operation::Describe, On::Group(group))
    }

    /// A group of another protocol than the consumers' has no members here, and the state `Unknown`.
    pub fn membership(&self, group: &str) -> Result<Membership> {
        let ask = || match self.memberships(&[group.into()], ANSWER_WITHIN)?.remove(group) {
            Some(Err(error)) if error.kind() != Kind::Lasting => Err(error),
            answer => Ok(answer
                .and_then(Result::ok)
                .unwrap_or_else(|| Membership { state: "Unknown".into(), members: Vec::new() })),
        };
        patiently(ask).needs(Operation::Describe, On::Group(group))
    }

    fn memberships(
        &self,
        groups: &[String],
        timeout: Duration,
    ) -> Result<BTreeMap<String, Result<Membership>>> {
        let (all, _) = self.with_coordinators(|client| {
            let all = admin::memberships(client, groups, timeout)?;
            let failure = all
                .values()
                .filter_map(|one| one.as_ref().err())
                .find(|error| error.kind() == Kind::Passing)
                .cloned();
            Ok((all, failure))
        })?;
        Ok(all)
    }

    /// Every group that this client may see, by name.
    pub fn groups(&self) -> Result<Vec<Group>> {
        self.ping()?;
        let listed = self.probe.fetch_group_list(None, LIST_WITHIN)?;
        // A share group keeps no offsets of this kind, and the broker refuses to be asked for them.
        let listed = listed.groups().iter().filter(|group| group.protocol_type() != "share");
        let states: BTreeMap<String, &str> =
            listed.map(|group| (group.name().into(), group.state())).collect();
        let (names, mut groups) = (Vec::from_iter(states.keys().cloned()), Vec::new());
        for names in names.chunks(GROUPS_AT_ONCE) {
            let peopled: Vec<_> = names.iter().filter(|name| states[*name] != "Empty").cloned().collect();
            let mut memberships = self.memberships(&peopled, LIST_WITHIN)?;
            let (mut committed, _) =
                self.with_coordinators(|client| admin::committed(client, names, LIST_WITHIN))?;
            groups.extend(names.iter().map(|name| {
                Group {
                    name: name.clone(),
                    membership: memberships
                        .remove(name)
                        .and_then(Result::ok)
                        .unwrap_or_else(|| Membership { state: states[name].into(), members: Vec::new() }),
                    committed: committed.remove(name),
                }
            }));
        }
        Ok(groups)
    }

    /// `None` takes a partition's offset away. The group must have no members.
    pub fn set_committed(&self, group: &str, offsets: &[(Place, Option<Offset>)]) -> Result<()> {
        let (mut set, mut gone) = (TopicPartitionList::new(), TopicPartitionList::new());
        for (Place { topic, partition }, next) in offsets {
            match next {
                Some(next) => {
                    set.add_partition(topic, partition.0).set_offset(rdkafka::Offset::Offset(next.0))?
                }
                None => _ = gone.add_partition(topic, partition.0),
            }
        }
        let topics: Vec<_> = offsets.iter().map(|(place, _)| place.topic.as_str()).collect();
        self.with_coordinators(|client| {
            if set.count() > 0 {
                admin::set_offsets(client, group, &set, LIST_WITHIN)
                    .needs(Operation::Read, On::Group(group))?;
            }
            if gone.count() > 0 {
                admin::delete_offsets(client, group, &gone, LIST_WITHIN)
                    .needs(Operation::Delete, On::Group(group))?;
            }
            Ok(((), None))
        })
        .needs(Operation::Read, On::Topics(&topics))?;
        Ok(())
    }
}
