//! The console's main flows in Chromium.

use serde_json::json;
use weir_harness::{Broker, Browser, Weir, wait};

use super::{ODD_GROUP, awkward, numbered, serve, write_awkward};

const ENTER: &str = "\u{e007}";
const ESCAPE: &str = "\u{e00c}";
const LEFT: &str = "\u{e012}";
const RIGHT: &str = "\u{e014}";
const DOWN: &str = "\u{e015}";
/// Selects all, so that what is typed next replaces it.
const ALL: &str = "\u{e009}a\u{e000}";
const FIRST_ROW: &str = "#records tbody tr";

fn go(page: &Browser, weir: &Weir, path: &str) {
    page.go_to(&format!("http://{}/ui/{path}", weir.address));
}

fn choose(page: &Browser, select: &str, start: &str) {
    page.click(&format!("{select} option[value^='{start}']"));
}

#[test]
fn a_person_finds_records_and_manages_topics_and_groups() {
    let broker = Broker::start();
    let weir = serve(&broker);
    let page = Browser::open(&format!("http://{}/ui/topics", weir.address));
    making_a_topic(&broker, &page);
    browsing(&broker, &weir, &page);
    awkward_records(&broker, &weir, &page);
    a_group(&broker, &weir, &page);
    // Chromium logs each refusal by the server, and there have been some.
    assert_eq!(
        Vec::from_iter(page.complaints().into_iter().filter(|line| !line.contains("status of 400"))),
        [""; 0]
    );

    page.narrow(360);
    for (path, loaded) in [
        ("topics", "#topic-list a"),
        ("topics/pay?open=0-1", "#value"),
        ("topics/pay/settings", "#settings input"),
        ("brokers", "#settings code"),
    ] {
        go(&page, &weir, path);
        page.await_text(loaded, "");
        assert_eq!(
            page.run("return document.documentElement.scrollWidth <= innerWidth", &[]),
            true,
            "{path}"
        );
    }
    page.narrow(1440);
    go(&page, &weir, "topics?sort=-span");
    page.await_text("#topic-list a", "pay");
    ["pay", "odd"].iter().for_each(|name| page.click(&format!("[aria-label='Choose {name}']")));
    page.click("#delete summary");
    page.type_into("#delete input", "delete 2 topics");
    wait("the button", || page.attribute("#delete .danger", "disabled").is_none());
    page.click("#delete .danger");
    wait("the topics to go", || broker.topics().iter().all(|name| name.starts_with("__") || name == "retry"));
}

fn making_a_topic(broker: &Broker, page: &Browser) {
    page.click("#new-topic");
    page.type_into("[name=name]", "pay");
    page.type_into("[name=partitions]", "3");
    choose(page, "[name=policy]", "Keep every");
    page.click("form .primary");
    page.await_text(".empty", "No records here");
    page.click("nav.segments a[href$=settings]");
    page.type_into("[name='segment.bytes']", &format!("{ALL}7"));
    page.type_into("[name='retention.bytes']", &format!("{ALL}9007199254740993"));
    page.await_text("#diff", "retention.bytes -1 (no limit) → 9007199254740993");
    page.click("#diff .primary");
    page.await_text("#diff .banner", "Invalid value 7");
    page.type_into("[name='segment.bytes']", &format!("{ALL}2097152"));
    page.click("#diff .primary");
    wait("the change", || {
        broker.kafka.topic_settings("pay").unwrap()["retention.bytes"] == "9007199254740993"
    });
    assert_eq!(broker.kafka.topic_settings("pay").unwrap()["retention.ms"], "-1");
}

