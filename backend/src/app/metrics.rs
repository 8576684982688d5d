//! The server's health, its pipelines and its replays, as Prometheus metrics.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};

use prometheus_client::registry::Registry;
use weir_shared::pipeline::{PipelineState, PipelineStatus};
use weir_shared::replay::{Replay, ReplayState};

use super::App;
use crate::pipeline::Lag;
use crate::store::replays;

/// Every value is a name of Weir's or of a topic, and so needs no escaping.
type Labels = Vec<(&'static str, String)>;
type Reading<T> = (&'static str, &'static str, fn(&T) -> Option<u64>);

const PIPELINE_COUNTERS: [Reading<PipelineStatus>; 4] = [
    ("pipeline_records", "Records that were counted", |one| Some(one.records)),
    ("pipeline_late_records", "Records that came late", |one| Some(one.late)),
    ("pipeline_rejected_records", "Records that could not be counted", |one| Some(one.rejected)),
    ("pipeline_expired_offsets", "Offsets that retention removed unread", |one| Some(one.expired)),
];
const PIPELINE_GAUGES: [Reading<PipelineStatus>; 4] = [
    ("pipeline_lag_offsets", "From what is saved to the end of the topic", |one| one.lag),
    ("pipeline_closed_through_seconds", "Windows that end by this Unix time are closed", |one| {
        one.closed_through?.as_second().try_into().ok()
    }),
    ("pipeline_paused", "1 if someone has paused it", |one| {
        Some((one.state == PipelineState::Paused).into())
    }),
    ("pipeline_failing", "1 if it has stopped itself or is held up", |one| {
        Some(one.problem.is_some().into())
    }),
];
const REPLAY_COUNTERS: [Reading<Replay>; 2] = [
    ("replay_processed_records", "Records that the target has taken", |one| Some(one.processed_records)),
    ("replay_scanned_records", "Records that were read, wanted or not", |one| Some(one.scanned_records)),
];
const REPLAY_GAUGES: [Reading<Replay>; 2] = [
    ("replay_refused_records", "Records that the target has not taken", |one| Some(one.refused_records)),
    ("replay_remaining_offsets", "What is left of the range", |one| Some(one.remaining_offsets)),
];

impl App {
    /// Blocks. While the database is down, what comes from it is left out.
    pub fn metrics(&self) -> Registry {
        let (mut registry, faults) = (Registry::with_prefix("weir"), self.health().faults);
        let is_up = |part: &str| faults.iter().all(|fault| fault.part != part);
        // As a gauge, since readers of the older text format know no other way.
        let version = |_: &()| vec![("version", env!("CARGO_PKG_VERSION").into())];
        add(&mut registry, &[()], version, &[], &[("build_info", "The version", |()| Some(1))]);
        for (name, help, holds) in [
            ("healthy", "1 if /api/health answers 200", faults.is_empty()),
            ("kafka_up", "1 if Kafka answers", is_up("Kafka")),
            ("database_up", "1 if the database takes writes", is_up("Database")),
        ] {
            registry.register(name, help, ConstGauge::new(i64::from(holds)));
        }
        // Or the scrape would wait for its time-out, and lose the rest too.
        if is_up("Database") {
            self.add_pipelines(&mut registry);
            self.add_replays(&mut registry);
        }
        registry
    }

    fn add_pipelines(&self, registry: &mut Registry) {
        let all: Vec<_> = self.pipelines.all().iter().flat_map(|one| one.status(Lag::Recent)).collect();
        let labels =
            |one: &PipelineStatus| vec![("pipeline", one.name.clone()), ("topic", one.topic.clone())];
        add(registry, &all, labels, &PIPELINE_COUNTERS, &PIPELINE_GAUGES);
    }

    fn add_replays(&self, registry: &mut Registry) {
        let Ok((counts, unfinished)) = self.context.store.read(|tx| {
            let counts = ReplayState::ALL.into_iter().map(|state| Ok((state, replays::count(tx, state)?)));
            Ok((counts.collect::<anyhow::Result<Vec<_>>>()?, replays::unfinished(tx)?))
        }) else {
            return;
        };
        let by_state = |(state, _): &(ReplayState, u64)| vec![("state", state.word().into())];
        add(
            registry,
            &counts,
            by_state,
            &[],
            &[("replays", "Replays in each state", |(_, count)| Some(*count))],
        );
        let labels = |one: &Replay| vec![("replay", one.number.to_string()), ("topic", one.topic.clone())];
        add(registry, &unfinished, labels, &REPLAY_COUNTERS, &REPLAY_GAUGES);
    }
}

fn add<T>(
    registry: &mut Registry,
    all: &[T],
    labels: fn(&T) -> Labels,
    counters: &[Reading<T>],
    gauges: &[Reading<T>],
) {
    let values =
        |read: fn(&T) -> Option<u64>| all.iter().filter_map(move |one| Some((labels(one), read(one)?)));
    for &(name, help, read) in counters {
        let family = Family::<Labels, Counter>::default();
        values(read).for_each(|(labels, value)| _ = family.get_or_create(&labels).inc_by(value));
        registry.register(name, help, family);
    }
    for &(name, help, read) in gauges {
        let family = Family::<Labels, Gauge>::default();
        values(read).for_each(|(labels, value)| _ = family.get_or_create(&labels).set(value as i64));
        registry.register(name, help, family);
    }
}
