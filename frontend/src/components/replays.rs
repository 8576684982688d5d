//! Replaying the order topic to its processor, and watching each such replay run.

use leptos::ev::SubmitEvent;
use leptos::prelude::*;
use weir_shared::replay::{Replay, Target};

use crate::api::{Commands, Notice};
use crate::format;
use crate::live::Live;
use crate::replay;

#[component]
pub fn Replays() -> impl IntoView {
    let (live, commands): (Live, Commands) = (expect_context(), expect_context());
    let replays = live.part(|board| {
        board
            .replays
            .iter()
            .filter(|replay| replay.request.target == Target::Orders {})
            .cloned()
            .collect::<Vec<_>>()
    });
    let (most, pace) = (RwSignal::new(String::new()), RwSignal::new("rate=20000".to_owned()));
    let start = move |event: SubmitEvent| {
        event.prevent_default();
        let most = match format::parse_count(&most.get()) {
            Some(most) => format!("&maxRecords={most}"),
            None if most.get().trim().is_empty() => String::new(),
            None => {
                return commands.show(Notice::Failed(
                    "Give a whole number of records, or leave it empty for all.".into(),
                ));
            }
        };
        commands.post(&format!("replays/from-beginning?{}{most}", pace.get()), None);
    };
    let row = move |first: Replay| {
        let replay = Memo::new(move |_| {
            replays.read().iter().find(|replay| replay.number == first.number).unwrap_or(&first).clone()
        });
        view! { <ReplayRow replay /> }
    };
    view! {
        <section class="card" id="replays">
            <header>
                <h2>"Replay"</h2>
            </header>
            <p class="muted">
                "Feeds the topic to the processor again. It moves nobody's offsets and changes no statistics."
            </p>
            <form on:submit=start>
                <div class="fields">
                    <label>
                        "At most"
                        <input
                            id="replay-most"
                            inputmode="numeric"
                            placeholder="All records"
                            bind:value=most
                        />
                    </label>
                    <label>
                        "Pace" <select on:change=move |event| pace.set(event_target_value(&event))>
                            <option value="rate=1000">"1,000/s"</option>
                            <option value="rate=20000" selected>
                                "20,000/s"
                            </option>
                            <option value="">"Full speed"</option>
                        </select>
                    </label>
                </div>
                <button id="start-replay" class="primary" disabled=live.locked()>
                    "Replay from the beginning"
                </button>
            </form>
            <ul class="replays">
                <For each=move || replays.get() key=|replay| replay.replay_group_id.clone() children=row />
            </ul>
        </section>
    }
}

#[component]
fn ReplayRow(replay: Memo<Replay>) -> impl IntoView {
    let (live, commands): (Live, Commands) = (expect_context(), expect_context());
    let Replay { number, replay_group_id: id, started_at, .. } = replay.get_untracked();
    let (cancel, locked) = (StoredValue::new(format!("api/replays/{id}/cancel")), live.locked());
    view! {
        <li class=move || replay.read().status.word()>
            <div>
                <a href=replay::address(number) title=id>
                    {format!("#{number}")}
                </a>
                <span class="muted">{format::clock(started_at.as_second())}</span>
                <span class="state">{move || replay::state(&replay.read())}</span>
                <Show when=move || !replay.read().status.is_over()>
                    <button
                        class="quiet"
                        disabled=locked
                        on:click=move |_| commands.post(&cancel.read_value(), None)
                    >
                        "Cancel"
                    </button>
                </Show>
            </div>
            <progress aria-label=format!("Replay {number}") value=move || replay.read().progress()></progress>
            <p class="muted">{move || replay.read().outcome()}</p>
            {move || replay::note(&replay.read()).map(|note| view! { <p class="note sentence">{note}</p> })}
        </li>
    }
}
