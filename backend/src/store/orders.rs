//! The order scenario's tables, and the counts that say where every order stands.

use anyhow::Result;

use super::Tx;
use super::values::Readable;
use crate::record::{Decimal, Offset, Partition, Time};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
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

pub fn counts(tx: &Tx<'_>) -> Result<OrderCounts> {
    let sql = "SELECT placed + from_outside, processed, (SELECT count(*) FROM missing_order), unreadable
               FROM weir_order_count";
    let (known, processed, missing, unreadable) = tx.one(sql, [], |row| row.try_into())?;
    Ok(OrderCounts { known, processed, missing, unreadable })
}

/// Ids come from a counter row and count up from 1 without gaps, so they commit in order.
pub fn last_placed(tx: &Tx<'_>) -> Result<OrderId> {
    tx.one("SELECT placed FROM weir_order_count", [], |row| row.get(0))
}

/// Gives each order the next id, and inserts it.
pub fn place(tx: &Tx<'_>, orders: &mut [Order]) -> Result<()> {
    let before = last_placed(tx)?;
    let mut insert = tx.0.prepare_cached(r#"INSERT INTO "order" VALUES (?, ?, ?, ?, ?, ?, ?, ?)"#)?;
    for (order, id) in orders.iter_mut().zip(before.0 + 1..) {
        order.id = OrderId(id);
        let Order { id, product, pay, discount, total, customer, ordered_at, paid_at } = &*order;
        insert.execute((
            id,
            product,
            pay,
            discount,
            total,
            customer,
            Readable(*ordered_at),
            paid_at.map(Readable),
        ))?;
    }
    // An id that another producer used first is one order, not two.
    let sql = "UPDATE weir_order_count SET placed = ?2, from_outside = from_outside
                   - (SELECT count(*) FROM processed_order WHERE order_id > ?1 AND order_id <= ?2)
                   - (SELECT count(*) FROM missing_order WHERE order_id > ?1 AND order_id <= ?2)";
    tx.execute(sql, (before, before.0 + orders.len() as i64)).map(drop)
}

pub fn placed_after(tx: &Tx<'_>, id: OrderId, most: usize) -> Result<Vec<Order>> {
    tx.all(r#"SELECT * FROM "order" WHERE order_id > ? ORDER BY order_id LIMIT ?"#, (id, most), |row| {
        let (id, product, pay, discount, total, customer, Readable(ordered_at), Readable(paid_at)) =
            row.try_into()?;
        Ok(Order { id, product, pay, discount, total, customer, ordered_at, paid_at: Some(paid_at) })
    })
}

pub fn history_next(tx: &Tx<'_>) -> Result<Option<Time>> {
    tx.one("SELECT history_next FROM weir_order_count", [], |row| row.get(0))
}

pub fn set_history_next(tx: &Tx<'_>, next: Option<Time>) -> Result<()> {
    tx.execute("UPDATE weir_order_count SET history_next = ?", [next]).map(drop)
}

/// Records each order that is not recorded yet, and returns how many those were.
pub fn record(tx: &Tx<'_>, deliveries: &[Delivery], by: &str) -> Result<u64> {
    let ours = OrderId(1)..=last_placed(tx)?;
    let any_missing: bool = tx.one("SELECT EXISTS (SELECT 1 FROM missing_order)", [], |row| row.get(0))?;
    let sql = "INSERT INTO processed_order VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING";
    let mut insert = tx.0.prepare_cached(sql)?;
    let (mut recorded, mut from_outside) = (0, 0);
    for Delivery { order, partition, offset } in deliveries {
        let Order { id, product, pay, discount, total, customer, .. } = order;
        let (ordered_at, paid_at) = (Readable(order.ordered_at), order.paid_at.map(Readable));
        if insert.execute((
            id, product, pay, discount, total, customer, ordered_at, paid_at, partition, offset, by,
        ))? == 0
        {
            continue;
        }
        recorded += 1;
        let was_missing =
            any_missing && tx.execute("DELETE FROM missing_order WHERE order_id = ?", [id])? == 1;
        from_outside += u64::from(!was_missing && !ours.contains(id));
    }
    count(tx, recorded, from_outside, 0)?;
    Ok(recorded)
}

/// Goes past an order without recording it. Returns false if it is recorded or missing already.
pub fn lose(tx: &Tx<'_>, id: OrderId) -> Result<bool> {
    let sql = "INSERT INTO missing_order SELECT ?1 WHERE NOT EXISTS (SELECT 1 FROM processed_order WHERE order_id = ?1)
               ON CONFLICT DO NOTHING";
    let lost = tx.execute(sql, [id])? == 1;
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
    use std::collections::BTreeSet;

    use proptest::prelude::*;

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

    proptest! {
        #![proptest_config(crate::record::seeded(50))]

        #[test]
        fn the_counts_equal_the_sets_they_stand_for(steps in prop::collection::vec((0..4, -2..20i64), 0..80)) {
            let (store, _folder) = Store::scratch();
            let (mut placed, mut processed, mut passed) = (0, BTreeSet::new(), BTreeSet::new());
            for (step, id) in steps {
                store.write(|tx| {
                    match step {
                        0 => {
                            place(tx, &mut [order(0)])?;
                            placed += 1;
                        }
                        1 => {
                            record(tx, &[Delivery { order: order(id), partition: Partition(0), offset: Offset(0) }], "test")?;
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
                }).unwrap();
                let expected = OrderCounts {
                    known: passed.iter().copied().chain(1..=placed).collect::<BTreeSet<_>>().len() as u64,
                    processed: processed.len() as u64,
                    missing: passed.difference(&processed).count() as u64,
                    unreadable: 0,
                };
                prop_assert_eq!(store.read(counts).unwrap(), expected);
            }
        }
    }
}
