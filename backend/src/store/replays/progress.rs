//! How far each replay has come, and the records that it could not deliver.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use weir_shared::replay::{Failure, FailureKind, PartitionRange, Sample};

use crate::kafka::{Offsets, Range};
use crate::record::{Offset, Partition, Time};
use crate::store::Tx;
use crate::store::sql::{Conflict, Insert};

/// 0 is the pass over the job's range. Each retry of refused records is one more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Round(pub u32);

impl Round {
    pub const FIRST: Self = Self(0);
}

/// All that one save changes. For a target in Kafka it is the checkpoint too, so its fields are a format that
/// users keep.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// Counts the job's saves, this one too.
    pub saves: u64,
    pub round: Round,
    pub next: Offsets,
    pub counts: Counts,
    /// Those since the save before.
    pub failures: Vec<Failure>,
    /// Refused records that a retry has delivered since the save before.
    pub mended: Vec<(Partition, Offset)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub scanned: u64,
    /// Delivered or refused in the first round. This is what `maxRecords` limits.
    pub matched: u64,
    pub processed: u64,
    pub unevaluable: u64,
}

pub type Places = BTreeSet<(Partition, Offset)>;

pub(super) fn begin(tx: &Tx<'_>, id: &str, range: &Range) -> Result<()> {
    let rows = range
        .partitions
        .iter()
        .map(|(partition, left)| (id, Round::FIRST, partition, left.start, left.start, left.end));
    tx.insert(RANGES, rows)
}

const RANGES: Insert<'static> = Insert {
    table: "weir_replay_range",
    key: "replay, round, kafka_partition",
    rest: "start_offset, next_offset, end_offset",
    conflict: Conflict::Replace,
};

pub fn partitions(tx: &Tx<'_>, id: &str, round: Round) -> Result<Vec<PartitionRange>> {
    let sql = "SELECT kafka_partition, start_offset, next_offset, end_offset FROM weir_replay_range
               WHERE replay = ? AND round = ? ORDER BY kafka_partition";
    tx.all(sql, (id, round), |row| {
        Ok(PartitionRange { partition: row.get(0)?, start: row.get(1)?, next: row.get(2)?, end: row.get(3)? })
    })
}

/// The stretch of each of a round's partitions that `pick` chooses.
pub fn range(
    tx: &Tx<'_>,
    id: &str,
    round: Round,
    pick: impl Fn(PartitionRange) -> [i64; 2],
) -> Result<Range> {
    let (topic, topic_id) =
        tx.one("SELECT topic, topic_id FROM weir_replay WHERE id = ?", [id], |row| row.all())?;
    let stretch = |whole: PartitionRange| {
        let [start, end] = pick(whole).map(Offset);
        (Partition(whole.partition), start..end)
    };
    Ok(Range { topic, topic_id, partitions: partitions(tx, id, round)?.into_iter().map(stretch).collect() })
}

/// The last save, and what is left of the round that comes next: a retry if one is unfinished, or else the first.
pub fn current(tx: &Tx<'_>, id: &str) -> Result<(Progress, Range)> {
    let sql = "SELECT saves, round, scanned, matched, processed, unevaluable FROM weir_replay WHERE id = ?";
    let (saves, latest, scanned, matched, processed, unevaluable) = tx.one(sql, [id], |row| row.all())?;
    let left_of = |round| range(tx, id, round, |whole| [whole.next, whole.end]).map(|left| (round, left));
    let (round, left) = match left_of(latest)? {
        (_, left) if left.offsets() == 0 => left_of(Round::FIRST)?,
        unfinished => unfinished,
    };
    let counts = Counts { scanned, matched, processed, unevaluable };
    Ok((Progress { saves, round, next: left.starts(), counts, ..Progress::default() }, left))
}

/// Fails, and takes the transaction with it, unless this follows the last save.
pub fn save(tx: &Tx<'_>, id: &str, progress: &Progress) -> Result<()> {
    let Progress { saves, round, counts, .. } = progress;
    let sql =
        "UPDATE weir_replay SET saves = ?1, scanned = ?2, matched = ?3, processed = ?4, unevaluable = ?5
               WHERE id = ?6 AND saves = ?1 - 1";
    let saved =
        tx.execute(sql, (saves, counts.scanned, counts.matched, counts.processed, counts.unevaluable, id))?;
    ensure!(saved == 1, "the replay has been saved by another writer");
    let (key, rest) = ("replay, kind, kafka_partition, kafka_offset", "round, reason");
    let rows = progress.failures.iter().map(|Failure { kind, partition, offset, reason }| {
        (id, kind.word(), partition, offset, round, reason)
    });
    tx.insert(Insert { table: "weir_replay_failure", key, rest, conflict: Conflict::Replace }, rows)?;
    for (partition, offset) in &progress.mended {
        let sql = "DELETE FROM weir_replay_failure WHERE replay = ? AND kind = 'refused' AND kafka_partition = ? AND kafka_offset = ?";
        tx.execute(sql, (id, partition, offset))?;
    }
    let mut moved = Vec::new();
    for whole in partitions(tx, id, *round)? {
        let partition = Partition(whole.partition);
        let Some(&next) = progress.next.get(&partition).filter(|next| next.0 != whole.next) else { continue };
        moved.push((id, round, partition, whole.start, next, whole.end));
        if *round != Round::FIRST {
            // What the round has passed and neither delivered nor listed again was compacted away.
            mark_gone(tx, id, *round, partition, next)?;
        }
    }
    tx.insert(RANGES, moved)?;
    let sql = "UPDATE weir_replay SET
                   refused = (SELECT count(*) FROM weir_replay_failure WHERE replay = ?1 AND kind = 'refused'),
                   remaining_offsets = (SELECT coalesce(sum(end_offset - next_offset), 0) FROM weir_replay_range
                                        WHERE replay = ?1 AND round = 0)
               WHERE id = ?1";
    tx.execute(sql, [id]).map(drop)
}

