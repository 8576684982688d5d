//! What a definition makes of its topic's newest records.

use leptos::prelude::*;
use weir_shared::pipeline::{Definition, PipelinePreview};

use crate::chart::{Chart, Series, Viewport};
use crate::components::record_list;
use crate::format;

#[component]
pub fn PreviewCard(definition: Definition, preview: PipelinePreview) -> impl IntoView {
    let PipelinePreview {
        topic_offsets,
        offsets_to_read,
        sampled,
        records,
        rejected,
        hints,
        window_seconds,
        windows,
        rejects,
        ..
    } = preview;
    let paced = definition
        .rate
        .map(|rate| format!(", for {}", format::roughly(offsets_to_read as f64 / f64::from(rate.get()))));
    let of_all =
        (offsets_to_read < topic_offsets).then(|| format!(", of {}", format::grouped(topic_offsets)));
    let history = format!("History to read{}{}", of_all.unwrap_or_default(), paced.unwrap_or_default());
    let viewport = Viewport::fixed(windows, window_seconds.into());
    let chart = |title: String, series| view! { <Chart title series viewport time_ticks=4 /> };
    let measures: Vec<_> = definition
        .measures
        .keys()
        .take(2)
        .map(|name| chart(name.clone(), Series::Measure(name.clone())))
        .collect();
    view! {
        <dl class="tiles">
            <div>
                <dt>{history}</dt>
                <dd id="history">{format::counted(offsets_to_read, "offset")}</dd>
            </div>
            <div>
                <dt>{format!("Counted, of the newest {}", format::grouped(sampled))}</dt>
                <dd id="counted">{format::grouped(records)}</dd>
            </div>
            {(rejected > 0)
                .then(|| {
                    view! {
                        <div class="alarming">
                            <dt>"Rejected"</dt>
                            <dd>{format::grouped(rejected)}</dd>
                        </div>
                    }
                })}
        </dl>
        {hints.into_iter().map(|hint| view! { <p class="banner">{hint}</p> }).collect_view()}
        {chart("Records".into(), Series::Count)}
        {measures}
        {record_list(Signal::stored(rejects))}
    }
}
