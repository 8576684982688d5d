//! Reading a body as leniently as Confluent's server does, and as strictly.

use std::fmt;
use std::marker::PhantomData;

use serde::de::value::MapAccessDeserializer;
use serde::de::{Error as _, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::Rejection;
use crate::record::{Partition, Time};

const TOO_MANY: &str = "a list has more entries than";

/// `None` for an empty body and for `null`.
pub fn parse<'a, T: Deserialize<'a>>(body: &'a [u8]) -> Result<Option<T>, Rejection> {
    let text = str::from_utf8(body)
        .map_err(|error| Rejection::new(400, format!("the body is not UTF-8: {error}")))?;
    let text = text.trim_start_matches('\u{feff}');
    if text.trim_ascii_start().is_empty() {
        return Ok(None);
    }
    let parsed = serde_json::from_str::<Option<Object<T>>>(text).map_err(|error| {
        // serde tells its kinds of error apart by their text alone.
        let cause = error.to_string();
        match cause.strip_prefix("unknown field `").and_then(|rest| rest.split_once("`, ")) {
            Some((name, _)) => Rejection::new(422, format!("Unrecognized field: {name:.200}")),
            None if cause.starts_with(TOO_MANY) => Rejection::new(413, cause),
            None if cause.starts_with("missing field") => Rejection::new(422, cause),
            None => Rejection::new(400, format!("the body: {cause:.500}")),
        }
    })?;
    Ok(parsed.map(|object| object.0))
}

/// By itself, serde also takes a list for a struct.
pub struct Object<T>(pub T);

impl<'a, T: Deserialize<'a>> Deserialize<'a> for Object<T> {
    fn deserialize<D: Deserializer<'a>>(from: D) -> Result<Self, D::Error> {
        struct Only<T>(PhantomData<T>);
        impl<'a, T: Deserialize<'a>> Visitor<'a> for Only<T> {
            type Value = T;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<M: MapAccess<'a>>(self, map: M) -> Result<T, M::Error> {
                T::deserialize(MapAccessDeserializer::new(map))
            }
        }
        from.deserialize_map(Only(PhantomData)).map(Self)
    }
}

/// Bounded as it is read, since `{},` takes far more room in memory than in a body.
pub struct List<T, const MOST: usize = 10_000>(pub Vec<T>);

impl<'a, T: Deserialize<'a>, const MOST: usize> Deserialize<'a> for List<T, MOST> {
    fn deserialize<D: Deserializer<'a>>(from: D) -> Result<Self, D::Error> {
        struct Bounded<T>(usize, PhantomData<T>);
        impl<'a, T: Deserialize<'a>> Visitor<'a> for Bounded<T> {
            type Value = Vec<T>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a list")
            }

            fn visit_seq<S: SeqAccess<'a>>(self, mut entries: S) -> Result<Vec<T>, S::Error> {
                let mut list = Vec::new();
                while let Some(entry) = entries.next_element()? {
                    if list.len() == self.0 {
                        return Err(S::Error::custom(format_args!("{TOO_MANY} {}", self.0)));
                    }
                    list.push(entry);
                }
                Ok(list)
            }
        }
        from.deserialize_seq(Bounded(MOST, PhantomData)).map(Self)
    }
}

/// Empty if the list is absent.
pub fn objects<T>(list: Option<List<Object<T>>>) -> impl Iterator<Item = T> {
    list.into_iter().flat_map(|list| list.0).map(|object| object.0)
}

/// A string, or a number or a truth value as it is spelled.
pub struct Text(pub String);

impl<'a> Deserialize<'a> for Text {
    fn deserialize<D: Deserializer<'a>>(from: D) -> Result<Self, D::Error> {
        let json = <&RawValue>::deserialize(from)?.get();
        match json.as_bytes()[0] {
            b'"' => serde_json::from_str(json).map(Self).map_err(D::Error::custom),
            b'{' | b'[' | b'n' => Err(D::Error::custom("a single value is expected")),
            _ => Ok(Self(json.into())),
        }
    }
}

/// `5`, `"5"` or `5.9`.
#[derive(Clone, Copy)]
pub struct Integer<T>(pub T);

impl<'a, T: TryFrom<i64>> Deserialize<'a> for Integer<T> {
    fn deserialize<D: Deserializer<'a>>(from: D) -> Result<Self, D::Error> {
        let Text(text) = Text::deserialize(from)?;
        let cut = || {
            text.trim().parse::<f64>().ok().filter(|number| number.abs() < 9e15).map(|number| number as i64)
        };
        let number = text.trim().parse().ok().or_else(cut).and_then(|number| T::try_from(number).ok());
        number
            .map(Self)
            .ok_or_else(|| D::Error::custom(format_args!("`{text:.40}` is not a whole number in range")))
    }
}

impl Integer<i32> {
    pub fn partition(self) -> Result<Partition, Rejection> {
        match self.0 {
            ..0 => Err(Rejection::new(422, format!("partition {} is negative", self.0))),
            number => Ok(Partition(number)),
        }
    }
}

impl Text {
    /// A whole number counts milliseconds, as in Kafka.
    pub fn timestamp(&self) -> Result<Time, String> {
        let text = self.0.trim();
        match text.parse().map(Time).or_else(|_| Time::parse(text.as_bytes())) {
            Ok(time) if (Time(0)..Time::MAX).contains(&time) => Ok(time),
            Ok(_) => Err(format!("`{text:.40}` is outside the years 1970 to 9998")),
            Err(cause) => Err(format!("`{text:.40}` {cause}")),
        }
    }
}
