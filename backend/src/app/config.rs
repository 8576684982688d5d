//! `weir.toml`.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use serde::Deserialize;
use weir_shared::pipeline::Definition;

use crate::access::{AnonymousEntry, TokenEntry};
use crate::gateway;
use crate::record::Millis;
use crate::spelling::with_suggestion;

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
    #[serde(default, rename = "token")]
    pub tokens: Vec<TokenEntry>,
    pub anonymous: Option<AnonymousEntry>,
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
        let text =
            std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
        Self::parse(&text).map_err(|cause| anyhow!("{}, {cause}", path.display()))
    }

    /// The parser's own report quotes the line, which may hold a secret.
    fn parse(text: &str) -> Result<Self, String> {
        toml::from_str(text).map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            let line = before.matches('\n').count() + 1;
            // Serde quotes a value of the wrong type, and `token = "…"` is an easy mistake.
            let is_bare_token = error.message().starts_with("invalid type")
                && text.lines().nth(line - 1).is_some_and(|line| {
                    line.trim_start_matches([' ', '[']).starts_with("token")
                        || error.message().contains("TokenEntry")
                });
            match is_bare_token {
                true => format!("line {line}: each token is a [[token]] with a name, a secret and a role"),
                false if error.message() == "invalid type: map, expected a sequence" => {
                    format!("line {line}: there may be several of these, so write [[ and ]] around the name")
                }
                false => format!("line {line}: {}", with_suggestion(error.message())),
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mistake_is_placed_and_no_secret_is_repeated() {
        for (text, said) in [
            (
                "[[pipeline]]\nname = 'p'\nwindwo = '1m'",
                "line 3: unknown field `windwo`; did you mean `window`?",
            ),
            ("[[tokens]]", "line 1: unknown field `tokens`; did you mean `token`?"),
            ("[gateway]\r\nMaxBody = 5000", "line 2: unknown field `MaxBody`; did you mean `max_body`?"),
            ("[[token]]\nsecret = hunter2", "line 2: "),
            ("[[token]]\nsecret = 'hunter2", "line 2: "),
            ("[[token]]\nsecret = ['hunter2']", "line 2: give a secret as"),
            (
                "[[token]]\npassword = 'hunter2'",
                "line 2: unknown field `password`, expected one of `name`, `secret`",
            ),
            ("token = 'hunter2'", "line 1: each token is a [[token]]"),
            ("[token]", "line 1: each token is a [[token]]"),
            ("[pipeline]", "line 1: there may be several of these, so write [[ and ]]"),
            ("token = ['hunter2']", "line 1: each token is a [[token]]"),
            ("[[token]]\nsecret = { env = 'WEIR_NO_SUCH' }", "line 2: the variable WEIR_NO_SUCH is not set"),
        ] {
            let error = File::parse(text).unwrap_err();
            assert!(error.starts_with(said) && !error.contains("hunter2"), "{error}");
        }
        let file = File::parse("\u{feff}[[token]]\r\nname = 'a'\r\nsecret = ' hunter2 '\r\nrole = 'Viewer'")
            .unwrap();
        assert!(file.tokens[0].secret.reveal() == "hunter2" && !format!("{file:?}").contains("hunter2"));
    }
}
