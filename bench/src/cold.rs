//! The dashboard's first chart in a browser that has never seen it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use tokio::io::{self, AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use weir_harness::{Broker, Browser, wait};

use crate::{demo_on, median, report};

const LOADS_MIN: u16 = 5;

/// Resolves to the milliseconds since the page was asked for, once a frame with bars in the chart has been drawn.
const DRAWN: &str = "return new Promise(done => {
    const look = () => document.querySelector('.of-count path:not(.marks)[d^=M]')
        ? requestAnimationFrame(() => setTimeout(() => done(performance.now())))
        : setTimeout(look, 2);
    look();
})";

pub fn measure(runs: u16) {
    let broker = Broker::start();
    let weir = demo_on(&broker, "--rate 0");
    wait("the history", || weir.orders().waiting == 0);
    weir.caught_up("orders");

    // The browser's own figures leave out the WebSocket, so the bytes are counted on their way.
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_io().build().unwrap();
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let (url, bytes) = (format!("http://{}/ui/", listener.local_addr().unwrap()), Arc::default());
    let (server, counter) = (weir.address.clone(), Arc::clone(&bytes));
    runtime.spawn(async move {
        while let Ok((browser, _)) = listener.accept().await {
            tokio::spawn(relay(browser, server.clone(), Arc::clone(&counter)));
        }
    });

    let load = |_| {
        let page = Browser::open("about:blank");
        // Chromium's own start is not the page's.
        std::thread::sleep(Duration::from_secs(2));
        bytes.store(0, Relaxed);
        page.go_to(&url);
        [page.run(DRAWN, &[]).as_f64().unwrap(), bytes.load(Relaxed) as f64 / 1000.0]
    };
    let loads = Vec::from_iter((0..runs.max(LOADS_MIN)).map(load));
    let [millis, kilobytes] = [0, 1].map(|figure| median(loads.iter().map(|load| load[figure])));
    report(
        &format!("first chart on a cold load, median of {}", loads.len()),
        format_args!("{millis:.0} ms, from {kilobytes:.0} KB"),
    );
}

/// Adds up what the server sends.
async fn relay(mut browser: TcpStream, server: String, bytes: Arc<AtomicUsize>) -> io::Result<()> {
    let mut server = TcpStream::connect(server).await?;
    browser.set_nodelay(true).and(server.set_nodelay(true))?;
    let ((mut requests, mut to_browser), (mut replies, mut to_server)) = (browser.split(), server.split());
    let down = async {
        let mut buffer = vec![0; 64 << 10];
        while let length @ 1.. = replies.read(&mut buffer).await? {
            bytes.fetch_add(length, Relaxed);
            to_browser.write_all(&buffer[..length]).await?;
        }
        to_browser.shutdown().await
    };
    let up = async { io::copy(&mut requests, &mut to_server).await.and(to_server.shutdown().await) };
    futures_util::future::try_join(down, up).await.map(drop)
}
