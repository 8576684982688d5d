//! The lists that a job makes: records that it did not deliver, and rows that differ.

use leptos::prelude::*;
use weir_shared::replay::{Difference, Differences, Failure, Failures, Finding};

use super::Followed;
use crate::{api, format};

const ROWS_SHOWN: u64 = 200;

/// A link to the whole list, if the table has only its start.
fn rest(path: String, count: u64, shown: usize) -> Option<impl IntoView> {
    (count > shown as u64).then(|| {
        view! {
            <p class="muted">
                {format!("These are the first {} of {}. ", format::grouped(shown), format::grouped(count))}
                <a href=format!("{path}?limit=100000") target="_blank">
                    "Open the list as JSON"
                </a>
            </p>
        }
    })
}

pub fn failure_table(failures: Vec<Failure>) -> impl IntoView {
    let row = |Failure { kind, partition, offset, reason }| {
        view! {
            <tr>
                <td>{partition}</td>
                <td>{offset}</td>
                <td class="sentence">{kind.word()}</td>
                <td class="text">{reason}</td>
            </tr>
        }
    };
    view! {
        <div class="scroll">
            <table class="failures">
                <thead>
                    <tr>
                        <th>"Partition"</th>
                        <th>"Offset"</th>
                        <th>"Outcome"</th>
                        <th>"Reason"</th>
                    </tr>
                </thead>
                <tbody>{failures.into_iter().map(row).collect_view()}</tbody>
            </table>
        </div>
    }
}

#[component]
pub fn FailureTable(followed: Followed) -> impl IntoView {
    // A retry may change the reasons and not the count.
    let standing = followed.part(|detail| {
        (
            detail.replay.number,
            detail.replay.refused_records + detail.replay.unevaluable_records,
            detail.replay.finished_at,
        )
    });
    let listed = LocalResource::new(move || {
        let (number, count, _) = standing.get();
        async move {
            let path = (count > 0).then(|| format!("api/replays/{number}/failures"))?;
            let listed: Failures = api::get(&format!("{path}?limit={ROWS_SHOWN}")).await.ok()?;
            Some((path, count, listed.failures))
        }
    });
    move || {
        listed.get().flatten().map(|(path, count, failures)| {
            let rest = rest(path, count, failures.len());
            view! {
                <section class="card">
                    <header>
                        <h2>"Not delivered"</h2>
                    </header>
                    {failure_table(failures)}
                    {rest}
                </section>
            }
        })
    }
}

#[component]
pub fn DifferenceTable(followed: Followed) -> impl IntoView {
    let standing = followed.part(|detail| {
        (
            detail.replay.number,
            detail.replay.audit.map_or(0, |audit| audit.differences + audit.unverifiable_windows),
        )
    });
    let listed = LocalResource::new(move || {
        let (number, count) = standing.get();
        async move {
            let path = (count > 0).then(|| format!("api/replays/{number}/differences"))?;
            let listed: Differences = api::get(&format!("{path}?limit={ROWS_SHOWN}")).await.ok()?;
            Some((path, count, listed.differences))
        }
    });
    move || {
        listed.get().flatten().map(|(path, count, differences)| {
            let rest = rest(path, count, differences.len());
            view! {
                <div class="scroll">
                    <table class="differences">
                        <thead>
                            <tr>
                                <th>"Window (UTC)"</th>
                                <th>"Row"</th>
                                <th>"Finding"</th>
                                <th>"In the table → from the topic"</th>
                            </tr>
                        </thead>
                        <tbody>{differences.into_iter().map(difference_row).collect_view()}</tbody>
                    </table>
                </div>
                {rest}
            }
        })
    }
}

fn difference_row(Difference { start, key, finding, .. }: Difference) -> impl IntoView {
    let shown = |value: Option<&str>| value.map_or("none".into(), format::grouped);
    let cell = |(column, stored, expected): (&str, _, _)| {
        view! {
            <span>
                <span class="muted">{format!("{column} ")}</span>
                <del>{shown(stored)}</del>
                " → "
                <ins>{shown(expected)}</ins>
            </span>
        }
    };
    let cells = finding.cells().map(cell).collect::<Vec<_>>();
    let (word, reason) = match finding {
        Finding::Changed { .. } => ("Differs", None),
        Finding::Missing { .. } => ("Missing", None),
        Finding::Extra { .. } => ("Should not be there", None),
        Finding::Unverifiable { reason } => ("Left alone", Some(reason)),
    };
    view! {
        <tr>
            <td>{format::moment(start.as_second())}</td>
            <td>{key.map_or("Totals".into(), |key| format!("Key {}", key.as_slice().join(", ")))}</td>
            <td>{word}</td>
            <td class="text">{cells} {reason}</td>
        </tr>
    }
}
