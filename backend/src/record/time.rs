//! Moments and durations to the millisecond, and the ways producers spell them.

use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;

use jiff::civil::DateTime;
use jiff::fmt::rfc2822;
use jiff::fmt::temporal::Pieces;
use jiff::tz::{Offset, TimeZone};
use jiff::{Span, SpanRelativeTo, Timestamp};
use serde::{Deserialize, Serialize};

use super::Decimal;

/// Milliseconds since 1970 in UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Time(pub i64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Millis(pub i64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TimeError {
    #[error("is not a time such as 2027-01-02 10:00:00 or 2027-01-02T10:00:00+01:00")]
    Malformed,
    #[error("has a date but no time of day")]
    DateOnly,
    #[error("does not start with the year, so day and month could be either way round")]
    YearNotFirst,
    #[error("is a number, but neither epoch seconds nor milliseconds of a date from 1973 to 2286")]
    UnknownEpoch,
    #[error("is outside the years 1 to 9998")]
    OutOfRange,
    #[error("has no offset, and is a time that the clocks skip or show twice in the pipeline's time zone")]
    NeedsOffset,
}

impl Time {
    /// The first moment of the year 1. Up to [`Self::MAX`], labels have four-digit years and sort as text.
    pub const MIN: Self = Self(-62_135_596_800_000);
    /// The first moment of the year 9999.
    pub const MAX: Self = Self(253_370_764_800_000);

    pub fn now() -> Self {
        Self(Timestamp::now().as_millisecond())
    }

    /// Reads ISO 8601 or epoch seconds or milliseconds. A time without an offset is in UTC.
    pub fn parse(text: &[u8]) -> Result<Self, TimeError> {
        Self::parse_in(text, &TimeZone::UTC)
    }

    /// A time without an offset is in this zone.
    pub fn parse_in(text: &[u8], zone: &TimeZone) -> Result<Self, TimeError> {
        if let Ok(number) = Decimal::parse(text) {
            return Self::from_epoch(number);
        }
        match Pieces::parse(text) {
            Ok(pieces) => Self::from_pieces(&pieces, zone),
            Err(_) => {
                let text = String::from_utf8_lossy(text);
                Self::parse_loosely(&text, zone)
                    .or_else(|cause| Self::parse_with_month_name(&text, zone).ok_or(cause)?)
            }
        }
    }

    /// One end of a range, as a person types it. A date alone is no event time, but here it plainly means that day's
    /// start; `2h ago` and `-2h` count back from `now`.
    pub fn parse_bound(text: &str, now: Self) -> Result<Self, TimeError> {
        let text = text.trim();
        let lower = text.to_ascii_lowercase();
        if lower == "now" {
            return Ok(now);
        }
        let back =
            if lower.ends_with("ago") { Some(&text[..text.len() - 3]) } else { text.strip_prefix('-') };
        if let Some(back) = back.and_then(|back| back.parse::<Millis>().ok()) {
            return (now - back).in_range();
        }
        match Self::parse(text.as_bytes()) {
            Err(TimeError::DateOnly) => Self::parse(format!("{text} 00:00").as_bytes()),
            parsed => parsed,
        }
    }

    /// The size of the number tells its unit. Outside these spans it would be a guess, or a date without
    /// its separators.
    fn from_epoch(number: Decimal) -> Result<Self, TimeError> {
        match number.floor_and_thousandths() {
            (seconds @ 100_000_000..10_000_000_000, millis) => Ok(Self(seconds as i64 * 1000 + millis)),
            (millis @ 100_000_000_000..10_000_000_000_000, _) => Ok(Self(millis as i64)),
            _ => Err(TimeError::UnknownEpoch),
        }
    }

    fn from_pieces(pieces: &Pieces<'_>, zone: &TimeZone) -> Result<Self, TimeError> {
        let civil = pieces.date().to_datetime(pieces.time().ok_or(TimeError::DateOnly)?);
        let offset = match pieces.to_numeric_offset() {
            Some(offset) => offset,
            // `[Europe/Paris]` with no offset must not be taken for UTC.
            None if pieces.time_zone_annotation().is_some() => return Err(TimeError::Malformed),
            None => return Self::from_local(civil, zone),
        };
        Self::from_civil(civil, offset)
    }

    fn from_local(civil: DateTime, zone: &TimeZone) -> Result<Self, TimeError> {
        match zone.to_ambiguous_timestamp(civil).offset() {
            jiff::tz::AmbiguousOffset::Unambiguous { offset, .. } => Self::from_civil(civil, offset),
            _ => Err(TimeError::NeedsOffset),
        }
    }

    fn from_civil(civil: DateTime, offset: Offset) -> Result<Self, TimeError> {
        let instant = offset.to_timestamp(civil).map_err(|_| TimeError::OutOfRange)?;
        Self(instant.as_second() * 1000 + i64::from(instant.subsec_nanosecond()).div_euclid(1_000_000))
            .in_range()
    }

