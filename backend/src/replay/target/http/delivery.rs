//! Sends one record until the endpoint takes it or refuses it for good.

use std::collections::BTreeMap;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use parking_lot::Mutex;
use reqwest::header::{HeaderMap, RETRY_AFTER};
use reqwest::{Client, Method, Request, StatusCode};
use tokio_util::sync::CancellationToken;

use super::Endpoint;
use super::request::Parcel;
use crate::record::{Offset, Partition};
use crate::replay::target::Answer;

const BACKOFF_FIRST: Duration = Duration::from_millis(100);
const BACKOFF_MAX: Duration = Duration::from_secs(10);
const RETRY_AFTER_MAX: Duration = Duration::from_secs(86_400);
/// A reply is read to its end so that its connection can be used again, unless it is longer than this.
const REPLY_BYTES_MAX: usize = 64 << 10;

/// What all of a job's deliveries share.
pub struct Line {
    pub endpoint: Endpoint,
    client: Client,
    /// `Retry-After` speaks for the endpoint, so it holds every partition back.
    closed_until: Mutex<Instant>,
    troubles: Mutex<BTreeMap<Partition, String>>,
}

enum Attempt {
    Answered(Answer),
    Failed(String),
}

impl Line {
    pub fn new(endpoint: Endpoint) -> Result<Self> {
        // Records and credentials go to the URL that was allowed, and to no proxy or other place.
        let client = crate::web::client(&endpoint.url).no_proxy().timeout(endpoint.timeout).build()?;
        Ok(Self { endpoint, client, closed_until: Mutex::new(Instant::now()), troubles: Mutex::default() })
    }

    pub fn waiting_for(&self) -> Option<String> {
        self.troubles.lock().values().next().cloned()
    }

    pub fn forget_troubles(&self) {
        self.troubles.lock().clear();
    }

    /// `None` if it is given up while it waits for another attempt.
    pub async fn deliver(
        &self,
        (partition, offset): (Partition, Offset),
        parcel: Parcel,
        give_up: &CancellationToken,
    ) -> Option<Answer> {
        let (mut not_before, mut backoff, mut attempts) = (Instant::now(), BACKOFF_FIRST, 0);
        let answer = loop {
            while let Some(until) = self.held_until(not_before) {
                give_up.run_until_cancelled(tokio::time::sleep_until(until.into())).await?;
            }
            attempts += 1;
            let cause = match self.attempt(parcel.clone()).await {
                Attempt::Answered(answer) => break answer,
                Attempt::Failed(cause)
                    if self.endpoint.attempts_max.is_some_and(|most| attempts >= most.get()) =>
                {
                    break Answer::Refused(format!("after {attempts} attempts: {cause}"));
                }
                Attempt::Failed(cause) => cause,
            };
            let trouble = format!(
                "the endpoint to take offset {offset} of partition {partition}; attempt {attempts}: {cause}"
            );
            self.troubles.lock().insert(partition, trouble);
            // At random, so that the partitions do not all come back at once.
            not_before = Instant::now() + backoff.mul_f64(0.5 + fastrand::f64() / 2.0);
            backoff = (backoff * 2).min(BACKOFF_MAX);
        };
        if attempts > 1 {
            self.troubles.lock().remove(&partition);
        }
        Some(answer)
    }

    fn held_until(&self, not_before: Instant) -> Option<Instant> {
        Some(not_before.max(*self.closed_until.lock())).filter(|&until| until > Instant::now())
    }

    async fn attempt(&self, Parcel { headers, body }: Parcel) -> Attempt {
        let mut request = Request::new(Method::POST, self.endpoint.url.clone());
        (*request.headers_mut(), *request.body_mut()) = (headers, Some(body.into()));
        let mut reply = match self.client.execute(request).await {
            Ok(reply) => reply,
            Err(error) if error.is_timeout() => {
                return Attempt::Failed(format!("no answer within {:?}", self.endpoint.timeout));
            }
            Err(error) => return Attempt::Failed(anyhow::Error::from(error).root_cause().to_string()),
        };
        let status = reply.status();
        let passes = status.is_server_error()
            || [StatusCode::REQUEST_TIMEOUT, StatusCode::TOO_EARLY, StatusCode::TOO_MANY_REQUESTS]
                .contains(&status);
        let asked = passes.then(|| retry_after(reply.headers(), SystemTime::now())).flatten();
        if let Some(wait) = asked {
            let mut closed_until = self.closed_until.lock();
            *closed_until = (*closed_until).max(Instant::now() + wait);
        }
        let mut body = Vec::new();
        while body.len() < REPLY_BYTES_MAX
            && let Ok(Some(chunk)) = reply.chunk().await
        {
            body.extend_from_slice(&chunk);
        }
        match asked {
            _ if status.is_success() => Attempt::Answered(Answer::Taken),
            Some(wait) => Attempt::Failed(format!("{status}, with Retry-After {} s", wait.as_secs())),
            None if passes => Attempt::Failed(status.to_string()),
            None if status.is_redirection() => {
                Attempt::Answered(Answer::Refused(format!("{status}; redirects are not followed")))
            }
            None => {
                let said = String::from_utf8_lossy(&body).trim().to_owned();
                let said =
                    self.endpoint.secrets.iter().fold(said, |said, secret| said.replace(secret, "(secret)"));
                Attempt::Answered(Answer::Refused(if said.is_empty() {
                    status.to_string()
                } else {
                    format!("{status}: {said}")
                }))
            }
        }
    }
}

/// It is seconds or a date.
fn retry_after(headers: &HeaderMap, now: SystemTime) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let wait = seconds.or_else(|| httpdate::parse_http_date(text).ok()?.duration_since(now).ok());
    wait.map(|wait| wait.min(RETRY_AFTER_MAX))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_read_in_both_forms() {
        let now = httpdate::parse_http_date("Sat, 02 Jan 2027 10:00:00 GMT").unwrap();
        let millis = |text: &str| {
            retry_after(&HeaderMap::from_iter([(RETRY_AFTER, text.parse().unwrap())]), now)
                .map(|wait| wait.as_millis())
        };
        assert_eq!(
            ["3", " 0.5 ", "Sat, 02 Jan 2027 10:00:07 GMT", "999999999999"].map(millis),
            [3000, 500, 7000, 86_400_000].map(Some)
        );
        assert_eq!(["-1", "soon", "Fri, 01 Jan 2027 10:00:00 GMT"].map(millis), [None; 3]);
    }
}
