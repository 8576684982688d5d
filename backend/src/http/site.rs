//! The names under which the server is reached, and which other sites may use it. Pure.

use std::net::IpAddr;
use std::str::FromStr;

use axum::http::header::{HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, Uri};

pub struct Site {
    pub origins: Vec<AllowedOrigin>,
    pub public_url: Option<PublicUrl>,
    pub loopback_only: bool,
    pub has_tls: bool,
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

/// Where a reverse proxy serves Weir.
#[derive(Clone, Debug)]
pub struct PublicUrl {
    /// Like `path`, without a slash at its end.
    pub text: String,
    path: String,
    origin: AllowedOrigin,
}

impl FromStr for PublicUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_plain = |url: &url::Url| {
            url.query().or(url.fragment()).or(url.password()).is_none()
                && url.username().is_empty()
                && url.path().chars().all(|c| c.is_ascii_alphanumeric() || "/-._~".contains(c))
                && !url.path().contains("//")
        };
        let url = url::Url::parse(text.trim()).ok().filter(is_plain);
        let url = url.ok_or("give a URL such as https://tools.example.com/weir")?;
        let (origin, path) = (url.origin().ascii_serialization(), url.path().trim_end_matches('/'));
        // Some proxies take the path off and some do not, so it must not look like one of Weir's own.
        let first = |path: &'_ str| path.split('/').nth(1).map(String::from);
        if !path.is_empty() && super::ROUTES.iter().any(|route| first(route.path) == first(path)) {
            return Err(format!("{path} begins like one of Weir's own routes; choose a path such as /weir"));
        }
        Ok(Self { text: format!("{origin}{path}"), path: path.into(), origin: origin.parse()? })
    }
}

impl Site {
    /// What goes before each of the server's paths in a link. It is empty, or like `/weir`.
    pub fn prefix(&self) -> &str {
        self.public_url.as_ref().map_or("", |url| &url.path)
    }

    /// `None` if the prefix is not there.
    pub fn without_prefix(&self, uri: &Uri) -> Option<Uri> {
        let prefix = Some(self.prefix()).filter(|prefix| !prefix.is_empty())?;
        match uri.path_and_query()?.as_str().strip_prefix(prefix)? {
            rest if rest.starts_with('/') => rest.parse().ok(),
            rest if rest.is_empty() || rest.starts_with('?') => format!("/{rest}").parse().ok(),
            _ => None,
        }
    }

    pub fn is_https(&self) -> bool {
        self.public_url.as_ref().map_or(self.has_tls, |url| url.text.starts_with("https:"))
    }

    /// Without a slash at its end.
    pub fn url(&self, request: &HeaderMap) -> String {
        let own = || {
            let host = host(request).map_or_else(|| "localhost".into(), |host| host.to_string());
            format!("{}://{host}", if self.has_tls { "https" } else { "http" })
        };
        self.public_url.as_ref().map_or_else(own, |url| url.text.clone())
    }

    fn origins(&self) -> impl Iterator<Item = &AllowedOrigin> {
        self.origins.iter().chain(self.public_url.iter().map(|url| &url.origin))
    }

    /// A site that points its own name at this address could otherwise do all that a caller without a token may.
    pub fn knows_host(&self, request: &HeaderMap) -> bool {
        let Some(host) = host(request) else { return false };
        match host.host().trim_matches(['[', ']']).parse::<IpAddr>() {
            // Only a name can be pointed elsewhere, and no site has one without a dot, as a container does.
            Ok(address) if address.is_loopback() || !self.loopback_only => true,
            Err(_) if !self.loopback_only && !host.host().contains('.') => true,
            _ => {
                let mut names = self.origins().map(|origin| origin.0.host()).chain(["localhost"]);
                names.any(|name| name.eq_ignore_ascii_case(host.host()))
            }
        }
    }

    /// A browser lets any site send a form or open a WebSocket, but always says which site it is.
    pub fn accepts_origin(&self, request: &HeaderMap) -> bool {
        // For an image or a link, it says only that the site is another.
        let Some(origin) = request.get(ORIGIN) else {
            return request.get("sec-fetch-site").is_none_or(|site| site == "same-origin" || site == "none");
        };
        let origin = origin.to_str().ok().and_then(|origin| origin.parse::<AllowedOrigin>().ok());
        origin.is_some_and(|origin| {
            host(request).as_ref() == Some(&origin.0) || self.origins().any(|own| *own == origin)
        })
    }
}

fn host(request: &HeaderMap) -> Option<Authority> {
    request.get(HOST)?.as_bytes().try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_public_path_is_taken_off_only_where_it_stands_whole() {
        let public_url = " HTTPS://Tools.example.com:443/kafka/weir/ ".parse().ok();
        let site = Site { origins: Vec::new(), public_url, loopback_only: true, has_tls: false };
        assert_eq!(site.url(&HeaderMap::new()), "https://tools.example.com/kafka/weir");
        let stripped = |path: &str| site.without_prefix(&path.parse().unwrap()).map(|uri| uri.to_string());
        assert_eq!(stripped("/kafka/weir/api/topics?a=1").as_deref(), Some("/api/topics?a=1"));
        assert_eq!(stripped("/kafka/weir").as_deref(), Some("/"));
        assert_eq!([stripped("/kafka/weirs/ui"), stripped("/api/topics")], [None, None]);
        for wrong in [
            "weir.example.com",
            "https://a.example/ui",
            "https://a.example/api/x",
            "https://u:p@a.example",
            "ftp://a.example",
        ] {
            assert!(wrong.parse::<PublicUrl>().is_err(), "{wrong}");
        }
    }
}
