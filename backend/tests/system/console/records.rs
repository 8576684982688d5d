//! Reading, searching, exporting and writing records.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use serde_json::{Value, json};
use weir_harness::{Broker, Raw, Weir, wait};
use weir_shared::console::{Line, RecordView, Shown, Timeline, TimestampType, Written};

use super::{START, awkward, numbered, roomy_topic, serve, write_awkward};

fn places(records: &[RecordView]) -> Vec<(i32, i64)> {
    let mut places: Vec<_> = records.iter().map(|record| (record.partition, record.offset)).collect();
    places.sort_unstable();
    places
}

fn places_of<'a>(records: impl IntoIterator<Item = &'a Raw>) -> Vec<(i32, i64)> {
    records.into_iter().map(|raw| (raw.partition, raw.offset)).collect()
}

/// Every record of a read, by following its cursor.
fn walk(weir: &Weir, topic: &str, backwards: bool, parameters: &[(&str, &str)]) -> Vec<RecordView> {
    let (mut all, mut cursor) = (Vec::new(), Some(String::new()));
    while let Some(at) = cursor {
        let (page, end) =
            weir.read(topic, &[parameters, &[(if backwards { "before" } else { "after" }, &at)]].concat());
        assert_eq!(end.progress.matched, page.len() as u64);
        all.extend(page);
        cursor = if backwards { end.older } else { end.newer };
    }
    all
}

#[test]
fn every_way_of_reading_agrees_with_a_plain_consumer() {
    let broker = Broker::start_with("log.message.timestamp.after.max.ms=9223372036854775807\n");
    let weir = serve(&broker);
    // Out of order, with one from the future and long aborted runs, and ending in a commit marker.
    broker.create_topic("t", 3);
    let (mut records, mut dice) = (numbered(0..900, 3), fastrand::Rng::with_seed(1));
    records.iter_mut().filter(|_| dice.u8(..5) == 0).for_each(|raw| raw.timestamp -= 200_000);
    records[10].timestamp = 4_000_000_000_000;
    for (run, keeps) in records.chunks(150).zip([true, false, true, true, false, true]) {
        let transaction = broker.transaction("t");
        if keeps { transaction.raw(run).commit() } else { transaction.raw(run).abort() }
    }
    let all = broker.read_raw("t");
    let matching = |holds: &dyn Fn(&Raw) -> bool| places_of(all.iter().filter(|raw| holds(raw)));
    let is_failed = |raw: &Raw| String::from_utf8_lossy(raw.value.as_ref().unwrap()).contains("Failed");
    let in_span = |raw: &Raw| (START + 100_000..START + 500_000).contains(&raw.timestamp);
    let span = [("from", "2019-09-10 00:01:40"), ("to", "2019-09-10T00:08:20Z")];

    for (backwards, manner) in
        [(true, ("page", "newest")), (false, ("page", "oldest")), (false, ("filter", ""))]
    {
        assert_eq!(
            places(&walk(&weir, "t", backwards, &[manner, ("limit", "61")])),
            places_of(&all),
            "{manner:?}"
        );
        let narrow = [manner, ("limit", "7"), ("contains", "Failed"), span[0], span[1]];
        assert_eq!(
            places(&walk(&weir, "t", backwards, &narrow)),
            matching(&|raw| is_failed(raw) && in_span(raw)),
            "{manner:?}"
        );
    }
    let (found, end) = weir.read("t", &[("filter", "value.status == 'Failed'")]);
    assert_eq!((places(&found), end.progress.scanned, end.newer), (matching(&is_failed), 600, None));
    assert_eq!(weir.read("t", &[("contains", "failed")]).0, []);
    assert_eq!(
        places(&weir.read("t", &[("contains", "fAILED"), ("ignoreCase", "true")]).0),
        matching(&is_failed)
    );
    let (none, end) = weir.read("t", &[("filter", "value.absent == 1"), ("partitions", "1")]);
    assert_eq!(
        (none.len(), end.progress.unevaluable, end.progress.reason.unwrap()),
        (0, 200, "there is no field `absent`".into())
    );
    let (none, end) = weir.read("t", &[("format", "count")]);
    assert_eq!((none.len(), end.progress.matched), (0, 600));
    let timeline: Timeline = weir.get("/api/topics/t/timeline").ok();
    assert_eq!((timeline.counts.iter().sum::<u64>(), timeline.later, timeline.exact), (599, 1, true));

    // Jumping: past the last record, and to a group.
    let (none, end) = weir.read("t", &[("page", "oldest"), ("after", "2999-01-01")]);
    assert_eq!((none.len(), end.newer), (0, None));
    assert_eq!(weir.read("t", &[("page", "newest"), ("before", &end.older.unwrap())]).0.len(), 50);
    broker.commit("g", "t", &[5, 9999, 0]);
    assert_eq!(
        places(&weir.read("t", &[("after", "group:g")]).0),
        matching(&|raw| raw.offset >= [5, 9999, 0][raw.partition as usize])
    );

    // Nothing waits for an open transaction, and what it hides is told.
    let open = broker.transaction("t");
    open.raw(&numbered(0..2, 1));
    let (found, end) = weir.read("t", &[]);
    assert_eq!((found.len(), end.hidden), (600, 2));
    open.abort();

    for (path, status, mention) in [
        ("t/records?filter=value.a%20==&contains=x", 400, "filter: line 1, column"),
        ("t/records?partitions=3", 400, "no 3"),
        ("t/records?from=02/01/2027", 400, "from:"),
        ("t/records?contain=x", 400, "no such parameter"),
        ("t/records?page=newest&limit=1001", 400, "at most"),
        ("missing/records", 404, "no topic missing"),
    ] {
        let (got, detail) = weir.get(&format!("/api/topics/{path}")).problem();
        assert!(got == status && detail.contains(mention), "{path}: {got} {detail}");
    }
    a_compacted_topic_is_paged_and_counted(&broker, &weir);
    a_large_topic_has_an_estimated_timeline_and_a_sampled_tail(&broker, &weir);
}

