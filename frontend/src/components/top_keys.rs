//! The largest keys: of the latest five windows as they are pushed, or of the range that is zoomed to.

use leptos::prelude::*;
use weir_shared::pipeline::{self, KeyTotals};

use super::subject::{Subject, key_text, size};
use crate::chart::Viewport;
use crate::live::Live;
use crate::{api, format};

#[component]
pub fn TopKeys(subject: Subject, viewport: Viewport) -> impl IntoView {
    let live: Live = expect_context();
    let pushed = subject.part(live, |board| board.top.clone());
    // Ranking a long range takes the server a while, so it is asked again only when the range has changed.
    let zoomed_to = Memo::new(move |_| {
        // Ranking more than the windows that can be drawn one by one would take the server seconds.
        let frame = viewport.zoom.get().filter(|frame| frame.step == subject.step)?;
        live.revised.track();
        Some((frame, viewport.windows.read_untracked().iter().map(|window| window.count).sum::<u64>()))
    });
    let asked = LocalResource::new(move || {
        let path = zoomed_to.get().map(|(frame, _)| subject.path("top", frame.last(), frame.slots));
        async move { Some(api::get::<pipeline::TopKeys>(&path?).await.map(|top| top.keys)) }
    });
    let answer = Memo::new(move |_| {
        asked.get().flatten().filter(|_| zoomed_to.read().is_some()).unwrap_or_else(|| Ok(pushed.get()))
    });
    let keys = Memo::new(move |_| answer.get().unwrap_or_default());
    let span = move || {
        let span = |top: &KeyTotals| viewport.stretch(top.from.as_second(), top.to.as_second());
        keys.read().first().map(span)
    };
    let nothing = move || match answer.get() {
        Ok(keys) => keys.is_empty().then(|| "Nothing to rank yet".to_owned()),
        Err(cause) => Some(cause),
    };

    // Rows are kept by rank and only their text changes, so the keyboard's focus survives each update.
    let row = move |rank: usize| {
        let text = move |show: fn(&KeyTotals, Subject) -> String| {
            move || keys.read().get(rank).map(|top| show(top, subject))
        };
        let key = text(|top, _| key_text(&top.key));
        let width = move || {
            let height = |rank: usize| {
                keys.read().get(rank).and_then(|top| size(top).parse::<f64>().ok()).unwrap_or(0.0)
            };
            format!("{:.1}%", if height(0) > 0.0 { 100.0 * height(rank).max(0.0) / height(0) } else { 0.0 })
        };
        view! {
            <li>
                <button title="Look up" on:click=move |_| subject.key.set(key().unwrap_or_default())>
                    <span class="share" style:width=width></span>
                    <span class="key">{key}</span>
                    <span class="muted">{text(|top, subject| subject.records(top.count))}</span>
                    <span class="amount">{text(|top, _| format::grouped(size(top)))}</span>
                </button>
            </li>
        }
    };
    view! {
        <section class="card" id="top-keys">
            <header>
                <h2>{format!("Top {}", subject.words.read_value().keys.to_lowercase())}</h2>
                <p class="muted">{span}</p>
            </header>
            <ol class="ranking">
                <For each=move || 0..keys.read().len() key=|rank| *rank children=row />
            </ol>
            {move || nothing().map(|text| view! { <p class="empty">{text}</p> })}
        </section>
    }
}
