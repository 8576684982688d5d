//! MySQL and MariaDB. A batch travels as a list of rows.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use compact_str::ToCompactString;
use sqlx::Arguments;
use sqlx::mysql::{MySqlArguments, MySqlConnectOptions};

use super::server::{
    ANSWER_WITHIN, LOCK_SECONDS, Link, PROMPTLY, READER_IDLE_SECONDS, WRITER_IDLE_SECONDS, with_marks,
};
use super::{Access, Connection, Outage, Redo, Visit, marks};
use crate::store::sql::{Conflict, Dialect, Encode, Insert, LookUp, Value, names};

/// A statement has a power of two of them, so that few statements need preparing. With the widest table this stays
/// under 65,535 parameters, and under the 1,000 from which MariaDB turns a list into a subquery.
const ROWS_MAX: usize = 512;
/// A `DECIMAL` column shows all its decimals and rounds to them. So it starts with the first of these, and moves on
/// when an amount needs that.
const DECIMALS: [u8; 3] = [2, 6, 18];
const INTEGER_DIGITS: u8 = 37;
const REBUILT_WITHIN: Duration = Duration::from_secs(6 * 3600);

pub struct Mysql {
    link: Link<sqlx::MySql>,
    dialect: Dialect,
}

impl Mysql {
    pub fn connect(options: &MySqlConnectOptions) -> Result<Self> {
        let link = Link::connect(options.clone())?;
        // Without autocommit, what follows a statement that commits by itself is a transaction again.
        let session = format!(
            "SET sql_mode = 'ANSI_QUOTES,STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', autocommit = 0,
                 innodb_lock_wait_timeout = {LOCK_SECONDS}, lock_wait_timeout = {LOCK_SECONDS},
                 net_read_timeout = {WRITER_IDLE_SECONDS}, net_write_timeout = {WRITER_IDLE_SECONDS};
             SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED"
        );
        link.script(&session, PROMPTLY)?;
        let dialect = if link.text("SELECT version()")?.contains("MariaDB") {
            Dialect::MariaDb
        } else {
            Dialect::Mysql
        };
        Ok(Self { link, dialect })
    }

    /// Unlike the lock on a row, it lasts through a change to a table. Its name is for the whole server.
    fn lock(&self, purpose: &str) -> Result<()> {
        let sql = format!(
            "SELECT CAST(get_lock(left(concat('weir {purpose} ', database()), 64), {LOCK_SECONDS}) AS CHAR)"
        );
        ensure!(
            self.link.text(&sql)? == "1",
            Outage(format!("another Weir has held it for {LOCK_SECONDS} s"))
        );
        Ok(())
    }

    /// If an amount has more decimals than its column, gives up the transaction and widens the column.
    fn make_room(&self, insert: Insert<'_>, rows: &[Value]) -> Result<()> {
        let columns: Vec<_> = insert.columns().collect();
        let mut needed = BTreeMap::new();
        for (value, column) in rows.iter().zip(columns.iter().cycle()) {
            if let Value::Amount(Some(amount)) = value
                && amount.decimals() > DECIMALS[0]
            {
                let most = needed.entry(column.trim_matches('"')).or_default();
                *most = amount.normalized().decimals().max(*most);
            }
        }
        if needed.is_empty() || self.widenings(insert.table, &needed)?.is_empty() {
            return Ok(());
        }
        self.end("ROLLBACK")?;
        // Asked again under the lock, or this could undo another instance's change to more decimals still.
        self.lock("widening")?;
        let changes = self.widenings(insert.table, &needed)?.join(", ");
        tracing::info!("making room for more decimals in the table {}", insert.table);
        self.link.script(&format!("ALTER TABLE {} {changes}", insert.table), REBUILT_WITHIN)?;
        bail!(Redo(format!("the table {} needed more decimals", insert.table)))
    }

    fn widenings(&self, table: &str, needed: &BTreeMap<&str, u8>) -> Result<Vec<String>> {
        let sql =
            "SELECT column_name, CAST(numeric_scale AS SIGNED), is_nullable FROM information_schema.columns
                   WHERE table_schema = database() AND table_name = ? AND data_type = 'decimal'";
        let mut changes = Vec::new();
        self.query(sql, &[table.trim_matches('"').encode()], &mut |row| {
            let (column, has, nullable): (String, u8, String) = row.all()?;
            let needs = needed.get(column.as_str()).filter(|&&needs| needs > has);
            if let Some(decimals) = needs.and_then(|needs| DECIMALS.iter().find(|&room| room >= needs)) {
                let null = if nullable == "YES" { "NULL" } else { "NOT NULL" };
                changes.push(format!(
                    r#"MODIFY "{column}" DECIMAL({},{decimals}) {null}"#,
                    INTEGER_DIGITS + decimals
                ));
            }
            Ok(())
        })?;
        Ok(changes)
    }
}

