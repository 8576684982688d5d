//! The rows that one window gains. A million of them must fit into one save, so they lie in plain lists.

use compact_str::CompactString;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use super::BYTES_MAX;
use crate::record::{Aggregate, Decimal, Tally};

/// From this many on, rows no longer stay in the processor's cache.
const MANY: usize = 1 << 15;

/// With its place in a table that is half full. It counts as having a measure even if it has none, so that a save has
/// about a million rows at most.
const ROW_BYTES: usize = 2 * size_of::<(KeyHash, u32)>() + size_of::<(CompactString, u64)>();

/// Of a key, by the hasher that a fold shares with its parsers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KeyHash(pub u32);

impl KeyHash {
    /// The table uses both ends of a word.
    fn spread(self) -> u64 {
        u64::from(self.0) << 32 | u64::from(self.0)
    }
}

/// A pipeline without a key has one row, under the empty key.
#[derive(Debug, Default)]
pub struct Rows {
    /// With each row's hash, so that growing visits no row.
    places: HashTable<(KeyHash, u32)>,
    counts: Vec<(CompactString, u64)>,
    /// For each row in turn, one for each measure.
    values: Vec<Decimal>,
}

impl Rows {
    /// Adds one record, and returns about how much more memory that takes.
    #[inline]
    pub fn add(&mut self, hash: KeyHash, key: &str, values: &[Decimal], aggregates: &[Aggregate]) -> usize {
        let is_same = |&(other, row): &(KeyHash, u32)| other == hash && self.counts[row as usize].0 == key;
        match self.places.entry(hash.spread(), is_same, |place| place.0.spread()) {
            Entry::Occupied(place) => {
                let row = place.get().1 as usize;
                self.counts[row].1 += 1;
                Aggregate::merge(aggregates, &mut self.values[row * values.len()..], values);
                0
            }
            Entry::Vacant(place) => {
                place.insert((hash, self.counts.len() as u32));
                let (key, _) = self.counts.push_mut((key.into(), 1));
                self.values.extend_from_slice(values);
                let apart = if key.is_heap_allocated() { key.len() } else { 0 };
                ROW_BYTES + size_of_val(values).max(size_of::<Decimal>()) + apart
            }
        }
    }

    /// Gives many rows room for all that deltas may come to, and returns whether it has. What is never used takes no memory,
    /// whereas growing would hold the rows twice for a moment.
    pub(super) fn make_room(&mut self, measures: usize) -> bool {
        let room = BYTES_MAX / (size_of::<(CompactString, u64)>() + measures * size_of::<Decimal>());
        let is_due = self.len() >= MANY && self.counts.capacity() < room;
        if is_due {
            self.counts.reserve(room);
            self.values.reserve(room * measures);
        }
        is_due
    }

    /// Has the processor fetch the rows that these keys are likely to have. Here the waits for memory overlap.
    #[inline]
    pub fn expect(&self, hashes: impl Iterator<Item = KeyHash>, measures: usize) {
        if self.len() >= MANY {
            let rows = hashes
                .filter_map(|hash| self.places.iter_hash(hash.spread()).next())
                .map(|place| place.1 as usize);
            let touch = |row: usize| {
                self.counts[row].1
                    ^ self.values.get(row * measures).map_or(0, |value| value.decimals().into())
            };
            std::hint::black_box(rows.fold(0, |all, row| all ^ touch(row)));
        }
    }

    /// Frees what only adding needs.
    pub(super) fn seal(&mut self) {
        self.places = HashTable::new();
    }

    pub fn len(&self) -> usize {
        self.counts.len()
    }

    pub fn records(&self) -> u64 {
        self.counts.iter().map(|(_, count)| count).sum()
    }

    pub fn total(&self, aggregates: &[Aggregate]) -> Tally {
        let mut rows = self.values.chunks(aggregates.len().max(1));
        let mut total = Tally { count: self.records(), values: rows.next().unwrap_or_default().into() };
        rows.for_each(|values| Aggregate::merge(aggregates, &mut total.values, values));
        total
    }

    pub fn iter(&self) -> impl Iterator<Item = (CompactString, Tally)> {
        (0..self.len()).map(self.row_at())
    }

    /// By key.
    pub fn sorted(&self) -> impl Iterator<Item = (CompactString, Tally)> {
        let key = |row: u32| self.counts[row as usize].0.as_bytes();
        let rows = 0..self.len() as u32;
        let shared = rows
            .clone()
            .map(key)
            .reduce(|shared, key| &shared[..shared.iter().zip(key).take_while(|(a, b)| a == b).count()]);
        // The first bytes in which keys differ decide nearly always, and spare a visit to each key wherever it lies.
        let first = |row| {
            let (mut bytes, own) = ([0; 8], &key(row)[shared.map_or(0, <[u8]>::len)..]);
            bytes.iter_mut().zip(own).for_each(|(to, from)| *to = *from);
            u64::from_be_bytes(bytes)
        };
        let mut order: Vec<_> = rows.map(|row| (first(row), row)).collect();
        order.sort_unstable_by_key(|&(first, _)| first);
        order
            .chunk_by_mut(|a, b| a.0 == b.0)
            .for_each(|alike| alike.sort_unstable_by_key(|&(_, row)| key(row)));
        order.into_iter().map(|(_, row)| row as usize).map(self.row_at())
    }

    fn row_at(&self) -> impl Fn(usize) -> (CompactString, Tally) {
        let measures = self.values.len() / self.len().max(1);
        move |row| {
            let (key, count) = self.counts[row].clone();
            (
                key,
                Tally {
                    count,
                    values: smallvec::SmallVec::from_slice(&self.values[row * measures..][..measures]),
                },
            )
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::record::seeded(300))]

        #[test]
        fn they_equal_a_sorted_map_however_hashes_collide(
            prefix in "(|customer-00)",
            records in prop::collection::vec(("(|aaaaaaaa|é)[ab\\x00]{0,3}", 0..999u32), 0..200),
            measures in 0..3usize,
        ) {
            let aggregates = &[Aggregate::Sum, Aggregate::Max][..measures];
            let (mut rows, mut expected, mut total) = (Rows::default(), BTreeMap::<_, Tally>::new(), Tally::default());
            for (key, cents) in records {
                let key = CompactString::from(format!("{prefix}{key}"));
                let one = Tally { count: 1, values: vec![Decimal::from_cents(cents); measures].into() };
                rows.add(KeyHash(key.len() as u32), &key, &one.values, aggregates);
                expected.entry(key).or_default().merge(&one, aggregates);
                total.merge(&one, aggregates);
            }
            prop_assert_eq!(Vec::from_iter(rows.sorted()), Vec::from_iter(expected));
            prop_assert_eq!(rows.total(aggregates), total);
        }
    }
}
