//! Reading a backlog's partitions side by side, in the order of their timestamps.
//!
//! With one queue for all, librdkafka begins again at the first partition whenever that queue has been full. A reader
//! that is slower than its broker would so get one partition after the other, each from end to end.

use std::sync::mpsc::{Receiver, sync_channel};
use std::time::{Duration, Instant};

use super::ffi::consume::Queue;

use super::{Batch, Event};
use crate::record::Time;

/// After this long the others go on without a partition, until it is heard from again.
const AWAITED_MAX: Duration = Duration::from_millis(100);

/// Timestamps may be wrong, so no partition waits for more of the others' turns than this.
const PASSED_OVER_MAX: u64 = 256;

pub(super) struct Abreast {
    strands: Vec<Strand>,
    rung: Receiver<()>,
    turn: u64,
}

struct Strand {
    queue: Queue,
    /// Of the last record that was taken.
    timestamp: Option<Time>,
    last_turn: u64,
    /// Its last event was a record, so more is on its way.
    is_expected: bool,
    awaited_since: Option<Instant>,
}

impl Abreast {
    pub fn new(queues: Vec<Queue>) -> Self {
        let (bell, rung) = sync_channel(1);
        let strand = |mut queue: Queue| {
            let bell = bell.clone();
            queue.bell.ring_with(move || _ = bell.try_send(()));
            Strand { queue, timestamp: None, last_turn: 0, is_expected: true, awaited_since: None }
        };
        Self { strands: queues.into_iter().map(strand).collect(), rung, turn: 0 }
    }

    /// From the partition that is furthest behind, among those that have something. A `patient` caller would rather get
    /// nothing than pass one whose records are on their way.
    pub fn take(&mut self, most: usize, wait: Duration, patient: bool) -> Batch {
        let until = Instant::now() + wait;
        let next = loop {
            match self.next(patient) {
                None if self.rung.recv_timeout(until.saturating_duration_since(Instant::now())).is_ok() => {}
                next => break next,
            }
        };
        let Some(strand) = next.filter(|_| most > 0).map(|next| &mut self.strands[next]) else {
            return self.strands[0].queue.take();
        };
        self.turn += 1;
        strand.last_turn = self.turn;
        strand.queue.fill(most, Duration::ZERO);
        let batch = strand.queue.take();
        (strand.is_expected, strand.awaited_since) = (false, None);
        for (event, from_end) in batch.events().rev().zip(0..) {
            if let Ok(Event::Record(message)) = event {
                (strand.timestamp, strand.is_expected) = (message.record.timestamp, from_end == 0);
                break;
            }
        }
        batch
    }

    fn next(&mut self, patient: bool) -> Option<usize> {
        self.strands.sort_by_key(|strand| (self.turn - strand.last_turn < PASSED_OVER_MAX, strand.timestamp));
        for (index, strand) in self.strands.iter_mut().enumerate() {
            if !strand.queue.is_empty() {
                return Some(index);
            }
            if patient
                && strand.is_expected
                && strand.awaited_since.get_or_insert_with(Instant::now).elapsed() < AWAITED_MAX
            {
                return None;
            }
        }
        None
    }
}
