//! librdkafka's lines about a failed connection, put into words that say what to change. Only the text tells the
//! causes apart, so `tests/system/secured` provokes each on a real broker.

use std::sync::LazyLock;

use regex::Regex;

use super::Reach;
use crate::kafka::config::{Security, name_of, protocol};

/// `PROTOCOL://HOST:PORT/ID: TEXT (after 3ms in state STATE)`
static LINE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"([^\s/]+:\d+)/(?:bootstrap|-?\d+): (.*?)(?: \(after \d+ms in state (\w+).*)?$")
        .expect("a valid pattern")
});

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Symptom {
    Unresolved,
    Refused,
    Silent,
    Dropped,
    /// What came back for the first request is not Kafka's protocol, or nothing did.
    ClosedAtOnce,
    SpeaksNoTls,
    /// The broker's certificate.
    Unverified,
    /// The first request that needs a login has ended the connection.
    WantsSasl,
    SpeaksNoSasl,
    WrongMechanism {
        offered: String,
    },
    /// With the broker's words.
    WrongCredentials(String),
    Other(String),
}

impl Symptom {
    /// With the broker's `host:port`.
    pub fn in_line(line: &str) -> Option<(String, Self)> {
        let parts = LINE.captures(line)?;
        let (text, state) = (&parts[2], parts.get(3).map_or("", |state| state.as_str()));
        let has = |words: &[&str]| words.iter().any(|word| text.contains(word));
        let after = |words: &str| text.split_once(words).map(|(_, rest)| rest.to_owned());
        let symptom = if has(&["Failed to resolve"]) {
            Self::Unresolved
        } else if has(&["Connection refused"]) {
            Self::Refused
        } else if has(&["certificate verify failed"]) {
            Self::Unverified
        } else if has(&["PLAINTEXT broker listener", "wrong version number", "packet length too long"]) {
            Self::SpeaksNoTls
        } else if state == "UP" && has(&["Disconnected"]) {
            Self::WantsSasl
        } else if has(&["not valid in current SASL state"]) {
            Self::SpeaksNoSasl
        } else if let Some(offered) =
            after("supported mechanisms: ").filter(|_| has(&["Unsupported SASL mechanism"]))
        {
            Self::WrongMechanism { offered: offered.replace(',', ", ") }
        } else if let Some(reason) = after("SASL authentication error: ").filter(|_| !has(&["Local: "])) {
            Self::WrongCredentials(reason)
        } else if has(&["timed out", "Timed out"]) {
            Self::Silent
        } else if state == "APIVERSION_QUERY"
            || has(&["alert bad certificate", "alert certificate", "alert unknown ca"])
        {
            Self::ClosedAtOnce
        } else {
            Self::Other(text.into())
        };
        Some((parts[1].into(), symptom))
    }

    /// A broker that stops also ends its connections. That is no sign of a wrong protocol if the same one has worked.
    pub fn in_view_of(self, reach: Reach, security: &Security) -> Self {
        match self {
            Self::WantsSasl if reach != Reach::Nowhere || security.sasl.is_some() => Self::Dropped,
            Self::SpeaksNoTls if reach == Reach::Brokers => Self::Dropped,
            // A client's certificate may have expired since.
            Self::ClosedAtOnce if reach == Reach::Brokers && security.tls.is_none() => Self::Dropped,
            other => other,
        }
    }

    /// Whether it is about the way to the broker, rather than about what the two have said.
    pub fn is_outage(&self) -> bool {
        matches!(self, Self::Unresolved | Self::Refused | Self::Silent | Self::Dropped | Self::Other(_))
    }

    /// The rest of a sentence whose subject is the broker.
    pub fn predicate(&self, security: &Security, is_advertised: bool) -> String {
        let Security { tls, sasl } = security;
        let address = if is_advertised { "the broker's advertised.listeners" } else { "the address" };
        let instead = |has_tls, has_sasl| {
            format!(
                "check the port, or set security.protocol={} in place of {}",
                protocol(has_tls, has_sasl),
                security.protocol()
            )
        };
        let mechanism = sasl.as_ref().map_or("", |sasl| sasl.mechanism);
        match self {
            Self::Unresolved => format!("has a host name that does not resolve; check {address}"),
            Self::Refused => format!("refuses connections; check {address}, and that the broker is running"),
            Self::Silent => {
                format!("lets the connection time out; check {address}, and any firewall on the way")
            }
            Self::Dropped => "has ended the connection".into(),
            // In TLS 1.3 a client's certificate is judged after the handshake, and a reset may overtake the alert.
            Self::ClosedAtOnce => match tls.as_ref().map(|tls| &tls.certificate) {
                None => format!(
                    "ends the connection at once, as a TLS listener does; {}",
                    instead(true, sasl.is_some())
                ),
                Some(None) => "ends the TLS connection at once, as a listener does that requires a client \
                     certificate; set ssl.keystore.location"
                    .into(),
                Some(Some(own)) => format!(
                    "does not accept the client certificate {}, which {} has issued and which is valid until {}",
                    name_of(own.subject_name()),
                    name_of(own.issuer_name()),
                    own.not_after()
                ),
            },
            Self::SpeaksNoTls => format!("does not speak TLS; {}", instead(false, sasl.is_some())),
            Self::Unverified => {
                "has a certificate that cannot be verified; check ssl.truststore.location".into()
            }
            Self::WantsSasl => {
                format!(
                    "ends the connection, as a listener does that requires a login; {}",
                    instead(tls.is_some(), true)
                )
            }
            Self::SpeaksNoSasl => format!("takes no SASL login; {}", instead(tls.is_some(), false)),
            Self::WrongMechanism { offered } => {
                format!("does not offer {mechanism}; set sasl.mechanism to one of {offered}")
            }
            Self::WrongCredentials(reason)
                if sasl.as_ref().is_some_and(|sasl| sasl.credentials.is_some()) =>
            {
                format!("refuses the token that the token endpoint has given ({reason})")
            }
            Self::WrongCredentials(_) => format!("refuses the user name or the password for {mechanism}"),
            Self::Other(text) => format!("cannot be reached ({text}); check {address}"),
        }
    }
}
