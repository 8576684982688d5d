//! Errors as RFC 9457 problem documents.

use std::fmt::Display;

use axum::Json;
use axum::body::to_bytes;
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use axum::http::{Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use weir_shared::Problem;

use super::rest_proxy;
use crate::refusal::Refusal;

pub const MEDIA_TYPE: &str = "application/problem+json";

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

/// What is no refusal is a failure of Kafka or the database.
impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        error
            .downcast::<Refusal>()
            .map_or_else(|error| Self::new(StatusCode::SERVICE_UNAVAILABLE, format!("{error:#}")), Self::from)
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        let detail = refusal.to_string();
        let (status, field, replay) = match refusal {
            Refusal::Invalid { field, .. } => (StatusCode::BAD_REQUEST, Some(field), None),
            Refusal::NotAllowed(_) => (StatusCode::FORBIDDEN, Some("target.url".into()), None),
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
        (self.status, [(CONTENT_TYPE, MEDIA_TYPE)], Json(self.document())).into_response()
    }
}

/// Gives the guard's and the framework's own refusals (no such route, wrong method, body too large) the same form as
/// the other errors on their path.
pub async fn explain(method: Method, uri: Uri, response: Response) -> Response {
    let status = response.status();
    if !status.is_client_error()
        || response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().ends_with(b"json"))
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
    match rest_proxy::owns(uri.path()) {
        true => (parts.headers, rest_proxy::refusal(status, &detail)).into_response(),
        false => (parts.headers, Failure::new(status, detail)).into_response(),
    }
}
