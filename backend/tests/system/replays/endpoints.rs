//! An HTTP endpoint as the target.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::json;
use weir_harness::{Answer, Broker, Call, Endpoint, Raw, wait};
use weir_shared::replay::{Replay, ReplayState};

use super::{MILLIS_IN_2019, assert_refused, payment, payments, serve, with};
use crate::count;

type Log = Arc<Mutex<Vec<Call>>>;

/// `answer` is also told how many calls about the same record have come before.
fn endpoint(answer: impl Fn(&Call, usize) -> Answer + Send + Sync + 'static) -> (Endpoint, Log) {
    let log = Log::default();
    let own = log.clone();
    let endpoint = Endpoint::start(move |call| {
        let mut log = own.lock().unwrap();
        let answer = answer(&call, log.iter().filter(|earlier| earlier.place() == call.place()).count());
        log.push(call);
        answer
    });
    (endpoint, log)
}

#[test]
fn an_endpoint_that_throttles_hangs_and_fails_gets_every_record_in_order() {
    let broker = Broker::start();
    let source = payments(&broker, "pay", 4, 200);
    let (endpoint, log) = endpoint(|call, earlier| match (call.place(), earlier) {
        ((0, 5), 0..3) => 503.into(),
        ((1, 5), 0) => Answer { delay: Duration::from_secs(60), ..200.into() },
        ((2, 5), 0) => Answer { headers: vec![("retry-after", "2".into())], ..429.into() },
        ((3, 5), _) if call.header("authorization") == Some("Bearer first-secret") => {
            Answer { body: "first-secret may not\nsend this".into(), ..422.into() }
        }
        ((3, 6), 0) => Answer { headers: vec![("location", "/elsewhere".into())], ..307.into() },
        _ => 204.into(),
    });
    let weir = serve(&broker, &format!("--allow-target {}/hook", endpoint.url));
    let to = |url: String| json!({ "topic": "pay", "target": { "kind": "http", "url": url, "timeout": "3s", "auth": { "bearer": "first-secret" } } });
    for path in ["/hooked", "/hook/../admin", ""] {
        assert_refused(
            &weir,
            &to(format!("{}{path}", endpoint.url)),
            403,
            "target.url: it is under no --allow-target",
        );
    }

    let replay = weir.launch(to(format!("{}/hook", endpoint.url)));

    let failed = weir.finished(&replay);
    assert_eq!(
        (failed.status, failed.processed_records, failed.refused_records),
        (ReplayState::Failed, 198, 2)
    );
    let reasons: Vec<_> =
        weir.failures(&failed).into_iter().map(|failure| (failure.offset, failure.reason)).collect();
    assert_eq!(
        reasons,
        [
            (5, "422 Unprocessable Entity: (secret) may not send this".into()),
            (6, "307 Temporary Redirect; redirects are not followed".into())
        ]
    );

    let calls = log.lock().unwrap().clone();
    let times =
        |place| calls.iter().filter(|call| call.place() == place).map(|call| call.at).collect::<Vec<_>>();
    let (backed_off, throttled) = (times((0, 5)), times((2, 5)));
    assert!(
        backed_off[3] - backed_off[2] >= Duration::from_millis(200)
            && throttled[1] - throttled[0] >= Duration::from_secs(2)
    );
    for partition in 0..4 {
        // A second request in flight would overtake the one that hangs.
        let mut offsets: Vec<_> =
            calls.iter().map(Call::place).filter(|place| place.0 == partition).map(|place| place.1).collect();
        offsets.dedup();
        assert!(offsets.into_iter().eq(0..50));
    }

    let retry = weir.post_json(
        &format!("/api/replays/{}/retry", failed.number),
        &json!({ "auth": { "bearer": "second-secret" } }),
    );
    let done = weir.finished(&retry.ok());
    assert_eq!((done.status, done.processed_records, done.refused_records), (ReplayState::Completed, 200, 0));
    let (all, mut keys) = (log.lock().unwrap().clone(), BTreeMap::new());
    assert!(all[calls.len()..].iter().map(Call::place).eq([(3, 5), (3, 6)]));
    for call in &all {
        let record = source.iter().find(|record| (record.partition, record.offset) == call.place()).unwrap();
        assert_eq!((call.path.as_str(), Some(call.body.to_vec())), ("/hook", record.value.clone()));
        assert_eq!(
            *keys.entry(call.place()).or_insert(call.header("idempotency-key")),
            call.header("idempotency-key")
        );
    }
    assert_eq!(BTreeSet::from_iter(keys.values().flatten()).len(), 200);

    for shown in [retry.text, weir.get("/api/replays").text, weir.output()] {
        assert!(!shown.contains("-secret"), "{shown}");
    }
    assert_eq!(count(&weir, "weir_replay WHERE credentials IS NOT NULL"), 0);
    assert_refused(&weir, &to(format!("{}/x/../hook", endpoint.url)), 409, "replay 1 ");
}

