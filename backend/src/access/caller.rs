//! A caller's name, role and topics. Pure.

use std::sync::Arc;

use serde::Deserialize;
use weir_shared::access::{Identity, Role, Standing};
use wildmatch::WildMatch;

use crate::kafka::is_topic_name;
use crate::refusal::Refusal;

#[derive(Clone, Debug)]
pub struct Caller {
    pub name: String,
    pub role: Role,
    pub topics: Topics,
}

/// The topics that someone may touch. By default, all.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct Topics(Option<Arc<[WildMatch]>>);

impl TryFrom<Vec<String>> for Topics {
    type Error = String;

    fn try_from(patterns: Vec<String>) -> Result<Self, String> {
        let patterns: Vec<_> = patterns.iter().map(|pattern| pattern.trim()).collect();
        // `.*` may be meant as a regular expression, but would match only names that begin with a dot.
        let is_wrong = |pattern: &&&str| !is_topic_name(&pattern.replace('*', "x")) || **pattern == ".*";
        match patterns.iter().find(is_wrong) {
            Some(wrong) => {
                Err(format!("`{wrong}` is not a topic's name, in which only * stands for any text"))
            }
            None if patterns.is_empty() => {
                Err("name at least one topic, or leave this out to allow all".into())
            }
            None if patterns.contains(&"*") => Ok(Self(None)),
            None => Ok(Self(Some(patterns.into_iter().map(WildMatch::new).collect()))),
        }
    }
}

impl Topics {
    pub fn are_limited(&self) -> bool {
        self.0.is_some()
    }

    /// Spaces around a name do not count, here as wherever a name is typed.
    pub fn cover(&self, topic: &str) -> bool {
        let topic = topic.trim();
        let matches = |patterns: &Arc<[WildMatch]>| patterns.iter().any(|pattern| pattern.matches(topic));
        self.0.as_ref().is_none_or(|patterns| is_topic_name(topic) && matches(patterns))
    }

    pub fn cover_all(&self, topics: impl IntoIterator<Item: AsRef<str>>) -> bool {
        topics.into_iter().all(|topic| self.cover(topic.as_ref()))
    }

    /// Whether to list a reader of these. One whose topics are not known may be anyone's.
    pub fn show(&self, read: &[String]) -> bool {
        !self.are_limited() || !read.is_empty() && self.cover_all(read)
    }

    fn patterns(&self) -> Option<Vec<String>> {
        self.0.as_ref().map(|patterns| patterns.iter().map(WildMatch::to_string).collect())
    }
}

impl Caller {
    pub fn check(&self, topics: impl IntoIterator<Item: AsRef<str>>) -> Result<(), Refusal> {
        if self.topics.cover_all(topics) { Ok(()) } else { Err(self.beyond("this touches another")) }
    }

    /// It names no other topic, since the caller may not know those.
    pub fn beyond(&self, because: &str) -> Refusal {
        let patterns = self.topics.patterns().unwrap_or_default().join(", ");
        Refusal::Forbidden(format!(
            "the caller {} is limited to the topics {patterns}, and {because}",
            self.name
        ))
    }

    pub fn identity(&self, standing: Standing) -> Identity {
        Identity { name: self.name.clone(), role: self.role, topics: self.topics.patterns(), standing }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn topics(patterns: &[&str]) -> Result<Topics, String> {
        Vec::from_iter(patterns.iter().map(|&pattern| pattern.to_owned())).try_into()
    }

    #[test]
    fn a_pattern_matches_whole_names_and_only_the_star_is_special() {
        let limited = topics(&["billing.*", " *-dlq", "orders"]).unwrap();
        assert!(limited.cover_all(["billing.", "billing.eu.paid", "a-dlq", "orders", " orders "]));
        for other in ["billingXeu", "Orders", "orders2", "my-orders", "", "^.*|-dlq", "billing./../hr"] {
            assert!(!limited.cover(other), "{other}");
        }
        assert!(!topics(&["orders", "*"]).unwrap().are_limited());
        for wrong in [&[][..], &[""], &[".*"], &["^orders$"], &["a,b"], &["orders?"]] {
            assert!(topics(wrong).is_err(), "{wrong:?}");
        }
    }
}
