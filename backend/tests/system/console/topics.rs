//! Topics and brokers.

use serde_json::{Value, json};
use weir_harness::{Broker, Reply, until};
use weir_shared::console::{Brokers, Settings, Source, TopicDetail, Topics};

use super::{numbered, serve};

#[track_caller]
fn refused(reply: Reply, status: u16, mention: &str) {
    let (got, detail) = reply.problem();
    assert!(got == status && detail.contains(mention), "{got} {detail}");
}

#[test]
fn topics_are_made_changed_purged_and_deleted_only_as_asked() {
    let broker = Broker::start();
    let weir = serve(&broker);
    let create = |body: Value| weir.post_json("/api/topics", &body);
    let made: TopicDetail = create(json!({ "name": " t ", "partitions": 2, "settings": { "retention.ms": -1, "compression.type": "zstd" } })).ok();
    let described = String::from_utf8(
        broker.nodes[0].tool("TopicCommand").args(["--describe", "--topic", "t"]).output().unwrap().stdout,
    )
    .unwrap();
    assert!(described.contains(&format!("TopicId: {}\tPartitionCount: 2", made.id)), "{described}");
    refused(create(json!({ "name": "t" })), 409, "already exists");
    refused(create(json!({ "name": "u", "replicas": 2 })), 400, "only 1 broker");
    refused(
        create(json!({ "name": "u", "settings": { "retention": "1" } })),
        400,
        "Unknown topic config name: retention",
    );
    refused(create(json!({ "name": "a b" })), 400, "name:");

    let own = |settings: Settings| {
        Vec::from_iter(
            settings
                .settings
                .into_iter()
                .filter(|one| one.source == Source::Topic)
                .map(|one| format!("{}={}", one.name, one.value.unwrap())),
        )
    };
    let change = |body: &str| weir.try_request("PATCH", "/api/topics/t/settings", &[], body).unwrap();
    assert_eq!(
        own(change(r#"{"retention.bytes":9007199254740993}"#).ok()),
        ["compression.type=zstd", "retention.bytes=9007199254740993", "retention.ms=-1"]
    );
    refused(
        change(r#"{"compression.type":null,"segment.bytes":"7"}"#),
        400,
        "Invalid value 7 for configuration segment.bytes",
    );
    refused(change(r#"{"retention.m":null}"#), 400, "no such setting");
    assert_eq!(own(change(r#"{"retention.bytes":null}"#).ok()), ["compression.type=zstd", "retention.ms=-1"]);
    let source = |path: &str, name: &str| {
        weir.get(path).ok::<Settings>().settings.into_iter().find(|one| one.name == name).unwrap().source
    };
    assert_eq!(
        ["segment.bytes", "flush.ms"].map(|name| source("/api/topics/t/settings", name)),
        [Source::Broker, Source::Default]
    );
    assert_eq!(source("/api/brokers/1/settings", "log.segment.bytes"), Source::Broker);
    refused(weir.get("/api/brokers/2/settings"), 404, "no broker 2");
    let brokers = weir.get("/api/brokers").ok::<Brokers>().brokers;
    assert_eq!((&brokers[0].address, brokers[0].leads), (&broker.address, 2));

    let listed = |name: &str| {
        weir.get("/api/topics").ok::<Topics>().topics.into_iter().find(|topic| topic.name == name)
    };
    assert_eq!(listed("t").unwrap().span, Some(0));
    broker.sender("t", &[]).raw(&numbered(0..100, 2));
    assert!(until("the new count", || listed("t").filter(|topic| topic.span == Some(100))).rate > Some(0.0));
    refused(weir.post_json("/api/topics/t/partitions", &json!({ "partitions": 1 })), 400, "currently has 2");
    assert_eq!(
        weir.post_json("/api/topics/t/partitions", &json!({ "partitions": 3 }))
            .ok::<TopicDetail>()
            .partitions
            .len(),
        3
    );

    let purge = |query: &str| weir.post(&format!("/api/topics/t/purge?{query}"));
    let starts = |topic: TopicDetail| {
        Vec::from_iter(topic.partitions.iter().map(|partition| partition.start.unwrap()))
    };
    for mistake in [
        "",
        "confirm=T",
        "confirm=t&before=",
        "confirm=t&partition=0",
        "confirm=t&partitions=,",
        "confirm=t&before=0=51",
    ] {
        assert_eq!(purge(mistake).problem().0, 400, "{mistake}");
    }
    assert_eq!(starts(purge("confirm=t&before=1=5").ok()), [0, 5, 0]);
    assert_eq!(starts(purge("confirm=t&before=2019-09-10T00:00:40Z").ok()), [20, 20, 0]);
    let purged: TopicDetail = purge("confirm=t&partitions=0").ok();
    assert_eq!((purged.ever_written, purged.span, starts(purged)), (Some(100), Some(30), vec![50, 20, 0]));

    weir.post_json("/api/pipelines", &json!({ "name": "p", "topic": "t" })).ok::<Value>();
    create(json!({ "name": "copy" })).ok::<Value>();
    weir.launch(json!({ "topic": "t", "rate": 1, "yieldTo": { "group": "nobody", "maxLag": 1 }, "target": { "kind": "topic", "topic": "copy" } }));
    refused(purge("confirm=t"), 409, "the pipeline p reads it; replay 1 reads it");
    refused(weir.delete("/api/topics/copy?confirm=copy"), 409, "replay 1 writes to it");
    assert!(until("the groups' topic", || listed("__consumer_offsets")).internal);
    refused(
        weir.delete("/api/topics/__consumer_offsets?confirm=__consumer_offsets&force=true"),
        409,
        "Kafka itself",
    );
    assert_eq!(weir.delete("/api/topics/t?confirm=t&force=true").status, 204);
    assert_eq!((listed("t"), weir.get("/api/topics/t").status), (None, 404));
}
