//! The settings of each kind of client: Weir's defaults, then the user's properties, then what correctness rests on.

use std::fmt;

use rdkafka::ClientConfig;

use super::config::Security;
use super::{Load, Reset, Tuning};

type Properties = &'static [(&'static str, &'static str)];

#[derive(Clone, Copy)]
pub(super) enum Role {
    /// Asks about topics and their ends.
    Probe,
    /// Fetches records.
    Reader,
    /// Holds a place in a consumer group, and fetches nothing.
    Member,
    /// Writes in transactions.
    Writer,
    /// Writes other people's records, and reports on each.
    Producer,
    /// Is someone else's consumer: it joins their group, fetches and commits.
    Subscriber,
}

const COMMON: Properties = &[
    ("client.id", "weir"),
    ("reconnect.backoff.max.ms", "1000"), // Back within a second of the broker.
    // The least that a broker allows by default. A killed instance keeps its partitions this long.
    ("session.timeout.ms", "6000"),
    ("socket.nagle.disable", "true"),
    ("socket.keepalive.enable", "true"),
];

/// New partitions are noticed this soon, and so is a leader that the client has lost track of.
const REFRESH: (&str, &str) = ("topic.metadata.refresh.interval.ms", "5000");

/// A reader's `fetch.max.bytes`.
pub const FETCH_BYTES: usize = 2 << 20;
/// One fetch is under way at a time, and one that finds only partitions at their end holds up the next.
const SHORT_WAIT: (&str, &str) = ("fetch.wait.max.ms", "20");

/// What a broker takes in one request by default. A copy leaves any lower limit to its topic.
const RECORD_BYTES_MAX: usize = 100_000_000;

/// What Weir sets anew for each client, what idempotence or a shared group rules out, and librdkafka's other names for what
/// Weir fixes.
const RESERVED: [&str; 8] = [
    "retries",
    "max.in.flight",
    "group.instance.id",
    "bootstrap.servers",
    "group.id",
    "transactional.id",
    "request.required.acks",
    "auto.commit.enable",
];

impl Role {
    const ALL: [Self; 6] =
        [Self::Probe, Self::Reader, Self::Member, Self::Writer, Self::Producer, Self::Subscriber];

    fn defaults(self) -> Properties {
        match self {
            Self::Probe => &[],
            // Small fetches stay in the processor's cache, and a short back-off keeps the queue from running dry.
            Self::Reader => &[
                ("fetch.max.bytes", "2097152"),
                ("queued.min.messages", "30000"),
                ("queued.max.messages.kbytes", "32768"),
                ("fetch.queue.backoff.ms", "1"),
                REFRESH,
            ],
            Self::Member => &[("heartbeat.interval.ms", "1000"), REFRESH],
            Self::Writer => &[
                // A commit ends the linger. The client spins through the last millisecond of one that runs out.
                ("linger.ms", "500"),
                ("queue.buffering.max.messages", "30000"),
                ("retry.backoff.ms", "10"),
                ("queue.buffering.max.kbytes", "32768"),
                // A killed writer's open transaction hides later records from readers this long, at most.
                ("transaction.timeout.ms", "60000"),
            ],
            // Its topics are known to have existed, so one that is missing has been deleted.
            Self::Producer => {
                &[("retry.backoff.ms", "10"), ("topic.metadata.propagation.max.ms", "1000"), REFRESH]
            }
            Self::Subscriber => {
                &[("heartbeat.interval.ms", "1000"), ("fetch.queue.backoff.ms", "1"), REFRESH]
            }
        }
    }

    fn fixed(self) -> Properties {
        match self {
            // With `read_committed`, the end of a partition would stop short at an open transaction.
            Self::Probe => &[("isolation.level", "read_uncommitted"), ("allow.auto.create.topics", "false")],
            Self::Reader => &[
                ("isolation.level", "read_committed"),
                ("auto.offset.reset", "error"), // Expired input must be noticed, not skipped.
                ("enable.partition.eof", "true"), // The only way to learn of a marker at the end.
                ("enable.auto.commit", "false"),
                ("enable.auto.offset.store", "false"),
                ("allow.auto.create.topics", "false"),
            ],
            Self::Member => &[
                ("enable.auto.commit", "false"),
                // Eager, so that each rebalance names the whole assignment.
                ("group.protocol", "classic"),
                ("partition.assignment.strategy", "range"),
                ("allow.auto.create.topics", "false"),
            ],
            Self::Writer => &[
                ("enable.idempotence", "true"),
                ("acks", "all"),
                ("partitioner", "murmur2_random"), // Java's, and a job's checkpoints must stay in one partition.
                ("delivery.report.only.error", "true"), // A failed delivery fails the commit.
                ("allow.auto.create.topics", "false"),
            ],
            Self::Producer => {
                &[("enable.idempotence", "true"), ("acks", "all"), ("allow.auto.create.topics", "false")]
            }
            Self::Subscriber => &[
                ("isolation.level", "read_committed"),
                ("enable.partition.eof", "true"),
                // The client would commit what it has read ahead.
                ("enable.auto.commit", "false"),
                ("enable.auto.offset.store", "false"),
                ("group.protocol", "classic"),
                // Java's consumer offers the first by default.
                ("partition.assignment.strategy", "range,roundrobin"),
                ("allow.auto.create.topics", "false"),
            ],
        }
    }
}

