//! The topics that Weir writes to: it creates them, remembers which are its own, and keeps out of all others.

use anyhow::{Result, ensure};
use serde::de::DeserializeOwned;

use crate::kafka::{CHECKPOINT_TOPIC, Checkpointed, Edge, Load, TopicInfo, TopicSpec};
use crate::store::topics::{self, Claim};
use crate::work::Context;

/// What to do with a topic of the wanted name that this installation did not create.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Adopt {
    Never,
    /// Someone may have made it for Weir, with settings of their own.
    IfEmpty,
    /// It is shared with other installations.
    Always,
}

/// Creates the topic if it is missing. Returns whether Weir may write to it.
pub fn claim(context: &Context, spec: &TopicSpec<'_>, adopt: Adopt) -> Result<bool> {
    let Context { kafka, store, .. } = context;
    let set_claim = |claim| store.write(|tx| topics::set_claim(tx, spec.name, claim));
    let mut claim = store.read(|tx| topics::claim(tx, spec.name))?;
    let mut found = kafka.find_topic(spec.name)?;
    let mut created = false;
    if found.is_none() {
        // The intent is saved first, or a crash just after the creation would leave a topic that looks foreign.
        // A held claim stays: a broker that has just started can deny a topic that it has.
        if claim.is_none() {
            set_claim(Some(Claim::Intended))?;
        }
        created = kafka.create_topic(spec)?;
        if created {
            claim = Some(Claim::Intended);
            set_claim(Some(Claim::Intended))?;
        }
        found = Some(kafka.topic(spec.name)?);
    }
    let topic = found.expect("found or created above");
    let ours = match claim {
        Some(Claim::Held(id)) if id == topic.id => return Ok(true),
        _ if created || adopt == Adopt::Always => true,
        Some(Claim::Intended) => is_unused(context, &topic)?,
        _ => adopt == Adopt::IfEmpty && is_unused(context, &topic)?,
    };
    set_claim(ours.then_some(Claim::Held(topic.id)))?;
    Ok(ours)
}

fn is_unused(context: &Context, topic: &TopicInfo) -> Result<bool> {
    Ok(context.kafka.offsets(topic, Edge::End)?.values().all(|end| end.0 == 0))
}

/// Takes over a job's Kafka writer and reads its last checkpoint.
pub fn resume_writer<T: DeserializeOwned>(
    context: &Context,
    id: &str,
    load: Load,
) -> Result<(Checkpointed, Option<T>)> {
    // Without its checkpoint a job would start over and write everything a second time. So a topic that has been
    // used is never made again, and one that was replaced is not believed.
    if let Some(Claim::Held(used)) = context.store.read(|tx| topics::claim(tx, CHECKPOINT_TOPIC))? {
        let found = context.kafka.find_topic(CHECKPOINT_TOPIC)?;
        ensure!(
            found.is_some_and(|topic| topic.id == used),
            "the cluster lacks the topic {CHECKPOINT_TOPIC} that this database has used, so there is no telling what \
             was sent already. If this is another cluster, use another data directory"
        );
    } else {
        claim(context, &Checkpointed::TOPIC, Adopt::Always)?;
    }
    Ok(Checkpointed::resume(&context.kafka, id, load, || context.stopping())?)
}
