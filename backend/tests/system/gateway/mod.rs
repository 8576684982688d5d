//! The REST Proxy calls.

mod clients;
mod consuming;
mod errors;
mod groups;
mod outages;
mod page;
mod producing;

use std::io::Write;
use std::net::TcpStream;
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use weir_harness::{Broker, Consumed, Consumer, Weir};
use weir_shared::gateway::GatewayStatus;

fn serve(broker: &Broker, config: &str) -> Weir {
    // Not the short session of other tests: a member that is thrown out of its group gets records twice.
    crate::weir(&format!("serve --brokers {} -X session.timeout.ms=30000", broker.address), config).started()
}

/// It reads JSON from the beginning, and commits only when it is told to.
fn reader<'a>(weir: &'a Weir, group: &str) -> Consumer<'a> {
    Consumer::create(
        weir,
        group,
        json!({ "format": "json", "auto.offset.reset": "earliest", "auto.commit.enable": false }),
    )
}

/// Each record's value is its number, and its partition that modulo `partitions`.
fn write_numbers(weir: &Weir, topic: &str, partitions: i64, numbers: std::ops::Range<i64>) {
    let records =
        numbers.map(|number| json!({ "value": number, "partition": number % partitions })).collect();
    assert_eq!(codes(&weir.produce(topic, records).offsets()).iter().flatten().next(), None);
}

fn numbers(records: &[Consumed]) -> Vec<i64> {
    let mut numbers: Vec<_> = records.iter().map(|record| record.value.as_i64().unwrap()).collect();
    numbers.sort_unstable();
    numbers
}

fn codes(offsets: &[Value]) -> Vec<Option<u64>> {
    offsets.iter().map(|entry| entry["error_code"].as_u64()).collect()
}

fn status(weir: &Weir) -> GatewayStatus {
    weir.get("/api/gateway").ok()
}

/// A records call whose reply is left to the caller.
fn begin_records_call(weir: &Weir, instance: &Consumer<'_>) -> TcpStream {
    let mut stream = TcpStream::connect(&weir.address).unwrap();
    write!(
        stream,
        "GET {}/records HTTP/1.1\r\nHost: localhost\r\nAccept: application/json\r\n\r\n",
        instance.path
    )
    .unwrap();
    stream
}

/// Runs it to its end, which must be a success.
fn output(command: &mut Command, input: &str) -> String {
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
