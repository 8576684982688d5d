//! No second run by accident.

use serde_json::{Value, json};
use weir_harness::{Broker, Raw};
use weir_shared::Problem;
use weir_shared::replay::{Replay, ReplayState};

use super::{assert_refused, payment, payments, serve, to_topic, with};

#[test]
fn the_same_records_go_to_the_same_topic_again_only_if_that_is_meant() {
    let broker = Broker::start();
    payments(&broker, "pay", 2, 300);
    ["a", "b", "c"].into_iter().for_each(|topic| broker.create_topic(topic, 2));
    let mut weir = serve(&broker, "");
    let to = |topic: &str| json!({ "topic": "pay", "target": to_topic(topic) });
    let only = |status: &str| with(&to("a"), json!({ "filter": format!("value.status == '{status}'") }));

    // A double click, with a key and without.
    let keyed = |weir: &weir_harness::Weir, request: &Value| {
        weir.try_request("POST", "/api/replays", &[("idempotency-key", "k1")], &request.to_string()).unwrap()
    };
    let at_once = |send: &(dyn Fn() -> u16 + Sync)| {
        let mut statuses =
            std::thread::scope(|scope| [(); 4].map(|()| scope.spawn(send)).map(|call| call.join().unwrap()));
        statuses.sort_unstable();
        statuses
    };
    assert_eq!(at_once(&|| keyed(&weir, &only("failed")).status), [200, 200, 200, 201]);
    assert_eq!(at_once(&|| weir.post_json("/api/replays", &to("b")).status), [201, 409, 409, 409]);
    weir.kill();
    let weir = weir.started();
    let first = weir.finished(&keyed(&weir, &only("failed")).ok());
    assert_eq!((first.number, first.processed_records, keyed(&weir, &only("ok")).problem().0), (1, 100, 422));

    // The records count, and not how they are asked for.
    let respelled = with(&to("a"), json!({ "filter": "value.n == 297", "partitions": [1] }));
    let refusal: Problem = serde_json::from_str(&weir.post_json("/api/replays", &respelled).text).unwrap();
    assert_eq!((refusal.status, refusal.replay), (409, Some(first.replay_group_id)));
    assert!(
        refusal.detail.contains("offset 148 of partition 1")
            && weir.preview(&respelled).repeats == Some(refusal.detail)
    );
    assert_eq!(weir.completed(only("ok")).processed_records, 200);
    assert_eq!(broker.read_raw("a").len(), 300);
    weir.completed(with(&to("a"), json!({ "allowDuplicates": true })));
    assert_eq!(broker.read_raw("a").len(), 600);
    broker.delete_topic("a");
    broker.create_topic("a", 2);
    weir.completed(to("a"));

    // One that may go on lays claim to all of its range.
    let slow = weir.launch(with(&to("c"), json!({ "rate": 5 })));
    weir.await_replay(&slow, "progress", |now| now.processed_records > 0);
    weir.order(&slow, "pause").ok::<Replay>();
    let (last, rest) = (
        json!({ "filter": "value.n == 299" }),
        with(&to("c"), json!({ "from": { "replay": slow.replay_group_id } })),
    );
    assert_refused(&weir, &with(&to("c"), last), 409, "replay 6 ");
    assert_refused(&weir, &rest, 400, "from.replay: replay 6 has not stopped");
    weir.order(&slow, "cancel").ok::<Replay>();
    assert_eq!(weir.finished(&slow).processed_records + weir.completed(rest).processed_records, 300);
    assert_eq!(broker.read_raw("c").len(), 300);

    // A retry is a second run too, if another replay has sent the refused records since.
    broker.create_topic_with("keyed", 2, &[("cleanup.policy", "compact")]);
    broker.sender("pay", &[]).raw(&[Raw { key: None, ..payment(300, 2) }]);
    let failed = weir.finished(&weir.launch(to("keyed")));
    assert_eq!((failed.status, failed.refused_records), (ReplayState::Failed, 1));
    let twin = weir.finished(&weir.launch(with(&to("keyed"), json!({ "filter": "key == null" }))));
    broker.set_topic_config("keyed", &[("cleanup.policy", "delete"), ("retention.ms", "-1")]);
    assert_eq!(weir.finished(&weir.order(&failed, "retry").ok()).processed_records, 301);
    let (status, detail) = weir.order(&twin, "retry").problem();
    assert!(status == 409 && detail.starts_with("replay 8 "), "{detail}");
}
