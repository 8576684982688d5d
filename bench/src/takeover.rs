//! How long the work of an instance stands still when it is killed or frozen, with default settings.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::json;
use weir_harness::{Broker, Database, Engine, Weir, wait};

use crate::{quantile, report};

/// Its windows close at once, so that a result shows that the outbox, the whole fold and the publisher are at work.
const SECONDS: &str =
    "[[pipeline]]\nname = 'seconds'\ntopic = 'order_queue'\nwindow = '1s'\ngrace = '0s'\nemit = 'close'";

pub fn measure(runs: u16) {
    println!("takeover by two of three instances; the slowest of {runs}");
    for engine in [Engine::Postgres, Engine::mysql()] {
        for (name, fault) in [("kill -9", Weir::kill as fn(&mut Weir)), ("SIGSTOP", |weir| weir.freeze())] {
            let runs: Vec<_> = (0..runs).map(|_| run(engine, fault)).collect();
            let [results, replay] = [0, 1].map(|job| quantile(runs.iter().map(|run| run[job]), 1.0));
            report(
                &format!("{engine:?}, {name}"),
                format_args!("new results after {results:.1} s, a replay after {replay:.1} s"),
            );
        }
    }
}

fn run(engine: Engine, fault: fn(&mut Weir)) -> [f64; 2] {
    let (broker, database) = (Broker::start(), Arc::new(Database::start(engine)));
    let command_line = format!("demo --rate 1000 --history 2m --brokers {}", broker.address);
    let start = || crate::weir(&command_line, SECONDS).using(&database).started();
    // Being the first, it has every job.
    let mut victim = start();
    broker.create_topic("copy", 16);
    let copy = victim.launch(
        json!({ "topic": "order_queue", "rate": 50, "target": { "kind": "topic", "topic": "copy" } }),
    );
    let [survivor, _other] = [start(), start()];
    wait("the fold to be shared", || {
        survivor.instances().iter().filter(|it| it.reads.contains_key("seconds")).count() == 3
    });
    std::thread::sleep(Duration::from_millis(2000 + fastrand::u64(..1000)));

    fault(&mut victim);
    let (started, now) = (Instant::now(), jiff::Timestamp::now().strftime("%F %T").to_string());
    let processed = survivor.replay(&copy).processed_records;
    std::thread::scope(|scope| {
        let copying = scope.spawn(|| {
            // More than the one save that the victim may have left behind.
            wait("the replay", || survivor.replay(&copy).processed_records > processed + 25);
            started.elapsed().as_secs_f64()
        });
        let is_new = |key: &str| key.split('"').nth(3) > Some(&now);
        wait("a new window", || broker.read("seconds_totals").iter().any(|result| is_new(&result.key)));
        [started.elapsed().as_secs_f64(), copying.join().unwrap()]
    })
}
