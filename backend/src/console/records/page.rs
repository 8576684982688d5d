//! A page of records from one end of a range, merged by time.
//!
//! A page is a stretch of offsets in each partition, and the next begins where it ends. So paging gives every record
//! once, in whatever order they are stamped.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use anyhow::Result;
use weir_shared::console::{Line, RecordView, Shown};

use super::{GROUP, Reading, Sink};
use crate::kafka::{Mix, Range, Scan, Step, Visit};
use crate::record::{Offset, Partition, Time};
use crate::view::view;

/// Past this, a page is what has been found. Its cursor goes on from there.
const LOOK_WITHIN: Duration = Duration::from_secs(3);
/// After this many records in a row that are stamped past `to`, a partition is read no further for this page.
const PAST_THE_END_MAX: u32 = 1000;
const WIDEN_BY: i64 = 8;
/// Of all partitions' candidates. Past it, each keeps fewer.
const HELD_BYTES_MAX: usize = 64 << 20;

/// One partition's candidates, in the order of their offsets.
struct Lane {
    found: VecDeque<(Option<Time>, RecordView)>,
    /// What has been looked through. All its matches are in `found`.
    seen: std::ops::Range<Offset>,
}

impl Reading<'_> {
    pub(super) fn page(mut self, newest: bool, limit: usize, sink: &mut impl Sink) -> Result<()> {
        let until = Instant::now() + LOOK_WITHIN;
        let lane = |(&partition, held): (&Partition, &std::ops::Range<Offset>)| {
            let edge = if newest { held.end } else { held.start };
            (partition, Lane { found: VecDeque::new(), seen: edge..edge })
        };
        let mut lanes: BTreeMap<_, _> = self.window.partitions.iter().map(lane).collect();
        if newest {
            self.look_back(&mut lanes, limit, until)?
        } else {
            self.look_ahead(&mut lanes, limit, until)?
        }

        while self.progress.matched < limit as u64 {
            let heads = lanes.iter().filter_map(|(&partition, lane)| {
                Some((if newest { lane.found.back() } else { lane.found.front() }?.0, partition))
            });
            let Some((_, partition)) = (if newest { heads.max() } else { heads.min() }) else { break };
            let found = &mut lanes.get_mut(&partition).expect("it has a head").found;
            let (_, record) =
                if newest { found.pop_back() } else { found.pop_front() }.expect("it has a head");
            self.progress.matched += 1;
            sink.send(Line::Record(record));
        }
        let mut covered = self.window.clone();
        for (part, Lane { found, seen }) in covered.partitions.values_mut().zip(lanes.into_values()) {
            *part = match newest {
                true => found.back().map_or(seen.start, |(_, record)| Offset(record.offset).next())..seen.end,
                false => seen.start..found.front().map_or(seen.end, |(_, record)| Offset(record.offset)),
            };
        }
        sink.send(Line::End(self.end(&covered)));
        Ok(())
    }

    fn look_ahead(
        &mut self,
        lanes: &mut BTreeMap<Partition, Lane>,
        limit: usize,
        until: Instant,
    ) -> Result<()> {
        let mut scan = Scan::open(self.console.kafka(), GROUP, self.window.clone(), Mix::Even)?;
        let (mut past, mut held) = (BTreeMap::<Partition, u32>::new(), 0);
        while !scan.is_done() && Instant::now() < patience(until, self.progress.scanned == 0) {
            let mut done = Vec::new();
            let step = scan.step(|message| {
                let (partition, time) = (message.record.partition, message.record.timestamp);
                let (lane, past) = (
                    lanes.get_mut(&partition).expect("it was asked for"),
                    past.entry(partition).or_default(),
                );
                if is_full(lane, limit, held) || *past >= PAST_THE_END_MAX {
                    done.push(partition);
                    return Visit::Later;
                }
                *past = if self.selection.span.until.is_some_and(|until| time >= Some(until)) {
                    *past + 1
                } else {
                    0
                };
                if self.consider(message) {
                    let record = view(message, self.cut);
                    held += size(&record);
                    lane.found.push_back((time, record));
                }
                Visit::Done
            })?;
            done.into_iter().for_each(|partition| scan.abandon(partition));
            if step == Step::Idle {
                std::thread::sleep(Duration::from_millis(1));
            }
        }
        for (lane, left) in lanes.values_mut().zip(scan.left().partitions.into_values()) {
            lane.seen.end = left.start;
        }
        Ok(())
    }

    /// Kafka reads forwards only, so this takes ever longer stretches before those that it has seen.
    fn look_back(
        &mut self,
        lanes: &mut BTreeMap<Partition, Lane>,
        limit: usize,
        until: Instant,
    ) -> Result<()> {
        // Room for a marker after each record, so that a transactional topic needs no second round.
        let (mut width, mut held) = (2 * limit as i64 + 2, 0);
        loop {
            let stretch = |(&partition, lane): (&Partition, &Lane)| {
                let first = self.window.partitions[&partition].start;
                let stretch = Offset(lane.seen.start.0.saturating_sub(width)).max(first)..lane.seen.start;
                (!is_full(lane, limit, held) && !stretch.is_empty()).then_some((partition, stretch))
            };
            let round =
                Range { partitions: lanes.iter().filter_map(stretch).collect(), ..self.window.clone() };
            if round.partitions.is_empty() || Instant::now() >= until {
                return Ok(());
            }
            let lane = |(&partition, stretch): (&Partition, &std::ops::Range<Offset>)| {
                (partition, Lane { found: VecDeque::new(), seen: stretch.clone() })
            };
            let mut earlier: BTreeMap<_, _> = round.partitions.iter().map(lane).collect();
            let is_first = lanes.values().all(|lane| lane.seen.is_empty());
            let mut scan = Scan::open(self.console.kafka(), GROUP, round, Mix::Even)?;
            scan.run(
                |_| Instant::now() < patience(until, is_first),
                |message| {
                    if self.consider(message) {
                        let (lane, record) = (
                            earlier.get_mut(&message.record.partition).expect("it was asked for"),
                            view(message, self.cut),
                        );
                        if is_full(lane, limit, held)
                            && let Some((_, oldest)) = lane.found.pop_front()
                        {
                            (lane.seen.start, held) = (Offset(oldest.offset).next(), held - size(&oldest));
                        }
                        held += size(&record);
                        lane.found.push_back((message.record.timestamp, record));
                    }
                },
            )?;
            // A stretch that was not read to its end does not join up with what comes after it.
            for ((partition, mut earlier), _) in earlier
                .into_iter()
                .zip(scan.left().partitions.into_values())
                .filter(|(_, left)| left.is_empty())
            {
                let lane = lanes.get_mut(&partition).expect("it was asked for");
                earlier.found.append(&mut lane.found);
                (lane.found, lane.seen.start) = (earlier.found, earlier.seen.start);
            }
            width = width.saturating_mul(WIDEN_BY);
        }
    }
}

/// A page that has got nowhere would be followed by the same again, so it waits longer.
fn patience(until: Instant, is_nowhere: bool) -> Instant {
    if is_nowhere { until + 10 * LOOK_WITHIN } else { until }
}

fn is_full(lane: &Lane, limit: usize, held: usize) -> bool {
    lane.found.len() >= if held < HELD_BYTES_MAX { limit } else { 1 }
}

fn size(record: &RecordView) -> usize {
    let headers = record.headers.iter().flat_map(|header| [Some(&header.name), header.value.as_ref()]);
    let parts = [record.key.as_ref(), record.value.as_ref()].into_iter().chain(headers).flatten();
    200 + parts.map(|(Shown::Text(text) | Shown::Binary { base64: text })| 32 + text.len()).sum::<usize>()
}
