//! Offsets in many topics at once.

use std::time::Duration;

use rdkafka::client::{Client, ClientContext};
use rdkafka::types::RDKafkaRespErr;
use rdkafka::{TopicPartitionList, bindings as rd};

use super::{Desk, check_error, items};
use crate::kafka::ffi::{Owned, text};
use crate::kafka::{Place, Result};
use crate::record::{Offset, Partition, Time};

/// The client's work on a request grows with the square of its partitions.
const PLACES_AT_ONCE: usize = 400;

/// What to look for in a partition.
#[derive(Clone, Copy)]
pub enum Mark {
    Start,
    /// The high watermark.
    End,
    /// Where the oldest open transaction begins, or else the end.
    StableEnd,
    /// The first record that has a timestamp.
    First,
    /// The record with the greatest timestamp.
    Latest,
}

/// A partition whose broker refuses or is silent is left out, unless all are. Only a record has a time.
pub fn list<C: ClientContext>(
    client: &Client<C>,
    places: &[Place],
    mark: Mark,
    timeout: Duration,
) -> Result<Vec<(Place, Offset, Option<Time>)>> {
    let (desk, mut found) = (Desk::new(client, timeout)?, Vec::with_capacity(places.len()));
    let mut failure = None;
    let wanted = match mark {
        Mark::Start => rd::rd_kafka_OffsetSpec_t::RD_KAFKA_OFFSET_SPEC_EARLIEST as i64,
        Mark::End | Mark::StableEnd => rd::rd_kafka_OffsetSpec_t::RD_KAFKA_OFFSET_SPEC_LATEST as i64,
        Mark::First => 0,
        Mark::Latest => rd::rd_kafka_OffsetSpec_t::RD_KAFKA_OFFSET_SPEC_MAX_TIMESTAMP as i64,
    };
    // SAFETY: each list is ours until its request has copied it, and a result is not used after its event.
    unsafe {
        if let Mark::StableEnd = mark {
            let error = rd::rd_kafka_AdminOptions_set_isolation_level(
                desk.options.ptr(),
                rd::rd_kafka_IsolationLevel_t::RD_KAFKA_ISOLATION_LEVEL_READ_COMMITTED,
            );
            Owned::new(error, rd::rd_kafka_error_destroy).map_or(Ok(()), |error| check_error(error.ptr()))?;
        }
        for places in places.chunks(PLACES_AT_ONCE) {
            let mut list = TopicPartitionList::with_capacity(places.len());
            places.iter().for_each(|place| _ = list.add_partition(&place.topic, place.partition.0));
            (0..places.len()).for_each(|index| (*(*list.ptr()).elems.add(index)).offset = wanted);
            rd::rd_kafka_ListOffsets(desk.client, list.ptr(), desk.options.ptr(), desk.replies.ptr());
        }
        for event in places
            .chunks(PLACES_AT_ONCE)
            .filter_map(|_| desk.reply().map_err(|error| failure = Some(error)).ok())
        {
            for &info in items(|count| {
                rd::rd_kafka_ListOffsets_result_infos(
                    rd::rd_kafka_event_ListOffsets_result(event.ptr()),
                    count,
                )
            }) {
                let (at, time) = (
                    &*rd::rd_kafka_ListOffsetsResultInfo_topic_partition(info),
                    rd::rd_kafka_ListOffsetsResultInfo_timestamp(info),
                );
                if at.err == RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR && at.offset >= 0 {
                    let place = Place { topic: text(at.topic), partition: Partition(at.partition) };
                    found.push((place, Offset(at.offset), (time >= 0).then_some(Time(time))));
                }
            }
        }
    }
    failure.filter(|_| found.is_empty()).map_or(Ok(found), Err)
}
