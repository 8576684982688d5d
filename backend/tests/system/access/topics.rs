//! A token that is limited to some topics neither touches others nor learns of them.

use serde_json::{Value, json};
use weir_harness::{Broker, Viewer, until};

use super::{ask, bearer, guarded};

#[test]
fn a_limited_token_reaches_no_other_topic_by_any_way() {
    let broker = Broker::start();
    let weir = guarded(&broker, "demo --rate 0 --history 0s").started();
    let send = |who, request: &str, body: Value| {
        ask(&weir, who, request, &if body.is_null() { String::new() } else { body.to_string() })
    };
    for (topic, name) in [("billing.paid", "paid"), ("salaries", "salaries")] {
        broker.create_topic(topic, 1);
        send("admin", &format!("POST /topics/{topic}"), json!({ "records": [{ "value": { "of": topic } }] }))
            .ok::<Value>();
        weir.post_json("/api/pipelines", &json!({ "name": name, "topic": topic, "key": "of" })).ok::<Value>();
        weir.completed(json!({ "topic": topic, "target": { "kind": "count" } }));
        broker.commit(&format!("{name}-readers"), topic, &[0]);
        weir.caught_up(name);
    }
    weir.completed(json!({ "topic": "billing.paid", "target": { "kind": "topic", "topic": "salaries" } }));
    let instance = |who, name: &str| {
        let settings = json!({ "name": name, "format": "json", "auto.offset.reset": "earliest" });
        send(who, "POST /consumers/g", settings).ok::<Value>();
        format!("/consumers/g/instances/{name}")
    };
    let (own, other) = (instance("billing", "own"), instance("admin", "other"));
    assert_eq!(
        send(
            "admin",
            &format!("POST {other}/assignments"),
            json!({ "partitions": [{ "topic": "salaries", "partition": 0 }] })
        )
        .status,
        204
    );

    let replay = |topic, target| json!({ "topic": topic, "target": target });
    let place = json!([{ "topic": "salaries", "partition": 0 }]);
    let offset = json!({ "offsets": [{ "topic": "salaries", "partition": 0, "offset": 0 }] });
    let yield_to = json!({ "group": "salaries-readers", "maxLag": 1 });
    let mut refused = vec![
        ("POST /api/topics".into(), json!({ "name": " salaries2" })),
        ("POST /api/pipelines".into(), json!({ "name": "p", "topic": "salaries" })),
        ("POST /api/pipelines".into(), json!({ "name": "p", "topic": "billing.paid", "emit": "close" })),
        ("POST /api/pipeline-preview".into(), json!({ "name": "p", "topic": "salaries" })),
        (
            "POST /api/groups/new/resets".into(),
            json!({ "moves": [{ "topic": "salaries", "partition": 0, "to": 0 }] }),
        ),
        (format!("POST {own}/subscription"), json!({ "topics": ["billing.paid", "salaries"] })),
        (format!("POST {own}/assignments"), json!({ "partitions": place })),
        (format!("GET {own}/offsets"), json!({ "partitions": place })),
        (format!("POST {own}/offsets"), offset.clone()),
        (format!("POST {own}/positions"), offset),
        ("PATCH /api/replays/1".into(), json!({ "yieldTo": yield_to })),
    ];
    for request in [
        replay("salaries", json!({ "kind": "count" })),
        json!({ "topic": "billing.paid", "target": { "kind": "count" }, "yieldTo": yield_to }),
        replay("billing.paid", json!({ "kind": "topic", "topic": "salaries" })),
        replay("billing.paid", json!({ "kind": "redrive" })),
        replay("billing.paid", json!({ "kind": "redrive", "topics": ["salaries"] })),
        replay("billing.paid", json!({ "kind": "orders" })),
        replay("", json!({ "kind": "audit", "pipeline": "salaries" })),
    ] {
        refused.extend(
            ["POST /api/replays", "POST /api/replays/preview"].map(|route| (route.into(), request.clone())),
        );
    }
    let bodiless = [
        "GET /api/topics/%73alaries/records",
        "GET /api/pipelines/salaries/rows",
        "GET /api/pipelines/salaries/keys/salaries",
        "POST /api/pipelines/salaries/pause",
        "GET /api/replays/2",
        "POST /api/replays/3/cancel",
        "GET /api/groups/salaries-readers",
        "DELETE /api/groups/salaries-readers?confirm=salaries-readers",
        "GET /api/groups/paid-readers/reset-preview?to=end&topic=salaries",
        "GET /api/orders",
        "POST /replays/from-beginning",
        "GET /metrics",
        "GET /api/audit-log",
        "POST /api/recover",
        &format!("GET {other}/records"),
        &format!("DELETE {other}"),
    ];
    for (request, body) in refused.into_iter().chain(bodiless.map(|request| (request.into(), Value::Null))) {
        let reply = send("billing", &request, body.clone());
        assert!(reply.status == 403 && !reply.text.contains("salaries"), "{request} {body}: {reply:?}");
    }

    assert_eq!(
        send("billing", &format!("POST {own}/subscription"), json!({ "topic_pattern": ".*" })).status,
        204
    );
    let read = || send("billing", &format!("GET {own}/records"), Value::Null).ok::<Vec<Value>>().pop();
    assert_eq!(until("a record", read)["topic"], "billing.paid");
    for path in [
        "/topics",
        "/api/topics",
        "/api/pipelines",
        "/api/replays?limit=1",
        "/replays",
        "/api/groups",
        "/api/gateway",
        "/api/instances",
        &format!("{own}/subscription"),
    ] {
        let text = send("billing", &format!("GET {path}"), Value::Null).text;
        assert!(
            text.contains("paid") && !text.contains("salaries") && !text.contains("order_queue"),
            "{path}: {text}"
        );
    }
    for (request, body) in [
        ("POST /api/topics", json!({ "name": "billing.retry" })),
        ("POST /api/replays", replay("billing.paid", json!({ "kind": "topic", "topic": "billing.retry" }))),
        ("GET /api/groups/paid-readers", Value::Null),
        ("GET /api/pipelines/paid/windows", Value::Null),
    ] {
        send("billing", request, body).ok::<Value>();
    }

    let bounded = send("billing", "GET /api/topics/billing.paid/timeline?from=replay:2", Value::Null);
    assert_eq!(bounded.problem(), (400, "from.replay: there is no replay 2 of billing.paid".into()));

    // Its own replays are pushed off the board.
    for _ in 0..weir_shared::live::REPLAYS_KEPT {
        weir.launch(json!({ "topic": "salaries", "target": { "kind": "count" } }));
    }
    let mut viewer = Viewer::connect(&weir, &[("authorization", &bearer("billing"))]).unwrap();
    weir.post_json("/api/pipelines", &json!({ "name": "salaries2", "topic": "salaries" })).ok::<Value>();
    weir.completed(json!({ "topic": "salaries", "target": { "kind": "count" } }));
    weir.caught_up("salaries2");
    for topic in ["salaries", "billing.paid"] {
        send("admin", &format!("POST /topics/{topic}"), json!({ "records": [{ "value": { "of": topic } }] }))
            .ok::<Value>();
    }
    viewer.until("its own record", |board| {
        let text = serde_json::to_string(board).unwrap();
        assert!(!text.contains("salaries") && board.orders.is_none(), "{text}");
        board.pipelines["paid"].status.as_ref().unwrap().records == 2
    });
    assert_eq!(Vec::from_iter(viewer.board.replays.iter().map(|replay| replay.number)), [4, 1]);
    assert_eq!(viewer.board.identity.topics, Some(vec!["billing.*".into()]));
}
