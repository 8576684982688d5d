//! Which kind of reader suits a source just now. Pure.

use std::time::Duration;

/// From this many unread offsets on, a source is in a backlog.
pub const BACKLOG_OFFSETS: u64 = 100_000;
const CAUGHT_UP_FOR: Duration = Duration::from_secs(10);
const JUDGED_AFTER: Duration = Duration::from_millis(300);
const FETCH_MEMORY_MAX: u64 = 64 << 20;
const WIDENED_MAX: usize = 8;
const DISTANT_FROM: Duration = Duration::from_millis(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gait {
    Live,
    /// With fetches of this many times the usual size.
    Backlog {
        widened: usize,
    },
}

impl Gait {
    /// For a reader that waits for its broker. Small fetches are the fastest from one nearby, since they stay in the
    /// processor's cache.
    pub fn widened(round_trip: Duration, fetch_memory: u64) -> Self {
        let most = if round_trip < DISTANT_FROM { 1 } else { WIDENED_MAX };
        Self::Backlog { widened: ((FETCH_MEMORY_MAX / fetch_memory.max(1)) as usize).clamp(1, most) }
    }

    pub fn at(behind: u64) -> Self {
        if behind < BACKLOG_OFFSETS { Self::Live } else { Self::Backlog { widened: 1 } }
    }
}

/// How one reader has fared since its first records.
#[derive(Clone, Copy, Debug, Default)]
pub struct Going {
    pub elapsed: Duration,
    /// Waiting for records.
    pub waited: Duration,

    /// The value of `elapsed` when it last was in a backlog.
    pub behind_at: Duration,
}

impl Going {
    pub fn gait(&mut self, present: Gait, behind: u64) -> Gait {
        if behind >= BACKLOG_OFFSETS {
            self.behind_at = self.elapsed;
        }
        match present {
            // Another reader costs a moment, so not for a burst that is over by then.
            Gait::Live if behind >= 3 * BACKLOG_OFFSETS => Gait::at(behind),
            Gait::Backlog { .. } if self.elapsed - self.behind_at >= CAUGHT_UP_FOR => Gait::Live,
            present => present,
        }
    }

    pub fn is_starved(&self) -> bool {
        self.elapsed >= JUDGED_AFTER && self.waited > self.elapsed / 2
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BACKLOG: Gait = Gait::Backlog { widened: 1 };

    #[test]
    fn a_gait_changes_only_for_what_lasts() {
        let mut going = Going::default();
        let mut after = |seconds, present, behind| {
            going.elapsed += Duration::from_secs(seconds);
            going.gait(present, behind)
        };
        assert_eq!([after(1, Gait::Live, 200_000), after(1, Gait::Live, 300_000)], [Gait::Live, BACKLOG]);
        assert_eq!(
            [after(60, BACKLOG, 100_000), after(9, BACKLOG, 0), after(1, BACKLOG, 0)],
            [BACKLOG, BACKLOG, Gait::Live]
        );
    }

    #[test]
    fn fetches_widen_with_the_distance_as_far_as_memory_allows() {
        // Compressed records come to far more than the 2 MB that are fetched.
        for (millis, megabytes, widened) in [(1, 6, 1), (20, 6, 8), (20, 20, 3), (3, 90, 1)] {
            assert_eq!(
                Gait::widened(Duration::from_millis(millis), megabytes << 20),
                Gait::Backlog { widened }
            );
        }
    }
}
