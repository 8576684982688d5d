//! What a replay would do.

use leptos::prelude::*;
use weir_shared::console::{RecordView, Shown};
use weir_shared::replay::{Destination, Downstream, Preview, READ_COMMITTED};

use super::findings::failure_table;
use crate::format;

#[component]
pub fn PreviewCard(preview: Preview) -> impl IntoView {
    let range = format!(
        "{} in {}",
        format::counted(preview.total_offsets, "offset"),
        format::counted(preview.partitions.len() as u64, "partition")
    );
    let caution = |text: String| view! { <p class="banner">{text}</p> };
    let cautions: Vec<_> = preview.cautions().map(caution).collect();
    let (size, time) = (preview.size(), preview.time());
    let Preview { destinations, groups, samples, failures, exact, .. } = preview;
    let groups = (!destinations.is_empty()).then(|| groups_section(groups));
    let destination = move |Destination { topic, partitions, partitioning, records }| {
        view! {
            <tr>
                <td>
                    <code>{topic}</code>
                </td>
                <td class="text">
                    {format!("{}, {}", format::counted(partitions as u64, "partition"), partitioning.words())}
                </td>
                <td>
                    {format!("{}{}", format::counted(records, "record"), if exact { "" } else { " seen" })}
                </td>
            </tr>
        }
    };
    view! {
        <dl class="tiles">
            <div>
                <dt>{range}</dt>
                <dd id="preview-size">{size}</dd>
            </div>
            <div>
                <dt>"Time"</dt>
                <dd id="preview-time">{time}</dd>
            </div>
        </dl>
        {cautions}
        {(!failures.is_empty()).then(|| failure_table(failures))}
        {(!destinations.is_empty())
            .then(|| {
                view! {
                    <section id="destinations">
                        <h3>"It writes to"</h3>
                        <div class="scroll">
                            <table>
                                <tbody>{destinations.into_iter().map(destination).collect_view()}</tbody>
                            </table>
                        </div>
                    </section>
                }
            })}
        {groups}
        {(!samples.is_empty()).then(|| samples_section(samples))}
    }
}

fn groups_section(groups: Vec<Downstream>) -> impl IntoView {
    let title = match groups.len() {
        0 => "No consumer group reads there at present".into(),
        count => format!("{} will see these records", format::counted(count as u64, "consumer group")),
    };
    let row = |group: Downstream| {
        let standing = group.standing();
        view! {
            <tr>
                <td class="text">
                    <strong>{group.group}</strong>
                </td>
                <td>
                    <code>{group.topic}</code>
                </td>
                <td>{standing}</td>
            </tr>
        }
    };
    view! {
        <section id="groups">
            <h3>{title}</h3>
            <div class="scroll">
                <table>
                    <tbody>{groups.into_iter().map(row).collect_view()}</tbody>
                </table>
            </div>
            <p class="muted">{READ_COMMITTED}</p>
        </section>
    }
}

fn samples_section(samples: Vec<RecordView>) -> impl IntoView {
    let bytes = |part: Option<Shown>| match part.map(|part| part.to_string()) {
        None => view! { <td class="muted">"null"</td> }.into_any(),
        Some(text) => view! {
            <td>
                <code title=text.clone()>{text.clone()}</code>
            </td>
        }
        .into_any(),
    };
    let row = |record: RecordView| {
        view! {
            <tr>
                <td>{format!("{} / {}", record.partition, record.offset)}</td>
                {bytes(record.key.clone())}
                <td>{record.time().map(|time| format::moment(time.as_second()))}</td>
                {bytes(record.value)}
            </tr>
        }
    };
    view! {
        <section>
            <h3>"The first matches"</h3>
            <div class="scroll">
                <table class="samples">
                    <thead>
                        <tr>
                            <th>"Position"</th>
                            <th>"Key"</th>
                            <th>"Timestamp (UTC)"</th>
                            <th>"Value"</th>
                        </tr>
                    </thead>
                    <tbody>{samples.into_iter().map(row).collect_view()}</tbody>
                </table>
            </div>
        </section>
    }
}
