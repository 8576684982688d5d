//! What browsers are shown: the dashboard, and the pages that the server draws itself.

mod dashboard;
mod reference;
mod sign_in;

use axum::http::{HeaderMap, Method};
use axum::response::{IntoResponse, Redirect, Response};
use maud::{DOCTYPE, Markup, html};
pub use sign_in::to_sign_in;
use weir_shared::access::Role;

use super::guard::is_navigation;
use super::route::{Effect, Need, Route, Scope};
use super::{Server, rest_proxy};

pub fn routes() -> Vec<Route> {
    let (get, post) = (|| Method::GET, || Method::POST);
    let pages = dashboard::PAGES
        .map(|path| Route::new(get(), path, dashboard::page).by(Role::Viewer, Scope::Nothing));
    let open = [
        Route::new(get(), "/ui", || async { Redirect::temporary("/ui/") }),
        // The same for everyone, and the sign-in page needs two of them.
        Route::new(get(), "/ui/{name}", dashboard::asset),
        Route::new(get(), sign_in::PATH, sign_in::show),
        Route::new(post(), sign_in::PATH, sign_in::submit)
            .effect(Effect::Asks)
            .body_bytes(Some(sign_in::FORM_BYTES_MAX)),
        Route::new(post(), "/ui/sign-out", sign_in::leave).effect(Effect::Asks).body_bytes(Some(0)),
    ];
    let for_anyone = [
        Route::new(get(), "/", root),
        Route::new(post(), "/", root).effect(Effect::Asks),
        Route::new(get(), "/ui/api", reference::page),
    ];
    let open = open.map(|route| route.needs(Need::Nothing, Scope::Nothing));
    pages
        .into_iter()
        .chain(open)
        .chain(for_anyone.map(|route| route.needs(Need::AnyCaller, Scope::Nothing)))
        .collect()
}

/// Browsers are sent to the dashboard. To any other client this is the REST Proxy.
async fn root(headers: HeaderMap) -> Response {
    if is_navigation(&headers) {
        Redirect::temporary("/ui/").into_response()
    } else {
        rest_proxy::root(&headers)
    }
}

fn frame(server: &Server, title: &str, body: Markup) -> axum::response::Html<String> {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="color-scheme" content="light dark";
                title { (title) " · Weir" }
                link rel="icon" href=(link(server, "/ui/icon.svg"));
                link rel="stylesheet" href=(link(server, "/ui/style.css"));
            }
            body { (body) }
        }
    };
    page.into_string().into()
}

fn link(server: &Server, path: &str) -> String {
    format!("{}{path}", server.policy.site.prefix())
}
