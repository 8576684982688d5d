//! How far groups are behind. Most consumers commit the offset after their last record, so behind a transaction's marker
//! they would seem to lag for ever. A short gap is therefore looked into.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use anyhow::Result;
use parking_lot::Mutex;

use super::led;
use crate::kafka::{Kafka, Mark, Next, Place, Positions};
use crate::record::Offset;

/// A longer gap is taken to hold a record.
const GAP_MAX: u64 = 100_000;
/// What is not found out in one call is found out in the next.
const LOOK_WITHIN: Duration = Duration::from_millis(400);
const PLACES_AT_ONCE: usize = 250;
/// Compaction, or a topic that is made again, changes what lies after an offset.
const KNOWN_FOR: Duration = Duration::from_secs(60);

/// What has been found after the offsets that groups have committed.
#[derive(Default)]
pub struct Tails(Mutex<BTreeMap<(Place, Offset), (Next, Instant)>>);

/// The partitions' edges at one moment.
pub struct Gauge {
    pub starts: Positions,
    pub ends: Positions,
    /// Offsets after which nothing is left to read.
    hollow: BTreeSet<(Place, Offset)>,
}

impl Gauge {
    pub fn lag(&self, place: &Place, committed: Offset) -> Option<u64> {
        let lag = committed.max(*self.starts.get(place)?).until(*self.ends.get(place)?);
        Some(if self.hollow.contains(&(place.clone(), committed)) { 0 } else { lag })
    }
}

impl Tails {
    /// For these partitions, and the offsets that have been committed in each.
    pub fn gauge(&self, kafka: &Kafka, commits: &BTreeMap<Place, BTreeSet<Offset>>) -> Result<Gauge> {
        let layout = kafka.whole_layout()?;
        let all = layout.topics.iter().flat_map(|(topic, partitions)| led(topic, partitions));
        let places: Vec<_> = all.filter(|place| commits.contains_key(place)).collect();
        let [starts, ends] =
            [Mark::Start, Mark::StableEnd].map(|mark| kafka.marks(&places, mark).unwrap_or_default());
        let (mut gauge, until) =
            (Gauge { starts, ends, hollow: BTreeSet::new() }, Instant::now() + LOOK_WITHIN);
        self.0.lock().retain(|_, (_, at)| at.elapsed() < KNOWN_FOR);
        loop {
            let mut open = self.judge(&mut gauge, commits);
            if open.is_empty() || Instant::now() >= until {
                return Ok(gauge);
            }
            // The shorter a gap, the likelier it is to be a marker. Chance keeps those that never answer from
            // taking every turn.
            fastrand::shuffle(&mut open);
            open.sort_by_key(|(place, from)| from.until(gauge.ends[place]));
            let open: Positions = open.into_iter().take(PLACES_AT_ONCE).collect();
            let found = kafka.peek(&open, until)?.into_iter();
            self.0.lock().extend(found.filter_map(|(place, next)| {
                Some(((place.clone(), *open.get(&place)?), (next, Instant::now())))
            }));
        }
    }

    /// Marks what is known to be hollow. Returns, for each partition, the last offset of which that is not known.
    fn judge(&self, gauge: &mut Gauge, commits: &BTreeMap<Place, BTreeSet<Offset>>) -> Vec<(Place, Offset)> {
        let (known, mut open) = (self.0.lock(), Vec::new());
        for (place, offsets) in commits {
            let Some((&start, &end)) = gauge.starts.get(place).zip(gauge.ends.get(place)) else { continue };
            for (&committed, from) in offsets.iter().rev().map(|committed| (committed, start.max(*committed)))
            {
                match known.get(&(place.clone(), from)).map(|(next, _)| *next) {
                    _ if from >= end => continue,
                    Some(Next::End(next) | Next::Record(next)) if next >= end => {
                        gauge.hollow.insert((place.clone(), committed));
                        continue;
                    }
                    // Whoever is further back has that record ahead too.
                    Some(Next::Record(_)) => {}
                    _ => open.extend((from.until(end) <= GAP_MAX).then(|| (place.clone(), from))),
                }
                break;
            }
        }
        open
    }
}
