//! Numbers and times as the page shows them. Times are UTC, as in the tables.

use jiff::Timestamp;
pub use weir_shared::numbers::{counted, grouped, parse_count, roughly};

/// Seconds since 1970.
pub fn now() -> i64 {
    (js_sys::Date::now() / 1000.0) as i64
}

/// For an axis: `2.5M`.
pub fn compact(value: f64) -> String {
    let units = [(1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")];
    let (size, unit) = units.into_iter().find(|(size, _)| value.abs() >= *size).unwrap_or((1.0, ""));
    format!("{}{unit}", (value / size * 1e6).round() / 1e6)
}

/// `512 bytes`, `1.5 MiB`.
pub fn size(bytes: u64) -> String {
    let units = [(40, "TiB"), (30, "GiB"), (20, "MiB"), (10, "KiB")];
    match units.into_iter().find(|(shift, _)| bytes >> shift > 0) {
        Some((shift, unit)) => {
            format!("{} {unit}", (bytes as f64 / (1u64 << shift) as f64 * 10.0).round() / 10.0)
        }
        None => counted(bytes, "byte"),
    }
}

/// `2027-01-02 09:41:00.250`.
pub fn instant(time: Timestamp) -> String {
    format!("{time:.3}").replace('T', " ").replace('Z', "")
}

pub fn rfc3339(second: i64) -> String {
    Timestamp::from_second(second).unwrap_or_default().to_string()
}

/// `09:41`, or `09:41:30` if there are seconds.
pub fn clock(second: i64) -> String {
    rfc3339(second)[11..if second % 60 == 0 { 16 } else { 19 }].into()
}

/// `09:41:00`.
pub fn with_seconds(second: i64) -> String {
    rfc3339(second)[11..19].into()
}

/// `2027-01-02 09:41`.
pub fn moment(second: i64) -> String {
    format!("{} {}", date(second), clock(second))
}

pub fn date(second: i64) -> String {
    rfc3339(second)[..10].into()
}

/// After "per": `minute`, `15m`.
pub fn unit(seconds: i64) -> String {
    let named = [(1, "second"), (60, "minute"), (3600, "hour"), (86_400, "day")]
        .into_iter()
        .find(|(size, _)| *size == seconds);
    named.map_or_else(|| duration(seconds), |(_, name)| name.into())
}

/// `15m`, `6h`: in the largest unit that fits evenly.
pub fn duration(seconds: i64) -> String {
    let units = [(365 * 86_400, "y"), (86_400, "d"), (3600, "h"), (60, "m")];
    let (size, unit) = units.into_iter().find(|(size, _)| seconds % size == 0).unwrap_or((1, "s"));
    format!("{}{unit}", seconds / size)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn axis_labels_and_times() {
        assert_eq!([0.0, 0.1 + 0.2, 1500.0, -2.5e6].map(compact), ["0", "0.3", "1.5k", "-2.5M"]);
        assert_eq!([1_568_074_140, 1_568_074_148].map(moment), ["2019-09-10 00:09", "2019-09-10 00:09:08"]);
        assert_eq!([15, 900, 21_600, 86_400].map(duration), ["15s", "15m", "6h", "1d"]);
    }
}
