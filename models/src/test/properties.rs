//! Tests that are held to properties instead of a memory model, and the edits that find which of
//! their fences are needed.

use cohesim_protocols::ir::Origin;
use itertools::Itertools;

use super::condition::Variable;
use super::instruction::Instruction;
use super::litmus::{Test, Thread};

impl Test {
    /// Whether the test has marks, words, locks or warps. The axioms say nothing of those, so such
    /// a test must be run.
    #[doc(hidden)]
    pub fn has_properties(&self) -> bool {
        !self.locks.is_empty()
            || !self.words.is_empty()
            || self.threads.iter().any(|thread| thread.warp.is_some())
            || (self.instructions()).any(|it| matches!(it, Instruction::Mark(_)))
    }

    /// The variables whose final values matter: to the claim, the filter or a property.
    #[doc(hidden)]
    pub fn examined(&self) -> Vec<Variable> {
        let mut test = self.without_filter();
        let locations = self.words.keys().chain(self.locks.keys());
        test.shown.extend(locations.copied().map(Variable::Memory));
        test.observed()
    }

    /// The same test without the fences that were written at `origin`.
    #[doc(hidden)]
    pub fn without_fence_at(&self, origin: &Origin) -> Self {
        let mut test = self.clone();
        for thread in &mut test.threads {
            let kept = (0..thread.code.len()).map(|pc| thread.fence_origin(pc) != Some(origin));
            thread.retain(&kept.collect_vec());
        }
        test
    }
}

impl Thread {
    /// Where the instruction at `pc` was written, if it is a fence.
    pub(crate) fn fence_origin(&self, pc: usize) -> Option<&Origin> {
        let is_fence = matches!(self.code[pc], Instruction::Fence { .. });
        self.written_at(pc).filter(|_| is_fence)
    }
}