/// Whether correctness rests on Weir's own value.
pub(super) fn is_fixed(name: &str) -> bool {
    // librdkafka takes a topic's properties with this prefix too.
    let bare = name.strip_prefix("topic.").unwrap_or(name);
    RESERVED.contains(&bare)
        || Role::ALL.iter().flat_map(|role| role.fixed()).any(|(fixed, _)| *fixed == bare)
}

/// Where the cluster is, and the user's own client properties.
#[derive(Clone, Default)]
pub struct Settings {
    pub(super) brokers: String,
    pub(super) security: Security,
    /// In librdkafka's spelling, with passwords and keys among them.
    properties: Vec<(String, String)>,
}

impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.properties.iter().map(|(name, _)| name).collect();
        f.debug_struct("Settings").field("brokers", &self.brokers).field("properties", &names).finish()
    }
}

impl Settings {
    pub(super) fn new(properties: Vec<(String, String)>, security: Security) -> Self {
        Self { brokers: String::new(), security, properties }
    }

    pub fn at(self, brokers: &str) -> Self {
        Self { brokers: brokers.into(), ..self }
    }

    pub fn has_tls(&self) -> bool {
        self.security.tls.is_some()
    }

    pub fn brokers(&self) -> &str {
        &self.brokers
    }

    pub(super) fn client(&self, role: Role) -> ClientConfig {
        self.client_with(role, &[])
    }

    /// A reader of a fixed range. With `queues`, its read-ahead is shared out among that many.
    pub(super) fn scanner(&self, queues: Option<usize>) -> ClientConfig {
        let Some(queues) = queues else { return self.client_with(Role::Reader, &[SHORT_WAIT]) };
        // These queues are mostly full, and each back-off ends with a look at them.
        let mut config = self.client_with(Role::Reader, &[SHORT_WAIT, ("fetch.queue.backoff.ms", "10")]);
        share_read_ahead(&mut config, |all| all / queues);
        // Each queue takes one more fetch than its share, and small records take several times their size in memory.
        if config.get("max.partition.fetch.bytes").is_none() {
            config.set("max.partition.fetch.bytes", (FETCH_BYTES / queues).min(1 << 20).to_string());
        }
        config
    }

    /// Like a scanner's, with fetches that are `widened` times as large.
    pub(super) fn backlog_reader(&self, queues: usize, widened: usize) -> ClientConfig {
        let [all, each] =
            [FETCH_BYTES, (FETCH_BYTES / queues).max(64 << 10)].map(|bytes| (bytes * widened).to_string());
        let sizes = [
            SHORT_WAIT,
            ("fetch.max.bytes", &all),
            ("max.partition.fetch.bytes", &each),
            ("statistics.interval.ms", "250"),
        ];
        let mut config = self.client_with(Role::Reader, &sizes);
        share_read_ahead(&mut config, |all| (all * widened / queues).min(2_000_000));
        config
    }

    /// A reader that wants one record from each of many partitions.
    pub(super) fn peeker(&self) -> ClientConfig {
        self.client_with(Role::Reader, &[("fetch.wait.max.ms", "5"), ("max.partition.fetch.bytes", "8192")])
    }

    pub(super) fn writer(&self, load: Load) -> ClientConfig {
        // Those who read a copy uncommitted see its pace.
        let mut config =
            self.client_with(Role::Writer, if let Load::Own = load { &[] } else { &[("linger.ms", "100")] });
        let Load::Copies { batch_bytes_max, record_bytes_max, zstd } = load else { return config };
        // A broker refuses a whole batch that is larger than the topic allows.
        let batch =
            number(&config, "batch.size").unwrap_or(1_000_000).min(batch_bytes_max.unwrap_or(usize::MAX));
        // A record that is larger than the buffer would never find room in it.
        let buffer = number(&config, "queue.buffering.max.kbytes")
            .unwrap_or(0)
            .max(record_bytes_max.unwrap_or(0).min(RECORD_BYTES_MAX) / 1024 + 1);
        config.set("batch.size", batch.to_string()).set("queue.buffering.max.kbytes", buffer.to_string());
        config.set("message.max.bytes", RECORD_BYTES_MAX.to_string());
        if zstd {
            config.set("compression.type", "zstd");
        }
        config
    }

