//! A new topic, with its usual settings in plain words.

use std::collections::BTreeMap;

use leptos::ev::SubmitEvent;
use leptos::prelude::*;
use leptos::task::spawn_local;
use weir_shared::Problem;
use weir_shared::access::Role;
use weir_shared::console::{NewTopic, TopicDetail};
use weir_shared::numbers::parse_count;

use super::Address;
use super::poll::banner;
use crate::api::{self, problem};
use crate::components::Locked;
use crate::form::{Form, count, given, named, needed};
use crate::live::Live;

const TIME_UNITS: [(u64, &str); 3] = [(86_400_000, "days"), (3_600_000, "hours"), (60_000, "minutes")];
const SIZE_UNITS: [(u64, &str); 2] = [(1 << 20, "MiB"), (1 << 30, "GiB")];
const POLICIES: [(&str, &str); 5] = [
    ("", "As the cluster does by default"),
    ("delete", "Delete old records"),
    ("never", "Keep every record for ever"),
    ("compact", "Keep the newest record of each key (compaction)"),
    ("compact,delete", "Keep the newest of each key, and delete old ones too"),
];
const CODECS: [(&str, &str); 7] = [
    ("", "As the cluster does by default"),
    ("producer", "As each producer sends them"),
    ("zstd", "zstd: small and fast"),
    ("lz4", "lz4: the fastest"),
    ("snappy", "snappy"),
    ("gzip", "gzip: small and slow"),
    ("uncompressed", "Not at all"),
];

/// A number as it is typed, and its unit.
type Amount = (String, u64);

#[derive(Clone, Debug, PartialEq)]
struct Draft {
    name: String,
    partitions: String,
    replicas: String,
    policy: &'static str,
    age: Amount,
    size: Amount,
    lag: Amount,
    segment: Amount,
    codec: &'static str,
}

impl Draft {
    fn new() -> Self {
        let [days, mebibytes, gibibytes] =
            [TIME_UNITS[0].0, SIZE_UNITS[0].0, SIZE_UNITS[1].0].map(|unit| (String::new(), unit));
        let [name, partitions, replicas] = Default::default();
        Self {
            name,
            partitions,
            replicas,
            policy: "",
            age: days.clone(),
            size: gibibytes,
            lag: days,
            segment: mebibytes,
            codec: "",
        }
    }

    /// Fields that are not on show play no part.
    fn settings(&self) -> Result<BTreeMap<String, String>, Problem> {
        let (deletes, compacts) = (self.policy.contains("delete"), self.policy.contains("compact"));
        let words = match self.policy {
            "never" => vec![("cleanup.policy", "delete"), ("retention.ms", "-1"), ("retention.bytes", "-1")],
            policy => vec![("cleanup.policy", policy)],
        };
        let words =
            words.into_iter().chain([("compression.type", self.codec)]).filter(|(_, word)| !word.is_empty());
        let mut settings: BTreeMap<_, _> = words.map(|(name, word)| (name.into(), word.into())).collect();
        for (name, (text, unit), applies) in [
            ("retention.ms", &self.age, deletes),
            ("retention.bytes", &self.size, deletes),
            ("max.compaction.lag.ms", &self.lag, compacts),
            ("segment.bytes", &self.segment, true),
        ] {
            if let Some(text) = given(text).filter(|_| applies) {
                let amount = parse_count(&text).and_then(|count| count.get().checked_mul(*unit));
                settings.insert(
                    name.into(),
                    amount
                        .ok_or_else(|| {
                            problem(Some(name), format!("`{text}` is not a whole number above 0."))
                        })?
                        .to_string(),
                );
            }
        }
        Ok(settings)
    }

    fn request(&self) -> Result<NewTopic, Problem> {
        Ok(NewTopic {
            name: needed("name", &self.name, "the topic a name")?,
            partitions: count("partitions", &self.partitions)?.map(std::num::NonZeroU32::get),
            replicas: count("replicas", &self.replicas)?.map(std::num::NonZeroU16::get),
            settings: self.settings()?,
        })
    }
}

