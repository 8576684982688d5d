//! The tokens that a server takes, and what it grants to callers without one.

use std::sync::Arc;

use anyhow::{Result, ensure};
use aws_lc_rs::digest::{Digest, SHA256, digest};
use serde::{Deserialize, Deserializer};
use subtle::ConstantTimeEq;
use weir_shared::access::Role;

use super::log::UNKNOWN;
use super::{Caller, Secret, Topics};

const ANONYMOUS: &str = "anonymous";
const NAME_CHARS_MAX: usize = 100;
/// Guesses are not slowed down, so a token must be too long to guess.
const SAFE_CHARS_MIN: usize = 16;

/// `[[token]]` in `weir.toml`.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TokenEntry {
    pub name: String,
    pub secret: Secret,
    #[serde(deserialize_with = "role")]
    pub role: Role,
    #[serde(default)]
    pub topics: Topics,
}

/// `[anonymous]` in `weir.toml`.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AnonymousEntry {
    #[serde(deserialize_with = "role")]
    pub role: Role,
    #[serde(default)]
    pub topics: Topics,
}

fn role<'de, D: Deserializer<'de>>(from: D) -> Result<Role, D::Error> {
    String::deserialize(from)?.parse().map_err(serde::de::Error::custom)
}

pub struct Token {
    pub caller: Arc<Caller>,
    /// Compared in place of the text, so that not even its length shows in the time taken.
    pub(super) digest: Digest,
    is_short: bool,
}

pub struct Tokens {
    pub(super) all: Vec<Token>,
    pub anonymous: Option<Arc<Caller>>,
}

impl Tokens {
    /// With neither a token nor a grant, whoever can reach the server is an admin.
    pub fn new(entries: Vec<TokenEntry>, anonymous: Option<AnonymousEntry>) -> Result<Self> {
        let open =
            entries.is_empty().then(|| AnonymousEntry { role: Role::Admin, topics: Topics::default() });
        let anonymous = anonymous
            .or(open)
            .map(|AnonymousEntry { role, topics }| Caller { name: ANONYMOUS.into(), role, topics }.into());
        let mut tokens = Self { all: Vec::new(), anonymous };
        for TokenEntry { name, secret, role, topics } in entries {
            let (name, secret) = (name.trim().to_owned(), secret.reveal());
            ensure!(
                (1..=NAME_CHARS_MAX).contains(&name.chars().count()) && !name.contains(char::is_control),
                "a token's name is one line of up to {NAME_CHARS_MAX} characters"
            );
            ensure!(![ANONYMOUS, UNKNOWN].contains(&name.as_str()), "no token may be named {name}");
            ensure!(secret.is_ascii(), "the token {name} must be ASCII, since it travels in a header");
            ensure!(tokens.all.iter().all(|other| other.caller.name != name), "two tokens are named {name}");
            if let Some(other) = tokens.find(secret) {
                anyhow::bail!("the tokens {} and {name} have the same secret", other.caller.name);
            }
            tokens.all.push(Token {
                caller: Caller { name, role, topics }.into(),
                digest: digest(&SHA256, secret.as_bytes()),
                is_short: secret.len() < SAFE_CHARS_MIN,
            });
        }
        Ok(tokens)
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn find(&self, secret: &str) -> Option<&Token> {
        let given = digest(&SHA256, secret.trim().as_bytes());
        self.all.iter().find(|token| token.digest.as_ref().ct_eq(given.as_ref()).into())
    }

    /// For a server that the network can reach.
    pub fn warn_of_short_ones(&self) {
        for Token { caller, .. } in self.all.iter().filter(|token| token.is_short) {
            tracing::warn!("the token {} is short enough to guess; make one with `weir token`", caller.name);
        }
    }
}
