//! The parts that the replay pages are made of.

mod audit;
mod draft;
mod findings;
mod followed;
mod form;
mod preview;

pub use audit::{AuditButton, AuditCard, RepairButton};
pub use draft::Draft;
pub use findings::{DifferenceTable, FailureTable};
pub use followed::Followed;
pub use form::{CredentialFields, Fields};
pub use preview::PreviewCard;
use weir_shared::replay::{Replay, ReplayState};

pub fn address(number: u64) -> String {
    format!("ui/replays/{number}")
}

pub fn route(replay: &Replay) -> String {
    format!("{} → {}", replay.topic, replay.request.target)
}

/// `42%` while it runs, and otherwise a word.
pub fn state(replay: &Replay) -> String {
    let word = if replay.stopping { "stopping" } else { replay.status.word() };
    match replay.status {
        ReplayState::Running => format!("{}%", (replay.progress() * 100.0) as u8),
        _ => word[..1].to_uppercase() + &word[1..],
    }
}

/// What has gone wrong, or what it waits for.
pub fn note(replay: &Replay) -> Option<String> {
    replay.last_error.clone().or(replay.waiting_for.as_ref().map(|cause| format!("Waiting: {cause}")))
}
