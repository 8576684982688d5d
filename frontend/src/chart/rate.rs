//! Records a second, from samples of a running total.

use std::fmt::Write as _;

use leptos::prelude::*;
use weir_shared::replay::Sample;

use super::geometry::Axis;
use super::{percent, value_ticks};
use crate::format;

/// A stretch between two samples. Its ends are in percent of the width.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Stretch {
    left: f64,
    right: f64,
    rate: f64,
}

fn stretches(history: &[Sample]) -> Vec<Stretch> {
    let seconds = |sample: &Sample| sample.at.duration_since(history[0].at).as_secs_f64();
    let whole = history.last().map_or(0.0, seconds);
    let stretch = |pair: &[Sample]| {
        let (from, to) = (seconds(&pair[0]), seconds(&pair[1]));
        let rate = pair[1].processed_records.saturating_sub(pair[0].processed_records) as f64 / (to - from);
        Stretch { left: 100.0 * from / whole, right: 100.0 * to / whole, rate }
    };
    history.windows(2).map(stretch).collect()
}

#[component]
pub fn RateChart(history: Memo<Vec<Sample>>, empty: &'static str) -> impl IntoView {
    let stretches = Memo::new(move |_| stretches(&history.read()));
    let axis = Memo::new(move |_| Axis::covering(stretches.read().iter().map(|stretch| stretch.rate), true));
    let steps = move |start: &str, end: &str| {
        let mut path = String::new();
        for Stretch { left, right, rate } in stretches.read().iter() {
            let _ = write!(
                path,
                "{}{left:.2} {:.2}H{right:.2}",
                if path.is_empty() { start } else { "L" },
                axis.get().percent(*rate)
            );
        }
        if path.is_empty() { path } else { path + end }
    };
    let tick = move |class: &'static str, left: f64, sample: Option<&Sample>| {
        let text = sample.map(|sample| format::with_seconds(sample.at.as_second()));
        view! {
            <span class=class style:left=percent(left)>
                {text}
            </span>
        }
    };
    let peak = move || stretches.read().iter().map(|stretch| stretch.rate).fold(0.0, f64::max).round();
    view! {
        <div
            class="plot"
            role="img"
            aria-label=move || format!("Records a second over time, at most {}", format::grouped(peak()))
        >
            {move || value_ticks(axis.get())}
            {move || tick("time-tick first", 0.0, history.read().first())}
            {move || tick("time-tick last", 100.0, history.read().last())}
            <svg viewBox="0 0 100 100" preserveAspectRatio="none" aria-hidden="true">
                <path class="area" d=move || steps("M0 100L", "V100z") />
                <path class="line" d=move || steps("M", "") />
            </svg>
            <Show when=move || stretches.read().is_empty()>
                <p class="empty">{empty}</p>
            </Show>
        </div>
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pause_is_a_stretch_at_zero() {
        let sample = |(second, processed_records)| Sample {
            at: jiff::Timestamp::from_second(second).unwrap(),
            processed_records,
        };
        let found = stretches(&[(10, 0), (12, 500), (18, 500), (20, 520)].map(sample));
        let expected = [(0.0, 20.0, 250.0), (20.0, 80.0, 0.0), (80.0, 100.0, 10.0)];
        assert_eq!(found, expected.map(|(left, right, rate)| Stretch { left, right, rate }));
        assert_eq!(stretches(&[]), []);
    }
}
