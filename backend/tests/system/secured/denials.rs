//! A missing ACL is named where the user is looking. It runs after `acls`, on the topics that that has left.

use serde_json::{Value, json};
use weir_harness::{Acl, Consumer, Reply, Secured, Weir, until, wait};

use super::{acls, as_user, side_by_side};

/// A feature, one of its documented ACLs that is held back, and what shows the sentence then.
type Case = (&'static str, &'static str, &'static str, &'static str, fn(&Weir, &str));

const CASES: [Case; 9] = [
    ("Pipelines", "Read", "group", "weir-sales-*", pipeline_says),
    ("Publishing pipelines", "Write", "transactional id", "weir-sales-*", publisher_says),
    ("Replays to a topic", "Write", "transactional id", "weir-replay-*", copy_says),
    ("Replays to a topic", "Write", "topic", "payments-retry", copy_says),
    ("Replays to a topic", "DescribeConfigs", "topic", "weir.checkpoints", copy_says),
    ("Replays to a topic", "Read", "topic", "payments", copy_says),
    ("Pipelines", "Read", "topic", "payments", pipeline_says),
    ("Consuming", "Read", "topic", "payments", consumer_says),
    ("Consuming", "Read", "group", "billing", consumer_says),
];

pub fn users() -> impl Iterator<Item = String> {
    (0..CASES.len()).map(|case| format!("lacking{case}"))
}

pub fn each_is_named(secured: &Secured, documented: &[Acl]) {
    let mut granted = Vec::new();
    for ((feature, operation, kind, name, _), user) in CASES.into_iter().zip(users()) {
        let held_back = Acl {
            user: acls::user(feature),
            operation: operation.into(),
            kind: kind.into(),
            name: name.into(),
        };
        assert!(documented.contains(&held_back), "{held_back:?}");
        let rest = documented.iter().filter(|acl| acl.user == held_back.user && **acl != held_back);
        // The resource can still be seen, so that the denial comes when the work has begun.
        let seen = Acl { operation: "Describe".into(), ..held_back.clone() };
        granted.extend(rest.chain([&seen]).map(|acl| Acl { user: user.clone(), ..acl.clone() }));
    }
    secured.broker.allow(&granted);
    a_reader_is_told_what_a_change_needs(secured);
    // It may use the group, and cannot even see this topic.
    consumer_says(&as_user(secured, &acls::user("Consuming"), "serve", "").started(), "Read topic hidden");
    side_by_side(CASES.into_iter().zip(users()), |((_, operation, kind, name, says), user)| {
        let weir = as_user(secured, &user, "serve", "").started();
        says(&weir, &format!("{operation} {kind} {}", name.trim_end_matches('*')));
        // Nothing is lost meanwhile.
        if (kind, name) == ("topic", "payments-retry") {
            secured.broker.allow(&[Acl {
                user,
                operation: operation.into(),
                kind: kind.into(),
                name: name.into(),
            }]);
            wait("the copy to go on", || weir.get("/api/replays/1").ok::<Value>()["status"] == "COMPLETED");
            assert_eq!(secured.broker.read(name).len(), 10);
        }
    });
}

/// `wanted` is an operation, a kind of resource and how its name begins.
fn names(text: &str, wanted: &str) -> bool {
    let (operation, resource) = wanted.split_once(' ').unwrap();
    let start = format!("an ACL is missing: Kafka must allow Weir {operation} on ");
    text.strip_prefix(&start).is_some_and(|rest| {
        rest.starts_with(&format!("the {resource}"))
            || rest.starts_with(&resource.replace("topic", "each of the topics"))
    })
}

fn pipeline_says(weir: &Weir, wanted: &str) {
    problem_of(weir, json!({ "name": "sales", "topic": "payments" }), wanted);
}

fn publisher_says(weir: &Weir, wanted: &str) {
    let names = json!({ "totals": "sales_again" });
    problem_of(
        weir,
        json!({ "name": "sales-2", "topic": "payments", "emit": "close", "names": names }),
        wanted,
    );
}

fn problem_of(weir: &Weir, definition: Value, wanted: &str) {
    weir.post_json("/api/pipelines", &definition).ok::<Value>();
    let name = definition["name"].as_str().unwrap();
    let problem = until(wanted, || weir.pipeline(name).problem.filter(|problem| names(problem, wanted)));
    assert!(weir.output().matches(&problem).count() <= 1);
}

fn copy_says(weir: &Weir, wanted: &str) {
    let request = json!({ "topic": "payments", "target": { "kind": "topic", "topic": "payments-retry" } });
    let replay = weir.launch(request);
    weir.await_replay(&replay, wanted, |now| {
        now.waiting_for.as_ref().is_some_and(|cause| names(cause, wanted))
    });
}

fn consumer_says(weir: &Weir, wanted: &str) {
    let consumer = Consumer::create(weir, "billing", json!({}));
    consumer.subscribe(&[wanted.strip_prefix("Read topic ").unwrap_or("payments")]);
    let reply = until(wanted, || Some(consumer.poll("")).filter(|reply| reply.status != 200));
    assert_eq!(reply.code(), (403, 40301));
    assert!(
        names(serde_json::from_str::<Value>(&reply.text).unwrap()["message"].as_str().unwrap(), wanted),
        "{reply:?}"
    );
}

fn a_reader_is_told_what_a_change_needs(secured: &Secured) {
    let weir = as_user(secured, &acls::user("Browsing"), "serve", "").started();
    let plan = weir.get("/api/groups/billing/reset-preview?to=beginning").ok();
    let replies: [(Reply, &str); 10] = [
        (weir.get("/api/topics/hidden"), "Describe topic hidden"),
        (weir.get("/api/groups/hidden"), "Describe group hidden"),
        (weir.get("/api/brokers/1/settings"), "DescribeConfigs cluster"),
        (weir.post_json("/api/topics", &json!({ "name": "new" })), "Create topic new"),
        (
            weir.patch("/api/topics/payments/settings", json!({ "retention.ms": "1" })),
            "AlterConfigs topic payments",
        ),
        (
            weir.post_json("/api/topics/payments/partitions", &json!({ "partitions": 2 })),
            "Alter topic payments",
        ),
        (weir.post("/api/topics/payments/purge?confirm=payments"), "Delete topic payments"),
        (weir.delete("/api/topics/payments?confirm=payments"), "Delete topic payments"),
        (weir.post_json("/api/groups/billing/resets", &plan), "Read group billing"),
        (weir.delete("/api/groups/billing?confirm=billing"), "Delete group billing"),
    ];
    for (reply, wanted) in replies {
        let (status, detail) = reply.problem();
        assert!(status == 403 && names(&detail, wanted), "{wanted}: {status} {detail}");
    }
    let (_, detail) = weir.post_json("/api/topics/payments/records", &json!({ "value": "x" })).problem();
    assert!(names(&detail, "Write topic payments"), "{detail}");
    let reply = weir.produce("payments", json!([{ "value": 1 }]));
    assert!(
        reply.status == 403 && names(reply.offsets()[0]["error"].as_str().unwrap(), "Write topic payments"),
        "{reply:?}"
    );
}
