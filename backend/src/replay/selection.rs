//! Which records of its range a replay wants.

use super::Refusal;
use super::plan::Span;
use crate::kafka::Message;
use crate::record::Filter;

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
