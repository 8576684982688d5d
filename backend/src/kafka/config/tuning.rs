//! What is left after TLS and SASL. An argument was meant for Weir, so one that cannot be honoured is an error. A file
//! was written for some other program, so there it is an error only if it bears on security.

use anyhow::{Result, bail, ensure};
use rdkafka::ClientConfig;
use rdkafka::error::KafkaError;
use rdkafka::types::RDKafkaConfRes;

use super::Properties;
use super::given::{Given, MEANINGLESS, Property, Source};
use crate::kafka::settings::is_fixed;

/// They belong to one application's own producer or consumer. Among Weir's clients they would break idempotence,
/// transactions or a group, or place records where no one expects them.
const AN_APPLICATIONS_OWN: [&str; 10] = [
    "auto.commit.interval.ms",
    "group.protocol.type",
    "group.remote.assignor",
    "heartbeat.interval.ms",
    "max.poll.interval.ms",
    "max.poll.records",
    "message.timeout.ms",
    "session.timeout.ms",
    "share.acknowledgement.mode",
    "statistics.interval.ms",
];

/// Values that only Java has, and librdkafka's for the same.
const JAVA_VALUES: [(&str, &str, &str); 4] = [
    ("client.dns.lookup", "default", "use_all_dns_ips"),
    ("connections.max.idle.ms", "-1", "0"),
    ("socket.send.buffer.bytes", "-1", "0"),
    ("socket.receive.buffer.bytes", "-1", "0"),
];

/// Of librdkafka's own settings for security, those that it honours as Weir builds and uses it.
const SECURITY_HONOURED: [&str; 5] = [
    "ssl.crl.location",
    "ssl.curves.list",
    "ssl.sigalgs.list",
    "ssl.providers",
    "enable.ssl.certificate.verification",
];

pub fn take(given: &mut Given, properties: &mut Properties) -> Result<()> {
    given.refuse("Weir cannot honour this setting", |name| {
        bears_on_security(name) && !SECURITY_HONOURED.contains(&name)
    })?;
    for property in given.take_rest() {
        let (name, is_argument) = (property.name.as_str(), property.source == Source::Argument);
        if is_fixed(name)
            || (!is_argument && AN_APPLICATIONS_OWN.contains(&name.strip_prefix("topic.").unwrap_or(name)))
        {
            ensure!(
                !is_argument,
                "{property}: Weir sets this property itself, and its guarantees depend on that"
            );
            given.note("set by Weir itself", property);
        } else if !is_known(name) {
            ensure!(!is_argument, "{property}: librdkafka has no such property");
            given.note(MEANINGLESS, property);
        } else if !property.value.is_empty() {
            properties.push(checked(given.expand(property)?)?);
        }
    }
    Ok(())
}

fn bears_on_security(name: &str) -> bool {
    ["ssl.", "sasl.", "https.", "security.", "enable.sasl.", "enable.ssl."]
        .iter()
        .any(|part| name.starts_with(part))
}

/// Its code, and its description. The rest of the error repeats the value.
fn objection(name: &str, value: &str) -> Option<(RDKafkaConfRes, String)> {
    match ClientConfig::new().set(name, value).create_native_config() {
        Err(KafkaError::ClientConfig(code, description, ..)) => Some((code, description)),
        _ => None,
    }
}

fn is_known(name: &str) -> bool {
    !matches!(objection(name, ""), Some((RDKafkaConfRes::RD_KAFKA_CONF_UNKNOWN, _)))
}

fn checked(property: Property) -> Result<(String, String)> {
    let native = JAVA_VALUES.iter().find(|(name, java, _)| *name == property.name && property.is(java));
    let value = native.map_or(property.value.as_str(), |(.., native)| native);
    match objection(&property.name, value) {
        Some((_, description)) => bail!("{property}: {}", description.replace(&format!(r#" "{value}""#), "")),
        None => Ok((property.name.clone(), value.into())),
    }
}
