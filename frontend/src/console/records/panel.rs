//! One record, whole.

use gloo_net::http::Request;
use leptos::prelude::*;
use weir_shared::console::{HeaderView, RecordView, Search, Shown, TimestampType};

use super::bytes::{self, JsonLine};
use super::view::one_record;
use super::{Browser, part, stamp};
use crate::console::poll::banner;
use crate::live::Live;
use crate::{api, format};

/// Of each part. The download has the rest.
const SHOWN_BYTES: &str = "262144";
const FORMS: [(&str, &str); 4] = [("json", "JSON"), ("text", "Text"), ("integer", "Integer"), ("hex", "Hex")];

pub async fn load(topic: String, at: (i32, i64)) -> Result<RecordView, String> {
    let response = api::send(Request::get(&one_record(&topic, at, SHOWN_BYTES)).build())
        .await
        .map_err(|problem| problem.detail)?;
    response.json().await.map_err(|_| format!("Partition {} has no record at offset {}.", at.0, at.1))
}

pub fn frame(browser: Browser, title: String, body: AnyView) -> AnyView {
    view! {
        <aside id="panel" class="card">
            <header>
                <h2>{title}</h2>
                <button
                    class="quiet"
                    title="Escape"
                    on:click=move |_| browser.address.set(&[("open", ""), ("compose", "")])
                >
                    "Close"
                </button>
            </header>
            {body}
        </aside>
    }
    .into_any()
}

#[component]
pub fn Panel(browser: Browser, at: (i32, i64)) -> impl IntoView {
    let record = LocalResource::new(move || load(browser.view.read_untracked().topic.clone(), at));
    let body =
        move || record.get().map(|record| record.map_or_else(banner, |record| details(browser, record)));
    frame(browser, format!("Partition {}, offset {}", at.0, at.1), body.into_any())
}

fn details(browser: Browser, record: RecordView) -> AnyView {
    let (locked, size) = (expect_context::<Live>().locked(), |size: Option<usize>| {
        size.map_or_else(|| "null".into(), |size| format::counted(size as u64, "byte"))
    });
    let (whole, is_cut) = (
        one_record(&browser.view.read_untracked().topic, (record.partition, record.offset), ""),
        record.truncated,
    );
    let by = if record.timestamp_type == TimestampType::CreateTime {
        "CreateTime, set by the producer"
    } else {
        "LogAppendTime, set by the broker"
    };
    let header = |HeaderView { name, value }: &HeaderView| {
        view! {
            <dt>{part(&Some(name.clone()))}</dt>
            <dd>{part(value)}</dd>
        }
    };
    let key = record.key.clone().and_then(Shown::into_bytes);
    let same_key =
        Search { key: key.clone().filter(|key| key.len() < 1000), ..Search::default() }.as_filter();
    view! {
        <dl class="facts">
            <dt>"Timestamp"</dt>
            <dd>{stamp(&record)} " UTC"</dd>
            <dt>"Its type"</dt>
            <dd>{by}</dd>
            <dt>"Key size"</dt>
            <dd>{size(record.key_size)}</dd>
            <dt>"Value size"</dt>
            <dd>{size(record.value_size)}</dd>
        </dl>
        <div class="tools">
            <button
                id="resend"
                disabled=move || locked.get() || is_cut
                on:click=move |_| browser.address.set(&[("compose", "1")])
            >
                "Edit and resend"
            </button>
            {same_key
                .map(|filter| {
                    view! {
                        <button id="same-key" on:click=move |_| narrow(browser, &filter)>
                            "Same key"
                        </button>
                    }
                })}
            <a class="button" href=whole download>
                "Download"
            </a>
        </div>
        {is_cut
            .then(|| {
                view! { <p class="note">"It is too large to show whole. The download has all of it."</p> }
            })}
        {(!record.headers.is_empty())
            .then(|| {
                view! {
                    <h3>"Headers"</h3>
                    <dl id="headers" class="facts">
                        {record.headers.iter().map(header).collect_view()}
                    </dl>
                }
            })}
        {bytes_section(browser, ["Key", "key", "showKey"], key)}
        {bytes_section(
            browser,
            ["Value", "value", "showValue"],
            record.value.clone().and_then(Shown::into_bytes),
        )}
    }
    .into_any()
}

/// Adds a condition to the filter.
fn narrow(browser: Browser, condition: &str) {
    let filter = match browser.view.read_untracked().get("filter") {
        "" => condition.into(),
        filter if filter.split(" && ").any(|part| part == condition) => filter.into(),
        filter if filter.contains("||") || filter.contains('?') => format!("({filter}) && {condition}"),
        filter => format!("{filter} && {condition}"),
    };
    browser.ask(&[("filter", &filter)]);
}

/// `parameter` holds the form that has been chosen.
fn bytes_section(
    browser: Browser,
    [title, root, parameter]: [&'static str; 3],
    bytes: Option<Vec<u8>>,
) -> AnyView {
    let Some(bytes) = bytes.clone().filter(|bytes| !bytes.is_empty()) else {
        return view! {
            <h3>{title}</h3>
            <div id=root class="bytes">
                {part(&bytes.map(|bytes| Shown::of(&bytes)))}
            </div>
        }
        .into_any();
    };
    let (lines, number) = (bytes::json_lines(&bytes, root), bytes::integer(&bytes));
    let offered = [lines.is_some(), true, number.is_some(), true];
    let best = match bytes::readable(&bytes) {
        Some(_) if lines.is_some() => "json",
        Some(_) => "text",
        None if number.is_some() => "integer",
        None => "hex",
    };
    let wanted = browser.address.get(parameter);
    let form = Memo::new(move |_| {
        FORMS
            .into_iter()
            .zip(offered)
            .find(|((form, _), is)| *is && *wanted.read() == *form)
            .map_or(best, |((form, _), _)| form)
    });
    let choice = move |((name, label), is): ((&'static str, &'static str), bool)| {
        view! {
            <button
                name=name
                disabled=!is
                aria-pressed=move || (form.get() == name).to_string()
                on:click=move |_| browser.address.set(&[(parameter, name)])
            >
                {label}
            </button>
        }
    };
    let body = move || match form.get() {
        "json" => {
            lines.iter().flatten().cloned().map(|line| json_line(browser, line)).collect_view().into_any()
        }
        "text" => String::from_utf8_lossy(&bytes).into_owned().into_any(),
        "integer" => number.into_any(),
        _ => bytes::hex_dump(&bytes).into_any(),
    };
    view! {
        <header>
            <h3>{title}</h3>
            <div id=parameter class="segments">
                {FORMS.into_iter().zip(offered).map(choice).collect_view()}
            </div>
        </header>
        <div id=root class="bytes code">
            {body}
        </div>
    }
    .into_any()
}

fn json_line(browser: Browser, JsonLine { depth, name, text, filter }: JsonLine) -> AnyView {
    let content = view! {
        {name.map(|name| view! { <span class="name">{name} ": "</span> })}
        <span class:string=text.starts_with('"')>{text.clone()}</span>
    };
    let content = match filter {
        Some(filter) => view! {
            <button title=format!("Filter by {filter}") on:click=move |_| narrow(browser, &filter)>
                {content}
            </button>
        }
        .into_any(),
        None => content.into_any(),
    };
    view! { <div style:padding-left=format!("{}ch", 2 * depth)>{content}</div> }.into_any()
}
