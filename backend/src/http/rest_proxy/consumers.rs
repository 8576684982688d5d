//! Making and deleting a consumer instance, and every call on one but that for records.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use serde_json::json;
use weir_shared::access::Role;

use super::body::{Integer, List, Object, Text, objects};
use super::{Answer, Call, FORBIDDEN, Rejection, done, json};
use crate::gateway::Format;
use crate::gateway::consume::{Goal, Instance, Pattern, Settings};
use crate::kafka::{Commit, Edge, Place, Reset};
use crate::record::{Offset, Partition};

const NAME_BYTES_MAX: usize = 1000;
const PATTERN_BYTES_MAX: usize = 8192;
/// A broker takes 4,096 characters by default, and the protocol no more than this.
const METADATA_BYTES_MAX: usize = i16::MAX as usize;
const WAIT_MILLIS_MAX: u64 = 3_600_000;
const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b':').remove(b'@');

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Create {
    id: Option<Text>,
    name: Option<Text>,
    format: Option<Text>,
    #[serde(rename = "auto.offset.reset")]
    reset: Option<Text>,
    #[serde(rename = "auto.commit.enable")]
    auto_commit: Option<Text>,
    #[serde(rename = "fetch.min.bytes", alias = "responseMinBytes")]
    min_bytes: Option<Integer<i32>>,
    #[serde(rename = "consumer.request.timeout.ms", alias = "requestWaitMs")]
    wait_millis: Option<Integer<i32>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Subscribe {
    topics: Option<List<Text>>,
    topic_pattern: Option<Text>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Partitions {
    partitions: List<Object<GivenPlace>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct GivenPlace {
    topic: Text,
    partition: Integer<i32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Seek {
    offsets: Option<List<Object<GivenOffset>>>,
    timestamps: Option<List<Object<GivenTime>>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Commits {
    offsets: Option<List<Object<GivenOffset>>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct GivenOffset {
    topic: Text,
    partition: Option<Integer<i32>>,
    offset: Option<Integer<i64>>,
    metadata: Option<Text>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct GivenTime {
    topic: Text,
    partition: Option<Integer<i32>>,
    timestamp: Text,
    #[serde(rename = "metadata")]
    _metadata: Option<Text>,
}

#[derive(Serialize)]
struct PlaceReply {
    topic: String,
    partition: Partition,
    #[serde(flatten)]
    commit: Option<CommitReply>,
}

#[derive(Serialize)]
struct CommitReply {
    offset: Offset,
    metadata: String,
}

pub async fn create(call: Call) -> Answer {
    let settings =
        call.optional::<Create>()?.unwrap_or_default().settings(&call.names[0], &call.asker.name)?;
    let base = call
        .gateway()
        .config
        .url
        .as_ref()
        .map_or_else(|| call.server.policy.site.url(&call.parts.headers), |url| url.0.clone());
    let [group, name] = [&settings.group, &settings.name].map(|name| utf8_percent_encode(name, ESCAPED));
    let reply = json!({ "instance_id": settings.name, "base_uri": format!("{base}/consumers/{group}/instances/{name}") });
    call.gateway().consumers.create(settings)?;
    json(reply)
}

impl Create {
    fn settings(self, group: &str, owner: &str) -> Result<Settings, Rejection> {
        let given = self.id.into_iter().chain(self.name).map(|name| name.0).find(|name| !name.is_empty());
        let name = given.unwrap_or_else(|| format!("rest-consumer-{}", uuid::Uuid::new_v4()));
        // A client would resolve the dots, and never reach the instance.
        if [group, &name].iter().any(|name| {
            name.len() > NAME_BYTES_MAX || name.contains(char::is_control) || [".", ".."].contains(name)
        }) {
            return Err(Rejection::new(
                422,
                format!(
                    "a group or a name has up to {NAME_BYTES_MAX} bytes, no control characters, and more than dots"
                ),
            ));
        }
        // The Kafka client would drop it, and join another group.
        if group.starts_with(' ') {
            return Err(Rejection::new(422, "a group's name must not begin with a space"));
        }
        let word = |given: Option<Text>, default: &str| {
            given.map_or_else(|| default.into(), |text| text.0.trim().to_lowercase())
        };
        let format = word(self.format, "binary");
        let format = Format::ALL
            .into_iter()
            .find(|known| known.name() == format)
            .ok_or_else(|| Rejection::new(422, "format must be binary or json"))?;
        let invalid = |rule: &str| Rejection::new(42204, format!("Invalid consumer configuration: {rule}"));
        let reset = match word(self.reset, "latest").as_str() {
            "earliest" => Reset::Earliest,
            "latest" => Reset::Latest,
            "none" => Reset::Never,
            other => {
                let span = other.strip_prefix("by_duration:").and_then(|span| span.parse().ok());
                Reset::Back(span.ok_or_else(|| {
                    invalid("auto.offset.reset must be earliest, latest, none or like by_duration:PT1H")
                })?)
            }
        };
        let auto_commit = word(self.auto_commit, "true")
            .parse()
            .map_err(|_| invalid("auto.commit.enable must be true or false"))?;
        let min_bytes = match self.min_bytes.map_or(-1, |bytes| bytes.0) {
            bytes @ -1..=10_000_000 => usize::try_from(bytes).ok(),
            _ => {
                return Err(Rejection::new(40001, "fetch.min.bytes must be from -1 to 10000000")
                    .with_status(StatusCode::UNPROCESSABLE_ENTITY));
            }
        };
        let wait_millis = self.wait_millis.and_then(|millis| u64::try_from(millis.0).ok()).unwrap_or(1000);
        let wait = Duration::from_millis(wait_millis.min(WAIT_MILLIS_MAX));
        Ok(Settings {
            group: group.into(),
            name,
            owner: owner.into(),
            format,
            codec: format.codec()?,
            reset,
            auto_commit,
            min_bytes,
            wait,
        })
    }
}

fn any_instance(call: &Call) -> Result<Arc<Instance>, Rejection> {
    Ok(call.gateway().consumers.get(call.names[0].clone(), call.names[1].clone())?)
}

/// Or one caller could read what another has subscribed to, and take its records.
pub fn instance(call: &Call) -> Result<Arc<Instance>, Rejection> {
    match any_instance(call)? {
        own if own.settings.owner == call.asker.name => Ok(own),
        _ => Err(Rejection::new(FORBIDDEN, "the consumer instance was made with another token")),
    }
}

pub async fn delete(call: Call) -> Answer {
    let may_delete_any = call.asker.role == Role::Admin && !call.asker.topics.are_limited();
    if may_delete_any { any_instance(&call) } else { instance(&call) }?.delete().await;
    done(Ok(()))
}

pub async fn subscribe(call: Call) -> Answer {
    let (instance, Subscribe { topics, topic_pattern }) = (instance(&call)?, call.required()?);
    done(match (topics, topic_pattern) {
        (Some(topics), _) => {
            call.check(topics.0.iter().map(|topic| &topic.0))?;
            instance
                .call(|session| session.subscribe(topics.0.into_iter().map(|topic| topic.0).collect()))
                .await
        }
        (None, Some(Text(pattern))) => {
            let pattern = match pattern.len() {
                ..=PATTERN_BYTES_MAX => Pattern::new(&pattern, call.asker.topics.clone()),
                _ => Err(format!("it is longer than {PATTERN_BYTES_MAX} bytes")),
            };
            let pattern = pattern.map_err(|cause| Rejection::new(422, format!("topic_pattern: {cause}")))?;
            instance.call(|session| session.subscribe_to(pattern)).await
        }
        (None, None) => instance.call(|_| Ok(())).await,
    })
}

pub async fn subscription(call: Call) -> Answer {
    json(json!({ "topics": instance(&call)?.call(|session| Ok(session.subscription())).await? }))
}

pub async fn unsubscribe(call: Call) -> Answer {
    done(instance(&call)?.call(|session| session.subscribe(BTreeSet::new())).await)
}

pub async fn assign(call: Call) -> Answer {
    let (instance, places) = (instance(&call)?, call.required::<Partitions>()?.places(&call)?);
    done(instance.call(|session| session.assign(places.into_iter().collect())).await)
}

pub async fn assignment(call: Call) -> Answer {
    let places = instance(&call)?.call(|session| Ok(session.assignment())).await?;
    let reply = |Place { topic, partition }| PlaceReply { topic, partition, commit: None };
    json(BTreeMap::from([("partitions", Vec::from_iter(places.into_iter().map(reply)))]))
}

pub async fn seek(call: Call) -> Answer {
    let (instance, Seek { offsets, timestamps }) = (instance(&call)?, call.required()?);
    let at_offset = |given: GivenOffset| {
        let offset = offset(given.offset.map_or(0, |offset| offset.0))?;
        Ok((place(&call, given.topic, given.partition.unwrap_or(Integer(0)))?, Goal::At(offset)))
    };
    let at_time = |given: GivenTime| {
        let time = given
            .timestamp
            .timestamp()
            .map_err(|cause| Rejection::new(400, format!("timestamp: {cause}")))?;
        Ok((
            place(&call, given.topic, given.partition.unwrap_or(Integer(0)))?,
            Goal::Edge(Edge::Stamped(time)),
        ))
    };
    let goals = objects(offsets)
        .map(at_offset)
        .chain(objects(timestamps).map(at_time))
        .collect::<Result<_, Rejection>>()?;
    done(instance.call(|session| session.seek(goals)).await)
}

pub async fn seek_to_beginning(call: Call) -> Answer {
    seek_to(call, Edge::Start).await
}

pub async fn seek_to_end(call: Call) -> Answer {
    seek_to(call, Edge::End).await
}

async fn seek_to(call: Call, edge: Edge) -> Answer {
    let (instance, places) = (instance(&call)?, call.required::<Partitions>()?.places(&call)?);
    let goals: Vec<_> = places.into_iter().map(|place| (place, Goal::Edge(edge))).collect();
    done(
        instance
            .call(move |session| if goals.is_empty() { session.seek_all(edge) } else { session.seek(goals) })
            .await,
    )
}

/// The client names the last record that it has handled, and Kafka stores the next.
pub async fn commit(call: Call) -> Answer {
    let (instance, given) =
        (instance(&call)?, call.optional::<Commits>()?.and_then(|commits| commits.offsets));
    let commit = |Object(given): Object<GivenOffset>| {
        let (partition, last) = given
            .partition
            .zip(given.offset)
            .ok_or_else(|| Rejection::new(422, "each commit needs a partition and an offset"))?;
        let metadata = given.metadata.map(|text| text.0).unwrap_or_default();
        if metadata.len() > METADATA_BYTES_MAX {
            return Err(Rejection::new(422, format!("metadata is longer than {METADATA_BYTES_MAX} bytes")));
        }
        Ok((
            place(&call, given.topic, partition)?,
            Commit { next: offset(last.0.saturating_add(1))?, metadata },
        ))
    };
    let commits = given.map(|list| list.0.into_iter().map(commit).collect()).transpose()?;
    instance.call(|session| session.commit(commits)).await?;
    json([(); 0])
}

pub async fn committed(call: Call) -> Answer {
    let instance = instance(&call)?;
    let asked = call.optional::<Partitions>()?.ok_or_else(|| {
        Rejection::new(40402, "Partition not found. This GET takes a body with `partitions`.")
    })?;
    let places = BTreeSet::from_iter(asked.places(&call)?).into_iter().collect();
    let found = instance.call(|session| session.committed(places)).await?;
    let reply = |(Place { topic, partition }, Commit { next, metadata })| PlaceReply {
        topic,
        partition,
        commit: Some(CommitReply { offset: next, metadata }),
    };
    json(BTreeMap::from([("offsets", Vec::from_iter(found.into_iter().map(reply)))]))
}

impl Partitions {
    fn places(self, call: &Call) -> Result<Vec<Place>, Rejection> {
        objects(Some(self.partitions)).map(|given| place(call, given.topic, given.partition)).collect()
    }
}

fn place(call: &Call, topic: Text, partition: Integer<i32>) -> Result<Place, Rejection> {
    crate::kafka::check_name(&topic.0)?;
    call.check([&topic.0])?;
    Ok(Place { topic: topic.0, partition: partition.partition()? })
}

/// To the Kafka client, negative offsets mean the beginning, the end and more.
fn offset(number: i64) -> Result<Offset, Rejection> {
    if number < 0 { Err(Rejection::new(422, "an offset is negative")) } else { Ok(Offset(number)) }
}
