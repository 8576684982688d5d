//! `[gateway]` in `weir.toml`, and how its sizes and durations are written.

use std::num::NonZeroU32;
use std::time::Duration;

use serde::Deserialize;

use crate::record::Millis;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// How clients reach this very server, if not by the address in their requests.
    pub url: Option<BaseUrl>,
    pub max_body: Size,
    pub max_requests_per_second: Option<NonZeroU32>,
    pub max_consumers: usize,
    pub consumer_buffer: Size,
    pub consumer_idle: Period,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            url: None,
            max_body: Size(16 << 20),
            max_requests_per_second: None,
            max_consumers: 2000,
            consumer_buffer: Size(1 << 20),
            consumer_idle: Period(Duration::from_secs(300)),
        }
    }
}

/// Without a slash at its end.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct BaseUrl(pub String);

impl TryFrom<String> for BaseUrl {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let url = url::Url::parse(&text).ok().filter(|url| {
            ["http", "https"].contains(&url.scheme()) && url.query().or(url.fragment()).is_none()
        });
        url.map(|url| Self(url.as_str().trim_end_matches('/').into()))
            .ok_or("give a URL such as https://weir-1.example.com")
    }
}

/// Bytes, written as `65536` or `"64 KiB"`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Size(pub usize);

impl TryFrom<toml::Value> for Size {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        let text = value.as_str().map_or_else(|| value.to_string(), |text| text.trim().into());
        let bytes = text.parse::<bytesize::ByteSize>().ok().map(|size| size.as_u64());
        let bytes = bytes.filter(|bytes| (4000..=1 << 30).contains(bytes));
        bytes.map(|bytes| Self(bytes as usize)).ok_or("give a size from 4KB to 1GiB, such as \"16MiB\"")
    }
}

/// Up to a day.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Period(pub Duration);

impl TryFrom<toml::Value> for Period {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        match value.as_str().map_or_else(|| value.to_string().parse(), str::parse::<Millis>)? {
            period if period > Millis::DAY => Err("it may be a day at most".into()),
            period => Ok(Self(Duration::from_millis(period.0 as u64))),
        }
    }
}
