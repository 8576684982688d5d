//! Moving a group's offsets from a preview, and undoing that.

use gloo_net::http::Method;
use leptos::ev::SubmitEvent;
use leptos::prelude::*;
use leptos::task::spawn_local;
use weir_shared::console::{GroupDetail, Move, Reset, ResetKind, ResetPlan};

use super::address::link;
use super::or_dash;
use super::poll::{Polled, banner};
use super::table::{Column, table};
use crate::api::{self, Commands};
use crate::form::{Form, named};
use crate::format;
use crate::live::Live;

const COLUMNS: [Column; 5] = [
    ("Topic", None, ""),
    ("Partition", Some(90), ""),
    ("From", Some(150), ""),
    ("To", Some(150), ""),
    ("Effect", Some(220), ""),
];
/// Each is the start of the request's `to`, and those that take more have an example.
const AIMS: [((&str, &str), &str); 6] = [
    (("beginning", ""), "The beginning"),
    (("end", ""), "The end"),
    (("", "2027-01-02 10:00, or 2h ago"), "A time, in UTC"),
    (("shift:", "-100"), "Back or forward by"),
    (("offset:", "500, or 0=500, 1=900"), "An offset"),
    (("group:", "Its name"), "Where another group stands"),
];

#[derive(Clone, PartialEq)]
struct Draft {
    topic: String,
    partitions: String,
    aim: (&'static str, &'static str),
    text: String,
}

impl Draft {
    fn to(&self) -> String {
        match self.aim {
            (word, "") => word.into(),
            ("offset:", _) if self.text.contains('=') => self.text.clone(),
            (start, _) => format!("{start}{}", self.text),
        }
    }
}

#[component]
pub fn ResetForm(path: StoredValue<String>, group: Polled<GroupDetail>) -> impl IntoView {
    let (commands, locked): (Commands, _) = (expect_context(), expect_context::<Live>().locked());
    let draft = RwSignal::new(Draft {
        topic: String::new(),
        partitions: String::new(),
        aim: AIMS[0].0,
        text: String::new(),
    });
    let form = Form { draft, problem: None.into() };
    // An edit takes the preview away.
    let answer = RwSignal::new(None::<(Draft, Result<ResetPlan, String>)>);
    let shown =
        Memo::new(move |_| answer.get().filter(|(of, _)| *of == *draft.read()).map(|(_, answer)| answer));
    let (is_active, aim) =
        (group.part(|group| !group.members.is_empty()), form.value(|draft| &mut draft.aim));
    let look = move |event: SubmitEvent| {
        event.prevent_default();
        let of = draft.get();
        let url = link(
            &format!("{}/reset-preview", path.read_value()),
            [("topic", &*of.topic), ("partitions", &of.partitions), ("to", &of.to())],
        );
        spawn_local(async move { _ = answer.try_set(Some((of, api::get(&url).await))) });
    };
    let preview = move |plan: ResetPlan| {
        let (body, count, moves) = (api::json(&plan), plan.moves.len(), plan.moves);
        let apply = move |_| {
            let (url, body) = (format!("{}/resets", path.read_value()), body.clone());
            answer.set(None);
            spawn_local(async move {
                commands.tell(
                    api::change(Method::POST, &url, body).await.map(|()| "The offsets are moved.".into()),
                );
                group.refresh();
            });
        };
        view! {
            {table("moves", &COLUMNS, count.into(), move |index| moves.get(index).map(cells))}
            {plan
                .warnings
                .into_iter()
                .map(|text| view! { <p class="note sentence">{text}</p> })
                .collect_view()}
            <div class="actions">
                <button
                    id="apply"
                    class="primary"
                    disabled=move || locked.get() || is_active.get() || count == 0
                    on:click=apply
                >
                    "Move the offsets"
                </button>
            </div>
        }
        .into_any()
    };
    view! {
        <details id="reset" class="card">
            <summary>"Reset offsets"</summary>
            <div class="stack">
                <form class="form" on:submit=look>
                    <div class="fields">
                        {form.input("Topic", "topic", "All of the group's", |draft| &mut draft.topic)}
                        {form.input("Partitions", "partitions", "All", |draft| &mut draft.partitions)}
                        {form.select("Move to", "aim", named(&AIMS), |draft| &mut draft.aim)}
                        {move || {
                            Some(aim.get().1)
                                .filter(|example| !example.is_empty())
                                .map(|example| form.input("Which", "to", example, |draft| &mut draft.text))
                        }} <button id="preview">"Preview"</button>
                    </div>
                </form>
                {move || shown.get().map(|answer| answer.map_or_else(banner, preview))}
            </div>
        </details>
    }
    .into_any()
}

fn cells(one: &Move) -> AnyView {
    let effect = match one.from.zip(one.to).map(|(from, to)| to - from) {
        None => "Starts here".into(),
        Some(0) => "Stays".into(),
        Some(by @ ..0) => format!("Reads {} again", format::grouped(-by)),
        Some(by) => format!("Skips {}", format::grouped(by)),
    };
    view! {
        <td>{one.topic.clone()}</td>
        <td>{one.partition}</td>
        <td>{or_dash(one.from)}</td>
        <td>{or_dash(one.to)}</td>
        <td>{effect}</td>
    }
    .into_any()
}

#[component]
pub fn History(path: StoredValue<String>, group: Polled<GroupDetail>) -> impl IntoView {
    let (commands, locked): (Commands, _) = (expect_context(), expect_context::<Live>().locked());
    let (resets, is_active) =
        (group.part(|group| group.resets.clone()), group.part(|group| !group.members.is_empty()));
    let row = move |Reset { number, at, kind, moves, .. }: Reset| {
        let undo = move |_| {
            let url = format!("{}/resets/{number}/undo", path.read_value());
            spawn_local(async move {
                commands.tell(
                    api::change(Method::POST, &url, None).await.map(|()| "The offsets are back.".into()),
                );
                group.refresh();
            });
        };
        let what = match kind {
            ResetKind::Reset => "Reset",
            ResetKind::Undo => "Undo",
            ResetKind::Deletion => "Deletion",
        };
        let describe = |one: &Move| {
            format!("{}/{}: {} → {}", one.topic, one.partition, or_dash(one.from), or_dash(one.to))
        };
        let more =
            moves.get(3..).filter(|rest| !rest.is_empty()).map(|rest| format!("and {} more", rest.len()));
        view! {
            <tr>
                <td class="muted">{format::moment(at.as_second())}</td>
                <td>{what}</td>
                <td class="text">
                    {moves.iter().take(3).map(describe).chain(more).collect::<Vec<_>>().join("; ")}
                </td>
                <td>
                    <button
                        class="quiet"
                        title="Puts the offsets back to where they were before this"
                        disabled=move || locked.get() || is_active.get()
                        on:click=undo
                    >
                        "Undo"
                    </button>
                </td>
            </tr>
        }
    };
    view! {
        <section id="resets" class="card" hidden=move || resets.read().is_empty()>
            <header>
                <h2>"Changes made here (UTC)"</h2>
            </header>
            <div class="scroll">
                <table>
                    <tbody>
                        <For each=move || resets.get() key=|reset| reset.number children=row />
                    </tbody>
                </table>
            </div>
        </section>
    }
    .into_any()
}
