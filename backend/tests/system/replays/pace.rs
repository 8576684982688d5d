//! A replay goes no faster than it may. How closely it keeps its rate is measured in the benchmark.

use std::time::Instant;

use serde_json::json;
use weir_harness::{Broker, wait};
use weir_shared::replay::{Replay, ReplayDetail, ReplayState};

use super::{assert_same, payment, payments, serve, to_topic};

#[test]
fn a_rate_has_no_opening_burst_spreads_over_the_partitions_and_can_be_changed() {
    let broker = Broker::start();
    let source = payments(&broker, "pay", 4, 40_000);
    broker.create_topic("copy", 4);
    let (weir, launched) = (serve(&broker, ""), Instant::now());
    let replay = weir.launch(json!({ "topic": "pay", "rate": 100, "target": to_topic("copy") }));
    wait("some seconds of it", || {
        let now = weir.replay(&replay);
        assert!(now.processed_records as f64 <= 100.0 * launched.elapsed().as_secs_f64(), "{now:?}");
        now.processed_records >= 300 && now.seconds_left.is_some()
    });
    let detail: ReplayDetail = weir.get("/api/replays/1").ok();
    assert!(
        detail.partitions.iter().all(|partition| partition.next >= 30) && detail.history.len() > 2,
        "{detail:?}"
    );

    let change = |change| weir.patch("/api/replays/1", change);
    assert_eq!(change(json!({ "rate": 0 })).problem().0, 400);
    assert_eq!(change(json!({ "filter": "true" })).problem().0, 400);
    assert_eq!(change(json!({ "rate": 20_000 })).ok::<Replay>().rate.map(u32::from), Some(20_000));
    assert_eq!(weir.finished(&replay).status, ReplayState::Completed);
    assert_same(&broker.read_raw("copy"), &source);
    assert_eq!(change(json!({ "rate": 5 })).problem().0, 409);
}

#[test]
fn a_replay_yields_to_a_group_and_says_when_that_is_stuck() {
    let broker = Broker::start();
    let source = payments(&broker, "pay", 2, 3000);
    broker.create_topic("copy", 2);
    let weir = serve(&broker, "");
    let replay = weir.launch(json!({ "topic": "pay", "yieldTo": { "group": "billing", "maxLag": 500 }, "target": to_topic("copy") }));
    weir.await_waiting(
        &replay,
        "the group billing: its lag is 500, the bound is 500, and it has committed no offsets",
    );

    let mut sent = 500;
    for step in 1..=2 {
        // As a consumer does that commits one past the last record that it has handled.
        let handled = broker.read_raw("copy");
        assert_eq!(handled.len() as u64, sent);
        let next = |partition| {
            handled.iter().rfind(|record| record.partition == partition).map_or(0, |last| last.offset + 1)
        };
        if step == 2 {
            // Such a consumer never gets past these, and the replay must not wait for it to.
            broker.transaction("copy").raw(&(0..2000).map(|n| payment(n, 2)).collect::<Vec<_>>()).abort();
        }
        broker.commit("billing", "copy", &[next(0), next(1)]);
        weir.await_replay(&replay, "the group's progress to be matched", |now| {
            now.processed_records > sent + 480
        });
        let stuck = weir.await_waiting(&replay, "the bound is 500, and it has not moved for");
        assert!(stuck.processed_records <= sent + 500);
        sent = stuck.processed_records;
    }
    weir.patch("/api/replays/1", json!({ "yieldTo": null })).ok::<Replay>();
    assert_eq!(weir.finished(&replay).status, ReplayState::Completed);
    assert_same(&broker.read_raw("copy"), &source);

    // One that is stuck before its first commit in the target holds the replay back too.
    broker.create_topic("fresh", 2);
    broker.commit("new", "pay", &[1500, 1500]);
    let member = broker.member("new", "fresh");
    let held = weir.launch(
        json!({ "topic": "pay", "yieldTo": { "group": "new", "maxLag": 500 }, "target": to_topic("fresh") }),
    );
    assert_eq!(weir.await_waiting(&held, "the group new: its lag is 500").processed_records, 500);
    drop(member);

    // A group that reads something else than the target is measured there.
    let counting = weir.launch(json!({ "topic": "pay", "yieldTo": { "group": "far", "maxLag": 1000 }, "target": { "kind": "count" } }));
    weir.await_waiting(&counting, "the group far, which has committed no offsets");
    broker.commit("far", "pay", &[0, 0]);
    assert_eq!(weir.await_waiting(&counting, "its lag is 3000").processed_records, 0);
    broker.commit("far", "pay", &[1500, 1500]);
    assert_eq!(weir.finished(&counting).processed_records, 3000);
}
