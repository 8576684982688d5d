//! One pipeline's live results, with the order scenario's controls beside them.

use leptos::prelude::*;
use leptos_router::hooks::use_params_map;
use weir_shared::orders::PIPELINE;
use weir_shared::pipeline::{Definition, PipelineStatus};

use crate::chart::{Chart, RangePicker, Series, Viewport};
use crate::components::{Generator, KeyLookup, OrderFlow, Processor, Rejects, Replays, Subject, TopKeys};
use crate::format;
use crate::live::Live;
use crate::pipeline::{self, Actions, Notes};
use crate::replay::{AuditButton, AuditCard};

#[component]
pub fn Overview() -> impl IntoView {
    let live: Live = expect_context();
    let parameters = use_params_map();
    let names = live.part(|board| board.pipelines.keys().cloned().collect::<Vec<_>>());
    // The page below is built anew only when one of these changes.
    let shown = live.part(move |board| {
        let chosen = parameters.read().get("name").and_then(|name| board.pipelines.get(&name));
        let status =
            chosen.or(board.pipelines.get(PIPELINE)).or(board.pipelines.values().next())?.status.as_ref()?;
        Some((
            status.definition.clone(),
            status.window_seconds,
            board.orders.is_some() && status.name == PIPELINE,
        ))
    });
    let tab = move |name: String| {
        let own = name.clone();
        let is_shown =
            move || shown.read().as_ref().is_some_and(|shown| shown.0.name == own).then_some("page");
        view! {
            <a href=pipeline::address(&name) aria-current=is_shown>
                {name.clone()}
            </a>
        }
    };
    let tabs = move || {
        view! {
            <nav class="segments tabs" aria-label="Pipelines">
                <For each=move || names.get() key=Clone::clone children=tab />
                <a id="new-pipeline" href="ui/new-pipeline">
                    "+ New"
                </a>
            </nav>
        }
    };
    move || {
        match shown.get() {
        Some((definition, step, scenario)) => view! {
            <PipelinePage definition step=step.into() scenario>
                {tabs()}
            </PipelinePage>
        }.into_any(),
        None => view! {
            <section class="card blank">
                <h2>"No pipelines yet"</h2>
                <p>
                    "A pipeline keeps exact, live statistics over a topic of JSON records, by time window and key."
                </p>
                <a id="new-pipeline" class="button primary" href="ui/new-pipeline">
                    "New pipeline"
                </a>
            </section>
        }
        .into_any(),
    }
    }
}

/// `children` go beside its buttons.
#[component]
fn PipelinePage(definition: Definition, step: i64, scenario: bool, children: Children) -> impl IntoView {
    let live: Live = expect_context();
    let subject = Subject::new(&definition, step, scenario);
    let viewport = Viewport::new(live, subject.pipeline, step);
    let status = subject.part(live, |board| board.status.clone());
    let audit = RwSignal::new(None);
    let words = subject.words.get_value();
    let chart = |title: &str, series, time_ticks| {
        view! { <Chart title=title.to_owned() series viewport time_ticks /> }
    };
    let measure =
        |name: &String| chart(if scenario { "Amount" } else { name }, Series::Measure(name.clone()), 4);
    let measures = definition.measures.keys().map(measure);
    let has_key = definition.key.as_ref().is_some_and(|key| !key.as_slice().is_empty());
    let problem = live.part(move |board| {
        // With a fault on show already, this would be the same cause in other words.
        let own = status.read().as_ref().and_then(|status| status.problem.clone());
        let jobs = board.orders.as_ref().filter(|_| scenario).and_then(|orders| orders.problem.clone());
        own.or(jobs).filter(|_| board.health.faults.is_empty())
    });

    let zone = definition.timezone.clone().unwrap_or_else(|| "UTC".into());
    view! {
        <div class="heading">{children()} <Actions subject viewport status has_key /></div>
        <Notes status newest=viewport.newest />
        {move || {
            problem
                .get()
                .map(|cause| {
                    view! {
                        <p class="banner">
                            <strong>"Waiting"</strong>
                            <span>{cause}</span>
                        </p>
                    }
                })
        }}
        <div class="overview" class:with-controls=scenario>
            {scenario.then(|| view! { <OrderFlow /> })}
            <div class="results">
                <div class="toolbar">
                    <p id="pipeline-summary" class="muted">
                        {move || status.read().as_ref().map(summary)}
                    </p>
                    <ul class="legend">
                        <li class="closed">"Closed"</li>
                        <li class="open">"Open"</li>
                        <li class="corrected">"Corrected"</li>
                        <Show when=move || !viewport.gaps.read().is_empty()>
                            <li class="gap">"May be incomplete"</li>
                        </Show>
                        <li>{zone}</li>
                    </ul>
                    <RangePicker viewport />
                    <AuditButton subject viewport audit />
                </div>
                {chart(&words.records, Series::Count, 6)}
                <AuditCard audit />
                <div class="pair">
                    {measures.collect_view()} {has_key.then(|| chart(&words.keys, Series::Keys, 4))}
                </div>
                {has_key
                    .then(|| {
                        view! {
                            <div class="pair">
                                <TopKeys subject viewport />
                                <KeyLookup subject viewport />
                            </div>
                        }
                    })}
                <Rejects subject />
            </div>
            {scenario
                .then(|| {
                    view! {
                        <aside class="controls">
                            <Replays />
                            <Generator />
                            <Processor />
                        </aside>
                    }
                })}
        </div>
    }
}

fn summary(status: &PipelineStatus) -> impl IntoView + use<> {
    let counts = [(status.late, "late"), (status.rejected, "rejected"), (status.expired, "expired unread")];
    let notable = counts.iter().filter(|(count, _)| *count > 0);
    let notable: String =
        notable.map(|(count, what)| format!(" · {} {what}", format::grouped(count))).collect();
    // Live, a few offsets are always on their way.
    let behind =
        status.lag.filter(|&lag| lag > 1000).map(|lag| format!(" · {} behind", format::grouped(lag)));
    view! {
        <code>{status.topic.clone()}</code>
        {format!(" {} counted{notable}{} ", format::grouped(status.records), behind.unwrap_or_default())}
    }
}
