//! The audit log.
//!
//! A change is written down before it is made, so none is made unrecorded, and its outcome is added afterwards. The
//! gateway's requests come too fast for that, and anyone can cause refusals: these are counted, and saved every second.

use std::collections::hash_map::Entry;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use compact_str::CompactString;
use foldhash::HashMap;

use parking_lot::Mutex;
use weir_shared::access::{LogEntry, Outcome};

use super::Caller;
use crate::record::{Millis, Time};
use crate::store::{Store, audit_log};

/// Whoever has given a wrong token, or none.
pub(super) const UNKNOWN: &str = "unknown";
const KEPT_FOR: Millis = Millis::DAY.times(400);
const COUNTED_FOR: Duration = Duration::from_secs(3600);
/// In that time, and apart for refusals. Past it, counts are kept by caller and action alone.
const TALLIES_MAX: [usize; 2] = [2000, 200];
const COUNTED_REQUEST_BYTES_MAX: usize = 300;
const TEXT_CHARS_MAX: usize = 4000;

/// What someone asks for.
pub struct Attempt {
    pub who: Option<Arc<Caller>>,
    pub from: IpAddr,
    /// What a reverse proxy says the caller's address is.
    pub forwarded_for: Option<IpAddr>,
    pub action: &'static str,
    pub request: CompactString,
}

/// How it went.
pub struct Verdict<'a> {
    pub status: u16,
    pub cause: Option<&'a str>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Likeness {
    who: CompactString,
    action: &'static str,
    status: u16,
    outcome: Outcome,
    particulars: Option<(IpAddr, Option<IpAddr>, CompactString)>,
}

impl Likeness {
    /// Its place in [`Unsaved::tallies`].
    fn kind(&self) -> usize {
        usize::from([401, 403].contains(&self.status))
    }
}

struct Tally {
    entry: LogEntry,
    saved_count: u64,
}

impl Tally {
    fn is_unsaved(&self) -> bool {
        self.entry.count > self.saved_count
    }
}

#[derive(Default)]
struct Unsaved {
    /// Of requests that were let in, and of those that were not.
    tallies: [HashMap<Likeness, Tally>; 2],
    /// Entries that will not change again.
    finished: Vec<LogEntry>,
}

pub struct AuditLog {
    store: Arc<Store>,
    unsaved: Mutex<Unsaved>,
    /// Held while saving. It has the time at which the counts began.
    saving: Mutex<Instant>,
}

impl Attempt {
    fn name(&self) -> &str {
        self.who.as_ref().map_or(UNKNOWN, |caller| &caller.name)
    }

    fn entry(&self) -> LogEntry {
        let at = Time::now().timestamp();
        LogEntry {
            at,
            last_at: at,
            who: self.name().into(),
            from: self
                .forwarded_for
                .filter(|far| *far != self.from)
                .map_or_else(|| self.from.to_string(), |far| format!("{far} via {}", self.from)),
            action: self.action.into(),
            request: cut(&self.request),
            count: 1,
            ..LogEntry::default()
        }
    }
}

impl Verdict<'_> {
    fn outcome(&self) -> Outcome {
        match (self.status, self.cause) {
            (..400, None) => Outcome::Done,
            // Its caller has left, and how it went is not known.
            (499, _) => Outcome::Started,
            (400..500, _) => Outcome::Refused,
            _ => Outcome::Failed,
        }
    }

    fn on(&self, entry: LogEntry) -> LogEntry {
        LogEntry { outcome: self.outcome(), status: Some(self.status), cause: self.cause.map(cut), ..entry }
    }
}

fn cut(text: &str) -> String {
    text.char_indices()
        .nth(TEXT_CHARS_MAX)
        .map_or_else(|| text.into(), |(end, _)| format!("{}…", &text[..end]))
}

impl AuditLog {
    pub fn new(store: Arc<Store>) -> Self {
        Self { store, unsaved: Mutex::default(), saving: Mutex::new(Instant::now()) }
    }

    /// Blocks. If it fails, the change must not be made.
    pub fn begin(&self, attempt: &Attempt) -> Result<LogEntry> {
        let entry = attempt.entry();
        Ok(LogEntry { number: self.store.write(|tx| audit_log::add(tx, &entry))?, ..entry })
    }

    pub fn finish(&self, begun: LogEntry, verdict: &Verdict<'_>, body: Option<&str>) {
        let entry = LogEntry { body: body.map(cut), ..verdict.on(begun) };

        self.unsaved.lock().finished.push(entry);
    }

