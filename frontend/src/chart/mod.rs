//! A bar for each window, with axes, a tooltip, drag to zoom, and the same by keyboard.
//!
//! Bars are SVG paths stretched to the plot, so a day of them is three elements. Text is HTML placed in percent,
//! so nothing is measured and nothing is distorted.

mod geometry;
mod rate;
mod viewport;

use std::fmt::Write as _;

use geometry::{Axis, Frame};
use leptos::ev::{KeyboardEvent, PointerEvent};
use leptos::html::Div;
use leptos::prelude::*;
pub use rate::RateChart;
pub use viewport::{RangePicker, Viewport};
use weir_shared::pipeline::{Gap, Window};

use crate::format;

/// Which of a window's numbers a chart shows.
#[derive(Clone, PartialEq)]
pub enum Series {
    Count,
    Keys,
    Measure(String),
}

impl Series {
    /// With every digit. Only the height of a bar goes through a float.
    fn exact(&self, window: &Window) -> String {
        match self {
            Self::Count => window.count.to_string(),
            Self::Keys => window.keys.to_string(),
            Self::Measure(name) => window.measures.get(name).cloned().unwrap_or_default(),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Look {
    Open,
    Closed,
    Corrected,
}

impl Look {
    fn of(window: &Window) -> Self {
        match window {
            Window { closed: false, .. } => Self::Open,
            Window { corrected: false, late: 0, .. } => Self::Closed,
            _ => Self::Corrected,
        }
    }
}

#[derive(Clone, PartialEq)]
struct Bar {
    start: i64,
    value: f64,
    look: Look,
}

#[component]
pub fn Chart(title: String, series: Series, viewport: Viewport, time_ticks: i64) -> impl IntoView {
    let Viewport { frame, windows, pointed, gaps, offset, .. } = viewport;
    let is_keys = series == Series::Keys;
    let title = Memo::new(move |_| {
        let per = format::unit;
        match frame.get().step {
            // Keys cannot be added up, so a merged bar shows its widest window.
            step if is_keys && step != viewport.window => {
                format!("{title} per {}, at most", per(viewport.window))
            }
            step => format!("{title} per {}", per(step)),
        }
    });
    let whole_numbers = !matches!(series, Series::Measure(_));
    let class = match series {
        Series::Count => "card chart of-count",
        Series::Keys => "card chart of-keys",
        Series::Measure(_) => "card chart of-measure",
    };
    let series = StoredValue::new(series);
    let bars = Memo::new(move |_| {
        let bar = |window: &Window| {
            let value = series.read_value().exact(window).parse().unwrap_or(0.0);
            Bar { start: frame.get().slot_of(window.start.as_second()), value, look: Look::of(window) }
        };
        windows.read().iter().map(bar).collect::<Vec<_>>()
    });
    let axis = Memo::new(move |_| Axis::covering(bars.read().iter().map(|bar| bar.value), whole_numbers));
    let latest =
        move || windows.read().last().map(|window| format::grouped(series.read_value().exact(window)));
    let latest_when = move || {
        let when = |window: &Window| {
            format!(
                "{}{}",
                if window.closed { "at " } else { "so far at " },
                (if frame.get().step < 86_400 { format::clock } else { format::date })(
                    window.start.as_second() + window.utc_offset_seconds
                )
            )
        };
        windows.read().last().map(when)
    };

    let plot = NodeRef::<Div>::new();
    let (active, drag_from) = (RwSignal::new(false), RwSignal::new(None::<i64>));
    let point = move |event: &PointerEvent| {
        let area = plot.get()?.get_bounding_client_rect();
        let start = frame.get().at((f64::from(event.client_x()) - area.left()) / area.width());
        active.set(true);
        pointed.set(Some(start));
        Some(start)
    };
    let press = move |event: PointerEvent| {
        if event.button() == 0 {
            let _ = plot.get().map(|plot| plot.set_pointer_capture(event.pointer_id()));
            drag_from.set(point(&event));
        }
    };
    let release =
        move |event: PointerEvent| match drag_from.try_update(Option::take).flatten().zip(point(&event)) {
            Some((from, to)) if from == to => viewport.picked.set(Some(to)),
            Some((from, to)) => viewport.zoom_to(frame.get().between(from, to)),
            None => {}
        };
    let leave = move || {
        active.set(false);
        pointed.set(None);
        drag_from.set(None);
    };
    let key = move |event: KeyboardEvent| {
        if !(event.ctrl_key() || event.meta_key() || event.alt_key()) && viewport.press(&event.key()) {
            active.set(true);
            event.prevent_default();
        }
    };
    let band = move || {
        let (frame, to) = (frame.get(), pointed.get()?);
        let from = drag_from.get().unwrap_or(to);
        let (left, right) = (frame.percent(from.min(to)), frame.percent(from.max(to) + frame.step));
        frame.holds(to).then(
            || view! { <div class="band" style:left=percent(left) style:width=percent(right - left)></div> },
        )
    };
    let tooltip = move || {
        let start = pointed.get().filter(|&start| active.get() && frame.get().holds(start))?;
        let window = windows
            .read()
            .iter()
            .find(|window| frame.get().slot_of(window.start.as_second()) == start)
            .cloned();
        // A gap may have narrowed since the window was sent.
        let in_gap = |window: &Window| {
            gaps.read().iter().any(|gap| {
                gap.touches(window.start, window.start + jiff::SignedDuration::from_secs(frame.get().step))
            })
        };
        let window = window.map(|window| Window { incomplete: in_gap(&window), ..window });
        Some(tooltip(frame.get(), start, offset.get(), window.as_ref(), &series.read_value()))
    };
    let path = move |look| move || bar_path(frame.get(), axis.get(), &bars.read(), look);

    view! {
        <section class=class>
            <header>
                <h2>{title}</h2>
                <p>
                    <span class="latest">{latest}</span>
                    " "
                    <span class="muted">{latest_when}</span>
                </p>
            </header>
            <div
                class="plot"
                node_ref=plot
                tabindex="0"
                role="application"
                aria-label=move || {
                    format!(
                        "{}. Arrow keys move, plus and minus zoom, Escape resets, Enter picks a moment to look up.",
                        title.read(),
                    )
                }
                on:pointerdown=press
                on:pointermove=move |event| _ = point(&event)
                on:pointerup=release
                on:pointerleave=move |event| {
                    if event.pointer_type() != "touch" {
                        leave()
                    }
                }
                on:pointercancel=move |_| leave()
                on:blur=move |_| leave()
                on:keydown=key
            >
                {move || value_ticks(axis.get())}
                {move || time_labels(
                    Frame {
                        first: frame.get().first + offset.get(),
                        ..frame.get()
                    },
                    time_ticks,
                )}
                {move || gaps.read().iter().filter_map(|gap| gap_band(frame.get(), gap)).collect_view()}
                {band}
                <svg viewBox="0 0 100 100" preserveAspectRatio="none" aria-hidden="true">
                    <path class="closed" d=path(Look::Closed) />
                    <path class="corrected" d=path(Look::Corrected) />
                    <path class="open" d=path(Look::Open) />
                    <path class="marks" d=move || mark_path(frame.get(), axis.get(), &bars.read()) />
                </svg>
                <Show when=move || bars.read().is_empty()>
                    <p class="empty">"Nothing in this range yet"</p>
                </Show>
                <div aria-live="polite">{tooltip}</div>
            </div>
        </section>
    }
}

fn percent(value: f64) -> String {
    format!("{value:.3}%")
}

fn bar_path(frame: Frame, axis: Axis, bars: &[Bar], look: Look) -> String {
    // Bars that are about a pixel wide would only shimmer if they had gaps.
    let slot = 100.0 / frame.slots as f64;
    let gap = if frame.slots > 120 { 0.0 } else { slot * 0.14 };
    let mut path = String::new();
    for bar in bars.iter().filter(|bar| bar.look == look) {
        let (left, base, top) = (frame.percent(bar.start) + gap, axis.percent(0.0), axis.percent(bar.value));
        // Beside a spike, a window with something in it must still look different from an empty one.
        let top = if bar.value > 0.0 { top.min(base - 1.0) } else { top };
        let _ = write!(path, "M{left:.3} {base:.2}V{top:.2}h{:.3}V{base:.2}z", slot - 2.0 * gap);
    }
    path
}

/// A dot on each corrected bar, so that colour is not the only sign.
fn mark_path(frame: Frame, axis: Axis, bars: &[Bar]) -> String {
    let dot = |bar: &Bar| {
        format!(
            "M{:.3} {:.2}h0",
            frame.percent(bar.start) + 50.0 / frame.slots as f64,
            axis.percent(bar.value)
        )
    };
    bars.iter().filter(|bar| bar.look == Look::Corrected).map(dot).collect()
}

/// Over every slot that the gap touches, if any is in view.
fn gap_band(frame: Frame, gap: &Gap) -> Option<impl IntoView + use<>> {
    let edge = |millis: i64, up: i64| {
        let slot = (millis.div_euclid(1000) - frame.first).div_euclid(frame.step) + up;
        100.0 * slot.clamp(0, frame.slots) as f64 / frame.slots as f64
    };
    let (left, right) =
        (gap.from.map_or(0.0, |from| edge(from.as_millisecond(), 0)), edge(gap.to.as_millisecond() - 1, 1));
    (left < right)
        .then(|| view! { <div class="gap" style:left=percent(left) style:width=percent(right - left)></div> })
}

fn value_ticks(axis: Axis) -> impl IntoView {
    let tick = |value| {
        view! {
            <div class="value-tick" style:top=percent(axis.percent(value))>
                <span>{format::compact(value)}</span>
            </div>
        }
    };
    axis.ticks().map(tick).collect_view()
}

fn time_labels(frame: Frame, most: i64) -> impl IntoView {
    let label = |time: i64| {
        let text = if time % 86_400 == 0 { format::date(time) } else { format::clock(time) };
        view! {
            <span
                class="time-tick"
                class:date=time % 86_400 == 0
                style:left=percent(frame.percent(time) + 50.0 / frame.slots as f64)
            >
                {text}
            </span>
        }
    };
    frame.ticks(most).map(label).collect_view()
}

fn tooltip(
    frame: Frame,
    start: i64,
    offset: i64,
    window: Option<&Window>,
    series: &Series,
) -> impl IntoView + use<> {
    let state = window.map_or("No records".into(), |window| {
        let state = match Look::of(window) {
            Look::Open => "Open, still counting",
            Look::Closed => "Closed",
            Look::Corrected => "Corrected",
        };
        let late = (window.late > 0).then(|| format!(" · {} late", format::grouped(window.late)));
        format!(
            "{state}{}{}",
            late.unwrap_or_default(),
            if window.incomplete { " · may be incomplete" } else { "" }
        )
    });
    let on_left = frame.percent(start) > 50.0;
    let edge = frame.percent(if on_left { start } else { start + frame.step });
    view! {
        <div class="tooltip" class:on-left=on_left style:left=percent(edge)>
            <span class="muted">
                {format::moment(
                    window
                        .map_or(start + offset, |window| window.start.as_second() + window.utc_offset_seconds),
                )}
            </span>
            <strong>{window.map(|window| format::grouped(series.exact(window)))}</strong>
            <span>{state}</span>
        </div>
    }
}
