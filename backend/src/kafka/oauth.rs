//! Gets tokens with OAuth's client credentials grant: one at a time, for all of Weir's clients.

use std::ffi::CString;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use parking_lot::Mutex;
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{Certificate, StatusCode};
use serde_json::Value;
use url::form_urlencoded;

use super::config::Credentials;
use super::ffi::token::{Roster, Token};
use crate::record::{Millis, Time};
use crate::web;

const ANSWER_WITHIN: Duration = Duration::from_secs(10);
const ANSWER_BYTES_MAX: usize = 1 << 20;
const WAIT_MIN: Millis = Millis(250);
const RETRY_MAX: Millis = Millis(10_000);
/// Tokens expire by the wall clock, which goes on while a laptop sleeps.
const LOOK_EVERY: Duration = Duration::from_millis(100);
/// For a token that does not say when it expires.
const LIFE_ASSUMED: Millis = Millis(300_000);

/// Keeps a roster supplied, until it is dropped.
pub struct Supplier {
    failure: Arc<Mutex<Option<String>>>,
    _alive: mpsc::Sender<()>,
}

impl Supplier {
    pub fn start(credentials: Credentials, roster: Arc<Roster>) -> Self {
        let (failure, (alive, dropped)) = (Arc::new(Mutex::new(None)), mpsc::channel());
        let supplier = Self { failure: failure.clone(), _alive: alive };
        let thread = std::thread::Builder::new().name("oauth".into());
        thread
            .spawn(move || supply(&credentials, &roster, &failure, &dropped))
            .expect("the system can start a thread");
        supplier
    }

    /// Why there is no token, when there is none.
    pub fn excuse(&self) -> String {
        self.failure.lock().clone().unwrap_or_else(|| "the token endpoint has not answered yet".into())
    }
}

fn supply(
    credentials: &Credentials,
    roster: &Roster,
    failure: &Mutex<Option<String>>,
    dropped: &mpsc::Receiver<()>,
) {
    let mut retry = WAIT_MIN;
    loop {
        let (outcome, now) = (fetch(credentials), Time::now());
        let wait = match outcome {
            Ok(token) => {
                // The other half of its life is for an endpoint that is down.
                let half = Millis((token.expires_at - now).0 / 2);
                roster.hand_out(token);
                (*failure.lock(), retry) = (None, WAIT_MIN);
                half.max(WAIT_MIN)
            }
            Err(error) => {
                let cause = format!("{} {error}", endpoint(credentials));
                // Once no token is left, this is why Kafka cannot be reached, and is reported as that.
                if failure.lock().replace(cause.clone()).is_none() && roster.has_token_at(now) {
                    tracing::warn!("cannot renew the token for Kafka: {cause}");
                }
                retry = retry.times(2).min(RETRY_MAX);
                retry
            }
        };
        while Time::now() - now < wait {
            if dropped.recv_timeout(LOOK_EVERY) == Err(RecvTimeoutError::Disconnected) {
                return;
            }
        }
    }
}

/// Without the parts of its URL that may be secret.
fn endpoint(Credentials { url, .. }: &Credentials) -> String {
    format!("the token endpoint {}{}", url.origin().ascii_serialization(), url.path())
}

/// An error goes on from the endpoint's name.
fn fetch(credentials: &Credentials) -> Result<Token> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let answer = runtime.block_on(ask(credentials));
    // The innermost cause is the one that says what happened, and the others repeat the URL.
    let (status, body) = answer.map_err(|error| anyhow!("cannot be asked: {}", error.root_cause()))?;
    read(credentials, status, &body, Time::now())
}

async fn ask(credentials: &Credentials) -> Result<(StatusCode, Vec<u8>)> {
    let Credentials { url, client_id, client_secret, is_encoded, form, authorities, .. } = credentials;
    let mut client = web::client(url).timeout(ANSWER_WITHIN);
    if let Some(authorities) = authorities {
        let all = authorities.iter().map(|one| Ok(Certificate::from_der(&one.to_der()?)?));
        client = client.tls_certs_only(all.collect::<Result<Vec<_>>>()?);
    }
    let [id, secret] = [client_id, client_secret].map(|text| match is_encoded {
        true => form_urlencoded::byte_serialize(text.as_bytes()).collect(),
        false => text.clone(),
    });
    let body = form_urlencoded::Serializer::new(String::new())
        .append_pair("grant_type", "client_credentials")
        .extend_pairs(form)
        .finish();
    let request = client.build()?.post(url.clone()).basic_auth(id, Some(secret)).body(body);
    let request =
        request.header(CONTENT_TYPE, "application/x-www-form-urlencoded").header(ACCEPT, "application/json");
    let (mut response, mut body) = (request.send().await.map_err(reqwest::Error::without_url)?, Vec::new());
    while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? {
        body.extend(chunk);
        ensure!(body.len() <= ANSWER_BYTES_MAX, "its answer does not end");
    }
    Ok((response.status(), body))
}

