//! An order: made up at random, written as JSON, and read back from whoever wrote it. Pure.

use std::sync::LazyLock;

use compact_str::CompactString;

use jiff::tz::TimeZone;

use crate::record::{Decimal, Field, Fields, Millis, Partition, Projection, Slot, Time, Unreadable};
use crate::store::orders::{Order, OrderId};

pub const PARTITIONS: i32 = 16;

/// The id is left for the database to give.
pub fn random(dice: &mut fastrand::Rng, at: Time) -> Order {
    let pay = dice.u32(10_000..=500_000);
    let discount = dice.u32(..pay / 10);
    let at = at.floor(Millis::SECOND);
    Order {
        id: OrderId::default(),
        product: Some(dice.u8(1..=100).to_string()),
        pay: Some(Decimal::from_cents(pay)),
        discount: Some(Decimal::from_cents(discount)),
        total: Decimal::from_cents(pay + discount),
        customer: dice.i64(1..=1000),
        ordered_at: at,
        paid_at: Some(at),
    }
}

pub fn partition(order: &Order) -> Partition {
    Partition(order.customer.rem_euclid(PARTITIONS.into()) as i32)
}

/// A generated order as JSON. Amounts are written digit by digit, never through a float.
pub fn to_json(order: &Order) -> String {
    let Order { id: OrderId(id), total, customer, ordered_at, .. } = order;
    let (product, paid_at) =
        (order.product.as_deref().unwrap_or("null"), order.paid_at.unwrap_or(*ordered_at));
    let (pay, discount) = (order.pay.unwrap_or_default(), order.discount.unwrap_or_default());
    format!(
        "{{\"orderId\":{id},\"productCode\":{product},\"payAmt\":{pay},\"discount\":{discount},\"totalAmt\":{total},\
         \"custId\":{customer},\"orderTime\":\"{ordered_at}\",\"payTime\":\"{paid_at}\"}}"
    )
}

const FIELDS: [&str; 8] =
    ["orderId", "productCode", "payAmt", "discount", "totalAmt", "custId", "orderTime", "payTime"];

static PROJECTION: LazyLock<(Projection, [Slot; 8])> = LazyLock::new(|| {
    let mut projection = Projection::default();
    let slots = FIELDS.map(|name| projection.want(name));
    (projection, slots)
});

/// An order needs its id, customer, total and time. The other fields may be absent, but not wrong.
pub fn parse(value: Option<&[u8]>) -> Result<Order, Unreadable> {
    let (projection, slots) = &*PROJECTION;
    let mut fields = Fields::default();
    projection.read(value, &mut fields)?;
    let [id, product, pay, discount, total, customer, ordered_at, paid_at] =
        std::array::from_fn(|index| (&fields[slots[index]], FIELDS[index]));
    let code = |field: &Field<'_>, name: &str| {
        let mut code = CompactString::default();
        field.push_key(name, &mut code).map(|()| code.into())
    };
    Ok(Order {
        id: OrderId(id.0.integer(id.1)?),
        product: optional(product, code)?,
        pay: optional(pay, Field::decimal)?,
        discount: optional(discount, Field::decimal)?,
        total: total.0.decimal(total.1)?,
        customer: customer.0.integer(customer.1)?,
        ordered_at: ordered_at.0.time(ordered_at.1, &TimeZone::UTC)?,
        paid_at: optional(paid_at, |field, name| field.time(name, &TimeZone::UTC))?,
    })
}

fn optional<'a, T>(
    (field, name): (&Field<'a>, &str),
    read: impl Fn(&Field<'a>, &str) -> Result<T, Unreadable>,
) -> Result<Option<T>, Unreadable> {
    (!field.is_absent()).then(|| read(field, name)).transpose()
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &str = r#"{"orderId":103832,"productCode":12,"payAmt":1000.00,"discount":99.00,"totalAmt":1099.00,"custId":997,"orderTime":"2019-09-10 00:09:08","payTime":"2019-09-10 00:09:08"}"#;

    fn parsed(json: &str) -> Result<Order, Unreadable> {
        parse(Some(json.as_bytes()))
    }

    #[test]
    fn an_order_keeps_every_digit() {
        assert_eq!(to_json(&parsed(SAMPLE).unwrap()), SAMPLE);
        assert_eq!(parsed(&SAMPLE.replace(":12,", r#":"12","#)), parsed(SAMPLE));
        assert_eq!(partition(&parsed(SAMPLE).unwrap()), Partition(5));
    }

    #[test]
    fn only_four_fields_are_required() {
        let order = parsed(r#"{"orderId":1,"totalAmt":2,"custId":3,"orderTime":1568074148}"#).unwrap();
        assert_eq!((order.product, order.paid_at), (None, None));
        assert_eq!(parsed(&SAMPLE.replace("orderId", "id")).unwrap_err().0, "`orderId` is missing");
    }

    #[test]
    fn random_orders_are_in_range_and_add_up() {
        let mut dice = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let order = random(&mut dice, Time(1_568_074_148_765));
            let cents = |amount: Decimal| amount.to_string().replace('.', "").parse::<u32>().unwrap();
            let (pay, discount) = (cents(order.pay.unwrap()), cents(order.discount.unwrap()));
            assert!((10_000..=500_000).contains(&pay) && discount * 10 < pay, "{order:?}");
            assert_eq!(cents(order.total), pay + discount);
            assert_eq!(parsed(&to_json(&order)), Ok(order));
        }
    }
}
