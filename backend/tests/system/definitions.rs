//! Pipelines that are made over the API, with every part of a definition.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use weir_harness::{Broker, Browser, Raw, Viewer, Weir, until, wait};
use weir_shared::pipeline::{
    FieldKind, GapKind, PipelinePreview, PipelineState, PipelineStatus, Rejects, Windows,
};

use weir_shared::replay::AuditCounts;

use crate::{IN_2019, count, on, weir};

fn serve(broker: &Broker, config: &str) -> Weir {
    weir(&format!("serve {}", on(broker)), config).started()
}

fn create(weir: &Weir, definition: Value) -> PipelineStatus {
    weir.post_json("/api/pipelines", &definition).ok()
}

fn delete(weir: &Weir, path: &str) -> u16 {
    weir.try_request("DELETE", &format!("/api/pipelines/{path}"), &[], "").unwrap().status
}

fn record(partition: i32, second: i64, value: Value) -> Raw {
    Raw { partition, timestamp: second * 1000, value: Some(value.to_string().into()), ..Raw::default() }
}

/// One a second from the start of 2019-09-10 on, in one partition.
fn ticks(seconds: std::ops::Range<i64>) -> Vec<Raw> {
    seconds
        .map(|n| {
            record(0, IN_2019 + n, json!({ "n": n, "shop": { "city": (["Oslo", "=1+1"][n as usize % 2]) } }))
        })
        .collect()
}

#[test]
fn a_filtered_pipeline_in_a_time_zone_equals_a_recount_across_the_night_that_the_clocks_go_back() {
    // 2025-10-26 00:00 UTC. An hour later Berlin's clocks go from 03:00 back to 02:00.
    const NIGHT: i64 = 1_761_436_800;
    let (broker, mut dice) = (Broker::start(), fastrand::Rng::with_seed(5));
    broker.create_topic("sales", 3);
    let (mut records, mut expected) = (Vec::new(), BTreeMap::<_, (u64, i64, i64)>::new());
    for _ in 0..3000 {
        let (second, is_sale, shop, price) =
            (NIGHT + dice.i64(-5 * 3600..26 * 3600), dice.u8(..4) > 0, dice.u8(..3), dice.i64(-50..500));
        let local =
            jiff::Timestamp::from_second(second + if second < NIGHT + 3600 { 7200 } else { 3600 }).unwrap();
        let is_repeated = (NIGHT..NIGHT + 7200).contains(&second);
        let at = if is_repeated || dice.bool() {
            json!(second)
        } else {
            json!(local.strftime("%F %T").to_string())
        };
        let sale = json!({ "kind": if is_sale { "sale" } else { "view" }, "at": at, "shop": { "id": shop }, "price": price });
        records.push(record(dice.i32(0..3), IN_2019, sale));
        if is_sale {
            let row = expected.entry((second / 3600 * 3600, shop.to_string())).or_insert((0, 0, i64::MIN));
            *row = (row.0 + 1, row.1 + price, row.2.max(price));
        }
    }
    let odd = [
        json!({ "kind": "sale", "at": "2025-10-26 02:30:00", "shop": { "id": 1 }, "price": 1 }),
        json!({ "at": NIGHT }),
    ];
    records.extend(odd.map(|value| record(0, IN_2019, value)));
    broker.sender("sales", &[]).raw(&records);

    let weir = serve(&broker, "");
    let definition = |name: &str, window: &str| {
        json!({ "name": name, "topic": "sales", "time": "at", "timezone": "europe/berlin", "window": window, "key": "shop.id",
                "filter": "value.kind == 'sale'", "measures": { "total": "sum(price)", "most": "max(price)" } })
    };
    assert!(create(&weir, definition("hours", "1h")).lag.is_some());
    create(&weir, definition("days", "1d"));
    assert_eq!((weir.caught_up("hours").rejected, weir.caught_up("days").rejected), (2, 2));
    let found = weir.rows("hours").into_iter().map(|row| {
        let [total, most] = ["total", "most"].map(|name| row.measures[name].parse().unwrap());
        ((row.start.as_second(), row.key.as_slice()[0].clone()), (row.count, total, most))
    });
    assert_eq!(BTreeMap::from_iter(found), expected);
    assert_eq!(
        count(
            &weir,
            "hours_totals WHERE window_start IN ('2025-10-26 02:00+02:00', '2025-10-26 02:00+01:00', '2025-10-26 03:00')"
        ),
        3
    );
    let day = NIGHT - 7200..NIGHT + 23 * 3600;
    let in_day = expected.iter().filter(|((start, _), _)| day.contains(start)).map(|(_, row)| row.0).sum();
    let days = weir.windows("days");
    assert_eq!(
        (days[1].start.as_second(), days[1].count, days[2].start.as_second()),
        (day.start, in_day, day.end)
    );
    let top: Value = weir.get("/api/pipelines/days/top?at=2025-10-26T12:00:00Z&span=1d").ok();
    assert_eq!(
        top["keys"].as_array().unwrap().iter().map(|key| key["count"].as_u64().unwrap()).sum::<u64>(),
        in_day
    );

    let Rejects { rejects, late } = weir.get("/api/pipelines/hours/rejects").ok();
    assert!(
        rejects[0].reason == "the filter failed: there is no field `kind`"
            && rejects[1].reason.contains("skip or show twice"),
        "{rejects:?}"
    );
    assert!(late[0].reason.starts_with("counted; the window 2025-10-2"), "{:?}", late[0]);

    // Merged, and recomputed, they come to the same.
    let merged: Windows =
        weir.get(&format!("/api/pipelines/hours/windows?from={}&to={}&step=25h", day.start, day.end)).ok();
    assert_eq!(
        (merged.windows.len(), merged.windows[0].count, &merged.windows[0].measures),
        (1, in_day, &days[1].measures)
    );
    wait("the hours to close", || weir.windows("hours").iter().filter(|window| window.closed).count() >= 29);
    let audit = weir.completed(json!({ "target": { "kind": "audit", "pipeline": "hours" } })).audit.unwrap();
    assert!(audit.windows >= 29 && audit.differences + audit.unverifiable_windows == 0, "{audit:?}");
}

