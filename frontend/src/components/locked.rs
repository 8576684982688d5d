//! Says at the top of a form that its last button will not work, and why.

use leptos::prelude::*;
use weir_shared::access::Role;

use crate::live::Live;

#[component]
pub fn Locked(needs: Role) -> impl IntoView {
    let reason = expect_context::<Live>().part(move |board| match board.identity.role.includes(needs) {
        _ if board.read_only => Some("This server is read-only, so this form cannot be sent.".into()),
        false => Some(format!(
            "Sending this form takes the role {}, and yours is {}.",
            needs.word(),
            board.identity.role.word()
        )),
        true => None,
    });
    view! {
        <p class="banner locked" hidden=move || reason.read().is_none()>
            {reason}
        </p>
    }
}
