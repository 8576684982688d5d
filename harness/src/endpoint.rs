//! An HTTP endpoint on loopback, which answers as a test tells it to.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::AppendHeaders;
use axum::serve::ListenerExt;
use tokio::runtime::Runtime;

pub struct Endpoint {
    /// `http://127.0.0.1:PORT`.
    pub url: String,
    _runtime: Runtime,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub at: Instant,
    pub path: String,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Call {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    /// The record's partition and offset.
    pub fn place(&self) -> (i32, i64) {
        (
            self.header("kafka-partition").unwrap().parse().unwrap(),
            self.header("kafka-offset").unwrap().parse().unwrap(),
        )
    }
}

#[derive(Default)]
pub struct Answer {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: String,
    pub delay: Duration,
}

impl From<u16> for Answer {
    fn from(status: u16) -> Self {
        Self { status, ..Self::default() }
    }
}

impl Endpoint {
    pub fn start(answer: impl Fn(Call) -> Answer + Send + Sync + 'static) -> Self {
        let answer = Arc::new(answer);
        let handle = move |uri: Uri, headers, body| {
            let Answer { status, headers, body, delay } =
                answer(Call { at: Instant::now(), path: uri.path().into(), headers, body });
            async move {
                if !delay.is_zero() {
                    tokio::time::sleep(delay).await;
                }
                (StatusCode::from_u16(status).unwrap(), AppendHeaders(headers), body)
            }
        };
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        // Not `free_port`: a process that another thread is spawning can hold that one's probe for a moment.
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap();
        let listener = listener.tap_io(|stream| stream.set_nodelay(true).unwrap());
        runtime.spawn(axum::serve(listener, axum::Router::new().fallback(handle)).into_future());
        Self { url: format!("http://{address}"), _runtime: runtime }
    }
}
