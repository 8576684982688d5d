//! One topic: what it is, and changing it.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use base64::Engine;
use weir_shared::console::{NewTopic, PartitionDetail, Settings, Source, TopicDetail};
use weir_shared::replay::Bound;

use super::{Console, led};
use crate::bounds::{self, Wanted};
use crate::kafka::{Edge, INTERNAL_TOPICS, Mark, PartitionInfo, Place, TopicSpec, check_name};
use crate::refusal::Refusal;

/// What a controller makes in one go.
const PARTITIONS_MAX: u32 = 10_000;
const REPLICAS_MAX: u16 = 100;
const SETTING_BYTES_MAX: usize = 30_000;

/// What someone has said who asks for records to be destroyed.
pub struct Consent {
    /// The topic's name, typed again.
    pub confirm: Option<String>,
    /// Even if something depends on it.
    pub force: bool,
}

impl Consent {
    fn check(&self, topic: &str, dependents: &[String]) -> Result<()> {
        ensure!(
            !INTERNAL_TOPICS.contains(&topic),
            Refusal::State(format!("{topic} belongs to Kafka itself"))
        );
        ensure!(
            self.confirm.as_deref() == Some(topic),
            Refusal::invalid("confirm", "this cannot be undone; give the topic's name")
        );
        ensure!(
            self.force || dependents.is_empty(),
            Refusal::State(format!("{}. To go on all the same, add force=true", dependents.join("; ")))
        );
        Ok(())
    }
}

impl Console {
    pub fn detail(&self, name: &str, dependents: Vec<String>) -> Result<TopicDetail> {
        let (topic, layout) = (self.topic(name)?, self.kafka().layout(name)?);
        let places: Vec<_> = led(name, &layout).collect();
        let [starts, ends] =
            [Mark::Start, Mark::End].map(|mark| self.kafka().marks(&places, mark).unwrap_or_default());
        let detail = |PartitionInfo { partition, leader, replicas, in_sync }| {
            let [start, end] = [&starts, &ends]
                .map(|all| all.get(&Place { topic: name.into(), partition }).map(|offset| offset.0));
            PartitionDetail { partition: partition.0, leader, replicas, in_sync, start, end }
        };
        let partitions: Vec<_> = layout.into_iter().map(detail).collect();
        Ok(TopicDetail {
            id: base64::prelude::BASE64_URL_SAFE_NO_PAD.encode(uuid::Uuid::parse_str(&topic.id.0)?),
            name: topic.name,
            internal: INTERNAL_TOPICS.contains(&name),
            ever_written: partitions.iter().map(|one| Some(one.end? as u64)).sum(),
            span: partitions.iter().map(|one| Some((one.end? - one.start?).max(0) as u64)).sum(),
            partitions,
            dependents,
        })
    }

    /// Returns its name.
    pub fn create(&self, NewTopic { name, partitions, replicas, settings }: NewTopic) -> Result<String> {
        let name = name.trim();
        check_name(name).map_err(|error| Refusal::invalid("name", error))?;
        partitions.map_or(Ok(()), check_count)?;
        ensure!(
            replicas.is_none_or(|count| (1..=REPLICAS_MAX).contains(&count)),
            Refusal::invalid("replicas", format!("give from 1 to {REPLICAS_MAX}"))
        );
        let config: Vec<_> = settings.iter().map(|(name, value)| (name.as_str(), value.trim())).collect();
        config.iter().try_for_each(|(name, value)| check_setting(name, value))?;
        let spec =
            TopicSpec { name, partition_count: partitions.map_or(-1, |count| count as i32), config: &config };
        self.kafka().create_replicated(&spec, replicas.map_or(-1, i32::from))?;
        self.await_change(|| self.kafka().offsets(&self.kafka().topic(name)?, Edge::End).map(|_| true));
        Ok(name.into())
    }

