//! Questions about topics and consumer groups. None of them changes anything.

use std::collections::{BTreeMap, BTreeSet};
use std::ptr;
use std::time::Duration;

use rdkafka::bindings as rd;
use rdkafka::client::{Client, ClientContext};
use rdkafka::types::{RDKafkaErrorCode, RDKafkaRespErr};

use super::{Owned, c_string, millis, text};
use crate::kafka::{Committed, Error, Membership, Result, TopicId, TopicInfo, TopicSettings};
use crate::record::{Offset, Partition};

/// Where requests go out and their replies come in. It must not outlive the client.
struct Desk {
    client: *mut rd::rd_kafka_t,
    options: Owned<rd::rd_kafka_AdminOptions_t>,
    replies: Owned<rd::rd_kafka_queue_t>,
}

impl Desk {
    fn new<C: ClientContext>(client: &Client<C>, timeout: Duration) -> Result<Self> {
        let (client, any) = (client.native_ptr(), rd::rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_ANY);
        // SAFETY: both objects are new, and ours to free.
        unsafe {
            let options =
                Owned::new(rd::rd_kafka_AdminOptions_new(client, any), rd::rd_kafka_AdminOptions_destroy)?;
            rd::rd_kafka_AdminOptions_set_request_timeout(options.ptr(), millis(timeout), ptr::null_mut(), 0);
            let replies = Owned::new(rd::rd_kafka_queue_new(client), rd::rd_kafka_queue_destroy)?;
            Ok(Self { client, options, replies })
        }
    }

    /// Once for each request, whose own time-out always brings a reply.
    fn reply(&self) -> Result<Owned<rd::rd_kafka_event_t>> {
        // SAFETY: the event is ours to free, and its description is copied.
        unsafe {
            let event =
                Owned::new(rd::rd_kafka_queue_poll(self.replies.ptr(), -1), rd::rd_kafka_event_destroy)?;
            match rd::rd_kafka_event_error(event.ptr()) {
                RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR => Ok(event),
                _ => Err(Error::Other(text(rd::rd_kafka_event_error_string(event.ptr())))),
            }
        }
    }
}

/// # Safety
/// `list` is null, or lives for `'a`.
pub(super) unsafe fn elements<'a>(
    list: *const rd::rd_kafka_topic_partition_list_t,
) -> &'a [rd::rd_kafka_topic_partition_t] {
    // SAFETY: promised by the caller. An empty list may have no array.
    unsafe {
        let list = list.as_ref().filter(|list| list.cnt > 0);
        list.map_or(&[], |list| std::slice::from_raw_parts(list.elems, list.cnt as usize))
    }
}

/// The outer error is a failure to ask; the inner one is the broker's answer about the topic.
pub fn describe_topic<C: ClientContext>(
    client: &Client<C>,
    broker: i32,
    topic: &str,
    timeout: Duration,
) -> Result<std::result::Result<TopicInfo, RDKafkaErrorCode>> {
    let (desk, name) = (Desk::new(client, timeout)?, c_string(topic)?);
    // SAFETY: each object is freed once, by its `Owned`. The descriptions belong to `event` and are not used after it.
    unsafe {
        rd::rd_kafka_AdminOptions_set_broker(desk.options.ptr(), broker, ptr::null_mut(), 0);
        let names = rd::rd_kafka_TopicCollection_of_topic_names([name.as_ptr()].as_mut_ptr(), 1);
        let names = Owned::new(names, rd::rd_kafka_TopicCollection_destroy)?;
        rd::rd_kafka_DescribeTopics(desk.client, names.ptr(), desk.options.ptr(), desk.replies.ptr());
        let (event, mut count) = (desk.reply()?, 0);
        let result = rd::rd_kafka_event_DescribeTopics_result(event.ptr());
        let descriptions = rd::rd_kafka_DescribeTopics_result_topics(result, &mut count);
        if count == 0 {
            return Ok(Err(RDKafkaErrorCode::UnknownTopicOrPartition));
        }
        let error = rd::rd_kafka_TopicDescription_error(*descriptions);
        if !error.is_null() {
            return Ok(Err(rd::rd_kafka_error_code(error).into()));
        }
        let id = rd::rd_kafka_TopicDescription_topic_id(*descriptions);
        let (high, low) =
            (rd::rd_kafka_Uuid_most_significant_bits(id), rd::rd_kafka_Uuid_least_significant_bits(id));
        rd::rd_kafka_TopicDescription_partitions(*descriptions, &mut count);
        let id = TopicId(uuid::Uuid::from_u64_pair(high as u64, low as u64).to_string());
        Ok(Ok(TopicInfo { name: topic.into(), id, partition_count: count as i32 }))
    }
}

