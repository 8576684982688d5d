//! An HTTP endpoint as a target: at least once, with one request in flight for each partition.
//!
//! The requests run on a runtime of the job's own thread, which turns whenever the job waits for answers.

mod delivery;
mod endpoint;
mod request;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use delivery::Line;
pub use endpoint::{AllowedTarget, Endpoint, credential_header, same_endpoint};
use tokio::runtime::Runtime;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use weir_shared::replay::Replay;

use super::{Answer, Sent, Sink};
use crate::kafka::Message;
use crate::record::Partition;

/// How long requests that are on the wire get to finish when the job stops.
const ANSWERS_WITHIN: Duration = Duration::from_secs(2);

pub struct Http {
    /// A delivery that was given up has no answer.
    deliveries: JoinSet<(Partition, Option<Answer>)>,
    give_up: CancellationToken,
    line: Arc<Line>,
    id: String,
    topic: String,
    runtime: Runtime,
}

impl Http {
    pub fn open(endpoint: Endpoint, job: &Replay) -> Result<Self> {
        Ok(Self {
            deliveries: JoinSet::new(),
            give_up: CancellationToken::new(),
            line: Arc::new(Line::new(endpoint)?),
            id: job.replay_group_id.clone(),
            topic: job.topic.clone(),
            runtime: tokio::runtime::Builder::new_current_thread().enable_all().build()?,
        })
    }
}

fn answered(
    ended: Result<(Partition, Option<Answer>), tokio::task::JoinError>,
) -> Option<(Partition, Answer)> {
    let (partition, answer) = ended.expect("a delivery does not panic");
    Some((partition, answer?))
}

impl Sink for Http {
    fn send(&mut self, message: &Message<'_>) -> Result<Sent> {
        let record = message.record;
        let parcel = match message
            .headers()
            .and_then(|own| request::parcel(&self.line.endpoint, &self.id, &self.topic, record, own.iter()))
        {
            Ok(parcel) => parcel,
            Err(reason) => return Ok(Sent::Answered(Answer::Refused(reason))),
        };
        let (line, give_up, place) =
            (self.line.clone(), self.give_up.clone(), (record.partition, record.offset));
        let delivery = async move { (place.0, line.deliver(place, parcel, &give_up).await) };
        self.deliveries.spawn_on(delivery, self.runtime.handle());
        Ok(Sent::Pending)
    }

    fn answers_later(&self) -> bool {
        true
    }

    fn collect(&mut self, wait: Duration) -> Vec<(Partition, Answer)> {
        let first = self.runtime.block_on(async {
            match wait {
                Duration::ZERO => tokio::task::yield_now().await,
                _ if self.deliveries.is_empty() => tokio::time::sleep(wait).await,
                _ => return timeout(wait, self.deliveries.join_next()).await.ok().flatten(),
            }
            None
        });
        first
            .into_iter()
            .chain(std::iter::from_fn(|| self.deliveries.try_join_next()))
            .filter_map(answered)
            .collect()
    }

    fn wind_down(&mut self) -> Vec<(Partition, Answer)> {
        std::mem::take(&mut self.give_up).cancel();
        let mut answers = Vec::new();
        self.runtime.block_on(async {
            let all = async {
                while let Some(ended) = self.deliveries.join_next().await {
                    answers.extend(answered(ended));
                }
            };
            let _ = timeout(ANSWERS_WITHIN, all).await;
            self.deliveries.shutdown().await;
        });
        self.line.forget_troubles();
        answers
    }

    fn waiting_for(&self) -> Option<String> {
        self.line.waiting_for()
    }
}
