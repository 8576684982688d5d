//! Audit and repair of a pipeline's tables.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde_json::{Value, json};
use weir_harness::{Broker, Engine, Order, Weir, recount, totals, wait};
use weir_shared::replay::{AuditCounts, Difference, Differences, Finding, Replay};

use super::{assert_refused, serve, with};
use crate::{IN_2019, TOPIC, count, on, orders, quiet_demo, weir};

fn audit(pipeline: &str, repair: bool) -> Value {
    json!({ "target": { "kind": "audit", "pipeline": pipeline, "repair": repair } })
}

fn differences(weir: &Weir, audit: &Replay) -> Vec<Difference> {
    weir.get(&format!("/api/replays/{}/differences?limit=100000", audit.number))
        .ok::<Differences>()
        .differences
}

fn await_closed(weir: &Weir, pipeline: &str, windows: usize) {
    weir.caught_up(pipeline);
    wait("the windows to close", || {
        weir.windows(pipeline).iter().filter(|window| window.closed).count() >= windows
    });
}

/// One order in each partition, late enough to close every window before its own.
fn closers(second: i64) -> Vec<Order> {
    (1..=16).map(|customer| Order { id: 9_000_000 + customer, customer, cents: 100, second }).collect()
}

#[test]
fn an_audit_lists_exactly_what_was_spoiled_and_a_repair_mends_it_under_late_traffic() {
    let broker = Broker::start();
    let mut weir = quiet_demo(&broker);
    // Five minutes, a gap of two, and a minute with more keys than are compared at a time.
    let wide = (1..=9000).map(|customer| Order {
        id: 100_000 + customer,
        customer,
        cents: customer,
        second: IN_2019 + 420,
    });
    let mut sent = [orders(1, 5000, IN_2019..IN_2019 + 300), wide.collect(), closers(IN_2019 + 600)].concat();
    let sender = broker.sender(TOPIC, &[]);
    sender.orders(&sent);
    await_closed(&weir, "orders", 6);
    wait("the windows to be published", || broker.read("minute_statistics").len() >= 6);
    let range =
        json!({ "from": { "time": "2019-09-10 00:00:30" }, "to": { "time": "2019-09-10T00:08:00Z" } });
    let clean = weir.completed(with(&audit("orders", false), range.clone()));
    assert_eq!(clean.audit, Some(AuditCounts { windows: 6, ..AuditCounts::default() }));

    let (mut dice, db, mut spoiled) = (fastrand::Rng::with_seed(2), weir.database(), BTreeSet::new());
    let rows = weir.rows("orders");
    for row in dice.choose_multiple(rows.iter().filter(|row| row.start.as_second() < IN_2019 + 480), 200) {
        let (minute, customer) = (row.start.strftime("%F %R").to_string(), row.key.as_slice()[0].clone());
        let edits = [
            "UPDATE user_statistics SET num_of_orders = num_of_orders + 1",
            "UPDATE user_statistics SET total_order_amt = '0.01'",
            "DELETE FROM user_statistics",
        ];
        db.sql(&format!("{} WHERE minute = '{minute}' AND cust_id = '{customer}'", edits[dice.usize(..3)]));
        spoiled.insert((minute, Some(customer)));
    }
    // Only SQLite lets an amount be no number.
    let (amount, columns) = (
        if db.engine == Engine::Sqlite { "lots" } else { "-7.00" },
        "minute, num_of_orders, total_order_amt, weir_version",
    );
    for edit in [
        "UPDATE minute_statistics SET num_of_ordered_customer = 1 WHERE minute = '2019-09-10 00:01'",
        "DELETE FROM minute_statistics WHERE minute = '2019-09-10 00:04'",
        &format!(
            "INSERT INTO minute_statistics ({columns}, num_of_ordered_customer, weir_start, weir_late, weir_closed)
             VALUES ('2019-09-10 00:05', 1, '5', 1, 1, 1568073900000, 0, 1)"
        ),
        &format!(
            "INSERT INTO user_statistics ({columns}, cust_id)
             VALUES ('2019-09-10 00:06', -1, '{amount}', 1, 'ghost'), ('2019-09-10 00:02', 1, '5', 1, 'ghost')"
        ),
    ] {
        db.sql(edit);
    }
    let by_hand = [("01", None), ("04", None), ("05", None), ("06", Some("ghost")), ("02", Some("ghost"))];
    spoiled.extend(by_hand.map(|(minute, key)| (format!("2019-09-10 00:{minute}"), key.map(String::from))));

    let (stop, place) = (AtomicBool::new(false), |found: &Difference| {
        (found.start.strftime("%F %R").to_string(), found.key.as_ref().map(|key| key.as_slice()[0].clone()))
    });
    let late = std::thread::scope(|scope| {
        // To the very windows that are being repaired, faster than the pipeline saves.
        let traffic = scope.spawn(|| {
            let order = |n: i64| Order {
                id: 200_000 + n,
                customer: 20_000 + n % 50,
                cents: 100,
                second: IN_2019 + [0, 70, 130, 190, 420][n as usize % 5],
            };
            let paced = (0..20_000).take_while(|_| !stop.load(Relaxed)).map(order);
            paced
                .inspect(|&order| sender.order(order))
                .inspect(|_| std::thread::sleep(std::time::Duration::from_millis(3)))
                .collect::<Vec<_>>()
        });
        // It is killed in the middle of its recount.
        let found = weir.launch(with(&with(&audit("orders", false), range.clone()), json!({ "rate": 3000 })));
        weir.await_replay(&found, "progress", |now| now.processed_records > 0);
        weir.kill();
        weir.spawn();
        weir.await_health(200, "");
        let found = weir.finished(&found);
        let listed = differences(&weir, &found);
        assert_eq!(
            (BTreeSet::from_iter(listed.iter().map(place)), found.audit.unwrap().differences),
            (spoiled, 205)
        );
        let ghost = listed.iter().find(|found| place(found).0.ends_with("06")).unwrap();
        assert!(
            ghost
                .finding
                .cells()
                .eq([("num_of_orders", Some("-1"), None), ("total_order_amt", Some(amount), None)])
        );

        let repair = || weir.completed(with(&audit("orders", true), range.clone())).audit.unwrap();
        assert_eq!([repair().repaired, repair().repaired], [205, 0]);
        stop.store(true, Relaxed);
        traffic.join().unwrap()
    });
    sender.flush();
    sent.extend(late);
    weir.caught_up("orders");
    let sums = recount(sent, 60);
    assert!(weir.sums("orders") == sums && weir.totals("orders") == totals(&sums));
    assert_eq!(weir.database().tables_like("weir_audit%d"), 0);

    // Readers of the result topics come to the same, and no window is published twice.
    wait("the corrections", || {
        let topics =
            ["user_statistics", "minute_statistics", "orders.corrections"].map(|topic| broker.read(topic));
        let latest: BTreeMap<_, Value> = topics
            .iter()
            .flatten()
            .map(|message| (&message.key, serde_json::from_str(&message.value).unwrap()))
            .collect();
        let counted = |value: &Value| value["num_of_orders"].as_u64().unwrap();
        let removed: Vec<_> = latest.iter().filter(|(_, value)| counted(value) == 0).collect();
        let in_range = latest.values().filter(|value| value["minute"].as_str() < Some("2019-09-10 00:08"));
        assert_eq!(BTreeSet::from_iter(topics[1].iter().map(|message| &message.key)).len(), topics[1].len());
        removed.len() == 3
            && in_range.map(counted).sum::<u64>() == 2 * (sums.values().map(|sum| sum.0).sum::<u64>() - 16)
    });
}