    /// As in mail and HTTP headers, and as Gson writes a date unless told otherwise.
    fn parse_with_month_name(text: &str, zone: &TimeZone) -> Option<Result<Self, TimeError>> {
        let spaced = text.replace('\u{202f}', " ");
        let formats = ["%d %b %Y %T", "%d-%b-%Y %T", "%b %d, %Y %I:%M:%S %p", "%b %d, %Y, %I:%M:%S %p"];
        // `23 Sep 19` would be read as the year 19.
        let civil = formats
            .into_iter()
            .find_map(|format| DateTime::strptime(format, &spaced).ok())
            .filter(|civil| civil.year() >= 1970);
        // Of the zone names only GMT is taken: the others stand for different offsets in different countries.
        let has_offset = text.ends_with("GMT") || text.ends_with(|c: char| c.is_ascii_digit());
        civil.map(|civil| Self::from_local(civil, zone)).or_else(|| {
            let instant = rfc2822::DateTimeParser::new().parse_timestamp(text).ok().filter(|_| has_offset)?;
            Some(Self::from(instant).in_range())
        })
    }

    /// Spellings that are not ISO 8601 but have one meaning: `2027/1/2 9:00:00`, `… +0100`, `… UTC`.
    fn parse_loosely(text: &str, zone: &TimeZone) -> Result<Self, TimeError> {
        let (date, rest) = text.split_once([' ', 'T', 't']).unwrap_or((text, ""));
        let date: Vec<&str> = date.split(['-', '/', '.']).collect();
        let [year, month, day] = date[..] else { return Err(TimeError::Malformed) };
        if year.len() != 4 {
            return Err(if year.parse::<u8>().is_ok() {
                TimeError::YearNotFirst
            } else {
                TimeError::Malformed
            });
        }
        let mut words = rest.split_whitespace();
        let (hour, rest) =
            words.next().ok_or(TimeError::DateOnly)?.split_once(':').ok_or(TimeError::Malformed)?;
        let is_utc = |word: &str| word.eq_ignore_ascii_case("UTC") || word.eq_ignore_ascii_case("GMT");
        let offset = match words.collect::<Vec<_>>()[..] {
            [] => "",
            [name] if is_utc(name) => "Z",
            [offset] if offset.starts_with(['+', '-', 'Z', 'z']) => offset,
            // Go prints the zone's name after the offset.
            [offset, name] if offset.starts_with(['+', '-']) && name.len() > 2 => offset,
            _ => return Err(TimeError::Malformed),
        };
        let strict = format!("{year}-{month:0>2}-{day:0>2}T{hour:0>2}:{rest}{offset}");
        Self::from_pieces(&Pieces::parse(&strict).map_err(|_| TimeError::Malformed)?, zone)
    }

    pub fn in_range(self) -> Result<Self, TimeError> {
        if (Self::MIN..Self::MAX).contains(&self) { Ok(self) } else { Err(TimeError::OutOfRange) }
    }

    /// The last multiple of `step` at or before this moment.
    pub fn floor(self, step: Millis) -> Self {
        Self(self.0 - self.0.rem_euclid(step.0))
    }

    pub fn timestamp(self) -> Timestamp {
        // A window may begin before the first time, and end after the last.
        let time = self.clamp(Self::MIN - Millis::DAY.times(2), Self::MAX + Millis::DAY.times(2));
        Timestamp::from_millisecond(time.0).expect("years 0 to 9999 are in range")
    }
}

impl From<Timestamp> for Time {
    fn from(timestamp: Timestamp) -> Self {
        Self(timestamp.as_millisecond())
    }
}

/// `2019-09-10 00:09:08`, with a fraction only if there is one.
impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let civil = Offset::UTC.to_datetime(self.timestamp());
        write!(f, "{} {}", civil.date(), civil.time())
    }
}

impl Add<Millis> for Time {
    type Output = Self;

    fn add(self, duration: Millis) -> Self {
        Self(self.0 + duration.0)
    }
}

impl Sub<Millis> for Time {
    type Output = Self;

    fn sub(self, duration: Millis) -> Self {
        Self(self.0 - duration.0)
    }
}

impl Sub for Time {
    type Output = Millis;

    fn sub(self, earlier: Self) -> Millis {
        Millis(self.0 - earlier.0)
    }
}

impl Millis {
    pub const SECOND: Self = Self::seconds(1);
    pub const MINUTE: Self = Self::seconds(60);
    pub const DAY: Self = Self::seconds(86_400);

    pub const fn seconds(seconds: i64) -> Self {
        Self(seconds * 1000)
    }

