//! Symbolic states, and their subsumption.

use super::symbolic::SymbolicId;
use super::zone::{self, Rows};
use crate::model::monitors::knowledge::{Lanes, WITHOUT_SC};

/// A control state with a zone, and with the facts of the monitor of causality if there is one.
#[derive(Clone, Copy)]
pub struct SymbolicState<'a> {
    pub ids: &'a [SymbolicId],
    pub rows: &'a Rows,
    pub facts: &'a [Lanes],
}

impl SymbolicState<'_> {
    /// Whether its zone and its facts allow all that those of `narrow` do.
    #[inline]
    pub fn subsumes(self, narrow: Self) -> bool {
        let facts = self.facts.iter().zip(narrow.facts);
        facts.fold(0, |more, (wide, narrow)| more | narrow & !wide) == 0
            && zone::covers(self.rows, narrow.rows)
    }

    /// Whether both know the same times to have passed on these `clocks`, and `by_facts`, also have the same
    /// facts where `fence.sc` has no order.
    pub fn is_in_partition_of(self, other: Self, clocks: u64, by_facts: bool) -> bool {
        let mut facts = self.facts.iter().zip(other.facts);
        (!by_facts || facts.all(|(a, b)| (a ^ b) & WITHOUT_SC == 0))
            && zone::agree_on(clocks, self.rows, other.rows)
    }
}

/// The representative of the orbit of a successor.
pub struct Successor<'a> {
    pub state: SymbolicState<'a>,
    /// The hash of the control state.
    pub hash: u64,
    /// The number of the permutation that made the successor into this.
    pub permutation: usize,
    /// The times of its zone that are clocks and free to jump.
    pub clocks: u64,
    /// The zone of 0, of the times of any parts that hidden controllers share, before the move, and of those
    /// after it.
    pub relation: &'a Rows,
}

#[derive(Default)]
pub struct OwnedState {
    pub ids: Vec<SymbolicId>,
    pub rows: Vec<[u64; 2]>,
    pub facts: Vec<Lanes>,
}

impl OwnedState {
    pub fn copy_from(&mut self, state: SymbolicState<'_>) {
        state.ids.clone_into(&mut self.ids);
        state.rows.clone_into(&mut self.rows);
        state.facts.clone_into(&mut self.facts);
    }

    pub fn borrowed(&self) -> SymbolicState<'_> {
        SymbolicState {
            ids: &self.ids,
            rows: &self.rows,
            facts: &self.facts,
        }
    }
}

impl From<SymbolicState<'_>> for OwnedState {
    fn from(state: SymbolicState<'_>) -> Self {
        let mut owned = Self::default();
        owned.copy_from(state);
        owned
    }
}
