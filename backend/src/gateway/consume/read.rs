//! One records call, advanced a step at a time so that the instance's thread stays free for other calls.

use std::time::{Duration, Instant};

use tokio::sync::oneshot;

use super::delivery::{Stretch, Stretches};
use super::{Receipt, Session};
use crate::gateway::{Error, Obstacle, Result, Stuck};
use crate::kafka::{Event, Kind, Message, Place, Subscriber};
use crate::record::{Offset, Partition};

/// Of keys and values in one reply. It is Confluent's default.
const BYTES_MAX: usize = 64 << 20;
/// A reply that has grown to this takes no more records, unless the instance asks for a larger minimum.
const BODY_BYTES_ENOUGH: usize = 4 << 20;
/// Partitions start to fetch one after another. The first reply waits this long for those that are known to have more.
const STRAGGLERS_WITHIN: Duration = Duration::from_millis(250);
const RETRY_EVERY: Duration = Duration::from_millis(100);

/// Appends one record of this topic to a reply, or says why it cannot.
pub type Encode = Box<dyn Fn(&str, &Message<'_>, &mut Vec<u8>) -> std::result::Result<(), String> + Send>;

pub struct Ask {
    pub timeout: Option<Duration>,
    /// Keys and values must stay below this.
    pub max_bytes: Option<usize>,
    pub encode: Encode,
}

pub struct Page {
    /// What `encode` has written.
    pub body: Vec<u8>,
    pub receipt: Receipt,
}

pub struct Read {
    ask: Ask,
    reply: oneshot::Sender<Result<Page>>,
    /// `None` while the call waits for the group and the first fetch, which its time-out does not cover.
    deadline: Option<Instant>,
    gathered: Gathered,
}

#[derive(Default)]
struct Gathered {
    /// The session's, when gathering began.
    round: u64,
    body: Vec<u8>,
    bytes: usize,
    first_at: Option<Instant>,
    stretches: Stretches,
}

enum Stop {
    Dry,
    Full,
}

impl Read {
    pub fn new(ask: Ask, reply: oneshot::Sender<Result<Page>>) -> Self {
        Self { ask, reply, deadline: None, gathered: Gathered::default() }
    }

    pub fn refuse(self, error: Error) {
        let _ = self.reply.send(Err(error));
    }

    /// If the client has gone, what was gathered for it is read again.
    pub fn is_awaited(&self, session: &mut Session) -> bool {
        let is_gone = self.reply.is_closed();
        if is_gone && self.gathered.first_at.is_some() {
            session.read_again();
        }
        !is_gone
    }

    /// Answers, or returns itself with the time of its next step.
    pub fn advance(mut self, session: &mut Session) -> Option<(Self, Instant)> {
        match self.step(session) {
            Ok(Some(wake_at)) => return Some((self, wake_at)),
            Ok(None) => {
                let Gathered { body, stretches, .. } = self.gathered;
                let _ = self.reply.send(Ok(Page { body, receipt: session.hand_over(stretches) }));
            }
            Err(error) => {
                session.problem = Some(error.to_string());
                self.refuse(error);
            }
        }
        None
    }

    /// `None` when it is time to answer.
    fn step(&mut self, session: &mut Session) -> Result<Option<Instant>> {
        let prepared = session.prepare();
        // After a seek or a rebalance, what was gathered is no longer this instance's to give.
        if self.gathered.round != session.round() {
            self.gathered = Gathered { round: session.round(), ..Gathered::default() };
        }
        let is_fetching = match prepared {
            // An error must not cost the records that came before it.
            Err(_) if self.gathered.first_at.is_some() => return Ok(None),
            prepared => prepared?,
        };
        let min_bytes = session.settings.min_bytes;
        if let Some(client) = session.client().filter(|_| is_fetching) {
            match self.gathered.take_from(client, &self.ask, min_bytes) {
                Ok(Stop::Dry) => {}
                Ok(Stop::Full) => return Ok(None),
                Err(error) => {
                    // The client may have given up on the partition.
                    if matches!(error, Error::Kafka(_)) {
                        session.read_again();
                    }
                    return Err(error);
                }
            }
        }

        let (now, Gathered { bytes, first_at, stretches, .. }) = (Instant::now(), &self.gathered);
        let expects_more = session.expects_more_than(stretches);
        let is_starting = !is_fetching || expects_more && first_at.is_none();
        if self.deadline.is_none() && !(is_starting && session.is_patient(now)) {
            let wait = session.settings.wait;
            self.deadline = Some(now + self.ask.timeout.map_or(wait, |timeout| timeout.min(wait)));
        }
        let enough_at = first_at
            .filter(|_| Some(*bytes) > min_bytes)
            .map(|at| if expects_more { at + STRAGGLERS_WITHIN } else { at });
        let answer_at = self.deadline.into_iter().chain(enough_at).min();
        if answer_at.is_some_and(|at| at <= now) {
            return Ok(None);
        }
        Ok(answer_at.into_iter().chain((is_starting || answer_at.is_none()).then(|| now + RETRY_EVERY)).min())
    }
}

impl Gathered {
    /// Fails only if it holds no records. Otherwise what is in the way is left for the next call.
    fn take_from(&mut self, client: &mut Subscriber, ask: &Ask, min_bytes: Option<usize>) -> Result<Stop> {
        let limit = ask.max_bytes.map_or(BYTES_MAX, |limit| limit.min(BYTES_MAX));
        // Records come in long runs of one partition, so the map is touched once for each run.
        let mut run: Option<(Place, Stretch)> = None;
        let stop = loop {
            if self.body.len() >= if Some(self.bytes) > min_bytes { BODY_BYTES_ENOUGH } else { BYTES_MAX } {
                break Ok(Stop::Full);
            }
            let Some((topic, event)) = client.peek() else { break Ok(Stop::Dry) };
            let (partition, step) = match event {
                Ok(Event::End(partition, next)) => (partition, Stretch { next, records: 0, bytes: 0 }),
                Ok(Event::Record(message)) => match self.add(topic, &message, ask, limit) {
                    Ok(bytes) => (
                        message.record.partition,
                        Stretch { next: message.record.offset.next(), records: 1, bytes },
                    ),
                    Err(obstacle) => {
                        break Err(stuck(topic, message.record.partition, message.record.offset, obstacle));
                    }
                },
                // The client goes on by itself, and a topic that is deleted may come back.
                Err(error) if matches!(error.kind(), Kind::Passing | Kind::Missing) => {
                    client.advance();
                    continue;
                }
                Err(error) => break Err(error.into()),
            };
            match &mut run {
                Some((place, stretch)) if place.partition == partition && place.topic == topic => {
                    stretch.extend(step)
                }
                _ => self.note(run.replace((Place { topic: topic.into(), partition }, step))),
            }
            client.advance();
        };
        self.note(run);
        stop.or_else(|error| if self.first_at.is_some() { Ok(Stop::Full) } else { Err(error) })
    }

    /// Returns the record's size.
    #[inline]
    fn add(
        &mut self,
        topic: &str,
        message: &Message<'_>,
        ask: &Ask,
        limit: usize,
    ) -> std::result::Result<u64, Obstacle> {
        let bytes = [message.record.key, message.record.value].into_iter().flatten().map(<[u8]>::len).sum();
        if self.bytes + bytes >= limit {
            return Err(Obstacle::TooLarge { bytes, limit });
        }
        let length = self.body.len();
        if let Err(cause) = (ask.encode)(topic, message, &mut self.body) {
            self.body.truncate(length);
            return Err(Obstacle::Undecodable(cause));
        }
        self.bytes += bytes;
        self.first_at.get_or_insert_with(Instant::now);
        Ok(bytes as u64)
    }

    fn note(&mut self, run: Option<(Place, Stretch)>) {
        if let Some((place, run)) = run {
            self.stretches.entry(place).and_modify(|stretch| stretch.extend(run)).or_insert(run);
        }
    }
}

#[cold]
fn stuck(topic: &str, partition: Partition, offset: Offset, obstacle: Obstacle) -> Error {
    Box::new(Stuck { place: Place { topic: topic.into(), partition }, offset, obstacle }).into()
}
