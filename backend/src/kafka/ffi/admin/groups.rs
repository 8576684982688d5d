//! Consumer groups' offsets and members.

use std::collections::BTreeMap;
use std::ptr;
use std::time::Duration;

use rdkafka::client::{Client, ClientContext};
use rdkafka::{TopicPartitionList, bindings as rd};

use super::{Desk, check_each, check_error, elements, items};
use crate::kafka::ffi::{Owned, c_string, text};
use crate::kafka::{Committed, Error, GroupMember, Membership, Place, Result};
use crate::record::{Offset, Partition};

/// Each group's offsets in every topic, and a failure if there was one. A group that does not exist has no offsets,
/// and one that could not be asked about is left out.
pub fn committed<C: ClientContext>(
    client: &Client<C>,
    groups: &[String],
    timeout: Duration,
) -> Result<(BTreeMap<String, Committed>, Option<Error>)> {
    let mut failure = None;
    let (desk, mut all) = (Desk::for_coordinators(client, timeout)?, BTreeMap::new());
    let names = groups.iter().map(|group| c_string(group)).collect::<Result<Vec<_>>>()?;
    // SAFETY: a request is copied when it is made, and a result is not used after its event.
    unsafe {
        // librdkafka takes one group to a request. They all go out before the first reply is awaited.
        for name in &names {
            let request = rd::rd_kafka_ListConsumerGroupOffsets_new(name.as_ptr(), ptr::null());
            let request = Owned::new(request, rd::rd_kafka_ListConsumerGroupOffsets_destroy)?;
            let (options, replies) = (desk.options.ptr(), desk.replies.ptr());
            rd::rd_kafka_ListConsumerGroupOffsets(desk.client, &mut request.ptr(), 1, options, replies);
        }
        for event in names.iter().map(|_| desk.reply()).collect::<Vec<_>>() {
            let Ok(event) = event.map_err(|error| failure = Some(error)) else { continue };
            let mut count = 0;
            let result = rd::rd_kafka_event_ListConsumerGroupOffsets_result(event.ptr());
            let results = rd::rd_kafka_ListConsumerGroupOffsets_result_groups(result, &mut count);
            for group in (0..count).map(|index| *results.add(index)) {
                let (name, error) =
                    (text(rd::rd_kafka_group_result_name(group)), rd::rd_kafka_group_result_error(group));
                if let Err(error) = check_error(error) {
                    failure = Some(error);
                    continue;
                }
                let topics: &mut Committed = all.entry(name).or_default();
                for place in elements(rd::rd_kafka_group_result_partitions(group))
                    .iter()
                    .filter(|place| place.offset >= 0)
                {
                    topics
                        .entry(text(place.topic))
                        .or_default()
                        .insert(Partition(place.partition), Offset(place.offset));
                }
            }
        }
    }
    Ok((all, failure))
}

pub fn memberships<C: ClientContext>(
    client: &Client<C>,
    groups: &[String],
    timeout: Duration,
) -> Result<BTreeMap<String, Result<Membership>>> {
    let (desk, mut all) = (Desk::for_coordinators(client, timeout)?, BTreeMap::new());
    let names = groups.iter().map(|group| c_string(group)).collect::<Result<Vec<_>>>()?;
    let mut names: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
    if names.is_empty() {
        return Ok(all);
    }
    // SAFETY: the names are copied by the request. The descriptions belong to `event` and are not used after it.
    unsafe {
        rd::rd_kafka_DescribeConsumerGroups(
            desk.client,
            names.as_mut_ptr(),
            names.len(),
            desk.options.ptr(),
            desk.replies.ptr(),
        );
        let event = desk.reply()?;
        let member = |member| {
            let assigned =
                rd::rd_kafka_MemberAssignment_partitions(rd::rd_kafka_MemberDescription_assignment(member));
            GroupMember {
                id: text(rd::rd_kafka_MemberDescription_consumer_id(member)),
                client_id: text(rd::rd_kafka_MemberDescription_client_id(member)),
                host: text(rd::rd_kafka_MemberDescription_host(member)),
                assigned: elements(assigned)
                    .iter()
                    .map(|at| Place { topic: text(at.topic), partition: Partition(at.partition) })
                    .collect(),
            }
        };
        for &group in items(|count| {
            rd::rd_kafka_DescribeConsumerGroups_result_groups(
                rd::rd_kafka_event_DescribeConsumerGroups_result(event.ptr()),
                count,
            )
        }) {
            let members = 0..rd::rd_kafka_ConsumerGroupDescription_member_count(group);
            let membership =
                check_error(rd::rd_kafka_ConsumerGroupDescription_error(group)).map(|()| Membership {
                    state: text(rd::rd_kafka_consumer_group_state_name(
                        rd::rd_kafka_ConsumerGroupDescription_state(group),
                    )),
                    members: members
                        .map(|index| member(rd::rd_kafka_ConsumerGroupDescription_member(group, index)))
                        .collect(),
                });
            all.insert(text(rd::rd_kafka_ConsumerGroupDescription_group_id(group)), membership);
        }
    }
    Ok(all)
}

/// # Safety
/// The results are alive.
unsafe fn check_all(results: &[*const rd::rd_kafka_group_result_t]) -> Result<()> {
    // SAFETY: promised by the caller.
    results.iter().try_for_each(|&result| unsafe {
        check_error(rd::rd_kafka_group_result_error(result))
            .and_then(|()| check_each(rd::rd_kafka_group_result_partitions(result)))
    })
}

/// The broker refuses while the group has members.
pub fn set_offsets<C: ClientContext>(
    client: &Client<C>,
    group: &str,
    offsets: &TopicPartitionList,
    timeout: Duration,
) -> Result<()> {
    let (desk, name) = (Desk::for_coordinators(client, timeout)?, c_string(group)?);
    // SAFETY: the request copies the name and the list, and the results are not used after their event.
    unsafe {
        let request = Owned::new(
            rd::rd_kafka_AlterConsumerGroupOffsets_new(name.as_ptr(), offsets.ptr()),
            rd::rd_kafka_AlterConsumerGroupOffsets_destroy,
        )?;
        let event = desk.ask(&request, rd::rd_kafka_AlterConsumerGroupOffsets)?;
        check_all(items(|count| {
            rd::rd_kafka_AlterConsumerGroupOffsets_result_groups(
                rd::rd_kafka_event_AlterConsumerGroupOffsets_result(event.ptr()),
                count,
            )
        }))
    }
}

pub fn delete_offsets<C: ClientContext>(
    client: &Client<C>,
    group: &str,
    places: &TopicPartitionList,
    timeout: Duration,
) -> Result<()> {
    let (desk, name) = (Desk::for_coordinators(client, timeout)?, c_string(group)?);
    // SAFETY: the request copies the name and the list, and the results are not used after their event.
    unsafe {
        let request = Owned::new(
            rd::rd_kafka_DeleteConsumerGroupOffsets_new(name.as_ptr(), places.ptr()),
            rd::rd_kafka_DeleteConsumerGroupOffsets_destroy,
        )?;
        let event = desk.ask(&request, rd::rd_kafka_DeleteConsumerGroupOffsets)?;
        check_all(items(|count| {
            rd::rd_kafka_DeleteConsumerGroupOffsets_result_groups(
                rd::rd_kafka_event_DeleteConsumerGroupOffsets_result(event.ptr()),
                count,
            )
        }))
    }
}
