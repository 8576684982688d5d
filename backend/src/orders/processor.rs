//! Records each order from the topic in `processed_order`. Replays feed the same code.

use std::time::{Duration, Instant};

use anyhow::Result;
use weir_shared::orders::Throttle;

use super::{Orders, order};
use crate::kafka::{Event, Message};
use crate::record::{Record, Time};
use crate::source::{Cursor, Session};
use crate::store::orders::{self, Delivery};

use crate::store::{Tx, sources};
use crate::work::{Context, Pace};

pub const BATCH_MAX: usize = 4096;
const WAIT: Duration = Duration::from_millis(100);
/// After a batch that was not full, a pause lets the next one gather, and so spares the disk a commit per order.
const GATHER: Duration = Duration::from_millis(50);

/// Records that have been read and are yet to be recorded.
#[derive(Default)]
pub struct Intake {
    deliveries: Vec<Delivery>,
    pub unreadable: u64,
}

impl Intake {
    pub fn push(&mut self, Record { partition, offset, value, .. }: Record<'_>) {
        match order::parse(value) {
            Ok(order) => self.deliveries.push(Delivery { order, partition, offset }),
            Err(_) => self.unreadable += 1,
        }
    }

    pub fn records(&self) -> usize {
        self.deliveries.len() + self.unreadable as usize
    }

    /// Returns how many orders were new. Whoever records an order first is named in its row for good.
    pub fn process(&self, tx: &Tx<'_>, by: &str) -> Result<u64> {
        orders::record(tx, &self.deliveries, by)
    }

    /// Takes out up to `most` orders as if they had been mislaid, and returns how many.
    fn lose(&mut self, tx: &Tx<'_>, most: u64) -> Result<u64> {
        let (mut lost, mut passed) = (0, 0);
        while lost < most && passed < self.deliveries.len() {
            lost += u64::from(orders::lose(tx, self.deliveries[passed].order.id)?);
            passed += 1;
        }
        self.deliveries.drain(..passed);
        Ok(lost)
    }
}

impl Orders {
    pub(super) fn process(&self, context: &Context, session: &mut Session<'_>) -> Result<()> {
        let mut cursor = Cursor::new(&session.lanes);
        let mut pace = Pace::new(Instant::now());
        // Waiting for the rate happens in short pauses within this loop, which is also what keeps up the membership.
        while session.goes_on()? {
            let Throttle { running, rate } = context.store.read(orders::controls)?.processor;
            let allowed = pace.allowance(rate, Instant::now(), BATCH_MAX);
            if !running || allowed == 0 {
                context.sleep(GATHER);
                continue;
            }
            let (mut intake, mut events) = (Intake::default(), 0);
            for event in session.reader.read(allowed, WAIT).events() {
                events += 1;
                match event? {
                    Event::Record(Message { record, .. }) => {
                        cursor.reach(record.partition, record.offset.next());
                        intake.push(record);
                    }
                    Event::End(partition, offset) => cursor.reach(partition, offset),
                }
            }
            pace.spend(intake.records());
            if !cursor.has_moved() {
                continue;
            }

            let advances = cursor.take();
            context.store.write(|tx| {
                sources::advance(tx, &self.source.group, &advances, Time::now())?;
                let lost = intake.lose(tx, orders::controls(tx)?.losing)?;
                if lost > 0 {
                    orders::steer(tx, |controls| controls.losing -= lost)?;
                }
                intake.process(tx, &self.source.group)?;
                orders::add_unreadable(tx, intake.unreadable)
            })?;
            session.saved(&advances);
            if events < allowed && session.reader.behind(cursor.positions()) < BATCH_MAX as u64 {
                context.sleep(GATHER);
            }
        }
        Ok(())
    }
}
