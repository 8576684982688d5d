//! A table that draws only the rows in view, and the controls that search and sort one.

use leptos::prelude::*;
use leptos::{ev, html};

use super::Address;

/// The style sheet says the same.
const ROW_PIXELS: usize = 38;
/// Enough for a tall screen, with some to spare on both sides.
const ROWS_DRAWN: usize = 70;
const STRIDE: usize = 10;

/// A heading, the width of its column if it has a fixed one, and the name to sort by, if any.
pub type Column = (&'static str, Option<u16>, &'static str);

/// `row` makes the cells of the row with this index. `sort=name` in the URL is ascending, and `sort=-name` descending.
pub fn table(
    id: &'static str,
    columns: &'static [Column],
    count: Signal<usize>,
    row: impl Fn(usize) -> Option<AnyView> + Send + Sync + 'static,
) -> AnyView {
    let (address, scrolled) = (Address::current(), RwSignal::new(0));
    let sort = address.get("sort");
    let drawn = Memo::new(move |_| {
        let first = (scrolled.get() / ROW_PIXELS / STRIDE).saturating_sub(1) * STRIDE;
        let first = first.min(count.get().saturating_sub(ROWS_DRAWN));
        first..count.get().min(first + ROWS_DRAWN)
    });
    let heading = move |&(title, width, name): &Column| {
        let order = move || match sort.read().strip_prefix('-') {
            _ if name.is_empty() => None,
            Some(by) => (by == name).then_some("descending"),
            None => (*sort.read() == name).then_some("ascending"),
        };
        // Of numbers, the largest are wanted first.
        let is_down = move || order().map_or(width.is_some(), |order| order == "ascending");
        let turn = move |_| address.set(&[("sort", &format!("{}{name}", if is_down() { "-" } else { "" }))]);
        view! {
            <th style:width=width.map(|pixels| format!("{pixels}px")) aria-sort=order>
                {if name.is_empty() {
                    title.into_any()
                } else {
                    view! { <button on:click=turn>{title}</button> }.into_any()
                }}
            </th>
        }
    };
    let gap = |rows: Signal<usize>| {
        view! {
            <tr
                class="gap"
                aria-hidden="true"
                style:height=move || format!("{}px", rows.get() * ROW_PIXELS)
            ></tr>
        }
    };
    let least: u16 = columns.iter().map(|(_, width, _)| width.unwrap_or(200)).sum();
    view! {
        <div
            id=id
            class="scroll long"
            on:scroll=move |event| {
                scrolled.set(event_target::<web_sys::Element>(&event).scroll_top().max(0) as usize)
            }
        >
            <table style:min-width=format!("{least}px")>
                <thead>
                    <tr>{columns.iter().map(heading).collect_view()}</tr>
                </thead>
                <tbody>
                    {gap(Signal::derive(move || drawn.read().start))}
                    {move || {
                        drawn.get().filter_map(&row).map(|cells| view! { <tr>{cells}</tr> }).collect_view()
                    }} {gap(Signal::derive(move || count.get().saturating_sub(drawn.read().end)))}
                </tbody>
            </table>
            <Show when=move || count.get() == 0>
                <p class="empty">"Nothing here"</p>
            </Show>
        </div>
    }
    .into_any()
}

/// By the number that `key` gives for the URL's `sort`. The rows come in the order of their names.
pub fn sort_rows<T>(rows: &mut [T], sort: &str, key: impl Fn(&T, &str) -> Option<f64>) {
    let by = sort.trim_start_matches('-');
    rows.sort_by(|a, b| key(a, by).unwrap_or(-1.0).total_cmp(&key(b, by).unwrap_or(-1.0)));
    if sort.starts_with('-') {
        rows.reverse();
    }
}

/// Whether the text has each word of the search, in any letter case.
pub fn is_found(text: &str, search: &str) -> bool {
    search.trim().is_empty() || {
        let text = text.to_lowercase();
        search.to_lowercase().split_whitespace().all(|word| text.contains(word))
    }
}

/// Whether a key is meant for a field, and so is no shortcut.
pub fn is_typing(event: &ev::KeyboardEvent) -> bool {
    let is_field = ["INPUT", "TEXTAREA", "SELECT"]
        .contains(&event_target::<web_sys::Element>(event).tag_name().as_str());
    is_field || event.ctrl_key() || event.meta_key() || event.alt_key()
}

/// `/` puts the cursor into this field.
pub fn focused_by_slash() -> NodeRef<html::Input> {
    let field = NodeRef::<html::Input>::new();
    let keys = window_event_listener(ev::keydown, move |event| {
        if let Some(field) = field.get_untracked().filter(|_| event.key() == "/" && !is_typing(&event)) {
            event.prevent_default();
            let _ = field.focus();
            field.select();
        }
    });
    on_cleanup(move || keys.remove());
    field
}

/// It sets `q` as one types.
pub fn search_box(placeholder: &'static str) -> AnyView {
    let address = Address::current();
    view! {
        <input
            id="search"
            type="search"
            node_ref=focused_by_slash()
            placeholder=placeholder
            aria-label=placeholder
            autocomplete="off"
            spellcheck="false"
            prop:value=address.get("q")
            on:input=move |event| address.set(&[("q", &event_target_value(&event))])
        />
    }
    .into_any()
}

/// It sets the parameter to 1, or takes it away, and goes back to the first page.
pub fn switch(name: &'static str, label: &'static str) -> AnyView {
    let address = Address::current();
    let value = address.get(name);
    view! {
        <label class="check">
            <input
                type="checkbox"
                name=name
                prop:checked=move || !value.read().is_empty()
                on:change=move |event| {
                    address
                        .set(
                            &[
                                (name, if event_target_checked(&event) { "1" } else { "" }),
                                ("after", ""),
                                ("before", ""),
                            ],
                        )
                }
            />
            {label}
        </label>
    }
    .into_any()
}

/// Figures side by side.
pub fn tiles(figures: impl IntoIterator<Item = (&'static str, String)>) -> AnyView {
    let tile = |(name, figure)| {
        view! {
            <div>
                <dt>{name}</dt>
                <dd>{figure}</dd>
            </div>
        }
    };
    view! { <dl class="tiles">{figures.into_iter().map(tile).collect_view()}</dl> }.into_any()
}
