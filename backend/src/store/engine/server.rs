//! What the drivers for database servers share: a blocking connection with time-outs, on sqlx.

use std::cell::RefCell;
use std::time::Duration;

use anyhow::{Result, anyhow};
use sqlx::{AssertSqlSafe, Column, ColumnIndex, ConnectOptions, Database, Executor, Row};
use tokio::runtime::Runtime;

use super::{Outage, Visit};
use crate::store::sql::Cells;

/// For what waits for no lock. A connection to a server that has been replaced may never say so.
pub const PROMPTLY: Duration = Duration::from_secs(5);
/// Above the time that a statement may wait for a lock.
pub const ANSWER_WITHIN: Duration = Duration::from_secs(LOCK_SECONDS as u64 + 30);
/// A save of a million rows holds its pipeline for some seconds, and every instance may be queued with one.
pub const LOCK_SECONDS: u32 = 60;
/// The server ends a writer that is silent for this long, so that a frozen instance loses its locks.
pub const WRITER_IDLE_SECONDS: u32 = 5;
/// A reader may be waiting for Kafka, and holds up nobody.
pub const READER_IDLE_SECONDS: u32 = 60;

pub struct Link<D: Database> {
    /// `None` after an error, which leaves it unknown what state the session is in.
    connection: RefCell<Option<D::Connection>>,
    /// Its own, so that no answer has to cross from one thread to another. `None` only while it is dropped.
    runtime: Option<Runtime>,
}

impl<D: Database> Link<D>
where
    for<'c> &'c mut D::Connection: Executor<'c, Database = D>,
    for<'r> Answer<'r, D::Row>: Cells,
{
    pub fn connect(options: impl ConnectOptions<Connection = D::Connection>) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let mut link = Self { connection: None.into(), runtime: Some(runtime) };
        let options = options.disable_statement_logging();
        let connected = link.wait(PROMPTLY, options.connect());
        link.connection = Some(connected.map_err(|error| Outage(error.to_string()))?).into();
        Ok(link)
    }

    pub fn execute(&self, sql: &str, arguments: D::Arguments) -> Result<D::QueryResult> {
        self.using(|connection| {
            self.wait(ANSWER_WITHIN, connection.execute((AssertSqlSafe(sql), Some(arguments))))
        })
    }

    /// Any number of statements, with a time-out of their own.
    pub fn script(&self, sql: &str, within: Duration) -> Result<()> {
        self.using(|connection| self.wait(within, connection.execute(AssertSqlSafe(sql)))).map(drop)
    }

    pub fn query(&self, sql: &str, arguments: D::Arguments, visit: Visit<'_>) -> Result<()> {
        let statement = (AssertSqlSafe(sql), Some(arguments));
        let rows = self.using(|connection| self.wait(ANSWER_WITHIN, connection.fetch_all(statement)))?;
        rows.iter().try_for_each(|row| visit(&Answer(row)))
    }

    /// The first column of a statement's one row.
    pub fn text(&self, sql: &str) -> Result<String> {
        let mut text = None;
        self.query(sql, Default::default(), &mut |row| row.get(0).map(|found| text = found))?;
        Ok(text.unwrap_or_default())
    }

    fn using<T>(&self, work: impl FnOnce(&mut D::Connection) -> Result<T>) -> Result<T> {
        let mut connection =
            self.connection.take().ok_or_else(|| Outage("the connection was lost".into()))?;
        let done = work(&mut connection)?;
        self.connection.replace(Some(connection));
        Ok(done)
    }

    fn wait<T>(&self, within: Duration, answer: impl Future<Output = sqlx::Result<T>>) -> Result<T> {
        let runtime = self.runtime.as_ref().expect("it is there until the drop");
        match runtime.block_on(async { tokio::time::timeout(within, answer).await }) {
            Ok(Ok(answer)) => Ok(answer),
            Ok(Err(sqlx::Error::Database(refusal))) => {
                match refusal.code().as_deref().and_then(|state| state.get(..2)) {
                    // The SQLSTATE classes of bad data, a broken constraint, a deadlock and a wrong statement.
                    Some("22" | "23" | "40" | "42") => Err(anyhow!("{}", refusal.message())),
                    _ => Err(Outage(refusal.message().into()).into()),
                }
            }
            Ok(Err(sqlx::Error::Io(error))) if error.kind() == std::io::ErrorKind::UnexpectedEof => {
                Err(Outage("the server closed the connection".into()).into())
            }
            Ok(Err(sqlx::Error::Io(error))) => Err(Outage(error.to_string()).into()),
            Ok(Err(error)) => Err(Outage(error.to_string()).into()),
            Err(_) => Err(Outage(format!("it did not answer within {} s", within.as_secs())).into()),
        }
    }
}

impl<D: Database> Drop for Link<D> {
    fn drop(&mut self) {
        // A plain drop panics on a thread of the HTTP server's runtime.
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

pub struct Answer<'a, R>(&'a R);

impl<R: Row> Cells for Answer<'_, R>
where
    usize: ColumnIndex<R>,
    for<'r> i64: sqlx::Decode<'r, R::Database> + sqlx::Type<R::Database>,
    for<'r> &'r [u8]: sqlx::Decode<'r, R::Database>,
{
    fn width(&self) -> usize {
        self.0.len()
    }

    fn position(&self, column: &str) -> Option<usize> {
        self.0.columns().iter().position(|other| other.name() == column)
    }

    fn integer(&self, column: usize) -> Result<Option<i64>> {
        Ok(self.0.try_get(column)?)
    }

    fn text(&self, column: usize) -> Result<Option<&[u8]>> {
        // Unchecked, since each server has several types of text, and all are sent alike.
        Ok(self.0.try_get_unchecked(column)?)
    }
}

/// Writes `sql` with `mark` in place of each `?`. It is given the position of that parameter's value.
pub fn with_marks(sql: &str, mut mark: impl FnMut(usize) -> String) -> String {
    let (mut pieces, mut highest) = (sql.split('?'), 0);
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |done, piece| {
        let rest = piece.trim_start_matches(|c: char| c.is_ascii_digit());
        let number = piece[..piece.len() - rest.len()].parse().unwrap_or(highest + 1);
        highest = number.max(highest);
        done + &mark(number - 1) + rest
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn marks_are_numbered_as_in_sqlite() {
        assert_eq!(super::with_marks("? ?12, ?2 ?)", |index| format!("${index}")), "$0 $11, $1 $12)");
    }
}
