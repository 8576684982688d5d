//! The frame around one topic's pages.

use leptos::prelude::*;
use leptos_router::hooks::use_params_map;
use weir_shared::console::TopicDetail;

use super::partitions::Partitions;
use super::poll::{OFTEN, Polled};
use super::records::Records;
use super::settings::SettingsTable;
use crate::{api, format};

#[component]
pub fn TopicPage() -> impl IntoView {
    let params = use_params_map();
    let [name, tab] =
        ["name", "tab"].map(|part| Memo::new(move |_| params.read().get(part).unwrap_or_default()));
    move || frame(api::escape(&name.get()), tab)
}

fn frame(name: String, tab: Memo<String>) -> AnyView {
    let path = format!("api/topics/{name}");
    let topic = Polled::<TopicDetail>::new(
        {
            let path = path.clone();
            move || path.clone()
        },
        OFTEN,
    );
    let facts = topic.part(|topic| {
        let span = topic.span.map(|span| format!(" · up to {}", format::counted(span, "record")));
        format::counted(topic.partitions.len() as u64, "partition") + &span.unwrap_or_default()
    });
    let (dependents, name) = (topic.part(|topic| topic.dependents.clone()), StoredValue::new(name));
    // Never yet answered, as for a topic that is missing or is beyond the caller's.
    let is_refused = Memo::new(move |_| topic.value.read().is_none() && topic.problem.read().is_some());
    let link = move |(part, title): (&'static str, &'static str)| {
        let href = format!("ui/topics/{}/{part}", name.read_value());
        view! {
            <a
                href=href.trim_end_matches('/').to_owned()
                aria-current=move || (*tab.read() == part).then_some("page")
            >
                {title}
            </a>
        }
    };
    view! {
        <div class="page">
            <div class="heading">
                <h2>{name.get_value()}</h2>
                <span id="facts" class="muted">
                    {facts}
                </span>
                <div class="actions">
                    <nav class="segments" aria-label="The topic's pages">
                        {[("", "Records"), ("partitions", "Partitions"), ("settings", "Settings")].map(link)}
                    </nav>
                </div>
            </div>
            {move || match tab.read().as_str() {
                _ if is_refused.get() => topic.standing(),
                "partitions" => view! { <Partitions name topic /> }.into_any(),
                "settings" => {
                    view! { <SettingsTable path=format!("{path}/settings") dependents=Some(dependents) /> }
                        .into_any()
                }
                _ => view! { <Records name edges=topic.part(|topic| topic.partitions.clone()) /> }.into_any(),
            }}
        </div>
    }
    .into_any()
}
