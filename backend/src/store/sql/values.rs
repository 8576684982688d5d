//! How values go into statements and come out of rows.

use std::num::{NonZeroU32, NonZeroU64};

use anyhow::{Context, Result};
use compact_str::{CompactString, ToCompactString};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::kafka::TopicId;
use crate::record::{Decimal, Millis, Offset, Partition, Time};
use crate::store::orders::OrderId;
use crate::store::pipelines::Version;
use crate::store::replays::progress::Round;

/// A null has a type too, since PostgreSQL fixes a statement's types when it is prepared.
#[derive(Clone, Debug)]
pub enum Value {
    Integer(Option<i64>),
    Text(Option<CompactString>),
    Amount(Option<Decimal>),
}

/// One row of an answer, as an engine has it.
pub trait Cells {
    fn width(&self) -> usize;
    fn position(&self, column: &str) -> Option<usize>;
    fn integer(&self, column: usize) -> Result<Option<i64>>;
    fn text(&self, column: usize) -> Result<Option<&[u8]>>;
}

pub type Row<'a> = dyn Cells + 'a;

impl Row<'_> {
    pub fn get<T: Decode>(&self, column: usize) -> Result<T> {
        T::decode(self, column)?.with_context(|| format!("column {column} of a row is null"))
    }

    pub fn named<T: Decode>(&self, column: &str) -> Result<T> {
        self.get(self.position(column).with_context(|| format!("no column {column} was selected"))?)
    }

    /// All columns, as a tuple.
    pub fn all<T: Columns>(&self) -> Result<T> {
        T::read(self)
    }
}

pub trait Encode {
    const NULL: Value;
    fn encode(&self) -> Value;
}

pub trait Decode: Sized {
    /// `None` for a null.
    fn decode(row: &Row<'_>, column: usize) -> Result<Option<Self>>;
}

/// The values for a statement's `?`s, or for one row.
pub trait Params {
    fn add_to(self, values: &mut Vec<Value>);
}

pub trait Columns: Sized {
    fn read(row: &Row<'_>) -> Result<Self>;
}

impl Params for () {
    fn add_to(self, _: &mut Vec<Value>) {}
}

impl<T: Encode, const N: usize> Params for [T; N] {
    fn add_to(self, values: &mut Vec<Value>) {
        values.extend(self.iter().map(T::encode));
    }
}

/// Parameters whose number is not known beforehand.
pub struct Adding<F>(pub F);

impl<F: FnOnce(&mut Vec<Value>)> Params for Adding<F> {
    fn add_to(self, values: &mut Vec<Value>) {
        self.0(values);
    }
}

macro_rules! tuples {
    ($last:ident) => {};
    ($first:ident $($rest:ident)+) => {
        tuples!(@one $first $($rest)+);
        tuples!($($rest)+);
    };
    (@one $($part:ident)+) => {
        impl<$($part: Encode),+> Params for ($($part,)+) {
            #[allow(non_snake_case, reason = "each value is named after its type")]
            fn add_to(self, values: &mut Vec<Value>) {
                let ($($part,)+) = self;
                values.extend([$($part.encode()),+]);
            }
        }

        impl<$($part: Decode),+> Columns for ($($part,)+) {
            fn read(row: &Row<'_>) -> Result<Self> {
                let mut columns = 0..;
                Ok(($(row.get::<$part>(columns.next().unwrap_or_default())?,)+))
            }
        }
    };
}

tuples!(A B C D E F G H I J K L M N O P Q);

impl<T: Encode + ?Sized> Encode for &T {
    const NULL: Value = T::NULL;

    fn encode(&self) -> Value {
        T::encode(self)
    }
}

impl<T: Encode> Encode for Option<T> {
    const NULL: Value = T::NULL;

