//! How much larger a client's records are in memory than on the wire. Only its statistics tell of compression.

use parking_lot::Mutex;
use rdkafka::ClientContext;
use rdkafka::consumer::ConsumerContext;
use serde::Deserialize;

use super::ffi::consume::MESSAGE_BYTES;

/// Of records. Below this, the wire has carried mostly other answers.
const TELLING_FROM_BYTES: u64 = 1 << 20;

#[derive(Default)]
pub(super) struct Gauge(Mutex<Received>);

#[derive(Clone, Copy, Default, Deserialize)]
struct Received {
    rx_bytes: u64,
    rxmsgs: u64,
    rxmsg_bytes: u64,
}

impl Gauge {
    /// What this many fetched bytes come to.
    pub fn expanded(&self, fetched: u64) -> Option<u64> {
        let Received { rx_bytes, rxmsgs, rxmsg_bytes } = *self.0.lock();
        let memory = rxmsg_bytes + rxmsgs * MESSAGE_BYTES as u64;
        (rxmsg_bytes >= TELLING_FROM_BYTES).then(|| (fetched as f64 * memory as f64 / rx_bytes as f64) as u64)
    }
}

impl ClientContext for Gauge {
    fn stats_raw(&self, json: &[u8]) {
        *self.0.lock() = serde_json::from_slice(json).unwrap_or_default();
    }
}

impl ConsumerContext for Gauge {}
