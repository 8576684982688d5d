//! Places orders in the `order` table. The outbox takes them to Kafka from there.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use weir_shared::orders::Throttle;

use super::{DEFAULT_RATE, Orders, Outlet, order};
use crate::record::{Millis, Time};
use crate::store::Tx;
use crate::store::orders::{self, Order};
use crate::work::{Context, Pace};

const TICK: Duration = Duration::from_millis(100);
const BATCH_MAX: usize = 10_000;
/// The generator waits when this many orders have yet to reach Kafka.
const UNSENT_MAX: i64 = 100_000;
/// At full speed the generator writes about 100 MB a second, and one click must not fill the disk.
const FREE_BYTES_MIN: u64 = 1_000_000_000;
const GENTLE_RATE_MAX: u32 = 1000;
/// History is there to fill the charts. At a stress-test rate it would take longer to write than it lasted.
const HISTORY_RATE_MAX: u32 = 100;
const HISTORY_SECONDS_PER_WRITE: i64 = 100;
/// Late orders are dated this far back, which is well past a minute and its grace.
const LATE_BY_SECONDS: std::ops::Range<i64> = 120..600;

impl Orders {
    pub(super) fn generate(&self, context: &Context) -> Result<()> {
        self.fill_history(context)?;
        let mut pace = Pace::new(Instant::now());
        while self.await_room(context)? {
            self.outlet.send_if_modified(|outlet| {
                let opening = *outlet == Outlet::Filling;
                if opening {
                    *outlet = Outlet::Open;
                }
                opening
            });
            let Throttle { running, rate } = context.store.read(orders::controls)?.generator;
            let running = running && *self.outlet.borrow() == Outlet::Open;
            let count = pace.allowance(rate, Instant::now(), BATCH_MAX);
            pace.spend(count);
            if running && count > 0 {
                let has_room = rate.is_some_and(|rate| rate.get() <= GENTLE_RATE_MAX)
                    || context.store.free_bytes().is_none_or(|free| free >= FREE_BYTES_MIN);
                ensure!(has_room, "the generator waits, because less than 1 GB of disk is free");
                // Asked again within the transaction, so that no order is placed after a stop has been answered.
                context.store.write(|tx| {
                    let count = if orders::controls(tx)?.generator.running { count } else { 0 };
                    self.place_at(tx, std::iter::repeat_n(Time::now(), count))
                })?;
            }
            self.troubles.generator.clear();
            if !running || count < BATCH_MAX {
                context.sleep(TICK);
            }
        }
        Ok(())
    }

    /// On the first run, places orders second by second from `history` ago. A crash in the middle resumes there.
    fn fill_history(&self, context: &Context) -> Result<()> {
        let store = &context.store;
        let rate = self.config.rate().unwrap_or(DEFAULT_RATE).get().min(HISTORY_RATE_MAX);
        let is_first_run = store.read(orders::last_placed)?.0 == 0;
        let unfinished = store.read(orders::history_next)?;
        // After a long pause, what is older than the history asked for now is not made up for.
        let oldest = (Time::now() - self.config.history).floor(Millis::SECOND);
        let mut next = unfinished
            .map(|next| next.max(oldest))
            .or((is_first_run && self.config.history > Millis(0)).then_some(oldest));
        while let Some(from) = next
            && self.await_room(context)?
        {
            let now = Time::now().floor(Millis::SECOND);
            let to = now.min(from + Millis::seconds(HISTORY_SECONDS_PER_WRITE));
            next = (to < now).then_some(to);
            let seconds = (from.0..to.0).step_by(Millis::SECOND.0 as usize);
            store.write(|tx| {
                orders::set_history_next(tx, next)?;
                self.place_at(tx, seconds.flat_map(|second| (0..rate).map(move |_| Time(second))))
            })?;
        }
        Ok(())
    }

    /// Waits for the outbox to catch up. Returns false at the stop.
    fn await_room(&self, context: &Context) -> Result<bool> {
        let placed = context.store.read(orders::last_placed)?;
        while placed.0 - self.sent.borrow().0 >= UNSENT_MAX && !context.stopping() {
            context.sleep(TICK / 10);
        }
        Ok(!context.stopping())
    }

    /// Places orders dated now.
    pub fn place(&self, count: usize) -> Result<Vec<Order>> {
        // The time is read inside the transaction, so that order times never fall as ids rise.
        self.context.store.write(|tx| self.place_at(tx, std::iter::repeat_n(Time::now(), count)))
    }

    /// Places orders dated some minutes ago, in windows that have closed.
    pub fn place_late(&self, count: usize) -> Result<Vec<Order>> {
        let times = (0..count).map(|_| Time::now() - Millis::seconds(fastrand::i64(LATE_BY_SECONDS)));
        self.context.store.write(|tx| self.place_at(tx, times))
    }

    fn place_at(&self, tx: &Tx<'_>, times: impl Iterator<Item = Time>) -> Result<Vec<Order>> {
        // The outbox may have yet to notice, and would take these for sent.
        let sent = *self.sent.borrow();
        ensure!(orders::last_placed(tx)? >= sent, super::outbox::OUTDATED);
        let mut dice = fastrand::Rng::new();
        let mut placed: Vec<_> = times.map(|time| order::random(&mut dice, time)).collect();
        orders::place(tx, &mut placed)?;
        Ok(placed)
    }
}
