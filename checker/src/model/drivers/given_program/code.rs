//! A thread's instructions decoded into micro-operations, of which each sends at most one request.

use cohesim_models::{Instruction, Test, Value};
use cohesim_protocols::{Issue, OpClass, OpKind};

/// An index into [`ThreadCode::micro_ops`]. It tells a warp's operations apart.
pub type Tag = u8;

pub struct MicroOp {
    /// The target of a jump is the index of a micro-operation.
    pub instruction: Instruction,
    /// What the L1 sees, if anything.
    pub class: Option<OpClass>,
    /// Whether it only holds the thread until the others of its warp are ready for the instruction.
    pub is_lockstep_point: bool,
    /// The instruction that it is part of.
    pub origin: usize,
    /// The first instruction that has yet to take effect when a warp is here.
    resume: usize,
}

impl MicroOp {
    fn lockstep_point(origin: usize) -> Self {
        Self {
            instruction: Instruction::Jump { target: origin },
            class: None,
            is_lockstep_point: true,
            origin,
            resume: origin,
        }
    }
}

pub struct ThreadCode {
    pub issue: Issue,
    pub micro_ops: Vec<MicroOp>,
    pub registers: Vec<Value>,
    /// By instruction, the registers whose values can still matter.
    live: Vec<Vec<bool>>,
}

impl ThreadCode {
    /// `None` if the thread has more micro-operations than there are tags.
    pub fn new(test: &Test, index: usize, issue: Issue, has_reductions: bool) -> Option<Self> {
        let thread = &test.threads[index];
        let (mut code, mut firsts) = (Vec::new(), Vec::new());
        // A mark can fail, and only a move can do that. So a thread with any starts with a move.
        if test.has_properties() {
            code.push(MicroOp::lockstep_point(0));
        }
        for (origin, &whole) in thread.code.iter().enumerate() {
            firsts.push(code.len());
            let mut resume = origin;
            if thread.warp.is_some() && thread.stops_at(origin) {
                code.push(MicroOp::lockstep_point(origin));
            }
            for class in classes(whole, issue, has_reductions) {
                let fence = class.filter(|class| class.kind == OpKind::Fence);
                let instruction = fence.map_or(whole, |OpClass { order, scope, .. }| {
                    Instruction::fence(order, scope)
                });
                code.push(MicroOp {
                    instruction,
                    class,
                    is_lockstep_point: false,
                    origin,
                    resume,
                });
                resume += usize::from(fence.is_none());
            }
        }
        firsts.push(code.len());
        for micro_op in &mut code {
            if let Instruction::Branch { target, .. } | Instruction::Jump { target } =
                &mut micro_op.instruction
            {
                *target = firsts[*target];
            }
        }
        (code.len() <= Tag::MAX.into()).then(|| Self {
            issue,
            micro_ops: code,
            registers: thread.registers.iter().map(|cell| cell.initial).collect(),
            live: test.live_registers(index),
        })
    }

    /// The next instruction of a thread whose next micro-operation is `at`.
    pub fn pc(&self, at: usize) -> usize {
        self.micro_ops
            .get(at)
            .map_or(self.live.len() - 1, |micro_op| micro_op.resume)
    }

    pub fn live(&self, at: usize) -> &[bool] {
        &self.live[self.pc(at)]
    }

    /// The first micro-operation that can still run once a thread has come to `at`.
    pub fn earliest_after(&self, at: usize) -> usize {
        let targets = self.micro_ops[at..]
            .iter()
            .filter_map(|micro_op| micro_op.instruction.target());
        match targets.min() {
            Some(target) if target < at => self.earliest_after(target),
            _ => at,
        }
    }
}

/// The class of each micro-operation of an instruction; `None` for one that the L1 does not see.
fn classes(instruction: Instruction, issue: Issue, has_reductions: bool) -> Vec<Option<OpClass>> {
    match (instruction, instruction.operation()) {
        (Instruction::Barrier(barrier), _) => Issue::barrier_parts(barrier.waits).to_vec(),
        (_, Some((kind, order, scope))) => {
            let class = match OpClass::new(kind, order, scope) {
                class if has_reductions && instruction.output().is_none() => class.without_result(),
                class => class,
            };
            issue.split(class).map(Some).collect()
        }
        (_, None) => vec![None],
    }
}
