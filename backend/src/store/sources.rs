//! How far each job that follows a topic has come. These offsets, not Kafka's, are the truth.

use std::collections::BTreeMap;

use anyhow::Result;

use super::sql::{Conflict, Insert};
use super::{Redo, Tx};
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
    tx.insert(
        Insert { table: "weir_source", key: "name", rest: "topic_id", conflict: Conflict::Keep },
        [(source, topic)],
    )?;
    let known = lock_lanes(tx, source)?;
    let new: Vec<_> = starts.into_iter().filter(|(partition, _)| !known.contains_key(partition)).collect();
    put_lanes(
        tx,
        source,
        new.iter().map(|&(partition, next)| Lane { partition, next, clock: None, clock_moved_at: now }),
    )?;
    let gaps = new.iter().filter(|(_, start)| *start > Offset(0)).map(|(partition, _)| {
        let latest = skipped.get(partition);
        (source, now, partition, false, latest.is_some(), None::<Time>, None::<Time>, latest.unwrap_or(&now))
    });
    tx.insert(GAPS, gaps)
}

/// Whoever changes a source's lanes holds this lock.
fn lock_lanes(tx: &Tx<'_>, source: &str) -> Result<BTreeMap<Partition, Lane>> {
    tx.lock("weir_source", "name", source)?;
    Ok(lanes(tx, source)?.into_iter().map(|lane| (lane.partition, lane)).collect())
}

fn put_lanes(tx: &Tx<'_>, source: &str, lanes: impl IntoIterator<Item = Lane>) -> Result<()> {
    let (key, rest) = ("source, kafka_partition", "next_offset, clock, clock_moved_at");
    let rows =
        lanes.into_iter().map(|lane| (source, lane.partition, lane.next, lane.clock, lane.clock_moved_at));
    tx.insert(Insert { table: "weir_source_partition", key, rest, conflict: Conflict::Replace }, rows)
}

/// Moves each partition by compare-and-set. It fails, and takes the transaction with it, if someone else has
/// saved these records: that is what keeps a zombie or a repeated save from counting them twice.
pub fn advance(tx: &Tx<'_>, source: &str, advances: &[Advance], now: Time) -> Result<()> {
    let lanes = lock_lanes(tx, source)?;
    let moved = advances.iter().map(|&Advance { partition, from, to, clock }| {
        let lane = lanes.get(&partition).filter(|lane| lane.next == from);
        let lane = lane.ok_or_else(|| {
            Redo(format!("partition {partition} was saved past offset {from} by another writer"))
        })?;
        Ok(Lane {
            partition,
            next: to,
            clock: clock.or(lane.clock),
            clock_moved_at: clock.map_or(lane.clock_moved_at, |_| now),
        })
    });
    put_lanes(tx, source, moved.collect::<Result<Vec<_>>>()?)
}

/// Steps over the offsets from the lane's next one to `to`, which no longer exist, and keeps count of them.
pub fn skip_expired(tx: &Tx<'_>, source: &str, lane: Lane, to: Offset, now: Time) -> Result<()> {
    advance(tx, source, &[Advance { partition: lane.partition, from: lane.next, to, clock: None }], now)?;
    tx.insert(GAPS, [(source, now, lane.partition, true, true, lane.clock, None::<Time>, now)])?;
    tx.execute("UPDATE weir_source SET expired = expired + ? WHERE name = ?", (lane.next.until(to), source))
        .map(drop)
}

const GAPS: Insert<'static> = Insert {
    table: "weir_source_gap",
    key: "source, noted_at, kafka_partition",
    rest: "expired, was_held, clock_before, first_after, latest",
    conflict: Conflict::Replace,
};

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
                   CASE WHEN count(clock_before) = count(*) THEN min(clock_before) END,
                   coalesce(max(CASE WHEN first_after + ?2 < latest THEN first_after + ?2 + 1
                                     WHEN first_after IS NOT NULL OR was_held = 1 THEN latest END), max(latest))
               FROM weir_source_gap WHERE source = ?1 GROUP BY noted_at ORDER BY noted_at";
    tx.all(sql, (source, disorder), |row| {
        Ok(Gap {
            expired: row.get(0)?,
            from: row.get::<Option<Time>>(1)?.map(|clock| clock - disorder),
            to: row.get(2)?,
        })
    })
}

/// Takes the first event time that a save has of each partition.
pub fn close_gaps(tx: &Tx<'_>, source: &str, firsts: &[(Partition, Time)]) -> Result<()> {
    let sql = "SELECT kafka_partition FROM weir_source_gap WHERE source = ? AND first_after IS NULL";
    let open: Vec<Partition> = tx.all(sql, [source], |row| row.get(0))?;
    let sql = "UPDATE weir_source_gap SET first_after = ? WHERE source = ? AND kafka_partition = ? AND first_after IS NULL";
    let mut closing = firsts.iter().filter(|(partition, _)| open.contains(partition));
    closing.try_for_each(|(partition, time)| tx.execute(sql, (time, source, partition)).map(drop))
}

pub(super) fn delete(tx: &Tx<'_>, source: &str) -> Result<()> {
    let tables =
        [("weir_source", "name"), ("weir_source_partition", "source"), ("weir_source_gap", "source")];
    tables.iter().try_for_each(|(table, column)| {
        tx.execute(&format!("DELETE FROM {table} WHERE {column} = ?"), [source]).map(drop)
    })
}
