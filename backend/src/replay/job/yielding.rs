//! Holds a replay back so that a consumer group's lag stays near a bound.
//!
//! Each look at the group gives the replay a budget: the bound less the lag. So it cannot overshoot however fast it
//! is, and it goes exactly as fast as the group does.

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::Result;
use weir_shared::replay::YieldTo;

use crate::kafka::{Committed, Edge, Kafka, Membership, Mix, Offsets, Range, Scan};
use crate::replay::plan::Outlet;

const LOOK_EVERY: Duration = Duration::from_millis(250);
/// When the budget is spent and the group is moving.
const EAGER_LOOK_EVERY: Duration = Duration::from_millis(50);
const STILL_AFTER: Duration = Duration::from_secs(1);
/// Longer than the five seconds that consumers leave between commits by default.
const STUCK_AFTER: Duration = Duration::from_secs(7);
const COUNT_WITHIN: Duration = Duration::from_secs(2);

pub struct Yielding<'a> {
    pub to: YieldTo,
    outlets: &'a [Outlet],
    pub budget: u64,
    /// `None` if there is nothing to measure it in.
    lag: Option<u64>,
    looked_at: Option<Instant>,
    committed: Committed,
    moved_at: Instant,
    /// Offsets in the lag that hold no record for the group, once they have been counted for where it stands.
    hollow: Option<u64>,
}

impl<'a> Yielding<'a> {
    pub fn new(to: YieldTo, outlets: &'a [Outlet]) -> Self {
        Self {
            to,
            outlets,
            budget: 0,
            lag: Some(0),
            looked_at: None,
            committed: Committed::new(),
            moved_at: Instant::now(),
            hollow: None,
        }
    }

    pub fn is_due(&self) -> bool {
        let is_eager = self.budget == 0 && self.moved_at.elapsed() < STILL_AFTER;
        self.looked_at.is_none_or(|at| at.elapsed() >= if is_eager { EAGER_LOOK_EVERY } else { LOOK_EVERY })
    }

    /// All that has been sent must be committed by now, or it would be missing from the lag.
    pub fn look(&mut self, kafka: &Kafka, client: &str) -> Result<()> {
        let committed = kafka.committed(&self.to.group)?;
        if committed != self.committed {
            (self.committed, self.moved_at, self.hollow) = (committed, Instant::now(), None);
        }
        let unread = self.unread(kafka)?;
        let (offsets, bound) = (unread.iter().map(Range::offsets).sum::<u64>(), self.to.max_lag.get());
        // Markers and aborted records at the end of a partition are lag that some consumers never work off.
        let mut hollow = self.hollow.unwrap_or(0);
        if offsets >= bound && self.hollow.is_none() && self.moved_at.elapsed() >= STILL_AFTER {
            let is_final;
            (hollow, is_final) = hollow_offsets(kafka, client, &unread, bound)?;
            self.hollow = is_final.then_some(hollow);
        }
        self.lag = (!unread.is_empty()).then(|| offsets.saturating_sub(hollow));
        self.budget = self.lag.map_or(0, |lag| bound.saturating_sub(lag));
        self.looked_at = Some(Instant::now());
        Ok(())
    }

    /// What lies ahead of the group: in the job's own topics if it reads those or nothing yet, and else in all that it reads.
    fn unread(&self, kafka: &Kafka) -> Result<Vec<Range>> {
        let has_offsets =
            |outlet: &Outlet| self.committed.is_empty() || self.committed.contains_key(&outlet.topic.name);
        // It may be stuck before its first commit there.
        let assigned = if self.outlets.iter().all(has_offsets) {
            Membership::default()
        } else {
            kafka.membership(&self.to.group)?
        };
        let own = |outlet: &&Outlet| has_offsets(outlet) || assigned.reads(&outlet.topic.name);
        let mut places: Vec<(&str, Offsets)> = Vec::new();
        for Outlet { topic, ends, .. } in self.outlets.iter().filter(own) {
            // Where it has committed nothing, only what the job has added is known to be ahead of it.
            let committed = self.committed.get(&topic.name).into_iter().flatten();
            places.push((&topic.name, ends.iter().chain(committed).map(|(&at, &next)| (at, next)).collect()));
        }
        if places.is_empty() {
            places.extend(self.committed.iter().map(|(topic, offsets)| (topic.as_str(), offsets.clone())));
        }
        let mut unread = Vec::new();
        for (name, offsets) in places {
            let Some(topic) = kafka.find_topic(name)? else { continue };
            let (starts, ends) = (kafka.offsets(&topic, Edge::Start)?, kafka.offsets(&topic, Edge::End)?);
            let partitions = offsets
                .into_iter()
                .filter_map(|(at, next)| Some((at, next.max(*starts.get(&at)?)..*ends.get(&at)?)));
            unread.push(Range { topic: topic.name, topic_id: topic.id, partitions: partitions.collect() });
        }
        Ok(unread)
    }

    /// Between a group's commits the replay waits too, and that is no news.
    pub fn waiting_for(&self) -> Option<String> {
        let (YieldTo { group, max_lag }, still) = (&self.to, self.moved_at.elapsed());
        let Some(lag) = self.lag else {
            return Some(format!("the group {group}, which has committed no offsets"));
        };
        let stuck = match still {
            _ if self.committed.is_empty() => ", and it has committed no offsets".into(),
            _ if still >= STUCK_AFTER => format!(", and it has not moved for {} s", still.as_secs()),
            _ => String::new(),
        };
        (self.budget == 0 && still >= STILL_AFTER)
            .then(|| format!("the group {group}: its lag is {lag}, the bound is {max_lag}{stuck}"))
    }
}

/// Also returns whether counting on could not bring the lag below its bound.
fn hollow_offsets(kafka: &Kafka, client: &str, unread: &[Range], bound: u64) -> Result<(u64, bool)> {
    let (started, records, mut passed, mut is_done) = (Instant::now(), Cell::new(0), 0, true);
    for range in unread.iter().filter(|range| range.offsets() > 0) {
        // Not as it is: what expires meanwhile in someone else's topic is no reason for the job to fail.
        let failed = |error| anyhow::anyhow!("measuring a lag: {error}");
        let mut scan = Scan::open(kafka, client, range.clone(), Mix::AsFetched).map_err(failed)?;
        let goes_on = |scan: &Scan<'_>| {
            records.get() <= bound && !scan.is_blocked() && started.elapsed() < COUNT_WITHIN
        };
        scan.run(goes_on, |_| records.update(|records| records + 1)).map_err(failed)?;
        passed += range.offsets() - scan.left().offsets();
        is_done &= scan.is_done();
    }
    Ok((passed - records.get(), is_done || records.get() > bound))
}
