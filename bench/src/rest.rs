//! What Weir costs at rest: the time to start, and its CPU and memory with little or nothing to do.

use std::collections::HashMap;
use std::fs;
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use serde_json::Value;
use weir_harness::{Broker, Order, Viewer, Weir, wait};

use crate::{definition, demo_on, median, report, seconds, serve};

const STARTS_MIN: u16 = 5;
const WATCHED_FOR: Duration = Duration::from_secs(20);
const THREADS_SHOWN: usize = 6;

pub fn measure(runs: u16, scale: f64) {
    let (starts, span) = (runs.max(STARTS_MIN), WATCHED_FOR.mul_f64(scale.clamp(0.1, 1.0)));
    println!("rest: median of {starts} starts; CPU and memory over {span:.0?}");
    let broker = Broker::start();
    let healthy = |what: &str, start: &mut dyn FnMut() -> f64| {
        report(what, format_args!("{:.0} ms", 1000.0 * median((0..starts).map(|_| start()))));
    };
    let command_line = format!("serve --brokers {}", broker.address);
    healthy("healthy, on a new database", &mut || start(&mut crate::weir(&command_line, "")));

    let mut weir = serve(&broker);
    watch("idle, with no pipeline", &weir, span);

    broker.create_topic("quiet", 16);
    let orders = Vec::from_iter((0..16).map(|id| Order { id, customer: id, cents: 10_000, second: 0 }));
    broker.sender("quiet", &[]).orders(&orders);
    weir.post_json("/api/pipelines", &definition("quiet", "quiet")).ok::<Value>();
    wait("the orders to be counted", || weir.pipeline("quiet").records == 16);
    watch("idle, with a pipeline on 16 partitions", &weir, span);
    healthy("healthy, with that pipeline", &mut || {
        assert!(weir.interrupt().success());
        start(&mut weir)
    });
    drop(weir);

    let weir = demo_on(&broker, "--rate 30");
    wait("the history", || weir.orders().waiting < 30 && weir.pipeline("orders").records > 100_000);
    let (mut viewer, started) = (Viewer::connect(&weir, &[]).unwrap(), Instant::now());
    let counted = |viewer: &Viewer| viewer.board.pipelines["orders"].status.as_ref().unwrap().records;
    let before = counted(&viewer);
    thread::scope(|scope| {
        let watching = scope.spawn(|| watch("the demo at 30 a second, with a viewer", &weir, span));
        while !watching.is_finished() {
            viewer.receive();
        }
    });
    let rate = (counted(&viewer) - before) as f64 / started.elapsed().as_secs_f64();
    assert!(rate > 20.0, "the viewer has seen {rate:.0} orders a second");
}

/// Seconds until it is healthy. The harness's own wait looks too seldom for this.
fn start(weir: &mut Weir) -> f64 {
    weir.database();
    seconds(|| {
        let given_up = Instant::now() + Duration::from_secs(60);
        weir.spawn();
        while !weir.try_request("GET", "/api/health", &[], "").is_ok_and(|reply| reply.status == 200) {
            assert!(Instant::now() < given_up, "it has not become healthy");
            sleep(Duration::from_millis(2));
        }
    })
}

fn watch(what: &str, weir: &Weir, span: Duration) {
    // The work of starting is over by then.
    sleep(span / 4);
    let (before, threads_before) = (weir.usage(), threads(weir));
    sleep(span);
    let (after, mut by_name) = (weir.usage(), HashMap::<String, f64>::new());
    let percent = |seconds: f64| 100.0 * seconds / span.as_secs_f64();
    let share = percent(after.cpu_seconds - before.cpu_seconds);
    let threads = threads(weir);
    report(what, format_args!("{share:.2}% of a core, {:.0} MB, {} threads", after.megabytes, threads.len()));

    for (id, (name, seconds)) in threads {
        *by_name.entry(name).or_default() += seconds - threads_before.get(&id).map_or(0.0, |thread| thread.1);
    }
    let mut busiest = Vec::from_iter(by_name);
    busiest.sort_by(|one, other| other.1.total_cmp(&one.1));
    let shown =
        busiest.iter().take(THREADS_SHOWN).map(|(name, used)| format!("{name} {:.2}%", percent(*used)));
    report("  busiest threads", Vec::from_iter(shown).join(", "));
}

/// Each thread's name and CPU seconds, by its id. Only Linux tells.
fn threads(weir: &Weir) -> HashMap<String, (String, f64)> {
    let entries = |folder| fs::read_dir(folder).into_iter().flatten().flatten();
    let folder = weir.folder.path().canonicalize().unwrap();
    // No other process runs in its data directory.
    let process = entries("/proc".into())
        .map(|entry| entry.path())
        .find(|process| process.join("cwd").read_link().is_ok_and(|cwd| cwd == folder));
    let describe = |task: fs::DirEntry| {
        let read = |file| fs::read_to_string(task.path().join(file)).ok();
        let nanoseconds: f64 = read("schedstat")?.split(' ').next()?.parse().ok()?;
        Some((task.file_name().into_string().ok()?, (read("comm")?.trim().into(), nanoseconds / 1e9)))
    };
    process.into_iter().flat_map(|process| entries(process.join("task"))).filter_map(describe).collect()
}
