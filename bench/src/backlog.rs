//! Topics full of orders, what they must come to, and a bare read of them.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use serde_json::{Value, json};
use weir::kafka::{Event, Kafka, Reader};
use weir::orders::TOPIC;
use weir::record::{Offset, Partition};
use weir_harness::{Broker, Order, Totals, recount, totals};

/// 2019-09-10 00:00 UTC.
const FIRST_SECOND: i64 = 1_568_073_600;
const DRY_MAX: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
pub struct Backlog {
    pub name: &'static str,
    pub records: i64,
    pub per_minute: i64,
    pub customers: i64,
    pub partitions: i64,
    /// For the producer.
    pub settings: &'static [(&'static str, &'static str)],
    /// Bytes of other fields. With any, the order's own come after them, in an object named `order`.
    pub padding: usize,
    /// Customers are UUIDs instead of numbers.
    pub text_keys: bool,
    /// A filter leaves out orders with a greater `productCode`. The codes go round from 1 to 100, and it must let
    /// the last order of each partition pass.
    pub last_product: Option<i64>,
    /// Beside the sum of the amounts, those of [`Others`].
    pub five_measures: bool,
    /// Between the contestants and the broker.
    pub round_trip: Duration,
    /// The interval with which Flink is fastest.
    pub checkpoint: Duration,
}

pub const DENSE: Backlog = Backlog {
    name: "dense",
    records: 10_000_000,
    per_minute: 100_000,
    customers: 1000,
    partitions: 16,
    settings: &[],
    padding: 0,
    text_keys: false,
    last_product: None,
    five_measures: false,
    round_trip: Duration::ZERO,
    checkpoint: Duration::from_secs(1),
};
pub const SPARSE: Backlog = Backlog { name: "sparse", records: 2_592_000, per_minute: 1800, ..DENSE };
pub const WIDE: Backlog = Backlog {
    name: "wide",
    records: 6_000_000,
    per_minute: 2_000_000,
    customers: 1_000_000,
    checkpoint: Duration::from_secs(5),
    ..DENSE
};
/// Nearly every order has a row of its own: over a million in each window, and over ten million in all.
pub const KEYS: Backlog =
    Backlog { name: "keys", records: 10_200_000, per_minute: 1_020_000, customers: 100_000_000, ..DENSE };

/// The dense one in other shapes, each of a size for which the faster peer needs about ten seconds.
pub const SHAPES: [Backlog; 9] = [
    Backlog { name: "lz4", records: 12_000_000, settings: &[("compression.type", "lz4")], ..DENSE },
    Backlog { name: "zstd", records: 12_000_000, settings: &[("compression.type", "zstd")], ..DENSE },
    Backlog {
        name: "one record to a batch",
        records: 1_000_000,
        settings: &[("batch.num.messages", "1")],
        ..DENSE
    },
    Backlog { name: "1 partition", partitions: 1, ..DENSE },
    Backlog { name: "500 partitions", records: 8_000_000, partitions: 500, ..DENSE },
    Backlog { name: "5 KB records, nested", records: 800_000, padding: 5000, ..DENSE },
    Backlog { name: "text keys", text_keys: true, ..DENSE },
    Backlog { name: "a filter and five measures", last_product: Some(80), five_measures: true, ..DENSE },
    Backlog { name: "a broker 20 ms away", round_trip: Duration::from_millis(20), ..DENSE },
];

/// What a backlog's closed windows come to.
#[derive(Default)]
pub struct Recount {
    /// With the last window, which stays open.
    pub totals: Totals,
    pub rows: Digest,
    /// Of the keyed rows and the totals alike, if there are five measures.
    pub others: Digest,
    records: u64,
}

/// The least and the greatest `totalAmt`, the mean `payAmt` and the sum of `discount`, in millionths.
pub type Others = [i64; 4];

fn others(orders: &[Order]) -> Others {
    let (amounts, count) = (|| orders.iter().map(|order| order.cents), orders.len() as i64);
    let discounts: i64 = amounts().map(|cents| cents / 20).sum();
    let paid = (amounts().sum::<i64>() - discounts) * 10_000;
    let [least, most] = [amounts().min(), amounts().max()].map(|cents| cents.unwrap() * 10_000);
    [least, most, (2 * paid + count) / (2 * count), discounts * 10_000]
}

/// Of rows, in any order.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Digest {
    pub count: u64,
    sum: u64,
}

impl Digest {
    pub fn add(&mut self, row: impl Hash) {
        let mut hasher = DefaultHasher::new();
        row.hash(&mut hasher);
        *self = Self { count: self.count + 1, sum: self.sum.wrapping_add(hasher.finish()) };
    }
}

