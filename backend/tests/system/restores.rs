//! Backing up while Weir runs, and going on from the backup.

use std::sync::Arc;

use weir_harness::{Broker, Database, Engine, Order, Weir, until, wait};
use weir_shared::pipeline::PipelineState;

use crate::crashes::{CONFIG, SECONDS};
use crate::results::ORDERS;
use crate::{TOPIC, count, drained_orders, on, weir};

/// The table `order` lacks those that were placed after the backup.
fn all_orders(weir: &Weir, broker: &Broker) -> Vec<Order> {
    let orders = drained_orders(weir, broker);
    assert_eq!(
        [weir.orders().placed, count(weir, "processed_order")],
        [orders.len() as u64; 2],
        "an id was used twice"
    );
    orders
}

fn goes_on_from_a_backup(engine: Engine) {
    let (broker, database) = (Broker::start(), Arc::new(Database::start(engine)));
    let mut weir =
        weir(&format!("demo --rate 100 --history 3m {}", on(&broker)), CONFIG).using(&database).started();
    let publishes_more = |windows| {
        let before = broker.read(SECONDS.totals).len();
        wait("windows to be published", || broker.read(SECONDS.totals).len() >= before + windows);
    };
    wait("the history to be published", || {
        broker.read(SECONDS.totals).len() >= 180 && broker.read(ORDERS.totals).len() >= 2
    });
    database.back_up();
    assert!(weir.post("/api/orders/late?count=200").status < 300);
    // A window that they begin and that is not published by the time of the kill would only be in the corrections.
    for results in [ORDERS, SECONDS] {
        wait("the late orders", || weir.pipeline(results.pipeline).late >= 200);
        let closed = weir.windows(results.pipeline).iter().filter(|window| window.closed).count();
        wait("their windows", || broker.read(results.totals).len() >= closed);
    }
    publishes_more(3);
    weir.kill();

    database.restore();
    // The second time, because it must not forget.
    for _ in 0..2 {
        weir.kill();
        weir.spawn();
        for cause in [
            "Pipeline orders: Kafka has newer results",
            "Pipeline seconds: Kafka has newer",
            "would repeat those ids",
        ] {
            weir.await_health(503, cause);
        }
    }
    assert_eq!(weir.post("/orders/produce/1").problem().0, 409);
    assert_eq!(weir.post("/api/pipelines/orders/resume").problem().0, 409);

    let recover = |arguments| {
        // On a busy machine Kafka may be slow to answer.
        let run = || weir.client("recover", arguments).output().ok();
        let output = until("an answer", || run().filter(|output| output.status.code() != Some(5)));
        (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
    };
    assert_eq!(recover(&["typo"]).0, 2);
    assert_eq!(
        recover(&["seconds"]),
        (0, "The pipeline seconds is catching up, and then publishes what Kafka lacks.\n".into())
    );
    assert_eq!(weir.pipeline("orders").state, PipelineState::Stopped);
    assert_eq!(recover(&[]).0, 0);
    assert_eq!(recover(&[]).1, "Nothing has stopped because of a restore.\n");
    weir.await_health(200, "");
    publishes_more(3);

    let orders = all_orders(&weir, &broker);
    ORDERS.assert_exact(&weir, &broker, &orders);
    SECONDS.assert_exact(&weir, &broker, &orders);
}

#[test]
fn on_sqlite() {
    goes_on_from_a_backup(Engine::Sqlite);
}

#[test]
fn on_postgres() {
    goes_on_from_a_backup(Engine::Postgres);
}

#[test]
fn on_mysql() {
    goes_on_from_a_backup(Engine::mysql());
}

#[test]
fn a_backup_that_the_topic_has_outlived_is_refused() {
    let broker = Broker::start();
    // On a server, the backup also has the row of an instance that seems to be running.
    let database = Arc::new(Database::start(Engine::Postgres));
    let mut weir =
        weir(&format!("demo --rate 0 --history 3m {}", on(&broker)), "").using(&database).started();
    weir.caught_up("orders");
    weir.database().back_up();
    wait("a closed window", || !broker.read(ORDERS.totals).is_empty());
    assert!(weir.post("/api/orders/late").status < 300);
    wait("corrections", || !ORDERS.corrections(&broker).is_empty());
    weir.kill();
    broker
        .ends(TOPIC)
        .into_iter()
        .zip(0..)
        .for_each(|(end, partition)| broker.delete_records(TOPIC, partition, end));
    weir.database().restore();
    weir.spawn();
    weir.await_health(503, "would publish windows twice");
    let (status, cause) =
        until("an answer", || Some(weir.post("/api/recover").problem()).filter(|answer| answer.0 != 503));
    assert!(status == 409 && cause.contains("no longer holds all that came after the backup"), "{cause}");
}

#[test]
fn a_database_that_goes_back_under_a_running_weir_is_noticed() {
    let (broker, database) = (Broker::start(), Arc::new(Database::start(Engine::Postgres)));
    let mut weir =
        weir(&format!("demo --rate 100 --history 0s {}", on(&broker)), CONFIG).using(&database).started();
    database.back_up();
    let published = broker.read(SECONDS.totals).len();
    wait("windows to be published", || broker.read(SECONDS.totals).len() > published + 3);
    // So that it sees the change at one stroke, as after a failover to a replica that was behind.
    weir.freeze();
    database.restore();
    weir.thaw();
    for cause in ["Pipeline seconds: Kafka has newer", "would repeat those ids"] {
        weir.await_health(503, cause);
    }
    wait("all to go on", || weir.post("/api/recover").status == 200 && weir.get("/api/health").status == 200);
    SECONDS.assert_exact(&weir, &broker, &all_orders(&weir, &broker));
}
