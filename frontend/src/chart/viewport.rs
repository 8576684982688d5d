//! What a pipeline's charts have in common: the range in view, and the window being pointed at.

use leptos::prelude::*;
use weir_shared::live::{PipelineBoard, WINDOWS_KEPT};
use weir_shared::pipeline::{Gap, Window, Windows};

use super::geometry::Frame;
use crate::live::Live;
use crate::{api, format};

/// In seconds, from a minute up to a year.
const RANGES: [i64; 8] = [60, 900, 3600, 21_600, 86_400, 7 * 86_400, 30 * 86_400, 365 * 86_400];
/// In windows.
const RANGE_MIN: i64 = 7;
const RANGE_MAX: i64 = 600_000;
const RANGE_USUAL: i64 = 60;
/// What the server has been asked for is asked for again after this long, if it may have changed.
const REFETCH_SECONDS: i64 = 20;

#[derive(Clone, Copy)]
pub struct Viewport {
    /// A window's length in seconds.
    pub window: i64,
    /// How many of the latest windows to follow, unless zoomed.
    range: RwSignal<i64>,
    pub zoom: RwSignal<Option<Frame>>,
    pub frame: Memo<Frame>,
    /// One for each slot of the frame that has records, oldest first.
    pub windows: Memo<Vec<Window>>,
    pub gaps: Memo<Vec<Gap>>,
    /// Of the pipeline's time zone, in seconds, at the end of what is in view.
    pub offset: Memo<i64>,
    pub newest: Memo<Option<i64>>,
    pub pointed: RwSignal<Option<i64>>,
    /// The moment that the key look-up is about; `None` is the newest window.
    pub picked: RwSignal<Option<i64>>,
}

fn ranges(window: i64) -> impl Iterator<Item = i64> {
    RANGES
        .into_iter()
        .map(move |seconds| seconds / window)
        .filter(|count| (RANGE_MIN..=RANGE_MAX).contains(count))
}

