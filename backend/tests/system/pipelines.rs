//! The numbers are right, whatever the topic holds and however it is read.

use jiff::Timestamp;
use serde_json::{Value, json};
use weir_harness::{Broker, Order, until, wait};
use weir_shared::pipeline::{PipelineState, Rejects};

use crate::results::ORDERS;
use crate::{IN_2019, TOPIC, on, orders, quiet_demo, weir};

#[test]
fn a_partition_an_hour_ahead_closes_no_window_on_the_others() {
    let broker = Broker::start();
    broker.create_topic(TOPIC, 16);
    let mut backlog = orders(1, 60_000, IN_2019..IN_2019 + 1800);
    backlog.iter_mut().filter(|order| order.partition() == 0).for_each(|order| order.second += 3600);
    broker.sender(TOPIC, &[("batch.num.messages", "100")]).orders(&backlog);

    // Small fetches, so that the partitions are read out of step over many saves.
    let weir =
        weir(&format!("demo --rate 0 -X max.partition.fetch.bytes=20000 {}", on(&broker)), "").started();
    wait("the last minute to close", || {
        weir.caught_up("orders").records > 0 && weir.windows("orders").iter().all(|window| window.closed)
    });
    ORDERS.assert_exact(&weir, &broker, &backlog);
    assert_eq!((weir.pipeline("orders").late, ORDERS.corrections(&broker).len()), (0, 0));
}

