//! Where the server is. Behind a reverse proxy that may be below a path, so every address in the dashboard is relative
//! to the page's `<base>`.

use leptos::prelude::*;

use crate::api;

/// Such as `https://tools.example.com/weir/`.
pub fn base() -> String {
    document().base_uri().ok().flatten().unwrap_or_default()
}

/// For the router, which knows nothing of the base.
pub fn path(relative: &str) -> String {
    format!("{}{relative}", base().trim_start_matches(&location().origin().unwrap_or_default()))
}

/// The server also answers without its public path, but the router takes only one.
pub fn add_missing_base() {
    let here = here();
    if !here.starts_with(&path("ui/")) {
        let _ = window().history().map(|history| {
            history.replace_state_with_url(&js_sys::Object::new(), "", Some(&path(&here[1..])))
        });
    }
}

/// The path and the parameters.
pub fn here() -> String {
    [location().pathname(), location().search()].map(Result::unwrap_or_default).concat()
}

/// And back to this page afterwards.
pub fn sign_in() {
    let next = here().replacen(&path(""), "/", 1);
    let _ = location().set_href(&format!("ui/sign-in?next={}", api::escape(&next)));
}
