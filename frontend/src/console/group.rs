//! One consumer group: its members, and its lag in each partition.

use std::collections::BTreeMap;

use gloo_net::http::Method;
use leptos::prelude::*;
use leptos::task::spawn_local;
use weir_shared::console::{GroupDetail, GroupPartition, Member};

use super::address::link;
use super::confirm::Confirm;
use super::poll::{OFTEN, Polled};
use super::reset::{History, ResetForm};
use super::table::{Column, sort_rows, table, tiles};
use super::{Address, groups, listed, or_dash};
use crate::api::{self, Commands};
use crate::format;

const SAMPLES_KEPT: usize = 30;
const COLUMNS: [Column; 7] = [
    ("Topic", None, "name"),
    ("Partition", Some(90), ""),
    ("Committed", Some(140), ""),
    ("End", Some(140), ""),
    ("Lag", Some(110), "lag"),
    ("Trend", Some(190), ""),
    ("Member", None, ""),
];
const MEMBER_COLUMNS: [Column; 4] =
    [("Client", None, ""), ("Host", Some(160), ""), ("Partitions", None, ""), ("Member id", None, "")];

/// Each partition's lag at the last answers, with their times in seconds.
type Samples = BTreeMap<(String, i32), Vec<(f64, u64)>>;

#[component]
pub fn GroupPage() -> impl IntoView {
    let name = Address::current().get("name");
    move || Some(name.get()).filter(|name| !name.is_empty()).map(page)
}

fn page(name: String) -> AnyView {
    let (path, sort) =
        (StoredValue::new(format!("api/groups/{}", api::escape(&name))), Address::current().get("sort"));
    let (group, samples, commands) = (
        Polled::<GroupDetail>::new(move || path.get_value(), OFTEN),
        RwSignal::new(Samples::new()),
        expect_context::<Commands>(),
    );
    Effect::new(move || {
        let (now, mut samples) = (js_sys::Date::now() / 1000.0, samples.write());
        for one in group.value.read().iter().flat_map(|group| &group.partitions) {
            let kept = samples.entry((one.topic.clone(), one.partition)).or_default();
            kept.extend(one.lag.map(|lag| (now, lag)));
            kept.drain(..kept.len().saturating_sub(SAMPLES_KEPT));
        }
    });
    let partitions = group.part(move |group| {
        let mut rows = group.partitions.clone();
        sort_rows(&mut rows, &sort.read(), |one, by| one.lag.filter(|_| by == "lag").map(|lag| lag as f64));
        rows
    });
    let (members, state, is_there) = (
        group.part(|group| group.members.clone()),
        group.part(|group| group.state.clone()),
        group.part(|_| true),
    );
    let name = StoredValue::new(name);
    let row = move |index: usize| {
        let one = partitions.read().get(index)?.clone();
        let client = members
            .read()
            .iter()
            .find(|member| Some(&member.id) == one.member.as_ref())
            .map(|member| member.client_id.clone());
        let trend = trend(samples.read().get(&(one.topic.clone(), one.partition)).map_or(&[], Vec::as_slice));
        Some(cells(&name.read_value(), one, trend, client))
    };
    let member = move |index: usize| {
        let (Member { id, client_id, host }, mut by_topic) =
            (members.read().get(index)?.clone(), BTreeMap::<_, Vec<_>>::new());
        partitions
            .read()
            .iter()
            .filter(|one| one.member.as_ref() == Some(&id))
            .for_each(|one| by_topic.entry(one.topic.clone()).or_default().push(one.partition));
        let assigned = by_topic
            .iter()
            .map(|(topic, numbers)| format!("{topic}: {}", listed(numbers)))
            .collect::<Vec<_>>()
            .join("; ");
        Some(
            view! {
                <td>{client_id}</td>
                <td>{host}</td>
                <td title=assigned.clone()>{assigned.clone()}</td>
                <td class="muted">{id}</td>
            }
            .into_any(),
        )
    };
    let figures = group.part(|group| {
        vec![
            ("Lag", or_dash(group.lag)),
            ("Members", format::grouped(group.members.len())),
            ("Partitions", format::grouped(group.partitions.len())),
        ]
    });
    let delete = move || {
        let path = link(&path.read_value(), [("confirm", &**name.read_value())]);
        spawn_local(async move {
            commands.tell(
                api::change(Method::DELETE, &path, None).await.map(|()| "The group is deleted.".into()),
            );
            group.refresh();
        });
    };
    let warnings = Signal::derive(move || {
        Some(Vec::from_iter((!members.read().is_empty()).then(|| "Stop its consumers first.".into())))
    });
    view! {
        <div class="page">
            <div class="heading">
                <h2>{name.get_value()}</h2>
                <span id="state">{move || is_there.get().then(|| groups::state(&state.read()))}</span>
                <div class="actions" hidden=move || ["", "Dead"].contains(&state.read().as_str())>
                    <Confirm
                        id="delete"
                        label="Delete"
                        phrase=name.get_value()
                        warnings
                        action="Delete the group"
                        confirmed=delete
                    >
                        <p>"Weir keeps its offsets, so that this can be undone here."</p>
                    </Confirm>
                </div>
            </div>
            {group.standing()}
            <div class="stack" hidden=move || !is_there.get()>
                <section class="card">
                    {move || tiles(figures.get())}
                    {table("lag-list", &COLUMNS, Signal::derive(move || partitions.read().len()), row)}
                </section>
                <section class="card" hidden=move || members.read().is_empty()>
                    <header>
                        <h2>"Members"</h2>
                    </header>
                    {table(
                        "member-list",
                        &MEMBER_COLUMNS,
                        Signal::derive(move || members.read().len()),
                        member,
                    )}
                </section>
                <ResetForm path group />
                <History path group />
            </div>
        </div>
    }
    .into_any()
}

