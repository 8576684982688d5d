//! `weir replay`, as a script uses it.

use std::process::{Output, Stdio};

use weir_harness::{Broker, Endpoint, Raw, until};
use weir_shared::replay::{Preview, Replay, ReplayState};

use super::{assert_same, payment, payments, serve};

/// The exit status, standard output and standard error.
fn said(output: Output) -> (i32, String, String) {
    (
        output.status.code().unwrap(),
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

#[test]
fn the_exit_status_says_how_a_replay_ended() {
    let broker = Broker::start();
    let source = payments(&broker, "pay", 2, 3000);
    ["copy", "odd"].into_iter().for_each(|topic| broker.create_topic(topic, 2));
    broker.sender("odd", &[]).raw(&[Raw { value: Some(b"\x1b[2Jgone".into()), ..payment(0, 2) }]);
    let endpoint = Endpoint::start(|call| {
        if call.header("authorization") == Some("Bearer right") { 200 } else { 401 }.into()
    });
    let mut weir = serve(&broker, &format!("--allow-target {}", endpoint.url));
    let run = |weir: &weir_harness::Weir, line: &str| {
        said(weir.client("replay", &line.split(' ').collect::<Vec<_>>()).output().unwrap())
    };

    let copy = "start --topic pay --to-topic copy --filter value.n<1500 --from 2019-09-10 --to -1h";
    until("a preview of it all", || {
        let (status, text, _) = run(&weir, &format!("{copy} --rate 100/s --preview"));
        (status == 0 && text.starts_with("1,500 records of pay") && text.contains("About 15 s")).then_some(())
    });
    assert_eq!(
        serde_json::from_str::<Preview>(&run(&weir, &format!("{copy} --preview --json")).1)
            .unwrap()
            .total_offsets,
        3000
    );
    assert!(run(&weir, "start --topic odd --count --preview").1.contains("\u{fffd}[2Jgone"));
    let (status, text, error) = run(&weir, &format!("{copy} --max-records 10"));
    assert!(
        (status, text.as_str()) == (0, "Replay 1 is completed: 10 sent\n")
            && error.starts_with("Replay 1: pay → copy"),
        "{text} {error}"
    );
    assert_eq!(run(&weir, &format!("{copy} --preview")).0, 2);
    let (status, text, error) = run(&weir, copy);
    assert!(status == 2 && text.is_empty() && error.contains("add --allow-duplicates"), "{error}");

    // It is steered from another shell, and watched through a restart of the server.
    let rest = [
        "start",
        "--topic=pay",
        "--to-topic=copy",
        "--filter=value.n < 1500",
        "--from=replay:1",
        "--rate=5",
        "--json",
    ];
    let watcher = weir.client("replay", &rest).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    until("the launch", || (run(&weir, "pause 2").0 == 0).then_some(()));
    weir.kill();
    assert_eq!(run(&weir, "list").0, 5);
    let weir = weir.started();
    assert!(run(&weir, "list").1.lines().nth(1).unwrap().trim_start().starts_with("2  paused"));
    assert_eq!([run(&weir, "rate #2 unlimited").0, run(&weir, "resume 2").0], [0, 0]);
    let (status, json, _) = said(watcher.wait_with_output().unwrap());
    assert_eq!((status, serde_json::from_str::<Replay>(&json).unwrap().processed_records), (0, 1490));
    assert_same(&broker.read_raw("copy"), source.iter().filter(|record| record.offset < 750));

    let detached = || {
        serde_json::from_str::<Replay>(
            &run(&weir, "start --topic pay --count --rate 1 --detach --json --idempotency-key nightly").1,
        )
        .unwrap()
    };
    assert_eq!([detached().number, detached().number], [3, 3]);
    assert_eq!([run(&weir, "cancel 3").0, run(&weir, "watch 3").0], [0, 3]);

    let (status, text, _) = run(
        &weir,
        &format!("start --topic pay --max-records 2 --partitions 1 --to-url {} --bearer wrong", endpoint.url),
    );
    assert!(
        status == 1
            && text.contains("0 sent · 2 refused")
            && text.contains("partition 1, offset 0, refused: 401"),
        "{text}"
    );
    assert_eq!(run(&weir, "retry 4 --bearer right").0, 0);
    let listed: Vec<Replay> = serde_json::from_str(&run(&weir, "list --json").1).unwrap();
    assert_eq!((listed.len(), listed[0].status), (4, ReplayState::Completed));
    assert_eq!(run(&weir, "start --topic pay --count --filter value.staus==1").0, 6);
    for wrong in [
        "watch 99",
        "start --topic pay",
        "start --topic pay --count --provenance",
        "start --topic pay --count --rate 1.5",
        "resume 1",
    ] {
        assert_eq!(run(&weir, wrong).0, 2, "{wrong}");
    }
}
