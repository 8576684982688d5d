//! `[[producer]]` in `weir.toml`: what happens to the records that are written to a topic.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::intercept::{self, Step};
use super::partition::{self, Partitioner};
use crate::gateway::config::{Period, Size};
use crate::kafka::{Compression, Tuning, is_topic_name};

/// As it is written.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    /// A name, or the start of names and then `*`.
    topic: String,
    #[serde(default)]
    before: Vec<intercept::Entry>,
    #[serde(default)]
    partition: Vec<partition::Entry>,
    #[serde(default)]
    fallback: partition::Fallback,
    #[serde(default, rename = "async")]
    is_async: bool,
    #[serde(default)]
    log: bool,
    compression: Option<Compression>,
    batch: Option<Size>,
    linger: Option<Period>,
    buffer: Option<Size>,
    block: Option<Period>,
    timeout: Option<Period>,
}

pub struct Controls {
    topic: String,
    pub steps: Vec<Step>,
    pub partitioner: Partitioner,
    /// The sender is answered once its records are in the buffer.
    pub is_async: bool,
    pub log: bool,
    /// How long a request waits for room in the buffer.
    pub block: Duration,
    pub sending: Sending,
}

/// Topics that agree on this share a client and a buffer.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Sending {
    pub tuning: Tuning,
    pub linger: Duration,
    pub buffer_bytes: usize,
}

/// Exact names first, then the longest starts, and last the defaults.
pub struct Rules(Vec<Controls>);

impl Rules {
    pub fn new(entries: Vec<Entry>) -> Result<Self> {
        let mut all: Vec<Controls> = Vec::new();
        for entry in entries {
            let topic = entry.topic.clone();
            let controls = Controls::new(entry).with_context(|| format!("[[producer]] for `{topic}`"))?;
            ensure!(
                all.iter().all(|other| other.topic != controls.topic),
                "there are two [[producer]] for `{topic}`"
            );
            all.push(controls);
        }
        all.push(Controls::new(Entry { topic: "*".into(), ..Entry::default() })?);
        all.sort_by_key(|controls| (controls.topic.ends_with('*'), std::cmp::Reverse(controls.topic.len())));
        Ok(Self(all))
    }

    pub fn of(&self, topic: &str) -> &Controls {
        let covers =
            |name: &str| name.strip_suffix('*').map_or(name == topic, |start| topic.starts_with(start));
        self.0.iter().find(|controls| covers(&controls.topic)).expect("the last covers every topic")
    }
}

impl Controls {
    fn new(entry: Entry) -> Result<Self> {
        let topic = entry.topic.trim().to_owned();
        ensure!(
            is_topic_name(
                &topic.strip_suffix('*').map_or_else(|| topic.clone(), |start| format!("{start}x"))
            ),
            "give a topic's name, or the start of one and then *"
        );
        ensure!(topic != ".*", "this is no regular expression; for every topic, give \"*\"");
        let period =
            |given: Option<Period>, millis| given.map_or(Duration::from_millis(millis), |given| given.0);
        // Nobody is waiting, and nobody will send the record again.
        let deliver_within = period(entry.timeout, if entry.is_async { 300_000 } else { 30_000 });
        ensure!(deliver_within >= Duration::from_secs(1), "timeout: it must be a second at least");
        let tuning = Tuning {
            compression: entry.compression,
            batch_bytes: entry.batch.map_or(256 << 10, |size| size.0),
            deliver_within,
        };
        let numbered = |list: &'static str, index: usize| move || format!("entry {} of `{list}`", index + 1);
        let steps = entry
            .before
            .into_iter()
            .enumerate()
            .map(|(index, step)| Step::new(step).with_context(numbered("before", index)));
        let mut partitioner = Partitioner::new(entry.fallback);
        for (index, rule) in entry.partition.into_iter().enumerate() {
            partitioner.add(rule).with_context(numbered("partition", index))?;
        }
        Ok(Self {
            topic,
            steps: steps.collect::<Result<_>>()?,
            partitioner,
            is_async: entry.is_async,
            log: entry.log,
            block: period(entry.block, 5000),
            sending: Sending {
                tuning,
                linger: period(entry.linger, 2),
                buffer_bytes: entry.buffer.map_or(32 << 20, |size| size.0),
            },
        })
    }
}

#[cfg(test)]
impl Rules {
    pub fn parse(toml: &str) -> Result<Self> {
        let mut file: std::collections::BTreeMap<String, Vec<Entry>> = toml::from_str(toml)?;
        Self::new(file.remove("producer").unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_particular_entry_holds() {
        let rules = Rules::parse(r#"producer = [{ topic = "*", log = true }, { topic = "pay*" }, { topic = "payments*" }, { topic = "pay" }]"#).unwrap();
        let chosen = ["pay", "pays", "payments", "other"].map(|topic| rules.of(topic).topic.as_str());
        assert_eq!(chosen, ["pay", "pay*", "payments*", "*"]);
        assert!(rules.of("other").log);
    }

    #[test]
    fn a_mistake_is_named() {
        for (entry, mention) in [
            (r#"topic = "a*b""#, "the start of one"),
            (r#"topic = ".*""#, "no regular expression"),
            (r#"topic = "a" }, { topic = "a""#, "two [[producer]]"),
            (r#"topic = "a", compression = "brotli""#, "gzip, snappy, lz4, zstd"),
            (r#"topic = "a", buffer = "lots""#, "give a size"),
            (r#"topic = "a", linger = 5"#, "not a duration"),
            (r#"topic = "a", fallback = "crc""#, "murmur2"),
            (r#"topic = "a", partition = [{ key = "x" }]"#, "entry 1 of `partition`"),
            (r#"topic = "a", before = [{ mask = "a" }, { mask = "b", route = "c" }]"#, "entry 2 of `before`"),
            (r#"topic = "a", before = [{ route = "b", when = "value.a ==" }]"#, "when: line 1"),
            (r#"topic = "a", before = [{ set = "a" }]"#, "`value`"),
            (r#"topic = "a", before = [{ mask = "value.card" }]"#, "write `card`"),
            (r#"topic = "a", before = [{ mask = "cards.0.number" }]"#, "needs no index"),
            (r#"topic = "a", before = [{ mask = "pan, cvv" }]"#, "name one field"),
            (r#"topic = "a", partition = [{ field = "$.id" }]"#, "name one field"),
        ] {
            let error = format!("{:#}", Rules::parse(&format!("producer = [{{ {entry} }}]")).err().unwrap());
            assert!(error.contains(mention), "{entry}: {error}");
        }
    }
}
