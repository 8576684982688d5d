//! Topics and brokers.

use std::collections::BTreeMap;

use axum::Json;
use axum::body::Bytes;
use axum::extract::Path;
use axum::http::{Method, StatusCode};
use serde_json::json;
use serde_json::value::RawValue;
use weir_shared::access::Role::{Admin, Viewer};
use weir_shared::console::{Brokers, Growth, NewTopic, Settings, TopicDetail, Topics};

use super::{Answer, ask, bound, partitions};
use crate::app::App;
use crate::console::Consent;
use crate::http::guard::Asker;
use crate::http::input::Parameters;
use crate::http::route::{Parameter, Route, Scope};
use crate::http::{Failure, State};

/// A setting's value.
#[derive(schemars::JsonSchema)]
#[schemars(untagged, inline)]
#[expect(dead_code, reason = "it is only described; the digits are taken as they were written")]
enum Scalar {
    Text(String),
    Number(f64),
    Flag(bool),
}

pub fn routes() -> Vec<Route> {
    let consent = || {
        [
            Parameter::text("confirm", "The topic's name again.").required(),
            Parameter::flag("force", "Even if a pipeline or a replay depends on it."),
        ]
    };
    vec![
        Route::new(Method::GET, "/api/topics", list)
            .does("List the topics")
            .by(Viewer, Scope::Handler)
            .gives::<Topics>(200),
        Route::new(Method::POST, "/api/topics", create)
            .does("Create a topic")
            .by(Admin, Scope::Handler)
            .takes::<NewTopic<Option<Scalar>>>(
                json!({ "name": "payments", "partitions": 6, "settings": { "retention.ms": "86400000" } }),
            )
            .gives::<TopicDetail>(201),
        Route::new(Method::GET, "/api/topics/{topic}", detail)
            .does("Describe a topic")
            .by(Viewer, Scope::Topic)
            .gives::<TopicDetail>(200),
        Route::new(Method::DELETE, "/api/topics/{topic}", delete)
            .does("Delete a topic")
            .by(Admin, Scope::Topic)
            .with(consent())
            .gives_nothing(204),
        Route::new(Method::GET, "/api/topics/{topic}/settings", settings)
            .does("List a topic's settings")
            .by(Viewer, Scope::Topic)
            .gives::<Settings>(200),
        Route::new(Method::PATCH, "/api/topics/{topic}/settings", change_settings)
            .does("Change a topic's settings")
            .by(Admin, Scope::Topic)
            .takes::<BTreeMap<String, Option<Scalar>>>(
                json!({ "retention.ms": "3600000", "segment.ms": null }),
            )
            .gives::<Settings>(200),
        Route::new(Method::POST, "/api/topics/{topic}/partitions", grow)
            .does("Add partitions")
            .by(Admin, Scope::Topic)
            .takes::<Growth>(json!({ "partitions": 12 }))
            .gives::<TopicDetail>(200),
        Route::new(Method::POST, "/api/topics/{topic}/purge", purge)
            .does("Purge records")
            .by(Admin, Scope::Topic)
            .with(consent())
            .with([partitions(), Parameter::text("before", bound!("By default, everything goes."))])
            .gives::<TopicDetail>(200),
        Route::new(Method::GET, "/api/brokers", brokers)
            .does("List the brokers")
            .by(Viewer, Scope::Nothing)
            .gives::<Brokers>(200),
        Route::new(Method::GET, "/api/brokers/{id}/settings", broker_settings)
            .does("List a broker's settings")
            .by(Viewer, Scope::Nothing)
            .gives::<Settings>(200),
    ]
}

async fn list(server: State, asker: Asker, parameters: Parameters) -> Answer<Topics> {
    parameters.finish()?;
    let mut all = ask(&server, |app| app.console.topics()).await?;
    all.topics.retain(|topic| asker.topics.cover(&topic.name));
    Ok(Json(all))
}

fn describe(app: &App, asker: &Asker, topic: &str) -> anyhow::Result<TopicDetail> {
    // The topic can be looked at while the database is down. Destroying it asks again.
    let dependents = app
        .dependents(topic, &asker.topics)
        .unwrap_or_else(|error| vec![format!("Weir cannot tell what depends on it: {error}")]);
    app.console.detail(topic, dependents)
}