    pub fn grow(&self, name: &str, total: u32) -> Result<()> {
        check_count(total)?;
        self.kafka().grow(&self.topic(name)?, total as usize)?;
        self.await_change(|| {
            Ok(self.kafka().offsets(&self.kafka().topic(name)?, Edge::End)?.len() >= total as usize)
        });
        Ok(())
    }

    /// Deletes what lies before `before`, or else everything.
    pub fn purge(
        &self,
        name: &str,
        partitions: Option<&[i32]>,
        before: Option<&Bound>,
        consent: Consent,
        dependents: &[String],
    ) -> Result<()> {
        let topic = self.topic(name)?;
        consent.check(name, dependents)?;
        // As a start, a time is the first record stamped then or later, and a partition that is not named keeps all.
        let (kept, ..) = bounds::resolve(
            &self.context,
            &topic,
            Wanted { partitions, from: before, to: None, is_lenient: true },
        )?;
        if let Some(Bound::Offsets(named)) = before
            && let Some((partition, held)) =
                kept.partitions.iter().find(|(partition, held)| named.get(&partition.0) > Some(&held.end.0))
        {
            bail!(Refusal::invalid("before", format!("partition {partition} ends at offset {}", held.end)));
        }
        let edge = |(&partition, kept): (_, &std::ops::Range<_>)| {
            (partition, if before.is_some() { kept.start } else { kept.end })
        };
        Ok(self.kafka().purge(&topic, kept.partitions.iter().map(edge).collect())?)
    }

    pub fn delete(&self, name: &str, consent: Consent, dependents: &[String]) -> Result<()> {
        let topic = self.topic(name)?;
        consent.check(name, dependents)?;
        self.kafka().delete_topic(&topic)?;
        self.await_change(|| Ok(self.kafka().find_topic(name)?.is_none_or(|now| now.id != topic.id)));
        Ok(())
    }

    pub fn settings(&self, name: &str) -> Result<Settings> {
        Ok(Settings { settings: self.kafka().settings_of(&self.topic(name)?)? })
    }

    /// All or none, and no other setting. `None` takes the topic's own value away.
    pub fn change_settings(
        &self,
        name: &str,
        changes: &BTreeMap<String, Option<String>>,
    ) -> Result<Settings> {
        let topic = self.topic(name)?;
        let before = self.kafka().settings_of(&topic)?;
        let changes: Vec<_> =
            changes.iter().map(|(name, value)| (name.as_str(), value.as_deref().map(str::trim))).collect();
        for (setting, value) in &changes {
            check_setting(setting, value.unwrap_or_default())?;
            // The broker would take the removal of a mistyped name for done.
            ensure!(
                value.is_some() || before.iter().any(|known| known.name == *setting),
                Refusal::invalid(setting, "the topic has no such setting")
            );
        }
        let is_in_place = |&(setting, value): &(&str, Option<&str>)| {
            let own = before.iter().find(|known| known.name == setting && known.source == Source::Topic);
            own.and_then(|own| own.value.as_deref()) == value
        };
        if !changes.iter().all(is_in_place) {
            self.kafka().alter(&topic, &changes)?;
            // The broker may write a value in its own way, so any difference stands for the change.
            self.await_change(|| Ok(self.kafka().settings_of(&topic)? != before));
        }
        self.settings(name)
    }
}

fn check_count(partitions: u32) -> Result<(), Refusal> {
    match partitions {
        1..=PARTITIONS_MAX => Ok(()),
        _ => Err(Refusal::invalid("partitions", format!("give from 1 to {PARTITIONS_MAX}"))),
    }
}

fn check_setting(name: &str, value: &str) -> Result<(), Refusal> {
    match [name, value].iter().any(|text| text.len() > SETTING_BYTES_MAX || text.contains('\0')) {
        true => Err(Refusal::invalid(
            "settings",
            format!("a name or a value has a NUL, or more than {SETTING_BYTES_MAX} bytes"),
        )),
        false => Ok(()),
    }
}
