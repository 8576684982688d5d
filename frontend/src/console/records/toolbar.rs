//! What to look for and where, and what to do with the result.

use leptos::ev::SubmitEvent;
use leptos::prelude::*;
use weir_shared::console::PartitionDetail;
use weir_shared::replay::Bound;

use super::Browser;
use crate::components::Menu;
use crate::console::listed;
use crate::console::table::{focused_by_slash, switch};
use crate::form::{Form, named};
use crate::live::Live;

const KEY_KINDS: [(&str, &str); 5] = [
    ("", "Text"),
    ("json", "A JSON string, with its quotes"),
    ("int32", "An integer of 4 bytes"),
    ("int64", "An integer of 8 bytes"),
    ("hex", "Hexadecimal"),
];
const JUMPS: [((&str, &str), &str); 3] = [
    (("time", "2027-01-02 10:00, or 2h ago"), "A time, in UTC"),
    (("offset", "500, or 0=500, 1=900"), "An offset"),
    (("group", "Its name"), "Where a group stands"),
];
/// The parameters that are shown as chips, with their labels.
const CHIPS: [(&str, &str); 4] = [("key", "Key"), ("from", "From"), ("to", "Before"), ("at", "Starting at")];

#[derive(Clone, Default, PartialEq)]
struct Draft {
    key: String,
    key_kind: &'static str,
    own_partition: bool,
    jump: (&'static str, &'static str),
    target: String,
}

fn close(menu: &str) {
    document().get_element_by_id(menu).map(|menu| menu.remove_attribute("open"));
}

#[component]
pub fn Toolbar(browser: Browser, edges: Memo<Vec<PartitionDetail>>) -> impl IntoView {
    let (Browser { address, view, .. }, locked) = (browser, expect_context::<Live>().locked());
    // Each follows the URL, and leads it once the form is sent.
    let [contains, filter, partitions] = ["contains", "filter", "partitions"].map(|name| {
        let given = address.get(name);
        let typed = RwSignal::new(given.get_untracked());
        Effect::new(move || typed.set(given.get()));
        typed
    });
    let search = move |event: SubmitEvent| {
        event.prevent_default();
        browser.ask(&[
            ("contains", &contains.get()),
            ("filter", filter.get().trim()),
            ("partitions", partitions.get().trim()),
        ]);
    };
    let is_live = Memo::new(move |_| !view.read().get("live").is_empty());
    let chips = move || {
        let chip = |(name, label): (&'static str, &str)| {
            let value = Some(view.read().get(name).to_owned()).filter(|value| !value.is_empty())?;
            let only = browser.feed.progress.read().key_partition.filter(|_| name == "key");
            let only = only.map(|partition| format!(", in partition {partition} only")).unwrap_or_default();
            Some(view! {
                <button
                    type="button"
                    class="chip"
                    name=name
                    title="Remove"
                    on:click=move |_| browser.ask(&[(name, "")])
                >
                    {format!("{label} {value:.40}{only} ✕")}
                </button>
            })
        };
        CHIPS.into_iter().filter_map(chip).collect_view()
    };
    let export = move |format: &'static str, label: &'static str| {
        view! {
            <a href=move || view.read().export(format) download>
                {label}
            </a>
        }
    };
    view! {
        <form id="query" class="query" on:submit=search>
            <input
                id="search"
                type="search"
                node_ref=focused_by_slash()
                placeholder="Search the whole topic for text  ( / )"
                aria-label="Text"
                spellcheck="false"
                autocomplete="off"
                bind:value=contains
            />
            <input
                name="filter"
                class="code"
                type="text"
                placeholder="or filter: value.status == 'failed'"
                aria-label="Filter, in CEL"
                spellcheck="false"
                autocomplete="off"
                bind:value=filter
            />
            <input
                name="partitions"
                type="text"
                placeholder="All partitions"
                aria-label="Partitions"
                autocomplete="off"
                bind:value=partitions
            />
            <button class="primary">"Search"</button>
        </form>
        <div class="tools">
            <Finders browser edges />
            <button
                id="live"
                aria-pressed=move || is_live.get().to_string()
                on:click=move |_| {
                    browser
                        .ask(
                            &[
                                ("live", if is_live.get() { "" } else { "1" }),
                                ("at", ""),
                                ("from", ""),
                                ("to", ""),
                            ],
                        )
                }
            >
                "Live"
            </button>
            {switch("case", "Match case")}
            {chips}
            <div class="actions">
                <Menu id="export" label="Export">
                    {export("export", "JSON Lines, which can be imported")}
                    {export("csv", "CSV, for a spreadsheet")}
                    <p class="muted">"Every match in the range, not only those on show."</p>
                </Menu>
                <a
                    id="replay-these"
                    class="button"
                    href=move || view.read().replay(browser.feed.progress.read().key_partition)
                >
                    "Replay these"
                </a>
                <button
                    id="produce"
                    disabled=locked
                    on:click=move |_| address.set(&[("compose", "1"), ("open", "")])
                >
                    "Produce"
                </button>
            </div>
        </div>
    }
    .into_any()
}

