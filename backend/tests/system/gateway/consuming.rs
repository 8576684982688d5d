//! One consumer instance: what it delivers, and what it commits.

use std::io::Read;

use serde_json::{Value, json};
use weir_harness::{Broker, Consumer, Raw, Weir, wait};

use super::{begin_records_call, numbers, reader, serve, status, write_numbers};

const PARTITIONS: usize = 3;
const EACH: i64 = 2000;

/// The oracle is two arrays. The buffer is small, so that fetching is always under way when a call comes.
#[test]
fn any_order_of_calls_delivers_and_commits_what_a_plain_model_does() {
    let broker = Broker::start();
    let weir = serve(&broker, "[gateway]\nconsumer_buffer = '8KB'");
    broker.create_topic("t", PARTITIONS as i32);
    (0..60).for_each(|batch| write_numbers(&weir, "t", PARTITIONS as i64, batch * 100..(batch + 1) * 100));
    let all = json!({ "partitions": Vec::from_iter((0..PARTITIONS).map(|partition| json!({ "topic": "t", "partition": partition }))) });
    for seed in 0..4 {
        let (mut dice, group, auto_commits) =
            (fastrand::Rng::with_seed(seed), format!("g{seed}"), seed % 2 == 0);
        let open = || {
            let settings = json!({ "format": "json", "auto.offset.reset": "earliest", "auto.commit.enable": auto_commits });
            let instance = Consumer::create(&weir, &group, settings);
            if seed < 2 {
                instance.subscribe(&["t"])
            } else {
                instance.tell("/assignments", all.clone())
            };
            instance
        };
        let (mut instance, mut next, mut committed) = (open(), [0; PARTITIONS], [0; PARTITIONS]);
        for step in 0..120 {
            let (partition, offset) = (dice.usize(..PARTITIONS), dice.i64(0..EACH - 500));
            match dice.u8(..20) {
                0..12 => {
                    let most = dice.usize(5..300);
                    let records = instance.records(&format!("max_bytes={most}"));
                    assert!(
                        records.iter().map(|record| record.value.to_string().len()).sum::<usize>() < most
                    );
                    for record in records {
                        let next = &mut next[record.partition as usize];
                        assert_eq!(
                            (record.offset, record.value),
                            (*next, json!(*next * 3 + i64::from(record.partition))),
                            "seed {seed}, step {step}"
                        );
                        *next += 1;
                    }
                }
                12..16 => {
                    instance.seek("t", partition as i32, offset);
                    next[partition] = offset;
                }
                16..19 => {
                    instance.commit();
                    committed = next;
                    let stored: Vec<_> =
                        broker.committed(&group, "t").iter().map(|&offset| offset.max(0)).collect();
                    assert_eq!(stored, committed, "seed {seed}, step {step}");
                }
                _ => {
                    instance.delete();
                    committed = if auto_commits { next } else { committed };
                    (instance, next) = (open(), committed);
                }
            }
        }
        assert!(status(&weir).totals.read > 500 * (seed + 1));
    }
}

#[test]
fn an_instance_loses_nothing_and_hides_nothing() {
    let broker = Broker::start();
    let weir = serve(&broker, "");
    a_reply_that_is_not_taken_comes_again(&broker, &weir);
    a_record_in_the_way_is_named_and_can_be_stepped_over(&broker, &weir);
    latest_is_the_end_at_the_subscription(&broker, &weir);
    seeking_by_time_and_reading_transactions(&broker, &weir);
    a_call_waits_only_for_what_it_was_told_to(&broker, &weir);

    // An idle instance commits and ends, and so does every instance when Weir stops.
    for (group, config) in [("expires", "[gateway]\nconsumer_idle = '3s'"), ("stops", "")] {
        let mut weir = serve(&broker, config);
        let instance = Consumer::create(&weir, group, json!({ "auto.offset.reset": "earliest" }));
        assert_eq!(instance.subscribe(&["later"]).records("max_bytes=3").len(), 2);
        if config.is_empty() {
            weir.interrupt();
        } else {
            wait("the instance to expire", || status(&weir).consumer_count == 0);
            assert_eq!(instance.poll("").code(), (404, 40403));
        }
        wait("the member to leave", || broker.groups().contains(&(group.into(), vec![])));
        assert_eq!(broker.committed(group, "later"), [2]);
    }
}

