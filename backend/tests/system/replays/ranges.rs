//! Which records a replay takes, against a naive pass over the topic.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use weir_harness::{Broker, Raw};
use weir_shared::replay::{FailureKind, Replay, ReplayState};

use super::{MILLIS_IN_2019, assert_refused, assert_same, payment, payments, serve, to_topic, with};

const PARTITIONS: i32 = 3;

fn time(millis: i64) -> Value {
    json!({ "time": jiff::Timestamp::from_millisecond(MILLIS_IN_2019 + millis).unwrap() })
}

fn has_failed(record: &Raw) -> bool {
    record.value.as_ref().is_some_and(|value| value.ends_with(br#""failed"}"#))
}

/// Timestamps jump back and forth, and committed, aborted and plain stretches take turns. It ends in a marker.
fn rough_topic(broker: &Broker, dice: &mut fastrand::Rng) -> Vec<Raw> {
    broker.create_topic("rough", PARTITIONS);
    for stretch in 0..8 {
        let record = |n| Raw { timestamp: MILLIS_IN_2019 + n + dice.i64(0..400), ..payment(n, PARTITIONS) };
        let records: Vec<_> = (stretch * 100..stretch * 100 + 100).map(record).collect();
        match stretch % 3 {
            0 => _ = broker.sender("rough", &[]).raw(&records),
            1 => broker.transaction("rough").raw(&records).commit(),
            _ => broker.transaction("rough").raw(&records).abort(),
        }
    }
    broker.read_raw("rough")
}

#[test]
fn any_range_and_any_chain_of_continuations_delivers_exactly_its_records() {
    let (broker, mut dice) = (Broker::start(), fastrand::Rng::with_seed(4));
    let all = rough_topic(&broker, &mut dice);
    let (weir, ends) = (serve(&broker, ""), broker.ends("rough"));
    for case in 0..12 {
        let (target, group) = (format!("out{case}"), format!("group{case}"));
        broker.create_topic(&target, PARTITIONS);
        let (since, until) = (dice.i64(0..500), dice.i64(500..1300));
        let (lows, highs): (Vec<_>, Vec<_>) =
            ends.iter().map(|&end| (dice.i64(0..end / 2), dice.i64(end / 2..=end))).unzip();
        let offsets = |offsets: &[i64]| json!({ "offsets": BTreeMap::from_iter(offsets.iter().enumerate()) });
        broker.commit(&group, "rough", if case % 2 == 0 { &lows } else { &highs });

        let (from, to, filters, skipped) = (case % 4, dice.u8(0..3), dice.bool(), dice.i32(0..=PARTITIONS));
        let request = json!({
            "topic": "rough",
            "partitions": Vec::from_iter((0..PARTITIONS).filter(|&partition| partition != skipped)),
            "from": ([offsets(&lows), time(since), json!({ "group": group }), Value::Null][from]),
            "to": ([Value::Null, time(until), if case % 2 == 0 { offsets(&highs) } else { json!({ "group": group }) }][to as usize]),
            "filter": filters.then_some("value.status == 'failed'"),
            "target": to_topic(&target),
        });
        let is_wanted = |record: &&Raw| {
            let (at, millis) = (record.partition as usize, record.timestamp - MILLIS_IN_2019);
            [record.offset >= lows[at], millis >= since, record.offset >= lows[at], true][from]
                && [true, millis < until, record.offset < highs[at]][to as usize]
                && (!filters || has_failed(record))
                && record.partition != skipped
        };
        let mut expected: Vec<_> = all.iter().filter(is_wanted).cloned().collect();
        let preview = weir.preview(&request);
        assert_eq!((preview.records, preview.exact), (expected.len() as u64, true), "{request}");

        // A few records, then up to a time, then a few more, then the rest.
        let after =
            |earlier: &Replay| with(&request, json!({ "from": { "replay": earlier.replay_group_id } }));
        let first =
            weir.completed(with(&request, json!({ "maxRecords": 10, "rate": dice.bool().then_some(5000) })));
        assert_eq!(first.processed_records, expected.len().min(10) as u64);
        let in_time = to < 2;
        let second = weir
            .completed(with(&after(&first), if in_time { json!({ "to": time(500) }) } else { json!({}) }));
        let third = weir.completed(with(&after(&second), json!({ "maxRecords": 7 })));
        weir.completed(after(&third));
        let mut found = broker.read_raw(&target);
        if in_time {
            // What was passed over comes later, and so out of order.
            [&mut found, &mut expected]
                .into_iter()
                .for_each(|records| records.sort_by_key(|record| (record.partition, record.value.clone())));
        }
        assert_same(&found, &expected);
        assert_eq!(broker.committed(&group, "rough"), if case % 2 == 0 { lows } else { highs });
    }
    assert!(broker.groups().iter().all(|(group, _)| group.starts_with("group")), "{:?}", broker.groups());

    let count = json!({ "topic": "rough", "target": { "kind": "count" } });
    for from in [time(1_000_000), json!({ "offsets": { "0": ends[0], "1": ends[1], "2": ends[2] } })] {
        assert_eq!(weir.completed(with(&count, json!({ "from": from }))).processed_records, 0);
    }
    assert_eq!(
        weir.completed(with(&count, json!({ "from": { "time": "1960-01-01" } }))).processed_records,
        600
    );

    // What is new counts as new however old its timestamp, and a start beyond an open transaction waits aloud.
    let recent = weir.completed(with(&count, json!({ "from": time(500) })));
    let open = broker.transaction("rough");
    open.raw(&[payment(0, PARTITIONS)]);
    broker.sender("rough", &[]).raw(&[payment(3, PARTITIONS), payment(6, PARTITIONS)]);
    let beyond =
        weir.launch(with(&count, json!({ "partitions": [0], "from": { "offsets": { "0": ends[0] + 2 } } })));
    weir.await_waiting(&beyond, &format!("an open transaction in rough, partition 0, at offset {}", ends[0]));
    open.commit();
    assert_eq!(weir.finished(&beyond).processed_records, 1);
    assert_eq!(
        weir.completed(with(&count, json!({ "from": { "replay": recent.replay_group_id } })))
            .processed_records,
        3
    );
}

#[test]
fn a_bad_request_is_refused_by_its_field_and_changes_nothing() {
    let broker = Broker::start();
    payments(&broker, "pay", 2, 20);
    broker.delete_records("pay", 1, 4);
    let (weir, topics) = (serve(&broker, ""), broker.topics());
    let count = json!({ "topic": "pay", "target": { "kind": "count" } });
    let cases = [
        (json!({ "topic": "nowhere" }), "topic: the topic nowhere does not exist"),
        (json!({ "topic": "a b" }), "topic: `a b` is no topic name"),
        (json!({ "topic": null }), "topic: name the topic"),
        (json!({ "partitions": [2] }), "partitions: pay has partitions 0 to 1"),
        (json!({ "partitions": [] }), "partitions: name at least one"),
        (
            json!({ "from": { "time": "03/04/2027 10:00" } }),
            "from.time: `03/04/2027 10:00` does not start with the year",
        ),
        (json!({ "from": { "time": "2027-01-02" }, "to": { "time": "2027-01-01" } }), "to: it is before"),
        (json!({ "from": { "offsets": { "0": 3 } } }), "from.offsets: there is none for partition 1"),
        (
            json!({ "from": { "offsets": { "0": 0, "1": 1 } } }),
            "from: pay no longer holds offsets 1 to 3 of partition 1",
        ),
        (json!({ "to": { "offsets": { "0": 11, "1": 5 } } }), "to.offsets: partition 0 ends at offset 10"),
        (json!({ "from": { "group": "nobody" } }), "from.group: the group nobody has no offsets in pay"),
        (json!({ "from": { "replay": "77" } }), "from.replay: there is no replay 77"),
        (json!({ "from": { "tiem": "now" } }), "from: unknown variant `tiem`"),
        (json!({ "filter": "value.status = 'failed'" }), "filter: line 1, column 14"),
        (json!({ "rate": 0 }), "rate: "),
        (json!({ "maxRecords": -1 }), "maxRecords: "),
        (json!({ "maxRecords": u64::MAX }), "maxRecords: "),
        (json!({ "max_record": 5 }), "max_record: unknown field"),
        (json!({ "yieldTo": { "group": " ", "maxLag": 5 } }), "yieldTo.group: "),
        (json!({ "target": { "kind": "count", "topic": "pay" } }), "target: unknown field `topic`"),
        (json!({ "target": to_topic("missing") }), "target.topic: the topic missing does not exist"),
        (json!({ "target": to_topic("pay") }), "target.topic: pay is the source"),
        (json!({ "target": to_topic("__consumer_offsets") }), "target.topic: "),
        (json!({ "target": { "kind": "orders" } }), "target.kind: the order scenario is off"),
        (
            json!({ "target": { "kind": "audit", "pipeline": "none" } }),
            "target.pipeline: there is no pipeline none",
        ),
    ];
    for (more, start) in cases {
        assert_refused(&weir, &with(&count, more), 400, start);
    }
    assert_eq!(weir.post_json("/api/replays?dryRun=true", &count).problem().0, 400);
    assert_eq!(weir.get("/api/replays/1").problem().0, 404);
    assert_eq!(weir.completed(count).processed_records, 16);
    // Asking about a group makes the broker set up its own topic for them.
    assert!(broker.topics().difference(&topics).all(|topic| topic == "__consumer_offsets"));
    assert_eq!(broker.groups(), []);
}

#[test]
fn records_that_the_filter_fails_on_are_counted_and_a_compacted_or_growing_topic_has_an_end() {
    let broker = Broker::start();
    broker.create_topic("latest", 1);
    let (weir, latest) = (serve(&broker, ""), broker.sender("latest", &[]));
    latest.raw(&(0..100).map(|n| payment(n, 1)).collect::<Vec<_>>());

    broker.create_topic_with("strict", 1, &[("message.timestamp.before.max.ms", "1000")]);
    let refused = weir
        .finished(&weir.launch(json!({ "topic": "latest", "maxRecords": 2, "target": to_topic("strict") })));

    let good = payments(&broker, "mixed", 1, 30);
    let odd = [None, Some(&b"not json"[..]), Some(b"{}")]
        .map(|value| Raw { value: value.map(Vec::from), ..good[0].clone() });
    let mixed = broker.sender("mixed", &[]);
    mixed.raw(&odd);
    let request =
        json!({ "topic": "mixed", "filter": "value.status == 'failed'", "target": { "kind": "count" } });
    let preview = weir.preview(&request);
    assert_eq!((preview.records, preview.unevaluable_records, preview.samples.len()), (10, 3, 10));
    let done = weir.completed(request);
    assert_eq!((done.processed_records, done.unevaluable_records, done.scanned_records), (10, 3, 33));
    for (failure, (offset, cause)) in
        weir.failures(&done).iter().zip([(30, "tombstone"), (31, "not JSON"), (32, "no field `status`")])
    {
        assert!(
            (failure.kind, failure.offset) == (FailureKind::Unevaluable, offset)
                && failure.reason.contains(cause),
            "{failure}"
        );
    }

    // Into its own source, which grows as fast as it is read.
    let own = weir.completed(
        json!({ "topic": "mixed", "rate": 50, "allowSourceTopic": true, "target": to_topic("mixed") }),
    );
    assert_eq!((own.processed_records, broker.read_raw("mixed").len()), (33, 66));

    broker.set_topic_config(
        "latest",
        &[("cleanup.policy", "compact"), ("segment.ms", "100"), ("min.cleanable.dirty.ratio", "0.0")],
    );
    let mut n = 1000;
    let compacted = weir_harness::until("compaction", || {
        n += 1000;
        latest.raw(&[payment(n, 1)]);
        Some(broker.read_raw("latest")).filter(|left| left[0].offset > 0)
    });
    // What was refused and has been compacted away since is still missing.
    broker.set_topic_config("strict", &[("retention.ms", "-1")]);
    let retried = weir.finished(&weir.order(&refused, "retry").ok());
    assert_eq!(
        (retried.status, retried.processed_records, retried.refused_records),
        (ReplayState::Failed, 0, 2)
    );
    assert_eq!(weir.failures(&retried)[0].reason, "the topic no longer holds it");
    // Both ends of this range lie in gaps.
    let in_gaps = json!({ "topic": "latest", "from": { "offsets": { "0": 0 } }, "to": { "offsets": { "0": 50 } }, "target": { "kind": "count" } });
    assert!(compacted[0].offset > 50);
    let done = weir.finished(&weir.launch(in_gaps));
    assert_eq!((done.status, done.processed_records, done.remaining_offsets), (ReplayState::Completed, 0, 0));
    let keys = weir.completed(json!({ "topic": "latest", "target": { "kind": "count" } })).processed_records;
    assert!((7..=compacted.len() as u64).contains(&keys), "{keys}");
}