#[component]
pub fn NewTopicPage() -> impl IntoView {
    let (address, locked) = (Address::current(), expect_context::<Live>().locked_below(Role::Admin));
    let (draft, problem, is_busy) =
        (RwSignal::new(Draft::new()), RwSignal::new(None::<Problem>), RwSignal::new(false));
    let form = Form { draft, problem: problem.into() };
    let submit = move |event: SubmitEvent| {
        event.prevent_default();
        let request = draft.read().request();
        is_busy.set(true);
        spawn_local(async move {
            match async { api::post::<TopicDetail>("api/topics", &request?).await }.await {
                Ok(topic) => address.open(&format!("ui/topics/{}", topic.name)),
                Err(refusal) => _ = problem.try_set(Some(refusal)),
            }
            is_busy.try_set(false);
        });
    };
    let amount = move |label, name, units: &[(u64, &str)], lens: fn(&mut Draft) -> &mut Amount| {
        view! {
            <div class="fields">
                {form.input(label, name, "The cluster's default", move |draft| &mut lens(draft).0)}
                {form.select("Unit", "unit", named(units), move |draft| &mut lens(draft).1)}
            </div>
        }
    };
    let policy = form.value(|draft| &mut draft.policy);
    let settings = move || {
        draft
            .read()
            .settings()
            .unwrap_or_default()
            .iter()
            .map(|(name, value)| format!("{name}={value}\n"))
            .collect::<String>()
    };
    view! {
        <div class="page narrow">
            <div class="heading">
                <h2>"New topic"</h2>
            </div>
            <Locked needs=Role::Admin />
            <section class="card">
                <form class="form" on:submit=submit>
                    <div class="fields">
                        {form.input("Name", "name", "payments", |draft| &mut draft.name)}
                    </div>
                    <div class="fields">
                        {form
                            .input(
                                "Partitions: how many consumers can share it",
                                "partitions",
                                "The cluster's default",
                                |draft| &mut draft.partitions,
                            )}
                        {form
                            .input(
                                "Replicas: on how many brokers it is kept",
                                "replicas",
                                "The cluster's default",
                                |draft| &mut draft.replicas,
                            )}
                    </div>
                    <div class="fields">
                        {form.select("What to keep", "policy", named(&POLICIES), |draft| &mut draft.policy)}
                    </div>
                    <Show when=move || {
                        policy.get().contains("delete")
                    }>
                        {amount("Delete records after", "retention.ms", &TIME_UNITS, |draft| &mut draft.age)}
                        {amount(
                            "Or once a partition is larger than",
                            "retention.bytes",
                            &SIZE_UNITS,
                            |draft| &mut draft.size,
                        )}
                    </Show>
                    <Show when=move || {
                        policy.get().contains("compact")
                    }>
                        {amount(
                            "Remove a replaced record after at most",
                            "max.compaction.lag.ms",
                            &TIME_UNITS,
                            |draft| &mut draft.lag,
                        )}
                    </Show>
                    <div class="fields">
                        {form
                            .select(
                                "Compress records on disk",
                                "codec",
                                named(&CODECS),
                                |draft| &mut draft.codec,
                            )}
                    </div>
                    {amount(
                        "Size of a segment; records are removed a segment at a time",
                        "segment.bytes",
                        &SIZE_UNITS,
                        |draft| &mut draft.segment,
                    )}
                    <pre id="chosen" class="muted">
                        {settings}
                    </pre>
                    {move || problem.get().map(|problem| banner(problem.detail))}
                    <button class="primary" disabled=move || locked.get() || is_busy.get()>
                        "Create the topic"
                    </button>
                </form>
            </section>
        </div>
    }
    .into_any()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_fields_on_show_become_settings() {
        let typed = Draft { age: (" 1,000 ".into(), 60_000), lag: ("2".into(), 3_600_000), ..Draft::new() };
        let settings = |policy| format!("{:?}", Draft { policy, ..typed.clone() }.settings().unwrap());
        assert_eq!(settings(""), "{}");
        assert_eq!(settings("delete"), r#"{"cleanup.policy": "delete", "retention.ms": "60000000"}"#);
        assert_eq!(
            settings("compact"),
            r#"{"cleanup.policy": "compact", "max.compaction.lag.ms": "7200000"}"#
        );
        assert!(Draft { segment: ("1,5".into(), 1), ..typed }.settings().is_err());
    }
}