fn read(credentials: &Credentials, status: StatusCode, body: &[u8], now: Time) -> Result<Token> {
    let answer: Value = serde_json::from_slice(body).unwrap_or_default();
    if !status.is_success() {
        // Its description is left out, since some repeat what they were sent. RFC 6749's codes are single words.
        let is_word =
            |code: &&str| code.len() <= 40 && code.chars().all(|c| c.is_ascii_lowercase() || c == '_');
        let code = answer["error"].as_str().filter(is_word);
        let said = code.map_or_else(|| status.to_string(), |code| format!("{status}, {code}"));
        match status == StatusCode::UNAUTHORIZED || code == Some("invalid_client") {
            true => bail!("refuses the client id or the client secret ({said})"),
            false => bail!("gives no token ({said})"),
        }
    }
    let is_legal = |value: &&str| !value.is_empty() && value.chars().all(|c| c.is_ascii_graphic());
    let value =
        answer["access_token"].as_str().filter(is_legal).context("answers without an access_token")?;
    // The broker goes by the claim. An endpoint that caches its answers gives a life that has partly passed.
    let life = millis(&answer["expires_in"]).map(|life| Time(now.0.saturating_add(life)));
    let expires_at = claimed_expiry(value).into_iter().chain(life).min().unwrap_or(now + LIFE_ASSUMED);
    ensure!(expires_at > now, "gives a token that has expired by this machine's clock");
    let extensions = credentials.extensions.iter().flat_map(|(key, value)| [key, value]);
    Ok(Token {
        value: CString::new(value)?,
        // The client counts in microseconds, and would overflow.
        expires_at: expires_at.min(now + Millis::DAY.times(365)),
        extensions: extensions.map(|text| CString::new(text.as_str())).collect::<Result<_, _>>()?,
    })
}

/// If it is a JSON Web Token.
fn claimed_expiry(token: &str) -> Option<Time> {
    let claims = URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
    millis(&serde_json::from_slice::<Value>(&claims).ok()?["exp"]).map(Time)
}

/// Microsoft's endpoint writes its seconds as a string.
fn millis(seconds: &Value) -> Option<i64> {
    seconds.as_f64().or_else(|| seconds.as_str()?.parse().ok()).map(|seconds| (seconds * 1000.0) as i64)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn outcome(status: u16, answer: Value) -> Result<i64, String> {
        let credentials = Credentials {
            url: "https://me:hunter2@login.example/token?key=hunter2".parse().unwrap(),
            client_id: "weir".into(),
            client_secret: "hunter2".into(),
            is_encoded: false,
            form: Vec::new(),
            extensions: Vec::new(),
            authorities: None,
        };
        assert_eq!(endpoint(&credentials), "the token endpoint https://login.example/token");
        let token =
            read(&credentials, status.try_into().unwrap(), answer.to_string().as_bytes(), Time(1_000_000));
        token.map(|token| token.expires_at.0 / 1000).map_err(|error| error.to_string())
    }

    #[test]
    fn a_token_lasts_as_long_as_both_it_and_its_answer_say() {
        let claiming =
            |exp: i64| format!("h.{}.s", URL_SAFE_NO_PAD.encode(json!({ "exp": exp }).to_string()));
        for (answer, expected) in [
            (json!({ "access_token": "opaque", "expires_in": 60 }), Ok(1060)),
            (json!({ "access_token": "opaque", "expires_in": "60" }), Ok(1060)),
            (json!({ "access_token": "opaque" }), Ok(1300)),
            (json!({ "access_token": claiming(1030), "expires_in": 60 }), Ok(1030)),
            (json!({ "access_token": claiming(2000) }), Ok(2000)),
            (
                json!({ "access_token": claiming(999) }),
                Err("gives a token that has expired by this machine's clock"),
            ),
            (json!("<html>"), Err("answers without an access_token")),
        ] {
            assert_eq!(outcome(200, answer), expected.map_err(String::from));
        }
    }

    #[test]
    fn a_refusal_repeats_its_code_and_nothing_else() {
        let refusal = |status, code| {
            outcome(status, json!({ "error": code, "error_description": "hunter2" })).unwrap_err()
        };
        assert_eq!(
            refusal(400, "invalid_client"),
            "refuses the client id or the client secret (400 Bad Request, invalid_client)"
        );
        assert_eq!(refusal(400, "invalid_scope"), "gives no token (400 Bad Request, invalid_scope)");
        assert_eq!(refusal(500, "bad: hunter2"), "gives no token (500 Internal Server Error)");
    }
}
