//! The order scenario's tables, and the counts that say where every order stands.

mod setup;

use std::collections::BTreeSet;

use anyhow::Result;
use serde::{Deserialize, Serialize};
pub use setup::set_up;
use weir_shared::orders::Throttle;

use super::Tx;
use super::sql::{Conflict, Insert, Json, LookUp, Readable};
use crate::record::{Decimal, Offset, Partition, Time};

const ORDER_COLUMNS: &str = "prod_code, pay_amt, discount, total_amt, cust_id, order_time, pay_time";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct OrderId(pub i64);

/// What is optional here may be left out by other producers; the generator fills in all of it.
#[derive(Clone, Debug, PartialEq)]
pub struct Order {
    pub id: OrderId,
    pub product: Option<String>,
    pub pay: Option<Decimal>,
    pub discount: Option<Decimal>,
    pub total: Decimal,
    pub customer: i64,
    pub ordered_at: Time,
    pub paid_at: Option<Time>,
}

/// An order, and where in the topic it was read.
pub struct Delivery {
    pub order: Order,
    pub partition: Partition,
    pub offset: Offset,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OrderCounts {
    /// Placed here, and from other producers as far as the processor has seen them.
    pub known: u64,
    pub processed: u64,
    pub missing: u64,
    pub unreadable: u64,
}

/// Kept here, so that any instance can steer the one that runs the scenario.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Controls {
    pub generator: Throttle,
    pub processor: Throttle,
    /// How many of its next orders the processor is to skip.
    pub losing: u64,
    /// The `rate` that they were last set from.
    pub configured_rate: u32,
}

pub fn controls(tx: &Tx<'_>) -> Result<Controls> {
    tx.one("SELECT controls FROM weir_order_count", (), |row| row.get(0).map(|Json(controls)| controls))
}

pub fn steer(tx: &Tx<'_>, change: impl FnOnce(&mut Controls)) -> Result<()> {
    let mut controls = controls(tx)?;
    change(&mut controls);
    tx.execute("UPDATE weir_order_count SET controls = ?", [Json(controls)]).map(drop)
}

pub fn counts(tx: &Tx<'_>) -> Result<OrderCounts> {
    let sql = "SELECT placed + from_outside, processed, (SELECT count(*) FROM missing_order), unreadable
               FROM weir_order_count";
    let (known, processed, missing, unreadable) = tx.one(sql, (), |row| row.all())?;
    Ok(OrderCounts { known, processed, missing, unreadable })
}

/// Ids come from a counter row and count up from 1 without gaps, so they commit in order.
pub fn last_placed(tx: &Tx<'_>) -> Result<OrderId> {
    tx.one("SELECT placed FROM weir_order_count", (), |row| row.get(0))
}

