//! The OpenAPI description as a page to read. It needs no script, and loads nothing from elsewhere.

use axum::http::HeaderMap;
use axum::response::Html;
use maud::{Markup, html};
use serde_json::Value;

use super::{frame, link};
use crate::http::openapi::{self, DOCUMENT};
use crate::http::route::Route;
use crate::http::{ROUTES, Server, State};

pub async fn page(server: State, headers: HeaderMap) -> Html<String> {
    let described: Vec<_> = ROUTES.iter().filter(|route| route.section.is_some()).collect();
    let sections = || {
        described
            .chunk_by(|one, next| one.section == next.section)
            .map(|routes| (routes[0].section.unwrap_or_default(), routes))
    };
    let base = server.policy.site.url(&headers);
    let body = html! {
        header.top {
            img.logo src=(link(&server, "/ui/icon.svg")) alt="";
            h1 { "Weir's HTTP API" }
            nav { a href=(link(&server, "/ui/")) { "Dashboard" } }
            a href=(link(&server, "/api/openapi.json")) { "openapi.json" }
        }
        main.reference {
            nav aria-label="Sections" {
                @for name in sections().map(|(name, _)| name).chain(["Types"]) {
                    a href={ "#" (anchor(name)) } { (name) }
                }
            }
            div {
                @for (name, routes) in sections() {
                    section.card id=(anchor(name)) {
                        h2 { (name) }
                        div { @for route in routes { (operation(&server, &base, route)) } }
                    }
                }
                section.card id=(anchor("Types")) {
                    h2 { "Types" }
                    @for (name, schema) in entries(&DOCUMENT["components"]["schemas"]) {
                        article id=(name) { h3 { code { (name) } } (definition(schema)) }
                    }
                }
            }
        }
    };
    frame(&server, "HTTP API", body)
}

/// Apart from the ids that the dashboard's styles know.
fn anchor(section: &str) -> String {
    format!("on-{}", section.to_lowercase().replace(' ', "-"))
}

fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn words(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// What stands between backticks is code.
fn prose(value: &Value) -> Markup {
    html! { @for (index, part) in words(value).replace("[`", "`").replace("`]", "`").split('`').enumerate() {
        @if index % 2 == 1 { code { (if part == "None" { "null" } else { part }) } } @else { (part) }
    } }
}

fn operation(server: &Server, base: &str, route: &Route) -> Markup {
    let path = openapi::path(route);
    let described = &DOCUMENT["paths"][&path][route.method.as_str().to_lowercase()];
    let sent = entries(&described["requestBody"]["content"]).find(|(_, body)| !body["example"].is_null());
    let bodies = |content: &Value| {
        html! { @for (media_type, body) in entries(content) {
            p {
                span.muted { (media_type) } " "
                @if body["example"].is_null() || body["schema"]["$ref"].is_string() {
                    (type_name(body.get("x-itemSchema").unwrap_or(&body["schema"])))
                } @else { code { (body["example"]) } }
            }
        } }
    };
    html! {
        details id=(words(&described["operationId"])) {
            summary {
                span.method.changes[route.changes()] { (route.method) }
                code { (path) }
                span { (route.summary) }
                span.muted { (openapi::callers(route)) }
            }
            dl {
                @for parameter in items(&described["parameters"]).filter(|one| one["in"] != "path") {
                    dt { code { (words(&parameter["name"])) } }
                    dd { span.muted { (type_name(&parameter["schema"])) } " " (prose(&parameter["description"])) }
                }
                @if !route.takes.is_empty() { dt { "Body" } dd { (bodies(&described["requestBody"]["content"])) } }
                @for (status, reply) in entries(&described["responses"]).filter(|(status, _)| *status != "default") {
                    dt { (status) " " (words(&reply["description"])) } dd { (bodies(&reply["content"])) }
                }
            }
            pre {
                "curl" @if route.method != "GET" || sent.is_some() { " -X " (route.method) } " '" (base) (path) "'"
                @if !server.policy.tokens.is_empty() { " \\\n  -H \"Authorization: Bearer $WEIR_TOKEN\"" }
                @if let Some((media_type, body)) = sent {
                    " \\\n  -H 'Content-Type: " (media_type) "' \\\n  -d '" (body["example"].to_string().replace('\'', r"'\''")) "'"
                }
            }
            @if route.method == "GET" && !path.contains('{') && route.gives.iter().any(|(status, _)| *status == 200) {
                a href=(link(server, &path)) { "Open it" }
            }
        }
    }
}

fn alternatives(schema: &Value) -> Vec<&Value> {
    items(&schema["oneOf"]).chain(items(&schema["anyOf"])).collect()
}

fn type_name(schema: &Value) -> Markup {
    let either = |all: Vec<Markup>| html! { @for (index, one) in all.iter().enumerate() { @if index > 0 { " or " } (one) } };
    let fixed: Vec<_> = items(&schema["enum"]).chain(schema.get("const")).collect();
    match (words(&schema["$ref"]).rsplit_once('/'), &schema["type"]) {
        (Some((_, name)), _) => html! { a href={ "#" (name) } { (name) } },
        _ if !fixed.is_empty() => either(fixed.iter().map(|value| html! { code { (value) } }).collect()),
        _ if !alternatives(schema).is_empty() => {
            either(alternatives(schema).into_iter().map(type_name).collect())
        }
        (_, kinds) => either(
            items(kinds)
                .chain(kinds.is_string().then_some(kinds))
                .map(|kind| match words(kind) {
                    "array" => html! { "list of " (type_name(&schema["items"])) },
                    "object" if schema["additionalProperties"].is_object() => {
                        html! { "map to " (type_name(&schema["additionalProperties"])) }
                    }
                    "string" if schema["format"] == "date-time" => html! { "time" },
                    other => html! { (other) },
                })
                .collect(),
        ),
    }
}

fn definition(schema: &Value) -> Markup {
    let mut fields = Vec::from_iter(entries(&schema["properties"]));
    // The one that says which kind it is comes first.
    fields.sort_by_key(|(_, field)| field["const"].is_null());
    html! {
        @if schema["description"].is_string() { p { (prose(&schema["description"])) } }
        @if schema["properties"].is_object() {
            dl { @for (name, field) in fields {
                dt { code { (name) } }
                dd { span.muted { (type_name(field)) } " " (prose(&field["description"])) }
            } }
        } @else if alternatives(schema).is_empty() { p { (type_name(schema)) } }
        @for one in alternatives(schema) { .alternative { (definition(one)) } }
    }
}
