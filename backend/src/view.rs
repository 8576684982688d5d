//! A record as people and files get it.

use std::borrow::Cow;

use weir_shared::console::{HeaderView, RecordView, Shown, TimestampType};

use crate::kafka::Message;
use crate::record::{Decimal, Time};

/// With `cut`, no part is longer than that many bytes, and nor are the headers together.
pub fn view(message: &Message<'_>, cut: Option<usize>) -> RecordView {
    let (record, most, headers) = (message.record, cut.unwrap_or(usize::MAX), message.headers());
    let mut truncated = headers.is_err();
    let mut show = |bytes: &[u8]| {
        truncated |= bytes.len() > most;
        match str::from_utf8(bytes) {
            Ok(text) => Shown::Text(text[..text.floor_char_boundary(most)].into()),
            Err(_) => Shown::binary(&bytes[..bytes.len().min(most)]),
        }
    };
    let (key, value) = (record.key.map(&mut show), record.value.map(&mut show));
    let (mut shown, mut rest, mut bytes) =
        (Vec::new(), headers.into_iter().flat_map(|headers| headers.iter()), 0);
    while bytes < most
        && let Some(header) = rest.next()
    {
        bytes += 8 + header.name.len() + header.value.map_or(0, <[u8]>::len);
        shown.push(HeaderView { name: show(header.name), value: header.value.map(&mut show) });
    }
    RecordView {
        partition: record.partition.0,
        offset: record.offset.0,
        // Some producers give microseconds or nanoseconds.
        timestamp: record
            .timestamp
            .map(|time| if time < Time::MAX { time.timestamp().to_string() } else { time.0.to_string() }),
        timestamp_type: if message.is_stamped_on_append() {
            TimestampType::LogAppendTime
        } else {
            TimestampType::CreateTime
        },
        key,
        value,
        headers: shown,
        key_size: record.key.map(<[u8]>::len),
        value_size: record.value.map(<[u8]>::len),
        truncated: truncated || rest.next().is_some(),
    }
}

/// A spreadsheet would run a cell that starts like a formula. After an apostrophe it is text.
pub fn inert(cell: &str) -> Cow<'_, str> {
    let is_formula = cell.trim_start_matches(' ').starts_with(['=', '+', '-', '@', '\t', '\r', '\n'])
        && Decimal::parse(cell.as_bytes()).is_err();
    if is_formula { format!("'{cell}").into() } else { cell.into() }
}
