//! Progress that is committed in the same Kafka transaction as the records that it covers.

use std::time::{Duration, Instant};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Error, Kafka, Load, Mix, Outgoing, Range, Result, Scan, TopicSpec, Writer};

/// One compacted topic for every job. Group offsets would not do: they expire.
pub const CHECKPOINT_TOPIC: &str = "weir.checkpoints";

/// A killed installation's transaction can block the topic until it times out. Failing makes that wait visible.
const SILENT_WAIT_MAX: Duration = Duration::from_secs(3);

/// A writer that records how far it has come with each commit.
pub struct Checkpointed {
    pub writer: Writer,
    id: String,
}

impl Checkpointed {
    pub const TOPIC: TopicSpec<'static> = TopicSpec {
        name: CHECKPOINT_TOPIC,
        partition_count: 1,
        // The newest segment is never compacted, and every start reads it whole.
        config: &[("cleanup.policy", "compact"), ("segment.bytes", "4194304")],
    };

    /// Takes over from whoever had this id, and returns the last checkpoint that they committed.
    pub fn resume<T: DeserializeOwned>(
        kafka: &Kafka,
        id: &str,
        load: Load,
        stopping: impl Fn() -> bool,
    ) -> Result<(Self, Option<T>)> {
        // Someone else may have made the topic. A checkpoint that expired would look like a job that had sent nothing.
        let topic = kafka.topic(CHECKPOINT_TOPIC)?;
        let policy = kafka.settings_of(&topic)?.into_iter().find(|setting| setting.name == "cleanup.policy");
        let policy = policy.and_then(|policy| policy.value).unwrap_or_else(|| "unknown".into());
        if policy != "compact" {
            return Err(Error::Other(format!(
                "the topic {CHECKPOINT_TOPIC} needs cleanup.policy=compact, and its policy is {policy}"
            )));
        }
        // In this order: until the predecessor is fenced, its last transaction could still commit.
        let writer = Writer::open(kafka, id, load)?;
        let mut scan = Scan::open(kafka, id, Range::whole(kafka, &topic)?, Mix::AsFetched)?;
        let (mut last, started) = (None, Instant::now());
        scan.run(
            |scan| !stopping() && (!scan.is_blocked() || started.elapsed() < SILENT_WAIT_MAX),
            |message| {
                if message.record.key == Some(id.as_bytes()) {
                    last = message.record.value.map(<[u8]>::to_vec);
                }
            },
        )?;
        if !scan.is_done() {
            let cause = scan.waiting_for().map(|cause| format!("waiting for {cause}"));
            return Err(Error::Other(cause.unwrap_or_else(|| "stopped while reading checkpoints".into())));
        }
        let checkpoint = last.map(|json| serde_json::from_slice(&json)).transpose();
        let checkpoint = checkpoint
            .map_err(|error| Error::Other(format!("the checkpoint {id} is unreadable: {error}")))?;
        Ok((Self { writer, id: id.into() }, checkpoint))
    }

    pub fn commit(&mut self, checkpoint: &impl Serialize) -> Result<()> {
        let value = serde_json::to_vec(checkpoint).expect("checkpoints are plain data");
        let (key, value) = (Some(self.id.as_bytes()), Some(&value[..]));
        self.writer.send(Outgoing { topic: CHECKPOINT_TOPIC, key, value, ..Outgoing::default() })?;
        self.writer.commit()
    }
}