#[test]
fn old_orders_in_an_idle_topic_close_and_a_future_one_closes_nothing() {
    let broker = Broker::start();
    let weir = quiet_demo(&broker);
    let sender = broker.sender(TOPIC, &[]);
    let closed = || weir.windows("orders").iter().map(|window| window.closed).collect::<Vec<_>>();

    let mut sent = orders(1, 2000, IN_2019..IN_2019 + 180);
    let in_2099 = "2099-01-01T00:00:00Z".parse::<Timestamp>().unwrap().as_second();
    sent.insert(1000, Order { id: 9999, customer: 7, cents: 12_345, second: in_2099 });
    broker.transaction(TOPIC).orders(&sent).commit();
    wait("the last minute to close", || closed() == [true, true, true, false]);
    ORDERS.assert_exact(&weir, &broker, &sent);

    // Time has not run on past that minute, so the idle topic takes the next ones as well.
    let more = orders(10_000, 2000, IN_2019 + 180..IN_2019 + 300);
    broker.transaction(TOPIC).orders(&more).commit();
    sent.extend(more);
    wait("the next minutes to close", || closed() == [true, true, true, true, true, false]);
    ORDERS.assert_exact(&weir, &broker, &sent);
    assert_eq!((weir.pipeline("orders").late, ORDERS.corrections(&broker).len()), (0, 0));

    let late = Order { id: 20_000, customer: 997, cents: 109_900, second: IN_2019 + 8 };
    sender.orders(&[late]);
    sent.push(late);
    ORDERS.assert_exact(&weir, &broker, &sent);
    let (windows, corrections) = (weir.windows("orders"), ORDERS.corrections(&broker));
    assert_eq!((windows[0].late, windows[0].corrected, windows[1].corrected), (1, true, false));
    let keys: Vec<_> = corrections.iter().map(|message| message.key.as_str()).collect();
    assert_eq!(
        keys,
        [r#"{"cust_id":"997","minute":"2019-09-10 00:00"}"#, r#"{"minute":"2019-09-10 00:00"}"#]
    );
    assert_eq!(
        corrections[0].value,
        r#"{"cust_id":"997","minute":"2019-09-10 00:00","num_of_orders":1,"total_order_amt":1099.00}"#
    );
    assert!(corrections[0].timestamp > (IN_2019 + 86_400) * 1000, "results carry the wall time");
}

#[test]
fn aborted_orders_never_count_and_an_open_transaction_holds_its_windows() {
    let broker = Broker::start();
    let weir = quiet_demo(&broker);
    let mut committed = orders(1, 1000, IN_2019..IN_2019 + 60);
    broker.transaction(TOPIC).orders(&orders(5000, 500, IN_2019..IN_2019 + 3600)).abort();
    let pending = Order { id: 7000, customer: 3, cents: 100, second: IN_2019 };
    let open = broker.transaction(TOPIC);
    open.orders(&[pending]);
    committed.extend(orders(2000, 1000, IN_2019 + 60..IN_2019 + 300));
    broker.sender(TOPIC, &[("compression.type", "zstd")]).orders(&committed);
    broker.transaction(TOPIC).orders(&orders(8000, 100, IN_2019..IN_2019 + 60)).abort();

    let visible = committed.iter().filter(|order| order.partition() != pending.partition()).count() as u64;
    wait("the other partitions", || weir.pipeline("orders").records == visible);
    // Longer than a partition takes to become quiet.
    std::thread::sleep(std::time::Duration::from_secs(12));
    assert!(weir.pipeline("orders").lag > Some(0));
    assert!(weir.windows("orders").iter().all(|window| !window.closed));

    open.commit();
    committed.push(pending);
    wait("windows to close", || weir.windows("orders")[2].closed);
    ORDERS.assert_exact(&weir, &broker, &committed);
    assert_eq!(ORDERS.corrections(&broker).len(), 0);
    wait("the processor", || weir.orders().processed == committed.len() as u64);
}

#[test]
fn what_is_no_order_is_listed_and_stops_nothing() {
    let broker = Broker::start();
    let weir = quiet_demo(&broker);
    let sender = broker.sender(TOPIC, &[]);
    (0..1200).for_each(|_| sender.send(4, b"", Some(b"\xff\xfe not JSON"), None));
    sender.send(4, b"", None, None);
    let order = Order { id: 1, customer: 4, cents: 109_900, second: IN_2019 };
    sender.text(4, &order.json().replace("custId", "customer"));
    sender.text(4, &order.json().replace("2019-09-10", "09/10/2019"));
    sender.text(4, &order.json().replace("1099.00", "1e30"));
    sender.orders(&[order]);

    ORDERS.assert_exact(&weir, &broker, &[order]);
    assert_eq!(weir.pipeline("orders").rejected, 1204);
    let Rejects { rejects, .. } = weir.get("/api/pipelines/orders/rejects").ok();
    let listed: Vec<_> =
        rejects.iter().map(|reject| (reject.partition, reject.offset, reject.reason.as_str())).collect();
    let expected = [
        (4, 1203, r#"`totalAmt` ("1e30") has more than 20 digits before the decimal point"#),
        (
            4,
            1202,
            r#"`orderTime` ("09/10/2019 00:00:00") does not start with the year, so day and month could be either way round"#,
        ),
        (4, 1201, "`custId` is missing"),
        (4, 1200, "the record has no value (a tombstone)"),
        (4, 1199, "the value is not a JSON object"),
    ];
    assert_eq!((&listed[..5], listed.len()), (&expected[..], 1000));
    wait("the processor", || weir.orders().processed == 1);
    assert_eq!(weir.orders().unreadable, 1204);
}

#[test]
fn an_order_a_little_ahead_makes_nothing_late_and_closes_nothing() {
    let broker = Broker::start();
    broker.create_topic(TOPIC, 1);
    let weir = quiet_demo(&broker);
    let now = Timestamp::now().as_second();
    let order = |id, ahead| Order { id, customer: 16, cents: 100, second: now + ahead };
    broker.sender(TOPIC, &[]).orders(&[order(1, -120), order(2, 290), order(3, 170)]);
    wait("the past to close", || weir.windows("orders").first().is_some_and(|window| window.closed));
    assert_eq!(weir.caught_up("orders").late, 0);
    assert!(weir.windows("orders").iter().map(|window| window.closed).eq([true, false, false]));
}

const READINGS: &str = r#"
[[pipeline]]
name = "readings"
topic = "readings"
time = "at"
window = "10s"
key = ["site.name", "sensor"]
measures = { high = "max(value)", mean = "avg(value)" }

[[pipeline]]
name = "all"
topic = "readings"
"#;

#[test]
fn another_definition_runs_on_the_same_engine_and_follows_its_topic() {
    let broker = Broker::start();
    let mut weir = weir(&format!("serve {}", on(&broker)), READINGS);
    weir.spawn();
    weir.await_health(503, "the topic readings does not exist");
    broker.create_topic("readings", 1);
    weir.await_health(200, "");
    let sender = broker.sender("readings", &[]);
    sender.text(0, r#"{"at":"2019-09-10T02:00:01+02:00","site":{"name":"a/b"},"sensor":7,"value":0.1}"#);
    sender
        .text(0, r#"{"value":"0.30000000000000004","sensor":"7","site":{"name":"a/b"},"at":1568073609999}"#);
    broker.add_partitions("readings", 2);
    broker
        .sender("readings", &[])
        .text(1, r#"{"at":1568073610,"site":{"name":"c"},"sensor":true,"value":-2e1}"#);

    assert_eq!((weir.caught_up("readings").records, weir.caught_up("all").records), (3, 3));
    let measures = json!({ "high": "0.30000000000000004", "mean": "0.20000000000000002" });
    let expected = json!([
        { "start": "2019-09-10T00:00:00Z", "key": ["a/b", "7"], "count": 2, "measures": measures },
        { "start": "2019-09-10T00:00:10Z", "key": ["c", "true"], "count": 1, "measures": { "high": "-20", "mean": "-20.000000" } },
    ]);
    assert_eq!(json!(weir.rows("readings")), expected);
    assert_eq!(
        weir.get("/api/pipelines/readings/keys/%5B%22a%2Fb%22,%227%22%5D?at=1568073610").ok::<Value>()["measures"],
        measures
    );
    assert!(weir.rows("all").is_empty());
    assert_eq!(broker.topics(), ["__consumer_offsets", "readings"].map(String::from).into());

    // Retention overtakes it while it is down.
    assert!(weir.interrupt().success());
    (0..5).for_each(|_| _ = sender.text(0, "{}"));
    broker.delete_records("readings", 0, 5);
    let mut weir = weir.started();
    let status = weir.caught_up("all");
    assert_eq!((status.records, status.expired), (5, 3));

    broker.delete_topic("readings");
    broker.create_topic("readings", 2);
    let stopped = until("the pipeline to stop", || {
        Some(weir.pipeline("all")).filter(|status| status.state == PipelineState::Stopped)
    });
    assert!(stopped.problem.unwrap().contains("deleted and created again"));

    weir.kill();
    std::fs::write(weir.folder.path().join("weir.toml"), READINGS.replace("10s", "20s")).unwrap();
    weir.spawn();
    weir.await_health(503, "its definition has changed");
}
