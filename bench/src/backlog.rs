//! The `orders` pipeline on a topic full of orders, beside a bare read of the same topic.

use std::time::{Duration, Instant};

use weir::kafka::{Event, Reader};
use weir::orders::TOPIC;
use weir::record::{Offset, Partition};
use weir_harness::{Broker, Order, Totals, recount, totals, wait};

use crate::{median, rate, report};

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

struct Run {
    bare_seconds: f64,
    weir_seconds: f64,
    megabytes: f64,
}

impl Backlog {
    pub fn measure(&self, runs: u16, scale: f64) {
        let broker = Broker::start();
        let expected = self.load(&broker, scale);
        let records: u64 = expected.values().map(|total| total.0).sum();
        let rows: u64 = expected.values().map(|total| total.2).sum();
        println!("{}: {records} orders, {rows} keyed rows; median of {runs}", self.name);

        // Once untimed, so that the broker's code is compiled and the topic is in the page cache for both.
        bare_read(&broker, records);
        let run = |run| {
            let bare_seconds = bare_read(&broker, records);
            let (weir_seconds, megabytes) = pipeline(&broker, run, &expected);
            Run { bare_seconds, weir_seconds, megabytes }
        };
        let runs: Vec<_> = (0..runs).map(run).collect();
        let of = |figure: fn(&Run) -> f64| median(runs.iter().map(figure));
        report("bare rdkafka read", rate(records, of(|run| run.bare_seconds)));
        report("Weir, counted and published", rate(records, of(|run| run.weir_seconds)));
        report(
            "share of the bare read",
            format_args!("{:.0}%", 100.0 * of(|run| run.bare_seconds / run.weir_seconds)),
        );
        report("Weir's peak memory", format_args!("{:.0} MB", of(|run| run.megabytes)));
    }

    /// Returns the recount. One last order in each partition closes every window before its own.
    pub fn load(&self, broker: &Broker, scale: f64) -> Totals {
        let minutes = ((self.records / self.per_minute) as f64 * scale).ceil().max(1.0) as i64;
        broker.create_topic(TOPIC, 16);
        let sender = broker.sender(TOPIC, &[("linger.ms", "100")]);
        let (mut dice, mut expected, mut id) = (fastrand::Rng::with_seed(1), Totals::new(), 0);
        for minute in 0..=minutes {
            let (start, closing) = (FIRST_SECOND + minute * 60, minute == minutes);
            let count = if closing { 16 } else { self.per_minute };
            let orders = (0..count).map(|index| {
                id += 1;
                let (customer, second) = match closing {
                    true => (index + 1, start + 30),
                    false => (dice.i64(1..=self.customers), start + index * 60 / count),
                };
                Order { id, customer, cents: dice.i64(10_000..550_000), second }
            });
            // A minute at a time, so that the keyed rows of a whole backlog are never held.
            expected.extend(totals(&recount(orders.inspect(|&order| sender.order(order)), 60)));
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

/// From starting the process until a `read_committed` reader has the last closed window's total.
fn pipeline(broker: &Broker, run: u16, expected: &Totals) -> (f64, f64) {
    // Each run has result topics of its own.
    let (name, totals, keyed) =
        (format!("orders{run}"), format!("minute_statistics{run}"), format!("user_statistics{run}"));
    let definition = weir::orders::PIPELINE.replace("\"orders\"", &format!("\"{name}\""));
    let definition = definition.replace("minute_statistics", &totals).replace("user_statistics", &keyed);
    broker.create_topic(&totals, 1);
    let mut results = Reader::open(&broker.kafka, "results", &totals, &[(Partition(0), Offset(0))]).unwrap();
    let mut weir =
        crate::weir(&format!("serve --brokers {}", broker.address), &format!("[[pipeline]]\n{definition}"));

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
    let (seconds, megabytes) = (started.elapsed().as_secs_f64(), weir.peak_megabytes().unwrap_or(f64::NAN));

    assert!(weir.totals(&name) == *expected, "the tables differ from the recount");
    let rows: u64 = expected.values().take(closed).map(|total| total.2).sum();
    assert!(broker.ends(&keyed)[0] as u64 > rows, "keyed rows are missing from their topic");
    (seconds, megabytes)
}
