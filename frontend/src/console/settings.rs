//! The settings of a topic or a broker, each with its source. A topic's can be edited, and are applied from a diff.

use std::collections::BTreeMap;

use gloo_net::http::Method;
use leptos::prelude::*;
use leptos::task::spawn_local;
use weir_shared::access::Role;
use weir_shared::console::{Setting, Settings, Source};

use super::Address;
use super::poll::{Polled, banner};
use super::table::{is_found, search_box, switch};
use crate::api::{self, Commands};
use crate::format;
use crate::live::Live;

/// By name. `None` takes the topic's own value away.
type Edits = BTreeMap<String, Option<String>>;

/// `7 d` for `retention.ms=604800000`.
fn in_words(name: &str, value: &str) -> Option<String> {
    let (number, is_size) = (value.trim().parse::<i64>().ok()?, name.ends_with(".bytes"));
    match number {
        _ if !is_size && !name.ends_with(".ms") => None,
        i64::MAX => Some("no limit".into()),
        -1 if name.contains("retention") => Some("no limit".into()),
        1024.. if is_size => Some(format::size(number as u64)),
        1000.. if !is_size => Some(format::roughly(number as f64 / 1000.0)),
        _ => None,
    }
}

fn described(name: &str, value: &str) -> String {
    let words = in_words(name, value).map(|words| format!(" ({words})"));
    format!("{}{}", if value.is_empty() { "(empty)" } else { value }, words.unwrap_or_default())
}

/// With `dependents` it is a topic's.
#[component]
pub fn SettingsTable(path: String, dependents: Option<Memo<Vec<String>>>) -> impl IntoView {
    let (address, path, locked) =
        (Address::current(), StoredValue::new(path), expect_context::<Live>().locked_below(Role::Admin));
    let (polled, edits) =
        (Polled::<Settings>::new(move || path.get_value(), None), RwSignal::new(Edits::new()));
    let (search, only_set, is_there) = (address.get("q"), address.get("set"), polled.part(|_| true));
    let shown = polled.part(move |all| {
        let is_shown = |one: &&Setting| {
            is_found(&one.name, &search.read())
                && (only_set.read().is_empty() || one.source != Source::Default)
        };
        all.settings.iter().filter(is_shown).cloned().collect::<Vec<_>>()
    });
    let row = move |setting| row(setting, dependents.is_some().then_some(edits), locked);
    view! {
        {polled.standing()}
        <section class="card" hidden=move || !is_there.get()>
            <header class="actions">
                {switch("set", "Only those that are set")} {search_box("Search settings")}
            </header>
            <div class="scroll whole">
                <table id="settings">
                    <thead>
                        <tr>
                            <th>"Setting"</th>
                            <th>"Value"</th>
                            <th></th>
                            <th>"Source"</th>
                        </tr>
                    </thead>
                    <tbody>
                        <For each=move || shown.get() key=|one| format!("{one:?}") children=row />
                    </tbody>
                </table>
            </div>
        </section>
        <Show when=move || !edits.read().is_empty()>
            <Diff path polled edits dependents />
        </Show>
    }
    .into_any()
}

fn row(setting: Setting, edits: Option<RwSignal<Edits>>, locked: Memo<bool>) -> AnyView {
    let Setting { name, value, source, sensitive, .. } = setting;
    let (name, stored) = (StoredValue::new(name), StoredValue::new(value.unwrap_or_default()));
    let edit = move || edits?.read().get(&*name.read_value()).cloned();
    let current = move || edit().map_or_else(|| stored.get_value(), Option::unwrap_or_default);
    let value = match edits {
        _ if sensitive => view! { <span class="muted">"Hidden by the broker"</span> }.into_any(),
        None => view! { <code>{stored.get_value()}</code> }.into_any(),
        Some(edits) => {
            let change = move |event| match event_target_value(&event) {
                typed if typed == *stored.read_value() => _ = edits.write().remove(&*name.read_value()),
                typed => _ = edits.write().insert(name.get_value(), Some(typed)),
            };
            view! {
                <input
                    class="code"
                    name=name.get_value()
                    aria-label=name.get_value()
                    spellcheck="false"
                    autocomplete="off"
                    readonly=locked
                    class:edited=move || edit().is_some()
                    prop:value=current
                    on:input=change
                />
            }
            .into_any()
        }
    };
    let reset = edits.filter(|_| source == Source::Topic).map(|edits| {
        view! {
            <button
                class="quiet"
                disabled=locked
                on:click=move |_| _ = edits.write().insert(name.get_value(), None)
            >
                "Use the cluster's"
            </button>
        }
    });
    let (class, source) = match source {
        Source::Default => ("muted", "Default"),
        Source::Broker => ("pill", "Broker"),
        Source::Topic => ("pill good", "Topic"),
    };
    view! {
        <tr>
            <td>{name.get_value()}</td>
            <td class="text">{value}</td>
            <td class="muted">{move || in_words(&name.read_value(), &current())}</td>
            <td>
                <span class=class>{source}</span>
                " "
                {reset}
            </td>
        </tr>
    }
    .into_any()
}

#[component]
fn Diff(
    path: StoredValue<String>,
    polled: Polled<Settings>,
    edits: RwSignal<Edits>,
    dependents: Option<Memo<Vec<String>>>,
) -> impl IntoView {
    let (commands, refusal): (Commands, _) = (expect_context(), RwSignal::new(None));
    // This card would otherwise cover the field that is being edited.
    Effect::new(|| document().active_element().iter().for_each(super::reveal));
    let line = move |(name, to): (String, Option<String>)| {
        let old = polled.value.read().as_ref()?.settings.iter().find(|one| one.name == name)?.clone();
        let inherited = old.inherited.map(|inherited| format!(" ({inherited})")).unwrap_or_default();
        let to = to.map_or_else(|| format!("the cluster's{inherited}"), |to| described(&name, &to));
        Some(view! {
            <li>
                <code>{name.clone()}</code>
                " "
                <del>{described(&name, &old.value.unwrap_or_default())}</del>
                " → "
                <ins>{to}</ins>
            </li>
        })
    };
    let caution = move || {
        let may_delete =
            edits.read().keys().any(|name| name.contains("retention") || name == "cleanup.policy");
        let phrases: String = dependents?.read().iter().map(|phrase| format!("; {phrase}")).collect();
        may_delete.then(|| view! { <p class="note">{format!("This decides which records the topic keeps{phrases}.")}</p> })
    };
    let apply = move |_| {
        let (path, body) = (path.get_value(), api::json(&*edits.read()));
        spawn_local(async move {
            match api::change(Method::PATCH, &path, body).await {
                Ok(()) => {
                    edits.try_set(Edits::new());
                    commands.tell(Ok("Settings changed.".into()));
                    polled.refresh();
                }
                Err(problem) => _ = refusal.try_set(Some(problem.detail)),
            }
        });
    };
    view! {
        <section id="diff" class="card differences">
            <ul>{move || edits.get().into_iter().filter_map(line).collect_view()}</ul>
            {caution}
            {move || refusal.get().map(banner)}
            <div class="actions">
                <button on:click=move |_| edits.set(Edits::new())>"Discard"</button>
                <button class="primary" on:click=apply>
                    {move || format!("Change {}", format::counted(edits.read().len() as u64, "setting"))}
                </button>
            </div>
        </section>
    }
}
