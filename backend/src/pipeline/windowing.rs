//! Where windows begin and end in a time zone, and what they are called. Pure.
//!
//! A window begins whenever the local clock shows a multiple of its size, or jumps over one. When the clocks go back,
//! windows that fit into the repeated time are repeated, and a longer one takes that time in. So a day has 23, 24 or 25
//! hours, and an hour always has one.

use jiff::tz::{Offset, TimeZone};

use crate::record::{Millis, Time};

/// No zone's clocks have ever been set by less, but for the odd seconds of local mean time.
const PROBE: Millis = Millis::MINUTE.times(10);

#[derive(Clone, Debug, PartialEq)]
pub struct Windowing {
    pub size: Millis,
    pub grace: Millis,
    pub zone: TimeZone,
}

fn millis(offset: Offset) -> Millis {
    Millis::seconds(offset.seconds().into())
}

impl Windowing {
    pub fn offset_at(&self, time: Time) -> Millis {
        millis(self.zone.to_offset(time.timestamp()))
    }

    pub fn start_of(&self, time: Time) -> Time {
        let offset = self.offset_at(time);
        let floor = |time: Time| (time + offset).floor(self.size) - offset;
        let start = floor(time);
        let Some(change) = self.zone.preceding((time + Millis(1)).timestamp()).next() else { return start };
        let (at, just_before) = (Time::from(change.timestamp()), Time::from(change.timestamp()) - Millis(1));
        // Above zero when the clocks have gone back.
        let repeated = Millis(self.offset_at(just_before).0 - offset.0);
        if start >= at && (self.size <= repeated || start >= at + repeated) {
            start
        } else if repeated < Millis(0) && floor(at) >= at + repeated {
            at
        } else {
            self.start_of(just_before)
        }
    }

    pub fn end_of(&self, start: Time) -> Time {
        let later = |probe: Time| Some(self.start_of(probe)).filter(|&other| other > start);
        let mut probes = std::iter::successors(Some(start + self.size), |&probe| Some(probe + PROBE));
        let some_later = probes.find_map(later).expect("every window ends");
        std::iter::successors(Some(some_later), |&end| later(end - Millis(1))).last().unwrap_or(some_later)
    }

    /// The clock reading at which a window is over: it closes, and its records are late.
    pub fn deadline(&self, start: Time) -> Time {
        self.end_of(start) + self.grace
    }

    /// The start of the window that lies this many before the one at `start`.
    pub fn back(&self, start: Time, windows: i64) -> Time {
        // From the middle, since a day may be an hour off.
        self.start_of((start - self.size.times(windows) + Millis(self.size.0 / 2)).max(Time::MIN))
    }

