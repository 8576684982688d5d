//! Reading a topic's records for a person: a search, a page, a live tail, and how they are spread over time.

pub mod files;
mod page;
mod search;
mod tail;
mod timeline;

use anyhow::Result;
use weir_shared::console::{End, Line, Progress, Search};
use weir_shared::replay::Bound;

use super::Console;
use crate::bounds::{self, Wanted};
use crate::kafka::{Mark, Message, Offsets, Place, Range, murmur2};
use crate::record::Offset;
use crate::refusal::Refusal;
use crate::selection::{Choice, Selection, Span};

/// It only names the clients. Nothing joins it or commits to it.
const GROUP: &str = "weir-console";
const REASON_CHARS_MAX: usize = 300;

/// Which records.
#[derive(Default)]
pub struct Query {
    pub partitions: Option<Vec<i32>>,
    pub from: Option<Bound>,
    pub to: Option<Bound>,
    /// Where in that range to begin and to end, by position alone.
    pub after: Option<Bound>,
    pub before: Option<Bound>,
    pub search: Search,
    /// Only the partition that Java's producer gives the search's key.
    pub key_partition: bool,
}

/// In what order, and how many.
#[derive(Clone, Copy, PartialEq)]
pub enum Manner {
    /// As they are fetched, which is the fastest.
    Search { limit: Option<u64> },
    /// The same, without showing any.
    Count,
    /// Merged by time, from one end.
    Page { newest: bool, limit: usize },
    /// What is written from now on.
    Tail,
}

/// Takes a read's lines. After a false, nobody is listening.
pub trait Sink {
    fn send(&mut self, line: Line) -> bool;
}

/// A read that has been checked, and is ready to run.
pub struct Reading<'a> {
    console: &'a Console,
    /// All of `from` to `to` that can be read now.
    range: Range,
    /// The part of it between the cursors.
    window: Range,
    selection: Selection,
    hidden: u64,
    cut: Option<usize>,
    progress: Progress,
}

impl Console {
    /// With `cut`, each part of a record is shown up to that many bytes.
    pub fn reading(&self, topic: &str, query: Query, cut: Option<usize>) -> Result<Reading<'_>> {
        let topic = self.topic(topic)?;
        // By itself first, so that an error has the line and column that its author sees.
        Selection::new(Span::default(), query.search.filter.as_deref())?;
        let partitions = match (query.key_partition, &query.search.key) {
            (true, Some(key)) => Some(vec![murmur2(key, topic.partition_count).0]),
            (true, None) => return Err(Refusal::invalid("keyPartition", "it needs a key").into()),
            (false, _) => query.partitions,
        };
        let resolve = |from, to| {
            bounds::resolve(
                &self.context,
                &topic,
                Wanted { partitions: partitions.as_deref(), from, to, is_lenient: true },
            )
        };
        let (mut range, span, _) = resolve(query.from.as_ref(), query.to.as_ref())?;
        // A cursor is a place. As a start, a time is the first record that is stamped then or later.
        let cursor = |bound| resolve(Some(bound), None).map(|(rest, ..)| rest.starts());
        let [after, before] =
            [&query.after, &query.before].map(|bound| bound.as_ref().map(cursor).transpose());

        let (all, stable) = (range.offsets(), self.stable_ends(&range)?);
        cut_off(&mut range, Some(&stable));
        let mut window = range.clone();
        cut_off(&mut window, before?.as_ref());
        for (partition, start) in after?.into_iter().flatten() {
            window
                .partitions
                .entry(partition)
                .and_modify(|left| left.start = start.clamp(left.start, left.end));
        }
        Ok(Reading {
            console: self,
            selection: Selection::new(span, query.search.as_filter().as_deref())?,
            hidden: all - range.offsets(),
            progress: Progress {
                offsets_total: window.offsets(),
                key_partition: partitions.filter(|_| query.key_partition).map(|only| only[0]),
                ..Progress::default()
            },
            range,
            window,
            cut,
        })
    }

    /// Where the oldest open transaction begins in each partition, or else its end.
    pub(super) fn stable_ends(&self, range: &Range) -> Result<Offsets> {
        let places: Vec<_> = range
            .partitions
            .keys()
            .map(|&partition| Place { topic: range.topic.clone(), partition })
            .collect();
        Ok(self
            .kafka()
            .marks(&places, Mark::StableEnd)?
            .into_iter()
            .map(|(place, end)| (place.partition, end))
            .collect())
    }
}

fn cut_off(range: &mut Range, ends: Option<&Offsets>) {
    for (partition, end) in ends.into_iter().flatten() {
        range
            .partitions
            .entry(*partition)
            .and_modify(|left| *left = left.start.min(*end)..left.end.min(*end));
    }
}

impl Reading<'_> {
    pub fn run(self, manner: Manner, sink: &mut impl Sink) -> Result<()> {
        match manner {
            Manner::Search { limit } => self.search(limit.unwrap_or(u64::MAX), true, sink),
            Manner::Count => self.search(u64::MAX, false, sink),
            Manner::Page { newest, limit } => self.page(newest, limit, sink),
            Manner::Tail => self.tail(sink),
        }
    }

    /// Counts the record, and says whether it matches.
    #[inline]
    fn consider(&mut self, message: &Message<'_>) -> bool {
        self.progress.scanned += 1;
        match self.selection.choose(message) {
            Choice::Wanted => return true,
            Choice::Unwanted => {}
            Choice::Unevaluable(reason) => {
                self.progress.unevaluable += 1;
                self.progress.reason.get_or_insert_with(|| reason.chars().take(REASON_CHARS_MAX).collect());
            }
        }
        false
    }

    /// For a read that has dealt with everything in `covered`.
    fn end(mut self, covered: &Range) -> End {
        let cursor = |edge: fn(&std::ops::Range<_>) -> Offset| {
            let goes_on = covered
                .partitions
                .iter()
                .any(|(partition, part)| edge(part) != edge(&self.range.partitions[partition]));
            let offsets =
                covered.partitions.iter().map(|(partition, part)| format!("{partition}={}", edge(part)));
            goes_on.then(|| offsets.collect::<Vec<_>>().join(","))
        };
        self.progress.offsets_done = covered.offsets();
        End {
            older: cursor(|part| part.start),
            newer: cursor(|part| part.end),
            hidden: self.hidden,
            progress: self.progress,
        }
    }
}
