//! Finds out whether a replay would send a record to where another has sent it.
//!
//! Offsets alone cannot tell, since two filters over one range may share no record. So where ranges overlap, the
//! overlap is read until a record turns up that both would send to the same place.

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::Result;
use weir_shared::replay::{Replay, Request, Target};

use super::{Draft, LOOKER};
use crate::kafka::{Edge, Message, Mix, Offsets, Range, Scan};
use crate::record::{Offset, Partition};
use crate::refusal::Refusal;
use crate::replay::plan::Plan;
use crate::replay::target::{Router, same_endpoint};
use crate::selection::Covered;
use crate::selection::{Choice, Selection};
use crate::store::replays;
use crate::store::replays::progress::{self, Places, Round};
use crate::work::Context;

const LOOK_WITHIN: Duration = Duration::from_secs(10);

/// The records that one replay has sent, or will.
struct Consignment {
    range: Range,
    part: Part,
    selection: Selection,
    place: Place,
}

/// Which of the wanted records in the range.
enum Part {
    Except(Places),
    /// The refused ones, and all from these offsets on.
    Unsent(Places, Offsets),
}

enum Place {
    Endpoint(String),
    Topics(Router),
}

pub fn repeat_of_new(context: &Context, draft: &Draft) -> Result<Option<Refusal>> {
    let Draft { request, range, plan, .. } = draft;
    match Consignment::new(request, plan, range.clone(), Part::Except(Places::new()))? {
        Some(new) if !request.allow_duplicates => new.repeat(context, |_| true),
        _ => Ok(None),
    }
}

/// Another replay may have sent what this one left.
pub fn repeat_of_retry(context: &Context, job: &Replay) -> Result<Option<Refusal>> {
    let id = &job.replay_group_id;
    let rest = context.store.read(|tx| {
        let (refused, left) = (
            progress::refused(tx, id)?,
            progress::range(tx, id, Round::FIRST, |whole| [whole.next, whole.end])?,
        );
        let has_enough = job
            .requested_max_records
            .is_some_and(|max| job.processed_records + job.refused_records >= max.get());
        let mut range = left.clone();
        for (&partition, stretch) in &mut range.partitions {
            let first_refused =
                refused.range((partition, Offset(0))..).next().filter(|first| first.0 == partition);
            *stretch = first_refused.map_or(stretch.start, |first| first.1)..if has_enough {
                stretch.start
            } else {
                stretch.end
            };
        }
        Consignment::new(&job.request, &replays::plan(tx, id)?, range, Part::Unsent(refused, left.starts()))
    })?;
    // If it was launched to repeat the earlier ones, that still stands.
    let counts = |other: &Replay| {
        other.number > job.number || other.number < job.number && !job.request.allow_duplicates
    };
    rest.map_or(Ok(None), |rest| rest.repeat(context, counts))
}

impl Consignment {
    /// `None` for a target that may be sent anything any number of times.
    fn new(request: &Request, plan: &Plan, range: Range, part: Part) -> Result<Option<Self>> {
        let place = match &request.target {
            Target::Http { url, .. } => Place::Endpoint(url.clone()),
            target => match Router::new(target, plan)? {
                Some(router) => Place::Topics(router),
                None => return Ok(None),
            },
        };
        let selection = Selection::new(plan.span.clone(), request.filter.as_deref())?;
        Ok(Some(Self { range, part, selection, place }))
    }

    /// One that has not stopped for good lays claim to its whole range.
    fn of(context: &Context, job: &Replay) -> Result<Option<Self>> {
        let (id, is_over) = (&job.replay_group_id, job.is_settled());
        context.store.read(|tx| {
            let range = progress::range(tx, id, Round::FIRST, |whole| {
                [whole.start, if is_over { whole.next } else { whole.end }]
            })?;
            let refused = if is_over { progress::refused(tx, id)? } else { Places::new() };
            Self::new(&job.request, &replays::plan(tx, id)?, range, Part::Except(refused))
        })
    }

