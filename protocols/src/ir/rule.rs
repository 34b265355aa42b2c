//! Rules as guarded commands, with their statements and expressions.

use serde::Serialize;

use super::ids::{BranchId, HandlerId, MessageId, QueueId, Slot, StateId, StateSet, VariableId};
use super::numbers::Range;
use super::types::Type;
use crate::semantics::value::Word;

/// A handler, specialised to one state and one trigger.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Rule {
    /// The handler that the rule was made from.
    pub handler: HandlerId,
    /// The condition after `when`.
    pub guard: Option<Expr>,
    /// What the rule does once its guard holds.
    pub body: Vec<Stmt>,
    /// The names of the locals that are counts, for the message of an overflow.
    #[serde(skip)]
    pub(crate) count_names: Vec<(Slot, String)>,
}

impl Rule {
    /// Every statement of the body, with those inside `if` and `each`.
    pub fn statements(&self) -> Vec<&Stmt> {
        let mut all: Vec<&Stmt> = self.body.iter().collect();
        let mut next = 0;
        while let Some(&stmt) = all.get(next) {
            match stmt {
                Stmt::If(_, then, otherwise, _) => all.extend(then.iter().chain(otherwise)),
                Stmt::Each(_, arms, _) => all.extend(arms.iter().flat_map(|arm| &arm.1)),
                Stmt::EachLine(body) => all.extend(body),
                Stmt::Assign(..)
                | Stmt::Send { .. }
                | Stmt::Perform { .. }
                | Stmt::Patch(..)
                | Stmt::Complete(_)
                | Stmt::Goto(..)
                | Stmt::Assert(..)
                | Stmt::Stall
                | Stmt::StallUntil(_)
                | Stmt::Requeue
                | Stmt::Park(_)
                | Stmt::RetryQueue(_)
                | Stmt::RetryOp(_) => {}
            }
            next += 1;
        }
        all
    }

    /// The guard, and the outermost expressions of every statement, but for those that name an operation.
    pub fn expressions(&self) -> Vec<&Expr> {
        let mut all = Vec::from_iter(&self.guard);
        for stmt in self.statements() {
            match stmt {
                Stmt::Assign(_, _, it)
                | Stmt::If(it, ..)
                | Stmt::Assert(it, _)
                | Stmt::StallUntil(it) => all.push(it),
                Stmt::Send { args, to, .. } => all.extend(args.iter().chain([to])),
                Stmt::Goto(_, args) => all.extend(args),
                Stmt::Perform { at, .. } => all.extend(at),
                Stmt::Patch(..)
                | Stmt::Complete(_)
                | Stmt::Each(..)
                | Stmt::EachLine(_)
                | Stmt::Stall
                | Stmt::Requeue
                | Stmt::Park(_)
                | Stmt::RetryQueue(_)
                | Stmt::RetryOp(_) => {}
            }
        }
        all
    }
}

/// A statement.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub enum Stmt {
    /// Stores a value, whose type is given.
    Assign(Place, Type, Expr),
    /// Sends a message about the current line, or about none.
    Send {
        /// The kind of message.
        message: MessageId,
        /// The values of the message's fields.
        args: Vec<Expr>,
        /// A node or a set.
        to: Expr,
        /// Whether `to` is a set.
        multicast: bool,
        /// The slot that gets the number of copies sent.
        copies: Option<Slot>,
    },
    /// Gives an access its place in the memory order.
    Perform {
        /// The access.
        op: Expr,
        /// The data that the access reads or changes.
        on: Place,
        /// The access's logical time.
        at: Option<Expr>,
    },
    /// Writes a store's words into data without performing it.
    Patch(Place, Expr),
    /// Answers the warp.
    Complete(Expr),
    /// Moves the current line to a state with these fields.
    Goto(StateId, Vec<Expr>),
    /// Runs one of two blocks. Each has its branch, unless this copy of it can never be taken, or it
    /// only holds the further alternatives of an `either`.
    If(Expr, Vec<Stmt>, Vec<Stmt>, [Option<BranchId>; 2]),
    /// Visits every line that is in one of the arms' states, with its fields from this slot on.
    Each(
        Slot,
        Vec<(StateId, Vec<Stmt>)>,
        #[serde(skip_serializing_if = "Reach::is_whole")] Reach,
    ),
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
    /// Visits every line of the current line's region, whatever its state. The body has no `goto`.
    EachLine(Vec<Stmt>),
}

