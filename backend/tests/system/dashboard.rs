//! The dashboard, in real Chromium.

use serde_json::json;
use weir_harness::{Broker, Browser, until, wait};
use weir_shared::replay::Replay;

use crate::{TOPIC, on, weir};

const ARROW_LEFT: char = '\u{e012}';
const BACKSPACE: char = '\u{e003}';
const ENTER: char = '\u{e007}';
const ESCAPE: char = '\u{e00c}';

#[test]
fn a_person_watches_orders_loses_some_and_replays_them() {
    let broker = Broker::start();
    let mut weir = weir(&format!("demo --history 15m {}", on(&broker)), "").started();
    let page = Browser::open(&format!("http://{}/", weir.address));
    let bars = |look: &str| {
        page.attribute(&format!(".of-count path.{look}"), "d").map_or(0, |path| path.matches('M').count())
    };

    // The chart moves.
    page.await_text("#link", "Live");
    wait("closed and open minutes", || bars("closed") >= 14 && bars("open") >= 1);
    let open_bar = page.attribute(".of-count path.open", "d");
    wait("the open minute to grow", || page.attribute(".of-count path.open", "d") != open_bar);
    assert_eq!(bars("corrected"), 0);
    page.click("#send-late");
    wait("corrected minutes", || bars("corrected") >= 5 && bars("marks") == bars("corrected"));

    // A replay brings the missing count back to zero.
    page.click("#lose");
    page.await_text("#missing .number", "50");
    page.click("#start-replay");
    page.await_text(".replays .state", "Completed");
    let recovered = weir.get("/replays").ok::<Vec<Replay>>()[0].recorded_orders;
    assert!(recovered >= 50);
    wait("the row to say so", || {
        page.text(".replays li").unwrap().replace(',', "").contains(&format!(" {recovered} recovered"))
    });
    wait("nothing to be missing", || page.text("#missing .number").unwrap() == "0");

    // The controls.
    page.type_into("#generator input", &format!("1,200{ENTER}"));
    page.await_text("#generator .pill", "1,200 a second");
    page.click("#generator .toggle");
    page.await_text("#generator .pill", "Stopped");
    page.click("#processor .segments button");
    page.await_text("#processor .pill", "2 a second");
    wait("every order to be counted", || weir.pipeline("orders").records == weir.orders().placed);

    // By keyboard: a tooltip with the exact number, and a look-up at that minute.
    let windows = weir.windows("orders");
    let minute = &windows[windows.len() - 4];
    let newest = windows.last().unwrap().start.strftime("%R").to_string();
    page.await_text(".of-count header", &newest);
    page.type_into(".of-measure .plot", &format!("{ARROW_LEFT}{ARROW_LEFT}{ARROW_LEFT}{ENTER}"));
    page.await_text(".tooltip", &minute.start.strftime("%F %R").to_string());
    wait("the amount", || {
        page.text(".tooltip strong").unwrap().replace(',', "") == minute.measures["total_order_amt"]
    });
    let row = weir.rows("orders").into_iter().find(|row| row.start == minute.start).unwrap();
    page.type_into("#lookup-key", &row.key.as_slice()[0]);
    let amount = || page.text(".figures .amount").map(|text| text.replace(',', ""));
    wait("the customer's minute", || amount().as_ref() == Some(&row.measures["total_order_amt"]));

    let moment = || page.run("return document.querySelector('#lookup .wide input').value", &[]);
    assert_eq!(moment(), json!(minute.start.strftime("%FT%R").to_string()));
    page.type_into("#lookup .wide input", &BACKSPACE.to_string());
    page.await_text("#lookup header", "Back to latest");

    // Zooming, by mouse and back by keyboard.
    let all = bars("closed") + bars("corrected") + bars("open");
    page.drag(".of-count .plot", 300.0, 400.0);
    page.await_text("#reset-zoom", "Back to live");
    assert!((5..all).contains(&(bars("closed") + bars("corrected") + bars("open"))));
    page.type_into(".of-count .plot", &ESCAPE.to_string());
    wait("the zoom to end", || page.text("#reset-zoom").is_none());
    assert_eq!(page.run("return document.querySelectorAll('.ranking li').length", &[]), json!(10));

    // What a producer wrote stays text.
    broker.sender(TOPIC, &[]).text(0, r#"<img src=x onerror="console.error('ran')">"#);
    page.await_text(".rejects code", "<img src=x");

    let background = || page.run("return getComputedStyle(document.body).backgroundColor", &[]);
    let before = background();
    page.click("#theme");
    wait("the other theme", || background() != before);
    page.narrow(360);
    assert_eq!(page.run("return document.documentElement.scrollWidth <= innerWidth", &[]), json!(true));
    assert_eq!(page.complaints(), [""; 0]);

    // It says when it is stale, and comes back by itself.
    weir.kill();
    page.await_text(".banner", "Stale");
    assert!(page.attribute("#start-replay", "disabled").is_some());
    let _weir = weir.started();
    page.await_text("#link", "Live");
    let placed = until("the count", || page.text("#placed .number"));
    wait("orders to come again", || page.text("#placed .number").as_ref() != Some(&placed));
    let complaints = page.complaints();
    assert!(
        complaints
            .iter()
            .all(|complaint| complaint.contains("WebSocket") || complaint.contains("ERR_CONNECTION")),
        "{complaints:?}"
    );
}

#[test]
fn an_empty_server_says_what_to_do_and_an_outage_says_what_is_wrong() {
    let mut broker = Broker::start();
    let weir = weir(&format!("serve {}", on(&broker)), "").started();
    let page = Browser::open(&format!("http://{}/ui/", weir.address));
    page.await_text(".blank", "No pipelines yet");
    broker.nodes[0].stop();
    page.await_text(".banner", "does not answer");
    page.await_text("#link", "Degraded");
    assert_eq!(page.complaints(), [""; 0]);
}