    fn repeat(&self, context: &Context, counts: impl Fn(&Replay) -> bool) -> Result<Option<Refusal>> {
        let started = Instant::now();
        let others = context.store.read(|tx| replays::of_topic(tx, &self.range.topic_id))?;
        for job in others.iter().filter(|job| counts(job) && self.may_meet(job)) {
            let Some(other) = Self::of(context, job)? else { continue };
            let mut overlap = self.overlap(&other);
            if overlap.offsets() == 0 {
                continue;
            }
            // What has expired cannot be sent again.
            let held_from = context.kafka.offsets(&context.kafka.topic(&overlap.topic)?, Edge::Start)?;
            for (partition, shared) in &mut overlap.partitions {
                shared.start = *held_from.get(partition).unwrap_or(&shared.start).max(&shared.start);
            }
            let (mut scan, found) =
                (Scan::open(&context.kafka, LOOKER, overlap, Mix::AsFetched)?, Cell::new(None));
            scan.run(
                |_| found.get().is_none() && started.elapsed() < LOOK_WITHIN,
                |message| {
                    if found.get().is_none()
                        && self.place_of(message).is_some_and(|place| other.place_of(message) == Some(place))
                    {
                        found.set(Some((message.record.partition, message.record.offset)));
                    }
                },
            )?;
            let (id, number) = (&job.replay_group_id, job.number);
            let what = match (found.get(), job.status.is_over()) {
                (None, _) if scan.is_done() => continue,
                (None, _) => "covers the same offsets for the same target, and there was no time to compare every record".into(),
                (Some((partition, offset)), over) => format!(
                    "{} some of these records to the same target, such as offset {offset} of partition {partition}",
                    if over { "has sent" } else { "is sending" }
                ),
            };
            let cause = format!(
                "replay {number} ({id}) {what}. Continue from that replay, or set allowDuplicates if a second run is meant"
            );
            return Ok(Some(Refusal::Repeat { earlier: id.clone(), cause }));
        }
        Ok(None)
    }

    fn may_meet(&self, job: &Replay) -> bool {
        let sent_nothing = job.is_settled() && job.processed_records == 0;
        !sent_nothing
            && match (&self.place, &job.request.target) {
                (Place::Endpoint(ours), Target::Http { url, .. }) => same_endpoint(ours, url),
                (Place::Topics(router), _) => {
                    router.outlets.iter().any(|outlet| job.destinations.contains(&outlet.topic.name))
                }
                _ => false,
            }
    }

    /// Empty where it is plain without reading that no record is in both.
    fn overlap(&self, other: &Self) -> Range {
        let (ours, theirs) = (&self.selection.span, &other.selection.span);
        let continues = |covered: &Covered| {
            theirs.until.is_some_and(|until| until <= covered.until)
                && other.range.partitions.iter().all(|(at, sent)| Some(&sent.end) <= covered.next.get(at))
        };
        let is_apart = ours.is_apart_from(theirs) || ours.covered.iter().any(continues);
        let shared = |(&partition, ours): (&Partition, &std::ops::Range<Offset>)| {
            let theirs = other.range.partitions.get(&partition).filter(|_| !is_apart)?;
            Some((partition, ours.start.max(theirs.start)..ours.end.min(theirs.end)))
        };
        Range { partitions: self.range.partitions.iter().filter_map(shared).collect(), ..self.range.clone() }
    }

    /// Where the record goes, if anywhere: a topic's id, or nothing for the endpoint that both are known to share.
    fn place_of(&self, message: &Message<'_>) -> Option<&str> {
        let at = (message.record.partition, message.record.offset);
        let is_in_part = match &self.part {
            Part::Except(refused) => !refused.contains(&at),
            Part::Unsent(refused, next) => refused.contains(&at) || Some(&at.1) >= next.get(&at.0),
        };
        match &self.place {
            _ if !is_in_part || self.selection.choose(message) != Choice::Wanted => None,
            Place::Endpoint(_) => Some(""),
            Place::Topics(router) => {
                router.route(message).ok().map(|(outlet, _)| router.outlets[outlet].topic.id.0.as_str())
            }
        }
    }
}
