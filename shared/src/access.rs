//! Who is asking, what they may do, and what they have done.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Rfc3339;

/// Each may do all that the ones before it may, except that `viewer` cannot produce or consume.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// The REST Proxy's routes, and no others.
    Gateway,
    /// Reads everything, and changes nothing.
    #[default]
    Viewer,
    /// Also writes records, consumes, runs pipelines and replays, and resets offsets.
    Operator,
    /// Also makes, alters and deletes topics, deletes groups and pipelines, and reads the audit log.
    Admin,
}

impl Role {
    pub const ALL: [Self; 4] = [Self::Gateway, Self::Viewer, Self::Operator, Self::Admin];

    pub fn word(self) -> &'static str {
        match self {
            Self::Gateway => "gateway",
            Self::Viewer => "viewer",
            Self::Operator => "operator",
            Self::Admin => "admin",
        }
    }

    /// Outside the REST Proxy's routes.
    pub fn includes(self, needed: Self) -> bool {
        self as u8 >= needed as u8
    }
}

impl std::str::FromStr for Role {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let found = Self::ALL.into_iter().find(|role| role.word().eq_ignore_ascii_case(text.trim()));
        found.ok_or("a role is viewer, operator, admin or gateway")
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Identity {
    /// The token's, or `anonymous`.
    pub name: String,
    pub role: Role,
    /// The patterns of the only topics that the caller may touch. `None` is all topics.
    pub topics: Option<Vec<String>>,
    pub standing: Standing,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Standing {
    /// The server has no tokens.
    #[default]
    Open,
    /// It has some, and none was given.
    Anonymous,
    Token,
    Session,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AuditLog {
    /// Newest first.
    pub entries: Vec<LogEntry>,
}

/// A change that someone has asked for. It is stored in this form.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LogEntry {
    pub number: u64,
    #[schemars(with = "Rfc3339")]
    pub at: Timestamp,
    /// A token's name, `anonymous`, or `unknown` for a wrong or missing token.
    pub who: String,
    /// The network address.
    pub from: String,
    /// In words, such as `Delete a topic`.
    pub action: String,
    /// The method, the path and the parameters.
    pub request: String,
    /// Of a change that was made, without credentials or records.
    pub body: Option<String>,
    pub outcome: Outcome,
    pub status: Option<u16>,
    /// Why it was refused or has failed.
    pub cause: Option<String>,
    /// The gateway's requests, and those that lacked permission, share one entry with their like for up to an hour.
    pub count: u64,
    #[schemars(with = "Rfc3339")]
    pub last_at: Timestamp,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    /// It is under way, or Weir never learned how it went.
    #[default]
    Started,
    Done,
    Refused,
    Failed,
}
