//! The partitions' clocks, and which windows they let close. Pure.

use std::collections::BTreeMap;
use std::ops::Range;

use super::windowing::Windowing;
use crate::record::{Millis, Offset, Partition, Time};
use crate::store::sources::Lane;

/// How long a partition's clock must stand still before the others go on without it.
const QUIET_AFTER: Millis = Millis::seconds(10);
/// How far an event time may be ahead of the wall clock and still move its partition's clock. Even then, no window
/// is over before the wall clock says so.
pub const AHEAD_MAX: Millis = Millis::MINUTE.times(5);

/// What was known at one moment.
///
/// `ends` must have been sampled after `lanes` were read. Then a partition that has reached its end really has
/// nothing more to say, and an open transaction or a backlog cannot pass for silence. Nor can an outage, in which
/// producers hold their records back: silence counts only over `watched`, the time up to that moment for which Kafka
/// had been answering without a break.
#[derive(Clone)]
pub struct Clocks {
    pub lanes: Vec<Lane>,
    pub ends: BTreeMap<Partition, Offset>,
    pub watched: Range<Time>,
}

impl Clocks {
    /// The slowest partition that is not quiet. One not yet heard from is slower than any other.
    pub fn slowest(&self) -> Option<&Lane> {
        let Self { lanes, ends, watched } = self;
        let is_quiet = |lane: &&Lane| {
            watched.end - lane.clock_moved_at.max(watched.start) >= QUIET_AFTER
                && lane.next >= ends[&lane.partition]
        };
        lanes.iter().filter(|lane| !is_quiet(lane)).min_by_key(|lane| lane.clock)
    }

    /// Notes how far the partitions whose clocks have stood still have been saved since.
    ///
    /// A partition that is busy with records which move no clock, filtered out or rejected, is never at its end. But it
    /// does reach the end that it had a moment ago, which shows that it was quiet then.
    pub fn catch_up(&mut self, since: &[Lane]) {
        for (lane, now) in self.lanes.iter_mut().zip(since).filter(|(lane, now)| lane.clock == now.clock) {
            lane.next = now.next;
        }
    }

    /// The end of the last window that may close, if any may.
    pub fn closable_through(&self, windowing: &Windowing) -> Option<Time> {
        let now = self.watched.end;
        let time = match self.slowest() {
            Some(slowest) => slowest.clock?,
            None => {
                // All are quiet. Time runs on at the wall's pace, so that the last window closes, and no further,
                // so that more old data can still be loaded.
                let (largest, since) =
                    self.lanes.iter().filter_map(|lane| Some((lane.clock?, lane.clock_moved_at))).max()?;
                (largest + (now - since)).min(windowing.deadline(windowing.start_of(largest)))
            }
        };
        Some(windowing.start_of(time.min(now) - windowing.grace))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTES: Windowing =
        Windowing { size: Millis::MINUTE, grace: Millis::seconds(10), zone: jiff::tz::TimeZone::UTC };
    const NOW: i64 = 100_000;

    /// Each partition is (clock, seconds since it moved, offsets behind); the result is in seconds too.
    fn closable(partitions: &[(Option<i64>, i64, i64)]) -> Option<i64> {
        closable_after(NOW, partitions)
    }

    fn closable_after(watched: i64, partitions: &[(Option<i64>, i64, i64)]) -> Option<i64> {
        let time = |seconds| Time(0) + Millis::seconds(seconds);
        let (lanes, ends): (Vec<_>, BTreeMap<_, _>) = (0..)
            .map(Partition)
            .zip(partitions)
            .map(|(partition, &(clock, still, behind))| {
                let lane = Lane {
                    partition,
                    next: Offset(5),
                    clock: clock.map(time),
                    clock_moved_at: time(NOW - still),
                };
                (lane, (partition, Offset(5 + behind)))
            })
            .unzip();
        Clocks { lanes, ends, watched: time(NOW - watched)..time(NOW) }
            .closable_through(&MINUTES)
            .map(|end| end.0 / 1000)
    }

    #[test]
    fn the_slowest_clock_decides_and_equality_closes() {
        assert_eq!(closable(&[(Some(3600), 0, 0), (Some(129), 0, 0)]), Some(60));
        assert_eq!(closable(&[(Some(3600), 0, 0), (Some(130), 0, 0)]), Some(120));
    }

    #[test]
    fn an_unheard_partition_holds_windows_open_until_it_is_quiet() {
        assert_eq!(closable(&[(Some(130), 0, 0), (None, 9, 0)]), None);
        assert_eq!(closable(&[(Some(130), 0, 0), (None, 10, 0)]), Some(120));
        assert_eq!(closable(&[(None, 99, 0), (None, 99, 0)]), None);
    }

    #[test]
    fn a_partition_with_records_left_is_never_quiet() {
        assert_eq!(closable(&[(Some(3600), 0, 0), (Some(70), 9999, 1)]), Some(60));
        assert_eq!(closable(&[(Some(3600), 0, 0), (None, 9999, 1)]), None);
    }

    #[test]
    fn when_all_are_quiet_time_runs_on_until_the_last_window_closes() {
        assert_eq!(closable(&[(Some(125), 64, 0), (Some(10), 99, 0)]), Some(120));
        assert_eq!(closable(&[(Some(125), 65, 0), (Some(10), 99, 0)]), Some(180));
        assert_eq!(closable(&[(Some(125), 9999, 0), (Some(10), 99, 0)]), Some(180));
    }

    #[test]
    fn no_window_closes_ahead_of_the_wall_clock() {
        for still in [0, 30] {
            assert_eq!(closable(&[(Some(NOW + 200), still, 0)]), Some((NOW - 10) / 60 * 60));
        }
    }

    #[test]
    fn an_outage_is_not_silence() {
        assert_eq!(closable_after(9, &[(Some(125), 9999, 0)]), Some(60));
        assert_eq!(closable_after(10, &[(Some(125), 9999, 0)]), Some(180));
    }
}
