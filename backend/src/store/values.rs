//! How Weir's own types are stored.

use compact_str::ToCompactString;
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ToSql, ValueRef};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::orders::OrderId;
use super::pipelines::Version;
use super::replays::progress::Round;
use crate::kafka::TopicId;
use crate::record::{Decimal, Offset, Partition, Time};

macro_rules! stored_as_inner {
    ($($wrapper:ident),*) => {$(
        impl ToSql for $wrapper {
            fn to_sql(&self, parameter: Assign) -> rusqlite::Result<()> {
                self.0.to_sql(parameter)
            }
        }

        impl FromSql for $wrapper {
            fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
                FromSql::column_result(value).map($wrapper)
            }
        }
    )*};
}

stored_as_inner!(Offset, OrderId, Partition, Round, Time, TopicId, Version);

impl ToSql for Decimal {
    fn to_sql(&self, parameter: Assign) -> rusqlite::Result<()> {
        self.to_compact_string().as_str().to_sql(parameter)
    }
}

impl FromSql for Decimal {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        Self::parse_sum(value.as_bytes()?).map_err(FromSqlError::other)
    }
}

/// A time in a table that people read: `2019-09-10 00:09:08`.
pub(super) struct Readable(pub Time);

impl ToSql for Readable {
    fn to_sql(&self, parameter: Assign) -> rusqlite::Result<()> {
        self.0.to_compact_string().as_str().to_sql(parameter)
    }
}

impl FromSql for Readable {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        Time::parse(value.as_bytes()?).map(Self).map_err(FromSqlError::other)
    }
}

/// A value that is kept as JSON. SQL's null is read as JSON's.
pub(super) struct Json<T>(pub T);

impl<T: Serialize> ToSql for Json<T> {
    fn to_sql(&self, parameter: Assign) -> rusqlite::Result<()> {
        let text = serde_json::to_string(&self.0)
            .map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?;
        text.to_sql(parameter)
    }
}

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str_or_null()?.unwrap_or("null")).map(Self).map_err(FromSqlError::other)
    }
}
