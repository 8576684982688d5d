//! Where every order stands.

use leptos::prelude::*;
use weir_shared::orders::OrdersStatus;

use crate::format;
use crate::live::Live;

#[component]
pub fn OrderFlow() -> impl IntoView {
    let live: Live = expect_context();
    let stat = move |id: &'static str,
                     label: &'static str,
                     pick: fn(&OrdersStatus) -> u64,
                     notes: [&'static str; 2]| {
        let count = live.part(move |board| board.orders.as_ref().map_or(0, pick));
        let any = move || count.get() > 0;
        view! {
            <div id=id class:any=any>
                <dt>{label}</dt>
                <dd class="number">{move || format::grouped(count.get())}</dd>
                <dd class="muted">{move || notes[usize::from(any())]}</dd>
            </div>
        }
    };
    view! {
        <dl class="card flow">
            {stat("placed", "Placed", |orders| orders.placed, ["no orders yet", "orders in all"])}
            {stat("waiting", "Waiting", |orders| orders.waiting, ["for the processor"; 2])}
            {stat("processed", "Processed", |orders| orders.processed, ["each exactly once"; 2])}
            {stat(
                "missing",
                "Missing",
                |orders| orders.missing,
                ["nothing is lost", "a replay brings them back"],
            )}
        </dl>
    }
}
