//! The cards that pages are made of.

mod account;
mod instances;
mod jobs;
mod key_lookup;
mod locked;
mod menu;
mod order_flow;
mod rejects;
mod replays;
mod subject;
mod theme;
mod top_keys;

pub use account::Account;
pub use instances::Instances;
pub use jobs::{Generator, Processor};
pub use key_lookup::KeyLookup;
pub use locked::Locked;
pub use menu::Menu;
pub use order_flow::OrderFlow;
pub use rejects::{Rejects, record_list};
pub use replays::Replays;
pub use subject::Subject;
pub use theme::ThemeToggle;
pub use top_keys::TopKeys;
