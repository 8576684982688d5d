//! Which endpoints a replay may call, and how one is called. Pure.

use std::num::NonZeroU32;
use std::str::FromStr;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use reqwest::Url;
use reqwest::header::{AUTHORIZATION, HeaderName, HeaderValue};
use weir_shared::replay::{Auth, Target};

use crate::record::Millis;
use crate::refusal::Refusal;

const TIMEOUT_DEFAULT: &str = "30s";
const TIMEOUT_MAX: Millis = Millis::MINUTE.times(15);

/// A URL, and every one below it.
#[derive(Clone, Debug)]
pub struct AllowedTarget(Url);

impl FromStr for AllowedTarget {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let url = parse(text)?;
        if url.query().is_some() { Err("a prefix has no query") } else { Ok(Self(url)) }
    }
}

impl AllowedTarget {
    /// Parsed URLs are compared, so that `/hook` allows neither `/hooked` nor `/hook/../admin`.
    fn allows(&self, url: &Url) -> bool {
        let Some(below) = url.path().strip_prefix(self.0.path().trim_end_matches('/')) else { return false };
        // Some servers decode a path, or drop its parameters, before they resolve it.
        let climbs =
            percent_decode_str(below).decode_utf8_lossy().split(['/', '\\', ';']).any(|part| part == "..");
        url.origin() == self.0.origin() && (below.is_empty() || below.starts_with('/')) && !climbs
    }
}

/// The error leaves the text out, since it may hold a password.
fn parse(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    let mut url = url.ok_or("give a URL such as https://billing.example.com/events")?;
    url.set_fragment(None);
    match url.username().is_empty() && url.password().is_none() {
        true => Ok(url),
        false => Err("a URL is shown to everyone, so credentials go in `auth`"),
    }
}

pub fn same_endpoint(one: &str, other: &str) -> bool {
    parse(one) == parse(other)
}

pub struct Endpoint {
    pub url: Url,
    pub credentials: Option<(HeaderName, HeaderValue)>,
    /// What must not be repeated if the endpoint quotes it.
    pub secrets: Vec<String>,
    pub content_type: Option<HeaderValue>,
    pub timeout: Duration,
    pub attempts_max: Option<NonZeroU32>,
}

impl Endpoint {
    pub fn new(target: &Target, auth: Option<&Auth>, allowed: &[AllowedTarget]) -> Result<Self, Refusal> {
        let Target::Http { url, content_type, timeout, max_attempts, .. } = target else {
            return Err(Refusal::invalid("target.kind", "it is not http"));
        };
        let url = parse(url).map_err(|cause| Refusal::invalid("target.url", cause))?;
        if !allowed.iter().any(|prefix| prefix.allows(&url)) {
            return Err(Refusal::NotAllowed("it is under no --allow-target of this server".into()));
        }
        let timeout = timeout.as_deref().unwrap_or(TIMEOUT_DEFAULT).parse().and_then(|timeout| {
            Some(timeout)
                .filter(|timeout| (Millis(1)..=TIMEOUT_MAX).contains(timeout))
                .ok_or(format!("it must be above 0 and at most {TIMEOUT_MAX}"))
        });
        let content_type = content_type.as_deref().map(|text| HeaderValue::from_str(text.trim())).transpose();
        let credentials = auth.map(|auth| credential_header("target.auth", auth)).transpose()?;
        let sent = credentials.iter().filter_map(|(_, value)| value.to_str().ok()?.rsplit(' ').next());
        let password = auth.into_iter().filter_map(|auth| {
            if let Auth::Basic { password, .. } = auth { Some(password.as_str()) } else { None }
        });
        Ok(Self {
            secrets: sent.chain(password).filter(|secret| !secret.is_empty()).map(String::from).collect(),
            content_type: content_type
                .map_err(|_| Refusal::invalid("target.contentType", "it cannot go in a header"))?,
            timeout: Duration::from_millis(
                timeout.map_err(|cause| Refusal::invalid("target.timeout", cause))?.0 as u64,
            ),
            attempts_max: *max_attempts,
            credentials,
            url,
        })
    }
}

pub fn credential_header(field: &'static str, auth: &Auth) -> Result<(HeaderName, HeaderValue), Refusal> {
    let (name, value) = match auth {
        Auth::Bearer(token) => (Some(AUTHORIZATION), format!("Bearer {}", token.trim())),
        Auth::Basic { username, password } => (
            Some(AUTHORIZATION),
            format!("Basic {}", BASE64_STANDARD.encode(format!("{username}:{password}"))),
        ),
        Auth::Header { name, value } => (name.trim().parse().ok(), value.trim().into()),
    };
    // These would change where the request goes, where it ends, or what it says of its record.
    let is_taken = |name: &HeaderName| {
        ["host", "connection", "transfer-encoding", "upgrade", "idempotency-key"].contains(&name.as_str())
            || ["content-", "kafka-"].iter().any(|prefix| name.as_str().starts_with(prefix))
    };
    let name = name
        .filter(|name| !is_taken(name))
        .ok_or_else(|| Refusal::invalid(field, "that header name cannot be used"))?;
    let mut value =
        HeaderValue::from_str(&value).map_err(|_| Refusal::invalid(field, "it cannot go in a header"))?;
    value.set_sensitive(true);
    Ok((name, value))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_below_the_prefix_is_allowed() {
        let allows = |prefix: &str, url| {
            parse(url).is_ok_and(|url| prefix.parse::<AllowedTarget>().unwrap().allows(&url))
        };
        for prefix in ["https://billing.test/hook", " HTTPS://Billing.test:443/hook/ "] {
            for url in [
                "https://billing.test/hook",
                "https://BILLING.test:443/hook/a?b=..#c",
                "https://billing.test/x/../hook/",
            ] {
                assert!(allows(prefix, url), "{url}");
            }
            let outside = [
                "http://billing.test/hook",
                "https://billing.test:8443/hook",
                "https://billing.test.other.test/hook",
                "https://billing.test@other.test/hook",
                "https://user:password@billing.test/hook",
                "https://billing.test/hooked",
                "https://billing.test/hook/../admin",
                "https://billing.test/hook/%2e%2e/admin",
                "https://billing.test/hook/..%2fadmin",
                "https://billing.test/hook/..;/admin",
                "file:///hook",
            ];
            for url in outside {
                assert!(!allows(prefix, url), "{url}");
            }
        }
        assert!(
            allows("http://127.0.0.1:90", "http://127.0.0.1:90/any")
                && !allows("http://127.0.0.1:90", "http://127.0.0.1:9000/")
        );
    }
}
