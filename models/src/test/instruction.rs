//! The instructions that every dialect is lowered to.

use cohesim_protocols::{OpKind, Order, Scope};

use super::arithmetic::{Alu, Comparison, Type, Value};
use super::scope::PtxScope;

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
    /// The value that an instruction of type `ty` writes when `old` was read.
    pub fn apply(self, ty: Type, old: Value) -> Value {
        match self {
            Self::Exchange(value) => value,
            Self::Combine(op, value) => op.apply(ty, old, value),
            Self::CompareAndSwap { expected, new } if ty.cast(old) == ty.cast(expected) => new,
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

/// One step of a thread. Its inputs are operands in a program, and values once it runs. It takes
/// its inputs, and what it reads, as its type `ty`.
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
        scope: PtxScope,
        ty: Type,
    },
    /// Writes `value` to `location`.
    Store {
        location: Location,
        value: V,
        order: Order,
        scope: PtxScope,
        ty: Type,
    },
    /// Reads `location` into `to`, and writes what `update` makes of it. With no `to` it is a
    /// reduction, whose read acquires nothing.
    Atomic {
        to: Option<Register>,
        location: Location,
        update: Update<V>,
        order: Order,
        scope: PtxScope,
        ty: Type,
    },
    /// Orders the accesses around it.
    Fence { order: Order, scope: PtxScope },
    /// Meets other threads of the CTA.
    Barrier(Barrier<V>),
    /// Copies `value` into `to`.
    Move { to: Register, value: V, ty: Type },
    /// Puts `op(left, right)` into `to`.
    Compute {
        to: Register,
        op: Alu,
        left: V,
        right: V,
        ty: Type,
    },
    /// Continues at instruction `target` if the comparison holds. The end is a valid target.
    ///
    /// A branch that `is_guard` skips one predicated instruction. Only that instruction depends on
    /// it, whereas all that follows any other branch does.
    Branch {
        when: Comparison,
        left: V,
        right: V,
        target: usize,
        ty: Type,
        is_guard: bool,
    },
    /// Continues at instruction `target`.
    Jump { target: usize },
    /// Tells a checker what to expect.
    Mark(Mark<V>),
}

/// The constructors make untyped instructions.
impl<V> Instruction<V> {
    /// A load.
    pub fn load(
        to: Register,
        location: Location,
        (order, scope): (Order, impl Into<PtxScope>),
    ) -> Self {
        Self::Load {
            to,
            location,
            order,
            scope: scope.into(),
            ty: Type::Untyped,
        }
    }

    /// A store.
    pub fn store(
        location: Location,
        value: V,
        (order, scope): (Order, impl Into<PtxScope>),
    ) -> Self {
        Self::Store {
            location,
            value,
            order,
            scope: scope.into(),
            ty: Type::Untyped,
        }
    }

    /// An atomic, or with no register a reduction.
    pub fn atomic(
        to: Option<Register>,
        location: Location,
        update: Update<V>,
        (order, scope): (Order, impl Into<PtxScope>),
    ) -> Self {
        Self::Atomic {
            to,
            location,
            update,
            order,
            scope: scope.into(),
            ty: Type::Untyped,
        }
    }

    /// A fence.
    pub fn fence(order: Order, scope: impl Into<PtxScope>) -> Self {
        let scope = scope.into();
        Self::Fence { order, scope }
    }

    pub(crate) fn copy(to: Register, value: V) -> Self {
        let ty = Type::Untyped;
        Self::Move { to, value, ty }
    }

    pub(crate) fn compute(to: Register, op: Alu, left: V, right: V) -> Self {
        Self::Compute {
            to,
            op,
            left,
            right,
            ty: Type::Untyped,
        }
    }

    /// A branch that is no guard.
    pub fn branch(when: Comparison, left: V, right: V, target: usize) -> Self {
        Self::Branch {
            when,
            left,
            right,
            target,
            ty: Type::Untyped,
            is_guard: false,
        }
    }

    /// The same instruction with this type, if it is of a kind that has one.
    pub(crate) fn typed(mut self, new: Type) -> Self {
        match &mut self {
            Self::Load { ty, .. }
            | Self::Store { ty, .. }
            | Self::Atomic { ty, .. }
            | Self::Move { ty, .. }
            | Self::Compute { ty, .. }
            | Self::Branch { ty, .. } => *ty = new,
            Self::Fence { .. } | Self::Barrier(_) | Self::Jump { .. } | Self::Mark(_) => {}
        }
        self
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
                ty,
            } => Instruction::load(to, location, (order, scope)).typed(ty),
            Self::Store {
                location,
                value,
                order,
                scope,
                ty,
            } => Instruction::store(location, f(value), (order, scope)).typed(ty),
            Self::Atomic {
                to,
                location,
                update,
                order,
                scope,
                ty,
            } => Instruction::atomic(to, location, update.map(f), (order, scope)).typed(ty),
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
            Self::Move { to, value, ty } => Instruction::copy(to, f(value)).typed(ty),
            Self::Compute {
                to,
                op,
                left,
                right,
                ty,
            } => Instruction::compute(to, op, f(left), f(right)).typed(ty),
            Self::Branch {
                when,
                left,
                right,
                target,
                ty,
                is_guard,
            } => Instruction::Branch {
                when,
                left: f(left),
                right: f(right),
                target,
                ty,
                is_guard,
            },
            Self::Jump { target } => Instruction::Jump { target },
            Self::Mark(mark) => Instruction::Mark(mark.map(f)),
        }
    }

    /// The type at which the instruction works.
    #[inline]
    pub fn ty(self) -> Type {
        match self {
            Self::Load { ty, .. }
            | Self::Store { ty, .. }
            | Self::Atomic { ty, .. }
            | Self::Move { ty, .. }
            | Self::Compute { ty, .. }
            | Self::Branch { ty, .. } => ty,
            Self::Fence { .. } | Self::Barrier(_) | Self::Jump { .. } | Self::Mark(_) => {
                Type::Untyped
            }
        }
    }

    /// What the instruction asks of a protocol, if anything.
    pub fn operation(self) -> Option<(OpKind, Order, Scope)> {
        let (kind, order, scope) = self.ptx_operation()?;
        Some((kind, order, scope.compiled()))
    }

    /// What the instruction asks of a memory model, if anything.
    pub(crate) fn ptx_operation(self) -> Option<(OpKind, Order, PtxScope)> {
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

impl Instruction<Value> {
    /// The result of a move or of arithmetic, which needs no memory.
    #[inline]
    pub fn computed(self) -> Option<Value> {
        match self {
            Self::Move { value, ty, .. } => Some(ty.cast(value)),
            Self::Compute {
                op,
                left,
                right,
                ty,
                ..
            } => Some(op.apply(ty, left, right)),
            _ => None,
        }
    }

    /// Where a branch or a jump leads, if it is taken.
    #[inline]
    pub fn taken_target(self) -> Option<usize> {
        match self {
            Self::Branch {
                when,
                left,
                right,
                ty,
                ..
            } if !when.holds_as(ty, left, right) => None,
            _ => self.target(),
        }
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
