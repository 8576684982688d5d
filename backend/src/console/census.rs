//! Every topic with its size and rate, and every broker.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use weir_shared::console::{Broker, Brokers, Settings, Topic, Topics};

use super::{Console, led};
use crate::kafka::{INTERNAL_TOPICS, Mark, PartitionInfo, Place, Positions};
use crate::refusal::Refusal;

/// However many are watching, the brokers are asked no more often.
const FRESH_FOR: Duration = Duration::from_millis(900);
const RATE_OVER: Duration = Duration::from_secs(10);
const SAMPLES_KEPT_FOR: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Census {
    last: Option<(Instant, Topics)>,
    /// The sum of each topic's ends, oldest first.
    samples: VecDeque<(Instant, BTreeMap<String, i64>)>,
}

impl Census {
    pub fn expire(&mut self) {
        self.last = None;
    }

    /// Returns offsets a second, for the topics that an earlier sample has too.
    fn add(&mut self, now: Instant, ends: BTreeMap<String, i64>) -> BTreeMap<String, f64> {
        self.samples.retain(|(at, _)| now - *at < SAMPLES_KEPT_FOR);
        while self.samples.get(1).is_some_and(|(at, _)| now - *at >= RATE_OVER) {
            self.samples.pop_front();
        }
        let rate = |(topic, end): (&String, &i64)| {
            let (at, before) = self.samples.iter().find_map(|(at, ends)| Some((*at, *ends.get(topic)?)))?;
            // One that has shrunk was made again.
            (*end >= before && now > at)
                .then(|| (topic.clone(), (end - before) as f64 / (now - at).as_secs_f64()))
        };
        let rates = ends.iter().filter_map(rate).collect();
        self.samples.push_back((now, ends));
        rates
    }
}

impl Console {
    pub fn topics(&self) -> Result<Topics> {
        let layout = self.kafka().whole_layout()?;
        let mut census = self.census.lock();
        let is_current =
            |topics: &Topics| topics.topics.iter().map(|topic| &topic.name).eq(layout.topics.keys());
        if let Some((_, topics)) =
            census.last.as_ref().filter(|(at, topics)| at.elapsed() < FRESH_FOR && is_current(topics))
        {
            return Ok(topics.clone());
        }
        let places: Vec<_> =
            layout.topics.iter().flat_map(|(name, partitions)| led(name, partitions)).collect();
        // A broker that has just died is still named as a leader. The list is wanted most of all then.
        let [starts, ends] =
            [Mark::Start, Mark::End].map(|mark| self.kafka().marks(&places, mark).unwrap_or_default());
        let sum = |offsets: &Positions, topic: &str, partitions: &[PartitionInfo]| -> Option<i64> {
            partitions
                .iter()
                .map(|info| Some(offsets.get(&Place { topic: topic.into(), partition: info.partition })?.0))
                .sum()
        };
        let totals: BTreeMap<_, _> = layout
            .topics
            .iter()
            .filter_map(|(name, partitions)| Some((name.clone(), sum(&ends, name, partitions)?)))
            .collect();
        let rates = census.add(Instant::now(), totals.clone());
        let topic = |(name, partitions): (&String, &Vec<PartitionInfo>)| Topic {
            name: name.clone(),
            internal: INTERNAL_TOPICS.contains(&name.as_str()),
            partitions: partitions.len(),
            replicas: partitions.first().map_or(0, |info| info.replicas.len()),
            unhealthy: partitions
                .iter()
                .filter(|info| info.leader.is_none() || info.in_sync.len() < info.replicas.len())
                .count(),
            span: totals
                .get(name)
                .zip(sum(&starts, name, partitions))
                .map(|(end, start)| (end - start).max(0) as u64),
            rate: rates.get(name).copied(),
        };
        let topics = Topics { topics: layout.topics.iter().map(topic).collect() };
        census.last = Some((Instant::now(), topics.clone()));
        Ok(topics)
    }

    pub fn brokers(&self) -> Result<Brokers> {
        let layout = self.kafka().whole_layout()?;
        let count = |holds: &dyn Fn(&PartitionInfo) -> bool| {
            layout.topics.values().flatten().filter(|info| holds(info)).count()
        };
        let broker = |(&id, address): (&i32, &String)| Broker {
            id,
            address: address.clone(),
            leads: count(&|info| info.leader == Some(id)),
            replicas: count(&|info| info.replicas.contains(&id)),
            out_of_sync: count(&|info| info.replicas.contains(&id) && !info.in_sync.contains(&id)),
        };
        Ok(Brokers { brokers: layout.brokers.iter().map(broker).collect() })
    }

    pub fn broker_settings(&self, id: i32) -> Result<Settings> {
        ensure!(self.kafka().brokers()?.contains(&id), Refusal::NotFound(format!("there is no broker {id}")));
        Ok(Settings { settings: self.kafka().broker_settings(id)? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_is_over_the_last_ten_seconds_or_since_the_last_look() {
        let (mut census, start) = (Census::default(), Instant::now());
        let rates = [(0, 0), (2, 20), (12, 70), (50, 108), (200, 500), (201, 3)].map(|(second, end)| {
            census.add(start + Duration::from_secs(second), [("t".into(), end)].into()).remove("t")
        });
        assert_eq!(rates, [None, Some(10.0), Some(5.0), Some(1.0), None, None]);
    }
}
