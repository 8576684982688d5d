//! The order statistics over backlogs: beside the peers, beside a bare read, on each database and at ten times the size.

mod chart;

use std::fs;
use std::path::Path;

use weir_harness::{Engine, Order, Usage};
use weir_shared::pipeline::KeyTotals;

use crate::backlog::{Backlog, DENSE, KEYS, SHAPES, SPARSE, WIDE};
use crate::race::{Peer, Run, Track};
use crate::{median, quantile, rate, report, seconds};

const PEERS: [Peer; 2] = [Peer::Flink, Peer::Streams];
const LOOK_UPS: usize = 2000;
/// A shorter run would mostly time the JVM's warming up.
const FLINK_SECONDS_MIN: f64 = 30.0;

fn engines() -> Vec<Engine> {
    Engine::chosen()
        .map_or_else(|| vec![Engine::Sqlite, Engine::Postgres, Engine::MariaDb], |engine| vec![engine])
}

fn medians(runs: impl IntoIterator<Item = Run>) -> Run {
    let runs: Vec<_> = runs.into_iter().collect();
    let of = |figure: fn(&Run) -> f64| median(runs.iter().map(figure));
    let usage = Usage {
        cpu_seconds: of(|run| run.usage.cpu_seconds),
        megabytes: of(|run| run.usage.megabytes),
        peak_megabytes: of(|run| run.usage.peak_megabytes),
    };
    Run { seconds: of(|run| run.seconds), usage }
}

fn tell(who: &str, track: &Track, Run { seconds, usage }: Run) {
    let (rate, Usage { cpu_seconds, peak_megabytes, .. }) = (rate(track.expected.records(), seconds), usage);
    report(who, format_args!("{rate}: {seconds:.1} s, {cpu_seconds:.1} CPU s, {peak_megabytes:.0} MB"));
}

/// The contestants take turns, and each ratio is the median over those rounds. `trial` is the first peer's run for
/// the first round, if it has had one. Returns the medians of Weir and of each peer.
fn race(track: &Track, peers: &[Peer], runs: u16, mut trial: Option<Run>) -> Vec<Run> {
    let round = |_| {
        (
            track.bare_read(),
            track.weir(engines()[0]).0,
            Vec::from_iter(peers.iter().map(|&peer| trial.take().unwrap_or_else(|| track.peer(peer)))),
        )
    };
    let rounds: Vec<_> = (0..runs).map(round).collect();
    report("bare rdkafka read", rate(track.expected.records(), median(rounds.iter().map(|round| round.0))));
    let mut results = vec![medians(rounds.iter().map(|round| round.1))];
    tell("Weir", track, results[0]);
    for (index, peer) in peers.iter().enumerate() {
        results.push(medians(rounds.iter().map(|round| round.2[index])));
        tell(&format!("{peer:?}"), track, results[index + 1]);
    }
    let share = median(rounds.iter().map(|(bare, weir, _)| bare / weir.seconds));
    report("Weir's share of the bare read", format_args!("{:.0}%", 100.0 * share));
    if !peers.is_empty() {
        let times = |(_, weir, peers): &(_, Run, Vec<Run>)| {
            peers.iter().map(|peer| peer.seconds / weir.seconds).fold(f64::MAX, f64::min)
        };
        report("Weir against the faster peer", format_args!("{:.1} times", median(rounds.iter().map(times))));
    }
    results
}

pub fn alone(backlog: Backlog, runs: u16, scale: f64) {
    race(&Track::new(backlog, scale), &[], runs, None);
}

/// Each backlog grows until Flink needs long enough, which `scale` multiplies.
pub fn compare(runs: u16, scale: f64) {
    // On two cores Flink needs about 40 s for these sizes, so that a lucky run is still long enough.
    let groups = [(DENSE, 7.0), (SPARSE, 8.0), (WIDE, 3.0)].map(|(backlog, first_guess)| {
        let (mut size, wanted) = (first_guess * scale, FLINK_SECONDS_MIN * scale);
        let (track, trial) = loop {
            let track = Track::new(backlog, size);
            match track.peer(PEERS[0]) {
                trial if trial.seconds >= wanted => break (track, trial),
                trial => size *= 1.3 * wanted / trial.seconds,
            }
        };
        let runs = race(&track, &PEERS, runs, Some(trial));
        chart::Group { name: backlog.name, records: track.expected.records(), runs }
    });
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("target");
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("benchmarks.svg"), chart::svg(&groups)).unwrap();
    println!("The chart is in target/benchmarks.svg");
}

/// `WEIR_SHAPE` chooses those that have it in their names.
pub fn shapes(runs: u16, scale: f64) {
    let wanted = std::env::var("WEIR_SHAPE").unwrap_or_default();
    let chosen: Vec<_> = SHAPES.into_iter().filter(|shape| shape.name.contains(&wanted)).collect();
    assert!(!chosen.is_empty(), "WEIR_SHAPE must be a part of one of {:?}", SHAPES.map(|shape| shape.name));
    for shape in chosen {
        race(&Track::new(shape, scale), &PEERS, runs, None);
    }
}

/// Rows a second on each database.
pub fn databases(runs: u16, scale: f64) {
    for backlog in [DENSE, SPARSE, WIDE] {
        let track = Track::new(backlog, scale);
        for engine in engines() {
            let run = medians((0..runs).map(|_| track.weir(engine).0));
            tell(&format!("{engine:?}"), &track, run);
            report("  in rows", rate(track.expected.rows.count, run.seconds));
        }
    }
}

/// One run on each database, and then look-ups of keys that are there, at random.
pub fn keys(scale: f64) {
    let (track, mut dice) = (Track::new(KEYS, scale), fastrand::Rng::with_seed(1));
    let mut wanted = dice.choose_multiple(KEYS.orders(scale), LOOK_UPS);
    dice.shuffle(&mut wanted);
    for engine in engines() {
        let (filling, weir, name) = track.weir(engine);
        let look_up = |Order { customer, second, .. }: &Order| {
            let path = format!("/api/pipelines/{name}/keys/{customer}?at={second}");
            1000.0 * seconds(|| assert!(weir.get(&path).ok::<KeyTotals>().count > 0))
        };
        let millis: Vec<_> = wanted.iter().map(look_up).collect();
        let [p50, p99] = [0.5, 0.99].map(|share| quantile(millis.iter().copied(), share));
        let (rows, megabytes) =
            (rate(track.expected.rows.count, filling.seconds), weir.usage().peak_megabytes);
        report(
            &format!("{engine:?}"),
            format_args!("rows: {rows}, {megabytes:.0} MB; look-up {p50:.1} ms, p99 {p99:.1} ms"),
        );
    }
}

/// One run of each backlog at its size, and one at ten times that.
pub fn tenfold(scale: f64) {
    for backlog in [DENSE, SPARSE, WIDE] {
        let [one, ten] = [scale, 10.0 * scale].map(|scale| Track::new(backlog, scale).weir(engines()[0]).0);
        let (times, before, after) =
            (ten.seconds / one.seconds, one.usage.peak_megabytes, ten.usage.peak_megabytes);
        report(
            "ten times the backlog",
            format_args!("{times:.1} times as long; {before:.0} MB, then {after:.0} MB"),
        );
    }
}
