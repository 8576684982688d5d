//! Several instances on one database: whichever is asked, they act as one.

use std::sync::{Arc, Barrier};

use serde_json::{Value, json};
use weir_harness::{Broker, Browser, Database, Engine, Order, Weir, recount, until, wait};
use weir_shared::pipeline::PipelineState;
use weir_shared::replay::{Replay, ReplayState};

use crate::replays::{assert_same, payments, to_topic};
use crate::{IN_2019, TOPIC, count, on, orders, settled_orders, weir};

fn start<const N: usize>(engine: Engine, command_lines: [String; N]) -> [Weir; N] {
    let database = Arc::new(Database::start(engine));
    let mut instances = command_lines.map(|command_line| weir(&command_line, "").using(&database));
    instances.iter_mut().for_each(Weir::spawn);
    instances.iter_mut().for_each(|weir| weir.await_health(200, ""));
    instances
}

/// The statuses of the same request to each, at one moment.
fn race(instances: [&Weir; 2], path: &str, body: &Value) -> [u16; 2] {
    let both = &Barrier::new(2);
    let mut statuses = std::thread::scope(|scope| {
        let ask = |weir: &Weir| (both.wait(), weir.post_json(path, body).status).1;
        instances.map(|weir| scope.spawn(move || ask(weir))).map(|asking| asking.join().unwrap())
    });
    statuses.sort_unstable();
    statuses
}

#[test]
fn a_pipeline_is_shared_out_and_any_instance_steers_it() {
    let broker = Broker::start();
    broker.create_topic(TOPIC, 16);
    let (mut sent, sender) = (orders(1, 20_000, IN_2019..IN_2019 + 600), broker.sender(TOPIC, &[]));
    sender.orders(&sent);
    let [first, second] = &start(Engine::mysql(), [(); 2].map(|()| format!("serve {}", on(&broker))));
    let definition = json!({
        "name": "sales", "topic": TOPIC, "time": "orderTime", "key": "custId", "emit": "close",
        "measures": { "total_order_amt": "sum(totalAmt)" },
    });
    assert_eq!(race([first, second], "/api/pipelines", &definition), [201, 409]);
    let shares = |weir: &Weir| -> Vec<_> {
        weir.instances().iter().map(|it| it.reads.get("sales").map_or(0, Vec::len)).collect()
    };
    wait("each to have half", || [first, second].map(shares) == [[8, 8], [8, 8]]);
    wait("one to publish", || first.instances().iter().flat_map(|instance| &instance.publishes).count() == 1);

    second.post("/api/pipelines/sales/pause").ok::<Value>();
    let counted = first.pipeline("sales").records;
    let more = orders(100_000, 500, IN_2019 + 600..IN_2019 + 660);
    sender.orders(&more);
    sent.extend(more);
    wait("both to stop reading", || {
        shares(first) == [0, 0] && first.pipeline("sales").state == PipelineState::Paused
    });
    assert_eq!(first.pipeline("sales").records, counted);
    first.post("/api/pipelines/sales/resume").ok::<Value>();

    // A record that is in a new partition before anyone has noticed that.
    broker.add_partitions(TOPIC, 18);
    let early = Order { id: 0, customer: 7, cents: 100, second: IN_2019 + 650 };
    broker.sender(TOPIC, &[]).text(17, &early.json());
    sent.push(early);
    for weir in [first, second] {
        assert_eq!(weir.caught_up("sales").records, sent.len() as u64);
        assert!(weir.sums("sales") == recount(sent.iter().copied(), 60));
    }
    let page = Browser::open(&format!("http://{}/ui/", second.address));
    page.click("#instances summary");
    wait("the dashboard to list both", || {
        page.text("#instances").unwrap().matches("sales: 9 partitions").count() == 2
    });

    assert_eq!(page.complaints(), Vec::<String>::new());

    assert_eq!(first.try_request("DELETE", "/api/pipelines/sales?tables=drop", &[], "").unwrap().status, 204);
    assert_eq!(second.get("/api/pipelines/sales/windows").problem().0, 404);
    assert_eq!(second.get("/api/pipelines").ok::<Value>(), json!([]));
    assert_eq!(count(first, "weir_source_partition"), 0);
    // The name is free again, and the other knows the new one at once.
    first.post_json("/api/pipelines", &json!({ "name": "sales", "topic": TOPIC })).ok::<Value>();
    assert_eq!(second.caught_up("sales").records, sent.len() as u64);

    // Both find at the same time that their columns need more decimals.
    broker.create_topic("floats", 2);
    let definition = json!({ "name": "floats", "topic": "floats", "time": "t", "key": "t", "measures": { "total": "sum(x)" } });
    first.post_json("/api/pipelines", &definition).ok::<Value>();
    wait("each to have one", || first.instances().iter().all(|it| it.reads.contains_key("floats")));
    let record = |amount: &str| format!(r#"{{"t":{IN_2019},"x":{amount}}}"#);
    broker.sender("floats", &[]).text(0, &record("0.30000000000000004")).text(1, &record("1.125"));
    second.caught_up("floats");
    assert_eq!(second.rows("floats")[0].measures["total"], "1.42500000000000004");
}

#[test]
fn a_replay_is_launched_once_shown_everywhere_and_handed_on() {
    let broker = Broker::start();
    let source = payments(&broker, "pay", 2, 20_000);
    broker.create_topic("copy", 2);
    let [mut first, mut second] = start(Engine::mysql(), [(); 2].map(|()| format!("serve {}", on(&broker))));
    let request = json!({ "topic": "pay", "rate": 50, "target": to_topic("copy") });
    assert_eq!(race([&first, &second], "/api/replays", &request), [201, 409]);
    let copy: Replay = first.get("/api/replays/1").ok();
    if until("an owner", || [&first, &second].iter().position(|weir| !weir.instance().replays.is_empty()))
        == 1
    {
        std::mem::swap(&mut first, &mut second);
    }
    second.await_replay(&copy, "its speed", |now| now.records_per_second > Some(0.0));

    assert!(first.interrupt().success());
    let processed = second.replay(&copy).processed_records;
    second.await_replay(&copy, "more", |now| now.processed_records > processed);
    second.patch("/api/replays/1", json!({ "rate": null })).ok::<Value>();
    assert_eq!((second.finished(&copy).status, second.instances().len()), (ReplayState::Completed, 1));
    assert_same(&broker.read_raw("copy"), &source);
}

#[test]
fn the_order_scenario_runs_once_and_is_shown_by_an_instance_without_it() {
    let broker = Broker::start();
    let demo = format!("demo --rate 50 --history 0s {}", on(&broker));
    let [mut runner, mut other, plain] =
        start(Engine::Postgres, [demo.clone(), demo, format!("serve {}", on(&broker))]);
    if other.instance().runs_orders {
        std::mem::swap(&mut runner, &mut other);
    }
    assert!(runner.instance().runs_orders && !other.instance().runs_orders);
    other.post("/api/orders/lose?count=5").ok::<Value>();
    assert!(other.post("/orders/produce/100").status < 300);
    wait("the loss", || runner.orders().missing == 5);
    other.finished(&other.post("/replays/from-beginning").ok());
    let orders = settled_orders(&other, &broker);
    assert!(!runner.orders().generator.running && runner.orders().missing == 0);

    wait("it to be running", || plain.pipeline("orders").state == PipelineState::Running);
    assert_eq!(plain.caught_up("orders").records, orders.len() as u64);
    assert_eq!(plain.try_request("DELETE", "/api/pipelines/orders", &[], "").unwrap().status, 409);
}
