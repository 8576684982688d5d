//! Controls for the generator and the processor.

use std::num::NonZeroU32;

use leptos::ev::SubmitEvent;
use leptos::prelude::*;
use weir_shared::orders::{OrdersStatus, Throttle, ThrottleChange};

use crate::api::{Commands, Notice};
use crate::format;
use crate::live::Live;

#[component]
pub fn Generator() -> impl IntoView {
    let (live, commands): (Live, Commands) = (expect_context(), expect_context());
    let refusal = live.part(|board| board.orders.as_ref()?.generator_refusal.clone());
    let locked = live.locked();
    let disabled = Memo::new(move |_| locked.get() || refusal.read().is_some());
    let send_late = move |_| {
        commands.post(
            "api/orders/late?count=200",
            Some("Sent 200 late orders. Watch their minutes get corrected."),
        )
    };
    view! {
        <Job id="generator" title="Generator" pick=|orders| orders.generator presets=[30, 1000] disabled>
            <button id="send-late" disabled=disabled on:click=send_late>
                "Send 200 late orders"
            </button>
            {move || refusal.get().map(|refusal| view! { <p class="muted sentence">{refusal} "."</p> })}
        </Job>
    }
}

#[component]
pub fn Processor() -> impl IntoView {
    let (live, commands): (Live, Commands) = (expect_context(), expect_context());
    let disabled = live.locked();
    let notes = live.part(|board| {
        let counts = board.orders.iter().flat_map(|orders| {
            [
                ("Orders yet to lose", orders.losing),
                ("Offsets yet to read", orders.unread_offsets),
                ("Records that were not orders", orders.unreadable),
            ]
        });
        counts
            .filter(|(_, count)| *count > 0)
            .map(|(what, count)| format!("{what}: {}", format::grouped(count)))
            .collect::<Vec<_>>()
    });
    view! {
        <Job id="processor" title="Processor" pick=|orders| orders.processor presets=[2, 100] disabled>
            <button
                id="lose"
                disabled=disabled
                on:click=move |_| commands.post("api/orders/lose?count=50", None)
            >
                "Lose the next 50 orders"
            </button>
            {move || notes.get().into_iter().map(|note| view! { <p class="muted">{note}</p> }).collect_view()}
        </Job>
    }
}

#[component]
fn Job(
    id: &'static str,
    title: &'static str,
    pick: fn(&OrdersStatus) -> Throttle,
    presets: [u32; 2],
    disabled: Memo<bool>,
    children: Children,
) -> impl IntoView {
    let (live, commands): (Live, Commands) = (expect_context(), expect_context());
    let throttle =
        live.part(move |board| board.orders.as_ref().map_or(Throttle { running: false, rate: None }, pick));
    let change = move |change| commands.patch(&format!("api/orders/{id}"), change);
    let set_rate = move |rate| change(ThrottleChange { rate: Some(rate), running: None });
    let toggle = move |_| change(ThrottleChange { running: Some(!throttle.get().running), rate: None });
    let state = move || match throttle.get() {
        Throttle { running: false, .. } => "Stopped".into(),
        Throttle { rate: None, .. } => "No limit".into(),
        Throttle { rate: Some(rate), .. } => format!("{} a second", format::grouped(rate)),
    };
    let preset = move |rate: Option<NonZeroU32>| {
        view! {
            <button
                type="button"
                disabled=disabled
                aria-pressed=move || (throttle.get().rate == rate).to_string()
                on:click=move |_| set_rate(rate)
            >
                {rate.map_or("Max".into(), |rate| format!("{}/s", format::compact(rate.get().into())))}
            </button>
        }
    };
    let typed = RwSignal::new(String::new());
    let submit = move |event: SubmitEvent| {
        event.prevent_default();
        match format::parse_count(&typed.get()).and_then(|rate| NonZeroU32::try_from(rate).ok()) {
            None => commands
                .show(Notice::Failed("The rate is a whole number of orders a second, such as 250.".into())),
            rate => {
                set_rate(rate);
                typed.set(String::new());
            }
        }
    };
    view! {
        <section class="card job" id=id>
            <header>
                <h2>{title}</h2>
                <span class="pill" class:good=move || throttle.get().running>
                    {state}
                </span>
                <button class="toggle" disabled=disabled on:click=toggle>
                    {move || if throttle.get().running { "Stop" } else { "Start" }}
                </button>
            </header>
            <form class="rate" on:submit=submit>
                <div class="segments" role="group" aria-label=format!("{title} rate")>
                    {[NonZeroU32::new(presets[0]), NonZeroU32::new(presets[1]), None].map(preset)}
                </div>
                <input
                    inputmode="numeric"
                    placeholder="Other"
                    aria-label=format!("{title}: orders a second")
                    disabled=disabled
                    bind:value=typed
                />
                <button disabled=disabled>"Set"</button>
            </form>
            {children()}
        </section>
    }
}
