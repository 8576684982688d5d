//! Auditing the range that a pipeline's charts show, and repairing what differs.

use leptos::prelude::*;
use leptos::task::spawn_local;
use weir_shared::replay::{Bound, Moment, Replay, ReplayState, Request, Target};

use super::{DifferenceTable, Followed};
use crate::api::{self, Commands, Notice};
use crate::chart::Viewport;
use crate::components::Subject;
use crate::format;
use crate::live::Live;

/// A button that launches a job, and is of no use until the server has answered.
#[component]
fn LaunchButton(
    request: Callback<(), Request>,
    launched: Callback<u64>,
    children: Children,
) -> impl IntoView {
    let (live, commands): (Live, Commands) = (expect_context(), expect_context());
    let (locked, waiting) = (live.locked(), RwSignal::new(false));
    let launch = move |_| {
        let request = request.run(());
        waiting.set(true);
        spawn_local(async move {
            let answer = api::launch(&request, &api::new_key()).await;
            waiting.try_set(false);
            match answer {
                Ok(replay) => _ = launched.try_run(replay.number),
                Err(problem) => commands.show(Notice::Failed(problem.detail)),
            }
        });
    };
    view! {
        <button disabled=move || locked.get() || waiting.get() on:click=launch>
            {children()}
        </button>
    }
}

/// `audit` gets the job's number.
#[component]
pub fn AuditButton(subject: Subject, viewport: Viewport, audit: RwSignal<Option<u64>>) -> impl IntoView {
    let request = Callback::new(move |()| {
        let (frame, bound) =
            (viewport.frame.get(), |second| Some(Bound::Time(Moment::Text(format::rfc3339(second)))));
        let target = Target::Audit { pipeline: subject.pipeline.get_value(), repair: false };
        Request { from: bound(frame.first), to: bound(frame.last() + frame.step), ..Request::to(target) }
    });
    view! {
        <LaunchButton
            request
            launched=Callback::new(move |number| audit.set(Some(number)))
            attr:id="audit"
            attr:title="Recompute the windows in view from the topic. Drag across a chart to choose them."
        >
            "Audit"
        </LaunchButton>
    }
}

/// It is there once an audit has found something to repair.
#[component]
pub fn RepairButton(replay: Memo<Option<Replay>>, launched: Callback<u64>) -> impl IntoView {
    let repair = Memo::new(move |_| {
        let Replay {
            status: ReplayState::Completed,
            audit: Some(audit),
            audited: Some(audited),
            mut request,
            ..
        } = replay.get()?
        else {
            return None;
        };
        let Target::Audit { repair, .. } = &mut request.target else { return None };
        *repair = true;
        // The very windows that were listed, which `2h ago` would no longer be.
        [request.from, request.to] =
            [audited.from, audited.to].map(|time| Some(Bound::Time(Moment::Text(time.to_string()))));
        (audit.differences > audit.repaired).then_some((request, audit.differences))
    });
    move || {
        repair.get().map(|(request, rows)| {
            view! {
                <LaunchButton
                    request=Callback::new(move |()| request.clone())
                    launched
                    attr:id="repair"
                    attr:class="primary"
                >
                    {format!("Repair {}", format::counted(rows, "row"))}
                </LaunchButton>
            }
        })
    }
}

#[component]
pub fn AuditCard(audit: RwSignal<Option<u64>>) -> impl IntoView {
    // Not the card's own, which goes with the job that it shows.
    let launched = Callback::new(move |number| audit.set(Some(number)));
    let card = move |number: u64| {
        let followed = Followed::new(number.to_string());
        let shown = move |pick: fn(&Replay) -> String| move || followed.replay.read().as_ref().map(pick);
        let is_over = move || followed.replay.read().as_ref().is_some_and(|replay| replay.status.is_over());
        view! {
            <section
                id="audit-result"
                class=move || {
                    format!(
                        "card {}",
                        followed.replay.read().as_ref().map_or("queued", |replay| replay.status.word()),
                    )
                }
            >
                <header>
                    <h2>{shown(verdict)}</h2>
                    <span class="muted">{shown(Replay::outcome)}</span>
                    <div class="actions">
                        <a href=super::address(number)>"Details"</a>
                        <RepairButton replay=followed.replay launched />
                        <button on:click=move |_| audit.set(None)>"Close"</button>
                    </div>
                </header>
                <Show when=move || !is_over()>
                    <progress
                        aria-label="Audit"
                        value=move || followed.replay.read().as_ref().map(Replay::progress)
                    ></progress>
                </Show>
                {move || {
                    followed
                        .replay
                        .read()
                        .as_ref()
                        .and_then(super::note)
                        .map(|note| view! { <p class="note sentence">{note}</p> })
                }}
                <DifferenceTable followed />
            </section>
        }
    };
    move || audit.get().map(card)
}

fn verdict(replay: &Replay) -> String {
    let audit = replay.audit.unwrap_or_default();
    match replay.status {
        ReplayState::Completed if audit.repaired > 0 => {
            format!("Repaired {}", format::counted(audit.repaired, "row"))
        }
        ReplayState::Completed if audit.differences > 0 => "The tables differ from the topic".into(),
        ReplayState::Completed if audit.windows == 0 => "There are no closed windows in this range".into(),
        ReplayState::Completed if audit.unverifiable_windows > 0 => {
            "Some windows cannot be verified; the others match".into()
        }
        ReplayState::Completed => "The tables match the topic".into(),
        ReplayState::Running => "Recomputing from the topic".into(),
        _ => super::state(replay),
    }
}
