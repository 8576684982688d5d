//! Orders, and the naive count of them that Weir's numbers are held against. It shares no code with Weir.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::value::RawValue;

#[derive(Clone, Copy, Debug)]
pub struct Order {
    pub id: i64,
    pub customer: i64,
    pub cents: i64,
    /// Since 1970.
    pub second: i64,
}

impl Order {
    pub fn partition(&self) -> i32 {
        (self.customer % 16) as i32
    }

    pub fn json(&self) -> String {
        let money = |cents: i64| format!("{}.{:02}", cents / 100, cents % 100);
        let (discount, time) =
            (self.cents / 20, Timestamp::from_second(self.second).unwrap().strftime("%F %T").to_string());
        format!(
            r#"{{"orderId":{},"productCode":{},"payAmt":{},"discount":{},"totalAmt":{},"custId":{},"orderTime":"{time}","payTime":"{time}"}}"#,
            self.id,
            self.id % 100 + 1,
            money(self.cents - discount),
            money(discount),
            money(self.cents),
            self.customer,
        )
    }

    pub fn parse(json: &str) -> Self {
        let fields: BTreeMap<&str, &RawValue> = serde_json::from_str(json).unwrap();
        let text = |name: &str| fields[name].get().trim_matches('"');
        Self {
            id: text("orderId").parse().unwrap(),
            customer: text("custId").parse().unwrap(),
            cents: cents(text("totalAmt")),
            second: format!("{}Z", text("orderTime")).parse::<Timestamp>().unwrap().as_second(),
        }
    }
}

/// Of an amount that must have exactly two decimals.
pub fn cents(amount: &str) -> i64 {
    assert_eq!(amount.find('.'), Some(amount.len() - 3), "{amount}");
    amount.replace('.', "").parse().unwrap()
}

/// Orders and cents, by the window's first second and the customer.
pub type Sums = BTreeMap<(i64, i64), (u64, i64)>;
/// Orders, cents and customers, by the window's first second.
pub type Totals = BTreeMap<i64, (u64, i64, u64)>;

pub fn recount(orders: impl IntoIterator<Item = Order>, window_seconds: i64) -> Sums {
    let mut sums = Sums::new();
    for order in orders {
        let sum = sums.entry((order.second / window_seconds * window_seconds, order.customer)).or_default();
        *sum = (sum.0 + 1, sum.1 + order.cents);
    }
    sums
}

pub fn totals(sums: &Sums) -> Totals {
    let mut totals = Totals::new();
    for (&(start, _), &(count, cents)) in sums {
        let total = totals.entry(start).or_default();
        *total = (total.0 + count, total.1 + cents, total.2 + 1);
    }
    totals
}
