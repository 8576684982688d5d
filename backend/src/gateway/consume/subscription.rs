//! What an instance has been told to read.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use crate::access::Topics;
use crate::kafka::{self, Kafka};

/// Each look lists every topic of the cluster.
const MATCH_EVERY: Duration = Duration::from_secs(5);
const MATCH_EVERY_WHILE_NONE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub enum Subscription {
    #[default]
    None,
    Topics(BTreeSet<String>),
    Pattern(Box<Pattern>),
    Manual,
}

impl Subscription {
    pub fn topics(&self) -> BTreeSet<String> {
        match self {
            Self::Topics(topics) => topics.clone(),
            Self::Pattern(pattern) => pattern.matched.clone().unwrap_or_default(),
            Self::None | Self::Manual => BTreeSet::new(),
        }
    }

    pub fn kind(&self) -> Option<&'static str> {
        match self {
            Self::None => None,
            Self::Topics(_) => Some("a list of topics"),
            Self::Pattern(_) => Some("a topic pattern"),
            Self::Manual => Some("partitions assigned by hand"),
        }
    }
}

/// Matched here and not by the client, whose regular expressions lack much of Java's.
pub struct Pattern {
    regex: fancy_regex::Regex,
    /// As under Kafka's own ACLs, a topic that its subscriber may not see is no match.
    within: Topics,
    /// `None` until Kafka has answered once.
    matched: Option<BTreeSet<String>>,
    due: Instant,
}

impl Pattern {
    /// It must match a whole name.
    pub fn new(pattern: &str, within: Topics) -> Result<Self, String> {
        // By itself first: in brackets, `a)(b` would pass.
        let regex = fancy_regex::Regex::new(pattern)
            .and_then(|_| fancy_regex::Regex::new(&format!(r"\A(?:{pattern})\z")));
        Ok(Self {
            regex: regex.map_err(|error| error.to_string())?,
            within,
            matched: None,
            due: Instant::now(),
        })
    }

    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        self.regex.as_str() == other.regex.as_str()
    }

    /// If the matches have changed, returns those that have been created since the last look.
    pub(super) fn look(&mut self, kafka: &Kafka) -> kafka::Result<Option<BTreeSet<String>>> {
        if Instant::now() < self.due {
            return Ok(None);
        }
        let topics = kafka.ordinary_topics();
        self.due = Instant::now() + MATCH_EVERY_WHILE_NONE;
        let now: BTreeSet<_> = topics?
            .into_iter()
            .filter(|topic| self.within.cover(topic) && self.regex.is_match(topic).unwrap_or(false))
            .collect();
        if !now.is_empty() {
            self.due = Instant::now() + MATCH_EVERY;
        }
        Ok(match self.matched.replace(now.clone()) {
            None => Some(BTreeSet::new()),
            Some(before) => (before != now).then(|| &now - &before),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_is_javas_and_matches_whole_names() {
        let new = |pattern| Pattern::new(pattern, Topics::default());
        let matches = |pattern, name| new(pattern).unwrap().regex.is_match(name).unwrap();
        assert!(matches(r"a\d+|b", "a12") && matches("^(?!_).*$", "a") && matches("(?i)A.*", "ab"));
        assert!(!matches(r"a\d+|b", "a12x") && !matches("a|b", "ab") && !matches("^(?!_).*", "_a"));
        assert!(new("a)(b").is_err() && new("*").is_err());
    }
}
