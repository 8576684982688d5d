//! Records on their way to a client. They count as delivered only once the last of their reply has been sent.

use std::collections::BTreeMap;
use std::sync::mpsc::{Receiver, Sender, TryRecvError, channel};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use crate::kafka::Place;
use crate::record::Offset;

/// A client that takes a reply more slowly than this gets its records again.
const TAKEN_WITHIN: Duration = Duration::from_secs(120);

/// What a reply has of one partition.
#[derive(Clone, Copy)]
pub struct Stretch {
    pub next: Offset,
    pub records: u64,
    pub bytes: u64,
}

impl Stretch {
    #[inline]
    pub fn extend(&mut self, later: Self) {
        *self =
            Self { next: later.next, records: self.records + later.records, bytes: self.bytes + later.bytes };
    }
}

pub type Stretches = BTreeMap<Place, Stretch>;

pub struct Delivery {
    pub stretches: Stretches,
    signed: Receiver<()>,
    since: Instant,
}

/// Goes with a reply. If it is dropped unsigned, the records are read again.
pub struct Receipt {
    sign: Option<Sender<()>>,
    instance: Thread,
}

pub enum Fate {
    OnItsWay,
    Delivered,
    Lost,
}

impl Delivery {
    /// On the instance's thread.
    pub fn begin(stretches: Stretches) -> (Self, Receipt) {
        let (sign, signed) = channel();
        (
            Self { stretches, signed, since: Instant::now() },
            Receipt { sign: Some(sign), instance: thread::current() },
        )
    }

    pub fn fate(&self) -> Fate {
        match self.signed.try_recv() {
            Ok(()) => Fate::Delivered,
            Err(TryRecvError::Empty) if self.since.elapsed() < TAKEN_WITHIN => Fate::OnItsWay,
            Err(_) => Fate::Lost,
        }
    }
}

impl Receipt {
    pub fn sign(self) {
        self.sign.iter().for_each(|sign| _ = sign.send(()));
    }
}

impl Drop for Receipt {
    fn drop(&mut self) {
        self.sign = None;
        self.instance.unpark();
    }
}
