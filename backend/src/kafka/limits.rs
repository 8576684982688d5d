//! What a topic's settings do to the records that are written to it.
//!
//! A broker refuses a whole batch, and with it a transaction or other clients' records. So a record that it would
//! refuse is found out here.

use super::{Kafka, Outgoing, TopicSettings};
use crate::record::{Millis, Time};

/// Of Kafka's record batch, before its first record.
const BATCH_HEADER_BYTES: usize = 61;
/// The level at which librdkafka compresses by default.
const ZSTD_LEVEL: i32 = 3;

/// What the broker does not tell is taken to be no limit.
pub struct Limits {
    topic: String,
    pub batch_bytes_max: Option<usize>,
    is_compacted: bool,
    keeps_compression: bool,
    stamps_on_append: bool,
    retention: Option<Millis>,
    /// How far a timestamp may be behind the broker's clock, and how far ahead.
    skew_max: [Option<Millis>; 2],
}

impl Limits {
    pub fn of(kafka: &Kafka, topic: &str) -> super::Result<Self> {
        Ok(Self::new(topic, &kafka.topic_settings(topic)?))
    }

    fn new(topic: &str, settings: &TopicSettings) -> Self {
        let has = |name: &str, word: &str| settings.get(name).is_some_and(|value| value.contains(word));
        let millis = |name: &str| settings.get(name)?.parse().ok().filter(|&millis| millis >= 0).map(Millis);
        let stamps_on_append = has("message.timestamp.type", "LogAppendTime");
        // Before Kafka 3.6, one setting stood for both sides.
        let skew = |side| {
            [side, "difference"]
                .iter()
                .filter_map(|side| millis(&format!("message.timestamp.{side}.max.ms")))
                .min()
        };
        Self {
            topic: topic.into(),
            batch_bytes_max: settings.get("max.message.bytes").and_then(|bytes| bytes.parse().ok()),
            is_compacted: has("cleanup.policy", "compact"),
            keeps_compression: !has("compression.type", "uncompressed"),
            retention: millis("retention.ms").filter(|_| has("cleanup.policy", "delete")),
            skew_max: ["before", "after"].map(|side| skew(side).filter(|_| !stamps_on_append)),
            stamps_on_append,
        }
    }

    /// Returns whether the record fits only if it is compressed, or else why the topic will not take it.
    #[inline]
    pub fn admit(&self, record: &Outgoing<'_>, now: Time) -> Result<bool, String> {
        self.check_key_and_time(record, now)?;
        match self.check_size(record) {
            Err(_) if self.keeps_compression && Some(compressed_bytes(record)) <= self.batch_bytes_max => {
                Ok(true)
            }
            fits => fits.map(|()| false),
        }
    }

    /// The same for a producer that may not compress.
    #[inline]
    pub fn admit_as_it_is(&self, record: &Outgoing<'_>, now: Time) -> Result<(), String> {
        self.check_key_and_time(record, now).and_then(|()| self.check_size(record))
    }

    #[inline]
    fn check_key_and_time(&self, record: &Outgoing<'_>, now: Time) -> Result<(), String> {
        let topic = &self.topic;
        if self.is_compacted && record.key.is_none() {
            return Err(format!("it has no key, and {topic} is compacted"));
        }
        if let Some(time) = record.timestamp.filter(|time| time.0 >= 0) {
            let [before, after] = self.skew_max;
            if before.is_some_and(|most| now - time > most) || after.is_some_and(|most| time - now > most) {
                return Err(format!(
                    "its timestamp {time} is further from now than {topic} allows; renew the timestamps"
                ));
            }
        }
        Ok(())
    }

    #[inline]
    fn check_size(&self, record: &Outgoing<'_>) -> Result<(), String> {
        match self.batch_bytes_max.map(|most| (most, batch_bytes(record))) {
            Some((most, bytes)) if bytes > most => {
                Err(format!("it takes {bytes} bytes, and {} has max.message.bytes={most}", self.topic))
            }
            _ => Ok(()),
        }
    }

    /// For the preview. `age` is that of the oldest record that was seen.
    pub fn warnings(
        &self,
        source: &Self,
        keeps_timestamps: bool,
        age: Option<Millis>,
    ) -> impl Iterator<Item = String> + use<> {
        let topic = &self.topic;
        let ages = age
            .zip(self.retention)
            .filter(|(age, retention)| keeps_timestamps && !self.stamps_on_append && age > retention);
        let sizes = self.batch_bytes_max.zip(source.batch_bytes_max).filter(|(ours, theirs)| ours < theirs);
        let warnings = [
            (keeps_timestamps && self.stamps_on_append).then(|| format!("{topic} has message.timestamp.type=LogAppendTime, so the broker will replace every timestamp.")),
            ages.map(|(age, retention)| {
                format!(
                    "{topic} has retention.ms={} ({retention}), and some of these records are {age} old. They may be deleted within minutes, before anyone has read them. Renew the timestamps, or raise the retention.",
                    retention.0
                )
            }),
            sizes.map(|(ours, theirs)| format!("{topic} has max.message.bytes={ours}, less than the source's {theirs}. A record that is too large will be refused and listed.")),
            self.is_compacted.then(|| format!("{topic} is compacted: each replayed record becomes its key's newest value, and one without a key is refused.")),
        ];
        warnings.into_iter().flatten()
    }
}

/// Every run of bytes in the record. `None` is a null.
fn parts<'a>(record: &'a Outgoing<'_>) -> impl Iterator<Item = Option<&'a [u8]>> {
    let headers = record.headers.headers().iter().flat_map(|header| [Some(header.name), header.value]);
    [record.key, record.value].into_iter().chain(headers)
}

/// The size of a batch of this record alone, which is what the broker holds against its limit.
#[inline]
fn batch_bytes(record: &Outgoing<'_>) -> usize {
    // A length is doubled, for its sign, and written seven bits to a byte.
    let varint = |length: usize| (2 * length).max(1).ilog2() as usize / 7 + 1;
    let (count, bytes) = parts(record)
        .map(|part| part.map_or(0, <[u8]>::len))
        .fold((0, 0), |(count, sum), length| (count + 1, sum + varint(length) + length));
    // The attributes, and the timestamp and offset relative to the batch's.
    let body = 3 + bytes + varint(count / 2 - 1);
    BATCH_HEADER_BYTES + varint(body) + body
}

/// With room to spare, since the client's compressor may not give quite the same size.
#[cold]
fn compressed_bytes(record: &Outgoing<'_>) -> usize {
    let plain = parts(record).flatten().collect::<Vec<_>>().concat();
    let framing = batch_bytes(record) - plain.len();
    zstd::bulk::compress(&plain, ZSTD_LEVEL)
        .map_or(usize::MAX, |packed| framing + packed.len() + packed.len() / 50 + 64)
}
