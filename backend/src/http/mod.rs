//! The HTTP server. Handlers only translate: the work is done by the features.
//!
//! ```text
//! listen ─► the table of routes ─► guard ─► a handler in api, rest_proxy, live or pages
//!                   └─► openapi
//! ```

mod api;
mod guard;
mod input;
mod listen;
mod live;
mod metrics;
mod openapi;
mod pages;
mod problem;
mod rest_proxy;
mod route;
mod site;

use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use axum::Router;
use axum::extract::Request;
use axum::routing::on;
pub use listen::{Listener, Tls};
use problem::Failure;
use route::Route;
pub use site::{AllowedOrigin, PublicUrl, Site};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::access::{AuditLog, Sessions, Sight, Tokens, Topics};
use crate::app::App;
use crate::work::{Trouble, spawn_scoped};

const PREVIEWS_AT_ONCE: usize = 4;
const SAVE_EVERY: Duration = Duration::from_secs(1);

/// Everything that the server answers. There is no other way to add a route, so none goes unguarded or undescribed.
static ROUTES: LazyLock<Vec<Route>> =
    LazyLock::new(|| [api::routes(), rest_proxy::routes(), pages::routes()].into_iter().flatten().collect());

/// The method and the path of each.
pub fn routes() -> impl Iterator<Item = (&'static str, String)> {
    ROUTES.iter().flat_map(|route| route.paths().map(|path| (route.method.as_str(), path)))
}

/// Who may ask, and under which names.
pub struct Policy {
    pub tokens: Tokens,
    pub read_only: bool,
    pub site: Site,
}

pub struct Server {
    app: Arc<App>,
    policy: Policy,
    sessions: Sessions,
    audit_log: AuditLog,
    /// No more requests are taken, and answers that have no end of their own are ended.
    pub draining: CancellationToken,
    /// Connections, and changes that may outlive theirs.
    tasks: TaskTracker,
    meter: metrics::Meter,
    hub: live::Hub,
    previews: Arc<Semaphore>,
    intake: rest_proxy::Intake,
    reads: api::console::Reads,
}

type State = axum::extract::State<Arc<Server>>;

impl Server {
    pub fn new(app: Arc<App>, policy: Policy) -> Result<Self> {
        Ok(Self {
            sessions: Sessions::new(app.context.store.clone())?,
            audit_log: AuditLog::new(app.context.store.clone()),
            draining: CancellationToken::new(),
            tasks: TaskTracker::new(),
            meter: metrics::Meter::new(),
            hub: live::Hub::new(policy.read_only),
            previews: Semaphore::new(PREVIEWS_AT_ONCE).into(),
            intake: rest_proxy::Intake::new(&app.gateway.config),
            reads: Default::default(),
            app,
            policy,
        })
    }

    /// Its background work, until the stop.
    pub fn run(&self) {
        let (context, trouble) = (&self.app.context, Trouble::default());
        let save = || self.audit_log.save().and_then(|()| self.sessions.refresh());
        thread::scope(|scope| {
            spawn_scoped(scope, "live", || self.feed());
            while let Ok(Some(())) = context.persist("the audit log", &trouble, save) {
                context.sleep(SAVE_EVERY);
            }
            if let Err(error) = self.audit_log.save() {
                tracing::error!("the audit log lacks its last outcomes and counts: {error:#}");
            }
        });
    }

    fn router(self: &Arc<Self>) -> Router {
        let guarded = |route: &'static Route| {
            move |server: State, request: Request| guard::pass(server.0, route, request)
        };
        let add = |router: Router<_>, route: &'static Route| {
            route.paths().fold(router, |router, path| router.route(&path, on(route.filter(), guarded(route))))
        };
        let [no_path, no_method] = &*route::FALLBACKS;
        let router = ROUTES.iter().fold(Router::new(), add);
        router
            .fallback(guarded(no_path))
            .method_not_allowed_fallback(guarded(no_method))
            .with_state(self.clone())
    }

    /// `None` if nothing is hidden from them.
    fn sight(&self, topics: &Topics) -> Option<Sight> {
        let pipelines = self.app.pipelines.all();
        Sight::of(topics, pipelines.iter().map(|one| (one.plan.name.as_str(), one.plan.topic.as_str())))
    }
}

/// Runs a call to Kafka or the database off the async runtime.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> Result<T, Failure> {
    Ok(tokio::task::spawn_blocking(work).await.map_err(anyhow::Error::from)??)
}
