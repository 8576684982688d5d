//! A backlog is read by several threads, with its partitions side by side.

use serde_json::{Value, json};
use weir_harness::{Broker, Order, Weir, recount, totals, until, wait};

use crate::{IN_2019, TOPIC, on, orders, weir};

/// Enough for a pipeline that has been keeping up to take another reader.
const ORDERS: i64 = 350_000;

fn create(weir: &Weir, name: &str, rate: Option<u32>) {
    let measures = json!({ "total_order_amt": "sum(totalAmt)" });
    let definition = json!({ "name": name, "topic": TOPIC, "time": "orderTime", "key": "custId", "measures": measures, "rate": rate });
    weir.post_json("/api/pipelines", &definition).ok::<Value>();
}

#[test]
fn a_backlog_is_counted_exactly_and_its_first_windows_close_long_before_its_end() {
    let broker = Broker::start();
    broker.create_topic(TOPIC, 16);
    let weir = weir(&format!("serve {}", on(&broker)), "").started();
    create(&weir, "running", None);
    wait("it to read", || weir.pipeline("running").lag == Some(0));

    // The last partition has half of all, and one order in a thousand is an hour late.
    let mut backlog = orders(1, ORDERS, IN_2019..IN_2019 + 3 * 3600);
    backlog.iter_mut().step_by(2).for_each(|order| order.customer = 15);
    backlog.iter_mut().skip(10_001).step_by(1000).for_each(|order| order.second -= 3600);
    let sender = broker.transaction(TOPIC);
    for order @ Order { id, .. } in &backlog {
        sender.send(order.partition(), b"", Some(order.json().as_bytes()), Some(IN_2019 * 1000 + id));
        if id % 5000 == 0 {
            sender.send(order.partition(), b"", Some(b"no order"), Some(IN_2019 * 1000 + id));
        }
    }
    sender.commit();

    // Read one after the other, the last partition would begin after half of all, and no window could close before.
    create(&weir, "slow", Some(3000));
    let counted = until("a window to close", || {
        let has_closed =
            weir.windows("slow").iter().any(|window| window.closed && window.start.as_second() >= IN_2019);
        has_closed.then(|| weir.pipeline("slow").records)
    });
    assert!(counted < ORDERS as u64 / 3, "{counted}");

    create(&weir, "new", None);
    let sums = recount(backlog.iter().copied(), 60);
    for name in ["running", "new"] {
        let status = weir.caught_up(name);
        assert_eq!((status.records, status.rejected, status.late), (ORDERS as u64, 70, 340), "{name}");
        assert!(
            weir.totals(name) == totals(&sums) && weir.sums(name) == sums,
            "{name} differs from the recount"
        );
    }
}
