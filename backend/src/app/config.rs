//! `weir.toml`.

use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;
use weir_shared::pipeline::Definition;

use crate::gateway;
use crate::record::Millis;

const HISTORY_MAX: Millis = Millis::DAY.times(7);

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File {
    /// Present, even if empty, to run the order scenario under `weir serve`.
    pub orders: Option<Orders>,
    #[serde(default, rename = "pipeline")]
    pub pipelines: Vec<Definition>,
    #[serde(default)]
    pub gateway: gateway::Config,
    #[serde(default, rename = "producer")]
    pub producers: Vec<gateway::produce::Entry>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Orders {
    pub rate: Option<u32>,
    pub history: Option<History>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct History(pub Millis);

impl std::str::FromStr for History {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let history = text.parse()?;
        if history > HISTORY_MAX {
            Err("at most 7d of history can be filled in".into())
        } else {
            Ok(Self(history))
        }
    }
}

impl TryFrom<String> for History {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl File {
    pub fn read(path: &Path) -> Result<Self> {
        let read = || anyhow::Ok(toml::from_str(&std::fs::read_to_string(path)?)?);
        read().with_context(|| format!("cannot read {}", path.display()))
    }
}
