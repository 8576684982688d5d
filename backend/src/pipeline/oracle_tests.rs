//! The fold, the clocks, the save and the publishing together, on each kind of database, against one naive pass.
//!
//! A schedule interleaves the partitions in any order, and crashes at any point.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};
use weir_harness::{Database, Engine};
use weir_shared::pipeline::Definition;

use super::clock::Clocks;
use super::fold::{Deltas, Fold, Parsed};
use super::ledger::{Ledger, Origin};
use super::publish::{Checkpoint, publish};
use super::retention::Retention;
use super::{Plan, Query, RowCursor, recovery};
use crate::kafka::{Offsets, TopicId};
use crate::record::{Millis, Offset, Partition, Record, Time};
use crate::store::{Redo, Store, sources};

const PARTITIONS: usize = 3;
/// In epoch seconds. Events are a few minutes after it, and the wall clock a day.
const ORIGIN: i64 = 1_568_073_600;
const BEGINNING: Time = Time(ORIGIN * 1000 + Millis::DAY.0);
const FAR_FUTURE: i64 = 4_000_000_000 - ORIGIN;

/// `None` is a record that cannot be counted.
type Event = Option<Sale>;

#[derive(Clone, Copy, Debug)]
struct Sale {
    second: i64,
    customer: u8,
    amount: i64,
}

#[derive(Clone, Debug)]
enum Step {
    Read {
        partition: usize,
        records: usize,
    },
    Save,
    /// What is unsaved is lost, or, with a zombie, is saved later by a writer that does not know it was replaced.
    Crash {
        zombie: bool,
    },
    ZombieSave,
    Close,
    Prune,
    Publish {
        rows_max: u64,
        commits: bool,
    },
    Wait {
        seconds: i64,
    },
}

fn topic() -> impl Strategy<Value = [Vec<Event>; PARTITIONS]> {
    // Multiples of five seconds often land exactly on a window's end or its deadline.
    let second = prop_oneof![20 => (0..60i64).prop_map(|fifths| fifths * 5), 1 => Just(FAR_FUTURE)];
    let sale =
        (second, 0..4u8, -50..50i64).prop_map(|(second, customer, amount)| Sale { second, customer, amount });
    prop::array::uniform(prop::collection::vec(prop::option::weighted(0.9, sale), 0..25))
}

fn schedule() -> impl Strategy<Value = Vec<Step>> {
    let step = prop_oneof![
        8 => (0..PARTITIONS, 1..6usize).prop_map(|(partition, records)| Step::Read { partition, records }),
        4 => Just(Step::Save),
        1 => any::<bool>().prop_map(|zombie| Step::Crash { zombie }),
        1 => Just(Step::ZombieSave),
        3 => Just(Step::Close),
        3 => Just(Step::Prune),
        3 => (1..10u64, any::<bool>()).prop_map(|(rows_max, commits)| Step::Publish { rows_max, commits }),
        1 => (1..90i64).prop_map(|seconds| Step::Wait { seconds }),
    ];
    prop::collection::vec(step, 0..120)
}

struct World<'a> {
    store: &'a Store,
    ledger: &'a Ledger,
    topic: &'a [Vec<Event>; PARTITIONS],
    fold: Fold,
    zombie: Option<Deltas>,
    now: Time,
    checkpoint: Checkpoint,
    retain: Option<Millis>,
    /// The committed topic, key and value of each result.
    published: Vec<(String, String, Value)>,
}

impl<'a> World<'a> {
    fn after(
        store: &'a Store,
        ledger: &'a Ledger,
        topic: &'a [Vec<Event>; PARTITIONS],
        steps: &[Step],
    ) -> Self {
        let fold =
            Fold::new(&ledger.plan, &store.read(|tx| sources::lanes(tx, &ledger.source.group)).unwrap());
        let (checkpoint, published) = Default::default();
        let mut world = Self {
            store,
            ledger,
            topic,
            fold,
            zombie: None,
            now: BEGINNING,
            checkpoint,
            retain: None,
            published,
        };
        steps.iter().for_each(|step| world.step(step));
        world
    }

