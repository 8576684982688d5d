//! What an audit finds.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Rfc3339;
use crate::pipeline::OneOrMany;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AuditCounts {
    /// Closed windows that have been looked at, the unverifiable ones too.
    pub windows: u64,
    /// Windows whose records the topic may no longer hold. They are left alone.
    pub unverifiable_windows: u64,
    /// Rows of either table that differed from the topic.
    pub differences: u64,
    pub repaired: u64,
}

/// The starts of the windows that an audit covers, as they were fixed at launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Audited {
    #[schemars(with = "Rfc3339")]
    pub from: Timestamp,
    #[schemars(with = "Rfc3339")]
    pub to: Timestamp,
}

/// A row's values by column, as text.
pub type Cells = BTreeMap<String, String>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Finding {
    Changed { stored: Cells, expected: Cells },
    Missing { expected: Cells },
    Extra { stored: Cells },
    Unverifiable { reason: String },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Difference {
    /// Counts up from 1 within the job.
    pub number: u64,
    /// The window's.
    #[schemars(with = "Rfc3339")]
    pub start: Timestamp,
    /// `None` for the window's totals.
    pub key: Option<OneOrMany>,
    #[serde(flatten)]
    pub finding: Finding,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Differences {
    pub differences: Vec<Difference>,
}