#[test]
fn rows_whose_records_may_be_gone_are_never_changed() {
    let broker = Broker::start();
    broker.create_topic(TOPIC, 16);
    broker.create_topic("latest", 1);
    let define = |name: &str, more: &str| {
        format!(
            "[[pipeline]]\nname = '{name}'\ntime = 'orderTime'\nmeasures = {{ least = 'min(totalAmt)', mean = 'avg(totalAmt)' }}\n{more}\n"
        )
    };
    let config = [
        define("pairs", "topic = 'order_queue'\nkey = ['custId', 'productCode']"),
        define("drops", "topic = 'order_queue'\nlate = 'drop'"),
        define("latest", "topic = 'latest'"),
    ];
    let sent = [orders(1, 3000, IN_2019..IN_2019 + 180), closers(IN_2019 + 300)].concat();
    broker.sender(TOPIC, &[]).orders(&sent);
    let latest = broker.sender("latest", &[]);
    // Compaction will take the first order, and no other.
    let send =
        |order: &Order| latest.send(0, &order.id.max(2).to_be_bytes(), Some(order.json().as_bytes()), None);
    sent.iter().for_each(send);
    latest.flush();
    let weir = weir(&format!("serve {}", on(&broker)), &config.concat()).started();
    ["pairs", "drops", "latest"].into_iter().for_each(|pipeline| await_closed(&weir, pipeline, 3));

    let right = weir.rows("pairs");
    weir.database().sql("UPDATE pairs_keyed SET mean = '1'");
    weir.database().sql("UPDATE latest_totals SET count = 1 WHERE window_start < '2019-09-10 00:02'");
    broker.delete_records(TOPIC, 3, 1);
    let repair = weir.completed(with(&audit("pairs", true), json!({ "to": { "time": IN_2019 + 180 } })));
    let (counts, listed) = (repair.audit.unwrap(), differences(&weir, &repair));
    let in_minutes = |minutes: std::ops::Range<i64>| {
        right.iter().filter(|row| minutes.contains(&((row.start.as_second() - IN_2019) / 60))).count() as u64
    };
    assert_eq!(
        counts,
        AuditCounts {
            windows: 3,
            unverifiable_windows: 1,
            differences: in_minutes(1..3),
            repaired: in_minutes(1..3)
        }
    );
    assert!(
        matches!(&listed[0].finding, Finding::Unverifiable { reason } if reason.contains("partition 3 begins at offset 1"))
    );
    assert_eq!(listed[1].key.as_ref().unwrap().as_slice().len(), 2);
    assert_eq!(
        count(&weir, "pairs_keyed WHERE mean = '1' AND window_start < '2019-09-10 00:03'"),
        in_minutes(0..1)
    );
    assert_eq!(weir.rows("pairs"), right);

    // The topic was compacted once, and nothing in its settings says so now.
    broker.set_topic_config(
        "latest",
        &[("cleanup.policy", "compact"), ("segment.ms", "100"), ("min.cleanable.dirty.ratio", "0.0")],
    );
    wait("compaction", || {
        send(&closers(IN_2019 + 300)[0]);
        latest.flush();
        broker.read_raw("latest")[0].offset > 0
    });
    broker.set_topic_config("latest", &[("cleanup.policy", "delete"), ("retention.ms", "-1")]);
    let compacted = weir.completed(with(&audit("latest", true), json!({ "to": { "time": IN_2019 + 180 } })));
    assert_eq!(
        compacted.audit,
        Some(AuditCounts { windows: 3, unverifiable_windows: 1, differences: 1, repaired: 1 })
    );
    let reason = "the topic has only 999 of the 1000 records that were counted".into();
    assert_eq!(
        (differences(&weir, &compacted).remove(0).finding, count(&weir, "latest_totals WHERE count = 1")),
        (Finding::Unverifiable { reason }, 1)
    );
    assert_eq!(weir.completed(audit("drops", false)).audit.unwrap().differences, 0);
    assert_refused(&weir, &audit("drops", true), 400, "target.repair: ");
    assert_refused(
        &weir,
        &with(&audit("pairs", false), json!({ "filter": "true" })),
        400,
        "filter: an audit needs every record",
    );
    assert_refused(&serve(&broker, ""), &audit("pairs", false), 400, "target.pipeline: ");
}