#[test]
fn a_pipeline_is_paused_overtaken_exported_and_deleted() {
    let broker = Broker::start();
    ["ticks", "taken_totals"].into_iter().for_each(|topic| broker.create_topic(topic, 1));
    let sender = broker.sender("ticks", &[]);
    sender.raw(&ticks(0..300));
    let mut weir =
        serve(&broker, "[[pipeline]]\nname = 'filed'\ntopic = 'ticks'\nfrom = { time = '2019-09-10 00:02' }");
    let definition = json!({ "name": "mine", "topic": "ticks", "key": "shop.city", "measures": { "sum": "sum(n)" }, "from": { "time": "2019-09-10 00:01:30" } });
    create(&weir, definition.clone());
    let marks = |weir: &Weir, name| {
        weir.windows(name).iter().map(|window| (window.count, window.incomplete)).collect::<Vec<_>>()
    };
    assert_eq!((weir.caught_up("mine").records, weir.caught_up("filed").records), (210, 180));
    assert_eq!(marks(&weir, "mine"), [(30, true), (60, false), (60, false), (60, false)]);
    assert_eq!(marks(&weir, "filed"), [(60, false); 3]);

    weir.database().sql("CREATE TABLE theirs (id INTEGER)");
    let refusals = [
        (json!({ "name": "mine", "topic": "ticks" }), 409, "there is a pipeline mine already"),
        (json!({ "name": "x", "topic": "nowhere" }), 400, "topic: the topic nowhere does not exist"),
        (json!({ "name": "x", "topic": "ticks", "window": "7m" }), 400, "window: "),
        (json!({ "name": "x", "topic": "ticks", "windw": "1m" }), 400, "windw: unknown field"),
        (
            json!({ "name": "x", "topic": "ticks", "names": { "totals": "Theirs" } }),
            409,
            "the table Theirs exists",
        ),
        (json!({ "name": "taken", "topic": "ticks", "emit": "close" }), 409, "the topic taken_totals exists"),
    ];
    for (definition, status, start) in refusals {
        let (found, detail) = weir.post_json("/api/pipelines", &definition).problem();
        assert!(found == status && detail.starts_with(start), "{definition}: {found} {detail}");
    }

    // It stays paused through a restart, and retention overtakes it meanwhile.
    assert_eq!(weir.post("/api/pipelines/mine/pause").ok::<PipelineStatus>().state, PipelineState::Paused);
    sender.raw(&ticks(300..720));
    weir.caught_up("filed");
    weir.kill();
    let weir = weir.started();
    let paused = weir.pipeline("mine");
    assert_eq!(
        (paused.state, paused.records, paused.lag, weir.windows("mine").len()),
        (PipelineState::Paused, 210, Some(420), 4)
    );
    broker.delete_records("ticks", 0, 510);
    weir.post("/api/pipelines/mine/resume").ok::<Value>();
    let resumed = weir.caught_up("mine");
    assert!(
        resumed.expired == 210
            && resumed.gaps.iter().map(|gap| gap.kind).eq([GapKind::Start, GapKind::Expired]),
        "{resumed:?}"
    );
    assert_eq!(
        marks(&weir, "mine")[2..],
        [(60, false), (60, true), (30, true), (60, false), (60, false), (60, false)]
    );

    let query = |line: &str| {
        let output = weir.client("query", &line.split(' ').collect::<Vec<_>>()).output().unwrap();
        (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
    };
    let csv =
        "window_start,shop_city,count,sum\n2019-09-10 00:01,'=1+1,15,1575\n2019-09-10 00:01,Oslo,15,1560\n";
    assert_eq!(weir.get("/api/pipelines/mine/rows?format=CSV&to=2019-09-10T00:02:00Z").text, csv);
    assert_eq!(query("mine --rows --to 2019-09-10T00:02 --format csv"), (0, csv.into()));
    assert_eq!(query("mine --format jsonl").1.lines().count(), 8);
    assert!(query("mine").1.starts_with("window_start      count    sum  keys"), "{}", query("mine").1);
    assert!(query("mine --key Oslo --at 2019-09-10T00:02 --span 2m --format csv").1.ends_with(",45,6030\n"));
    assert_eq!(
        [query("nothing").0, query("mine --from soon").0, query("--format csv").1.lines().count() as i32],
        [2, 2, 3]
    );

    assert_eq!(
        [
            delete(&weir, "filed"),
            delete(&weir, "mine?tables=all"),
            delete(&weir, "mine"),
            delete(&weir, "mine")
        ],
        [409, 400, 204, 404]
    );
    assert_eq!(
        (
            count(&weir, "mine_totals"),
            count(&weir, "weir_source"),
            weir.post_json("/api/pipelines", &definition).problem().0
        ),
        (8, 1, 409)
    );
    assert!(broker.groups().iter().all(|(group, _)| !group.contains("mine")));
    for from in [Value::Null, json!({ "time": "2019-01-01" })] {
        create(&weir, json!({ "name": "again", "topic": "ticks", "from": from }));
        assert_eq!((weir.caught_up("again").records, weir.windows("again")[0].incomplete), (210, true));
        assert_eq!((delete(&weir, "again?tables=drop"), weir.database().tables_like("again%")), (204, 0));
    }

    // A partition that starts at its end may lack anything up to now.
    broker.create_topic("pair", 2);
    broker.sender("pair", &[]).raw(&ticks(0..300)).raw(&[record(1, IN_2019 + 290, json!({}))]);
    create(&weir, json!({ "name": "pair", "topic": "pair", "from": { "offsets": { "0": 100, "1": 1 } } }));
    assert!(
        weir.caught_up("pair").records == 200 && weir.windows("pair").iter().all(|window| window.incomplete)
    );

    // A rate can only make it slower, however busy the machine is.
    let started = std::time::Instant::now();
    create(&weir, json!({ "name": "slow", "topic": "pair", "rate": 100 }));
    assert!(weir.caught_up("slow").records == 301 && started.elapsed().as_millis() > 2900);

    // A window that is written ahead of its time comes onto the board when that time does.
    let mut viewer = Viewer::connect(&weir, &[]).unwrap();
    create(
        &weir,
        json!({ "name": "early", "topic": "ticks", "window": "1s", "grace": "1h", "from": { "time": "2020-01-01" } }),
    );
    sender.raw(&[record(0, jiff::Timestamp::now().as_second() + 8, json!({}))]);
    viewer.until("the window", |board| {
        board.pipelines.get("early").is_some_and(|early| early.windows.len() == 1)
    });
}

#[test]
fn running_values_are_marked_and_a_partition_of_unwanted_records_holds_no_window_open() {
    let broker = Broker::start();
    broker.create_topic("events", 2);
    let (weir, sender) = (serve(&broker, ""), broker.sender("events", &[]));
    create(
        &weir,
        json!({ "name": "live", "topic": "events", "filter": "has(value.n)", "key": "shop.city", "emit": "200ms" }),
    );
    let totals = || {
        let values = broker
            .kafka
            .find_topic("live_totals")
            .unwrap()
            .map(|_| broker.read("live_totals"))
            .unwrap_or_default();
        let values = values.into_iter().map(|message| serde_json::from_str::<Value>(&message.value).unwrap());
        values
            .filter(|value| value["window_start"] == "2019-09-10 00:00")
            .map(|value| (value["count"].as_u64().unwrap(), value["final"] == true))
            .collect::<Vec<_>>()
    };
    // Within its grace, so that the first window stays open until there is a later record.
    sender.raw(&ticks(0..5));
    wait("a running value", || totals().last() == Some(&(5, false)));
    sender.raw(&ticks(5..130));

    let stop = std::sync::atomic::AtomicBool::new(false);
    std::thread::scope(|scope| {
        // Busy enough never to be at its end when it is looked at.
        scope.spawn(|| {
            for _ in (0..100_000).take_while(|_| !stop.load(std::sync::atomic::Ordering::Relaxed)) {
                sender.send(1, b"", Some(b"{}"), None);
                std::thread::sleep(std::time::Duration::from_millis(1));
            }
        });
        wait("the window to close", || totals().last() == Some(&(60, true)));
        stop.store(true, std::sync::atomic::Ordering::Relaxed);
    });
    assert_eq!(totals().iter().filter(|(_, is_final)| *is_final).count(), 1);
    assert_eq!(weir.caught_up("live").records, 130);

    // An open transaction is no silence, and the status names its partition.
    let open = broker.transaction("events");
    open.raw(&[record(1, IN_2019, json!({}))]);
    wait("the partition to be named", || {
        weir.pipeline("live").held_by.is_some_and(|held| held.partition == 1 && held.clock.is_none())
    });
    open.abort();
}

#[test]
fn a_person_picks_fields_sees_the_chart_and_is_told_what_does_not_fit() {
    let broker = Broker::start();
    broker.create_topic("shop.sales", 1);
    // Every ten minutes for twelve days, in Tokyo's local time and up to now.
    let now = jiff::Timestamp::now().as_second() / 60 * 60;
    let sale = |n: i64| {
        let second = now - 600 * (1727 - n);
        let local = jiff::Timestamp::from_second(second + 9 * 3600).unwrap().strftime("%F %T").to_string();
        record(
            0,
            second,
            json!({ "at": local, "price": "2.50", "shop": { "city": (["Oslo", "<b>Rome</b>"][n as usize % 2]) } }),
        )
    };
    broker.sender("shop.sales", &[]).raw(&(0..1728).map(sale).collect::<Vec<_>>());
    let weir = serve(&broker, "");
    let definition =
        json!({ "name": "wrong", "topic": "shop.sales", "time": "at", "measures": { "total": "sum(cost)" } });
    let preview: PipelinePreview = until("a whole sample", || {
        Some(weir.post_json("/api/pipeline-preview", &definition).ok::<PipelinePreview>())
            .filter(|preview| preview.sampled == 1728)
    });
    let fields: Vec<_> = preview.fields.iter().map(|field| (field.path.as_str(), field.kind)).collect();
    assert_eq!(
        fields,
        [("at", FieldKind::Time), ("price", FieldKind::Number), ("shop.city", FieldKind::Text)]
    );
    assert!(
        preview.hints[0]
            .starts_with("Most records are rejected: 1,728 of 1,728. The newest because `cost` is missing."),
        "{:?}",
        preview.hints
    );

    let page = Browser::open(&format!("http://{}/ui/", weir.address));
    page.click("#new-pipeline");
    page.type_into("[name=topic]", "shop.sales");
    ["Time at", "Key shop.city", "Sum price"]
        .into_iter()
        .for_each(|use_as| page.click(&format!("[aria-label='{use_as}']")));
    page.await_text(".preview .of-measure", "sum_price per minute");
    page.await_text("#history", "1,728 offsets");
    page.click("#create");
    page.await_text("#notes", "Event times run ahead of the clock");
    page.await_text("#notes", "it is being read as UTC");

    page.click("#edit");
    page.type_into("[name=timezone]", "Asia/Tokyo");
    wait("the preview", || page.text(".legend").is_none() && page.attribute("#create", "disabled").is_none());
    page.click("#create");
    page.await_text(".tabs [aria-current]", "shop_sales_2");
    page.await_text("#pipeline-summary", "1,728 counted");
    page.await_text(
        ".of-count header",
        &jiff::Timestamp::from_second(now + 9 * 3600).unwrap().strftime("%R").to_string(),
    );
    page.await_text(".ranking", "<b>Rome</b>");
    wait("nothing to be amiss", || page.text("#notes").unwrap().is_empty());

    // A year comes merged from the server, and dragging goes into it.
    let bars = || {
        ["closed", "open"]
            .iter()
            .map(|look| page.attribute(&format!(".of-count path.{look}"), "d").unwrap().matches('M').count())
            .sum::<usize>()
    };
    page.click("[aria-label='Time range'] button:last-child");
    page.await_text(".of-count h2", "Records per day");
    wait("the days", || (12..=13).contains(&bars()));
    page.type_into(".of-measure .plot", "\u{e012}");
    page.await_text(".tooltip strong", "360.00");
    page.type_into(".of-measure .plot", "+++++");
    page.await_text(".of-count h2", "Records per hour");
    wait("the hours", || bars() > 100);
    page.click("#export summary");
    assert!(
        weir.get(&format!("/{}", page.attribute("#export a", "href").unwrap()))
            .text
            .starts_with("window_start,count,sum_price,keys")
    );

    page.click("#pause-pipeline");
    page.await_text("#notes", "Paused");
    assert_eq!(page.attribute("#export", "open"), None);
    page.narrow(360);
    assert_eq!(page.run("return document.documentElement.scrollWidth <= innerWidth", &[]), json!(true));
    page.click("#delete summary");
    page.type_into("#delete [type=text]", "shop_sales_2");
    page.click("#delete .danger");
    wait("its tab to go", || page.text(".tabs").is_some_and(|tabs| !tabs.contains("shop_sales_2")));
    assert_eq!((count(&weir, "shop_sales_2_keyed"), page.complaints()), (1728, Vec::new()));
}

#[test]
fn old_windows_are_pruned_once_published_and_never_come_back() {
    let broker = Broker::start();
    broker.create_topic("ticks", 1);
    // One every ten minutes up to 05:10, which closes five hours.
    let records = Vec::from_iter((0..=31).map(|n| record(0, IN_2019 + n * 600, json!({ "n": n }))));
    let sender = broker.sender("ticks", &[]);
    sender.raw(&records);
    let config =
        |retain: &str| format!("[[pipeline]]\nname = 'filed'\ntopic = 'ticks'\nwindow = '1h'\n{retain}");
    let mut weir = serve(&broker, &config(""));
    let mut viewer = Viewer::connect(&weir, &[]).unwrap();
    create(
        &weir,
        json!({ "name": "short", "topic": "ticks", "window": "1h", "key": "n", "emit": "close", "retain": "90m" }),
    );
    let pruned = |weir: &Weir, name| weir.pipeline(name).pruned_before.map(|time| time.as_second() - IN_2019);
    wait("three hours to go", || pruned(&weir, "short") == Some(10_800));
    viewer.until("them to leave the board", |board| {
        board.pipelines.get("short").is_some_and(|short| short.windows.len() == 3)
    });

    sender.raw(&[record(0, IN_2019, json!({ "n": 0 }))]);
    assert_eq!((weir.caught_up("short").late, weir.caught_up("filed").late), (1, 1));
    let day: Windows = weir
        .get("/api/pipelines/short/windows?step=1d&from=2019-09-10T00:00:00Z&to=2019-09-11T00:00:00Z")
        .ok();
    assert_eq!((day.windows[0].count, day.windows[0].incomplete), (14, true));
    let top: Value = weir.get("/api/pipelines/short/keys/20?at=2019-09-10T05:00:00Z&span=1d").ok();
    assert_eq!(top["from"], "2019-09-10T03:00:00Z");
    let repair =
        weir.completed(json!({ "target": { "kind": "audit", "pipeline": "short", "repair": true } }));
    assert_eq!(repair.audit, Some(AuditCounts { windows: 2, ..AuditCounts::default() }));
    assert_eq!(["short_totals", "short_keyed", "filed_totals"].map(|table| count(&weir, table)), [3, 14, 6]);
    wait("the closed windows in Kafka", || broker.read("short_totals").len() == 5);
    assert_eq!(broker.read("short.corrections").len(), 0);

    // The file's setting may change, and the newest is the one that is stored.
    weir.kill();
    std::fs::write(weir.folder.path().join("weir.toml"), config("retain = '3h'")).unwrap();
    let weir = weir.started();
    wait("two hours to go", || pruned(&weir, "filed") == Some(7200));
    assert_eq!(count(&weir, r#"weir_pipeline WHERE definition LIKE '%"3h"%'"#), 1);
}
