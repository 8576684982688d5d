//! The REST Proxy calls, each beside the least that its work could cost.

use std::thread;
use std::time::{Duration, Instant};

use axum::routing::post;
use axum::serve::ListenerExt;
use serde_json::json;
use weir::kafka::{Outgoing, Producer, Ticket, Tuning};
use weir::orders::TOPIC;
use weir_harness::{Broker, Consumer, Order, Weir, wait};
use weir_shared::gateway::{ConsumerState, GatewayStatus};

use crate::backlog::{DENSE, bare_read};
use crate::load::{Connection, block_on, drive, request};
use crate::{median, report, seconds, serve};

const JSON: &str = "Content-Type: application/vnd.kafka.json.v2+json";
const PARTITIONS: i32 = 16;
const CUSTOMERS: i64 = 1000;

/// An order for each customer, whose id is its key.
fn orders() -> Vec<(String, String)> {
    let order =
        |customer| Order { id: 1_000_000 + customer, customer, cents: 109_900, second: 1_568_073_600 };
    (1..=CUSTOMERS).map(|customer| (customer.to_string(), order(customer).json())).collect()
}

fn requests(topic: &str, records: usize, keyed: bool) -> Vec<Vec<u8>> {
    let record = |(key, value): &(String, String)| match keyed {
        true => format!(r#"{{"key":{key},"value":{value}}}"#),
        false => format!(r#"{{"value":{value}}}"#),
    };
    let all: Vec<_> = orders().iter().map(record).collect();
    let body = |records: &[String]| format!(r#"{{"records":[{}]}}"#, records.join(","));
    all.chunks(records)
        .map(|records| request("POST", &format!("/topics/{topic}"), JSON, &body(records)))
        .collect()
}

/// Prints the medians of a baseline and of Weir, in a second, and that of Weir's share.
fn compare(what: &str, baseline: &str, pairs: Vec<[f64; 2]>) {
    let [bare, weir] = [0, 1].map(|side| median(pairs.iter().map(|pair| pair[side])) / 1000.0);
    let share = median(pairs.iter().map(|[bare, weir]| weir / bare));
    report(what, format_args!("{weir:.0} thousand a second, {share:.2} of {baseline} ({bare:.0})"));
}

pub fn produce(runs: u16, scale: f64) {
    let (broker, span) = (Broker::start(), Duration::from_secs_f64(3.0 * scale));
    let (weir, (empty, _runtime)) = (serve(&broker), empty_route());
    println!("produce: orders as json to {PARTITIONS} partitions, acknowledged; median of {runs}");
    // A topic for each run, in which every record that was answered for must then be.
    let on_a_topic = |work: &dyn Fn(&str) -> (usize, f64)| {
        let topic = format!("t{}", fastrand::u64(..));
        broker.create_topic(&topic, PARTITIONS);
        let (records, figure) = work(&topic);
        assert_eq!(broker.ends(&topic).iter().sum::<i64>(), records as i64);
        broker.delete_topic(&topic);
        figure
    };
    let over_http = |records, keyed, connections| {
        on_a_topic(&|topic| {
            let (each, seconds) = drive(&weir.address, &requests(topic, records, keyed), connections, span);
            (each.len() * records, (each.len() * records) as f64 / seconds)
        })
    };
    // Untimed, so that the broker's code is compiled.
    (0..3).for_each(|_| _ = over_http(1, true, 64));

    for (keyed, keys) in [(false, "no key"), (true, "1,000 keys")] {
        let pair = |_| {
            let (each, seconds) = drive(&empty, &requests("t", 1, keyed), 64, span);
            [each.len() as f64 / seconds, over_http(1, keyed, 64)]
        };
        compare(
            &format!("1 record, 64 connections, {keys}"),
            "an empty route",
            (0..runs).map(pair).collect(),
        );
        let pair =
            |_| [on_a_topic(&|topic| bare_produce(&broker, topic, keyed, span)), over_http(100, keyed, 16)];
        compare(
            &format!("100 records, 16 connections, {keys}"),
            "a bare producer",
            (0..runs).map(pair).collect(),
        );
    }
    let lone = |_| {
        let over_http = |topic: &str| {
            let (each, _) = drive(&weir.address, &requests(topic, 1, true), 1, span);
            (each.len(), median(each))
        };
        [on_a_topic(&|topic| bare_acknowledgement(&broker, topic, span)), on_a_topic(&over_http)]
            .map(|seconds| 1000.0 * seconds)
    };
    let pairs: Vec<_> = (0..runs).map(lone).collect();
    let (weir_millis, more) =
        (median(pairs.iter().map(|pair| pair[1])), median(pairs.iter().map(|[bare, weir]| weir - bare)));
    report("a lone request", format_args!("{weir_millis:.2} ms, {more:.2} ms more than a bare producer"));
    report("Weir's peak memory", format_args!("{:.0} MB", weir.usage().peak_megabytes));
}

/// It serves for as long as the runtime is kept.
fn empty_route() -> (String, tokio::runtime::Runtime) {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let router = axum::Router::new().route("/topics/t", post(async || ""));
    runtime.spawn(axum::serve(listener.tap_io(|stream| _ = stream.set_nodelay(true)), router).into_future());
    (address, runtime)
}

/// Returns the records, and how many that is in a second. It hears only of failures, and never waits for an answer.
fn bare_produce(broker: &Broker, topic: &str, keyed: bool, span: Duration) -> (usize, f64) {
    let (sender, orders, mut sent) =
        (broker.sender(topic, &[("partitioner", "murmur2_random")]), orders(), 0);
    let started = Instant::now();
    while started.elapsed() < span {
        orders
            .iter()
            .for_each(|(key, value)| sender.anywhere(keyed.then_some(key.as_bytes()), value.as_bytes()));
        sent += orders.len();
    }
    sender.flush();
    (sent, sent as f64 / started.elapsed().as_secs_f64())
}

/// Returns the records, and the median seconds from sending one to its report, without any linger.
fn bare_acknowledgement(broker: &Broker, topic: &str, span: Duration) -> (usize, f64) {
    let (tuning, waiter) = (
        Tuning { compression: None, batch_bytes: 1 << 20, deliver_within: Duration::from_secs(30) },
        thread::current(),
    );
    let mut producer = Producer::open(&broker.kafka, &tuning, move || waiter.unpark()).unwrap();
    let (orders, started) = (orders(), Instant::now());
    let send = |(key, value): &(String, String)| {
        seconds(|| {
            let (key, value) = (Some(key.as_bytes()), Some(value.as_bytes()));
            producer.send(Outgoing { topic, key, value, ..Outgoing::default() }, Ticket(0)).unwrap();
            while producer.collect().is_empty() {
                thread::park();
            }
        })
    };
    let each: Vec<_> = orders.iter().cycle().take_while(|_| started.elapsed() < span).map(send).collect();
    (each.len(), median(each))
}

pub fn consume(runs: u16, scale: f64) {
    let broker = Broker::start();
    let records = DENSE.load(&broker, scale).records();
    println!("consume: {records} orders in {PARTITIONS} partitions; median of {runs}");
    let weir = serve(&broker);
    bare_read(&broker, records);
    let pair = |run| {
        let seconds = [bare_read(&broker, records), read_all(&broker, &weir, &format!("run{run}"), records)];
        seconds.map(|seconds| records as f64 / seconds)
    };
    compare("one instance, binary", "a bare read", (0..runs).map(pair).collect());
    let megabytes = |weir: &Weir| format!("{:.0} MB", weir.usage().peak_megabytes);
    report("Weir's peak memory", megabytes(&weir));

    let weir = serve(&broker);
    let create = |number| {
        Consumer::create(&weir, &format!("idle{number}"), json!({ "auto.offset.reset": "earliest" }))
    };
    let instances: Vec<_> = (0..1000).map(create).collect();
    report("with 1,000 unsubscribed instances", megabytes(&weir));
    instances[..200].iter().for_each(|instance| _ = instance.subscribe(&[TOPIC]));
    wait("the instances to join", || {
        let all = weir.get("/api/gateway").ok::<GatewayStatus>().consumers;
        all.iter().filter(|instance| instance.state == ConsumerState::Subscribed).count() == 200
    });
    report("with 200 of them subscribed", megabytes(&weir));
    instances[..200].iter().for_each(|instance| assert!(!instance.records("max_bytes=1000").is_empty()));
    report("with each of those reading ahead", megabytes(&weir));
}

/// From subscribing until the last record has come.
fn read_all(broker: &Broker, weir: &Weir, group: &str, records: u64) -> f64 {
    let instance = Consumer::create(weir, group, json!({ "auto.offset.reset": "earliest" }));
    let ask = request(
        "GET",
        &format!("{}/records", instance.path),
        "Accept: application/vnd.kafka.binary.v2+json",
        "",
    );
    let seconds = seconds(|| {
        instance.subscribe(&[TOPIC]);
        block_on(async {
            let (mut connection, mut read) = (Connection::open(&weir.address).await, 0);
            while read < records {
                // In this format, only the end of a record has one.
                read += memchr::memchr_iter(b'}', connection.exchange(&ask).await).count() as u64;
            }
            assert_eq!(read, records);
        })
    });
    instance.delete();
    assert_eq!(broker.committed(group, TOPIC), broker.ends(TOPIC));
    seconds
}