    fn encode(&self) -> Value {
        self.as_ref().map_or(T::NULL, T::encode)
    }
}

impl<T: Decode> Decode for Option<T> {
    fn decode(row: &Row<'_>, column: usize) -> Result<Option<Self>> {
        T::decode(row, column).map(Some)
    }
}

/// Types that are stored as another, with the way there and the way back.
macro_rules! stored_as {
    ($($own:ty => $stored:ty, $encode:expr, $decode:expr;)*) => {$(
        impl Encode for $own {
            const NULL: Value = <$stored>::NULL;

            fn encode(&self) -> Value {
                let encode: fn(&Self) -> $stored = $encode;
                encode(self).encode()
            }
        }

        impl Decode for $own {
            fn decode(row: &Row<'_>, column: usize) -> Result<Option<Self>> {
                let decode: fn($stored) -> Result<Self> = $decode;
                <$stored>::decode(row, column)?.map(decode).transpose()
            }
        }
    )*};
}

stored_as! {
    bool => i64, |&flag| flag.into(), |flag| Ok(flag != 0);
    u8 => i64, |&number| number.into(), |number| Ok(number.try_into()?);
    i32 => i64, |&number| number.into(), |number| Ok(number.try_into()?);
    u32 => i64, |&number| number.into(), |number| Ok(number.try_into()?);
    // Only a limit is ever that large, and means the same.
    u64 => i64, |&number| number.try_into().unwrap_or(i64::MAX), |number| Ok(number.try_into()?);
    usize => u64, |&number| number as u64, |number| Ok(number.try_into()?);
    NonZeroU32 => u32, |number| number.get(), |number| Ok(number.try_into()?);
    NonZeroU64 => u64, |number| number.get(), |number| Ok(number.try_into()?);
    Millis => i64, |own| own.0, |stored| Ok(Millis(stored));
    Offset => i64, |own| own.0, |stored| Ok(Offset(stored));
    OrderId => i64, |own| own.0, |stored| Ok(OrderId(stored));
    Partition => i32, |own| own.0, |stored| Ok(Partition(stored));
    Round => u32, |own| own.0, |stored| Ok(Round(stored));
    Time => i64, |own| own.0, |stored| Ok(Time(stored));
    Version => i64, |own| own.0, |stored| Ok(Version(stored));
    String => CompactString, |text| text.into(), |text| Ok(text.into());
    TopicId => CompactString, |id| id.0.as_str().into(), |id| Ok(TopicId(id.into()));
    Readable => CompactString, |time| time.0.to_compact_string(), |text| Ok(Readable(Time::parse(text.as_bytes())?));
}

impl Encode for i64 {
    const NULL: Value = Value::Integer(None);

    fn encode(&self) -> Value {
        Value::Integer(Some(*self))
    }
}

impl Decode for i64 {
    fn decode(row: &Row<'_>, column: usize) -> Result<Option<Self>> {
        row.integer(column)
    }
}

impl Encode for str {
    const NULL: Value = Value::Text(None);

    fn encode(&self) -> Value {
        Value::Text(Some(self.into()))
    }
}

impl Encode for CompactString {
    const NULL: Value = str::NULL;

    fn encode(&self) -> Value {
        self.as_str().encode()
    }
}

impl Decode for CompactString {
    fn decode(row: &Row<'_>, column: usize) -> Result<Option<Self>> {
        Ok(row.text(column)?.map(Self::from_utf8).transpose()?)
    }
}

impl Encode for Decimal {
    const NULL: Value = Value::Amount(None);

    fn encode(&self) -> Value {
        Value::Amount(Some(*self))
    }
}

/// From a column that is selected [as text](super::Dialect::as_text).
impl Decode for Decimal {
    fn decode(row: &Row<'_>, column: usize) -> Result<Option<Self>> {
        row.text(column)?.map(|text| Self::parse_sum(text).context("a stored amount")).transpose()
    }
}

/// A time in a table that people read: `2019-09-10 00:09:08`.
pub struct Readable(pub Time);

/// A value that is kept as JSON. SQL's null is read as JSON's.
pub struct Json<T>(pub T);

impl<T: Serialize> Encode for Json<T> {
    const NULL: Value = str::NULL;

    fn encode(&self) -> Value {
        Value::Text(Some(serde_json::to_string(&self.0).expect("what is stored is plain data").into()))
    }
}

impl<T: DeserializeOwned> Decode for Json<T> {
    fn decode(row: &Row<'_>, column: usize) -> Result<Option<Self>> {
        Ok(Some(Self(serde_json::from_slice(row.text(column)?.unwrap_or(b"null"))?)))
    }
}
