//! One Kafka producer, its buffer, and the task that gathers requests into batches.
//!
//! A record that finds nothing in flight is sent at once. One that does waits until that is acknowledged, or for the
//! linger at most, and then goes with all that came meanwhile. So a lone request never lingers and many share a batch.
//!
//! This is a task and not a thread: no call in it blocks, and two more thread switches would show in every request.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use slab::Slab;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore, mpsc, oneshot};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::TaskTracker;

use super::controls::Sending;
use super::destination::Destination;
use super::{Draft, RECORDS_MAX};
use crate::gateway::meter::Meter;
use crate::gateway::{Error, Result};
use crate::kafka::{Kafka, Producer, Refresher, Report, Ticket};
use crate::record::{Offset, Partition};

/// With this much, more waiting would only leave the broker idle. The client goes on batching while it is busy.
const WORTH_SENDING_BYTES: usize = 16 << 10;

pub struct Lane {
    pub client: Refresher,
    buffer_bytes: usize,
    room: Arc<Semaphore>,
    /// Bounded by `room`, of which each parcel holds a share. `None` ends the task once all is acknowledged.
    parcels: mpsc::UnboundedSender<Option<Parcel>>,
}

/// One request's records for one topic, each with its partition.
struct Parcel {
    drafts: Vec<Draft>,
    reports: Vec<Report>,
    sizes: Vec<usize>,
    unreported: usize,
    destination: Arc<Destination>,
    taken_at: Instant,
    share: OwnedSemaphorePermit,
    /// `None` if the sender does not wait.
    reply: Option<oneshot::Sender<Vec<Report>>>,
}

impl Lane {
    /// This blocks.
    pub fn open(kafka: &Kafka, sending: Sending, meter: Arc<Meter>, tasks: &TaskTracker) -> Result<Self> {
        let (reported, (parcels, incoming)) = (Arc::new(Notify::new()), mpsc::unbounded_channel());
        let producer = Producer::open(kafka, &sending.tuning, {
            let reported = reported.clone();
            move || reported.notify_one()
        })?;
        let client = producer.refresher();
        let pump = Pump {
            producer,
            meter,
            linger: sending.linger,
            parcels: Slab::new(),
            held: Vec::new(),
            held_bytes: 0,
        };
        tasks.spawn(pump.run(incoming, reported));
        let buffer_bytes = sending.buffer_bytes;
        Ok(Self { client, buffer_bytes, room: Semaphore::new(buffer_bytes).into(), parcels })
    }

    /// Returns once the records are in the buffer. If `reply` is given, it gets a report on each.
    pub async fn take(
        &self,
        destination: Arc<Destination>,
        drafts: Vec<Draft>,
        block: Duration,
        reply: Option<oneshot::Sender<Vec<Report>>>,
    ) -> Result<()> {
        let bytes: usize = drafts.iter().map(Draft::weight).sum();
        // A request that is larger than the buffer has it to itself.
        let share = self.room.clone().acquire_many_owned(bytes.min(self.buffer_bytes) as u32);
        let full = |_| {
            Error::Busy(format!(
                "the producer's buffer has had no room for {block:?}; Kafka is down or too slow"
            ))
        };
        let stopping = || Error::Busy("Weir is stopping".into());
        let parcel = Parcel {
            share: timeout(block, share).await.map_err(full)?.map_err(|_| stopping())?,
            reports: vec![Ok((Partition(-1), Offset(-1))); drafts.len()],
            sizes: drafts.iter().map(Draft::bytes).collect(),
            unreported: drafts.len(),
            taken_at: Instant::now(),
            drafts,
            destination,
            reply,
        };
        self.parcels.send(Some(parcel)).map_err(|_| stopping())
    }

    /// It takes no more, and its task ends when what it has taken is settled.
    pub fn close(&self) {
        let _ = self.parcels.send(None);
    }
}

struct Pump {
    producer: Producer,
    meter: Arc<Meter>,
    linger: Duration,
    /// Held or in flight.
    parcels: Slab<Parcel>,
    /// Oldest first.
    held: Vec<usize>,
    held_bytes: usize,
}

