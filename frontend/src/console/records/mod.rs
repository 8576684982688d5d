//! A topic's records: the newest at once, and a page, a search or a live tail from there.

mod bytes;
mod compose;
mod feed;
mod panel;
mod status;
mod timeline;
mod toolbar;
mod view;

use std::sync::Arc;

use compose::Compose;
use feed::List;
pub use feed::{Feed, Stage};
use leptos::ev;
use leptos::prelude::*;
use panel::Panel;
use status::Status;
use timeline::VolumeChart;
use toolbar::Toolbar;
use view::{Mode, View};
use weir_shared::console::{PartitionDetail, RecordView, Shown};

use super::Address;
use super::table::is_typing;
use crate::format;

const REPEAT_MILLIS: f64 = 150.0;
const LIVE_KEPT: usize = 200;
/// A new question starts from the first page.
const CURSORS: [(&str, &str); 2] = [("after", ""), ("before", "")];

/// What the parts of the page share.
#[derive(Clone, Copy)]
struct Browser {
    address: Address,
    view: Memo<View>,
    feed: Feed,
    again: Trigger,
}

impl Browser {
    /// Also reads again if nothing changes.
    fn ask(self, changes: &[(&str, &str)]) {
        let is_same =
            CURSORS.iter().chain(changes).all(|(name, value)| self.view.read_untracked().get(name) == *value);
        if is_same { self.again.notify() } else { self.address.go(&[&CURSORS[..], changes].concat()) }
    }

    fn cursor(self, is_older: bool) -> Option<String> {
        let Stage::Ended(end) = self.feed.stage.get() else { return None };
        if is_older { end.older.filter(|_| self.view.read().mode() == Mode::Browse) } else { end.newer }
    }

    fn turn(self, is_older: bool) {
        if let Some(cursor) = self.cursor(is_older) {
            self.ask(&[(if is_older { "before" } else { "after" }, &cursor)]);
        }
    }

    fn open(self, record: &RecordView) {
        if self.view.read_untracked().get("compose").is_empty() {
            self.address.set(&[("open", &format!("{}-{}", record.partition, record.offset))]);
        }
    }
}

#[component]
pub fn Records(name: StoredValue<String>, edges: Memo<Vec<PartitionDetail>>) -> impl IntoView {
    let address = Address::current();
    let view = Memo::new(move |_| View { topic: name.get_value(), parameters: address.parameters.get() });
    let browser = Browser { address, view, feed: Feed::new(), again: Trigger::new() };
    let (feed, request) = (browser.feed, Memo::new(move |_| view.read().list()));
    Effect::new(move || {
        browser.again.track();
        let mode = view.read_untracked().mode();
        match request.get() {
            Ok(url) => feed.start(url, move |records| arrange(records, mode)),
            Err(cause) => feed.reset(Stage::Failed(cause)),
        }
    });
    let is_reversed = Memo::new(move |_| {
        view.with(|view| match view.mode() {
            Mode::Browse => view.reads_back() == view.is_ascending(),
            mode => mode == Mode::Live,
        })
    });
    let shown = Signal::derive(move || {
        let mut records = feed.records.get();
        if is_reversed.get() {
            records.reverse();
        }
        records
    });
    let (open, composing) = (Memo::new(move |_| view.read().open()), address.get("compose"));
    let last_key = StoredValue::new(0.0);
    let keys = window_event_listener(ev::keydown, move |event| {
        // Each step of a held key is a read on the server.
        if !event.repeat() || event.time_stamp() - last_key.get_value() >= REPEAT_MILLIS {
            last_key.set_value(event.time_stamp());
            shortcut(browser, &shown.read_untracked(), &event);
        } else if event.key().starts_with("Arrow") && !is_typing(&event) {
            event.prevent_default();
        }
    });
    on_cleanup(move || keys.remove());
    let blank = move || {
        (feed.records.read().is_empty()).then(|| match (feed.stage.get(), view.read().mode()) {
            (Stage::Running, Mode::Live) => "Waiting for new records",
            (Stage::Running | Stage::Idle, _) => "Reading…",
            (Stage::Failed(_), _) => "",
            (_, Mode::Search) => "No matches",
            _ => "No records here",
        })
    };
    view! {
        <section class="card">
            <Toolbar browser edges />
            <VolumeChart browser />
        </section>
        <div class="records" class:with-panel=move || open.get().is_some() || !composing.read().is_empty()>
            <section class="card">
                <Status browser />
                <div class="scroll whole">
                    <table id="records">
                        <thead>
                            <tr>
                                <th>"Timestamp (UTC)"</th>
                                <th>"Partition"</th>
                                <th>"Offset"</th>
                                <th>"Key"</th>
                                <th>"Value"</th>
                            </tr>
                        </thead>
                        <tbody>
                            <For
                                each=move || shown.get()
                                key=|record| (record.partition, record.offset)
                                children=move |record| row(browser, open, record)
                            />
                        </tbody>
                    </table>
                    {move || blank().map(|text| view! { <p class="empty">{text}</p> })}
                </div>
            </section>
            {move || match (composing.read().is_empty(), open.get()) {
                (false, like) => Some(view! { <Compose browser like /> }.into_any()),
                (true, at) => at.map(|at| view! { <Panel browser at /> }.into_any()),
            }}
        </div>
    }
    .into_any()
}

