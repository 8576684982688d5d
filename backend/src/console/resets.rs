//! Moving a group's offsets, and deleting a group. Each change is stored before it is made, so each can be undone.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};
use jiff::Timestamp;
use weir_shared::console::{Move, Reset, ResetKind, ResetPlan};
use weir_shared::numbers::counted;
use weir_shared::replay::Bound;

use super::Console;
use super::groups::positions;
use crate::bounds::{self, Wanted};
use crate::kafka::{Kind, Place, Positions, check_name};
use crate::orders::PROCESSOR_GROUP;
use crate::record::{Offset, Partition};
use crate::refusal::Refusal;
use crate::store::resets;

pub struct ResetRequest {
    /// Left out, every topic in which the group has offsets.
    pub topic: Option<String>,
    pub partitions: Option<Vec<i32>>,
    /// `beginning`, `end`, `shift:-100`, `offset:500`, or a bound as a replay takes it.
    pub to: String,
}

enum Aim {
    Beginning,
    End,
    Shift(i64),
    Offset(i64),
    Bound(Bound),
}

impl Aim {
    fn parse(text: &str) -> Result<Self, Refusal> {
        let lower = text.trim().to_lowercase();
        let number = |digits: &str| {
            digits
                .trim()
                .parse()
                .map_err(|_| Refusal::invalid("to", format!("`{digits}` is not a whole number")))
        };
        Ok(match (lower.as_str(), lower.split_once(':')) {
            ("beginning" | "earliest", _) => Self::Beginning,
            ("end" | "latest", _) => Self::End,
            (_, Some(("shift", by))) => Self::Shift(number(by)?),
            (_, Some(("offset", at))) => Self::Offset(number(at)?),
            _ => Self::Bound(bounds::parse_exactly(text).map_err(|cause| Refusal::invalid("to", cause))?),
        })
    }
}

impl Console {
    /// Changes nothing.
    pub fn plan_reset(&self, group: &str, request: &ResetRequest) -> Result<ResetPlan> {
        self.reach(group)?;
        let (aim, committed) = (Aim::parse(&request.to)?, self.kafka().committed(group)?);
        let topics: Vec<_> = request
            .topic
            .as_ref()
            .map_or_else(|| committed.keys().map(String::as_str).collect(), |topic| vec![topic.trim()]);
        ensure!(!topics.is_empty(), Refusal::invalid("topic", "the group has no offsets, so name a topic"));
        let (mut moves, mut warnings, committed) = (Vec::new(), Vec::new(), positions(&committed));
        for topic in topics {
            let topic = bounds::existing_topic(self.kafka(), "topic", topic)?;
            let from = if let Aim::Bound(bound) = &aim { Some(bound) } else { None };
            let wanted =
                Wanted { partitions: request.partitions.as_deref(), from, to: None, is_lenient: true };
            let (range, _, more) =
                bounds::resolve(&self.context, &topic, wanted).map_err(|error| match error.downcast() {
                    Ok(Refusal::Invalid { field, cause }) if field.starts_with("from") => {
                        Refusal::invalid("to", cause).into()
                    }
                    other => other.map_or_else(|error| error, anyhow::Error::from),
                })?;
            warnings.extend(more);
            // The end is before any open transaction, whose records the group would otherwise never see.
            let stable = self.stable_ends(&range)?;
            for (&partition, held) in &range.partitions {
                let place = Place { topic: topic.name.clone(), partition };
                let (from, end) =
                    (committed.get(&place).map(|next| next.0), stable.get(&partition).unwrap_or(&held.end).0);
                let to = match (&aim, from) {
                    (Aim::Bound(Bound::Offsets(named)), _) if !named.contains_key(&partition.0) => continue,
                    (Aim::Shift(_), None) => continue,
                    (Aim::Shift(by), Some(from)) => from.saturating_add(*by),
                    (Aim::Offset(at), _) => *at,
                    (Aim::Beginning | Aim::Bound(_), _) => held.start.0,
                    (Aim::End, _) => end,
                };
                moves.push(Move {
                    topic: place.topic,
                    partition: partition.0,
                    from,
                    to: Some(to.max(held.start.0).min(end)),
                });
            }
        }
        if let Err(error) = self.check_idle(group) {
            warnings.push(format!("{}.", error.downcast::<Refusal>()?));
        }
        if group == PROCESSOR_GROUP || group.starts_with("weir-") {
            warnings.push(
                "Weir's own jobs keep their place in the database, so moving their groups has no effect."
                    .into(),
            );
        }
        Ok(ResetPlan { moves, warnings })
    }

