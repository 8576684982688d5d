//! The newest records that were rejected or late, and why.

use leptos::prelude::*;
use weir_shared::pipeline::Reject;

use super::Subject;
use crate::live::Live;

#[component]
pub fn Rejects(subject: Subject) -> impl IntoView {
    let live: Live = expect_context();
    let card = move |id: &'static str, title: &'static str, records: Memo<Vec<Reject>>| {
        view! {
            <section class="card" id=id>
                <header>
                    <h2>{title}</h2>
                    <p class="muted">
                        {move || if records.read().is_empty() { "None so far" } else { "Newest first" }}
                    </p>
                </header>
                {record_list(records.into())}
            </section>
        }
    };
    view! {
        <div class="pair">
            {card("rejects", "Rejected", subject.part(live, |board| board.rejects.clone()))}
            {card("late", "Late", subject.part(live, |board| board.late.clone()))}
        </div>
    }
}

pub fn record_list(records: Signal<Vec<Reject>>) -> impl IntoView {
    let row = |reject: Reject| {
        view! {
            <li>
                <span class="sentence">{reject.reason}</span>
                <span class="muted">
                    {format!("partition {}, offset {}", reject.partition, reject.offset)}
                </span>
                {reject
                    .sample
                    .filter(|sample| !sample.is_empty())
                    .map(|sample| view! { <code>{sample}</code> })}
            </li>
        }
    };
    view! {
        <ul class="rejects">
            <For each=move || records.get() key=|reject| (reject.partition, reject.offset) children=row />
        </ul>
    }
}
