//! Who the viewer is to the server, and the pages that are about the server itself.

use leptos::prelude::*;
use weir_shared::access::{Role, Standing};

use super::Menu;
use crate::live::{Link, Live};
use crate::site;

#[component]
pub fn Account() -> impl IntoView {
    let live: Live = expect_context();
    let identity = live.part(|board| board.identity.clone());
    let label = Signal::derive(move || match identity.read().standing {
        Standing::Open => "More".into(),
        _ => identity.read().name.clone(),
    });
    let content = move || {
        let identity = identity.get();
        let may = match identity.role {
            Role::Admin => "An admin may do everything.",
            Role::Operator => "An operator may do all but manage topics, and delete groups or pipelines.",
            Role::Viewer | Role::Gateway => "A viewer may look, and change nothing.",
        };
        let reads_log = identity.role == Role::Admin && identity.topics.is_none();
        let action = match identity.standing {
            Standing::Session => view! {
                <form method="post" action="ui/sign-out">
                    <button id="sign-out">"Sign out"</button>
                </form>
            }
            .into_any(),
            Standing::Anonymous => {
                view! { <button id="sign-in" on:click=|_| site::sign_in()>"Sign in"</button> }.into_any()
            }
            Standing::Open | Standing::Token => ().into_any(),
        };
        view! {
            <p class="muted">{may} {identity.topics.map(|topics| format!(" Your topics: {}", topics.join(", ")))}</p>
            <a id="to-audit-log" href="ui/audit-log" hidden=!reads_log>"Audit log"</a>
            <a href="ui/api" rel="external">"HTTP API"</a>
            {action}
        }
    };
    view! {
        <Show when=move || matches!(live.link.get(), Link::Live | Link::Stale(_))>
            <Menu id="account" label>{content}</Menu>
        </Show>
    }
}
