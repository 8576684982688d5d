//! The order scenario's other features, each through the interface that users call.

use std::time::Instant;

use serde_json::json;
use weir_harness::{Broker, Weir, wait};
use weir_shared::replay::Replay;

use crate::{demo_on, median, quantile, rate, report, seconds};

pub fn measure(runs: u16, scale: f64) {
    let minutes = (1440.0 * scale.clamp(0.01, 1.0)) as u64;
    println!("scenario: {minutes} minutes of the demo; median of {runs}");
    let broker = Broker::start();
    let started = Instant::now();
    let mut weir = demo_on(&broker, &format!("--rate 0 --history {minutes}m"));
    wait("the history", || weir.orders().waiting == 0);
    let orders = weir.caught_up("orders").records;
    report(
        "orders placed, sent, processed and counted",
        format_args!("{} (one run)", rate(orders, started.elapsed().as_secs_f64())),
    );
    let timed = |work: &dyn Fn()| median((0..runs).map(|_| seconds(work)));

    let replay =
        || assert_eq!(weir.finished(&weir.post("/replays/from-beginning").ok()).processed_records, orders);
    report("replay of all of them", rate(orders, timed(&replay)));
    let audit = || {
        let audit =
            weir.completed(json!({ "target": { "kind": "audit", "pipeline": "orders" } })).audit.unwrap();
        assert!(audit.windows > minutes * 9 / 10 && audit.differences == 0);
    };
    report("audit of the day", format_args!("{:.1} s", timed(&audit)));
    let audit = || {
        let printed = command(&weir, "replay", "start --audit orders --json");
        let audit = serde_json::from_slice::<Replay>(&printed).unwrap().audit.unwrap();
        assert!(audit.windows > minutes * 9 / 10 && audit.differences == 0);
    };
    report("weir replay start --audit", format_args!("{:.1} s", timed(&audit)));
    let get = |question: &str| {
        let reply = weir.get(&format!("/api/pipelines/orders/{question}"));
        assert_eq!(reply.status, 200);
        reply.text
    };
    let rows = weir.windows("orders").iter().map(|window| window.keys).sum();
    report("GET rows", rate(rows, timed(&|| assert_eq!(get("rows").lines().count() as u64, rows))));
    for (format, headings) in [("csv", 1), ("jsonl", 0)] {
        let export = || {
            let printed = command(&weir, "query", &format!("orders --rows --format {format}"));
            assert_eq!(memchr::memchr_iter(b'\n', &printed).count() as u64, rows + headings);
        };
        let took = timed(&export);
        report(
            &format!("weir query --rows --format {format}"),
            format_args!("{}: {took:.1} s", rate(rows, took)),
        );
    }
    for question in ["windows", "top", "top?span=1d", "keys/997?span=1d"] {
        report(&format!("GET {question}"), format_args!("{:.1} ms", 1000.0 * timed(&|| drop(get(question)))));
    }
    let look_ups = (1..=1000).map(|customer| seconds(|| get(&format!("keys/{customer}"))));
    report("GET keys/{key}, p99 of 1,000", format_args!("{:.1} ms", 1000.0 * quantile(look_ups, 0.99)));
    report("peak memory through all of that", format_args!("{:.0} MB", weir.usage().peak_megabytes));

    weir.arguments = format!("demo --brokers {}", broker.address).split(' ').map(String::from).collect();
    restarts("on a running cluster", weir, runs);
    drop(broker);
    restarts("with the private Kafka", crate::weir("demo", "").started(), runs);
}

/// What it prints. It must succeed.
fn command(weir: &Weir, name: &str, arguments: &str) -> Vec<u8> {
    let output = weir.client(name, &Vec::from_iter(arguments.split(' '))).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

fn restarts(how: &str, mut weir: Weir, runs: u16) {
    // Returns once a new order has been placed, processed and counted.
    let resume = |weir: &mut Weir| {
        weir.spawn();
        weir.await_health(200, "");
        let placed = weir.orders().placed;
        wait("work to resume", || {
            weir.orders().processed > placed && weir.pipeline("orders").records > placed
        });
    };
    let (mut after_kill, mut stops) = (Vec::new(), Vec::new());
    for _ in 0..runs {
        weir.kill();
        after_kill.push(seconds(|| resume(&mut weir)));
        stops.push(seconds(|| assert!(weir.interrupt().success())));
        resume(&mut weir);
    }
    report(&format!("resumed after kill -9, {how}"), format_args!("{:.1} s", median(after_kill)));
    report(&format!("stopped after Ctrl-C, {how}"), format_args!("{:.1} s", median(stops)));
}
