//! Runs the `weir` binary as a user would, against a real broker, database and browser.
//!
//! Everything here panics on failure: nothing is skipped because a server is missing.

mod acls;
mod broker;
mod browser;
mod console;
mod database;
mod endpoint;
mod issuer;
mod orders;
mod peer;
mod pki;
mod proxy;
mod secured;
mod sender;
mod usage;
mod viewer;
mod weir;

use std::net::{Ipv4Addr, TcpListener};
use std::process::Child;
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::{Duration, Instant};

pub use acls::Acl;
pub use broker::{Broker, Message, Raw};
pub use browser::Browser;
pub use console::with_query;
pub use database::{Database, Engine};
pub use endpoint::{Answer, Call, Endpoint};
pub use issuer::Issuer;
pub use orders::{Order, Sums, Totals, cents, recount, totals};
pub use peer::peer;
pub use pki::Pki;
pub use proxy::{BINARY, Consumed, Consumer, JSON, V2};
pub use secured::{Listener, Secured};
pub use sender::Sender;
pub use usage::Usage;
pub use viewer::Viewer;
pub use weir::{Reply, Weir};

/// Long enough for a slow, busy machine. Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(120);

/// A process that is killed when this is dropped.
pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Asks until there is an answer.
#[track_caller]
pub fn until<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(answer) = probe() {
            return answer;
        }
        assert!(started.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
}

#[track_caller]
pub fn wait(what: &str, mut holds: impl FnMut() -> bool) {
    until(what, || holds().then_some(()));
}

/// A loopback port that is free, is below those of the private brokers, and is given out once in this process.
pub fn free_port() -> u16 {
    free_ports(1)
}

/// The first of that many in a row.
fn free_ports(count: u16) -> u16 {
    static GIVEN: AtomicU16 = AtomicU16::new(0);
    let first = 10_000 + (std::process::id() % 20) as u16 * 400;
    std::iter::repeat_with(|| first + GIVEN.fetch_add(count, Ordering::Relaxed))
        .find(|&port| (port..port + count).all(|port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok()))
        .unwrap()
}

/// A certificate for 127.0.0.1, and its key, in PEM.
pub fn self_signed() -> (String, String) {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    (made.cert.pem(), made.signing_key.serialize_pem())
}

fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap()
}