fn a_compacted_topic_is_paged_and_counted(broker: &Broker, weir: &Weir) {
    let settings =
        [("cleanup.policy", "compact"), ("segment.ms", "100"), ("min.cleanable.dirty.ratio", "0.01")];
    broker.create_topic_with("compacted", 1, &settings);
    let (sender, mut records) = (broker.sender("compacted", &[]), numbered(0..5000, 1));
    records[..100]
        .iter_mut()
        .zip(0..)
        .for_each(|(raw, number)| raw.key = Some(format!("once{number}").into()));
    sender.raw(&records).raw(&numbered(9000..9001, 1));
    wait("the compaction", || broker.read_raw("compacted").len() < 200);
    let all = places_of(&broker.read_raw("compacted"));
    assert_eq!(places(&weir.read("compacted", &[("page", "newest")]).0), all[all.len() - 50..]);
    assert_eq!(weir.read("compacted", &[("format", "count")]).1.progress.matched, all.len() as u64);
}

fn a_large_topic_has_an_estimated_timeline_and_a_sampled_tail(broker: &Broker, weir: &Weir) {
    broker.create_topic("large", 2);
    let mut stream = TcpStream::connect(&weir.address).unwrap();
    write!(stream, "GET /api/topics/large/records?follow=true HTTP/1.0\r\nHost: localhost\r\n\r\n").unwrap();
    let mut lines =
        BufReader::new(stream).lines().filter_map(|line| serde_json::from_str::<Line>(&line.unwrap()).ok());
    assert!(matches!(lines.next(), Some(Line::Progress(_))));
    broker.sender("large", &[]).raw(&numbered(0..216_000, 2));
    let mut shown = 0;
    let left_out = lines.find_map(|line| match line {
        Line::Progress(progress) if progress.scanned == 216_000 => progress.left_out,
        line => {
            shown += u64::from(matches!(line, Line::Record(_)));
            None
        }
    });
    assert!(shown >= 200 && left_out == Some(216_000 - shown) && shown < 20_000, "{shown} {left_out:?}");
    assert_eq!(weir.reads_running(), 1);
    drop(lines);
    wait("the tail to end", || weir.reads_running() == 0);

    let timeline: Timeline = weir.get("/api/topics/large/timeline").ok();
    assert_eq!(
        (timeline.start.as_millisecond(), timeline.step_millis, timeline.counts, timeline.exact),
        (START, 3_600_000, vec![3600; 60], false)
    );
    let newest = weir.read("large", &[("page", "newest"), ("limit", "3")]).0;
    assert_eq!(
        Vec::from_iter(newest.iter().map(|record| (record.partition, record.offset))),
        [(1, 107_999), (0, 107_999), (1, 107_998)]
    );
    let (page, end) = weir
        .read("large", &[("page", "oldest"), ("from", "2019-09-10 01:00"), ("to", "2019-09-10 01:00:05")]);
    assert!(page.len() == 5 && end.newer.is_some() && end.progress.scanned < 10_000, "{end:?}");
}

