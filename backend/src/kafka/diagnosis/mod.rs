//! Why the cluster gives no answer. A request only times out; the cause is in what the client has logged meanwhile.

mod certificate;
mod symptom;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::client::{ClientContext, DefaultClientContext};
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use symptom::Symptom;

use super::{Error, Settings};

/// The client repeats the same complaint only every 30 s.
const HOLDS_FOR: Duration = Duration::from_secs(35);
const DEFAULT_PORT: u16 = 9092;

#[derive(Default)]
pub(super) struct Complaints {
    /// The last failure of each connection, by its `host:port`.
    failures: Mutex<BTreeMap<String, (Symptom, Instant)>>,
    lines_heard: AtomicU64,
}

impl ClientContext for Complaints {
    // Not `error`: that never hears of a connection that the broker has closed.
    fn log(&self, level: RDKafkaLogLevel, facility: &str, line: &str) {
        // With `debug`, it also tells of the connections that it closes itself.
        if facility == "FAIL"
            && !matches!(level, RDKafkaLogLevel::Debug)
            && let Some((address, symptom)) = Symptom::in_line(line)
        {
            self.failures.lock().insert(address, (symptom, Instant::now()));
        }
        self.lines_heard.fetch_add(1, Relaxed);
        DefaultClientContext.log(level, facility, line);
    }
}

impl ConsumerContext for Complaints {}

/// How far the client has ever come.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    Nowhere,
    /// It has been told where the brokers are.
    Bootstrap,
    /// A broker has answered at the address that it advertises.
    Brokers,
}

impl Complaints {
    /// Takes in all that the client has to say. What was left queued would later pass for news.
    pub fn collect(client: &BaseConsumer<Self>) {
        let heard = || client.context().lines_heard.load(Relaxed);
        // A poll that has served a log line returns nothing, as one does that has found the queue empty.
        let mut before = heard();
        while client.poll(Duration::ZERO).is_some() || std::mem::replace(&mut before, heard()) != before {}
    }

    pub fn explain(&self, settings: &Settings, reach: Reach) -> Error {
        let brokers = settings.brokers.clone();
        let Some((address, symptom)) = self.most_telling(settings, reach) else {
            let cause = match reach {
                Reach::Nowhere => "the connection times out; check the address, and any firewall on the way",
                Reach::Bootstrap => {
                    "it advertises its brokers at addresses that time out; check their advertised.listeners"
                }
                Reach::Brokers => "the request timed out",
            };
            return Error::Unreachable { brokers, cause: cause.into() };
        };
        let is_advertised = reach != Reach::Brokers && !addresses(&brokers).any(|given| given == address);
        let subject = match addresses(&brokers).eq([address.clone()]) {
            _ if is_advertised => format!("it advertises a broker at {address}, which"),
            true => "it".into(),
            false => address.clone(),
        };
        let flaw = settings.security.tls.as_ref().filter(|_| symptom == Symptom::Unverified);
        let predicate = flaw.and_then(|tls| certificate::flaw(&address, tls));
        let cause = format!(
            "{subject} {}",
            predicate.unwrap_or_else(|| symptom.predicate(&settings.security, is_advertised))
        );
        match symptom {
            _ if symptom.is_outage() => Error::Unreachable { brokers, cause },
            Symptom::WrongMechanism { .. } | Symptom::WrongCredentials(_) => Error::Login { brokers, cause },
            _ => Error::Mismatch { brokers, cause },
        }
    }

    /// Of some broker that cannot be reached.
    pub fn any(&self, settings: &Settings) -> Option<String> {
        let (address, symptom) = self.most_telling(settings, Reach::Brokers)?;
        Some(format!("{address} {}", symptom.predicate(&settings.security, false)))
    }

    /// One bootstrap address that is down explains nothing while another works. If all are, the rest follows from that.
    fn most_telling(&self, settings: &Settings, reach: Reach) -> Option<(String, Symptom)> {
        let mut all = self.failures.lock();
        all.retain(|_, (_, at)| at.elapsed() < HOLDS_FOR);
        let given: Vec<_> = addresses(&settings.brokers).collect();
        let none_works = given.iter().all(|address| all.contains_key(address));
        // Not the newest: the choice must not change with each retry.
        all.iter()
            .map(|(address, (symptom, _))| {
                (address.clone(), symptom.clone().in_view_of(reach, &settings.security))
            })
            .min_by_key(|(address, symptom)| (given.contains(address) != none_works, symptom.is_outage()))
    }
}

/// As the client names them.
fn addresses(brokers: &str) -> impl Iterator<Item = String> {
    brokers.split(',').map(|address| {
        let has_port = address.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
        if has_port { address.into() } else { format!("{address}:{DEFAULT_PORT}") }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const UNRESOLVED: &str =
        "Failed to resolve 'kafka:9092': Name or service not known (after 3ms in state CONNECT)";
    const REFUSED: &str =
        "Connect to ipv4#10.0.0.1:9092 failed: Connection refused (after 0ms in state CONNECT)";

    fn explained(brokers: &str, reach: Reach, failures: &[(&str, &str)]) -> String {
        let complaints = Complaints::default();
        for (name, text) in failures {
            complaints.log(RDKafkaLogLevel::Error, "FAIL", &format!("[thrd:{name}]: {name}: {text}"));
        }
        complaints.explain(&Settings::default().at(brokers), reach).to_string()
    }

    #[test]
    fn a_name_that_does_not_resolve_is_the_users_or_the_brokers() {
        assert_eq!(
            explained("kafka", Reach::Nowhere, &[("kafka:9092/bootstrap", UNRESOLVED)]),
            "Kafka at kafka does not answer: it has a host name that does not resolve; check the address"
        );
        assert_eq!(
            explained(
                "a:1,b:1",
                Reach::Bootstrap,
                &[("a:1/bootstrap", REFUSED), ("kafka:9092/1", UNRESOLVED)]
            ),
            "Kafka at a:1,b:1 does not answer: it advertises a broker at kafka:9092, which has a host name that does \
             not resolve; check the broker's advertised.listeners"
        );
    }

    #[test]
    fn an_outage_is_not_blamed_on_the_advertised_address() {
        let failures = [("[::1]:9092/bootstrap", REFUSED), ("10.0.0.1:9092/1", REFUSED)];
        assert!(
            explained("[::1]:9092", Reach::Brokers, &failures).contains("answer: it refuses connections")
        );
        assert!(
            explained("a:1", Reach::Brokers, &failures[1..])
                .contains("answer: 10.0.0.1:9092 refuses connections")
        );
    }

    #[test]
    fn a_broker_that_stops_is_not_taken_for_one_that_wants_a_login() {
        let closed = [(
            "a:1/1",
            "Disconnected: connection closed by peer: receive 0 after POLLIN (after 9ms in state UP)",
        )];
        assert!(explained("a:1", Reach::Nowhere, &closed).contains("security.protocol=SASL_PLAINTEXT"));
        assert_eq!(
            explained("a:1", Reach::Brokers, &closed),
            "Kafka at a:1 does not answer: it has ended the connection"
        );
    }

    #[test]
    fn silence_is_explained_by_how_far_the_client_came() {
        assert!(
            explained("a:1", Reach::Nowhere, &[]).ends_with("check the address, and any firewall on the way")
        );
        assert!(explained("a:1", Reach::Bootstrap, &[]).ends_with("check their advertised.listeners"));
    }
}
