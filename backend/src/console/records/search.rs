//! Going through a range once, at full speed.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use weir_shared::console::Line;

use super::{GROUP, Reading, Sink};
use crate::kafka::{Mix, Scan, Visit};
use crate::view::view;
use crate::work::Every;

/// It is also how a search without matches learns that its reader has gone.
const PROGRESS_EVERY: Duration = Duration::from_millis(200);

impl Reading<'_> {
    pub(super) fn search(mut self, limit: u64, shows: bool, sink: &mut impl Sink) -> Result<()> {
        let mut scan = Scan::open(self.console.kafka(), GROUP, self.window.clone(), Mix::AsFetched)?;
        let (mut every, mut is_heard) = (Every::new(PROGRESS_EVERY), true);
        while !scan.is_done() && self.progress.matched < limit && is_heard {
            ensure!(!self.console.context.stopping(), "Weir is stopping");
            if every.due() {
                self.progress.offsets_done = self.progress.offsets_total - scan.left().offsets();
                is_heard = sink.send(Line::Progress(self.progress.clone()));
            }
            let (began, before) = (Instant::now(), self.progress.scanned);
            scan.step(|message| {
                // A costly filter must not keep the reader from hearing, or from leaving.
                let is_overdue = self.progress.scanned.is_multiple_of(16)
                    && began.elapsed() > PROGRESS_EVERY
                    && self.progress.scanned > before;
                if self.progress.matched == limit || !is_heard || is_overdue {
                    return Visit::Later;
                }
                if self.consider(message) {
                    self.progress.matched += 1;
                    is_heard = !shows || sink.send(Line::Record(view(message, self.cut)));
                }
                Visit::Done
            })?;
        }
        let mut covered = self.window.clone();
        covered
            .partitions
            .values_mut()
            .zip(scan.left().partitions.into_values())
            .for_each(|(part, left)| part.end = left.start);
        sink.send(Line::End(self.end(&covered)));
        Ok(())
    }
}
