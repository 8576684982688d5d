//! Topics, their records, consumer groups and brokers, as the console shows them.

mod groups;
mod records;
mod topics;

pub use groups::*;
pub use records::*;
pub use topics::*;
