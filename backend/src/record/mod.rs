//! What is in a record, and where it lies. Nothing here does I/O or reads a clock of its own accord.

mod decimal;
mod field;
mod filter;
mod position;
mod projection;
mod tally;
mod time;

pub use decimal::Decimal;
pub use field::{Field, LastTime, Unreadable};
pub use filter::{Filter, FilterError};
pub use position::{Offset, Partition};
pub use projection::{Fields, Outline, Projection, Slot};
pub use tally::{Aggregate, Tally};
pub use time::{Millis, Time};

/// A record, borrowed from wherever it was read.
#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    pub partition: Partition,
    pub offset: Offset,
    pub timestamp: Option<Time>,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
}

/// Neither part need be UTF-8, and a name may repeat.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header<'a> {
    pub name: &'a [u8],
    pub value: Option<&'a [u8]>,
}

/// Settings for a property test that tries the same cases on every run.
#[cfg(test)]
pub(crate) fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
