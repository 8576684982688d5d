//! Writing a record, new or like one that is there, and importing a file of them.

use gloo_net::http::Request;
use leptos::ev::SubmitEvent;
use leptos::prelude::*;
use leptos::task::spawn_local;
use serde_json::json;
use weir_shared::Problem;
use weir_shared::console::{HeaderView, RecordView, Shown, Written, parse_hex};

use super::{Browser, bytes, panel};
use crate::api::{self, Commands, problem};
use crate::console::poll::banner;
use crate::form::{Form, given, named};
use crate::format;
use crate::live::Live;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Kind {
    #[default]
    Text,
    Hex,
    Null,
}

const KINDS: [(Kind, &str); 3] = [(Kind::Text, "Text"), (Kind::Hex, "Hex"), (Kind::Null, "Null")];

#[derive(Clone, Debug, Default, PartialEq)]
struct Part {
    text: String,
    kind: Kind,
}

impl Part {
    /// A field would change line ends, so bytes that have any which it cannot hold are edited as hex.
    fn of(shown: Option<Shown>, has_lines: bool) -> Self {
        let Some(bytes) = shown.and_then(Shown::into_bytes) else {
            return Self { kind: Kind::Null, ..Self::default() };
        };
        match bytes::readable(&bytes)
            .filter(|text| !text.contains('\r') && (has_lines || !text.contains('\n')))
        {
            Some(text) => Self { text: text.into(), kind: Kind::Text },
            None => Self { text: bytes::hex(&bytes), kind: Kind::Hex },
        }
    }

