//! The arguments of `weir replay start`, and the request that they make.

use std::num::{NonZeroU32, NonZeroU64};

use clap::builder::NonEmptyStringValueParser;
use clap::{ArgGroup, Args};
use weir_shared::replay::{Auth, Bound, Request, Target, Timestamps, YieldTo};

use crate::cli::client::Refused;
use crate::cli::values::{self, Rate};

const WHAT: &str = "What to replay";
const WHERE: &str = "Where to (one of these)";
const TOPICS: &str = "For topics";
const HTTP: &str = "For an endpoint";
const PACE: &str = "Pace";

#[derive(Args)]
#[command(group(ArgGroup::new("target").required(true)))]
pub struct Start {
    /// The topic to read
    #[arg(long, help_heading = WHAT)]
    topic: Option<String>,
    /// Only these, such as 0,3
    #[arg(long, help_heading = WHAT, value_delimiter = ',', value_parser = |text: &str| text.trim().parse::<i32>())]
    partitions: Option<Vec<i32>>,
    /// A time in UTC, `2h ago`, offsets such as 0=500,1=900, group:NAME or replay:NUMBER [default: the beginning]
    #[arg(long, help_heading = WHAT, value_name = "BOUND", allow_hyphen_values = true)]
    from: Option<Bound>,
    /// Like --from, and exclusive [default: the end at launch]
    #[arg(long, help_heading = WHAT, value_name = "BOUND", allow_hyphen_values = true)]
    to: Option<Bound>,
    /// In CEL, such as "value.status == 'failed'"
    // Not empty, since a script's unset variable would otherwise replay everything.
    #[arg(long, help_heading = WHAT, value_parser = NonEmptyStringValueParser::new())]
    filter: Option<String>,
    /// Stop after this many matches
    #[arg(long, help_heading = WHAT, value_name = "COUNT", value_parser = values::count)]
    max_records: Option<NonZeroU64>,

    /// Copy to this topic, exactly once for read_committed readers
    #[arg(long, help_heading = WHERE, group = "target", value_name = "TOPIC")]
    to_topic: Option<String>,
    /// Send dead letters back to the topics that their headers name
    #[arg(long, help_heading = WHERE, group = "target")]
    redrive: bool,
    /// POST each record here, at least once
    #[arg(long, help_heading = WHERE, group = "target", value_name = "URL")]
    to_url: Option<String>,
    /// Feed the order processor
    #[arg(long, help_heading = WHERE, group = "target")]
    orders: bool,
    /// Recompute this pipeline's windows, and list the rows that differ
    #[arg(long, help_heading = WHERE, group = "target", value_name = "PIPELINE")]
    audit: Option<String>,
    /// Audit this pipeline, and set right the rows that differ
    #[arg(long, help_heading = WHERE, group = "target", value_name = "PIPELINE")]
    repair: Option<String>,
    /// Only count the matches
    #[arg(long, help_heading = WHERE, group = "target")]
    count: bool,

    /// Stamp each record with the time of sending
    #[arg(long, help_heading = TOPICS)]
    renew_timestamps: bool,
    /// Add headers that name the source position and the replay
    #[arg(long, help_heading = TOPICS)]
    provenance: bool,
    /// Allow writing to the topic that is being read
    #[arg(long, help_heading = TOPICS)]
    allow_source_topic: bool,
    /// Redrive to these topics only
    #[arg(long, help_heading = TOPICS, value_delimiter = ',', value_name = "TOPICS")]
    destinations: Option<Vec<String>>,
    /// The header with a dead letter's topic, if it is not Spring's or Connect's
    #[arg(long, help_heading = TOPICS, value_name = "NAME")]
    topic_header: Option<String>,
    /// The header with its partition
    #[arg(long, help_heading = TOPICS, value_name = "NAME")]
    partition_header: Option<String>,

    #[command(flatten)]
    credentials: Credentials,
    /// Of each request's body
    #[arg(long, help_heading = HTTP, value_name = "TYPE")]
    content_type: Option<String>,
    /// For each request [default: 30s]
    #[arg(long, help_heading = HTTP, value_name = "DURATION")]
    timeout: Option<String>,
    /// List a record as refused after this many failed attempts [default: never]
    #[arg(long, help_heading = HTTP, value_name = "COUNT")]
    max_attempts: Option<NonZeroU32>,

    /// Records a second [default: unlimited]
    #[arg(long, help_heading = PACE)]
    rate: Option<Rate>,
    /// Keep this consumer group's lag near --max-lag
    #[arg(long, help_heading = PACE, value_name = "GROUP", requires = "max_lag")]
    yield_to: Option<String>,
    /// In records
    #[arg(long, help_heading = PACE, value_name = "COUNT", requires = "yield_to", value_parser = values::count)]
    max_lag: Option<NonZeroU64>,

