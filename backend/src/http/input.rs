//! Reading a request's parameters and body, with errors that name the field.

use std::ops::{Range, RangeInclusive};

use axum::extract::{FromRequestParts, Query};
use axum::http::StatusCode;
use axum::http::request::Parts;
use serde::de::DeserializeOwned;

use super::Failure;
use super::route::Number;
use crate::record::{Millis, Time};
use crate::spelling::with_suggestion;

/// A query string. A handler takes what it knows and then calls [`Self::finish`], because a mistyped limit that
/// was ignored would do far more than was asked.
pub struct Parameters {
    given: Vec<(String, String)>,
    known: Vec<&'static str>,
}

impl<S: Sync> FromRequestParts<S> for Parameters {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Failure> {
        let Query(given) =
            Query::try_from_uri(&parts.uri).map_err(|error| Failure::new(error.status(), error))?;
        Ok(Self { given, known: Vec::new() })
    }
}

impl Parameters {
    pub fn text(&mut self, name: &'static str) -> Result<Option<String>, Failure> {
        Ok(self.verbatim(name)?.map(|text| text.trim().into()))
    }

    /// Empty is the same as absent.
    pub fn given(&mut self, name: &'static str) -> Result<Option<String>, Failure> {
        Ok(self.text(name)?.filter(|text| !text.is_empty()))
    }

    /// With any spaces around it.
    pub fn verbatim(&mut self, name: &'static str) -> Result<Option<String>, Failure> {
        self.known.push(name);
        let mut values = self.given.extract_if(.., |(given, _)| is_named(given, name));
        match (values.next(), values.next()) {
            (_, Some(_)) => Err(Failure::invalid(name, "it is given twice")),
            (value, None) => Ok(value.map(|(_, value)| value)),
        }
    }

    pub fn number(&mut self, Number(name, range, _): Number) -> Result<Option<u64>, Failure> {
        self.text(name)?.map(|text| number(name, &text, range)).transpose()
    }

    /// Empty is the same as absent.
    pub fn time(&mut self, name: &'static str) -> Result<Option<Time>, Failure> {
        self.given(name)?.map(|text| time(name, &text)).transpose()
    }

    /// `from` and `to`, which default to everything.
    pub fn range(&mut self) -> Result<Range<Time>, Failure> {
        let range = self.time("from")?.unwrap_or(Time::MIN)..self.time("to")?.unwrap_or(Time::MAX);
        if range.end < range.start { Err(Failure::invalid("to", "it is before `from`")) } else { Ok(range) }
    }

    pub fn duration(&mut self, name: &'static str) -> Result<Option<Millis>, Failure> {
        let parse = |text: String| match text.parse() {
            Ok(Millis(0)) => Err(Failure::invalid(name, "it must be longer than nothing")),
            parsed => parsed.map_err(|cause| Failure::invalid(name, cause)),
        };
        self.given(name)?.map(parse).transpose()
    }

    pub fn choice<T: Copy>(
        &mut self,
        name: &'static str,
        choices: &[(&str, T)],
    ) -> Result<Option<T>, Failure> {
        let choose = |text: String| {
            let words: Vec<_> = choices.iter().map(|(word, _)| *word).collect();
            let chosen = choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(&text));
            chosen
                .map(|(_, choice)| *choice)
                .ok_or_else(|| Failure::invalid(name, format!("give one of {}", words.join(", "))))
        };
        self.text(name)?.map(choose).transpose()
    }

    /// For a request whose body says it all. A parameter beside it, such as `?dryRun=true`, must not be passed over.
    pub fn body<T: DeserializeOwned>(self, body: &[u8]) -> Result<T, Failure> {
        self.finish().and_then(|()| json(body))
    }

    /// The name of one that is given without a value.
    pub fn first_empty(&self) -> Option<String> {
        self.given.iter().find(|(_, value)| value.trim().is_empty()).map(|(name, _)| name.clone())
    }

    pub fn finish(self) -> Result<(), Failure> {
        let Some((name, _)) = self.given.first() else { return Ok(()) };
        let known = if self.known.is_empty() { "none".into() } else { self.known.join(", ") };
        Err(Failure::invalid(name, format!("there is no such parameter; this takes {known}")))
    }
}

/// `maxRecords`, `maxrecords` and `max_records` are one name.
pub fn is_named(given: &str, name: &str) -> bool {
    given.replace(['_', '-'], "").eq_ignore_ascii_case(name)
}

pub fn time(name: &str, text: &str) -> Result<Time, Failure> {
    // An unescaped `+` before the offset arrives as a space.
    let with_plus = text
        .rsplit_once(' ')
        .filter(|(time, _)| time.contains(':'))
        .map(|(time, offset)| format!("{time}+{offset}"));
    let parse = |text: &str| Time::parse_bound(text, Time::now());
    parse(text)
        .or_else(|cause| with_plus.and_then(|text| parse(&text).ok()).ok_or(cause))
        .map_err(|cause| Failure::invalid(name, format!("`{text}` {cause}")))
}

pub fn number(name: &str, text: &str, range: RangeInclusive<u64>) -> Result<u64, Failure> {
    let wanted = || format!("`{text}` is not a whole number from {} to {}", range.start(), range.end());
    text.parse().ok().filter(|number| range.contains(number)).ok_or_else(|| Failure::invalid(name, wanted()))
}

/// A JSON body, whatever its declared type: `curl -d` calls everything a form.
pub fn json<T: DeserializeOwned>(body: &[u8]) -> Result<T, Failure> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    // Serde would take a list for the fields in their order.
    if !body.trim_ascii_start().starts_with(b"{") {
        return Err(Failure::new(StatusCode::BAD_REQUEST, "the body: it must be a JSON object"));
    }
    let mut reader = serde_json::Deserializer::from_slice(body);
    let in_body =
        |error: &serde_json::Error| Failure::new(StatusCode::BAD_REQUEST, format!("the body: {error}"));
    let value =
        serde_path_to_error::deserialize(&mut reader).map_err(|error| match error.path().iter().next() {
            Some(_) if error.inner().is_data() => {
                Failure::invalid(&error.path().to_string(), with_suggestion(&error.inner().to_string()))
            }
            _ => in_body(error.inner()),
        })?;
    reader.end().map_err(|error| in_body(&error))?;
    Ok(value)
}
