//! Each way of failing to connect gives one sentence, wherever the user looks.

use std::time::Duration;

use serde_json::json;
use weir_harness::Listener::{Astray, Clear, Expired, Login, Misnamed, Mutual, Older, Tls};
use weir_harness::{Issuer, Secured, free_port, until};
use weir_shared::Health;

use super::tokens::client_credentials;
use super::{assert_discreet, login, side_by_side, with_file};

const TRUST: &str = "ssl.ca.location=PKI/ca.pem\n";

pub fn each_is_named(secured: &Secured) {
    let (at, plain) = (|listener| secured.address(listener), secured.broker.address.clone());
    let issuer = Issuer::start(&secured.pki, Duration::from_secs(3600));
    let tls = |more: &str| format!("security.protocol=SSL\n{TRUST}{more}");
    let oauth = |from, to| client_credentials(&issuer).replace(from, to);
    let cases = [
        (
            format!("127.0.0.1:{}", free_port()),
            String::new(),
            "does not answer: it refuses connections; check the address",
        ),
        (at(Astray), String::new(), ", which refuses connections; check the broker's advertised.listeners"),
        (
            at(Tls),
            String::new(),
            "as a TLS listener does; check the port, or set security.protocol=SSL in place of PLAINTEXT",
        ),
        (
            at(Clear),
            String::new(),
            "requires a login; check the port, or set security.protocol=SASL_PLAINTEXT in place of PLAINTEXT",
        ),
        (
            at(Login),
            tls(""),
            "requires a login; check the port, or set security.protocol=SASL_SSL in place of SSL",
        ),
        (
            plain.clone(),
            tls(""),
            "it does not speak TLS; check the port, or set security.protocol=PLAINTEXT in place of SSL",
        ),
        (
            plain,
            login("SASL_PLAINTEXT", "PLAIN", "admin", Secured::PASSWORD),
            "it takes no SASL login; check the port, or set security.protocol=PLAINTEXT in place of SASL_PLAINTEXT",
        ),
        (
            at(Tls),
            "security.protocol=SSL".into(),
            "it has a certificate from CN=Test CA, which Weir does not trust",
        ),
        (at(Misnamed), tls(""), "it has a certificate for kafka.internal, and not for 127.0.0.1;"),
        (at(Expired), tls(""), "it has a certificate that expired on Jan  1 00:00:00 2020 GMT"),
        (at(Older), tls(""), "requires a client certificate; set ssl.keystore.location"),
        (at(Mutual), tls(""), "requires a client certificate; set ssl.keystore.location"),
        (
            at(Mutual),
            tls("ssl.keystore.location=PKI/stranger.pem"),
            "it does not accept the client certificate CN=stranger, which CN=Other CA has issued",
        ),
        (
            at(Clear),
            login("SASL_PLAINTEXT", "PLAIN", "admin", "wrong-hunter2"),
            "it refuses the user name or the password for PLAIN",
        ),
        (
            at(Login),
            login("SASL_SSL", "SCRAM-SHA-512", "admin", "wrong-hunter2") + TRUST,
            "it refuses the user name or the password for SCRAM-SHA-512",
        ),
        (
            at(Clear),
            login("SASL_PLAINTEXT", "SCRAM-SHA-256", "admin", Secured::PASSWORD),
            "it does not offer SCRAM-SHA-256; set sasl.mechanism to one of PLAIN",
        ),
        (
            at(Login),
            oauth(Issuer::SECRET, "wrong-hunter2"),
            "/token refuses the client id or the client secret (401 Unauthorized, invalid_client)",
        ),
        (
            at(Login),
            oauth("scope=\"kafka\"", "scope=\"mail\""),
            "it refuses the token that the token endpoint has given",
        ),
        (
            at(Login),
            oauth("location=\"PKI/ca.pem", "location=\"PKI/other-ca.pem"),
            "/token cannot be asked: invalid peer certificate",
        ),
    ];
    side_by_side(cases, |(address, file, expected)| {
        let pipeline = "[[pipeline]]\nname = 'p'\ntopic = 't'";
        let mut weir = with_file(secured, &format!("serve --brokers {address}"), &file, pipeline);
        weir.spawn();
        weir.await_health(503, expected);
        let is_it = |text: &String| text.contains(expected) && text.contains(&format!("Kafka at {address}"));
        let sentence = until(expected, || {
            let health: Health = serde_json::from_str(&weir.get("/api/health").text).unwrap();
            health.faults.into_iter().map(|fault| fault.cause).find(is_it)
        });
        assert!(!sentence.contains(". ") && !sentence.contains('\n'), "{sentence}");
        until(expected, || weir.pipeline("p").problem.filter(is_it));
        let (status, detail) = until(expected, || {
            Some(
                weir.post_json("/api/replays", &json!({ "topic": "t", "target": { "kind": "count" } }))
                    .problem(),
            )
            .filter(|(_, detail)| is_it(detail))
        });
        assert_eq!((status, &detail), (503, &sentence));
        // By now the probe has failed several times. On a busy machine a bare time-out may come first.
        let log = weir.output();
        assert_eq!(
            log.lines().filter(|line| line.contains(&sentence) && !line.contains("is waiting")).count(),
            1,
            "{log}"
        );
        assert_discreet(&(log + &sentence));
    });
}
