//! What every request passes through: who is asking, whether they may, the record of it, and the reply's headers.

mod credentials;
mod record;
mod scope;

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::{Bytes, HttpBody};
use axum::extract::{DefaultBodyLimit, FromRequest, Request};
use axum::http::header::{self, HeaderName, UPGRADE};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
pub use credentials::{Asker, is_navigation};
pub use record::attempt;
use weir_shared::access::{Role, Standing};

use super::Server;
use super::listen::Peer;
use super::problem::{self, Failure};
use super::route::{Effect, Need, Route};
use crate::access::{Caller, Verdict};

const BODY_WITHIN: Duration = Duration::from_secs(60);

/// The page runs only its own files and loads nothing from another origin, and no other site may frame its buttons.
const PROTECTIONS: [(HeaderName, &str); 4] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; base-uri 'self'; form-action 'self'; frame-ancestors 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
];

pub async fn pass(server: Arc<Server>, route: &'static Route, request: Request) -> Response {
    let (started, method, uri) = (Instant::now(), request.method().clone(), request.uri().clone());
    let mut response = problem::explain(&method, &uri, answer(&server, route, request).await).await;
    let headers = response.headers_mut();
    // No browser reads the gateway's replies, and each header costs its callers time.
    if !route.is_rest_proxy() {
        for (name, value) in PROTECTIONS {
            headers.entry(name).or_insert(HeaderValue::from_static(value));
        }
        if let Some(location) = headers.get_mut(header::LOCATION) {
            let whole = [server.policy.site.prefix().as_bytes(), location.as_bytes()].concat();
            *location = whole.try_into().expect("both parts are valid in a header");
        }
    }
    let (status, took) = (response.status().as_u16(), started.elapsed());
    server.meter.served(route, status, took);
    tracing::debug!(status, millis = took.as_millis(), "{method} {}", uri.path());
    response
}

async fn answer(server: &Arc<Server>, route: &'static Route, request: Request) -> Response {
    let (mut parts, body) = request.into_parts();
    let asker = credentials::identify(server, route, &parts.headers);
    let who = || asker.as_ref().map(|asker| asker.caller.clone());
    let attempt =
        route.changes().then(|| attempt(who(), route.summary, &parts, record::describe(route, &parts)));
    if let Err(failure) = admit(server, route, &mut parts, asker).await {
        attempt.into_iter().for_each(|attempt| server.audit_log.count(attempt, &failure.verdict()));
        return credentials::refusal(route, &parts, failure);
    }
    let (body, bytes) = match route.body_bytes_max {
        Some(most) if !body.is_end_stream() => match body_within(Request::new(body), most, BODY_WITHIN).await
        {
            Ok(bytes) => (bytes.clone().into(), bytes),
            Err(failure) => {
                attempt.into_iter().for_each(|attempt| server.audit_log.count(attempt, &failure.verdict()));
                return failure.into_response();
            }
        },
        _ => (body, Bytes::new()),
    };
    let mut request = Request::from_parts(parts, body);
    if route.body_bytes_max.is_some() {
        DefaultBodyLimit::disable().apply(&mut request);
    }
    let handled = (route.handler)(request, server.clone());
    match (route.effect, attempt) {
        (Effect::Changes, Some(attempt)) => {
            record::change(server.clone(), route, attempt, bytes, handled).await
        }
        (_, Some(attempt)) => record::traffic(server, attempt, handled).await,
        (_, None) => handled.await,
    }
}

async fn admit(
    server: &Arc<Server>,
    route: &Route,
    parts: &mut Parts,
    asker: Option<Asker>,
) -> Result<(), Failure> {
    let forbidden = |detail: &str| Err(Failure::new(StatusCode::FORBIDDEN, detail));
    let (policy, headers) = (&server.policy, &parts.headers);
    if asker.as_ref().is_some_and(|asker| !asker.has_token())
        && route.need != Need::Nothing
        && !policy.site.knows_host(headers)
    {
        return forbidden(
            "this server is not known by that host name; give it with --public-url or --allow-origin",
        );
    }
    if (route.effect != Effect::Reads || headers.contains_key(UPGRADE))
        && !policy.site.accepts_origin(headers)
    {
        return forbidden(
            "the request comes from another site; give it with --public-url or --allow-origin if it is yours",
        );
    }
    let Some(asker) = asker else {
        return match route.need {
            Need::Nothing => Ok(()),
            _ if headers.contains_key(header::AUTHORIZATION) => {
                Err(Failure::new(StatusCode::UNAUTHORIZED, "the token is wrong"))
            }
            _ => Err(Failure::new(StatusCode::UNAUTHORIZED, "the token is missing")),
        };
    };
    if route.changes() && policy.read_only {
        return forbidden("this server runs with --read-only");
    }
    if let Err(failure) = authorize(server, route, parts, &asker.caller).await {
        // Some clients send their token only when they are asked for one.
        return Err(match (asker.standing, failure.verdict()) {
            (Standing::Anonymous, Verdict { status: 403, cause: Some(cause) }) => {
                Failure::new(StatusCode::UNAUTHORIZED, format!("the token is missing: {cause}"))
            }
            _ => failure,
        });
    }
    if let Some(peer) = parts.extensions.get::<Peer>().filter(|_| route.need != Need::Nothing) {
        peer.admit(asker.has_token());
    }
    parts.extensions.insert(asker);
    Ok(())
}

async fn authorize(
    server: &Server,
    route: &Route,
    parts: &mut Parts,
    caller: &Arc<Caller>,
) -> Result<(), Failure> {
    let (name, role) = (&caller.name, caller.role);
    match route.need {
        Need::RoleOrGateway(_) if role == Role::Gateway => {}
        Need::Role(needed) | Need::RoleOrGateway(needed) if !role.includes(needed) => {
            let detail =
                format!("this needs the role {}, and {name} has the role {}", needed.word(), role.word());
            return Err(Failure::new(StatusCode::FORBIDDEN, detail));
        }
        _ => {}
    }
    if caller.topics.are_limited() { scope::check(server, route, parts, caller).await } else { Ok(()) }
}

pub async fn body_within(mut request: Request, most: usize, within: Duration) -> Result<Bytes, Failure> {
    DefaultBodyLimit::max(most).apply(&mut request);
    let late =
        |_| Failure::new(StatusCode::REQUEST_TIMEOUT, format!("the body has not come within {within:?}"));
    let body = tokio::time::timeout(within, Bytes::from_request(request, &())).await.map_err(late)?;
    body.map_err(|error| match error.status() {
        status @ StatusCode::PAYLOAD_TOO_LARGE => {
            Failure::new(status, format!("the body is larger than {most} bytes"))
        }
        status => Failure::new(status, error),
    })
}
