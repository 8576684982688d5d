//! Text that must reach no log and no reply, and where it comes from.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

/// In `weir.toml`: `"text"`, `{ env = "NAME" }` or `{ file = "PATH" }`.
#[derive(Clone, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Secret(String);

impl std::fmt::Debug for Secret {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("(secret)")
    }
}

impl Secret {
    /// Editors and `echo` put things around the text, which are no part of it.
    pub fn new(text: &str) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}').trim();
        ensure!(!text.is_empty(), "it is empty");
        ensure!(!text.contains(char::is_control), "it has more than one line, or a control character");
        Ok(Self(text.into()))
    }

    pub fn read(path: &Path) -> Result<Self> {
        let read = || Self::new(&std::fs::read_to_string(path)?);
        read().with_context(|| format!("cannot use {}", path.display()))
    }

    pub fn reveal(&self) -> &str {
        &self.0
    }

    fn find(value: &toml::Value) -> Result<Self> {
        let only = value.as_table().filter(|table| table.len() == 1).and_then(|table| table.iter().next());
        match (value.as_str(), only.map(|(place, name)| (place.as_str(), name.as_str()))) {
            (Some(text), _) => Self::new(text),
            (_, Some(("file", Some(path)))) => Self::read(path.as_ref()),
            (_, Some(("env", Some(name)))) => {
                let text =
                    std::env::var(name).ok().with_context(|| format!("the variable {name} is not set"))?;
                Self::new(&text).with_context(|| format!("the variable {name}"))
            }
            _ => bail!(r#"give a secret as "text", {{ env = "NAME" }} or {{ file = "PATH" }}"#),
        }
    }
}

impl TryFrom<toml::Value> for Secret {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        Self::find(&value).map_err(|error| format!("{error:#}"))
    }
}
