//! Dead letters go back to where their headers say, and nowhere else.

use serde_json::json;
use weir_harness::{Broker, Raw};
use weir_shared::replay::ReplayState;

use super::{assert_refused, assert_same, payment, serve, with};

fn headers(headers: &[(&str, &[u8])]) -> Vec<(String, Option<Vec<u8>>)> {
    headers.iter().map(|&(name, value)| (name.into(), Some(value.into()))).collect()
}

/// A record as it was, and as a dead letter.
fn letter(n: i64, partition: i32, added: &[(&str, &[u8])]) -> (Raw, Raw) {
    let original = Raw { partition, headers: headers(&[("trace", b"\xff1")]), ..payment(n, 1) };
    let headers = [headers(&added[..1]), original.headers.clone(), headers(&added[1..])].concat();
    (original.clone(), Raw { partition: 0, headers, ..original })
}

fn spring(n: i64, topic: &str, partition: i32) -> (Raw, Raw) {
    let added: [(_, &[u8]); 4] = [
        ("kafka_dlt-original-topic", topic.as_bytes()),
        ("kafka_dlt-original-partition", &partition.to_be_bytes()),
        ("kafka_dlt-original-offset", &n.to_be_bytes()),
        ("kafka_dlt-exception-message", b"Listener failed"),
    ];
    letter(n, partition, &added)
}

#[test]
fn dead_letters_go_back_once_and_without_their_headers() {
    let broker = Broker::start();
    ["dead", "pay", "ship", "other"]
        .into_iter()
        .zip([1, 3, 12, 1])
        .for_each(|(topic, count)| broker.create_topic(topic, count));
    let pay = [spring(1, "pay", 0), spring(2, "pay", 2), spring(3, "pay", 2)];
    let connect: [(_, &[u8]); 3] = [
        ("__connect.errors.topic", b"ship"),
        ("__connect.errors.partition", b"11"),
        ("__connect.errors.stage", b"TASK_PUT"),
    ];
    let ship = letter(4, 11, &connect);
    let strays = [payment(5, 1), spring(6, "gone", 0).1, spring(7, "pay", 3).1, spring(8, "dead", 0).1];
    let dead = broker.sender("dead", &[]);
    dead.raw(pay.iter().chain([&ship]).map(|(_, letter)| letter)).raw(&strays);
    broker.commit("billing", "pay", &[0, 0, 0]);

    let (weir, request) = (serve(&broker, ""), json!({ "topic": "dead", "target": { "kind": "redrive" } }));
    let preview = weir.preview(&request);
    let destinations: Vec<_> =
        preview.destinations.iter().map(|to| (to.topic.as_str(), to.records)).collect();
    assert_eq!(
        (destinations, preview.refused_records, preview.groups[0].group.as_str()),
        (vec![("pay", 3), ("ship", 1)], 4, "billing")
    );
    assert!(
        preview.warnings[0].contains("dead is the source")
            && preview.warnings[1].contains("gone does not exist"),
        "{:?}",
        preview.warnings
    );

    let first = weir.finished(&weir.launch(request.clone()));
    assert_eq!(
        (first.status, first.processed_records, &first.destinations[..]),
        (ReplayState::Failed, 4, &["pay".into(), "ship".into()][..])
    );
    let reasons: Vec<_> = weir.failures(&first).into_iter().map(|failure| failure.reason).collect();
    let expected = [
        "no header names",
        "its topic gone is not among",
        "its topic pay has no partition 3",
        "its topic dead is not among",
    ];
    assert!(
        reasons.len() == 4 && reasons.iter().zip(expected).all(|(reason, start)| reason.starts_with(start)),
        "{reasons:?}"
    );
    assert_same(&broker.read_raw("pay"), pay.iter().map(|(original, _)| original));
    assert_same(&broker.read_raw("ship"), [&ship.0]);
    assert!(!broker.topics().contains("gone"));

    // Only what is new, and only to the topics that a preview has shown.
    let new = spring(9, "pay", 2);
    dead.raw([&new.1, &spring(10, "other", 0).1]);
    assert_refused(&weir, &request, 409, "replay 1 ");
    assert_refused(&weir, &with(&request, json!({ "target": super::to_topic("pay") })), 409, "replay 1 ");
    let pinned =
        json!({ "from": { "replay": "1" }, "target": { "kind": "redrive", "topics": ["pay", "ship"] } });
    let second = weir.finished(&weir.launch(with(&request, pinned)));
    assert_eq!((second.processed_records, second.refused_records, broker.ends("other")), (1, 1, vec![0]));
    assert_same(&broker.read_raw("pay")[3..], [&new.0]);

    let own = letter(11, 0, &[("x-origin", b"other")]);
    dead.raw([&own.1]);
    weir.completed(with(
        &request,
        json!({ "from": { "replay": "#2" }, "target": { "kind": "redrive", "topicHeader": "x-origin" } }),
    ));
    assert_same(&broker.read_raw("other"), [&own.0]);
}
