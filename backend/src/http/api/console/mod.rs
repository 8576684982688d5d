//! The console's routes. `docs/console.md` describes each.

mod groups;
mod records;
mod stream;
mod topics;
mod write;

use std::sync::Arc;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::routing::{get, post};
pub use stream::Reads;
use weir_shared::numbers::parse_partitions;
use weir_shared::replay::{Bound, Moment};

use crate::app::App;
use crate::bounds;
use crate::http::input::{self, Parameters};
use crate::http::{Failure, Server, State};
use crate::kafka::{self, Kind};

/// Room for a move in each of some 50,000 partitions.
const PLAN_BYTES_MAX: usize = 8 << 20;

type Answer<T> = Result<axum::Json<T>, Failure>;

pub fn routes() -> Router<Arc<Server>> {
    Router::new()
        .route("/api/topics", get(topics::list).post(topics::create))
        .route("/api/topics/{topic}", get(topics::detail).delete(topics::delete))
        .route("/api/topics/{topic}/settings", get(topics::settings).patch(topics::change_settings))
        .route("/api/topics/{topic}/partitions", post(topics::grow))
        .route("/api/topics/{topic}/purge", post(topics::purge))
        .route("/api/topics/{topic}/timeline", get(records::timeline))
        .route(
            "/api/topics/{topic}/records",
            get(records::read).post(write::write).layer(DefaultBodyLimit::max(write::BODY_BYTES_MAX)),
        )
        .route("/api/brokers", get(topics::brokers))
        .route("/api/brokers/{id}/settings", get(topics::broker_settings))
        .route("/api/groups", get(groups::list))
        .route("/api/groups/{group}", get(groups::detail).delete(groups::delete))
        .route("/api/groups/{group}/reset-preview", get(groups::preview))
        .route("/api/groups/{group}/resets", post(groups::reset).layer(DefaultBodyLimit::max(PLAN_BYTES_MAX)))
        .route("/api/groups/{group}/resets/{number}/undo", post(groups::undo))
}

/// Off the async runtime.
async fn ask<T: Send + 'static>(
    server: &State,
    work: impl FnOnce(&App) -> anyhow::Result<T> + Send + 'static,
) -> Result<T, Failure> {
    let app = server.app.clone();
    server.app.gateway.desk.ask(move |_| work(&app)).await.map_err(failure)
}

/// Here Kafka's refusal is an answer to what the caller has asked, and no outage.
fn failure(error: anyhow::Error) -> Failure {
    let status = match error.downcast_ref::<kafka::Error>().map(kafka::Error::kind) {
        Some(Kind::Forbidden) => StatusCode::FORBIDDEN,
        Some(Kind::Missing) => StatusCode::NOT_FOUND,
        Some(Kind::Conflict) => StatusCode::CONFLICT,
        Some(Kind::Illegal | Kind::Lasting) => StatusCode::BAD_REQUEST,
        _ => return error.into(),
    };
    Failure::new(status, error)
}

impl Parameters {
    /// Empty is the same as absent.
    fn given(&mut self, name: &'static str) -> Result<Option<String>, Failure> {
        Ok(self.text(name)?.filter(|text| !text.is_empty()))
    }

    fn flag(&mut self, name: &'static str) -> Result<bool, Failure> {
        Ok(self
            .choice(name, &[("true", true), ("false", false), ("1", true), ("0", false)])?
            .unwrap_or(false))
    }

    fn partitions(&mut self) -> Result<Option<Vec<i32>>, Failure> {
        self.given("partitions")?
            .map(|text| parse_partitions(&text))
            .transpose()
            .map_err(|cause| Failure::invalid("partitions", cause))
    }

    fn bound(&mut self, name: &'static str) -> Result<Option<Bound>, Failure> {
        let Some(text) = self.verbatim(name)?.filter(|text| !text.trim().is_empty()) else { return Ok(None) };
        Ok(Some(match bounds::parse_exactly(&text).map_err(|cause| Failure::invalid(name, cause))? {
            // Fixed now, so that `2h ago` is one moment wherever it is used.
            Bound::Time(_) => {
                Bound::Time(Moment::Text(input::time(name, text.trim())?.timestamp().to_string()))
            }
            other => other,
        }))
    }
}
