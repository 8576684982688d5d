//! The console's routes. `docs/console.md` describes each.

mod groups;
mod records;
mod stream;
mod topics;
mod write;

use axum::http::StatusCode;
pub use stream::Reads;
use weir_shared::numbers::parse_partitions;
use weir_shared::replay::{Bound, Moment};

use crate::app::App;
use crate::bounds;
use crate::http::input::{self, Parameters};
use crate::http::route::{Parameter, Route, section};
use crate::http::{Failure, State};
use crate::kafka::{self, Kind};

type Answer<T> = Result<axum::Json<T>, Failure>;

pub fn routes() -> impl Iterator<Item = Route> {
    section("Topics", topics::routes())
        .chain(section("Records", records::routes().into_iter().chain([write::route()])))
        .chain(section("Consumer groups", groups::routes()))
}

fn partitions() -> Parameter {
    Parameter::text("partitions", "Such as `0,3-5`. By default, all.")
}

/// What a bound may look like, for a parameter's description.
macro_rules! bound {
    ($about:literal) => {
        concat!($about, " A time, offsets such as `0=500,1=900`, `group:NAME` or `replay:12`.")
    };
}
use bound;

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
        Some(Kind::Missing) => StatusCode::NOT_FOUND,
        Some(Kind::Conflict) => StatusCode::CONFLICT,
        Some(Kind::Illegal | Kind::Lasting) => StatusCode::BAD_REQUEST,
        _ => return error.into(),
    };
    Failure::new(status, error)
}

impl Parameters {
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
