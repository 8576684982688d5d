//! The arithmetic of a bar chart. Pure. Times are seconds since 1970.

/// The fewest windows that zooming leaves in view.
const SLOTS_MIN: i64 = 5;

/// The most windows that are drawn one by one, and the most bars that a longer range is merged into.
const WINDOWS_MAX: i64 = 1500;
const MERGED_MAX: i64 = 400;
const ROUND: [i64; 17] =
    [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200];
const DAY: i64 = 86_400;

/// The least round duration from `least` on that is a multiple of `step`.
fn round_up(least: i64, step: i64) -> i64 {
    let in_days = |unit: i64| (least + unit - 1) / unit * unit;
    ROUND
        .into_iter()
        .find(|&round| round >= least && round % step == 0)
        .unwrap_or_else(|| in_days(step.max(DAY)))
}

/// The windows in view: `slots` of them, `step` seconds each, from `first` on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Frame {
    pub first: i64,
    pub slots: i64,
    pub step: i64,
}

impl Frame {
    pub fn ending_with(last: i64, slots: i64, step: i64) -> Self {
        Self { first: last - (slots - 1) * step, slots, step }
    }

    /// `count` windows of `window` seconds up to the one at `last`, merged if they are too many to draw. Merged bars
    /// begin at round times in the zone with this offset.
    pub fn covering(last: i64, count: i64, window: i64, offset: i64) -> Self {
        if count <= WINDOWS_MAX {
            return Self::ending_with(last, count, window);
        }
        let step = round_up((count * window + MERGED_MAX - 1) / MERGED_MAX, window);
        Self::ending_with(last - (last + offset).rem_euclid(step), (count * window + step - 1) / step, step)
    }

    /// The slot of the window that starts at this time, which for a day may be an hour off.
    pub fn slot_of(self, start: i64) -> i64 {
        self.first + (start - self.first + self.step / 2).div_euclid(self.step) * self.step
    }

    pub fn last(self) -> i64 {
        self.first + (self.slots - 1) * self.step
    }

    pub fn holds(self, start: i64) -> bool {
        (self.first..=self.last()).contains(&start)
    }

    /// The window at this fraction of the width.
    pub fn at(self, fraction: f64) -> i64 {
        self.first + ((fraction * self.slots as f64) as i64).clamp(0, self.slots - 1) * self.step
    }

    /// How far across the width a time is, in percent.
    pub fn percent(self, time: i64) -> f64 {
        100.0 * (time - self.first) as f64 / (self.slots * self.step) as f64
    }

    /// The windows from one to the other, in either order, widened backwards to the minimum.
    pub fn between(self, one: i64, other: i64) -> Self {
        Self::ending_with(one.max(other), ((one - other).abs() / self.step + 1).max(SLOTS_MIN), self.step)
    }

    /// Round times, at most `most` of them.
    pub fn ticks(self, most: i64) -> impl Iterator<Item = i64> {
        let gap = round_up((self.slots * self.step + most - 1) / most, self.step);
        (self.first + (-self.first).rem_euclid(gap)..=self.last()).step_by(gap as usize)
    }
}

/// A value axis that includes zero and ends on round numbers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Axis {
    step: f64,
    lowest: i32,
    highest: i32,
}

impl Axis {
    pub fn covering(values: impl Iterator<Item = f64>, whole_numbers: bool) -> Self {
        let (low, high) =
            values.fold((0.0f64, 0.0f64), |(low, high), value| (low.min(value), high.max(value)));
        let least = if high > low { (high - low) / 4.0 } else { 1.0 };
        let magnitude = 10f64.powi(least.log10().floor() as i32);
        let mut steps = [1.0, 2.0, 5.0].into_iter().map(|factor| factor * magnitude);
        let step = steps.find(|&step| step >= least).unwrap_or(10.0 * magnitude);
        let step = if whole_numbers { step.max(1.0) } else { step };
        let lowest = (low / step).floor() as i32;
        Self { step, lowest, highest: ((high / step).ceil() as i32).max(lowest + 1) }
    }

    pub fn ticks(self) -> impl Iterator<Item = f64> {
        (self.lowest..=self.highest).map(move |tick| f64::from(tick) * self.step)
    }

    /// How far down from the top a value is, in percent.
    pub fn percent(self, value: f64) -> f64 {
        100.0 * (f64::from(self.highest) - value / self.step) / f64::from(self.highest - self.lowest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_year_of_minutes_is_drawn_as_local_days() {
        assert_eq!(Frame::covering(600, 1440, 60, 3600), Frame::ending_with(600, 1440, 60));
        assert_eq!(
            Frame::covering(400 * DAY + 600, 525_600, 60, 3600),
            Frame::ending_with(400 * DAY - 3600, 365, DAY)
        );
        assert_eq!(Frame::covering(400 * DAY, 10_080, 60, 0).step, 1800);
        assert_eq!(Frame::ending_with(9 * DAY, 5, DAY).slot_of(7 * DAY - 3600), 7 * DAY);
    }

    #[test]
    fn an_axis_covers_its_values_with_round_ticks() {
        let ticks =
            |values: &[f64], whole| Axis::covering(values.iter().copied(), whole).ticks().collect::<Vec<_>>();
        assert_eq!(ticks(&[1800.0, 12.0], true), [0.0, 500.0, 1000.0, 1500.0, 2000.0]);
        assert_eq!(ticks(&[-3.0, 4.0], false), [-4.0, -2.0, 0.0, 2.0, 4.0]);
        assert_eq!(ticks(&[1.0], true), [0.0, 1.0]);
        assert_eq!(ticks(&[], false), [0.0, 1.0]);
    }

    #[test]
    fn time_ticks_are_round_and_in_view() {
        let hour = Frame::ending_with(4020, 60, 60);
        assert_eq!(hour.ticks(4).collect::<Vec<_>>(), [900, 1800, 2700, 3600]);
        assert_eq!((hour.at(-0.1), hour.at(1.0)), (480, 4020));
    }

    #[test]
    fn a_drag_in_either_direction_zooms_to_its_windows() {
        let hour = Frame::ending_with(3540, 60, 60);
        assert_eq!(hour.between(1200, 600), Frame { first: 600, slots: 11, step: 60 });
        assert_eq!(hour.between(600, 660).slots, SLOTS_MIN);
    }
}
