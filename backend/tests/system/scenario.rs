//! The generator and the processor.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use weir_harness::{Broker, Order, until, wait};
use weir_shared::orders::OrdersStatus;

use crate::{IN_2019, TOPIC, count, on, orders, quiet_demo, weir};

#[test]
fn produced_orders_are_in_the_table_and_the_topic_as_they_were_answered() {
    let broker = Broker::start();
    let weir = quiet_demo(&broker);
    let answer = weir.post("/orders/produce/500");
    let answered: Vec<Value> = answer.ok();
    assert!(answered.iter().map(|order| order["orderId"].as_i64().unwrap()).eq(1..=500));
    assert_eq!(weir.caught_up("orders").records, 500);

    let messages = broker.read(TOPIC);
    assert_eq!((messages.len(), count(&weir, r#""order""#), broker.ends(TOPIC).len()), (500, 500, 16));
    for message in messages {
        let order = Order::parse(&message.value);
        assert!(answer.text.contains(&message.value));
        assert_eq!((message.partition, message.timestamp), (order.partition(), order.second * 1000));
    }
    for count in ["0", "-1", "many", "100001"] {
        let (status, detail) = weir.post(&format!("/orders/produce/{count}")).problem();
        assert!(status == 400 && detail.starts_with("count:"), "{detail}");
    }

    let change = |body| weir.patch("/api/orders/generator", body);
    assert_eq!(change(json!({ "running": true, "rate": null })).ok::<OrdersStatus>().generator.rate, None);
    wait("orders at full speed", || weir.orders().placed > 10_000);
    assert!(!change(json!({ "running": false })).ok::<OrdersStatus>().generator.running);
    assert!(change(json!({ "rate": 0 })).problem().1.contains("rate"));
    assert!(change(json!({ "speed": 1 })).problem().1.contains("speed"));
}

#[test]
fn a_slow_processor_keeps_to_its_rate_and_its_place_in_the_group() {
    let broker = Broker::start();
    // A consumer that slept through this backlog between two polls would be evicted after six seconds.
    let weir = weir(
        &format!("demo --rate 0 --history 0s -X max.poll.interval.ms=6000 --brokers {}", broker.address),
        "",
    )
    .started();
    let members =
        || broker.groups().into_iter().find(|group| group.0 == "orders-processor").map(|group| group.1);
    weir.post("/orders/produce/1").ok::<Value>();
    wait("the processor to start", || weir.orders().processed == 1);
    let (before, started) = (members(), Instant::now());

    weir.patch("/api/orders/processor", json!({ "rate": 2 })).ok::<Value>();
    // Its wait for records, begun under the old rate, runs out.
    std::thread::sleep(Duration::from_secs(1));
    weir.post("/orders/produce/1000").ok::<Value>();
    let status = until("twenty orders", || Some(weir.orders()).filter(|status| status.processed > 20));
    assert!(status.processed as f64 <= 3.0 + 2.0 * started.elapsed().as_secs_f64(), "{status:?}");
    assert_eq!((status.placed, status.waiting + status.processed), (1001, 1001));
    assert_eq!(members(), before);

    weir.patch("/api/orders/processor", json!({ "rate": null })).ok::<Value>();
    wait("the rest", || weir.orders().processed == 1001);
    wait("the group to show no lag", || broker.committed("orders-processor", TOPIC) == broker.ends(TOPIC));
}

#[test]
fn topics_that_are_someone_elses_are_read_and_never_written() {
    let broker = Broker::start();
    broker.create_topic(TOPIC, 16);
    broker.create_topic("minute_statistics", 1);
    broker.sender("minute_statistics", &[]).text(0, "theirs");
    let theirs = orders(1, 300, IN_2019..IN_2019 + 600);
    broker.sender(TOPIC, &[]).orders(&theirs).orders(&theirs[..50]);

    // Another installation's processor, in the group of the same name, takes nothing from this one.
    let other = weir(&format!("serve {}", on(&broker)), "[orders]").started();
    wait("the other processor", || other.orders().processed == 300);
    let weir = weir(&format!("demo {}", on(&broker)), "").started();
    assert_eq!(weir.post("/orders/produce/1").problem().0, 409);
    assert_eq!(weir.patch("/api/orders/generator", json!({ "running": true })).problem().0, 409);
    assert_eq!(weir.caught_up("orders").records, 350);
    wait("repeated orders to be processed once", || {
        (weir.orders().processed, weir.orders().waiting) == (300, 0)
    });
    wait("windows to close", || weir.windows("orders")[0].closed);
    let refusal = "minute_statistics holds someone else's records";
    wait("the refusal", || weir.pipeline("orders").problem.is_some_and(|problem| problem.contains(refusal)));
    assert_eq!((broker.read(TOPIC).len(), broker.read("minute_statistics").len()), (350, 1));
}
