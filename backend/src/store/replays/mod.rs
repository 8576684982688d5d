//! The list of replay jobs, and the changes of their states.

pub mod audits;
pub mod progress;

use std::num::NonZeroU32;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use weir_shared::replay::{
    AuditCounts, Audited, Auth, Change, Partitioning, Replay, ReplayState, Request, YieldTo,
};

use super::Tx;
use super::sql::{Json, Params, Row};
use crate::kafka::{Range, TopicId};
use crate::record::Time;

pub struct NewJob<'a, P> {
    pub id: &'a str,
    /// Without its credentials.
    pub request: &'a Request,
    pub credentials: Option<&'a Auth>,
    pub idempotency_key: Option<&'a str>,
    pub range: &'a Range,
    pub plan: &'a P,
    pub destinations: Vec<&'a str>,
    pub partitioning: Option<Partitioning>,
    pub audited: Option<Audited>,
}

/// What may be changed while a job runs.
#[derive(Clone, PartialEq)]
pub struct Controls {
    pub state: ReplayState,
    pub rate: Option<NonZeroU32>,
    pub yield_to: Option<YieldTo>,
}

pub fn queue(tx: &Tx<'_>, job: NewJob<'_, impl Serialize>, now: Time) -> Result<()> {
    let NewJob { id, request, range, .. } = job;
    let sql =
        "INSERT INTO weir_replay (id, topic, topic_id, max_records, rate, yield_to, request, credentials,
                   idempotency_key, plan, destinations, partitioning, audit, audited, started_at, total_offsets,
                   remaining_offsets, number, state)
               VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?16, ?16, ?17, 'QUEUED')";
    let number = last_number(tx)? + 1;
    let audit = job.audited.map(|_| AuditCounts::default());
    let values = (
        id,
        &range.topic,
        &range.topic_id,
        request.max_records,
        request.rate,
        request.yield_to.as_ref().map(Json),
        Json(request),
        job.credentials.map(Json),
        job.idempotency_key,
        Json(job.plan),
        Json(job.destinations),
        job.partitioning.map(Json),
        audit.map(Json),
        job.audited.map(Json),
        now,
        range.offsets(),
        number,
    );
    tx.execute(sql, values)?;
    progress::begin(tx, id, range)
}

pub fn last_number(tx: &Tx<'_>) -> Result<u64> {
    tx.one("SELECT coalesce(max(number), 0) FROM weir_replay", (), |row| row.get(0))
}

/// Starts the oldest queued jobs, until `most` are running.
pub fn admit(tx: &Tx<'_>, most: u64) -> Result<()> {
    let free = most.saturating_sub(count(tx, ReplayState::Running)?);
    let sql = "SELECT number FROM weir_replay WHERE state = 'QUEUED' ORDER BY number LIMIT ?";
    tx.all(sql, [free], |row| row.get::<u64>(0))?.into_iter().try_for_each(|number| {
        tx.execute("UPDATE weir_replay SET state = 'RUNNING', busy = 1 WHERE number = ?", [number]).map(drop)
    })
}

pub fn set_state(tx: &Tx<'_>, id: &str, state: ReplayState, error: Option<&str>, now: Time) -> Result<()> {
    // An audit that is over needs a thread to drop its tables, even if it was paused.
    let sql = "UPDATE weir_replay SET state = ?, error = ?, finished_at = ?3,
                   busy = CASE WHEN ?3 IS NULL OR audited IS NULL THEN busy ELSE 1 END WHERE id = ?4";
    tx.execute(sql, (stored(state), error, state.is_over().then_some(now), id))?;
    forget_credentials(tx, id)
}

/// Notes that all that the job has sent is accounted for, unless it has left `state` or is to run.
pub fn release(tx: &Tx<'_>, id: &str, state: ReplayState) -> Result<()> {
    tx.execute(
        "UPDATE weir_replay SET busy = 0 WHERE id = ? AND state = ? AND state != 'RUNNING'",
        (id, stored(state)),
    )?;
    forget_credentials(tx, id)
}

/// Once nothing more can be sent. A failed job can be retried.
fn forget_credentials(tx: &Tx<'_>, id: &str) -> Result<()> {
    let sql = "UPDATE weir_replay SET credentials = NULL WHERE id = ? AND busy = 0 AND state IN ('COMPLETED', 'CANCELLED')";
    tx.execute(sql, [id]).map(drop)
}

pub fn change(tx: &Tx<'_>, id: &str, change: &Change) -> Result<()> {
    if let Some(rate) = change.rate {
        tx.execute("UPDATE weir_replay SET rate = ? WHERE id = ?", (rate, id))?;
    }
    if let Some(yield_to) = &change.yield_to {
        tx.execute("UPDATE weir_replay SET yield_to = ? WHERE id = ?", (yield_to.as_ref().map(Json), id))?;
    }
    Ok(())
}

pub fn controls(tx: &Tx<'_>, id: &str) -> Result<Controls> {
    tx.one("SELECT state, rate, yield_to FROM weir_replay WHERE id = ?", [id], |row| {
        Ok(Controls { state: state(row)?, rate: row.named("rate")?, yield_to: json(row, "yield_to")? })
    })
}

