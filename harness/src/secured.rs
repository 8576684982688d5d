//! A broker with ACLs, and a listener for each way of connecting and of getting that wrong.

use std::collections::BTreeMap;
use std::fmt::Write;

use crate::{Broker, Pki, free_port};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Listener {
    Tls,
    /// It requires a client certificate.
    Mutual,
    /// The same with TLS 1.2, which refuses a client at another point.
    Older,
    /// TLS, and every SASL mechanism. It ends a session when its token expires.
    Login,
    /// SASL PLAIN without TLS.
    Clear,
    /// Its certificate is for another host.
    Misnamed,
    Expired,
    /// It advertises a port on which nothing listens.
    Astray,
}

/// Anonymous clients, the certificate `client` and the user `admin` may do anything, and others only what an ACL allows.
pub struct Secured {
    pub broker: Broker,
    pub pki: Pki,
    ports: BTreeMap<Listener, u16>,
}

impl Secured {
    /// Of every user.
    pub const PASSWORD: &str = "login-hunter2";

    /// With more users for PLAIN.
    pub fn start(users: &[String]) -> Self {
        use Listener::*;
        let (pki, mut ports, mut lines) = (Pki::generate(), BTreeMap::new(), String::new());
        let mut bound = "listeners=PLAINTEXT://{broker},CONTROLLER://{controller}".to_owned();
        let mut advertised = "advertised.listeners=PLAINTEXT://{broker}".to_owned();
        let mut protocols =
            "listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT".to_owned();
        for (listener, protocol, certificate) in [
            (Tls, "SSL", "server"),
            (Mutual, "SSL", "server"),
            (Older, "SSL", "server"),
            (Login, "SASL_SSL", "server"),
            (Clear, "SASL_PLAINTEXT", "server"),
            (Misnamed, "SSL", "misnamed"),
            (Expired, "SSL", "expired"),
            (Astray, "PLAINTEXT", "server"),
        ] {
            let (name, port) = (format!("{listener:?}"), *ports.entry(listener).or_insert_with(free_port));
            let (upper, lower) = (name.to_uppercase(), name.to_lowercase());
            write!(bound, ",{upper}://127.0.0.1:{port}").unwrap();
            write!(
                advertised,
                ",{upper}://127.0.0.1:{}",
                if listener == Astray { free_port() } else { port }
            )
            .unwrap();
            write!(protocols, ",{upper}:{protocol}").unwrap();
            writeln!(
                lines,
                "listener.name.{lower}.ssl.keystore.location={}",
                pki.path(&format!("{certificate}.pem"))
            )
            .unwrap();
        }
        let (password, package) = (Self::PASSWORD, "org.apache.kafka.common.security");
        let users = users
            .iter()
            .map(String::as_str)
            .chain(["admin"])
            .map(|user| format!(r#" user_{user}="{password}""#));
        let plain = format!("{package}.plain.PlainLoginModule required{};", String::from_iter(users));
        let properties = format!(
            "{bound}\n{advertised}\n{protocols}\n{lines}{}",
            format_args!(
                include_str!("secured.properties"),
                authority = pki.path("ca.pem"),
                plain = plain,
                package = package
            )
        );
        let scram =
            [256, 512].map(|bits| format!("--add-scram=SCRAM-SHA-{bits}=[name=admin,password={password}]"));
        Self { broker: Broker::formatted_with(&properties, &scram), pki, ports }
    }

    pub fn address(&self, listener: Listener) -> String {
        format!("127.0.0.1:{}", self.ports[&listener])
    }
}