pub fn add_orders(tx: &Tx<'_>, id: &str, recorded: u64, unreadable: u64) -> Result<()> {
    let sql = "UPDATE weir_replay SET recorded = recorded + ?, unreadable = unreadable + ? WHERE id = ?";
    tx.execute(sql, (recorded, unreadable, id)).map(drop)
}

/// Opens a round over the refused records. Those before `held_from` stay refused, with that as their reason.
pub fn open_round(tx: &Tx<'_>, id: &str, held_from: &Offsets) -> Result<()> {
    tx.execute("UPDATE weir_replay SET round = round + 1 WHERE id = ?", [id])?;
    let round: Round = tx.one("SELECT round FROM weir_replay WHERE id = ?", [id], |row| row.get(0))?;
    held_from.iter().try_for_each(|(&partition, &start)| mark_gone(tx, id, round, partition, start))?;
    tx.execute("DELETE FROM weir_replay_range WHERE replay = ? AND round > 0", [id])?;
    let sql = "INSERT INTO weir_replay_range
               SELECT ?1, ?2, kafka_partition, min(kafka_offset), min(kafka_offset), max(kafka_offset) + 1
               FROM weir_replay_failure WHERE replay = ?1 AND kind = 'refused' AND round < ?2 GROUP BY kafka_partition";
    tx.execute(sql, (id, round)).map(drop)
}

fn mark_gone(tx: &Tx<'_>, id: &str, round: Round, partition: Partition, before: Offset) -> Result<()> {
    let sql = "UPDATE weir_replay_failure SET round = ?2, reason = 'the topic no longer holds it'
               WHERE replay = ?1 AND kind = 'refused' AND round < ?2 AND kafka_partition = ?3 AND kafka_offset < ?4";
    tx.execute(sql, (id, round, partition, before)).map(drop)
}

pub fn refused(tx: &Tx<'_>, id: &str) -> Result<Places> {
    let sql =
        "SELECT kafka_partition, kafka_offset FROM weir_replay_failure WHERE replay = ? AND kind = 'refused'";
    Ok(tx.all(sql, [id], |row| row.all())?.into_iter().collect())
}

pub fn failures(tx: &Tx<'_>, id: &str, most: u32) -> Result<Vec<Failure>> {
    let sql = "SELECT kind, kafka_partition, kafka_offset, reason FROM weir_replay_failure
               WHERE replay = ? ORDER BY kind, kafka_partition, kafka_offset LIMIT ?";
    tx.all(sql, (id, most), |row| {
        let kind = if row.get::<String>(0)? == FailureKind::Refused.word() {
            FailureKind::Refused
        } else {
            FailureKind::Unevaluable
        };
        Ok(Failure { kind, partition: row.get(1)?, offset: row.get(2)?, reason: row.get(3)? })
    })
}

pub fn add_sample(tx: &Tx<'_>, id: &str, at: Time, processed: u64) -> Result<()> {
    let insert = Insert {
        table: "weir_replay_sample",
        key: "replay, taken_at",
        rest: "processed",
        conflict: Conflict::Replace,
    };
    tx.insert(insert, [(id, at, processed)])
}

pub fn history(tx: &Tx<'_>, id: &str) -> Result<Vec<Sample>> {
    tx.all(
        "SELECT taken_at, processed FROM weir_replay_sample WHERE replay = ? ORDER BY taken_at",
        [id],
        |row| Ok(Sample { at: row.get::<Time>(0)?.timestamp(), processed_records: row.get(1)? }),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_checkpoint_of_format_1_is_read() {
        let stored = r#"{"saves":3,"round":1,"next":{"0":7},"counts":{"scanned":9,"matched":5,"processed":4,"unevaluable":1},
                         "failures":[{"kind":"refused","partition":0,"offset":6,"reason":"no"}],"mended":[[0,2]]}"#;
        let expected = Progress {
            saves: 3,
            round: Round(1),
            next: [(Partition(0), Offset(7))].into(),
            mended: vec![(Partition(0), Offset(2))],
            counts: Counts { scanned: 9, matched: 5, processed: 4, unevaluable: 1 },
            failures: vec![Failure {
                kind: FailureKind::Refused,
                partition: 0,
                offset: 6,
                reason: "no".into(),
            }],
        };
        assert_eq!(serde_json::from_str::<Progress>(stored).unwrap(), expected);
    }
}
