//! Weir beside Kafka Streams, on the same disordered records.

use std::process::Stdio;

use serde_json::{Value, json};
use weir_harness::{Broker, Raw, peer, until, wait};
use weir_shared::pipeline::PipelineStatus;

use crate::{IN_2019, on, weir};

const PARTITIONS: i32 = 4;
const RECORDS: i64 = 6000;
/// Long after the rest, so that each partition's record of this time closes all of their windows.
const CLOSING: i64 = IN_2019 + 86_400;

/// Each key keeps to one partition, and the partitions run minutes apart. Most times are whole seconds, so that
/// many fall exactly on a window's edge or the end of its grace; the others miss those by a millisecond.
fn disordered(dice: &mut fastrand::Rng) -> Vec<Raw> {
    let record = |shop: i32, timestamp| Raw {
        partition: shop % PARTITIONS,
        timestamp,
        key: Some(shop.to_string().into()),
        value: Some(json!({ "shop": shop }).to_string().into()),
        ..Raw::default()
    };
    let mut records = Vec::new();
    for index in 0..RECORDS {
        let shop = dice.i32(0..5 * PARTITIONS);
        let delay = if dice.u8(..3) == 0 { dice.i64(0..90) } else { 0 };
        let second = IN_2019 + index / 8 + i64::from(shop % PARTITIONS) * 170 - delay;
        records.push(record(shop, second * 1000 + [-1, 0, 0, 0, 1][dice.usize(..5)]));
    }
    records.extend((0..PARTITIONS).map(|shop| record(shop, CLOSING * 1000)));
    records
}

#[test]
fn dropping_late_records_gives_what_kafka_streams_emits() {
    let broker = Broker::start();
    broker.create_topic_with("visits", PARTITIONS, &[("retention.ms", "-1")]);
    broker.sender("visits", &[]).raw(&disordered(&mut fastrand::Rng::with_seed(11)));
    let weir = weir(&format!("serve {}", on(&broker)), "").started();

    // The second is read slowly, which must change nothing.
    for (name, window, grace, rate) in [("minutes", 60, 10, None), ("tens", 10, 0, Some(2000))] {
        let target = format!("streams-{name}");
        broker.create_topic_with(&target, 1, &[("retention.ms", "-1")]);
        let mut streams = peer("Windows", &["-XX:TieredStopAtLevel=1", "-Xmx256m"])
            .args([&broker.address, "visits", &target, &window.to_string(), &grace.to_string()])
            .arg(weir.folder.path())
            .stdin(Stdio::piped())
            .spawn()
            .unwrap();
        let definition = json!({ "name": name, "topic": "visits", "key": "shop", "late": "drop", "emit": "close",
                                 "window": format!("{window}s"), "grace": format!("{grace}s"), "rate": rate });
        weir.post_json("/api/pipelines", &definition).ok::<PipelineStatus>();

        // It commits its offsets and its results in one transaction.
        wait("Kafka Streams", || broker.committed(&target, "visits") == broker.ends("visits"));
        drop(streams.stdin.take());
        assert!(streams.wait().unwrap().success());
        let mut expected = Vec::from_iter(broker.read(&target).into_iter().map(|message| {
            let (start, shop) = message.key.split_once(' ').unwrap();
            (start.parse::<i64>().unwrap(), shop.to_owned(), message.value.parse::<u64>().unwrap())
        }));

        let published = || {
            Vec::from_iter(broker.read(&format!("{name}_keyed")).into_iter().map(|message| {
                let row: Value = serde_json::from_str(&message.value).unwrap();
                let start: jiff::Timestamp =
                    format!("{}Z", row["window_start"].as_str().unwrap()).parse().unwrap();
                (start.as_second(), row["shop"].as_str().unwrap().to_owned(), row["count"].as_u64().unwrap())
            }))
        };
        let late = weir.caught_up(name).late;
        assert!(late > 500, "only {late} of the records are late");
        let mut found = until("every other record to be in a result", || {
            // Only Weir goes on to close the closing records' own window.
            let rows = Vec::from_iter(published().into_iter().filter(|row| row.0 != CLOSING));
            (late + rows.iter().map(|row| row.2).sum::<u64>() >= RECORDS as u64).then_some(rows)
        });
        found.sort();
        expected.sort();
        assert_eq!(found, expected, "{name}");
    }
}
