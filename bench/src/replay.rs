//! Replays at full speed through the REST API, beside a bare read and a copy with Kafka's Java clients.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde_json::{Value, json};
use weir::kafka::{Mix, Range, Scan};
use weir::orders::TOPIC;
use weir_harness::{Broker, Endpoint, Weir, peer};

use crate::backlog::{DENSE, bare_read};
use crate::{median, rate, report, seconds};

const REQUESTS: u64 = 200_000;

pub fn measure(runs: u16, scale: f64) {
    let broker = Broker::start();
    let records = DENSE.load(&broker, scale).records();
    println!("replay: {records} orders in 16 partitions; median of {runs}");
    let taken = Arc::new(AtomicU64::new(0));
    let endpoint = Endpoint::start({
        let taken = taken.clone();
        move |_| {
            taken.fetch_add(1, Relaxed);
            204.into()
        }
    });
    let weir =
        crate::weir(&format!("serve --brokers {} --allow-target {}", broker.address, endpoint.url), "")
            .started();
    let timed = |expected: u64, request: Value| {
        seconds(|| assert_eq!(weir.completed(request).processed_records, expected))
    };
    let count = json!({ "kind": "count" });
    let pair = |names: [&str; 3], runs: Vec<[f64; 2]>| {
        (0..2).for_each(|side| report(names[side], rate(records, median(runs.iter().map(|run| run[side])))));
        report(names[2], format_args!("{:.2}", median(runs.iter().map(|run| run[0] / run[1]))));
    };

    // Untimed, so that the broker's code is compiled and the topic is in the page cache for all.
    let original = digest(&broker, TOPIC);
    let counts = (0..runs)
        .map(|_| [bare_read(&broker, records), timed(records, json!({ "topic": TOPIC, "target": count }))]);
    pair(["bare rdkafka read", "count", "count's share of the bare read"], counts.collect());

    let copy = |target: String, copy: &dyn Fn(&str) -> f64| {
        broker.create_topic(&target, 16);
        let seconds = copy(&target);
        assert!(digest(&broker, &target) == original, "{target} differs from its source");
        broker.delete_topic(&target);
        seconds
    };
    let by_weir = |target: &str| {
        timed(records, json!({ "topic": TOPIC, "target": { "kind": "topic", "topic": target } }))
    };
    let copies = (0..runs).map(|run| {
        [
            copy(format!("java{run}"), &|target| java_copy(&broker, target)),
            copy(format!("weir{run}"), &by_weir),
        ]
    });
    pair(["copy with the Java clients", "copy, exactly once", "times Java's rate"], copies.collect());
    report("Weir's peak memory", format_args!("{:.0} MB", weir.usage().peak_megabytes));

    let filter =
        json!({ "topic": TOPIC, "filter": "value.custId == 997 && value.totalAmt > 1000", "target": count });
    report(
        "count with a filter on two fields",
        rate(records, median((0..runs).map(|_| seconds(|| weir.completed(filter.clone()))))),
    );
    let requests = REQUESTS.min(records);
    let to_endpoint = json!({ "topic": TOPIC, "maxRecords": requests, "allowDuplicates": true, "target": { "kind": "http", "url": endpoint.url } });
    report(
        "requests to an endpoint",
        rate(requests, median((0..runs).map(|_| timed(requests, to_endpoint.clone())))),
    );
    assert_eq!(taken.load(Relaxed), requests * u64::from(runs));
    small_jobs(&broker, &weir, runs);
}

/// What a person waits for who tries ten records first.
fn small_jobs(broker: &Broker, weir: &Weir, runs: u16) {
    broker.create_topic("few", 16);
    let request = json!({ "topic": TOPIC, "maxRecords": 10, "allowDuplicates": true, "target": { "kind": "topic", "topic": "few" } });
    let millis = |work: &dyn Fn()| format!("{:.0} ms", 1000.0 * median((0..runs).map(|_| seconds(work))));
    report("preview of ten records", millis(&|| assert_eq!(weir.preview(&request).records, 10)));
    report(
        "copy of ten records",
        millis(&|| assert_eq!(weir.completed(request.clone()).processed_records, 10)),
    );
}

/// Of each partition's committed records, in order.
pub fn digest(broker: &Broker, topic: &str) -> Vec<u64> {
    let range = Range::whole(&broker.kafka, &broker.kafka.topic(topic).unwrap()).unwrap();
    let mut hashers = vec![DefaultHasher::new(); range.partitions.len()];
    let mut scan = Scan::open(&broker.kafka, "digest", range, Mix::AsFetched).unwrap();
    let add = |message: &weir::kafka::Message<'_>| {
        let record = message.record;
        (record.timestamp, record.key, record.value).hash(&mut hashers[record.partition.0 as usize]);
    };
    scan.run(|_| true, add).unwrap();
    hashers.iter().map(Hasher::finish).collect()
}

/// By its own clock, which leaves out the start of the JVM and of its clients.
fn java_copy(broker: &Broker, target: &str) -> f64 {
    let output = peer("Copy", &["-XX:+UseParallelGC", "-Xms2g", "-Xmx6g"])
        .args([&broker.address, TOPIC, target])
        .stderr(Stdio::piped())
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().parse().unwrap()
}
