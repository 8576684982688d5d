//! One pipeline's live results, with the order scenario's controls beside them.

use leptos::prelude::*;
use weir_shared::orders::PIPELINE;
use weir_shared::pipeline::{Definition, PipelineStatus};

use crate::chart::{Chart, RangePicker, Series, Viewport};
use crate::components::{Generator, KeyLookup, OrderFlow, Processor, Rejects, Replays, Subject, TopKeys};
use crate::format;
use crate::live::Live;
use crate::replay::{AuditButton, AuditCard};

const EXAMPLE: &str = "[[pipeline]]\nname = \"payments\"\ntopic = \"payments\"\nkey = \"customerId\"\nmeasures = { total = \"sum(amount)\" }";

#[component]
pub fn Overview() -> impl IntoView {
    let live: Live = expect_context();
    let chosen = RwSignal::new(PIPELINE.to_owned());
    let names = live.part(|board| board.pipelines.keys().cloned().collect::<Vec<_>>());
    // The page below is built anew only when one of these changes.
    let shown = live.part(move |board| {
        let pipeline = board.pipelines.get(&*chosen.read()).or(board.pipelines.values().next())?;
        let status = pipeline.status.as_ref()?;
        Some((
            status.definition.clone(),
            status.window_seconds,
            board.orders.is_some() && status.name == PIPELINE,
        ))
    });
    let tab = move |name: String| {
        let (own, label) = (name.clone(), name.clone());
        let is_shown = move || shown.read().as_ref().is_some_and(|shown| shown.0.name == own).to_string();
        view! {
            <button aria-pressed=is_shown on:click=move |_| chosen.set(name.clone())>
                {label}
            </button>
        }
    };
    let page = move || match shown.get() {
        Some((definition, step, scenario)) => {
            view! { <PipelinePage definition step=step.into() scenario /> }.into_any()
        }
        None => view! {
            <section class="card blank">
                <h2>"No pipelines yet"</h2>
                <p>
                    "Describe one in " <code>"weir.toml"</code> " and start Weir with "
                    <code>"--config weir.toml"</code> "."
                </p>
                <pre>{EXAMPLE}</pre>
            </section>
        }
        .into_any(),
    };
    view! {
        <Show when=move || { names.read().len() > 1 }>
            <nav class="segments tabs" aria-label="Pipelines">
                <For each=move || names.get() key=Clone::clone children=tab />
            </nav>
        </Show>
        {page}
    }
}

#[component]
fn PipelinePage(definition: Definition, step: i64, scenario: bool) -> impl IntoView {
    let live: Live = expect_context();
    let subject = Subject::new(&definition, step, scenario);
    let viewport = Viewport::new(live, subject.pipeline, step);
    let status = subject.part(live, |board| board.status.clone());
    let audit = RwSignal::new(None);
    let words = subject.words.get_value();
    let chart = |title: &str, series, time_ticks| {
        view! { <Chart title=format!("{title} per {}", words.window) series viewport time_ticks /> }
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

    view! {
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
                        <li>"UTC"</li>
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
