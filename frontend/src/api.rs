//! Requests to the server. What a command changes comes back over the live connection.

use std::time::Duration;

use gloo_net::http::{Method, Request, RequestBuilder, Response};
use gloo_timers::future::sleep;
use leptos::prelude::*;
use leptos::task::spawn_local;
use serde::Serialize;
use serde::de::DeserializeOwned;
use weir_shared::Problem;
use weir_shared::replay::{self, Replay};

const NOTICE_SHOWN_FOR: Duration = Duration::from_secs(6);

pub async fn get<T: DeserializeOwned>(path: &str) -> Result<T, String> {
    read(Request::get(path).build()).await.map_err(|problem| problem.detail)
}

pub async fn post<T: DeserializeOwned>(path: &str, body: &impl Serialize) -> Result<T, Problem> {
    read(Request::post(path).json(body)).await
}

/// For a change whose answer says nothing that the page needs.
pub async fn change(method: Method, path: &str, json: Option<String>) -> Result<(), Problem> {
    let request = RequestBuilder::new(path).method(method);
    send(match json {
        Some(json) => request.body(json),
        None => request.build(),
    })
    .await
    .map(drop)
}

pub fn json(body: &impl Serialize) -> Option<String> {
    serde_json::to_string(body).ok()
}

/// With the same key, a second click or a repeated request launches nothing more.
pub async fn launch(request: &replay::Request, key: &str) -> Result<Replay, Problem> {
    read(Request::post("api/replays").header("Idempotency-Key", key).json(request)).await
}

pub fn new_key() -> String {
    format!("dashboard-{}-{}", js_sys::Date::now(), js_sys::Math::random())
}

pub async fn read<T: DeserializeOwned>(request: Result<Request, gloo_net::Error>) -> Result<T, Problem> {
    send(request).await?.json().await.map_err(|error| problem(None, error.to_string()))
}

pub async fn send(request: Result<Request, gloo_net::Error>) -> Result<Response, Problem> {
    let unreachable = |_| problem(None, "Weir cannot be reached.".into());
    let response = request.map_err(unreachable)?.send().await.map_err(unreachable)?;
    if response.status() == 401 {
        crate::site::sign_in();
    }
    if response.ok() {
        return Ok(response);
    }
    Err(response.json().await.unwrap_or_else(|_| problem(None, response.status_text())))
}

/// One that the page has found by itself.
pub fn problem(field: Option<&str>, detail: String) -> Problem {
    Problem { title: String::new(), status: 0, detail, field: field.map(String::from), replay: None }
}

pub fn escape(text: &str) -> String {
    js_sys::encode_uri_component(text).into()
}

#[derive(Clone, PartialEq)]
pub enum Notice {
    Done(String),
    Failed(String),
}

/// Sends commands, and keeps the latest word on how one went.
#[derive(Clone, Copy, Default)]
pub struct Commands {
    pub notice: RwSignal<Option<Notice>>,
    notices_shown: StoredValue<u32>,
}

impl Commands {
    /// `done` is for commands whose effect is not right beside their button.
    pub fn post(self, path: &str, done: Option<&'static str>) {
        self.run(Request::post(path).build(), done);
    }

    pub fn post_json(self, path: &str, body: impl Serialize) {
        self.run(Request::post(path).json(&body), None);
    }

    pub fn delete(self, path: &str) {
        self.run(Request::delete(path).build(), Some("Deleted."));
    }

    pub fn patch(self, path: &str, change: impl Serialize) {
        self.run(RequestBuilder::new(path).method(Method::PATCH).json(&change), None);
    }

    fn run(self, request: Result<Request, gloo_net::Error>, done: Option<&'static str>) {
        spawn_local(async move {
            match send(request).await {
                Ok(reply) if reply.status() == 202 => {
                    self.show(Notice::Done("Queued until Kafka answers.".into()))
                }
                Ok(_) => done.into_iter().for_each(|text| self.show(Notice::Done(text.into()))),
                Err(problem) => self.show(Notice::Failed(problem.detail)),
            }
        });
    }

    pub fn tell(self, outcome: Result<String, Problem>) {
        self.show(outcome.map_or_else(|problem| Notice::Failed(problem.detail), Notice::Done));
    }

    pub fn show(self, notice: Notice) {
        let number = self.notices_shown.get_value() + 1;
        self.notices_shown.set_value(number);
        self.notice.set(Some(notice));
        spawn_local(async move {
            sleep(NOTICE_SHOWN_FOR).await;
            if self.notices_shown.get_value() == number {
                self.notice.set(None);
            }
        });
    }
}
