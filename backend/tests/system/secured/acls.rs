//! Each feature, as a user who has the ACLs that the manual lists for it and no others.

use serde_json::{Value, json};
use weir_harness::{Acl, Consumer, Secured, Weir, until, wait};
use weir_shared::console::{Brokers, GroupDetail, Groups, Settings, Timeline, TopicDetail, Topics};

use super::as_user;

type Feature = (&'static str, fn(&Secured, &Weir));

/// In the manual's order. Each leaves `payments` and `billing` as the next expects them.
pub const FEATURES: [Feature; 11] = [
    ("Browsing", browse),
    ("Broker settings", |_, weir| assert!(has(weir.get("/api/brokers/1/settings").ok(), "node.id", "1"))),
    ("Managing topics", manage_topics),
    ("Managing groups", manage_groups),
    ("Producing", produce),
    ("Consuming", consume),
    ("Pipelines", |secured, weir| count(secured, weir, "never")),
    ("Publishing pipelines", |secured, weir| count(secured, weir, "1s")),
    ("Replays", replay),
    ("Replays to a topic", copy),
    ("The order scenario", run_orders),
];

pub fn user(feature: &str) -> String {
    feature.to_lowercase().replace(' ', "_")
}

/// The table in `docs/clusters.md`.
pub fn documented() -> Vec<Acl> {
    let table = include_str!("../../../../docs/clusters.md")
        .split("| Feature | Resource | Operations |\n")
        .nth(1)
        .unwrap();
    let (mut acls, mut features) = (Vec::new(), Vec::new());
    for row in table.lines().skip(1).take_while(|row| row.starts_with('|')) {
        let [_, feature, resource, operations, _] = Vec::from_iter(row.split('|').map(str::trim))[..] else {
            panic!("{row}")
        };
        features.extend(Some(feature).filter(|feature| !feature.is_empty()));
        let (kind, name) = resource.trim_end_matches('`').split_once(" `").unwrap();
        acls.extend(operations.split(", ").map(|operation| Acl {
            user: user(features.last().unwrap()),
            operation: operation.into(),
            kind: kind.into(),
            name: name.into(),
        }));
    }
    assert_eq!(features, FEATURES.map(|(feature, _)| feature));
    acls
}

pub fn they_are_enough(secured: &Secured, documented: &[Acl]) {
    let broker = &secured.broker;
    ["payments", "payments-retry", "hidden"].iter().for_each(|topic| broker.create_topic(topic, 1));
    let sender = broker.transaction("payments");
    sender.text(0, r#"{"n":1}"#).text(0, r#"{"n":2}"#).text(0, r#"{"n":3}"#).commit();
    assert_eq!(broker.read("payments").len(), 3);
    broker.commit("billing", "payments", &[3]);
    broker.commit("hidden", "payments", &[1]);
    broker.allow(documented);
    for (feature, works) in FEATURES {
        let config = if feature == "The order scenario" { "[orders]\nhistory = '3m'\nrate = 5" } else { "" };
        let weir = as_user(secured, &user(feature), "serve", config).started();
        works(secured, &weir);
        assert!(!weir.output().contains("ACL"), "{feature}: {}", weir.output());
        drop(weir);
        // So that each feature which needs it has to create it.
        if broker.topics().contains("weir.checkpoints") {
            broker.delete_topic("weir.checkpoints");
        }
    }
}

fn has(Settings { settings }: Settings, name: &str, value: &str) -> bool {
    settings.iter().any(|setting| setting.name == name && setting.value.as_deref() == Some(value))
}

fn browse(_: &Secured, weir: &Weir) {
    let Topics { topics } = weir.get("/api/topics").ok();
    assert_eq!(
        Vec::from_iter(topics.iter().map(|topic| (topic.name.as_str(), topic.span))),
        [("payments", Some(4))]
    );
    assert_eq!(weir.get("/api/topics/payments").ok::<TopicDetail>().partitions.len(), 1);
    assert!(has(weir.get("/api/topics/payments/settings").ok(), "retention.ms", "-1"));
    assert_eq!(weir.get("/api/brokers").ok::<Brokers>().brokers.len(), 1);
    assert_eq!(weir.read("payments", &[("page", "newest")]).0.len(), 3);
    assert_eq!(
        Vec::from_iter(
            weir.read("payments", &[("filter", "value.n == 2")]).0.iter().map(|found| found.offset)
        ),
        [1]
    );
    assert_eq!(weir.get("/api/topics/payments/timeline").ok::<Timeline>().counts.iter().sum::<u64>(), 3);
    let Groups { groups } = weir.get("/api/groups").ok();
    assert_eq!(Vec::from_iter(groups.iter().map(|group| group.name.as_str())), ["billing"]);
    // Only reading tells that the one offset after its commit is a marker.
    wait("the lag to be 0", || weir.get("/api/groups/billing").ok::<GroupDetail>().lag == Some(0));
}

fn manage_topics(secured: &Secured, weir: &Weir) {
    weir.post_json("/api/topics", &json!({ "name": "scratch", "partitions": 1 })).ok::<Value>();
    assert!(has(
        weir.patch("/api/topics/scratch/settings", json!({ "retention.ms": "123456789" })).ok(),
        "retention.ms",
        "123456789"
    ));
    weir.post_json("/api/topics/scratch/partitions", &json!({ "partitions": 2 })).ok::<Value>();
    secured.broker.sender("scratch", &[]).text(0, "old").flush();
    weir.post("/api/topics/scratch/purge?confirm=scratch").ok::<Value>();
    assert_eq!((secured.broker.ends("scratch"), secured.broker.read("scratch")), (vec![1, 0], vec![]));
    assert_eq!(weir.delete("/api/topics/scratch?confirm=scratch").status, 204);
}

fn manage_groups(secured: &Secured, weir: &Weir) {
    let plan = weir.get("/api/groups/billing/reset-preview?to=offset:1").ok();
    weir.post_json("/api/groups/billing/resets", &plan).ok::<Value>();
    assert_eq!(secured.broker.committed("billing", "payments"), [1]);
    assert!(weir.delete("/api/groups/billing?confirm=billing").status < 300);
    assert!(secured.broker.committed("billing", "payments")[0] < 0);
}

fn produce(secured: &Secured, weir: &Weir) {
    assert_eq!(weir.produce("payments", json!([{ "value": { "n": 4 } }])).offsets()[0]["offset"], 4);
    weir.post_json("/api/topics/payments/records", &json!({ "value": r#"{"n":5}"# })).ok::<Value>();
    assert_eq!(secured.broker.ends("payments"), [6]);
}

fn consume(secured: &Secured, weir: &Weir) {
    let consumer = Consumer::create(weir, "billing", json!({ "auto.offset.reset": "earliest" }));
    assert_eq!(consumer.subscribe(&["payments"]).at_least(5).len(), 5);
    consumer.commit();
    consumer.delete();
    assert_eq!(secured.broker.committed("billing", "payments"), [6]);
}

fn count(secured: &Secured, weir: &Weir, emit: &str) {
    let broker = &secured.broker;
    weir.post_json(
        "/api/pipelines",
        &json!({ "name": "sales", "topic": "payments", "key": "n", "emit": emit }),
    )
    .ok::<Value>();
    wait("the records to be counted", || weir.pipeline("sales").records == 5);
    if emit != "never" {
        wait("them to be published", || {
            broker.topics().contains("sales_keyed") && broker.read("sales_keyed").len() >= 5
        });
    }
    let group =
        || broker.groups().into_iter().map(|(name, _)| name).find(|name| name.starts_with("weir-sales-"));
    let name = until("its group", group);
    wait("its offsets to show", || broker.committed(&name, "payments") == [6]);
    assert!(weir.delete("/api/pipelines/sales").status < 300);
    assert_eq!(group(), None);
}

fn replay(_: &Secured, weir: &Weir) {
    let request = json!({
        "topic": "payments", "to": { "group": "billing" }, "yieldTo": { "group": "billing", "maxLag": 100 },
        "target": { "kind": "count" },
    });
    assert_eq!(weir.completed(request).processed_records, 5);
}

fn copy(secured: &Secured, weir: &Weir) {
    weir.completed(json!({ "topic": "payments", "target": { "kind": "topic", "topic": "payments-retry" } }));
    assert_eq!(secured.broker.read("payments-retry").len(), 5);
}

fn run_orders(secured: &Secured, weir: &Weir) {
    let broker = &secured.broker;
    wait("a minute to be published", || {
        ["minute_statistics", "user_statistics"]
            .iter()
            .all(|topic| broker.topics().contains(*topic) && !broker.read(topic).is_empty())
    });
    let orders = crate::settled_orders(weir, broker);
    assert_eq!(weir.caught_up("orders").problem, None);
    wait("the orders to be counted", || weir.pipeline("orders").records == orders.len() as u64);
}
