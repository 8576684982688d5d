//! Requests to the server. What a command changes comes back over the live connection.

use std::time::Duration;

use gloo_net::http::{Method, Request, RequestBuilder, Response};
use gloo_timers::future::sleep;
use leptos::prelude::*;
use leptos::task::spawn_local;
use serde::de::DeserializeOwned;
use weir_shared::Problem;
use weir_shared::orders::ThrottleChange;

const NOTICE_SHOWN_FOR: Duration = Duration::from_secs(6);

pub async fn get<T: DeserializeOwned>(path: &str) -> Result<T, String> {
    send(Request::get(path).build()).await?.json().await.map_err(|error| error.to_string())
}

async fn send(request: Result<Request, gloo_net::Error>) -> Result<Response, String> {
    let unreachable = |_| "Weir cannot be reached.".to_owned();
    let response = request.map_err(unreachable)?.send().await.map_err(unreachable)?;
    if response.ok() {
        return Ok(response);
    }
    Err(response.json::<Problem>().await.map_or_else(|_| response.status_text(), |problem| problem.detail))
}

pub fn escape(text: &str) -> String {
    js_sys::encode_uri_component(text).into()
}

#[derive(Clone, PartialEq)]
pub enum Notice {
    Done(&'static str),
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

    pub fn throttle(self, path: &str, change: ThrottleChange) {
        self.run(RequestBuilder::new(path).method(Method::PATCH).json(&change), None);
    }

    fn run(self, request: Result<Request, gloo_net::Error>, done: Option<&'static str>) {
        spawn_local(async move {
            match send(request).await {
                Ok(reply) if reply.status() == 202 => self.show(Notice::Done("Queued until Kafka answers.")),
                Ok(_) => done.into_iter().for_each(|text| self.show(Notice::Done(text))),
                Err(cause) => self.show(Notice::Failed(cause)),
            }
        });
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
