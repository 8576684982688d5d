//! The headers in which a dead letter says where it came from. Pure.

use weir_shared::replay::Target;

use crate::kafka::is_topic_name;
use crate::record::{Header, Partition};
use crate::refusal::Refusal;

/// The topic's header and the partition's: of Spring's dead-letter topics, its retry topics, and Kafka Connect.
const CONVENTIONS: [[&str; 2]; 3] = [
    ["kafka_dlt-original-topic", "kafka_dlt-original-partition"],
    ["kafka_original-topic", "kafka_original-partition"],
    ["__connect.errors.topic", "__connect.errors.partition"],
];

/// Of all that those add. With its count of attempts left on, a record would go straight back to the dead letters.
const PREFIXES: [&str; 7] = [
    "kafka_dlt-",
    "kafka_original-",
    "kafka_exception-",
    "kafka_key-exception-",
    "retry_topic-",
    "springDeserializerException",
    "__connect.errors.",
];

pub struct DeadLetters {
    /// In place of the conventions.
    own: Option<[String; 2]>,
}

impl DeadLetters {
    pub fn of(target: &Target) -> Result<Self, Refusal> {
        let Target::Redrive { topic_header, partition_header, .. } = target else {
            return Ok(Self { own: None });
        };
        match (topic_header, partition_header) {
            (None, Some(_)) => {
                Err(Refusal::invalid("target.topicHeader", "it is needed with partitionHeader"))
            }
            _ => Ok(Self {
                own: topic_header.clone().map(|topic| [topic, partition_header.clone().unwrap_or_default()]),
            }),
        }
    }

    /// Each hop through a retry topic appends its own headers, so the first of a name has the origin.
    pub fn origin<'a>(
        &self,
        headers: impl Iterator<Item = Header<'a>> + Clone,
    ) -> Result<(&'a str, Option<Partition>), String> {
        let first = |name: &str| {
            headers.clone().find(|header| !name.is_empty() && header.name == name.as_bytes())?.value
        };
        let own = self.own.as_ref().map(|[topic, partition]| [[topic.as_str(), partition]]);
        let conventions = own.as_ref().map_or(&CONVENTIONS[..], |own| own);
        let found = conventions.iter().find_map(|[topic, partition]| Some((first(topic)?, first(partition))));
        let (topic, partition) = found.ok_or("no header names its original topic")?;
        let name = std::str::from_utf8(topic).ok().map(str::trim).filter(|name| is_topic_name(name));
        let name =
            name.ok_or_else(|| format!("its original topic `{}` is no topic name", topic.escape_ascii()))?;
        Ok((name, partition.map(read_partition).transpose()?))
    }

    pub fn is_own_header(&self, name: &[u8]) -> bool {
        PREFIXES.iter().any(|prefix| name.starts_with(prefix.as_bytes()))
            || self.own.iter().flatten().any(|own| !own.is_empty() && own.as_bytes() == name)
    }
}

/// Connect writes digits and Spring four bytes. Four digits as bytes would be a number above 800 million.
fn read_partition(bytes: &[u8]) -> Result<Partition, String> {
    let digits = std::str::from_utf8(bytes).ok().and_then(|text| text.trim().parse().ok());
    let number = digits.or_else(|| bytes.try_into().ok().map(i32::from_be_bytes));
    number
        .map(Partition)
        .ok_or_else(|| format!("its original partition `{}` is no number", bytes.escape_ascii()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn origin(
        letters: &DeadLetters,
        headers: &[(&'static str, &'static [u8])],
    ) -> Result<(&'static str, Option<i32>), String> {
        let headers =
            headers.iter().map(|&(name, value)| Header { name: name.as_bytes(), value: Some(value) });
        letters.origin(headers).map(|(topic, partition)| (topic, partition.map(|partition| partition.0)))
    }

    #[test]
    fn each_convention_is_read_and_a_bad_header_is_named() {
        let usual = DeadLetters { own: None };
        let hops: [(_, &[u8]); 4] = [
            ("kafka_original-topic", b"pay"),
            ("kafka_original-partition", b"\0\0\0\x31"),
            ("kafka_original-topic", b"pay-retry-0"),
            ("kafka_original-partition", b"\0\0\0\0"),
        ];
        assert_eq!(origin(&usual, &hops), Ok(("pay", Some(49))));
        assert_eq!(
            origin(&usual, &[("__connect.errors.partition", b"1024"), ("__connect.errors.topic", b"pay")]),
            Ok(("pay", Some(1024)))
        );
        assert_eq!(origin(&usual, &[("kafka_dlt-original-topic", b"pay")]), Ok(("pay", None)));
        assert!(
            origin(&usual, &[("kafka_dlt-original-topic", b"a b")])
                .unwrap_err()
                .contains("`a b` is no topic")
        );
        assert!(
            origin(&usual, &[hops[0], ("kafka_original-partition", b"x")])
                .unwrap_err()
                .contains("`x` is no number")
        );

        let own = DeadLetters { own: Some(["from".into(), String::new()]) };
        assert_eq!(origin(&own, &[hops[0], ("", b"7"), ("from", b"other")]), Ok(("other", None)));
        assert!(origin(&own, &hops).is_err() && own.is_own_header(b"from") && !own.is_own_header(b""));
    }
}
