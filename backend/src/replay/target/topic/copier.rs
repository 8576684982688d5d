//! Makes the record that is sent out of the one that was read. The preview tries this too, and sends nothing.

use anyhow::Result;
use weir_shared::replay::{Target, Timestamps};

use super::Router;
use crate::kafka::{HeaderList, Kafka, Limits, Load, Message, Outgoing};
use crate::record::{Header, Time};
use crate::replay::plan::Plan;

/// What Kafka writes for a record without a timestamp.
const NO_TIMESTAMP: Time = Time(-1);

pub struct Copier {
    pub router: Router,
    /// One for each outlet.
    pub limits: Vec<Limits>,
    pub timestamps: Timestamps,
    /// The replay's id and the source topic, if they are to be named in headers.
    provenance: Option<[String; 2]>,
}

pub struct Copied<'a> {
    pub outgoing: Outgoing<'a>,
    pub outlet: usize,
    pub needs_compression: bool,
}

impl Copier {
    /// `None` if the target is no topic.
    pub fn new(kafka: &Kafka, id: &str, source: &str, target: &Target, plan: &Plan) -> Result<Option<Self>> {
        let (
            Some(router),
            Target::Topic { timestamps, provenance, .. } | Target::Redrive { timestamps, provenance, .. },
        ) = (Router::new(target, plan)?, target)
        else {
            return Ok(None);
        };
        let limits = plan
            .outlets
            .iter()
            .map(|outlet| Limits::of(kafka, &outlet.topic.name))
            .collect::<Result<_, _>>()?;
        Ok(Some(Self {
            router,
            limits,
            timestamps: *timestamps,
            provenance: provenance.then(|| [id.into(), source.into()]),
        }))
    }

    pub fn load(&self, zstd: bool) -> Load {
        let limits = || self.limits.iter().filter_map(|limits| limits.batch_bytes_max);
        Load::Copies { batch_bytes_max: limits().min(), record_bytes_max: limits().max(), zstd }
    }

    /// The error says why the record cannot be delivered.
    #[inline]
    pub fn copy<'a>(&'a self, message: &Message<'a>, now: Time) -> Result<Copied<'a>, String> {
        let ((outlet, partition), record) = (self.router.route(message)?, &message.record);
        let outgoing = Outgoing {
            topic: &self.router.outlets[outlet].topic.name,
            partition: Some(partition),
            timestamp: (self.timestamps == Timestamps::Keep)
                .then(|| record.timestamp.unwrap_or(NO_TIMESTAMP)),
            key: record.key,
            value: record.value,
            headers: self.headers(message)?,
        };
        Ok(Copied { needs_compression: self.limits[outlet].admit(&outgoing, now)?, outgoing, outlet })
    }

    #[inline]
    fn headers(&self, message: &Message<'_>) -> Result<HeaderList, String> {
        let original = message.headers()?;
        let mut headers = HeaderList::copy_of(original);
        if let Some(letters) = &self.router.letters {
            original
                .iter()
                .filter(|header| letters.is_own_header(header.name))
                .for_each(|header| headers.remove(header.name));
        }
        if let Some([id, topic]) = &self.provenance {
            let (partition, offset) =
                (&message.record.partition.to_string(), &message.record.offset.to_string());
            let added = [
                ("weir-replay", id),
                ("weir-source-topic", topic),
                ("weir-source-partition", partition),
                ("weir-source-offset", offset),
            ];
            added.iter().for_each(|(name, value)| {
                headers.push(Header { name: name.as_bytes(), value: Some(value.as_bytes()) })
            });
        }
        Ok(headers)
    }
}