fn browsing(broker: &Broker, weir: &Weir, page: &Browser) {
    let sender = broker.sender("pay", &[]);
    sender.raw(&numbered(0..3600, 3));
    go(page, weir, "topics/pay");
    let shows = |first: &str, status: &str| {
        page.await_text(FIRST_ROW, first);
        page.await_text("#status[aria-busy=false]", status);
    };
    shows(r#""n":3599,"#, "50 records");
    page.type_into("body", LEFT);
    shows(r#""n":3549,"#, "50 records");
    page.type_into("body", RIGHT);
    shows(r#""n":3599,"#, "50 records");
    page.type_into("body", &format!("{DOWN}{DOWN}"));
    page.await_text("#value", "n: 3598");
    page.click("#value button[title*=status]");
    shows(r#""n":"#, "300 matches in");
    page.await_text("#status", "Stopped after");
    page.type_into("body", ESCAPE);
    wait("the panel to close", || page.text("#panel").is_none());

    // Back to the list and in again: the address bar keeps up.
    go(page, weir, "topics");
    for _ in 0..2 {
        page.click("#topic-list a");
        shows(r#""n":3599,"#, "50 records");
        page.type_into("body", DOWN);
        wait("the URL", || {
            page.run("return location.pathname + location.search", &[]) == "/ui/topics/pay?open=2-1199"
        });
        page.type_into("body", ESCAPE);
        page.run("history.back()", &[]);
    }

    // The span and the search are in the URL, and make the replay.
    go(page, weir, "topics/pay");
    page.await_text("#volume", "Drag");
    page.drag("#timeline", -5.0, 5.0);
    shows(r#""n":1740,"#, "50 records");
    page.type_into("body", "/");
    page.type_into(":focus", &format!("\"failed{ENTER}"));
    page.go_to(page.run("return location.href", &[]).as_str().unwrap());
    shows(r#""n":1743,"#, "17 matches in 1,860 records. All of the range was searched");
    assert_eq!(
        weir.get(&format!("/{}", page.attribute("#export a", "href").unwrap())).text.lines().count(),
        17
    );
    page.click("#replay-these");
    broker.create_topic("retry", 3);
    page.type_into("[name='target.topic']", "retry");
    page.click("#preview");
    page.await_text(".preview", "17");

    go(page, weir, "topics/pay");
    page.click("#jump summary");
    page.type_into("#jump [name=target]", &format!("2019-09-10 00:10{ENTER}"));
    shows(r#""n":600,"#, "50 records");
    page.click("#live");
    page.await_text("#status", "Live");
    wait("a live record", || {
        sender.raw(&numbered(5000..5001, 3));
        page.text(FIRST_ROW).is_some_and(|row| row.contains(r#""n":5000,"#))
    });

    // Each record takes this filter long enough that the search is still running when the page is left.
    let list = format!("[{}]", ["1"; 40].join(","));
    go(page, weir, &format!("topics/pay?filter={list}.all(a,{list}.all(b,{list}.all(c,offset>=0)))"));
    page.await_text("#status", "Searching");
    assert!(weir.reads_running() > 0);
    page.go_to("about:blank");
    wait("the scan to end", || weir.reads_running() == 0);
}

fn awkward_records(broker: &Broker, weir: &Weir, page: &Browser) {
    write_awkward(broker, "odd");
    go(page, weir, "topics/odd?open=0-0");
    page.await_text("#value", r#"id: 9007199254740993note: "<script>alert(1)</script>""#);
    page.await_text("#headers", "a1a0xff00nonenull<b>h</b><img src=x>");
    page.await_text("#status", "7 records");
    let cells = "return [...document.querySelectorAll('#records td:nth-child(4) > *')].map(cell => cell.className + ':' + cell.textContent)";
    assert_eq!(
        page.run(cells, &[]),
        json!([":huge", ":deep", "binary:997 (0x000003e5)", ":null", "absent:empty", "absent:null", ":big"])
    );
    assert_eq!(page.text("main :is(b, img, script)"), None);
    page.click("#resend");
    wait("the record", || {
        page.attribute("#compose .primary", "disabled").is_none() && page.text("[name=header-name]").is_some()
    });
    page.click("#compose .primary");
    page.await_text(".notice", "at offset 7");
    let (resent, original) = (broker.read_raw("odd").remove(7), awkward().remove(0));
    assert_eq!((resent.key, resent.value, resent.headers), (original.key, original.value, original.headers));
    page.type_into("#compose [name=key]", "ger");
    wait("the partition to be left to the key", || {
        page.run("return document.querySelector('[name=partition]').value", &[]) == ""
    });
    choose(page, "[name=value-kind]", "Null");
    page.click("#compose .primary");
    page.await_text(".notice", "at offset 8");
    assert_eq!(broker.read_raw("odd")[8].value, None);
    for (record, part, shown) in [
        ("0-4", "#key", "997"),
        ("0-4&showKey=hex", "#key", "00 00 03 e5"),
        ("0-5", "#value", "[[[["),
        ("0-6", "#panel", "too large to show whole"),
    ] {
        go(page, weir, &format!("topics/odd?open={record}"));
        page.await_text(part, shown);
    }

    go(page, weir, "topics/odd/partitions");
    page.click("#purge summary");
    page.type_into("#purge [name=before]", "0=6");
    page.type_into("#purge [name=confirm]", "od");
    assert!(page.attribute("#purge .danger", "disabled").is_some());
    page.type_into("#purge [name=confirm]", &format!("d{ENTER}"));
    page.await_text(".notice", "Purged");
    page.click("#count");
    page.await_text(".tiles", "Offsets ever written9From first to end3Records held, exactly3");
}

fn a_group(broker: &Broker, weir: &Weir, page: &Browser) {
    broker.commit(ODD_GROUP, "pay", &[1000, 1100, 0]);
    go(page, weir, "groups");
    page.await_text("#group-list a", ODD_GROUP);
    page.click("#group-list a");
    page.await_text(".heading h2", ODD_GROUP);
    page.await_text("#lag-list", "pay01,0001,200200");
    page.await_text(".trend", "steady");
    page.click("#reset summary");
    page.click("#preview");
    page.await_text("#moves", "Reads 1,100 again");
    page.click("#apply");
    wait("the reset", || broker.committed(ODD_GROUP, "pay") == [0, 0, 0]);
    page.click("#resets button");
    page.await_text("#resets", "Undo");
    wait("the undoing", || broker.committed(ODD_GROUP, "pay") == [1000, 1100, 0]);
    wait("the page to follow", || {
        page.text("#resets tr:nth-child(2)").is_some() && page.text("#lag-list").unwrap().contains("1,100")
    });
    page.run("document.querySelector('#lag-list a[href*=at]').click()", &[]);
    page.await_text(FIRST_ROW, r#""n":3000,"#);
}
