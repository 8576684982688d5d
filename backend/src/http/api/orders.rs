//! The order scenario's controls.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::body::Bytes;
use axum::extract::Path;
use axum::http::header::CONTENT_TYPE;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::json;
use tokio::time::timeout;
use weir_shared::access::Role::{Operator, Viewer};
use weir_shared::orders::{OrdersStatus, ThrottleChange};

use crate::http::input::{self, Parameters};
use crate::http::route::{JSON, Number, Route, Scope, Shape};
use crate::http::{Failure, State, blocking};
use crate::orders::{Orders, order};
use crate::store::orders::Order;

const COUNT: std::ops::RangeInclusive<u64> = 1..=100_000;
const KAFKA_WITHIN: Duration = Duration::from_secs(10);

type Status = Result<Json<OrdersStatus>, Failure>;

const LATE: Number = Number("count", COUNT, "The default is 200.");
const LOST: Number = Number("count", COUNT, "The default is 50.");

pub fn routes() -> Vec<Route> {
    let steering = |route: Route| route.by(Operator, Scope::Orders).gives::<OrdersStatus>(200);
    let throttle = || json!({ "running": true, "rate": 250 });
    let orders = || {
        Shape::Like(json!([{
            "orderId": 103832, "productCode": 12, "payAmt": 1000.25, "discount": 99.5, "totalAmt": 1099.75, "custId": 997,
            "orderTime": "2019-09-10 00:09:08", "payTime": "2019-09-10 00:09:08",
        }]))
    };
    vec![
        Route::new(Method::GET, "/api/orders", status)
            .does("Tell how the orders stand")
            .by(Viewer, Scope::Orders)
            .gives::<OrdersStatus>(200),
        steering(Route::new(Method::PATCH, "/api/orders/generator", change_generator))
            .does("Steer the order generator")
            .takes::<ThrottleChange>(throttle()),
        steering(Route::new(Method::PATCH, "/api/orders/processor", change_processor))
            .does("Steer the order processor")
            .takes::<ThrottleChange>(throttle()),
        steering(Route::new(Method::POST, "/api/orders/late", place_late))
            .does("Place late orders")
            .with([LATE])
            .gives::<OrdersStatus>(202),
        steering(Route::new(Method::POST, "/api/orders/lose", lose))
            .does("Make the processor lose its next orders")
            .with([LOST]),
        Route::new(Method::POST, "/orders/produce/{count}", produce)
            .does("Place orders")
            .by(Operator, Scope::Orders)
            .gives_as(200, JSON, orders())
            .gives_as(202, JSON, orders()),
    ]
}

pub fn scenario(server: &State) -> Result<Arc<Orders>, Failure> {
    let off =
        || Failure::not_found("the order scenario is off; run `weir demo`, or add [orders] to weir.toml");
    server.app.orders.clone().ok_or_else(off)
}

fn refuse_unless_generating(orders: &Orders) -> Result<(), Failure> {
    orders.generator_refusal().map_or(Ok(()), |refusal| Err(Failure::new(StatusCode::CONFLICT, refusal)))
}

async fn status(server: State) -> Status {
    let orders = scenario(&server)?;
    blocking(move || orders.status()).await.map(Json)
}

async fn change_generator(server: State, body: Bytes) -> Status {
    let (orders, change) = (scenario(&server)?, input::json(&body)?);
    refuse_unless_generating(&orders)?;
    blocking(move || orders.steer(|controls| controls.generator.apply(change))).await.map(Json)
}

async fn change_processor(server: State, body: Bytes) -> Status {
    let (orders, change) = (scenario(&server)?, input::json(&body)?);
    blocking(move || orders.steer(|controls| controls.processor.apply(change))).await.map(Json)
}

/// Makes the processor skip its next orders, as a bug might.
async fn lose(server: State, mut parameters: Parameters) -> Status {
    let count = parameters.number(LOST)?.unwrap_or(50);
    parameters.finish()?;
    let orders = scenario(&server)?;
    blocking(move || orders.steer(|controls| controls.losing += count)).await.map(Json)
}

async fn place_late(
    server: State,
    mut parameters: Parameters,
) -> Result<(StatusCode, Json<OrdersStatus>), Failure> {
    let count = parameters.number(LATE)?.unwrap_or(200) as usize;
    parameters.finish()?;
    let (code, _) = place(&server, move |orders| orders.place_late(count)).await?;
    Ok((code, status(server).await?))
}

async fn produce(server: State, Path(count): Path<String>) -> Result<Response, Failure> {
    let count = input::number("count", &count, COUNT)? as usize;
    let (code, placed) = place(&server, move |orders| orders.place(count)).await?;
    let json = blocking(move || Ok(placed.iter().map(order::to_json).collect::<Vec<_>>().join(","))).await?;
    Ok((code, [(CONTENT_TYPE, "application/json")], format!("[{json}]")).into_response())
}

/// 200 once the orders are in Kafka; 202 if they are in the table and the outbox has yet to send them.
async fn place(
    server: &State,
    work: impl FnOnce(&Orders) -> anyhow::Result<Vec<Order>> + Send + 'static,
) -> Result<(StatusCode, Vec<Order>), Failure> {
    let orders = scenario(server)?;
    refuse_unless_generating(&orders)?;
    if timeout(KAFKA_WITHIN, orders.settled()).await.is_err() {
        let cause = orders.fault().unwrap_or_default();
        return Err(Failure::new(
            StatusCode::SERVICE_UNAVAILABLE,
            format!("the generator is not ready: {cause}"),
        ));
    }
    refuse_unless_generating(&orders)?;
    let placed = blocking({
        let orders = orders.clone();
        move || work(&orders)
    })
    .await?;
    let last = placed.last().expect("the count is at least 1").id;
    let sent = timeout(KAFKA_WITHIN, orders.sent(last)).await.is_ok();
    Ok((if sent { StatusCode::OK } else { StatusCode::ACCEPTED }, placed))
}
