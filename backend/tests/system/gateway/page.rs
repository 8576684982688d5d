//! The dashboard's Gateway page.

use serde_json::json;
use weir_harness::{Broker, Browser, Consumer, wait};

use super::{serve, write_numbers};

#[test]
fn the_page_shows_traffic_instances_and_failures_as_they_come() {
    let broker = Broker::start();
    let weir = serve(&broker, "");
    let browser = Browser::open(&format!("http://{}/", weir.address));
    browser.click("nav a[href='ui/gateway']");
    browser.await_text(".blank pre", &format!("curl http://{}/topics/", weir.address));

    write_numbers(&weir, "t", 1, 0..1200);
    broker.sender("t", &[]).text(0, "not json");
    weir.produce("%3Ci%3Ex", json!([{}]));
    let instance = Consumer::create(
        &weir,
        "%3Cb%3Eg",
        json!({ "name": "<i>n</i>", "format": "json", "auto.offset.reset": "earliest" }),
    );
    instance.subscribe(&["t"]).at_least(1200);
    browser.await_text("#traffic", "Written1,200Not written1Read1,200Consumer instances1");
    browser.await_text("#consumers tbody", "<b>g<i>n</i> jsonSubscribedt11,2001");
    browser.await_text("#write-failures", "`<i>x` is illegal");
    browser.await_text("#gateway-topics tbody", "t1,20001,200");
    wait("the chart", || browser.attribute(".rate-chart .line", "d").is_some_and(|path| !path.is_empty()));
    assert_eq!(instance.poll("").code(), (408, 40801));
    browser.await_text("#consumers", "the record at offset 1200 of t/0 cannot be decoded");
    assert_eq!(browser.text("main :is(b, i)"), None);

    browser.narrow(360);
    assert_eq!(browser.run("return document.documentElement.scrollWidth <= innerWidth", &[]), true);
    instance.delete();
    wait("the instance to go", || browser.text("#consumers").is_none());
    assert_eq!(browser.complaints(), [""; 0]);
}
