//! A replay touches nobody's offsets, has a fixed end, and never calls itself complete with records missing.

mod audits;
mod command_line;
mod copies;
mod endpoints;
mod life_cycle;
mod orders;
mod pace;
mod pages;
mod ranges;
mod redrives;
mod repeats;

use serde_json::{Value, json};
use weir_harness::{Broker, Raw, Weir};

use crate::{IN_2019, on, weir};

const MILLIS_IN_2019: i64 = IN_2019 * 1000;

fn serve(broker: &Broker, arguments: &str) -> Weir {
    weir(&format!("serve {} {arguments}", on(broker)), "").started()
}

/// Record `n` of a plain topic. Every third payment has failed.
fn payment(n: i64, partitions: i32) -> Raw {
    let value = json!({ "n": n, "status": if n % 3 == 0 { "failed" } else { "ok" } });
    Raw {
        partition: (n % i64::from(partitions)) as i32,
        timestamp: MILLIS_IN_2019 + n,
        key: Some(format!("k{}", n % (7 * i64::from(partitions))).into()),
        value: Some(value.to_string().into()),
        ..Raw::default()
    }
}

/// Makes a topic of payments, and returns them as they lie in it.
pub fn payments(broker: &Broker, topic: &str, partitions: i32, count: i64) -> Vec<Raw> {
    broker.create_topic(topic, partitions);
    broker.sender(topic, &[]).raw(&(0..count).map(|n| payment(n, partitions)).collect::<Vec<_>>());
    broker.read_raw(topic)
}

pub fn to_topic(topic: &str) -> Value {
    json!({ "kind": "topic", "topic": topic })
}

/// The request with more fields.
fn with(request: &Value, more: Value) -> Value {
    let mut request = request.clone();
    request.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    request
}

/// In the same order and partitions, and alike in all but their offsets.
#[track_caller]
pub fn assert_same<'a>(found: &[Raw], expected: impl IntoIterator<Item = &'a Raw>) {
    let (mut found, bare) = (found.iter(), |record: &Raw| Raw { offset: 0, ..record.clone() });
    for record in expected {
        assert_eq!(found.next().map(bare), Some(bare(record)), "for offset {}", record.offset);
    }
    assert_eq!(found.next(), None);
}

#[track_caller]
fn assert_refused(weir: &Weir, request: &Value, status: u16, start: &str) {
    let (found, detail) = weir.post_json("/api/replays", request).problem();
    assert!(found == status && detail.starts_with(start), "{request}: {found} {detail}");
}
