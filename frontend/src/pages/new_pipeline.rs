//! A new pipeline, with a preview that follows the form.

use std::time::Duration;

use gloo_timers::future::sleep;
use leptos::ev::SubmitEvent;
use leptos::prelude::*;
use leptos::task::spawn_local;
use leptos_router::hooks::{use_navigate, use_query_map};
use weir_shared::Problem;
use weir_shared::access::Role;
use weir_shared::pipeline::{Definition, PipelinePreview, PipelineStatus};

use crate::api;
use crate::components::Locked;
use crate::live::Live;
use crate::pipeline::{Draft, Fields, PreviewCard};

/// A pause in typing.
const PREVIEW_AFTER: Duration = Duration::from_millis(400);

type Previewed = Result<(Definition, PipelinePreview), Problem>;

#[component]
pub fn NewPipeline() -> impl IntoView {
    let (live, navigate): (Live, _) = (expect_context(), use_navigate());
    let like = use_query_map().read_untracked().get("like");
    let first = live.part(move |board| {
        Some(Draft::like(&board.pipelines.get(like.as_ref()?)?.status.as_ref()?.definition))
    });
    let draft = RwSignal::new(first.get_untracked().unwrap_or_default());
    let (previewed, refusal, saving) =
        (RwSignal::new(None::<Previewed>), RwSignal::new(None::<Problem>), RwSignal::new(false));
    Effect::new(move || {
        let of = draft.get();
        refusal.set(None);
        spawn_local(async move {
            let is_current = || draft.try_with_untracked(|draft| *draft == of) == Some(true);
            sleep(PREVIEW_AFTER).await;
            if !is_current() {
                return;
            }
            let ask = async {
                let definition = of.definition()?;
                api::post("api/pipeline-preview", &definition).await.map(|preview| (definition, preview))
            };
            let answer = if of.topic.trim().is_empty() { None } else { Some(ask.await) };
            if is_current() {
                previewed.set(answer);
            }
        });
    });
    // They stay on offer while some other field has a mistake in it.
    let sampled = Memo::new(move |before: Option<&Vec<_>>| match &*previewed.read() {
        Some(Ok((_, preview))) => preview.fields.clone(),
        Some(Err(problem)) if problem.field.as_deref() != Some("topic") => {
            before.cloned().unwrap_or_default()
        }
        _ => Vec::new(),
    });
    let problem =
        Signal::derive(move || refusal.get().or_else(|| previewed.read().as_ref()?.as_ref().err().cloned()));
    let save = move |event: SubmitEvent| {
        event.prevent_default();
        let (definition, navigate) = (draft.read().definition(), navigate.clone());
        saving.set(true);
        spawn_local(async move {
            match async { api::post::<PipelineStatus>("api/pipelines", &definition?).await }.await {
                Ok(status) => navigate(&format!("/pipelines/{}", status.name), Default::default()),
                Err(problem) => _ = refusal.try_set(Some(problem)),
            }
            saving.try_set(false);
        });
    };
    let outcome = move || {
        match previewed.get() {
        None => view! { <p class="empty">"Choose a topic to see its fields, and the chart that its newest records make."</p> }.into_any(),
        Some(Ok((definition, preview))) => view! { <PreviewCard definition preview /> }.into_any(),
        Some(Err(_)) => ().into_any(),
    }
    };
    let locked = live.locked();
    view! {
        <form class="page form" on:submit=save>
            // Enter in a field must not make the pipeline, and would press the form's first button.
            <button hidden disabled></button>
            <div class="heading">
                <h2>"New pipeline"</h2>
            </div>
            <Locked needs=Role::Operator />
            <div class="halves">
                <div class="stack">
                    <Fields draft problem sampled />
                </div>
                <section class="card preview">
                    <header>
                        <h2>"Preview"</h2>
                        <div class="actions">
                            <button
                                id="create"
                                class="primary"
                                disabled=move || {
                                    locked.get() || saving.get() || !matches!(*previewed.read(), Some(Ok(_)))
                                }
                            >
                                "Create the pipeline"
                            </button>
                        </div>
                    </header>
                    {move || {
                        problem
                            .get()
                            .map(|problem| {
                                view! {
                                    <p class="banner bad" role="alert">
                                        {problem.detail}
                                    </p>
                                }
                            })
                    }}
                    {outcome}
                </section>
            </div>
        </form>
    }
}
