//! Who may ask what. Every request passes here first.

use std::net::IpAddr;
use std::str::FromStr;

use axum::extract::Request;
use axum::http::header::{HOST, ORIGIN, UPGRADE, WWW_AUTHENTICATE};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum_extra::headers::authorization::{Basic, Bearer};
use axum_extra::headers::{Authorization, HeaderMapExt};
use subtle::ConstantTimeEq;

use super::rest_proxy;

pub struct Access {
    pub token: Option<String>,
    pub read_only: bool,
    pub origins: Vec<AllowedOrigin>,
    pub loopback_only: bool,
}

/// The host and port of an origin, spelled as a browser sends them.
#[derive(Clone, Debug, PartialEq)]
pub struct AllowedOrigin(Authority);

impl FromStr for AllowedOrigin {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let uri: Option<Uri> = text.trim().parse().ok();
        let authority = uri.and_then(|uri| match (uri.scheme_str(), uri.port_u16()) {
            (Some("http"), Some(80)) | (Some("https"), Some(443)) => uri.host()?.parse().ok(),
            (Some("http" | "https"), _) => uri.authority().cloned(),
            _ => None,
        });
        authority.map(Self).ok_or("give a URL such as https://weir.example.com")
    }
}

impl Access {
    /// In plain text, which [`super::problem::explain`] then gives its form.
    pub(super) fn refusal(&self, request: &Request) -> Option<Response> {
        let (headers, path) = (request.headers(), request.uri().path());
        let changes = !request.method().is_safe() || rest_proxy::changes(path);
        let forbidden = |detail: &'static str| Some((StatusCode::FORBIDDEN, detail).into_response());

        // Reads too: a site that points its own name at this address could otherwise read everything.
        let host = headers.get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
        let Some(host) = host.filter(|host| self.knows_host(host.host())) else {
            return forbidden("this server is not known by that host name; add it with --allow-origin");
        };
        // A browser lets any site send a form or open a WebSocket, but always says which site it is.
        if (changes || headers.contains_key(UPGRADE)) && !self.accepts_origin(headers, &host) {
            return forbidden(
                "the request comes from another site; add it with --allow-origin if it is yours",
            );
        }
        if !self.accepts_token(headers) {
            let challenge = [(WWW_AUTHENTICATE, r#"Basic realm="Weir""#)];
            return Some(
                (StatusCode::UNAUTHORIZED, challenge, "the token is missing or wrong").into_response(),
            );
        }
        if changes && self.read_only && path != "/" && !super::api::PREVIEWS.contains(&path) {
            return forbidden("this server runs with --read-only");
        }
        None
    }

    fn knows_host(&self, host: &str) -> bool {
        match host.trim_matches(['[', ']']).parse::<IpAddr>() {
            // Only a name can be rebound.
            Ok(address) if address.is_loopback() || !self.loopback_only => true,
            _ => self
                .origins
                .iter()
                .map(|origin| origin.0.host())
                .chain(["localhost"])
                .any(|name| name.eq_ignore_ascii_case(host)),
        }
    }

    fn accepts_origin(&self, headers: &HeaderMap, host: &Authority) -> bool {
        // For an image or a link, it says only that the site is another.
        let Some(origin) = headers.get(ORIGIN) else {
            return headers.get("sec-fetch-site").is_none_or(|site| site == "same-origin" || site == "none");
        };
        let origin = origin.to_str().ok().and_then(|origin| origin.parse::<AllowedOrigin>().ok());
        origin.is_some_and(|origin| origin.0 == *host || self.origins.contains(&origin))
    }

    fn accepts_token(&self, headers: &HeaderMap) -> bool {
        let Some(token) = &self.token else { return true };
        let matches = |given: &str| bool::from(given.as_bytes().ct_eq(token.as_bytes()));
        headers.typed_get::<Authorization<Bearer>>().is_some_and(|bearer| matches(bearer.token()))
            || headers.typed_get::<Authorization<Basic>>().is_some_and(|basic| matches(basic.password()))
    }
}
