//! Who may do what, and how the server is reached.

mod audit_log;
mod connections;
mod guards;
mod pages;
mod routes;
mod topics;

use weir_harness::{Broker, Reply, Weir};

use crate::{on, weir};

/// Each token's secret is its name and this.
const SECRET: &str = "-hunter2-hunter2";

/// A token named after each role, and `billing`: an admin of some topics.
fn guarded(broker: &Broker, command_line: &str) -> Weir {
    let entry =
        |name, role| format!("[[token]]\nname = '{name}'\nrole = '{role}'\nsecret = '{name}{SECRET}'\n");
    let config = [
        entry("gateway", "gateway"),
        entry("billing", "admin") + "topics = ['billing.*']\n",
        "[[token]]\nname = 'viewer'\nrole = 'Viewer'\nsecret = { env = 'VIEWER' }\n".into(),
        "[[token]]\nname = 'operator'\nrole = 'operator'\nsecret = { file = 'operator' }\n".into(),
    ];
    let mut weir = weir(&format!("{command_line} --token-file admin {}", on(broker)), &config.concat());
    for name in ["admin", "operator"] {
        std::fs::write(weir.folder.path().join(name), format!("{name}{SECRET}\r\n")).unwrap();
    }
    weir.environment.push(("VIEWER", format!("viewer{SECRET}")));
    weir.token = Some(format!("admin{SECRET}"));
    weir
}

fn bearer(who: &str) -> String {
    format!("Bearer {who}{SECRET}")
}

/// `request` is a method and a path. An empty `who` sends no token.
fn ask(weir: &Weir, who: &str, request: &str, body: &str) -> Reply {
    let ((method, path), bearer) = (request.split_once(' ').unwrap(), bearer(who));
    let caller = if who.is_empty() { ("cookie", "other=1") } else { ("authorization", bearer.as_str()) };
    let types = [("content-type", "application/json"), ("accept", "application/json")];
    let reply = weir.try_request(method, path, &[caller, types[0], types[1]], body).unwrap();
    assert!(!reply.text.contains("hunter2"), "{request}: {}", reply.text);
    reply
}
