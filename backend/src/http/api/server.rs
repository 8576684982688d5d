//! How the server stands, and who is asking it.

use axum::Json;
use axum::http::header::CONTENT_TYPE;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use weir_shared::access::Role::{Admin, Viewer};
use weir_shared::access::{AuditLog, Identity};
use weir_shared::gateway::GatewayStatus;
use weir_shared::live::Update;
use weir_shared::{Health, Instance, Problem, Recovered};

use crate::http::guard::Asker;
use crate::http::input::Parameters;
use crate::http::route::{JSON, Need, Number, Parameter, Route, Scope, Shape};
use crate::http::{Failure, State, blocking, live, metrics, openapi, problem};

const BEFORE: Number = Number("before", 1..=i64::MAX as u64, "Only those with a lower number.");
const LIMIT: Number = Number("limit", 1..=10_000, "The default is 100.");

pub fn routes() -> Vec<Route> {
    vec![
        Route::new(Method::GET, "/api/health", health)
            .does("Say whether Kafka, the database and the configured jobs work")
            .by(Viewer, Scope::Handler)
            .gives::<Health>(200),
        Route::new(Method::GET, "/api/ready", ready)
            .does("Say the same by the status alone, for a load balancer")
            .needs(Need::Nothing, Scope::Nothing)
            .gives_nothing(200)
            .gives_nothing(503),
        Route::new(Method::GET, "/api/identity", |asker: Asker| async move { Json(asker.identity()) })
            .does("Tell the caller's name, role and topics")
            .needs(Need::AnyCaller, Scope::Nothing)
            .gives::<Identity>(200),
        Route::new(Method::GET, "/api/audit-log", audit_log)
            .does("List the changes that callers have asked for")
            .by(Admin, Scope::Everything)
            .with([Parameter::text("who", "Only this token's."), BEFORE.into(), LIMIT.into()])
            .gives::<AuditLog>(200),
        Route::new(Method::GET, "/api/instances", instances)
            .does("List the servers that share the database")
            .by(Viewer, Scope::Handler)
            .gives::<Vec<Instance>>(200),
        Route::new(Method::GET, "/api/gateway", gateway)
            .does("Tell what this server's gateway has done")
            .by(Viewer, Scope::Handler)
            .gives::<GatewayStatus>(200),
        Route::new(Method::POST, "/api/recover", recover)
            .does("Go on after the database was restored")
            .by(Admin, Scope::Everything)
            .with([Parameter::text("pipeline", "Only this one.")])
            .gives::<Recovered>(200),
        Route::new(Method::GET, "/api/live", live::connect)
            .does("Open a WebSocket with a snapshot, and then updates")
            .by(Viewer, Scope::Handler)
            .gives::<Update>(101),
        Route::new(Method::GET, "/metrics", metrics::scrape)
            .does("Give the metrics, for Prometheus")
            .by(Viewer, Scope::Everything)
            .gives_as(200, metrics::MEDIA_TYPE, Shape::Text),
        Route::new(Method::GET, "/api/openapi.json", openapi::document)
            .does("Give this description")
            .needs(Need::AnyCaller, Scope::Nothing)
            .gives_as(200, JSON, Shape::Text),
    ]
}

async fn ready(server: State) -> StatusCode {
    if server.app.health().faults.is_empty() { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }
}

async fn health(server: State, asker: Asker) -> Response {
    #[derive(Serialize)]
    struct Unhealthy {
        #[serde(flatten)]
        problem: Problem,
        #[serde(flatten)]
        health: Health,
    }

    let mut health = server.app.health();
    if health.faults.is_empty() {
        return Json(health).into_response();
    }
    server.sight(&asker.topics).inspect(|sight| sight.health(&mut health));
    let causes: Vec<_> = health
        .faults
        .iter()
        .map(|fault| {
            if fault.cause.contains(&fault.part) {
                fault.cause.clone()
            } else {
                format!("{}: {}", fault.part, fault.cause)
            }
        })
        .collect();
    let status = StatusCode::SERVICE_UNAVAILABLE;
    let problem = Failure::new(status, causes.join("; ")).document();
    (status, [(CONTENT_TYPE, problem::MEDIA_TYPE)], Json(Unhealthy { problem, health })).into_response()
}

async fn audit_log(server: State, mut parameters: Parameters) -> Result<Json<AuditLog>, Failure> {
    let who = parameters.given("who")?;
    let before = parameters.number(BEFORE)?.map_or(i64::MAX, |before| before as i64);
    let most = parameters.number(LIMIT)?.unwrap_or(100);
    parameters.finish()?;
    let entries = blocking(move || server.audit_log.newest(before, who.as_deref(), most)).await?;
    Ok(Json(AuditLog { entries }))
}

async fn instances(server: State, asker: Asker) -> Json<Vec<Instance>> {
    let mut instances = server.app.instances();
    server.sight(&asker.topics).inspect(|sight| sight.instances(&mut instances));
    Json(instances)
}

async fn gateway(server: State, asker: Asker) -> Json<GatewayStatus> {
    let mut status = server.app.gateway.status(usize::MAX);
    server.sight(&asker.topics).inspect(|sight| sight.gateway(&mut status));
    Json(status)
}

async fn recover(server: State, mut parameters: Parameters) -> Result<Json<Recovered>, Failure> {
    let name = parameters.text("pipeline")?;
    parameters.finish()?;
    blocking(move || server.app.recover(name.as_deref())).await.map(Json)
}
