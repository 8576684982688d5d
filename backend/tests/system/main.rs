//! The `weir` binary from outside, on real Kafka and in real Chromium. Each test has a broker of its own.

mod access;
mod api;
mod backlogs;
mod console;
mod crashes;
mod dashboard;
mod definitions;
mod faults;
mod gateway;

mod instances;
mod lifecycle;
mod manual;
mod operating;
mod pipelines;
mod replays;
mod restores;
mod results;
mod scenario;
mod secured;
mod streams;

use std::ops::Range;
use std::sync::Arc;

use serde_json::{Value, json};
use weir_harness::{Broker, Database, Engine, Order, Raw, Weir, wait};

const TOPIC: &str = "order_queue";
/// 2019-09-10 00:00 UTC.
const IN_2019: i64 = 1_568_073_600;

fn weir(command_line: &str, config: &str) -> Weir {
    Weir::new(env!("CARGO_BIN_EXE_weir"), command_line, config)
}

/// A short session, so that a killed Weir's partitions are free again sooner.
fn on(broker: &Broker) -> String {
    format!("--brokers {} -X session.timeout.ms=3000 -X heartbeat.interval.ms=300", broker.address)
}

/// The order scenario, generating nothing by itself.
fn quiet_demo(broker: &Broker) -> Weir {
    weir(&format!("demo --rate 0 --history 0s {}", on(broker)), "").started()
}

/// `count` orders in time order, spread evenly over `seconds`, with ids from `first_id` on.
fn orders(first_id: i64, count: i64, seconds: Range<i64>) -> Vec<Order> {
    let mut dice = fastrand::Rng::with_seed(first_id as u64);
    let order = |index| Order {
        id: first_id + index,
        customer: dice.i64(1..=200),
        cents: dice.i64(10_000..550_000),
        second: seconds.start + index * (seconds.end - seconds.start) / count,
    };
    (0..count).map(order).collect()
}

/// On a busy machine the answer may come before the orders are in Kafka.
fn produce(weir: &Weir, count: u64) {
    let counted = weir.caught_up("orders").records;
    assert!([200, 202].contains(&weir.post(&format!("/orders/produce/{count}")).status));
    wait("the orders to be in Kafka", || weir.pipeline("orders").records == counted + count);
}

/// For a test that takes SQLite's lock.
fn sqlite() -> Arc<Database> {
    Database::start(Engine::Sqlite).into()
}

fn count(weir: &Weir, rows: &str) -> u64 {
    weir.database().sql(&format!("SELECT count(*) FROM {rows}"))[0][0].parse().unwrap()
}

/// Stops the generator, lets the rest catch up, and returns what is in the topic.
fn drained_orders(weir: &Weir, broker: &Broker) -> Vec<Order> {
    weir.patch("/api/orders/generator", json!({ "running": false })).ok::<Value>();
    wait("every order to be processed", || weir.orders().waiting == 0);
    broker.read(TOPIC).iter().map(|message| Order::parse(&message.value)).collect()
}

/// The same, which must be each placed order, once.
fn settled_orders(weir: &Weir, broker: &Broker) -> Vec<Order> {
    let orders = drained_orders(weir, broker);
    let mut ids: Vec<_> = orders.iter().map(|order| order.id).collect();
    ids.sort_unstable();
    // With offsets and the gaps that markers leave, which tell a repeated batch from a repeated transaction.
    let repeated = || {
        let twice: Vec<_> =
            ids.windows(2).filter(|pair| pair[0] == pair[1]).map(|pair| pair[0]).take(20).collect();
        let id = |raw: &Raw| Order::parse(str::from_utf8(raw.value.as_ref().unwrap()).unwrap()).id;
        let places = broker.read_raw(TOPIC).into_iter().map(|raw| (id(&raw), raw.partition, raw.offset));
        Vec::from_iter(places.filter(|(id, ..)| twice.contains(id)))
    };
    assert!(
        ids.iter().copied().eq(1..=count(weir, r#""order""#) as i64),
        "the topic holds each placed order once; repeated, by id, partition and offset: {:?}",
        repeated()
    );
    orders
}
