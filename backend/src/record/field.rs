//! One value of a JSON record, read as a number, a time or a key.

use std::borrow::Cow;
use std::fmt::Display;

use compact_str::{CompactString, ToCompactString};
use jiff::tz::TimeZone;

use super::{Decimal, Time};

/// Longer keys are rejected in the fold, so that no database can refuse a save over one.
const KEY_BYTES_MAX: usize = 255;
const QUOTED_CHARS_MAX: usize = 40;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Field<'a> {
    #[default]
    Missing,
    Null,
    Bool(bool),
    /// The digits as they were written.
    Number(&'a [u8]),
    /// UTF-8, with escapes resolved.
    Text(Cow<'a, [u8]>),
    /// An object or an array.
    Nested,
}

/// Why a record cannot be used, in words for whoever produced it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Unreadable(pub String);

impl Field<'_> {
    pub fn is_absent(&self) -> bool {
        matches!(self, Self::Missing | Self::Null)
    }

    #[inline]
    pub fn decimal(&self, name: &str) -> Result<Decimal, Unreadable> {
        Decimal::parse(self.scalar(name)?).map_err(|cause| self.blame(name, cause))
    }

    pub fn integer(&self, name: &str) -> Result<i64, Unreadable> {
        self.decimal(name)?.to_integer().ok_or_else(|| self.blame(name, "is not a whole number of 64 bits"))
    }

    pub fn time(&self, name: &str, zone: &TimeZone) -> Result<Time, Unreadable> {
        Time::parse_in(self.scalar(name)?, zone).map_err(|cause| self.blame(name, cause))
    }

    /// Appends the field as a key. `997`, `997.0` and `"997"` are one key; text is taken exactly as it is.
    pub fn push_key(&self, name: &str, key: &mut CompactString) -> Result<(), Unreadable> {
        let text = match self {
            Self::Bool(true) => &b"true"[..],
            Self::Bool(false) => b"false",
            Self::Number(digits) if digits.iter().all(u8::is_ascii_digit) => digits,
            Self::Number(_) => {
                key.push_str(&self.decimal(name)?.normalized().to_compact_string());
                return Ok(());
            }
            Self::Text(text) => text,
            _ => return Err(self.misfit(name)),
        };
        if text.len() > KEY_BYTES_MAX {
            return Err(self.blame(name, format_args!("is longer than {KEY_BYTES_MAX} bytes")));
        }
        // NUL separates the parts of a key, and PostgreSQL cannot store it.
        if text.contains(&0) {
            return Err(self.blame(name, "contains a NUL character"));
        }
        key.push_str(str::from_utf8(text).map_err(|_| self.blame(name, "is not UTF-8"))?);
        Ok(())
    }

    fn scalar(&self, name: &str) -> Result<&[u8], Unreadable> {
        match self {
            Self::Number(digits) => Ok(digits),
            Self::Text(text) => Ok(text.trim_ascii()),
            _ => Err(self.misfit(name)),
        }
    }

    #[cold]
    fn misfit(&self, name: &str) -> Unreadable {
        let what = match self {
            Self::Missing => "missing",
            Self::Null => "null",
            Self::Bool(_) => "true or false, not a number or a time",
            _ => "an object or a list, not a single value",
        };
        Unreadable(format!("`{name}` is {what}"))
    }

    #[cold]
    fn blame(&self, name: &str, cause: impl Display) -> Unreadable {
        let text = String::from_utf8_lossy(self.scalar(name).unwrap_or_default());
        let mut quoted: String = text.chars().take(QUOTED_CHARS_MAX).collect();
        if quoted.len() < text.len() {
            quoted.push('…');
        }
        Unreadable(format!("`{name}` ({quoted:?}) {cause}"))
    }
}

/// Remembers the last time that was read, because on a busy topic the next record mostly has the same.
#[derive(Default)]
pub struct LastTime {
    text: Vec<u8>,
    time: Option<Time>,
}

impl LastTime {
    pub fn read(&mut self, field: &Field<'_>, name: &str, zone: &TimeZone) -> Result<Time, Unreadable> {
        let text = field.scalar(name)?;
        if let Some(time) = self.time.filter(|_| self.text == text) {
            return Ok(time);
        }
        let time = field.time(name, zone)?;
        text.clone_into(&mut self.text);
        Ok(*self.time.insert(time))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(text: &str) -> Field<'_> {
        Field::Text(text.as_bytes().into())
    }

    fn key(field: Field<'_>) -> Result<String, String> {
        let mut key = CompactString::default();
        field.push_key("id", &mut key).map(|()| key.into()).map_err(|reason| reason.0)
    }

    #[test]
    fn a_number_and_its_text_are_one_key() {
        for field in [Field::Number(b"997"), Field::Number(b"997.0"), Field::Number(b"9.97e2"), text("997")] {
            assert_eq!(key(field).unwrap(), "997");
        }
        assert_eq!(key(text("0997 ")).unwrap(), "0997 ");
    }

    #[test]
    fn a_reason_names_the_field_the_value_and_the_cause() {
        assert_eq!(key(Field::Null).unwrap_err(), "`id` is null");
        assert_eq!(key(text("a\0")).unwrap_err(), r#"`id` ("a\0") contains a NUL character"#);
        assert!(key(text(&"é".repeat(128))).unwrap_err().ends_with("…\") is longer than 255 bytes"));
        assert_eq!(
            text("1,099").decimal("amount").unwrap_err().0,
            r#"`amount` ("1,099") has a comma, which could separate thousands or decimals"#
        );
    }
}
