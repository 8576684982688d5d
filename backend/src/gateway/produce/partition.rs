//! Which partition a record goes to.

use std::time::{Duration, Instant};

use anyhow::{bail, ensure};
use parking_lot::Mutex;
use serde::Deserialize;

use super::{Draft, intercept};
use crate::gateway::{Side, json};
use crate::kafka::{PartitionInfo, murmur2};
use crate::record::{Fields, Partition, Projection, Slot};

/// Keyless records stay with a partition for a batch of Java's default size, which is what its producer does.
const RUN_BYTES: usize = 16 << 10;
/// And no longer than this, so that a trickle is spread too.
const RUN_LASTS: Duration = Duration::from_millis(1);
const FIELDS_MAX: usize = 16;

/// As it is written.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    key: Option<toml::Value>,
    to: Option<u16>,
    field: Option<String>,
}

/// For a record that no rule speaks of.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(try_from = "toml::Value")]
pub enum Fallback {
    #[default]
    Murmur2,
    /// Each record to the next partition, whatever its key.
    Spread,
    Fixed(Partition),
}

impl TryFrom<toml::Value> for Fallback {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        match intercept::text(value).trim().to_lowercase().as_str() {
            "murmur2" => Ok(Self::Murmur2),
            "spread" => Ok(Self::Spread),
            number => number
                .parse::<u16>()
                .map(|to| Self::Fixed(Partition(to.into())))
                .map_err(|_| "give \"murmur2\", \"spread\" or a partition's number"),
        }
    }
}

enum Rule {
    /// The key as bare text and as a JSON string, so that the rule holds in either format.
    Key([Vec<u8>; 2], Partition),
    Field(Slot),
}

pub struct Partitioner {
    rules: Vec<Rule>,
    projection: Projection,
    fallback: Fallback,
}

/// A topic's partitions, and whose turn it is among those that have a leader.
pub struct Rota {
    pub count: i32,
    led: Vec<Partition>,
    run: Mutex<Run>,
}

struct Run {
    turn: usize,
    bytes: usize,
    began: Instant,
}

impl Partitioner {
    pub fn new(fallback: Fallback) -> Self {
        Self { rules: Vec::new(), projection: Projection::default(), fallback }
    }

    pub fn add(&mut self, Entry { key, to, field }: Entry) -> anyhow::Result<()> {
        let rule = match (key.map(intercept::text), to, field) {
            (Some(key), Some(to), None) => {
                let quoted =
                    json::compact(&serde_json::to_string(&key)?, Side::Key).map_err(anyhow::Error::msg)?;
                Rule::Key([key.into(), quoted], Partition(to.into()))
            }
            (None, None, Some(field)) => {
                let fields = self.rules.iter().filter(|rule| matches!(rule, Rule::Field(_))).count();
                ensure!(fields < FIELDS_MAX, "at most {FIELDS_MAX} rules may name a field");
                Rule::Field(self.projection.want(&intercept::field_path(&field)?.join(".")))
            }
            _ => bail!("give `key` with `to`, or `field`"),
        };
        self.rules.push(rule);
        Ok(())
    }

    /// What the sender or a rule names may not exist.
    pub fn choose(&self, draft: &Draft, rota: &Rota, now: Instant) -> Partition {
        let named = draft.partition.or_else(|| self.by_rule(draft, rota.count));
        named.unwrap_or_else(|| match (self.fallback, &draft.key) {
            (Fallback::Fixed(partition), _) => partition,
            (Fallback::Murmur2, Some(key)) => murmur2(key, rota.count),
            (Fallback::Murmur2, None) => rota.next(draft.bytes(), now),
            (Fallback::Spread, _) => rota.next(RUN_BYTES, now),
        })
    }

    fn by_rule(&self, draft: &Draft, count: i32) -> Option<Partition> {
        let mut fields = Fields::default();
        let has_fields =
            !self.rules.is_empty() && self.projection.read(draft.value.as_deref(), &mut fields).is_ok();
        self.rules.iter().find_map(|rule| match rule {
            Rule::Key(spellings, to) => spellings.contains(draft.key.as_ref()?).then_some(*to),
            Rule::Field(slot) if has_fields => {
                Some(Partition(fields[*slot].integer("").ok()?.rem_euclid(count.into()) as i32))
            }
            Rule::Field(_) => None,
        })
    }
}

impl Rota {
    pub fn new(layout: &[PartitionInfo], now: Instant) -> Self {
        let none_is_led = layout.iter().all(|info| info.leader.is_none());
        let led = layout
            .iter()
            .filter(|info| info.leader.is_some() || none_is_led)
            .map(|info| info.partition)
            .collect();
        let run = Run { turn: fastrand::usize(..layout.len()), bytes: 0, began: now };
        Self { count: layout.len() as i32, led, run: run.into() }
    }

    fn next(&self, bytes: usize, now: Instant) -> Partition {
        let mut run = self.run.lock();
        if run.bytes >= RUN_BYTES || now > run.began + RUN_LASTS {
            *run = Run { turn: run.turn + 1, bytes: 0, began: now };
        }
        run.bytes += bytes;
        self.led[run.turn % self.led.len()]
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::gateway::produce::Rules;

    /// Of eight partitions, of which the last has no leader.
    fn chosen(settings: &str, drafts: impl IntoIterator<Item = Draft>) -> Vec<i32> {
        let rules = Rules::parse(&format!("[[producer]]\ntopic = 't'\n{settings}")).unwrap();
        let info = |number| PartitionInfo {
            partition: Partition(number),
            leader: (number < 7).then_some(1),
            replicas: vec![],
            in_sync: vec![],
        };
        let now = Instant::now();
        let rota = Rota::new(&Vec::from_iter((0..8).map(info)), now);
        drafts.into_iter().map(|draft| rules.of("t").partitioner.choose(&draft, &rota, now).0).collect()
    }

    fn draft(key: Option<&str>, value: &str) -> Draft {
        Draft { key: key.map(Vec::from), value: Some(value.into()), ..Draft::default() }
    }

    #[test]
    fn the_sender_beats_the_rules_and_the_rules_the_fallback() {
        let settings =
            "partition = [{ key = 'vip', to = 1 }, { key = 42, to = 2 }, { field = 'a.id' }]\nfallback = 6";
        let drafts = [
            Draft { partition: Some(Partition(5)), ..draft(Some("vip"), "") },
            draft(Some("vip"), r#"{"a":{"id":3}}"#),
            draft(Some(r#""vip""#), "text"),
            draft(Some("42"), ""),
            draft(None, r#"{"a":{"id":11}}"#),
            draft(None, r#"{"a":{"id":"-4"}}"#),
            draft(Some("other"), r#"{"a":{"id":1.5}}"#),
            draft(None, "text"),
        ];
        assert_eq!(chosen(settings, drafts), [5, 1, 1, 2, 3, 4, 6, 6]);
    }

    #[test]
    fn keyless_records_go_in_runs_to_partitions_that_have_a_leader() {
        let keyless = chosen("", (0..1000).map(|_| draft(None, &"x".repeat(200))));
        assert_eq!(keyless.chunk_by(|a, b| a == b).count(), 13);
        let spread = chosen("fallback = 'Spread'", (0..7).map(|_| draft(Some("same"), "")));
        for partitions in [keyless, spread] {
            assert_eq!(BTreeSet::from_iter(partitions), (0..7).collect());
        }
    }
}
