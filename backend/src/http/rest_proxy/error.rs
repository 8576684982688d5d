//! Errors as `{"error_code","message"}`.

use std::fmt::Display;
use std::time::Duration;

use axum::http::StatusCode;
use axum::http::header::RETRY_AFTER;
use axum::response::{AppendHeaders, IntoResponse, Response};
use serde::Serialize;

use super::Media;
use crate::gateway::{Error, Obstacle};
use crate::http::problem::Cause;
use crate::kafka::{self, Kind};

pub const FORBIDDEN: u32 = 40301;

#[derive(Debug, Serialize)]
pub struct Rejection {
    #[serde(skip)]
    status: StatusCode,
    error_code: u32,
    message: String,
    #[serde(flatten)]
    record: Option<Box<Whereabouts>>,
    #[serde(skip)]
    retry_after_seconds: Option<u64>,
}

/// Of a record that is in the way, so that a program can step over it.
#[derive(Debug, Serialize)]
struct Whereabouts {
    topic: String,
    partition: i32,
    offset: i64,
}

impl Rejection {
    /// A code is a status, or a status and two more digits.
    pub fn new(error_code: u32, message: impl Display) -> Self {
        let status =
            StatusCode::from_u16(if error_code < 1000 { error_code } else { error_code / 100 } as u16);
        Self {
            status: status.expect("a code starts with a status"),
            error_code,
            message: message.to_string(),
            record: None,
            retry_after_seconds: None,
        }
    }

    /// For the one code that does not.
    pub fn with_status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }

    pub fn busy(message: impl Display, wait: Duration) -> Self {
        Self { retry_after_seconds: Some(wait.as_secs() + 1), ..Self::new(429, message) }
    }
}

impl From<kafka::Error> for Rejection {
    fn from(error: kafka::Error) -> Self {
        let code = match error.kind() {
            Kind::Illegal => 40002,
            Kind::Unauthenticated => 40101,
            Kind::Forbidden => FORBIDDEN,
            // Confluent's manual says 40401, and its server this.
            Kind::Missing => 40403,
            Kind::Lasting | Kind::Conflict => 50002,
            Kind::Passing => 50003,
            Kind::Unreachable => 50302,
        };
        Self::new(code, error)
    }
}

impl From<Error> for Rejection {
    fn from(error: Error) -> Self {
        match &error {
            Error::Kafka(error) => error.clone().into(),
            Error::NoPartition(_) => Self::new(40402, "Partition not found."),
            Error::NoInstance => Self::new(40403, error),
            Error::NameTaken => Self::new(40902, error),
            Error::State(_) => Self::new(40903, error),
            Error::Busy(_) => Self::busy(error, Duration::ZERO),
            Error::NoRegistry(_) => Self::new(42206, error),
            Error::Stuck(stuck) => {
                let code = if matches!(stuck.obstacle, Obstacle::TooLarge { .. }) { 413 } else { 40801 };
                let record = Whereabouts {
                    topic: stuck.place.topic.clone(),
                    partition: stuck.place.partition.0,
                    offset: stuck.offset.0,
                };
                Self { record: Some(record.into()), ..Self::new(code, &error) }
            }
        }
    }
}

/// For one record of those that were to be written.
pub fn record_code(error: &Error) -> u32 {
    match error {
        Error::Kafka(error) if error.kind() == Kind::Unauthenticated => 40101,
        Error::Kafka(error) if error.kind() == Kind::Forbidden => FORBIDDEN,
        _ if error.is_passing() => 50003,
        _ => 50002,
    }
}

impl IntoResponse for Rejection {
    fn into_response(self) -> Response {
        let retry = AppendHeaders(self.retry_after_seconds.map(|seconds| (RETRY_AFTER, seconds)));
        let body = serde_json::to_vec(&self).expect("it is plain data");
        (self.status, retry, axum::Extension(Cause(self.message)), body).into_response()
    }
}

/// For what the guard and the router refuse before any call is made.
pub fn refusal(status: StatusCode, detail: &str) -> Response {
    let code = if status == StatusCode::FORBIDDEN { FORBIDDEN } else { status.as_u16().into() };
    let rejection = Rejection::new(code, format!("HTTP {status}: {detail}"));
    super::labelled(Media::V2, rejection.into_response())
}
