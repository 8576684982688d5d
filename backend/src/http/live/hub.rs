//! The board that every viewer shares, and the fan-out of its updates.

use std::sync::Arc;

use axum::extract::ws::Utf8Bytes;
use parking_lot::Mutex;
use tokio::sync::broadcast;
use weir_shared::access::Identity;
use weir_shared::live::{Board, Update};
use weir_shared::replay::Replay;

use crate::access::Sight;

/// A viewer that falls further behind than this skips to a fresh snapshot.
const FRAMES_BUFFERED_MAX: usize = 256;

pub struct Hub {
    board: Mutex<Board>,
    /// Each update with its encoding, which all who see everything share.
    frames: broadcast::Sender<Arc<(Update, Utf8Bytes)>>,
    pub(super) feed: Mutex<super::feed::Seen>,
}

/// One viewer's place in the stream of frames.
pub struct Viewer<'a> {
    hub: &'a Hub,
    /// `None` when a snapshot is due.
    frames: Option<broadcast::Receiver<Arc<(Update, Utf8Bytes)>>>,
    identity: Identity,
    sight: Option<Sight>,
    /// Newest first. Those that have left the board go into its first snapshot.
    pub older_replays: Vec<Replay>,
}

impl Hub {
    pub fn new(read_only: bool) -> Self {
        let board = Board { read_only, ..Board::default() };
        Self {
            board: board.into(),
            frames: broadcast::Sender::new(FRAMES_BUFFERED_MAX),
            feed: Mutex::default(),
        }
    }

    pub fn viewers(&self) -> usize {
        self.frames.receiver_count()
    }

    pub fn shows(&self, pipeline: &str) -> bool {
        self.board.lock().pipelines.contains_key(pipeline)
    }

    pub fn viewer(&self, identity: Identity, sight: Option<Sight>) -> Viewer<'_> {
        Viewer { hub: self, frames: None, identity, sight, older_replays: Vec::new() }
    }

    /// Never waits for a viewer. An update that changes nothing is not sent, and one that does is encoded once.
    pub fn push(&self, update: Update) {
        let mut board = self.board.lock();
        if board.apply(update.clone()) {
            let encoded = frame(&update);
            let _ = self.frames.send((update, encoded).into());
        }
    }
}

impl Viewer<'_> {
    pub async fn next(&mut self) -> Utf8Bytes {
        while let Some(frames) = &mut self.frames
            && let Ok(shared) = frames.recv().await
        {
            let Some(sight) = &mut self.sight else { return shared.1.clone() };
            if let Some(update) = sight.update(shared.0.clone()) {
                return frame(&update);
            }
        }
        // Under the board's lock, so that no update falls between the snapshot and the subscription.
        let mut snapshot = {
            let board = self.hub.board.lock();
            self.frames = Some(self.hub.frames.subscribe());
            board.clone()
        };
        let oldest = snapshot.replays.last().map_or(0, |replay| replay.number);
        snapshot.replays.extend(self.older_replays.drain(..).filter(|replay| replay.number < oldest));
        snapshot.identity = self.identity.clone();
        self.sight.iter_mut().for_each(|sight| sight.board(&mut snapshot));
        frame(&Update::Snapshot(snapshot.into()))
    }
}

pub fn frame(update: &Update) -> Utf8Bytes {
    serde_json::to_string(update).expect("updates are plain data").into()
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use weir_shared::{Fault, Health};

    use super::*;

    fn health(number: usize) -> Health {
        Health { faults: vec![Fault { part: "Kafka".into(), cause: number.to_string() }] }
    }

    fn next(viewer: &mut Viewer<'_>) -> Option<Update> {
        viewer.next().now_or_never().map(|frame| serde_json::from_str(&frame).unwrap())
    }

    #[test]
    fn a_slow_viewer_skips_to_a_snapshot_and_holds_up_nobody() {
        let hub = Hub::new(false);
        let [mut quick, mut slow] = [(); 2].map(|()| hub.viewer(Identity::default(), None));
        for viewer in [&mut quick, &mut slow] {
            assert_eq!(next(viewer), Some(Update::Snapshot(Box::default())));
        }
        let last = 2 * FRAMES_BUFFERED_MAX;
        for number in 0..=last {
            hub.push(Update::Health(health(number)));
            assert_eq!(next(&mut quick), Some(Update::Health(health(number))));
        }
        assert_eq!(
            next(&mut slow),
            Some(Update::Snapshot(Board { health: health(last), ..Board::default() }.into()))
        );
        hub.push(Update::Health(health(last)));
        assert_eq!((next(&mut quick), next(&mut slow)), (None, None));
    }
}
