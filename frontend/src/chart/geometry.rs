//! The arithmetic of a bar chart. Pure. Times are seconds since 1970.

/// The fewest windows that zooming leaves in view.
const SLOTS_MIN: i64 = 5;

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
        const ROUND: [i64; 17] =
            [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200];
        let least = (self.slots * self.step + most - 1) / most;
        let round = ROUND.into_iter().find(|&gap| gap >= least && gap % self.step == 0);
        let gap = round.unwrap_or((least + 86_399) / 86_400 * 86_400);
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
