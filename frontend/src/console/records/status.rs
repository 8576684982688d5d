//! How far a read has got, in plain words, and the way on from it.

use leptos::prelude::*;
use weir_shared::console::Progress;

use super::view::{Mode, PAGE};
use super::{Browser, Stage};
use crate::console::poll::banner;
use crate::format::{counted, grouped};

fn statement(mode: Mode, stage: &Stage, progress: &Progress, shown: u64, is_continued: bool) -> String {
    let Progress { scanned, offsets_done, offsets_total, .. } = *progress;
    let matched = progress.matched.max(shown);
    let found = format!(
        "{} {} in {}",
        grouped(matched),
        if matched == 1 { "match" } else { "matches" },
        counted(scanned.max(matched), "record")
    );
    let (percent, range) = (
        100 * offsets_done / offsets_total.max(1),
        if is_continued { "the rest of the range" } else { "the range" },
    );
    match (mode, stage) {
        (_, Stage::Idle) | (Mode::Browse, Stage::Running | Stage::Failed(_)) => String::new(),
        (Mode::Browse, _) => counted(shown, "record"),
        (Mode::Live, Stage::Running) => match progress.left_out {
            Some(left_out @ 1..) => format!("Live, and sampled: {} came too fast to show", grouped(left_out)),
            _ => "Live".into(),
        },
        (Mode::Live, _) => "The live tail has stopped".into(),
        (Mode::Search, Stage::Running) => format!("Searching: {found}, {percent}% of {range}"),
        (Mode::Search, Stage::Ended(end)) if end.newer.is_none() => {
            format!("{found}. All of {range} was searched")
        }
        (Mode::Search, _) => format!("{found}. Stopped after {percent}% of {range}"),
    }
}

#[component]
pub fn Status(browser: Browser) -> impl IntoView {
    let Browser { feed, view, .. } = browser;
    let mode = Memo::new(move |_| view.read().mode());
    let text = move || {
        statement(
            mode.get(),
            &feed.stage.read(),
            &feed.progress.read(),
            feed.records.read().len() as u64,
            !view.read().get("after").is_empty(),
        )
    };
    let is_searching = Memo::new(move |_| mode.get() == Mode::Search && *feed.stage.read() == Stage::Running);
    let notes = move || {
        let Progress { unevaluable, reason, .. } = feed.progress.get();
        let hidden = if let Stage::Ended(end) = &*feed.stage.read() { end.hidden } else { 0 };
        let notes = [
            reason.map(|reason| {
                format!("The filter has no answer for {}, as when {reason}.", counted(unevaluable, "record"))
            }),
            (mode.get() == Mode::Browse && browser.cursor(false).is_some() && !view.read().reads_back() && feed.records.read().len() < PAGE)
                .then(|| "There are no more close by. Newer looks further, for records that are stamped out of order.".into()),
            (hidden > 0)
                .then(|| format!("An open transaction hides the last {}.", counted(hidden, "offset"))),
        ];
        notes.into_iter().flatten().map(|note| view! { <p class="note">{note}</p> }).collect_view()
    };
    let turn = move |id: &'static str, label: &'static str, is_older: bool| {
        view! {
            <button
                id=id
                disabled=move || browser.cursor(is_older).is_none()
                on:click=move |_| browser.turn(is_older)
            >
                {label}
            </button>
        }
    };
    let buttons = move || match mode.get() {
        _ if is_searching.get() => view! {
            <progress
                aria-label="Searched"
                value=move || {
                    feed.progress.with(|now| now.offsets_done as f64 / now.offsets_total.max(1) as f64)
                }
            ></progress>
            <button id="cancel" on:click=move |_| feed.stop()>
                "Cancel"
            </button>
        }
        .into_any(),
        Mode::Search => turn("newer", "Search on →", false).into_any(),
        Mode::Browse => view! {
            {turn("older", "← Older", true)}
            {turn("newer", "Newer →", false)}
            <button id="newest" on:click=move |_| browser.ask(&[("at", ""), ("from", ""), ("to", "")])>
                "Newest"
            </button>
        }
        .into_any(),
        Mode::Live => ().into_any(),
    };
    view! {
        <header>
            <p id="status" role="status" aria-busy=move || (*feed.stage.read() == Stage::Running).to_string()>
                {text}
            </p>
            <div class="actions">{buttons}</div>
        </header>
        {notes}
        {move || if let Stage::Failed(cause) = feed.stage.get() { Some(banner(cause)) } else { None }}
    }
}
