//! The REST routes. `docs/api.md` describes each.

pub(super) mod console;
mod orders;
mod pipelines;
mod replays;
mod results;

use std::sync::Arc;

use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, patch, post};
use axum::{Json, Router};
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;
use serde::Serialize;
use weir_shared::gateway::GatewayStatus;
use weir_shared::{Health, Instance, Problem};

use super::{Failure, Server, State, problem};

/// Questions, though their bodies make them `POST`s.
pub const PREVIEWS: [&str; 2] = ["/api/pipeline-preview", "/api/replays/preview"];

pub fn routes() -> Router<Arc<Server>> {
    Router::new()
        .route("/api/health", get(health))
        .route("/metrics", get(metrics))
        .route("/api/gateway", get(gateway))
        .route("/api/instances", get(instances))
        .route("/api/recover", post(pipelines::recover))
        .merge(console::routes())
        .route("/api/pipelines", get(pipelines::list).post(pipelines::create))
        .route(PREVIEWS[0], post(pipelines::preview))
        .route("/api/pipelines/{name}", get(pipelines::status).delete(pipelines::delete))
        .route("/api/pipelines/{name}/pause", post(pipelines::pause))
        .route("/api/pipelines/{name}/resume", post(pipelines::resume))
        .route("/api/pipelines/{name}/windows", get(results::windows))
        .route("/api/pipelines/{name}/rows", get(results::rows))
        .route("/api/pipelines/{name}/keys/{*key}", get(results::key))
        .route("/api/pipelines/{name}/top", get(results::top))
        .route("/api/pipelines/{name}/rejects", get(results::rejects))
        .route("/api/orders", get(orders::status))
        .route("/api/orders/generator", patch(orders::change_generator))
        .route("/api/orders/processor", patch(orders::change_processor))
        .route("/api/orders/late", post(orders::place_late))
        .route("/api/orders/lose", post(orders::lose))
        .route("/orders/produce/{count}", post(orders::produce))
        .route("/replays/from-beginning", post(replays::from_beginning))
        .route("/replays", get(replays::list))
        .route("/api/replays", get(replays::list).post(replays::create))
        .route(PREVIEWS[1], post(replays::preview))
        .route("/api/replays/{id}", get(replays::status).patch(replays::change))
        .route("/api/replays/{id}/failures", get(replays::failures))
        .route("/api/replays/{id}/differences", get(replays::differences))
        .route("/api/replays/{id}/pause", post(replays::pause))
        .route("/api/replays/{id}/resume", post(replays::resume))
        .route("/api/replays/{id}/cancel", post(replays::cancel))
        .route("/api/replays/{id}/retry", post(replays::retry))
}

async fn metrics(server: State) -> impl IntoResponse {
    let (mut registry, mut text) = (Registry::default(), server.app.gateway.metrics());
    registry.register(
        "weir_console_reads",
        "Searches, pages and live tails that are running",
        ConstGauge::new(server.reads.running() as i64),
    );
    prometheus_client::encoding::text::encode(&mut text, &registry).expect("a string takes anything");
    ([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text)
}

async fn gateway(server: State) -> Json<GatewayStatus> {
    Json(server.app.gateway.status(usize::MAX))
}

async fn instances(server: State) -> Json<Vec<Instance>> {
    Json(server.app.instances())
}

async fn health(server: State) -> Response {
    #[derive(Serialize)]
    struct Unhealthy {
        #[serde(flatten)]
        problem: Problem,
        #[serde(flatten)]
        health: Health,
    }

    let health = server.app.health();
    if health.faults.is_empty() {
        return Json(health).into_response();
    }
    let causes: Vec<_> =
        health.faults.iter().map(|fault| format!("{}: {}", fault.part, fault.cause)).collect();
    let status = StatusCode::SERVICE_UNAVAILABLE;
    let problem = Failure::new(status, causes.join("; ")).document();
    (status, [(CONTENT_TYPE, problem::MEDIA_TYPE)], Json(Unhealthy { problem, health })).into_response()
}