fn a_reply_that_is_not_taken_comes_again(broker: &Broker, weir: &Weir) {
    broker.create_topic_with("large", 1, &[("max.message.bytes", "50000000")]);
    let instance =
        Consumer::create(weir, "large", json!({ "format": "json", "consumer.request.timeout.ms": 60_000 }));
    instance.subscribe(&["large"]);
    // Far more than the sockets between the two can hold.
    let large =
        Raw { value: Some(format!("\"{}\"", "x".repeat(30 << 20)).into()), timestamp: 1, ..Raw::default() };
    broker.sender("large", &[("message.max.bytes", "50000000")]).raw([&large]);
    begin_records_call(weir, &instance).read_exact(&mut [0; 1000]).unwrap();
    instance.commit();
    assert_eq!(broker.committed("large", "large"), [0]);
    // Nor does a call that takes no body deliver anything.
    assert_eq!(
        weir.try_request(
            "HEAD",
            &format!("{}/records", instance.path),
            &[("accept", "application/json")],
            ""
        )
        .unwrap()
        .status,
        200
    );
    assert_eq!(instance.poll("max_bytes=100").code(), (413, 413));
    instance.delete();
    assert_eq!(broker.committed("large", "large"), [0]);
}

fn a_record_in_the_way_is_named_and_can_be_stepped_over(broker: &Broker, weir: &Weir) {
    broker.create_topic("mixed", 1);
    let sender = broker.sender("mixed", &[]);
    for value in [Some("1"), Some("not json"), Some(""), Some("123456"), Some("null"), None] {
        sender.raw([&Raw { value: value.map(Vec::from), timestamp: 1, ..Raw::default() }]);
    }
    let instance = reader(weir, "mixed");
    assert_eq!(numbers(&instance.subscribe(&["mixed"]).records("")), [1]);
    for (offset, query, code) in
        [(1, "", (408, 40801)), (2, "", (408, 40801)), (3, "max_bytes=6", (413, 413))]
    {
        for reply in [instance.poll(query), instance.poll(query)] {
            let body: Value = serde_json::from_str(&reply.text).unwrap();
            assert_eq!(
                (reply.code(), &body["topic"], &body["offset"]),
                (code, &json!("mixed"), &json!(offset))
            );
        }
        instance.commit();
        assert_eq!(broker.committed("mixed", "mixed"), [offset]);
        instance.seek("mixed", 0, offset + 1);
    }
    assert_eq!(
        Vec::from_iter(instance.at_least(2).into_iter().map(|record| record.value)),
        [Value::Null, Value::Null]
    );
    let binary = Consumer::create(weir, "binary", json!({ "auto.offset.reset": "EARLIEST" }));
    let values: Vec<_> =
        binary.subscribe(&["mixed"]).at_least(6).into_iter().map(|record| record.value).collect();
    assert_eq!([&values[2], &values[4], &values[5]], [&json!(""), &json!("bnVsbA=="), &Value::Null]);
}

fn latest_is_the_end_at_the_subscription(broker: &Broker, weir: &Weir) {
    broker.create_topic("late-1", 2);
    write_numbers(weir, "late-1", 2, 0..10);
    let [listed, matching] =
        ["listed", "matching"].map(|group| Consumer::create(weir, group, json!({ "format": "json" })));
    listed.subscribe(&["late-1", "later"]);
    matching.tell("/subscription", json!({ "topic_pattern": r"late(-\d+|r)" }));
    write_numbers(weir, "late-1", 2, 10..11);
    for instance in [&listed, &matching] {
        assert_eq!(numbers(&instance.records("")), [10]);
    }
    // The partition that has given nothing has its place too, so a successor would miss nothing there.
    wait("the automatic commit", || broker.committed("listed", "late-1") == [6, 5]);
    write_numbers(weir, "later", 1, 0..3);
    for instance in [&listed, &matching] {
        assert_eq!(numbers(&instance.at_least(3)), [0, 1, 2]);
    }
    assert_eq!(
        matching.call("GET", "/subscription", Value::Null).ok::<Value>(),
        json!({ "topics": ["late-1", "later"] })
    );
    // The automatic commit leaves alone what the client has committed, until more is delivered.
    listed
        .call("POST", "/offsets", json!({ "offsets": [{ "topic": "later", "partition": 0, "offset": 0 }] }))
        .ok::<Value>();
    listed.delete();
    assert_eq!(broker.committed("listed", "later"), [1]);
    assert_eq!(matching.call("DELETE", "/subscription", json!({})).status, 204);
    assert_eq!((matching.partitions(), broker.committed("matching", "later")), (0, vec![3]));
}

