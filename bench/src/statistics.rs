//! The order statistics over backlogs: beside the peers, beside a bare read, on each database and at ten times the size.

use weir_harness::{Engine, Order, Usage};
use weir_shared::pipeline::KeyTotals;

use crate::backlog::{Backlog, DENSE, KEYS, SHAPES, SPARSE, WIDE};
use crate::race::{Peer, Run, Track};
use crate::{median, quantile, rate, report, seconds};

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

/// The contestants take turns, and each ratio is the median over those rounds.
fn race(track: &Track, peers: &[Peer], runs: u16) {
    let round = |_| {
        (
            track.bare_read(),
            track.weir(engines()[0]).0,
            Vec::from_iter(peers.iter().map(|&peer| track.peer(peer))),
        )
    };
    let rounds: Vec<_> = (0..runs).map(round).collect();
    report("bare rdkafka read", rate(track.expected.records(), median(rounds.iter().map(|round| round.0))));
    tell("Weir", track, medians(rounds.iter().map(|round| round.1)));
    for (index, peer) in peers.iter().enumerate() {
        tell(&format!("{peer:?}"), track, medians(rounds.iter().map(|round| round.2[index])));
    }
    let share = median(rounds.iter().map(|(bare, weir, _)| bare / weir.seconds));
    report("Weir's share of the bare read", format_args!("{:.0}%", 100.0 * share));
    if !peers.is_empty() {
        let times = |(_, weir, peers): &(_, Run, Vec<Run>)| {
            peers.iter().map(|peer| peer.seconds / weir.seconds).fold(f64::MAX, f64::min)
        };
        report("Weir against the faster peer", format_args!("{:.1} times", median(rounds.iter().map(times))));
    }
}

pub fn alone(backlog: Backlog, runs: u16, scale: f64) {
    race(&Track::new(backlog, scale), &[], runs);
}

/// Each backlog grows until Flink needs long enough, which `scale` multiplies.
pub fn compare(runs: u16, scale: f64) {
    for (backlog, first_guess) in [(DENSE, 4.0), (SPARSE, 5.0), (WIDE, 3.0)] {
        let (mut size, wanted) = (first_guess * scale, FLINK_SECONDS_MIN * scale);
        let track = loop {
            let track = Track::new(backlog, size);
            match track.peer(Peer::Flink).seconds {
                took if took >= wanted => break track,
                took => size *= 1.3 * wanted / took,
            }
        };
        race(&track, &[Peer::Flink, Peer::Streams], runs);
    }
}

pub fn shapes(runs: u16, scale: f64) {
    SHAPES
        .into_iter()
        .for_each(|backlog| race(&Track::new(backlog, scale), &[Peer::Flink, Peer::Streams], runs));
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
