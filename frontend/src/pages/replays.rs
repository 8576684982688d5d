//! Every replay, newest first.

use leptos::prelude::*;
use leptos::task::spawn_local;
use weir_shared::live::REPLAYS_KEPT;
use weir_shared::replay::Replay;

use crate::api::{self, Commands, Notice};
use crate::live::Live;
use crate::{format, replay};

#[component]
pub fn ReplayList() -> impl IntoView {
    let (live, commands): (Live, Commands) = (expect_context(), expect_context());
    // The board has only the newest. Once older ones are on show, those that drop off it are kept here too.
    let kept = RwSignal::new(Vec::<Replay>::new());
    let replays = live.part(move |board| {
        let oldest = board.replays.last().map_or(u64::MAX, |replay| replay.number);
        board
            .replays
            .iter()
            .chain(kept.read().iter().filter(|replay| replay.number < oldest))
            .cloned()
            .collect::<Vec<_>>()
    });
    let oldest = Memo::new(move |_| replays.read().last().map_or(1, |replay| replay.number));
    let more = move |_| {
        let (mut shown, path) =
            (replays.get(), format!("api/replays?before={}&limit={REPLAYS_KEPT}", oldest.get()));
        spawn_local(async move {
            match api::get::<Vec<Replay>>(&path).await {
                Ok(older) => {
                    shown.extend(older);
                    kept.try_set(shown);
                }
                Err(cause) => commands.show(Notice::Failed(cause)),
            }
        });
    };
    let row = move |first: Replay| {
        let replay = Memo::new(move |_| {
            replays.read().iter().find(|replay| replay.number == first.number).unwrap_or(&first).clone()
        });
        view! { <Row replay /> }
    };
    let blank = || {
        view! {
            <section class="card blank">
                <h2>"No replays yet"</h2>
                <p>
                    "A replay sends a fixed range of a topic to another topic or an endpoint, at a pace that you set. It moves nobody's offsets, and you see what it will do before it starts."
                </p>
            </section>
        }
    };
    view! {
        <div class="page">
            <div class="heading">
                <h2>"Replays"</h2>
                <div class="actions">
                    <a id="new-replay" class="button primary" href="ui/replays/new">
                        "New replay"
                    </a>
                </div>
            </div>
            <Show when=move || !replays.read().is_empty() fallback=blank>
                <section class="card">
                    <div class="scroll whole">
                        <table class="history">
                            <thead>
                                <tr>
                                    <th>"#"</th>
                                    <th>"Route"</th>
                                    <th>"State"</th>
                                    <th>"Progress"</th>
                                    <th>"Records"</th>
                                    <th>"Started (UTC)"</th>
                                </tr>
                            </thead>
                            <tbody>
                                <For
                                    each=move || replays.get()
                                    key=|replay| replay.replay_group_id.clone()
                                    children=row
                                />
                            </tbody>
                        </table>
                    </div>
                    <Show when=move || { oldest.get() > 1 }>
                        <button on:click=more>"Show older ones"</button>
                    </Show>
                </section>
            </Show>
        </div>
    }
}

#[component]
fn Row(replay: Memo<Replay>) -> impl IntoView {
    let first = replay.get_untracked();
    let left =
        move || replay.read().seconds_left.map(|left| format!(" · {} left", format::roughly(left as f64)));
    view! {
        <tr class=move || replay.read().status.word()>
            <td>{first.number}</td>
            <td class="text">
                <a href=replay::address(first.number)>{replay::route(&first)}</a>
                {move || {
                    replay::note(&replay.read()).map(|note| view! { <p class="note sentence">{note}</p> })
                }}
            </td>
            <td>
                <span class="state">{move || replay::state(&replay.read())}</span>
                <span class="muted">{left}</span>
            </td>
            <td>
                <progress
                    aria-label=format!("Replay {}", first.number)
                    value=move || replay.read().progress()
                ></progress>
            </td>
            <td>{move || replay.read().outcome()}</td>
            <td class="muted">{format::moment(first.started_at.as_second())}</td>
        </tr>
    }
}
