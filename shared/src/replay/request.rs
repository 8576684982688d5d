//! A replay as its author writes it.

use std::collections::BTreeMap;
use std::fmt;
use std::num::{NonZeroU32, NonZeroU64};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::present;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Request {
    /// An audit and the order processor know their topic, and need none.
    pub topic: Option<String>,
    pub partitions: Option<Vec<i32>>,
    /// Inclusive.
    pub from: Option<Bound>,
    /// Exclusive.
    pub to: Option<Bound>,
    pub filter: Option<String>,
    pub max_records: Option<NonZeroU64>,
    pub rate: Option<NonZeroU32>,
    pub yield_to: Option<YieldTo>,
    pub target: Target,
    /// Says that sending records which an earlier replay has sent to the same place is meant.
    #[serde(default)]
    pub allow_duplicates: bool,
    /// Says that writing to the topic that is being read is meant.
    #[serde(default)]
    pub allow_source_topic: bool,
}

impl Request {
    /// All of the target's own topic, at full speed.
    pub fn to(target: Target) -> Self {
        Self {
            topic: None,
            partitions: None,
            from: None,
            to: None,
            filter: None,
            max_records: None,
            rate: None,
            yield_to: None,
            target,
            allow_duplicates: false,
            allow_source_topic: false,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Bound {
    Time(Moment),
    /// By partition.
    Offsets(BTreeMap<i32, i64>),
    /// Where this consumer group has committed.
    Group(String),
    /// Where this replay stopped.
    Replay(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a time, as text or as a whole number")]
pub enum Moment {
    Text(String),
    Epoch(i64),
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => text.fmt(f),
            Self::Epoch(number) => number.fmt(f),
        }
    }
}

/// A bound as one piece of text, for the command line and the form: `group:billing`, `replay:12`, `0=500,1=900`,
/// or a time.
impl std::str::FromStr for Bound {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        match text.split_once(':').map(|(kind, name)| (kind.trim().to_ascii_lowercase(), name.trim())) {
            Some((kind, name)) if kind == "group" => return Ok(Self::Group(name.into())),
            Some((kind, name)) if kind == "replay" => return Ok(Self::Replay(name.into())),
            _ if !text.contains('=') => return Ok(Self::Time(Moment::Text(text.into()))),
            _ => {}
        }
        let mut offsets = BTreeMap::new();
        for pair in text.split([',', ';']).map(str::trim).filter(|pair| !pair.is_empty()) {
            let numbers = pair.split_once('=').and_then(|(partition, offset)| {
                Some((partition.trim().parse().ok()?, offset.trim().parse().ok()?))
            });
            let (partition, offset) =
                numbers.ok_or_else(|| format!("`{pair}` is not PARTITION=OFFSET, as in 0=500,1=900"))?;
            if offsets.insert(partition, offset).is_some() {
                return Err(format!("partition {partition} is given twice"));
            }
        }
        Ok(Self::Offsets(offsets))
    }
}

impl fmt::Display for Bound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Time(moment) => moment.fmt(f),
            Self::Offsets(offsets) => {
                let pairs: Vec<_> =
                    offsets.iter().map(|(partition, offset)| format!("{partition}={offset}")).collect();
                pairs.join(", ").fmt(f)
            }
            Self::Group(group) => write!(f, "group:{group}"),
            Self::Replay(replay) => write!(f, "replay:{replay}"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct YieldTo {
    pub group: String,
    pub max_lag: NonZeroU64,
}

/// Where the records go.
// Those without fields have braces all the same, or serde would let unknown fields pass.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "lowercase", rename_all_fields = "camelCase", deny_unknown_fields)]
pub enum Target {
    Topic {
        topic: String,
        #[serde(default)]
        timestamps: Timestamps,
        /// Adds headers that name the record's source position and the replay.
        #[serde(default)]
        provenance: bool,
    },
    Redrive {
        /// The only topics to write to. Left out, they are those that the records name at launch.
        topics: Option<Vec<String>>,
        topic_header: Option<String>,
        partition_header: Option<String>,
        #[serde(default)]
        timestamps: Timestamps,
        #[serde(default)]
        provenance: bool,
    },
    Http {
        url: String,
        /// Never part of a reply.
        #[serde(default, deserialize_with = "credentials", skip_serializing_if = "Option::is_none")]
        auth: Option<Auth>,
        content_type: Option<String>,
        timeout: Option<String>,
        /// Left out, a record is tried until the endpoint takes or refuses it.
        max_attempts: Option<NonZeroU32>,
    },
    Orders {},
    Audit {
        pipeline: String,
        #[serde(default)]
        repair: bool,
    },
    Count {},
}

/// In a few words, as in `payments → a dry run`.
impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Topic { topic, .. } => topic.fmt(f),
            Self::Redrive { .. } => "original topics".fmt(f),
            Self::Http { url, .. } => url.fmt(f),
            Self::Orders {} => "order processor".fmt(f),
            Self::Audit { pipeline, repair: false } => write!(f, "audit of {pipeline}"),
            Self::Audit { pipeline, repair: true } => write!(f, "repair of {pipeline}"),
            Self::Count {} => "count".fmt(f),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Timestamps {
    #[default]
    Keep,
    Renew,
}

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub enum Auth {
    Bearer(String),
    Basic { username: String, password: String },
    Header { name: String, value: String },
}

/// Serde's own complaint would quote what was given.
fn credentials<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Option<Auth>, D::Error> {
    let forms = r#"auth is {"bearer":"…"}, {"basic":{"username":"…","password":"…"}} or {"header":{"name":"…","value":"…"}}"#;
    Option::deserialize(from).map_err(|_| serde::de::Error::custom(forms))
}

impl fmt::Debug for Auth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(credentials)")
    }
}

/// The body of a `PATCH`. What is left out stays as it is, and `null` lifts a limit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Change {
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub rate: Option<Option<NonZeroU32>>,
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub yield_to: Option<Option<YieldTo>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Retry {
    /// Says that sending records which another replay has sent to the same place is meant.
    #[serde(default)]
    pub allow_duplicates: bool,
    /// Takes the place of the job's credentials.
    #[serde(default, deserialize_with = "credentials")]
    pub auth: Option<Auth>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bound_is_read_as_people_type_it_and_as_it_is_shown() {
        let cases = [
            (" Group: billing ", Bound::Group("billing".into())),
            ("replay:#12", Bound::Replay("#12".into())),
            ("0 = 500; 1=900,", Bound::Offsets([(0, 500), (1, 900)].into())),
            ("2027-01-02 10:00", Bound::Time(Moment::Text("2027-01-02 10:00".into()))),
        ];
        for (text, bound) in cases {
            assert_eq!(text.parse().as_ref(), Ok(&bound));
            assert_eq!(bound.to_string().parse(), Ok(bound));
        }
        assert!("0=1,000".parse::<Bound>().unwrap_err().contains("`000` is not"));
        assert!("0=1,0=2".parse::<Bound>().unwrap_err().contains("twice"));
    }
}
