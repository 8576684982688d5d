//! Weir's benchmarks. They time the release binary from outside, and a wrong result has no time.
//! `docs/benchmarks.md` has the method and the current figures.

mod backlog;
mod cold;
mod console;
mod crowd;
mod gateway;
mod live;
mod load;
mod many;
mod pace;
mod race;
mod replay;
mod rest;
mod scenario;
mod statistics;
mod takeover;
mod upsert;

use std::time::Instant;

use clap::{Parser, ValueEnum};
use serde_json::Value;
use tokio::runtime::Runtime;
use weir_harness::{Broker, Weir};

// The bare read is tuned as Weir's own is, and the allocator is part of that.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
#[command(bin_name = "cargo xtask bench --")]
struct Options {
    /// What to measure [default: all]
    parts: Vec<Part>,
    /// How many times to run each; the median is reported
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..))]
    runs: u16,
    /// Multiplies the number of records in each backlog. Below 1, it also shortens what runs for a set time
    #[arg(long, default_value_t = 1.0)]
    scale: f64,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// The order statistics beside Flink and Kafka Streams, on three backlogs
    Compare,
    /// The same on compressed topics, tiny batches, few and many partitions, and large records
    Shapes,
    /// This backlog and the next two beside a bare read only, which is quick
    Dense,
    Sparse,
    Wide,
    /// Those three on each database
    Databases,
    /// Rows a second on the database servers, beside a bare batched upsert
    Upsert,
    /// A million keys in a window, and look-ups among ten million rows
    Keys,
    /// The time and the memory for ten times each backlog
    Tenfold,
    /// Twenty pipelines at once, and twenty replays
    Many,
    /// After one of three instances is killed or frozen
    Takeover,
    /// The time to start, and CPU and memory when idle and at 30 orders a second
    Rest,
    /// From an order to the chart in Chromium, and the first chart on a cold load
    Live,
    /// From an order to 500 WebSocket clients, at 100,000 orders a second
    Crowd,
    /// Generating, replaying, querying and restarting
    Scenario,
    /// A replay to a topic beside Java's clients, a count, a filter and an endpoint
    Replay,
    /// How closely a replay keeps its rate, and a group's lag
    Pace,
    /// Producing over HTTP, beside an empty route and a bare producer
    Produce,
    /// Consuming over HTTP, beside a bare read, and the memory of many instances
    Consume,
    /// Searching a topic beside kcat, and opening it
    Search,
    /// Opening and scrolling the lists of 2,000 topics and 1,000 groups
    Lists,
}

fn main() {
    let Options { parts, runs, scale } = Options::parse();
    for part in Part::value_variants().iter().filter(|part| parts.is_empty() || parts.contains(part)) {
        match part {
            Part::Compare => statistics::compare(runs, scale),
            Part::Shapes => statistics::shapes(runs, scale),
            Part::Dense => statistics::alone(backlog::DENSE, runs, scale),
            Part::Sparse => statistics::alone(backlog::SPARSE, runs, scale),
            Part::Wide => statistics::alone(backlog::WIDE, runs, scale),
            Part::Databases => statistics::databases(runs, scale),
            Part::Upsert => upsert::measure(runs, scale),
            Part::Keys => statistics::keys(scale),
            Part::Tenfold => statistics::tenfold(scale),
            Part::Many => many::measure(runs, scale),
            Part::Takeover => takeover::measure(runs),
            Part::Rest => rest::measure(runs, scale),
            Part::Live => {
                live::measure(scale);
                cold::measure(runs);
            }
            Part::Crowd => crowd::measure(scale),
            Part::Scenario => scenario::measure(runs, scale),
            Part::Replay => replay::measure(runs, scale),
            Part::Pace => pace::measure(),
            Part::Produce => gateway::produce(runs, scale),
            Part::Search => console::search(runs, scale),
            Part::Lists => console::lists(runs),
            Part::Consume => gateway::consume(runs, scale),
        }
    }
}

fn weir(command_line: &str, config: &str) -> Weir {
    Weir::new(std::env::current_exe().unwrap().with_file_name("weir"), command_line, config)
}

fn serve(broker: &Broker) -> Weir {
    weir(&format!("serve --brokers {}", broker.address), "").started()
}

fn demo_on(broker: &Broker, arguments: &str) -> Weir {
    weir(&format!("demo --brokers {} {arguments}", broker.address), "").started()
}

/// The order statistics, with tables and result topics of their own.
fn definition(name: &str, topic: &str) -> Value {
    let mut definition = serde_json::to_value(weir::orders::definition()).unwrap();
    definition["name"] = name.into();
    definition["topic"] = topic.into();
    definition["names"]["keyed"] = format!("{name}_keyed").into();
    definition["names"]["totals"] = format!("{name}_totals").into();
    definition
}

/// On the calling thread.
fn runtime() -> Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap()
}

fn seconds<T>(work: impl FnOnce() -> T) -> f64 {
    let started = Instant::now();
    work();
    started.elapsed().as_secs_f64()
}

/// The value below which this share of them lies.
fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[((values.len() as f64 * share).ceil() as usize).max(1) - 1]
}

fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    quantile(values, 0.5)
}

fn rate(count: u64, seconds: f64) -> String {
    format!("{:.0} thousand a second", count as f64 / seconds / 1000.0)
}

fn report(what: &str, figure: impl std::fmt::Display) {
    println!("  {what:<46}{figure}");
}
