//! The properties that nothing has taken yet, and those that have been set aside.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::placeholders::Providers;
use super::{Properties, file};

/// Other names for one property, and the name that it has here.
const ALIASES: [(&str, &str); 13] = [
    ("metadata.broker.list", "bootstrap.servers"),
    ("sasl.mechanisms", "sasl.mechanism"),
    ("sasl.oauthbearer.client.credentials.client.id", "sasl.oauthbearer.client.id"),
    ("sasl.oauthbearer.client.credentials.client.secret", "sasl.oauthbearer.client.secret"),
    ("queue.buffering.max.ms", "linger.ms"),
    ("compression.codec", "compression.type"),
    ("fetch.message.max.bytes", "max.partition.fetch.bytes"),
    ("delivery.timeout.ms", "message.timeout.ms"),
    ("max.in.flight.requests.per.connection", "max.in.flight"),
    ("message.send.max.retries", "retries"),
    ("max.request.size", "message.max.bytes"),
    ("send.buffer.bytes", "socket.send.buffer.bytes"),
    ("receive.buffer.bytes", "socket.receive.buffer.bytes"),
];

pub const MEANINGLESS: &str = "no meaning for Weir";
const OVERRULED: &str = "overruled by another setting";

/// In the order in which they win.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Argument,
    File,
}

/// It is displayed as its place and its name, never with its value.
#[derive(Clone)]
pub struct Property {
    pub name: String,
    pub value: String,
    pub source: Source,
    /// `-X`, or a file and a line.
    place: String,
    /// The name as the user wrote it.
    written: String,
    is_expanded: bool,
}

impl fmt::Display for Property {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.place, self.written)
    }
}

impl Property {
    fn new(source: Source, place: String, written: String, value: String) -> Self {
        let alias = ALIASES.iter().find(|(other, _)| *other == written);
        let name = alias.map_or_else(|| written.clone(), |(_, name)| (*name).into());
        Self { name, value, source, place, written, is_expanded: false }
    }

    pub fn is(&self, word: &str) -> bool {
        self.value.eq_ignore_ascii_case(word)
    }

    /// An option in its value, which stands for the property `name`.
    pub fn option(&self, option: &str, name: &str, value: String) -> Self {
        Self { name: name.into(), value, written: format!("{} ({option})", self.written), ..self.clone() }
    }
}

pub struct Given {
    left: Vec<Property>,
    providers: Providers,
    /// Names, by the reason why they have no effect.
    aside: BTreeMap<String, Vec<String>>,
}

impl Given {
    pub fn new(path: Option<&Path>, arguments: Properties) -> Result<Self> {
        let mut left = Vec::new();
        if let Some(path) = path {
            left.extend(file::read(path)?.into_iter().map(|file::Line { number, name, value }| {
                // What is left of a line that was broken in two may be part of a password or a key.
                let name = match name.to_lowercase().replace(['_', '-'], ".") {
                    _ if looks_like_a_name(&name) => name,
                    // As Python's client or a container's variables spell it. It must not pass for noise.
                    other if other.ends_with("security.protocol") => name,
                    _ => format!("line {number}"),
                };
                Property::new(Source::File, format!("{}, line {number}:", path.display()), name, value)
            }));
        }
        left.extend(
            arguments
                .into_iter()
                .map(|(name, value)| Property::new(Source::Argument, "-X".into(), name, value)),
        );
        // Of a repeated property the last counts.
        left.reverse();
        let mut seen = BTreeSet::new();
        left.retain(|one| seen.insert(one.name.clone()));
        let declarations = left.extract_if(.., |one| Providers::is_declared_by(&one.name));
        let providers = Providers::new(declarations.map(|one| (one.name, one.value)));
        Ok(Self { left, providers, aside: BTreeMap::new() })
    }

    /// With its placeholders filled in. An empty one counts as absent.
    pub fn take(&mut self, name: &str) -> Result<Option<Property>> {
        self.take_any(&[name])
    }

    pub fn take_from_file(&mut self, name: &str) -> Result<Option<Property>> {
        let is_there = self.left.iter().any(|one| one.name == name && one.source == Source::File);
        if is_there { self.take(name) } else { Ok(None) }
    }

    /// Of several ways to say one thing: an argument, or else the first. The others are set aside.
    pub fn take_any(&mut self, names: &[&str]) -> Result<Option<Property>> {
        let mut all: Vec<_> = self.left.extract_if(.., |one| names.contains(&one.name.as_str())).collect();
        all.retain(|one| !one.value.is_empty());
        all.sort_by_key(|one| (one.source, names.iter().position(|name| *name == one.name)));
        let mut all = all.into_iter();
        let chosen = all.next();
        all.for_each(|other| self.note(OVERRULED, other));
        chosen.map(|chosen| self.expand(chosen)).transpose()
    }

    /// As it was written, even if it is empty.
    pub fn take_raw(&mut self, name: &str) -> Option<Property> {
        self.left.extract_if(.., |one| one.name == name).next()
    }

    /// All that is left, as it was written.
    pub fn take_rest(&mut self) -> Vec<Property> {
        std::mem::take(&mut self.left)
    }

    /// The rest of the first name that begins like this.
    pub fn first_after(&self, prefix: &str) -> Option<String> {
        self.left.iter().find_map(|one| one.name.strip_prefix(prefix)).map(String::from)
    }

    pub fn add(&mut self, property: Property) {
        self.left.push(property);
    }

    pub fn expand(&self, mut property: Property) -> Result<Property> {
        if !property.is_expanded {
            property.value = self.providers.expand(&property.value).with_context(|| property.to_string())?;
            property.is_expanded = true;
        }
        ensure!(!property.value.contains('\0'), "{property}: its value has a NUL in it");
        Ok(property)
    }

    /// Fails if such a property is left, and has a value.
    pub fn refuse(&self, reason: &str, is_such: impl Fn(&str) -> bool) -> Result<()> {
        match self.left.iter().rfind(|one| is_such(&one.name) && !one.value.is_empty()) {
            Some(property) => bail!("{property}: {reason}"),
            None => Ok(()),
        }
    }

    pub fn set_aside(&mut self, reason: &str, is_such: impl Fn(&str) -> bool) {
        let all: Vec<_> = self.left.extract_if(.., |one| is_such(&one.name)).collect();
        all.into_iter().for_each(|property| self.note(reason, property));
    }

    /// For one that was taken, and has no effect after all.
    pub fn note(&mut self, reason: &str, property: Property) {
        self.aside.entry(reason.into()).or_default().push(property.written);
    }

    pub fn warning(self) -> Option<String> {
        let groups = self.aside.into_iter().map(|(reason, mut names)| {
            names.sort();
            format!("{} ({reason})", names.join(", "))
        });
        let groups: Vec<_> = groups.collect();
        (!groups.is_empty()).then(|| format!("these client properties are not used: {}", groups.join("; ")))
    }
}

fn looks_like_a_name(name: &str) -> bool {
    let is_plain = name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "._-".contains(c))
        && name.len() <= 100;
    (is_plain && name.contains('.'))
        || ["acks", "retries", "debug", "partitioner", "log_level"].contains(&name)
}