impl Viewport {
    /// The board has the newest windows. The server is asked for older ones, and for merged ones.
    pub fn new(live: Live, pipeline: StoredValue<String>, window: i64) -> Self {
        fn part<T: Default + PartialEq + Send + Sync + 'static>(
            live: Live,
            name: StoredValue<String>,
            pick: impl Fn(&PipelineBoard) -> T + Send + Sync + 'static,
        ) -> Memo<T> {
            live.part(move |board| board.pipelines.get(&*name.read_value()).map(&pick).unwrap_or_default())
        }
        let usual = ranges(window).min_by_key(|count| (count - RANGE_USUAL).abs()).unwrap_or(RANGE_USUAL);
        let newest = part(live, pipeline, |board| {
            board.windows.last().map(|newest| (newest.start.as_second(), newest.utc_offset_seconds))
        });
        let gaps = part(live, pipeline, |board| {
            board.status.iter().flat_map(|status| status.gaps.clone()).collect()
        });
        Self::over(window, usual, newest, gaps, |frame| {
            let on_board = part(live, pipeline, move |board| {
                let frame = frame.get();
                let has_all =
                    board.windows.len() < WINDOWS_KEPT || board.windows[0].start.as_second() <= frame.first;
                (has_all && frame.step == window).then(|| within(frame, &board.windows))
            });
            let question = Memo::new(move |_| {
                live.revised.track();
                on_board.read().is_none().then(|| (frame.get(), format::now() / REFETCH_SECONDS))
            });
            let fetched = LocalResource::new(move || {
                fetch(pipeline.get_value(), question.get().map(|(frame, _)| frame), window)
            });
            Memo::new(move |_| {
                on_board
                    .get()
                    .or_else(|| {
                        fetched
                            .get()?
                            .filter(|(of, _)| of.step == frame.get().step)
                            .map(|(_, all)| within(frame.get(), &all))
                    })
                    .unwrap_or_default()
            })
        })
    }

    /// Of windows that do not change.
    pub fn fixed(all: Vec<Window>, window: i64) -> Self {
        let newest = all.last().map(|newest| (newest.start.as_second(), newest.utc_offset_seconds));
        let count = all
            .first()
            .zip(newest)
            .map_or(0, |(oldest, newest)| (newest.0 - oldest.start.as_second()) / window + 1);
        let windows = |frame: Memo<Frame>| Memo::new(move |_| within(frame.get(), &all));
        Self::over(
            window,
            count.clamp(RANGE_MIN, 2 * RANGE_USUAL),
            Memo::new(move |_| newest),
            Memo::new(|_| Vec::new()),
            windows,
        )
    }

    /// `newest` is a start and its offset.
    fn over(
        window: i64,
        count: i64,
        newest: Memo<Option<(i64, i64)>>,
        gaps: Memo<Vec<Gap>>,
        windows: impl FnOnce(Memo<Frame>) -> Memo<Vec<Window>>,
    ) -> Self {
        let (range, zoom) = (RwSignal::new(count), RwSignal::new(None));
        let frame = Memo::new(move |_| {
            let (last, offset) = newest.get().unwrap_or((format::now() / window * window, 0));
            zoom.get().unwrap_or_else(|| Frame::covering(last, range.get(), window, offset))
        });
        let windows = windows(frame);
        let offset = Memo::new(move |_| {
            windows
                .read()
                .last()
                .map(|last| last.utc_offset_seconds)
                .or(newest.get().map(|newest| newest.1))
                .unwrap_or(0)
        });
        let newest = Memo::new(move |_| newest.get().map(|newest| newest.0));
        Self {
            window,
            range,
            zoom,
            frame,
            windows,
            gaps,
            offset,
            newest,
            pointed: RwSignal::default(),
            picked: RwSignal::default(),
        }
    }

    /// Shows that stretch, in as much detail as can be drawn.
    pub(super) fn zoom_to(self, to: Frame) {
        let (last, count) = (to.last() + to.step - self.window, to.slots * to.step / self.window);
        self.zoom.set(Some(Frame::covering(last, count, self.window, self.offset.get())));
    }

    /// `09:41 to 09:46` in the pipeline's time zone, with dates if it is a day or more.
    pub fn stretch(self, from: i64, to: i64) -> String {
        let show = if to - from >= 82_800 { format::moment } else { format::clock };
        format!("{} to {}", show(from + self.offset.get()), show(to + self.offset.get()))
    }

    /// Returns whether the key was one of the chart's.
    pub(super) fn press(self, key: &str) -> bool {
        let frame = self.frame.get();
        let pointed = self.pointed.get().unwrap_or(frame.last());
        let point = |start: i64| self.pointed.set(Some(start.clamp(frame.first, frame.last())));
        let zoom = |slots: i64| {
            let last =
                (pointed + slots / 2 * frame.step).min(self.newest.get().unwrap_or(pointed).max(pointed));
            self.zoom_to(frame.between(frame.slot_of(last) - (slots - 1) * frame.step, frame.slot_of(last)));
        };
        match key {
            "ArrowLeft" => point(pointed - frame.step),
            "ArrowRight" => point(pointed + frame.step),
            "Home" => point(frame.first),
            "End" => point(frame.last()),
            "+" | "=" => zoom(frame.slots / 2),
            "-" => zoom((frame.slots * 2).min(RANGE_MAX * self.window / frame.step)),
            "Escape" => self.zoom.set(None),
            "Enter" => self.picked.set(Some(pointed)),
            _ => return false,
        }
        true
    }
}

fn within(frame: Frame, windows: &[Window]) -> Vec<Window> {
    windows.iter().filter(|window| frame.holds(frame.slot_of(window.start.as_second()))).cloned().collect()
}

async fn fetch(pipeline: String, frame: Option<Frame>, window: i64) -> Option<(Frame, Vec<Window>)> {
    let frame = frame?;
    let (merge, early) = if frame.step == window {
        (String::new(), window / 2)
    } else {
        (format!("&step={}s", frame.step), 0)
    };
    let (from, to) = (format::rfc3339(frame.first - early), format::rfc3339(frame.last() + frame.step));
    let answer: Windows =
        api::get(&format!("api/pipelines/{pipeline}/windows?from={from}&to={to}{merge}")).await.ok()?;
    Some((frame, answer.windows))
}

#[component]
pub fn RangePicker(viewport: Viewport) -> impl IntoView {
    let Viewport { range, zoom, window, .. } = viewport;
    let choice = move |windows: i64| {
        let chosen = move || (zoom.get().is_none() && range.get() == windows).to_string();
        let choose = move |_| {
            range.set(windows);
            zoom.set(None);
        };
        view! {
            <button aria-pressed=chosen on:click=choose>
                {format::duration(windows * window)}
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
            {ranges(window).map(choice).collect_view()}
        </div>
    }
}
