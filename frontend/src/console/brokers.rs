//! The brokers, and the settings of one.

use leptos::prelude::*;
use weir_shared::console::{Broker, Brokers};

use super::Address;
use super::poll::{Polled, SELDOM};
use super::settings::SettingsTable;
use super::table::{Column, table};
use crate::format;

const COLUMNS: [Column; 5] = [
    ("Broker", Some(90), ""),
    ("Address", None, ""),
    ("Leads", Some(120), ""),
    ("Replicas", Some(120), ""),
    ("Out of sync", Some(120), ""),
];

#[component]
pub fn BrokerList() -> impl IntoView {
    let (polled, wanted) =
        (Polled::<Brokers>::new(|| "api/brokers".into(), SELDOM), Address::current().get("id"));
    let brokers = polled.part(|all| all.brokers.clone());
    let chosen =
        Memo::new(move |_| wanted.read().parse().ok().or(brokers.read().first().map(|broker| broker.id)));
    let row = move |index: usize| {
        let Broker { id, address, leads, replicas, out_of_sync } = brokers.read().get(index)?.clone();
        let cells = view! {
            <td>
                <a href=format!("ui/brokers?id={id}")>{id}</a>
            </td>
            <td>{address}</td>
            <td>{format::grouped(leads)}</td>
            <td>{format::grouped(replicas)}</td>
            <td class:alarming=out_of_sync != 0>{format::grouped(out_of_sync)}</td>
        };
        Some(cells.into_any())
    };
    let settings = |id: i32| {
        view! {
            <div class="heading">
                <h3>{format!("Settings of broker {id}")}</h3>
            </div>
            <SettingsTable path=format!("api/brokers/{id}/settings") dependents=None />
        }
    };
    view! {
        <div class="page">
            <div class="heading">
                <h2>"Brokers"</h2>
            </div>
            {polled.standing()}
            <section class="card" hidden=move || brokers.read().is_empty()>
                {table("broker-list", &COLUMNS, Signal::derive(move || brokers.read().len()), row)}
            </section>
            {move || chosen.get().map(settings)}
        </div>
    }
    .into_any()
}
