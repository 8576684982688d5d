//! Every consumer group.

use leptos::prelude::*;
use weir_shared::console::{GroupSummary, Groups};

use super::address::link;
use super::poll::Polled;
use super::table::{Column, is_found, search_box, sort_rows, table};
use super::{Address, or_dash};
use crate::format;

/// Each answer costs the brokers a request for every group.
const EVERY: Option<std::time::Duration> = Some(std::time::Duration::from_secs(5));
const COLUMNS: [Column; 5] = [
    ("Group", None, "name"),
    ("State", Some(150), ""),
    ("Members", Some(100), "members"),
    ("Topics", None, ""),
    ("Lag", Some(140), "lag"),
];

/// Kafka's word for it, in plainer ones.
pub fn state(word: &str) -> AnyView {
    let (class, text) = match word {
        "Stable" => ("pill good", "Active"),
        "Empty" => ("pill", "No members"),
        "Dead" => ("pill bad", "Deleted"),
        "PreparingRebalance" | "CompletingRebalance" | "Assigning" | "Reconciling" => {
            ("pill warn", "Rebalancing")
        }
        other => ("pill", other),
    };
    view! {
        <span class=class title=word.to_owned()>
            {text.to_owned()}
        </span>
    }
    .into_any()
}

#[component]
pub fn GroupList() -> impl IntoView {
    let (address, polled) = (Address::current(), Polled::<Groups>::new(|| "api/groups".into(), EVERY));
    let (search, sort, is_there) = (address.get("q"), address.get("sort"), polled.part(|_| true));
    let shown = polled.part(move |all| {
        let is_shown = |group: &&GroupSummary| {
            is_found(&format!("{} {}", group.name, group.topics.join(" ")), &search.read())
        };
        let mut shown: Vec<_> = all.groups.iter().filter(is_shown).cloned().collect();
        sort_rows(&mut shown, &sort.read(), |group, by| match by {
            "members" => Some(group.members as f64),
            "lag" => group.lag.map(|lag| lag as f64),
            _ => None,
        });
        shown
    });
    let row = move |index: usize| {
        let group = shown.read().get(index)?.clone();
        let cells = view! {
            <td title=group.name.clone()>
                <a href=link("ui/group", [("name", &*group.name)])>{group.name.clone()}</a>
            </td>
            <td>{state(&group.state)}</td>
            <td>{group.members}</td>
            <td title=group.topics.join(", ")>{group.topics.join(", ")}</td>
            <td class:muted=group.lag.is_none_or(|lag| lag == 0)>{or_dash(group.lag)}</td>
        };
        Some(cells.into_any())
    };
    view! {
        <div class="page">
            <div class="heading">
                <h2>"Consumer groups"</h2>
                <span id="count" class="muted">
                    {move || is_there.get().then(|| format::grouped(shown.read().len()))}
                </span>
                <div class="actions">{search_box("Search groups and topics")}</div>
            </div>
            {polled.standing()}
            <section class="card" hidden=move || !is_there.get()>
                {table("group-list", &COLUMNS, Signal::derive(move || shown.read().len()), row)}
            </section>
        </div>
    }
    .into_any()
}
