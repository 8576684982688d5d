//! The fields of a new replay.

use leptos::prelude::*;
use weir_shared::{Problem, Topics};

use super::draft::{AuthKind, BoundDraft, BoundKind, Draft, Kind};
use crate::api;
use crate::live::Live;

/// Finds one of the draft's fields, to read or to write.
type Lens<T> = fn(&mut Draft) -> &mut T;

/// Makes the controls. Each is named after the request's field, which is how a refusal finds it.
#[derive(Clone, Copy)]
struct Form {
    draft: RwSignal<Draft>,
    problem: Signal<Option<Problem>>,
}

impl Form {
    fn value<T: Clone + PartialEq + Send + Sync + 'static>(
        self,
        lens: impl Fn(&mut Draft) -> &mut T + Send + Sync + 'static,
    ) -> Memo<T> {
        Memo::new(move |_| lens(&mut self.draft.get()).clone())
    }

    fn is_invalid(self, name: &'static str) -> impl Fn() -> String + Copy {
        let is_about = move |field: &str| {
            field.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        move || {
            self.problem
                .read()
                .as_ref()
                .and_then(|problem| problem.field.as_deref())
                .is_some_and(is_about)
                .to_string()
        }
    }

    fn input(
        self,
        label: &'static str,
        name: &'static str,
        placeholder: &'static str,
        lens: impl Fn(&mut Draft) -> &mut String + Copy + Send + Sync + 'static,
    ) -> AnyView {
        let (is_topic, is_secret) = (["topic", "target.topic"].contains(&name), name == "target.auth");
        view! {
            <label class:wide=is_topic
                || ["from", "to", "target.url"]
                    .contains(
                        &name,
                    )>
                {label}
                <input
                    name=name
                    type=if is_secret { "password" } else { "text" }
                    list=is_topic.then_some("topics")
                    placeholder=placeholder
                    autocomplete="off"
                    autocapitalize="off"
                    spellcheck="false"
                    aria-invalid=self.is_invalid(name)
                    prop:value=self.value(lens)
                    on:input=move |event| *lens(&mut self.draft.write()) = event_target_value(&event)
                />
            </label>
        }
        .into_any()
    }

    fn check(self, label: &'static str, name: &'static str, lens: Lens<bool>) -> AnyView {
        view! {
            <label class="check">
                <input
                    type="checkbox"
                    name=name
                    prop:checked=self.value(lens)
                    on:change=move |event| *lens(&mut self.draft.write()) = event_target_checked(&event)
                />
                {label}
            </label>
        }
        .into_any()
    }

    fn select<T: Clone + PartialEq + Send + Sync + 'static>(
        self,
        label: &'static str,
        name: &'static str,
        choices: Vec<(T, String)>,
        lens: impl Fn(&mut Draft) -> &mut T + Copy + Send + Sync + 'static,
    ) -> AnyView {
        let chosen = self.value(lens);
        let option = |(choice, text): (T, String)| {
            view! {
                <option value=text.clone() prop:selected=move || *chosen.read() == choice>
                    {text.clone()}
                </option>
            }
        };
        let options = choices.iter().cloned().map(option).collect_view();
        let choose = move |event| {
            if let Some((choice, _)) = choices.iter().find(|(_, text)| *text == event_target_value(&event)) {
                *lens(&mut self.draft.write()) = choice.clone();
            }
        };
        view! {
            <label>
                {label} <select name=name on:change=choose>
                    {options}
                </select>
            </label>
        }
        .into_any()
    }

    /// `name` and `kind_name` are those of its two controls.
    fn bound(
        self,
        label: &'static str,
        [name, kind_name]: [&'static str; 2],
        edge: &str,
        lens: Lens<BoundDraft>,
    ) -> AnyView {
        use BoundKind::{Edge, Group, Offsets, Replay, Time};
        let kinds = [
            (Edge, edge),
            (Time, "A time"),
            (Offsets, "Offsets"),
            (Group, "Where a group stands"),
            (Replay, "Where a replay stopped"),
        ];
        let kind = self.value(move |draft| &mut lens(draft).kind);
        let text = move || {
            let (label, placeholder) = match kind.get() {
                Edge => return None,
                Time => ("Time, in UTC unless it says otherwise", "2027-01-02 10:00, or 2h ago"),
                Offsets => ("Partition=offset", "0=500, 1=900"),
                Group => ("Consumer group", ""),
                Replay => ("Replay's number", ""),
            };
            Some(self.input(label, name, placeholder, move |draft| &mut lens(draft).text))
        };
        view! {
            <div class="fields">
                {self.select(label, kind_name, named(&kinds), move |draft| &mut lens(draft).kind)} {text}
            </div>
        }
        .into_any()
    }
}