fn arrange(records: &mut List, mode: Mode) {
    match mode {
        Mode::Browse => {}
        Mode::Search => records.sort_by_cached_key(|record| (record.time(), record.partition, record.offset)),
        Mode::Live => _ = records.drain(..records.len().saturating_sub(LIVE_KEPT)),
    }
}

fn shortcut(browser: Browser, shown: &List, event: &ev::KeyboardEvent) {
    let view = browser.view.get_untracked();
    let at = shown.iter().position(|record| Some((record.partition, record.offset)) == view.open());
    match event.key().as_str() {
        "Escape" if is_typing(event) => {
            event.prevent_default();
            let _ = event_target::<web_sys::HtmlElement>(event).blur();
        }
        // A record that is being written is not thrown away by one key.
        _ if is_typing(event) || !view.get("compose").is_empty() => {}
        "Escape" if view.open().is_some() => browser.address.set(&[("open", "")]),
        "Escape" if view.mode() != Mode::Browse => browser.feed.stop(),
        key @ ("ArrowDown" | "ArrowUp") => {
            event.prevent_default();
            let next = at.map_or(0, |at| if key == "ArrowDown" { at + 1 } else { at.saturating_sub(1) });
            shown.get(next).into_iter().for_each(|record| browser.open(record));
        }
        key @ ("ArrowLeft" | "ArrowRight") => browser.turn(key == "ArrowLeft"),
        _ => {}
    }
}

/// Null and empty are told from any text by their look.
fn part(shown: &Option<Shown>) -> AnyView {
    match shown.clone().and_then(Shown::into_bytes) {
        None => view! { <span class="absent">"null"</span> }.into_any(),
        Some(bytes) if bytes.is_empty() => view! { <span class="absent">"empty"</span> }.into_any(),
        Some(bytes) => {
            view! { <code class:binary=bytes::readable(&bytes).is_none()>{bytes::brief(&bytes)}</code> }
                .into_any()
        }
    }
}

fn stamp(record: &RecordView) -> String {
    record.time().map(format::instant).or(record.timestamp.clone()).unwrap_or_else(|| "none".into())
}

fn row(browser: Browser, open: Memo<Option<(i32, i64)>>, record: Arc<RecordView>) -> AnyView {
    let (at, element) = ((record.partition, record.offset), NodeRef::<leptos::html::Tr>::new());
    let is_open = Memo::new(move |_| open.get() == Some(at));
    Effect::new(move || {
        if let Some(row) = element.get().filter(|_| is_open.get()) {
            super::reveal(&row);
        }
    });
    let (time, key, value) = (stamp(&record), part(&record.key), part(&record.value));
    view! {
        <tr
            node_ref=element
            aria-selected=move || is_open.get().to_string()
            on:click=move |_| browser.open(&record)
        >
            <td>{time}</td>
            <td>{at.0}</td>
            <td>{at.1}</td>
            <td>{key}</td>
            <td>{value}</td>
        </tr>
    }
    .into_any()
}