    fn ends(&self) -> Offsets {
        (0..).map(Partition).zip(self.topic.iter().map(|events| Offset(events.len() as i64))).collect()
    }
    fn step(&mut self, step: &Step) {
        let (store, ledger, now) = (self.store, self.ledger, self.now);
        let lanes = || store.read(|tx| sources::lanes(tx, &ledger.source.group)).unwrap();
        match *step {
            Step::Read { partition, records } => {
                let (events, partition) = (&self.topic[partition], Partition(partition as i32));
                let from = self.fold.cursor.step(partition).to.0;
                let json = |event: &Option<Sale>| {
                    let json = event.map(
                        |sale| json!({ "t": ORIGIN + sale.second, "k": sale.customer, "v": sale.amount }),
                    );
                    json.unwrap_or_default().to_string()
                };
                let values: Vec<_> = events.iter().skip(from as usize).take(records).map(json).collect();
                let record = |number: usize| {
                    let (offset, value) = (Offset(from + number as i64), Some(values[number].as_bytes()));
                    Record { partition, offset, timestamp: None, key: None, value }
                };
                let (mut parser, mut parsed) = (self.fold.parser(), Parsed::default());
                (0..values.len()).for_each(|number| parser.add(number, record(number), now, &mut parsed));
                self.fold.add(&parsed, record, now);
            }
            Step::Save => {
                let deltas = self.fold.take();
                if let Err(error) = store.write_beside(|tx| ledger.save(tx, &deltas, now)) {
                    assert!(error.is::<Redo>(), "{error:#}");
                    self.step(&Step::Crash { zombie: false });
                }
            }
            Step::Crash { zombie } => {
                self.zombie = zombie.then(|| self.fold.take());
                self.fold = Fold::new(&ledger.plan, &lanes());
            }
            // It is kept, so that a save that did go through is also tried a second time.
            Step::ZombieSave => {
                self.zombie.iter().for_each(|deltas| _ = store.write(|tx| ledger.save(tx, deltas, now)))
            }
            Step::Close => {
                if let Some(end) = (Clocks { lanes: lanes(), ends: self.ends(), watched: Time::MIN..now })
                    .closable_through(&ledger.plan.windowing)
                {
                    store.write(|tx| ledger.close(tx, end)).unwrap();
                }
            }
            Step::Publish { .. } if !recovery::try_finish(store, ledger).unwrap() => {}
            Step::Publish { rows_max, commits } => {
                let mut sent = Vec::new();
                let send = |topic: &str, key: &[u8], value: &[u8]| {
                    sent.push((topic.into(), str::from_utf8(key)?.into(), serde_json::from_slice(value)?));
                    Ok(())
                };
                let next =
                    store.read(|tx| publish(ledger, tx, self.checkpoint, None, rows_max, send)).unwrap();
                assert_eq!(next.is_none(), sent.is_empty());
                if commits {
                    self.published.append(&mut sent);
                    self.checkpoint = next.unwrap_or(self.checkpoint);
                }
            }
            Step::Prune => {
                let Some(keep) = self.retain else { return };
                let windows =
                    || store.read(|tx| Query::new(ledger, tx)?.windows(Time::MIN..Time::MAX)).unwrap().0;
                let before = windows();
                Retention { keep, published: Some(self.checkpoint) }.prune(store, ledger).unwrap();
                let (left, progress) = (windows(), store.read(|tx| ledger.progress(tx)).unwrap());
                assert!(before.ends_with(&left));
                if left
                    .first()
                    .is_none_or(|oldest| Some(Time::from(oldest.start) + keep) > progress.closed_through)
                {
                    let horizon = progress.closed_through.map(|closed| (closed - keep).floor(Millis::MINUTE));
                    assert_eq!(
                        progress.pruned_before, horizon,
                        "a window that is too old could still be begun"
                    );
                }
                // Only what is old goes, and only once Kafka has it as it was.
                for gone in &before[..before.len() - left.len()] {
                    assert!(Some(Time::from(gone.start) + Millis::MINUTE + keep) <= progress.closed_through);
                    let key = json!({ "window_start": gone.start.strftime("%F %R").to_string() }).to_string();
                    let last =
                        self.published.iter().rfind(|record| record.1 == key).expect("it was published");
                    assert_eq!(last.2["count"], gone.count);
                }
            }
            Step::Wait { seconds } => self.now = now + Millis::seconds(seconds),
        }
    }
}

