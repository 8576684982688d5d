//! How long an order takes to reach the chart in a real browser.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;
use weir_harness::{Broker, Browser, Order, until};

use crate::{demo_on, quantile, report};

const ORDERS: f64 = 900.0;

/// Notes, for each order, the time of the frame in which the chart first counts it.
const WATCH: &str = "
    const header = document.querySelector('.of-count header p');
    const counts = new Map();
    window.drawn = [];
    const look = () => {
        const [, count, minute] = header.textContent.replaceAll(',', '').match(/(\\d+).* (\\S+)$/) ?? [];
        if (minute) counts.set(minute, Number(count));
        return [...counts.values()].reduce((sum, count) => sum + count, 0);
    };
    const before = look();
    new MutationObserver(() => {
        const total = look() - before;
        requestAnimationFrame(() => { while (drawn.length < total) drawn.push(Date.now()); });
    }).observe(header, { subtree: true, childList: true, characterData: true });
";

pub fn measure(scale: f64) {
    let orders = (ORDERS * scale.clamp(0.05, 1.0)) as i64;
    println!("live: {orders} orders at about 30 a second, from being sent until drawn in Chromium");
    let broker = Broker::start();
    let weir = demo_on(&broker, "--rate 0 --history 0s");
    // A JVM that has just started is slow for reasons that are not Weir's.
    (0..200).for_each(|_| assert_eq!(weir.post("/orders/produce/1").status, 200));
    weir.caught_up("orders");
    let page = Browser::open(&format!("http://{}/ui/", weir.address));
    page.await_text(".of-count header", " at ");
    page.run(WATCH, &[]);

    let (sender, mut dice) = (broker.sender(weir::orders::TOPIC, &[]), fastrand::Rng::with_seed(1));
    let mut timed = |what: &str, send: &(dyn Fn(i64) + Sync)| {
        let already = page.run("return drawn.length", &[]).as_u64().unwrap() as usize;
        let mut sent = Vec::new();
        std::thread::scope(|scope| {
            for id in 0..orders {
                std::thread::sleep(Duration::from_millis(dice.u64(..=66)));
                // The header shows the newest minute only, so none is sent while two are being counted.
                while !(500..59_000).contains(&(Timestamp::now().as_millisecond() % 60_000)) {
                    std::thread::sleep(Duration::from_millis(10));
                }
                sent.push(Timestamp::now().as_millisecond() as f64);
                scope.spawn(move || send(id));
            }
        });
        let drawn =
            || serde_json::from_value::<Vec<f64>>(page.run("return drawn", &[])).unwrap().split_off(already);
        let drawn =
            until("every order to be drawn", || Some(drawn()).filter(|drawn| drawn.len() == sent.len()));
        let delay = |share| quantile(drawn.iter().zip(&sent).map(|(drawn, sent)| drawn - sent), share);
        report(what, format_args!("median {} ms, p99 {} ms", delay(0.5), delay(0.99)));
    };
    let bare = |id| {
        sender.order(Order {
            id: 1_000_000 + id,
            customer: id % 1000 + 1,
            cents: 10_000,
            second: Timestamp::now().as_second(),
        });
    };
    timed("sent by a bare producer", &bare);
    timed("sent by POST /orders/produce/1", &|_| assert_eq!(weir.post("/orders/produce/1").status, 200));

    ["history", "copy"].into_iter().for_each(|topic| broker.create_topic(topic, 16));
    let history: Vec<_> =
        (0..200_000).map(|id| Order { id, customer: id % 1000 + 1, cents: 10_000, second: 0 }).collect();
    broker.sender("history", &[]).orders(&history);
    let replay = weir
        .launch(json!({ "topic": "history", "rate": 1000, "target": { "kind": "topic", "topic": "copy" } }));
    timed("bare, beside a copy at 1,000 a second", &bare);
    let replay = weir.replay(&replay);
    // Its saved progress is too coarse to tell much of a shortened run.
    assert!(!replay.is_settled() && (scale < 1.0 || replay.processed_records > 20_000));
}
