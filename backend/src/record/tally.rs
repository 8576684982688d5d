//! A count and its measures, which can be merged in any order.

use smallvec::SmallVec;

use super::Decimal;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aggregate {
    Sum,
    Min,
    Max,
    /// Kept as a sum, and divided only to be shown.
    Avg,
}

impl Aggregate {
    /// Takes each of `values` into what its aggregate has kept.
    #[inline]
    pub fn merge(aggregates: &[Self], kept: &mut [Decimal], values: &[Decimal]) {
        for ((kept, &value), aggregate) in kept.iter_mut().zip(values).zip(aggregates) {
            *kept = match aggregate {
                Self::Sum | Self::Avg => kept.plus(value),
                Self::Min => kept.min(value),
                Self::Max => kept.max(value),
            };
        }
    }

    /// What a person sees for `count` records that came to `kept`.
    pub fn result(self, kept: Decimal, count: u64) -> Decimal {
        if self == Self::Avg { kept.mean(count) } else { kept }
    }
}

/// What some records come to: one value for each of a pipeline's aggregates, or none for no records.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub count: u64,
    pub values: SmallVec<[Decimal; 1]>,
}

impl Tally {
    pub fn merge(&mut self, other: &Self, aggregates: &[Aggregate]) {
        if self.count == 0 {
            return self.clone_from(other);
        }
        self.count += other.count;
        Aggregate::merge(aggregates, &mut self.values, &other.values);
    }

    /// Of no records, a sum is 0 and the other measures are nothing.
    pub fn results(&self, aggregates: &[Aggregate]) -> impl Iterator<Item = Option<Decimal>> {
        aggregates.iter().enumerate().map(|(index, &aggregate)| match self.values.get(index) {
            Some(&kept) => Some(aggregate.result(kept, self.count)),
            None => (aggregate == Aggregate::Sum).then(Decimal::default),
        })
    }
}