/// Gives each order the next id, and inserts it.
pub fn place(tx: &Tx<'_>, orders: &mut [Order]) -> Result<()> {
    let before = last_placed(tx)?;
    orders.iter_mut().zip(before.0 + 1..).for_each(|(order, id)| order.id = OrderId(id));
    let rows =
        orders.iter().map(|Order { id, product, pay, discount, total, customer, ordered_at, paid_at }| {
            (id, product, pay, discount, total, customer, Readable(*ordered_at), paid_at.map(Readable))
        });
    tx.insert(
        Insert { table: r#""order""#, key: "order_id", rest: ORDER_COLUMNS, conflict: Conflict::Fail },
        rows,
    )?;
    give_out(tx, before, OrderId(before.0 + orders.len() as i64))
}

/// Takes the ids after `before`, up to `last`, for given out.
pub fn give_out(tx: &Tx<'_>, before: OrderId, last: OrderId) -> Result<()> {
    // An id that another producer used first is one order, not two.
    let sql = "UPDATE weir_order_count SET placed = ?2, from_outside = from_outside
                   - (SELECT count(*) FROM processed_order WHERE order_id > ?1 AND order_id <= ?2)
                   - (SELECT count(*) FROM missing_order WHERE order_id > ?1 AND order_id <= ?2)";
    tx.execute(sql, (before, last)).map(drop)
}

pub fn placed_after(tx: &Tx<'_>, id: OrderId, most: usize) -> Result<Vec<Order>> {
    let amounts = ["pay_amt", "discount", "total_amt"].map(|amount| tx.dialect().as_text(amount)).join(", ");
    let sql = format!(
        r#"SELECT order_id, prod_code, {amounts}, cust_id, order_time, pay_time FROM "order" WHERE order_id > ?
           ORDER BY order_id LIMIT ?"#
    );
    tx.all(&sql, (id, most), |row| {
        let (id, product, pay, discount, total, customer, Readable(ordered_at), Readable(paid_at)) =
            row.all()?;
        Ok(Order { id, product, pay, discount, total, customer, ordered_at, paid_at: Some(paid_at) })
    })
}

pub fn history_next(tx: &Tx<'_>) -> Result<Option<Time>> {
    tx.one("SELECT history_next FROM weir_order_count", (), |row| row.get(0))
}

pub fn set_history_next(tx: &Tx<'_>, next: Option<Time>) -> Result<()> {
    tx.execute("UPDATE weir_order_count SET history_next = ?", [next]).map(drop)
}

/// Records each order that is not recorded yet, and returns how many those were.
pub fn record(tx: &Tx<'_>, deliveries: &[Delivery], by: &str) -> Result<u64> {
    let ours = OrderId(1)..=last_placed(tx)?;
    let mut unrecorded: BTreeSet<_> = deliveries.iter().map(|delivery| delivery.order.id).collect();
    among(tx, "processed_order", &unrecorded)?.iter().for_each(|id| _ = unrecorded.remove(id));
    let any_missing =
        tx.one("SELECT min(order_id) FROM missing_order", (), |row| row.get::<Option<OrderId>>(0))?.is_some();
    let were_missing =
        if any_missing { among(tx, "missing_order", &unrecorded)? } else { BTreeSet::default() };
    for id in &were_missing {
        tx.execute("DELETE FROM missing_order WHERE order_id = ?", [id])?;
    }
    let recorded = unrecorded.len() as u64;
    let from_outside = unrecorded.difference(&were_missing).filter(|id| !ours.contains(id)).count() as u64;

    // Of an order that is delivered twice, the first counts.
    let firsts = deliveries.iter().filter(|delivery| unrecorded.remove(&delivery.order.id));
    let rows = firsts.map(|Delivery { order, partition, offset }| {
        let Order { id, product, pay, discount, total, customer, .. } = order;
        let (ordered_at, paid_at) = (Readable(order.ordered_at), order.paid_at.map(Readable));
        (id, product, pay, discount, total, customer, ordered_at, paid_at, partition, offset, by)
    });
    let rest = &format!("{ORDER_COLUMNS}, kafka_partition, kafka_offset, processed_by");
    tx.insert(Insert { table: "processed_order", key: "order_id", rest, conflict: Conflict::Fail }, rows)?;
    count(tx, recorded, from_outside, 0)?;
    Ok(recorded)
}

/// Those of the ids that the table has. In order, each look-up finds the pages of the last at hand.
fn among(tx: &Tx<'_>, table: &str, ids: &BTreeSet<OrderId>) -> Result<BTreeSet<OrderId>> {
    let (look_up, mut found) = (LookUp { table, key: "order_id", columns: "order_id" }, BTreeSet::default());
    tx.look_up(look_up, ids.iter().map(|id| [id]), |row| row.get(0).map(|id| _ = found.insert(id)))?;
    Ok(found)
}

/// Goes past an order without recording it. Returns false if it is recorded or missing already.
pub fn lose(tx: &Tx<'_>, id: OrderId) -> Result<bool> {
    let sql = "SELECT (SELECT count(*) FROM processed_order WHERE order_id = ?1) + (SELECT count(*) FROM missing_order WHERE order_id = ?1)";
    let lost = !tx.one(sql, [id], |row| row.get::<bool>(0))?;
    if lost {
        tx.execute("INSERT INTO missing_order VALUES (?)", [id])?;
    }
    count(tx, 0, (lost && !(OrderId(1)..=last_placed(tx)?).contains(&id)).into(), 0)?;
    Ok(lost)
}

pub fn add_unreadable(tx: &Tx<'_>, records: u64) -> Result<()> {
    count(tx, 0, 0, records)
}

fn count(tx: &Tx<'_>, processed: u64, from_outside: u64, unreadable: u64) -> Result<()> {
    let sql = "UPDATE weir_order_count
               SET processed = processed + ?, from_outside = from_outside + ?, unreadable = unreadable + ?";
    if processed + from_outside + unreadable > 0 {
        tx.execute(sql, (processed, from_outside, unreadable))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::TestRunner;
    use weir_harness::Database;

    use super::*;
    use crate::store::Store;

    fn order(id: i64) -> Order {
        let (money, time) = (Decimal::from_cents(100), Time(0));
        let (product, pay, discount) = (Some("1".into()), Some(money), Some(money));
        Order {
            id: OrderId(id),
            product,
            pay,
            discount,
            total: money,
            customer: 1,
            ordered_at: time,
            paid_at: Some(time),
        }
    }

    fn the_counts_equal_the_sets_they_stand_for(store: &Store, database: &Database) {
        let throttle = Throttle { running: true, rate: None };
        let controls = Controls { generator: throttle, processor: throttle, losing: 0, configured_rate: 0 };
        database.sql(r#"CREATE TABLE "order" (theirs INTEGER)"#);
        assert!(set_up(store, controls).unwrap_err().to_string().contains("someone else's"));
        database.sql(r#"DROP TABLE "order""#);
        set_up(store, controls).unwrap();

        let steps = prop::collection::vec((0..4, -2..20i64), 0..80);
        let outcome = TestRunner::new(crate::record::seeded(15)).run(&steps, |steps| {
            let reset = "UPDATE weir_order_count SET placed = 0, processed = 0, from_outside = 0";
            for sql in
                [r#"DELETE FROM "order""#, "DELETE FROM processed_order", "DELETE FROM missing_order", reset]
            {
                store.write(|tx| tx.execute(sql, ())).unwrap();
            }
            let (mut placed, mut processed, mut passed) = (0, BTreeSet::new(), BTreeSet::new());
            for (step, id) in steps {
                store
                    .write(|tx| {
                        match step {
                            0 => {
                                place(tx, &mut [order(0)])?;
                                placed += 1;
                            }
                            1 => {
                                let twice = [0, 1].map(|offset| Delivery {
                                    order: order(id),
                                    partition: Partition(0),
                                    offset: Offset(offset),
                                });
                                assert_eq!(record(tx, &twice, "test")?, u64::from(!processed.contains(&id)));
                                processed.insert(id);
                                passed.insert(id);
                            }
                            2 => {
                                lose(tx, OrderId(id))?;
                                passed.insert(id);
                            }
                            _ => {
                                tx.execute("DELETE FROM processed_order WHERE order_id = ?", [id])?;
                                processed.remove(&id);
                            }
                        }
                        Ok(())
                    })
                    .unwrap();
                let expected = OrderCounts {
                    known: passed.iter().copied().chain(1..=placed).collect::<BTreeSet<_>>().len() as u64,
                    processed: processed.len() as u64,
                    missing: passed.difference(&processed).count() as u64,
                    unreadable: 0,
                };
                prop_assert_eq!(store.read(counts).unwrap(), expected);
            }
            Ok(())
        });
        outcome.unwrap();
    }

    crate::store::tests::on_each_database!(the_counts_equal_the_sets_they_stand_for);
}