/// The lines among which an `each` looks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub enum Reach {
    /// All those of the controller.
    Controller,
    /// Those of the current line's region.
    Region,
}

impl Reach {
    fn is_whole(&self) -> bool {
        *self == Self::Controller
    }
}

/// A free choice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub enum Choice {
    /// Whether to take an alternative of an `either`, and not one of those after it. No check depends on
    /// the weights.
    Alternative {
        /// The weight of the alternative.
        #[serde(skip)]
        weight: u64,
        /// The sum of that and the weights after it.
        #[serde(skip)]
        total: u64,
    },
    /// A number.
    Number(Range),
}

/// Something that can be read and assigned.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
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

/// An expression. None has an effect. One that makes a choice is the whole condition of an `if`, or is
/// assigned to a local, and no stall can follow it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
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
    /// Any one of some values.
    Choice(Choice),
}

impl Expr {
    /// The expression itself, and every one inside it.
    pub fn parts(&self) -> Vec<&Self> {
        let (mut all, mut next) = (vec![self], 0);
        while let Some(&expr) = all.get(next) {
            match expr {
                Self::Variable(_, op) => all.extend(op.as_deref()),
                Self::Unary(_, operand) => all.push(operand),
                Self::Binary(_, operands) => all.extend(&**operands),
                Self::Const(..)
                | Self::Local(_)
                | Self::Memory
                | Self::Sender
                | Self::Here
                | Self::Parent
                | Self::Children
                | Self::Now
                | Self::IsLocal
                | Self::EveryWord
                | Self::Choice(_)
                | Self::Any(_) => {}
            }
            next += 1;
        }
        all
    }
}

/// A function of one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub enum Unary {
    /// The negation of a bool.
    Not,
    /// A time plus a positive constant.
    Later(#[serde(serialize_with = "super::meaning::whether_one")] u64),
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
    /// Any one member of a set. It is a fault if there is none.
    AnyMember,
    /// A number itself. It is a fault if that breaks the limit at this index of
    /// [`super::Protocol::limits`].
    Within(usize),
    /// An entry of the table at this index of [`super::Protocol::tables`], by an index that it has.
    Entry(usize),
}

/// A function of two values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub enum Binary {
    /// Whether both bools hold; the second is evaluated only if needed.
    And,
    /// Whether either bool holds; the second is evaluated only if needed.
    Or,
    /// Whether two bools, counts, masks or nodes are equal.
    Equal,
    /// The sum of two counts.
    Add,
    /// The difference of two counts.
    Subtract,
    /// Whether the first count is at most the second.
    AtMost,
    /// Whether the first time is at most the second.
    NotAfter,
    /// The later of two times.
    Max,
    /// The union of two sets.
    Union,
    /// The difference of two sets.
    Without,
    /// Whether a node is in a set.
    Member,
    /// The union of two masks.
    MaskUnion,
    /// The difference of two masks.
    MaskWithout,
    /// The first data, with the words of the second written over it.
    Merge,
    /// Data, keeping only the words of a mask.
    Only,
    /// The product of two numbers.
    Multiply,
    /// The quotient of a number and a positive one, rounded towards 0.
    Divide,
    /// The lesser of two numbers.
    Least,
    /// The greater of two numbers.
    Greatest,
    /// The earlier of two times.
    Min,
    /// A time plus a number that is not negative.
    Extend,
}

impl Binary {
    /// The function's value, if it needs no environment to give its operands a meaning.
    #[inline(always)]
    pub fn of_words(self, left: Word, right: Word) -> Option<Word> {
        let (a, b) = (left as i64, right as i64);
        Some(match self {
            Self::And => left & right,
            Self::Or | Self::MaskUnion => left | right,
            Self::MaskWithout => left & !right,
            Self::Equal => (left == right).into(),
            Self::Add => left.wrapping_add(right),
            Self::Subtract => left.wrapping_sub(right),
            Self::Multiply => left.wrapping_mul(right),
            Self::Divide => a.checked_div(b)? as Word,
            Self::AtMost => (a <= b).into(),
            Self::Least => a.min(b) as Word,
            Self::Greatest => a.max(b) as Word,
            Self::NotAfter
            | Self::Max
            | Self::Min
            | Self::Extend
            | Self::Union
            | Self::Without
            | Self::Member
            | Self::Merge
            | Self::Only => return None,
        })
    }
}