    /// Say what would happen, and send nothing
    #[arg(long, visible_alias = "dry-run", conflicts_with = "detach")]
    pub preview: bool,
    /// Return once it is launched
    #[arg(long)]
    pub detach: bool,
    /// Run again with the same key, this finds the same replay and launches no other
    #[arg(long, value_name = "KEY")]
    pub idempotency_key: Option<String>,
    /// Send records even if an earlier replay has sent them to the same place
    #[arg(long)]
    allow_duplicates: bool,
}

#[derive(Args)]
#[group(multiple = false)]
pub struct Credentials {
    /// A bearer token for the endpoint
    #[arg(long, help_heading = HTTP, env = "WEIR_TARGET_BEARER", hide_env_values = true, value_name = "TOKEN")]
    bearer: Option<String>,
    /// Basic authentication for it
    #[arg(long, help_heading = HTTP, env = "WEIR_TARGET_BASIC", hide_env_values = true, value_name = "USER:PASSWORD")]
    basic: Option<String>,
    /// A header of its own, such as "X-Api-Key: 123"
    #[arg(long, help_heading = HTTP, env = "WEIR_TARGET_HEADER", hide_env_values = true, value_name = "NAME:VALUE")]
    auth_header: Option<String>,
}

impl Credentials {
    /// Not checked by clap, whose error would quote the secret.
    pub fn auth(&self) -> Result<Option<Auth>, Refused> {
        let pair = |text: &Option<String>, flag: &str| {
            let split = |text: &String| {
                text.split_once(':').map(|(name, secret)| (name.to_owned(), secret.to_owned()))
            };
            text.as_ref()
                .map(|text| {
                    split(text).ok_or_else(|| Refused(format!("{flag} takes two parts with a colon between")))
                })
                .transpose()
        };
        let basic =
            pair(&self.basic, "--basic")?.map(|(username, password)| Auth::Basic { username, password });
        let header =
            pair(&self.auth_header, "--auth-header")?.map(|(name, value)| Auth::Header { name, value });
        Ok(self.bearer.clone().map(Auth::Bearer).or(basic).or(header))
    }
}

impl Start {
    pub fn request(&self) -> Result<Request, Refused> {
        let to_topics = self.to_topic.is_some() || self.redrive;
        // A flag that was passed over would make the replay do something other than was asked.
        let misplaced = [
            (
                !to_topics && (self.renew_timestamps || self.provenance || self.allow_source_topic),
                "--renew-timestamps, --provenance and --allow-source-topic need --to-topic or --redrive",
            ),
            (
                !self.redrive
                    && (self.destinations.is_some()
                        || self.topic_header.is_some()
                        || self.partition_header.is_some()),
                "--destinations, --topic-header and --partition-header need --redrive",
            ),
            (
                self.to_url.is_none()
                    && (self.content_type.is_some() || self.timeout.is_some() || self.max_attempts.is_some()),
                "--content-type, --timeout and --max-attempts need --to-url",
            ),
        ];
        if let Some((_, cause)) = misplaced.into_iter().find(|(is_so, _)| *is_so) {
            return Err(Refused(cause.into()));
        }
        Ok(Request {
            topic: self.topic.clone(),
            partitions: self.partitions.clone(),
            from: self.from.clone(),
            to: self.to.clone(),
            filter: self.filter.clone(),
            max_records: self.max_records,
            rate: self.rate.and_then(|rate| rate.0),
            yield_to: self
                .yield_to
                .clone()
                .zip(self.max_lag)
                .map(|(group, max_lag)| YieldTo { group, max_lag }),
            target: self.target()?,
            allow_duplicates: self.allow_duplicates,
            allow_source_topic: self.allow_source_topic,
        })
    }

    fn target(&self) -> Result<Target, Refused> {
        let (provenance, timestamps) =
            (self.provenance, if self.renew_timestamps { Timestamps::Renew } else { Timestamps::Keep });
        Ok(if let Some(topic) = self.to_topic.clone() {
            Target::Topic { topic, timestamps, provenance }
        } else if let Some(url) = self.to_url.clone() {
            let (content_type, timeout) = (self.content_type.clone(), self.timeout.clone());
            Target::Http {
                url,
                auth: self.credentials.auth()?,
                content_type,
                timeout,
                max_attempts: self.max_attempts,
            }
        } else if let Some(pipeline) = self.audit.clone().or(self.repair.clone()) {
            Target::Audit { pipeline, repair: self.repair.is_some() }
        } else if self.redrive {
            let (topic_header, partition_header) = (self.topic_header.clone(), self.partition_header.clone());
            Target::Redrive {
                topics: self.destinations.clone(),
                topic_header,
                partition_header,
                timestamps,
                provenance,
            }
        } else if self.orders {
            Target::Orders {}
        } else {
            Target::Count {}
        })
    }
}
