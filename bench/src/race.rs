//! One run of the order statistics over a backlog, by Weir or by a peer. What each publishes is held against the recount.

mod distance;

use std::cell::Cell;
use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::{Duration, Instant};

use jiff::civil::DateTime;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use weir::kafka::{Edge, Kafka, Mark, Place, Settings};
use weir::orders::TOPIC;
use weir::record::Partition;
use weir_harness::{Broker, Database, Engine, Running, Totals, Usage, Weir, cents, peer};

use crate::backlog::{Backlog, Digest, Extent, Others, Recount, bare_read_with, read};

const LOOK_EVERY: Duration = Duration::from_millis(20);
const GIVEN_UP_AFTER: Duration = Duration::from_secs(900);
const JAVA_OPTIONS: [&str; 3] = ["-XX:+UseParallelGC", "-Xms8g", "-Xmx8g"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Peer {
    Flink,
    Streams,
}

/// A broker with a backlog in it.
pub struct Track {
    pub broker: Broker,
    pub expected: Recount,
    backlog: Backlog,
    /// Where the contestants reach the broker. The loading and the checks go straight to it.
    address: String,
    runs: Cell<u16>,
}

#[derive(Clone, Copy)]
pub struct Run {
    pub seconds: f64,
    pub usage: Usage,
}

/// Each run has result topics of its own.
struct Outputs {
    name: String,
    keyed: String,
    totals: String,
}

#[derive(Deserialize)]
struct Published<'a> {
    minute: &'a str,
    cust_id: Option<&'a str>,
    num_of_orders: u64,
    #[serde(borrow)]
    total_order_amt: &'a RawValue,
    num_of_ordered_customer: Option<u64>,
    least: Option<f64>,
    most: Option<f64>,
    mean_paid: Option<f64>,
    discounts: Option<f64>,
}

impl Published<'_> {
    /// The window's first second.
    fn start(&self) -> i64 {
        self.minute
            .parse::<DateTime>()
            .unwrap()
            .duration_since(jiff::civil::date(1970, 1, 1).into())
            .as_secs()
    }

    fn others(&self) -> Option<Others> {
        // Exact, since none has more than 14 digits.
        let numbers = [self.least?, self.most?, self.mean_paid?, self.discounts?];
        Some(numbers.map(|number| (number * 1e6).round() as i64))
    }
}

impl Track {
    pub fn new(backlog: Backlog, scale: f64) -> Self {
        let (broker, address) = distance::broker(backlog.round_trip);
        let expected = backlog.load(&broker, scale);
        println!("{}: {} orders, {} keyed rows", backlog.name, expected.records(), expected.rows.count);
        let track = Self { broker, expected, backlog, address, runs: 0.into() };
        // Once untimed, so that the broker's code is compiled and the topic is in the page cache for all.
        track.bare_read();
        track
    }

    pub fn bare_read(&self) -> f64 {
        let kafka = Kafka::new(Settings::default().at(&self.address)).unwrap();
        // Connected before the clock starts, as Weir is.
        kafka.topic(TOPIC).unwrap();
        bare_read_with(&kafka, self.expected.records())
    }

    /// From the call that creates the pipeline. Also returns the server, and the pipeline's name.
    pub fn weir(&self, engine: Engine) -> (Run, Weir, String) {
        let outputs = self.outputs();
        let mut definition = self.backlog.definition();
        definition["name"] = outputs.name.clone().into();
        definition["names"]["keyed"] = outputs.keyed.clone().into();
        definition["names"]["totals"] = outputs.totals.clone().into();
        let weir = crate::weir(&format!("serve --brokers {}", self.address), "");
        let weir = weir.using(&Database::start(engine).into()).started();

        let started = Instant::now();
        weir.post_json("/api/pipelines", &definition).ok::<Value>();
        let run = Run { seconds: self.await_end(&outputs, started), usage: weir.usage() };
        assert!(weir.totals(&outputs.name) == self.expected.totals, "the tables differ from the recount");
        // Once the topic has been quiet for most of a minute, Weir rightly closes the last window too.
        self.check(&outputs, self.expected.totals.keys().last().copied());
        (run, weir, outputs.name)
    }

