//! Following a topic as one of a consumer group, with the offsets kept in the database.
//!
//! Kafka decides who reads which partition. The database decides from where: a job saves its offsets in the same
//! transaction as its results, and every session starts from there.

mod gait;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, ensure};

pub use gait::BACKLOG_OFFSETS;
use gait::{Gait, Going};

use crate::kafka::{self, Batch, Edge, Member, Reader, TopicInfo};
use crate::record::{Offset, Partition, Time};
use crate::store::sources::{self, Advance, Lane};
use crate::store::{Redo, pipelines};
use crate::work::{Context, Every, Halt, Trouble};

const MEMBER_POLL: Duration = Duration::from_millis(100);
const JOINED_WITHIN: Duration = Duration::from_secs(2);
const TOPIC_POLL: Duration = Duration::from_millis(200);
const ADVERTISE_EVERY: Duration = Duration::from_secs(1);
/// A reader that gives nothing for this long, though its partitions have more, is replaced.
const DRY_MAX: Duration = Duration::from_secs(15);
/// A leader that has just been deposed can report an end from before that.
const LOSS_CONFIRMED_AFTER: Duration = Duration::from_secs(2);
/// A session that has lasted this long has got past whatever ended the last one.
const RECOVERED_AFTER: Duration = Duration::from_secs(2);

/// Which partitions a member of the group reads.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Share {
    /// Those that Kafka assigns to it. The other members write to the same database.
    Assigned,
    /// All. The group's name is not this database's alone, so other members do none of its work.
    Whole,
}

pub struct Source {
    /// The consumer group, and the name under which the offsets are stored.
    pub group: String,
    pub topic: String,
    pub share: Share,
    /// The id of the pipeline that it is deleted with.
    pub pipeline: Option<String>,
}

/// The saved places, and the ends of the topic as they were *after* those were read.
pub struct Survey {
    pub lanes: Vec<Lane>,
    pub ends: BTreeMap<Partition, Offset>,
    pub topic: TopicInfo,
}

impl Survey {
    pub fn lag(&self) -> u64 {
        self.lanes.iter().map(|lane| lane.next.until(self.ends[&lane.partition])).sum()
    }
}

impl Source {
    /// Compares the database with the topic, and takes in partitions that are new.
    pub fn survey(&self, context: &Context) -> Result<Survey> {
        let Context { kafka, store, .. } = context;
        let (name, group, mut is_second_look) = (&self.topic, &self.group, false);
        loop {
            let (known, lanes) =
                store.read(|tx| Ok((sources::find(tx, group)?, sources::lanes(tx, group)?)))?;
            let topic = kafka.topic(name)?;
            if known.as_ref().is_some_and(|known| known.topic_id != topic.id) {
                let cause = format!(
                    "the topic {name} is not the one that this database has counted: it was deleted and created \
                     again, or this is another cluster"
                );
                return Err(Halt(cause).into());
            }
            if let Some(cause) = known.and_then(|known| known.broken) {
                return Err(Halt(cause).into());
            }
            if lanes.len() < topic.partition_count as usize {
                let starts = kafka.offsets(&topic, Edge::Start)?;
                store.write(|tx| {
                    self.pipeline.iter().try_for_each(|id| pipelines::progress(tx, id).map(drop))?;
                    sources::extend(tx, group, &topic.id, starts, &BTreeMap::new(), Time::now())
                })?;
                continue;
            }
            let ends = kafka.offsets(&topic, Edge::End)?;
            let end_of = |lane: &Lane| {
                ends.get(&lane.partition).with_context(|| format!("{name}/{} is unknown", lane.partition))
            };
            let reached = lanes.iter().map(|lane| Ok((lane, *end_of(lane)?))).collect::<Result<Vec<_>>>()?;
            match reached.into_iter().find(|(lane, end)| lane.next > *end) {
                None => return Ok(Survey { lanes, ends, topic }),
                Some((Lane { partition, next, .. }, end)) if is_second_look => {
                    let cause = format!(
                        "partition {partition} of {name} ends at offset {end}, but the database has read up to \
                         {next}: Kafka has lost records"
                    );
                    return self.break_off(context, cause);
                }
                Some(_) => std::thread::sleep(LOSS_CONFIRMED_AFTER),
            }
            is_second_look = true;
        }
    }

    /// Stops for good. Once the log had grown again, a later run could not tell that the saved offsets now stand for
    /// other records.
    fn break_off<T>(&self, context: &Context, cause: String) -> Result<T> {
        context.store.write(|tx| sources::set_broken(tx, &self.group, &cause))?;
        Err(Halt(cause).into())
    }

