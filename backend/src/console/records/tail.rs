//! Following a topic as it is written, at a rate that a person can read.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use weir_shared::console::Line;

use super::{GROUP, Reading, Sink};
use crate::kafka::{Event, Offsets, Range, Reader};
use crate::record::{Offset, Partition};
use crate::view::view;
use crate::work::Every;

const SHOWN_A_SECOND: f64 = 50.0;
/// A burst of this many is shown whole.
const SHOWN_AT_ONCE: f64 = 200.0;
/// Further behind than this, it jumps to the end.
const BEHIND_MAX: u64 = 500_000;
const PROGRESS_EVERY: Duration = Duration::from_millis(250);
const TOPIC_CHECKED_EVERY: Duration = Duration::from_secs(5);

impl Reading<'_> {
    pub(super) fn tail(mut self, sink: &mut impl Sink) -> Result<()> {
        let (kafka, name) = (self.console.kafka(), self.range.topic.clone());
        let mut known = kafka.topic(&name)?.partition_count;
        let is_whole = self.range.partitions.len() == known as usize;
        let mut next: Offsets =
            self.range.partitions.iter().map(|(&partition, held)| (partition, held.end)).collect();
        let (mut credit, mut credited_at, mut left_out) = (SHOWN_AT_ONCE, Instant::now(), 0);
        let (mut progress, mut check) = (Every::new(PROGRESS_EVERY), Every::new(TOPIC_CHECKED_EVERY));
        let mut look = Every::new(Duration::from_secs(1));
        self.progress.offsets_total = 0;
        loop {
            let mut reader = Reader::open(kafka, GROUP, &name, &Vec::from_iter(next.clone()))?;
            loop {
                ensure!(!self.console.context.stopping(), "Weir is stopping");
                self.progress.left_out = Some(left_out);
                if progress.due() && !sink.send(Line::Progress(self.progress.clone())) {
                    return Ok(());
                }
                credit = (credit
                    + SHOWN_A_SECOND
                        * std::mem::replace(&mut credited_at, Instant::now()).elapsed().as_secs_f64())
                .min(SHOWN_AT_ONCE);
                for event in reader.read(1024, Duration::from_millis(50)).events() {
                    let Event::Record(message) = event? else { continue };
                    next.insert(message.record.partition, message.record.offset.next());
                    if self.consider(&message) {
                        self.progress.matched += 1;
                        if credit < 1.0 {
                            left_out += 1;
                        } else if sink.send(Line::Record(view(&message, self.cut))) {
                            credit -= 1.0;
                        } else {
                            return Ok(());
                        }
                    }
                }
                if look.due() && reader.behind(next.clone().into_iter()) > BEHIND_MAX {
                    let range = Range {
                        partitions: next.iter().map(|(&partition, &at)| (partition, at..at)).collect(),
                        ..self.range.clone()
                    };
                    // What an open transaction hides is no reason to jump.
                    let ends = self.console.stable_ends(&range)?;
                    let behind: u64 = ends.iter().map(|(partition, end)| next[partition].until(*end)).sum();
                    if behind > BEHIND_MAX {
                        next.extend(ends);
                        left_out += behind;
                        break;
                    }
                }
                if check.due() {
                    let topic = kafka.topic(&name)?;
                    ensure!(
                        topic.id == self.range.topic_id,
                        "the topic {name} was deleted and created again"
                    );
                    if is_whole && topic.partition_count > known {
                        next.extend(
                            (known..topic.partition_count).map(|number| (Partition(number), Offset(0))),
                        );
                        known = topic.partition_count;
                        break;
                    }
                }
            }
        }
    }
}
