//! The fields of a new pipeline.

use leptos::prelude::*;
use weir_shared::Problem;
use weir_shared::pipeline::{FieldKind, LatePolicy, SampledField};

use super::draft::{Draft, has, toggle};
use crate::form::{Form, TopicSuggestions, named};

#[component]
pub fn Fields(
    draft: RwSignal<Draft>,
    problem: Signal<Option<Problem>>,
    sampled: Memo<Vec<SampledField>>,
) -> impl IntoView {
    let form = Form { draft, problem };
    let policies = named(&[(LatePolicy::Correct, "Correct their window"), (LatePolicy::Drop, "Are dropped")]);
    view! {
        <TopicSuggestions />
        <section class="card">
            <header>
                <h2>"What to count"</h2>
            </header>
            <div class="fields">
                {form.input("Topic", "topic", "", |draft| &mut draft.topic)}
                {form.input("Name", "name", "After the topic", |draft| &mut draft.name)}
            </div>
            <Show when=move || !sampled.read().is_empty()>
                <div class="scroll">
                    <table class="sampled">
                        <thead>
                            <tr>
                                <th>"Field"</th>
                                <th>"Example"</th>
                                <th>"Use as"</th>
                            </tr>
                        </thead>
                        <tbody>
                            <For
                                each=move || sampled.get()
                                key=|field| field.path.clone()
                                children=move |field| offer(draft, field)
                            />
                        </tbody>
                    </table>
                </div>
            </Show>
            <div class="fields">
                {form.input("Time field", "time", "Kafka's timestamp", |draft| &mut draft.time)}
                {form.input("Key fields", "key", "None", |draft| &mut draft.key)}
            </div>
            <div class="fields">
                {form
                    .input(
                        "Measures: sum, min, max or avg",
                        "measures",
                        "sum(amount), largest = max(amount)",
                        |draft| &mut draft.measures,
                    )}
            </div>
            {form.filter(|draft| &mut draft.filter)}
        </section>
        <section class="card">
            <header>
                <h2>"Windows"</h2>
            </header>
            <div class="fields">
                {form.input("Length", "window", "1m", |draft| &mut draft.window)}
                {form.input("Grace", "grace", "10s", |draft| &mut draft.grace)}
                {form.input("Time zone", "timezone", "UTC", |draft| &mut draft.timezone)}
            </div>
            <div class="fields">
                {form.select("Late records", "late", policies, |draft| &mut draft.late)}
                {form.input("Publish to Kafka", "emit", "never, close or 10s", |draft| &mut draft.emit)}
            </div>
        </section>
        <section class="card">
            <header>
                <h2>"History"</h2>
            </header>
            {form.bound("From", ["from", "fromKind"], "The beginning", |draft| &mut draft.from)}
            <div class="fields">
                {form.input("Records read a second", "rate", "No limit", |draft| &mut draft.rate)}
                {form.input("Delete windows after", "retain", "Never; or 90d", |draft| &mut draft.retain)}
            </div>
        </section>
    }
}

fn offer(draft: RwSignal<Draft>, SampledField { path, kind, example, .. }: SampledField) -> impl IntoView {
    let button = |text: &'static str, item: String, list: fn(&mut Draft) -> &mut String| {
        let (own, name) = (item.clone(), format!("{text} {path}"));
        let choose = move |_| {
            let mut draft = draft.write();
            // There is one time field at most.
            if text == "Time" && draft.time != item {
                draft.time.clear();
            }
            toggle(list(&mut draft), &item);
        };
        view! {
            <button
                type="button"
                aria-label=name
                aria-pressed=move || has(list(&mut draft.get()), &own).to_string()
                on:click=choose
            >
                {text}
            </button>
        }
    };
    let time = matches!(kind, FieldKind::Time | FieldKind::Epoch)
        .then(|| button("Time", path.clone(), |draft| &mut draft.time));
    let key = (kind != FieldKind::Time).then(|| button("Key", path.clone(), |draft| &mut draft.key));
    let measures = ["Sum", "Avg", "Min", "Max"]
        .into_iter()
        .filter(|_| matches!(kind, FieldKind::Number | FieldKind::Epoch));
    let measures: Vec<_> = measures
        .map(|text| button(text, format!("{}({path})", text.to_lowercase()), |draft| &mut draft.measures))
        .collect();
    view! {
        <tr>
            <td>
                <code>{path.clone()}</code>
            </td>
            <td class="muted example">{example}</td>
            <td>
                <div class="segments">{time} {key} {measures}</div>
            </td>
        </tr>
    }
}
