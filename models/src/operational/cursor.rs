//! An interpreter for a thread's local steps: moves, arithmetic and branches.

use crate::test::{Instruction, Thread, Value};

/// Where a running thread is, and what its registers hold.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Cursor {
    /// The index of the next instruction.
    pub pc: usize,
    /// Each register's value, by [`Register`](crate::Register).
    pub registers: Vec<Value>,
}

impl Cursor {
    /// The start of `thread`.
    pub fn new(thread: &Thread) -> Self {
        Self {
            pc: 0,
            registers: thread.registers.iter().map(|cell| cell.initial).collect(),
        }
    }

    /// Moves past one instruction and returns it with its inputs read, or `None` at the end.
    ///
    /// Moves, arithmetic and jumps are done here. Accesses, fences and barriers are the caller's
    /// to carry out, and so is setting the [`output`](Instruction::output) of a load or atomic
    /// to what it read, [cast](crate::Type::cast) to its type.
    pub fn step(&mut self, thread: &Thread) -> Option<Instruction<Value>> {
        let instruction = thread.code.get(self.pc)?;
        let instruction = instruction.map(|operand| operand.value(&self.registers));
        self.pc = instruction.taken_target().unwrap_or(self.pc + 1);
        if let (Some(to), Some(value)) = (instruction.output(), instruction.computed()) {
            self.registers[to.0] = value;
        }
        Some(instruction)
    }
}
