//! The HTTP server. Handlers only translate: the work is done by the features.

mod api;
mod dashboard;
mod guard;
mod input;
mod live;
mod problem;
mod rest_proxy;

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, Request};
use axum::http::HeaderMap;
use axum::http::header::ACCEPT;
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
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
    intake: rest_proxy::Intake,
    reads: api::console::Reads,
}

type State = axum::extract::State<Arc<Server>>;

impl Server {
    pub fn new(app: Arc<App>, access: Access) -> Self {
        Self {
            hub: live::Hub::new(access.read_only),
            previews: Semaphore::new(PREVIEWS_AT_ONCE).into(),
            intake: rest_proxy::Intake::new(&app.gateway.config),
            reads: Default::default(),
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
        .route("/", get(root).post(root))
        .layer(DefaultBodyLimit::max(BODY_BYTES_MAX))
        .merge(rest_proxy::routes())
        .layer(middleware::from_fn_with_state(server.clone(), front))
        .with_state(server.clone());
    listener.set_nonblocking(true)?;
    // Live updates are small and must not wait for each other.
    let listener = tokio::net::TcpListener::from_std(listener)?.tap_io(|stream| _ = stream.set_nodelay(true));
    let serving = axum::serve(listener, router).with_graceful_shutdown(stop.cancelled_owned());
    let outcome = serving.await;
    server.app.gateway.closed().await;
    outcome
}

/// Every request passes the guard, and every refusal has the form of the interface that it belongs to.
async fn front(server: State, request: Request, next: Next) -> Response {
    let (method, uri) = (request.method().clone(), request.uri().clone());
    let response = match server.access.refusal(&request) {
        Some(refusal) => refusal,
        None => next.run(request).await,
    };
    problem::explain(method, uri, response).await
}

/// Browsers are sent to the dashboard. To any other client this is the REST Proxy.
async fn root(headers: HeaderMap) -> Response {
    // Java's own HTTP client asks for pages too, but names GIF as no browser does.
    let accept = headers.get(ACCEPT).and_then(|accept| accept.to_str().ok()).unwrap_or_default();
    let wants_page = accept.contains("text/html") && !accept.contains("image/gif");
    if wants_page { Redirect::temporary("/ui/").into_response() } else { rest_proxy::root(&headers) }
}

/// Runs a call to Kafka or the database off the async runtime.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> Result<T, Failure> {
    Ok(tokio::task::spawn_blocking(work).await.map_err(anyhow::Error::from)??)
}
