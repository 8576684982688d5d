//! Which topic and partition a record goes to.

use weir_shared::replay::{Partitioning, Target};

use super::DeadLetters;
use crate::kafka::{Message, murmur2};
use crate::record::Partition;
use crate::refusal::Refusal;
use crate::replay::plan::{Outlet, Plan};

pub struct Router {
    pub outlets: Vec<Outlet>,
    /// For a redrive. A copy has one outlet.
    pub(super) letters: Option<DeadLetters>,
}

impl Router {
    /// `None` if the target is no topic.
    pub fn new(target: &Target, plan: &Plan) -> Result<Option<Self>, Refusal> {
        let letters = match target {
            Target::Topic { .. } => None,
            Target::Redrive { .. } => Some(DeadLetters::of(target)?),
            _ => return Ok(None),
        };
        Ok(Some(Self { outlets: plan.outlets.clone(), letters }))
    }

    /// The outlet's index and the partition, or why the record has none.
    #[inline]
    pub fn route(&self, message: &Message<'_>) -> Result<(usize, Partition), String> {
        let (index, named) = match &self.letters {
            None => (0, None),
            Some(letters) => {
                let (name, partition) = letters.origin(message.headers()?.iter())?;
                let index = self.outlets.iter().position(|outlet| outlet.topic.name == name);
                (
                    index
                        .ok_or_else(|| format!("its topic {name} is not among this replay's destinations, so it takes another replay"))?,
                    partition,
                )
            }
        };
        let (Outlet { topic, partitioning, .. }, record) = (&self.outlets[index], &message.record);
        let partition = match (named, record.key) {
            (Some(named), _) if (0..topic.partition_count).contains(&named.0) => named,
            (Some(named), _) => return Err(format!("its topic {} has no partition {named}", topic.name)),
            (None, Some(key)) if *partitioning != Partitioning::Same => murmur2(key, topic.partition_count),
            // Records without a key stay together, and so in order.
            (None, _) => Partition(record.partition.0 % topic.partition_count),
        };
        Ok((index, partition))
    }
}
