//! How soon many WebSocket clients see orders counted that come at a high rate.

use std::sync::{Arc, Mutex};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use futures_util::future::join_all;
use jiff::Timestamp;
use rdkafka::producer::{BaseRecord, DeliveryResult, Producer, ProducerContext, ThreadedProducer};
use rdkafka::types::RDKafkaErrorCode;
use rdkafka::{ClientConfig, ClientContext};
use serde_json::Value;
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream, connect_async_with_config};
use weir::orders::TOPIC;
use weir_harness::{Broker, Order, Usage, Weir, wait};
use weir_shared::live::Board;

use crate::{definition, quantile, rate, report, runtime, serve};

const CLIENTS: usize = 500;
const RATE: f64 = 100_000.0;
const SECONDS: f64 = 15.0;
/// Untimed, so that the broker's code is compiled.
const WARM_UP_SECONDS: f64 = 5.0;
const CUSTOMERS: i64 = 1000;
const CENTS: i64 = 10_000;
/// Orders whose delay is worked out for every client.
const SAMPLES: usize = 5000;
const PIPELINE: &str = "crowd";

type Socket = WebSocketStream<MaybeTlsStream<TcpStream>>;
/// When a frame came, and how many orders its client had seen counted with it.
type Sighting = (Instant, usize);

pub fn measure(scale: f64) {
    let (per_second, span) = (RATE * scale.min(1.0), SECONDS * scale.clamp(0.2, 1.0));
    println!("crowd: {per_second:.0} orders a second for {span:.0} s, and {CLIENTS} WebSocket clients");
    let timed = (per_second * span) as usize;
    let orders = timed + (per_second * WARM_UP_SECONDS) as usize;
    let broker = Broker::start();
    broker.create_topic(TOPIC, 16);
    let weir = serve(&broker);
    weir.post_json("/api/pipelines", &definition(PIPELINE, TOPIC)).ok::<Value>();
    let reads = || weir.instance().reads.get(PIPELINE).is_some_and(|partitions| partitions.len() == 16);
    wait("the pipeline to have its partitions", reads);

    let runtime = runtime();
    let sockets = Vec::from_iter((0..CLIENTS).map(|_| runtime.block_on(connect(&weir))));
    let own_seconds = || Usage::of(std::process::id()).cpu_seconds;
    let (started, before, own_before) = (Instant::now(), weir.usage(), own_seconds());
    let (acknowledged, clients) = thread::scope(|scope| {
        let producing = scope.spawn(|| produce(&broker, orders, per_second));
        let patience = Duration::from_secs_f64(2.0 * span + 60.0);
        let clients = sockets.into_iter().map(|socket| runtime.spawn(follow(socket, orders)));
        let clients = runtime.block_on(async { tokio::time::timeout(patience, join_all(clients)).await });
        (producing.join().unwrap(), clients.expect("every client sees every order"))
    });
    let (elapsed, usage, own) = (started.elapsed().as_secs_f64(), weir.usage(), own_seconds() - own_before);
    let totals = weir.totals(PIPELINE).into_values();
    let counted = totals.fold((0, 0), |sum, total| (sum.0 + total.0, sum.1 + total.1));
    assert_eq!(counted, (orders as u64, orders as i64 * CENTS), "the tables differ from what was sent");

    // Frames have counts only, so the nth order to be acknowledged is taken to be the nth that is counted.
    let mut millis = Vec::new();
    for sightings in clients.into_iter().map(Result::unwrap) {
        millis.extend((orders - timed..orders).step_by(timed.div_ceil(SAMPLES)).map(|order| {
            let (seen, _) = sightings[sightings.partition_point(|&(_, count)| count <= order)];
            1000.0 * seen.saturating_duration_since(acknowledged[order]).as_secs_f64()
        }));
    }
    let took = (acknowledged[orders - 1] - acknowledged[orders - timed]).as_secs_f64();
    let verdict = if (took / span - 1.0).abs() > 0.02 { "not held" } else { "held" };
    report(
        "acknowledged",
        format_args!("{} for {took:.2} s: the rate was {verdict}", rate(timed as u64, took)),
    );
    let [p50, p99] = [0.5, 0.99].map(|share| quantile(millis.iter().copied(), share));
    report("from the acknowledgement to the frame", format_args!("median {p50:.0} ms, p99 {p99:.0} ms"));
    let share = 100.0 * (usage.cpu_seconds - before.cpu_seconds) / elapsed;
    report("Weir", format_args!("{share:.0}% of a core, {:.0} MB at the peak", usage.peak_megabytes));
    report("the producer and the clients", format_args!("{:.0}% of a core", 100.0 * own / elapsed));
}

