//! Event time: which window a record is in, whether it is late, and when a window closes. Pure.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::record::{Millis, Offset, Partition, Time};
use crate::store::sources::Lane;

/// How long a partition's clock must stand still before the others go on without it.
const QUIET_AFTER: Millis = Millis::seconds(10);
/// How far an event time may be ahead of the wall clock and still move its partition's clock. Even then, no window
/// is over before the wall clock says so.
pub const AHEAD_MAX: Millis = Millis::MINUTE.times(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Windowing {
    pub size: Millis,
    pub grace: Millis,
}

impl Windowing {
    pub fn start_of(self, time: Time) -> Time {
        time.floor(self.size)
    }

    /// The clock reading at which a window is over: it closes, and its records are late.
    pub fn deadline(self, start: Time) -> Time {
        start + self.size + self.grace
    }

    /// `2019-09-10 00:09`, with seconds only for windows that need them.
    pub fn label(self, start: Time) -> String {
        let mut label = start.to_string();
        if self.size.0 % Millis::MINUTE.0 == 0 {
            label.truncate(label.len() - ":00".len());
        }
        label
    }

    /// The end of the last window that may close, if any may.
    ///
    /// `ends` must have been sampled after `lanes` were read. Then a partition that has reached its end really has
    /// nothing more to say, and an open transaction or a backlog cannot pass for silence. Nor can an outage, in
    /// which producers hold their records back: silence counts only over `watched`, the time up to now for which
    /// Kafka has been answering without a break.
    pub fn closable_through(
        self,
        lanes: &[Lane],
        ends: &BTreeMap<Partition, Offset>,
        watched: Range<Time>,
    ) -> Option<Time> {
        let now = watched.end;
        let is_quiet = |lane: &&Lane| {
            now - lane.clock_moved_at.max(watched.start) >= QUIET_AFTER && lane.next >= ends[&lane.partition]
        };
        // `None` sorts first, so a partition not yet heard from holds everything open.
        let time = match lanes.iter().filter(|lane| !is_quiet(lane)).map(|lane| lane.clock).min() {
            Some(slowest) => slowest?,
            None => {
                // All are quiet. Time runs on at the wall's pace, so that the last window closes, and no further,
                // so that more old data can still be loaded.
                let (largest, since) =
                    lanes.iter().filter_map(|lane| Some((lane.clock?, lane.clock_moved_at))).max()?;
                (largest + (now - since)).min(self.deadline(self.start_of(largest)))
            }
        };
        Some(self.start_of(time.min(now) - self.grace))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTES: Windowing = Windowing { size: Millis::MINUTE, grace: Millis::seconds(10) };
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
        MINUTES.closable_through(&lanes, &ends, time(NOW - watched)..time(NOW)).map(|end| end.0 / 1000)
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

    #[test]
    fn labels_show_seconds_only_when_windows_need_them() {
        let start = Time(1_568_074_140_000);
        assert_eq!(MINUTES.label(start), "2019-09-10 00:09");
        assert_eq!(Windowing { size: Millis::seconds(30), ..MINUTES }.label(start), "2019-09-10 00:09:00");
    }
}