fn named<T: Copy>(choices: &[(T, &str)]) -> Vec<(T, String)> {
    choices.iter().map(|&(choice, text)| (choice, text.into())).collect()
}

#[component]
pub fn Fields(draft: RwSignal<Draft>, problem: Signal<Option<Problem>>) -> impl IntoView {
    let form = Form { draft, problem };
    let topics = LocalResource::new(|| api::get::<Topics>("/api/topics"));
    let suggestions = move || {
        let topics = topics.get().and_then(Result::ok).unwrap_or_default().topics.into_iter();
        topics
            .filter(|topic| !topic.name.starts_with("__"))
            .map(|topic| view! { <option value=topic.name /> })
            .collect_view()
    };
    let chooses_records = Memo::new(move |_| draft.read().kind != Kind::Audit);
    view! {
        <datalist id="topics">{suggestions}</datalist>
        <section class="card">
            <header>
                <h2>"What to replay"</h2>
            </header>
            <Show when=move || chooses_records.get()>
                <div class="fields">
                    {form.input("Topic", "topic", "", |draft| &mut draft.topic)}
                    {form.input("Partitions", "partitions", "All", |draft| &mut draft.partitions)}
                    {form.input("At most", "maxRecords", "All records", |draft| &mut draft.max_records)}
                </div>
            </Show>
            {form.bound("From", ["from", "fromKind"], "The beginning", |draft| &mut draft.from)}
            {form.bound("Up to", ["to", "toKind"], "The end at launch", |draft| &mut draft.to)}
            <Show when=move || chooses_records.get()>
                <div class="fields">
                    <label>
                        "Filter, in CEL over key, value, headers, partition, offset and timestamp"
                        <textarea
                            name="filter"
                            rows="2"
                            spellcheck="false"
                            placeholder="value.status == 'failed'"
                            aria-invalid=form.is_invalid("filter")
                            prop:value=form.value(|draft| &mut draft.filter)
                            on:input=move |event| draft.write().filter = event_target_value(&event)
                        ></textarea>
                    </label>
                </div>
            </Show>
        </section>
        <TargetCard form />
        <section class="card">
            <header>
                <h2>"Pace"</h2>
            </header>
            <div class="fields">
                {form.input("Records a second", "rate", "No limit", |draft| &mut draft.rate)}
                {form.input("Yield to the group", "yieldTo.group", "None", |draft| &mut draft.yield_group)}
                {form.input("Keeping its lag near", "yieldTo.maxLag", "", |draft| &mut draft.max_lag)}
            </div>
        </section>
    }
}

