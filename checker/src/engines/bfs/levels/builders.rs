//! Incremental construction of successors, without symmetry and with symmetry by sorting.

use crate::engines::bfs::shared::SharedTables;
use crate::engines::bfs::symmetry::sorting::{OrbitBuffers, Signature, Sorter};
use crate::engines::bfs::tables::expand::SuccessorBuilder;
use crate::engines::bfs::tables::groups::{Code, CodeChange, Groups};
use crate::engines::bfs::tables::key::{KeyField, append};
use crate::engines::bfs::tables::parts::ValueId;
use crate::engines::bfs::tables::successors::GroupEdge;

/// Makes each successor by patching its parent, as a candidate of at most `WORDS` words.
pub struct PatchingBuilder<'a, const WORDS: usize> {
    groups: &'a Groups,
    fields: &'a [KeyField],
    stride: usize,
    parent: [u64; WORDS],
    candidates: &'a mut Vec<u64>,
}

impl<'a, const WORDS: usize> PatchingBuilder<'a, WORDS> {
    #[inline(always)]
    pub fn new(shared: &'a SharedTables<'a>, parent: &[u64], candidates: &'a mut Vec<u64>) -> Self {
        Self {
            groups: &shared.groups,
            fields: &shared.layout.fields,
            stride: parent.len(),
            parent: std::array::from_fn(|word| parent.get(word).copied().unwrap_or(0)),
            candidates,
        }
    }

    #[inline(always)]
    fn patch(&self, candidate: &mut [u64; WORDS], change: CodeChange, hash_delta: u64) {
        candidate[0] = candidate[0].wrapping_add(hash_delta);
        self.fields[change.group as usize].flip(candidate, change.old ^ change.new);
    }
}

impl<const WORDS: usize> SuccessorBuilder for PatchingBuilder<'_, WORDS> {
    type Partial = [u64; WORDS];

    #[inline(always)]
    fn begin(&mut self, edge: &GroupEdge) -> Self::Partial {
        let mut candidate = self.parent;
        self.patch(&mut candidate, edge.own, edge.hash_delta);
        candidate
    }

    #[inline(always)]
    fn update(&mut self, candidate: &mut Self::Partial, change: CodeChange) {
        self.patch(candidate, change, self.groups.hash_delta(change));
    }

    #[inline(always)]
    fn end(&mut self, candidate: Self::Partial) -> Option<()> {
        append(self.candidates, &candidate, self.stride);
        Some(())
    }
}

/// The buffers of a [`SortingBuilder`], kept from one state to the next.
#[derive(Default)]
pub struct SortingBuffers {
    changes: Vec<CodeChange>,
    parent: Vec<ValueId>,
    successor: Vec<ValueId>,
    codes: Vec<Code>,
    scratch: OrbitBuffers,
}

/// Packs the representative that sorting finds for each successor.
pub struct SortingBuilder<'a> {
    shared: &'a SharedTables<'a>,
    sorter: &'a Sorter,
    signature: Signature,
    buffers: &'a mut SortingBuffers,
    candidates: &'a mut Vec<u64>,
}

impl<'a> SortingBuilder<'a> {
    /// `None` if it needs a missing table entry.
    #[inline(always)]
    pub fn new(
        (shared, sorter): (&'a SharedTables<'a>, &'a Sorter),
        codes: &[Code],
        buffers: &'a mut SortingBuffers,
        candidates: &'a mut Vec<u64>,
    ) -> Option<Self> {
        sorter.split(&shared.groups, codes, &mut buffers.parent);
        buffers.codes.resize(codes.len(), 0);
        Some(Self {
            shared,
            sorter,
            signature: sorter.signature(codes).ok()?,
            buffers,
            candidates,
        })
    }
}

impl SuccessorBuilder for SortingBuilder<'_> {
    type Partial = ();

    #[inline(always)]
    fn begin(&mut self, edge: &GroupEdge) {
        self.buffers.changes.clear();
        self.update(&mut (), edge.own);
    }

    #[inline(always)]
    fn update(&mut self, (): &mut (), change: CodeChange) {
        if change.old != change.new {
            self.buffers.changes.push(change);
        }
    }

    #[inline(always)]
    fn end(&mut self, (): ()) -> Option<()> {
        let (SharedTables { tables, groups, .. }, buffers) = (self.shared, &mut *self.buffers);
        if buffers.changes.is_empty() {
            return Some(());
        }
        buffers.successor.clone_from(&buffers.parent);
        let mut signature = self.signature;
        for &change in &buffers.changes {
            (self.sorter)
                .update(groups, change, &mut buffers.successor, &mut signature)
                .ok()?;
        }
        let least = (self.sorter).canonical(
            (tables, groups),
            &buffers.successor,
            &signature,
            &mut buffers.scratch,
        );
        let codes = self.sorter.join(groups, least.ok()?, &mut buffers.codes)?;
        self.shared.push_candidate(codes, self.candidates);
        Some(())
    }
}
