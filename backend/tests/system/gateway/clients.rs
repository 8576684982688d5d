//! Other people's programs, unchanged: curl, a Python client, and Kafka's own in Java.

use std::collections::BTreeMap;
use std::process::Command;

use serde_json::{Value, json};
use weir_harness::{BINARY, Broker, Consumer, JSON, peer};

use super::{output, reader, serve};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

#[test]
fn the_manuals_curl_lines_and_a_python_client_work() {
    let broker = Broker::start();
    let weir = serve(&broker, "");
    let manual = include_str!("../../../../docs/gateway.md").replace("localhost:8082", &weir.address);
    let script = manual.split("```sh\n").nth(1).unwrap().split("```").next().unwrap();
    let expected: Vec<_> = script.lines().filter_map(|line| line.strip_prefix("# ")).collect();
    let quiet = "curl() { command curl --silent --noproxy '*' \"$@\"; echo; }";
    let printed = output(Command::new("sh").args(["-ec", &format!("{quiet}\n{script}")]), "");
    assert_eq!(printed.lines().filter(|line| !line.is_empty()).collect::<Vec<_>>(), expected);

    let mut python = Command::new(format!("{ROOT}/target/python/bin/python"));
    python
        .arg(format!("{ROOT}/backend/tests/system/gateway/python/round_trip.py"))
        .env("NO_PROXY", "127.0.0.1");
    let read: Value =
        serde_json::from_str(&output(python.args([&format!("http://{}", weir.address), "py"]), "")).unwrap();
    let record = |key, value, offset| json!([{ "topic": "py", "key": key, "value": value, "partition": 0, "offset": offset }]);
    assert_eq!(read[0], record("aw==", "AP8=", 0));
    assert_eq!(read[1], record("Imsi", "IsOpIg==", 1));
    assert_eq!(broker.committed("python", "py"), [2]);
}

/// JSON as people write it, with every spelling that Jackson changes.
fn key(dice: &mut fastrand::Rng, depth: u32) -> String {
    let pieces = [
        "a",
        "Z",
        "7",
        " ",
        "é",
        "€",
        "😀",
        r"\u00e9",
        r"\ud83d\ude00",
        r"\/",
        "/",
        r"\\",
        r#"\""#,
        r"\n",
        r"\u001f",
        r"\u0008",
        "\u{7f}",
    ];
    let several = |dice: &mut fastrand::Rng, one: &dyn Fn(&mut fastrand::Rng) -> String| {
        (0..dice.usize(..4)).map(|_| one(dice)).collect::<Vec<_>>().join(" , ")
    };
    match dice.u32(..if depth < 2 { 9 } else { 7 }) {
        0..=2 => format!(
            "\"{}\"",
            (0..dice.usize(..12)).map(|_| pieces[dice.usize(..pieces.len())]).collect::<String>()
        ),
        3 => (dice.i128(..) >> dice.u32(..128)).to_string(),
        4 => format!("{}.{:03}", dice.i64(-20_000_000..20_000_000) >> dice.u32(..26), dice.u32(..1000)),
        // Further out, Java before 19 writes some numbers with a digit too many.
        5 => format!("{}e{}", dice.i32(-999..999), dice.i32(-9..9)),
        6 => ["true", "false", "-0", "-0.0", "1e999"][dice.usize(..5)].into(),
        7 => format!("[ {} ]", several(dice, &|dice| key(dice, depth + 1))),
        _ => format!(
            "{{ {} }}",
            several(dice, &|dice| format!("\"{}\" : {}", dice.char('a'..='c'), key(dice, depth + 1)))
        ),
    }
}

#[test]
fn javas_clients_agree_on_bytes_and_partitions() {
    let broker = Broker::start();
    let weir = serve(&broker, "");
    let mut dice = fastrand::Rng::with_seed(1);
    let keys: Vec<_> = (0..5000).map(|_| key(&mut dice, 0)).collect();
    ["java", "http"].iter().for_each(|topic| broker.create_topic(topic, 13));
    output(peer("Keys", &[]).args([&broker.address, "java"]), &keys.join("\n"));
    let records: Vec<_> =
        keys.iter().zip(0..).map(|(key, number)| format!(r#"{{"key":{key},"value":{number}}}"#)).collect();
    weir.send("POST", "/topics/http", JSON, &format!(r#"{{"records":[{}]}}"#, records.join(",")))
        .ok::<Value>();
    let [java, http] = ["java", "http"].map(|topic| {
        let by_number = broker
            .read(topic)
            .into_iter()
            .map(|record| (record.value.parse::<usize>().unwrap(), (record.partition, record.key)));
        BTreeMap::from_iter(by_number)
    });
    assert_eq!((java.len(), http.len()), (keys.len(), keys.len()));
    keys.iter().enumerate().for_each(|(number, key)| assert_eq!(http[&number], java[&number], "{key}"));

    broker.create_topic("both", 1);
    let with_headers = json!([{ "key": "k", "value": { "é": [1] }, "headers": { "h": "1" }, "timestamp": "2019-09-10T00:09:08Z" }]);
    weir.produce("both", with_headers).ok::<Value>();
    weir.send("POST", "/topics/both", BINARY, r#"{"records":[{"value":"dGV4dA","timestamp":5}]}"#)
        .ok::<Value>();
    let [for_formatter, for_reader] = match broker.nodes[0].is_kafka_3() {
        true => ["--property"; 2],
        false => ["--formatter-property", "--reader-property"],
    };
    let mut console = broker.nodes[0].tool("consumer.ConsoleConsumer");
    console.args(["--topic", "both", "--partition", "0", "--offset", "earliest", "--max-messages", "2"]);
    ["timestamp", "headers", "key"]
        .iter()
        .for_each(|part| _ = console.args([for_formatter, &format!("print.{part}=true")]));
    assert_eq!(
        output(&mut console, ""),
        "CreateTime:1568074148000\th:1\t\"k\"\t{\"é\":[1]}\nCreateTime:5\tNO_HEADERS\tnull\ttext\n"
    );

    let mut console = broker.nodes[0].tool("ConsoleProducer");
    console.args(["--topic", "both", for_reader, "parse.key=true", for_reader, "parse.headers=true"]);
    output(&mut console, "h:1,h:2\t7\t{ \"a\": 9007199254740993.10 }\n");
    let (as_json, as_binary) = (reader(&weir, "g"), Consumer::create(&weir, "g", Value::Null));
    for instance in [&as_json, &as_binary] {
        instance
            .tell("/assignments", json!({ "partitions": [{ "topic": "both", "partition": 0 }] }))
            .seek("both", 0, 2);
    }
    assert_eq!(
        as_json.poll("include=headers").text,
        r#"[{"topic":"both","key":7,"value":{"a":9007199254740993.10},"partition":0,"offset":2,"headers":[{"name":"h","value":"MQ=="},{"name":"h","value":"Mg=="}]}]"#
    );
    assert_eq!(as_binary.records("")[0].value, "eyAiYSI6IDkwMDcxOTkyNTQ3NDA5OTMuMTAgfQ==");
}
