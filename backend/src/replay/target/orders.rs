//! The order processor's own code, in the transaction that saves the job's progress.

use anyhow::Result;

use super::{Answer, Sent, Sink};
use crate::kafka::Message;
use crate::orders::processor::{BATCH_MAX, Intake};
use crate::store::Tx;
use crate::store::replays::progress;

pub struct Orders {
    id: String,
    intake: Intake,
}

impl Orders {
    pub fn new(id: &str) -> Self {
        Self { id: id.into(), intake: Intake::default() }
    }
}

impl Sink for Orders {
    fn send(&mut self, message: &Message<'_>) -> Result<Sent> {
        self.intake.push(message.record);
        Ok(Sent::Answered(Answer::Taken))
    }

    fn is_full(&self) -> bool {
        self.intake.records() >= BATCH_MAX
    }

    fn write(&mut self, tx: &Tx<'_>) -> Result<()> {
        let intake = std::mem::take(&mut self.intake);
        progress::add_orders(tx, &self.id, intake.process(tx, &self.id)?, intake.unreadable)
    }
}
