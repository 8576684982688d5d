//! The changes that callers have asked for, newest first.

use leptos::prelude::*;
use weir_shared::access::{AuditLog, LogEntry, Outcome};

use crate::console::{Address, OFTEN, Polled, link};
use crate::format;

const PAGE: usize = 100;

#[component]
pub fn AuditLogPage() -> impl IntoView {
    let address = Address::current();
    let (who, before) = (address.get("who"), address.get("before"));
    let path = move || {
        link(
            "api/audit-log",
            [("who", &**who.read()), ("before", &before.read()), ("limit", &PAGE.to_string())],
        )
    };
    let polled = Polled::<AuditLog>::new(path, OFTEN);
    let (entries, is_empty) =
        (polled.part(|log| log.entries.clone()), polled.part(|log| log.entries.is_empty()));
    let older = move || {
        let last = entries.read().get(PAGE - 1)?.number.to_string();
        Some(link("ui/audit-log", [("who", &**who.read()), ("before", &last)]))
    };
    view! {
        <div class="page">
            <div class="heading">
                <h2>"Audit log"</h2>
                <span class="muted">{move || (!who.read().is_empty()).then(|| format!("by {}", who.read()))}</span>
                <div class="actions">
                    <a class="button" href="ui/audit-log" hidden=move || who.read().is_empty() && before.read().is_empty()>
                        "Everyone's newest"
                    </a>
                </div>
            </div>
            {polled.standing()}
            <section class="card blank" hidden=move || !is_empty.get()>
                <h2>"Nothing yet"</h2>
                <p>"Each change that someone asks for is listed here, with who asked and how it went."</p>
            </section>
            <section class="card" hidden=move || entries.read().is_empty()>
                <div class="scroll whole">
                    <table id="audit-log">
                        <thead><tr><th>"When (UTC)"</th><th>"Who"</th><th>"What"</th><th>"Outcome"</th></tr></thead>
                        <tbody>
                            <For each=move || entries.get() key=|entry| (entry.number, entry.count, entry.outcome) children=row />
                        </tbody>
                    </table>
                </div>
                <a id="older" href=older hidden=move || older().is_none()>"Older ones"</a>
            </section>
        </div>
    }
    .into_any()
}

fn row(entry: LogEntry) -> AnyView {
    let (class, outcome) = match entry.outcome {
        Outcome::Started => ("pill", "Not known"),
        Outcome::Done => ("pill good", "Done"),
        Outcome::Refused => ("pill warn", "Refused"),
        Outcome::Failed => ("pill bad", "Failed"),
    };
    let (at, last) = (entry.at.as_second(), format::with_seconds(entry.last_at.as_second()));
    let repeats = (entry.count > 1).then(|| format!("{} times until {last}", format::grouped(entry.count)));
    view! {
        <tr>
            <td>{format!("{} {}", format::date(at), format::with_seconds(at))} <p class="muted">{repeats}</p></td>
            <td>
                <a href=link("ui/audit-log", [("who", &*entry.who)])>{entry.who.clone()}</a>
                <p class="muted">{entry.from}</p>
            </td>
            <td>{entry.action} <p class="muted code">{format!("{} {}", entry.request, entry.body.unwrap_or_default())}</p></td>
            <td><span class=class>{outcome}</span> <p class="muted">{entry.cause}</p></td>
        </tr>
    }
    .into_any()
}
