//! Version 2 of Confluent's REST Proxy protocol. `docs/gateway.md` has the calls, and how Weir differs.

mod body;
mod consumers;
mod error;
mod intake;
mod media;
mod metadata;
mod produce;
mod records;
mod routes;

use std::sync::Arc;

use axum::extract::{FromRequestParts, Path, Request};
use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{IntoResponse, Response};
pub use error::refusal;
use error::{FORBIDDEN, Rejection};
pub use intake::Intake;
use media::{Media, Offers};
pub use routes::{errors, routes};
use serde::Serialize;

use super::guard::Asker;
use super::route::Route;
use super::{Server, State};
use crate::gateway::Gateway;

/// A request that has passed the rate limit, and whose reply's type is settled.
pub struct Call {
    server: Arc<Server>,
    asker: Asker,
    /// The variable parts of the path, decoded.
    names: Vec<String>,
    parts: Parts,
    accept: Media,
    body: Vec<u8>,
    _share: intake::Share,
}

type Answer = Result<Response, Rejection>;

/// Whether errors on this path have the protocol's form.
pub fn owns(path: &str) -> bool {
    path.split('/').nth(1).is_some_and(|first| ["", "brokers", "topics", "consumers", "v3"].contains(&first))
}

/// What clients probe to see whether the proxy is up.
pub fn root(headers: &HeaderMap) -> Response {
    match media::negotiate(headers, media::PLAIN) {
        Ok(accept) => labelled(accept, "{}".into_response()),
        Err(rejection) => labelled(Media::V2, rejection.into_response()),
    }
}

fn route<A: Future<Output = Answer> + Send + 'static>(
    method: Method,
    path: &'static str,
    offers: Offers,
    handler: fn(Call) -> A,
) -> Route {
    let handler = move |server: State, asker: Asker, request: Request| async move {
        let negotiated = media::negotiate(request.headers(), offers);
        let accept = *negotiated.as_ref().unwrap_or(&Media::V2);
        let answer = async { handler(Call::read(server.0, asker, request, negotiated?).await?).await }.await;
        labelled(accept, answer.into_response())
    };
    Route::new(method, path, handler).body_bytes(None)
}

/// Errors too are labelled with the negotiated type.
fn labelled(media: Media, mut response: Response) -> Response {
    if response.status() != StatusCode::NO_CONTENT {
        response.headers_mut().insert(CONTENT_TYPE, media.header());
    }
    response
}

impl Call {
    async fn read(
        server: Arc<Server>,
        asker: Asker,
        request: Request,
        accept: Media,
    ) -> Result<Self, Rejection> {
        let (mut parts, body) = request.into_parts();
        let (body, _share) = server.intake.admit(&parts.headers, body).await?;
        let Path(names) =
            Path::from_request_parts(&mut parts, &()).await.map_err(|error| Rejection::new(400, error))?;
        Ok(Self { server, asker, names, parts, accept, body, _share })
    }

    fn gateway(&self) -> &Gateway {
        &self.server.app.gateway
    }

    fn check(&self, topics: impl IntoIterator<Item: AsRef<str>>) -> Result<(), Rejection> {
        self.asker.check(topics).map_err(|refusal| Rejection::new(FORBIDDEN, refusal))
    }

    /// `None` if there is no body, or it is `null`.
    fn optional<'a, T: serde::Deserialize<'a>>(&'a self) -> Result<Option<T>, Rejection> {
        if self.parts.method == Method::POST && !self.body.is_empty() {
            media::content(&self.parts.headers)?;
        }
        body::parse(&self.body)
    }

    fn required<'a, T: serde::Deserialize<'a>>(&'a self) -> Result<T, Rejection> {
        self.optional()?.ok_or_else(|| Rejection::new(422, "the request needs a body"))
    }
}

fn json(value: impl Serialize) -> Answer {
    Ok(Response::new(serde_json::to_vec(&value).expect("replies are plain data").into()))
}

fn done(outcome: crate::gateway::Result<()>) -> Answer {
    outcome?;
    Ok(StatusCode::NO_CONTENT.into_response())
}
