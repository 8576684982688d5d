//! `partitions`, `from` and `to`, turned into offsets and a span of timestamps.

use anyhow::{Result, bail, ensure};
use weir_shared::replay::{Bound, Moment, PartitionRange};

use crate::kafka::{self, Edge, Kafka, Offsets, Range, TopicInfo};
use crate::record::{Offset, Partition, Time};
use crate::refusal::Refusal;
use crate::selection::{Covered, Span};
use crate::store::replays;
use crate::store::replays::progress::{self, Round};
use crate::work::Context;

const GROUP_BYTES_MAX: usize = 1000;

/// What is left out is everything.
#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    pub partitions: Option<&'a [i32]>,
    pub from: Option<&'a Bound>,
    pub to: Option<&'a Bound>,
    /// For someone who only looks: an offset outside a partition is its edge, and one that is not given is no mistake.
    pub is_lenient: bool,
}

/// Also returns warnings.
pub fn resolve(
    context: &Context,
    topic: &TopicInfo,
    request: Wanted<'_>,
) -> Result<(Range, Span, Vec<String>)> {
    let mut whole = Range::whole(&context.kafka, topic)?;
    if let Some(chosen) = &request.partitions {
        ensure!(
            !chosen.is_empty(),
            Refusal::invalid("partitions", "name at least one, or leave this out for all")
        );
        chosen.iter().try_for_each(|&partition| known("partitions", topic, partition))?;
        whole.partitions.retain(|partition, _| chosen.contains(&partition.0));
    }
    let mut bounds = Bounds { context, topic, request, whole, span: Span::default(), warnings: Vec::new() };
    let from = request.from.map(|from| bounds.from(from)).transpose()?.unwrap_or_default();
    let to = request.to.map(|to| bounds.to(to)).transpose()?.unwrap_or_default();

    let Bounds { whole: mut range, mut span, warnings, .. } = bounds;
    let backwards = match (&request.from, &request.to) {
        (Some(Bound::Time(_)), Some(Bound::Time(_))) => span.until < span.since,
        (Some(Bound::Offsets(from)), Some(Bound::Offsets(to))) => {
            to.iter().any(|(at, to)| Some(to) < from.get(at))
        }
        _ => false,
    };
    ensure!(!backwards, Refusal::invalid("to", "it is before `from`"));
    for (partition, held) in &mut range.partitions {
        // A group may have moved on since the end was looked up.
        let least = if request.is_lenient { held.start } else { Offset(0) };
        let start = *from.get(partition).unwrap_or(&held.start).clamp(&least, &held.end);
        *held = start..*to.get(partition).unwrap_or(&held.end).clamp(&start, &held.end);
    }
    span.covered
        .retain(|covered| range.partitions.iter().any(|(at, left)| Some(&left.start) < covered.next.get(at)));
    match range.verify(&context.kafka) {
        Err(kafka::Error::Gone(what)) => bail!(Refusal::invalid(
            "from",
            format!("{what}. To go on without them, start from offsets that it has")
        )),
        verified => Ok(verified.map(|()| (range, span, warnings))?),
    }
}

/// For the console, where a group's name may really begin or end with a space.
pub fn parse_exactly(text: &str) -> Result<Bound, String> {
    text.strip_prefix("group:").map_or_else(|| text.parse(), |name| Ok(Bound::Group(name.into())))
}

pub fn time(field: &'static str, moment: &Moment) -> Result<Time, Refusal> {
    Time::parse_bound(&moment.to_string(), Time::now())
        .map_err(|cause| Refusal::invalid(field, format!("`{moment}` {cause}")))
}

fn known(field: &'static str, topic: &TopicInfo, partition: i32) -> Result<(), Refusal> {
    let TopicInfo { name, partition_count, .. } = topic;
    match (0..*partition_count).contains(&partition) {
        true => Ok(()),
        false => Err(Refusal::invalid(
            field,
            format!("{name} has partitions 0 to {}, and no {partition}", partition_count - 1),
        )),
    }
}

