//! Signing in and out in a browser, below a public path.

use weir_harness::{Broker, Browser, Viewer, wait};

use super::{SECRET, ask, guarded};

#[test]
fn a_person_signs_in_sees_what_the_role_allows_and_signs_out() {
    let broker = Broker::start();
    let mut weir = guarded(&broker, "demo --rate 0 --history 2m");
    let base = format!("http://{}/kafka/weir", weir.address);
    weir.arguments.extend(["--public-url".into(), format!("{base}/")]);
    let weir = weir.started();

    let browser = Browser::open(&format!("{base}/ui/topics?q=order"));
    let sign_in = |token: &str| {
        browser.await_text("h1", "Sign in");
        browser.type_into("#token", &format!("{token}\n"));
    };
    let address = || browser.run("return location.href", &[]);
    sign_in("wrong");
    browser.await_text(".banner", "no such token");
    browser.complaints();
    sign_in(&format!(" viewer{SECRET} "));
    browser.await_text("#topic-list", "order_queue");
    assert_eq!(address(), format!("{base}/ui/topics?q=order"));
    assert_eq!(browser.run("return document.cookie", &[]), "");
    browser.click("#topic-list tbody a");
    browser.await_text("#link", "Live");
    wait("the topic's page", || address() == format!("{base}/ui/topics/order_queue"));
    browser.click("nav a");
    browser.await_text("#start-replay", "");
    assert!(browser.attribute("#start-replay", "disabled").is_some());
    assert!(browser.attribute("#to-audit-log", "hidden").is_some());
    browser.await_text(".top", "View only");
    browser.click("#new-pipeline");
    browser.await_text(".locked", "takes the role operator, and yours is viewer");

    browser.click("#account summary");
    browser.click("#sign-out");
    sign_in(&format!("admin{SECRET}"));
    wait("the controls", || {
        browser.text("#start-replay").is_some() && browser.attribute("#start-replay", "disabled").is_none()
    });
    browser.click("#start-replay");
    wait("the replay", || weir.get("/replays").text.contains("replayGroupId"));
    ask(&weir, "admin", "POST /api/topics", r#"{"name":"<img src=x>"}"#);
    browser.click("#account summary");
    browser.click("#to-audit-log");
    for part in ["Replay the order topic", "Sign out", "no such token", "<img src=x>"] {
        browser.await_text("#audit-log", part);
    }
    browser.click("#account summary");
    browser.click("#account a[rel]");
    browser.await_text("#post_api_replays pre", &format!("curl -X POST '{base}/api/replays'"));

    assert_eq!(browser.complaints(), [""; 0]);

    // As from a proxy that takes the path off.
    let form = [("content-type", "application/x-www-form-urlencoded"), ("cookie", "")];
    let signed = weir
        .try_request(
            "POST",
            "/ui/sign-in",
            &form,
            &format!("token=operator{SECRET}&next=//elsewhere.example"),
        )
        .unwrap();
    assert_eq!(signed.headers["location"], "/kafka/weir/ui/");
    let (cookie, attributes) = signed.headers["set-cookie"].to_str().unwrap().split_once("; ").unwrap();
    assert_eq!(attributes, "Path=/kafka/weir; Max-Age=43200; HttpOnly; SameSite=Lax");
    let with_cookie = |method, path| weir.try_request(method, path, &[("cookie", cookie)], "").unwrap();
    let page = with_cookie("GET", "/ui/");
    assert!(page.text.contains(r#"<base href="/kafka/weir/">"#));
    assert!(page.headers["content-security-policy"].to_str().unwrap().starts_with("default-src 'none'"));
    assert_eq!(with_cookie("GET", "/topics").status, 401);
    assert_eq!(Viewer::connect(&weir, &[("cookie", cookie)]).unwrap().board.identity.name, "operator");
    assert_eq!(
        Viewer::connect(&weir, &[("cookie", cookie), ("origin", "https://elsewhere.example")]).err(),
        Some(403)
    );
    assert_eq!(with_cookie("POST", "/ui/sign-out").status, 303);
    assert_eq!(with_cookie("GET", "/api/topics").status, 401);
    let made =
        ask(&weir, "gateway", "POST /kafka/weir/consumers/g", r#"{"name":"i"}"#).ok::<serde_json::Value>();
    assert_eq!(made["base_uri"], format!("{base}/consumers/g/instances/i"));
}
