//! How far each job that follows a topic has come. These offsets, not Kafka's, are the truth.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use super::Tx;
use crate::kafka::TopicId;
use crate::record::{Millis, Offset, Partition, Time};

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

/// Adds the source, and those of its partitions that are new, each at the given offset. Where that passes over
/// records which the topic holds, `skipped` has the latest time that they can have.
pub fn extend(
    tx: &Tx<'_>,
    source: &str,
    topic: &TopicId,
    starts: impl IntoIterator<Item = (Partition, Offset)>,
    skipped: &BTreeMap<Partition, Time>,
    now: Time,
) -> Result<()> {
    tx.execute(
        "INSERT INTO weir_source (name, topic_id) VALUES (?, ?) ON CONFLICT DO NOTHING",
        (source, topic),
    )?;
    for (partition, start) in starts {
        let sql = "INSERT INTO weir_source_partition VALUES (?, ?, ?, NULL, ?) ON CONFLICT DO NOTHING";
        if tx.execute(sql, (source, partition, start, now))? == 1 && start > Offset(0) {
            tx.execute(
                "INSERT OR REPLACE INTO weir_source_gap VALUES (?, ?, ?, 0, ?, NULL, NULL, ?)",
                (
                    source,
                    now,
                    partition,
                    skipped.contains_key(&partition),
                    skipped.get(&partition).unwrap_or(&now),
                ),
            )?;
        }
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
    let sql = "INSERT OR REPLACE INTO weir_source_gap
               SELECT source, ?3, kafka_partition, 1, 1, clock, NULL, ?3 FROM weir_source_partition WHERE source = ?1 AND kafka_partition = ?2";
    tx.execute(sql, (source, skip.partition, now))?;
    let sql = "UPDATE weir_source SET expired = expired + ? WHERE name = ?";
    tx.execute(sql, (skip.from.until(skip.to), source)).map(drop)
}

/// Records that a job has not read, in all the partitions that lacked some at one moment.
pub struct Gap {
    /// If not, they lie before its start.
    pub expired: bool,
    /// The event times that they may have had. `None` is the beginning of time.
    pub from: Option<Time>,
    pub to: Time,
}

/// Oldest first. Records are taken to be out of order by `disorder` at most.
pub fn gaps(tx: &Tx<'_>, source: &str, disorder: Millis) -> Result<Vec<Gap>> {
    // A partition that retention had emptied before the job began lost nothing newer than the others did.
    let sql = "SELECT max(expired),
                   CASE WHEN count(clock_before) = count(*) THEN min(clock_before) - ?2 END,
                   coalesce(max(coalesce(min(first_after + ?2 + 1, latest), CASE WHEN was_held THEN latest END)), max(latest))
               FROM weir_source_gap WHERE source = ?1 GROUP BY noted_at ORDER BY noted_at";
    tx.all(sql, (source, disorder.0), |row| {
        Ok(Gap { expired: row.get(0)?, from: row.get(1)?, to: row.get(2)? })
    })
}

/// Takes the first event time that a save has of each partition.
pub fn close_gaps(tx: &Tx<'_>, source: &str, firsts: &[(Partition, Time)]) -> Result<()> {
    let sql = "UPDATE weir_source_gap INDEXED BY weir_source_gap_open SET first_after = ? WHERE source = ? AND kafka_partition = ? AND first_after IS NULL";
    firsts.iter().try_for_each(|(partition, time)| tx.execute(sql, (time, source, partition)).map(drop))
}

pub(super) fn delete(tx: &Tx<'_>, source: &str) -> Result<()> {
    let tables =
        [("weir_source", "name"), ("weir_source_partition", "source"), ("weir_source_gap", "source")];
    tables.iter().try_for_each(|(table, column)| {
        tx.execute(&format!("DELETE FROM {table} WHERE {column} = ?"), [source]).map(drop)
    })
}
