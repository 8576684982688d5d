//! Numbers as people type them on a command line.

use std::num::{NonZeroU32, NonZeroU64};

use weir_shared::numbers::parse_count;

pub fn count(text: &str) -> Result<NonZeroU64, &'static str> {
    parse_count(text).ok_or("give a whole number above 0")
}

/// `None` is no limit.
#[derive(Clone, Copy)]
pub struct Rate(pub Option<NonZeroU32>);

impl std::str::FromStr for Rate {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.trim().eq_ignore_ascii_case("unlimited") {
            return Ok(Self(None));
        }
        let rate = parse_count(text.trim().trim_end_matches("/s")).and_then(|rate| rate.try_into().ok());
        rate.map(|rate| Self(Some(rate))).ok_or("give a whole number above 0, or `unlimited`")
    }
}