fn cells(group: &str, one: GroupPartition, trend: AnyView, client: Option<String>) -> AnyView {
    let (number, at) = (one.partition.to_string(), format!("group:{group}"));
    let is_overtaken = one.committed.is_some() && one.committed < one.start;
    view! {
        <td title=one.topic.clone()>
            <a href=format!("ui/topics/{}", one.topic)>{one.topic.clone()}</a>
        </td>
        <td>{one.partition}</td>
        <td
            class:alarming=is_overtaken
            title=if is_overtaken {
                "Retention has removed records that the group had not read"
            } else {
                "Show the records from here"
            }
        >
            {one
                .committed
                .map(|offset| {
                    view! {
                        <a href=link(
                            &format!("ui/topics/{}", one.topic),
                            [("partitions", &*number), ("at", &at)],
                        )>{format::grouped(offset)}</a>
                    }
                })}
        </td>
        <td>{or_dash(one.end)}</td>
        <td class="lag" class:muted=one.lag.is_none_or(|lag| lag == 0)>
            {or_dash(one.lag)}
        </td>
        <td class="trend">{trend}</td>
        <td>{client}</td>
    }
    .into_any()
}

fn trend(samples: &[(f64, u64)]) -> AnyView {
    let [(since, first), .., (now, last)] = *samples else { return ().into_any() };
    let (least, most) =
        samples.iter().fold((first, first), |(least, most), &(_, lag)| (least.min(lag), most.max(lag)));
    let height = |lag: u64| if most == least { 0.5 } else { (lag - least) as f64 / (most - least) as f64 };
    let point = |&(at, lag): &(f64, u64)| {
        format!("{:.1},{:.1} ", 80.0 * (at - since) / (now - since).max(0.001), 17.0 - 16.0 * height(lag))
    };
    let speed = (last as f64 - first as f64) / (now - since).max(0.001);
    let (class, text) = match speed.abs() {
        0.0 => ("muted", "steady".into()),
        size => (
            if speed > 0.0 { "rising" } else { "falling" },
            format!(
                "{}{}/s",
                if speed > 0.0 { "+" } else { "−" },
                format::grouped(if size < 10.0 { (size * 10.0).ceil() / 10.0 } else { size.round() })
            ),
        ),
    };
    view! {
        <span class=class>
            <svg viewBox="0 0 80 18" aria-hidden="true">
                <polyline points=String::from_iter(samples.iter().map(point)) />
            </svg>
            {text}
        </span>
    }
    .into_any()
}
