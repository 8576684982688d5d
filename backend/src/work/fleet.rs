//! The instances that share a database: what they tell each other, and which of them does a job that only one may.
//!
//! There is no leader. Each renews a row of its own, and a lease lasts as long as its holder's row does. A lease only
//! decides who tries: what keeps a former holder from doing harm is that its writes to the database and to Kafka fail.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;

use super::{Context, Trouble};
use crate::store::leases::{self, Lease, Notes, Other, TERM};
use crate::store::{Store, random_id};

const BEAT_EVERY: Duration = Duration::from_millis(500);
/// How often a job that is another instance's is asked about.
const ASK_EVERY: Duration = Duration::from_millis(100);

/// On SQLite there is one instance, which has every job without asking.
pub struct Fleet {
    store: Arc<Store>,
    view: Mutex<View>,
    trouble: Trouble,
}

/// As of the last beat.
#[derive(Default)]
struct View {
    tenure: Option<Arc<Tenure>>,
    others: Vec<Other>,
    /// The ids of those that have been seen to renew. The rest may have been killed, or be rows out of a backup.
    alive: Vec<String>,
    held_by_others: Vec<String>,
}

/// An unbroken stretch of membership. Once it is over it stays so, and the instance joins again under another id.
struct Tenure {
    id: String,
    /// Counted from before the renewal was sent, so it ends here no later than in the database.
    until: Mutex<Instant>,
}

impl Tenure {
    fn is_over(&self) -> bool {
        Instant::now() >= *self.until.lock()
    }
}

/// A lease, which is given up when this is dropped.
pub(super) struct Hold {
    store: Arc<Store>,
    lease: Lease,
    tenure: Arc<Tenure>,
}

impl Hold {
    pub(super) fn is_over(&self) -> bool {
        self.tenure.is_over()
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        // One that stays behind is this instance's to take again, and ends with it.
        let _ = self.store.write(|tx| leases::release(tx, &self.lease));
    }
}

impl Fleet {
    /// Returns once it is known which others there are.
    pub fn join(store: Arc<Store>) -> Result<Self> {
        let fleet = Self { store, view: Mutex::default(), trouble: Trouble::default() };
        let started = Instant::now();
        while fleet.store.is_shared() && started.elapsed() < 2 * BEAT_EVERY {
            fleet.beat(&Notes::new())?;
            let is_settled = |view: &View| view.alive.len() == view.others.len();
            if is_settled(&fleet.view.lock()) {
                break;
            }
            std::thread::sleep(ASK_EVERY);
        }
        Ok(fleet)
    }

    /// Keeps this instance's leases, and exchanges notes with the others, until `done`.
    pub fn stay(&self, notes: impl Fn() -> Notes, done: impl Fn() -> bool) {
        let mut beat_at = None::<Instant>;
        while self.store.is_shared() && !done() {
            if beat_at.is_none_or(|last| last.elapsed() >= BEAT_EVERY) {
                beat_at = Some(Instant::now());
                match self.beat(&notes()) {
                    Ok(()) => self.trouble.clear(),
                    Err(error) => _ = self.trouble.report("this instance", format!("{error:#}")),
                }
            }
            std::thread::sleep(BEAT_EVERY / 25);
        }
        // Or else the others wait out its term.
        let tenure = self.view.lock().tenure.take();
        tenure.iter().for_each(|tenure| _ = self.store.beat(|tx| leases::leave(tx, &tenure.id)));
    }

    fn beat(&self, notes: &Notes) -> Result<()> {
        let (until, last) = (Instant::now() + TERM, self.view.lock().tenure.clone());
        let mut view = self.store.beat(|tx| {
            let tenure = match &last {
                Some(last) if !last.is_over() && leases::renew(tx, &last.id, notes)? => last.clone(),
                _ => {
                    if let Some(last) = &last {
                        *last.until.lock() = Instant::now();
                        leases::leave(tx, &last.id)?;
                    }
                    let id = random_id();
                    leases::join(tx, &id, notes)?;
                    Arc::new(Tenure { id, until: until.into() })
                }
            };
            let (others, held_by_others) =
                (leases::others(tx, &tenure.id)?, leases::held_by_others(tx, &tenure.id)?);
            Ok(View { tenure: Some(tenure), others, held_by_others, alive: Vec::new() })
        })?;
        view.tenure.iter().filter(|tenure| !tenure.is_over()).for_each(|tenure| *tenure.until.lock() = until);
        let mut before = self.view.lock();
        let has_renewed =
            |now: &Other| before.others.iter().any(|then| then.id == now.id && then.seen_at < now.seen_at);
        let alive = view.others.iter().filter(|other| before.alive.contains(&other.id) || has_renewed(other));
        view.alive = alive.map(|other| other.id.clone()).collect();
        *before = view;
        Ok(())
    }

    /// Why this instance cannot renew its place, if it cannot.
    pub fn fault(&self) -> Option<String> {
        let is_out = self.view.lock().tenure.as_ref().is_some_and(|tenure| tenure.is_over());
        let silent = || format!("the database {} does not answer", self.store.address());
        self.trouble.get().or_else(|| is_out.then(silent))
    }

    pub fn is_alone(&self) -> bool {
        self.view.lock().alive.is_empty()
    }

    /// What the other instances have noted under a subject, up to a second ago.
    pub fn heard<T: DeserializeOwned>(&self, subject: &str) -> Vec<T> {
        let view = self.view.lock();
        let alive = view.others.iter().filter(|other| view.alive.contains(&other.id));
        // During an upgrade, a note may be in a form that this version does not know.
        alive.filter_map(|other| T::deserialize(other.notes.get(subject)?).ok()).collect()
    }
}

impl Context {
    /// If no other instance has the job, a context in which to do it. That one stops, and its writes fail, when the
    /// lease is lost.
    pub fn try_alone(&self, job: &str) -> Result<Option<Self>> {
        if !self.store.is_shared() {
            return Ok(Some(self.child()));
        }
        let free = {
            let view = self.fleet.view.lock();
            view.tenure
                .clone()
                .filter(|tenure| !tenure.is_over() && !view.held_by_others.iter().any(|held| held == job))
        };
        let Some(tenure) = free else { return Ok(None) };
        let lease = Lease { job: job.into(), instance: tenure.id.clone() };
        Ok(self.store.write(|tx| leases::take(tx, &lease))?.then(|| Self {
            store: self.store.fenced(lease.clone()).into(),
            hold: Some(Hold { store: self.store.clone(), lease, tenure }.into()),
            ..self.child()
        }))
    }

    /// Does `work` whenever the job is this instance's, and `meanwhile` now and then while it is not, until the stop or
    /// an error.
    pub fn alone(
        &self,
        job: &str,
        mut meanwhile: impl FnMut(),
        mut work: impl FnMut(&Self) -> Result<()>,
    ) -> Result<()> {
        while !self.stopping() {
            match self.try_alone(job)? {
                Some(context) => work(&context)?,
                None => {
                    meanwhile();
                    self.sleep(ASK_EVERY);
                }
            }
        }
        Ok(())
    }
}

pub fn note(subject: String, note: impl serde::Serialize) -> (String, serde_json::Value) {
    (subject, serde_json::to_value(note).expect("notes are plain data"))
}
