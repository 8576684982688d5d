//! The cards that pages are made of.

mod jobs;
mod key_lookup;
mod order_flow;
mod rejects;
mod replays;
mod subject;
mod theme;
mod top_keys;

pub use jobs::{Generator, Processor};
pub use key_lookup::KeyLookup;
pub use order_flow::OrderFlow;
pub use rejects::Rejects;
pub use replays::Replays;
pub use subject::Subject;
pub use theme::ThemeToggle;
pub use top_keys::TopKeys;
