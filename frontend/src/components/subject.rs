//! The pipeline that a page is about.

use leptos::prelude::*;
use weir_shared::live::PipelineBoard;
use weir_shared::pipeline::{Definition, KeyTotals, OneOrMany};

use crate::live::Live;
use crate::{api, format};

#[derive(Clone, Copy)]
pub struct Subject {
    pub pipeline: StoredValue<String>,
    /// A window's length in seconds.
    pub step: i64,
    pub words: StoredValue<Words>,
    /// What the look-up's field holds.
    pub key: RwSignal<String>,
}

/// What the page calls things.
#[derive(Clone)]
pub struct Words {
    pub records: String,
    pub key: String,
    pub keys: String,
    pub window: String,
}

impl Subject {
    pub fn new(definition: &Definition, step: i64, scenario: bool) -> Self {
        let (records, key, keys) =
            if scenario { ("Orders", "Customer", "Customers") } else { ("Records", "Key", "Keys") };
        let window = format::unit(step);
        let words =
            StoredValue::new(Words { records: records.into(), key: key.into(), keys: keys.into(), window });
        Self { pipeline: StoredValue::new(definition.name.clone()), step, words, key: RwSignal::default() }
    }

    pub fn part<T: Default + PartialEq + Send + Sync + 'static>(
        self,
        live: Live,
        pick: fn(&PipelineBoard) -> T,
    ) -> Memo<T> {
        live.part(move |board| {
            board.pipelines.get(&*self.pipeline.read_value()).map(pick).unwrap_or_default()
        })
    }

    /// The address of a question about the `windows` that end with the one that holds `at`.
    pub fn path(self, question: &str, at: i64, windows: i64) -> String {
        let (name, at) = (api::escape(&self.pipeline.read_value()), format::rfc3339(at));
        format!("api/pipelines/{name}/{question}?at={at}&span={}s", windows * self.step)
    }

    /// `12 orders`.
    pub fn records(self, count: u64) -> String {
        let plural = self.words.read_value().records.to_lowercase();
        format!(
            "{} {}",
            format::grouped(count),
            if count == 1 { plural.trim_end_matches('s') } else { &plural }
        )
    }
}

/// The number that keys are ranked by: the first measure, or else the count.
pub fn size(totals: &KeyTotals) -> String {
    totals.measures.values().next().cloned().unwrap_or_else(|| totals.count.to_string())
}

/// A key as the look-up takes it.
pub fn key_text(key: &OneOrMany) -> String {
    match key {
        OneOrMany::One(key) => key.clone(),
        OneOrMany::Many(parts) => serde_json::to_string(parts).unwrap_or_default(),
    }
}
