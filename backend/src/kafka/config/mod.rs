//! From the user's client properties, in Java's spelling or librdkafka's, to [`Settings`].
//!
//! Each part takes the properties that it understands out of what was given, so that none can be passed over in
//! silence. Values may be secrets: an error names the property, and repeats a value only if that is a path or a keyword.

mod file;
mod given;
mod jaas;
mod placeholders;
mod sasl;
mod stores;
#[cfg(test)]
mod tests;
mod tls;
mod tuning;

use std::path::Path;

use anyhow::{Result, bail};
use given::Given;
pub(super) use sasl::{Credentials, Sasl};
pub(super) use stores::name_of;
pub(super) use tls::Tls;

use super::Settings;
use crate::spelling::nearest;

/// In librdkafka's spelling.
type Properties = Vec<(String, String)>;

pub struct Configured {
    /// They have no brokers yet.
    pub settings: Settings,
    /// The file's `bootstrap.servers`, as written.
    pub brokers: Option<String>,
    /// Names each property that has no effect.
    pub warning: Option<String>,
}

/// How a client protects its connections, and who it says that it is.
#[derive(Clone, Default)]
pub(super) struct Security {
    pub tls: Option<Tls>,
    pub sasl: Option<Sasl>,
}

impl Security {
    pub fn protocol(&self) -> &'static str {
        protocol(self.tls.is_some(), self.sasl.is_some())
    }
}

/// The value of `security.protocol`.
pub(super) fn protocol(has_tls: bool, has_sasl: bool) -> &'static str {
    match (has_tls, has_sasl) {
        (false, false) => "PLAINTEXT",
        (true, false) => "SSL",
        (false, true) => "SASL_PLAINTEXT",
        (true, true) => "SASL_SSL",
    }
}

/// The arguments, from `-X`, win over the file.
pub fn configure(file: Option<&Path>, arguments: Properties) -> Result<Configured> {
    let mut given = Given::new(file, arguments)?;
    let brokers = given.take_from_file("bootstrap.servers")?.map(|brokers| brokers.value);
    let (has_tls, has_sasl) = take_protocol(&mut given)?;
    let mut properties = vec![("security.protocol".into(), protocol(has_tls, has_sasl).into())];
    let security = Security {
        sasl: has_sasl.then(|| sasl::take(&mut given, &mut properties)).transpose()?,
        tls: has_tls.then(|| tls::take(&mut given, &mut properties)).transpose()?,
    };
    let is_idle = |name: &str| {
        (!has_tls && name.starts_with("ssl."))
            || (!has_sasl && ["sasl.", "https."].iter().any(|part| name.starts_with(part)))
    };
    given.set_aside(&format!("security.protocol is {}", security.protocol()), is_idle);
    tuning::take(&mut given, &mut properties)?;
    Ok(Configured { settings: Settings::new(properties, security), brokers, warning: given.warning() })
}

fn take_protocol(given: &mut Given) -> Result<(bool, bool)> {
    let Some(chosen) = given.take("security.protocol")? else {
        // As in a file of Spring or Kafka Connect. To go on without it would be to connect in the clear.
        given.refuse(
            "Weir reads no prefix and no other spelling; write security.protocol, and the others likewise",
            |name| name.to_lowercase().replace(['_', '-'], ".").ends_with("security.protocol"),
        )?;
        given.refuse("did you mean security.protocol?", |name| {
            nearest(name, ["security.protocol"]).is_some()
        })?;
        return Ok((false, false));
    };
    let all = [(false, false), (true, false), (false, true), (true, true)];
    match all.into_iter().find(|&(tls, sasl)| chosen.is(protocol(tls, sasl))) {
        Some(found) => Ok(found),
        None if chosen.value.starts_with(['"', '\'']) => {
            bail!("{chosen}: here quotes are part of a value; take them out")
        }
        None => bail!("{chosen}: give PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL"),
    }
}
