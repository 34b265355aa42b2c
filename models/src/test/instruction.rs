//! The instructions that every dialect is lowered to, and what each one computes.

use cohesim_protocols::{OpKind, Order, Scope};

/// What registers and locations hold. Arithmetic wraps at 64 bits.
pub type Value = i64;

/// An index into [`Test::locations`](crate::Test::locations).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location(pub usize);

/// An index into [`Thread::registers`](crate::Thread::registers).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Register(pub usize);

/// An input of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    /// A number in the program's text.
    Constant(Value),
    /// Whatever the register holds.
    Register(Register),
}

impl Operand {
    /// The operand's value, given its thread's registers.
    pub fn value(self, registers: &[Value]) -> Value {
        match self {
            Self::Constant(value) => value,
            Self::Register(register) => registers[register.0],
        }
    }
}

/// A function of two values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the names are the operations")]
pub enum Alu {
    Add,
    Sub,
    Mul,
    And,
    Or,
    Xor,
    Min,
    Max,
    ShiftLeft,
    /// An arithmetic shift, which keeps the sign.
    ShiftRight,
    /// PTX's `inc`: counts up, and wraps to 0 from the right operand.
    Increment,
    /// PTX's `dec`: counts down, and wraps from 0 to the right operand.
    Decrement,
}

impl Alu {
    /// The result of the function.
    pub fn apply(self, left: Value, right: Value) -> Value {
        match self {
            Self::Add => left.wrapping_add(right),
            Self::Sub => left.wrapping_sub(right),
            Self::Mul => left.wrapping_mul(right),
            Self::And => left & right,
            Self::Or => left | right,
            Self::Xor => left ^ right,
            Self::Min => left.min(right),
            Self::Max => left.max(right),
            Self::ShiftLeft => left.wrapping_shl(right as u32),
            Self::ShiftRight => left.wrapping_shr(right as u32),
            Self::Increment if left as u64 >= right as u64 => 0,
            Self::Increment => left.wrapping_add(1),
            Self::Decrement if left == 0 || left as u64 > right as u64 => right,
            Self::Decrement => left.wrapping_sub(1),
        }
    }
}

/// A signed comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the names are the comparisons")]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Comparison {
    /// Whether the two values compare this way.
    pub fn holds(self, left: Value, right: Value) -> bool {
        match self {
            Self::Equal => left == right,
            Self::NotEqual => left != right,
            Self::Less => left < right,
            Self::LessOrEqual => left <= right,
            Self::Greater => left > right,
            Self::GreaterOrEqual => left >= right,
        }
    }
}

/// What an atomic instruction writes, as a function of what it read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Update<V = Operand> {
    /// The operand, whatever was there.
    Exchange(V),
    /// The function of the old value and the operand.
    Combine(Alu, V),
    /// `new` if the old value is `expected`, and otherwise the old value again.
    #[allow(missing_docs, reason = "described above")]
    CompareAndSwap { expected: V, new: V },
}

impl<V> Update<V> {
    fn map<W>(self, mut f: impl FnMut(V) -> W) -> Update<W> {
        match self {
            Self::Exchange(value) => Update::Exchange(f(value)),
            Self::Combine(op, value) => Update::Combine(op, f(value)),
            Self::CompareAndSwap { expected, new } => Update::CompareAndSwap {
                expected: f(expected),
                new: f(new),
            },
        }
    }
}

impl Update<Value> {
    /// The value written when `old` was read.
    pub fn apply(self, old: Value) -> Value {
        match self {
            Self::Exchange(value) => value,
            Self::Combine(op, value) => op.apply(old, value),
            Self::CompareAndSwap { expected, new } if old == expected => new,
            Self::CompareAndSwap { .. } => old,
        }
    }
}

/// An annotation that does nothing to memory: an assertion, or an event of a transaction's history.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mark<V = Operand> {
    /// The two values compare this way.
    Assert(Comparison, V, V),
    /// An attempt at a transaction starts.
    Begin,
    /// The attempt was given this value of the word.
    Read(Location, V),
    /// The attempt gives the word this value, if it commits.
    Write(Location, V),
    /// The attempt ends, and counts.
    Commit,
    /// The attempt ends, and must leave no trace.
    Abort,
}

impl<V> Mark<V> {
    fn map<W>(self, mut f: impl FnMut(V) -> W) -> Mark<W> {
        match self {
            Self::Assert(how, left, right) => Mark::Assert(how, f(left), f(right)),
            Self::Begin => Mark::Begin,
            Self::Read(word, value) => Mark::Read(word, f(value)),
            Self::Write(word, value) => Mark::Write(word, f(value)),
            Self::Commit => Mark::Commit,
            Self::Abort => Mark::Abort,
        }
    }
}

/// A barrier among the threads of one CTA.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Barrier<V = Operand> {
    /// Barriers meet only if their instances are equal.
    pub instance: Value,
    /// Barriers that meet must also agree on this id, which may be known only at run time.
    pub id: Option<V>,
    /// How many arrivals open the barrier. Without a quorum, it waits for every thread that may
    /// come.
    pub quorum: Option<usize>,
    /// `sync` waits for the barrier to open, and `arrive` does not.
    pub waits: bool,
}

