//! Starting, stopping, and living through outages.

use std::fs;
use std::net::TcpStream;

use weir_harness::{Broker, Viewer, Weir, wait};

use crate::results::ORDERS;
use crate::{IN_2019, TOPIC, on, orders, quiet_demo, settled_orders, sqlite, weir};

fn counts_more(weir: &Weir) {
    let (counted, processed) = (weir.pipeline("orders").records, weir.orders().processed);
    wait("more orders", || weir.pipeline("orders").records > counted && weir.orders().processed > processed);
}

#[test]
fn the_private_broker_ends_with_weir_and_a_second_run_continues() {
    let mut weir = weir("demo --history 10m", "").started();
    let port = weir.folder.path().join("kafka/port");
    let broker_answers =
        || TcpStream::connect(format!("127.0.0.1:{}", fs::read_to_string(&port).unwrap())).is_ok();
    wait("the address to be printed", || weir.output().contains(&format!("http://{}/ui/", weir.address)));
    wait("the history", || weir.windows("orders").get(8).is_some_and(|window| window.closed));
    let first = weir.windows("orders");
    assert!(first[1..9].iter().all(|window| window.count == 1800), "{first:?}");
    assert!(broker_answers());

    weir.kill();
    wait("the broker to end", || !broker_answers());
    let mut weir = weir.started();
    counts_more(&weir);
    let counts = |windows: &[weir_shared::pipeline::Window]| {
        windows[..9].iter().map(|window| (window.start, window.count)).collect::<Vec<_>>()
    };
    assert_eq!(counts(&weir.windows("orders")), counts(&first));

    assert!(weir.interrupt().success());
    assert!(!broker_answers());
}

#[test]
fn outages_are_reported_and_waited_out() {
    let mut broker = Broker::start();
    broker.nodes[0].stop();
    let mut weir = weir(&format!("demo --rate 200 --history 3m {}", on(&broker)), "").using(&sqlite());
    weir.spawn();
    weir.await_health(503, "does not answer");
    broker.nodes[0].restart().unwrap();
    weir.await_health(200, "");
    counts_more(&weir);

    let mut viewer = Viewer::connect(&weir, &[]).unwrap();
    broker.nodes[0].stop();
    weir.await_health(503, "does not answer");
    viewer.until("the fault to be pushed", |board| {
        board.health.faults.iter().any(|fault| fault.part == "Kafka")
    });
    assert!(!weir.windows("orders").is_empty());
    assert_eq!(weir.pipeline("orders").lag, None);
    assert_eq!(weir.post("/replays/from-beginning").problem().0, 503);
    broker.nodes[0].restart().unwrap();
    weir.await_health(200, "");
    counts_more(&weir);

    let other_program = weir.database().sqlite();
    wait("the database's lock", || other_program.execute_batch("BEGIN EXCLUSIVE").is_ok());
    weir.await_health(503, "database is locked");
    assert!(!weir.windows("orders").is_empty());
    drop(other_program);
    weir.await_health(200, "");
    counts_more(&weir);

    let orders = settled_orders(&weir, &broker);
    ORDERS.assert_exact(&weir, &broker, &orders);
    broker.nodes[0].stop();
    assert!(weir.interrupt().success());
}

#[test]
fn a_log_that_was_cut_short_stops_its_readers_even_after_it_has_grown_again() {
    let broker = Broker::start();
    broker.create_topic(TOPIC, 16);
    let mut weir = quiet_demo(&broker);
    weir.kill();
    // As if the database had read records that the broker lost with its power.
    weir.database().sql("UPDATE weir_source_partition SET next_offset = 2");
    for _ in 0..2 {
        weir.spawn();
        weir.await_health(503, "Pipeline orders: partition 0 of order_queue ends at offset 0");
        weir.kill();
        broker.sender(TOPIC, &[]).orders(&orders(1, 500, IN_2019..IN_2019 + 60));
    }
}

#[test]
fn checkpoints_are_not_entrusted_to_a_topic_that_may_expire_them() {
    let broker = Broker::start();
    broker.create_topic("weir.checkpoints", 1);
    let mut weir = weir(&format!("demo {}", on(&broker)), "");
    weir.spawn();
    weir.await_health(503, "weir.checkpoints needs cleanup.policy=compact, and its policy is delete");
    assert_eq!(weir.orders().placed, 0);
}
