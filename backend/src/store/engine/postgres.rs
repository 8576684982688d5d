//! PostgreSQL. A batch travels as one array for each column.

use std::borrow::Cow;

use anyhow::{Result, anyhow, ensure};
use sqlx::Arguments;
use sqlx::postgres::{PgArguments, PgConnectOptions};

use super::server::{
    ANSWER_WITHIN, LOCK_SECONDS, Link, PROMPTLY, READER_IDLE_SECONDS, WRITER_IDLE_SECONDS, with_marks,
};
use super::{Access, Connection, Visit};
use crate::store::sql::{Dialect, Insert, LookUp, Value, names};

pub struct Postgres(Link<sqlx::Postgres>);

impl Postgres {
    pub fn connect(options: &PgConnectOptions) -> Result<Self> {
        let name = options.get_application_name().unwrap_or("weir");
        let link = Link::connect(options.clone().application_name(name))?;
        // Every statement here has an index to go by. Left to its statistics, which a backlog outruns, the planner would
        // take a table of millions for empty and scan it.
        // A commit that was lost with the power could already have been published.
        let session = format!(
            "SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off; SET client_min_messages = error;
             SET lock_timeout = '{LOCK_SECONDS}s'; SET tcp_user_timeout = '{WRITER_IDLE_SECONDS}s';
             SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'"
        );
        link.script(&session, PROMPTLY)?;
        let encoding = link.text("SHOW server_encoding")?;
        ensure!(
            ["UTF8", "SQL_ASCII"].contains(&encoding.as_str()),
            "its encoding is {encoding}, which cannot hold every key; create it with ENCODING 'UTF8'"
        );
        Ok(Self(link))
    }
}

impl Connection for Postgres {
    fn dialect(&self) -> Dialect {
        Dialect::Postgres
    }

    fn begin(&self, access: Access) -> Result<()> {
        let (level, idle) = match access {
            Access::Read => ("REPEATABLE READ READ ONLY", READER_IDLE_SECONDS),
            Access::WriteInTurn | Access::WriteBeside => ("READ COMMITTED", WRITER_IDLE_SECONDS),
        };
        let sql = format!(
            "BEGIN ISOLATION LEVEL {level}; SET LOCAL idle_in_transaction_session_timeout = '{idle}s'"
        );
        self.0.script(&sql, PROMPTLY)
    }

    fn await_turn(&self) -> Result<()> {
        // The number is "weir" in ASCII.
        self.script("SELECT pg_advisory_xact_lock(2003134834)")
    }

    fn script(&self, sql: &str) -> Result<()> {
        self.0.script(sql, ANSWER_WITHIN)
    }

    fn execute(&self, sql: &str, values: &[Value]) -> Result<u64> {
        Ok(self.0.execute(&numbered(sql, values), arguments(values)?)?.rows_affected())
    }

    fn query(&self, sql: &str, values: &[Value], visit: Visit<'_>) -> Result<()> {
        self.0.query(&numbered(sql, values), arguments(values)?, visit)
    }

    fn insert(&self, insert: Insert<'_>, rows: &[Value]) -> Result<()> {
        let (rows, arrays) = unnested(rows, insert.columns().count())?;
        let sql = format!("{} SELECT * FROM {rows} {}", insert.head(), insert.on_conflict());
        self.0.execute(&sql, arrays).map(drop)
    }

    fn look_up(
        &self,
        LookUp { table, key, columns }: LookUp<'_>,
        keys: &[Value],
        visit: Visit<'_>,
    ) -> Result<()> {
        let width = names(key).count();
        let (keys, arrays) = unnested(keys, width)?;
        let wanted = (0..width).map(|part| format!("weir_{part}")).collect::<Vec<_>>().join(", ");
        // The limit keeps it to one point read for each key, where a join could read the whole table.
        let sql = format!(
            "SELECT found.* FROM {keys} AS weir_wanted ({wanted}),
                 LATERAL (SELECT {columns} FROM {table} WHERE ({key}) = ({wanted}) LIMIT 1) AS found"
        );
        self.0.query(&sql, arrays, visit)
    }
}

/// Amounts are sent as text, so that they keep the number of their decimals.
fn numbered(sql: &str, values: &[Value]) -> String {
    with_marks(sql, |index| {
        format!("${}{}", index + 1, if matches!(values[index], Value::Amount(_)) { "::numeric" } else { "" })
    })
}

fn arguments(values: &[Value]) -> Result<PgArguments> {
    let mut arguments = PgArguments::default();
    for value in values {
        let added = match value {
            Value::Integer(number) => arguments.add(number),
            _ => arguments.add(text(value)),
        };
        added.map_err(|error| anyhow!(error))?;
    }
    Ok(arguments)
}

/// `unnest(…)`, and the arrays that it turns back into these rows.
fn unnested(rows: &[Value], width: usize) -> Result<(String, PgArguments)> {
    let (mut marks, mut arrays) = (Vec::new(), PgArguments::default());
    for (index, first) in rows[..width].iter().enumerate() {
        let column = rows[index..].iter().step_by(width);
        let added = match first {
            Value::Integer(_) => arrays.add(column.map(integer).collect::<Vec<_>>()),
            _ => arrays.add(column.map(text).collect::<Vec<_>>()),
        };
        added.map_err(|error| anyhow!(error))?;
        marks.push(format!(
            "${}{}",
            index + 1,
            if matches!(first, Value::Amount(_)) { "::numeric[]" } else { "" }
        ));
    }
    Ok((format!("unnest({})", marks.join(", ")), arrays))
}

fn integer(value: &Value) -> Option<i64> {
    if let Value::Integer(number) = value { *number } else { None }
}

fn text(value: &Value) -> Option<Cow<'_, str>> {
    match value {
        // PostgreSQL has no NUL in text. Keys have none either, but the sample of a rejected record may.
        Value::Text(Some(text)) if text.contains('\0') => Some(text.replace('\0', "\u{fffd}").into()),
        Value::Text(text) => text.as_deref().map(Cow::from),
        Value::Amount(amount) => amount.map(|amount| amount.to_string().into()),
        Value::Integer(_) => None,
    }
}
