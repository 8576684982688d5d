//! The WebSocket at `/api/live`.

mod feed;
mod hub;

use std::sync::Arc;
use std::time::Duration;

use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::http::StatusCode;
use axum::response::Response;
pub use hub::Hub;
use tokio::time::{sleep, timeout};
use weir_shared::live::{HEARTBEAT, REPLAYS_KEPT, Update};
use weir_shared::replay::Replay;

use super::guard::Asker;
use super::{Failure, Server, State, blocking};

const VIEWERS_MAX: usize = 2000;
/// A viewer that takes nothing for this long is cut off. The dashboard reconnects by itself.
const SEND_WITHIN: Duration = Duration::from_secs(30);
/// Viewers have nothing to say.
const INCOMING_BYTES_MAX: usize = 1024;

pub async fn connect(server: State, asker: Asker, upgrade: WebSocketUpgrade) -> Result<Response, Failure> {
    if server.hub.viewers() >= VIEWERS_MAX {
        return Err(Failure::new(
            StatusCode::SERVICE_UNAVAILABLE,
            format!("{VIEWERS_MAX} viewers are connected already"),
        ));
    }
    // The board is not kept up while nobody watches.
    let (refreshing, sight) = (server.clone(), server.sight(&asker.topics));
    let own_replays = blocking(move || {
        refreshing.refresh();
        refreshing.refresh_gateway();
        // The board has the newest of everyone's, which may all be hidden from this viewer.
        let newest =
            |sight| refreshing.app.replays.newest_seen(i64::MAX, REPLAYS_KEPT as u32, Some(&sight)).ok();
        Ok(sight.and_then(newest).unwrap_or_default())
    })
    .await?;
    let upgrade = upgrade.read_buffer_size(INCOMING_BYTES_MAX).max_message_size(INCOMING_BYTES_MAX);
    Ok(upgrade
        .max_frame_size(INCOMING_BYTES_MAX)
        .on_upgrade(|socket| stream(server.0, asker, own_replays, socket)))
}

async fn stream(server: Arc<Server>, asker: Asker, own_replays: Vec<Replay>, mut socket: WebSocket) {
    let mut viewer = server.hub.viewer(asker.identity(), server.sight(&asker.topics));
    viewer.older_replays = own_replays;
    loop {
        let frame = tokio::select! {
                    frame = viewer.next() => frame,
                    () = sleep(HEARTBEAT) => hub::frame(&Update::Heartbeat),
                    incoming = socket.recv() => match incoming {
                        Some(Ok(_)) => continue,
                        _ => return,
                    },
                    () = server.draining.cancelled() => break,
        };
        if !asker.is_still_welcome(&server) {
            break;
        }
        if !matches!(timeout(SEND_WITHIN, socket.send(Message::Text(frame))).await, Ok(Ok(()))) {
            return;
        }
    }
    let _ = socket.send(Message::Close(None)).await;
}
