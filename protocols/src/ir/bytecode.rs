//! Register-based bytecode: a machine's rules as straight-line code, which the interpreter runs
//! without walking trees.
//!
//! The registers are the slots of the frame: first those of the rule's names, then temporaries.

use std::hash::{Hash, Hasher};

use super::ids::StateSet;
use super::rule::{Binary, Choice, Reach, Unary};
use crate::semantics::value::Word;

/// A slot, an address in the code, or an id of the lowered form.
pub type Index = u32;

/// One instruction. If it computes a value, its first operand is the slot for the result.
#[derive(Clone, Copy, Debug)]
// A plain tag is quicker to dispatch on than one that shares a field.
#[repr(u8)]
pub enum Instruction {
    Const(Index, Word),
    Copy(Index, Index),
    Variable(Index, Index),
    WarpVariable {
        to: Index,
        id: Index,
        op: Index,
    },
    Memory(Index),
    Sender(Index),
    Here(Index),
    Parent(Index),
    Children(Index),
    Now(Index),
    IsLocal(Index),
    EveryWord(Index),
    Any(Index, StateSet),
    Later(Index, Index, u64),
    Max(Index, Index, Index),
    NotAfter(Index, Index, Index),
    /// The last operand is an index into [`Bytecode::unaries`].
    Unary(Index, Index, Index),
    Binary(Binary, Index, Index, Index),
    /// The last operand is an index into [`Bytecode::choices`].
    Choose(Index, Index),

    Jump(Index),
    /// Jumps if the slot holds this truth value.
    JumpIf(bool, Index, Index),
    /// As [`Self::JumpIf`], and notes the branch that is taken: the first if the slot holds false.
    Branch {
        jumps_on: bool,
        condition: Index,
        to: Index,
        branches: [Index; 2],
    },
    /// The guard of a rule has held. The rule is the `nth` of its state and event.
    Fire {
        handler: Index,
        nth: Index,
    },
    /// No rule's guard has held.
    NoRule,
    Done,
    Stall,
    StallUntil(Index),
    Requeue,

    /// Fails if a count is out of range, and names it by this index of [`Bytecode::counts`].
    CheckCount(Index, Index),
    /// Fails unless the slot holds true, with the text at this index of [`Bytecode::assertions`].
    Assert(Index, Index),
    SetField {
        value: Index,
        field: Index,
    },
    SetVariable {
        value: Index,
        id: Index,
        op: Option<Index>,
        is_clock: bool,
    },
    SetMemory(Index),
    /// The fields are in the `count` slots from `values`. The slot `copies` gets the number sent.
    Send {
        multicast: bool,
        has_line: bool,
        message: Index,
        to: Index,
        values: Index,
        count: Index,
        copies: Index,
    },
    /// Changes `data` if the access writes, and otherwise jumps to `skip`.
    Perform {
        op: Index,
        data: Index,
        at: Option<Index>,
        skip: Index,
    },
    Patch {
        op: Index,
        data: Index,
    },
    Complete(Index),
    Goto {
        state: Index,
        values: Index,
        count: Index,
    },
    /// Runs the loop at this index of [`Bytecode::loops`].
    Each(Index),
    /// Runs the code at this address for each line of the region.
    EachLine(Index),
    Park(Index),
    RetryQueue(Index),
    RetryOp(Index),
}

/// An `each` statement.
#[derive(Clone, Debug)]
pub struct EachLoop {
    /// The first slot for the visited line's fields.
    pub base: usize,
    pub states: StateSet,
    pub reach: Reach,
    /// Each state, and where its code begins.
    pub arms: Vec<(usize, Index)>,
}

#[derive(Clone, Debug, Default)]
pub struct Bytecode {
    pub instructions: Vec<Instruction>,
    /// Where the code begins, by trigger and then by state.
    pub entries: Vec<Index>,
    /// How many fields each state has.
    pub fields: Vec<usize>,
    /// How many slots the frame needs.
    pub slots: usize,
    pub unaries: Vec<Unary>,
    pub assertions: Vec<String>,
    pub choices: Vec<Choice>,
    /// What an overflow calls each count.
    pub counts: Vec<String>,
    pub loops: Vec<EachLoop>,
}

/// Bytecode adds nothing to a protocol's hash, since it follows from the rules.
impl Hash for Bytecode {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}
