//! Relation algebra over the events of one execution, on bit matrices.

use std::ops::{BitAnd, BitOr, Sub};

use crate::test::limits::MAX_EVENTS;

/// A set of events, a bit each.
pub(crate) type EventSet = u64;

pub(crate) fn members(mut set: EventSet) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let first = (set != 0).then(|| set.trailing_zeros() as usize)?;
        set &= set - 1;
        Some(first)
    })
}

/// Row `a` is the set of events that `a` is related to.
#[derive(Clone, Copy)]
pub(crate) struct Relation {
    rows: [EventSet; MAX_EVENTS],
    size: usize,
}

impl Relation {
    pub fn empty(size: usize) -> Self {
        Self {
            rows: [0; MAX_EVENTS],
            size,
        }
    }

    pub fn from_rows(size: usize, row: impl Fn(usize) -> EventSet) -> Self {
        let mut relation = Self::empty(size);
        for (event, slot) in relation.rows[..size].iter_mut().enumerate() {
            *slot = row(event);
        }
        relation
    }

    pub fn from_pairs(size: usize, related: impl Fn(usize, usize) -> bool) -> Self {
        Self::from_rows(size, |a| {
            (0..size).fold(0, |row, b| row | EventSet::from(related(a, b)) << b)
        })
    }

    pub fn successors(&self, event: usize) -> EventSet {
        self.rows[event]
    }

    pub fn predecessors(&self, event: usize) -> EventSet {
        (0..self.size).fold(0, |set, a| set | (self.rows[a] >> event & 1) << a)
    }

    pub fn contains(&self, a: usize, b: usize) -> bool {
        self.rows[a] >> b & 1 == 1
    }

    pub fn insert(&mut self, a: usize, b: usize) {
        self.rows[a] |= 1 << b;
    }

    /// Adds a pair to a transitive relation, and keeps it transitive.
    pub fn insert_transitively(&mut self, a: usize, b: usize) {
        let later = self.rows[b] | 1 << b;
        for earlier in members(self.predecessors(a) | 1 << a) {
            self.rows[earlier] |= later;
        }
    }

    pub fn pairs(&self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.size).flat_map(|a| members(self.rows[a]).map(move |b| (a, b)))
    }

    /// The composition `self ; next`.
    pub fn then(&self, next: &Self) -> Self {
        Self::from_rows(self.size, |a| {
            members(self.rows[a]).fold(0, |row, b| row | next.rows[b])
        })
    }

    /// The converse `self⁻¹`.
    pub fn inverse(&self) -> Self {
        let mut inverse = Self::empty(self.size);
        self.pairs().for_each(|(a, b)| inverse.insert(b, a));
        inverse
    }

    /// `self?` in the notation of `cat`.
    pub fn reflexive_closure(&self) -> Self {
        Self::from_rows(self.size, |a| self.rows[a] | 1 << a)
    }

    /// `self+` in the notation of `cat`, by Warshall's algorithm.
    pub fn transitive_closure(mut self) -> Self {
        for via in 0..self.size {
            let onward = self.rows[via];
            if onward != 0 {
                self.rows[..self.size]
                    .iter_mut()
                    .for_each(|row| *row |= (*row >> via & 1) * onward);
            }
        }
        self
    }

    /// The pairs that start in `from` and end in `to`: `[from] ; self ; [to]`.
    pub fn restricted(&self, from: EventSet, to: EventSet) -> Self {
        Self::from_rows(self.size, |a| (from >> a & 1) * (self.rows[a] & to))
    }

    pub fn is_irreflexive(&self) -> bool {
        (0..self.size).all(|a| !self.contains(a, a))
    }

    /// Peels off events with no successor until none is left, or none can go.
    pub fn is_acyclic(&self) -> bool {
        let mut left = EventSet::MAX;
        loop {
            let earlier = left;
            for a in (0..self.size).rev() {
                left &= !(EventSet::from(self.rows[a] & left == 0) << a);
            }
            if left.trailing_zeros() as usize >= self.size {
                return true;
            }
            if left == earlier {
                return false;
            }
        }
    }
}

impl BitOr for Relation {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        Self::from_rows(self.size, |a| self.rows[a] | other.rows[a])
    }
}

impl BitAnd for Relation {
    type Output = Self;
    fn bitand(self, other: Self) -> Self {
        Self::from_rows(self.size, |a| self.rows[a] & other.rows[a])
    }
}

impl Sub for Relation {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self::from_rows(self.size, |a| self.rows[a] & !other.rows[a])
    }
}
