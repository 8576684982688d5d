//! Whether Weir can do its work. Probes run in the background, so asking never waits for a time-out.

use std::time::Duration;

use weir_shared::{Fault, Health};

use super::App;

const PROBE_EVERY: Duration = Duration::from_secs(1);

const CAUSES_LOGGED_MAX: usize = 3;

impl App {
    pub fn health(&self) -> Health {
        let fault = |part: &str, cause: Option<String>| cause.map(|cause| Fault { part: part.into(), cause });
        let outside = [
            fault("Kafka", self.kafka_fault.lock().clone()),
            fault("Database", self.context.fleet.fault().or_else(|| self.context.store.refusal())),
        ];
        let mut faults: Vec<_> = outside.into_iter().flatten().collect();
        // In an outage every job fails too, which would only bury the cause.
        if faults.is_empty() {
            faults.extend(self.orders.iter().filter_map(|orders| fault("Orders", orders.fault())));
            faults.extend(
                // One that someone has made over the API is no reason to take the server out of service.
                self.pipelines
                    .all()
                    .iter()
                    .filter(|job| job.is_in_file)
                    .filter_map(|job| fault(&format!("Pipeline {}", job.plan.name), job.fault())),
            );
        }
        Health { faults }
    }

    pub(super) fn probe_kafka(&self) {
        // Of this outage. The first may be a bare time-out, and with several brokers they take turns.
        let mut logged = Vec::new();
        while !self.context.stopping() {
            let fault = self.context.kafka.ping().err().map(|error| error.to_string());
            match &fault {
                Some(cause) if !logged.contains(cause) && logged.len() < CAUSES_LOGGED_MAX => {
                    tracing::warn!("{cause}");
                    logged.push(cause.clone());
                }
                None if !std::mem::take(&mut logged).is_empty() => tracing::info!("Kafka answers again"),
                _ => {}
            }
            *self.kafka_fault.lock() = fault;
            self.context.sleep(PROBE_EVERY);
        }
    }

    pub(super) fn probe_database(&self) {
        while !self.context.stopping() {
            self.context.store.probe();
            self.context.sleep(PROBE_EVERY);
        }
    }
}
