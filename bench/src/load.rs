//! HTTP load from one thread over connections that are kept open, at as little cost to the shared cores as `wrk`.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

pub struct Connection {
    stream: TcpStream,
    buffer: Vec<u8>,
}

/// A whole request, ready to be sent.
pub fn request(method: &str, path: &str, header: &str, body: &str) -> Vec<u8> {
    format!(
        "{method} {path} HTTP/1.1\r\nHost: 127.0.0.1\r\n{header}\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    )
    .into()
}

impl Connection {
    pub async fn open(address: &str) -> Self {
        let stream = TcpStream::connect(address).await.unwrap();
        stream.set_nodelay(true).unwrap();
        Self { stream, buffer: Vec::with_capacity(16 << 10) }
    }

    /// Returns the body of the reply, which must be a success.
    pub async fn exchange(&mut self, request: &[u8]) -> &[u8] {
        self.stream.write_all(request).await.unwrap();
        self.buffer.clear();
        let mut body = None;
        while body.as_ref().is_none_or(|body: &std::ops::Range<usize>| self.buffer.len() < body.end) {
            assert!(self.stream.read_buf(&mut self.buffer).await.unwrap() > 0, "the server has hung up");
            body = body.or_else(|| {
                let mut headers = [httparse::EMPTY_HEADER; 8];
                let mut reply = httparse::Response::new(&mut headers);
                let httparse::Status::Complete(start) = reply.parse(&self.buffer).unwrap() else {
                    return None;
                };
                assert!(reply.code < Some(300), "{}", String::from_utf8_lossy(&self.buffer));
                let length = reply.headers.iter().find(|header| header.name == "content-length").unwrap();
                Some(start..start + str::from_utf8(length.value).unwrap().parse::<usize>().unwrap())
            });
        }
        &self.buffer[body.unwrap()]
    }
}

pub fn block_on<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap().block_on(work)
}

/// Each connection sends its next request as soon as it has an answer. Returns the seconds that each request took,
/// and those of the whole.
pub fn drive(address: &str, requests: &[Vec<u8>], connections: usize, span: Duration) -> (Vec<f64>, f64) {
    let started = Instant::now();
    let one = |number: usize| async move {
        let (mut connection, mut seconds) = (Connection::open(address).await, Vec::new());
        for request in requests.iter().cycle().skip(number * requests.len() / connections) {
            let sent = Instant::now();
            if sent > started + span {
                break;
            }
            connection.exchange(request).await;
            seconds.push(sent.elapsed().as_secs_f64());
        }
        seconds
    };
    (block_on(join_all((0..connections).map(one))).concat(), started.elapsed().as_secs_f64())
}