    /// Joins the group, and calls `work` for each assignment until the stop or an error.
    pub fn follow(
        &self,
        context: &Context,
        trouble: &Trouble,
        mut work: impl FnMut(&mut Session<'_>) -> Result<()>,
    ) -> Result<()> {
        // The pipeline's regular survey reports a missing topic or an outage. As this job's trouble too, it
        // would stay on show until a session had lasted.
        while let Err(error) = self.survey(context) {
            if error.is::<Halt>() || context.stopping() {
                return Err(error);
            }
            context.sleep(TOPIC_POLL);
        }
        let (member, joined) = (Member::join(&context.kafka, &self.group, &self.topic)?, Instant::now());
        let (mut assignment, mut next_gait) = (None, None);
        while !context.stopping() {
            let Some(partitions) = assignment.take() else {
                // A poll waits its time out, whatever it has served.
                assignment = member.poll(if joined.elapsed() < JOINED_WITHIN {
                    MEMBER_POLL / 20
                } else {
                    MEMBER_POLL
                })?;
                continue;
            };
            let (lanes, share, behind) = self.readable_lanes(context, &partitions)?;
            if lanes.is_empty() {
                trouble.clear();
                continue;
            }
            let from: Vec<_> = lanes.iter().map(|lane| (lane.partition, lane.next)).collect();
            // The order processor has no windows, and so no use for reading in step.
            let gait = next_gait
                .unwrap_or_else(|| if self.pipeline.is_some() { Gait::at(behind) } else { Gait::Live });
            let mut session = Session {
                reader: match gait {
                    Gait::Live => Reader::open(&context.kafka, &self.group, &self.topic, &from)?,
                    Gait::Backlog { widened } => {
                        Reader::for_backlog(&context.kafka, &self.group, &self.topic, &from, widened)?
                    }
                },
                gait,
                next_gait: None,
                going: Going::default(),
                first_read: None,
                is_gauged: gait != Gait::Backlog { widened: 1 },
                lanes,
                share,
                context,
                source: self,
                member: &member,
                trouble,
                opened: Instant::now(),
                next_assignment: None,
                unadvertised: from.into_iter().collect(),
                poll: Every::new(MEMBER_POLL),
                advertise: Every::new(ADVERTISE_EVERY),
                look: Every::new(DRY_MAX),
            };
            let outcome = work(&mut session);
            next_gait = session.next_gait;
            assignment = match outcome {
                Ok(()) => {
                    session.advertise().map(|()| session.next_assignment.or(next_gait.map(|_| partitions)))?
                }
                // Such as when a partition's last owner got in one more save. To leave the group over that would set
                // off the next rebalance, and with it the same again.
                Err(error) if error.is::<Redo>() => session.next_assignment.or(Some(partitions)),
                Err(error) => match error.downcast_ref() {
                    Some(kafka::Error::Gone(cause)) => return self.break_off(context, cause.clone()),
                    _ => return Err(error),
                },
            };
        }
        Ok(())
    }

    /// This member's saved places, moved past whatever retention has removed, what part of all they are, and their lag.
    fn readable_lanes(&self, context: &Context, assigned: &[Partition]) -> Result<(Vec<Lane>, f64, u64)> {
        let Survey { mut lanes, topic, ends } = self.survey(context)?;
        lanes.retain(|lane| self.share == Share::Whole || assigned.contains(&lane.partition));
        let (starts, now) = (context.kafka.offsets(&topic, Edge::Start)?, Time::now());
        for lane in lanes.iter_mut().filter(|lane| lane.next < starts[&lane.partition]) {
            let (partition, from, to) = (lane.partition, lane.next, starts[&lane.partition]);
            context.store.write(|tx| sources::skip_expired(tx, &self.group, *lane, to, now))?;
            tracing::warn!(
                "offsets {from} to {to} of {}/{partition} expired before {} read them",
                self.topic,
                self.group
            );
            lane.next = to;
        }
        let share = lanes.len() as f64 / f64::from(topic.partition_count);
        let behind = lanes.iter().map(|lane| lane.next.until(ends[&lane.partition])).sum();
        Ok((lanes, share, behind))
    }
}

/// One assignment's worth of reading. What is unsaved when it ends is dropped, and read again.
pub struct Session<'a> {
    pub reader: Reader,
    /// Where the reader began.
    pub lanes: Vec<Lane>,
    /// Of the topic's partitions, from 0 to 1.
    pub share: f64,
    context: &'a Context,
    source: &'a Source,
    member: &'a Member,
    trouble: &'a Trouble,
    opened: Instant,
    gait: Gait,
    next_gait: Option<Gait>,
    going: Going,
    first_read: Option<Instant>,
    /// Whether it is settled that its fetches are large enough.
    is_gauged: bool,
    next_assignment: Option<Vec<Partition>>,
    unadvertised: BTreeMap<Partition, Offset>,
    poll: Every,
    advertise: Every,
    look: Every,
}

