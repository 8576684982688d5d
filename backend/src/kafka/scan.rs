//! Reads a fixed range of a topic to its end: the primitive under replays, previews, audits and checkpoints.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::ffi::consume::Queue;
use super::reader::Fetcher;
use super::{Event, Kafka, Message, Range, Result};
use crate::record::{Offset, Partition};

const WAIT: Duration = Duration::from_millis(20);
const VERIFY_EVERY: Duration = Duration::from_secs(1);
const EVENTS_PER_STEP: usize = 1024;
/// Each partition that is read evenly has read-ahead of its own. Beyond this many, the others wait their turn.
const EVEN_PARTITIONS_MAX: usize = 64;
const EVEN_BATCH: usize = 128;

/// How the records of different partitions are mixed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mix {
    /// As they are fetched, in long runs of one partition. This is the fastest.
    AsFetched,
    /// A record from each partition in turn, and one that is held up holds up no other.
    Even,
}

/// What a visitor has done with a record.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Visit {
    Done,
    /// It is to be offered again, and nothing after it in its partition before then.
    Later,
}

/// Whether another step, taken at once, could get further.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Step {
    More,
    Idle,
}

/// A scan ends by position, never because a poll came back empty. After an error, make a new one.
pub struct Scan<'a> {
    kafka: &'a Kafka,
    mix: Mix,
    /// In the order of their turns. A queue with a partition of its own is named by it.
    queues: VecDeque<(Option<Partition>, Queue)>,
    unassigned: VecDeque<(Partition, Offset)>,
    fetcher: Fetcher,
    whole: Range,
    lanes: Lanes,
    verified_at: Instant,
}

struct Lanes {
    /// By partition number.
    all: Vec<Lane>,
    /// Those that have reached their end and are still being fetched.
    finished: Vec<Partition>,
}

#[derive(Clone)]
struct Lane {
    left: std::ops::Range<Offset>,
    /// The offset of an open transaction that hides the rest.
    blocked: Option<Offset>,
}

impl<'a> Scan<'a> {
    pub fn open(kafka: &'a Kafka, group: &str, range: Range, mix: Mix) -> Result<Self> {
        range.verify(kafka)?;
        let from: Vec<_> = range.unread().map(|(partition, left)| (partition, left.start)).collect();
        let config =
            kafka.settings.scanner((mix == Mix::Even).then(|| from.len().clamp(1, EVEN_PARTITIONS_MAX)));
        let fetcher = Fetcher::open(kafka, config, group, &range.topic)?;
        let (queues, unassigned) = match mix {
            Mix::AsFetched => ([(None, fetcher.fetch(&from)?)].into(), VecDeque::new()),
            Mix::Even => (VecDeque::new(), from.into()),
        };
        let count = range.partitions.keys().last().map_or(0, |highest| highest.0 as usize + 1);
        let mut all = vec![Lane { left: Offset(0)..Offset(0), blocked: None }; count];
        range.partitions.iter().for_each(|(partition, left)| all[partition.0 as usize].left = left.clone());
        let lanes = Lanes { all, finished: Vec::new() };
        Ok(Self { kafka, mix, queues, unassigned, fetcher, whole: range, lanes, verified_at: Instant::now() })
    }

    pub fn left(&self) -> Range {
        let mut range = self.whole.clone();
        for (partition, left) in &mut range.partitions {
            left.clone_from(&self.lanes.all[partition.0 as usize].left);
        }
        range
    }

    /// Reads no more of this partition. [`Self::left`] still says where it stood.
    pub fn abandon(&mut self, partition: Partition) {
        let lane = &mut self.lanes.all[partition.0 as usize];
        if !lane.left.is_empty() {
            lane.left.end = lane.left.start;
            self.unassigned.retain(|(waiting, _)| *waiting != partition);
            self.lanes.finished.push(partition);
        }
    }

    pub fn is_done(&self) -> bool {
        self.lanes.all.iter().all(|lane| lane.left.is_empty())
    }

    pub fn waiting_for(&self) -> Option<String> {
        let (partition, offset) =
            self.lanes.all.iter().enumerate().find_map(|(at, lane)| Some((at, lane.blocked?)))?;
        let topic = &self.whole.topic;
        Some(format!("an open transaction in {topic}, partition {partition}, at offset {offset}"))
    }

    /// Whether every partition that is left waits behind an open transaction.
    pub fn is_blocked(&self) -> bool {
        self.lanes.all.iter().all(|lane| lane.blocked.is_some() || lane.left.is_empty())
    }