    pub const fn times(self, factor: i64) -> Self {
        Self(self.0 * factor)
    }
}

/// Roughly, for a sentence.
impl fmt::Display for Millis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        weir_shared::numbers::roughly(self.0 as f64 / 1000.0).fmt(f)
    }
}

impl FromStr for Millis {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if text == "0" {
            return Ok(Self(0));
        }
        // Units are read in lower case only. A capital M stays as it is: to some it means months.
        let lowered: String =
            text.chars().map(|c| if c == 'M' { c } else { c.to_ascii_lowercase() }).collect();
        let duration =
            lowered.parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
        match duration {
            Ok(duration) if !duration.is_negative() => Ok(Self(duration.as_millis() as i64)),
            _ => Err(format!("`{text}` is not a duration such as 10s, 5m, 1h or 1d")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bound_may_be_a_date_or_count_back() {
        let now = Time::parse(b"2027-01-02 10:00:00").unwrap();
        for text in ["2027-01-02", " 2027/1/2 ", "10h ago", "10 hours AGO", "-10h", "1798848000"] {
            assert_eq!(Time::parse_bound(text, now).unwrap().to_string(), "2027-01-02 00:00:00", "{text}");
        }
        assert_eq!(Time::parse_bound("Now", now), Ok(now));
        assert_eq!(Time::parse_bound("02/01/2027", now), Err(TimeError::YearNotFirst));
    }

    const MOMENT: Time = Time(1_568_074_148_000);

    #[test]
    fn every_spelling_of_a_moment_is_that_moment() {
        let spellings = [
            "2019-09-10 00:09:08",
            "2019-09-10T00:09:08Z",
            "2019-09-10t00:09:08z",
            "2019-09-10T05:39:08+05:30",
            "2019-09-09 19:09:08.000000-0500",
            "2019-09-10 02:09:08 +0200",
            "2019-09-10 02:09:08 +0200 CEST",
            "2019-09-10T02:09:08+02:00[Europe/Paris]",
            "2019-09-10 00:09:08 UTC",
            "2019/9/10 0:09:08",
            "2019.09.10  00:09:08",
            "20190910T000908Z",
            "10 Sep 2019 00:09:08",
            "10-SEP-2019 00:09:08",
            "Sep 10, 2019, 12:09:08\u{202f}AM",
            "Tue, 10 Sep 2019 00:09:08 GMT",
            "Tue, 10 Sep 2019 02:09:08 +0200",
            "1568074148",
            "1568074148000",
            "1.568074148e9",
        ];
        for text in spellings {
            assert_eq!(Time::parse(text.as_bytes()), Ok(MOMENT), "{text}");
        }
        assert_eq!(MOMENT.to_string(), "2019-09-10 00:09:08");
    }

    #[test]
    fn a_fraction_never_rounds_into_the_next_window() {
        assert_eq!(Time::parse(b"2019-09-10 00:09:08.9999999"), Ok(MOMENT + Millis(999)));
        assert_eq!(Time::parse(b"1568074148.9999"), Ok(MOMENT + Millis(999)));
        assert_eq!(Time::parse(b"1969-12-31 23:59:59.9999"), Ok(Time(-1)));
        assert_eq!(Time(-1).floor(Millis::MINUTE), Time(-60_000));
    }

    #[test]
    fn nothing_is_guessed() {
        let cases = [
            ("03/04/2027 10:00:00", TimeError::YearNotFirst),
            ("2027-01-02", TimeError::DateOnly),
            ("20270102", TimeError::UnknownEpoch),
            ("20270102100000", TimeError::UnknownEpoch),
            ("1568074148000000", TimeError::UnknownEpoch),
            ("2027-02-30 10:00:00", TimeError::Malformed),
            ("2027-01-02 10:00:00 PM", TimeError::Malformed),
            ("2027-01-02 10:00:00 EST", TimeError::Malformed),
            ("2027-01-02T10:00:00[Europe/Paris]", TimeError::Malformed),
            ("0000-01-01 00:00:00", TimeError::OutOfRange),
            ("10 Sep 19 00:09:08", TimeError::Malformed),
            ("10 Sep 2019 00:09:08 IST", TimeError::Malformed),
            ("", TimeError::Malformed),
        ];
        for (text, error) in cases {
            assert_eq!(Time::parse(text.as_bytes()), Err(error), "{text}");
        }
    }

    #[test]
    fn durations() {
        for (text, seconds) in
            [("10s", 10), ("5m", 300), ("1H", 3600), ("1h 30m", 5400), ("1d", 86_400), ("0", 0)]
        {
            assert_eq!(text.parse(), Ok(Millis::seconds(seconds)), "{text}");
        }
        for text in ["5", "-1s", "1M", "1mo", "soon"] {
            assert!(text.parse::<Millis>().is_err(), "{text}");
        }
    }
}
