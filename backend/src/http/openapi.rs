//! The OpenAPI description, made from the table of routes and the shared types.

use std::sync::LazyLock;

use axum::Json;
use schemars::SchemaGenerator;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};
use weir_shared::Problem;

use super::route::{Content, JSON, Need, Route, Scope, Shape};
use super::{ROUTES, State, problem, rest_proxy};

pub static DOCUMENT: LazyLock<Value> = LazyLock::new(|| {
    let settings = SchemaSettings::draft2020_12()
        .with(|settings| settings.definitions_path = "/components/schemas".into());
    let (mut types, mut paths) = (settings.into_generator(), json!({}));
    for route in ROUTES.iter().filter(|route| route.section.is_some()) {
        paths[path(route)][route.method.as_str().to_lowercase()] = operation(route, &mut types);
    }
    json!({
        "openapi": "3.1.0",
        "info": { "title": "Weir", "version": env!("CARGO_PKG_VERSION"), "description": env!("CARGO_PKG_DESCRIPTION") },
        "paths": paths,
        "security": [{ "bearer": [] }, { "basic": [] }],
        "components": {
            "schemas": types.take_definitions(true),
            "securitySchemes": {
                "bearer": { "type": "http", "scheme": "bearer" },
                "basic": { "type": "http", "scheme": "basic", "description": "Any user name, with the token as the password" },
            },
        },
    })
});

pub async fn document(server: State) -> Json<Value> {
    let (mut document, tokens) = (DOCUMENT.clone(), &server.policy.tokens);
    document["servers"] =
        json!([{ "url": server.policy.site.public_url.as_ref().map_or("/", |url| &url.text) }]);
    if tokens.anonymous.is_some() {
        document["security"].as_array_mut().expect("it is a list").push(json!({}));
    }
    Json(document)
}

pub fn path(route: &Route) -> String {
    route.path.replace("{*", "{")
}

/// Who may call it, in a few words.
pub fn callers(route: &Route) -> String {
    let role = match route.need {
        Need::Nothing => return "anyone, without a token".into(),
        Need::AnyCaller => "any role".into(),
        Need::Role(role) => role.word().into(),
        Need::RoleOrGateway(role) => format!("{} or gateway", role.word()),
    };
    if route.scope == Scope::Everything { format!("{role}, of all topics") } else { role }
}

fn operation(route: &Route, types: &mut SchemaGenerator) -> Value {
    let path = path(route);
    let variables = path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
    let in_path = variables
        .map(|name| json!({ "name": name, "in": "path", "required": true, "schema": variable(&path, name) }));
    let in_query = route.parameters.iter().map(|one| {
        let place = if one.name.contains('-') { "header" } else { "query" };
        json!({ "name": one.name, "in": place, "required": one.is_required, "description": one.about, "schema": one.schema })
    });

    let mut responses = json!({});
    for (status, gives) in &route.gives {
        let response = &mut responses[status.to_string()];
        response["description"] = axum::http::StatusCode::from_u16(*status)
            .ok()
            .and_then(|status| status.canonical_reason())
            .into();
        gives.iter().for_each(|one| response["content"][one.media_type] = content(one, types));
    }
    let error = match route.is_rest_proxy() {
        true => Map::from_iter(rest_proxy::errors().map(|one| (one.media_type.into(), content(&one, types))))
            .into(),
        false => json!({ problem::MEDIA_TYPE: { "schema": types.subschema_for::<Problem>() } }),
    };
    responses["default"] = json!({ "description": "A refusal, or an outage", "content": error });

    let words =
        path.split(['/', '-', '.']).map(|part| part.trim_matches(['{', '}'])).filter(|word| !word.is_empty());
    let mut operation = json!({
        "operationId": words.fold(route.method.as_str().to_lowercase(), |id, word| format!("{id}_{word}")),
        "tags": [route.section],
        "summary": route.summary,
        "description": format!("For: {}.{}", callers(route), if route.changes() { " It is a change." } else { "" }),
        "x-changes": route.changes(),
        "x-callers": callers(route),
        "parameters": Vec::from_iter(in_path.chain(in_query)),
        "responses": responses,
    });
    for one in &route.takes {
        operation["requestBody"]["required"] = route.needs_body.into();
        operation["requestBody"]["content"][one.media_type] = content(one, types);
    }
    if let Some(example) = &route.example {
        operation["requestBody"]["content"][JSON]["example"] = example.clone();
    }
    if route.need == Need::Nothing {
        operation["security"] = json!([]);
    }
    operation
}

fn variable(path: &str, name: &str) -> Value {
    match ["count", "number", "partition"].contains(&name) || path.starts_with("/api/brokers") {
        true => json!({ "type": "integer", "minimum": 0 }),
        false => json!({ "type": "string", "minLength": 1 }),
    }
}

fn content(content: &Content, types: &mut SchemaGenerator) -> Value {
    match &content.shape {
        // In JSON Lines it is that of each line, for which this version of OpenAPI has no word of its own.
        Shape::Type(schema) if content.media_type.ends_with("jsonl") => {
            json!({ "x-itemSchema": schema(types) })
        }
        Shape::Type(schema) => json!({ "schema": schema(types) }),
        Shape::Like(example) => json!({ "schema": like(example), "example": example }),
        Shape::Text => json!({}),
    }
}

/// The outline of an example: its lists, its objects and their fields' names.
fn like(example: &Value) -> Value {
    match example {
        Value::Array(items) => {
            json!({ "type": ["array", "null"], "items": items.first().map_or(json!({}), like) })
        }
        Value::Object(fields) => {
            // These hold whatever the record does.
            let field = |(name, value): (&String, _)| {
                (name.clone(), if ["key", "value"].contains(&&**name) { json!({}) } else { like(value) })
            };
            json!({ "type": ["object", "null"], "properties": Map::from_iter(fields.iter().map(field)) })
        }
        Value::String(_) => json!({ "type": ["string", "null"] }),
        Value::Number(_) => json!({ "type": ["number", "null"] }),
        Value::Bool(_) => json!({ "type": "boolean" }),
        Value::Null => json!({}),
    }
}
