//! The fields of a new replay.

use leptos::prelude::*;
use weir_shared::Problem;

use super::draft::{AuthKind, Draft, Kind};
use crate::form::{Form, TopicSuggestions, named};
use crate::live::Live;

#[component]
pub fn Fields(draft: RwSignal<Draft>, problem: Signal<Option<Problem>>) -> impl IntoView {
    let form = Form { draft, problem };
    let chooses_records = Memo::new(move |_| draft.read().kind != Kind::Audit);
    view! {
        <TopicSuggestions />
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
            <Show when=move || chooses_records.get()>{form.filter(|draft| &mut draft.filter)}</Show>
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
fn TargetCard(form: Form<Draft>) -> impl IntoView {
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
