//! Version 2 of Confluent's REST Proxy protocol. `docs/gateway.md` has the calls, and how Weir differs.

mod body;
mod consumers;
mod error;
mod intake;
mod media;
mod metadata;
mod produce;
mod records;

use std::sync::Arc;

use axum::Router;
use axum::extract::{FromRequestParts, Path, Request};
use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, MethodRouter, on};
use error::Rejection;
pub use error::refusal;
pub use intake::Intake;
use media::{Media, Offers};
use serde::Serialize;

use super::{Server, State};
use crate::gateway::Gateway;

const INSTANCE: &str = "/consumers/{group}/instances/{name}";

/// A request that has passed the rate limit, and whose reply's type is settled.
pub struct Call {
    server: Arc<Server>,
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

/// A records call is a `GET` that moves an instance's positions.
pub fn changes(path: &str) -> bool {
    path.starts_with("/consumers/") && path.trim_end_matches('/').ends_with("/records")
}

pub fn routes() -> Router<Arc<Server>> {
    use MethodFilter as M;
    use media::{CONTROL, PLAIN, RECORDS};
    let instance = |path| format!("{INSTANCE}{path}");
    let routes = [
        ("/brokers".into(), call(M::GET, PLAIN, metadata::brokers)),
        ("/topics".into(), call(M::GET, PLAIN, metadata::topics)),
        (
            "/topics/{topic}".into(),
            call(M::GET, PLAIN, metadata::topic).merge(call(M::POST, PLAIN, produce::produce)),
        ),
        ("/topics/{topic}/partitions".into(), call(M::GET, PLAIN, metadata::partitions)),
        (
            "/topics/{topic}/partitions/{partition}".into(),
            call(M::GET, PLAIN, metadata::partition).merge(call(M::POST, PLAIN, produce::produce)),
        ),
        ("/topics/{topic}/partitions/{partition}/offsets".into(), call(M::GET, PLAIN, metadata::offsets)),
        ("/consumers/{group}".into(), call(M::POST, CONTROL, consumers::create)),
        (instance(""), call(M::DELETE, CONTROL, consumers::delete)),
        (
            instance("/subscription"),
            call(M::GET, CONTROL, consumers::subscription)
                .merge(call(M::POST, CONTROL, consumers::subscribe))
                .merge(call(M::DELETE, CONTROL, consumers::unsubscribe)),
        ),
        (
            instance("/assignments"),
            call(M::GET, CONTROL, consumers::assignment).merge(call(M::POST, CONTROL, consumers::assign)),
        ),
        (instance("/positions"), call(M::POST, CONTROL, consumers::seek)),
        (instance("/positions/beginning"), call(M::POST, CONTROL, consumers::seek_to_beginning)),
        (instance("/positions/end"), call(M::POST, CONTROL, consumers::seek_to_end)),
        (
            instance("/offsets"),
            call(M::GET, CONTROL, consumers::committed).merge(call(M::POST, CONTROL, consumers::commit)),
        ),
        (instance("/records"), call(M::GET, RECORDS, records::records)),
    ];
    let with_and_without_slash = |router: Router<_>, (path, methods): (String, MethodRouter<_>)| {
        router.route(&format!("{path}/"), methods.clone()).route(&path, methods)
    };
    routes.into_iter().fold(Router::new(), with_and_without_slash)
}

/// What clients probe to see whether the proxy is up.
pub fn root(headers: &HeaderMap) -> Response {
    match media::negotiate(headers, media::PLAIN) {
        Ok(accept) => labelled(accept, "{}".into_response()),
        Err(rejection) => labelled(Media::V2, rejection.into_response()),
    }
}

fn call<A: Future<Output = Answer> + Send + 'static>(
    method: MethodFilter,
    offers: Offers,
    handler: fn(Call) -> A,
) -> MethodRouter<Arc<Server>> {
    on(method, move |server: State, request: Request| async move {
        let negotiated = media::negotiate(request.headers(), offers);
        let accept = *negotiated.as_ref().unwrap_or(&Media::V2);
        let answer = async { handler(Call::read(server.0, request, negotiated?).await?).await }.await;
        labelled(accept, answer.into_response())
    })
}

/// Errors too are labelled with the negotiated type.
fn labelled(media: Media, mut response: Response) -> Response {
    if response.status() != StatusCode::NO_CONTENT {
        response.headers_mut().insert(CONTENT_TYPE, media.header());
    }
    response
}

impl Call {
    async fn read(server: Arc<Server>, request: Request, accept: Media) -> Result<Self, Rejection> {
        let (mut parts, body) = request.into_parts();
        let (body, _share) = server.intake.admit(&parts.headers, body).await?;
        let Path(names) =
            Path::from_request_parts(&mut parts, &()).await.map_err(|error| Rejection::new(400, error))?;
        Ok(Self { server, names, parts, accept, body, _share })
    }

    fn gateway(&self) -> &Gateway {
        &self.server.app.gateway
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
