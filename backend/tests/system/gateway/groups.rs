//! Sharing a group: with Kafka's Java consumer, and among instances that come and go.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::json;
use weir_harness::{Broker, Consumer, wait};

use super::{numbers, reader, serve, write_numbers};

#[test]
fn members_of_a_group_get_each_record_once() {
    let broker = Broker::start();
    let weir = serve(&broker, "");
    broker.create_topic("t", 4);
    let instance = reader(&weir, "shared");
    instance.subscribe(&["t"]);
    wait("the whole topic", || instance.partitions() == 4);
    let mut java = broker.nodes[0].tool("consumer.ConsoleConsumer");
    java.args("--topic t --group shared --from-beginning --max-messages 50 --timeout-ms 120000".split(' '));
    let mut java = java.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    wait("half of the topic", || instance.partitions() == 2);
    assert_eq!(instance.records("timeout=1"), []);
    write_numbers(&weir, "t", 4, 0..100);
    let mut all = numbers(&instance.at_least(50));
    instance.commit();
    all.extend(
        BufReader::new(java.stdout.take().unwrap()).lines().map(|line| line.unwrap().parse::<i64>().unwrap()),
    );
    assert!(java.wait().unwrap().success());
    // It goes on from Java's commits.
    wait("the whole topic again", || instance.partitions() == 4);
    write_numbers(&weir, "t", 4, 100..200);
    all.extend(numbers(&instance.at_least(100)));
    all.sort_unstable();
    assert_eq!(all, Vec::from_iter(0..200));

    // Each rebalance meets records that have been read ahead, and none may be skipped or given twice.
    write_numbers(&weir, "t", 4, 200..3000);
    let join = || {
        let instance =
            Consumer::create(&weir, "changing", json!({ "format": "json", "auto.offset.reset": "earliest" }));
        instance.subscribe(&["t"]);
        instance
    };
    let (mut members, mut all) = (vec![join()], Vec::new());
    for joins in [true, true, false, true, false, false] {
        if joins {
            members.push(join())
        } else {
            members.remove(0).delete()
        };
        wait("the group to settle", || {
            members.iter().for_each(|member| all.extend(member.records("max_bytes=10&timeout=10")));
            let shares: Vec<_> = members.iter().map(Consumer::partitions).collect();
            shares.iter().sum::<usize>() == 4 && !shares.contains(&0)
        });
    }
    all.extend(members[0].at_least(3000 - all.len()));
    assert_eq!(numbers(&all), Vec::from_iter(0..3000));

    // A client that is too slow for a rebalance to wait for can still commit, but undoes no other member's work.
    let (slow, newcomer) = (reader(&weir, "slow"), reader(&weir, "slow"));
    assert_eq!(slow.subscribe(&["t"]).at_least(3000).len(), 3000);
    write_numbers(&weir, "t", 4, 3000..3004);
    newcomer.subscribe(&["t"]).at_least(1502);
    newcomer.commit();
    let last = |partition| json!({ "topic": "t", "partition": partition, "offset": 9 });
    slow.call("POST", "/offsets", json!({ "offsets": Vec::from_iter((0..4).map(last)) })).ok::<[(); 0]>();
    let mut committed = broker.committed("slow", "t");
    committed.sort_unstable();
    assert_eq!(committed, [10, 10, 751, 751]);

    // Under `latest`, partitions that are taken over from a member that never read are read from the subscription on.
    let [first, idle] = [(); 2].map(|()| Consumer::create(&weir, "latest", json!({ "format": "json" })));
    first.subscribe(&["t"]);
    idle.subscribe(&["t"]);
    wait("half of the topic", || first.partitions() == 2);
    write_numbers(&weir, "t", 4, 0..8);
    let mut all = first.at_least(4);
    idle.delete();
    all.extend(first.at_least(4));
    assert_eq!(numbers(&all), Vec::from_iter(0..8));
}
