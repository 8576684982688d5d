//! Records over time. A drag chooses a span, and a click one step.

use std::fmt::Write;

use jiff::{SignedDuration, Timestamp};
use leptos::ev::PointerEvent;
use leptos::prelude::*;
use weir_shared::console::Timeline;

use super::Browser;
use crate::console::poll::Polled;
use crate::format;

/// Each answer may read the topic.
const EVERY: Option<std::time::Duration> = Some(std::time::Duration::from_secs(30));

fn edge(timeline: &Timeline, step: usize) -> Timestamp {
    timeline
        .start
        .saturating_add(SignedDuration::from_millis(timeline.step_millis * step as i64))
        .unwrap_or(Timestamp::MAX)
}

fn label(time: Timestamp) -> String {
    format::instant(time).trim_end_matches(".000").into()
}

#[component]
pub fn VolumeChart(browser: Browser) -> impl IntoView {
    let polled = Polled::<Timeline>::new(move || browser.view.read().timeline(), EVERY);
    Effect::watch(move || browser.again.track(), move |(), _, _| polled.refresh(), false);
    let timeline = polled.part(Timeline::clone);
    let (anchor, pointer) = (RwSignal::new(None::<usize>), RwSignal::new(None::<usize>));
    let chosen = Memo::new(move |_| {
        pointer.get().map(|at| anchor.get().map_or(at..at + 1, |anchor| anchor.min(at)..anchor.max(at) + 1))
    });
    let follow = move |event: &PointerEvent| {
        let (area, steps) = (
            event_target::<web_sys::Element>(event).get_bounding_client_rect(),
            timeline.read().counts.len(),
        );
        let at = ((f64::from(event.client_x()) - area.left()) / area.width() * steps as f64) as usize;
        pointer.set(steps.checked_sub(1).map(|last| at.min(last)));
    };
    let press = move |event: PointerEvent| {
        let _ = event_target::<web_sys::Element>(&event).set_pointer_capture(event.pointer_id());
        follow(&event);
        anchor.set(pointer.get());
    };
    let leave = move || [anchor, pointer].iter().for_each(|place| place.set(None));
    let release = move |_| {
        if let Some(steps) = chosen.get().filter(|_| anchor.get().is_some()) {
            let [from, to] = [steps.start, steps.end].map(|step| label(edge(&timeline.read(), step)));
            leave();
            browser.ask(&[("from", &from), ("to", &to), ("at", ""), ("live", "")]);
        }
    };
    let bars = move || {
        let counts = &timeline.read().counts;
        let (most, width, mut path) =
            (counts.iter().copied().max().unwrap_or(0) as f64, 100.0 / counts.len() as f64, String::new());
        for (index, &count) in counts.iter().enumerate().filter(|(_, count)| **count > 0) {
            let top = 100.0 - (100.0 * count as f64 / most).max(3.0);
            let _ =
                write!(path, "M{:.3} 100V{top:.1}h{:.3}V100z", (index as f64 + 0.08) * width, width * 0.84);
        }
        path
    };
    let percent = move |steps: usize| {
        format!("{:.3}%", 100.0 * steps as f64 / timeline.read().counts.len().max(1) as f64)
    };
    let caption = move || {
        let timeline = timeline.read();
        let about = if timeline.exact { "" } else { "About " };
        match chosen.get() {
            Some(steps) => {
                let count = timeline.counts.get(steps.clone()).unwrap_or_default().iter().sum();
                format!(
                    "{about}{} from {} to {}",
                    format::counted(count, "record"),
                    label(edge(&timeline, steps.start)),
                    label(edge(&timeline, steps.end))
                )
            }
            None if let Some(cause) = polled.problem.get() => format!("No timeline: {cause}"),
            None if timeline.later > 0 => {
                format!("{about}{} more with a later timestamp", format::grouped(timeline.later))
            }
            None if timeline.counts.is_empty() => String::new(),
            None => "Drag to choose a span".into(),
        }
    };
    let end = move |is_last: bool| {
        move || {
            timeline.with(|all| {
                (!all.counts.is_empty()).then(|| label(edge(all, if is_last { all.counts.len() } else { 0 })))
            })
        }
    };
    view! {
        <div class="volume">
            <div
                id="timeline"
                role="img"
                aria-label="Records over time"
                on:pointerdown=press
                on:pointermove=move |event| follow(&event)
                on:pointerup=release
                on:pointerleave=move |_| leave()
                on:pointercancel=move |_| leave()
            >
                <svg viewBox="0 0 100 100" preserveAspectRatio="none" aria-hidden="true">
                    <path d=bars />
                </svg>
                {move || {
                    chosen
                        .get()
                        .map(|steps| {
                            view! {
                                <div
                                    class="band"
                                    style:left=percent(steps.start)
                                    style:width=percent(steps.len())
                                ></div>
                            }
                        })
                }}
            </div>
            <p class="muted">
                <span>{end(false)}</span>
                <span id="volume">{caption}</span>
                <span>{end(true)}</span>
            </p>
        </div>
    }
}