/// What one pass over each partition says: the amounts by window and customer, and how many were late in each window.
#[derive(Default)]
struct Oracle {
    amounts: BTreeMap<i64, BTreeMap<u8, Vec<i64>>>,
    late: BTreeMap<i64, u64>,
    rejected: u64,
}

impl Oracle {
    fn new(topic: &[Vec<Event>], drop_late: bool) -> Self {
        let mut oracle = Self::default();
        for events in topic {
            let mut clock = i64::MIN;
            for event in events {
                oracle.rejected += u64::from(event.is_none());
                let Some(sale) = event else { continue };
                let start = (ORIGIN + sale.second) / 60 * 60;
                let late = clock >= start + 70;
                if sale.second != FAR_FUTURE {
                    clock = clock.max(ORIGIN + sale.second);
                }
                *oracle.late.entry(start).or_default() += u64::from(late);
                if !(late && drop_late) {
                    oracle
                        .amounts
                        .entry(start)
                        .or_default()
                        .entry(sale.customer)
                        .or_default()
                        .push(sale.amount);
                }
            }
        }
        oracle
    }
}

fn measures(amounts: &[i64]) -> BTreeMap<String, String> {
    let (sum, low, high) =
        (amounts.iter().sum::<i64>(), amounts.iter().min().unwrap(), amounts.iter().max().unwrap());
    let mean = format!("{:.6}", sum as f64 / amounts.len() as f64);
    let measures =
        [("sum", sum.to_string()), ("low", low.to_string()), ("high", high.to_string()), ("mean", mean)];
    measures.into_iter().map(|(name, value)| (name.into(), value)).collect()
}

#[derive(Default)]
struct Case<'a> {
    drop_late: bool,
    retain: Option<Millis>,
    /// Before the schedule: these steps, and then the database goes back to how it was after that many of them.
    restore: Option<(&'a [Step], usize)>,
}

/// In place of the one that the last case has left.
fn new_pipeline(store: &Store, drop_late: bool) -> Ledger {
    let definition = json!({
        "name": "p", "topic": "t", "time": "t", "key": "k", "emit": "close", "late": if drop_late { "drop" } else { "correct" },
        "measures": { "sum": "sum(v)", "low": "min(v)", "high": "max(v)", "mean": "avg(v)" },
    });
    let definition: Definition = serde_json::from_value(definition).unwrap();
    store.write(|tx| Ledger::delete(tx, "p")?.map_or(Ok(()), |old| old.tables.drop(tx))).unwrap();
    let ledger = Ledger::create(store, &definition, &Plan::new(&definition).unwrap(), Origin::File, None)
        .unwrap()
        .unwrap();
    let starts = (0..PARTITIONS as i32).map(|partition| (Partition(partition), Offset(0)));
    let topic = &TopicId("id".into());
    store
        .write(|tx| sources::extend(tx, &ledger.source.group, topic, starts, &BTreeMap::new(), BEGINNING))
        .unwrap();
    ledger
}

