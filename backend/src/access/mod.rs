//! Who may do what, and the record of what they have done. `http/guard` applies it to each request.

mod caller;
mod log;
mod secret;
mod session;
mod sight;
mod tokens;

pub use caller::{Caller, Topics};
pub use log::{Attempt, AuditLog, Verdict};
pub use secret::Secret;
pub use session::{SESSION_LASTS, Session, Sessions};
pub use sight::Sight;
pub use tokens::{AnonymousEntry, TokenEntry, Tokens};
