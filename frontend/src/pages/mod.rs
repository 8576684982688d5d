//! The frame around every page, and the pages in it.

mod audit_log;
mod gateway;
mod new_pipeline;
mod new_replay;
mod overview;
mod replay;
mod replays;

use audit_log::AuditLogPage;
use gateway::GatewayPage;
use leptos::prelude::*;
use leptos_router::components::{A, Route, Router, Routes};
use leptos_router::hooks::use_location;
use leptos_router::path;
use new_pipeline::NewPipeline;
use new_replay::NewReplay;
use overview::Overview;
use replay::ReplayPage;
use replays::ReplayList;
use weir_shared::access::Role;
use weir_shared::live::Board;
use weir_shared::replay::ReplayState;

use crate::api::{Commands, Notice};
use crate::components::{Account, Instances, ThemeToggle};
use crate::console::{BrokerList, GroupList, GroupPage, NewTopicPage, TopicList, TopicPage};
use crate::live::{Link, Live};
use crate::{format, site};

#[component]
pub fn Shell() -> impl IntoView {
    view! {
        <Router base=site::path("ui")>
            <Frame />
        </Router>
    }
}

#[component]
fn Frame() -> impl IntoView {
    let (live, commands) = (Live::connect(), Commands::default());
    crate::console::follow_history();
    provide_context(live);
    provide_context(commands);
    let (faults, limit) = (live.part(|board| board.health.faults.clone()), live.part(limit));
    let location = use_location();
    let running = live
        .part(|board| board.replays.iter().filter(|replay| replay.status == ReplayState::Running).count());
    let has_board = Memo::new(move |_| matches!(live.link.get(), Link::Live | Link::Stale(_)));
    let pill = move || match live.link.get() {
        Link::Connecting => ("pill", "Connecting"),
        Link::Live if faults.read().is_empty() => ("pill good", "Live"),
        Link::Live => ("pill warn", "Degraded"),
        Link::Unreachable | Link::Stale(_) => ("pill bad", "Reconnecting"),
    };
    let banners = move || match live.link.get() {
        Link::Stale(since) => {
            let cause = format!(
                "These numbers are from {} UTC. Weir cannot be reached; trying again.",
                format::clock(since)
            );
            vec![("Stale".to_owned(), cause)]
        }
        _ => faults.get().into_iter().map(|fault| (fault.part, fault.cause)).collect(),
    };
    let section = move |title: &'static str, href: &'static str, below: &'static [&'static str]| {
        let is_current = move || {
            location.pathname.with(|path| {
                *path == site::path(href) || below.iter().any(|start| path.starts_with(&site::path(start)))
            })
        };
        view! {
            <a href=href aria-current=move || is_current().then_some("page")>
                {title}
            </a>
        }
    };
    let notice = move || {
        commands.notice.get().map(|notice| match notice {
            Notice::Done(text) => view! { <p class="notice">{text}</p> },
            Notice::Failed(cause) => view! { <p class="notice failed">{cause}</p> },
        })
    };
    view! {
            <header class="top">
                <svg class="logo" viewBox="0 0 32 32" aria-hidden="true">
                    <rect width="32" height="32" rx="8" />
                    <path d="M6 10h7c6 0 4 7 10 7h3" />
                    <path d="M6 16h4c6 0 4 7 10 7h6" opacity=".7" />
                </svg>
                <h1>"Weir"</h1>
                <nav aria-label="Pages">
                    {section("Pipelines", "ui/", &["ui/pipelines", "ui/new-pipeline"])}
                    {section("Topics", "ui/topics", &["ui/topics", "ui/new-topic"])}
                    {section("Groups", "ui/groups", &["ui/group"])}
                    <A href=site::path("ui/replays")>
                        "Replays"
                        {move || {
                            (running.get() > 0)
                                .then(|| {
                                    view! {
                                        <span class="badge" title="Running">
                                            {running.get()}
                                        </span>
                                    }
                                })
                        }}
                    </A> {section("Gateway", "ui/gateway", &[])} {section("Brokers", "ui/brokers", &[])}
                </nav>
                <span class="pill" hidden=move || !has_board.get() || limit.get().is_none()>
                {limit}
            </span>
            <Instances />
                <span id="link" role="status" class=move || pill().0>
                    {move || pill().1}
                </span>
                <Account />
    <ThemeToggle />
            </header>
            <main class:stale=move || matches!(live.link.get(), Link::Stale(_))>
                <div class="banners" role="alert">
                    <For each=banners key=Clone::clone let:banner>
                        <p class="banner">
                            <strong>{banner.0}</strong>
                            <span>{banner.1}</span>
                        </p>
                    </For>
                </div>
                <Show when=move || has_board.get() fallback=move || view! { <Waiting live /> }>
                    <Routes fallback=Overview>
                        <Route path=path!("") view=Overview />
                        <Route path=path!("pipelines/:name") view=Overview />
                        <Route path=path!("new-pipeline") view=NewPipeline />
                        <Route path=path!("replays") view=ReplayList />
                        <Route path=path!("replays/new") view=NewReplay />
                        <Route path=path!("replays/:id") view=ReplayPage />
                        <Route path=path!("gateway") view=GatewayPage />
                        <Route path=path!("topics") view=TopicList />
                        <Route path=path!("topics/:name/:tab?") view=TopicPage />
                        <Route path=path!("new-topic") view=NewTopicPage />
                        <Route path=path!("groups") view=GroupList />
                        <Route path=path!("group") view=GroupPage />
                        <Route path=path!("brokers") view=BrokerList />
    <Route path=path!("audit-log") view=AuditLogPage />
                    </Routes>
                </Show>
            </main>
            <div class="notices" role="status">
                {notice}
            </div>
        }
}

/// Why the controls are off.
fn limit(board: &Board) -> Option<&'static str> {
    (!board.allows(Role::Operator)).then_some(if board.read_only { "Read-only" } else { "View only" })
}

#[component]
fn Waiting(live: Live) -> impl IntoView {
    let loading = || {
        view! {
            <div class="skeleton" aria-busy="true">
                <div></div>
                <div></div>
                <div></div>
            </div>
        }
    };
    view! {
        <Show when=move || live.link.get() == Link::Unreachable fallback=loading>
            <section class="card blank">
                <h2>"Weir cannot be reached"</h2>
                <p>"This page keeps trying, and fills in as soon as the server answers."</p>
            </section>
        </Show>
    }
}
