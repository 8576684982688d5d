//! One key at one moment: its window, and the five windows up to it.

use futures_util::future::try_join;
use leptos::prelude::*;
use weir_shared::pipeline::KeyTotals;

use super::subject::Subject;
use crate::chart::Viewport;
use crate::live::Live;
use crate::{api, format};

#[component]
pub fn KeyLookup(subject: Subject, viewport: Viewport) -> impl IntoView {
    let live: Live = expect_context();
    let (words, picked) = (subject.words.get_value(), viewport.picked);
    let answer = LocalResource::new(move || {
        live.revised.track();
        let key = subject.key.get();
        let at = picked.get().or(viewport.newest.get()).unwrap_or_else(format::now);
        let question = format!("keys/{}", api::escape(key.trim()));
        let (one, five) = (subject.path(&question, at, 1), subject.path(&question, at, 5));
        async move {
            if key.trim().is_empty() {
                return None;
            }
            Some(try_join(api::get::<KeyTotals>(&one), api::get::<KeyTotals>(&five)).await)
        }
    });
    let figure = move |totals: KeyTotals| {
        let (from, to) = (totals.from.as_second(), totals.to.as_second());
        let single = totals.measures.len() == 1;
        let measure = |(name, value): (String, String)| {
            view! { <span class="amount">{(!single).then(|| format!("{name} "))} {format::grouped(value)}</span> }
        };
        view! {
            <div>
                <span class="muted">
                    {format!("{} · {}", format::duration(to - from), viewport.stretch(from, to))}
                </span>
                <strong>{subject.records(totals.count)}</strong>
                {totals.measures.into_iter().map(measure).collect_view()}
            </div>
        }
    };
    let hint = format!(
        "Type a {}, or pick one from the ranking. Click a bar to look at that {}.",
        words.key.to_lowercase(),
        words.window
    );
    let result = move || match answer.get().flatten() {
        None => view! { <p class="empty">{hint.clone()}</p> }.into_any(),
        Some(Err(cause)) => view! { <p class="empty failed">{cause}</p> }.into_any(),
        Some(Ok((one, five))) => view! { <div class="figures">{figure(one)} {figure(five)}</div> }.into_any(),
    };
    let pick = move |event| {
        // Half-way through an edit the value is empty. Writing that back would clear the whole field.
        if let Ok(typed) = format!("{}Z", event_target_value(&event)).parse::<jiff::Timestamp>() {
            picked.set(Some(typed.as_second() - viewport.offset.get()));
        }
    };
    let moment = move || {
        picked
            .get()
            .map(|at| format::moment(at + viewport.offset.get()).replace(' ', "T"))
            .unwrap_or_default()
    };
    view! {
        <section class="card" id="lookup">
            <header>
                <h2>{format!("{} look-up", words.key)}</h2>
                <Show when=move || picked.get().is_some() fallback=|| view! { <p class="muted">"Latest"</p> }>
                    <button class="quiet" on:click=move |_| picked.set(None)>
                        "Back to latest"
                    </button>
                </Show>
            </header>
            <div class="fields">
                <label>
                    {words.key.clone()} <input id="lookup-key" autocomplete="off" bind:value=subject.key />
                </label>
                <label class="wide">
                    "Moment"
                    <input type="datetime-local" step=subject.step.min(60) prop:value=moment on:change=pick />
                </label>
            </div>
            {result}
        </section>
    }
}
