//! Whether anything is left to read after an offset. Markers and aborted records take up offsets too, so only
//! reading tells.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::TopicPartitionList;
use rdkafka::consumer::{Consumer, DefaultConsumerContext};

use super::ffi::consume::BatchConsumer;
use super::{Event, Kafka, Place, Positions, Result};
use crate::record::Offset;

/// What comes first at or after an offset.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Next {
    Record(Offset),
    /// No committed record lies before this.
    End(Offset),
}

impl Kafka {
    /// Those that have not answered by `until` are left out.
    pub fn peek(&self, from: &Positions, until: Instant) -> Result<BTreeMap<Place, Next>> {
        let client: Arc<BatchConsumer> = BatchConsumer(
            self.open(self.settings.peeker().set("group.id", "weir-console"), DefaultConsumerContext)?,
        )
        .into();
        let (mut queue, mut list, mut found) = (client.queue()?, TopicPartitionList::new(), BTreeMap::new());
        for (Place { topic, partition }, offset) in from {
            queue.carry(topic, *partition)?;
            list.add_partition(topic, partition.0).set_offset(rdkafka::Offset::Offset(offset.0))?;
        }
        client.0.assign(&list)?;
        while found.len() < from.len() && Instant::now() < until {
            queue.fill(1024, Duration::from_millis(10));
            while let Some((topic, event)) = queue.first() {
                if let Ok(event) = event {
                    let (partition, next) = match event {
                        Event::Record(message) => {
                            (message.record.partition, Next::Record(message.record.offset))
                        }
                        Event::End(partition, offset) => (partition, Next::End(offset)),
                    };
                    found.entry(Place { topic: topic.into(), partition }).or_insert(next);
                }
                queue.advance();
            }
        }
        Ok(found)
    }
}
