//! The README and the pages under `docs/` say nothing that does not work.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use weir_harness::{Broker, Database, Engine, free_port, self_signed};

use crate::{on, weir};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// Every line is run but those that install, build, or need a service manager, a container engine, or a tool of Java's, Kafka's or a database's.
/// A server is started, must become healthy, and is then stopped.
const PRELUDE: &str = r#"
for program in cargo rustup sudo docker keytool kafka-acls.sh sqlite3 pg_dump mariadb-dump; do eval "function $program { :; }"; done
curl() { command curl --silent --show-error --noproxy '*' --write-out '%{stderr}status %{http_code}\n' "$@"; echo; }
weir() {
    case $1 in
    serve | demo)
        local folder=$(mktemp -d -p .)
        WEIR_LISTEN=$FREE_PORT WEIR_DATA_DIR=$folder "$BINARY" "$@" --log-format json 2>"$folder/log" &
        local server=$!
        until grep -q 'Weir is running' "$folder/log"; do kill -0 $server || { cat "$folder/log" >&2; return 1; }; sleep 0.05; done
        kill $server && wait $server && ! grep -q 'does not answer' "$folder/log"
        ;;
    *) "$BINARY" "$@" ;;
    esac
}
"#;

fn pages() -> Vec<(PathBuf, String)> {
    let docs = fs::read_dir(format!("{ROOT}/docs")).unwrap().map(|entry| entry.unwrap().path());
    let mut paths: Vec<_> = docs.filter(|path| path.extension().is_some_and(|kind| kind == "md")).collect();
    paths.sort();
    paths.extend(["README.md", "CHANGELOG.md"].map(|name| Path::new(ROOT).join(name)));
    paths.into_iter().map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    page.split(&format!("```{language}\n")).skip(1).map(|rest| rest.split("```").next().unwrap()).collect()
}

#[test]
fn every_command_and_every_configuration_works() {
    let (broker, database) = (Broker::start(), Database::start(Engine::Postgres));
    for topic in ["payments", "payments-retry", "copy", "clicks"] {
        broker.create_topic(topic, 1);
    }
    let server = weir(&format!("demo --rate 0 --history 3m {}", on(&broker)), "").started();
    let payment = |status| json!({ "value": json!({ "status": status }).to_string() });
    server
        .post_json(
            "/api/topics/payments/records",
            &json!(["failed", "paid"].repeat(15).into_iter().map(payment).collect::<Value>()),
        )
        .ok::<Value>();
    server
        .post_json("/api/pipelines", &json!({ "name": "payments", "topic": "payments", "key": "status" }))
        .ok::<Value>();
    server.caught_up("payments");

    let mut run = 0;
    // The README previews what the replays' page then sends as replay 1. The gateway's has a test that checks each answer.
    let mut pages = pages();
    pages.sort_by_key(|(path, _)| ["README.md", "replays.md"].map(|first| !path.ends_with(first)));
    for (path, page) in pages.iter() {
        let (folder, (certificate, key)) = (tempfile::tempdir().unwrap(), self_signed());
        let properties = format!("bootstrap.servers={}\n", broker.address);
        for (name, text) in [
            ("cert.pem", &*certificate),
            ("key.pem", &key),
            ("client.properties", &properties),
            ("billing.token", "b"),
        ] {
            fs::write(folder.path().join(name), text).unwrap();
        }
        let commands =
            blocks(page, "sh").into_iter().filter(|_| !path.ends_with("gateway.md")).map(String::from);
        let configure = |toml| {
            format!(
                "cat > example.toml <<'END'\n{toml}END\nweir serve --brokers kafka-1:9092 --config example.toml\n"
            )
        };
        for script in commands.chain(blocks(page, "toml").into_iter().map(configure)) {
            let local = script
                .replace("kafka-1:9092", &broker.address)
                .replace("postgres://weir@db/weir", &database.url())
                .replace("localhost:8082", &server.address)
                .replace("127.0.0.1:8082", &server.address)
                .replace("0.0.0.0:8082", &free_port().to_string())
                .replace("--listen 8082", &format!("--listen {}", free_port()))
                .replace("--listen 8083", &format!("--listen {}", free_port()));
            let mut bash = Command::new("bash");
            bash.current_dir(&folder).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
            bash.envs([
                ("BINARY", env!("CARGO_BIN_EXE_weir")),
                ("WEIR_SERVER", &server.address),
                ("SUPPORT_TOKEN", "s"),
            ]);
            let whole = format!("{PRELUDE}{local}\nfor job in $(jobs -p); do wait $job; done");
            let output = bash
                .env("FREE_PORT", free_port().to_string())
                .args(["-e", "-o", "pipefail", "-c", &whole])
                .output()
                .unwrap();
            let said = String::from_utf8_lossy(&output.stderr);
            let are_fine = said
                .lines()
                .filter_map(|line| line.strip_prefix("status "))
                .all(|status| status.starts_with('2'));
            assert!(
                output.status.success() && are_fine,
                "{}:\n{script}\n{said}{}",
                path.display(),
                String::from_utf8_lossy(&output.stdout)
            );
            run += 1;
        }
    }
    assert!(run > 25);
    assert_eq!(broker.read("payments-retry").len(), 15);
}

#[test]
fn every_link_leads_somewhere_and_every_option_is_described() {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    for (path, page) in pages() {
        let links = page.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, part) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_part = || {
                fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && anchor(line) == part)
            };
            assert!(target.exists() && (part.is_empty() || has_part()), "{}: {link}", path.display());
        }
    }
    let help = Command::new(env!("CARGO_BIN_EXE_weir")).args(["demo", "--help"]).output().unwrap().stdout;
    let (help, described) =
        (String::from_utf8(help).unwrap(), include_str!("../../../docs/configuration.md"));
    let words = help.split(|c: char| !c.is_alphanumeric() && !"-_".contains(c));
    for name in words.filter(|word| word.starts_with("WEIR_") || word.starts_with("--") && *word != "--help")
    {
        assert!(described.contains(&format!("`{name}`")), "{name}");
    }
}
