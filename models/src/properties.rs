//! What a test with marks or lockstep warps adds: where its instructions came from, and the order in
//! which a warp's threads take their steps.

use itertools::Itertools;

use crate::{Instruction, Test, Thread, Variable};

/// Where an instruction was written.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Origin {
    /// The name of its test or file of macros, and its line: `gpu-stm:23`.
    pub source: String,
    /// Its place in the program's text, with rows counted across all threads and macros expanded.
    /// Of the threads of a warp, those that are at the [stop](Thread::stops_at) of least rank step.
    pub rank: usize,
}

impl Test {
    /// Whether it has marks, words, locks or warps. The axioms say nothing of those, so it must be run.
    #[doc(hidden)]
    pub fn has_properties(&self) -> bool {
        let is_mark = |instruction: &Instruction| matches!(instruction, Instruction::Mark(_));
        !self.locks.is_empty()
            || !self.words.is_empty()
            || (self.threads.iter()).any(|it| it.warp.is_some() || it.code.iter().any(is_mark))
    }

    /// The variables whose final values matter: to the claim, the filter or a property.
    #[doc(hidden)]
    pub fn examined(&self) -> Vec<Variable> {
        let mut test = self.without_filter();
        let locations = self.words.keys().chain(self.locks.keys());
        test.shown.extend(locations.copied().map(Variable::Memory));
        test.observed()
    }

    /// The threads that run in lockstep with `thread`, itself included.
    #[doc(hidden)]
    pub fn lanes(&self, thread: usize) -> impl Iterator<Item = usize> + Clone {
        let seat = |index: usize| (self.threads[index].placement, self.threads[index].warp);
        let is_mate = move |&other: &usize| {
            other == thread || seat(thread).1.is_some() && seat(other) == seat(thread)
        };
        (0..self.threads.len()).filter(is_mate)
    }

    /// The source and the text of each fence of a test with properties, once for all its expansions.
    #[doc(hidden)]
    pub fn fences(&self) -> Vec<(&str, String)> {
        let all = self.threads.iter().enumerate().flat_map(|(index, thread)| {
            let fences = (0..thread.origins.len()).filter(|&pc| thread.is_fence(pc));
            fences.map(move |pc| {
                (
                    &*thread.origins[pc].source,
                    self.spell_instruction(index, pc),
                )
            })
        });
        all.unique().collect()
    }

    /// The same test without the fences that were written at `source`.
    #[doc(hidden)]
    pub fn without_fence(&self, source: &str) -> Self {
        let mut test = self.clone();
        for thread in &mut test.threads {
            let is_there =
                |pc: usize| (thread.origins.get(pc)).is_some_and(|it| it.source == source);
            let kept = (0..thread.code.len()).map(|pc| !(thread.is_fence(pc) && is_there(pc)));
            let kept = kept.collect_vec();
            thread.retain(&kept);
        }
        test
    }
}

impl Thread {
    /// Whether a thread waits here for the others of its warp: before an access, a fence or a jump
    /// back. What lies between two stops concerns no other thread.
    #[inline]
    pub fn stops_at(&self, pc: usize) -> bool {
        self.code.get(pc).is_some_and(|instruction| {
            instruction.operation().is_some() || instruction.target().is_some_and(|it| it <= pc)
        })
    }

    /// Where the instruction at `pc` was written. A test that was built in Rust has no sources, and
    /// each instruction is a row.
    pub fn origin(&self, pc: usize) -> (Option<&str>, usize) {
        (self.origins.get(pc)).map_or((None, pc), |it| (Some(&it.source), it.rank))
    }

    fn is_fence(&self, pc: usize) -> bool {
        matches!(self.code[pc], Instruction::Fence { .. })
    }
}