async fn detail(
    server: State,
    asker: Asker,
    Path(topic): Path<String>,
    parameters: Parameters,
) -> Answer<TopicDetail> {
    parameters.finish()?;
    ask(&server, move |app| describe(app, &asker, &topic)).await.map(Json)
}

/// A number's digits as they were written, or `None` for `null`.
fn setting(name: &str, json: &RawValue) -> Result<Option<String>, Failure> {
    match json.get().as_bytes()[0] {
        b'{' | b'[' => Err(Failure::invalid(name, "give text or a number")),
        _ => Ok(serde_json::from_str(json.get()).unwrap_or_else(|_| Some(json.get().into()))),
    }
}

async fn create(
    server: State,
    asker: Asker,
    parameters: Parameters,
    body: Bytes,
) -> Result<(StatusCode, Json<TopicDetail>), Failure> {
    let NewTopic::<Box<RawValue>> { name, partitions, replicas, settings: given } = parameters.body(&body)?;
    asker.check([&name])?;
    let mut settings = BTreeMap::new();
    for (name, json) in given {
        settings.extend(setting(&name, &json)?.map(|value| (name, value)));
    }
    let create = move |app: &App| {
        describe(app, &asker, &app.console.create(NewTopic { name, partitions, replicas, settings })?)
    };
    Ok((StatusCode::CREATED, Json(ask(&server, create).await?)))
}

async fn grow(
    server: State,
    asker: Asker,
    Path(topic): Path<String>,
    parameters: Parameters,
    body: Bytes,
) -> Answer<TopicDetail> {
    let Growth { partitions } = parameters.body(&body)?;
    ask(&server, move |app| app.console.grow(&topic, partitions).and_then(|()| describe(app, &asker, &topic)))
        .await
        .map(Json)
}

fn consent(mut parameters: Parameters) -> Result<Consent, Failure> {
    let consent = Consent { confirm: parameters.text("confirm")?, force: parameters.flag("force")? };
    parameters.finish().map(|()| consent)
}

async fn purge(
    server: State,
    asker: Asker,
    Path(topic): Path<String>,
    mut parameters: Parameters,
    body: Bytes,
) -> Answer<TopicDetail> {
    // Passed over, any of these would widen the purge to everything.
    if let Some(name) = parameters.first_empty().filter(|name| name != "confirm") {
        return Err(Failure::invalid(&name, "it is empty; leave it out to mean everything"));
    }
    if !body.is_empty() {
        return Err(Failure::invalid("body", "this takes its options as parameters"));
    }
    let (partitions, before, consent) =
        (parameters.partitions()?, parameters.bound("before")?, consent(parameters)?);
    let purge = move |app: &App| {
        app.console.purge(
            &topic,
            partitions.as_deref(),
            before.as_ref(),
            consent,
            &app.dependents(&topic, &asker.topics)?,
        )?;
        describe(app, &asker, &topic)
    };
    ask(&server, purge).await.map(Json)
}

async fn delete(
    server: State,
    asker: Asker,
    Path(topic): Path<String>,
    parameters: Parameters,
) -> Result<StatusCode, Failure> {
    let consent = consent(parameters)?;
    ask(&server, move |app| app.console.delete(&topic, consent, &app.dependents(&topic, &asker.topics)?))
        .await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn settings(server: State, Path(topic): Path<String>, parameters: Parameters) -> Answer<Settings> {
    parameters.finish()?;
    ask(&server, move |app| app.console.settings(&topic)).await.map(Json)
}

async fn change_settings(
    server: State,
    Path(topic): Path<String>,
    parameters: Parameters,
    body: Bytes,
) -> Answer<Settings> {
    let given: BTreeMap<String, Box<RawValue>> = parameters.body(&body)?;
    let changes = given
        .into_iter()
        .map(|(name, json)| Ok((name.clone(), setting(&name, &json)?)))
        .collect::<Result<_, Failure>>()?;
    ask(&server, move |app| app.console.change_settings(&topic, &changes)).await.map(Json)
}

async fn brokers(server: State, parameters: Parameters) -> Answer<Brokers> {
    parameters.finish()?;
    ask(&server, |app| app.console.brokers()).await.map(Json)
}

async fn broker_settings(server: State, Path(id): Path<i32>, parameters: Parameters) -> Answer<Settings> {
    parameters.finish()?;
    ask(&server, move |app| app.console.broker_settings(id)).await.map(Json)
}
