//! A new replay. It can be started only from a preview of the form as it stands.

use std::time::Duration;

use gloo_timers::future::sleep;
use leptos::ev::SubmitEvent;
use leptos::prelude::*;
use leptos::task::spawn_local;
use leptos_router::hooks::{use_navigate, use_query_map};
use weir_shared::Problem;
use weir_shared::access::Role;
use weir_shared::replay::{Preview, Replay, Request, Target};

use crate::api;
use crate::components::Locked;
use crate::console::Address;
use crate::live::Live;
use crate::replay::{Draft, Fields, PreviewCard};

/// The range and its readers may have changed by then.
const PREVIEW_HOLDS_FOR: Duration = Duration::from_secs(300);

#[derive(Clone, PartialEq)]
enum Stage {
    Editing,
    Looking,
    Refused(Problem),
    Previewed(Box<(Request, Preview)>),
}

#[component]
pub fn NewReplay() -> impl IntoView {
    let draft = RwSignal::new(Draft::from_link(&Address::current().parameters.read_untracked()));
    // Each stage is of one draft, so an edit takes the preview away, and an answer that comes late shows nothing.
    let reached = RwSignal::new((Draft::default(), Stage::Editing));
    let stage = Memo::new(move |_| {
        reached.with(|(of, stage)| if *of == *draft.read() { stage.clone() } else { Stage::Editing })
    });
    if let Some(name) = use_query_map().read_untracked().get("after") {
        spawn_local(async move {
            match api::get::<Replay>(&format!("api/replays/{}", api::escape(&name))).await {
                Ok(earlier) => _ = draft.try_set(Draft::after(&earlier)),
                Err(cause) => {
                    _ = reached.try_set((Draft::default(), Stage::Refused(api::problem(None, cause))))
                }
            }
        });
    }
    let look = move |event: SubmitEvent| {
        event.prevent_default();
        let of = draft.get();
        reached.set((of.clone(), Stage::Looking));
        spawn_local(async move {
            let previewed = async {
                let request = of.request()?;
                api::post("api/replays/preview", &request)
                    .await
                    .map(|preview| Stage::Previewed((request, preview).into()))
            };
            let stage = previewed.await.unwrap_or_else(Stage::Refused);
            let replace = |old: &Stage, new: Stage| {
                reached.try_maybe_update(|(draft, stage)| {
                    let is_current = *draft == of && stage == old;
                    if is_current {
                        *stage = new;
                    }
                    (is_current, ())
                })
            };
            replace(&Stage::Looking, stage.clone());
            sleep(PREVIEW_HOLDS_FOR).await;
            replace(&stage, Stage::Editing);
        });
    };
    let problem =
        Signal::derive(move || if let Stage::Refused(problem) = stage.get() { Some(problem) } else { None });
    let outcome = move || {
        match stage.get() {
        Stage::Editing => view! {
            <p class="empty">
                "See how many records it covers, how long it takes and who will read them, before anything is sent."
            </p>
        }.into_any(),
        Stage::Looking => view! {
            <p class="empty" aria-busy="true">
                "Reading the range…"
            </p>
        }.into_any(),
        Stage::Refused(problem) => refusal(&problem).into_any(),
        Stage::Previewed(previewed) => {
            let (request, preview) = *previewed;
            view! {
                <PreviewCard preview=preview.clone() />
                <Launch request preview />
            }.into_any()
        }
    }
    };
    view! {
        <form class="page form" on:submit=look>
            <div class="heading">
                <h2>"New replay"</h2>
            </div>
            <Locked needs=Role::Operator />
            <div class="halves">
                <div class="stack">
                    <Fields draft problem />
                </div>
                <section class="card preview">
                    <header>
                        <h2>"Preview"</h2>
                        <div class="actions">
                            <button
                                id="preview"
                                class:primary=move || !matches!(*stage.read(), Stage::Previewed(_))
                                disabled=move || *stage.read() == Stage::Looking
                            >
                                "Preview"
                            </button>
                        </div>
                    </header>
                    {outcome}
                </section>
            </div>
        </form>
    }
}

fn refusal(problem: &Problem) -> impl IntoView + use<> {
    let detail = problem.detail.replace("set allowSourceTopic", "tick the box that allows it");
    view! {
        <p class="banner bad" role="alert">
            {detail}
        </p>
    }
}

#[component]
fn Launch(mut request: Request, preview: Preview) -> impl IntoView {
    let (live, navigate): (Live, _) = (expect_context(), use_navigate());
    // Dead letters that have come since may name topics that the person has not been shown.
    if let Target::Redrive { topics, .. } = &mut request.target {
        *topics = Some(preview.destinations.iter().map(|destination| destination.topic.clone()).collect());
    }
    let (locked, again, waiting, problem) =
        (live.locked(), RwSignal::new(false), RwSignal::new(false), RwSignal::new(None));
    let (key, is_repeat) = (api::new_key(), preview.repeats.is_some());
    let start = move |_| {
        let (request, key, navigate) =
            (Request { allow_duplicates: again.get(), ..request.clone() }, key.clone(), navigate.clone());
        waiting.set(true);
        spawn_local(async move {
            match api::launch(&request, &key).await {
                Ok(replay) => navigate(&format!("/replays/{}", replay.number), Default::default()),
                Err(refusal) => _ = problem.try_set(Some(refusal)),
            }
            waiting.try_set(false);
        });
    };
    let repeat = preview.repeats.map(|cause| {
        let cause = cause.replace("set allowDuplicates", "tick the box below");
        view! {
            <p class="banner bad" id="repeats">
                <span>{cause}</span>
            </p>
            <label class="check">
                <input type="checkbox" name="allowDuplicates" bind:checked=again />
                "Send them a second time"
            </label>
        }
    });
    view! {
        {repeat}
        {move || problem.read().as_ref().map(refusal)}
        <button
            id="launch"
            type="button"
            class="primary"
            disabled=move || locked.get() || waiting.get() || is_repeat && !again.get()
            on:click=start
        >
            "Start the replay"
        </button>
    }
}