impl Pump {
    async fn run(mut self, mut incoming: mpsc::UnboundedReceiver<Option<Parcel>>, reported: Arc<Notify>) {
        let (mut arrivals, mut is_open) = (Vec::new(), true);
        // It is left to run out, since setting a timer costs more than a request does.
        let (mut alarm, mut is_set) = (pin!(sleep(Duration::ZERO)), false);
        // What the client said before the bell was hung has rung nothing.
        reported.notify_one();
        while is_open || !self.parcels.is_empty() {
            tokio::select! {
                count = incoming.recv_many(&mut arrivals, usize::MAX), if is_open => is_open = count > 0,
                () = reported.notified() => {
                    self.producer.collect().into_iter().for_each(|(ticket, report)| self.settle(ticket, report));
                }
                () = &mut alarm, if is_set => is_set = false,
            }
            for arrival in arrivals.drain(..) {
                arrival.map_or_else(|| incoming.close(), |parcel| self.hold(parcel));
            }
            let Some(&oldest) = self.held.first() else { continue };
            let (due, nothing_is_in_flight) =
                (self.parcels[oldest].taken_at + self.linger, self.held.len() == self.parcels.len());
            if nothing_is_in_flight || self.held_bytes >= WORTH_SENDING_BYTES || due <= Instant::now() {
                self.release();
            } else if !std::mem::replace(&mut is_set, true) {
                alarm.as_mut().reset(due);
            }
        }
        tokio::task::spawn_blocking(move || drop(self));
    }

    fn hold(&mut self, parcel: Parcel) {
        self.meter.buffered_bytes.inc_by(parcel.share.num_permits() as i64);
        self.held_bytes += parcel.sizes.iter().sum::<usize>();
        self.held.push(self.parcels.insert(parcel));
    }

    fn release(&mut self) {
        let mut order = Vec::with_capacity(self.held.iter().map(|&key| self.parcels[key].drafts.len()).sum());
        for key in self.held.drain(..) {
            let drafts = self.parcels[key].drafts.iter().enumerate();
            order.extend(drafts.map(|(index, draft)| (draft.partition, Ticket(key * RECORDS_MAX + index))));
        }
        self.held_bytes = 0;
        // The client starts to send while it is still being given records, a request for each partition that has any.
        // The sort is stable, so each partition keeps its order.
        order.sort_by_key(|(partition, _)| *partition);
        for (_, ticket) in order {
            let Parcel { drafts, destination, .. } = &mut self.parcels[ticket.0 / RECORDS_MAX];
            let mut draft = std::mem::take(&mut drafts[ticket.0 % RECORDS_MAX]);
            if let Err(error) = self.producer.send(draft.outgoing(&destination.topic), ticket) {
                self.settle(ticket, Err(error));
            }
        }
    }

    fn settle(&mut self, Ticket(ticket): Ticket, report: Report) {
        let (key, index) = (ticket / RECORDS_MAX, ticket % RECORDS_MAX);
        let parcel = &mut self.parcels[key];
        parcel.reports[index] = report;
        parcel.unreported -= 1;
        if parcel.unreported == 0 {
            self.parcels.remove(key).finish(&self.meter);
        }
    }
}

impl Parcel {
    fn finish(self, meter: &Meter) {
        let Destination { topic, log, meter: counts, .. } = &*self.destination;
        let written = || {
            self.reports
                .iter()
                .zip(&self.sizes)
                .filter_map(|(report, size)| Some((report.as_ref().ok()?, size)))
        };
        counts.written.inc_by(written().count() as u64);
        counts.bytes_written.inc_by(written().map(|(_, &size)| size as u64).sum());
        meter.buffered_bytes.dec_by(self.share.num_permits() as i64);
        meter.acknowledged_after.observe(self.taken_at.elapsed().as_secs_f64());
        if *log {
            written().for_each(|((partition, offset), bytes)| {
                tracing::info!("wrote {bytes} bytes to {topic}/{partition} at offset {offset}")
            });
        }
        let causes: Vec<_> =
            self.reports.iter().filter_map(|report| report.as_ref().err().map(ToString::to_string)).collect();
        for run in causes.chunk_by(|a, b| a == b) {
            let is_untold = self.reply.is_none();
            if meter.fail(topic, run.len() as u64, run[0].clone(), is_untold) && is_untold {
                tracing::warn!("records for {topic} that were answered with 202 have failed: {}", run[0]);
            }
        }
        if let Some(reply) = self.reply {
            let _ = reply.send(self.reports);
        }
    }
}
