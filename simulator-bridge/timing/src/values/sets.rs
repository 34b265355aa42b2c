//! Sharer sets as limited pointers: up to three members in one word, overflowing to a bit vector.

use cohesim_protocols::{UnitId, Word};
use smallvec::SmallVec;

use crate::storage::pool::RefCounted;

const HANDLE: Word = 1 << 63;
const MEMBER_BITS: usize = 21;
const IN_PLACE: usize = 3;

type Bits = SmallVec<[u64; 4]>;

pub(crate) struct Sets {
    pub(super) large: RefCounted<Bits>,
    words: usize,
}

pub(super) fn handle(set: Word) -> Option<u32> {
    (set & HANDLE != 0).then_some(set as u32)
}

/// The members of a set that has no handle.
fn in_place(mut set: Word) -> impl Iterator<Item = UnitId> {
    std::iter::from_fn(move || {
        let member = (set as UnitId & ((1 << MEMBER_BITS) - 1)).checked_sub(1)?;
        set >>= MEMBER_BITS;
        Some(member)
    })
}

fn pack(members: impl Iterator<Item = UnitId>) -> Word {
    members.fold(0, |set, unit| set << MEMBER_BITS | Sets::singleton(unit))
}

fn ones(bits: &[u64]) -> impl Iterator<Item = UnitId> {
    bits.iter().enumerate().flat_map(|(index, &word)| {
        let rests = std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
        let rests = rests.take_while(|&rest| rest != 0);
        rests.map(move |rest| index * 64 + rest.trailing_zeros() as usize)
    })
}

fn count(bits: &[u64]) -> usize {
    bits.iter().map(|word| word.count_ones() as usize).sum()
}

impl Sets {
    pub fn new(units: usize) -> Self {
        Self {
            large: RefCounted::default(),
            words: units.div_ceil(64),
        }
    }

    pub fn singleton(unit: UnitId) -> Word {
        unit as Word + 1
    }

    pub fn of(&mut self, members: impl Iterator<Item = UnitId>) -> Word {
        self.store(self.bits_of(members))
    }

    pub fn union(&mut self, a: Word, b: Word) -> Word {
        if (a | b) & HANDLE == 0 {
            let new = || in_place(b).filter(|&unit| !self.contains(a, unit));
            if in_place(a).count() + new().count() <= IN_PLACE {
                return pack(in_place(a).chain(new()));
            }
        }
        self.combine(a, b, |a, b| a | b)
    }

    pub fn without(&mut self, a: Word, b: Word) -> Word {
        match handle(a) {
            None => pack(in_place(a).filter(|&unit| !self.contains(b, unit))),
            Some(_) => self.combine(a, b, |a, b| a & !b),
        }
    }

    pub fn contains(&self, set: Word, unit: UnitId) -> bool {
        match handle(set) {
            Some(id) => self.large[id][unit / 64] >> (unit % 64) & 1 == 1,
            None => in_place(set).any(|member| member == unit),
        }
    }

    pub fn size(&self, set: Word) -> usize {
        match handle(set) {
            Some(id) => count(&self.large[id]),
            None => in_place(set).count(),
        }
    }

    pub fn for_each(&self, set: Word, visit: impl FnMut(UnitId)) {
        match handle(set) {
            Some(id) => ones(&self.large[id]).for_each(visit),
            None => in_place(set).for_each(visit),
        }
    }

    fn combine(&mut self, a: Word, b: Word, join: impl Fn(u64, u64) -> u64) -> Word {
        let [mut a, b] = [a, b].map(|set| match handle(set) {
            Some(id) => Bits::from_slice(&self.large[id]),
            None => self.bits_of(in_place(set)),
        });
        for (a, b) in a.iter_mut().zip(b) {
            *a = join(*a, b);
        }
        self.store(a)
    }

    fn bits_of(&self, members: impl Iterator<Item = UnitId>) -> Bits {
        let mut bits = Bits::from_elem(0, self.words);
        members.for_each(|unit| bits[unit / 64] |= 1 << (unit % 64));
        bits
    }

    fn store(&mut self, bits: Bits) -> Word {
        if count(&bits) <= IN_PLACE {
            return pack(ones(&bits));
        }
        let id = self.large.allocate();
        self.large[id] = bits;
        HANDLE | Word::from(id)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn sets_agree_with_the_standard_library_in_both_forms() {
        let units = [0, 1, 63, 64, 300, 999];
        let subset = |bits: usize| -> BTreeSet<UnitId> {
            let chosen = (0..units.len()).filter(|index| bits >> index & 1 == 1);
            chosen.map(|index| units[index]).collect()
        };
        let mut sets = Sets::new(1000);
        for pair in 0..1 << (2 * units.len()) {
            let (a, b) = (subset(pair), subset(pair >> units.len()));
            let [x, y] = [&a, &b].map(|set| sets.of(set.iter().copied()));
            for (word, expected) in [(sets.union(x, y), &a | &b), (sets.without(x, y), &a - &b)] {
                let mut members = BTreeSet::new();
                sets.for_each(word, |unit| assert!(members.insert(unit)));
                assert_eq!(members, expected);
                assert_eq!(sets.size(word), expected.len());
                assert_eq!(word == 0, expected.is_empty());
                for unit in units {
                    assert_eq!(sets.contains(word, unit), expected.contains(&unit));
                }
            }
            sets.large.sweep();
        }
        assert!(sets.large.peak() <= 4);
    }
}
