//! Twenty pipelines at once, and twenty replays, each beside one alone.

use std::cell::Cell;
use std::thread::{self, sleep};
use std::time::Duration;

use serde_json::{Value, json};
use weir::orders::TOPIC;
use weir_harness::{Broker, Order, Weir, wait};
use weir_shared::pipeline::{KeyTotals, PipelineStatus};
use weir_shared::replay::ReplayState;

use crate::backlog::DENSE;
use crate::replay::digest;
use crate::{definition, median, quantile, rate, report, seconds};

const MANY: usize = 20;
/// Of the dense backlog.
const SHARE: f64 = 0.2;
const ASK_EVERY: Duration = Duration::from_millis(20);

/// Seconds, CPU seconds, peak megabytes, and the p99 of a look-up in milliseconds.
type Figures = [f64; 4];

pub fn measure(runs: u16, scale: f64) {
    let broker = Broker::start();
    let expected = DENSE.load(&broker, SHARE * scale);
    let (records, original) = (expected.records(), digest(&broker, TOPIC));
    println!("many: {records} orders in 16 partitions, for each job; median of {runs}");
    broker.create_topic("small", 16);
    broker.sender("small", &[]).orders(&[Order { id: 1, customer: 1, cents: 10_000, second: 1_600_000_000 }]);

    let last_window = *expected.totals.keys().next_back().unwrap();
    let is_done = |status: PipelineStatus| {
        status.records >= records && status.closed_through.is_some_and(|end| end.as_second() >= last_window)
    };
    // Until every record is saved and every window but the last is closed.
    let pipelines = |weir: &Weir, names: &[String]| {
        let figures = timed(weir, || {
            at_once(names, |name| weir.post_json("/api/pipelines", &definition(name, TOPIC)).ok::<Value>());
            names.iter().for_each(|name| wait(name, || is_done(weir.pipeline(name))));
        });
        for name in names {
            assert!(weir.totals(name) == expected.totals, "the totals of {name} differ from the recount");
            let published = || broker.read(&format!("{name}_totals")).len();
            wait("each closed window to be published once", || published() == expected.totals.len() - 1);
        }
        figures
    };
    let copies = |weir: &Weir, names: &[String]| {
        names.iter().for_each(|name| broker.create_topic(name, 16));
        let copy = |name: &str| json!({ "topic": TOPIC, "target": { "kind": "topic", "topic": name } });
        let figures = timed(weir, || {
            for replay in at_once(names, |name| weir.launch(copy(name))) {
                assert_eq!(weir.finished(&replay).status, ReplayState::Completed);
            }
        });
        for name in names {
            assert!(digest(&broker, name) == original, "{name} differs from its source");
            broker.delete_topic(name);
        }
        figures
    };
    compare("pipelines", &broker, records, runs, pipelines);
    compare("copies", &broker, records, runs, copies);
}

/// Each run has a server of its own, and names of its own for its jobs.
fn compare(what: &str, broker: &Broker, records: u64, runs: u16, jobs: impl Fn(&Weir, &[String]) -> Figures) {
    let number = Cell::new(0);
    let run = |count: usize| {
        let name = |_| format!("{what}{}", number.replace(number.get() + 1));
        let command_line = format!("serve --brokers {} --max-replays {MANY}", broker.address);
        let weir = crate::weir(&command_line, "").started();
        let small = json!({ "name": "small", "topic": "small", "time": "orderTime", "key": "custId" });
        weir.post_json("/api/pipelines", &small).ok::<Value>();
        wait("the small pipeline", || weir.pipeline("small").records == 1);
        jobs(&weir, &Vec::from_iter((0..count).map(name)))
    };
    // Untimed, so that the broker's code is compiled.
    run(1);
    for count in [1, MANY] {
        let runs = Vec::from_iter((0..runs).map(|_| run(count)));
        let [seconds, cpu, megabytes, p99] = [0, 1, 2, 3].map(|at| median(runs.iter().map(|run| run[at])));
        let rate = rate(records * count as u64, seconds);
        report(
            &format!("{what}, {count} at a time"),
            format_args!(
                "{rate}: {seconds:.1} s, {cpu:.1} CPU s, {megabytes:.0} MB; look-up p99 {p99:.1} ms"
            ),
        );
    }
}

fn at_once<T: Send>(names: &[String], work: impl Fn(&str) -> T + Sync) -> Vec<T> {
    thread::scope(|scope| {
        let threads = Vec::from_iter(names.iter().map(|name| scope.spawn(|| work(name))));
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

/// Looks up a key of the small pipeline again and again meanwhile.
fn timed(weir: &Weir, work: impl FnOnce() + Send) -> Figures {
    let look_up = || {
        assert_eq!(weir.get("/api/pipelines/small/keys/1?at=2020-09-13T12:26:40Z").ok::<KeyTotals>().count, 1)
    };
    let (before, mut millis) = (weir.usage(), Vec::new());
    let took = thread::scope(|scope| {
        let working = scope.spawn(|| seconds(work));
        while millis.is_empty() || !working.is_finished() {
            millis.push(1000.0 * seconds(look_up));
            sleep(ASK_EVERY);
        }
        working.join().unwrap()
    });
    let after = weir.usage();
    [took, after.cpu_seconds - before.cpu_seconds, after.peak_megabytes, quantile(millis, 0.99)]
}
