//! Other people's clusters: TLS, SASL, client files and ACLs. A broker takes seconds to start, so each test has many
//! cases, which run side by side on one broker.

mod acls;
mod connecting;
mod denials;
mod mistakes;
mod tokens;

use std::thread;

use serde_json::json;
use weir_harness::{Listener, Secured, Weir};

/// Every password and secret of the harness has this in it.
const IN_EVERY_SECRET: &str = "hunter2";

#[test]
fn every_way_of_connecting_works_and_every_mistake_is_named() {
    let secured = Secured::start(&[]);
    secured.broker.create_topic("t", 1);
    side_by_side([connecting::each_file_works, tokens::they_are_renewed], |case| case(&secured));
    // Afterwards, since so many clients that keep trying slow the broker down.
    mistakes::each_is_named(&secured);
}

#[test]
fn the_documented_acls_are_enough_and_a_missing_one_is_named() {
    let documented = acls::documented();
    let users: Vec<_> =
        acls::FEATURES.iter().map(|(feature, _)| acls::user(feature)).chain(denials::users()).collect();
    let secured = Secured::start(&users);
    acls::they_are_enough(&secured, &documented);
    denials::each_is_named(&secured, &documented);
}

fn side_by_side<T: Send>(cases: impl IntoIterator<Item = T>, run: impl Fn(T) + Sync) {
    thread::scope(|scope| cases.into_iter().for_each(|case| _ = scope.spawn(|| run(case))));
}

/// Not started yet. In the file, `PKI` stands for the folder of certificates.
fn with_file(secured: &Secured, command: &str, file: &str, config: &str) -> Weir {
    let weir = crate::weir(&format!("{command} --client-config client.properties"), config);
    let file = file.replace("PKI", &secured.pki.folder.path().display().to_string());
    std::fs::write(weir.folder.path().join("client.properties"), file).unwrap();
    weir
}

fn login(protocol: &str, mechanism: &str, user: &str, password: &str) -> String {
    format!(
        "security.protocol={protocol}\nsasl.mechanism={mechanism}\nsasl.username={user}\nsasl.password={password}\n"
    )
}

/// Not started yet.
fn as_user(secured: &Secured, user: &str, command: &str, config: &str) -> Weir {
    let command = format!("{command} --brokers {}", secured.address(Listener::Clear));
    with_file(secured, &command, &login("SASL_PLAINTEXT", "PLAIN", user, Secured::PASSWORD), config)
}

/// Writes a record to `t` and finds it again, which takes a client of each kind.
#[track_caller]
fn round_trip(weir: &Weir) {
    let value = format!("sent-{}", fastrand::u64(..));
    weir.post_json("/api/topics/t/records", &json!({ "value": value })).ok::<serde_json::Value>();
    assert_eq!(weir.read("t", &[("contains", &value)]).0.len(), 1);
}

#[track_caller]
fn assert_discreet(text: &str) {
    assert!(!text.contains(IN_EVERY_SECRET) && !text.contains("PRIVATE KEY"), "{text}");
}
