//! The console: searching beside kcat, the newest records, and long lists.

use std::process::Command;

use weir::kafka::{Place, TopicSpec};
use weir::orders::TOPIC;
use weir::record::{Offset, Partition};
use weir_harness::{Broker, Browser, Weir, wait};
use weir_shared::console::{Groups, Timeline, Topics};

use crate::backlog::DENSE;
use crate::{median, rate, report, seconds};

const KCAT: &str =
    "-C -e -q -X queued.min.messages=3000000 -X queued.max.messages.kbytes=1000000 -X fetch.wait.max.ms=10";
const TOPICS: usize = 2000;
const GROUPS: usize = 1000;

/// Resolves to the milliseconds since the page was asked for, once the selector has a match on the screen.
const DRAWN: &str = "return new Promise(done => {
    const look = () => document.querySelector(arguments[0]) ? requestAnimationFrame(() => done(performance.now())) : setTimeout(look, 2);
    look();
})";
/// Scrolls by ten rows in each frame, and resolves to the frames' lengths.
const SCROLLED: &str = "return new Promise(done => {
    const list = document.querySelector(arguments[0]), frames = [];
    const step = (last) => requestAnimationFrame(now => {
        list.scrollTop += 380;
        frames.push(now - last);
        frames.length < 90 ? step(now) : done(frames.slice(1));
    });
    step(performance.now());
})";

fn millis(runs: u16, work: impl Fn() -> f64) -> String {
    format!("{:.0} ms", median((0..runs).map(|_| work())))
}

fn drawn(page: &Browser, weir: &Weir, path: &str, selector: &str) -> f64 {
    page.go_to(&format!("http://{}/ui/{path}", weir.address));
    page.run(DRAWN, &[selector.into()]).as_f64().unwrap()
}

pub fn search(runs: u16, scale: f64) {
    let broker = Broker::start();
    let records = DENSE.load(&broker, scale).records();
    println!("search: {records} orders in 16 partitions; median of {runs}");
    let weir = crate::serve(&broker);
    weir.read(TOPIC, &[("format", "count")]);
    for (name, tool, parameter) in [
        ("text", r#"grep -F '"custId":997,'"#, ("contains", r#""custId":997,"#)),
        ("one field", "jq -c 'select(.custId == 997)'", ("filter", "value.custId == 997")),
    ] {
        let pair = |_| {
            let script =
                format!("LC_ALL=C; export LC_ALL; kcat -b {} -t {TOPIC} {KCAT} | {tool}", broker.address);
            let (mut theirs, mut ours) = (0, 0);
            let peer = seconds(|| {
                theirs = memchr::memchr_iter(
                    b'\n',
                    &Command::new("sh").args(["-c", &script]).output().unwrap().stdout,
                )
                .count()
            });
            let own = seconds(|| ours = weir.read(TOPIC, &[parameter]).0.len());
            assert!(ours == theirs && ours > 0, "{ours} matches, and kcat has {theirs}");
            [peer, own]
        };
        let pairs: Vec<_> = (0..runs).map(pair).collect();
        let [peer, own] = [0, 1].map(|side| rate(records, median(pairs.iter().map(|pair| pair[side]))));
        report(&format!("{name}, kcat | {}", &tool[..tool.find(' ').unwrap()]), peer);
        report(
            &format!("{name}, Weir"),
            format_args!("{own}, {:.1} times that", median(pairs.iter().map(|[peer, own]| peer / own))),
        );
    }
    report("Weir's peak memory", format_args!("{:.0} MB", weir.usage().peak_megabytes));
    let (everything, mut lines) = (format!("/api/topics/{TOPIC}/records?format=export&limit=1000000"), 0);
    let export = seconds(|| lines = weir.get(&everything).text.lines().count() as u64);
    report("export as JSON Lines", rate(lines, export));
    report(
        "the newest 50, over the API",
        millis(runs, || 1000.0 * seconds(|| assert_eq!(weir.read(TOPIC, &[("page", "newest")]).0.len(), 50))),
    );
    report(
        "the timeline",
        millis(runs, || {
            1000.0 * seconds(|| weir.get(&format!("/api/topics/{TOPIC}/timeline")).ok::<Timeline>())
        }),
    );
    let page = Browser::open("about:blank");
    let click = || {
        drawn(&page, &weir, "topics", "#topic-list a");
        let clicked =
            page.run("document.querySelector('#topic-list a').click(); return performance.now()", &[]);
        page.run(DRAWN, &["#records tbody tr".into()]).as_f64().unwrap() - clicked.as_f64().unwrap()
    };
    report("from a click on the topic to its records", millis(runs, click));
}

/// Each group is two records behind in a topic of its own.
pub fn lists(runs: u16) {
    let broker = Broker::start();
    println!("lists: {TOPICS} topics and {GROUPS} groups; median of {runs}");
    let name = |number| format!("topic-{number:04}");
    (0..TOPICS).for_each(|number| {
        assert!(
            broker
                .kafka
                .create_topic(&TopicSpec { name: &name(number), partition_count: 1, config: &[] })
                .unwrap()
        )
    });
    let weir = crate::serve(&broker);
    for number in 0..GROUPS {
        let (place, group) =
            (Place { topic: name(number), partition: Partition(0) }, format!("group-{number:04}"));
        weir.produce(&place.topic, serde_json::json!([{}, {}, {}])).ok::<serde_json::Value>();
        wait("the commit", || {
            broker.kafka.set_committed(&group, &[(place.clone(), Some(Offset(1)))]).is_ok()
        });
    }
    // A server that has been asked nothing yet.
    let cold = |work: &dyn Fn(&Weir) -> f64| millis(runs, || work(&crate::serve(&broker)));
    report(
        "topics over the API",
        cold(&|weir| {
            1000.0
                * seconds(|| {
                    assert!(
                        weir.get("/api/topics")
                            .ok::<Topics>()
                            .topics
                            .iter()
                            .filter(|topic| topic.span == Some(3))
                            .count()
                            == GROUPS
                    )
                })
        }),
    );
    report(
        "groups over the API",
        cold(&|weir| {
            1000.0
                * seconds(|| {
                    assert!(
                        weir.get("/api/groups")
                            .ok::<Groups>()
                            .groups
                            .iter()
                            .filter(|group| group.lag == Some(2))
                            .count()
                            == GROUPS
                    )
                })
        }),
    );
    let page = Browser::open("about:blank");
    for (path, list) in [("topics", "#topic-list"), ("groups", "#group-list")] {
        report(
            &format!("{path}, from asking for the page"),
            cold(&|weir| drawn(&page, weir, path, &format!("{list} a"))),
        );
        drawn(&page, &weir, path, &format!("{list} a"));
        let frames: Vec<f64> = serde_json::from_value(page.run(SCROLLED, &[list.into()])).unwrap();
        let [p50, p95] = [0.5, 0.95].map(|share| crate::quantile(frames.iter().copied(), share));
        report("  a frame while scrolling", format_args!("{p50:.0} ms, p95 {p95:.0} ms"));
    }
}
