//! What whoever runs the server relies on: metrics, the log, and a clean stop.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};
use weir_harness::{Broker, wait};

use crate::{on, produce, weir};

#[test]
fn metrics_tell_the_work_the_log_stays_quiet_and_a_stop_finishes_what_was_begun() {
    let broker = Broker::start();
    let mut weir = weir(&format!("demo --rate 0 --history 0s --log-format JSON {}", on(&broker)), "");
    weir.environment.push(("WEIR_READONLY", "true".into()));
    let mut weir = weir.started();
    produce(&weir, 25);
    let replay = weir.launch(json!({ "rate": 1, "target": { "kind": "orders" } }));
    weir.order(&replay, "pause").ok::<Value>();
    assert_eq!(weir.get("/api/pipelines/none").status, 404);
    weir.try_request(
        "POST",
        "/topics/t",
        &[("content-type", "application/json")],
        r#"{"records":[{"value":1}]}"#,
    )
    .unwrap()
    .ok::<Value>();
    let processed = weir.replay(&replay).processed_records;
    for line in [
        "weir_healthy 1",
        r#"weir_pipeline_records_total{pipeline="orders",topic="order_queue"} 25"#,
        r#"weir_pipeline_lag_offsets{pipeline="orders",topic="order_queue"} 0"#,
        r#"weir_replays{state="paused"} 1"#,
        &format!(r#"weir_replay_processed_records_total{{replay="1",topic="order_queue"}} {processed}"#),
        r#"weir_gateway_records_written_total{topic="t"} 1"#,
        r#"weir_http_requests_total{status="404",method="GET",route="/api/pipelines/{name}"} 1"#,
        r#"weir_http_request_duration_seconds_count{method="POST",route="/api/replays"} 1"#,
    ] {
        wait(line, || weir.get("/metrics").text.lines().any(|told| told == line));
    }

    // An upload that is half sent, and two answers that have no end of their own.
    weir.post_json("/consumers/g", &json!({ "name": "i", "consumer.request.timeout.ms": 600_000 }))
        .ok::<Value>();
    weir.post_json("/consumers/g/instances/i/subscription", &json!({ "topics": ["t"] }));
    let begun = [
        "POST /api/topics/t/records HTTP/1.1\r\ncontent-length: 13\r\nexpect: 100-continue",
        "GET /consumers/g/instances/i/records HTTP/1.1",
        "GET /api/topics/t/records?follow=true HTTP/1.1",
    ];
    let mut streams = begun.map(|head| {
        let mut stream = TcpStream::connect(&weir.address).unwrap();
        write!(stream, "{head}\r\nhost: localhost\r\n\r\n").unwrap();
        stream
    });
    streams[0].read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()]).unwrap();
    wait("the tail", || weir.get("/metrics").text.contains("weir_console_reads 1"));
    weir.terminate();
    wait("the port to close", || TcpStream::connect(&weir.address).is_err());
    streams[0].write_all(br#"{"value":"2"}"#).unwrap();
    for (mut stream, end) in streams.into_iter().zip([r#""offset":1}"#, "[]", "0\r\n\r\n"]) {
        let mut reply = String::new();
        stream.read_to_string(&mut reply).unwrap();
        assert!(reply.starts_with("HTTP/1.1 200") && reply.ends_with(end), "{reply}");
    }
    assert!(weir.await_exit().success());
    assert_eq!(broker.read("t").len(), 2);

    let log = weir.output();
    let said = log
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap()["message"].as_str().unwrap().to_owned());
    // On a busy machine a job may wait long enough to say so.
    assert_eq!(
        said.filter(|message| !message.contains("is waiting") && !message.starts_with("Kafka"))
            .collect::<Vec<_>>(),
        ["the variable WEIR_READONLY has no effect; did you mean WEIR_READ_ONLY?", "Weir is running"]
    );
}