async fn connect(weir: &Weir) -> Socket {
    // The whole buffer is zeroed before each read.
    let config = WebSocketConfig::default().read_buffer_size(4096);
    connect_async_with_config(format!("ws://{}/api/live", weir.address), Some(config), true).await.unwrap().0
}

/// Takes every frame, as the dashboard does, but parses only those with windows.
async fn follow(mut socket: Socket, orders: usize) -> Vec<Sighting> {
    let (mut board, mut sightings, mut count) = (Board::default(), Vec::new(), 0);
    while count < orders {
        let frame = socket.next().await.expect("the server keeps the connection").unwrap();
        let (now, text) = (Instant::now(), frame.to_text().unwrap());
        if [r#"{"type":"windows""#, r#"{"type":"snapshot""#].iter().any(|start| text.starts_with(start)) {
            board.apply(serde_json::from_str(text).unwrap());
            count = board.pipelines[PIPELINE].windows.iter().map(|window| window.count as usize).sum();
            sightings.push((now, count));
        }
    }
    assert_eq!(count, orders);
    sightings
}

struct Acknowledgements(Arc<Mutex<Vec<Instant>>>);

impl ClientContext for Acknowledgements {}

impl ProducerContext for Acknowledgements {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        if result.is_ok() {
            self.0.lock().unwrap().push(Instant::now());
        }
    }
}

/// Returns the time of each acknowledgement.
fn produce(broker: &Broker, orders: usize, per_second: f64) -> Vec<Instant> {
    let times = Arc::new(Mutex::new(Vec::with_capacity(orders)));
    let producer: ThreadedProducer<_> = ClientConfig::new()
        .set("bootstrap.servers", &broker.address)
        .set("enable.idempotence", "true")
        .create_with_context(Acknowledgements(times.clone()))
        .unwrap();
    // A second's orders are written out once for each customer, which leaves the cores to Weir and the broker.
    let (started, mut written, mut sent) = (Instant::now(), (0, Vec::new()), 0);
    while sent < orders {
        let second = Timestamp::now().as_second();
        if written.0 != second {
            let order = |customer| Order { id: 1_000_000 + customer, customer, cents: CENTS, second };
            written = (second, (1..=CUSTOMERS).map(order).map(|order| (order, order.json())).collect());
        }
        let due = orders.min((started.elapsed().as_secs_f64() * per_second) as usize);
        while sent < due {
            let (order, json) = &written.1[sent % written.1.len()];
            let key = (order.customer as i32).to_be_bytes();
            match producer.send(BaseRecord::to(TOPIC).partition(order.partition()).key(&key).payload(json)) {
                Ok(()) => sent += 1,
                Err((error, _)) => {
                    assert_eq!(error.rdkafka_error_code(), Some(RDKafkaErrorCode::QueueFull));
                    break;
                }
            }
        }
        sleep(Duration::from_millis(1));
    }
    producer.flush(Duration::from_secs(60)).unwrap();
    drop(producer);
    let times = std::mem::take(&mut *times.lock().unwrap());
    assert_eq!(times.len(), orders, "the broker has not taken every order");
    times
}
