//! One replay: how it stands, and the controls to steer it.

use std::num::NonZeroU32;

use leptos::ev::SubmitEvent;
use leptos::prelude::*;
use leptos_router::hooks::{use_navigate, use_params_map};
use weir_shared::replay::{
    Change, PartitionRange, READ_COMMITTED, Replay, ReplayState, Retry, Target, Timestamps,
};

use crate::api::{Commands, Notice};
use crate::chart::RateChart;
use crate::format;
use crate::live::Live;
use crate::replay::{self, CredentialFields, DifferenceTable, Draft, FailureTable, Followed, RepairButton};

#[component]
pub fn ReplayPage() -> impl IntoView {
    let parameters = use_params_map();
    move || {
        let followed = Followed::new(parameters.read().get("id").unwrap_or_default());
        let is_known = Memo::new(move |_| followed.replay.read().is_some());
        move || match is_known.get().then(|| followed.replay.get_untracked()).flatten() {
            Some(first) => view! { <Job followed first /> }.into_any(),
            None => {
                let cause = followed.detail.get().and_then(Result::err);
                cause
                    .map(|cause| {
                        view! {
                            <section class="card blank">
                                <h2 class="sentence">{cause}</h2>
                                <a href="ui/replays">"All replays"</a>
                            </section>
                        }
                    })
                    .into_any()
            }
        }
    }
}

#[component]
fn Job(followed: Followed, first: Replay) -> impl IntoView {
    let (title, is_audit) = (format!("#{} {}", first.number, replay::route(&first)), first.audit.is_some());
    let replay = Memo::new(move |_| followed.replay.get().unwrap_or_else(|| first.clone()));
    let note = Memo::new(move |_| match &*replay.read() {
        Replay { last_error: Some(error), .. } => Some(("banner bad", "Failed", error.clone())),
        Replay { waiting_for: Some(cause), .. } => Some(("banner", "Waiting", cause.clone())),
        Replay { status: ReplayState::Queued, .. } => {
            Some(("banner", "Queued", "It starts when another replay has ended or is paused.".into()))
        }
        _ => None,
    });
    let credentials = RwSignal::new(Draft::default());
    let can_sign_in = Memo::new(move |_| {
        replay.read().status == ReplayState::Failed
            && matches!(replay.read().request.target, Target::Http { .. })
    });
    let has_findings =
        move || replay.read().audit.is_some_and(|audit| audit.differences + audit.unverifiable_windows > 0);
    view! {
        <div class=move || format!("page {}", replay.read().status.word())>
            <div class="heading">
                <h2>{title}</h2>
                <span id="state" class="pill state" role="status">
                    {move || replay::state(&replay.read())}
                </span>
                <Actions followed replay credentials />
            </div>
            {move || {
                note.get()
                    .map(|(class, word, text)| {
                        view! {
                            <p class=class>
                                <strong>{word}</strong>
                                <span>{text}</span>
                            </p>
                        }
                    })
            }}
            <section class="card standing">
                <progress aria-label="Progress" value=move || replay.read().progress()></progress>
                <dl class="tiles">{move || tiles(&replay.read())}</dl>
            </section>
            <FailureTable followed />
            <Show when=move || can_sign_in.get()>
                <details class="card">
                    <summary>"Retry with other credentials"</summary>
                    <CredentialFields draft=credentials problem=Signal::stored(None) />
                </details>
            </Show>
            <Show when=has_findings>
                <section class="card">
                    <header>
                        <h2>"Differences"</h2>
                    </header>
                    <DifferenceTable followed />
                </section>
            </Show>
            <div class="halves">
                <section class="card rate-chart">
                    <header>
                        <h2>{if is_audit { "Records read a second" } else { "Records a second" }}</h2>
                        <RateForm replay />
                    </header>
                    <RateChart
                        history=followed.part(|detail| detail.history.clone())
                        empty="Nothing has been sent"
                    />
                </section>
                <section class="card">
                    <header>
                        <h2>"Definition"</h2>
                    </header>
                    <Facts replay />
                </section>
            </div>
            <Partitions partitions=followed.part(|detail| detail.partitions.clone()) />
        </div>
    }
}