fn listed(partitions: &[Partition]) -> String {
    partitions.iter().map(Partition::to_string).collect::<Vec<_>>().join(", ")
}

struct Bounds<'a> {
    context: &'a Context,
    topic: &'a TopicInfo,
    request: Wanted<'a>,
    /// All that the chosen partitions hold.
    whole: Range,
    span: Span,
    warnings: Vec<String>,
}

impl Bounds<'_> {
    /// A partition that is left out starts at its beginning.
    fn from(&mut self, bound: &Bound) -> Result<Offsets> {
        match bound {
            Bound::Time(moment) => {
                let since = time("from.time", moment)?;
                self.span.since = Some(since);
                self.first_stamped(since)
            }
            Bound::Offsets(offsets) => self.offsets("from.offsets", offsets),
            Bound::Group(group) => self.group("from.group", group),
            Bound::Replay(name) => self.continuation(name),
        }
    }

    /// A partition that is left out runs to its end.
    fn to(&mut self, bound: &Bound) -> Result<Offsets> {
        let reached = match bound {
            Bound::Time(moment) => {
                self.span.until = Some(time("to.time", moment)?);
                return Ok(Offsets::new());
            }
            Bound::Offsets(offsets) => return self.offsets("to.offsets", offsets),
            Bound::Group(group) => self.group("to.group", group)?,
            Bound::Replay(name) => {
                let (partitions, span) = self.earlier("to.replay", name)?;
                self.span.until = span.until;
                next_offsets(&partitions)
            }
        };
        // Whoever has not begun a partition stands at its start.
        Ok(self.whole.starts().into_iter().chain(reached).collect())
    }

    /// Every record from this time on lies at or after these offsets.
    fn first_stamped(&self, time: Time) -> Result<Offsets> {
        let found = self.context.kafka.offsets(self.topic, Edge::Stamped(time))?;
        Ok(self
            .whole
            .partitions
            .iter()
            .map(|(&at, held)| (at, *found.get(&at).unwrap_or(&held.end)))
            .collect())
    }

    fn offsets(&self, field: &'static str, given: &std::collections::BTreeMap<i32, i64>) -> Result<Offsets> {
        for (&partition, &offset) in given {
            known(field, self.topic, partition)?;
            let end = self.whole.partitions.get(&Partition(partition)).map_or(i64::MAX, |held| held.end.0);
            ensure!(offset >= 0, Refusal::invalid(field, format!("{offset} is no offset")));
            ensure!(
                offset <= end || self.request.is_lenient,
                Refusal::invalid(
                    field,
                    format!("partition {partition} ends at offset {end}, before {offset}")
                )
            );
        }
        let offsets: Offsets =
            given.iter().map(|(&partition, &offset)| (Partition(partition), Offset(offset))).collect();
        // The others could be meant whole or not at all, and the difference is a flood of records.
        let unnamed = self.unnamed(&offsets);
        ensure!(
            unnamed.is_empty() || self.request.partitions.is_some() || self.request.is_lenient,
            Refusal::invalid(
                field,
                format!(
                    "there is none for partition {}. Give one, or say in `partitions` which to replay",
                    listed(&unnamed)
                )
            )
        );
        Ok(offsets)
    }

    /// The partitions that hold records and have none of these offsets.
    fn unnamed(&self, offsets: &Offsets) -> Vec<Partition> {
        let unnamed =
            self.whole.partitions.iter().filter(|(at, held)| !held.is_empty() && !offsets.contains_key(at));
        unnamed.map(|(&partition, _)| partition).collect()
    }

    fn group(&mut self, field: &'static str, group: &str) -> Result<Offsets> {
        let (trimmed, topic) = (group_name(field, group)?, &self.topic.name);
        let is_exact = trimmed != group && self.context.kafka.committed(group)?.contains_key(topic);
        let group = if is_exact { group } else { trimmed };
        let unknown = || Refusal::invalid(field, format!("the group {group} has no offsets in {topic}"));
        let offsets = self.context.kafka.committed(group)?.remove(topic).ok_or_else(unknown)?;
        let unnamed = self.unnamed(&offsets);
        if !unnamed.is_empty() {
            let partitions = listed(&unnamed);
            self.warnings.push(format!("The group {group} has no offset in partition {partitions}, and is taken to stand at the beginning there."));
        }
        Ok(offsets)
    }

    fn earlier(&self, field: &'static str, name: &str) -> Result<(Vec<PartitionRange>, Span)> {
        self.context.store.read(|tx| {
            let refusal = |cause: String| Refusal::invalid(field, cause);
            // One of another topic is not told from none, since the caller may not know of that topic.
            let job = replays::find(tx, name)?.filter(|job| job.topic == self.topic.name);
            let job =
                job.ok_or_else(|| refusal(format!("there is no replay {name} of {}", self.topic.name)))?;
            let (id, number) = (&job.replay_group_id, job.number);
            ensure!(
                job.is_settled(),
                refusal(format!("replay {number} has not stopped; wait for it, or cancel it"))
            );
            ensure!(job.audit.is_none(), refusal(format!("replay {number} is an audit")));
            let read = progress::range(tx, id, Round::FIRST, |whole| [whole.start, whole.end])?;

            ensure!(
                read.topic_id == self.topic.id,
                refusal(format!("{} has been deleted and created again since", read.topic))
            );
            Ok((progress::partitions(tx, id, Round::FIRST)?, replays::span(tx, id)?))
        })
    }

    /// Leaves out exactly what the earlier replay has dealt with, and what lay before its start in time.
    fn continuation(&mut self, name: &str) -> Result<Offsets> {
        let (partitions, earlier) = self.earlier("from.replay", name)?;
        let next = next_offsets(&partitions);
        let unnamed = self.unnamed(&next);
        ensure!(
            unnamed.is_empty() || self.request.partitions.is_some(),
            Refusal::invalid(
                "partitions",
                format!(
                    "the earlier replay did not read partition {}. Say which to replay",
                    listed(&unnamed)
                )
            )
        );
        self.span.covered = earlier.covered;
        // Only within its range: a dead letter that has come since may well carry an old timestamp.
        let ends = partitions.iter().map(|range| (Partition(range.partition), Offset(range.end))).collect();
        self.span.covered.extend(earlier.since.map(|since| Covered { next: ends, until: since }));
        let Some(until) = earlier.until else { return Ok(next) };
        let later = self.first_stamped(until)?;
        self.span.covered.push(Covered { next, until });
        let start = |earlier: &PartitionRange| {
            let partition = Partition(earlier.partition);
            Some((partition, Offset(later.get(&partition)?.0.clamp(earlier.start, earlier.next))))
        };
        Ok(partitions.iter().filter_map(start).collect())
    }
}

fn next_offsets(partitions: &[PartitionRange]) -> Offsets {
    partitions.iter().map(|range| (Partition(range.partition), Offset(range.next))).collect()
}

pub fn existing_topic(kafka: &Kafka, field: &'static str, name: &str) -> Result<TopicInfo> {
    ensure!(kafka::is_topic_name(name), Refusal::invalid(field, format!("`{name}` is no topic name")));
    Ok(kafka.find_topic(name)?.ok_or_else(|| Refusal::invalid(field, kafka::Error::NoTopic(name.into())))?)
}

pub fn group_name<'a>(field: &'static str, name: &'a str) -> Result<&'a str, Refusal> {
    let is_name = |name: &&str| (1..=GROUP_BYTES_MAX).contains(&name.len()) && !name.contains('\0');
    Some(name.trim()).filter(is_name).ok_or_else(|| Refusal::invalid(field, "name a consumer group"))
}