    /// Does not block.
    pub fn count(&self, mut attempt: Attempt, verdict: &Verdict<'_>) {
        attempt.request.truncate(attempt.request.floor_char_boundary(COUNTED_REQUEST_BYTES_MAX));
        let mut likeness = Likeness {
            who: attempt.name().into(),
            action: attempt.action,
            status: verdict.status,
            outcome: verdict.outcome(),
            particulars: Some((attempt.from, attempt.forwarded_for, attempt.request.clone())),
        };
        let (kind, now) = (likeness.kind(), Time::now().timestamp());
        let tallies = &mut self.unsaved.lock().tallies[kind];
        if tallies.len() >= TALLIES_MAX[kind] && !tallies.contains_key(&likeness) {
            likeness.particulars = None;
        }
        match tallies.entry(likeness) {
            Entry::Occupied(tally) => {
                let entry = &mut tally.into_mut().entry;
                (entry.count, entry.last_at) = (entry.count + 1, now);
            }
            Entry::Vacant(place) => {
                let mut entry = verdict.on(attempt.entry());
                if place.key().particulars.is_none() {
                    (entry.from, entry.request) = ("various".into(), "various".into());
                }
                place.insert(Tally { entry, saved_count: 0 });
            }
        }
    }

    /// Blocks. What cannot be saved stays for the next call.
    pub fn save(&self) -> Result<()> {
        let mut counting_since = self.saving.lock();
        let (mut counts, mut finished) = {
            let Unsaved { tallies, finished } = &*self.unsaved.lock();
            let changed = tallies.iter().flatten().filter(|(_, tally)| tally.is_unsaved());
            (
                Vec::from_iter(changed.map(|(likeness, tally)| (likeness.clone(), tally.entry.clone()))),
                finished.clone(),
            )
        };
        counts.sort_by_key(|(_, entry)| entry.at);
        let is_new_period = counting_since.elapsed() >= COUNTED_FOR;
        if counts.is_empty() && finished.is_empty() && !is_new_period {
            return Ok(());
        }
        self.store.write(|tx| {
            for entry in finished.iter_mut().chain(counts.iter_mut().map(|(_, entry)| entry)) {
                if entry.number == 0 || !audit_log::update(tx, entry)? {
                    entry.number = audit_log::add(tx, entry)?;
                }
            }
            if is_new_period { audit_log::prune(tx, Time::now() - KEPT_FOR) } else { Ok(()) }
        })?;

        let Unsaved { tallies, finished: waiting } = &mut *self.unsaved.lock();
        waiting.drain(..finished.len());
        for (likeness, saved) in counts {
            let tally = tallies[likeness.kind()].get_mut(&likeness).expect("only this call takes any away");
            (tally.entry.number, tally.saved_count) = (saved.number, saved.count);
        }
        if is_new_period {
            let all = tallies.iter_mut().flat_map(HashMap::drain).map(|(_, tally)| tally);
            waiting.extend(all.filter(Tally::is_unsaved).map(|tally| tally.entry));
            *counting_since = Instant::now();
        }
        Ok(())
    }

    /// Blocks.
    pub fn newest(&self, before: i64, who: Option<&str>, most: u64) -> Result<Vec<LogEntry>> {
        // On a full disk it can still be read.
        let _ = self.save();
        self.store.read(|tx| audit_log::newest(tx, before, who, most))
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::*;
    use crate::store::Address;

    #[test]
    fn a_flood_takes_few_entries_and_loses_no_count() {
        let folder = tempfile::tempdir().unwrap();
        let log = AuditLog::new(Store::open(Address::Sqlite(folder.path().join("weir.db"))).unwrap().into());
        let count = |who, request: String, status| {
            let (from, request) = (Ipv4Addr::LOCALHOST.into(), request.into());
            let attempt = Attempt { who, from, forwarded_for: None, action: "Produce", request };
            log.count(attempt, &Verdict { status, cause: None });
        };
        let shop =
            Arc::new(Caller { name: "shop".into(), role: Default::default(), topics: Default::default() });
        for number in 0..3000 {
            count(None, format!("POST /topics/{number}"), 401);
            count(Some(shop.clone()), "POST /topics/orders".into(), 200);
            if number % 700 == 0 {
                log.save().unwrap();
            }
        }
        let counts =
            |who| Vec::from_iter(log.newest(i64::MAX, Some(who), 1000).unwrap().iter().map(|one| one.count));
        assert_eq!(counts("shop"), [3000]);
        assert_eq!((counts(UNKNOWN).len(), counts(UNKNOWN).iter().sum::<u64>()), (TALLIES_MAX[1] + 1, 3000));

        log.store.write(|tx| audit_log::prune(tx, Time::now() + Millis::DAY)).unwrap();
        assert_eq!(log.newest(i64::MAX, None, 1000).unwrap().len(), 1);
    }
}
