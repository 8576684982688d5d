//! Pausing, queueing, restarts and outages.

use serde_json::json;
use weir_harness::{Broker, wait};
use weir_shared::replay::{Replay, ReplayState};

use super::{assert_same, payments, serve, to_topic};

#[test]
fn a_copy_goes_on_exactly_where_it_was_after_a_pause_a_restart_and_an_outage() {
    let mut broker = Broker::start();
    let source = payments(&broker, "pay", 3, 30_000);
    broker.create_topic("copy", 3);
    let mut weir = serve(&broker, "--max-replays 1");
    let copy = weir.launch(json!({ "topic": "pay", "rate": 200, "target": to_topic("copy") }));
    let count = weir.launch(json!({ "topic": "pay", "target": { "kind": "count" } }));
    let moves = |weir: &weir_harness::Weir| {
        let reached = weir.replay(&copy).processed_records;
        weir.await_replay(&copy, "progress", |now| {
            now.processed_records > reached && now.waiting_for.is_none()
        });
    };
    moves(&weir);
    assert_eq!(weir.replay(&count).status, ReplayState::Queued);

    // A pause frees its place, and its count is that of the records in the topic.
    weir.order(&copy, "pause").ok::<Replay>();
    let paused = weir.await_replay(&copy, "the pause", |now| !now.stopping);
    assert_eq!(weir.finished(&count).processed_records, 30_000);
    assert!(weir.interrupt().success());
    let mut weir = weir.started();
    assert_eq!(
        (paused.status, broker.read_raw("copy").len() as u64),
        (ReplayState::Paused, paused.processed_records)
    );
    assert_eq!(weir.replay(&copy), paused);
    assert_eq!(
        weir.order(&count, "pause").problem(),
        (409, "replay 2 is completed, and cannot be paused".into())
    );
    weir.order(&copy, "resume").ok::<Replay>();
    moves(&weir);
    assert!(weir.interrupt().success());
    let weir = weir.started();
    moves(&weir);

    broker.nodes[0].stop();
    weir.await_waiting(&copy, "");
    broker.nodes[0].restart().unwrap();
    moves(&weir);
    weir.patch("/api/replays/1", json!({ "rate": null })).ok::<Replay>();
    assert_eq!(weir.finished(&copy).processed_records, 30_000);
    assert_same(&broker.read_raw("copy"), &source);
    assert_eq!(broker.groups(), []);
}

#[test]
fn what_kafka_has_and_the_database_missed_is_accounted_for_even_in_a_cancelled_copy() {
    let broker = Broker::start();
    let source = payments(&broker, "pay", 2, 20_000);
    ["copy", "doomed"].into_iter().for_each(|topic| broker.create_topic(topic, 2));
    let mut weir =
        crate::weir(&format!("serve {}", crate::on(&broker)), "").using(&crate::sqlite()).started();
    let copy = weir.launch(json!({ "topic": "pay", "rate": 100, "target": to_topic("copy") }));
    weir.await_replay(&copy, "progress", |now| now.processed_records > 0);

    // The next commit to Kafka goes through, and its save does not.
    let lock = weir.database().sqlite();
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    let saved = weir.replay(&copy).processed_records as usize;
    wait("Kafka to be ahead", || broker.read_raw("copy").len() > saved);
    weir.kill();
    lock.execute_batch("UPDATE weir_replay SET state = 'CANCELLED', finished_at = 1; COMMIT").unwrap();
    let weir = weir.started();
    assert_eq!(weir.finished(&copy).processed_records as usize, broker.read_raw("copy").len());
    weir.completed(json!({ "topic": "pay", "from": { "replay": "1" }, "target": to_topic("copy") }));
    assert_same(&broker.read_raw("copy"), &source);

    let slow = || {
        let replay = weir.launch(json!({ "topic": "pay", "rate": 20, "target": to_topic("doomed") }));
        weir.await_replay(&replay, "progress", |now| now.processed_records > 0)
    };
    let orphaned = slow();
    broker.delete_topic("doomed");
    weir.await_waiting(&orphaned, "");
    assert!(!broker.topics().contains("doomed"));
    broker.create_topic("doomed", 2);
    assert_eq!(
        weir.finished(&orphaned).last_error.unwrap(),
        "the target doomed was deleted and created again"
    );

    let overtaken = slow();
    broker.delete_records("pay", 1, 9000);
    let failed = weir.finished(&overtaken);
    assert!(
        failed.status == ReplayState::Failed
            && failed.last_error.as_ref().unwrap().ends_with("to 8999 of partition 1"),
        "{failed:?}"
    );
    assert_eq!(failed.processed_records as usize, broker.read_raw("doomed").len());
}
