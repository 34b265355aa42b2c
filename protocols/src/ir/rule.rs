//! What a handler does, as statements and expressions.

use super::{HandlerId, MessageId, QueueId, Slot, StateId, StateSet, Type, VariableId};
use crate::step::Word;

/// A handler, specialised to one state and one trigger.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Rule {
    /// Where it came from.
    pub handler: HandlerId,
    /// Its `when`.
    pub guard: Option<Expr>,
    /// What it does.
    pub body: Vec<Stmt>,
}

impl Rule {
    /// Every statement of its body, with those inside `if` and `each`.
    pub fn statements(&self) -> Vec<&Stmt> {
        let mut all: Vec<&Stmt> = self.body.iter().collect();
        let mut next = 0;
        while let Some(&stmt) = all.get(next) {
            match stmt {
                Stmt::If(_, then, otherwise) => all.extend(then.iter().chain(otherwise)),
                Stmt::Each(_, arms) => all.extend(arms.iter().flat_map(|arm| &arm.1)),
                _ => {}
            }
            next += 1;
        }
        all
    }
}

/// A statement.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Stmt {
    /// Stores a value, whose type is given.
    Assign(Place, Type, Expr),
    /// Sends a message about the current line, or about none.
    Send {
        /// Its kind.
        message: MessageId,
        /// Its fields.
        args: Vec<Expr>,
        /// A node or a set.
        to: Expr,
        /// Whether `to` is a set.
        multicast: bool,
        /// Where the number of copies goes.
        copies: Option<Slot>,
    },
    /// Gives an access its place in the memory order.
    Perform {
        /// The access.
        op: Expr,
        /// The data that it reads or changes.
        on: Place,
        /// Its logical time.
        at: Option<Expr>,
    },
    /// Writes a store's words into data without performing it.
    Patch(Place, Expr),
    /// Answers the warp.
    Complete(Expr),
    /// Moves the current line to a state with these fields.
    Goto(StateId, Vec<Expr>),
    /// Chooses between two blocks.
    If(Expr, Vec<Stmt>, Vec<Stmt>),
    /// Visits every line that is in one of the arms' states, with its fields from this slot on.
    Each(Slot, Vec<(StateId, Vec<Stmt>)>),
    /// Fails with this text unless the condition holds.
    Assert(Expr, String),
    /// Leaves the event queued. Nothing that has an effect comes before it.
    Stall,
    /// Stalls unless the physical clock has reached this time.
    StallUntil(Expr),
    /// Keeps the effects so far, and leaves the event queued.
    Requeue,
    /// Moves the event to a queue.
    Park(QueueId),
    /// Once the handler ends, handles the events of a queue again, oldest first.
    RetryQueue(QueueId),
    /// Once the handler ends, handles an operation again.
    RetryOp(Expr),
}

/// Something that can be read and assigned.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Place {
    /// A slot of the frame.
    Local(Slot),
    /// A slot that mirrors the current line's field with this index; both are written.
    Field(Slot, usize),
    /// A variable; one that is `per warp` comes with an operation of that warp.
    Variable(VariableId, Option<Box<Expr>>),
    /// The current line in DRAM.
    Memory,
}

/// An expression. None has an effect.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Expr {
    /// A value of the given type; only `Bool` and `Count` have any but 0.
    Const(Word, Type),
    /// The value in a slot.
    Local(Slot),
    /// As [`Place::Variable`].
    Variable(VariableId, Option<Box<Expr>>),
    /// The current line in DRAM.
    Memory,
    /// The node that sent the message.
    Sender,
    /// This unit.
    Here,
    /// The unit above.
    Parent,
    /// The set of units below.
    Children,
    /// The physical clock.
    Now,
    /// Whether the current line's home is in this GPU or module.
    IsLocal,
    /// The mask of a whole line.
    EveryWord,
    /// Whether any line is in one of these states.
    Any(StateSet),
    /// A function of one value.
    Unary(Unary, Box<Expr>),
    /// A function of two values.
    Binary(Binary, Box<[Expr; 2]>),
}

/// A function of one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Unary {
    /// Of a bool.
    Not,
    /// A time plus a positive constant.
    Later(u64),
    /// The set that holds one node, or the empty set for `none`.
    Singleton,
    /// The count of a set's members.
    Size,
    /// Whether an operation's class is among those at this index of [`super::Uses::op_tests`].
    OpTest(usize),
    /// The mask of an operation's words.
    OpWords,
    /// The mask of the words that data has.
    DataWords,
}

/// A function of two values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Binary {
    /// Of bools; the second is evaluated only if needed.
    And,
    /// Of bools; the second is evaluated only if needed.
    Or,
    /// Of bools, counts, masks, nodes or operations.
    Equal,
    /// Of counts.
    Add,
    /// Of counts.
    Subtract,
    /// Of counts.
    AtMost,
    /// Of times.
    NotAfter,
    /// Of times.
    Max,
    /// Of sets.
    Union,
    /// Of sets.
    Without,
    /// Whether a node is in a set.
    Member,
    /// Of masks.
    MaskUnion,
    /// Of masks.
    MaskWithout,
    /// The first data, with the words of the second written over it.
    Merge,
    /// Data, keeping only the words of a mask.
    Only,
}
