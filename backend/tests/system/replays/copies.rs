//! A topic as the target: exactly once, and byte for byte.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};
use weir::kafka::{HeaderList, Load, Outgoing, Writer};
use weir::record::Header;
use weir_harness::{Broker, Raw};
use weir_shared::replay::{Partitioning, ReplayState};

use super::{MILLIS_IN_2019, assert_same, payment, payments, serve, to_topic, with};

fn noise(seed: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

/// Every part is now and then null, empty or binary.
fn oddity(n: i64, partitions: i32) -> Raw {
    let mut dice = fastrand::Rng::with_seed(n as u64);
    let mut part =
        || [None, Some(Vec::new()), Some(b"null".into()), Some(noise(n as u64, 9))][dice.usize(..4)].clone();
    let headers = ["trace", "", "trace", "é"]
        .into_iter()
        .take(n as usize % 5)
        .map(|name| (name.into(), part()))
        .collect();
    Raw {
        headers,
        key: part(),
        value: part(),
        timestamp: MILLIS_IN_2019 - n % 1000,
        ..payment(n, partitions)
    }
}

#[test]
fn a_million_records_arrive_once_however_often_the_copy_is_killed() {
    let broker = Broker::start();
    ["source", "copy"].into_iter().for_each(|topic| broker.create_topic(topic, 8));
    let mut records: Vec<_> =
        (0..1_000_000).map(|n| if n % 50 == 0 { oddity(n / 50, 8) } else { payment(n, 8) }).collect();
    broker.sender("source", &[("linger.ms", "50")]).raw(&records);
    records.sort_by_key(|record| record.partition);
    broker.commit("billing", "source", &[5; 8]);

    let (mut weir, mut dice) = (serve(&broker, ""), fastrand::Rng::with_seed(1));
    let copy = weir.launch(json!({ "topic": "source", "rate": 100_000, "target": to_topic("copy") }));
    for kill in 0..8 {
        let reached = weir.replay(&copy).processed_records;
        weir.await_replay(&copy, "progress", |now| now.processed_records > reached || now.is_settled());
        // Anywhere in a transaction, or between its commit and the database's.
        std::thread::sleep(Duration::from_millis(dice.u64(..260)));
        weir.kill();
        weir = weir.started();
        if kill == 4 {
            // The rest at full speed, which reads in another order.
            weir.patch(&format!("/api/replays/{}", copy.number), json!({ "rate": null })).ok::<Value>();
        }
    }
    let done = weir.finished(&copy);
    assert_eq!(
        (done.status, done.processed_records, done.partitioning),
        (ReplayState::Completed, 1_000_000, Some(Partitioning::Same))
    );
    assert_same(&broker.read_raw("copy"), &records);
    assert!(broker.ends("copy").iter().sum::<i64>() > 1_001_000, "no kill has hit an open transaction");
    assert_eq!((broker.committed("billing", "source"), broker.groups().len()), (vec![5; 8], 1));
}

#[test]
fn every_codec_and_every_kind_of_bytes_is_copied_unchanged() {
    let broker = Broker::start();
    ["source", "copy", "wider", "names", "names-copy"]
        .into_iter()
        .zip([2, 2, 100, 1, 1])
        .for_each(|(topic, count)| broker.create_topic(topic, count));
    for (codec, first) in ["none", "gzip", "snappy", "lz4", "zstd"].into_iter().zip((0..).step_by(200)) {
        let records: Vec<_> = (first..first + 200).map(|n| oddity(n, 2)).collect();
        broker.sender("source", &[("compression.type", codec)]).raw(&records);
    }
    // Java's own test of murmur2 has these keys, and gives them these hashes.
    let hashes = [
        ("21", -973_932_308),
        ("foobar", -790_332_482),
        ("a-little-bit-long-string", -985_981_536),
        ("abc", 479_470_107),
    ];
    broker.sender("source", &[]).raw(&hashes.map(|(key, _)| Raw {
        key: Some(key.into()),
        timestamp: -1,
        ..payment(0, 2)
    }));
    let (weir, source) = (serve(&broker, ""), broker.read_raw("source"));
    weir.completed(json!({ "topic": "source", "target": to_topic("copy") }));
    assert_same(&broker.read_raw("copy"), &source);

    let target = with(&to_topic("wider"), json!({ "timestamps": "renew", "provenance": true }));
    let done = weir.completed(json!({ "topic": "source", "target": target }));
    assert_eq!(done.partitioning, Some(Partitioning::Murmur2));
    let (mut seen, mut homes, mut newest) = (Vec::new(), BTreeMap::new(), BTreeMap::new());
    for mut record in broker.read_raw("wider") {
        let added = record.headers.split_off(record.headers.len() - 4);
        let text = |name: &str| {
            String::from_utf8(added.iter().find(|header| header.0 == name).unwrap().1.clone().unwrap())
                .unwrap()
        };
        assert_eq!(
            (text("weir-replay"), text("weir-source-topic")),
            (done.replay_group_id.clone(), "source".into())
        );
        assert!(record.timestamp >= done.started_at.as_millisecond());
        let (partition, offset) =
            (text("weir-source-partition").parse().unwrap(), text("weir-source-offset").parse().unwrap());
        assert!(
            newest.insert((partition, record.key.clone()), offset) < Some(offset),
            "a key's order has changed"
        );
        if let Some(key) = &record.key {
            assert_eq!(*homes.entry(key.clone()).or_insert(record.partition), record.partition);
        }
        seen.push(Raw { partition, offset, timestamp: 0, ..record });
    }
    seen.sort();
    assert!(seen.into_iter().eq(source.into_iter().map(|record| Raw { timestamp: 0, ..record })));
    for (key, hash) in hashes {
        assert_eq!(homes[key.as_bytes()], (hash & i32::MAX) % 100, "{key}");
    }

    // rdkafka's own types cannot hold such a name, so it is looked for in the broker's file.
    let (name, mut headers) = (b"not\xff\xfeutf-8\0nor a C string", HeaderList::default());
    headers.push(Header { name, value: Some(b"!") });
    let mut writer = Writer::open(&broker.kafka, "names", Load::Own).unwrap();
    writer
        .send(Outgoing { topic: "names", headers, ..Outgoing::default() })
        .and_then(|()| writer.commit())
        .unwrap();
    weir.completed(
        json!({ "topic": "names", "filter": "size(headers) == 1", "target": to_topic("names-copy") }),
    );
    let written = std::fs::read(broker.first_segment("names-copy", 0)).unwrap();
    assert!(written.windows(name.len()).any(|bytes| bytes == name));
}

#[test]
fn a_record_at_the_size_limit_is_copied_and_one_that_the_target_cannot_take_is_listed() {
    const LIMIT: usize = 3_000_000;
    let broker = Broker::start();
    let sized = |topic, limit: usize| {
        broker.create_topic_with(
            topic,
            1,
            &[("max.message.bytes", &limit.to_string()), ("retention.ms", "-1")],
        )
    };
    [("source", LIMIT), ("copy", LIMIT), ("smaller", LIMIT - 1), ("tiny", 2000)]
        .into_iter()
        .for_each(|(topic, limit)| sized(topic, limit));
    // A batch of this one record has 61 bytes of its own, 4 of length, 3 of deltas, 1 for no key, 4 and the value, 1 for no headers.
    let largest = Raw { key: None, value: Some(noise(1, LIMIT - 74)), ..payment(0, 1) };
    let packed = Raw { value: Some(vec![b'a'; 2 * LIMIT]), ..payment(0, 1) };
    let small: Vec<_> = (0..300).map(|n| payment(n, 1)).collect();
    broker.sender("source", &[("message.max.bytes", "9000000")]).raw(&small).raw([&largest]).raw(&small);
    broker
        .sender("source", &[("message.max.bytes", "9000000"), ("compression.type", "gzip")])
        .raw([&packed])
        .raw([&largest]);
    let (weir, source) = (serve(&broker, ""), broker.read_raw("source"));
    assert_eq!(source.len(), 603);
    weir.completed(json!({ "topic": "source", "target": to_topic("copy") }));
    assert_same(&broker.read_raw("copy"), &source);

    for target in ["smaller", "tiny"] {
        let request = json!({ "topic": "source", "target": to_topic(target) });
        assert!(weir.preview(&request).warnings[0].contains("less than the source's 3000000"));
        let failed = weir.finished(&weir.launch(request));
        assert_eq!(
            (failed.status, failed.processed_records, failed.refused_records),
            (ReplayState::Failed, 601, 2)
        );
        let failures = weir.failures(&failed);
        assert!(
            failures.iter().map(|failure| failure.offset).eq([300, 602])
                && failures[0].reason.contains("takes 3000000 bytes"),
            "{failures:?}"
        );
        assert_same(&broker.read_raw(target), source.iter().filter(|record| record.key.is_some()));
    }

    // Once the limit is raised, a retry sends those two and no others.
    let failed = weir.get("/api/replays/3").ok();
    broker.set_topic_config("tiny", &[("max.message.bytes", "3000000"), ("retention.ms", "-1")]);
    let done = weir.finished(&weir.order(&failed, "retry").ok());
    assert_eq!((done.status, done.processed_records, done.refused_records), (ReplayState::Completed, 603, 0));
    assert_same(&broker.read_raw("tiny")[601..], [&largest, &largest]);
    assert_eq!((weir.failures(&done), weir.order(&done, "retry").problem().0), (Vec::new(), 409));
}

#[test]
fn a_preview_names_every_group_and_setting_and_changes_nothing() {
    let broker = Broker::start();
    let source = payments(&broker, "pay", 2, 600);
    broker.sender("pay", &[]).raw(&[Raw { key: None, ..payment(0, 2) }]);
    broker.create_topic_with("brief", 2, &[("retention.ms", "3600000")]);
    broker.create_topic_with(
        "stamped",
        3,
        &[("message.timestamp.type", "LogAppendTime"), ("cleanup.policy", "compact")],
    );
    broker.create_topic_with(
        "strict",
        2,
        &[("message.timestamp.before.max.ms", "60000"), ("retention.ms", "-1")],
    );
    broker.commit("stopped", "brief", &[0]);
    broker.commit("elsewhere", "pay", &[1, 1]);
    let _members = (broker.member("new", "brief"), broker.member("reads-the-source", "pay"));
    let (weir, topics) = (serve(&broker, "--read-only"), broker.topics());
    let preview = |target: Value| {
        weir.preview(
            &json!({ "topic": "pay", "filter": "value.status == 'failed'", "rate": 10, "target": target }),
        )
    };

    let brief = preview(to_topic("brief"));
    assert_eq!((brief.total_offsets, brief.records, brief.exact, brief.seconds), (601, 201, true, 20.1));
    let groups: Vec<_> =
        brief.groups.iter().map(|group| (group.group.as_str(), group.members, group.lag)).collect();
    assert_eq!(groups, [("new", 1, None), ("stopped", 0, Some(0))]);
    assert!(
        brief.warnings.len() == 1 && brief.warnings[0].starts_with("brief has retention.ms=3600000 (1 h)"),
        "{:?}",
        brief.warnings
    );
    for sample in &brief.samples {
        let record = source
            .iter()
            .find(|record| (record.partition, record.offset) == (sample.partition, sample.offset))
            .unwrap();
        assert_eq!(sample.value.as_ref().map(|value| value.to_string().into_bytes()), record.value);
    }
    assert_eq!(preview(with(&to_topic("brief"), json!({ "timestamps": "renew" }))).warnings, [""; 0]);

    let stamped = preview(to_topic("stamped"));
    assert!(
        stamped.warnings[0].contains("LogAppendTime") && stamped.warnings[1].contains("is compacted"),
        "{:?}",
        stamped.warnings
    );
    assert_eq!((stamped.destinations[0].partitioning, stamped.refused_records), (Partitioning::Murmur2, 1));
    let strict = preview(to_topic("strict"));
    assert!(strict.refused_records == 201 && strict.failures[0].reason.contains("renew the timestamps"));

    assert_eq!(
        weir.post_json("/api/replays", &json!({ "topic": "pay", "target": to_topic("brief") })).problem().0,
        403
    );
    assert_eq!((broker.topics(), broker.groups().len(), broker.ends("brief")), (topics, 4, vec![0, 0]));
}
