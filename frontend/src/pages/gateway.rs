//! The HTTP gateway: its throughput, its consumer instances, and what it could not write.

use leptos::prelude::*;
use weir_shared::access::Standing;
use weir_shared::gateway::{
    ConsumerInstance, ConsumerState, GatewayStatus, TopicTraffic, Traffic, WriteFailure,
};
use weir_shared::replay::Sample;

use crate::chart::RateChart;
use crate::format;
use crate::live::Live;

#[component]
pub fn GatewayPage() -> impl IntoView {
    let live: Live = expect_context();
    let is_unused = live.part(|board| board.gateway == GatewayStatus::default());
    let (totals, failures) =
        (live.part(|board| board.gateway.totals), live.part(|board| board.gateway.failures.clone()));
    let (topics, instances) =
        (live.part(|board| board.gateway.topics.clone()), live.part(|board| board.gateway.consumer_count));
    let tiles = move || {
        let Traffic { written, failed, read } = totals.get();
        [
            ("Written", written, false),
            ("Not written", failed, failed > 0),
            ("Read", read, false),
            ("Consumer instances", instances.get() as u64, false),
        ]
        .map(|(name, count, alarming)| {
            view! {
                <div class:alarming=alarming>
                    <dt>{name}</dt>
                    <dd>{format::grouped(count)}</dd>
                </div>
            }
        })
    };
    view! {
        <div class="page">
            <div class="heading">
                <h2>"Gateway"</h2>
                <span class="muted">"Records over HTTP, since this server started"</span>
            </div>
            <Show when=move || !is_unused.get() fallback=Invitation>
                <section class="card">
                    <dl id="traffic" class="tiles">
                        {tiles}
                    </dl>
                </section>
                <div class="halves">
                    <Throughput title="Written a second" count=|traffic| traffic.written />
                    <Throughput title="Read a second" count=|traffic| traffic.read />
                </div>
                <Consumers />
                <Show when=move || !failures.read().is_empty()>
                    <Listing
                        id="write-failures"
                        title="Not written"
                        columns=&["Last (UTC)", "Topic", "Records", "Cause"]
                    >
                        {move || failures.get().into_iter().map(failure).collect_view()}
                    </Listing>
                </Show>
                <Show when=move || !topics.read().is_empty()>
                    <Listing
                        id="gateway-topics"
                        title="Topics"
                        columns=&["Topic", "Written", "Not written", "Read"]
                    >
                        {move || topics.get().into_iter().map(topic).collect_view()}
                    </Listing>
                </Show>
            </Show>
        </div>
    }
}

#[component]
fn Invitation() -> impl IntoView {
    let (base, identity) =
        (crate::site::base(), expect_context::<Live>().part(|board| board.identity.standing));
    let token = match identity.get_untracked() {
        Standing::Open => "",
        _ => "\\\n  -H \"Authorization: Bearer $WEIR_TOKEN\" ",
    };
    let command = format!(
        "curl {base}topics/greetings {token}\\\n  -H 'Content-Type: application/vnd.kafka.json.v2+json' \\\n  -d '{{\"records\":[{{\"value\":{{\"hello\":\"Kafka\"}}}}]}}'"
    );
    view! {
        <section class="card blank">
            <h2>"Nothing has come through yet"</h2>
            <p>
                "Programs written for Confluent's REST Proxy can produce and consume at this address. Try it:"
            </p>
            <pre>{command}</pre>
        </section>
    }
}

#[component]
fn Throughput(title: &'static str, count: fn(&Traffic) -> u64) -> impl IntoView {
    let history = expect_context::<Live>().part(move |board| {
        board
            .gateway
            .history
            .iter()
            .map(|sample| Sample { at: sample.at, processed_records: count(&sample.totals) })
            .collect()
    });
    view! {
        <section class="card rate-chart">
            <header>
                <h2>{title}</h2>
            </header>
            <RateChart history empty="Nothing in the last two minutes" />
        </section>
    }
}

#[component]
fn Listing(
    id: &'static str,
    title: &'static str,
    columns: &'static [&'static str],
    children: Children,
) -> impl IntoView {
    view! {
        <section id=id class="card">
            <header>
                <h2>{title}</h2>
            </header>
            <div class="scroll">
                <table>
                    <thead>
                        <tr>{columns.iter().map(|name| view! { <th>{*name}</th> }).collect_view()}</tr>
                    </thead>
                    <tbody>{children()}</tbody>
                </table>
            </div>
        </section>
    }
}

#[component]
fn Consumers() -> impl IntoView {
    let live: Live = expect_context();
    let shown = live.part(|board| board.gateway.consumers.clone());
    let hidden =
        live.part(|board| board.gateway.consumer_count.saturating_sub(board.gateway.consumers.len()));
    let columns = &["Group", "Instance", "State", "Topics", "Partitions", "Read", "Lag", "Last call (UTC)"];
    let more =
        move || {
            (hidden.get() > 0).then(|| view! {
                <tr>
                    <td colspan="8" class="muted">
                        {format!("And {} more; /api/gateway lists them all.", format::grouped(hidden.get()))}
                    </td>
                </tr>
            })
        };
    view! {
        <Show when=move || !shown.read().is_empty()>
            <Listing id="consumers" title="Consumer instances" columns>
                {move || shown.get().into_iter().map(consumer).collect_view()}
                {more}
            </Listing>
        </Show>
    }
}

fn consumer(instance: ConsumerInstance) -> impl IntoView {
    let (tone, state) = match instance.state {
        _ if instance.problem.is_some() => ("pill bad", "Stuck"),
        ConsumerState::Unsubscribed => ("pill", "Unsubscribed"),
        ConsumerState::Joining => ("pill warn", "Joining"),
        ConsumerState::Subscribed => ("pill good", "Subscribed"),
        ConsumerState::Assigned => ("pill good", "Assigned"),
    };
    view! {
        <tr>
            <td class="name">{instance.group}</td>
            <td class="text">
                {instance.name} " " <span class="muted">{instance.format}</span>
                {instance.problem.map(|problem| view! { <p class="note sentence">{problem}</p> })}
            </td>
            <td>
                <span class=tone>{state}</span>
            </td>
            <td class="name">{instance.topics.join(", ")}</td>
            <td>{instance.partitions}</td>
            <td>{format::grouped(instance.read)}</td>
            <td>{instance.lag.map_or_else(|| "–".into(), format::grouped)}</td>
            <td class="muted">{time_of_day(instance.last_call)}</td>
        </tr>
    }
}

fn failure(failure: WriteFailure) -> impl IntoView {
    view! {
        <tr>
            <td class="muted">{format::date(failure.at.as_second())} " " {time_of_day(failure.at)}</td>
            <td class="name">{failure.topic}</td>
            <td>{format::grouped(failure.records)}</td>
            <td class="text">
                <p class="sentence">{failure.cause}</p>
                {failure
                    .after_answer
                    .then(|| view! { <p class="note">"The sender was answered 202, and does not know."</p> })}
            </td>
        </tr>
    }
}

fn topic(TopicTraffic { topic, totals }: TopicTraffic) -> impl IntoView {
    view! {
        <tr>
            <td class="text">{topic}</td>
            {[totals.written, totals.failed, totals.read]
                .map(|count| view! { <td>{format::grouped(count)}</td> })}
        </tr>
    }
}

fn time_of_day(time: jiff::Timestamp) -> String {
    format::with_seconds(time.as_second())
}
