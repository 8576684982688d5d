//! Replays and previews as text for a terminal. Pure.

use weir_shared::numbers::{counted, grouped, roughly};
use weir_shared::replay::{Difference, Finding, Preview, READ_COMMITTED, Replay, ReplayState};

use crate::cli::client::with_flags;

const SAMPLE_CHARS_MAX: usize = 160;

pub fn title(replay: &Replay) -> String {
    format!("Replay {}: {} → {}", replay.number, replay.topic, replay.request.target)
}

pub fn standing(replay: &Replay) -> String {
    let now = match (&replay.waiting_for, replay.records_per_second) {
        (Some(cause), _) => format!("waiting: {cause}"),
        (None, Some(speed)) => {
            let left = replay.seconds_left.map(|left| format!(", {} left", roughly(left as f64)));
            format!("{}/s{}", grouped(speed.round()), left.unwrap_or_default())
        }
        (None, None) => replay.status.word().into(),
    };
    format!("{} · {now}", replay.outcome())
}

pub fn summary(replay: &Replay) -> String {
    let state = if replay.stopping { "stopping" } else { replay.status.word() };
    let error = replay
        .last_error
        .as_ref()
        .filter(|_| replay.status == ReplayState::Failed)
        .map(|error| format!("\nCause: {error}"));
    format!(
        "Replay {} {} {state}: {}{}",
        replay.number,
        if error.is_some() { "has" } else { "is" },
        replay.outcome(),
        error.unwrap_or_default()
    )
}

pub fn table(replays: &[Replay]) -> String {
    let row = |cells: [&str; 6]| {
        let [number, state, done, records, started, route] = cells;
        format!("{number:>5}  {state:<9}  {done:>4}  {records:>13}  {started:<16}  {route}")
    };
    let rows = replays.iter().map(|replay| {
        row([
            &replay.number.to_string(),
            replay.status.word(),
            &format!("{:.0}%", (100.0 * replay.progress()).floor()),
            &grouped(replay.processed_records),
            &replay.started_at.strftime("%F %R").to_string(),
            &format!("{} → {}", replay.topic, replay.request.target),
        ])
    });
    [row(["#", "STATE", "DONE", "RECORDS", "STARTED (UTC)", "ROUTE"])]
        .into_iter()
        .chain(rows)
        .collect::<Vec<_>>()
        .join("\n")
}

pub fn difference(difference: &Difference) -> String {
    let row =
        difference.key.as_ref().map_or("totals".into(), |key| format!("key {}", key.as_slice().join(", ")));
    let what = match &difference.finding {
        Finding::Unverifiable { reason } => format!("cannot be verified: {reason}"),
        finding => {
            let cell = |(column, stored, expected): (&str, Option<&str>, Option<&str>)| {
                format!(
                    "{column} is {}, should be {}",
                    stored.unwrap_or("missing"),
                    expected.unwrap_or("absent")
                )
            };
            finding.cells().map(cell).collect::<Vec<_>>().join("; ")
        }
    };
    format!("{} {row}: {what}", difference.start.strftime("%F %T"))
}

pub fn preview(preview: &Preview) -> String {
    let mut lines = vec![
        format!(
            "{} of {}, in {} and {}",
            preview.size(),
            preview.topic,
            counted(preview.total_offsets, "offset"),
            counted(preview.partitions.len() as u64, "partition")
        ),
        format!("Time: {}", preview.time()),
    ];
    let mut section = |title: &str, items: Vec<String>| {
        if !items.is_empty() {
            lines.push(format!("\n{title}"));
            lines.extend(items.iter().map(|item| format!("  {item}")));
        }
    };
    let destinations = preview.destinations.iter().map(|to| {
        format!("{}: {}, {}", to.topic, counted(to.partitions as u64, "partition"), to.partitioning.words())
    });
    section("Destinations", destinations.collect());
    let groups = preview
        .groups
        .iter()
        .map(|group| format!("{} on {}: {}", group.group, group.topic, group.standing()));
    let last = if preview.groups.is_empty() { "None at present." } else { READ_COMMITTED };
    section(
        "Groups that will see the records",
        groups.chain((!preview.destinations.is_empty()).then(|| last.into())).collect(),
    );
    let samples = preview.samples.iter().map(|record| {
        let [key, value] = [&record.key, &record.value]
            .map(|part| part.as_ref().map_or("(null)".into(), ToString::to_string));
        let line = format!("{}/{}  {key}  {value}", record.partition, record.offset)
            .replace(['\r', '\n', '\t'], " ");
        line.char_indices()
            .nth(SAMPLE_CHARS_MAX)
            .map_or(line.clone(), |(end, _)| format!("{}…", &line[..end]))
    });
    section("Samples", samples.collect());
    section(
        "Warnings",
        preview.cautions().chain(preview.failures.iter().map(|failure| format!("  {failure}"))).collect(),
    );
    section("It would be refused", preview.repeats.iter().map(|cause| with_flags(cause)).collect());
    lines.join("\n")
}
