//! How closely a copy keeps its rate and a group's lag, as a reader of the target sees them.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use weir::kafka::{Event, Reader};
use weir::orders::TOPIC;
use weir::record::{Offset, Partition};
use weir_harness::{Broker, Weir};

use crate::backlog::DENSE;
use crate::{quantile, report, seconds};

const WATCH_SECONDS: i64 = 20;
const MAX_LAG: i64 = 20_000;

pub fn measure() {
    println!("pace: {WATCH_SECONDS} s at each rate, by the time at which each record was sent");
    let broker = Broker::start();
    DENSE.load(&broker, 0.3);
    let mut weir = crate::weir(&format!("serve --brokers {}", broker.address), "").started();
    for rate in [1, 30, 1000, 100_000] {
        let target = format!("at-{rate}");
        weir.completed(copy(&broker, &target, json!({ "rate": rate, "maxRecords": rate * WATCH_SECONDS })));
        let mut times: Vec<_> = broker.read_raw(&target).iter().map(|record| record.timestamp).collect();
        times.sort_unstable();
        let kept = (times.len() - 1) as f64 * 1000.0 / (times[times.len() - 1] - times[0]) as f64;
        // A little short of a second, so that at one a second the next record is not counted too.
        let opening = times.partition_point(|time| time - times[0] < 980) as f64;
        let off = |count: f64| 100.0 * (count / rate as f64 - 1.0);
        report(
            &format!("{rate} a second"),
            format_args!("off by {:+.1}%, and by {:+.0}% in the first second", off(kept), off(opening)),
        );
    }
    yielding(&broker, &weir);

    let replay = weir.launch(copy(&broker, "killed", json!({ "rate": 1000 })));
    let moves_on = |weir: &Weir| {
        // The first step may be what the dead process had committed.
        for _ in 0..2 {
            let reached = weir.replay(&replay).processed_records;
            weir.await_replay(&replay, "progress", |now| now.processed_records > reached);
        }
    };
    moves_on(&weir);
    weir.kill();
    report("going on after kill -9", format_args!("{:.1} s", seconds(|| moves_on(&weir.started()))));
}

fn copy(broker: &Broker, target: &str, mut request: Value) -> Value {
    broker.create_topic(target, 16);
    request["topic"] = TOPIC.into();
    request["target"] = json!({ "kind": "topic", "topic": target, "timestamps": "renew" });
    request
}

/// A consumer that commits twice a second, first slow and then fast.
fn yielding(broker: &Broker, weir: &Weir) {
    let replay =
        weir.launch(copy(broker, "yielded", json!({ "yieldTo": { "group": "slow", "maxLag": MAX_LAG } })));
    let from: Vec<_> = (0..16).map(|partition| (Partition(partition), Offset(0))).collect();
    let (mut reader, mut next) = (Reader::open(&broker.kafka, "slow", "yielded", &from).unwrap(), [0; 16]);
    for speed in [2000, 20_000] {
        let (mut lags, started, sent) = (Vec::new(), Instant::now(), weir.replay(&replay).processed_records);
        for tick in 1..=20 {
            std::thread::sleep((Duration::from_millis(500) * tick).saturating_sub(started.elapsed()));
            lags.push((broker.ends("yielded").iter().sum::<i64>() - next.iter().sum::<i64>()) as f64);
            for event in reader.read(speed / 2, Duration::ZERO).events() {
                if let Event::Record(message) = event.unwrap() {
                    next[message.record.partition.0 as usize] = message.record.offset.0 + 1;
                }
            }
            broker.commit("slow", "yielded", &next);
        }
        let [usual, most] =
            [0.5, 1.0].map(|share| 100.0 * quantile(lags.iter().copied(), share) / MAX_LAG as f64);
        let sent = weir.replay(&replay).processed_records - sent;
        report(
            &format!("yielding to a group that reads {speed} a second"),
            format_args!("lag {usual:.0}% of its bound, at most {most:.0}%; {sent} sent in 10 s"),
        );
    }
    weir.order(&replay, "cancel").ok::<Value>();
}
