//! Every change is recorded, and no secret with it.

use serde_json::json;
use weir_harness::{Broker, Database, Endpoint, Engine, Weir};
use weir_shared::access::{AuditLog, LogEntry, Outcome};

use super::{ask, guarded};

fn entries(weir: &Weir, query: &str) -> Vec<LogEntry> {
    ask(weir, "admin", &format!("GET /api/audit-log{query}"), "").ok::<AuditLog>().entries
}

#[test]
fn every_change_is_recorded_on_each_database_and_no_secret_is() {
    let broker = Broker::start();
    let endpoint = Endpoint::start(|_| 200.into());
    for (engine, topic) in [(Engine::Sqlite, "a"), (Engine::Postgres, "b"), (Engine::mysql(), "c")] {
        let mut weir = guarded(&broker, &format!("serve --allow-target {}", endpoint.url))
            .using(&Database::start(engine).into());
        weir.environment.push(("WEIR_LOG", "weir=debug".into()));
        let mut weir = weir.started();
        let replay = |auth| {
            json!({ "topic": topic, "target": { "kind": "http", "url": endpoint.url, "auth": auth } })
                .to_string()
        };
        let (produce, delete) =
            (format!("POST /topics/{topic}"), format!("DELETE /api/topics/{topic}?confirm={topic}"));
        for (who, request, body, status) in [
            ("admin", "POST /api/topics", json!({ "name": topic }).to_string(), 201),
            ("viewer", "GET /api/topics", String::new(), 200),
            ("gateway", &produce, r#"{"records":[{"value":"private"}]}"#.into(), 200),
            ("gateway", &produce, r#"{"records":[{"value":"private"}]}"#.into(), 200),
            ("operator", &format!("POST /api/topics/{topic}/records"), r#"{"value":"private"}"#.into(), 200),
            ("operator", "POST /api/replays", replay(json!("hunter2")), 400),
            ("operator", "POST /api/replays", replay(json!({ "bearer": "hunter2" })), 201),
            ("operator", &delete, String::new(), 403),
            ("nobody", &format!("{delete}&token=hunter2"), String::new(), 401),
        ] {
            assert_eq!(ask(&weir, who, request, &body).status, status, "{request}");
        }
        // What is only counted is saved at the stop too.
        assert!(weir.interrupt().success());
        let weir = weir.started();

        let all = entries(&weir, "");
        let mut told: Vec<_> =
            all.iter().map(|one| (&*one.who, &*one.action, one.outcome, one.count)).collect();
        told.sort_by_key(|&(who, action, outcome, _)| (who, action, outcome as u8));
        assert_eq!(
            told,
            [
                ("admin", "Create a topic", Outcome::Done, 1),
                ("gateway", "Produce", Outcome::Done, 2),
                ("operator", "Delete a topic", Outcome::Refused, 1),
                ("operator", "Launch a replay", Outcome::Done, 1),
                ("operator", "Launch a replay", Outcome::Refused, 1),
                ("operator", "Write or import records", Outcome::Done, 1),
                ("unknown", "Delete a topic", Outcome::Refused, 1),
            ]
        );
        let first = all.last().unwrap();
        assert_eq!(
            (first.number, &*first.from, first.body.clone()),
            (1, "127.0.0.1", Some(json!({ "name": topic }).to_string()))
        );
        assert_eq!(entries(&weir, "?who=unknown")[0].request, delete);
        assert_eq!(entries(&weir, "?before=4&limit=2"), all[4..6]);
        assert!(
            !format!("{all:?}").contains("private") && !weir.output().contains("hunter2"),
            "{}",
            weir.output()
        );

        weir.database().sql("DROP TABLE weir_audit_log");
        assert_eq!(ask(&weir, "admin", &format!("{delete}&force=true"), "").status, 503);
        assert!(broker.topics().contains(topic), "a change that cannot be recorded is not made");
    }
}
