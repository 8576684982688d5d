//! Trading a token for a session cookie, and giving it back.

use axum::extract::{Form, FromRequest, Query, Request};
use axum::http::header::SET_COOKIE;
use axum::http::request::Parts;
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Redirect, Response};
use maud::html;
use serde::Deserialize;
use weir_shared::access::Role;

use super::{frame, link};
use crate::access::{Attempt, SESSION_LASTS, Verdict};
use crate::http::guard::{self, Asker};
use crate::http::{Failure, Server, State, blocking};
use crate::record::Time;

pub const PATH: &str = "/ui/sign-in";
/// Room for the address to go on to.
pub const FORM_BYTES_MAX: usize = 16 << 10;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Fields {
    token: String,
    next: String,
}

pub fn to_sign_in(from: &Uri) -> Response {
    let next = from.path_and_query().map_or("/ui/", |path| path.as_str());
    let query = url::form_urlencoded::Serializer::new(String::new()).append_pair("next", next).finish();
    Redirect::to(&format!("{PATH}?{query}")).into_response()
}

/// Never to another site, whoever has made the link.
fn onward(next: &str) -> Redirect {
    let is_own = ["/ui/", "/api/"].iter().any(|start| next.starts_with(start))
        && next.bytes().all(|byte| byte.is_ascii_graphic())
        && !next.starts_with(PATH);
    Redirect::to(if is_own { next } else { "/ui/" })
}

pub async fn show(server: State, Query(Fields { next, .. }): Query<Fields>) -> Response {
    if server.policy.tokens.is_empty() { onward(&next).into_response() } else { form(&server, &next, None) }
}

pub async fn submit(server: State, request: Request) -> Result<Response, Failure> {
    let (parts, body) = request.into_parts();
    let fields = Form::from_request(Request::from_parts(parts.clone(), body), &()).await;
    let Form(Fields { token, next }) = fields.map_err(|error| Failure::new(error.status(), error))?;
    let token = server.policy.tokens.find(&token);
    let attempt = Attempt { who: token.map(|token| token.caller.clone()), ..attempt("Sign in", &parts) };
    let (status, cause) = match token {
        Some(token) if token.caller.role != Role::Gateway => {
            server.audit_log.count(attempt, &Verdict { status: 303, cause: None });
            let cookie = cookie(&server, &server.sessions.begin(token, Time::now()), SESSION_LASTS.0 / 1000);
            return Ok(([(SET_COOKIE, cookie)], onward(&next)).into_response());
        }
        Some(_) => (StatusCode::FORBIDDEN, "This token is only for the REST Proxy's routes."),
        None => (StatusCode::UNAUTHORIZED, "This server has no such token."),
    };
    server.audit_log.count(attempt, &Verdict { status: status.as_u16(), cause: Some(cause) });
    Ok((status, form(&server, &next, Some(cause))).into_response())
}

pub async fn leave(server: State, asker: Option<Asker>, parts: Parts) -> Response {
    let forget = [(SET_COOKIE, cookie(&server, "", 0))];
    if let Some(Asker { caller, session: Some(session), .. }) = asker {
        let (ender, attempt) = (server.clone(), Attempt { who: Some(caller), ..attempt("Sign out", &parts) });
        // The browser forgets its cookie even so. What is lost is that a copy of it ends too.
        let failure = blocking(move || ender.sessions.end(&session)).await.err();
        server
            .audit_log
            .count(attempt, &failure.as_ref().map_or(Verdict { status: 303, cause: None }, Failure::verdict));
    }
    (forget, Redirect::to(if server.policy.tokens.anonymous.is_some() { "/ui/" } else { PATH }))
        .into_response()
}

fn attempt(action: &'static str, parts: &Parts) -> Attempt {
    guard::attempt(None, action, parts, format!("POST {}", parts.uri.path()).into())
}

fn cookie(server: &Server, ticket: &str, seconds: i64) -> String {
    let site = &server.policy.site;
    let (name, secure) = (server.sessions.cookie_name(), if site.is_https() { "; Secure" } else { "" });
    let path = Some(site.prefix()).filter(|prefix| !prefix.is_empty()).unwrap_or("/");
    format!("{name}={ticket}; Path={path}; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}")
}

fn form(server: &Server, next: &str, problem: Option<&str>) -> Response {
    let body = html! {
        main.sign-in {
            form.card method="post" action=(link(server, PATH)) {
                header {
                    img.logo src=(link(server, "/ui/icon.svg")) alt="";
                    h1 { "Sign in to Weir" }
                }
                input type="hidden" name="next" value=(next);
                .fields {
                    label {
                        "Token"
                        input #token type="password" name="token" autocomplete="current-password" required autofocus
                            aria-invalid=[problem.map(|_| "true")];
                    }
                }
                @if let Some(problem) = problem {
                    p.banner.bad role="alert" { (problem) }
                }
                button.primary { "Sign in" }
                p.muted { "Whoever runs this server hands out its tokens." }
            }
        }
    };
    frame(server, "Sign in", body).into_response()
}
