//! Which records the result topics are owed, worked out from one snapshot of the database.

use std::cell::Cell;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::ledger::{Ledger, WentBack};
use super::plan::Emit;
use crate::record::{Tally, Time};
use crate::store::Tx;
use crate::store::pipelines::{self, Version};
use crate::store::results::{Layout, StoredWindow, WindowRow, split_key};

const WINDOWS_PER_STEP: usize = 10_000;

/// What has been published: the closed windows up to one of them, in the order in which they closed, each with
/// all its changes up to `version`. It is stored in Kafka, so its fields are a format that users keep.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Checkpoint {
    pub version: Version,
    last_closed: Version,
    last_start: i64,
    /// The latest start of all.
    newest_start: Option<i64>,
    /// When the corrections did not fit into one transaction.
    midway: Option<Midway>,
}

/// Windows that start before `until` have their corrections up to `version`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Midway {
    version: Version,
    until: i64,
}

impl Checkpoint {
    /// The newest version that Kafka has anything of.
    pub fn reach(self) -> Version {
        self.midway.map_or(self.version, |midway| midway.version)
    }

    pub fn is_midway(self) -> bool {
        self.midway.is_some()
    }

    /// The start of the latest window, if any have been published that closed after `version`.
    pub fn newest_closed_after(self, version: Version) -> Option<Time> {
        self.newest_start.filter(|_| self.last_closed > version).map(Time)
    }
    /// Whether the window has been published as it now is.
    pub fn covers(self, start: Time, window: &StoredWindow) -> bool {
        window.version <= self.version
            && window.closed.is_some_and(|closed| (closed, start.0) <= (self.last_closed, self.last_start))
    }
}

/// Hands `send` the topic, key and value of each record that is due after `checkpoint`. Returns the checkpoint to
/// commit with them, or `None` if nothing was due.
///
/// With `running`, it also sends the open windows as far as they have changed since that version.
///
/// It stops after the window that brings it to `rows_max`, so that no backlog can outgrow a Kafka transaction.
pub fn publish(
    ledger: &Ledger,
    tx: &Tx<'_>,
    checkpoint: Checkpoint,
    running: Option<Version>,
    rows_max: u64,
    mut send: impl FnMut(&str, &[u8], &[u8]) -> Result<()>,
) -> Result<Option<Checkpoint>> {
    let (totals, layout) = (&ledger.tables.totals, &ledger.plan.layout);
    let published = (checkpoint.last_closed, Time(checkpoint.last_start));
    let now = ledger.progress(tx)?.version;
    ensure!(now >= checkpoint.reach(), WentBack);
    let Midway { version, until } = checkpoint.midway.unwrap_or(Midway { version: now, until: i64::MIN });
    let mut next = Checkpoint { version, midway: None, ..checkpoint };
    let rows = Cell::new(0);
    let mut send = |topic: &str, key: &[u8], value: &[u8]| {
        send(topic, key, value).map(|()| rows.update(|rows| rows + 1))
    };
    let mut json = Json {
        layout,
        marks: matches!(ledger.plan.emit, Emit::Every(_)),
        key: Vec::new(),
        value: Vec::new(),
    };
    let corrections = ledger.plan.corrections_topic();
    // Before all else, so that a row which has come back since is sent last as it is now.
    let removals = if checkpoint.is_midway() {
        Vec::new()
    } else {
        pipelines::removals(tx, &ledger.id, checkpoint.version)?
    };
    for (start, key) in &removals {
        let subject = key.as_deref().map_or(Subject::Totals { keys: 0 }, Subject::Key);
        json.write(&ledger.plan.windowing.label(*start), subject, &Tally::default(), true)?;
        send(&corrections, &json.key, &json.value)?;
    }
    // Keyed rows go first, so that a reader who sees a window's total has been sent all of it.
    let mut send_window = |window: &WindowRow, since: Version, totals_topic: &str, keyed_topic: &str| {
        if let Some(keyed) = &ledger.tables.keyed {
            keyed.scan(tx, &window.label, "", since, usize::MAX, |key, tally| {
                json.write(&window.label, Subject::Key(key), tally, window.closed.is_some())?;
                send(keyed_topic, &json.key, &json.value)
            })?;
        }
        json.write(
            &window.label,
            Subject::Totals { keys: window.keys },
            &window.tally,
            window.closed.is_some(),
        )?;
        send(totals_topic, &json.key, &json.value)
    };

    let corrected = totals.corrected(tx, published, checkpoint.version, Time(until), WINDOWS_PER_STEP + 1)?;
    for (window, done) in corrected.iter().zip(0..) {
        if done == WINDOWS_PER_STEP || done > 0 && rows.get() >= rows_max {
            return Ok(Some(Checkpoint {
                midway: Some(Midway { version, until: window.start.0 }),
                ..checkpoint
            }));
        }
        send_window(window, checkpoint.version, &corrections, &corrections)?;
    }
    if checkpoint.is_midway() {
        return Ok(Some(next));
    }
    for window in totals.closed_after(tx, published, WINDOWS_PER_STEP)? {
        send_window(&window, Version(0), &layout.totals, &layout.keyed)?;
        (next.last_closed, next.last_start) = (window.closed.expect("selected as closed"), window.start.0);
        next.newest_start = next.newest_start.max(Some(window.start.0));
        if rows.get() >= rows_max {
            break;
        }
    }
    if let Some(since) = running {
        // The newest first, for in a backlog there may be more than one transaction can take.
        for window in totals.open(tx, since, WINDOWS_PER_STEP)?.iter().take_while(|_| rows.get() < rows_max) {
            send_window(window, since, &layout.totals, &layout.keyed)?;
        }
    }
    Ok((rows.get() > 0).then_some(next))
}

