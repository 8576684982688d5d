//! How a range's records are spread over time.

use std::time::{Duration, Instant};

use anyhow::Result;
use weir_shared::console::Timeline;

use super::{GROUP, Reading};
use crate::kafka::{Edge, Mix, Place, Range, Scan};
use crate::record::{Millis, Time};

/// Up to this many offsets, the records are read and counted.
const EXACT_MAX: u64 = 200_000;
const READ_WITHIN: Duration = Duration::from_secs(2);
const STEPS_MAX: i64 = 72;
/// Each step costs the brokers a look-up in every partition.
const LOOK_UPS_MAX: i64 = 3000;
const STEPS_MIN: i64 = 8;
const ROUND_MILLIS: [i64; 20] = [
    1, 10, 100, 1000, 2000, 5000, 10_000, 15_000, 30_000, 60_000, 120_000, 300_000, 600_000, 900_000,
    1_800_000, 3_600_000, 7_200_000, 10_800_000, 21_600_000, 43_200_000,
];

/// Round steps from `first` through `last`: where they start, how long each is, and how many there are.
fn steps(first: Time, last: Time, most: i64) -> (Time, Millis, usize) {
    let least = (last - first).0 / (most - 1) + 1;
    let step = Millis(
        ROUND_MILLIS
            .into_iter()
            .find(|&round| round >= least)
            .unwrap_or((least / Millis::DAY.0 + 1) * Millis::DAY.0),
    );
    let start = first.floor(step);
    (start, step, ((last - start).0 / step.0 + 1) as usize)
}

impl Reading<'_> {
    /// It ends at the newest record that is not stamped in the future.
    pub fn timeline(self, now: Time) -> Result<Timeline> {
        let times = if self.range.offsets() <= EXACT_MAX { self.times(self.range.clone())? } else { None };
        let Some(times) = times else { return self.estimate(now) };
        let Some(&first) = times.iter().min() else {
            return Ok(Timeline { exact: true, ..Timeline::default() });
        };
        let (first, last) = (first.min(Time::MAX), times.iter().copied().filter(|&time| time <= now).max());
        let (start, step, count) = steps(first, last.unwrap_or(first), STEPS_MAX);
        let (mut counts, mut later) = (vec![0; count], 0);
        times.iter().for_each(|&time| {
            *counts.get_mut(((time - start).0 / step.0) as usize).unwrap_or(&mut later) += 1
        });
        Ok(Timeline { start: start.timestamp(), step_millis: step.0, counts, later, exact: true })
    }

    /// `None` if that takes too long.
    fn times(&self, range: Range) -> Result<Option<Vec<Time>>> {
        let (mut scan, started, mut times) =
            (Scan::open(self.console.kafka(), GROUP, range, Mix::AsFetched)?, Instant::now(), Vec::new());
        let span = &self.selection.span;
        scan.run(
            |_| started.elapsed() < READ_WITHIN,
            |message| times.extend(message.record.timestamp.filter(|_| span.holds(&message.record))),
        )?;
        Ok(scan.is_done().then_some(times))
    }

    fn estimate(&self, now: Time) -> Result<Timeline> {
        let (kafka, Range { topic, partitions, .. }, span) =
            (self.console.kafka(), &self.range, &self.selection.span);
        let places: Vec<_> =
            partitions.keys().map(|&partition| Place { topic: topic.clone(), partition }).collect();
        let Some((oldest, newest)) = kafka.time_span(&places)? else { return Ok(Timeline::default()) };
        let first = span.since.unwrap_or(oldest).max(oldest).min(Time::MAX);
        let last = span.until.map_or(newest, |until| newest.min(until - Millis(1))).min(now).max(first);
        let (start, step, count) =
            steps(first, last, (LOOK_UPS_MAX / places.len() as i64).clamp(STEPS_MIN, STEPS_MAX));
        let info = kafka.topic(topic)?;
        // The offsets in the range that lie before a time.
        let before = |time: Time| {
            let found =
                kafka.offsets(&info, Edge::Stamped(span.until.map_or(time, |until| time.min(until))))?;
            anyhow::Ok(
                partitions
                    .iter()
                    .map(|(at, held)| held.start.until(*found.get(at).unwrap_or(&held.end).min(&held.end)))
                    .sum::<u64>(),
            )
        };
        let sums =
            (0..=count).map(|index| before(start + step.times(index as i64))).collect::<Result<Vec<_>>>()?;
        Ok(Timeline {
            start: start.timestamp(),
            step_millis: step.0,
            counts: sums.windows(2).map(|pair| pair[1].saturating_sub(pair[0])).collect(),
            later: if span.until.is_some() { 0 } else { self.range.offsets() - sums[count] },
            exact: false,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_are_round_and_cover_both_ends() {
        let mut dice = fastrand::Rng::with_seed(1);
        for _ in 0..10_000 {
            let first = Time(dice.i64(0..2_000_000_000_000));
            let last = first + Millis(dice.i64(0..2_000_000_000_000) >> dice.u32(..42));
            let (start, step, count) = steps(first, last, STEPS_MAX);
            assert!(start <= first && last < start + step.times(count as i64) && count as i64 <= STEPS_MAX);
        }
        assert_eq!(steps(Time(90_000), Time(3_690_000), STEPS_MAX), (Time(60_000), Millis::MINUTE, 61));
    }
}
