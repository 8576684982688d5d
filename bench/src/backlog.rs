//! Topics full of orders, what they must come to, and a bare read of them.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{Duration, Instant};

use weir::kafka::{Event, Reader};
use weir::orders::TOPIC;
use weir::record::{Offset, Partition};
use weir_harness::{Broker, Order, Totals, recount, totals};

/// 2019-09-10 00:00 UTC.
const FIRST_SECOND: i64 = 1_568_073_600;

#[derive(Clone, Copy)]
pub struct Backlog {
    pub name: &'static str,
    pub records: i64,
    pub per_minute: i64,
    pub customers: i64,
    pub partitions: i64,
    /// For the producer.
    pub settings: &'static [(&'static str, &'static str)],
    /// Bytes of other fields before the order's own.
    pub padding: usize,
}

pub const DENSE: Backlog = Backlog {
    name: "dense",
    records: 10_000_000,
    per_minute: 100_000,
    customers: 1000,
    partitions: 16,
    settings: &[],
    padding: 0,
};
pub const SPARSE: Backlog = Backlog { name: "sparse", records: 2_592_000, per_minute: 1800, ..DENSE };
pub const WIDE: Backlog =
    Backlog { name: "wide", records: 6_000_000, per_minute: 2_000_000, customers: 1_000_000, ..DENSE };
/// Nearly every order has a row of its own: over a million in each window, and over ten million in all.
pub const KEYS: Backlog =
    Backlog { name: "keys", records: 10_200_000, per_minute: 1_020_000, customers: 100_000_000, ..DENSE };

/// The dense one as other producers leave it.
pub const SHAPES: [Backlog; 6] = [
    Backlog { name: "lz4", settings: &[("compression.type", "lz4")], ..DENSE },
    Backlog { name: "zstd", settings: &[("compression.type", "zstd")], ..DENSE },
    Backlog {
        name: "one record to a batch",
        records: 1_000_000,
        settings: &[("batch.num.messages", "1")],
        ..DENSE
    },
    Backlog { name: "1 partition", partitions: 1, ..DENSE },
    Backlog { name: "500 partitions", partitions: 500, ..DENSE },
    Backlog { name: "5 KB records", records: 500_000, padding: 5000, ..DENSE },
];

/// What a backlog's closed windows come to.
#[derive(Default)]
pub struct Recount {
    /// With the last window, which stays open.
    pub totals: Totals,
    pub rows: Digest,
}

/// Of keyed rows, in any order.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Digest {
    pub count: u64,
    sum: u64,
}

impl Digest {
    /// The window and the customer; the orders and their cents.
    pub fn add(&mut self, row: ((i64, i64), (u64, i64))) {
        let mut hasher = DefaultHasher::new();
        row.hash(&mut hasher);
        *self = Self { count: self.count + 1, sum: self.sum.wrapping_add(hasher.finish()) };
    }
}

impl Recount {
    pub fn records(&self) -> u64 {
        self.totals.values().map(|total| total.0).sum()
    }
}

impl Backlog {
    /// One last order in each partition closes every window before its own.
    pub fn orders(self, scale: f64) -> impl Iterator<Item = Order> {
        let minutes = ((self.records / self.per_minute) as f64 * scale).ceil().max(1.0) as i64;
        let (count, mut dice) = (minutes * self.per_minute, fastrand::Rng::with_seed(1));
        (0..count + self.partitions).map(move |index| {
            let (customer, second) = match index < count {
                true => (dice.i64(1..=self.customers), index * 60 / self.per_minute),
                false => (index - count + 1, minutes * 60 + 30),
            };
            Order { id: index + 1, customer, cents: dice.i64(10_000..550_000), second: FIRST_SECOND + second }
        })
    }

    pub fn load(self, broker: &Broker, scale: f64) -> Recount {
        broker.create_topic(TOPIC, self.partitions as i32);
        let sender = broker.sender(TOPIC, &[&[("linger.ms", "100")], self.settings].concat());
        let line =
            r#"{"sku":"A-1029384756","title":"A thing, and a few words about it","count":2,"price":19.99}"#;
        let lines = format!(r#"{{"lines":[{}],"#, vec![line; self.padding / line.len()].join(","));
        let send = |order: &Order| {
            let json = if self.padding > 0 { order.json().replacen('{', &lines, 1) } else { order.json() };
            let (partition, key) = (order.customer % self.partitions, (order.customer as i32).to_be_bytes());
            sender.send(partition as i32, &key, Some(json.as_bytes()), Some(order.second * 1000));
        };
        let (mut orders, mut expected) = (self.orders(scale).inspect(send).peekable(), Recount::default());
        // A minute at a time, so that the keyed rows of a whole backlog are never held.
        while orders.peek().is_some() {
            let sums = recount(orders.by_ref().take(self.per_minute as usize), 60);
            expected.totals.extend(totals(&sums));
            if orders.peek().is_some() {
                sums.into_iter().for_each(|row| expected.rows.add(row));
            }
        }
        sender.flush();
        expected
    }
}

/// Hands over the value of each of a topic's first `records` committed records. It is the batch call with Weir's client
/// settings.
pub fn read(broker: &Broker, topic: &str, records: u64, mut visit: impl FnMut(&[u8])) {
    let from: Vec<_> = (0..broker.kafka.topic(topic).unwrap().partition_count)
        .map(|at| (Partition(at), Offset(0)))
        .collect();
    let (mut reader, mut read) = (Reader::open(&broker.kafka, "bare", topic, &from).unwrap(), 0);
    while read < records && reader.dry_for() < Duration::from_secs(10) {
        for event in reader.read(1024, Duration::from_millis(100)) {
            if let Event::Record(message) = event.unwrap() {
                visit(message.record.value.unwrap_or_default());
                read += 1;
            }
        }
    }
}

/// Seconds for doing nothing with the orders but counting them.
pub fn bare_read(broker: &Broker, records: u64) -> f64 {
    let started = Instant::now();
    read(broker, TOPIC, records, |_| {});
    started.elapsed().as_secs_f64()
}