#[component]
fn Actions(followed: Followed, replay: Memo<Replay>, credentials: RwSignal<Draft>) -> impl IntoView {
    let (live, commands, navigate): (Live, Commands, _) =
        (expect_context(), expect_context(), use_navigate());
    let (locked, number, is_audit) =
        (live.locked(), replay.read_untracked().number, replay.read_untracked().audit.is_some());
    let path = move |order: &str| format!("api/replays/{number}/{order}");
    let button = move |order: &'static str, text: &'static str| {
        view! {
            <button id=order disabled=locked on:click=move |_| commands.post(&path(order), None)>
                {text}
            </button>
        }
        .into_any()
    };
    let retry = move |_| match credentials.read().auth() {
        Ok(auth) => commands.post_json(&path("retry"), Retry { auth, allow_duplicates: false }),
        Err(problem) => commands.show(Notice::Failed(problem.detail)),
    };
    let state = Memo::new(move |_| (replay.read().status, replay.read().is_settled()));
    let buttons = move || match state.get() {
        (ReplayState::Queued | ReplayState::Running, _) => {
            vec![button("pause", "Pause"), button("cancel", "Cancel")]
        }
        (ReplayState::Paused, _) => vec![button("resume", "Resume"), button("cancel", "Cancel")],
        (_, false) => Vec::new(),
        _ if is_audit => Vec::new(),
        (state, true) => {
            let retry = view! {
                <button id="retry" class="primary" disabled=locked on:click=retry>
                    "Retry"
                </button>
            };
            let rest = view! {
                <a id="continue" class="button" href=format!("ui/replays/new?after={number}")>
                    "Continue from this replay"
                </a>
            };
            (state == ReplayState::Failed)
                .then(|| retry.into_any())
                .into_iter()
                .chain([rest.into_any()])
                .collect()
        }
    };
    let launched = Callback::new(move |number| navigate(&format!("/replays/{number}"), Default::default()));
    view! { <div class="actions">{buttons} <RepairButton replay=followed.replay launched /></div> }
}

fn tiles(replay: &Replay) -> impl IntoView + use<> {
    let count = |name, count: u64| (name, format::grouped(count), false);
    let trouble = |name, count: u64| (count > 0).then(|| (name, format::grouped(count), true));
    let mut tiles = match (&replay.request.target, replay.audit) {
        (_, Some(audit)) => vec![
            count("Records read", replay.processed_records),
            count("Windows", audit.windows),
            ("Differences", format::grouped(audit.differences), audit.differences > audit.repaired),
            count("Repaired", audit.repaired),
            count("Unverifiable", audit.unverifiable_windows),
        ],
        (Target::Orders {}, _) => {
            vec![count("Read", replay.processed_records), count("Recovered", replay.recorded_orders)]
        }
        (Target::Count {}, _) => {
            vec![count("Counted", replay.processed_records), count("Read", replay.scanned_records)]
        }
        _ => vec![count("Sent", replay.processed_records), count("Read", replay.scanned_records)],
    };
    let troubles = [
        ("Refused", replay.refused_records),
        ("Unevaluable", replay.unevaluable_records),
        ("Not orders", replay.unreadable_records),
    ];
    tiles.extend(troubles.into_iter().filter_map(|(name, count)| trouble(name, count)));
    let or_dash = |text: Option<String>| text.unwrap_or_else(|| "–".into());
    match replay.finished_at {
        Some(end) => {
            tiles.push(("Took", format::roughly(end.duration_since(replay.started_at).as_secs_f64()), false))
        }
        None => tiles.extend([
            (
                "A second",
                or_dash(
                    replay
                        .records_per_second
                        .map(|speed| format::grouped(if speed < 10.0 { speed } else { speed.round() })),
                ),
                false,
            ),
            ("Time left", or_dash(replay.seconds_left.map(|left| format::roughly(left as f64))), false),
        ]),
    }
    tiles
        .into_iter()
        .map(|(name, value, alarming)| {
            view! {
                <div class:alarming=alarming>
                    <dt>{name}</dt>
                    <dd>{value}</dd>
                </div>
            }
        })
        .collect_view()
}

