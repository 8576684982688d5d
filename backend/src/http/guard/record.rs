//! Putting a request and its outcome into the audit log.

use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;

use axum::body::Bytes;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use compact_str::CompactString;
use futures_util::future::BoxFuture;
use serde_json::Value;

use crate::access::{Attempt, Caller, Verdict};
use crate::http::input::{self, is_named};
use crate::http::listen::Peer;
use crate::http::problem::Cause;
use crate::http::route::{Effect, Route};
use crate::http::{Failure, Server, blocking};

/// By nginx's custom.
const CALLER_LEFT: Verdict<'_> = Verdict { status: 499, cause: Some("the caller left before the answer") };

/// The method, the path and the parameters.
pub fn describe(route: &Route, parts: &Parts) -> CompactString {
    let (path, mut request) = (parts.uri.path(), CompactString::new(parts.method.as_str()));
    request.push(' ');
    // Consumer instances come and go under random names, so they are counted by their group.
    match path.split_once("/instances/").filter(|_| route.effect == Effect::Traffic) {
        Some((group, _)) => request.extend([group, "/instances/…"]),
        None => request.push_str(path),
    }
    if route.effect == Effect::Changes {
        // Only those that the route takes: one that is made up may hold a secret.
        let pairs = parts.uri.query().into_iter().flat_map(|query| query.split('&'));
        let name = |pair: &str| {
            url::form_urlencoded::parse(pair.as_bytes()).next().map(|(name, _)| name.into_owned())
        };
        let is_taken = |pair: &&str| {
            name(pair).is_some_and(|name| route.parameters.iter().any(|own| is_named(&name, own.name)))
        };
        for (index, pair) in pairs.filter(is_taken).enumerate() {
            request.extend([if index == 0 { "?" } else { "&" }, pair]);
        }
    }
    request
}

pub fn attempt(
    who: Option<Arc<Caller>>,
    action: &'static str,
    parts: &Parts,
    request: CompactString,
) -> Attempt {
    // The nearest proxy's word. It is kept beside the address that is known, since anyone can send it.
    let forwarded =
        parts.headers.get_all("x-forwarded-for").into_iter().next_back().and_then(|list| list.to_str().ok());
    Attempt {
        who,
        from: parts.extensions.get::<Peer>().map_or(IpAddr::V4(Ipv4Addr::UNSPECIFIED), Peer::address),
        forwarded_for: forwarded.and_then(|list| list.rsplit(',').next()?.trim().parse().ok()),
        action,
        request,
    }
}

fn verdict(response: &Response) -> Verdict<'_> {
    Verdict {
        status: response.status().as_u16(),
        cause: response.extensions().get::<Cause>().map(|cause| &*cause.0),
    }
}

/// On a task of its own, so that a caller who leaves neither stops it half-way nor hides how it went.
pub async fn change(
    server: Arc<Server>,
    route: &'static Route,
    attempt: Attempt,
    body: Bytes,
    handled: BoxFuture<'static, Response>,
) -> Response {
    let tasks = server.tasks.clone();
    let recorded = tasks.spawn(async move {
        let recorder = server.clone();
        let begun = blocking(move || recorder.audit_log.begin(&attempt)).await?;
        let response = handled.await;
        // Only a body that was understood is known to have its credentials in their place.
        let body =
            (response.status().is_success() && route.example.is_some()).then(|| without_credentials(&body));
        server.audit_log.finish(begun, &verdict(&response), body.flatten().as_deref());
        Ok::<_, Failure>(response)
    });
    recorded.await.unwrap_or_else(|panic| Err(anyhow::Error::from(panic).into())).into_response()
}

pub async fn traffic(server: &Server, attempt: Attempt, handled: BoxFuture<'static, Response>) -> Response {
    /// Records that were taken are written even if their sender leaves.
    struct Pending<'a>(&'a Server, Option<Attempt>);

    impl Drop for Pending<'_> {
        fn drop(&mut self) {
            self.1.take().into_iter().for_each(|attempt| self.0.audit_log.count(attempt, &CALLER_LEFT));
        }
    }

    let mut pending = Pending(server, Some(attempt));
    let response = handled.await;
    pending.1.take().into_iter().for_each(|attempt| server.audit_log.count(attempt, &verdict(&response)));
    response
}

fn without_credentials(body: &[u8]) -> Option<String> {
    let mut body: Value = input::json(body).ok()?;
    for place in ["/auth", "/target/auth"] {
        body.pointer_mut(place)
            .filter(|auth| !auth.is_null())
            .into_iter()
            .for_each(|auth| *auth = "(hidden)".into());
    }
    // Serde takes a struct as a list of its fields too, in which no name tells which is which.
    body.get("target").is_none_or(Value::is_object).then(|| body.to_string())
}