    /// Offers some records to `visit`. It may wait briefly for the first.
    pub fn step(&mut self, mut visit: impl FnMut(&Message<'_>) -> Visit) -> Result<Step> {
        if self.verified_at.elapsed() >= VERIFY_EVERY {
            self.verify()?;
        }
        self.fetcher.idle();
        let step = match self.mix {
            Mix::AsFetched => self.step_as_fetched(&mut visit)?,
            Mix::Even => self.step_evenly(&mut visit)?,
        };
        if !self.lanes.finished.is_empty() && self.is_done() {
            self.lanes.finished.clear();
            // A topic made again since the last check could have supplied these offsets.
            self.left().verify(self.kafka)?;
        }
        for partition in self.lanes.finished.drain(..) {
            self.fetcher.leave(partition)?;
            self.queues.retain(|(own, _)| *own != Some(partition));
        }
        Ok(if self.is_done() { Step::More } else { step })
    }

    fn verify(&mut self) -> Result<()> {
        let left = self.left();
        left.verify(self.kafka)?;
        // A partition that starts beyond an open transaction gives no event at all, not even of its end.
        let is_silent =
            |&(at, stretch): &(Partition, &std::ops::Range<Offset>)| self.whole.partitions[&at] == *stretch;
        let silent: Vec<_> = left.unread().filter(is_silent).map(|(partition, _)| partition).collect();
        if !silent.is_empty() {
            for (partition, stable) in self.fetcher.stable_ends(silent.into_iter())? {
                let lane = &mut self.lanes.all[partition.0 as usize];
                lane.blocked = (stable <= lane.left.start).then_some(stable);
            }
        }
        self.verified_at = Instant::now();
        Ok(())
    }

    fn step_as_fetched(&mut self, visit: &mut impl FnMut(&Message<'_>) -> Visit) -> Result<Step> {
        let queue = &mut self.queues[0].1;
        queue.fill(EVENTS_PER_STEP, WAIT);
        loop {
            match self.lanes.offer(queue, visit)? {
                Some(Visit::Done) => {}
                Some(Visit::Later) => return Ok(Step::Idle),
                None => return Ok(Step::More),
            }
        }
    }

    fn step_evenly(&mut self, visit: &mut impl FnMut(&Message<'_>) -> Visit) -> Result<Step> {
        while self.queues.len() < EVEN_PARTITIONS_MAX
            && let Some(from) = self.unassigned.pop_front()
        {
            self.queues.push_back((Some(from.0), self.fetcher.fetch(&[from])?));
        }
        // Whoever has had a turn goes to the back. Those before `turn` had nothing to give, and stay in front.
        let mut turn = 0;
        for _ in 0..EVENTS_PER_STEP {
            let Some((_, queue)) = self.queues.get_mut(turn) else { return Ok(Step::Idle) };
            queue.fill(EVEN_BATCH, Duration::ZERO);
            if self.lanes.offer(queue, visit)? == Some(Visit::Done) {
                let served = self.queues.remove(turn);
                self.queues.extend(served);
            } else {
                turn += 1;
            }
        }
        Ok(Step::More)
    }

    /// Offers every record to `visit` until the range ends or `goes_on`, which is asked between steps, says no.
    pub fn run(
        &mut self,
        mut goes_on: impl FnMut(&Self) -> bool,
        mut visit: impl FnMut(&Message<'_>),
    ) -> Result<()> {
        while !self.is_done() && goes_on(self) {
            let step = self.step(|message| {
                visit(message);
                Visit::Done
            })?;
            if step == Step::Idle {
                std::thread::sleep(Duration::from_millis(1));
            }
        }
        Ok(())
    }
}

impl Lanes {
    /// Deals with the queue's first event, if it has one.
    #[inline]
    fn offer(
        &mut self,
        queue: &mut Queue,
        visit: &mut impl FnMut(&Message<'_>) -> Visit,
    ) -> Result<Option<Visit>> {
        let Some(event) = queue.events().next().transpose()? else { return Ok(None) };
        let (partition, reached) = match &event {
            Event::Record(Message { record, .. }) => (record.partition, record.offset.next()),
            Event::End(partition, offset) => (*partition, *offset),
        };
        let lane = &mut self.all[partition.0 as usize];
        if !lane.left.is_empty() {
            // Only an open transaction makes a partition run dry short of its end.
            lane.blocked = (matches!(event, Event::End(..)) && reached < lane.left.end).then_some(reached);
            if let Event::Record(message) = &event
                && reached <= lane.left.end
                && visit(message) == Visit::Later
            {
                // The offsets before it hold no records.
                lane.left.start = lane.left.start.max(message.record.offset);
                return Ok(Some(Visit::Later));
            }
            lane.left.start = reached.clamp(lane.left.start, lane.left.end);
            if lane.left.is_empty() {
                self.finished.push(partition);
            }
        }
        queue.advance();
        Ok(Some(Visit::Done))
    }
}
