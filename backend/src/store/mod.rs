//! The database. All SQL is in this folder; features combine its functions into transactions.
//!
//! What it says of Weir's tables is written once. `sql` has the few spellings that differ, and `engine` the drivers.

mod address;
pub mod audit_log;
mod engine;
pub mod leases;
pub mod orders;
pub mod pipelines;
mod pool;
pub mod replays;
pub mod resets;
pub mod results;
mod schema;
pub mod sessions;
pub mod sources;
mod sql;
#[cfg(test)]
pub mod tests;
pub mod topics;

use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

pub use address::Address;
use anyhow::{Context, Result};
pub use engine::Redo;
use engine::{Access, Outage};
use leases::Lease;
use parking_lot::{Condvar, FairMutex, Mutex};
use pool::Pool;
pub use sql::Tx;

/// With the two single ones, four instances stay under the 100 connections that PostgreSQL allows by default.
const READERS_MAX: usize = 14;
const WRITERS_BESIDE_MAX: usize = 8;

#[derive(Clone)]
pub struct Store {
    shared: Arc<Shared>,
    /// If there is one, [`Self::write`] fails once it has passed to another instance.
    fence: Option<Lease>,
}

struct Shared {
    address: Arc<Address>,
    /// Fair, so that a job that writes without pause starves no other.
    in_turn: FairMutex<Pool>,
    beside: Pool,
    readers: Pool,
    /// Apart from the others, so that however busy an instance is, it keeps its leases.
    beats: Pool,
    /// Why the database last refused a write, until it takes one.
    refusal: Mutex<Option<String>>,
    commits: Mutex<Commits>,
    committed: Condvar,
    /// On an SQLite file.
    claim: Option<File>,
}

/// How many of this instance's transactions have changed something.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Commits(u64);

impl Store {
    /// Creates or migrates Weir's own tables as needed.
    pub fn open(address: Address) -> Result<Self> {
        let address = Arc::new(address);
        let open = || {
            let claim = match &*address {
                Address::Sqlite(path) => Some(engine::sqlite::claim(path)?),
                _ => None,
            };
            let in_turn = Pool::new(&address, 1);
            in_turn.transact(Access::WriteInTurn, schema::migrate)?;
            anyhow::Ok((in_turn, claim))
        };
        let (in_turn, claim) = open().with_context(|| format!("cannot open the database {address}"))?;
        let shared = Shared {
            in_turn: FairMutex::new(in_turn),
            beside: Pool::new(&address, WRITERS_BESIDE_MAX),
            readers: Pool::new(&address, READERS_MAX),
            beats: Pool::new(&address, 1),
            refusal: Mutex::default(),
            commits: Mutex::default(),
            committed: Condvar::new(),
            address,
            claim,
        };
        Ok(Self { shared: shared.into(), fence: None })
    }

    pub fn address(&self) -> &Address {
        &self.shared.address
    }

    /// Whether other instances may be using it too.
    pub fn is_shared(&self) -> bool {
        self.shared.claim.is_none()
    }

    /// The same database, for the holder of a lease.
    pub fn fenced(&self, lease: Lease) -> Self {
        Self { fence: Some(lease), ..self.clone() }
    }

    /// Runs `work` on one snapshot. Readers wait for no writer.
    pub fn read<T>(&self, work: impl FnOnce(&Tx<'_>) -> Result<T>) -> Result<T> {
        let outcome = self.shared.readers.transact(Access::Read, work);
        outcome.map(|(done, _)| done).map_err(|error| self.explain(error, "read"))
    }

    /// Runs `work` as one durable transaction, which an error rolls back. Such writes take turns, on all instances.
    pub fn write<T>(&self, work: impl FnOnce(&Tx<'_>) -> Result<T>) -> Result<T> {
        self.note(self.shared.in_turn.lock().transact(Access::WriteInTurn, |tx| {
            self.fence.iter().try_for_each(|lease| leases::check(tx, lease))?;
            work(tx)
        }))
    }

    /// A write that begins by locking a row which stands for all that it touches, and so need not wait for others.
    pub fn write_beside<T>(&self, work: impl FnOnce(&Tx<'_>) -> Result<T>) -> Result<T> {
        if self.is_shared() {
            self.note(self.shared.beside.transact(Access::WriteBeside, work))
        } else {
            self.write(work)
        }
    }

    /// A write to this instance's own row, which waits for nothing else that the instance does.
    pub fn beat<T>(&self, work: impl FnOnce(&Tx<'_>) -> Result<T>) -> Result<T> {
        let outcome = self.shared.beats.transact(Access::WriteBeside, work);
        outcome.map(|(done, _)| done).map_err(|error| self.explain(error, "written"))
    }

    fn note<T>(&self, outcome: Result<(T, bool)>) -> Result<T> {
        let Shared { refusal, commits, committed, .. } = &*self.shared;
        match outcome {
            Ok((done, has_changed)) => {
                // A transaction without changes gets through on a full disk too, and so proves nothing.
                if has_changed {
                    *refusal.lock() = None;
                    commits.lock().0 += 1;
                    committed.notify_all();
                }
                Ok(done)
            }
            Err(error) if error.is::<Outage>() => {
                let error = self.explain(error, "written");
                *refusal.lock() = Some(format!("{error:#}"));
                Err(error)
            }
            Err(error) => Err(error),
        }
    }

    fn explain(&self, error: anyhow::Error, done: &str) -> anyhow::Error {
        if error.is::<Outage>() {
            error.context(format!("the database {} cannot be {done}", self.address()))
        } else {
            error
        }
    }

    /// Finds out whether the database takes writes, for [`Self::refusal`] to tell.
    pub fn probe(&self) {
        let failing = self.refusal().is_some();
        // On a shared one, renewing the instance's place is the test.
        if self.is_shared() && !failing {
            return;
        }
        // Only a real write shows that the trouble is over. While all is well, taking the lock is test enough.
        let _ = self
            .write(|tx| if failing { tx.execute("UPDATE weir_installation SET id = id", ()) } else { Ok(0) });
    }

    pub fn refusal(&self) -> Option<String> {
        self.shared.refusal.lock().clone()
    }

    /// On the database's disk, if that is this machine's and the system tells.
    pub fn free_bytes(&self) -> Option<u64> {
        let Address::Sqlite(path) = self.address() else { return None };
        rustix::fs::statvfs(path).ok().map(|disk| disk.f_bavail * disk.f_frsize)
    }

    /// `None` if others commit too.
    pub fn all_commits(&self) -> Option<Commits> {
        (!self.is_shared()).then(|| *self.shared.commits.lock())
    }

    /// Waits until this instance has committed since `seen`, but no longer than `timeout`.
    pub fn await_commit(&self, seen: &mut Commits, timeout: Duration) {
        let mut commits = self.shared.commits.lock();
        self.shared.committed.wait_while_for(&mut commits, |commits| commits == seen, timeout);
        *seen = *commits;
    }

    /// A random id that tells this database's Kafka clients and checkpoints from any other's.
    pub fn installation(&self) -> Result<String> {
        self.read(|tx| tx.one("SELECT id FROM weir_installation", (), |row| row.get(0)))
    }
}

pub fn random_id() -> String {
    format!("{:016x}", uuid::Uuid::new_v4().as_u64_pair().1)
}
