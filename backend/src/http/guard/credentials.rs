//! Finding out who is asking, and asking them for a token.

use std::sync::Arc;

use axum::extract::{FromRequestParts, OptionalFromRequestParts};
use axum::http::header::{ACCEPT, AUTHORIZATION, USER_AGENT, WWW_AUTHENTICATE};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName, StatusCode};
use axum::response::{IntoResponse, Response};
use axum_extra::extract::CookieJar;
use axum_extra::headers::authorization::{Basic, Bearer};
use axum_extra::headers::{Authorization, HeaderMapExt};
use weir_shared::access::{Identity, Standing};

use crate::access::{Caller, Session};
use crate::http::route::Route;
use crate::http::{Failure, Server, pages, rest_proxy};
use crate::record::Time;

/// A caller whom the guard has let in. A handler takes it as an argument.
#[derive(Clone)]
pub struct Asker {
    pub caller: Arc<Caller>,
    pub standing: Standing,
    pub session: Option<Session>,
}

impl Asker {
    pub fn identity(&self) -> Identity {
        self.caller.identity(self.standing)
    }

    /// For an answer that has no end of its own, and must not outlast the session or hold up a stop.
    pub fn is_still_welcome(&self, server: &Server) -> bool {
        !server.draining.is_cancelled()
            && self.session.as_ref().is_none_or(|session| server.sessions.holds(session, Time::now()))
    }

    pub fn has_token(&self) -> bool {
        matches!(self.standing, Standing::Token | Standing::Session)
    }
}

impl std::ops::Deref for Asker {
    type Target = Caller;

    fn deref(&self) -> &Caller {
        &self.caller
    }
}

impl<S: Sync> FromRequestParts<S> for Asker {
    type Rejection = StatusCode;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, StatusCode> {
        parts.extensions.remove().ok_or(StatusCode::UNAUTHORIZED)
    }
}

impl<S: Sync> OptionalFromRequestParts<S> for Asker {
    type Rejection = std::convert::Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Option<Self>, Self::Rejection> {
        Ok(parts.extensions.remove())
    }
}

pub fn identify(server: &Server, route: &Route, headers: &HeaderMap) -> Option<Asker> {
    let tokens = &server.policy.tokens;
    let anonymous =
        |standing| tokens.anonymous.clone().map(|caller| Asker { caller, standing, session: None });
    // Clients that were set up for another proxy may still send its password.
    if tokens.is_empty() {
        return anonymous(Standing::Open);
    }
    let token =
        match (headers.typed_get::<Authorization<Bearer>>(), headers.typed_get::<Authorization<Basic>>()) {
            (Some(bearer), _) => tokens.find(bearer.token()),
            (_, Some(basic)) => tokens.find(basic.password()),
            _ => None,
        };
    let by_token =
        token.map(|token| Asker { caller: token.caller.clone(), standing: Standing::Token, session: None });
    // One of the gateway's changes is a GET, which a link on another site could make with the cookie.
    let by_session = || {
        let cookies = (!route.is_rest_proxy()).then(|| CookieJar::from_headers(headers))?;
        let ticket = cookies.get(&server.sessions.cookie_name())?;
        let (caller, session) = server.sessions.check(ticket.value(), tokens, Time::now())?;
        Some(Asker { caller, standing: Standing::Session, session: Some(session) })
    };
    // The header may be meant for a proxy in front, so a session counts beside it. But a wrong token is not the lack of one.
    let without = || anonymous(Standing::Anonymous).filter(|_| !headers.contains_key(AUTHORIZATION));
    by_token.or_else(by_session).or_else(without)
}

fn text(headers: &HeaderMap, name: HeaderName) -> &str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

/// Whether a browser wants a page to show.
pub fn is_navigation(headers: &HeaderMap) -> bool {
    // Java's own HTTP client asks for pages too, but names GIF as no browser does.
    let accept = text(headers, ACCEPT);
    accept.contains("text/html") && !accept.contains("image/gif")
}

pub fn refusal(route: &Route, parts: &Parts, failure: Failure) -> Response {
    let (status, is_proxy) = (failure.verdict().status, rest_proxy::owns(parts.uri.path()));
    if status == 401 && !route.is_rest_proxy() && parts.method.is_safe() && is_navigation(&parts.headers) {
        return pages::to_sign_in(&parts.uri);
    }
    // At `Basic` a browser would put a dialog of its own over the dashboard. Some programs send no password without it.
    let is_dashboard = !is_proxy && text(&parts.headers, USER_AGENT).starts_with("Mozilla/");
    let challenge = if is_dashboard { r#"Bearer realm="Weir""# } else { r#"Basic realm="Weir""# };
    let challenge = axum::response::AppendHeaders((status == 401).then_some((WWW_AUTHENTICATE, challenge)));
    (challenge, failure.for_path(parts.uri.path())).into_response()
}
