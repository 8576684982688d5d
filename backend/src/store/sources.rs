//! How far each job that follows a topic has come. These offsets, not Kafka's, are the truth.

use anyhow::{Result, ensure};

use super::Tx;
use crate::kafka::TopicId;
use crate::record::{Offset, Partition, Time};

/// A job's place in one partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lane {
    pub partition: Partition,
    pub next: Offset,
    /// The largest event time seen, for a job that keeps one.
    pub clock: Option<Time>,
    /// The wall time at which the clock last moved, or the partition was first known.
    pub clock_moved_at: Time,
}

/// A step forward in one partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Advance {
    pub partition: Partition,
    pub from: Offset,
    pub to: Offset,
    /// The new clock, if it has moved.
    pub clock: Option<Time>,
}

pub struct Followed {
    pub topic_id: TopicId,
    /// Why the offsets can no longer be trusted.
    pub broken: Option<String>,
}

pub fn find(tx: &Tx<'_>, source: &str) -> Result<Option<Followed>> {
    let sql = "SELECT topic_id, broken FROM weir_source WHERE name = ?";
    tx.maybe(sql, [source], |row| Ok(Followed { topic_id: row.get(0)?, broken: row.get(1)? }))
}

pub fn set_broken(tx: &Tx<'_>, source: &str, cause: &str) -> Result<()> {
    tx.execute("UPDATE weir_source SET broken = ? WHERE name = ?", (cause, source)).map(drop)
}

pub fn expired(tx: &Tx<'_>, source: &str) -> Result<u64> {
    Ok(tx.maybe("SELECT expired FROM weir_source WHERE name = ?", [source], |row| row.get(0))?.unwrap_or(0))
}

/// In the order of their partitions.
pub fn lanes(tx: &Tx<'_>, source: &str) -> Result<Vec<Lane>> {
    let sql = "SELECT kafka_partition, next_offset, clock, clock_moved_at FROM weir_source_partition
               WHERE source = ? ORDER BY kafka_partition";
    tx.all(sql, [source], |row| {
        Ok(Lane {
            partition: row.get(0)?,
            next: row.get(1)?,
            clock: row.get(2)?,
            clock_moved_at: row.get(3)?,
        })
    })
}

/// Adds the source, and those of its partitions that are new, each at the given offset.
pub fn extend(
    tx: &Tx<'_>,
    source: &str,
    topic: &TopicId,
    starts: impl IntoIterator<Item = (Partition, Offset)>,
    now: Time,
) -> Result<()> {
    tx.execute(
        "INSERT INTO weir_source (name, topic_id) VALUES (?, ?) ON CONFLICT DO NOTHING",
        (source, topic),
    )?;
    for (partition, start) in starts {
        let sql = "INSERT INTO weir_source_partition VALUES (?, ?, ?, NULL, ?) ON CONFLICT DO NOTHING";
        tx.execute(sql, (source, partition, start, now))?;
    }
    Ok(())
}

/// Moves each partition by compare-and-set. It fails, and takes the transaction with it, if someone else has
/// saved these records: that is what keeps a zombie or a repeated save from counting them twice.
pub fn advance(tx: &Tx<'_>, source: &str, advances: &[Advance], now: Time) -> Result<()> {
    let sql = "UPDATE weir_source_partition
               SET next_offset = ?, clock = coalesce(?, clock), clock_moved_at = coalesce(?, clock_moved_at)
               WHERE source = ? AND kafka_partition = ? AND next_offset = ?";
    for &Advance { partition, from, to, clock } in advances {
        let moved = tx.execute(sql, (to, clock, clock.map(|_| now), source, partition, from))?;
        ensure!(moved == 1, "partition {partition} was saved past offset {from} by another writer");
    }
    Ok(())
}

/// Steps over offsets that no longer exist, and keeps count of them.
pub fn skip_expired(tx: &Tx<'_>, source: &str, skip: Advance, now: Time) -> Result<()> {
    advance(tx, source, &[skip], now)?;
    let sql = "UPDATE weir_source SET expired = expired + ? WHERE name = ?";
    tx.execute(sql, (skip.from.until(skip.to), source)).map(drop)
}
