//! The open connections, and cutting those that would use the server up.
//!
//! At the limit a new connection is still taken, and the least deserving one makes room. So however many sit idle or
//! send slowly, a caller who has something to ask gets in.

use std::io::{self, IoSlice};
use std::net::IpAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use futures_util::task::AtomicWaker;
use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use slab::Slab;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

use crate::http::metrics::Meter;

/// With the TLS handshake.
const FIRST_REQUEST_WITHIN: Duration = Duration::from_secs(10);
const REPLY_TAKEN_WITHIN: Duration = Duration::from_secs(120);

/// How far a connection has come.
#[repr(u8)]
enum Stage {
    Silent,
    Heard,
    /// The guard has let one of its requests in.
    Admitted,
    /// And that one had a token.
    Trusted,
}

struct Line {
    address: IpAddr,
    opened: Instant,
    stage: AtomicU8,
    /// Milliseconds after it was opened. It is when it was last sent anything, or began to be waited for.
    active: AtomicU64,
    /// A request of its has been let in, and nothing has been sent since.
    is_waiting: AtomicBool,
    /// It does not take what it is sent.
    is_blocked: AtomicBool,
    is_cut: AtomicBool,
    /// Of whoever is reading, and of whoever is writing.
    wakers: [AtomicWaker; 2],
}

/// The other end of a request's connection.
#[derive(Clone)]
pub struct Peer(Arc<Line>);

impl Peer {
    pub fn address(&self) -> IpAddr {
        self.0.address.to_canonical()
    }

    pub(super) fn heard(&self) {
        self.0.stage.fetch_max(Stage::Heard as u8, Relaxed);
    }

    pub fn admit(&self, has_token: bool) {
        self.0.stage.fetch_max(if has_token { Stage::Trusted } else { Stage::Admitted } as u8, Relaxed);
        self.0.is_waiting.store(true, Relaxed);
        self.0.touch();
    }
}

impl Line {
    fn touch(&self) {
        self.active.store(self.opened.elapsed().as_millis() as u64, Relaxed);
    }

    fn active_at(&self) -> Instant {
        self.opened + Duration::from_millis(self.active.load(Relaxed))
    }

    fn is_silent(&self) -> bool {
        self.stage.load(Relaxed) == Stage::Silent as u8
    }
}

pub struct Wires {
    most: usize,
    lines: Mutex<Slab<Arc<Line>>>,
    open: Gauge,
    cut: Counter,
}

impl Wires {
    pub fn new(most: usize, meter: &Meter) -> Arc<Self> {
        Self {
            most,
            lines: Mutex::default(),
            open: meter.connections.clone(),
            cut: meter.connections_cut.clone(),
        }
        .into()
    }

    pub fn open(self: &Arc<Self>, stream: TcpStream, address: IpAddr) -> (Wire, Peer) {
        let line = Arc::new(Line {
            address,
            opened: Instant::now(),
            stage: AtomicU8::new(Stage::Silent as u8),
            active: AtomicU64::new(0),
            is_waiting: AtomicBool::new(false),
            is_blocked: AtomicBool::new(false),
            is_cut: AtomicBool::new(false),
            wakers: Default::default(),
        });
        let mut lines = self.lines.lock();
        if lines.len() >= self.most {
            let whole = || lines.iter().map(|(_, line)| line).filter(|line| !line.is_cut.load(Relaxed));
            let is_stranger = |line: &&Arc<Line>| line.stage.load(Relaxed) < Stage::Admitted as u8;
            // Strangers make room, as long as that leaves a newcomer the time to show its token.
            let victim = match whole().filter(is_stranger).count() > self.most / 8 {
                true => whole().filter(is_stranger).min_by_key(|line| line.active_at()),
                false => whole().filter(|line| !is_stranger(line)).min_by_key(|line| {
                    (line.stage.load(Relaxed), line.is_waiting.load(Relaxed), line.active_at())
                }),
            };
            victim.into_iter().for_each(|line| self.cut(line));
        }
        self.open.inc();
        (
            Wire { stream, key: lines.insert(line.clone()), line: line.clone(), wires: self.clone() },
            Peer(line),
        )
    }

    pub fn sweep(&self) {
        self.cut_where(|line| {
            line.is_silent() && line.opened.elapsed() > FIRST_REQUEST_WITHIN
                || line.is_blocked.load(Relaxed) && line.active_at().elapsed() > REPLY_TAKEN_WITHIN
        });
    }

    pub fn cut_silent(&self) {
        self.cut_where(Line::is_silent);
    }

    fn cut_where(&self, is_due: impl Fn(&Line) -> bool) {
        self.lines.lock().iter().filter(|(_, line)| is_due(line)).for_each(|(_, line)| self.cut(line));
    }

    fn cut(&self, line: &Line) {
        self.cut.inc_by((!line.is_cut.swap(true, Relaxed)).into());
        line.wakers.iter().for_each(AtomicWaker::wake);
    }
}

/// A socket that fails once it has been cut. It keeps its place among the connections as a WebSocket too.
pub struct Wire {
    stream: TcpStream,
    line: Arc<Line>,
    wires: Arc<Wires>,
    key: usize,
}

impl Wire {
    fn check(&self, side: usize, context: &Context<'_>) -> io::Result<()> {
        self.line.wakers[side].register(context.waker());
        if self.line.is_cut.load(Relaxed) { Err(io::ErrorKind::TimedOut.into()) } else { Ok(()) }
    }
}

impl Drop for Wire {
    fn drop(&mut self) {
        self.wires.lines.lock().remove(self.key);
        self.wires.open.dec();
    }
}

impl AsyncRead for Wire {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.check(0, context)?;
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl AsyncWrite for Wire {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        pieces: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.check(1, context)?;
        let written = Pin::new(&mut self.stream).poll_write_vectored(context, pieces);
        let was_blocked = self.line.is_blocked.swap(written.is_pending(), Relaxed);
        if written.is_ready() || !was_blocked {
            self.line.touch();
            self.line.is_waiting.store(false, Relaxed);
        }
        written
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