    fn shown(&self, what: &str) -> Result<Option<Shown>, Problem> {
        match self.kind {
            Kind::Text => Ok(Some(Shown::Text(self.text.clone()))),
            Kind::Hex => parse_hex(&self.text)
                .map(|bytes| Some(Shown::of(&bytes)))
                .ok_or_else(|| problem(None, format!("{what} is not pairs of hexadecimal digits."))),
            Kind::Null => Ok(None),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Draft {
    key: Part,
    value: Part,
    /// Names and values.
    headers: Vec<[Part; 2]>,
    partition: String,
    /// The key and partition of the record that is being resent.
    original: Option<(Part, String)>,
    renews: bool,
    rehashes: bool,
}

impl Draft {
    fn like(record: RecordView) -> Self {
        let header = |HeaderView { name, value }| [Part::of(Some(name), false), Part::of(value, false)];
        let key = Part::of(record.key, false);
        Self {
            original: Some((key.clone(), record.partition.to_string())),
            key,
            value: Part::of(record.value, true),
            headers: record.headers.into_iter().map(header).collect(),
            partition: record.partition.to_string(),
            ..Self::default()
        }
    }

    /// A row's fields may read a copy of the draft once more after the row has been removed.
    fn header(&mut self, index: usize) -> &mut [Part; 2] {
        self.headers.resize_with(self.headers.len().max(index + 1), Default::default);
        &mut self.headers[index]
    }

    fn body(&self) -> Result<serde_json::Value, Problem> {
        let header = |[name, value]: &[Part; 2]| {
            let name = name
                .shown("A header's name")?
                .ok_or_else(|| problem(None, "A header's name cannot be null.".into()))?;
            Ok(HeaderView { name, value: value.shown("A header's value")? })
        };
        let number = |text: String| {
            text.parse::<u16>()
                .map_err(|_| problem(Some("partition"), format!("`{text}` is no partition's number.")))
        };
        Ok(json!({
            "key": self.key.shown("The key")?,
            "value": self.value.shown("The value")?,
            "headers": self.headers.iter().map(header).collect::<Result<Vec<_>, Problem>>()?,
            "partition": given(&self.partition).map(number).transpose()?,
        }))
    }
}

fn leave_null_when_typed(
    draft: RwSignal<Draft>,
    part: impl Fn(&mut Draft) -> &mut Part + Copy + Send + Sync + 'static,
) {
    let text = Memo::new(move |_| part(&mut draft.get()).text.clone());
    Effect::new(move || {
        if !text.read().is_empty() && part(&mut draft.get_untracked()).kind == Kind::Null {
            part(&mut draft.write()).kind = Kind::Text;
        }
    });
}

#[component]
pub fn Compose(browser: Browser, like: Option<(i32, i64)>) -> impl IntoView {
    let (commands, topic): (Commands, _) = (expect_context(), browser.view.read_untracked().topic.clone());
    let (draft, refusal) = (
        RwSignal::new(Draft { key: Part::of(None, false), ..Draft::default() }),
        RwSignal::new(None::<Problem>),
    );
    let locked = expect_context::<Live>().locked();
    let (form, is_busy, path) = (
        Form { draft, problem: refusal.into() },
        RwSignal::new(like.is_some()),
        StoredValue::new(format!("api/topics/{topic}/records")),
    );
    if let Some(at) = like {
        spawn_local(async move {
            match panel::load(topic, at).await.and_then(|record| {
                if record.truncated {
                    Err("The record is too large to edit here.".into())
                } else {
                    Ok(record)
                }
            }) {
                Ok(record) => _ = (draft.try_set(Draft::like(record)), is_busy.try_set(false)),
                Err(cause) => _ = refusal.try_set(Some(problem(None, cause))),
            }
        });
    }
    let send = move |request: Result<Result<Request, gloo_net::Error>, Problem>| {
        is_busy.set(true);
        spawn_local(async move {
            let outcome = async { api::read::<Written>(request?).await }.await.map(
                |Written { written, topic, partition, offset }| {
                    commands.tell(Ok(match written {
                        1 => format!("Written to {topic}, partition {partition}, at offset {offset}."),
                        _ => format!("{} written.", format::counted(written, "record")),
                    }));
                },
            );
            if is_busy.try_set(false).is_none() {
                refusal.set(outcome.err());
                browser.again.notify();
            }
        });
    };
    let submit = move |event: SubmitEvent| {
        event.prevent_default();
        send(draft.read().body().map(|body| Request::post(&path.read_value()).json(&body)));
    };
    let file = NodeRef::<leptos::html::Input>::new();
    let import = move |event: SubmitEvent| {
        event.prevent_default();
        let Draft { renews, rehashes, .. } = draft.get();
        let url = format!(
            "{}?partitions={}&timestamps={}",
            path.read_value(),
            if rehashes { "key" } else { "keep" },
            if renews { "renew" } else { "keep" }
        );
        let chosen = file.get().and_then(|field| field.files()?.get(0));
        send(
            chosen
                .map(|file| Request::post(&url).body(file))
                .ok_or_else(|| problem(None, "Choose a file.".into())),
        );
    };
    leave_null_when_typed(draft, |draft| &mut draft.key);
    // The original's partition was chosen for the original's key.
    Effect::new(move || {
        let is_stale = draft.with(|draft| {
            draft
                .original
                .as_ref()
                .is_some_and(|(key, partition)| *key != draft.key && *partition == draft.partition)
        });
        if is_stale {
            draft.update(|draft| (draft.partition, draft.original) = (String::new(), None));
        }
    });
    let header = move |index: usize| {
        leave_null_when_typed(draft, move |draft| &mut draft.header(index)[1]);
        let field = move |label, name, side: usize| {
            view! {
                {form.input(label, name, "", move |draft| &mut draft.header(index)[side].text)}
                {form
                    .select(
                        "As",
                        "as",
                        named(&KINDS[..2 + side]),
                        move |draft| &mut draft.header(index)[side].kind,
                    )}
            }
        };
        view! {
            <div class="fields part header">
                {field("Header", "header-name", 0)} {field("Its value", "header-value", 1)}
                <button
                    type="button"
                    class="quiet"
                    aria-label="Remove the header"
                    on:click=move |_| _ = draft.write().headers.remove(index)
                >
                    "✕"
                </button>
            </div>
        }
    };
    let (header_count, is_tombstone) = (
        Memo::new(move |_| draft.read().headers.len()),
        Memo::new(move |_| draft.read().value.kind == Kind::Null),
    );
    let body = view! {
        <form id="compose" on:submit=submit>
            <div class="fields part">
                {form.input("Key", "key", "", |draft| &mut draft.key.text)}
                {form.select("As", "key-kind", named(&KINDS), |draft| &mut draft.key.kind)}
            </div>
            <div class="fields part">
                <label>
                    "Value"
                    <textarea
                        name="value"
                        rows="9"
                        spellcheck="false"
                        disabled=is_tombstone
                        prop:value=form.value(|draft| &mut draft.value.text)
                        on:input=move |event| draft.write().value.text = event_target_value(&event)
                    ></textarea>
                </label>
                {form.select("As", "value-kind", named(&KINDS), |draft| &mut draft.value.kind)}
            </div>
            <For each=move || 0..header_count.get() key=|index| *index children=header />
            <div class="fields">
                {form.input("Partition", "partition", "As the key decides", |draft| &mut draft.partition)}
                <button
                    id="add-header"
                    type="button"
                    on:click=move |_| draft.write().headers.push(Default::default())
                >
                    "Add a header"
                </button>
            </div>
            <button class="primary" disabled=move || locked.get() || is_busy.get()>
                {move || if is_tombstone.get() { "Send a tombstone" } else { "Send" }}
            </button>
        </form>
        {move || refusal.get().map(|problem| banner(problem.detail))}
        <details id="import">
            <summary>"Import JSON Lines"</summary>
            <form on:submit=import>
                <input type="file" node_ref=file aria-label="The file" />
                {form.check("Let the keys decide the partitions", "rehash", |draft| &mut draft.rehashes)}
                {form.check("Stamp them with the time now", "renew", |draft| &mut draft.renews)}
                <button disabled=move || locked.get() || is_busy.get()>"Import"</button>
            </form>
        </details>
    };
    panel::frame(
        browser,
        if like.is_some() { "Edit and resend" } else { "Produce a record" }.into(),
        body.into_any(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_that_is_not_edited_is_resent_as_it_is() {
        let headers = vec![
            HeaderView { name: Shown::of(b"\xff"), value: None },
            HeaderView { name: Shown::of(b""), value: Some(Shown::of(b"a\nb")) },
        ];
        let record = RecordView {
            key: Some(Shown::of(b"\0\0\0\x05")),
            value: Some(Shown::of(b"a\r\n")),
            headers,
            ..RecordView::default()
        };
        let expected =
            json!({ "key": record.key, "value": record.value, "headers": record.headers, "partition": 0 });
        assert_eq!(Draft::like(record).body().unwrap(), expected);
    }
}