    /// `2019-09-10 00:09` in local time: with seconds only for windows that need them, and with the offset only for a
    /// time that the clocks show twice.
    pub fn label(&self, start: Time) -> String {
        let offset = self.zone.to_offset(start.timestamp());
        let local = offset.to_datetime(start.timestamp());
        let seconds = if self.size.0 % Millis::MINUTE.0 == 0 { "" } else { ":%S" };
        let mut label = local.strftime(&format!("%Y-%m-%d %H:%M{seconds}")).to_string();
        if self.zone.to_ambiguous_timestamp(local).is_ambiguous() {
            let (sign, minutes) = (if offset.seconds() < 0 { '-' } else { '+' }, offset.seconds().abs() / 60);
            label += &format!("{sign}{:02}:{:02}", minutes / 60, minutes % 60);
        }
        label
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn windowing(zone: &str, size: &str) -> Windowing {
        Windowing { size: size.parse().unwrap(), grace: Millis(0), zone: TimeZone::get(zone).unwrap() }
    }

    fn time(text: &str) -> Time {
        Time::parse(text.as_bytes()).unwrap()
    }

    /// Each window's label and its length in minutes.
    fn windows(zone: &str, size: &str, from: &str, count: usize) -> Vec<String> {
        let windowing = windowing(zone, size);
        let starts = std::iter::successors(Some(windowing.start_of(time(from))), |&start| {
            Some(windowing.end_of(start))
        });
        starts
            .take(count)
            .map(|start| {
                format!("{} {}", windowing.label(start), (windowing.end_of(start) - start).0 / 60_000)
            })
            .collect()
    }

    #[test]
    fn windows_follow_the_local_clock() {
        assert_eq!(windows("UTC", "1m", "2019-09-10 00:09:08", 1), ["2019-09-10 00:09 1"]);
        assert_eq!(windows("UTC", "30s", "2019-09-10 00:09:38", 1), ["2019-09-10 00:09:30 0"]);
        assert_eq!(windows("Asia/Kathmandu", "1h", "2026-01-01 00:00", 1), ["2026-01-01 05:00 60"]);
        assert_eq!(
            windows("Europe/Berlin", "1d", "2026-03-29 12:00", 2),
            ["2026-03-29 00:00 1380", "2026-03-30 00:00 1440"]
        );
        assert_eq!(windows("Europe/Berlin", "1d", "2026-10-25 22:30", 1), ["2026-10-25 00:00 1500"]);
        assert_eq!(
            windows("Europe/Berlin", "1h", "2026-10-25 00:00", 3),
            ["2026-10-25 02:00+02:00 60", "2026-10-25 02:00+01:00 60", "2026-10-25 03:00 60"]
        );
        assert_eq!(windows("Europe/Berlin", "2h", "2026-10-25 01:30", 1), ["2026-10-25 02:00+02:00 180"]);
        assert_eq!(
            windows("Europe/Berlin", "2h", "2026-03-29 00:00", 2),
            ["2026-03-29 00:00 120", "2026-03-29 03:00 60"]
        );
        // There the clocks change at midnight, and once a whole day was left out.
        assert_eq!(windows("America/Havana", "1d", "2024-11-03 12:00", 1), ["2024-11-03 00:00-04:00 1500"]);
        assert_eq!(
            windows("Pacific/Apia", "1d", "2011-12-29 12:00", 2),
            ["2011-12-29 00:00 1440", "2011-12-31 00:00 1440"]
        );
    }

    #[test]
    fn around_every_change_windows_tile_time_and_no_two_share_a_label() {
        let zones = [
            "Europe/Berlin",
            "America/Havana",
            "America/Santiago",
            "Australia/Lord_Howe",
            "Africa/Casablanca",
            "Antarctica/Troll",
        ];
        for (zone, size) in zones
            .into_iter()
            .flat_map(|zone| ["5m", "45m", "1h", "90m", "2h", "8h", "1d"].map(|size| (zone, size)))
        {
            let windowing = windowing(zone, size);
            for change in windowing.zone.following(time("2025-01-01 00:00").timestamp()).take(2) {
                let (mut labels, at) = (BTreeSet::new(), Time::from(change.timestamp()));
                let mut start = windowing.start_of(at - Millis::DAY);
                while start < at + Millis::DAY {
                    let end = windowing.end_of(start);
                    let inside = (start.0..end.0).step_by(300_000).chain([end.0 - 1]).map(Time);
                    assert!(
                        inside.into_iter().all(|time| windowing.start_of(time) == start),
                        "{zone} {size} {start}"
                    );
                    assert_eq!(windowing.start_of(end), end, "{zone} {size}");
                    let label = windowing.label(start);
                    assert_eq!(
                        Time::parse_in(label.as_bytes(), &windowing.zone),
                        Ok(start),
                        "{zone} {label}"
                    );
                    assert!(labels.insert(label));
                    start = end;
                }
            }
        }
    }

    #[test]
    fn the_first_and_the_last_time_have_windows() {
        for zone in ["UTC", "America/New_York", "Asia/Tokyo"] {
            let windowing = windowing(zone, "1d");
            for time in [Time::MIN, Time::MAX - Millis(1)] {
                let start = windowing.start_of(time);
                assert!(
                    (start..windowing.end_of(start)).contains(&time) && windowing.label(start).len() == 16,
                    "{zone} {time}"
                );
            }
        }
    }
}
