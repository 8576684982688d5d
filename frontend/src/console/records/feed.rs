//! One read's lines, as they come.

use std::sync::Arc;

use gloo_net::http::Request;
use js_sys::wasm_bindgen::{JsCast, JsValue};
use js_sys::{Reflect, Uint8Array};
use leptos::prelude::*;
use leptos::task::spawn_local;
use wasm_bindgen_futures::JsFuture;
use web_sys::{AbortController, AbortSignal, ReadableStreamDefaultReader};
use weir_shared::console::{End, Line, Progress, RecordView};

use crate::api;

pub type List = Vec<Arc<RecordView>>;

#[derive(Clone, Debug, PartialEq)]
pub enum Stage {
    Idle,
    Running,
    Ended(End),
    /// By the person.
    Stopped,
    Failed(String),
}

/// Its read ends with the page, which ends the scan on the server.
#[derive(Clone, Copy)]
pub struct Feed {
    pub records: RwSignal<List>,
    pub progress: RwSignal<Progress>,
    pub stage: RwSignal<Stage>,
    running: StoredValue<Option<Running>, LocalStorage>,
}

struct Running(AbortController);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl Feed {
    pub fn new() -> Self {
        Self {
            records: RwSignal::default(),
            progress: RwSignal::default(),
            stage: RwSignal::new(Stage::Idle),
            running: StoredValue::new_local(None),
        }
    }

    /// `arrange` puts the list in order after records have been added to its end.
    pub fn start(self, url: String, arrange: impl Fn(&mut List) + 'static) {
        let Ok(controller) = AbortController::new() else { return };
        let signal = controller.signal();
        self.reset(Stage::Running);
        self.running.set_value(Some(Running(controller)));
        spawn_local(async move {
            let outcome = self.read(&url, &signal, arrange).await;
            if !signal.aborted() && self.stage.get_untracked() == Stage::Running {
                self.stage
                    .set(Stage::Failed(outcome.err().unwrap_or_else(|| "The connection has broken.".into())));
            }
        });
    }

    pub fn reset(self, stage: Stage) {
        self.running.set_value(None);
        self.records.set(List::new());
        self.progress.set(Progress::default());
        self.stage.set(stage);
    }

    pub fn stop(self) {
        if self.stage.get_untracked() == Stage::Running {
            self.running.set_value(None);
            self.stage.set(Stage::Stopped);
        }
    }

    async fn read(self, url: &str, signal: &AbortSignal, arrange: impl Fn(&mut List)) -> Result<(), String> {
        let response = api::send(Request::get(url).abort_signal(Some(signal)).build())
            .await
            .map_err(|problem| problem.detail)?;
        let reader: ReadableStreamDefaultReader =
            response.body().ok_or("The answer has no body.")?.get_reader().unchecked_into();
        let mut bytes = Vec::new();
        while let Ok(piece) = JsFuture::from(reader.read())
            .await
            .and_then(|result| Reflect::get(&result, &JsValue::from("value")))
            && let Some(piece) = piece.dyn_ref::<Uint8Array>()
            && !signal.aborted()
        {
            bytes.extend(piece.to_vec());
            let whole = bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1);
            let mut records = List::new();
            for line in serde_json::Deserializer::from_slice(bytes.drain(..whole).as_slice()).into_iter() {
                match line.map_err(|error| error.to_string())? {
                    Line::Record(record) => records.push(record.into()),
                    Line::Progress(progress) => self.progress.set(progress),
                    Line::End(end) => {
                        self.progress.set(end.progress.clone());
                        self.stage.set(Stage::Ended(end));
                    }
                    Line::Error { detail } => self.stage.set(Stage::Failed(detail)),
                }
            }
            if !records.is_empty() {
                self.records.update(|all| {
                    all.append(&mut records);
                    arrange(all);
                });
            }
        }
        Ok(())
    }
}