/// Jumping to a place, and looking a key up.
#[component]
fn Finders(browser: Browser, edges: Memo<Vec<PartitionDetail>>) -> impl IntoView {
    let draft = RwSignal::new(Draft { jump: JUMPS[0].0, ..Draft::default() });
    let form = Form { draft, problem: None.into() };
    let jump = move |event: SubmitEvent| {
        event.prevent_default();
        let (Draft { jump, target, .. }, mut partitions) =
            (draft.get(), browser.view.read().get("partitions").to_owned());
        let at = match (jump.0, target.parse()) {
            ("group", _) => format!("group:{target}"),
            (_, Ok(Bound::Offsets(named))) => {
                partitions = listed(&Vec::from_iter(named.into_keys()));
                target
            }
            ("offset", _) => {
                // Within each partition, since a replay from here takes no other.
                let (typed, edges) = (target.replace([',', ' '], ""), edges.get());
                let within = |one: &PartitionDetail| {
                    Some(typed.parse::<i64>().ok()?.min(one.end?).max(one.start?).to_string())
                };
                edges
                    .iter()
                    .map(|one| format!("{}={}", one.partition, within(one).unwrap_or(typed.clone())))
                    .collect::<Vec<_>>()
                    .join(",")
            }
            _ => target,
        };
        close("jump");
        browser.ask(&[
            ("at", at.trim()),
            ("partitions", &partitions),
            ("from", ""),
            ("to", ""),
            ("live", ""),
        ]);
    };
    let look_up = move |event: SubmitEvent| {
        event.prevent_default();
        let Draft { key, key_kind, own_partition, .. } = draft.get();
        close("by-key");
        browser.ask(&[
            ("key", &key),
            ("keyAs", key_kind),
            ("keyPartition", if own_partition { "1" } else { "" }),
            ("live", ""),
        ]);
    };
    let example = form.value(|draft| &mut draft.jump.1);
    view! {
        <Menu id="jump" label="Jump to">
            <form on:submit=jump>
                <div class="fields">
                    {form.select("Jump to", "kind", named(&JUMPS), |draft| &mut draft.jump)}
                </div>
                <div class="fields">
                    {move || form.input("Which", "target", example.get(), |draft| &mut draft.target)}
                </div>
                <button class="primary">"Go"</button>
            </form>
        </Menu>
        <Menu id="by-key" label="Find a key">
            <form on:submit=look_up>
                <div class="fields">{form.input("Key", "key", "", |draft| &mut draft.key)}</div>
                <div class="fields">
                    {form.select("Written as", "keyAs", named(&KEY_KINDS), |draft| &mut draft.key_kind)}
                </div>
                {form
                    .check(
                        "Only the partition that Java's producer gives it",
                        "keyPartition",
                        |draft| &mut draft.own_partition,
                    )}
                <button class="primary">"Find"</button>
            </form>
        </Menu>
    }
}
