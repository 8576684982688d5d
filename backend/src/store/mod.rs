//! The database. All SQL is in this folder; features combine its functions into transactions.

pub mod orders;
pub mod pipelines;
pub mod replays;
pub mod results;
pub mod sources;
pub mod topics;
mod tx;
mod values;

use std::fs::{File, TryLockError};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use parking_lot::{Condvar, FairMutex, Mutex};
use rusqlite::{Connection, TransactionBehavior};
pub use tx::Tx;

/// A database at format version N has had the first N of these. A released one never changes.
const MIGRATIONS: &[&str] =
    &[include_str!("migrations/1.sql"), include_str!("migrations/2.sql"), include_str!("migrations/3.sql")];

/// How long to wait for another program's lock before calling the database unavailable.
const BUSY_TIMEOUT: Duration = Duration::from_secs(2);
const IDLE_READERS_MAX: usize = 8;

pub struct Store {
    path: PathBuf,
    /// Fair, so that a job that writes without pause starves no other.
    writer: FairMutex<Connection>,
    readers: Mutex<Vec<Connection>>,
    /// Why the database last refused a write, until it takes one.
    refusal: Mutex<Option<String>>,
    commits: Mutex<Commits>,
    committed: Condvar,
    /// One Weir to a file: two would keep fencing each other's Kafka transactions.
    _lock: File,
}

/// How many transactions have changed something since the start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Commits(u64);

impl Store {
    /// Opens the file, creating or migrating it as needed.
    pub fn open(path: &Path) -> Result<Self> {
        let open = || {
            let lock = File::create(path.with_added_extension("lock"))?;
            match lock.try_lock() {
                Err(TryLockError::WouldBlock) => bail!("another Weir is using it"),
                locked => locked?,
            }
            // It may come to hold a replay's credentials. SQLite gives its other files the same mode.
            File::options().create(true).append(true).mode(0o600).open(path)?;
            let mut writer = connect(path)?;
            writer.pragma_update(None, "journal_mode", "WAL")?;
            // A commit that was lost with the power could already have been published.
            writer.pragma_update(None, "synchronous", "FULL")?;
            writer.pragma_update(None, "cache_size", -16_000)?;
            writer.pragma_update(None, "journal_size_limit", 64 << 20)?;
            migrate(&mut writer)?;
            Ok((writer, lock))
        };
        let (writer, lock) =
            open().with_context(|| format!("cannot open the database {}", path.display()))?;
        Ok(Self {
            path: path.into(),
            writer: FairMutex::new(writer),
            readers: Mutex::default(),
            refusal: Mutex::default(),
            commits: Mutex::default(),
            committed: Condvar::new(),
            _lock: lock,
        })
    }

