//! Which topics this installation writes to.

use anyhow::Result;

use super::Tx;
use crate::kafka::TopicId;

pub enum Claim {
    /// About to be created, or created just before a crash.
    Intended,
    Held(TopicId),
}

pub fn claim(tx: &Tx<'_>, topic: &str) -> Result<Option<Claim>> {
    let id = tx.maybe("SELECT topic_id FROM weir_topic WHERE name = ?", [topic], |row| row.get(0))?;
    Ok(id.map(|id: Option<TopicId>| id.map_or(Claim::Intended, Claim::Held)))
}

pub fn set_claim(tx: &Tx<'_>, topic: &str, claim: Option<Claim>) -> Result<()> {
    tx.execute("DELETE FROM weir_topic WHERE name = ?", [topic])?;
    let id = match claim {
        None => return Ok(()),
        Some(Claim::Intended) => None,
        Some(Claim::Held(id)) => Some(id),
    };
    tx.execute("INSERT INTO weir_topic VALUES (?, ?)", (topic, id)).map(drop)
}
