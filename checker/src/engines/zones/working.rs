//! The working state: the one that is being expanded, which each move changes in place and then restores.

use super::symbolic::SymbolicId;
use super::zone::{CAPACITY, Var};
use crate::model::monitors::knowledge::Lanes;
use crate::model::system::PartId;

pub struct WorkingState {
    pub ids: Vec<SymbolicId>,
    /// By part, the variables of the working zone that its times stand for.
    pub times: Vec<VarList>,
    pub vars: VarStack,
    pub facts: Vec<Lanes>,
    /// The parts that the move has changed so far, each with its id before and after.
    pub changes: Vec<(PartId, SymbolicId, SymbolicId)>,
}

impl WorkingState {
    pub fn new(parts: usize, facts: usize) -> Self {
        Self {
            ids: vec![0; parts],
            times: vec![VarList::default(); parts],
            vars: VarStack::default(),
            facts: vec![0; facts],
            changes: Vec::new(),
        }
    }

    #[inline]
    pub fn set(&mut self, part: PartId, id: SymbolicId) {
        let old = std::mem::replace(&mut self.ids[part], id);
        if old != id {
            self.changes.push((part, old, id));
        }
    }

    /// Takes back all but the first `kept` changes.
    #[inline]
    pub fn undo(&mut self, kept: usize) {
        for &(part, old, _) in self.changes[kept..].iter().rev() {
            self.ids[part] = old;
        }
        self.changes.truncate(kept);
    }

    pub fn times_of(&self, part: PartId) -> &[Var] {
        self.vars.get(self.times[part])
    }
}

/// A list of variables, as its place in a [`VarStack`].
#[derive(Clone, Copy, Default)]
pub struct VarList {
    start: u32,
    len: u32,
}

impl VarList {
    /// The list of so many consecutive variables, which every stack has.
    pub fn consecutive(first: usize, count: usize) -> Self {
        Self {
            start: first as u32,
            len: count as u32,
        }
    }

    pub fn is_empty(self) -> bool {
        self.len == 0
    }
}

/// The lists of variables that a move makes, end to end, so that none is allocated or moved. At the bottom
/// is each variable in turn.
pub struct VarStack(Vec<Var>);

impl Default for VarStack {
    fn default() -> Self {
        Self((0..CAPACITY as Var).collect())
    }
}

impl VarStack {
    #[inline]
    pub fn get(&self, list: VarList) -> &[Var] {
        &self.0[list.start as usize..][..list.len as usize]
    }

    pub fn height(&self) -> usize {
        self.0.len()
    }

    /// Drops the lists above a [height](Self::height).
    pub fn truncate(&mut self, height: usize) {
        self.0.truncate(height);
    }

    /// The list of all that lies above a [height](Self::height).
    #[inline]
    pub fn above(&self, height: usize) -> VarList {
        VarList::consecutive(height, self.0.len() - height)
    }

    #[inline]
    pub fn push(&mut self, var: Var) {
        self.0.push(var);
    }

    /// Pushes a copy of a list.
    #[inline]
    pub fn push_all(&mut self, list: VarList) {
        for at in list.start..list.start + list.len {
            self.0.push(self.0[at as usize]);
        }
    }

    /// Pushes the members of `list` that have these `indices`.
    #[inline]
    pub fn push_chosen(&mut self, list: VarList, indices: &[Var]) {
        for &index in indices {
            self.0
                .push(self.0[list.start as usize + usize::from(index)]);
        }
    }
}
