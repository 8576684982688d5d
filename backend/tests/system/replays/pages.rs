//! The replay pages and the audit, in real Chromium.

use serde_json::json;
use weir_harness::{Broker, Browser, Endpoint, Raw, wait};

use super::{payment, payments, serve};
use crate::{on, weir};

const BACKSPACE: char = '\u{e003}';
const ENTER: char = '\u{e007}';

fn field(name: &str) -> String {
    format!("[name='{name}']")
}

#[test]
fn a_person_previews_tries_ten_records_and_sends_the_rest() {
    let broker = Broker::start();
    payments(&broker, "pay", 2, 3000);
    broker
        .sender("pay", &[])
        .raw(&[Raw { value: Some(br#"{"<img src=x onerror=alert(1)>":1}"#.into()), ..payment(0, 2) }]);
    broker.create_topic_with("retry", 2, &[("retention.ms", "86400000000")]);
    broker.commit("<b>billing</b>", "retry", &[0, 0]);
    let endpoint = Endpoint::start(|call| {
        if call.header("authorization") == Some("Bearer right") { 200 } else { 401 }.into()
    });
    let weir = serve(&broker, &format!("--allow-target {}", endpoint.url));
    let page = Browser::open(&format!("http://{}/ui/replays", weir.address));
    page.await_text(".blank", "No replays yet");
    page.click("#new-replay");
    let typed = [
        ("topic", "pay"),
        ("target.topic", "retry"),
        ("maxRecords", "10"),
        ("filter", "value.status == 'failed"),
    ];
    typed.iter().for_each(|(name, text)| page.type_into(&field(name), text));
    page.click("#preview");
    page.await_text(".preview .banner", "filter: line 1, column 17");
    assert_eq!(page.attribute(&field("filter"), "aria-invalid").unwrap(), "true");
    page.type_into(&field("filter"), "'");
    page.click("#preview");
    page.await_text("#preview-size", "10 records");
    page.await_text("#groups", "<b>billing</b>");
    page.await_text(".preview", "retry has retention.ms");
    page.await_text(".samples", r#""status":"failed""#);
    assert_eq!(broker.ends("retry"), [0, 0]);

    // A preview is of the form as it stood.
    page.type_into(&field("rate"), "20");
    wait("the preview to go", || page.text("#launch").is_none());
    page.type_into(&field("rate"), &ENTER.to_string());
    page.click("#launch");
    page.await_text("#state", "Completed");
    page.await_text(".tiles", "Sent10");

    page.click("#continue");
    wait("the form to be filled in", || {
        page.run("return document.querySelector('[name=from]')?.value", &[]) == json!("1")
    });
    page.click("#preview");
    page.await_text("#preview-size", "990 records");
    page.await_text("#preview-time", "About 50 s");
    page.click("#launch");
    wait("the chart", || page.attribute(".rate-chart .line", "d").is_some_and(|path| path.contains('L')));
    page.await_text(".top .badge", "1");
    page.click("#pause");
    page.await_text("#state", "Paused");
    page.go_to(&format!("http://{}/ui/replays/2", weir.address));
    page.type_into("#rate", &format!("5,000{ENTER}"));
    page.await_text(".facts", "5,000 a second");
    page.click("#resume");
    page.await_text("#state", "Completed");
    page.await_text(".failures", "here is no field `status`");
    page.await_text(".lanes", "1,501 of 1,501");
    assert_eq!(broker.read_raw("retry").len(), 1000);

    // From the beginning once more, which takes saying so.
    page.click("#continue");
    page.type_into(&field("from"), &BACKSPACE.to_string());
    page.click("[name=fromKind] option");
    page.type_into(&field("rate"), &format!("{}1", BACKSPACE.to_string().repeat(5)));
    page.click("#preview");
    page.await_text("#repeats", "has sent some of these records");
    assert!(page.attribute("#launch", "disabled").is_some());
    page.click(&field("allowDuplicates"));
    page.click("#launch");
    page.click("#cancel");
    page.await_text("#state", "Cancelled");

    // An endpoint refuses the token, and a retry brings another.
    page.go_to(&format!("http://{}/ui/replays/new", weir.address));
    page.click("#targets [value=HTTP]");
    page.click("[name=authKind] [value='Bearer token']");
    let typed =
        [("topic", "pay"), ("maxRecords", "3"), ("target.url", &endpoint.url), ("target.auth", "wrong")];
    typed.iter().for_each(|(name, text)| page.type_into(&field(name), text));
    ["#preview", "#launch"].into_iter().for_each(|button| page.click(button));
    page.await_text(".failures", "401 Unauthorized");
    ["main summary", "[name=authKind] [value='Bearer token']"]
        .into_iter()
        .for_each(|control| page.click(control));
    page.type_into(&field("target.auth"), "right");
    page.click("#retry");
    page.await_text("#state", "Completed");
    wait("the list to go", || page.text(".failures").is_none());

    for path in ["replays/2", "replays/new?after=2", "replays"] {
        page.go_to(&format!("http://{}/ui/{path}", weir.address));
        page.narrow(360);
        page.await_text(".heading", "");
        assert_eq!(
            page.run("return document.documentElement.scrollWidth <= innerWidth", &[]),
            json!(true),
            "{path}"
        );
    }
    page.await_text(".history", "990 sent · 1 unevaluable");
    let complaints = page.complaints();
    assert!(complaints.len() == 1 && complaints[0].contains("400"), "{complaints:?}");
    page.go_to(&format!("http://{}/ui/replays/99", weir.address));
    page.await_text(".blank", "there is no such replay");
}

#[test]
fn a_person_drags_across_the_chart_audits_and_repairs() {
    let broker = Broker::start();
    let weir = weir(&format!("demo --history 40m --rate 5 {}", on(&broker)), "").started();
    wait("the history", || weir.windows("orders").iter().filter(|window| window.closed).count() >= 39);
    let (right, db) = (weir.windows("orders"), weir.database());
    let spoil = |index: usize| {
        db.sql(&format!(
            "UPDATE minute_statistics SET num_of_orders = 77777 WHERE weir_start = {}",
            right[index].start.as_millisecond()
        ));
    };
    // The first lies outside what is dragged across.
    [1, 25].into_iter().for_each(spoil);

    let page = Browser::open(&format!("http://{}/ui/", weir.address));
    page.await_text(".of-count header", " at ");
    page.drag(".of-count .plot", 50.0, 400.0);
    page.await_text("#reset-zoom", "Back to live");
    page.click("#audit");
    page.await_text("#audit-result h2", "The tables differ from the topic");
    page.await_text(".differences", &format!("num_of_orders 77,777 → {}", right[25].count));
    page.await_text("#repair", "Repair 1 row");
    page.click("#repair");
    page.await_text("#audit-result h2", "Repaired 1 row");
    wait("the window to show as corrected", || {
        page.attribute(".of-count path.corrected", "d").is_some_and(|path| path.matches('M').count() == 1)
    });
    page.click("#audit");
    page.await_text("#audit-result h2", "The tables match the topic");
    assert_eq!([1, 25].map(|index| weir.windows("orders")[index].count), [77_777, right[25].count]);
    assert_eq!(page.complaints(), [""; 0]);

    let status =
        |arguments: &[&str]| weir.client("replay", arguments).output().unwrap().status.code().unwrap();
    assert_eq!(["--audit", "--repair", "--audit"].map(|flag| status(&["start", flag, "orders"])), [4, 0, 0]);
}
