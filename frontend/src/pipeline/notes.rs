//! What a person should know before trusting a pipeline's charts.

use leptos::prelude::*;
use weir_shared::pipeline::{GapKind, HeldBy, PipelineState, PipelineStatus};

use crate::format;

/// A clock that is no further behind the newest window than this, beyond a window's length, is keeping up.
const BEHIND_MAX_SECONDS: i64 = 60;

/// `newest` is the start of the newest window.
#[component]
pub fn Notes(status: Memo<Option<PipelineStatus>>, newest: Memo<Option<i64>>) -> impl IntoView {
    let notes = Memo::new(move |_| {
        status.read().as_ref().map(|status| notes(status, newest.get())).unwrap_or_default()
    });
    let banner = |(word, text): (&'static str, String)| {
        view! {
            <p class="banner">
                <strong>{word}</strong>
                <span>{text}</span>
            </p>
        }
    };
    view! {
        <div class="banners" id="notes">
            {move || notes.get().into_iter().map(banner).collect_view()}
        </div>
    }
}

fn notes(status: &PipelineStatus, newest: Option<i64>) -> Vec<(&'static str, String)> {
    let moment = |time: jiff::Timestamp| format!("{} UTC", format::moment(time.as_second()));
    let paused = (status.state == PipelineState::Paused)
        .then(|| ("Paused", "It reads nothing, and goes on from here when it is resumed.".into()));
    let step = i64::from(status.window_seconds);
    let is_overdue = |newest: i64| {
        status.closed_through.is_none_or(|closed| newest - closed.as_second() > step + BEHIND_MAX_SECONDS)
    };
    let is_behind = |held: &HeldBy| {
        newest.is_some_and(|newest| {
            is_overdue(newest)
                && held.clock.is_none_or(|clock| clock.as_second() < newest - BEHIND_MAX_SECONDS)
        })
    };
    let held = status.held_by.filter(is_behind).map(|HeldBy { partition, clock, lag }| {
        let clock = clock
            .map_or("has not been heard from".into(), |clock| format!("has its clock at {}", moment(clock)));
        (
            "Held back",
            format!(
                "Windows stay open for partition {partition}, which {clock} and has {} to read.",
                format::counted(lag, "offset")
            ),
        )
    });
    let gap = status.gaps.iter().rfind(|gap| gap.kind == GapKind::Expired).map(|gap| {
        let since = gap.from.map(|from| format!("from {} ", moment(from))).unwrap_or_default();
        (
            "Gap",
            format!(
                "Retention removed records before they were read. Windows {since}up to {} may lack some.",
                moment(gap.to)
            ),
        )
    });
    let hints = status.hints.iter().map(|hint| ("Check", hint.clone()));
    paused.into_iter().chain(hints).chain(held).chain(gap).collect()
}
