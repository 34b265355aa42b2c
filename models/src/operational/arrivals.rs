//! CTA barriers: the arrivals so far, and the rule by which a barrier opens.

use cohesim_protocols::Scope;

use crate::test::{Barrier, Instruction, Operand, Test, Thread, Value};

/// Each arrival so far, as a thread, an instance and an id.
/// A thread's nth arrival meets the others' nth.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Arrivals(Vec<(usize, Value, Option<Value>)>);

impl Arrivals {
    /// Records that `thread` has come to `barrier`.
    pub fn arrive(&mut self, thread: usize, barrier: Barrier<Value>) {
        let arrival = (thread, barrier.instance, barrier.id);
        self.0
            .insert(self.0.partition_point(|other| *other < arrival), arrival);
    }

    /// Whether `thread` may leave `barrier`, its latest arrival. `pc_of` gives each thread's next
    /// instruction: a barrier without a quorum waits for the CTA's threads that can still reach it.
    pub fn is_open(
        &self,
        test: &Test,
        thread: usize,
        barrier: Barrier<Value>,
        pc_of: impl Fn(usize) -> usize,
    ) -> bool {
        self.opens_round(test, thread, barrier, self.count(thread, barrier), pc_of)
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn count(&self, thread: usize, barrier: Barrier<Value>) -> usize {
        let arrival = (thread, barrier.instance, barrier.id);
        self.0.iter().filter(|&&other| other == arrival).count()
    }

    /// Whether `barrier` is open for the arrival of `thread` that is its number `round` there.
    pub(crate) fn opens_round(
        &self,
        test: &Test,
        thread: usize,
        barrier: Barrier<Value>,
        round: usize,
        pc_of: impl Fn(usize) -> usize,
    ) -> bool {
        let mut cta =
            (0..test.threads.len()).filter(|&other| test.covers(Scope::Cta, thread, other));
        let arrived = |other| self.count(other, barrier) >= round;
        match barrier.quorum {
            Some(quorum) => cta.filter(|&other| arrived(other)).count() >= quorum,
            None => cta.all(|other| {
                arrived(other) || !may_reach(&test.threads[other], pc_of(other), barrier)
            }),
        }
    }
}

/// Whether some path of the control-flow graph leads from instruction `from` to that barrier.
fn may_reach(thread: &Thread, from: usize, wanted: Barrier<Value>) -> bool {
    let may_equal = |id, value| match id {
        Operand::Constant(id) => id == value,
        Operand::Register(register) => {
            thread.registers[register.0].initial == value
                || thread.code.iter().any(|i| i.output() == Some(register))
        }
    };
    let mut seen = vec![false; thread.code.len()];
    let mut pending = vec![from];
    while let Some(pc) = pending.pop() {
        if pc >= seen.len() || std::mem::replace(&mut seen[pc], true) {
            continue;
        }
        if let Instruction::Barrier(barrier) = thread.code[pc]
            && barrier.instance == wanted.instance
            && match (barrier.id, wanted.id) {
                (Some(id), Some(value)) => may_equal(id, value),
                (id, value) => id.is_none() && value.is_none(),
            }
        {
            return true;
        }
        pending.extend(thread.code[pc].successors(pc));
    }
    false
}