pub fn credentials(tx: &Tx<'_>, id: &str) -> Result<Option<Auth>> {
    tx.one("SELECT credentials FROM weir_replay WHERE id = ?", [id], |row| json(row, "credentials"))
}

pub fn set_credentials(tx: &Tx<'_>, id: &str, credentials: Option<&Auth>) -> Result<()> {
    tx.execute("UPDATE weir_replay SET credentials = ? WHERE id = ?", (credentials.map(Json), id)).map(drop)
}

pub fn plan<P: DeserializeOwned>(tx: &Tx<'_>, id: &str) -> Result<P> {
    tx.one("SELECT plan FROM weir_replay WHERE id = ?", [id], |row| json(row, "plan"))
}

/// That part of the plan.
pub fn span<S: DeserializeOwned + Default>(tx: &Tx<'_>, id: &str) -> Result<S> {
    #[derive(Deserialize)]
    struct Part<S> {
        span: Option<S>,
    }

    Ok(plan::<Part<S>>(tx, id)?.span.unwrap_or_default())
}

pub fn count(tx: &Tx<'_>, state: ReplayState) -> Result<u64> {
    tx.one("SELECT count(*) FROM weir_replay WHERE state = ?", [stored(state)], |row| row.get(0))
}

/// By its id, or by its number with or without a `#`.
pub fn find(tx: &Tx<'_>, name: &str) -> Result<Option<Replay>> {
    let name = name.trim();
    let number = name.trim_start_matches('#').parse::<i64>().ok();
    Ok(select(tx, "WHERE id = ? OR number = ?", (name, number))?.pop())
}

pub fn with_key(tx: &Tx<'_>, idempotency_key: &str) -> Result<Option<Replay>> {
    Ok(select(tx, "WHERE idempotency_key = ?", [idempotency_key])?.pop())
}

/// The ids of the jobs that need a thread: to run, or to account for what they have sent.
pub fn busy(tx: &Tx<'_>) -> Result<Vec<String>> {
    tx.all("SELECT id FROM weir_replay WHERE busy = 1", (), |row| row.get(0))
}

/// The last `most` jobs with a number below `before`, newest first.
pub fn newest(tx: &Tx<'_>, before: i64, most: u32) -> Result<Vec<Replay>> {
    select(tx, "WHERE number < ? ORDER BY number DESC LIMIT ?", (before, most))
}

/// Those that are queued, running or paused.
pub fn unfinished(tx: &Tx<'_>) -> Result<Vec<Replay>> {
    select(
        tx,
        "WHERE state IN (?, ?, ?) ORDER BY number",
        [ReplayState::Queued, ReplayState::Running, ReplayState::Paused].map(stored),
    )
}

/// Newest first.
pub fn of_topic(tx: &Tx<'_>, topic: &TopicId) -> Result<Vec<Replay>> {
    select(tx, "WHERE topic_id = ? ORDER BY number DESC", [topic])
}

fn stored(state: ReplayState) -> String {
    state.word().to_uppercase()
}

fn state(row: &Row<'_>) -> Result<ReplayState> {
    let word: String = row.named("state")?;
    let known = ReplayState::ALL.into_iter().find(|state| state.word().eq_ignore_ascii_case(&word));
    known.with_context(|| format!("a replay has the unknown state {word}"))
}

fn json<T: DeserializeOwned>(row: &Row<'_>, column: &str) -> Result<T> {
    row.named(column).map(|Json(value)| value)
}

fn select(tx: &Tx<'_>, clause: &str, params: impl Params) -> Result<Vec<Replay>> {
    let columns = "id, number, topic, state, busy, processed, scanned, refused, unevaluable, recorded, unreadable,
                   max_records, rate, yield_to, total_offsets, remaining_offsets, started_at, finished_at, error,
                   destinations, partitioning, audit, audited, request";
    tx.all(&format!("SELECT {columns} FROM weir_replay {clause}"), params, |row| {
        let status = state(row)?;
        Ok(Replay {
            replay_group_id: row.named("id")?,
            number: row.named("number")?,
            topic: row.named("topic")?,
            status,
            stopping: status != ReplayState::Running && row.named("busy")?,
            processed_records: row.named("processed")?,
            scanned_records: row.named("scanned")?,
            refused_records: row.named("refused")?,
            unevaluable_records: row.named("unevaluable")?,
            recorded_orders: row.named("recorded")?,
            unreadable_records: row.named("unreadable")?,
            requested_max_records: row.named("max_records")?,
            rate: row.named("rate")?,
            yield_to: json(row, "yield_to")?,
            total_offsets: row.named("total_offsets")?,
            remaining_offsets: row.named("remaining_offsets")?,
            records_per_second: None,
            seconds_left: None,
            started_at: row.named::<Time>("started_at")?.timestamp(),
            finished_at: row.named::<Option<Time>>("finished_at")?.map(Time::timestamp),
            waiting_for: None,
            last_error: row.named("error")?,
            destinations: json(row, "destinations")?,
            partitioning: json(row, "partitioning")?,
            audit: json(row, "audit")?,
            audited: json(row, "audited")?,
            request: json(row, "request")?,
        })
    })
}