enum Subject<'a> {
    Totals { keys: u64 },
    Key(&'a str),
}

/// A row as a record: the key has its unique columns and the value has them all. Amounts are JSON numbers with
/// every digit, as they are in the source.
struct Json<'a> {
    layout: &'a Layout,
    /// Whether running values are sent too, and so each value says which it is.
    marks: bool,
    key: Vec<u8>,
    value: Vec<u8>,
}

impl Json<'_> {
    fn write(&mut self, label: &str, subject: Subject<'_>, tally: &Tally, is_final: bool) -> Result<()> {
        let (Self { layout, marks, key, value }, mut digits) = (self, itoa::Buffer::new());
        // No column's name needs an escape.
        let put = |json: &mut Vec<u8>, column: &str, text: &str| {
            json.extend_from_slice(if json.is_empty() { b"{\"" } else { b",\"" });
            json.extend_from_slice(column.as_bytes());
            json.extend_from_slice(b"\":");
            json.extend_from_slice(text.as_bytes());
        };
        key.clear();
        if let Subject::Key(parts) = subject {
            for (column, part) in layout.key.iter().zip(split_key(parts)) {
                put(key, column, "");
                serde_json::to_writer(&mut *key, part)?;
            }
        }
        put(key, &layout.window, "\"");
        key.extend_from_slice(label.as_bytes());
        key.push(b'"');
        value.clone_from(key);
        key.push(b'}');

        put(value, &layout.count, digits.format(tally.count));
        for (column, result) in layout.measures.iter().zip(tally.results(&layout.aggregates)) {
            put(value, column, if result.is_some() { "" } else { "null" });
            result.inspect(|result| result.spell(|piece| value.extend_from_slice(piece.as_bytes())));
        }
        if let Subject::Totals { keys } = subject {
            put(value, &layout.keys, digits.format(keys));
        }
        if *marks {
            put(value, "final", if is_final { "true" } else { "false" });
        }
        value.push(b'}');
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_checkpoint_of_format_1_is_read() {
        let stored = r#"{"version":9,"lastClosed":7,"lastStart":60000,"newestStart":120000,"midway":{"version":11,"until":0}}"#;
        let expected = Checkpoint {
            version: Version(9),
            last_closed: Version(7),
            last_start: 60_000,
            newest_start: Some(120_000),
            midway: Some(Midway { version: Version(11), until: 0 }),
        };
        assert_eq!(serde_json::from_str::<Checkpoint>(stored).unwrap(), expected);
    }
}
