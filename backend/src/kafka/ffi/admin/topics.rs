//! Describing, creating, growing, purging and deleting topics.

use std::ptr;
use std::time::Duration;

use rdkafka::client::{Client, ClientContext};
use rdkafka::types::RDKafkaErrorCode;
use rdkafka::{TopicPartitionList, bindings as rd};

use super::{Desk, check, check_each, items};
use crate::kafka::ffi::{Owned, c_string};
use crate::kafka::{Result, TopicId, TopicInfo, TopicSpec};

/// The outer error is a failure to ask; the inner one is the broker's answer about the topic.
pub fn describe<C: ClientContext>(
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

/// # Safety
/// The results are alive.
unsafe fn check_all(results: &[*const rd::rd_kafka_topic_result_t]) -> Result<()> {
    // SAFETY: promised by the caller.
    results.iter().try_for_each(|&result| unsafe {
        check(rd::rd_kafka_topic_result_error(result), rd::rd_kafka_topic_result_error_string(result))
    })
}

/// For either count, -1 is the cluster's default.
pub fn create<C: ClientContext>(
    client: &Client<C>,
    spec: &TopicSpec<'_>,
    replicas: i32,
    timeout: Duration,
) -> Result<()> {
    let (desk, name) = (Desk::new(client, timeout)?, c_string(spec.name)?);
    // SAFETY: names and values are copied by the calls, and the results are not used after their event.
    unsafe {
        let topic =
            rd::rd_kafka_NewTopic_new(name.as_ptr(), spec.partition_count, replicas, ptr::null_mut(), 0);
        let topic = Owned::new(topic, rd::rd_kafka_NewTopic_destroy)?;
        for (name, value) in spec.config {
            rd::rd_kafka_NewTopic_set_config(
                topic.ptr(),
                c_string(name)?.as_ptr(),
                c_string(value)?.as_ptr(),
            );
        }
        let event = desk.ask(&topic, rd::rd_kafka_CreateTopics)?;
        check_all(items(|count| {
            rd::rd_kafka_CreateTopics_result_topics(
                rd::rd_kafka_event_CreateTopics_result(event.ptr()),
                count,
            )
        }))
    }
}

pub fn grow<C: ClientContext>(
    client: &Client<C>,
    topic: &str,
    total: usize,
    timeout: Duration,
) -> Result<()> {
    let (desk, name) = (Desk::new(client, timeout)?, c_string(topic)?);
    // SAFETY: the request is copied when it is made, and the results are not used after their event.
    unsafe {
        let request = rd::rd_kafka_NewPartitions_new(name.as_ptr(), total, ptr::null_mut(), 0);
        let request = Owned::new(request, rd::rd_kafka_NewPartitions_destroy)?;
        let event = desk.ask(&request, rd::rd_kafka_CreatePartitions)?;
        check_all(items(|count| {
            rd::rd_kafka_CreatePartitions_result_topics(
                rd::rd_kafka_event_CreatePartitions_result(event.ptr()),
                count,
            )
        }))
    }
}

pub fn delete<C: ClientContext>(client: &Client<C>, topic: &str, timeout: Duration) -> Result<()> {
    let (desk, name) = (Desk::new(client, timeout)?, c_string(topic)?);
    // SAFETY: the request is copied when it is made, and the results are not used after their event.
    unsafe {
        let request =
            Owned::new(rd::rd_kafka_DeleteTopic_new(name.as_ptr()), rd::rd_kafka_DeleteTopic_destroy)?;
        let event = desk.ask(&request, rd::rd_kafka_DeleteTopics)?;
        check_all(items(|count| {
            rd::rd_kafka_DeleteTopics_result_topics(
                rd::rd_kafka_event_DeleteTopics_result(event.ptr()),
                count,
            )
        }))
    }
}

/// Deletes the records before these offsets.
pub fn purge<C: ClientContext>(
    client: &Client<C>,
    before: &TopicPartitionList,
    timeout: Duration,
) -> Result<()> {
    let desk = Desk::new(client, timeout)?;
    // SAFETY: the list is copied by the request, and the result is not used after its event.
    unsafe {
        let request =
            Owned::new(rd::rd_kafka_DeleteRecords_new(before.ptr()), rd::rd_kafka_DeleteRecords_destroy)?;
        let event = desk.ask(&request, rd::rd_kafka_DeleteRecords)?;
        check_each(rd::rd_kafka_DeleteRecords_result_offsets(rd::rd_kafka_event_DeleteRecords_result(
            event.ptr(),
        )))
    }
}
