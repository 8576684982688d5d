//! Errors as RFC 9457 problem documents.

use std::fmt::Display;

use axum::body::to_bytes;
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use axum::http::{Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use weir_shared::Problem;

use super::rest_proxy;
use crate::access::Verdict;
use crate::kafka::{self, Kind};
use crate::refusal::Refusal;

pub const MEDIA_TYPE: &str = "application/problem+json";

/// On a reply, for the audit log: why it is an error, or what of a success has failed.
#[derive(Clone)]
pub struct Cause(pub String);

#[derive(Debug)]
pub struct Failure {
    status: StatusCode,
    detail: String,
    field: Option<String>,
    replay: Option<String>,
}

impl Failure {
    pub fn new(status: StatusCode, detail: impl Display) -> Self {
        Self { status, detail: detail.to_string(), field: None, replay: None }
    }

    pub fn invalid(field: &str, cause: impl Display) -> Self {
        Self { field: Some(field.into()), ..Self::new(StatusCode::BAD_REQUEST, format!("{field}: {cause}")) }
    }

    pub fn not_found(detail: impl Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, detail)
    }

    pub fn verdict(&self) -> Verdict<'_> {
        Verdict { status: self.status.as_u16(), cause: Some(&self.detail) }
    }

    /// In the form of the interface that the path belongs to.
    pub fn for_path(self, path: &str) -> Response {
        if rest_proxy::owns(path) {
            rest_proxy::refusal(self.status, &self.detail)
        } else {
            self.into_response()
        }
    }

    pub fn document(self) -> Problem {
        let title = self.status.canonical_reason().unwrap_or("Error").into();
        Problem {
            title,
            status: self.status.as_u16(),
            detail: self.detail,
            field: self.field,
            replay: self.replay,
        }
    }
}

/// What is neither Weir's refusal nor that of Kafka's ACLs is a failure of Kafka or the database.
impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        let status = match error.downcast_ref().map(kafka::Error::kind) {
            Some(Kind::Forbidden) => StatusCode::FORBIDDEN,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        error.downcast::<Refusal>().map_or_else(|error| Self::new(status, format!("{error:#}")), Self::from)
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        let detail = refusal.to_string();
        let (status, field, replay) = match refusal {
            Refusal::Invalid { field, .. } => (StatusCode::BAD_REQUEST, Some(field), None),
            Refusal::NotAllowed(_) => (StatusCode::FORBIDDEN, Some("target.url".into()), None),
            Refusal::Forbidden(_) => (StatusCode::FORBIDDEN, None, None),
            Refusal::NotFound(_) => (StatusCode::NOT_FOUND, None, None),
            Refusal::State(_) => (StatusCode::CONFLICT, None, None),
            Refusal::Repeat { earlier, .. } => (StatusCode::CONFLICT, None, Some(earlier)),
            Refusal::KeyReused { earlier } => {
                (StatusCode::UNPROCESSABLE_ENTITY, Some("Idempotency-Key".into()), Some(earlier))
            }
            Refusal::QueueFull(_) => (StatusCode::TOO_MANY_REQUESTS, None, None),
        };
        Self { status, detail, field, replay }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let cause = Extension(Cause(self.detail.clone()));
        (self.status, cause, [(CONTENT_TYPE, MEDIA_TYPE)], Json(self.document())).into_response()
    }
}

/// Gives the framework's own refusals, such as of an unknown route, the same form as the other errors on their path.
pub async fn explain(method: &Method, uri: &Uri, response: Response) -> Response {
    let status = response.status();
    if !status.is_client_error()
        || response
            .headers()
            .get(CONTENT_TYPE)
            .is_some_and(|kind| !kind.as_bytes().starts_with(b"text/plain"))
    {
        return response;
    }
    let (mut parts, body) = response.into_parts();
    let detail = match to_bytes(body, 4096).await.unwrap_or_default() {
        text if text.is_empty() => format!("there is no {method} {}", uri.path()),
        text => String::from_utf8_lossy(&text).into(),
    };
    parts.headers.remove(CONTENT_TYPE);
    parts.headers.remove(CONTENT_LENGTH);
    (parts.headers, Failure::new(status, detail).for_path(uri.path())).into_response()
}
