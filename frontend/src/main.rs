//! Weir's dashboard. One WebSocket keeps a board up to date, and everything on the page is a view of it.

mod api;
mod chart;
mod components;
mod console;
mod form;
mod format;
mod live;
mod pages;
mod pipeline;
mod replay;
mod site;

fn main() {
    console_error_panic_hook::set_once();
    site::add_missing_base();
    leptos::mount::mount_to_body(pages::Shell);
}