    /// Runs `work` on one snapshot. Readers wait for no writer.
    pub fn read<T>(&self, work: impl FnOnce(&Tx<'_>) -> Result<T>) -> Result<T> {
        let idle = self.readers.lock().pop();
        let mut connection = idle.map_or_else(|| connect(&self.path), Ok)?;
        let result = work(&Tx(&*connection.transaction()?));
        let mut readers = self.readers.lock();
        if readers.len() < IDLE_READERS_MAX {
            readers.push(connection);
        }
        result
    }

    /// Runs `work` as one durable transaction, which an error rolls back.
    pub fn write<T>(&self, work: impl FnOnce(&Tx<'_>) -> Result<T>) -> Result<T> {
        let mut connection = self.writer.lock();
        let changes_before = connection.total_changes();
        let run = || -> Result<T> {
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let done = work(&Tx(&transaction))?;
            transaction.commit()?;
            Ok(done)
        };
        match run() {
            Ok(done) => {
                // A transaction without changes gets through on a full disk too, and so proves nothing.
                if connection.total_changes() != changes_before {
                    *self.refusal.lock() = None;
                    self.commits.lock().0 += 1;
                    self.committed.notify_all();
                }
                Ok(done)
            }
            Err(error) if is_outage(&error) => {
                let cause = format!("the database {} cannot be written: {error}", self.path.display());
                *self.refusal.lock() = Some(cause.clone());
                bail!(cause)
            }
            Err(error) => Err(error),
        }
    }

    /// Returns when the writes that are under way or queued have ended.
    pub fn await_writers(&self) {
        drop(self.writer.lock());
    }

    /// Finds out whether the database takes writes, for [`Self::refusal`] to tell.
    pub fn probe(&self) {
        let failing = self.refusal().is_some();
        // Only a real write shows that the trouble is over. While all is well, taking the lock is test enough.
        let _ = self
            .write(|tx| if failing { tx.execute("UPDATE weir_installation SET id = id", []) } else { Ok(0) });
    }

    pub fn refusal(&self) -> Option<String> {
        self.refusal.lock().clone()
    }

    /// On the database's disk, if the system tells.
    pub fn free_bytes(&self) -> Option<u64> {
        rustix::fs::statvfs(&self.path).ok().map(|disk| disk.f_bavail * disk.f_frsize)
    }

    /// Waits until there has been a commit since `seen`, but no longer than `timeout`.
    pub fn await_commit(&self, seen: &mut Commits, timeout: Duration) {
        let mut commits = self.commits.lock();
        self.committed.wait_while_for(&mut commits, |commits| commits == seen, timeout);
        *seen = *commits;
    }

    /// A random id that tells this database's Kafka clients and checkpoints from any other's.
    pub fn installation(&self) -> Result<String> {
        self.read(|tx| tx.one("SELECT id FROM weir_installation", [], |row| row.get(0)))
    }

    /// A database for a test that has no use for durability. It lasts as long as the folder.
    #[cfg(test)]
    pub fn scratch() -> (Self, tempfile::TempDir) {
        let folder = tempfile::tempdir().unwrap();
        let store = Self::open(&folder.path().join("weir.db")).unwrap();
        store.writer.lock().pragma_update(None, "synchronous", "OFF").unwrap();
        (store, folder)
    }
}

fn connect(path: &Path) -> Result<Connection> {
    let connection = Connection::open(path)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    connection.set_prepared_statement_cache_capacity(256);
    Ok(connection)
}

fn migrate(connection: &mut Connection) -> Result<()> {
    let version: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    let known = MIGRATIONS.len();
    ensure!(
        version as usize <= known,
        "it has format {version}, from a newer Weir; this one knows up to {known}"
    );
    for (migration, version) in MIGRATIONS.iter().zip(1..).skip(version as usize) {
        let transaction = connection.transaction()?;
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "user_version", version)?;
        transaction.commit()?;
    }
    Ok(())
}

/// Whether the database itself is at fault, and not the statement.
fn is_outage(error: &anyhow::Error) -> bool {
    use rusqlite::ErrorCode::{
        CannotOpen, DatabaseBusy, DatabaseCorrupt, DiskFull, ReadOnly, SystemIoFailure,
    };
    let code = error.downcast_ref::<rusqlite::Error>().and_then(rusqlite::Error::sqlite_error_code);
    matches!(code, Some(CannotOpen | DatabaseBusy | DatabaseCorrupt | DiskFull | ReadOnly | SystemIoFailure))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(path: &Path) -> String {
        format!("{:#}", Store::open(path).err().unwrap())
    }

    #[test]
    fn a_database_has_one_user_at_a_time_and_keeps_its_identity() {
        let (store, _folder) = Store::scratch();
        let (path, id) = (store.path.clone(), store.installation().unwrap());
        assert!(refusal(&path).ends_with("another Weir is using it"));
        drop(store);
        assert_eq!(Store::open(&path).unwrap().installation().unwrap(), id);
    }

    #[test]
    fn a_replay_of_format_1_goes_on_where_it_was() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("weir.db");
        let job = "INSERT INTO weir_replay VALUES (7, 'old', 'order_queue', 'id', 900, 50, 'RUNNING', 40, 3, 1, 100, 60, 5, NULL, NULL);
                   INSERT INTO weir_replay_partition VALUES ('old', 2, 40, 100); PRAGMA user_version = 1;";
        Connection::open(&path).unwrap().execute_batch(&format!("{}{job}", MIGRATIONS[0])).unwrap();

        let store = Store::open(&path).unwrap();
        let job = store.read(|tx| replays::find(tx, "7")).unwrap().unwrap();
        let request = r#"{"topic":"order_queue","maxRecords":900,"rate":50,"target":{"kind":"orders"}}"#;
        assert_eq!(job.request, serde_json::from_str(request).unwrap());
        assert_eq!((job.processed_records, job.recorded_orders, job.remaining_offsets), (40, 3, 60));
        assert_eq!(store.read(replays::busy).unwrap(), ["old"]);
        let (progress, left) = store.read(|tx| replays::progress::current(tx, "old")).unwrap();
        assert_eq!((progress.counts.matched, left.offsets()), (40, 60));
    }

    #[test]
    fn a_newer_format_is_left_alone() {
        let (store, _folder) = Store::scratch();
        let path = store.path.clone();
        store.writer.lock().pragma_update(None, "user_version", 99).unwrap();
        drop(store);
        assert!(refusal(&path).contains("format 99, from a newer Weir"));
    }
}
