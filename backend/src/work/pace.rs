//! A rate limit for work that is done in batches.

use std::num::NonZeroU32;
use std::time::{Duration, Instant};

/// How much idle time is made up for. It covers a slow commit, and bounds the burst after a real pause.
const CATCH_UP: Duration = Duration::from_millis(500);

/// A token bucket that starts empty, so there is no opening burst. The rate may change from call to call.
pub struct Pace {
    credit: f64,
    counted_at: Instant,
}

impl Pace {
    pub fn new(now: Instant) -> Self {
        Self { credit: 0.0, counted_at: now }
    }

    /// How many records may go now, up to `most`. Those that do must be paid for with [`Self::spend`].
    pub fn allowance(&mut self, rate: Option<NonZeroU32>, now: Instant, most: usize) -> usize {
        let elapsed = now.duration_since(std::mem::replace(&mut self.counted_at, now));
        let Some(rate) = rate.map(|rate| f64::from(rate.get())) else {
            self.credit = most as f64;
            return most;
        };
        self.credit = (self.credit + rate * elapsed.as_secs_f64()).min(1.0 + rate * CATCH_UP.as_secs_f64());
        most.min(self.credit as usize)
    }

    pub fn spend(&mut self, records: usize) {
        self.credit -= records as f64;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rate_holds_at_any_size_and_uneven_steps() {
        for rate in [1, 2, 30, 1000, 50_000] {
            let start = Instant::now();
            let (mut pace, mut random) = (Pace::new(start), fastrand::Rng::with_seed(1));
            let (mut millis, mut sent) = (0, 0);
            while millis < 100_000 {
                let allowed =
                    pace.allowance(NonZeroU32::new(rate), start + Duration::from_millis(millis), 50_000);
                pace.spend(allowed);
                sent += allowed as u64;
                assert!(
                    sent.abs_diff(u64::from(rate) * millis / 1000) <= 1,
                    "{rate} a second, at {millis} ms"
                );
                millis += random.u64(1..300);
            }
        }
    }

    #[test]
    fn idleness_buys_no_large_burst() {
        let start = Instant::now();
        let mut pace = Pace::new(start);
        assert_eq!(pace.allowance(None, start, 4096), 4096);
        assert_eq!(pace.allowance(NonZeroU32::new(2), start + Duration::from_secs(3600), 4096), 2);
    }
}
