//! Replay jobs, and what each has left to read.

use std::num::{NonZeroU32, NonZeroU64};

use anyhow::{Result, ensure};
use rusqlite::Params;
use rusqlite::types::{FromSqlError, Type};
use weir_shared::replay::{Replay, ReplayState};

use super::Tx;
use crate::kafka::Range;
use crate::record::Time;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub max_records: Option<NonZeroU64>,
    pub rate: Option<NonZeroU32>,
}

/// What one batch came to.
#[derive(Clone, Copy, Debug)]
pub struct Handled {
    pub processed: u64,
    pub recorded: u64,
    pub unreadable: u64,
}

const STATES: [(ReplayState, &str); 5] = [
    (ReplayState::Queued, "QUEUED"),
    (ReplayState::Running, "RUNNING"),
    (ReplayState::Completed, "COMPLETED"),
    (ReplayState::Cancelled, "CANCELLED"),
    (ReplayState::Failed, "FAILED"),
];

fn stored(state: ReplayState) -> &'static str {
    STATES.iter().find(|(known, _)| *known == state).expect("every state is listed").1
}

pub fn queue(tx: &Tx<'_>, id: &str, range: &Range, limits: Limits, now: Time) -> Result<()> {
    let sql = "INSERT INTO weir_replay (id, topic, topic_id, max_records, rate, state, total_offsets, remaining_offsets,
                   started_at) VALUES (?1, ?2, ?3, ?4, ?5, 'QUEUED', ?6, ?6, ?7)";
    tx.execute(
        sql,
        (id, &range.topic, &range.topic_id, limits.max_records, limits.rate, range.offsets(), now),
    )?;
    for (partition, left) in &range.partitions {
        tx.execute(
            "INSERT INTO weir_replay_partition VALUES (?, ?, ?, ?)",
            (id, partition, left.start, left.end),
        )?;
    }
    Ok(())
}

/// Starts the oldest queued jobs, until `most` are running.
pub fn admit(tx: &Tx<'_>, most: u64) -> Result<()> {
    let free = most.saturating_sub(count(tx, ReplayState::Running)?);
    let sql = "UPDATE weir_replay SET state = 'RUNNING'
               WHERE number IN (SELECT number FROM weir_replay WHERE state = 'QUEUED' ORDER BY number LIMIT ?)";
    tx.execute(sql, [free]).map(drop)
}

pub fn count(tx: &Tx<'_>, state: ReplayState) -> Result<u64> {
    tx.one("SELECT count(*) FROM weir_replay WHERE state = ?", [stored(state)], |row| row.get(0))
}

pub fn find(tx: &Tx<'_>, id: &str) -> Result<Option<Replay>> {
    Ok(select(tx, "WHERE id = ?", [id])?.pop())
}

pub fn running(tx: &Tx<'_>) -> Result<Vec<Replay>> {
    select(tx, "WHERE state = 'RUNNING'", [])
}

/// The last `most` jobs, newest first.
pub fn newest(tx: &Tx<'_>, most: u32) -> Result<Vec<Replay>> {
    select(tx, "ORDER BY number DESC LIMIT ?", [most])
}

pub fn left(tx: &Tx<'_>, id: &str) -> Result<Range> {
    let (topic, topic_id) =
        tx.one("SELECT topic, topic_id FROM weir_replay WHERE id = ?", [id], |row| row.try_into())?;
    let sql = "SELECT kafka_partition, next_offset, end_offset FROM weir_replay_partition WHERE replay = ?";
    let partitions = tx.all(sql, [id], |row| Ok((row.get(0)?, row.get(1)?..row.get(2)?)))?;
    Ok(Range { topic, topic_id, partitions: partitions.into_iter().collect() })
}

/// Moves a running job from `before` to `after`. It fails if the job has been cancelled or moved meanwhile.
pub fn advance(tx: &Tx<'_>, id: &str, before: &Range, after: &Range, handled: Handled) -> Result<()> {
    let sql = "UPDATE weir_replay
               SET processed = processed + ?, recorded = recorded + ?, unreadable = unreadable + ?, remaining_offsets = ?
               WHERE id = ? AND state = 'RUNNING' AND remaining_offsets = ?";
    let Handled { processed, recorded, unreadable } = handled;
    let moved = tx.execute(sql, (processed, recorded, unreadable, after.offsets(), id, before.offsets()))?;
    ensure!(moved == 1, "the job has changed");
    for (partition, left) in
        after.partitions.iter().filter(|(partition, left)| before.partitions[partition] != **left)
    {
        let sql = "UPDATE weir_replay_partition SET next_offset = ? WHERE replay = ? AND kafka_partition = ?";
        tx.execute(sql, (left.start, id, partition))?;
    }
    Ok(())
}

/// Does nothing to a job that is over already.
pub fn finish(tx: &Tx<'_>, id: &str, state: ReplayState, error: Option<&str>, now: Time) -> Result<()> {
    let sql =
        "UPDATE weir_replay SET state = ?, error = ?, finished_at = ? WHERE id = ? AND finished_at IS NULL";
    tx.execute(sql, (stored(state), error, now, id)).map(drop)
}

fn select(tx: &Tx<'_>, clause: &str, params: impl Params) -> Result<Vec<Replay>> {
    tx.all(&format!("SELECT * FROM weir_replay {clause}"), params, |row| {
        let state: String = row.get("state")?;
        let unknown =
            || rusqlite::Error::FromSqlConversionFailure(0, Type::Text, FromSqlError::InvalidType.into());
        Ok(Replay {
            replay_group_id: row.get("id")?,
            number: row.get("number")?,
            topic: row.get("topic")?,
            status: STATES.iter().find(|(_, name)| *name == state).ok_or_else(unknown)?.0,
            processed_records: row.get("processed")?,
            recorded_orders: row.get("recorded")?,
            unreadable_records: row.get("unreadable")?,
            requested_max_records: row.get("max_records")?,
            rate: row.get("rate")?,
            total_offsets: row.get("total_offsets")?,
            remaining_offsets: row.get("remaining_offsets")?,
            started_at: row.get::<_, Time>("started_at")?.timestamp(),
            finished_at: row.get::<_, Option<Time>>("finished_at")?.map(Time::timestamp),
            waiting_for: None,
            last_error: row.get("error")?,
        })
    })
}
