//! The controls that forms are made of. A form edits one draft, which holds its fields as they are typed.

mod values;

use leptos::prelude::*;
pub use values::{BoundDraft, BoundKind, count, given, needed};
use weir_shared::Problem;
use weir_shared::console::Topics;

use crate::api;

/// Finds one of the draft's fields, to read or to write.
type Lens<D, T> = fn(&mut D) -> &mut T;

/// Makes the controls. Each is named after the request's field, which is how a refusal finds it.
pub struct Form<D> {
    pub draft: RwSignal<D>,
    pub problem: Signal<Option<Problem>>,
}

// Not derived, which would ask for a draft that is `Copy`.
impl<D> Copy for Form<D> {}

impl<D> Clone for Form<D> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<D: Clone + Send + Sync + 'static> Form<D> {
    pub fn filter(self, lens: Lens<D, String>) -> AnyView {
        view! {
            <div class="fields">
                <label>
                    "Filter, in CEL over key, value, headers, partition, offset and timestamp"
                    <textarea
                        name="filter"
                        rows="2"
                        spellcheck="false"
                        placeholder="value.status == 'failed'"
                        aria-invalid=self.is_invalid("filter")
                        prop:value=self.value(lens)
                        on:input=move |event| *lens(&mut self.draft.write()) = event_target_value(&event)
                    ></textarea>
                </label>
            </div>
        }
        .into_any()
    }

    pub fn value<T: Clone + PartialEq + Send + Sync + 'static>(
        self,
        lens: impl Fn(&mut D) -> &mut T + Send + Sync + 'static,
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

    pub fn input(
        self,
        label: &'static str,
        name: &'static str,
        placeholder: &'static str,
        lens: impl Fn(&mut D) -> &mut String + Copy + Send + Sync + 'static,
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

    pub fn check(self, label: &'static str, name: &'static str, lens: Lens<D, bool>) -> AnyView {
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

    pub fn select<T: Clone + PartialEq + Send + Sync + 'static>(
        self,
        label: &'static str,
        name: &'static str,
        choices: Vec<(T, String)>,
        lens: impl Fn(&mut D) -> &mut T + Copy + Send + Sync + 'static,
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
    pub fn bound(
        self,
        label: &'static str,
        [name, kind_name]: [&'static str; 2],
        edge: &str,
        lens: Lens<D, BoundDraft>,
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

pub fn named<T: Copy>(choices: &[(T, &str)]) -> Vec<(T, String)> {
    choices.iter().map(|&(choice, text)| (choice, text.into())).collect()
}

/// What a field for a topic offers.
#[component]
pub fn TopicSuggestions() -> impl IntoView {
    let topics = LocalResource::new(|| api::get::<Topics>("api/topics"));
    let suggestions = move || {
        let topics = topics.get().and_then(Result::ok).unwrap_or_default().topics.into_iter();
        topics
            .filter(|topic| !topic.name.starts_with("__"))
            .map(|topic| view! { <option value=topic.name /> })
            .collect_view()
    };
    view! { <datalist id="topics">{suggestions}</datalist> }
}
