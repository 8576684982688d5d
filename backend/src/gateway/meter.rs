//! What has passed through the gateway, for Prometheus and the dashboard.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Registry, Unit};
use weir_shared::gateway::{GatewayStatus, TopicTraffic, Traffic, TrafficAt, WriteFailure};

const SECONDS_KEPT: usize = 120;
const FAILURES_KEPT: usize = 20;
/// A client may send any text as a topic's name.
const NAME_CHARS_SHOWN: usize = 249;

type ByTopic = Family<[(&'static str, String); 1], Counter>;

pub struct Meter {
    registry: Registry,
    /// Records written, failed and read, and bytes written and read.
    families: [ByTopic; 5],
    topics: Mutex<BTreeMap<String, Arc<TopicMeter>>>,
    pub acknowledged_after: Histogram,
    pub buffered_bytes: Gauge,
    consumers: Gauge,
    failures: Mutex<VecDeque<WriteFailure>>,
    history: Mutex<VecDeque<TrafficAt>>,
}

pub struct TopicMeter {
    pub written: Counter,
    failed: Counter,
    pub read: Counter,
    pub bytes_written: Counter,
    pub bytes_read: Counter,
}

impl Meter {
    pub fn new() -> Self {
        let mut registry = Registry::with_prefix("weir_gateway");
        let families = [
            ("records_written", "Records that Kafka has acknowledged"),
            ("records_failed", "Records that were refused or not acknowledged"),
            ("records_read", "Records handed to consumers"),
            ("bytes_written", "Keys and values that Kafka has acknowledged"),
            ("bytes_read", "Keys and values handed to consumers"),
        ]
        .map(|(name, help)| {
            let family = ByTopic::default();
            registry.register(name, help, family.clone());
            family
        });
        let (buffered_bytes, consumers) = (Gauge::default(), Gauge::default());
        let acknowledged_after = Histogram::new(exponential_buckets(0.000_25, 2.0, 18));
        let help = "From taking a request's records for one topic to the last acknowledgement";
        registry.register_with_unit("acknowledgement", help, Unit::Seconds, acknowledged_after.clone());
        registry.register_with_unit(
            "buffered",
            "Taken and not yet acknowledged",
            Unit::Bytes,
            buffered_bytes.clone(),
        );
        registry.register("consumers", "Consumer instances", consumers.clone());
        Self {
            registry,
            families,
            topics: Mutex::default(),
            acknowledged_after,
            buffered_bytes,
            consumers,
            failures: Mutex::default(),
            history: Mutex::default(),
        }
    }

    /// Only for a topic that exists, so that clients cannot make up labels without end.
    pub fn topic(&self, name: &str) -> Arc<TopicMeter> {
        let open = || {
            let [written, failed, read, bytes_written, bytes_read] = self
                .families
                .each_ref()
                .map(|family| family.get_or_create(&[("topic", name.into())]).clone());
            TopicMeter { written, failed, read, bytes_written, bytes_read }.into()
        };
        self.topics.lock().entry(name.into()).or_insert_with(open).clone()
    }

    /// One that is not known to exist is counted under the empty name. Returns whether this is news.
    pub fn fail(&self, topic: &str, records: u64, cause: String, after_answer: bool) -> bool {
        let known = self.topics.lock().get(topic).cloned();
        known.unwrap_or_else(|| self.topic("")).failed.inc_by(records);
        let topic = topic.chars().take(NAME_CHARS_SHOWN).collect();
        let mut new = WriteFailure { at: Timestamp::now(), topic, records, cause, after_answer };
        let mut failures = self.failures.lock();
        let same = |old: &WriteFailure| {
            (&old.topic, &old.cause, old.after_answer) == (&new.topic, &new.cause, after_answer)
        };
        let earlier = failures.iter().position(same).and_then(|index| failures.remove(index));
        let is_news =
            earlier.as_ref().is_none_or(|earlier| new.at.duration_since(earlier.at).as_secs() >= 60);
        new.records += earlier.map_or(0, |earlier| earlier.records);
        failures.push_front(new);
        failures.truncate(FAILURES_KEPT);
        is_news
    }

    pub fn sample(&self) {
        let (now, mut history) =
            (TrafficAt { at: Timestamp::now(), totals: self.totals() }, self.history.lock());
        history.push_back(now);
        if history.len() > SECONDS_KEPT + 1 {
            history.pop_front();
        }
    }

    fn totals(&self) -> Traffic {
        self.topics.lock().values().map(|topic| topic.traffic()).sum()
    }

    pub fn status(&self, rows: usize) -> GatewayStatus {
        let (totals, mut history) = (self.totals(), Vec::from(self.history.lock().clone()));
        // So that an idle gateway gives its viewers nothing to hear.
        if history.iter().all(|sample| sample.totals == totals) {
            history.clear();
        }
        let row = |(topic, meter): (&String, &Arc<TopicMeter>)| TopicTraffic {
            topic: topic.clone(),
            totals: meter.traffic(),
        };
        let topics =
            self.topics.lock().iter().filter(|(name, _)| !name.is_empty()).take(rows).map(row).collect();
        GatewayStatus {
            totals,
            history,
            topics,
            failures: self.failures.lock().clone().into(),
            ..GatewayStatus::default()
        }
    }

    pub fn text(&self, consumers: usize) -> String {
        self.consumers.set(consumers as i64);
        let mut text = String::new();
        prometheus_client::encoding::text::encode_registry(&mut text, &self.registry)
            .expect("a string takes anything");
        text
    }
}

impl TopicMeter {
    fn traffic(&self) -> Traffic {
        Traffic { written: self.written.get(), failed: self.failed.get(), read: self.read.get() }
    }
}
