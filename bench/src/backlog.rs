//! The `orders` pipeline on a topic full of orders, beside a bare read of the same topic.

use std::cell::Cell;
use std::time::{Duration, Instant};

use weir::kafka::{Event, Reader};
use weir::orders::TOPIC;
use weir::record::{Offset, Partition};
use weir_harness::{Broker, Database, Engine, Order, Totals, Weir, recount, totals, wait};
use weir_shared::pipeline::KeyTotals;

use crate::{median, quantile, rate, report, seconds};

/// 2019-09-10 00:00 UTC.
const FIRST_SECOND: i64 = 1_568_073_600;

pub struct Backlog {
    name: &'static str,
    records: i64,
    per_minute: i64,
    customers: i64,
}

pub const DENSE: Backlog =
    Backlog { name: "dense", records: 10_000_000, per_minute: 100_000, customers: 1000 };
pub const SPARSE: Backlog = Backlog { name: "sparse", records: 2_592_000, per_minute: 1800, customers: 1000 };
pub const WIDE: Backlog =
    Backlog { name: "wide", records: 6_000_000, per_minute: 2_000_000, customers: 1_000_000 };

/// Nearly every order has a row of its own: over a million in each window, and over ten million in all.
const KEYS: Backlog =
    Backlog { name: "keys", records: 10_200_000, per_minute: 1_020_000, customers: 100_000_000 };

const LOOK_UPS: usize = 2000;

/// A broker with a backlog in it.
struct Loaded {
    broker: Broker,
    expected: Totals,
    records: u64,
    rows: u64,
    runs: Cell<u16>,
}

struct Run {
    bare_seconds: f64,
    weir_seconds: f64,
    megabytes: f64,
}

impl Loaded {
    /// The medians, and that of each pair's share of the bare read.
    fn time(&self, engine: Engine, runs: u16) -> (Run, f64) {
        let run = |_| {
            let bare_seconds = bare_read(&self.broker, self.records);
            let (weir_seconds, weir, _) = pipeline(self, engine);
            Run { bare_seconds, weir_seconds, megabytes: weir.peak_megabytes().unwrap_or(f64::NAN) }
        };
        let runs: Vec<_> = (0..runs).map(run).collect();
        let of = |figure: fn(&Run) -> f64| median(runs.iter().map(figure));
        let medians = Run {
            bare_seconds: of(|run| run.bare_seconds),
            weir_seconds: of(|run| run.weir_seconds),
            megabytes: of(|run| run.megabytes),
        };
        (medians, of(|run| run.bare_seconds / run.weir_seconds))
    }
}

fn engines() -> Vec<Engine> {
    Engine::chosen()
        .map_or_else(|| vec![Engine::Sqlite, Engine::Postgres, Engine::MariaDb], |engine| vec![engine])
}

/// Rows a second on each database.
pub fn databases(runs: u16, scale: f64) {
    for backlog in [DENSE, SPARSE, WIDE] {
        let loaded = backlog.loaded(scale);
        for engine in engines() {
            let (Run { weir_seconds: seconds, megabytes, .. }, _) = loaded.time(engine, runs);
            let [orders, rows] = [loaded.records, loaded.rows].map(|count| count as f64 / seconds / 1000.0);
            report(
                &format!("{engine:?}"),
                format_args!(
                    "{orders:.0} thousand orders and {rows:.0} thousand rows a second, {megabytes:.0} MB"
                ),
            );
        }
    }
}

/// One run on each database, and then look-ups of keys that are there, at random.
pub fn keys(scale: f64) {
    let (loaded, mut dice) = (KEYS.loaded(scale), fastrand::Rng::with_seed(1));
    let mut wanted = dice.choose_multiple(KEYS.orders(scale), LOOK_UPS);
    dice.shuffle(&mut wanted);
    for engine in engines() {
        let (filling, weir, name) = pipeline(&loaded, engine);
        let look_up = |Order { customer, second, .. }: &Order| {
            let path = format!("/api/pipelines/{name}/keys/{customer}?at={second}");
            1000.0 * seconds(|| assert!(weir.get(&path).ok::<KeyTotals>().count > 0))
        };
        let millis: Vec<_> = wanted.iter().map(look_up).collect();
        let ([p50, p99], megabytes) = (
            [0.5, 0.99].map(|share| quantile(millis.iter().copied(), share)),
            weir.peak_megabytes().unwrap_or(f64::NAN),
        );
        let rows = rate(loaded.rows, filling);
        report(
            &format!("{engine:?}"),
            format_args!("rows: {rows}, {megabytes:.0} MB; look-up {p50:.1} ms, p99 {p99:.1} ms"),
        );
    }
}

/// One run of each backlog at its size, and one at ten times that.
pub fn tenfold(scale: f64) {
    for backlog in [DENSE, SPARSE, WIDE] {
        let [(one, _), (ten, _)] =
            [scale, 10.0 * scale].map(|scale| backlog.loaded(scale).time(engines()[0], 1));
        let (times, before, after) = (ten.weir_seconds / one.weir_seconds, one.megabytes, ten.megabytes);
        report(
            "ten times the backlog",
            format_args!("{times:.1} times as long; {before:.0} MB, then {after:.0} MB"),
        );
    }
}

