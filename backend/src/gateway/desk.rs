//! Where requests put their questions to Kafka.

use std::sync::Arc;

use tokio::sync::Semaphore;

use crate::kafka::Kafka;

/// In an outage each question holds a thread for seconds, and the rest of Weir needs those threads too.
const QUESTIONS_AT_ONCE: usize = 24;

#[derive(Clone)]
pub struct Desk {
    kafka: Arc<Kafka>,
    turns: Arc<Semaphore>,
}

impl Desk {
    pub(super) fn new(kafka: Arc<Kafka>) -> Self {
        Self { kafka, turns: Semaphore::new(QUESTIONS_AT_ONCE).into() }
    }

    /// A question whose client leaves before its turn is never asked.
    pub async fn ask<T: Send + 'static>(&self, question: impl FnOnce(&Kafka) -> T + Send + 'static) -> T {
        let (kafka, turn) = (self.kafka.clone(), self.turns.clone().acquire_owned().await);
        let answer = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            question(&kafka)
        });
        answer.await.expect("a question does not panic")
    }
}
