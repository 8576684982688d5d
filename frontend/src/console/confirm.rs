//! A menu for what cannot be taken back: its button works only once a name has been typed.

use leptos::ev::SubmitEvent;
use leptos::prelude::*;
use weir_shared::access::Role;

use crate::components::Menu;
use crate::live::Live;

#[component]
pub fn Confirm(
    id: &'static str,
    #[prop(into)] label: Signal<String>,
    #[prop(into)] phrase: Signal<String>,
    /// `None` until they are known.
    #[prop(into)]
    warnings: Signal<Option<Vec<String>>>,
    action: &'static str,
    #[prop(into)] confirmed: Callback<()>,
    children: Children,
) -> impl IntoView {
    let (locked, typed) = (expect_context::<Live>().locked_below(Role::Admin), RwSignal::new(String::new()));
    let is_offered = expect_context::<Live>().offers(Role::Admin);
    let is_ready =
        move || !locked.get() && warnings.read().is_some() && typed.read().trim() == phrase.read().trim();
    let submit = move |event: SubmitEvent| {
        event.prevent_default();
        if is_ready() {
            typed.set(String::new());
            document().get_element_by_id(id).map(|menu| menu.remove_attribute("open"));
            confirmed.run(());
        }
    };
    let warning = |text: String| view! { <p class="note sentence">{text}</p> };
    view! {
        <Menu id label attr:hidden=move || !is_offered.get()>
            <form on:submit=submit>
                {children()} {move || warnings.get().into_iter().flatten().map(warning).collect_view()}
                <div class="fields">
                    <label>
                        <span>"Type " <code>{phrase}</code> " to confirm"</span>
                        <input
                            name="confirm"
                            type="text"
                            autocomplete="off"
                            spellcheck="false"
                            bind:value=typed
                        />
                    </label>
                </div> <button class="danger" disabled=move || !is_ready()>
                    {action}
                </button>
            </form>
        </Menu>
    }
    .into_any()
}