    /// Only if the group still stands where the plan found it.
    pub fn reset(&self, group: &str, moves: Vec<Move>) -> Result<Reset> {
        ensure!(!moves.is_empty(), Refusal::invalid("moves", "there are none"));
        let (now, mut seen) = (self.idle_positions(group)?, BTreeSet::new());
        for one in &moves {
            let place = place(one);
            ensure!(
                one.partition >= 0 && one.to.is_none_or(|to| to >= 0),
                Refusal::invalid("moves", format!("{place} has a negative number"))
            );
            ensure!(seen.insert(place.clone()), Refusal::invalid("moves", format!("{place} is given twice")));
            check_name(&one.topic).map_err(|error| Refusal::invalid("moves", error))?;
            ensure!(
                now.get(&place).map(|next| next.0) == one.from,
                Refusal::State(format!("the group has moved in {place} since the preview; preview again"))
            );
        }
        self.carry_out(group, ResetKind::Reset, moves)
    }

    /// Puts the offsets back to where they were before that change, wherever they are now.
    pub fn undo(&self, group: &str, number: u64) -> Result<Reset> {
        let now = self.idle_positions(group)?;
        let done = self
            .context
            .store
            .read(|tx| resets::of_group(tx, group))?
            .into_iter()
            .find(|reset| reset.number == number);
        let done = done.ok_or_else(|| {
            Refusal::NotFound(format!("the group has no recent change with the number {number}"))
        })?;
        let ids = self.topic_ids(&done.moves)?;
        let is_same =
            |one: &Move| ids.get(&one.topic).is_some_and(|id| done.topic_ids.get(&one.topic) == Some(id));
        let back = |one: Move| Move { from: now.get(&place(&one)).map(|next| next.0), to: one.from, ..one };
        self.carry_out(group, ResetKind::Undo, done.moves.into_iter().filter(is_same).map(back).collect())
    }

    pub fn delete_group(&self, group: &str, confirm: Option<&str>) -> Result<Reset> {
        ensure!(self.group(group)?.state != "Dead", Refusal::NotFound(format!("there is no group {group}")));
        ensure!(confirm == Some(group.trim()), Refusal::invalid("confirm", "give the group's name"));
        let gone = |(Place { topic, partition }, next): (Place, Offset)| Move {
            topic,
            partition: partition.0,
            from: Some(next.0),
            to: None,
        };
        self.carry_out(
            group,
            ResetKind::Deletion,
            self.idle_positions(group)?.into_iter().map(gone).collect(),
        )
    }

    fn carry_out(&self, group: &str, kind: ResetKind, moves: Vec<Move>) -> Result<Reset> {
        let offsets: Vec<_> = moves
            .iter()
            .filter(|one| one.from != one.to)
            .map(|one| (place(one), one.to.map(Offset)))
            .collect();
        let reset =
            Reset { number: 0, at: Timestamp::now(), kind, topic_ids: self.topic_ids(&moves)?, moves };
        let reset = self.context.store.write(|tx| resets::add(tx, group, &reset))?;
        let made = match kind {
            ResetKind::Deletion => self.kafka().delete_group(group),
            ResetKind::Reset | ResetKind::Undo => self.kafka().set_committed(group, &offsets),
        };
        let Err(error) = made else { return Ok(reset) };
        // It may have been made in part, or be made after the time-out.
        let stands = |now: Positions| {
            reset.moves.iter().all(|one| now.get(&place(one)).map(|next| next.0) == one.from)
        };
        if matches!(error.kind(), Kind::Passing | Kind::Unreachable)
            || !stands(positions(&self.kafka().committed(group)?))
        {
            bail!("{error}; if offsets have moved, undo change {}", reset.number);
        }
        self.context.store.write(|tx| resets::remove(tx, reset.number))?;
        Err(error.into())
    }

    /// Of those that exist.
    fn topic_ids(&self, moves: &[Move]) -> Result<BTreeMap<String, String>> {
        let names = BTreeSet::from_iter(moves.iter().map(|one| &one.topic));
        let found = names.into_iter().filter_map(|name| self.kafka().find_topic(name).transpose());
        found.map(|topic| Ok(topic.map(|topic| (topic.name, topic.id.0))?)).collect()
    }

    fn idle_positions(&self, group: &str) -> Result<Positions> {
        self.reach(group)?;
        self.check_idle(group)?;
        Ok(positions(&self.kafka().committed(group)?))
    }

    fn check_idle(&self, group: &str) -> Result<()> {
        let members = self.kafka().membership(group)?.members.len() as u64;
        ensure!(
            members == 0,
            Refusal::State(format!("the group has {}; stop its consumers first", counted(members, "member")))
        );
        Ok(())
    }
}

fn place(one: &Move) -> Place {
    Place { topic: one.topic.clone(), partition: Partition(one.partition) }
}
