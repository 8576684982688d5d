//! `kill -9` at random moments, under load.

use std::thread::sleep;
use std::time::Duration;

use weir_harness::{Broker, wait};
use weir_shared::replay::{Replay, ReplayState};

use crate::results::{ORDERS, Results};
use crate::{count, on, settled_orders, weir};

const KILLS: u32 = 12;

/// Windows of a second close, and are published, all the time, so kills land in the middle of that too.
pub const SECONDS: Results =
    Results { pipeline: "seconds", totals: "second_totals", keyed: "second_keyed", window_seconds: 1 };
pub const CONFIG: &str = r#"
[[pipeline]]
name = "seconds"
topic = "order_queue"
time = "orderTime"
window = "1s"
grace = "0s"
key = "custId"
measures = { total_order_amt = "sum(totalAmt)" }
emit = "close"
names = { totals = "second_totals", keyed = "second_keyed", window = "minute", key = "cust_id", count = "num_of_orders", keys = "num_of_ordered_customer" }
"#;

#[test]
fn kills_lose_and_double_nothing() {
    let broker = Broker::start();
    let mut weir = weir(&format!("demo --rate 1000 --history 3m {}", on(&broker)), CONFIG);
    let (mut dice, mut replays) = (fastrand::Rng::with_seed(1), Vec::new());
    for round in 0..KILLS {
        weir.spawn();
        // Every third kill comes during the start: the creation of topics, the history, or the recovery.
        if round % 3 != 0 {
            weir.await_health(200, "");
            let counted = weir.pipeline("seconds").records;
            wait("work to resume", || {
                weir.pipeline("seconds").records > counted && weir.orders().processed > 0
            });
            assert!(weir.post("/api/orders/late?count=100").status < 300);
            replays.push(weir.post("/replays/from-beginning?maxRecords=4000&rate=5000").ok::<Replay>());
        }
        sleep(Duration::from_millis(dice.u64(..1500)));
        weir.kill();
    }
    let weir = weir.started();
    let orders = settled_orders(&weir, &broker);
    let placed = orders.len() as u64;
    let columns = "order_id, prod_code, pay_amt, discount, total_amt, cust_id, order_time, pay_time";
    assert_eq!(count(&weir, &format!(r#""order" JOIN processed_order USING ({columns})"#)), placed);
    assert_eq!((weir.orders().processed, weir.orders().missing), (placed, 0));

    ORDERS.assert_exact(&weir, &broker, &orders);
    SECONDS.assert_exact(&weir, &broker, &orders);
    assert!(!SECONDS.corrections(&broker).is_empty() && broker.read(SECONDS.totals).len() > 100);
    for replay in &replays {
        let replay = weir.finished(replay);
        assert_eq!(replay.status, ReplayState::Completed);
        assert!(replay.processed_records == 4000 || replay.remaining_offsets == 0, "{replay:?}");
    }
}
