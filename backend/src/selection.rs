//! Which of the records that it reads a replay or a pipeline wants.

use serde::{Deserialize, Serialize};

use crate::kafka::{Message, Offsets};
use crate::record::{Filter, Record, Time};
use crate::refusal::Refusal;

/// Which timestamps are wanted. It is stored, so its fields are a format that users keep.
///
/// Timestamps need not rise, so no offset can stand for either bound.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Span {
    pub since: Option<Time>,
    pub until: Option<Time>,
    /// What the replays that this one continues have left behind them.
    pub covered: Vec<Covered>,
}

/// The records before these offsets *and* before this time. A replay that ends at a time reads on to the end of
/// the topic and passes over what is stamped later, so its offsets alone do not say what it has dealt with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Covered {
    pub next: Offsets,
    pub until: Time,
}

impl Span {
    /// A record without a timestamp is inside no bound.
    #[inline]
    pub fn holds(&self, record: &Record<'_>) -> bool {
        let is_before = |bound: Time| record.timestamp.is_some_and(|time| time < bound);
        let covers = |covered: &Covered| {
            is_before(covered.until) && Some(&record.offset) < covered.next.get(&record.partition)
        };
        record.timestamp >= self.since && self.until.is_none_or(is_before) && !self.covered.iter().any(covers)
    }

    pub fn is_apart_from(&self, other: &Self) -> bool {
        let ends_before =
            |a: &Self, b: &Self| a.until.zip(b.since).is_some_and(|(until, since)| until <= since);
        ends_before(self, other) || ends_before(other, self)
    }
}

pub struct Selection {
    pub span: Span,
    filter: Option<Filter>,
}

#[derive(PartialEq)]
pub enum Choice {
    Wanted,
    Unwanted,
    /// The filter has no answer, for this reason.
    Unevaluable(String),
}

impl Selection {
    pub fn new(span: Span, filter: Option<&str>) -> Result<Self, Refusal> {
        let filter =
            filter.map(Filter::compile).transpose().map_err(|error| Refusal::invalid("filter", error))?;
        Ok(Self { span, filter })
    }

    #[inline]
    pub fn choose(&self, message: &Message<'_>) -> Choice {
        match &self.filter {
            _ if !self.span.holds(&message.record) => Choice::Unwanted,
            None => Choice::Wanted,
            Some(filter) => match evaluate(filter, message) {
                Ok(true) => Choice::Wanted,
                Ok(false) => Choice::Unwanted,
                Err(reason) => Choice::Unevaluable(reason),
            },
        }
    }
}

fn evaluate(filter: &Filter, message: &Message<'_>) -> Result<bool, String> {
    match filter.reads_headers() {
        true => filter.matches(message.record, message.headers()?.iter()),
        false => filter.matches(message.record, std::iter::empty()),
    }
}
