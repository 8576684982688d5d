//! Consumer groups.

use serde_json::{Value, json};
use weir_harness::{Broker, wait, with_query};
use weir_shared::console::{GroupDetail, Groups, Reset, ResetPlan};

use super::{ODD_GROUP, ODD_GROUP_PATH, numbered, serve};

#[test]
fn lag_is_true_and_every_change_of_offsets_can_be_undone() {
    let broker = Broker::start();
    let weir = serve(&broker);
    broker.create_topic("t", 2);
    broker.transaction("t").raw(&numbered(0..20, 2)).commit();
    broker.transaction("t").raw(&numbered(0..40, 2)).abort();
    broker.read("t");
    // Each partition has ten records, and then 22 offsets that hold none.
    for (group, offsets) in [(ODD_GROUP, [10, 10]), ("behind", [9, 11]), ("at-the-end", [32, 32])] {
        broker.commit(group, "t", &offsets);
    }
    let lags = || {
        Vec::from_iter(
            weir.get("/api/groups")
                .ok::<Groups>()
                .groups
                .into_iter()
                .map(|group| (group.name, group.lag.unwrap())),
        )
    };
    wait("the lags", || lags() == [(ODD_GROUP.into(), 0), ("at-the-end".into(), 0), ("behind".into(), 23)]);
    let open = broker.transaction("t");
    open.raw(&numbered(100..101, 1));
    let group = || weir.get(ODD_GROUP_PATH).ok::<GroupDetail>();
    wait("no lag behind an open transaction", || group().lag == Some(0));

    let preview =
        |parameters: &[_]| weir.get(&with_query(&format!("{ODD_GROUP_PATH}/reset-preview"), parameters));
    let aims =
        |to| Vec::from_iter(preview(&[("to", to)]).ok::<ResetPlan>().moves.iter().map(|one| one.to.unwrap()));
    for (to, expected) in [
        ("Beginning", &[0, 0][..]),
        ("end", &[32, 32]),
        ("shift: -3", &[7, 7]),
        ("shift:-30", &[0, 0]),
        ("offset:99", &[32, 32]),
        ("1=4", &[4]),
        ("2019-09-10 00:00:07", &[4, 3]),
        ("2999-01-01", &[32, 32]),
        ("group:behind", &[9, 11]),
    ] {
        assert_eq!(aims(to), expected, "{to}");
    }
    assert!(preview(&[("to", "soon")]).problem().1.starts_with("to:"));
    open.commit();
    wait("the lag of the new record", || group().lag > Some(0));

    let apply = |plan: &Value| weir.post_json(&format!("{ODD_GROUP_PATH}/resets"), plan);
    let undo = |reset: Reset| weir.post(&format!("{ODD_GROUP_PATH}/resets/{}/undo", reset.number));
    let plan: Value = preview(&[("to", "shift:-3")]).ok();
    let member = broker.member(ODD_GROUP, "t");
    let active = group();
    assert_eq!(
        (active.state.as_str(), active.partitions[1].member.as_ref()),
        ("Stable", Some(&active.members[0].id))
    );
    assert_eq!(apply(&plan).problem(), (409, "the group has 1 member; stop its consumers first".into()));
    drop(member);
    wait("the member to leave", || group().members.is_empty());
    assert_eq!(broker.committed(ODD_GROUP, "t"), [10, 10]);
    let reset = apply(&plan).ok();
    assert_eq!(broker.committed(ODD_GROUP, "t"), [7, 7]);
    assert!(apply(&plan).problem().1.contains("since the preview"));
    undo(reset).ok::<Reset>();
    assert_eq!(broker.committed(ODD_GROUP, "t"), [10, 10]);

    // Where it had no offset, it has none again. What Kafka refuses leaves nothing to undo.
    broker.create_topic("other", 1);
    undo(apply(&preview(&[("to", "end"), ("topic", "other")]).ok()).ok()).ok::<Reset>();
    assert!(broker.committed(ODD_GROUP, "other")[0] < 0);
    assert_eq!(
        apply(&json!({ "moves": [{ "topic": "t", "partition": 9, "from": null, "to": 0 }] })).problem().0,
        404
    );
    assert_eq!(group().resets.len(), 4);

    assert_eq!(weir.delete(ODD_GROUP_PATH).problem().0, 400);
    let deletion = weir.delete(&with_query(ODD_GROUP_PATH, &[("confirm", ODD_GROUP)])).ok();
    assert_eq!((group().state.as_str(), lags().len()), ("Dead", 2));
    undo(deletion).ok::<Reset>();
    assert_eq!(broker.committed(ODD_GROUP, "t"), [10, 10]);
    assert_eq!(weir.get("/api/groups/nobody").problem().0, 404);
}
