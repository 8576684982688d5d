//! Metadata, media types, and every error, on a broker that creates no topics and has ACLs.

use serde_json::{Value, json};
use weir_harness::{BINARY, Broker, Consumer, JSON, V2, free_port, until};

use super::{codes, output, reader, serve};

const STRICT: &str = "auto.create.topics.enable=false
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
allow.everyone.if.no.acl.found=true
listeners=PLAINTEXT://{broker},CONTROLLER://{controller},SASL_PLAINTEXT://{guarded}
advertised.listeners=PLAINTEXT://{broker},SASL_PLAINTEXT://{guarded}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT
sasl.enabled.mechanisms=PLAIN
listener.name.sasl_plaintext.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required;
";
const ONE: &str = r#"{"records":[{}]}"#;

#[test]
fn every_refusal_has_its_status_and_code() {
    let guarded = format!("127.0.0.1:{}", free_port());
    let broker = Broker::start_with(&STRICT.replace("{guarded}", &guarded));
    broker.create_topic("t", 2);
    broker.create_topic("secret", 1);
    let deny = "--add --deny-principal User:ANONYMOUS --topic secret --group secret";
    output(broker.nodes[0].tool("AclCommand").args(deny.split(' ')), "");
    let weir = serve(&broker, "[gateway]\nmax_body = '1MB'\nmax_consumers = 4");
    let (instance, unsubscribed) =
        (reader(&weir, "g"), Consumer::create(&weir, "g", json!({ "name": "taken" })));
    instance.subscribe(&["t"]);
    assert_eq!(instance.records("timeout=1"), []);

    let partition = |number| json!({ "partition": number, "leader": 1, "replicas": [{ "broker": 1, "leader": true, "in_sync": true }] });
    for (path, expected) in [
        ("/", json!({})),
        ("/brokers/", json!({ "brokers": [1] })),
        ("/topics", json!(["t"])),
        ("/topics/t/partitions", json!([partition(0), partition(1)])),
        ("/topics/t/partitions/1/", partition(1)),
        ("/topics/t/partitions/1/offsets", json!({ "beginning_offset": 0, "end_offset": 0 })),
    ] {
        let reply = weir.send("GET", path, V2, "{}");
        assert_eq!(
            (reply.ok::<Value>(), reply.headers["content-type"].to_str().unwrap()),
            (expected, V2),
            "{path}"
        );
    }
    let topic: Value = weir.get("/topics/t").ok();
    assert_eq!(
        (&topic["name"], &topic["configs"]["cleanup.policy"], &topic["partitions"][1]),
        (&json!("t"), &json!("delete"), &partition(1))
    );
    assert_eq!(
        weir.try_request("GET", "/", &[("accept", "text/html,*/*;q=0.8")], "").unwrap().headers["location"],
        "/ui/"
    );

    let (own, other) =
        (|path| format!("{}{path}", instance.path), |path| format!("{}{path}", unsubscribed.path));
    let deep = format!(r#"{{"records":[{{"value":{}{}}}]}}"#, "[".repeat(100_000), "]".repeat(100_000));
    let many = format!(r#"{{"records":[{}{{}}]}}"#, "{},".repeat(100_000));
    let elsewhere = r#"{"offsets":[{"topic":"other","partition":0,"offset":0}]}"#;
    let long_note = json!({ "offsets": [{ "topic": "t", "partition": 0, "offset": 0 }, { "topic": "t", "partition": 1, "offset": 0, "metadata": "x".repeat(5000) }] });
    let (write, create) = ("POST /topics/t", "POST /consumers/g");
    let cases: &[(&str, &str, &str, u64)] = &[
        (write, JSON, r#"{"records":[{"value":1},"#, 400),
        (write, JSON, r#"{"records":[[1,2]]}"#, 400),
        (write, JSON, r#"{"records":[{}]}{"records":[{}]}"#, 400),
        (write, JSON, r#"{"records":[{"partition":"first"}]}"#, 400),
        (write, JSON, r#"{"records":[{"timestamp":"02/01/2027 10:00"}]}"#, 400),
        (write, JSON, r#"{"records":[{"headers":[{"name":"a","value":"no base64"}]}]}"#, 400),
        (write, JSON, r#"{"records":[{}],"key_schema":"x","key_schema_id":1}"#, 400),
        (write, JSON, &deep, 400),
        (write, BINARY, r#"{"records":[{"value":"YQ=="},{"value":"a-b_"}]}"#, 400),
        ("GET /topics/no%20name", V2, "", 40002),
        (&format!("POST {}", other("/subscription")), V2, r#"{"topics":["^t"]}"#, 40002),
        ("GET /topics/secret", V2, "", 40301),
        ("GET /topics/t/partitions/first", V2, "", 404),
        ("GET /consumers/g/nothing", V2, "", 404),
        (&format!("GET {}", other("/records?timeout=soon")), V2, "", 404),
        ("GET /topics/t/partitions/2", V2, "", 40402),
        ("GET /topics/t/partitions/2/offsets", V2, "", 40402),
        (&format!("GET {}", own("/offsets")), V2, "", 40402),
        ("GET /topics/missing", V2, "", 40403),
        ("DELETE /consumers/g/instances/nobody", V2, "", 40403),
        ("PUT /topics/t", JSON, ONE, 405),
        (&format!("GET {}", own("/records")), V2, "", 40601),
        (create, V2, r#"{"name":"other","id":"taken"}"#, 40902),
        (&format!("POST {}", own("/subscription")), V2, r#"{"topic_pattern":"t"}"#, 40903),
        (
            &format!("POST {}", own("/assignments")),
            V2,
            r#"{"partitions":[{"topic":"t","partition":0}]}"#,
            40903,
        ),
        (&format!("POST {}", own("/positions")), V2, elsewhere, 40903),
        (&format!("GET {}", other("/records")), V2, "", 40903),
        (write, JSON, &many, 413),
        (write, V2, ONE, 415),
        (write, "application/x-www-form-urlencoded", ONE, 415),
        (create, "application/vnd.kafka.v1+json", "{}", 415),
        (write, JSON, "", 422),
        (write, JSON, r#"{"records":[]}"#, 422),
        (write, JSON, r#"{"records":[{"partition":-1}]}"#, 422),
        (create, V2, r#"{"enable.auto.commit":false}"#, 422),
        (create, V2, r#"{"format":"string"}"#, 422),
        (create, V2, r#"{"name":".."}"#, 422),
        (&format!("POST {}", other("/subscription")), V2, r#"{"topic_pattern":"("}"#, 422),
        (&format!("POST {}", other("/assignments")), V2, "{}", 422),
        (&format!("POST {}", own("/positions")), V2, r#"{"offsets":[{"topic":"t","offset":-2}]}"#, 422),
        (&format!("POST {}", own("/offsets")), V2, r#"{"offsets":[{"topic":"t","offset":1}]}"#, 422),
        (create, V2, r#"{"auto.offset.reset":"smallest"}"#, 42204),
        (create, V2, r#"{"auto.commit.enable":"yes"}"#, 42204),
        (create, V2, r#"{"format":"AVRO"}"#, 42206),
        (
            write,
            "application/vnd.kafka.protobuf.v2+json",
            r#"{"value_schema_id":1,"records":[{"value":{}}]}"#,
            42206,
        ),
        // One partition's failure is the commit's.
        (&format!("POST {}", own("/offsets")), V2, &long_note.to_string(), 50002),
    ];
    for &(call, content_type, body, code) in cases {
        let (method, path) = call.split_once(' ').unwrap();
        let (reply, status) =
            (weir.send(method, path, content_type, body), if code < 1000 { code } else { code / 100 });
        assert_eq!(reply.code(), (status as u16, code), "{call} {body:.100}: {}", reply.text);
    }
    assert_eq!(broker.ends("t"), [0, 0]);
    assert_eq!(weir.send("POST", "/consumers/g", V2, r#"{"fetch.min.bytes":-2}"#).code(), (422, 40001));
    assert_eq!(
        weir.produce("t", json!([{ "vale": 1 }])).text,
        r#"{"error_code":422,"message":"Unrecognized field: vale"}"#
    );
    let with = |method, path: &str, headers: &[_]| weir.try_request(method, path, headers, "").unwrap();
    assert_eq!(with("GET", "/topics", &[("accept", JSON)]).code(), (406, 406));
    assert_eq!(
        with("DELETE", "/consumers/g/instances/nobody", &[("accept", JSON)]).headers["content-type"],
        JSON
    );
    assert_eq!(with("POST", "/consumers/g", &[("origin", "https://elsewhere.example")]).code(), (403, 40301));
    assert_eq!(with("GET", &own("/records"), &[("sec-fetch-site", "cross-site")]).code(), (403, 40301));
    assert_eq!(weir.send("POST", "/topics/t", JSON, &" ".repeat(20_000_000)).code(), (413, 413));

    // Record by record.
    let outcome = |topic, records| {
        let reply = weir.produce(topic, records);
        (reply.status, codes(&reply.offsets()))
    };
    assert_eq!(
        outcome("t", json!([{ "partition": 2 }, { "partition": "1" }])),
        (200, vec![Some(50003), None])
    );
    assert_eq!(outcome("no%20name", json!([{}])), (200, vec![Some(50002)]));
    assert_eq!(outcome("secret", json!([{}])), (403, vec![Some(40301)]));
    assert_eq!(
        weir.produce("missing", json!([{}])).offsets()[0]["error"],
        "the topic missing does not exist"
    );
    assert_eq!(outcome("missing", json!([{}])), (200, vec![Some(50003)]));

    let outsider = reader(&weir, "secret");
    assert_eq!([outsider.subscribe(&["t"]).poll("").code(), outsider.poll("").code()], [(403, 40301); 2]);
    let no_reset = Consumer::create(&weir, "none", json!({ "auto.offset.reset": "none" }));
    assert_eq!(no_reset.subscribe(&["t"]).poll("").code(), (500, 50002));
    let refused = weir.send("POST", "/consumers/g", V2, "");
    assert_eq!((refused.code(), refused.headers["retry-after"].as_bytes()), ((429, 429), &b"1"[..]));

    let stranger =
        "-X security.protocol=sasl_plaintext -X sasl.mechanism=PLAIN -X sasl.username=u -X sasl.password=p";
    let mut stranger = crate::weir(
        &format!("serve --token t --brokers {guarded} {stranger}"),
        "[gateway]\nmax_requests_per_second = 1",
    );
    stranger.spawn();
    stranger.await_health(401, "token");
    assert_eq!(stranger.get("/topics").code(), (401, 401));
    let ask = |method, path, body| {
        stranger
            .try_request(method, path, &[("authorization", "Bearer t"), ("content-type", JSON)], body)
            .unwrap()
    };
    until("Kafka's refusal", || Some(ask("GET", "/brokers", "").code()).filter(|code| *code == (401, 40101)));
    let limited = until("the rate limit", || {
        Some(ask("GET", "/topics/t/partitions/x", "")).filter(|reply| reply.status == 429)
    });
    assert_eq!((limited.code(), limited.headers["retry-after"].as_bytes()), ((429, 429), &b"1"[..]));
}