impl Connection for Mysql {
    fn dialect(&self) -> Dialect {
        self.dialect
    }

    fn begin(&self, access: Access) -> Result<()> {
        // MySQL has no time-out for an idle transaction, only this one for an idle session.
        let sql = match access {
            Access::Read => format!(
                "SET wait_timeout = {READER_IDLE_SECONDS}; SET TRANSACTION ISOLATION LEVEL REPEATABLE READ;
                 START TRANSACTION READ ONLY"
            ),
            Access::WriteInTurn | Access::WriteBeside => format!("SET wait_timeout = {WRITER_IDLE_SECONDS}"),
        };
        self.link.script(&sql, PROMPTLY)
    }

    fn await_turn(&self) -> Result<()> {
        self.lock("writing")
    }

    fn end(&self, how: &str) -> Result<()> {
        self.script(&format!("{how}; DO release_all_locks(); SET wait_timeout = DEFAULT"))
    }

    fn script(&self, sql: &str) -> Result<()> {
        self.link.script(sql, ANSWER_WITHIN)
    }

    fn execute(&self, sql: &str, values: &[Value]) -> Result<u64> {
        let (sql, arguments) = positional(sql, values)?;
        Ok(self.link.execute(&sql, arguments)?.rows_affected())
    }

    fn query(&self, sql: &str, values: &[Value], visit: Visit<'_>) -> Result<()> {
        let (sql, arguments) = positional(sql, values)?;
        self.link.query(&sql, arguments, visit)
    }

    fn insert(&self, insert: Insert<'_>, mut rows: &[Value]) -> Result<()> {
        self.make_room(insert, rows)?;
        let (width, first) = (insert.columns().count(), insert.columns().next().unwrap_or_default());
        let conflict = match insert.conflict {
            Conflict::Fail => String::new(),
            // `INSERT IGNORE` would pass over other errors too.
            Conflict::Keep => format!("ON DUPLICATE KEY UPDATE {first} = {first}"),
            Conflict::Replace | Conflict::Add => {
                format!(
                    "ON DUPLICATE KEY UPDATE {}",
                    insert.assignments(|column| format!("VALUES({column})"))
                )
            }
        };
        while let Some(power) = (rows.len() / width).min(ROWS_MAX).checked_ilog2() {
            let sql = format!("{} VALUES {} {conflict}", insert.head(), list(1 << power, width));
            let batch = rows.split_off(..width << power).unwrap_or_default();
            self.link.execute(&sql, arguments(batch)?)?;
        }
        Ok(())
    }

    fn look_up(
        &self,
        LookUp { table, key, columns }: LookUp<'_>,
        keys: &[Value],
        visit: Visit<'_>,
    ) -> Result<()> {
        let width = names(key).count();
        keys.chunks(ROWS_MAX * width).try_for_each(|keys| {
            // A key that is in the list twice is found once.
            let count = (keys.len() / width).next_power_of_two();
            let sql = format!(
                "SELECT {columns} FROM {table} FORCE INDEX (PRIMARY) WHERE ({key}) IN ({})",
                list(count, width)
            );
            self.link.query(&sql, arguments(keys.iter().cycle().take(count * width))?, visit)
        })
    }
}

/// `(?, ?), (?, ?), …`
fn list(rows: usize, width: usize) -> String {
    vec![format!("({})", marks(width)).as_str(); rows].join(", ")
}

/// MySQL's marks have no numbers, so a value is sent once for each.
fn positional(sql: &str, values: &[Value]) -> Result<(String, MySqlArguments)> {
    let mut in_order = Vec::new();
    let sql = with_marks(sql, |index| {
        in_order.push(&values[index]);
        "?".into()
    });
    Ok((sql, arguments(in_order)?))
}

fn arguments<'a>(values: impl IntoIterator<Item = &'a Value>) -> Result<MySqlArguments> {
    let mut arguments = MySqlArguments::default();
    for value in values {
        let added = match value {
            Value::Integer(number) => arguments.add(number),
            Value::Text(text) => arguments.add(text.as_deref()),
            Value::Amount(amount) => {
                arguments.add(amount.map(|amount| amount.to_compact_string()).as_deref())
            }
        };
        added.map_err(|error| anyhow!(error))?;
    }
    Ok(arguments)
}
