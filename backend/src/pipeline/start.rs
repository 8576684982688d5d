//! Where a pipeline begins to read. It is worked out once, when the pipeline is made.

use std::collections::BTreeMap;

use anyhow::Result;

use super::Plan;
use crate::bounds::{self, Wanted};
use crate::kafka::{Edge, Range};
use crate::record::{Millis, Partition, Time};
use crate::selection::Span;
use crate::work::Context;

pub struct Start {
    /// From there to the end of the topic as it is now.
    pub range: Range,
    pub span: Span,
    /// The partitions in which that passes over records, with the latest event time that those can have.
    pub skipped: BTreeMap<Partition, Time>,
}

impl Start {
    pub fn resolve(context: &Context, plan: &Plan) -> Result<Self> {
        let topic = bounds::existing_topic(&context.kafka, "topic", &plan.topic)?;
        let (range, span, _) = bounds::resolve(
            context,
            &topic,
            Wanted { partitions: None, from: plan.from.as_ref(), to: None, is_lenient: false },
        )?;
        // `from` goes by Kafka's timestamps, and a time in the record may differ from those.
        let slack = if plan.time.is_some() { plan.windowing.grace } else { Millis(0) };
        let (latest, held_from) = (
            span.since.map_or_else(Time::now, |since| since + slack),
            context.kafka.offsets(&topic, Edge::Start)?,
        );
        let skipped = range
            .starts()
            .into_iter()
            .filter(|(at, start)| Some(start) > held_from.get(at))
            .map(|(at, _)| (at, latest));
        Ok(Self { skipped: skipped.collect(), range, span })
    }
}