#[component]
fn TargetCard(form: Form) -> impl IntoView {
    let (live, draft): (Live, _) = (expect_context(), form.draft);
    let (has_orders, pipelines) = (
        live.part(|board| board.orders.is_some()),
        live.part(|board| board.pipelines.keys().cloned().collect::<Vec<_>>()),
    );
    let (kind, may_loop) = (form.value(|draft| &mut draft.kind), Memo::new(move |_| draft.read().may_loop()));
    let choose = move |choice| {
        let mut draft = draft.write();
        draft.kind = choice;
        if draft.pipeline.is_empty() {
            draft.pipeline = pipelines.read().first().cloned().unwrap_or_default();
        }
    };
    let tabs = move || {
        let kinds = [
            (Kind::Topic, "Topic", true),
            (Kind::Redrive, "Redrive", true),
            (Kind::Http, "HTTP", true),
            (Kind::Orders, "Order processor", has_orders.get()),
            (Kind::Audit, "Audit", !pipelines.read().is_empty()),
            (Kind::Count, "Count", true),
        ];
        let tab = |(choice, text, _): (Kind, &'static str, bool)| {
            view! {
                <button
                    type="button"
                    value=text
                    aria-pressed=move || (kind.get() == choice).to_string()
                    on:click=move |_| choose(choice)
                >
                    {text}
                </button>
            }
        };
        kinds.into_iter().filter(|kind| kind.2).map(tab).collect_view()
    };
    let about = move || match kind.get() {
        Kind::Topic => "Copies each record byte for byte, exactly once for read_committed readers.",
        Kind::Redrive => {
            "Sends each dead letter back to the topic and partition that its headers name, without those headers."
        }
        Kind::Http => {
            "Posts each value at least once, with an idempotency key. The server must allow the URL."
        }
        Kind::Orders => "Records the orders that the processor has missed.",
        Kind::Audit => {
            "Recomputes a pipeline's closed windows and lists the rows that differ. It changes nothing until you press Repair."
        }
        Kind::Count => "Counts the matches, and sends nothing.",
    };
    let fields = move || match kind.get() {
        Kind::Topic => vec![form.input("Target topic", "target.topic", "", |draft| &mut draft.target_topic)],
        Kind::Redrive => vec![
            form.input("Topic header", "target.topicHeader", "Spring's or Connect's", |draft| {
                &mut draft.topic_header
            }),
            form.input("Partition header", "target.partitionHeader", "Spring's or Connect's", |draft| {
                &mut draft.partition_header
            }),
        ],
        Kind::Http => vec![form.input("URL", "target.url", "https://", |draft| &mut draft.url)],
        Kind::Audit => {
            let choices = pipelines.get().into_iter().map(|name| (name.clone(), name)).collect();
            vec![form.select("Pipeline", "target.pipeline", choices, |draft| &mut draft.pipeline)]
        }
        Kind::Orders | Kind::Count => Vec::new(),
    };
    view! {
        <section class="card">
            <header>
                <h2>"Where to"</h2>
            </header>
            <div class="segments" id="targets" role="group" aria-label="Target">
                {tabs}
            </div>
            <p class="muted">{about}</p>
            {move || {
                Some(fields())
                    .filter(|fields| !fields.is_empty())
                    .map(|fields| view! { <div class="fields">{fields}</div> })
            }}
            <Show when=move || {
                matches!(kind.get(), Kind::Topic | Kind::Redrive)
            }>
                {form.check("Stamp each record with the time of sending", "renew", |draft| &mut draft.renew)}
                {form
                    .check(
                        "Add headers that name the source position and this replay",
                        "provenance",
                        |draft| &mut draft.provenance,
                    )}
            </Show>
            <Show when=move || {
                may_loop.get()
            }>
                {form
                    .check(
                        "Allow writing to the topic that is being read",
                        "allowSourceTopic",
                        |draft| &mut draft.allow_source_topic,
                    )}
            </Show>
            <Show when=move || kind.get() == Kind::Http>
                <CredentialFields draft problem=form.problem />
                <div class="fields">
                    {form
                        .input(
                            "Content type",
                            "target.contentType",
                            "The record's",
                            |draft| &mut draft.content_type,
                        )} {form.input("Time-out", "target.timeout", "30s", |draft| &mut draft.timeout)}
                    {form
                        .input(
                            "Attempts at most",
                            "target.maxAttempts",
                            "No limit",
                            |draft| &mut draft.max_attempts,
                        )}
                </div>
            </Show>
        </section>
    }
}

/// How the endpoint is signed in to.
#[component]
pub fn CredentialFields(draft: RwSignal<Draft>, problem: Signal<Option<Problem>>) -> impl IntoView {
    let form = Form { draft, problem };
    let kinds = [
        (AuthKind::None, "None"),
        (AuthKind::Bearer, "Bearer token"),
        (AuthKind::Basic, "Basic"),
        (AuthKind::Header, "A header"),
    ];
    let auth = form.value(|draft| &mut draft.auth);
    let name = move |label| form.input(label, "authName", "", |draft| &mut draft.auth_name);
    let secret = move |label| form.input(label, "target.auth", "", |draft| &mut draft.secret);
    let credentials = move || match auth.get() {
        AuthKind::None => Vec::new(),
        AuthKind::Bearer => vec![secret("Token")],
        AuthKind::Basic => vec![name("User"), secret("Password")],
        AuthKind::Header => vec![name("Name"), secret("Value")],
    };
    view! {
        <div class="fields">
            {form.select("Authentication", "authKind", named(&kinds), |draft| &mut draft.auth)} {credentials}
        </div>
    }
}
