//! Holds a pipeline's API, tables and result topics against a recount.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde_json::value::RawValue;
use weir_harness::{Broker, Message, Order, Sums, Totals, Weir, cents, recount, totals, until};

/// A pipeline over orders, with the columns of the built-in one.
pub struct Results {
    pub pipeline: &'static str,
    pub totals: &'static str,
    pub keyed: &'static str,
    pub window_seconds: i64,
}

pub const ORDERS: Results =
    Results { pipeline: "orders", totals: "minute_statistics", keyed: "user_statistics", window_seconds: 60 };

fn second(label: &str) -> i64 {
    format!("{label}Z").parse::<Timestamp>().unwrap().as_second()
}

/// Rows of both kinds.
#[derive(Debug, Default, PartialEq)]
struct Tables {
    totals: Totals,
    sums: Sums,
}

impl Tables {
    /// Takes in a result record, and returns whether it replaced an earlier one.
    fn put(&mut self, json: &str) -> bool {
        let fields: BTreeMap<&str, &RawValue> = serde_json::from_str(json).unwrap();
        let text = |name: &str| fields[name].get().trim_matches('"');
        let (start, count, amount) =
            (second(text("minute")), text("num_of_orders").parse().unwrap(), cents(text("total_order_amt")));
        assert_eq!(fields.len(), 4, "{json}");
        match fields.contains_key("cust_id") {
            true => self.sums.insert((start, text("cust_id").parse().unwrap()), (count, amount)).is_some(),
            false => self
                .totals
                .insert(start, (count, amount, text("num_of_ordered_customer").parse().unwrap()))
                .is_some(),
        }
    }

    fn of(mut self, windows: &BTreeSet<i64>) -> Self {
        self.totals.retain(|start, _| windows.contains(start));
        self.sums.retain(|(start, _), _| windows.contains(start));
        self
    }
}

impl Results {
    /// Waits for the pipeline to catch up. Then its API and tables must equal the recount, each closed window must be
    /// in the result topics once, and with the corrections those must come to the recount too.
    #[track_caller]
    pub fn assert_exact(&self, weir: &Weir, broker: &Broker, orders: &[Order]) {
        assert_eq!(weir.caught_up(self.pipeline).records, orders.len() as u64);
        let sums = recount(orders.iter().copied(), self.window_seconds);
        let expected = Tables { totals: totals(&sums), sums };
        assert_eq!(weir.totals(self.pipeline), expected.totals);
        assert!(weir.sums(self.pipeline) == expected.sums, "the rows differ from the recount");
        assert!(self.in_database(weir) == expected, "the tables differ from the recount");

        let closed = || {
            weir.windows(self.pipeline)
                .iter()
                .filter(|window| window.closed)
                .map(|window| window.start.as_second())
                .collect()
        };
        let due: BTreeSet<i64> = closed();
        let expected = expected.of(&due);
        let published = until("the result topics to equal the recount", || {
            let published = self.in_topics(broker);
            Some(published.totals.keys().copied().collect::<BTreeSet<_>>())
                .filter(|_| published.of(&due) == expected)
        });
        assert!(published.is_subset(&closed()), "an open window was published");
    }

    pub fn corrections(&self, broker: &Broker) -> Vec<Message> {
        broker.read(&format!("{}.corrections", self.pipeline))
    }

    fn in_topics(&self, broker: &Broker) -> Tables {
        // First, so that whatever they correct is in the other topics by the time those are read.
        let corrections = self.corrections(broker);
        let mut tables = Tables::default();
        for message in [self.totals, self.keyed].into_iter().flat_map(|topic| broker.read(topic)) {
            assert!(!tables.put(&message.value), "{} was published twice", message.key);
        }
        let published: BTreeSet<_> = tables.totals.keys().copied().collect();
        for message in corrections {
            tables.put(&message.value);
        }
        assert!(tables.totals.keys().eq(&published), "a window was corrected and never published");
        tables
    }

    fn in_database(&self, weir: &Weir) -> Tables {
        let mut tables = Tables::default();
        for (table, own) in [(self.totals, "num_of_ordered_customer"), (self.keyed, "cust_id")] {
            let columns = ["minute", "num_of_orders", "total_order_amt", own];
            for row in weir.database().sql(&format!("SELECT {} FROM {table}", columns.join(", "))) {
                let fields: BTreeMap<_, _> = columns.iter().zip(row).collect();
                assert!(!tables.put(&serde_json::to_string(&fields).unwrap()));
            }
        }
        tables
    }
}
