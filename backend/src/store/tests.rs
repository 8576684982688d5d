//! What the store promises on every kind of database. Each test runs on all three, with a real server.

use std::collections::{BTreeMap, VecDeque};
use std::sync::mpsc::channel;
use std::time::Instant;

use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use weir_harness::{Database, Engine, wait};
use weir_shared::console::{Reset, ResetKind};

use super::leases::{self, Lease, Notes};
use super::pipelines::{self, List, NewReject, REJECTS_KEPT, Version};
use super::resets;
use super::results::{Layout, Tables};
use super::*;
use crate::record::{Aggregate, Decimal, Offset, Partition, Tally, Time};

/// Makes a module of tests for each kind of database out of functions that take a store and its database.
macro_rules! on_each_database {
    ($($test:ident),* $(,)?) => {
        crate::store::tests::on_each_database!(@ sqlite, weir_harness::Engine::Sqlite, $($test)*);
        crate::store::tests::on_each_server!($($test),*);
    };
    (@ $module:ident, $engine:expr, $($test:ident)*) => {
        mod $module {$(
            #[test]
            fn $test() {
                let database = weir_harness::Database::start($engine);
                super::$test(&crate::store::tests::open(&database).unwrap(), &database);
            }
        )*}
    };
}

macro_rules! on_each_server {
    ($($test:ident),* $(,)?) => {
        crate::store::tests::on_each_database!(@ postgres, weir_harness::Engine::Postgres, $($test)*);
        crate::store::tests::on_each_database!(@ mysql, weir_harness::Engine::mysql(), $($test)*);
    };
}

pub(crate) use {on_each_database, on_each_server};

pub fn open(database: &Database) -> Result<Store> {
    Store::open(Address::parse(&database.url())?)
}

