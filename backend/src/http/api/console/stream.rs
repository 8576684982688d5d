//! Runs a read on a thread of its own, and sends its lines only as fast as the client takes them.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::http::StatusCode;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{AppendHeaders, IntoResponse, Response};
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, mpsc, oneshot};

use weir_shared::console::Line;

use crate::console::records::{Manner, Query, Sink, files};
use crate::http::guard::Asker;
use crate::http::route::{CSV, LINES};
use crate::http::{Failure, Server, State};

/// Each has a Kafka client and its read-ahead.
const READS_AT_ONCE: usize = 32;
const CHUNK_BYTES: usize = 64 << 10;
const CHUNKS_AHEAD: usize = 4;
/// A match waits this long for others to share its chunk.
const GATHER_FOR: Duration = Duration::from_millis(20);
const TAKEN_WITHIN: Duration = Duration::from_secs(120);

pub struct Reads {
    turns: Arc<Semaphore>,
    /// Each holds a whole file.
    pub(super) imports: Semaphore,
}

impl Default for Reads {
    fn default() -> Self {
        Self { turns: Semaphore::new(READS_AT_ONCE).into(), imports: Semaphore::new(2) }
    }
}

impl Reads {
    pub fn running(&self) -> usize {
        READS_AT_ONCE - self.turns.available_permits()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Lines,
    /// Only the lines that are not records.
    Count,
    /// Only the records, as a file. So is the next.
    Export,
    Csv,
}

/// A stream that stops without its end has failed.
enum Chunk {
    Bytes(Vec<u8>),
    End,
}

struct Pipe {
    format: Format,
    buffer: Vec<u8>,
    sent_at: Instant,
    chunks: mpsc::Sender<Chunk>,
    runtime: Handle,
    is_cut_off: bool,
    /// For a read that has no end of its own.
    while_welcome: Option<(Arc<Server>, Asker)>,
}

impl Pipe {
    fn push(&mut self, chunk: Chunk) {
        self.is_cut_off =
            self.is_cut_off || self.runtime.block_on(self.chunks.send_timeout(chunk, TAKEN_WITHIN)).is_err();
        self.sent_at = Instant::now();
    }
}

impl Sink for Pipe {
    fn send(&mut self, line: Line) -> bool {
        let is_record = matches!(line, Line::Record(_));
        match (self.format, &line) {
            (Format::Csv, Line::Record(record)) => files::csv_row(record, &mut self.buffer),
            (Format::Csv | Format::Export, _) if !is_record => {}
            (Format::Count, Line::Record(_)) => {}
            _ => {
                serde_json::to_writer(&mut self.buffer, &line).expect("a line is plain data");
                self.buffer.push(b'\n');
            }
        }
        if !self.buffer.is_empty()
            && (!is_record || self.buffer.len() >= CHUNK_BYTES || self.sent_at.elapsed() >= GATHER_FOR)
        {
            let chunk = std::mem::take(&mut self.buffer);
            self.push(Chunk::Bytes(chunk));
        }
        !self.is_cut_off
            && !self.chunks.is_closed()
            && self.while_welcome.as_ref().is_none_or(|(server, asker)| asker.is_still_welcome(server))
    }
}

/// What is wrong from the start is an error reply. A later failure is the last line, or for a file a broken
/// connection, so that a part never looks like the whole.
pub async fn respond(
    server: State,
    asker: Asker,
    topic: String,
    query: Query,
    manner: Manner,
    cut: Option<usize>,
    format: Format,
) -> Result<Response, Failure> {
    let busy = |_| {
        Failure::new(
            StatusCode::TOO_MANY_REQUESTS,
            format!("{READS_AT_ONCE} searches and live tails are running already"),
        )
    };
    let turn = server.reads.turns.clone().try_acquire_owned().map_err(busy)?;
    let ((opened, outcome), (chunks, incoming)) = (oneshot::channel(), mpsc::channel(CHUNKS_AHEAD));
    let (is_file, name) = (matches!(format, Format::Export | Format::Csv), topic.clone());
    // With a byte order mark, a spreadsheet reads it as UTF-8.
    let buffer =
        if format == Format::Csv { format!("\u{feff}{}", files::CSV_HEADER).into() } else { Vec::new() };
    let mut pipe = Pipe {
        format,
        buffer,
        sent_at: Instant::now(),
        chunks,
        runtime: Handle::current(),
        is_cut_off: false,
        while_welcome: matches!(manner, Manner::Tail).then(|| (server.0.clone(), asker)),
    };
    crate::work::spawn("console-read", move || {
        let reading = match server.app.console.reading(&name, query, cut) {
            Ok(reading) => reading,
            Err(error) => return drop(opened.send(Err(error))),
        };
        let _ = opened.send(Ok(()));
        let failure = reading.run(manner, &mut pipe).err().map(|error| format!("{error:#}"));
        drop(turn);
        failure.iter().for_each(|detail| _ = pipe.send(Line::Error { detail: detail.clone() }));
        if !(is_file && failure.is_some()) {
            pipe.push(Chunk::End);
        }
    });
    outcome.await.map_err(anyhow::Error::from)?.map_err(super::failure)?;

    let body = futures_util::stream::try_unfold(incoming, async |mut incoming| match incoming.recv().await {
        Some(Chunk::Bytes(bytes)) => Ok(Some((bytes, incoming))),
        Some(Chunk::End) => Ok(None),
        None => Err(io::Error::other("the read has failed")),
    });
    let (media_type, extension) = if format == Format::Csv { (CSV, "csv") } else { (LINES, "jsonl") };
    let file =
        is_file.then(|| (CONTENT_DISPOSITION, format!("attachment; filename=\"{topic}.{extension}\"")));
    // A proxy would hold the matches back until its buffer is full.
    let headers = [(CONTENT_TYPE.as_str(), media_type), ("x-accel-buffering", "no")];
    Ok((headers, AppendHeaders(file), Body::from_stream(body)).into_response())
}