impl Recount {
    /// In the topic, whatever a filter leaves of them.
    pub fn records(&self) -> u64 {
        self.records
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
        let lines = vec![line; self.padding / line.len()].join(",");
        let send = |order: &Order| {
            let (mut json, mut key) = (order.json(), (order.customer as i32).to_be_bytes().to_vec());
            if self.text_keys {
                let id = self.customer(order.customer);
                json = json.replacen(
                    &format!(r#""custId":{}"#, order.customer),
                    &format!(r#""custId":"{id}""#),
                    1,
                );
                key = id.into();
            }
            if self.padding > 0 {
                json = format!(r#"{{"lines":[{lines}],"order":{json}}}"#);
            }
            let partition = (order.customer % self.partitions) as i32;
            sender.send(partition, &key, Some(json.as_bytes()), Some(order.second * 1000));
        };
        let (mut orders, mut expected) = (self.orders(scale).inspect(send).peekable(), Recount::default());
        // A minute at a time, so that the keyed rows of a whole backlog are never held.
        while orders.peek().is_some() {
            let mut minute: Vec<_> = orders.by_ref().take(self.per_minute as usize).collect();
            expected.records += minute.len() as u64;
            minute.retain(|order| self.last_product.is_none_or(|last| order.id % 100 < last));
            let sums = recount(minute.iter().copied(), 60);
            expected.totals.extend(totals(&sums));
            if orders.peek().is_some() {
                for ((start, customer), sums) in sums {
                    expected.rows.add((start, self.customer(customer), sums));
                }
                if self.five_measures {
                    self.add_others(&minute, &mut expected.others);
                }
            }
        }
        sender.flush();
        expected
    }

    fn add_others(self, minute: &[Order], digest: &mut Digest) {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for &order in minute {
            for customer in [Some(order.customer), None] {
                groups.entry((order.second / 60 * 60, customer)).or_default().push(order);
            }
        }
        for ((start, customer), orders) in groups {
            digest.add((start, customer.map(|number| self.customer(number)), others(&orders)));
        }
    }

    /// As a result names it.
    fn customer(self, number: i64) -> String {
        if !self.text_keys {
            return number.to_string();
        }
        let hex = format!("{:032x}", fastrand::Rng::with_seed(number as u64).u128(..));
        [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
    }

    /// The job, for Weir.
    pub fn definition(self) -> Value {
        let mut definition = serde_json::to_value(weir::orders::definition()).unwrap();
        let within = if self.padding > 0 { "order." } else { "" };
        definition["time"] = format!("{within}orderTime").into();
        definition["key"] = format!("{within}custId").into();
        definition["filter"] =
            json!(self.last_product.map(|last| format!("value.{within}productCode <= {last}")));
        let measures = [
            ("total_order_amt", "sum", "totalAmt"),
            ("least", "min", "totalAmt"),
            ("most", "max", "totalAmt"),
            ("mean_paid", "avg", "payAmt"),
            ("discounts", "sum", "discount"),
        ];
        for (name, function, field) in &measures[..if self.five_measures { 5 } else { 1 }] {
            definition["measures"][name] = format!("{function}({within}{field})").into();
        }
        definition
    }

    /// The job, as options for a peer's JVM.
    pub fn properties(self) -> Vec<String> {
        let mut properties = vec![
            format!("-Dweir.partitions={}", self.partitions),
            format!("-Dweir.nested={}", self.padding > 0),
            format!("-Dweir.text.keys={}", self.text_keys),
            format!("-Dweir.five.measures={}", self.five_measures),
            format!("-Dweir.checkpoint.ms={}", self.checkpoint.as_millis()),
        ];
        properties.extend(self.last_product.map(|last| format!("-Dweir.last.product={last}")));
        properties
    }
}

/// How much of a topic to read.
#[derive(Clone, Copy)]
pub enum Extent {
    First(u64),
    /// Up to its end or an open transaction.
    All,
}

/// Hands over the value of each committed record. It is the batch call with Weir's client settings.
pub fn read(kafka: &Kafka, topic: &str, extent: Extent, mut visit: impl FnMut(&[u8])) {
    let from: Vec<_> =
        (0..kafka.topic(topic).unwrap().partition_count).map(|at| (Partition(at), Offset(0))).collect();
    let (mut reader, mut read) = (Reader::open(kafka, "bare", topic, &from).unwrap(), 0);
    let mut ended = BTreeSet::new();
    while match extent {
        Extent::First(records) => read < records && reader.dry_for() < DRY_MAX,
        Extent::All => ended.len() < from.len(),
    } {
        assert!(reader.dry_for() < 3 * DRY_MAX, "the end of {topic} has not come");
        for event in reader.read(1024, Duration::from_millis(100)).events() {
            match event.unwrap() {
                Event::Record(message) => {
                    visit(message.record.value.unwrap_or_default());
                    read += 1;
                }
                Event::End(partition, _) => _ = ended.insert(partition),
            }
        }
    }
}

/// Seconds for doing nothing with the orders but counting them.
pub fn bare_read(broker: &Broker, records: u64) -> f64 {
    bare_read_with(&broker.kafka, records)
}

pub fn bare_read_with(kafka: &Kafka, records: u64) -> f64 {
    crate::seconds(|| read(kafka, TOPIC, Extent::First(records), |_| {}))
}
