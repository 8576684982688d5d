//! A topic's partitions and counts, and growing, purging and deleting it.

use gloo_net::http::Method;
use leptos::ev::SubmitEvent;
use leptos::prelude::*;
use leptos::task::spawn_local;
use weir_shared::access::Role;
use weir_shared::console::{Growth, PartitionDetail, TopicDetail};

use super::address::link;
use super::confirm::Confirm;
use super::poll::Polled;
use super::records::{Feed, Stage};
use super::table::{Column, table, tiles};
use super::{Address, listed, or_dash, topics};
use crate::api::{self, Commands};
use crate::components::Menu;
use crate::form::count;
use crate::format;
use crate::live::Live;

const COLUMNS: [Column; 7] = [
    ("Partition", Some(100), ""),
    ("Leader", Some(90), ""),
    ("Replicas", Some(130), ""),
    ("In sync", None, ""),
    ("First offset", Some(160), ""),
    ("End offset", Some(160), ""),
    ("Span", Some(140), ""),
];

#[component]
pub fn Partitions(name: StoredValue<String>, topic: Polled<TopicDetail>) -> impl IntoView {
    let (partitions, feed, locked) = (
        topic.part(|topic| topic.partitions.clone()),
        Feed::new(),
        expect_context::<Live>().locked_below(Role::Admin),
    );
    let (is_there, is_internal) = (topic.part(|_| true), topic.part(|topic| topic.internal));
    let held = move || match (feed.stage.get(), feed.progress.get()) {
        (Stage::Idle | Stage::Stopped, _) => "–".into(),
        (Stage::Running, progress) => format!("{}…", format::grouped(progress.matched)),
        (Stage::Ended(_), progress) => format::grouped(progress.matched),
        (Stage::Failed(cause), _) => cause,
    };
    let figures = move || {
        let (written, span) = topic.value.read().as_ref().map(|topic| (topic.ever_written, topic.span))?;
        Some(tiles([
            ("Offsets ever written", or_dash(written)),
            ("From first to end", or_dash(span)),
            ("Records held, exactly", held()),
        ]))
    };
    let row = move |index: usize| {
        partitions.read().get(index).cloned().map(|partition| cells(&name.read_value(), partition))
    };
    view! {
        {topic.standing()}
        <section class="card" hidden=move || !is_there.get()>
            <header>
                <p class="muted">
                    "Id " <code id="topic-id">{topic.part(|topic| topic.id.clone())}</code>
                    {move || is_internal.get().then_some(" · internal to Kafka")}
                </p>
                <div class="actions">
                    <button
                        id="count"
                        on:click=move |_| {
                            feed.start(
                                format!("api/topics/{}/records?format=count", name.read_value()),
                                |_| {},
                            )
                        }
                    >
                        "Count the records"
                    </button>
                    <Show when=move || !locked.get() && !is_internal.get()>
                        <Changes name topic />
                    </Show>
                </div>
            </header>
            {figures}
            <p class="muted">
                "Transaction markers, aborted records and compaction make the offsets more than the records."
            </p>
            {table("partition-list", &COLUMNS, Signal::derive(move || partitions.read().len()), row)}
        </section>
    }
    .into_any()
}

fn cells(
    topic: &str,
    PartitionDetail { partition, leader, replicas, in_sync, start, end }: PartitionDetail,
) -> AnyView {
    view! {
        <td>
            <a href=format!("ui/topics/{topic}?partitions={partition}")>{partition}</a>
        </td>
        <td class:alarming=leader
            .is_none()>{leader.map_or_else(|| "None".into(), |leader| leader.to_string())}</td>
        <td>{listed(&replicas)}</td>
        <td class:alarming=in_sync.len() != replicas.len()>{listed(&in_sync)}</td>
        <td>{or_dash(start)}</td>
        <td>{or_dash(end)}</td>
        <td>{or_dash(start.zip(end).map(|(start, end)| end - start))}</td>
    }
    .into_any()
}

#[component]
fn Changes(name: StoredValue<String>, topic: Polled<TopicDetail>) -> impl IntoView {
    let (commands, address): (Commands, _) = (expect_context(), Address::current());
    let dependents = topic.part(|topic| topic.dependents.clone());
    let warnings =
        Signal::derive(move || Some(dependents.read().iter().map(|phrase| format!("{phrase}.")).collect()));
    let [total, partitions, before] = [(); 3].map(|()| RwSignal::new(String::new()));
    let grow = move |event: SubmitEvent| {
        event.prevent_default();
        let (path, total) = (
            format!("api/topics/{}/partitions", name.read_value()),
            count::<std::num::NonZeroU32>("partitions", &total.read()),
        );
        spawn_local(async move {
            let grown = async {
                api::change(
                    Method::POST,
                    &path,
                    api::json(&Growth { partitions: total?.map_or(0, |total| total.get()) }),
                )
                .await
            };
            commands.tell(grown.await.map(|()| "Partitions added.".into()));
            topic.refresh();
        });
    };
    let purge = move || {
        let (name, force) = (name.get_value(), (!dependents.read().is_empty()).to_string());
        let path = link(
            &format!("api/topics/{name}/purge"),
            [
                ("confirm", &*name),
                ("force", &force),
                ("partitions", partitions.read().trim()),
                ("before", before.read().trim()),
            ],
        );
        spawn_local(async move {
            commands.tell(api::change(Method::POST, &path, None).await.map(|()| "Purged.".into()));
            topic.refresh();
        });
    };
    let delete = move || {
        let (name, force) = (name.get_value(), !dependents.read().is_empty());
        spawn_local(async move {
            commands.tell(
                topics::delete(&name, force)
                    .await
                    .map(|()| address.open("ui/topics"))
                    .map(|()| format!("Deleted {name}.")),
            );
        });
    };
    let field =
        |label: &'static str, name: &'static str, placeholder: &'static str, value: RwSignal<String>| {
            view! {
                <div class="fields">
                    <label>
                        {label}
                        <input
                            name=name
                            type="text"
                            autocomplete="off"
                            placeholder=placeholder
                            bind:value=value
                        />
                    </label>
                </div>
            }
        };
    view! {
        <Menu id="grow" label="Add partitions">
            <form on:submit=grow>
                {field("Partitions in all", "total", "", total)}
                <p class="note">
                    "Most keys will go to another partition from then on, and partitions cannot be taken away."
                </p> <button class="primary" disabled=move || total.read().trim().is_empty()>
                    "Add them"
                </button>
            </form>
        </Menu>
        <Confirm
            id="purge"
            label="Purge"
            phrase=name.get_value()
            warnings
            action="Delete these records for good"
            confirmed=purge
        >
            {field("Partitions", "partitions", "All", partitions)}
            {field("Only records before", "before", "A time, or 0=500, 1=900", before)}
        </Confirm>
        <Confirm
            id="delete"
            label="Delete"
            phrase=name.get_value()
            warnings
            action="Delete the topic for good"
            confirmed=delete
        >
            <p>"Its records and every group's offsets in it go too."</p>
        </Confirm>
    }
}
