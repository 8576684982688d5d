//! SQLite: a file, for one Weir.

use std::fs::{File, TryLockError};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};

use rusqlite::Statement;
use rusqlite::types::{Assign, ToSql};

use super::{Access, Connection, Outage, Visit, marks};
use crate::store::sql::{Cells, Dialect, Insert, LookUp, Value, names};

/// How long to wait for another program's lock before calling the database unavailable.
const BUSY_TIMEOUT: Duration = Duration::from_secs(2);

const ROWS_TOGETHER: usize = 64;

pub struct Sqlite(rusqlite::Connection);

/// Makes the file if need be, and keeps other instances out of it for as long as the result lives. A frozen one would
/// hold SQLite's write lock for good.
pub fn claim(path: &Path) -> Result<File> {
    let lock = File::create(path.with_added_extension("lock"))?;
    match lock.try_lock() {
        Err(TryLockError::WouldBlock) => {
            bail!(
                "another Weir is using it. Give this one a --data-dir of its own; to share the work, both need a MySQL or PostgreSQL --database"
            )
        }
        locked => locked?,
    }
    // It may come to hold a replay's credentials. SQLite gives its other files the same mode.
    File::options().create(true).append(true).mode(0o600).open(path)?;
    rusqlite::Connection::open(path)?.pragma_update(None, "journal_mode", "WAL")?;
    Ok(lock)
}

impl Sqlite {
    pub fn connect(path: &Path, access: Access) -> Result<Self> {
        let connection = rusqlite::Connection::open(path).map_err(judge)?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        connection.set_prepared_statement_cache_capacity(256);
        // Or a statement is compiled again whenever a value that could change its plan is bound, such as a `LIMIT`.
        connection.set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        let sqlite = Self(connection);
        if access != Access::Read {
            // A commit that was lost with the power could already have been published.
            sqlite.script(
                "PRAGMA synchronous = FULL; PRAGMA cache_size = -16000; PRAGMA journal_size_limit = 67108864",
            )?;
        }
        Ok(sqlite)
    }

    /// Runs one statement for each `width` values.
    fn repeat(&self, sql: &str, values: &[Value], width: usize, visit: Visit<'_>) -> Result<()> {
        let mut statement = self.0.prepare_cached(sql).map_err(judge)?;
        values.chunks(width).try_for_each(|values| run(&mut statement, values, visit))
    }
}

fn run(statement: &mut Statement<'_>, values: &[Value], visit: Visit<'_>) -> Result<()> {
    values.iter().zip(1..).try_for_each(|(value, index)| statement.raw_bind_parameter(index, value))?;
    let mut rows = statement.raw_query();
    while let Some(row) = rows.next().map_err(judge)? {
        visit(row)?;
    }
    Ok(())
}

impl Connection for Sqlite {
    fn dialect(&self) -> Dialect {
        Dialect::Sqlite
    }

    fn begin(&self, access: Access) -> Result<()> {
        self.script(if access == Access::Read { "BEGIN" } else { "BEGIN IMMEDIATE" })
    }

    /// Every writer has waited for it at its beginning.
    fn await_turn(&self) -> Result<()> {
        Ok(())
    }

    fn script(&self, sql: &str) -> Result<()> {
        self.0.execute_batch(sql).map_err(judge)
    }

    fn execute(&self, sql: &str, values: &[Value]) -> Result<u64> {
        self.query(sql, values, &mut |_| Ok(())).map(|()| self.0.changes())
    }

    fn query(&self, sql: &str, values: &[Value], visit: Visit<'_>) -> Result<()> {
        run(&mut *self.0.prepare_cached(sql).map_err(judge)?, values, visit)
    }

    fn insert(&self, insert: Insert<'_>, rows: &[Value]) -> Result<()> {
        let width = insert.columns().count();
        // Within one statement SQLite keeps its place in the table. Two lengths only, since each is prepared anew.
        let (together, singly) = rows.split_at(rows.len() - rows.len() % (ROWS_TOGETHER * width));
        for (values, count) in
            [(together, ROWS_TOGETHER), (singly, 1)].into_iter().filter(|(values, _)| !values.is_empty())
        {
            // With `OR FAIL` it keeps no journal for undoing one statement. An error undoes the whole transaction anyway.
            let head = insert.head().replacen("INSERT", "INSERT OR FAIL", 1);
            let sql = format!(
                "{head} VALUES {} {}",
                vec![format!("({})", marks(width)); count].join(","),
                insert.on_conflict()
            );
            self.repeat(&sql, values, count * width, &mut |_| Ok(()))?;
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
        self.repeat(
            &format!("SELECT {columns} FROM {table} WHERE ({key}) = ({})", marks(width)),
            keys,
            width,
            visit,
        )
    }
}

fn judge(error: rusqlite::Error) -> anyhow::Error {
    use rusqlite::ErrorCode::{
        CannotOpen, DatabaseBusy, DatabaseCorrupt, DiskFull, ReadOnly, SystemIoFailure,
    };
    match error.sqlite_error_code() {
        Some(CannotOpen | DatabaseBusy | DatabaseCorrupt | DiskFull | ReadOnly | SystemIoFailure) => {
            Outage(error.to_string()).into()
        }
        _ => error.into(),
    }
}

impl ToSql for Value {
    fn to_sql(&self, parameter: Assign) -> rusqlite::Result<()> {
        match self {
            Self::Integer(number) => number.to_sql(parameter),
            Self::Text(text) => text.as_deref().to_sql(parameter),
            Self::Amount(amount) => amount.map(|amount| amount.text()).as_deref().to_sql(parameter),
        }
    }
}

impl Cells for rusqlite::Row<'_> {
    fn width(&self) -> usize {
        self.as_ref().column_count()
    }

    fn position(&self, column: &str) -> Option<usize> {
        self.as_ref().column_index(column).ok()
    }

    fn integer(&self, column: usize) -> Result<Option<i64>> {
        Ok(self.get(column)?)
    }

    fn text(&self, column: usize) -> Result<Option<&[u8]>> {
        Ok(self.get_ref(column)?.as_bytes_or_null()?)
    }
}
