//! A button that drops a card down.

use leptos::prelude::*;
use leptos::{ev, html};

/// Closes on Escape, on a link and on a click elsewhere, which `details` alone does not.
#[component]
pub fn Menu(id: &'static str, #[prop(into)] label: Signal<String>, children: Children) -> impl IntoView {
    let menu = NodeRef::<html::Details>::new();
    let click = window_event_listener(ev::click, move |event| {
        if let Some(menu) = menu.get_untracked()
            && (!menu.contains(Some(&event_target(&event)))
                || event_target::<web_sys::Element>(&event).local_name() == "a")
        {
            menu.set_open(false);
        }
    });
    on_cleanup(move || click.remove());
    let escape = move |event: ev::KeyboardEvent| {
        if let Some(menu) = menu.get_untracked()
            && menu.open()
            && event.key() == "Escape"
        {
            event.stop_propagation();
            menu.set_open(false);
        }
    };
    view! {
        <details class="menu" id=id node_ref=menu on:keydown=escape>
            <summary class="button">{label}</summary>
            <div class="card">{children()}</div>
        </details>
    }
}