fn check(
    store: &Store,
    topic: &[Vec<Event>; PARTITIONS],
    schedule: &[Step],
    Case { drop_late, retain, restore }: Case<'_>,
) {
    let (before, backed_up) = restore.unwrap_or_default();
    let lost = restore.map(|_| {
        let ledger = new_pipeline(store, drop_late);
        let World { now, checkpoint, published, .. } = World::after(store, &ledger, topic, before);
        (now, checkpoint, published)
    });
    // The same steps make the same database.
    let ledger = &new_pipeline(store, drop_late);
    let (plan, mut world) =
        (&ledger.plan, World { retain, ..World::after(store, ledger, topic, &before[..backed_up]) });
    if let Some(lost) = lost {
        (world.now, world.checkpoint, world.published) = lost;
        world.step(&Step::Crash { zombie: false });
        if world.checkpoint.reach() > store.read(|tx| ledger.progress(tx)).unwrap().version {
            store.write(|tx| recovery::begin(tx, ledger, world.checkpoint, &world.ends())).unwrap();
        }
    }

    let read_the_rest = (0..PARTITIONS).map(|partition| Step::Read { partition, records: usize::MAX });
    let settle = [
        Step::Save,
        Step::Wait { seconds: 70 },
        Step::Close,
        // The first may only finish a round of corrections.
        Step::Publish { rows_max: u64::MAX, commits: true },
        Step::Publish { rows_max: u64::MAX, commits: true },
        Step::Prune,
    ];
    let steps =
        schedule.iter().cloned().chain([Step::Crash { zombie: false }]).chain(read_the_rest).chain(settle);
    for step in steps {
        world.step(&step);
        // At every moment, the closed windows are exactly those that the clocks have passed.
        let (windows, through) = store
            .read(|tx| {
                Ok((
                    Query::new(ledger, tx)?.windows(Time::MIN..Time::MAX)?.0,
                    ledger.progress(tx)?.closed_through,
                ))
            })
            .unwrap();
        for window in windows {
            assert_eq!(
                window.closed,
                Some(Time::from(window.start) + Millis::MINUTE) <= through,
                "after {step:?}"
            );
        }
    }

    let (mut oracle, progress) =
        (Oracle::new(topic, drop_late), store.read(|tx| ledger.progress(tx)).unwrap());
    let counted = oracle.amounts.values().flat_map(BTreeMap::values).flatten().count() as u64;
    oracle.amounts.retain(|start, _| {
        retain.is_none_or(|keep| Some(Time((start + 60) * 1000) + keep) > progress.closed_through)
    });
    let read = store.read(|tx| {
        let (query, mut rows) = (Query::new(ledger, tx)?, Vec::new());
        let mut cursor = Some(RowCursor::new(Time::MIN..Time::MAX));
        while let Some(from) = cursor {
            let (page, next) = query.rows(from, 3)?;
            rows.extend(page);
            cursor = next;
        }
        Ok((query.windows(Time::MIN..Time::MAX)?.0, rows, ledger.progress(tx)?.counts))
    });
    let (windows, rows, counts) = read.unwrap();

    // The tables equal the recount.
    let rows: Vec<_> = rows
        .into_iter()
        .map(|row| (row.start.as_second(), row.key.as_slice()[0].clone(), row.count, row.measures))
        .collect();
    let by_customer = oracle.amounts.iter().flat_map(|(&start, customers)| {
        customers.iter().map(move |(customer, amounts)| {
            (start, customer.to_string(), amounts.len() as u64, measures(amounts))
        })
    });
    assert_eq!(rows, by_customer.collect::<Vec<_>>());
    assert_eq!(windows.len(), oracle.amounts.len());
    for (window, (start, customers)) in windows.iter().zip(&oracle.amounts) {
        let amounts: Vec<_> = customers.values().flatten().copied().collect();
        assert_eq!((window.count, window.keys), (amounts.len() as u64, customers.len() as u64));
        assert_eq!(window.measures, measures(&amounts));
        assert_eq!(window.late, if drop_late { 0 } else { oracle.late[start] });
        // All close in the end, but for the one in the future; and only a late record comes after the closing.
        assert_eq!(window.closed, *start < ORIGIN + FAR_FUTURE - 60);
        assert!(!window.corrected || window.late > 0 || restore.is_some(), "{window:?} closed early");
    }
    assert_eq!((counts.late, counts.rejected), (oracle.late.values().sum(), oracle.rejected));
    assert_eq!(counts.records, counted);
    let keyed = store.read(|tx| ledger.tables.keyed.as_ref().unwrap().first_label(tx, "")).unwrap();
    assert_eq!(keyed, windows.first().map(|window| window.start.strftime("%F %R").to_string()));

    // Each closed window is published once, before any correction to it, and the last word equals the tables.
    let (mut announced, mut latest) = (BTreeSet::new(), BTreeMap::new());
    for (topic, key, value) in &world.published {
        let label = value["window_start"].as_str().unwrap();
        match topic.as_str() {
            "p_totals" => assert!(announced.insert(label), "{label} was published twice"),
            "p_keyed" => {
                assert!(!announced.contains(label) && !latest.contains_key(key), "{key} was published twice")
            }
            _ => assert!(
                announced.contains(label) || restore.is_some(),
                "{label} was corrected before it was published"
            ),
        }
        if progress.keeps(Time::parse_in(label.as_bytes(), &plan.windowing.zone).unwrap()) {
            let count = value["count"].as_u64().unwrap();
            let earlier = latest.insert(key.clone(), (count, value["sum"].to_string()));
            assert!(
                earlier.is_none_or(|(earlier, _)| earlier <= count),
                "{key} was sent with a partial value"
            );
        }
    }
    let mut expected = BTreeMap::new();
    for window in windows.iter().filter(|window| window.closed) {
        let label = window.start.strftime("%F %R").to_string();
        expected.insert(
            json!({ "window_start": label }).to_string(),
            (window.count, window.measures["sum"].clone()),
        );
        for (_, key, count, measures) in rows.iter().filter(|row| row.0 == window.start.as_second()) {
            expected.insert(
                json!({ "k": key, "window_start": label }).to_string(),
                (*count, measures["sum"].clone()),
            );
        }
    }
    assert_eq!(latest, expected);
}