/// One step of a thread. Its inputs are operands in a program, and values once it runs.
///
/// Matches on it are meant to be exhaustive: a runner must never skip a kind of instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum Instruction<V = Operand> {
    /// Reads `location` into `to`.
    Load {
        to: Register,
        location: Location,
        order: Order,
        scope: Scope,
    },
    /// Writes `value` to `location`.
    Store {
        location: Location,
        value: V,
        order: Order,
        scope: Scope,
    },
    /// Reads `location`, into `to` if there is one, and writes what `update` makes of it.
    Atomic {
        to: Option<Register>,
        location: Location,
        update: Update<V>,
        order: Order,
        scope: Scope,
    },
    /// Orders the accesses around it.
    Fence { order: Order, scope: Scope },
    /// Meets other threads of the CTA.
    Barrier(Barrier<V>),
    /// Copies `value` into `to`.
    Move { to: Register, value: V },
    /// Puts `op(left, right)` into `to`.
    Compute {
        to: Register,
        op: Alu,
        left: V,
        right: V,
    },
    /// Continues at instruction `target` if the comparison holds. The end is a valid target.
    Branch {
        when: Comparison,
        left: V,
        right: V,
        target: usize,
    },
    /// Continues at instruction `target`.
    Jump { target: usize },
    /// Tells a checker what to expect.
    Mark(Mark<V>),
}

impl<V> Instruction<V> {
    pub(crate) fn load(to: Register, location: Location, (order, scope): (Order, Scope)) -> Self {
        Self::Load {
            to,
            location,
            order,
            scope,
        }
    }

    pub(crate) fn store(location: Location, value: V, (order, scope): (Order, Scope)) -> Self {
        Self::Store {
            location,
            value,
            order,
            scope,
        }
    }

    pub(crate) fn compute(to: Register, op: Alu, left: V, right: V) -> Self {
        Self::Compute {
            to,
            op,
            left,
            right,
        }
    }

    pub(crate) fn branch(when: Comparison, left: V, right: V, target: usize) -> Self {
        Self::Branch {
            when,
            left,
            right,
            target,
        }
    }
}

impl<V: Copy> Instruction<V> {
    /// The same instruction with `f` applied to each input.
    pub fn map<W>(self, mut f: impl FnMut(V) -> W) -> Instruction<W> {
        match self {
            Self::Load {
                to,
                location,
                order,
                scope,
            } => Instruction::load(to, location, (order, scope)),
            Self::Store {
                location,
                value,
                order,
                scope,
            } => Instruction::store(location, f(value), (order, scope)),
            Self::Atomic {
                to,
                location,
                update,
                order,
                scope,
            } => Instruction::Atomic {
                to,
                location,
                update: update.map(f),
                order,
                scope,
            },
            Self::Fence { order, scope } => Instruction::Fence { order, scope },
            Self::Barrier(Barrier {
                instance,
                id,
                quorum,
                waits,
            }) => Instruction::Barrier(Barrier {
                instance,
                id: id.map(f),
                quorum,
                waits,
            }),
            Self::Move { to, value } => Instruction::Move {
                to,
                value: f(value),
            },
            Self::Compute {
                to,
                op,
                left,
                right,
            } => Instruction::compute(to, op, f(left), f(right)),
            Self::Branch {
                when,
                left,
                right,
                target,
            } => Instruction::branch(when, f(left), f(right), target),
            Self::Jump { target } => Instruction::Jump { target },
            Self::Mark(mark) => Instruction::Mark(mark.map(f)),
        }
    }

    /// What the instruction asks of the memory system, if anything.
    pub fn operation(self) -> Option<(OpKind, Order, Scope)> {
        match self {
            Self::Load { order, scope, .. } => Some((OpKind::Load, order, scope)),
            Self::Store { order, scope, .. } => Some((OpKind::Store, order, scope)),
            Self::Atomic { order, scope, .. } => Some((OpKind::Atomic, order, scope)),
            Self::Fence { order, scope } => Some((OpKind::Fence, order, scope)),
            Self::Barrier(_)
            | Self::Move { .. }
            | Self::Compute { .. }
            | Self::Branch { .. }
            | Self::Jump { .. }
            | Self::Mark(_) => None,
        }
    }

    /// The location that the instruction accesses.
    pub fn location(self) -> Option<Location> {
        match self {
            Self::Load { location, .. }
            | Self::Store { location, .. }
            | Self::Atomic { location, .. } => Some(location),
            _ => None,
        }
    }

    /// The register that the instruction sets.
    pub fn output(self) -> Option<Register> {
        match self {
            Self::Load { to, .. } | Self::Move { to, .. } | Self::Compute { to, .. } => Some(to),
            Self::Atomic { to, .. } => to,
            _ => None,
        }
    }

    /// Where the instruction may jump to.
    pub fn target(self) -> Option<usize> {
        match self {
            Self::Branch { target, .. } | Self::Jump { target } => Some(target),
            _ => None,
        }
    }

    /// The instructions that may come next, if this one is at `pc`.
    pub(crate) fn successors(self, pc: usize) -> impl Iterator<Item = usize> {
        let falls_through = !matches!(self, Self::Jump { .. });
        self.target()
            .into_iter()
            .chain(falls_through.then_some(pc + 1))
    }
}

impl Instruction {
    /// The registers that the instruction reads.
    pub fn inputs(self) -> Vec<Register> {
        let mut inputs = Vec::new();
        self.map(|operand| {
            if let Operand::Register(register) = operand {
                inputs.push(register);
            }
        });
        inputs
    }
}
