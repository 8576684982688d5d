//! Why a request is turned down. Every other error is an outage.

use std::fmt::Display;

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("{field}: {cause}")]
    Invalid { field: String, cause: String },
    #[error("target.url: {0}")]
    NotAllowed(String),
    /// It is beyond what the caller has been granted.
    #[error("{0}")]
    Forbidden(String),
    #[error("{0}")]
    NotFound(String),
    /// Things are not in a state for that.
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
    pub fn invalid(field: &str, cause: impl Display) -> Self {
        Self::Invalid { field: field.into(), cause: cause.to_string() }
    }
}
