//! The protocol's calls: who may make each, and an example of what it takes and gives.

use axum::http::Method;
use serde_json::{Value, json};
use weir_shared::access::Role::{Operator, Viewer};

use super::media::{CONTROL, Media, PLAIN, RECORDS};
use super::{consumers, metadata, produce, records, route};
use crate::gateway::Format;
use crate::http::route::{Content, Effect, Need, Number, Parameter, Route, Scope, Shape, section};

macro_rules! instance {
    ($rest:literal) => {
        concat!("/consumers/{group}/instances/{name}", $rest)
    };
}

pub fn routes() -> Vec<Route> {
    section("REST Proxy", asking().into_iter().chain(producing()).chain(consuming())).collect()
}

pub fn errors() -> impl Iterator<Item = Content> {
    let shape = Shape::Like(json!({ "error_code": 40403, "message": "Consumer instance not found." }));
    CONTROL.iter().map(move |media| Content { media_type: media.name(), shape: shape.clone() })
}

impl Route {
    fn takes_like(self, example: Value) -> Self {
        self.takes_as(Media::V2.name(), Shape::Like(example))
    }

    fn gives_like(self, example: Value) -> Self {
        self.gives_as(200, Media::V2.name(), Shape::Like(example))
    }
}

fn asking() -> Vec<Route> {
    let partition = json!({ "partition": 0, "leader": 1, "replicas": [{ "broker": 1, "leader": true, "in_sync": true }] });
    let of = |scope, route: Route| route.needs(Need::RoleOrGateway(Viewer), scope);
    vec![
        of(Scope::Nothing, route(Method::GET, "/brokers", PLAIN, metadata::brokers))
            .does("List the brokers' ids")
            .gives_like(json!({ "brokers": [1] })),
        of(Scope::Handler, route(Method::GET, "/topics", PLAIN, metadata::topics))
            .does("List the topics' names")
            .gives_like(json!(["payments"])),
        of(Scope::Topic, route(Method::GET, "/topics/{topic}", PLAIN, metadata::topic))
            .does("Describe a topic")
            .gives_like(json!({ "name": "payments", "configs": { "cleanup.policy": "delete" }, "partitions": [partition] })),
        of(Scope::Topic, route(Method::GET, "/topics/{topic}/partitions", PLAIN, metadata::partitions))
            .does("List a topic's partitions")
            .gives_like(json!([partition])),
        of(Scope::Topic, route(Method::GET, "/topics/{topic}/partitions/{partition}", PLAIN, metadata::partition))
            .does("Describe a partition")
            .gives_like(partition),
        of(Scope::Topic, route(Method::GET, "/topics/{topic}/partitions/{partition}/offsets", PLAIN, metadata::offsets))
            .does("Give a partition's first and end offsets")
            .gives_like(json!({ "beginning_offset": 0, "end_offset": 900 })),
    ]
}

fn producing() -> [Route; 2] {
    let reply = json!({
        "offsets": [{ "partition": 0, "offset": 900, "error_code": null, "error": null }],
        "key_schema_id": null,
        "value_schema_id": null,
    });
    ["/topics/{topic}", "/topics/{topic}/partitions/{partition}"].map(|path| {
        let route = route(Method::POST, path, PLAIN, produce::produce)
            .does("Produce")
            .needs(Need::RoleOrGateway(Operator), Scope::Topic)
            .effect(Effect::Traffic)
            .takes_as(
                Media::Records(Format::Json).name(),
                Shape::Like(json!({ "records": [{ "key": "p-7", "value": { "status": "paid" } }] })),
            )
            .takes_as(
                Media::Records(Format::Binary).name(),
                Shape::Like(json!({ "records": [{ "key": "cC03", "value": "cGFpZA==" }] })),
            );
        route.gives_like(reply.clone()).gives_as(202, Media::V2.name(), Shape::Like(reply.clone()))
    })
}

fn consuming() -> Vec<Route> {
    let places = || json!({ "partitions": [{ "topic": "payments", "partition": 0 }] });
    let offsets = || json!({ "offsets": [{ "topic": "payments", "partition": 0, "offset": 500 }] });
    let record = || {
        Shape::Like(
            json!([{ "topic": "payments", "key": "cC03", "value": "cGFpZA==", "partition": 0, "offset": 500 }]),
        )
    };
    let questions = [
        route(Method::GET, instance!("/subscription"), CONTROL, consumers::subscription)
            .does("Tell an instance's subscription")
            .gives_like(json!({ "topics": ["payments"] })),
        route(Method::GET, instance!("/assignments"), CONTROL, consumers::assignment)
            .does("Tell an instance's partitions")
            .gives_like(places()),
        route(Method::GET, instance!("/offsets"), CONTROL, consumers::committed)
            .does("Give the group's committed offsets")
            .takes_like(places())
            .gives_like(offsets()),
    ];
    let changes = [
        route(Method::POST, "/consumers/{group}", CONTROL, consumers::create)
            .does("Make a consumer instance").or_nothing()
            .takes_like(json!({ "name": "one", "format": "json", "auto.offset.reset": "earliest" }))
            .gives_like(json!({ "instance_id": "one", "base_uri": "http://127.0.0.1:8082/consumers/billing/instances/one" })),
        route(Method::DELETE, instance!(""), CONTROL, consumers::delete).does("Delete a consumer instance").gives_nothing(204),
        route(Method::POST, instance!("/subscription"), CONTROL, consumers::subscribe)
            .does("Subscribe")
            .takes_like(json!({ "topics": ["payments"] }))
            .gives_nothing(204),
        route(Method::DELETE, instance!("/subscription"), CONTROL, consumers::unsubscribe).does("Unsubscribe").gives_nothing(204),
        route(Method::POST, instance!("/assignments"), CONTROL, consumers::assign)
            .does("Assign partitions")
            .takes_like(places())
            .gives_nothing(204),
        route(Method::POST, instance!("/positions"), CONTROL, consumers::seek).does("Seek").takes_like(offsets()).gives_nothing(204),
        route(Method::POST, instance!("/positions/beginning"), CONTROL, consumers::seek_to_beginning)
            .does("Seek to the beginning")
            .takes_like(places())
            .gives_nothing(204),
        route(Method::POST, instance!("/positions/end"), CONTROL, consumers::seek_to_end)
            .does("Seek to the end")
            .takes_like(places())
            .gives_nothing(204),
        route(Method::POST, instance!("/offsets"), CONTROL, consumers::commit).does("Commit").or_nothing().takes_like(offsets()).gives_like(json!([])),
        // Though a GET, it moves the instance's positions.
        route(Method::GET, instance!("/records"), RECORDS, records::records)
            .does("Consume")
            .with([
                Number("timeout", 0..=i64::MAX as u64, "The longest wait, in milliseconds.").into(), Number("max_bytes", 0..=i64::MAX as u64, "Of keys and values.").into(),
                Parameter::text("include", "`headers`, `timestamp` or both."),
            ])
            .gives_as(200, Media::Records(Format::Binary).name(), record())
            .gives_as(200, Media::Records(Format::Json).name(), record()),
    ];
    let all = changes.map(|route| route.effect(Effect::Traffic)).into_iter().chain(questions);
    all.map(|route| route.needs(Need::RoleOrGateway(Operator), Scope::Handler)).collect()
}
