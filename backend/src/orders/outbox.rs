//! Takes placed orders from the table to the topic, exactly once.
//!
//! The cursor is committed in the same Kafka transaction as the orders that it covers, so a crash anywhere
//! between the table and the topic loses and doubles nothing.

use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Orders, Outlet, TOPIC, order};
use crate::kafka::{Load, Outgoing, TopicSpec};
use crate::store::Commits;
use crate::store::orders::{self, OrderId};
use crate::topics::{self, Adopt};
use crate::work::Halt;

const BATCH_MAX: usize = 20_000;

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
    pub(super) fn relay(&self) -> Result<()> {
        let (context, store) = (&self.context, &self.context.store);
        let (mut output, cursor) =
            topics::resume_writer(context, &format!("weir-outbox-{}", store.installation()?), Load::Own)?;
        let mut sent = OrderId(cursor.map_or(0, |cursor: Cursor| cursor.last_order_id));
        let placed = store.read(orders::last_placed)?;
        if sent > placed {
            let cause = format!(
                "Kafka has orders up to {} and the database ends at {}, as after a restore from a backup. New orders \
                 would repeat those ids",
                sent.0, placed.0
            );
            return Err(Halt(cause).into());
        }
        if !topics::claim(context, &SPEC, Adopt::Never)? {
            self.outlet.send_replace(Outlet::Foreign);
            return Ok(());
        }
        self.outlet.send_if_modified(|outlet| {
            let opening = *outlet == Outlet::Unknown;
            if opening {
                *outlet = Outlet::Filling;
            }
            opening
        });

        let mut seen = Commits::default();
        while !context.stopping() {
            self.sent.send_replace(sent);
            let due = store.read(|tx| orders::placed_after(tx, sent, BATCH_MAX))?;
            let Some(last) = due.last() else {
                self.troubles.outbox.clear();
                output.writer.idle();
                store.await_commit(&mut seen, Duration::from_millis(250));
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
