//! One route: its handler, who may call it, and what it takes and gives.

use std::ops::RangeInclusive;
use std::sync::{Arc, LazyLock};

use axum::extract::Request;
use axum::handler::Handler;
use axum::http::{Method, StatusCode};
use axum::response::Response;
use axum::routing::MethodFilter;
use futures_util::future::BoxFuture;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::Value;
use weir_shared::access::Role;

use super::Server;

/// Room for a replay with both its offsets in each of thousands of partitions.
const BODY_BYTES_DEFAULT: usize = 256 << 10;
pub const JSON: &str = "application/json";
pub const LINES: &str = "application/jsonl";
pub const CSV: &str = "text/csv; charset=utf-8";

/// For a path, and for a method, that no route has.
pub static FALLBACKS: LazyLock<[Route; 2]> = LazyLock::new(|| {
    [StatusCode::NOT_FOUND, StatusCode::METHOD_NOT_ALLOWED].map(|status| {
        Route::new(Method::GET, "unknown", move || async move { status })
            .needs(Need::AnyCaller, Scope::Nothing)
    })
});

#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    /// Not even a token. Such a route tells nothing of the cluster.
    Nothing,
    AnyCaller,
    Role(Role),
    /// This role, or the one that is only for the REST Proxy's routes.
    RoleOrGateway(Role),
}

/// What decides for a caller who is limited to some topics.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    /// It is about no topic.
    Nothing,
    /// It is about all of them.
    Everything,
    /// This and the next three are what the path's first variable names.
    Topic,
    Pipeline,
    Replay,
    Group,
    Orders,
    /// The handler checks the topics in the request, and leaves others out of its answer.
    Handler,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    Reads,
    /// It only reads, but takes its question as a body.
    Asks,
    /// It is written to the audit log first.
    Changes,
    /// A change that comes too often for that, and is counted there.
    Traffic,
}

pub struct Parameter {
    pub name: &'static str,
    pub schema: Value,
    pub about: &'static str,
    pub is_required: bool,
}

/// A parameter that is a whole number. The handler reads it by the same constant that describes it.
pub struct Number(pub &'static str, pub RangeInclusive<u64>, pub &'static str);

impl From<Number> for Parameter {
    fn from(Number(name, range, about): Number) -> Self {
        let schema =
            serde_json::json!({ "type": "integer", "minimum": range.start(), "maximum": range.end() });
        Self { schema, ..Self::text(name, about) }
    }
}

#[derive(Clone)]
pub enum Shape {
    Type(fn(&mut SchemaGenerator) -> Schema),
    /// For a body that is not one of the shared types.
    Like(Value),
    Text,
}

#[derive(Clone)]
pub struct Content {
    pub media_type: &'static str,
    pub shape: Shape,
}

type Erased = Box<dyn Fn(Request, Arc<Server>) -> BoxFuture<'static, Response> + Send + Sync>;

pub struct Route {
    pub method: Method,
    pub path: &'static str,
    pub handler: Erased,
    pub need: Need,
    pub scope: Scope,
    pub effect: Effect,
    /// `None` if the handler reads no body, or reads it within limits of its own.
    pub body_bytes_max: Option<usize>,
    /// The chapter of the description that it is in. The dashboard's files are in none.
    pub section: Option<&'static str>,
    /// Also its name in the audit log.
    pub summary: &'static str,
    pub parameters: Vec<Parameter>,
    pub takes: Vec<Content>,
    pub example: Option<Value>,
    pub needs_body: bool,
    pub gives: Vec<(u16, Option<Content>)>,
}

impl Route {
    /// Until it is told otherwise, only an admin of all topics may call it.
    pub fn new<T: 'static>(
        method: Method,
        path: &'static str,
        handler: impl Handler<T, Arc<Server>>,
    ) -> Self {
        Self {
            effect: if method.is_safe() { Effect::Reads } else { Effect::Changes },
            body_bytes_max: (!method.is_safe()).then_some(BODY_BYTES_DEFAULT),
            method,
            path,
            handler: Box::new(move |request, server| Box::pin(handler.clone().call(request, server))),
            need: Need::Role(Role::Admin),
            scope: Scope::Everything,

            section: None,
            summary: "",
            parameters: Vec::new(),
            takes: Vec::new(),
            example: None,
            needs_body: true,
            gives: Vec::new(),
        }
    }

    pub fn needs(self, need: Need, scope: Scope) -> Self {
        Self { need, scope, ..self }
    }

    pub fn by(self, role: Role, scope: Scope) -> Self {
        self.needs(Need::Role(role), scope)
    }

    pub fn does(self, summary: &'static str) -> Self {
        Self { summary, ..self }
    }

    pub fn effect(self, effect: Effect) -> Self {
        Self { effect, ..self }
    }

    pub fn body_bytes(self, body_bytes_max: Option<usize>) -> Self {
        Self { body_bytes_max, ..self }
    }

    pub fn with(mut self, parameters: impl IntoIterator<Item: Into<Parameter>>) -> Self {
        self.parameters.extend(parameters.into_iter().map(Into::into));
        self
    }

    pub fn takes<T: JsonSchema>(self, example: Value) -> Self {
        Self {
            example: Some(example),
            ..self.takes_as(JSON, Shape::Type(SchemaGenerator::subschema_for::<T>))
        }
    }

    pub fn takes_as(mut self, media_type: &'static str, shape: Shape) -> Self {
        self.takes.push(Content { media_type, shape });
        self
    }

    pub fn or_nothing(self) -> Self {
        Self { needs_body: false, ..self }
    }

    pub fn gives<T: JsonSchema>(self, status: u16) -> Self {
        self.gives_as(status, JSON, Shape::Type(SchemaGenerator::subschema_for::<T>))
    }

    pub fn gives_as(mut self, status: u16, media_type: &'static str, shape: Shape) -> Self {
        self.gives.push((status, Some(Content { media_type, shape })));
        self
    }

    pub fn gives_nothing(mut self, status: u16) -> Self {
        self.gives.push((status, None));
        self
    }

    pub fn is_rest_proxy(&self) -> bool {
        matches!(self.need, Need::RoleOrGateway(_))
    }

    pub fn changes(&self) -> bool {
        matches!(self.effect, Effect::Changes | Effect::Traffic)
    }

    /// Confluent's server takes a slash at the end.
    pub fn paths(&self) -> impl Iterator<Item = String> {
        [self.path.into()].into_iter().chain(self.is_rest_proxy().then(|| format!("{}/", self.path)))
    }

    pub fn filter(&self) -> MethodFilter {
        self.method.clone().try_into().expect("it is a standard method")
    }
}

pub fn section(name: &'static str, routes: impl IntoIterator<Item = Route>) -> impl Iterator<Item = Route> {
    routes.into_iter().map(move |route| Route { section: Some(name), ..route })
}

impl Parameter {
    pub fn text(name: &'static str, about: &'static str) -> Self {
        Self { name, about, is_required: false, schema: serde_json::json!({ "type": "string" }) }
    }

    pub fn required(self) -> Self {
        Self { is_required: true, ..self }
    }

    pub fn flag(name: &'static str, about: &'static str) -> Self {
        Self { name, about, is_required: false, schema: serde_json::json!({ "type": "boolean" }) }
    }

    pub fn choice(name: &'static str, words: &[&str], about: &'static str) -> Self {
        Self {
            name,
            about,
            is_required: false,
            schema: serde_json::json!({ "type": "string", "enum": words }),
        }
    }
}
