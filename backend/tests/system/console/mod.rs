//! The console: its API, and its pages in Chromium.

mod groups;
mod pages;
mod records;
mod topics;

use weir_harness::{Broker, Raw, Weir};

/// Everything that a URL or a page could take for something else.
const ODD_GROUP: &str = "a/b #1 100% + <i>%2F";
const ODD_GROUP_PATH: &str = "/api/groups/a%2Fb%20%231%20100%25%20%2B%20%3Ci%3E%252F";
/// 2019-09-10 00:00 UTC.
const START: i64 = crate::IN_2019 * 1000;

fn serve(broker: &Broker) -> Weir {
    crate::weir(&format!("serve {}", crate::on(broker)), "").started()
}

/// A record each second, to the partitions in turn.
fn numbered(numbers: std::ops::Range<i64>, partitions: i64) -> Vec<Raw> {
    let record = |number: i64| Raw {
        partition: (number % partitions) as i32,
        timestamp: START + 1000 * number,
        key: Some(format!("k{}", number % 10).into()),
        value: Some(
            format!(r#"{{"n":{number},"status":"{}"}}"#, if number % 7 == 0 { "Failed" } else { "paid" })
                .into(),
        ),
        ..Raw::default()
    };
    numbers.map(record).collect()
}

/// What has broken other consoles, in one partition.
fn awkward() -> Vec<Raw> {
    let bytes = |bytes: &[u8]| Some(bytes.to_vec());
    let headers =
        [("a", bytes(b"1")), ("a", bytes(b"\xff\0")), ("none", None), ("<b>h</b>", bytes(b"<img src=x>"))];
    let records = [
        (bytes(b"big"), bytes(br#"{"id":9007199254740993,"note":"<script>alert(1)</script>"}"#)),
        (None, None),
        (bytes(b""), bytes(b"")),
        (bytes(b"null"), bytes(b"null")),
        (bytes(b"\0\0\x03\xe5"), bytes(b"=1+1")),
        (bytes(b"deep"), Some(("[".repeat(10_000) + &"]".repeat(10_000)).into())),
        (bytes(b"huge"), Some(format!(r#"{{"text":"{}needle"}}"#, "é".repeat(5 << 20)).into())),
    ];
    let mut records: Vec<_> = records
        .into_iter()
        .zip(0..)
        .map(|((key, value), offset)| Raw { key, value, offset, timestamp: START + offset, ..Raw::default() })
        .collect();
    records[0].headers = headers.map(|(name, value)| (name.into(), value)).into();
    records
}

fn roomy_topic(broker: &Broker, name: &str) {
    broker.create_topic_with(name, 1, &[("retention.ms", "-1"), ("max.message.bytes", "20000000")]);
}

fn write_awkward(broker: &Broker, topic: &str) {
    roomy_topic(broker, topic);
    broker.sender(topic, &[("message.max.bytes", "20000000")]).raw(&awkward());
}
