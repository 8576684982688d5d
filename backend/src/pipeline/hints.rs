//! Signs that a definition does not fit its topic, in words for its author. Pure.

use weir_shared::numbers::{counted, grouped};

use super::Plan;
use crate::record::Millis;
use crate::store::pipelines::Counts;

/// Fewer records than this say nothing.
const RECORDS_MIN: u64 = 5;
/// The smallest difference between two time zones that is in use.
pub const AHEAD: Millis = Millis::MINUTE.times(15);

/// The records whose windows lie more than [`AHEAD`] from now, beside those of the last hour.
#[derive(Clone, Copy, Debug, Default)]
pub struct Future {
    pub ahead: u64,
    pub recent: u64,
    /// To the furthest window.
    pub by: Option<Millis>,
}

pub fn hints(plan: &Plan, counts: Counts, newest_reject: Option<&str>, future: Future) -> Vec<String> {
    let Counts { records, rejected, .. } = counts;
    let rejects = newest_reject.filter(|_| rejected >= RECORDS_MIN && rejected > records).map(|reason| {
        let advice = [
            ("not a JSON object", "Pipelines read JSON objects. The topic may hold Avro, Protobuf or plain text."),
            ("is missing", "Check the field's name and nesting. If the topic holds several kinds of record, add a filter."),
            ("filter", "Guard a field that not every record has, as in has(value.kind) && value.kind == 'sale'."),
            ("time", "Choose another time field, or none, to use Kafka's timestamps."),
            ("year", "Choose another time field, or none, to use Kafka's timestamps."),
        ];
        let advice = advice.iter().find(|(sign, _)| reason.contains(sign)).map_or("Check that the definition names the right fields.", |found| found.1);
        format!("Most records are rejected: {} of {}. The newest because {reason}. {advice}", grouped(rejected), grouped(rejected + records))
    });
    let ahead = future.by.filter(|_| future.ahead >= RECORDS_MIN && future.ahead > future.recent).map(|by| {
        let advice = match &plan.time {
            Some(field) if by <= Millis::DAY => format!(
                "If `{}` is a local time without an offset, it is being read as {}; make the pipeline again with the producer's timezone.",
                field.path,
                plan.zone_name()
            ),
            Some(field) => format!("`{}` may not be the time of the event.", field.path),
            None => "A producer's clock may be wrong.".into(),
        };
        format!("Event times run ahead of the clock: {} by up to {by}. The charts leave their windows out until then. {advice}", counted(future.ahead, "record"))
    });
    rejects.into_iter().chain(ahead).collect()
}
