//! Safe from the start.

use weir_harness::{Broker, Viewer, free_port};

use crate::{quiet_demo, weir};

#[test]
fn other_sites_can_neither_change_nor_watch() {
    let broker = Broker::start();
    let weir = quiet_demo(&broker);
    let status = |method, path, header| weir.try_request(method, path, &[header], "").unwrap().status;
    let own = format!("http://{}", weir.address);
    for origin in
        ["https://elsewhere.example", "null", "http://127.0.0.1:1", "http://127.0.0.1.elsewhere.example"]
    {
        assert_eq!(status("POST", "/orders/produce/1", ("origin", origin)), 403, "{origin}");
        assert_eq!(Viewer::connect(&weir, &[("origin", origin)]).err(), Some(403));
    }
    for host in ["elsewhere.example", "localhost.elsewhere.example:8082"] {
        assert_eq!(status("POST", "/orders/produce/1", ("host", host)), 403, "{host}");
        assert_eq!(status("GET", "/api/pipelines", ("host", host)), 403);
        assert_eq!(
            Viewer::connect(&weir, &[("host", host), ("origin", &format!("http://{host}"))]).err(),
            Some(403)
        );
    }
    assert_eq!(weir.patch("/api/orders/generator", serde_json::json!([true, null])).problem().0, 400);
    assert_eq!(weir.orders().placed, 0);
    assert_eq!(status("POST", "/orders/produce/1", ("origin", &own)), 200);
    assert_eq!(status("GET", "/api/health", ("host", "LOCALHOST:8082")), 200);
    assert!(Viewer::connect(&weir, &[("origin", &own)]).is_ok());
    assert_eq!(
        weir.try_request("PATCH", "/api/orders/generator", &[], &" ".repeat(263_000)).unwrap().problem().0,
        413
    );
}

#[test]
fn bad_arguments_are_refused_with_the_cause_before_anything_starts() {
    let cases = [
        ("demo --listen 0.0.0.0:0", "", "set --token as well"),
        ("demo --history 5", "", "is not a duration"),
        ("demo -X enable.auto.commit=true", "", "Weir sets this property itself"),
        (
            &format!("demo --database mysql://weir:hunter2@127.0.0.1:{}/weir", free_port()),
            "",
            "Connection refused",
        ),
        ("demo --database oracle://weir:hunter2@127.0.0.1/weir", "", "--database: it must begin with"),
        ("demo", "[[pipeline]]\nname = 'p'\ntopic = 't'\nwindow = '7m'", "pipeline p: window:"),
        (
            "demo",
            "[[pipeline]]\nname = 'p'\ntopic = 't'\nwindwo = '1m'",
            "line 4: unknown field `windwo`; did you mean `window`?",
        ),
        ("demo --public-url https://weir.example", "", "--public-url would open Weir to the network"),
        ("demo --token weir.toml", "", "give that with --token-file"),
        ("demo --token-file missing", "", "--token: cannot use missing"),
        (
            "demo --token hunter2",
            "[[token]]\nname = 'a'\nrole = 'viewer'\nsecret = 'hunter2'",
            "have the same secret",
        ),
        ("demo", "[[token]]\nname = 'a'\nrole = 'viewer'\nsecret = hunter2", "weir.toml, line 4"),
        ("demo", "[anonymous]\nrole = 'reader'", "a role is viewer, operator, admin or gateway"),
        ("demo --tls-cert weir.toml --tls-key weir.toml", "", "weir.toml holds no certificate"),
        ("serve", "", "--brokers"),
        ("serve --brokers sasl_ssl://127.0.0.1:1", "", "asks for TLS, and security.protocol does not"),
    ];
    for (command_line, config, cause) in cases {
        let mut weir = weir(command_line, config);
        weir.spawn();
        assert!(!weir.await_exit().success());
        assert!(weir.output().contains(cause) && !weir.output().contains("hunter2"), "{}", weir.output());
        assert!(!weir.folder.path().join("kafka").exists());
    }
}
