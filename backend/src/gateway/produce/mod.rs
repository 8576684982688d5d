//! Writing records under their topic's controls: intercept, check, choose the partition, send, account.

mod controls;
mod destination;
mod intercept;
mod lane;
mod partition;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use controls::Controls;
pub use controls::{Entry, Rules};
use destination::Destinations;
use futures_util::future::join_all;
use tokio::sync::oneshot;

use super::meter::Meter;
use super::{Desk, Error, Result};
use crate::kafka::{self, HeaderList, Outgoing};
use crate::record::{Offset, Partition, Record, Time};
use crate::work::crunch;

/// In one request.
pub const RECORDS_MAX: usize = 100_000;

/// A record as its sender gives it.
#[derive(Default)]
pub struct Draft {
    pub partition: Option<Partition>,
    pub timestamp: Option<Time>,
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub headers: HeaderList,
}

#[derive(Clone, Copy)]
pub struct Placed<'a> {
    /// Not the one that was addressed, if the record was routed.
    pub topic: &'a str,
    pub partition: Partition,
    /// `None` if the record is only in the buffer so far.
    pub offset: Option<Offset>,
}

pub struct Producers {
    rules: Rules,
    destinations: Arc<Destinations>,
    meter: Arc<Meter>,
}

impl Producers {
    pub(super) fn new(desk: Desk, rules: Rules, meter: Arc<Meter>) -> Self {
        Self { rules, destinations: Destinations::new(desk, meter.clone()), meter }
    }

    /// Whether the topic's controls say not to wait for Kafka's answer.
    pub fn is_async(&self, topic: &str) -> bool {
        self.rules.of(topic).is_async
    }

    /// Returns an outcome for each record, in order. There are [`RECORDS_MAX`] at most.
    pub async fn write<'a>(
        &'a self,
        topic: &'a str,
        drafts: Vec<Draft>,
        waits: bool,
    ) -> Vec<Result<Placed<'a>>> {
        assert!(drafts.len() <= RECORDS_MAX);
        let (now, controls) = (Time::now(), self.rules.of(topic));
        if controls.steps.is_empty() {
            return self.send(topic, drafts, waits, now).await;
        }
        // With their places in the request.
        let (mut outcomes, mut by_topic) = (Vec::new(), BTreeMap::<_, (Vec<_>, Vec<_>)>::new());
        crunch(drafts.iter().map(Draft::weight).sum(), || {
            for (index, mut draft) in drafts.into_iter().enumerate() {
                match intercept::apply(&self.rules, topic, &mut draft, now) {
                    Ok(topic) => by_topic.entry(topic).or_default().extend([(index, draft)]),
                    Err(cause) => outcomes
                        .push((index, Err(self.refuse(topic, 1, kafka::Error::Refused(cause).into())))),
                }
            }
        });
        let (places, sendings): (Vec<_>, Vec<_>) = by_topic
            .into_iter()
            .map(|(topic, (places, drafts))| (places, self.send(topic, drafts, waits, now)))
            .collect();
        outcomes.extend(places.into_iter().flatten().zip(join_all(sendings).await.into_iter().flatten()));
        outcomes.sort_by_key(|(index, _)| *index);
        outcomes.into_iter().map(|(_, outcome)| outcome).collect()
    }

    async fn send<'a>(
        &self,
        topic: &'a str,
        mut drafts: Vec<Draft>,
        waits: bool,
        now: Time,
    ) -> Vec<Result<Placed<'a>>> {
        let (controls, named) =
            (self.rules.of(topic), drafts.iter().filter_map(|draft| draft.partition).max());
        let destination = match self
            .destinations
            .get(topic, controls, named.map_or(0, |last| last.0.saturating_add(1)))
            .await
        {
            Ok(destination) => destination,
            Err(error) => return vec![Err(self.refuse(topic, drafts.len(), error)); drafts.len()],
        };
        let (mut outcomes, rota, instant) =
            (Vec::with_capacity(drafts.len()), &destination.rota, Instant::now());
        let weight = drafts.iter().map(Draft::weight).sum();
        let admit = |draft: &mut Draft| {
            let partition = controls.partitioner.choose(draft, rota, instant);
            draft.partition = Some(partition);
            let outcome = match draft.check(topic, |record| destination.limits.admit_as_it_is(record, now)) {
                Err(cause) => Err(kafka::Error::Refused(format!("the record is refused: {cause}")).into()),
                Ok(()) if partition.0 >= rota.count => {
                    Err(Error::NoPartition(kafka::Place { topic: topic.into(), partition }))
                }
                Ok(()) => Ok(Placed { topic, partition, offset: None }),
            };
            outcomes.push_mut(outcome.map_err(|error| self.refuse(topic, 1, error))).is_ok()
        };
        crunch(weight, || drafts.retain_mut(admit));
        if drafts.is_empty() {
            return outcomes;
        }
        let (count, (reply, reports)) = (drafts.len(), oneshot::channel());
        let taken = outcomes.iter_mut().filter(|outcome| outcome.is_ok());
        if let Err(error) =
            destination.lane.take(destination.clone(), drafts, controls.block, waits.then_some(reply)).await
        {
            let error = self.refuse(topic, count, error);
            taken.for_each(|outcome| *outcome = Err(error.clone()));
        } else if waits {
            for (outcome, report) in
                taken.zip(reports.await.expect("a lane reports on all that it has taken"))
            {
                *outcome = report
                    .map(|(partition, offset)| Placed { topic, partition, offset: Some(offset) })
                    .map_err(Error::from);
            }
        }
        outcomes
    }

    fn refuse(&self, topic: &str, records: usize, error: Error) -> Error {
        self.meter.fail(topic, records as u64, error.to_string(), false);
        error
    }

    pub(super) async fn close(&self) {
        self.destinations.close().await;
    }
}

impl Draft {
    fn bytes(&self) -> usize {
        [&self.key, &self.value].into_iter().flatten().map(Vec::len).sum()
    }

    /// With what Weir and the client keep beside the record, and beside each header.
    fn weight(&self) -> usize {
        let headers = self
            .headers
            .headers()
            .iter()
            .map(|header| 48 + header.name.len() + header.value.map_or(0, <[u8]>::len));
        256 + self.bytes() + headers.sum::<usize>()
    }

    /// As a filter sees it. It has no offset yet, and perhaps no partition.
    fn record(&self, now: Time) -> Record<'_> {
        Record {
            partition: self.partition.unwrap_or(Partition(-1)),
            offset: Offset(-1),
            timestamp: self.timestamp.or(Some(now)),
            key: self.key.as_deref(),
            value: self.value.as_deref(),
        }
    }

    /// It takes the headers along.
    fn outgoing<'a>(&'a mut self, topic: &'a str) -> Outgoing<'a> {
        Outgoing {
            topic,
            partition: self.partition,
            timestamp: self.timestamp,
            key: self.key.as_deref(),
            value: self.value.as_deref(),
            headers: std::mem::take(&mut self.headers),
        }
    }

    fn check<T>(&mut self, topic: &str, judge: impl FnOnce(&Outgoing<'_>) -> T) -> T {
        let outgoing = self.outgoing(topic);
        let verdict = judge(&outgoing);
        self.headers = outgoing.headers;
        verdict
    }
}