#[test]
fn all_of_a_record_reaches_the_endpoint_and_a_stuck_partition_holds_up_no_other() {
    let broker = Broker::start();
    broker.create_topic("odd", 1);
    let headers = [
        ("Trace Id", Some(&b"a,b\r\n=\xff"[..])),
        ("a=b", None),
        ("Trace Id", Some(b"")),
        ("Content-Type", Some(b"text/csv")),
    ];
    let headers = headers.map(|(name, value)| (name.into(), value.map(Vec::from))).into();
    let odd = [
        Raw { key: Some(b"\0k 1%".into()), value: Some(b"\xff\0".into()), headers, ..payment(0, 1) },
        Raw { key: None, value: None, ..payment(1, 1) },
    ];
    broker.sender("odd", &[]).raw(&odd);
    let source = payments(&broker, "wide", 70, 1400);
    let (endpoint, log) =
        endpoint(|call, _| if call.place() == (2, 3) && call.path == "/stuck" { 500 } else { 200 }.into());
    let mut weir = serve(&broker, &format!("--allow-target {}", endpoint.url));
    let to = |topic: &str, path: &str, more| json!({ "topic": topic, "target": with(&json!({ "kind": "http", "url": format!("{}{path}", endpoint.url) }), more) });

    weir.completed(to(
        "odd",
        "/",
        json!({ "auth": { "basic": { "username": "weir", "password": "pass" } } }),
    ));
    let calls = std::mem::take(&mut *log.lock().unwrap());
    let said = |call: &Call, names: [&str; 4]| {
        names.map(|name| call.header(name).map(String::from).unwrap_or_default())
    };
    assert_eq!(
        said(&calls[0], ["kafka-topic", "kafka-key", "content-type", "authorization"]),
        ["odd", "%00k%201%25", "text/csv", "Basic d2VpcjpwYXNz"]
    );
    let own: Vec<_> = calls[0].headers.get_all("kafka-header").iter().collect();
    assert_eq!(own, ["Trace%20Id=a%2Cb%0D%0A=%FF", "a%3Db", "Trace%20Id=", "Content-Type=text/csv"]);
    assert_eq!(
        said(&calls[1], ["kafka-key", "kafka-tombstone", "kafka-timestamp", "kafka-header"]),
        ["", "true", &(MILLIS_IN_2019 + 1).to_string(), ""]
    );
    assert_eq!((&calls[0].body[..], &calls[1].body[..]), (&b"\xff\0"[..], &b""[..]));

    // Across a kill and a pause, the stuck record is neither skipped nor overtaken.
    let stuck = weir.launch(to(
        "wide",
        "/stuck",
        json!({ "auth": { "header": { "name": "X-Api-Key", "value": "k" } } }),
    ));
    weir.await_replay(&stuck, "the other partitions", |now| now.processed_records == 1383);
    weir.kill();
    let mut weir = weir.started();
    weir.await_waiting(&stuck, "offset 3 of partition 2; attempt");
    assert_eq!(weir.order(&stuck, "pause").ok::<Replay>().processed_records, 1383);
    wait("the job to stop", || !weir.replay(&stuck).stopping);
    let calls = log.lock().unwrap().clone();
    assert!(calls.iter().all(|call| call.header("x-api-key") == Some("k")
        && call.header("content-type") == Some("application/json")));
    let expected = source
        .iter()
        .map(|record| (record.partition, record.offset))
        .filter(|&place| place.0 != 2 || place.1 <= 3);
    assert!(BTreeSet::from_iter(calls.iter().map(Call::place)).into_iter().eq(expected));

    let patient = weir.finished(&weir.launch(with(
        &to("wide", "/stuck", json!({ "maxAttempts": 2 })),
        json!({ "partitions": [2], "allowDuplicates": true }),
    )));
    assert_eq!(
        (patient.processed_records, weir.failures(&patient)[0].reason.as_str()),
        (19, "after 2 attempts: 500 Internal Server Error")
    );

    // What the server no longer allows is not called, whoever was allowed to launch it.
    weir.kill();
    weir.arguments.truncate(weir.arguments.len() - 2);
    let weir = weir.started();
    let failed = weir.finished(&weir.order(&stuck, "resume").ok());
    assert!(failed.last_error.unwrap().contains("under no --allow-target"));
}

#[test]
fn an_endpoint_that_refuses_everything_stops_the_job_and_a_retry_finishes_it() {
    let broker = Broker::start();
    payments(&broker, "pay", 8, 10_500);
    let taken = Arc::new(Mutex::new(Vec::new()));
    let own = taken.clone();
    let endpoint = Endpoint::start(move |call| match call.header("authorization") {
        None => 401.into(),
        Some(_) => {
            own.lock().unwrap().push(call.place());
            200.into()
        }
    });
    let weir = serve(&broker, &format!("--allow-target {}", endpoint.url));
    let failed = weir
        .finished(&weir.launch(json!({ "topic": "pay", "target": { "kind": "http", "url": endpoint.url } })));
    assert!(
        (10_000..10_010).contains(&failed.refused_records)
            && failed.last_error.as_ref().unwrap().contains("it stopped after"),
        "{failed:?}"
    );

    broker.delete_records("pay", 0, 2);
    let retried = weir
        .finished(&weir.post_json("/api/replays/1/retry", &json!({ "auth": { "bearer": "right" } })).ok());
    assert_eq!(
        (retried.status, retried.processed_records, retried.refused_records),
        (ReplayState::Failed, 10_498, 2)
    );
    assert!(weir.failures(&retried).iter().all(|failure| failure.reason == "the topic no longer holds it"));
    let taken = taken.lock().unwrap();
    assert_eq!((taken.len(), BTreeSet::from_iter(taken.iter()).len()), (10_498, 10_498));
}