impl Session<'_> {
    /// Keeps up the membership, and says whether these partitions are still ours.
    pub fn goes_on(&mut self) -> Result<bool> {
        if self.next_assignment.is_none() && self.poll.due() {
            self.next_assignment = self.member.poll(Duration::ZERO)?;
            if self.opened.elapsed() >= RECOVERED_AFTER {
                self.trouble.clear();
            }
            if !self.unadvertised.is_empty() && self.advertise.due() {
                self.advertise()?;
            }
            if self.reader.dry_for() >= DRY_MAX && self.look.due() {
                self.check_reader()?;
            }
        }
        Ok(self.next_assignment.is_none() && !self.is_changing_reader() && !self.context.stopping())
    }

    pub fn is_for_backlog(&self) -> bool {
        self.gait != Gait::Live
    }

    /// Whether it has ended only for another with the same partitions.
    pub fn is_changing_reader(&self) -> bool {
        self.next_gait.is_some()
    }

    /// As [`Reader::read_in_step`]. It notes what [`Self::keep_up`] goes by.
    pub fn read(&mut self, most: usize, wait: Duration, patient: bool) -> Batch {
        let asked = Instant::now();
        let batch = self.reader.read_in_step(most, wait, patient);
        match self.first_read {
            Some(_) => self.going.waited += asked.elapsed(),
            None => self.first_read = (!batch.is_empty()).then(Instant::now),
        }
        batch
    }

    /// Returns how many offsets lie beyond these. If another kind of reader would suit that better, it ends the session.
    pub fn keep_up(&mut self, positions: impl Iterator<Item = (Partition, Offset)>) -> u64 {
        let behind = self.reader.behind(positions);
        self.going.elapsed = self.first_read.map(|first| first.elapsed()).unwrap_or_default();
        let mut gait = self.going.gait(self.gait, behind);
        if !self.is_gauged
            && behind >= 3 * BACKLOG_OFFSETS
            && self.going.is_starved()
            && let Some(memory) = self.reader.fetch_memory()
        {
            self.is_gauged = true;
            gait = Gait::widened(self.context.kafka.round_trip(), memory);
        }
        self.next_gait = Some(gait).filter(|next| *next != self.gait);
        behind
    }

    /// Behind an open transaction a new reader gets no further, and does no harm.
    fn check_reader(&self) -> Result<()> {
        let Survey { lanes, ends, .. } = self.source.survey(self.context)?;
        let is_ours = |lane: &&Lane| self.lanes.iter().any(|own| own.partition == lane.partition);
        let has_all = lanes.iter().filter(is_ours).all(|lane| lane.next >= ends[&lane.partition]);
        ensure!(has_all, Redo("the reader has fallen silent".into()));
        Ok(())
    }

    /// Notes what has been saved, for the group's offsets to follow.
    pub fn saved(&mut self, advances: &[Advance]) {
        self.unadvertised.extend(advances.iter().map(|advance| (advance.partition, advance.to)));
    }

    fn advertise(&mut self) -> Result<()> {
        if self.next_assignment.is_none() && !self.unadvertised.is_empty() {
            self.member.advertise(std::mem::take(&mut self.unadvertised))?;
        }
        Ok(())
    }
}

/// How far a session has read, against how far it has saved.
pub struct Cursor(BTreeMap<Partition, Advance>);

impl Cursor {
    pub fn new(lanes: &[Lane]) -> Self {
        let at = |&Lane { partition, next, .. }: &Lane| {
            (partition, Advance { partition, from: next, to: next, clock: None })
        };
        Self(lanes.iter().map(at).collect())
    }

    /// The step that the partition's next save will take.
    pub fn step(&mut self, partition: Partition) -> &mut Advance {
        self.0.get_mut(&partition).expect("a reader yields only the partitions that it was given")
    }

    pub fn reach(&mut self, partition: Partition, next: Offset) {
        let step = self.step(partition);
        step.to = step.to.max(next);
    }

    pub fn positions(&self) -> impl Iterator<Item = (Partition, Offset)> {
        self.0.values().map(|step| (step.partition, step.to))
    }

    pub fn has_moved(&self) -> bool {
        self.0.values().any(|step| step.from != step.to)
    }

    /// The steps to save. The next ones begin where these end.
    pub fn take(&mut self) -> Vec<Advance> {
        let moved = self.0.values_mut().filter(|step| step.from != step.to);
        moved.map(|step| std::mem::replace(step, Advance { from: step.to, clock: None, ..*step })).collect()
    }
}
