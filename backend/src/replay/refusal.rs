//! Why a request about a replay is turned down. Every other error is an outage.

use std::fmt::Display;

use weir_shared::replay::Replay;

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("{field}: {cause}")]
    Invalid { field: &'static str, cause: String },
    #[error("target.url: {0}")]
    NotAllowed(String),
    #[error("there is no such replay")]
    NoSuchReplay,
    /// The job is not in a state for that.
    #[error("{0}")]
    State(String),
    #[error("{cause}")]
    Repeat { earlier: String, cause: String },
    #[error("this Idempotency-Key has launched {earlier} already, with another request")]
    KeyReused { earlier: String },
    #[error("{0} replays are queued already")]
    QueueFull(u64),
}

impl Refusal {
    pub fn invalid(field: &'static str, cause: impl Display) -> Self {
        Self::Invalid { field, cause: cause.to_string() }
    }

    /// `done` is what cannot be done to it, such as `paused`.
    pub(super) fn state(job: &Replay, done: &str) -> Self {
        let state = if job.stopping { "still stopping" } else { job.status.word() };
        let verb = if state == "failed" { "has" } else { "is" };
        Self::State(format!("replay {} {verb} {state}, and cannot be {done}", job.number))
    }
}
