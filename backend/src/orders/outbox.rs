//! Takes placed orders from the table to the topic, exactly once.
//!
//! The cursor is committed in the same Kafka transaction as the orders that it covers, so a crash anywhere
//! between the table and the topic loses and doubles nothing.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Orders, Outlet, TOPIC, order};
use crate::kafka::{Load, Outgoing, TopicSpec};
use crate::store::Commits;
use crate::store::orders::{self, OrderId};
use crate::topics::{self, Adopt};
use crate::work::Context;

const BATCH_MAX: usize = 20_000;

/// For orders that other instances have placed.
const LOOK_EVERY: Duration = Duration::from_millis(250);

pub const OUTDATED: &str = "Kafka has orders that the database lacks, as after a restore from a backup. New orders would \
                            repeat those ids; run `weir recover`";

const SPEC: TopicSpec<'static> = TopicSpec {
    name: TOPIC,
    partition_count: order::PARTITIONS,
    // Retention goes by the records' timestamps, and would take old orders the moment they were loaded.
    config: &[("retention.ms", "-1")],
};

/// Stored in Kafka, so its fields are a format that users keep.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Cursor {
    last_order_id: i64,
}

impl Orders {
    /// Takes the ids that are in Kafka for given out. Returns false if there was no need.
    pub fn recover(&self) -> Result<bool> {
        let sent = *self.sent.borrow();
        self.context.store.write(|tx| {
            let placed = orders::last_placed(tx)?;
            if placed < sent {
                orders::give_out(tx, placed, sent)?;
            }
            Ok(placed < sent)
        })
    }

    pub(super) fn relay(&self, context: &Context) -> Result<()> {
        let store = &context.store;
        let (mut output, cursor) =
            topics::resume_writer(context, &format!("weir-outbox-{}", store.installation()?), Load::Own)?;
        let mut sent = OrderId(cursor.map_or(0, |cursor: Cursor| cursor.last_order_id));
        self.sent.send_replace(sent);
        while sent > store.read(orders::last_placed)? {
            if self.outlet.send_replace(Outlet::Outdated) != Outlet::Outdated {
                tracing::error!("the outbox has stopped: {OUTDATED}");
            }
            if context.stopping() {
                return Ok(());
            }
            output.writer.idle();
            context.sleep(LOOK_EVERY);
        }
        if !topics::claim(context, &SPEC, Adopt::Never)? {
            self.outlet.send_replace(Outlet::Foreign);
            return Ok(());
        }
        self.outlet.send_if_modified(|outlet| {
            let opening = matches!(outlet, Outlet::Unknown | Outlet::Outdated);
            if opening {
                *outlet = Outlet::Filling;
            }
            opening
        });

        let mut seen = Commits::default();
        while !context.stopping() {
            self.sent.send_replace(sent);
            let due = store.read(|tx| {
                ensure!(orders::last_placed(tx)? >= sent, "the database has gone back to an earlier state");
                orders::placed_after(tx, sent, BATCH_MAX)
            })?;
            let Some(last) = due.last() else {
                self.troubles.outbox.clear();
                output.writer.idle();
                store.await_commit(&mut seen, LOOK_EVERY);
                continue;
            };
            for order in &due {
                output.writer.send(Outgoing {
                    topic: TOPIC,
                    partition: Some(order::partition(order)),
                    timestamp: Some(order.ordered_at),
                    key: Some(order.customer.to_string().as_bytes()),
                    value: Some(order::to_json(order).as_bytes()),
                    ..Outgoing::default()
                })?;
            }
            output.commit(&Cursor { last_order_id: last.id.0 })?;
            sent = last.id;
            self.troubles.outbox.clear();
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_cursor_of_format_1_is_read() {
        assert_eq!(serde_json::from_str::<super::Cursor>(r#"{"lastOrderId":42}"#).unwrap().last_order_id, 42);
    }
}
