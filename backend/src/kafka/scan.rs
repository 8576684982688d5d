//! Reads a fixed range of a topic to its end: the primitive under replays and checkpoints.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use super::{Edge, Error, Event, Kafka, Reader, Result, TopicId};
use crate::record::{Offset, Partition, Record};

const WAIT: Duration = Duration::from_millis(100);
const VERIFY_EVERY: Duration = Duration::from_secs(1);

/// What is left to read of one incarnation of a topic.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Range {
    pub topic: String,
    pub topic_id: TopicId,
    pub partitions: BTreeMap<Partition, std::ops::Range<Offset>>,
}

impl Range {
    /// Everything in the topic now, including what lies in or behind an open transaction.
    pub fn whole(kafka: &Kafka, topic: &str) -> Result<Self> {
        let topic = kafka.topic(topic)?;
        let (starts, ends) = (kafka.offsets(&topic, Edge::Start)?, kafka.offsets(&topic, Edge::End)?);
        let partitions =
            starts.into_iter().zip(ends.into_values()).map(|((at, start), end)| (at, start..end));
        Ok(Self { partitions: partitions.collect(), topic: topic.name, topic_id: topic.id })
    }

    pub fn offsets(&self) -> u64 {
        self.partitions.values().map(|left| left.start.until(left.end)).sum()
    }

    fn unread(&self) -> impl Iterator<Item = (Partition, &std::ops::Range<Offset>)> {
        self.partitions
            .iter()
            .filter(|(_, left)| !left.is_empty())
            .map(|(&partition, left)| (partition, left))
    }

    /// Fails with [`Error::Gone`] unless all that is left can still be read.
    fn verify(&self, kafka: &Kafka) -> Result<()> {
        let name = &self.topic;
        // A broker that has just started may not know the topic yet, so a missing one is only waited for.
        let topic = kafka.topic(name)?;
        if topic.id != self.topic_id {
            return Err(Error::Gone(format!("the topic {name} was deleted and created again")));
        }
        let (starts, ends) = (kafka.offsets(&topic, Edge::Start)?, kafka.offsets(&topic, Edge::End)?);
        let mut gone = Vec::new();
        for (partition, left) in self.unread() {
            let held = starts.get(&partition).zip(ends.get(&partition));
            let (&start, &end) =
                held.ok_or_else(|| Error::Other(format!("{name}/{partition} is unknown")))?;
            for lost in [left.start..start.min(left.end), end.max(left.start)..left.end] {
                if !lost.is_empty() {
                    gone.push(format!("{} to {} of partition {partition}", lost.start, lost.end.0 - 1));
                }
            }
        }
        if gone.is_empty() {
            return Ok(());
        }
        Err(Error::Gone(format!("{name} no longer holds offsets {}", gone.join(", "))))
    }
}

/// A scan ends by position, never because a poll came back empty. After an error, make a new one.
pub struct Scan<'a> {
    kafka: &'a Kafka,
    reader: Reader,
    left: Range,
    /// Partitions that ran dry short of their end, which only an open transaction causes.
    blocked: BTreeSet<Partition>,
    verified_at: Instant,
}

impl<'a> Scan<'a> {
    pub fn open(kafka: &'a Kafka, group: &str, range: Range) -> Result<Self> {
        range.verify(kafka)?;
        let from: Vec<_> = range.unread().map(|(partition, left)| (partition, left.start)).collect();
        let reader = Reader::open(kafka, group, &range.topic, &from)?;
        Ok(Self { kafka, reader, left: range, blocked: BTreeSet::new(), verified_at: Instant::now() })
    }

    pub fn left(&self) -> &Range {
        &self.left
    }

    pub fn is_done(&self) -> bool {
        self.left.unread().next().is_none()
    }

    pub fn waiting_for(&self) -> Option<String> {
        let partition = self.blocked.first()?;
        let (topic, offset) = (&self.left.topic, self.left.partitions[partition].start);
        Some(format!("an open transaction in {topic}, partition {partition}, at offset {offset}"))
    }

    /// Visits up to `most` records, after waiting briefly for the first.
    pub fn step(&mut self, most: usize, mut visit: impl FnMut(Record<'_>)) -> Result<()> {
        if self.verified_at.elapsed() >= VERIFY_EVERY {
            self.left.verify(self.kafka)?;
            self.verified_at = Instant::now();
        }
        let mut finished = Vec::new();
        for event in self.reader.read(most, WAIT).events() {
            let event = event?;
            let (Event::Record(Record { partition, .. }) | Event::End(partition, _)) = event;
            let Some(left) = self.left.partitions.get_mut(&partition).filter(|left| !left.is_empty()) else {
                continue;
            };
            let reached = match event {
                Event::Record(record) => {
                    if record.offset < left.end {
                        visit(record);
                    }
                    record.offset.next()
                }
                Event::End(_, offset) => offset,
            };
            left.start = reached.clamp(left.start, left.end);
            if left.is_empty() {
                finished.push(partition);
            }
            if matches!(event, Event::End(..)) && !left.is_empty() {
                self.blocked.insert(partition);
            } else if !self.blocked.is_empty() {
                self.blocked.remove(&partition);
            }
        }
        if !finished.is_empty() && self.is_done() {
            // A topic made again since the last check could have supplied these offsets.
            return self.left.verify(self.kafka);
        }
        finished.into_iter().try_for_each(|partition| self.reader.leave(partition))
    }
}