fn seeking_by_time_and_reading_transactions(broker: &Broker, weir: &Weir) {
    broker.create_topic("timed", 1);
    weir.produce(
        "timed",
        (0..3).map(|number| json!({ "value": number, "timestamp": 1000 * (number + 1) })).collect(),
    )
    .ok::<Value>();
    let (aborted, kept) = (broker.transaction("timed"), broker.transaction("timed"));
    aborted.raw([&Raw { value: Some("3".into()), timestamp: 4000, ..Raw::default() }]).abort();
    kept.raw([&Raw { value: Some("4".into()), timestamp: 5000, ..Raw::default() }]).commit();
    broker.read("timed");

    let instance = reader(weir, "timed");
    let seek = |time: &str| {
        instance.tell("/positions", json!({ "timestamps": [{ "topic": "timed", "timestamp": time }] }))
    };
    instance.subscribe(&["timed"]);
    assert_eq!(numbers(&seek("1970-01-01T00:00:01.5Z").at_least(3)), [1, 2, 4]);
    wait("the position to pass the last marker", || {
        assert_eq!(instance.records("timeout=10"), []);
        instance.commit();
        broker.committed("timed", "timed") == broker.ends("timed")
    });
    let first: Value = instance.seek("timed", 0, 0).poll("include=timestamp&max_bytes=2").ok();
    assert_eq!(
        first,
        json!([{ "topic": "timed", "key": null, "value": 0, "partition": 0, "offset": 0, "timestamp": 1000 }])
    );
    assert_eq!(seek("2999-01-01T00:00:00Z").records("timeout=100"), []);
    instance
        .seek("timed", 0, 0)
        .tell("/positions/end", json!({ "partitions": [{ "topic": "timed", "partition": 0 }] }));
    write_numbers(weir, "timed", 1, 5..6);
    assert_eq!(numbers(&instance.at_least(1)), [5]);

    let note = json!({ "offsets": [{ "topic": "timed", "partition": 0, "offset": "1", "metadata": "é" }] });
    instance.call("POST", "/offsets", note).ok::<Value>();
    let asked = json!({ "partitions": [{ "topic": "timed", "partition": 0 }, { "topic": "missing", "partition": 0 }] });
    assert_eq!(
        instance.call("GET", "/offsets", asked).text,
        r#"{"offsets":[{"topic":"timed","partition":0,"offset":2,"metadata":"é"}]}"#
    );
    // On a topic without markers, which carry the wall time and which some brokers find by it.
    broker.create_topic("aged", 1);
    weir.produce("aged", json!([{ "value": 4, "timestamp": 1000 }, { "value": 5 }])).ok::<Value>();
    let recent =
        Consumer::create(weir, "recent", json!({ "format": "json", "auto.offset.reset": "by_duration:P1D" }));
    assert_eq!(numbers(&recent.subscribe(&["aged"]).records("")), [5]);
}

/// Each would outlast the test's patience if it waited out its time-out.
fn a_call_waits_only_for_what_it_was_told_to(broker: &Broker, weir: &Weir) {
    broker.create_topic("slow", 1);
    let settings = |least| json!({ "format": "json", "requestWaitMs": 3_000_000, "fetch.min.bytes": least });
    let (eager, thrifty) =
        (Consumer::create(weir, "eager", settings(-1)), Consumer::create(weir, "thrifty", settings(2)));
    std::thread::scope(|scope| {
        let [eager_call, thrifty_call] = [&eager, &thrifty].map(|instance| {
            instance.subscribe(&["slow"]);
            scope.spawn(|| numbers(&instance.records("")))
        });
        wait("the group", || thrifty.partitions() == 1);
        write_numbers(weir, "slow", 1, 0..1);
        assert_eq!(eager_call.join().unwrap(), [0]);
        // The instance answers other calls meanwhile, and what it has gathered is not delivered yet.
        thrifty.commit();
        assert!(broker.committed("thrifty", "slow")[0] <= 0);
        write_numbers(weir, "slow", 1, 1..3);
        assert_eq!(thrifty_call.join().unwrap(), [0, 1, 2]);
    });
}
