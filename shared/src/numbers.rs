//! Numbers as people read and type them, in the dashboard and on the command line.

use std::num::NonZeroU64;

/// Puts separators into a count or a decimal. It works on the digits, so none is ever lost.
pub fn grouped(number: impl ToString) -> String {
    let mut text = number.to_string();
    let first = usize::from(text.starts_with('-'));
    let digits = text[first..].find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len() - first);
    let mut at = first + digits;
    while at > first + 3 {
        at -= 3;
        text.insert(at, ',');
    }
    text
}

/// `1 record`, `1,200 records`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

/// `45 s`, `3 min 20 s`, `2 h 5 min`.
pub fn roughly(seconds: f64) -> String {
    let seconds = (seconds.round() as u64).max(1);
    let units = [(86_400, "d"), (3600, "h"), (60, "min"), (1, "s")];
    let mut fitting = units.into_iter().skip_while(|(size, _)| *size > seconds);
    let (size, unit) = fitting.next().expect("a second fits");
    match fitting.next().map(|(smaller, unit)| (seconds % size / smaller, unit)) {
        Some((rest @ 1.., smaller)) => format!("{} {unit} {rest} {smaller}", seconds / size),
        _ => format!("{} {unit}", seconds / size),
    }
}

/// A whole number above zero, as people type one: `10000`, `10,000` or `10 000`.
pub fn parse_count(text: &str) -> Option<NonZeroU64> {
    let groups: Vec<&str> = text.trim().split([',', ' ', '_', '\u{a0}', '\u{202f}']).collect();
    // `1,5` may be one and a half, and must not become fifteen.
    let in_thousands = groups[1..].iter().all(|group| group.len() == 3);
    groups.concat().parse().ok().filter(|_| in_thousands)
}

/// `0, 3 5`.
pub fn parse_partitions(text: &str) -> Result<Vec<i32>, String> {
    let parts = text.split([',', ';', ' ']).filter(|part| !part.is_empty());
    parts.map(|part| part.parse().map_err(|_| format!("`{part}` is no partition's number"))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn grouping_keeps_every_digit() {
        assert_eq!(grouped("-123456789012345678901.123456"), "-123,456,789,012,345,678,901.123456");
        assert_eq!([999, 1000].map(grouped), ["999", "1,000"]);
        assert_eq!(["", "été été"].map(grouped), ["", "été été"]);
    }

    #[test]
    fn counts_are_read_as_people_type_them() {
        assert_eq!(["10000", " 10,000 ", "10 000"].map(parse_count), [NonZeroU64::new(10_000); 3]);
        assert_eq!(["1,5", "1.500", "0", "-1", "", "many"].map(parse_count), [None; 6]);
    }

    #[test]
    fn a_duration_has_two_units_at_most() {
        assert_eq!(
            [0.1, 59.6, 200.0, 7530.0, 90_000.0].map(roughly),
            ["1 s", "1 min", "3 min 20 s", "2 h 5 min", "1 d 1 h"]
        );
    }
}