#[component]
fn RateForm(replay: Memo<Replay>) -> impl IntoView {
    let (live, commands): (Live, Commands) = (expect_context(), expect_context());
    let (locked, typed) = (live.locked(), RwSignal::new(String::new()));
    let set = move |rate| {
        commands.patch(
            &format!("api/replays/{}", replay.read().number),
            Change { rate: Some(rate), yield_to: None },
        );
        typed.set(String::new());
    };
    let submit = move |event: SubmitEvent| {
        event.prevent_default();
        match format::parse_count(&typed.get()).and_then(|rate| NonZeroU32::try_from(rate).ok()) {
            None => commands
                .show(Notice::Failed("The rate is a whole number of records a second, such as 250.".into())),
            rate => set(rate),
        }
    };
    view! {
        <Show when=move || !replay.read().status.is_over()>
            <form class="inline" on:submit=submit>
                <input
                    id="rate"
                    aria-label="New rate"
                    inputmode="numeric"
                    placeholder=move || replay.read().rate.map_or("No limit".into(), format::grouped)
                    bind:value=typed
                />
                <button disabled=locked>"Set rate"</button>
                <button
                    type="button"
                    disabled=move || locked.get() || replay.read().rate.is_none()
                    on:click=move |_| set(None)
                >
                    "No limit"
                </button>
            </form>
        </Show>
    }
}

#[component]
fn Facts(replay: Memo<Replay>) -> impl IntoView {
    let facts = Memo::new(move |_| {
        let Replay {
            request, rate, yield_to, destinations, partitioning, started_at, replay_group_id, ..
        } = replay.get();
        let copies = match request.target {
            Target::Topic { timestamps, provenance, .. } | Target::Redrive { timestamps, provenance, .. } => {
                Some((timestamps, provenance))
            }
            _ => None,
        };
        let facts = [
            ("From", Some(request.from.map_or("The beginning".into(), |from| from.to_string()))),
            ("Up to", Some(request.to.map_or("The end at launch".into(), |to| to.to_string()))),
            ("Filter", request.filter),
            ("At most", request.max_records.map(|most| format::counted(most.get(), "record"))),
            (
                "Rate",
                Some(rate.map_or("No limit".into(), |rate| format!("{} a second", format::grouped(rate)))),
            ),
            (
                "Yields to",
                yield_to.map(|to| format!("{}, at a lag of {}", to.group, format::grouped(to.max_lag))),
            ),
            (
                "Writes to",
                partitioning
                    .map(|partitioning| format!("{}; {}", destinations.join(", "), partitioning.words())),
            ),
            (
                "Timestamps",
                copies.map(|(timestamps, _)| {
                    if timestamps == Timestamps::Keep { "Kept" } else { "Renewed" }.into()
                }),
            ),
            (
                "Headers",
                copies
                    .filter(|(_, provenance)| *provenance)
                    .map(|_| "Source position and replay added".into()),
            ),
            ("Delivery", copies.map(|_| READ_COMMITTED.into())),
            ("Started", Some(format!("{} UTC", format::moment(started_at.as_second())))),
            ("Id", Some(replay_group_id)),
        ];
        facts.into_iter().filter_map(|(name, value)| Some((name, value?))).collect::<Vec<_>>()
    });
    view! {
        <dl class="facts">
            {move || {
                facts
                    .get()
                    .into_iter()
                    .map(|(name, value)| {
                        view! {
                            <dt>{name}</dt>
                            <dd>{value}</dd>
                        }
                    })
                    .collect_view()
            }}
        </dl>
    }
}

#[component]
fn Partitions(partitions: Memo<Vec<PartitionRange>>) -> impl IntoView {
    let lane = |PartitionRange { partition, start, next, end }| {
        let done = if end > start { (next - start) as f64 / (end - start) as f64 } else { 1.0 };
        view! {
            <li title=format!("From offset {start}")>
                <div>
                    <strong>{partition}</strong>
                    <span class="muted">
                        {format!("{} of {}", format::grouped(next), format::grouped(end))}
                    </span>
                </div>
                <progress aria-label=format!("Partition {partition}") value=done></progress>
            </li>
        }
    };
    view! {
        <section class="card">
            <header>
                <h2>"Partitions"</h2>
                <span class="muted">"Offset reached, of the end"</span>
            </header>
            <ul class="lanes">{move || partitions.get().into_iter().map(lane).collect_view()}</ul>
        </section>
    }
}
