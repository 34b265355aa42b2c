//! A thread's code as its warp sees it: each instruction split into what reaches the L1.

use cohesim_models::{Instruction, Test, Value};
use cohesim_protocols::{Issue, OpClass, OpKind, Order, Scope};

/// An index into [`Program::code`]. It tells a warp's operations apart.
pub type Tag = u8;

pub struct Piece {
    /// Its jump, if it has one, leads to a piece.
    pub instruction: Instruction,
    /// What the L1 sees, if anything.
    pub class: Option<OpClass>,
    /// It only holds the thread until the others of its warp are ready for the instruction.
    pub is_gate: bool,
    /// The instruction that it is part of.
    pub origin: usize,
    /// The first instruction that has yet to take effect when a warp is here.
    resume: usize,
}

impl Piece {
    fn gate(origin: usize) -> Self {
        Self {
            instruction: Instruction::Jump { target: origin },
            class: None,
            is_gate: true,
            origin,
            resume: origin,
        }
    }
}

pub struct Program {
    pub issue: Issue,
    pub code: Vec<Piece>,
    pub registers: Vec<Value>,
    /// By instruction, the registers whose values can still matter.
    live: Vec<Vec<bool>>,
}

impl Program {
    /// `None` if it has more pieces than there are tags.
    pub fn new(test: &Test, index: usize, issue: Issue) -> Option<Self> {
        let thread = &test.threads[index];
        let (mut code, mut firsts) = (Vec::new(), Vec::new());
        // A mark can fail, and only a move can do that. So a thread with any starts with a move.
        if test.has_properties() {
            code.push(Piece::gate(0));
        }
        for (origin, &whole) in thread.code.iter().enumerate() {
            firsts.push(code.len());
            let mut resume = origin;
            if thread.warp.is_some() && thread.stops_at(origin) {
                code.push(Piece::gate(origin));
            }
            for class in classes(whole, issue) {
                let fence = class.filter(|class| class.kind == OpKind::Fence);
                let instruction = fence.map_or(whole, |OpClass { order, scope, .. }| {
                    Instruction::Fence { order, scope }
                });
                code.push(Piece {
                    instruction,
                    class,
                    is_gate: false,
                    origin,
                    resume,
                });
                resume += usize::from(fence.is_none());
            }
        }
        firsts.push(code.len());
        for piece in &mut code {
            if let Instruction::Branch { target, .. } | Instruction::Jump { target } =
                &mut piece.instruction
            {
                *target = firsts[*target];
            }
        }
        (code.len() <= Tag::MAX.into()).then(|| Self {
            issue,
            code,
            registers: thread.registers.iter().map(|cell| cell.initial).collect(),
            live: test.live_registers(index),
        })
    }

    /// The next instruction of a warp whose next piece is `at`.
    pub fn pc(&self, at: usize) -> usize {
        self.code
            .get(at)
            .map_or(self.live.len() - 1, |piece| piece.resume)
    }

    pub fn live(&self, at: usize) -> &[bool] {
        &self.live[self.pc(at)]
    }

    /// No piece before this one can follow the piece `at`.
    pub fn earliest_after(&self, at: usize) -> usize {
        let targets = self.code[at..]
            .iter()
            .filter_map(|piece| piece.instruction.target());
        match targets.min() {
            Some(target) if target < at => self.earliest_after(target),
            _ => at,
        }
    }
}

/// `None` stands for the part that the L1 does not see.
fn classes(instruction: Instruction, issue: Issue) -> Vec<Option<OpClass>> {
    let fence = Some(OpClass::new(OpKind::Fence, Order::AcqRel, Scope::Cta));
    match (instruction, instruction.operation()) {
        (Instruction::Barrier(barrier), _) if barrier.waits => vec![fence, None, fence],
        (Instruction::Barrier(_), _) => vec![fence, None],
        (_, Some((kind, order, scope))) => issue
            .split(OpClass::new(kind, order, scope))
            .map(Some)
            .collect(),
        (_, None) => vec![None],
    }
}
