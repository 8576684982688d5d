//! What a pipeline's charts have in common: the range in view, and the window being pointed at.

use leptos::prelude::*;
use weir_shared::live::WINDOWS_KEPT;
use weir_shared::pipeline::Window;

use super::geometry::Frame;
use crate::format;
use crate::live::Live;

/// In windows: with minutes, a quarter of an hour up to a day.
const RANGES: [i64; 4] = [15, 60, 360, 1440];

#[derive(Clone, Copy)]
pub struct Viewport {
    /// How many of the latest windows to follow, unless zoomed.
    range: RwSignal<i64>,
    pub zoom: RwSignal<Option<Frame>>,
    pub frame: Memo<Frame>,
    /// Those in the frame, oldest first.
    pub windows: Memo<Vec<Window>>,
    pub newest: Memo<Option<i64>>,
    pub pointed: RwSignal<Option<i64>>,
    /// The moment that the key look-up is about; `None` is the newest window.
    pub picked: RwSignal<Option<i64>>,
}

impl Viewport {
    pub fn new(live: Live, pipeline: StoredValue<String>, step: i64) -> Self {
        let (range, zoom) = (RwSignal::new(RANGES[1]), RwSignal::new(None));
        let newest = live.part(move |board| {
            Some(board.pipelines.get(&*pipeline.read_value())?.windows.last()?.start.as_second())
        });
        let frame = Memo::new(move |_| {
            let latest =
                || Frame::ending_with(newest.get().unwrap_or(format::now() / step * step), range.get(), step);
            zoom.get().unwrap_or_else(latest)
        });
        let windows = live.part(move |board| {
            let (all, frame) = (board.pipelines.get(&*pipeline.read_value()).into_iter(), frame.get());
            all.flat_map(|board| &board.windows)
                .filter(|window| frame.holds(window.start.as_second()))
                .cloned()
                .collect()
        });
        Self {
            range,
            zoom,
            frame,
            windows,
            newest,
            pointed: RwSignal::default(),
            picked: RwSignal::default(),
        }
    }

    /// Returns whether the key was one of the chart's.
    pub(super) fn press(self, key: &str) -> bool {
        let frame = self.frame.get();
        let pointed = self.pointed.get().unwrap_or(frame.last());
        let point = |start: i64| self.pointed.set(Some(start.clamp(frame.first, frame.last())));
        let zoom = |slots: i64| {
            let last =
                (pointed + slots / 2 * frame.step).min(self.newest.get().unwrap_or(pointed).max(pointed));
            self.zoom.set(Some(frame.between(last - (slots - 1) * frame.step, last)));
        };
        match key {
            "ArrowLeft" => point(pointed - frame.step),
            "ArrowRight" => point(pointed + frame.step),
            "Home" => point(frame.first),
            "End" => point(frame.last()),
            "+" | "=" => zoom(frame.slots / 2),
            "-" => zoom((frame.slots * 2).min(WINDOWS_KEPT as i64)),
            "Escape" => self.zoom.set(None),
            "Enter" => self.picked.set(Some(pointed)),
            _ => return false,
        }
        true
    }
}

#[component]
pub fn RangePicker(viewport: Viewport) -> impl IntoView {
    let Viewport { range, zoom, frame, .. } = viewport;
    let choice = move |windows: i64| {
        let chosen = move || (zoom.get().is_none() && range.get() == windows).to_string();
        let choose = move |_| {
            range.set(windows);
            zoom.set(None);
        };
        view! {
            <button aria-pressed=chosen on:click=choose>
                {format::duration(windows * frame.get_untracked().step)}
            </button>
        }
    };
    view! {
        <Show when=move || zoom.get().is_some()>
            <button id="reset-zoom" class="quiet" on:click=move |_| zoom.set(None)>
                "Back to live"
            </button>
        </Show>
        <div class="segments" role="group" aria-label="Time range">
            {RANGES.map(choice)}
        </div>
    }
}
