//! Every topic.

use std::collections::BTreeSet;

use gloo_net::http::Method;
use leptos::prelude::*;
use leptos::task::spawn_local;
use weir_shared::access::Role;
use weir_shared::console::{Topic, TopicDetail, Topics};

use super::confirm::Confirm;
use super::poll::{OFTEN, Polled};
use super::table::{Column, is_found, search_box, sort_rows, switch, table};
use super::{Address, or_dash};
use crate::api::{self, Commands};
use crate::format;
use crate::live::Live;

const COLUMNS: [Column; 6] = [
    ("", Some(34), ""),
    ("Topic", None, "name"),
    ("Partitions", Some(110), "partitions"),
    ("Replicas", Some(100), "replicas"),
    ("Records, at most", Some(160), "span"),
    ("Written a second", Some(140), "rate"),
];

#[component]
pub fn TopicList() -> impl IntoView {
    let (address, polled) = (Address::current(), Polled::<Topics>::new(|| "api/topics".into(), OFTEN));
    let (search, sort, internal) = (address.get("q"), address.get("sort"), address.get("internal"));
    let shown = polled.part(move |all| {
        let is_shown = |topic: &&Topic| {
            (!topic.internal || !internal.read().is_empty()) && is_found(&topic.name, &search.read())
        };
        let mut shown: Vec<_> = all.topics.iter().filter(is_shown).cloned().collect();
        sort_rows(&mut shown, &sort.read(), |topic, by| match by {
            "partitions" => Some(topic.partitions as f64),
            "replicas" => Some(topic.replicas as f64),
            "span" => topic.span.map(|span| span as f64),
            "rate" => topic.rate,
            _ => None,
        });
        shown
    });
    let (chosen, is_there) = (RwSignal::new(BTreeSet::<String>::new()), polled.part(|_| true));
    // One that has gone has no row in which to take it back.
    Effect::new(move || {
        let exists = |name: &String| {
            polled.value.read().iter().flat_map(|all| &all.topics).any(|topic| topic.name == *name)
        };
        polled.value.track();
        if !chosen.read_untracked().iter().all(exists) {
            chosen.write().retain(exists);
        }
    });
    let is_admin = expect_context::<Live>().offers(Role::Admin);
    let row = move |index: usize| shown.read().get(index).cloned().map(|topic| cells(topic, chosen));
    view! {
        <div class="page">
            <div class="heading">
                <h2>"Topics"</h2>
                <span id="count" class="muted">
                    {move || is_there.get().then(|| format::grouped(shown.read().len()))}
                </span>
                <div class="actions">
                    {switch("internal", "Kafka's own")} {search_box("Search topics")}
                    <Show when=move || !chosen.read().is_empty()>
                        <DeleteChosen chosen polled />
                    </Show>
                    <a id="new-topic" class="button primary" href="ui/new-topic" hidden=move || !is_admin.get()>
                        "New topic"
                    </a>
                </div>
            </div>
            {polled.standing()}
            <section class="card" hidden=move || !is_there.get()>
                {table("topic-list", &COLUMNS, Signal::derive(move || shown.read().len()), row)}
            </section>
        </div>
    }
    .into_any()
}

fn cells(topic: Topic, chosen: RwSignal<BTreeSet<String>>) -> AnyView {
    let (name, is_chosen) = (topic.name.clone(), chosen.read().contains(&topic.name));
    let choose = move |event| {
        _ = if event_target_checked(&event) {
            chosen.write().insert(name.clone())
        } else {
            chosen.write().remove(&name)
        }
    };
    let rate = topic.rate.map(|rate| if rate < 10.0 { (rate * 10.0).round() / 10.0 } else { rate.round() });
    view! {
        <td class="check-cell">
            <input
                type="checkbox"
                aria-label=format!("Choose {}", topic.name)
                disabled=topic.internal
                prop:checked=is_chosen
                on:change=choose
            />
        </td>
        <td title=topic.name.clone()>
            <a href=format!("ui/topics/{}", topic.name)>{topic.name.clone()}</a>
            " "
            {topic.internal.then(|| view! { <span class="pill">"Internal"</span> })}
            {(topic.unhealthy > 0)
                .then(|| {
                    view! { <span class="pill bad">{format!("{} not in sync", topic.unhealthy)}</span> }
                })}
        </td>
        <td>{topic.partitions}</td>
        <td>{topic.replicas}</td>
        <td>{or_dash(topic.span)}</td>
        <td class:muted=rate.is_none_or(|rate| rate == 0.0)>{or_dash(rate)}</td>
    }
    .into_any()
}

/// Past the dependents only if the person has been shown some.
pub async fn delete(topic: &str, force: bool) -> Result<(), weir_shared::Problem> {
    api::change(Method::DELETE, &format!("api/topics/{topic}?confirm={topic}&force={force}"), None).await
}

#[component]
fn DeleteChosen(chosen: RwSignal<BTreeSet<String>>, polled: Polled<Topics>) -> impl IntoView {
    let commands: Commands = expect_context();
    // With the choice that they are about.
    let looked = LocalResource::new(move || {
        let names = chosen.get();
        async move {
            let mut found = Vec::new();
            for name in &names {
                let dependents = api::get::<TopicDetail>(&format!("api/topics/{name}"))
                    .await
                    .map(|topic| topic.dependents);
                found.extend(dependents.unwrap_or_default().into_iter().map(|phrase| (name.clone(), phrase)));
            }
            (names, found)
        }
    });
    let dependents = Memo::new(move |_| {
        looked.get().filter(|(names, _)| *names == *chosen.read()).map(|(_, found)| found)
    });
    let warnings = Signal::derive(move || {
        Some(dependents.get()?.iter().map(|(name, phrase)| format!("About {name}: {phrase}.")).collect())
    });
    let counted = move || format::counted(chosen.read().len() as u64, "topic");
    let phrase = Signal::derive(move || {
        chosen
            .with(|names| names.first().filter(|_| names.len() == 1).cloned())
            .unwrap_or_else(|| format!("delete {}", counted()))
    });
    let confirmed = move || {
        let (names, dependents, done) =
            (chosen.get(), dependents.get().unwrap_or_default(), format!("Deleted {}.", counted()));
        spawn_local(async move {
            let all = async {
                for name in names {
                    delete(&name, dependents.iter().any(|(topic, _)| *topic == name)).await?;
                    chosen.try_update(|chosen| chosen.remove(&name));
                }
                Ok(done)
            };
            commands.tell(all.await);
            polled.refresh();
        });
    };
    view! {
        <Confirm
            id="delete"
            label=Signal::derive(move || format!("Delete {}", counted()))
            phrase
            warnings
            action="Delete for good"
            confirmed
        >
            <p class="names">{move || chosen.get().into_iter().collect::<Vec<_>>().join(", ")}</p>
        </Confirm>
    }
}
