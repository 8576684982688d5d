//! The console's pages: topics, their records, consumer groups and brokers.
//!
//! These ask the server when they are opened and poll while they are on show. What a person has chosen is in the URL.

mod address;
mod brokers;
mod confirm;
mod group;
mod groups;
mod new_topic;
mod partitions;
mod poll;
mod records;
mod reset;
mod settings;
mod table;
mod topic;
mod topics;

pub use address::{Address, follow_history, link};
pub use brokers::BrokerList;
pub use group::GroupPage;
pub use groups::GroupList;
pub use new_topic::NewTopicPage;
pub use poll::{OFTEN, Polled};
pub use topic::TopicPage;
pub use topics::TopicList;

use crate::format;

fn or_dash(number: Option<impl ToString>) -> String {
    number.map_or_else(|| "–".into(), format::grouped)
}

/// Scrolls no further than it must.
fn reveal(element: &web_sys::Element) {
    let options = web_sys::ScrollIntoViewOptions::new();
    options.set_block(web_sys::ScrollLogicalPosition::Nearest);
    element.scroll_into_view_with_scroll_into_view_options(&options);
}

fn listed(numbers: &[i32]) -> String {
    numbers.iter().map(i32::to_string).collect::<Vec<_>>().join(", ")
}
