//! A running job's recent speed, and the time that it has left at that speed. Pure.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use weir_shared::replay::Replay;

const SPAN: Duration = Duration::from_secs(5);
const SPAN_MIN: Duration = Duration::from_millis(400);
/// A job that has not been heard from for this long is standing still.
const SILENCE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Meter(VecDeque<Reading>);

#[derive(Clone, Copy)]
pub struct Reading {
    pub at: Instant,
    pub processed: u64,
    pub offsets_left: u64,
}

/// In a second.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Speed {
    pub records: f64,
    offsets: f64,
}

impl Meter {
    pub fn note(&mut self, reading: Reading) {
        self.0.retain(|old| reading.at - old.at <= SPAN);
        self.0.push_back(reading);
    }

    pub fn speed(&self, now: Instant) -> Option<Speed> {
        let (first, last) = self.0.front().zip(self.0.back())?;
        if now - last.at > SILENCE {
            return Some(Speed::default());
        }
        let seconds = Some(last.at - first.at).filter(|&span| span >= SPAN_MIN)?.as_secs_f64();
        let per_second =
            |from: u64, to: u64| (to.saturating_sub(from) as f64 / seconds * 10.0).round() / 10.0;
        Some(Speed {
            records: per_second(first.processed, last.processed),
            offsets: per_second(last.offsets_left, first.offsets_left),
        })
    }
}

impl Speed {
    pub fn seconds_left(&self, job: &Replay) -> Option<u64> {
        let wanted = job
            .requested_max_records
            .map(|max| max.get().saturating_sub(job.processed_records + job.refused_records));
        let ends = [(Some(job.remaining_offsets), self.offsets), (wanted, self.records)];
        ends.into_iter()
            .filter_map(|(left, speed)| (speed > 0.0).then_some((left? as f64 / speed).ceil() as u64))
            .min()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_speed_is_that_of_the_last_seconds() {
        let (mut meter, start) = (Meter::default(), Instant::now());
        let at = |second| start + Duration::from_secs(second);
        assert_eq!(meter.speed(start), None);
        for second in 0..30 {
            let processed = if second < 20 { 1000 * second } else { 20_000 + 10 * (second - 20) };
            meter.note(Reading { at: at(second), processed, offsets_left: 100_000 - 2 * processed });
        }
        assert_eq!(meter.speed(at(29)), Some(Speed { records: 10.0, offsets: 20.0 }));
        assert_eq!(meter.speed(at(40)), Some(Speed::default()));
    }
}
