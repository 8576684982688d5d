//! Three instances on three brokers and one database, under load, while each of them fails in turn.
//!
//! `WEIR_FAULT_ROUNDS` makes it longer, `WEIR_FAULT_SEED` changes its dice, and `WEIR_TEST_DATABASE` its database.

use std::sync::Arc;
use std::thread::sleep;
use std::time::Duration;

use serde_json::json;
use weir_harness::{Broker, Database, Engine, Weir, until, wait};
use weir_shared::replay::ReplayState;

use crate::crashes::{CONFIG, SECONDS};
use crate::replays::{assert_same, payments, to_topic};
use crate::results::ORDERS;
use crate::{TOPIC, count, settled_orders, weir};

#[derive(Clone, Copy, Debug)]
enum Fault {
    Kill,
    /// Until the others have all its work, which is past its session's and its leases' ends.
    Freeze,
    KillBroker,
    RestartDatabase,
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap())
}

/// Waits until these instances alone place, count, publish and copy.
fn all_goes_on(instances: &[&Weir]) {
    wait("the work to be shared out", || {
        instances.iter().map(|weir| weir.instances()).all(|all| {
            let partitions: usize = all.iter().filter_map(|it| it.reads.get("seconds")).map(Vec::len).sum();
            let publishers = all.iter().flat_map(|it| &it.publishes).count();
            (all.len(), partitions, publishers) == (instances.len(), 16, 2)
        })
    });
    let progress = || {
        until("an answer", || {
            let [orders, seconds, copy] = ["/api/orders", "/api/pipelines/seconds", "/api/replays/1"]
                .map(|path| serde_json::from_str::<serde_json::Value>(&instances[0].get(path).text).unwrap());
            let closed = seconds["closedThrough"].as_str()?.parse::<jiff::Timestamp>().ok()?.as_second();
            Some([orders["processed"].as_i64()?, closed, copy["processedRecords"].as_i64()?])
        })
    };
    let before = progress();
    wait("every job to go on", || progress().iter().zip(before).all(|(&now, before)| now > before));
}

#[test]
fn no_failure_loses_or_doubles_anything() {
    let (rounds, seed) = (setting("WEIR_FAULT_ROUNDS", 1), setting("WEIR_FAULT_SEED", 1));
    let engine = Engine::chosen().filter(|&engine| engine != Engine::Sqlite).unwrap_or(Engine::Postgres);
    let (mut broker, database, mut dice) =
        (Broker::cluster(), Arc::new(Database::start(engine)), fastrand::Rng::with_seed(seed));
    let source = payments(&broker, "pay", 3, 10_000 * rounds as i64);
    broker.create_topic("copy", 3);
    let command_line = format!("demo --rate 300 --history 3m --brokers {}", broker.address);
    let mut instances = [(); 3].map(|()| weir(&command_line, CONFIG).using(&database));
    instances.iter_mut().for_each(Weir::spawn);
    instances.iter_mut().for_each(|weir| weir.await_health(200, ""));
    let request = json!({ "topic": "pay", "rate": 5, "target": to_topic("copy") });
    wait("the launch", || instances[0].post_json("/api/replays", &request).status != 503);
    let copy = instances[0].get("/api/replays/1").ok();

    for _ in 0..rounds {
        let mut faults = [Fault::Kill, Fault::Freeze, Fault::KillBroker, Fault::RestartDatabase];
        dice.shuffle(&mut faults);
        for fault in faults {
            all_goes_on(&instances.each_ref());
            instances[dice.usize(..3)].post("/api/orders/late?count=100");
            sleep(Duration::from_millis(dice.u64(..1000)));
            // One that has a job of its own, since all fold.
            let job = dice.usize(..3);
            let victim = until("a victim", || {
                let mut jobs = instances.iter().map(Weir::instance);
                jobs.position(|it| {
                    [it.publishes.contains(&"seconds".into()), it.runs_orders, !it.replays.is_empty()][job]
                })
            });
            instances.swap(0, victim);
            let [victim, one, other] = &mut instances;
            eprintln!("seed {seed}: {fault:?}");
            match fault {
                Fault::Kill => {
                    victim.kill();
                    all_goes_on(&[one, other]);
                    victim.spawn();
                    victim.await_health(200, "");
                }
                Fault::Freeze => {
                    victim.freeze();
                    all_goes_on(&[one, other]);
                    victim.thaw();
                }
                Fault::KillBroker => {
                    let node = dice.usize(..3);
                    broker.kill(node);
                    all_goes_on(&[victim, one, other]);
                    broker.nodes[node].restart().unwrap();
                    broker.await_replicas();
                }
                Fault::RestartDatabase => {
                    database.kill();
                    one.await_health(503, "Database");
                    // Sometimes for longer than a lease lasts.
                    sleep(Duration::from_millis(dice.u64(..9000)));
                    database.restart();
                }
            }
        }
    }

    all_goes_on(&instances.each_ref());
    instances.iter_mut().for_each(|weir| weir.await_health(200, ""));
    let [weir, other, _] = &instances;
    other.patch("/api/replays/1", json!({ "rate": null })).ok::<serde_json::Value>();
    let orders = settled_orders(weir, &broker);
    assert_eq!((count(weir, "processed_order"), other.orders().missing), (orders.len() as u64, 0));
    ORDERS.assert_exact(weir, &broker, &orders);
    SECONDS.assert_exact(other, &broker, &orders);
    assert!(weir.pipeline("seconds").late > 0 && !SECONDS.corrections(&broker).is_empty());
    assert_eq!(weir.finished(&copy).status, ReplayState::Completed);
    assert_same(&broker.read_raw("copy"), &source);
    assert_eq!(
        [TOPIC, SECONDS.keyed, "seconds.corrections", "weir.checkpoints"].map(|topic| broker.replicas(topic)),
        [3; 4]
    );
}
