//! What is known of each topic that is written to, kept fresh without a question to Kafka for every request.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio_util::task::TaskTracker;

use super::Controls;
use super::controls::Sending;
use super::lane::Lane;
use super::partition::Rota;
use crate::gateway::meter::{Meter, TopicMeter};
use crate::gateway::{Desk, Error, Result};
use crate::kafka::{Kafka, Kind, Limits, check_name};

/// New partitions and new settings are noticed this soon.
const FRESH_FOR: Duration = Duration::from_secs(5);

pub struct Destination {
    pub topic: String,
    pub log: bool,
    pub rota: Rota,
    pub limits: Limits,
    pub lane: Arc<Lane>,
    pub meter: Arc<TopicMeter>,
}

pub struct Destinations {
    desk: Desk,
    meter: Arc<Meter>,
    topics: Mutex<HashMap<String, Arc<Slot>>>,
    lanes: Mutex<HashMap<Sending, Arc<Lane>>>,
    tasks: TaskTracker,
}

#[derive(Default)]
struct Slot {
    /// With the time at which it came.
    answer: Mutex<Option<(Result<Arc<Destination>>, Instant)>>,
    asking: Arc<tokio::sync::Mutex<()>>,
}

impl Destinations {
    pub fn new(desk: Desk, meter: Arc<Meter>) -> Arc<Self> {
        Arc::new(Self {
            desk,
            meter,
            topics: Mutex::default(),
            lanes: Mutex::default(),
            tasks: TaskTracker::new(),
        })
    }

    /// `partitions` is how many the request counts on. If fewer are known, Kafka is asked again.
    pub async fn get(
        self: &Arc<Self>,
        topic: &str,
        controls: &Controls,
        partitions: i32,
    ) -> Result<Arc<Destination>> {
        check_name(topic)?;
        let (now, known) = (Instant::now(), self.topics.lock().get(topic).cloned());
        let slot = known.unwrap_or_else(|| self.topics.lock().entry(topic.into()).or_default().clone());
        let last = slot.answer.lock().clone().and_then(|(answer, at)| Some((answer.ok()?, at)));
        let usable = last.filter(|(last, _)| last.rota.count >= partitions && !last.lane.client.is_broken());
        let turn = match usable {
            Some((last, at)) if now < at + FRESH_FOR => return Ok(last),
            // One request waits for the new answer, and the rest go on with the old.
            Some((last, at)) if now < at + 2 * FRESH_FOR => match slot.asking.clone().try_lock_owned() {
                Ok(turn) => turn,
                Err(_) => return Ok(last),
            },
            _ => slot.asking.clone().lock_owned().await,
        };
        if let Some((answer, _)) = slot.answer.lock().clone().filter(|(_, at)| *at >= now) {
            return answer;
        }
        let (this, topic, sending, log) = (self.clone(), topic.to_owned(), controls.sending, controls.log);
        let ask = move |kafka: &Kafka| {
            let (_turn, fresh) = (turn, this.ask(kafka, &topic, sending, log));
            let mut answer = slot.answer.lock();
            let fresh = match (fresh, answer.take()) {
                // Through an outage, records wait in the buffer.
                (Err(Error::Kafka(error)), Some((Ok(last), _)))
                    if matches!(error.kind(), Kind::Unreachable | Kind::Passing)
                        && !last.lane.client.is_broken() =>
                {
                    Ok(last)
                }
                (fresh, _) => fresh,
            };
            if fresh.is_err() {
                this.topics.lock().remove(&topic);
            }
            answer.insert((fresh, Instant::now())).0.clone()
        };
        self.desk.ask(ask).await
    }

    fn ask(&self, kafka: &Kafka, topic: &str, mut sending: Sending, log: bool) -> Result<Arc<Destination>> {
        let (layout, limits) = (kafka.layout_for_producing(topic)?, Limits::of(kafka, topic)?);
        // A broker refuses a whole batch that is larger than the topic allows. Rounding keeps the lanes few.
        if let Some(most) = limits.batch_bytes_max.filter(|&most| most < sending.tuning.batch_bytes) {
            sending.tuning.batch_bytes = 1 << most.max(1).ilog2();
        }
        let lane = self.lane(kafka, sending)?;
        lane.client.refresh(topic)?;
        let rota = Rota::new(&layout, Instant::now());
        Ok(Destination { topic: topic.into(), log, rota, limits, lane, meter: self.meter.topic(topic) }
            .into())
    }

    fn lane(&self, kafka: &Kafka, sending: Sending) -> Result<Arc<Lane>> {
        let mut lanes = self.lanes.lock();
        if self.tasks.is_closed() {
            return Err(Error::Busy("Weir is stopping".into()));
        }
        if let Some(lane) = lanes.get(&sending).filter(|lane| !lane.client.is_broken()) {
            return Ok(lane.clone());
        }
        let lane = Arc::new(Lane::open(kafka, sending, self.meter.clone(), &self.tasks)?);
        lanes.insert(sending, lane.clone()).inspect(|broken| broken.close());
        Ok(lane)
    }

    /// Returns when every record that was taken is settled.
    pub async fn close(&self) {
        self.tasks.close();
        self.lanes.lock().values().for_each(|lane| lane.close());
        self.tasks.wait().await;
    }
}