    pub(super) fn producer(&self, tuning: &Tuning) -> ClientConfig {
        let mut config = self.client(Role::Producer);
        // The caller gathers the batches and bounds the buffer.
        config.set("linger.ms", "0");
        config
            .set("queue.buffering.max.messages", "0")
            .set("queue.buffering.max.kbytes", i32::MAX.to_string());
        config
            .set("batch.size", tuning.batch_bytes.to_string())
            .set("message.max.bytes", RECORD_BYTES_MAX.to_string());
        config.set("message.timeout.ms", tuning.deliver_within.as_millis().to_string());
        if let Some(compression) = tuning.compression {
            config.set("compression.type", compression.name());
        }
        config
    }

    /// It reads ahead by `buffer_bytes` of records: a queue of half that, and one more fetch.
    pub(super) fn subscriber(&self, reset: Reset, buffer_bytes: usize) -> ClientConfig {
        let (half, mut config) = (buffer_bytes / 2, self.client(Role::Subscriber));
        config.set("queued.max.messages.kbytes", (half / 1024).to_string());
        // A record takes some 300 bytes of memory beside its own.
        config.set("queued.min.messages", (half / 128).to_string());
        // The second is the producer's, but the client refuses to start with fetches that are smaller.
        config.set("fetch.max.bytes", half.to_string()).set("message.max.bytes", half.to_string());
        let out_of_range = match reset {
            Reset::Earliest | Reset::Back(_) => "earliest",
            Reset::Latest => "latest",
            Reset::Never => "error",
        };
        config.set("auto.offset.reset", out_of_range);
        config
    }

    fn client_with(&self, role: Role, more_defaults: &[(&str, &str)]) -> ClientConfig {
        let own = self.properties.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let defaults = COMMON.iter().chain(role.defaults()).chain(more_defaults).copied();
        let mut config = ClientConfig::new();
        for (name, value) in defaults.chain(own).chain(role.fixed().iter().copied()) {
            config.set(name, value);
        }
        // Weir's defaults give way to the user's limits, or the client would refuse to start.
        let answer = number(&config, "receive.message.max.bytes").map(|bytes| bytes.saturating_sub(512));
        let delivery =
            ["message.timeout.ms", "delivery.timeout.ms"].iter().filter_map(|name| number(&config, name));
        let linger = delivery.filter(|&millis| millis > 0).min().map(|millis| millis / 2);
        for (name, most) in [("fetch.max.bytes", answer), ("linger.ms", linger)] {
            if let Some((own, most)) = number(&config, name).zip(most) {
                config.set(name, own.min(most).to_string());
            }
        }
        // A client refuses to start if the first of these is less than the second.
        for (most, least) in
            [("fetch.max.bytes", "message.max.bytes"), ("reconnect.backoff.max.ms", "reconnect.backoff.ms")]
        {
            if let Some((own, floor)) = number(&config, most).zip(number(&config, least)) {
                config.set(most, own.max(floor).to_string());
            }
        }
        // Nor does one that would wait for a broker for longer than its transaction lasts.
        if let Some((socket, transaction)) =
            number(&config, "socket.timeout.ms").zip(number(&config, "transaction.timeout.ms"))
        {
            config.set("socket.timeout.ms", socket.min(transaction).to_string());
        }
        config.set("bootstrap.servers", &self.brokers);
        config
    }
}

/// The client's limits hold for each of its queues.
fn share_read_ahead(config: &mut ClientConfig, share: impl Fn(usize) -> usize) {
    for name in ["queued.min.messages", "queued.max.messages.kbytes"] {
        config.set(name, share(number(config, name).unwrap_or(0)).max(1).to_string());
    }
}

fn number(config: &ClientConfig, name: &str) -> Option<usize> {
    config.get(name)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(name: &str, value: &str) -> anyhow::Result<Settings> {
        Ok(crate::kafka::configure(None, vec![(name.into(), value.into())])?.settings)
    }

    #[test]
    fn a_user_may_tune_but_not_break() {
        let tuned = with("fetch.max.bytes", "9000000").unwrap();
        assert_eq!(tuned.client(Role::Reader).get("fetch.max.bytes"), Some("9000000"));
        let large = with("message.max.bytes", "5000000").unwrap();
        assert_eq!(large.client(Role::Reader).get("fetch.max.bytes"), Some("5000000"));
        let capped = with("receive.message.max.bytes", "10000000").unwrap();
        assert_eq!(capped.backlog_reader(16, 8).get("fetch.max.bytes"), Some("9999488"));
        assert_eq!(
            with("delivery.timeout.ms", "400").unwrap().writer(Load::Own).get("linger.ms"),
            Some("200")
        );
        for (name, value) in [
            ("isolation.level", "read_uncommitted"),
            ("topic.auto.offset.reset", "latest"),
            ("request.required.acks", "1"),
        ] {
            assert!(with(name, value).unwrap_err().to_string().contains("Weir sets this"), "{name}");
        }
    }

    #[test]
    fn a_mistyped_property_is_named_without_its_value() {
        let error = with("client.pasword", "hunter2").unwrap_err().to_string();
        assert!(error.contains("client.pasword") && !error.contains("hunter2"), "{error}");
    }
}