impl Backlog {
    pub fn measure(&self, runs: u16, scale: f64) {
        let loaded = self.loaded(scale);
        let (run, share) = loaded.time(engines()[0], runs);
        report("bare rdkafka read", rate(loaded.records, run.bare_seconds));
        report("Weir, counted and published", rate(loaded.records, run.weir_seconds));
        report("share of the bare read", format_args!("{:.0}%", 100.0 * share));
        report("Weir's peak memory", format_args!("{:.0} MB", run.megabytes));
    }

    fn loaded(&self, scale: f64) -> Loaded {
        let broker = Broker::start();
        let expected = self.load(&broker, scale);
        let records: u64 = expected.values().map(|total| total.0).sum();
        let rows: u64 = expected.values().map(|total| total.2).sum();
        println!("{}: {records} orders, {rows} keyed rows", self.name);
        // Once untimed, so that the broker's code is compiled and the topic is in the page cache for both.
        bare_read(&broker, records);
        Loaded { broker, expected, records, rows, runs: 0.into() }
    }

    /// One last order in each partition closes every window before its own.
    fn orders(&self, scale: f64) -> impl Iterator<Item = Order> {
        let minutes = ((self.records / self.per_minute) as f64 * scale).ceil().max(1.0) as i64;
        let (count, mut dice) = (minutes * self.per_minute, fastrand::Rng::with_seed(1));
        (0..count + 16).map(move |index| {
            let (customer, second) = match index < count {
                true => (dice.i64(1..=self.customers), index * 60 / self.per_minute),
                false => (index - count + 1, minutes * 60 + 30),
            };
            Order { id: index + 1, customer, cents: dice.i64(10_000..550_000), second: FIRST_SECOND + second }
        })
    }

    /// Returns the recount.
    pub fn load(&self, broker: &Broker, scale: f64) -> Totals {
        broker.create_topic(TOPIC, 16);
        let sender = broker.sender(TOPIC, &[("linger.ms", "100")]);
        let (mut orders, mut expected) =
            (self.orders(scale).inspect(|&order| sender.order(order)).peekable(), Totals::new());
        // A minute at a time, so that the keyed rows of a whole backlog are never held.
        while orders.peek().is_some() {
            expected.extend(totals(&recount(orders.by_ref().take(self.per_minute as usize), 60)));
        }
        sender.flush();
        expected
    }
}

fn records_in<'a>(batch: impl Iterator<Item = weir::kafka::Result<Event<'a>>>) -> usize {
    batch.filter(|event| matches!(event, Ok(Event::Record(_)))).count()
}

/// The batch call with Weir's client settings, and nothing done with the records but counting them.
pub fn bare_read(broker: &Broker, records: u64) -> f64 {
    let started = Instant::now();
    let from: Vec<_> = (0..16).map(|partition| (Partition(partition), Offset(0))).collect();
    let mut reader = Reader::open(&broker.kafka, "bare", TOPIC, &from).unwrap();
    let mut read = 0;
    while read < records {
        read += records_in(reader.read(1024, Duration::from_millis(100))) as u64;
    }
    started.elapsed().as_secs_f64()
}

/// From starting the process until a `read_committed` reader has the last closed window's total. Also returns the
/// server, and the pipeline's name.
fn pipeline(Loaded { broker, expected, runs, .. }: &Loaded, engine: Engine) -> (f64, Weir, String) {
    let run = runs.replace(runs.get() + 1);
    // Each run has result topics of its own.
    let (name, totals, keyed) =
        (format!("orders{run}"), format!("minute_statistics{run}"), format!("user_statistics{run}"));
    let definition = weir::orders::PIPELINE.replace("\"orders\"", &format!("\"{name}\""));
    let definition = definition.replace("minute_statistics", &totals).replace("user_statistics", &keyed);
    broker.create_topic(&totals, 1);
    let mut results = Reader::open(&broker.kafka, "results", &totals, &[(Partition(0), Offset(0))]).unwrap();
    let mut weir =
        crate::weir(&format!("serve --brokers {}", broker.address), &format!("[[pipeline]]\n{definition}"))
            .using(&Database::start(engine).into());

    let started = Instant::now();
    weir.spawn();
    let (mut published, closed) = (0, expected.len() - 1);
    while published < closed {
        let before = published;
        wait("a window to be published", || {
            published += records_in(results.read(4096, Duration::from_millis(500)));
            published > before
        });
    }
    let seconds = started.elapsed().as_secs_f64();

    assert!(weir.totals(&name) == *expected, "the tables differ from the recount");
    let rows: u64 = expected.values().take(closed).map(|total| total.2).sum();
    assert!(broker.ends(&keyed)[0] as u64 > rows, "keyed rows are missing from their topic");
    (seconds, weir, name)
}
