//! Replays into the order processor.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use weir_harness::{Broker, Order, until, wait};
use weir_shared::replay::{Replay, ReplayState};

use crate::{IN_2019, TOPIC, count, orders, produce, quiet_demo};

#[test]
fn a_replay_brings_back_lost_orders_and_changes_nothing_else() {
    let broker = Broker::start();
    let weir = quiet_demo(&broker);
    let replay = |query: &str| weir.post(&format!("/replays/from-beginning{query}"));
    assert_eq!(weir.finished(&replay("").ok()).processed_records, 0);

    weir.post("/api/orders/lose?count=40").ok::<Value>();
    produce(&weir, 3000);
    wait("the processor", || weir.orders().waiting == 0);
    weir.database().sql("DELETE FROM processed_order WHERE order_id IN (SELECT * FROM (SELECT order_id FROM processed_order LIMIT 10) AS ten)");
    assert_eq!((weir.orders().missing, count(&weir, "processed_order")), (50, 2950));
    // The replay's budget is its own: a stopped processor with the lowest rate does not slow it.
    wait("the group's offsets", || broker.committed("orders-processor", TOPIC) == broker.ends(TOPIC));
    weir.patch("/api/orders/processor", json!({ "running": false, "rate": 1 })).ok::<Value>();
    weir.caught_up("orders");
    let (sums, offsets) = (weir.sums("orders"), broker.committed("orders-processor", TOPIC));

    let done = weir.finished(&replay("").ok());
    assert_eq!(
        (done.status, done.processed_records, done.recorded_orders),
        (ReplayState::Completed, 3000, 50)
    );
    assert_eq!((weir.orders().missing, weir.orders().processed), (0, 3000));
    assert_eq!(count(&weir, &format!("processed_order WHERE processed_by = '{}'", done.replay_group_id)), 50);

    let launched: Vec<Replay> = std::thread::scope(|scope| {
        let launches: Vec<_> = (1..=20)
            .map(|most| scope.spawn(move || replay(&format!("?maxRecords={}", most * 157)).ok()))
            .collect();
        launches.into_iter().map(|launch| launch.join().unwrap()).collect()
    });
    assert_eq!(launched.iter().map(|replay| &replay.replay_group_id).collect::<BTreeSet<_>>().len(), 20);
    for (launched, most) in launched.iter().zip(1..) {
        let done = weir.finished(launched);
        assert_eq!((done.status, done.processed_records), (ReplayState::Completed, (most * 157).min(3000)));
    }
    for query in [
        "maxRecords=0",
        "maxRecords=-5",
        "maxRecords=ten",
        "maxRecords=1.5",
        "maxRecords=",
        "maxRecord=5",
        "rate=0",
    ] {
        let (status, detail) = replay(&format!("?{query}")).problem();
        assert!(status == 400 && detail.starts_with(query.split('=').next().unwrap()), "{detail}");
    }
    assert_eq!(weir.get("/replays").ok::<Vec<Replay>>().len(), 22);
    assert!(weir.sums("orders") == sums);
    assert_eq!(broker.committed("orders-processor", TOPIC), offsets);
    assert!(broker.groups().iter().all(|(group, _)| !group.contains("replay")));
}

#[test]
fn a_replay_waits_behind_an_open_transaction_and_ends_where_the_topic_did() {
    let broker = Broker::start();
    let mut weir = quiet_demo(&broker);
    let (sender, open) = (broker.sender(TOPIC, &[]), broker.transaction(TOPIC));
    broker.transaction(TOPIC).orders(&orders(5000, 100, IN_2019..IN_2019 + 60)).abort();
    open.orders(&[Order { id: 1, customer: 3, cents: 100, second: IN_2019 }]);
    sender.orders(&orders(10, 500, IN_2019..IN_2019 + 60)).text(3, "no order");

    let replay: Replay = weir.post("/replays/from-beginning").ok();
    sender.orders(&orders(1000, 500, IN_2019..IN_2019 + 60));
    weir.await_waiting(&replay, "an open transaction in order_queue, partition 3");
    weir.kill();
    let weir = weir.started();
    weir.await_waiting(&replay, "an open transaction in order_queue, partition 3");

    open.commit();
    let done = weir.finished(&replay);
    assert_eq!(
        (done.status, done.processed_records, done.unreadable_records),
        (ReplayState::Completed, 502, 1)
    );
}

#[test]
fn a_replay_that_is_killed_on_the_way_skips_and_repeats_nothing() {
    let broker = Broker::start();
    let mut weir = quiet_demo(&broker);
    weir.post("/api/orders/lose?count=5000").ok::<Value>();
    produce(&weir, 5000);
    wait("every order to be lost", || weir.orders().missing == 5000);
    let replay: Replay = weir.post("/replays/from-beginning?rate=1000").ok();
    for reached in [500, 1500, 3000] {
        wait("progress", || weir.replay(&replay).processed_records > reached);
        weir.kill();
        weir = weir.started();
    }
    let done = weir.finished(&replay);
    assert_eq!(
        (done.processed_records, done.recorded_orders, count(&weir, "processed_order")),
        (5000, 5000, 5000)
    );
}

#[test]
fn a_replay_can_be_cancelled_and_fails_when_its_records_are_gone() {
    let broker = Broker::start();
    let weir = quiet_demo(&broker);
    produce(&weir, 16_000);
    let slow = || {
        let replay = weir.post("/replays/from-beginning?rate=2").ok();
        until("progress", || Some(weir.replay(&replay)).filter(|replay| replay.processed_records > 0))
    };

    let cancelled: Replay = weir.post(&format!("/api/replays/{}/cancel", slow().replay_group_id)).ok();
    assert_eq!(cancelled.status, ReplayState::Cancelled);

    let overtaken = slow();
    broker.delete_records(TOPIC, 5, 800);
    let failed = weir.finished(&overtaken);
    assert_eq!(failed.status, ReplayState::Failed);
    assert!(failed.last_error.as_ref().unwrap().ends_with("to 799 of partition 5"), "{failed:?}");
    assert_eq!(weir.replay(&cancelled), cancelled);

    let orphaned = slow();
    broker.delete_topic(TOPIC);
    broker.create_topic(TOPIC, 16);
    assert!(weir.finished(&orphaned).last_error.unwrap().contains("deleted and created again"));
}