    /// From its first record, so that neither its start nor its group's counts.
    pub fn peer(&self, which: Peer) -> Run {
        let (outputs, state) = (self.outputs(), tempfile::tempdir().unwrap());
        [&outputs.keyed, &outputs.totals].into_iter().for_each(|topic| self.broker.create_topic(topic, 1));
        let properties = self.backlog.properties();
        let options: Vec<_> = properties.iter().map(String::as_str).chain(JAVA_OPTIONS).collect();
        let mut java = peer(&format!("{which:?}Orders"), &options);
        java.args([&self.address, TOPIC, &outputs.keyed, &outputs.totals]).arg(state.path());
        let mut process = Running(java.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
        let first = BufReader::new(process.0.stdout.as_mut().unwrap()).lines().next();
        assert_eq!(first.map(Result::unwrap).as_deref(), Some("reading"), "{which:?} has not started");

        let (started, before) = (Instant::now(), Usage::of(process.0.id()));
        let (seconds, usage) = (self.await_end(&outputs, started), Usage::of(process.0.id()));
        self.check(&outputs, None);
        Run { seconds, usage: Usage { cpu_seconds: usage.cpu_seconds - before.cpu_seconds, ..usage } }
    }

    fn outputs(&self) -> Outputs {
        let run = self.runs.replace(self.runs.get() + 1);
        Outputs { name: format!("orders{run}"), keyed: format!("keyed{run}"), totals: format!("totals{run}") }
    }

    fn closed_windows(&self) -> u64 {
        self.expected.totals.len() as u64 - 1
    }

    /// Until a `read_committed` reader has the last closed window. Only the totals are read meanwhile: reading the
    /// keyed rows would take time from the contestant.
    fn await_end(&self, outputs: &Outputs, started: Instant) -> f64 {
        let place = [Place { topic: outputs.keyed.clone(), partition: Partition(0) }];
        let has_rows = || {
            let ends = self.broker.kafka.marks(&place, Mark::StableEnd).unwrap_or_default();
            ends.values().any(|end| end.0 as u64 >= self.expected.rows.count)
        };
        let await_until = |holds: &dyn Fn() -> bool| {
            while !holds() {
                assert!(started.elapsed() < GIVEN_UP_AFTER, "{} has not finished", outputs.name);
                std::thread::sleep(LOOK_EVERY);
            }
        };
        // Asked for the end of a partition that has no leader yet, the client would not look again for minutes.
        let is_led = |name: &String| {
            self.broker
                .kafka
                .topic(name)
                .and_then(|topic| self.broker.kafka.offsets(&topic, Edge::End))
                .is_ok()
        };
        await_until(&|| [&outputs.keyed, &outputs.totals].into_iter().all(is_led));
        await_until(&has_rows);
        await_until(&|| {
            let mut windows = 0;
            read(&self.broker.kafka, &outputs.totals, Extent::First(self.closed_windows()), |_| windows += 1);
            windows >= self.closed_windows()
        });
        started.elapsed().as_secs_f64()
    }

    /// All that has been committed must be in the recount, but for the window that starts at `excused`.
    fn check(&self, outputs: &Outputs, excused: Option<i64>) {
        let (mut rows, mut totals, mut others) = (Digest::default(), Totals::new(), Digest::default());
        for topic in [&outputs.keyed, &outputs.totals] {
            read(&self.broker.kafka, topic, Extent::All, |value| {
                let row: Published<'_> = serde_json::from_slice(value).unwrap();
                let (start, sums) = (row.start(), (row.num_of_orders, cents(row.total_order_amt.get())));
                if Some(start) == excused {
                    return;
                }
                if let Some(numbers) = row.others() {
                    others.add((start, row.cust_id, numbers));
                }
                if *topic == outputs.keyed {
                    rows.add((start, row.cust_id.unwrap(), sums));
                } else {
                    let total = (sums.0, sums.1, row.num_of_ordered_customer.unwrap());
                    assert_eq!(totals.insert(start, total), None, "a window came twice");
                }
            });
        }
        let (closed, name) =
            (self.expected.totals.iter().take(self.closed_windows() as usize), &outputs.name);
        assert!(totals.iter().eq(closed), "the totals of {name} differ from the recount");
        assert_eq!(rows, self.expected.rows, "the keyed rows of {name} differ from the recount");
        assert_eq!(others, self.expected.others, "the other measures of {name} differ from the recount");
        // They would push the backlog out of the page cache.
        self.broker.delete_records(&outputs.keyed, 0, rows.count as i64);
    }
}
