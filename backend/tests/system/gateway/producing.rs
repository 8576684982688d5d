//! What is written, with and without producer controls.

use serde_json::{Value, json};
use weir_harness::{BINARY, Broker, JSON, Raw, V2, Weir, wait};

use super::{codes, serve, status};

#[test]
fn records_are_written_as_given_and_as_their_topics_controls_say() {
    let broker = Broker::start();
    let manual = include_str!("../../../../docs/producing.md")
        .split("```toml\n")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    let codecs = ["gzip", "snappy", "lz4", "zstd"];
    let compressed = codecs
        .map(|codec| format!("[[producer]]\ntopic = '{codec}'\ncompression = '{codec}'\nlinger = '1h'\n"))
        .concat();
    let mut weir = serve(&broker, &format!("{manual}{compressed}[gateway]\nurl = 'HTTPS://weir.example/x/'"));
    bytes_stay_bytes(&broker, &weir);
    one_bad_record_fails_alone(&broker, &weir);
    the_manuals_controls_hold(&broker, &weir);
    topics_may_grow_and_go(&broker, &weir);

    // A lone request does not linger. The codec is the low bits of the batch's attributes.
    for (codec, number) in codecs.into_iter().zip(1..) {
        weir.produce(codec, json!([{ "value": "x".repeat(10_000) }])).ok::<Value>();
        assert_eq!(std::fs::read(broker.first_segment(codec, 0)).unwrap()[22] & 7, number, "{codec}");
    }
    let made: Value = weir.send("POST", "/consumers/a%2Fb%20c", V2, r#"{"name":7}"#).ok();
    assert_eq!(
        made,
        json!({ "instance_id": "7", "base_uri": "https://weir.example/x/consumers/a%2Fb%20c/instances/7" })
    );

    // What was answered with 202 is written before Weir stops.
    for _ in 0..10 {
        let reply = weir.produce("clicks-1", vec![json!({ "value": 1 }); 5000].into());
        assert_eq!(
            (reply.status, &reply.offsets()[0]),
            (202, &json!({ "partition": 0, "offset": null, "error_code": null, "error": null }))
        );
    }
    assert!(weir.interrupt().success());
    assert_eq!(broker.ends("clicks-1"), [50_000]);
}

fn bytes_stay_bytes(broker: &Broker, weir: &Weir) {
    broker.create_topic("plain", 3);
    let as_saved = "\u{feff}{\r\n \"records\": [{}, {\"key\": \"\", \"value\": \"null\"},\r\n {\"value\": {\"n\": 0.10}, \"partition\": 1.0}]\r\n}\r\n";
    let reply = weir.send("POST", "/topics/plain/partitions/2/", "Application/JSON; charset=UTF-8", as_saved);
    assert_eq!(Vec::from_iter(reply.offsets().iter().map(|entry| entry["partition"].clone())), [2, 2, 1]);
    let headers =
        json!([{ "name": "a", "value": "/w" }, { "key": "a", "value": null }, { "name": "", "value": "" }]);
    let binary =
        json!({ "records": [{ "key": "", "value": "AP8", "headers": headers }], "value_schema_id": 1 });
    weir.send("POST", "/topics/plain/partitions/0", BINARY, &binary.to_string()).ok::<Value>();
    let bytes = |text: &[u8]| Some(text.to_vec());
    let written: Vec<_> = broker
        .read_raw("plain")
        .into_iter()
        .map(|Raw { key, value, headers, .. }| (key, value, headers))
        .collect();
    let headers = vec![("a".into(), bytes(b"\xff")), ("a".into(), None), (String::new(), bytes(b""))];
    assert_eq!(
        written,
        [
            (bytes(b""), bytes(b"\0\xff"), headers),
            (None, bytes(br#"{"n":0.10}"#), vec![]),
            (None, None, vec![]),
            (bytes(br#""""#), bytes(br#""null""#), vec![])
        ]
    );

    let before = broker.ends("plain");
    weir.produce("plain", vec![json!({ "value": "x".repeat(1000) }); 100].into()).ok::<Value>();
    assert!(
        broker.ends("plain").iter().zip(before).all(|(after, before)| after - before > 20),
        "keyless records are spread"
    );
}

/// The broker would refuse each whole batch.
fn one_bad_record_fails_alone(broker: &Broker, weir: &Weir) {
    // The last is the default only since Kafka 4.
    let limits = [
        ("cleanup.policy", "compact"),
        ("max.message.bytes", "5000"),
        ("message.timestamp.after.max.ms", "3600000"),
    ];
    broker.create_topic_with("fussy", 1, &limits);
    let mut records = vec![json!({ "key": 1, "value": "x".repeat(1000) }); 100];
    records[10] = json!({ "value": 1 });
    records[20] = json!({ "key": 1, "value": "x".repeat(5000) });
    records[30] = json!({ "key": 1, "timestamp": "2999-01-01T00:00:00Z" });
    let offsets = weir.produce("fussy", records.into()).offsets();
    assert_eq!(
        codes(&offsets),
        Vec::from_iter((0..100).map(|index| [10, 20, 30].contains(&index).then_some(50002)))
    );
    assert_eq!(
        Vec::from_iter(offsets.iter().filter_map(|entry| entry["offset"].as_i64())),
        Vec::from_iter(0..97)
    );
}

fn the_manuals_controls_hold(broker: &Broker, weir: &Weir) {
    broker.create_topic("payments", 4);
    let body = r#"{"records":[
        {"key":"vip","value":{"amount":1.10,"card":{"number":"4111"},"customer":{"id":7}},"headers":{"own":1}},
        {"value":{"amount":5000,"card":{"number":"4111"}},"partition":3},
        {"value":"card.number=4111"},
        {"key":"other","value":{"amount":2,"customer":{"id":7}}}
    ]}"#;
    let offsets = weir.send("POST", "/topics/payments", JSON, body).offsets();
    assert_eq!(
        (codes(&offsets), &offsets[1]["topic"]),
        (vec![None, None, Some(50002), None], &json!("payments-large"))
    );
    let written =
        |topic| Vec::from_iter(broker.read(topic).into_iter().map(|record| (record.partition, record.value)));
    assert_eq!(
        written("payments"),
        [
            (0, r#"{"amount":1.10,"card":{"number":"***"},"customer":{"id":7},"region":"eu"}"#.into()),
            (3, r#"{"amount":2,"customer":{"id":7},"region":"eu"}"#.into()),
        ]
    );
    assert_eq!(
        written("payments-large"),
        [(0, r#"{"amount":5000,"card":{"number":"***"},"region":"eu"}"#.into())]
    );
    assert_eq!(
        broker.read_raw("payments")[0].headers,
        [("own".into(), Some("1".into())), ("source".into(), Some("weir".into()))]
    );

    let (metrics, log) = (weir.get("/metrics").text, weir.output());
    for line in [
        r#"records_written_total{topic="payments"} 2"#,
        r#"records_written_total{topic="payments-large"} 1"#,
        r#"records_failed_total{topic="fussy"} 3"#,
        "buffered_bytes 0",
    ] {
        assert!(metrics.contains(&format!("\nweir_gateway_{line}\n")), "{line} in {metrics}");
    }
    assert!(log.contains("to payments/3 at offset 0") && !log.contains("payments-large"), "{log}");
    assert!(!format!("{log}{:?}", status(weir)).contains("number=4111"));
}

fn topics_may_grow_and_go(broker: &Broker, weir: &Weir) {
    let write =
        |partition: i32| codes(&weir.produce("changing", json!([{ "partition": partition }])).offsets())[0];
    assert_eq!((write(0), write(1)), (None, Some(50003)));
    broker.add_partitions("changing", 2);
    assert_eq!(write(1), None);
    broker.delete_topic("changing");
    broker.create_topic("changing", 1);
    wait("the new topic to be written to", || write(0).is_none());
    assert_eq!((write(1), broker.ends("changing")), (Some(50003), vec![1]));
}
