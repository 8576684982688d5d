//! The newest records that were not counted, and why.

use leptos::prelude::*;
use weir_shared::pipeline::Reject;

use super::Subject;
use crate::live::Live;

#[component]
pub fn Rejects(subject: Subject) -> impl IntoView {
    let rejects = subject.part(expect_context::<Live>(), |board| board.rejects.clone());
    let row = |reject: Reject| {
        view! {
            <li>
                <span>{reject.reason}</span>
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
        <section class="card" id="rejects">
            <header>
                <h2>"Not counted"</h2>
                <p class="muted">
                    {move || {
                        if rejects.read().is_empty() {
                            "Every record so far was counted"
                        } else {
                            "Newest first"
                        }
                    }}
                </p>
            </header>
            <ul class="rejects">
                <For each=move || rejects.get() key=|reject| (reject.partition, reject.offset) children=row />
            </ul>
        </section>
    }
}
