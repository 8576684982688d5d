//! A client of the live WebSocket.

use futures_util::StreamExt;
use tokio::net::TcpStream;
use tokio::runtime::Runtime;
use tokio_tungstenite::tungstenite::Error;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream, connect_async};
use weir_shared::live::{Board, Update};

use crate::{PATIENCE, Weir, runtime};

pub struct Viewer {
    pub board: Board,
    socket: WebSocketStream<MaybeTlsStream<TcpStream>>,
    runtime: Runtime,
}

impl Viewer {
    /// Reads the snapshot, or returns the status with which the server refused.
    pub fn connect(weir: &Weir, headers: &[(&'static str, &str)]) -> Result<Self, u16> {
        let mut request = format!("ws://{}/api/live", weir.address).into_client_request().unwrap();
        for &(name, value) in headers {
            request.headers_mut().insert(name, value.parse().unwrap());
        }
        let runtime = runtime();
        let socket = match runtime.block_on(connect_async(request)) {
            Err(Error::Http(refusal)) => return Err(refusal.status().as_u16()),
            connected => connected.unwrap().0,
        };
        let mut viewer = Self { board: Board::default(), socket, runtime };
        assert!(matches!(viewer.receive(), Update::Snapshot(_)), "the first frame is a snapshot");
        Ok(viewer)
    }

    /// Applies the next frame to the board.
    pub fn receive(&mut self) -> Update {
        let frame = self.runtime.block_on(async { tokio::time::timeout(PATIENCE, self.socket.next()).await });
        let update: Update =
            serde_json::from_str(frame.unwrap().unwrap().unwrap().to_text().unwrap()).unwrap();
        self.board.apply(update.clone());
        update
    }

    #[track_caller]
    pub fn until(&mut self, what: &str, holds: impl Fn(&Board) -> bool) {
        let started = std::time::Instant::now();
        while !holds(&self.board) {
            assert!(started.elapsed() < PATIENCE, "gave up waiting for {what}");
            self.receive();
        }
    }
}