pub enum Resource<'a> {
    Topic(&'a str),
    Broker(i32),
}

/// Empty if the broker will not tell.
pub fn settings<C: ClientContext>(
    client: &Client<C>,
    of: Resource<'_>,
    timeout: Duration,
) -> Result<TopicSettings> {
    let (kind, name) = match of {
        Resource::Topic(topic) => (rd::rd_kafka_ResourceType_t::RD_KAFKA_RESOURCE_TOPIC, c_string(topic)?),
        Resource::Broker(id) => {
            (rd::rd_kafka_ResourceType_t::RD_KAFKA_RESOURCE_BROKER, c_string(&id.to_string())?)
        }
    };
    let (desk, mut settings) = (Desk::new(client, timeout)?, TopicSettings::new());
    // SAFETY: the request is copied when it is made. The entries belong to `event` and are not used after it.
    unsafe {
        let request = rd::rd_kafka_ConfigResource_new(kind, name.as_ptr());
        let request = Owned::new(request, rd::rd_kafka_ConfigResource_destroy)?;
        rd::rd_kafka_DescribeConfigs(
            desk.client,
            &mut request.ptr(),
            1,
            desk.options.ptr(),
            desk.replies.ptr(),
        );
        let (event, mut count) = (desk.reply()?, 0);
        let result = rd::rd_kafka_event_DescribeConfigs_result(event.ptr());
        let topics = rd::rd_kafka_DescribeConfigs_result_resources(result, &mut count);
        for topic in (0..count).map(|index| *topics.add(index)) {
            let mut count = 0;
            let entries = rd::rd_kafka_ConfigResource_configs(topic, &mut count);
            for entry in (0..count).map(|index| *entries.add(index)) {
                let value = rd::rd_kafka_ConfigEntry_value(entry);
                settings.extend(
                    (!value.is_null()).then(|| (text(rd::rd_kafka_ConfigEntry_name(entry)), text(value))),
                );
            }
        }
    }
    Ok(settings)
}

/// Each group's offsets in every topic, and a failure if there was one. A group that does not exist has no offsets,
/// and one that could not be asked about is left out.
pub fn committed<C: ClientContext>(
    client: &Client<C>,
    groups: &[String],
    timeout: Duration,
) -> Result<(BTreeMap<String, Committed>, Option<Error>)> {
    let mut failure = None;
    let (desk, mut all) = (Desk::new(client, timeout)?, BTreeMap::new());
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
                if !error.is_null() {
                    failure = Some(Error::Other(text(rd::rd_kafka_error_string(error))));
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

/// Groups that cannot be described, as those of other protocols than the consumers' cannot, are left out.
pub fn memberships<C: ClientContext>(
    client: &Client<C>,
    groups: &[String],
    timeout: Duration,
) -> Result<BTreeMap<String, Membership>> {
    let (desk, mut all) = (Desk::new(client, timeout)?, BTreeMap::new());
    let names = groups.iter().map(|group| c_string(group)).collect::<Result<Vec<_>>>()?;
    let mut names: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
    // SAFETY: the names are copied by the request. The descriptions belong to `event` and are not used after it.
    unsafe {
        let (options, replies) = (desk.options.ptr(), desk.replies.ptr());
        rd::rd_kafka_DescribeConsumerGroups(desk.client, names.as_mut_ptr(), names.len(), options, replies);
        let (event, mut count) = (desk.reply()?, 0);
        let result = rd::rd_kafka_event_DescribeConsumerGroups_result(event.ptr());
        let descriptions = rd::rd_kafka_DescribeConsumerGroups_result_groups(result, &mut count);
        for group in (0..count).map(|index| *descriptions.add(index)) {
            if !rd::rd_kafka_ConsumerGroupDescription_error(group).is_null() {
                continue;
            }
            let (members, mut topics) =
                (rd::rd_kafka_ConsumerGroupDescription_member_count(group), BTreeSet::new());
            for member in (0..members).map(|index| rd::rd_kafka_ConsumerGroupDescription_member(group, index))
            {
                let assigned = rd::rd_kafka_MemberAssignment_partitions(
                    rd::rd_kafka_MemberDescription_assignment(member),
                );
                topics.extend(elements(assigned).iter().map(|place| text(place.topic)));
            }
            all.insert(
                text(rd::rd_kafka_ConsumerGroupDescription_group_id(group)),
                Membership { members, topics },
            );
        }
    }
    Ok(all)
}