#[test]
fn awkward_records_are_shown_exported_and_imported_as_they_are() {
    let broker = Broker::start();
    let weir = serve(&broker);
    write_awkward(&broker, "t");
    let shown = weir.read("t", &[]).0;
    let parts = |record: &RecordView| json!([record.key, record.value, record.key_size, record.value_size]);
    assert!(shown[0].value.as_ref().unwrap().to_string().contains("9007199254740993"));
    assert_eq!(
        Vec::from_iter(shown[1..4].iter().map(parts)),
        [json!([null, null, null, null]), json!(["", "", 0, 0]), json!(["null", "null", 4, 4])]
    );
    assert_eq!(shown[4].key, Some(Shown::Binary { base64: "AAAD5Q==".into() }));
    assert_eq!(
        json!(shown[0].headers[..3]),
        json!([{ "name": "a", "value": "1" }, { "name": "a", "value": { "base64": "/wA=" } }, { "name": "none", "value": null }])
    );
    let offsets =
        |parameters: &[_]| Vec::from_iter(weir.read("t", parameters).0.iter().map(|record| record.offset));
    assert_eq!(offsets(&[("filter", "value.id == 9007199254740993")]), [0]);
    assert_eq!(offsets(&[("filter", "value.id == 9007199254740992")]), [0; 0]);
    assert_eq!(
        [("contains", "éneedle"), ("contains", "<img"), ("keyHex", "00 00 03 E5"), ("key", "")]
            .map(|one| offsets(&[one])),
        [[6], [0], [4], [2]]
    );
    let cut = weir.read("t", &[("page", "newest"), ("cut", "100")]).0.remove(0);
    assert_eq!(
        (cut.truncated, cut.value.unwrap().to_string().len(), cut.value_size),
        (true, 99, awkward()[6].value.as_ref().map(Vec::len))
    );
    let csv = weir.get("/api/topics/t/records?format=csv&from=0=4&to=0=5").text;
    assert_eq!(
        csv,
        "\u{feff}partition,offset,timestamp,key,value,headers\r\n0,4,2019-09-10T00:00:00.004Z,base64:AAAD5Q==,'=1+1,\r\n"
    );

    for (topic, query) in [("copy", "?format=export"), ("from-a-search", "")] {
        roomy_topic(&broker, topic);
        let file = weir.get(&format!("/api/topics/t/records{query}")).text;
        let path = format!("/api/topics/{topic}/records");
        assert!(
            weir.try_request("POST", &path, &[], &format!("{file}{{\"key\":1}}"))
                .unwrap()
                .problem()
                .1
                .contains("missing field `value`")
        );
        assert_eq!(weir.try_request("POST", &path, &[], &file).unwrap().ok::<Written>().written, 7);
        assert!(broker.read_raw(topic) == awkward());
    }

    broker.create_topic_with("stamped", 8, &[("message.timestamp.type", "LogAppendTime")]);
    let headers = json!([{ "name": { "base64": "bmFtZf8=" }, "value": "" }]);
    let written: Written = weir
        .post_json("/api/topics/stamped/records", &json!({ "key": "k", "value": null, "headers": headers }))
        .ok();
    assert!(
        std::fs::read(broker.first_segment("stamped", written.partition)).unwrap().ends_with(b"name\xff\0")
    );
    let (found, end) =
        weir.read("stamped", &[("key", "k"), ("keyPartition", "true"), ("filter", "size(headers) == 1")]);
    assert_eq!(
        (json!(found[0].headers), &found[0].value, found[0].timestamp_type),
        (headers, &None, TimestampType::LogAppendTime)
    );
    assert_eq!(end.progress.offsets_total, 1);
    let refused = |topic: &str, record: Value| {
        weir.post_json(&format!("/api/topics/{topic}/records"), &record).problem().0
    };
    assert_eq!(refused("missing", json!({ "value": 1 })), 404);
    assert_eq!(refused("stamped", json!({ "value": 1, "partition": 8 })), 400);
    assert_eq!(refused("stamped", json!({ "value": "x".repeat(2_000_000) })), 422);
}
