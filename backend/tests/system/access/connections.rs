//! HTTPS, and connections that would use the server up.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::time::Duration;

use weir_harness::{Broker, Viewer, self_signed, until, wait};

use super::{SECRET, bearer, guarded};

#[test]
fn it_serves_https_and_takes_up_a_renewed_certificate() {
    let broker = Broker::start();
    let mut weir = guarded(&broker, "serve --tls-cert cert.pem --tls-key key.pem");
    let folder = weir.folder.path().to_owned();
    let issue = |name: &str| {
        let (certificate, key) = self_signed();
        for (file, text) in [(name, &certificate), ("cert.pem", &certificate), ("key.pem", &key)] {
            fs::write(folder.join(file), text).unwrap();
        }
    };
    issue("first.pem");
    weir.spawn();
    let url = format!("https://{}", weir.address);
    let curl = |trusting: &str, path: &str, more: &[&str]| {
        let mut curl = Command::new("curl");
        curl.current_dir(&folder).args([
            "--silent",
            "--fail",
            "--include",
            "--noproxy",
            "*",
            "--cacert",
            trusting,
        ]);
        let output = curl
            .args(["--user", &format!("any:admin{SECRET}")])
            .args(more)
            .arg(format!("{url}{path}"))
            .output()
            .unwrap();
        output.status.success().then(|| String::from_utf8(output.stdout).unwrap())
    };
    until("health", || curl("first.pem", "/api/health", &[]));
    assert!(
        curl("first.pem", "/consumers/g", &["-X", "POST"])
            .unwrap()
            .contains(&format!(r#""base_uri":"{url}/"#))
    );
    assert!(
        curl("first.pem", "/ui/sign-in", &["-d", &format!("token=viewer{SECRET}")])
            .unwrap()
            .contains("; Secure")
    );
    assert_eq!(weir.get("/api/health").text.trim(), "This port takes https.");

    issue("second.pem");
    until("the new certificate", || curl("second.pem", "/api/health", &[]));
    assert_eq!(curl("first.pem", "/api/health", &[]), None);
    wait("the address to be printed", || weir.output().contains(&format!("{url}/ui/")));
}

#[test]
fn idle_and_slow_connections_leave_room_for_callers() {
    let broker = Broker::start();
    let weir = guarded(&broker, "serve --max-connections 32").started();
    let mut viewer = Viewer::connect(&weir, &[("authorization", &bearer("viewer"))]).unwrap();
    let open = |sent: &str| {
        let mut stream = TcpStream::connect(&weir.address).unwrap();
        stream.write_all(sent.as_bytes()).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        stream
    };
    let stalls = [
        "",
        "GET /api/topics HTTP/1.1\r\nhost: loc",
        "GET /api/ready HTTP/1.1\r\nhost: localhost\r\n\r\n",
        "POST /ui/sign-in HTTP/1.1\r\nhost: localhost\r\ncontent-length: 100\r\n\r\ntoken=",
    ];
    let mut held = Vec::new();
    for stall in stalls {
        held.extend((0..50).map(|_| open(stall)));
        assert_eq!(weir.get("/api/topics").status, 200);
    }
    let open_now = || {
        weir.get("/metrics")
            .text
            .lines()
            .find_map(|line| line.strip_prefix("weir_http_connections ")?.parse::<u32>().ok())
    };
    wait("the limit to hold", || open_now().unwrap() <= 32);
    weir.post_json("/api/topics", &serde_json::json!({ "name": "t" })).ok::<serde_json::Value>();
    weir.launch(serde_json::json!({ "topic": "t", "target": { "kind": "count" } }));
    viewer.until("its WebSocket to go on", |board| !board.replays.is_empty());

    drop(held);
    // Also with room to spare, one that never finishes its first request is closed.
    assert_eq!(open(stalls[1]).read(&mut [0]).map_err(|error| error.kind()), Ok(0));
    let mut long = open(&format!("GET / HTTP/1.1\r\nx: {}", "x".repeat(65_600)));
    assert!(
        long.read(&mut [0; 12])
            .map_or_else(|error| error.kind() == std::io::ErrorKind::ConnectionReset, |read| read > 0)
    );
}
