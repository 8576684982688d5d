//! Light or dark. The page follows the system until someone chooses.

use leptos::prelude::*;

const STORED_AS: &str = "weir-theme";

#[component]
pub fn ThemeToggle() -> impl IntoView {
    let storage = || window().local_storage().ok().flatten();
    let chosen = RwSignal::new(storage().and_then(|storage| storage.get_item(STORED_AS).ok().flatten()));
    Effect::new(move || {
        if let Some((theme, root)) = chosen.get().zip(document().document_element()) {
            let _ = root.set_attribute("data-theme", &theme);
            let _ = storage().map(|storage| storage.set_item(STORED_AS, &theme));
        }
    });
    let toggle = move |_| {
        let system = || {
            window()
                .match_media("(prefers-color-scheme: dark)")
                .ok()
                .flatten()
                .is_some_and(|query| query.matches())
        };
        let dark = chosen.get().map_or_else(system, |theme| theme == "dark");
        chosen.set(Some(if dark { "light" } else { "dark" }.into()));
    };
    view! {
        <button
            id="theme"
            class="quiet icon"
            aria-label="Switch between light and dark"
            title="Light or dark"
            on:click=toggle
        >
            <svg viewBox="0 0 20 20" aria-hidden="true">
                <circle cx="10" cy="10" r="7.25" fill="none" stroke="currentColor" stroke-width="1.5" />
                <path d="M10 3a7 7 0 0 1 0 14z" fill="currentColor" />
            </svg>
        </button>
    }
}
