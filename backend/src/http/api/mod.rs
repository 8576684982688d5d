//! The REST routes. `docs/api.md` describes each.

pub(super) mod console;
mod orders;
mod pipelines;
mod replays;
mod results;
mod server;

use super::route::{Route, section};

/// What a time may look like, for a parameter's description.
macro_rules! time {
    ($about:literal) => {
        concat!($about, " A time such as `2027-01-02T10:00:00Z` or `2h ago`.")
    };
}
use time;

pub fn routes() -> Vec<Route> {
    section("Pipelines", pipelines::routes().into_iter().chain(results::routes()))
        .chain(section("Replays", replays::routes()))
        .chain(console::routes())
        .chain(section("Order scenario", orders::routes()))
        .chain(section("Server", server::routes()))
        .collect()
}