/// As the jobs do.
pub fn write<T>(store: &Store, work: impl Fn(&Tx<'_>) -> Result<T>) -> T {
    std::iter::repeat_with(|| store.write(&work))
        .find(|outcome| !outcome.as_ref().is_err_and(|error| error.is::<Redo>()))
        .unwrap()
        .unwrap()
}

const AGGREGATES: [Aggregate; 4] = [Aggregate::Sum, Aggregate::Min, Aggregate::Max, Aggregate::Avg];

/// Its names are words that SQL reserves.
fn tables(store: &Store, name: &str, parts: usize) -> Tables {
    let layout = Layout {
        totals: format!("{name}_totals"),
        keyed: name.into(),
        window: "window".into(),
        key: ["key", "Group", "order", "c", "d", "e", "f", "g"]
            .into_iter()
            .take(parts)
            .map(String::from)
            .collect(),
        count: "count".into(),
        keys: "keys".into(),
        measures: ["sum", "min", "max", "avg"].map(String::from).into(),
        aggregates: AGGREGATES.into(),
    };
    write(store, |tx| {
        let tables = Tables::new(tx, &layout);
        tables.drop(tx)?;
        tables.create(tx).map(|()| tables)
    })
}

fn one(amount: &str) -> Tally {
    Tally { count: 1, values: [Decimal::parse(amount.as_bytes()).unwrap(); 4].into_iter().collect() }
}

/// Returns how many keys were new.
fn add(store: &Store, tables: &Tables, rows: &BTreeMap<String, Tally>) -> u64 {
    write(store, |tx| {
        let mut writer = tables.keyed.as_ref().unwrap().writer(tx, Version(1));
        let new = writer.add("w", true, rows.iter().map(|(key, tally)| (key.into(), tally.clone())))?;
        writer.finish().map(|()| new)
    })
}

fn scan(store: &Store, tables: &Tables, from: &str, most: usize) -> Vec<(String, Tally)> {
    let mut rows = Vec::new();
    let visit = |key: &str, tally: &Tally| {
        rows.push((key.to_owned(), tally.clone()));
        Ok(())
    };
    store.read(|tx| tables.keyed.as_ref().unwrap().scan(tx, "w", from, Version(0), most, visit)).unwrap();
    rows
}

fn any_keys_and_amounts_come_back_as_they_were_added(store: &Store, _: &Database) {
    let odd = [
        "", " ", "a", "A", "a ", "a\t", "B", "e", "é", "e\u{301}", "ß", "ss", "1", "01", "1.0", "😀", "😁",
        "'", "\\", "?", "\"", "%", "NULL",
    ];
    let part = prop_oneof![9 => prop::sample::select(odd.map(String::from).to_vec()), 1 => "[a-z]{255}"];
    let amount = r"-?(0|[1-9][0-9]{0,2}|[1-9][0-9]{19})(\.[0-9]{1,2}|\.[0-9]{6}|\.[0-9]{18})?";
    let saves =
        prop::collection::vec(prop::collection::vec((prop::array::uniform8(part), amount), 1..40), 1..4);
    let cases = (prop::sample::select(vec![1, 1, 2, 3, 8]), saves);
    let outcome = TestRunner::new(crate::record::seeded(20)).run(&cases, |(parts, saves)| {
        let (tables, mut expected) = (tables(store, "select", parts), BTreeMap::<String, Tally>::new());
        for records in saves {
            let (mut rows, known) = (BTreeMap::<String, Tally>::new(), expected.len());
            for (key, amount) in records {
                for all in [&mut rows, &mut expected] {
                    all.entry(key[..parts].join("\0")).or_default().merge(&one(&amount), &AGGREGATES);
                }
            }
            prop_assert_eq!(add(store, &tables, &rows), (expected.len() - known) as u64);
        }
        let expected: Vec<_> = expected.into_iter().collect();
        prop_assert_eq!(&scan(store, &tables, "", usize::MAX), &expected);
        let rest = &expected[expected.len() / 2..];
        prop_assert_eq!(scan(store, &tables, &rest[0].0, 3), &rest[..rest.len().min(3)]);
        Ok(())
    });
    outcome.unwrap();
}

fn a_plain_select_shows_amounts_as_they_were_written(store: &Store, database: &Database) {
    let (tables, shown) = (tables(store, "sales", 1), || {
        database.sql(r#"SELECT "key", "count", "sum", "max", "avg" FROM sales"#)
    });
    for amount in ["1099.00", "0.10", "0.20"] {
        add(store, &tables, &[("k".into(), one(amount))].into());
    }
    assert_eq!(shown(), [["k", "3", "1099.30", "1099.00", "366.433333"]]);
    add(store, &tables, &[("k".into(), one("99999999999999999999.000000000000000004"))].into());
    let large = [
        "100000000000000001098.300000000000000004",
        "99999999999999999999.000000000000000004",
        "25000000000000000274.575000000000000001",
    ];
    assert_eq!(shown()[0][2..], large);
}

fn a_window_of_many_pages_is_whole(store: &Store, _: &Database) {
    let tables = tables(store, "wide", 2);
    let rows =
        |keys: std::ops::Range<u32>| keys.map(|key| (format!("{}\0{key}", key % 2), one("1"))).collect();
    assert_eq!([0..9000, 4000..10_001].map(|keys| add(store, &tables, &rows(keys))), [9000, 1001]);
    let all = scan(store, &tables, "", usize::MAX);
    assert!(all.iter().map(|row| &row.0).eq(rows(0..10_001).keys()));
    assert_eq!(all.iter().map(|row| row.1.count).sum::<u64>(), 15_001);
    assert_eq!(scan(store, &tables, "", 4097), all[..4097]);
}

fn only_the_newest_rejects_are_kept_whatever_they_hold(store: &Store, _: &Database) {
    let reject = |offset| NewReject {
        partition: Partition(0),
        offset: Offset(offset),
        reason: "'; --".into(),
        sample: Some("😀\0".into()),
    };
    for first in [0, 700, 1400] {
        write(store, |tx| {
            pipelines::add_rejects(
                tx,
                "p",
                List::Rejected,
                &(first..first + 700).map(reject).collect::<VecDeque<_>>(),
                Time(0),
            )
        });
    }
    let kept = store.read(|tx| pipelines::rejects(tx, "p", List::Rejected, usize::MAX)).unwrap();
    assert!(kept.iter().map(|reject| reject.offset).eq((0..2100).rev().take(REJECTS_KEPT)));
    assert!(kept[0].reason == "'; --" && kept[0].sample.as_ref().unwrap().starts_with('😀'));
}

fn a_failed_write_leaves_nothing_and_a_read_has_one_snapshot(store: &Store, _: &Database) {
    let claim = |tx: &Tx<'_>| topics::set_claim(tx, "t", Some(topics::Claim::Intended));
    let is_claimed = |tx: &Tx<'_>| topics::claim(tx, "t").map(|claim| claim.is_some());
    assert!(store.write(|tx| claim(tx).and_then(|()| tx.execute("UPDATE nothing SET a = 1", ()))).is_err());
    assert!(store.write(|tx| claim(tx).and(Err::<(), _>(anyhow::anyhow!("no")))).is_err());
    let seen = store.read(|tx| Ok([is_claimed(tx)?, store.write(claim).and_then(|()| is_claimed(tx))?]));
    assert_eq!(
        (seen.unwrap(), store.read(is_claimed).unwrap(), store.refusal()),
        ([false, false], true, None)
    );
}

on_each_database!(
    any_keys_and_amounts_come_back_as_they_were_added,
    a_plain_select_shows_amounts_as_they_were_written,
    a_window_of_many_pages_is_whole,
    only_the_newest_rejects_are_kept_whatever_they_hold,
    a_failed_write_leaves_nothing_and_a_read_has_one_snapshot,
);

#[test]
fn a_database_keeps_its_identity_through_a_migration_and_a_newer_format_is_left_alone() {
    for engine in [Engine::Sqlite, Engine::Postgres, Engine::mysql()] {
        let database = Database::start(engine);
        let [id, again] = [(); 2].map(|()| open(&database).unwrap().installation().unwrap());
        assert_eq!(id, again);
        // As format 1 left it.
        for table in ["weir_group_reset", "weir_audit_log", "weir_ended_session"] {
            database.sql(&format!("DROP TABLE {table}"));
        }
        database.sql("UPDATE weir_installation SET format = 1");
        let (store, reset) = (
            open(&database).unwrap(),
            Reset {
                number: 0,
                at: Default::default(),
                kind: ResetKind::Undo,
                moves: vec![],
                topic_ids: [].into(),
            },
        );
        let added = store.write(|tx| resets::add(tx, "é/g", &reset)).unwrap();
        assert_eq!(
            ["é/g", "É/G", "é/g "].map(|group| store.read(|tx| resets::of_group(tx, group)).unwrap()),
            [vec![added], vec![], vec![]]
        );
        assert_eq!(store.installation().unwrap(), id);
        drop(store);
        database.sql("UPDATE weir_installation SET format = 99");
        assert!(format!("{:#}", open(&database).err().unwrap()).contains("format 99, from a newer Weir"));
    }
}

#[test]
fn an_sqlite_file_has_one_user_at_a_time() {
    let database = Database::start(Engine::Sqlite);
    let _first = open(&database).unwrap();
    assert!(format!("{:#}", open(&database).err().unwrap()).contains("another Weir is using it"));
}

mod shared {
    use super::*;

    fn a_frozen_holder_loses_its_lock_and_its_lease(store: &Store, database: &Database) {
        let (other, notes) = (open(database).unwrap(), &Notes::new());
        let [frozen, successor] =
            ["a", "b"].map(|instance| Lease { job: "job".into(), instance: instance.into() });
        let joined = Instant::now();
        assert!(write(store, |tx| leases::join(tx, "a", notes).and_then(|()| leases::take(tx, &frozen))));
        let ((has_lock, lock_taken), (wake, woken)) = (channel(), channel());
        std::thread::scope(|scope| {
            // So that a failure here wakes it too.
            let wake = wake;
            let zombie = scope.spawn(move || {
                store.write(|tx| {
                    topics::set_claim(tx, "t", Some(topics::Claim::Intended))?;
                    has_lock.send(())?;
                    Ok(woken.recv()?)
                })
            });
            lock_taken.recv().unwrap();
            wait("the lease", || {
                write(&other, |tx| {
                    leases::leave(tx, "b").and_then(|()| leases::join(tx, "b", notes))?;
                    leases::take(tx, &successor)
                })
            });
            wake.send(()).unwrap();
            assert!(zombie.join().unwrap().is_err());
        });
        assert!(joined.elapsed() >= leases::TERM - Duration::from_millis(10));
        assert!(store.read(|tx| topics::claim(tx, "t")).unwrap().is_none());
        assert!(!store.beat(|tx| leases::renew(tx, "a", notes)).unwrap());
        assert_eq!(
            store.fenced(frozen).write(|_| Ok(())).unwrap_err().to_string(),
            "another instance has taken over"
        );
        other.fenced(successor).write(|_| Ok(())).unwrap();
    }

    fn an_outage_is_named_and_what_was_committed_outlasts_it(store: &Store, database: &Database) {
        write(store, |tx| topics::set_claim(tx, "t", Some(topics::Claim::Intended)));
        store.installation().unwrap();
        database.kill();
        wait("the refusal", || {
            store.write(|_| Ok(())).is_err() && store.refusal().unwrap().contains("cannot be written")
        });
        database.restart();
        // At the first try, though the pool has a connection from before.
        assert!(store.read(|tx| topics::claim(tx, "t")).unwrap().is_some());
    }

    on_each_server!(
        a_frozen_holder_loses_its_lock_and_its_lease,
        an_outage_is_named_and_what_was_committed_outlasts_it
    );
}
