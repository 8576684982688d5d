//! The HTTP server. Handlers only translate: the work is done by the features.

mod api;
mod dashboard;
mod guard;
mod input;
mod live;
mod problem;

use std::sync::Arc;

use axum::extract::DefaultBodyLimit;
use axum::routing::get;
use axum::serve::ListenerExt;
use axum::{Router, middleware};
pub use guard::{Access, AllowedOrigin};
use problem::Failure;
use tokio::sync::Semaphore;

use crate::app::App;

/// Room for a replay with both its offsets in each of thousands of partitions.
const BODY_BYTES_MAX: usize = 256 << 10;
const PREVIEWS_AT_ONCE: usize = 4;

pub struct Server {
    app: Arc<App>,
    access: Access,
    hub: live::Hub,
    previews: Arc<Semaphore>,
}

type State = axum::extract::State<Arc<Server>>;

impl Server {
    pub fn new(app: Arc<App>, access: Access) -> Self {
        Self {
            hub: live::Hub::new(access.read_only),
            previews: Semaphore::new(PREVIEWS_AT_ONCE).into(),
            app,
            access,
        }
    }
}

/// Serves until the stop.
pub async fn serve(server: Arc<Server>, listener: std::net::TcpListener) -> std::io::Result<()> {
    let stop = server.app.context.stop.clone();
    let router = Router::new()
        .merge(api::routes())
        .merge(dashboard::routes())
        .route("/api/live", get(live::connect))
        .layer(DefaultBodyLimit::max(BODY_BYTES_MAX))
        .layer(middleware::from_fn_with_state(server.clone(), guard::guard))
        .layer(middleware::map_response(problem::explain))
        .with_state(server);
    listener.set_nonblocking(true)?;
    // Live updates are small and must not wait for each other.
    let listener = tokio::net::TcpListener::from_std(listener)?.tap_io(|stream| _ = stream.set_nodelay(true));
    axum::serve(listener, router).with_graceful_shutdown(stop.cancelled_owned()).await
}

/// Runs a call to Kafka or the database off the async runtime.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> Result<T, Failure> {
    Ok(tokio::task::spawn_blocking(work).await.map_err(anyhow::Error::from)??)
}
