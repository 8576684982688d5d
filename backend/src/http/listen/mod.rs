//! Accepting connections, and serving HTTP on each until the drain.

mod tls;
mod wire;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
pub use tls::Tls;
use tokio::io::{AsyncRead, AsyncWrite};
use tower::Service;
pub use wire::Peer;
use wire::Wires;

use super::Server;

/// For the next request on a connection, whole. Load balancers keep an idle one for 60 s, and must close first.
const HEAD_WITHIN: Duration = Duration::from_secs(75);
/// The request line and the headers together.
const HEAD_BYTES_MAX: usize = 64 << 10;
const SWEEP_EVERY: Duration = Duration::from_secs(1);

pub struct Listener {
    pub socket: std::net::TcpListener,
    pub tls: Option<Tls>,
    pub connections_max: usize,
}

impl Listener {
    /// Returns when the server is draining and every request has been answered.
    pub async fn serve(mut self, server: Arc<Server>) -> std::io::Result<()> {
        self.socket.set_nonblocking(true)?;
        let (socket, router) = (tokio::net::TcpListener::from_std(self.socket)?, server.router());
        let (wires, mut sweeps) =
            (Wires::new(self.connections_max, &server.meter), tokio::time::interval(SWEEP_EVERY));
        loop {
            let (stream, address) = tokio::select! {
                biased;
                () = server.draining.cancelled() => break,
                _ = sweeps.tick() => {
                    wires.sweep();
                    self.tls.iter_mut().for_each(Tls::follow_files);
                    continue;
                }
                accepted = socket.accept() => match accepted {
                    Ok(accepted) => accepted,
                    // Out of files, most likely.
                    Err(_) => {
                        tokio::time::sleep(Duration::from_millis(20)).await;
                        continue;
                    }
                },
            };
            // Live updates are small and must not wait for each other.
            let _ = stream.set_nodelay(true);
            let ((wire, peer), tls) =
                (wires.open(stream, address.ip()), self.tls.as_ref().map(Tls::acceptor));
            let (server, router, tasks) = (server.clone(), router.clone(), &server.tasks);
            tasks.spawn(async move {
                match tls {
                    None => converse(wire, peer, server, router).await,
                    Some(tls) => {
                        if let Some(secured) = tls::accept(tls, wire).await {
                            converse(secured, peer, server, router).await;
                        }
                    }
                }
            });
        }
        drop(socket);
        wires.cut_silent();
        server.tasks.close();
        server.tasks.wait().await;
        Ok(())
    }
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    peer: Peer,
    server: Arc<Server>,
    router: Router,
) {
    // A token of its own, so that connections do not contend for one lock at every poll.
    let draining = server.draining.child_token();
    let service = hyper::service::service_fn(move |mut request: hyper::Request<Incoming>| {
        peer.heard();
        request.extensions_mut().insert(peer.clone());
        if let Some(uri) = server.policy.site.without_prefix(request.uri()) {
            *request.uri_mut() = uri;
        }
        router.clone().call(request)
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(HEAD_WITHIN).max_buf_size(HEAD_BYTES_MAX);
    let mut connection =
        std::pin::pin!(builder.serve_connection(TokioIo::new(stream), service).with_upgrades());
    if draining.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}
