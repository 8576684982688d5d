//! The form's fields as they are typed, and the request that they make. Pure.

use weir_shared::Problem;
use weir_shared::numbers::parse_partitions;
use weir_shared::replay::{Auth, Replay, Request, Target, Timestamps, YieldTo};

use crate::api::problem;
use crate::form::{BoundDraft, BoundKind, count, given, needed};
use crate::format;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Draft {
    pub topic: String,
    pub partitions: String,
    pub from: BoundDraft,
    pub to: BoundDraft,
    pub filter: String,
    pub max_records: String,
    pub kind: Kind,
    pub target_topic: String,
    pub renew: bool,
    pub provenance: bool,
    pub allow_source_topic: bool,
    pub topic_header: String,
    pub partition_header: String,
    pub url: String,
    pub auth: AuthKind,
    /// A user's name, or a header's.
    pub auth_name: String,
    pub secret: String,
    pub content_type: String,
    pub timeout: String,
    pub max_attempts: String,
    pub pipeline: String,
    pub rate: String,
    pub yield_group: String,
    pub max_lag: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Kind {
    #[default]
    Topic,
    Redrive,
    Http,
    Orders,
    Audit,
    Count,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum AuthKind {
    #[default]
    None,
    Bearer,
    Basic,
    Header,
}

impl Draft {
    /// With the range and the filter that a link names.
    pub fn from_link(parameters: &std::collections::BTreeMap<String, String>) -> Self {
        let text = |name| parameters.get(name).cloned().unwrap_or_default();
        let bound = |name| {
            parameters
                .get(name)
                .and_then(|text| text.parse().ok())
                .as_ref()
                .map(BoundDraft::of)
                .unwrap_or_default()
        };
        Self {
            topic: text("topic"),
            partitions: text("partitions"),
            from: bound("from"),
            to: bound("to"),
            filter: text("filter"),
            ..Self::default()
        }
    }

    /// The rest of what this replay was asked for. Its credentials have to be typed again.
    pub fn after(replay: &Replay) -> Self {
        let Replay { request, yield_to, .. } = replay;
        let text = |value: Option<&String>| value.cloned().unwrap_or_default();
        let partitions: Vec<_> = request.partitions.iter().flatten().map(i32::to_string).collect();
        let mut draft = Self {
            topic: replay.topic.clone(),
            partitions: partitions.join(", "),
            from: BoundDraft { kind: BoundKind::Replay, text: replay.number.to_string() },
            to: request.to.as_ref().map(BoundDraft::of).unwrap_or_default(),
            filter: text(request.filter.as_ref()),
            allow_source_topic: request.allow_source_topic,
            rate: replay.rate.map(format::grouped).unwrap_or_default(),
            yield_group: text(yield_to.as_ref().map(|to| &to.group)),
            max_lag: yield_to.as_ref().map(|to| format::grouped(to.max_lag)).unwrap_or_default(),
            ..Self::default()
        };
        if let Target::Topic { timestamps, provenance, .. } | Target::Redrive { timestamps, provenance, .. } =
            request.target
        {
            (draft.renew, draft.provenance) = (timestamps == Timestamps::Renew, provenance);
        }
        match &request.target {
            Target::Topic { topic, .. } => Self { kind: Kind::Topic, target_topic: topic.clone(), ..draft },
            Target::Redrive { topic_header, partition_header, .. } => Self {
                kind: Kind::Redrive,
                topic_header: text(topic_header.as_ref()),
                partition_header: text(partition_header.as_ref()),
                ..draft
            },
            Target::Http { url, content_type, timeout, max_attempts, .. } => Self {
                kind: Kind::Http,
                url: url.clone(),
                content_type: text(content_type.as_ref()),
                timeout: text(timeout.as_ref()),
                max_attempts: max_attempts.map(format::grouped).unwrap_or_default(),
                ..draft
            },
            Target::Orders {} => Self { kind: Kind::Orders, ..draft },
            Target::Audit { pipeline, .. } => Self { kind: Kind::Audit, pipeline: pipeline.clone(), ..draft },
            Target::Count {} => Self { kind: Kind::Count, ..draft },
        }
    }

    /// Whether the records could end up in the topic that they come from.
    pub fn may_loop(&self) -> bool {
        self.kind == Kind::Redrive
            || self.kind == Kind::Topic
                && given(&self.topic).is_some_and(|topic| topic == self.target_topic.trim())
    }

    /// Fields that are not on show play no part.
    pub fn request(&self) -> Result<Request, Problem> {
        let yield_to = match (given(&self.yield_group), count("yieldTo.maxLag", &self.max_lag)?) {
            (Some(group), Some(max_lag)) => Some(YieldTo { group, max_lag }),
            (Some(_), None) => {
                return Err(problem(Some("yieldTo.maxLag"), "Give the lag to keep the group near.".into()));
            }
            (None, Some(_)) => {
                return Err(problem(Some("yieldTo.group"), "Give the group whose lag is meant.".into()));
            }
            (None, None) => None,
        };
        let (from, to, rate) = (self.from.bound("from")?, self.to.bound("to")?, count("rate", &self.rate)?);
        let request = Request { from, to, rate, yield_to, ..Request::to(self.target()?) };
        if self.kind == Kind::Audit {
            return Ok(request);
        }
        let partitions = |text: String| {
            parse_partitions(&text).map_err(|cause| problem(Some("partitions"), format!("{cause}.")))
        };
        Ok(Request {
            topic: given(&self.topic),
            partitions: given(&self.partitions).map(partitions).transpose()?,
            // As it is typed, so that an error's line and column are right.
            filter: given(&self.filter).map(|_| self.filter.clone()),
            max_records: count("maxRecords", &self.max_records)?,
            allow_source_topic: self.allow_source_topic && self.may_loop(),
            ..request
        })
    }

    fn target(&self) -> Result<Target, Problem> {
        let (timestamps, provenance) =
            (if self.renew { Timestamps::Renew } else { Timestamps::Keep }, self.provenance);
        Ok(match self.kind {
            Kind::Topic => Target::Topic {
                topic: needed("target.topic", &self.target_topic, "the topic to write to")?,
                timestamps,
                provenance,
            },
            Kind::Redrive => {
                let (topic_header, partition_header) =
                    (given(&self.topic_header), given(&self.partition_header));
                Target::Redrive { topics: None, topic_header, partition_header, timestamps, provenance }
            }
            Kind::Http => Target::Http {
                url: needed("target.url", &self.url, "the endpoint's URL")?,
                auth: self.auth()?,
                content_type: given(&self.content_type),
                timeout: given(&self.timeout),
                max_attempts: count("target.maxAttempts", &self.max_attempts)?,
            },
            Kind::Orders => Target::Orders {},
            Kind::Audit => Target::Audit {
                pipeline: needed("target.pipeline", &self.pipeline, "a pipeline")?,
                repair: false,
            },
            Kind::Count => Target::Count {},
        })
    }

    pub fn auth(&self) -> Result<Option<Auth>, Problem> {
        let (name, secret) = (
            |what| needed("authName", &self.auth_name, what),
            |what| needed("target.auth", &self.secret, what),
        );
        Ok(Some(match self.auth {
            AuthKind::None => return Ok(None),
            AuthKind::Bearer => Auth::Bearer(secret("the token")?),
            AuthKind::Basic => {
                Auth::Basic { username: name("the user's name")?, password: self.secret.clone() }
            }
            AuthKind::Header => {
                Auth::Header { name: name("the header's name")?, value: secret("the header's value")? }
            }
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn draft() -> Draft {
        Draft { topic: " pay ".into(), target_topic: "retry".into(), ..Draft::default() }
    }

    #[test]
    fn a_form_as_people_fill_it_in_makes_a_clean_request() {
        let typed = Draft {
            partitions: "0, 1 ;".into(),
            from: BoundDraft { kind: BoundKind::Offsets, text: "0=5; 1 = 7".into() },
            to: BoundDraft { kind: BoundKind::Edge, text: "left over".into() },
            filter: " \r\n".into(),
            rate: "1,000".into(),
            allow_source_topic: true,
            url: "left over".into(),
            ..draft()
        };
        let clean = r#"{"topic":"pay","partitions":[0,1],"from":{"offsets":{"0":5,"1":7}},"rate":1000,"target":{"kind":"topic","topic":"retry"}}"#;
        assert_eq!(typed.request().unwrap(), serde_json::from_str(clean).unwrap());
    }

    #[test]
    fn a_mistake_names_its_field() {
        let cases = [
            (Draft { rate: "1.5".into(), ..draft() }, "rate"),
            (Draft { partitions: "0-3".into(), ..draft() }, "partitions"),
            (Draft { to: BoundDraft { kind: BoundKind::Offsets, text: "500".into() }, ..draft() }, "to"),
            (Draft { from: BoundDraft { kind: BoundKind::Time, text: String::new() }, ..draft() }, "from"),
            (Draft { yield_group: "billing".into(), ..draft() }, "yieldTo.maxLag"),
        ];
        for (draft, field) in cases {
            assert_eq!(draft.request().unwrap_err().field.as_deref(), Some(field));
        }
    }
}
