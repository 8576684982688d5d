//! The servers that share the database, and what each is doing. One alone is not worth a word.

use leptos::prelude::*;
use weir_shared::Instance;

use super::Menu;
use crate::format;
use crate::live::Live;

#[component]
pub fn Instances() -> impl IntoView {
    let live: Live = expect_context();
    let (instances, count) =
        (live.part(|board| board.instances.clone()), live.part(|board| board.instances.len()));
    let entry = |instance: Instance| {
        let title = format!(
            "Version {}, since {} UTC",
            instance.version,
            format::moment(instance.started_at.as_second())
        );
        let work = work(&instance).into_iter().map(|line| view! { <span class="muted">{line}</span> });
        view! {
            <div class="instance">
                <strong title=title>{instance.name} {instance.answering.then_some(" (this page)")}</strong>
                {work.collect_view()}
            </div>
        }
    };
    view! {
        <Show when=move || { count.get() > 1 }>
            <Menu id="instances" label=Signal::derive(move || format!("{} instances", count.get()))>
                {move || instances.get().into_iter().map(entry).collect_view()}
            </Menu>
        </Show>
    }
}

fn work(instance: &Instance) -> Vec<String> {
    let reads = instance.reads.iter().map(|(name, partitions)| {
        format!("Reads {name}: {}", format::counted(partitions.len() as u64, "partition"))
    });
    let mut lines: Vec<_> =
        reads.chain(instance.publishes.iter().map(|name| format!("Publishes {name}"))).collect();
    lines.extend(instance.runs_orders.then(|| "Runs the order scenario".into()));
    lines.extend(
        (!instance.replays.is_empty())
            .then(|| format!("Runs {}", format::counted(instance.replays.len() as u64, "replay"))),
    );
    if lines.is_empty() { vec!["Stands by".into()] } else { lines }
}
