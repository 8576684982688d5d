//! A bounded number of connections, and transactions on them.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use parking_lot::{Condvar, Mutex};

use super::Address;
use super::engine::{Access, Connection};
use super::sql::Tx;

const FREE_WITHIN: Duration = Duration::from_secs(60);

pub struct Pool {
    address: Arc<Address>,
    state: Mutex<State>,
    freed: Condvar,
}

struct State {
    idle: Vec<Box<dyn Connection>>,
    /// How many more transactions may be under way.
    room: usize,
}

/// One transaction's place. A connection that is not put back into it is closed, which rolls back whatever is open.
struct Place<'a>(&'a Pool, Option<Box<dyn Connection>>);

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.idle.extend(self.1.take());
        state.room += 1;
        self.0.freed.notify_one();
    }
}

impl Pool {
    pub fn new(address: &Arc<Address>, size: usize) -> Self {
        Self {
            address: address.clone(),
            state: State { idle: Vec::new(), room: size }.into(),
            freed: Condvar::new(),
        }
    }

    /// Commits unless `work` fails. Also returns whether anything was changed.
    pub fn transact<T>(&self, access: Access, work: impl FnOnce(&Tx<'_>) -> Result<T>) -> Result<(T, bool)> {
        let mut place = self.take()?;
        // One that has been idle may have been closed by the server since.
        let connection = match place.1.take().map(|idle| idle.begin(access).map(|()| idle)) {
            Some(Ok(connection)) => connection,
            none_or_dead => {
                if none_or_dead.is_some() {
                    // Then so have the others, and each could take its time-out to show it.
                    self.state.lock().idle.clear();
                }
                self.address.connect(access).and_then(|new| new.begin(access).map(|()| new))?
            }
        };
        if access == Access::WriteInTurn {
            connection.await_turn()?;
        }
        let tx = Tx::new(&*connection);
        let outcome = work(&tx).map(|done| (done, tx.has_changed()));
        let ended = connection.end(if outcome.is_ok() { "COMMIT" } else { "ROLLBACK" });
        place.1 = ended.is_ok().then_some(connection);
        outcome.and_then(|done| ended.map(|()| done))
    }

    fn take(&self) -> Result<Place<'_>> {
        let mut state = self.state.lock();
        self.freed.wait_while_for(&mut state, |state| state.room == 0, FREE_WITHIN);
        ensure!(state.room > 0, "all connections to the database {} are busy", self.address);
        state.room -= 1;
        Ok(Place(self, state.idle.pop()))
    }
}