/// The logic is the same on all, so the servers get fewer cases.
fn for_any<S: Strategy>(
    database: &Database,
    more: S,
    test: impl Fn([Vec<Event>; PARTITIONS], &[Step], S::Value),
) {
    let mut runner =
        TestRunner::new(crate::record::seeded(if database.engine == Engine::Sqlite { 200 } else { 20 }));
    let outcome = runner.run(&(topic(), schedule(), more), |(topic, schedule, more)| {
        test(topic, &schedule, more);
        Ok(())
    });
    outcome.unwrap();
}

fn any_interleaving_and_any_crash_gives_the_recount(store: &Store, database: &Database) {
    for_any(database, any::<bool>(), |topic, schedule, drop_late| {
        check(store, &topic, schedule, Case { drop_late, ..Case::default() })
    });
}

fn pruning_leaves_the_recount_of_the_newer_windows(store: &Store, database: &Database) {
    for_any(database, 0..150i64, |topic, schedule, seconds| {
        check(store, &topic, schedule, Case { retain: Some(Millis::seconds(seconds)), ..Case::default() })
    });
}

fn records_in_order_are_never_late_however_skewed_the_reading(store: &Store, database: &Database) {
    for_any(database, Just(()), |mut topic, schedule, ()| {
        topic.iter_mut().for_each(|events| events.sort_by_key(|event| event.map(|sale| sale.second)));
        // With `drop`, any record that was wrongly taken for late would be missing from the tables.
        check(store, &topic, schedule, Case { drop_late: true, ..Case::default() });
    });
}

fn a_restored_database_publishes_no_window_twice(store: &Store, database: &Database) {
    for_any(database, (schedule(), any::<prop::sample::Index>()), |topic, after, (before, backed_up)| {
        let restore = Some((&before[..], backed_up.index(before.len() + 1)));
        check(store, &topic, after, Case { restore, ..Case::default() });
    });
}

crate::store::tests::on_each_database!(
    a_restored_database_publishes_no_window_twice,
    any_interleaving_and_any_crash_gives_the_recount,
    pruning_leaves_the_recount_of_the_newer_windows,
    records_in_order_are_never_late_however_skewed_the_reading,
);
