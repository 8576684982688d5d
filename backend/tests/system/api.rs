//! Reading results, over REST and the WebSocket.

use serde_json::{Value, json};
use weir_harness::{Broker, Order, Viewer, cents, recount};
use weir_shared::pipeline::{KeyTotals, TopKeys, Windows};
use weir_shared::replay::ReplayState;

use crate::{IN_2019, TOPIC, orders, quiet_demo};

#[test]
fn queries_cover_exactly_the_windows_asked_for() {
    let broker = Broker::start();
    let weir = quiet_demo(&broker);
    // More windows and rows than one page of a reply holds.
    let mut sent = orders(1, 12_000, IN_2019..IN_2019 + 1200 * 60);
    sent.extend((0..8).map(|minute| Order {
        id: 20_000 + minute,
        customer: 997,
        cents: 100 << minute,
        second: IN_2019 + minute * 60,
    }));
    broker.sender(TOPIC, &[]).orders(&sent);
    weir.caught_up("orders");
    let sums = recount(sent.iter().copied(), 60);
    assert!(weir.sums("orders") == sums);
    assert_eq!(weir.windows("orders").len(), 1200);
    let ask = |question: &str| weir.get(&format!("/api/pipelines/orders/{question}"));

    let ranges = [
        "from=2019-09-10T00:02:00Z&to=2019-09-10T00:05:00Z",
        "from=2019-09-10T02:02:00+02:00&to=2019-09-10T02:05:00%2B02:00",
        "FROM=2019-09-10%2000:01:30&to=1568073900",
    ];
    for range in ranges {
        let Windows { windows } = ask(&format!("windows?{range}")).ok();
        assert!(
            windows.iter().map(|window| window.start.as_second() - IN_2019).eq([120, 180, 240]),
            "{range}"
        );
        assert_eq!(
            ask(&format!("rows?{range}")).text.lines().count() as u64,
            windows.iter().map(|window| window.keys).sum::<u64>()
        );
    }
    assert_eq!(ask("windows?from=&to=2019-09-10").text, r#"{"windows":[]}"#);

    let customer = |query: &str| {
        let totals: KeyTotals = ask(&format!("keys/997?{query}")).ok();
        (totals.count, totals.measures["total_order_amt"].clone())
    };
    assert_eq!(customer("at=2019-09-10T00:06:59Z&span=1m"), (1, "64.00".into()));
    assert_eq!(customer("at=2019-09-10T00:06:00Z&span=5m"), (5, "124.00".into()));
    assert_eq!(customer("at=2019-09-10T00:06:00Z"), (5, "124.00".into()));
    assert_eq!(customer("at=&span=5m"), (0, "0".into()));
    assert_eq!(customer("span=1000000d"), (8, "255.00".into()));

    let mut ranked: Vec<_> = recount(sent.iter().copied(), 86_400)
        .into_iter()
        .map(|((_, key), (_, cents))| (cents, key.to_string()))
        .collect();
    ranked.sort_by(|a, b| b.cmp(a));
    let TopKeys { keys } = ask("top?at=2019-09-10T23:59:00Z&span=1d&limit=3").ok();
    let top = keys.iter().map(|top| (cents(&top.measures["total_order_amt"]), top.key.as_slice()[0].clone()));
    assert_eq!(top.collect::<Vec<_>>(), ranked[..3]);

    for (question, field) in [
        ("windows?from=03/04/2027", "from"),
        ("rows?from=2020-01-01&to=2019-01-01", "to"),
        ("keys/1?span=5", "span"),
    ] {
        let reply = ask(question);
        assert_eq!(
            (reply.problem().0, &serde_json::from_str::<Value>(&reply.text).unwrap()["field"]),
            (400, &json!(field))
        );
    }
    assert_eq!(weir.get("/api/pipelines/nothing").problem(), (404, "there is no pipeline nothing".into()));
    assert_eq!(weir.get("/api/nothing").problem().0, 404);
    assert_eq!(weir.post("/api/health").problem().0, 405);
}

#[test]
fn pushed_updates_come_to_the_same_board_as_a_fresh_snapshot() {
    let broker = Broker::start();
    let weir = quiet_demo(&broker);
    let mut viewer = Viewer::connect(&weir, &[]).unwrap();
    for path in ["/orders/produce/300", "/api/orders/late?count=50", "/replays/from-beginning"] {
        weir.post(path).ok::<Value>();
    }
    viewer.until("everything to be pushed", |board| {
        let pipeline = &board.pipelines["orders"];
        pipeline.windows.iter().map(|window| window.count).sum::<u64>() == 350
            && pipeline.top.len() == 10
            && board.orders.as_ref().unwrap().processed == 350
            && board.replays.first().is_some_and(|replay| replay.status == ReplayState::Completed)
    });
    viewer.until("the boards to agree", |board| {
        *board == Viewer::connect(&weir, &[]).unwrap().board
            && board.pipelines["orders"].windows == weir.windows("orders")
    });
}
