//! The broker stops in the middle of requests.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use serde_json::{Value, json};
use weir_harness::{Broker, until, wait};

use super::{codes, reader, serve, status};

const CONFIG: &str = "
[[producer]]
topic = 't'
timeout = '2s'

[[producer]]
topic = 'patient'
async = true
buffer = '10KB'
block = '100ms'

[[producer]]
topic = 'hasty'
async = true
timeout = '1s'
";

#[test]
fn a_record_that_was_given_an_offset_is_there_and_every_other_is_reported() {
    let mut broker = Broker::start();
    let weir = serve(&broker, CONFIG);
    broker.create_topic("t", 3);
    for topic in ["patient", "hasty"] {
        assert_eq!(weir.produce(topic, json!([{}])).status, 202);
    }
    wait("the first records", || status(&weir).totals.written == 2);
    let (instance, is_over) = (reader(&weir, "g"), AtomicBool::new(false));
    instance.subscribe(&["t"]);
    // By partition and offset.
    let write = |writer: i64| {
        let mut placed = Vec::new();
        for first in (writer * 1_000_000..).step_by(5).take_while(|_| !is_over.load(Relaxed)) {
            let offsets = weir
                .produce(
                    "t",
                    (first..first + 5).map(|number| json!({ "key": number, "value": number })).collect(),
                )
                .offsets();
            for (entry, number) in offsets.iter().zip(first..) {
                match entry["partition"].as_i64().zip(entry["offset"].as_i64()) {
                    Some(place) => placed.push((place, number)),
                    None => assert_eq!(entry["error_code"], 50003, "{entry}"),
                }
            }
        }
        placed
    };
    let of_t = || {
        status(&weir)
            .topics
            .into_iter()
            .find(|topic| topic.topic == "t")
            .map(|topic| topic.totals)
            .unwrap_or_default()
    };
    let mut read = Vec::new();

    let (placed, taken) = thread::scope(|scope| {
        let writers: Vec<_> = (0..4).map(|writer| scope.spawn(move || write(writer))).collect();
        let outage = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            read.extend(instance.at_least(200));
            broker.kafka.committed("g").unwrap();
            broker.kill(0);
            // A question that is still open when the coordinator comes back must not crash the client.
            assert!(broker.kafka.committed("g").is_err());
            assert_eq!(weir.produce("hasty", json!([{}])).status, 202);
            let mut taken = 1;
            let full = until("a full buffer", || {
                let reply = weir.produce("patient", json!([{ "value": "x".repeat(2000) }]));
                taken += i64::from(reply.status == 202);
                (reply.status != 202).then_some(reply)
            });
            assert_eq!((full.status, codes(&full.offsets()), taken), (503, vec![Some(50003)], 5));
            assert_eq!(weir.get("/topics").code(), (503, 50302));
            assert_eq!(instance.call("POST", "/offsets", Value::Null).code(), (500, 50003));
            wait("the failures", || {
                of_t().failed > 0
                    && status(&weir)
                        .failures
                        .iter()
                        .any(|failure| failure.topic == "hasty" && failure.after_answer)
            });
            broker.nodes[0].restart().unwrap();
            wait("the coordinator", || broker.kafka.committed("g").is_ok());
            let before = of_t().written;
            wait("writing to go on", || of_t().written > before + 200);
            taken
        }));
        is_over.store(true, Relaxed);
        (writers.into_iter().flat_map(|writer| writer.join().unwrap()).collect::<Vec<_>>(), outage.unwrap())
    });

    let stored = broker.read_raw("t").into_iter().map(|raw| {
        ((raw.partition.into(), raw.offset), serde_json::from_slice(&raw.value.unwrap()).unwrap())
    });
    let stored: BTreeMap<(i64, i64), i64> = stored.collect();
    placed.iter().for_each(|(place, number)| assert_eq!(stored.get(place), Some(number)));
    assert_eq!(
        BTreeMap::from_iter(stored.values().map(|number| (number, ()))).len(),
        stored.len(),
        "a retry wrote a record twice"
    );
    wait("the buffered records", || broker.ends("patient") == [taken]);
    assert!(weir.output().contains("records for hasty that were answered with 202 have failed"));
    // The instance lives through it. If the group has lost it meanwhile, records come twice.
    wait("the consumer to have it all", || {
        read.extend(instance.records(""));
        BTreeMap::from_iter(
            read.iter()
                .map(|record| ((record.partition.into(), record.offset), record.value.as_i64().unwrap())),
        ) == stored
    });
}
