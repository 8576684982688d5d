//! The topics that a replay will write to.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use weir_shared::replay::{Partitioning, Request, Target};

use super::LOOKER;
use crate::bounds::existing_topic;
use crate::kafka::{CHECKPOINT_TOPIC, Edge, Mix, Range, Scan, TopicInfo};
use crate::refusal::Refusal;
use crate::replay::plan::Outlet;
use crate::replay::target::DeadLetters;
use crate::selection::{Choice, Selection};
use crate::work::Context;

const DESTINATIONS_MAX: usize = 100;
const DISCOVER_WITHIN: Duration = Duration::from_secs(20);

pub fn resolve(
    context: &Context,
    request: &Request,
    source: &TopicInfo,
    range: &Range,
    selection: &Selection,
    warnings: &mut Vec<String>,
) -> Result<Vec<Outlet>> {
    let outlet = |field, name: &str| {
        let topic = existing_topic(&context.kafka, field, name)?;
        let is_internal = name == CHECKPOINT_TOPIC || name.starts_with("__");
        ensure!(!is_internal, Refusal::invalid(field, format!("{name} is an internal topic")));
        ensure!(
            name != source.name || request.allow_source_topic,
            Refusal::invalid(
                field,
                format!(
                    "{name} is the source, whose every reader would see the records twice. If that is meant, set allowSourceTopic"
                )
            )
        );
        let partitioning = match request.target {
            Target::Redrive { .. } => Partitioning::Header,
            _ if topic.partition_count == source.partition_count => Partitioning::Same,
            _ => Partitioning::Murmur2,
        };
        Ok(Outlet { ends: context.kafka.offsets(&topic, Edge::End)?, topic, partitioning })
    };
    let too_many =
        || Refusal::invalid("target.topics", format!("a redrive goes to at most {DESTINATIONS_MAX} topics"));
    match &request.target {
        Target::Topic { topic, .. } => Ok(vec![outlet("target.topic", topic)?]),
        Target::Redrive { topics: Some(topics), .. } => {
            DeadLetters::of(&request.target)?;
            ensure!(topics.len() <= DESTINATIONS_MAX, too_many());
            BTreeSet::from_iter(topics).into_iter().map(|name| outlet("target.topics", name)).collect()
        }
        Target::Redrive { topics: None, .. } => {
            let named = named_in(context, range, selection, &DeadLetters::of(&request.target)?)?;
            ensure!(named.len() <= DESTINATIONS_MAX, too_many());
            let mut outlets = Vec::new();
            // One bad header must not hold up the rest. Its record is refused, and listed on the job.
            for name in &named {
                match outlet("target.topics", name).map_err(anyhow::Error::downcast) {
                    Ok(outlet) => outlets.push(outlet),
                    Err(Ok(Refusal::Invalid { cause, .. })) => {
                        warnings.push(format!("Records for {name} will be refused: {cause}."))
                    }
                    Err(other) => return Err(other.map_or_else(|error| error, Into::into)),
                }
            }
            Ok(outlets)
        }
        _ => Ok(Vec::new()),
    }
}

/// The topics that the wanted records name, up to one more than is allowed.
fn named_in(
    context: &Context,
    range: &Range,
    selection: &Selection,
    letters: &DeadLetters,
) -> Result<BTreeSet<String>> {
    let (mut named, started) = (BTreeSet::<String>::new(), Instant::now());
    let mut scan = Scan::open(&context.kafka, LOOKER, range.clone(), Mix::AsFetched)?;
    scan.run(
        |_| started.elapsed() < DISCOVER_WITHIN && !context.stopping(),
        |message| {
            if named.len() <= DESTINATIONS_MAX
                && selection.choose(message) == Choice::Wanted
                && let Ok((topic, _)) = message.headers().and_then(|headers| letters.origin(headers.iter()))
                && !named.contains(topic)
            {
                named.insert(topic.into());
            }
        },
    )?;
    let cause = scan.waiting_for().unwrap_or_else(|| "the size of the range".into());
    ensure!(
        scan.is_done(),
        Refusal::invalid(
            "target.topics",
            format!("list them; not every record's could be looked up, because of {cause}")
        )
    );
    Ok(named)
}
