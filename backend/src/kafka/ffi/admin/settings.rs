//! The settings of a topic or a broker.

use std::ptr;
use std::time::Duration;

use rdkafka::bindings::{
    self as rd, rd_kafka_AlterConfigOpType_t as Change, rd_kafka_ConfigSource_t as Origin,
};
use rdkafka::client::{Client, ClientContext};
use weir_shared::console::{Setting, Source};

use super::{Desk, check, check_error, items, optional_text};
use crate::kafka::Result;
use crate::kafka::ffi::{Owned, c_string, text};

#[derive(Clone, Copy)]
pub enum Resource<'a> {
    Topic(&'a str),
    Broker(i32),
}

impl Resource<'_> {
    fn request(self) -> Result<Owned<rd::rd_kafka_ConfigResource_t>> {
        let (kind, name) = match self {
            Self::Topic(topic) => (rd::rd_kafka_ResourceType_t::RD_KAFKA_RESOURCE_TOPIC, c_string(topic)?),
            Self::Broker(id) => {
                (rd::rd_kafka_ResourceType_t::RD_KAFKA_RESOURCE_BROKER, c_string(&id.to_string())?)
            }
        };
        // SAFETY: the name is copied, and the object is ours to free.
        unsafe {
            Owned::new(
                rd::rd_kafka_ConfigResource_new(kind, name.as_ptr()),
                rd::rd_kafka_ConfigResource_destroy,
            )
        }
    }
}

/// The outer error is a failure to ask; the inner one is the broker's refusal.
pub fn describe<C: ClientContext>(
    client: &Client<C>,
    of: Resource<'_>,
    timeout: Duration,
) -> Result<Result<Vec<Setting>>> {
    let (desk, request, mut settings) = (Desk::new(client, timeout)?, of.request()?, Vec::new());
    // SAFETY: the request is copied when it is made. The entries belong to `event` and are not used after it.
    unsafe {
        let event = desk.ask(&request, rd::rd_kafka_DescribeConfigs)?;
        let source = |entry| match rd::rd_kafka_ConfigEntry_source(entry) {
            Origin::RD_KAFKA_CONFIG_SOURCE_DYNAMIC_TOPIC_CONFIG => Source::Topic,
            Origin::RD_KAFKA_CONFIG_SOURCE_DEFAULT_CONFIG | Origin::RD_KAFKA_CONFIG_SOURCE_UNKNOWN_CONFIG => {
                Source::Default
            }
            _ => Source::Broker,
        };
        let value = |entry| optional_text(rd::rd_kafka_ConfigEntry_value(entry));
        for &resource in items(|count| {
            rd::rd_kafka_DescribeConfigs_result_resources(
                rd::rd_kafka_event_DescribeConfigs_result(event.ptr()),
                count,
            )
        }) {
            if let Err(refusal) = check(
                rd::rd_kafka_ConfigResource_error(resource),
                rd::rd_kafka_ConfigResource_error_string(resource),
            ) {
                return Ok(Err(refusal));
            }
            for &entry in items(|count| rd::rd_kafka_ConfigResource_configs(resource, count)) {
                let name = text(rd::rd_kafka_ConfigEntry_name(entry));
                // The next in line may be the same setting in another unit, such as `log.retention.hours`.
                let next = items(|count| rd::rd_kafka_ConfigEntry_synonyms(entry, count))
                    .iter()
                    .find(|&&other| source(other) != Source::Topic);
                let inherited = next
                    .filter(|_| source(entry) == Source::Topic)
                    .and_then(|&next| Some((text(rd::rd_kafka_ConfigEntry_name(next)), value(next)?)));
                settings.push(Setting {
                    name,
                    value: value(entry),
                    source: source(entry),
                    sensitive: rd::rd_kafka_ConfigEntry_is_sensitive(entry) == 1,
                    inherited: inherited.map(|(name, value)| format!("{name}={value}")),
                });
            }
        }
    }
    settings.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(Ok(settings))
}

/// Changes these and no others. `None` takes the topic's own value away.
pub fn alter<C: ClientContext>(
    client: &Client<C>,
    topic: &str,
    changes: &[(&str, Option<&str>)],
    timeout: Duration,
) -> Result<()> {
    let (desk, request) = (Desk::new(client, timeout)?, Resource::Topic(topic).request()?);
    // SAFETY: names and values are copied by the calls. An error is ours to free, and the results are not used after
    // their event.
    unsafe {
        for (name, value) in changes {
            let (name, value) = (c_string(name)?, value.map(c_string).transpose()?);
            let (change, value) = match &value {
                Some(value) => (Change::RD_KAFKA_ALTER_CONFIG_OP_TYPE_SET, value.as_ptr()),
                None => (Change::RD_KAFKA_ALTER_CONFIG_OP_TYPE_DELETE, ptr::null()),
            };
            let error = rd::rd_kafka_ConfigResource_add_incremental_config(
                request.ptr(),
                name.as_ptr(),
                change,
                value,
            );
            Owned::new(error, rd::rd_kafka_error_destroy).map_or(Ok(()), |error| check_error(error.ptr()))?;
        }
        let event = desk.ask(&request, rd::rd_kafka_IncrementalAlterConfigs)?;
        let result = rd::rd_kafka_event_IncrementalAlterConfigs_result(event.ptr());
        let resources = items(|count| rd::rd_kafka_IncrementalAlterConfigs_result_resources(result, count));
        resources.iter().try_for_each(|&one| {
            check(rd::rd_kafka_ConfigResource_error(one), rd::rd_kafka_ConfigResource_error_string(one))
        })
    }
}
