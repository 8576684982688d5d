//! `/metrics`. What is in the database is read for each scrape, so every instance tells the same of it.

use std::time::Duration;

use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use prometheus_client::encoding::EncodeLabelSet;
use prometheus_client::encoding::text::{encode, encode_registry};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Registry, Unit};

use super::route::Route;
use super::{Failure, State, blocking};

pub const MEDIA_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct Place {
    method: &'static str,
    /// As it is declared, so that callers cannot make up labels.
    route: &'static str,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct Answer {
    status: u16,
    #[prometheus(flatten)]
    place: Place,
}

pub struct Meter {
    registry: Registry,
    requests: Family<Answer, Counter>,
    durations: Family<Place, Histogram>,
    pub connections: Gauge,
    pub connections_cut: Counter,
}

impl Meter {
    pub fn new() -> Self {
        let mut meter = Self {
            registry: Registry::with_prefix("weir_http"),
            requests: Family::default(),
            durations: Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.000_5, 4.0, 9))),
            connections: Gauge::default(),
            connections_cut: Counter::default(),
        };
        let Self { registry, requests, durations, connections, connections_cut } = &mut meter;
        registry.register("requests", "Requests that were answered", requests.clone());
        registry.register_with_unit(
            "request_duration",
            "Until the reply begins",
            Unit::Seconds,
            durations.clone(),
        );
        registry.register("connections", "Open connections", connections.clone());
        registry.register(
            "connections_cut",
            "Connections closed for being slow, or to make room",
            connections_cut.clone(),
        );
        meter
    }

    pub fn served(&self, route: &'static Route, status: u16, took: Duration) {
        let place = Place { method: route.method.as_str(), route: route.path };
        self.durations.get_or_create(&place).observe(took.as_secs_f64());
        self.requests.get_or_create(&Answer { status, place }).inc();
    }
}

pub async fn scrape(server: State) -> Result<impl IntoResponse, Failure> {
    let text = blocking(move || {
        let (mut text, mut registry) = (server.app.gateway.metrics(), server.app.metrics());
        for (name, help, count) in [
            ("console_reads", "Searches, pages and live tails that are running", server.reads.running()),
            ("live_viewers", "Open WebSockets", server.hub.viewers()),
        ] {
            registry.register(name, help, ConstGauge::new(count as i64));
        }
        encode_registry(&mut text, &server.meter.registry)?;
        encode(&mut text, &registry)?;
        Ok(text)
    });
    Ok(([(CONTENT_TYPE, MEDIA_TYPE)], text.await?))
}
