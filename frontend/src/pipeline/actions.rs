//! A pipeline's buttons: export, pause, edit and delete.

use leptos::prelude::*;
use weir_shared::access::Role;
use weir_shared::pipeline::{PipelineState, PipelineStatus};

use crate::api::Commands;
use crate::chart::Viewport;
use crate::components::{Menu, Subject};
use crate::format;
use crate::live::Live;

#[component]
pub fn Actions(
    subject: Subject,
    viewport: Viewport,
    status: Memo<Option<PipelineStatus>>,
    has_key: bool,
) -> impl IntoView {
    let (live, commands): (Live, Commands) = (expect_context(), expect_context());
    let (locked, may_delete, name) = (live.locked(), live.offers(Role::Admin), subject.pipeline);
    let path = move |rest: &str| format!("api/pipelines/{}{rest}", name.read_value());
    let is =
        move |test: fn(&PipelineStatus) -> bool| Memo::new(move |_| status.read().as_ref().is_some_and(test));
    let (is_paused, is_configured) =
        (is(|status| status.state == PipelineState::Paused), is(|status| status.configured));

    let in_view = RwSignal::new(true);
    let export = move |what: &'static str, format: &'static str, text: &'static str| {
        let address = move || {
            // Half a window early, since a day may begin an hour off its slot.
            let frame = viewport.frame.get();
            let range = format!(
                "&from={}&to={}",
                format::rfc3339(frame.first - viewport.window / 2),
                format::rfc3339(frame.last() + frame.step - viewport.window / 2)
            );
            path(&format!("/{what}?format={format}{}", if in_view.get() { &range } else { "" }))
        };
        view! {
            <a href=address download=format!("{}-{what}.{format}", name.read_value())>
                {text}
            </a>
        }
    };
    let (typed, drops) = (RwSignal::new(String::new()), RwSignal::new(false));
    let delete = move |_| commands.delete(&path(if drops.get() { "?tables=drop" } else { "" }));
    view! {
        <div class="actions">
            <Menu id="export" label="Export">
                {export("windows", "csv", "Totals as CSV")}
                {export("windows", "jsonl", "Totals as JSON Lines")}
                {has_key
                    .then(|| [
                        export("rows", "csv", "Rows by key as CSV"),
                        export("rows", "jsonl", "Rows by key as JSON Lines"),
                    ])}
                <label class="check">
                    <input type="checkbox" bind:checked=in_view />
                    "Only the range in view"
                </label>
            </Menu>
            <button
                id="pause-pipeline"
                disabled=locked
                on:click=move |_| {
                    commands.post(&path(if is_paused.get() { "/resume" } else { "/pause" }), None)
                }
            >
                {move || if is_paused.get() { "Resume" } else { "Pause" }}
            </button>
            <a
                class="button"
                id="edit"
                href=format!("ui/new-pipeline?like={}", name.read_value())
                title="A definition is fixed. This makes another pipeline, and leaves these results as they are."
            >
                "Edit a copy"
            </a>
            <Show when=move || may_delete.get() && !is_configured.get()>
                <Menu id="delete" label="Delete">
                    <label class="check">
                        <input type="checkbox" bind:checked=drops />
                        "Drop its tables too, for good"
                    </label>
                    <div class="fields">
                        <label>
                            {format!("Type {} to confirm", name.read_value())}
                            <input type="text" autocomplete="off" bind:value=typed />
                        </label>
                    </div>
                    <button
                        class="danger"
                        disabled=move || locked.get() || typed.read().trim() != *name.read_value()
                        on:click=delete
                    >
                        "Delete the pipeline"
                    </button>
                </Menu>
            </Show>
        </div>
    }
}
