//! Transition plans: all that is known of one event in one state, once a protocol is bound.
//!
//! Besides what admission needs, a plan has the *paths* through the cell's rules. A path is a few
//! micro-operations that only compute and test, followed by its actions in one fixed order. The
//! [`planner`](super::planner) finds them, and whatever has no such form is left to the interpreter.

use arrayvec::ArrayVec;
use cohesim_protocols::ir::{Binary, BranchId, QueueId, StateId, StateSet, VariableId};
use cohesim_protocols::{ClassSet, OpClass, OpKind, Word};

use super::needs::Needs;

#[repr(align(64))]
pub(crate) struct Plan {
    /// The needs of all the cell's rules together.
    pub needs: Needs,
    pub shortcut: Shortcut,
    /// The handler that the shortcut stands for.
    pub handler: u32,
    /// The number of the cell, among those of all the machines.
    pub cell: usize,
    /// Whether the line or the event has more fields than most.
    pub is_long: bool,
    /// The paths, to be tried in order. If none is taken, the event is interpreted.
    pub paths: Box<[Path]>,
    /// The needs of each rule alone.
    pub rules: Box<[Needs]>,
}

/// What a cell does whatever the event's values are, if that is all that it does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Shortcut {
    None,
    /// The event stalls, and does not count as a use of its line.
    Stalls,
    /// The handler drops the line.
    Drops,
}

pub(crate) type Register = u8;

/// The fields of an event that its packet holds itself.
pub(crate) const SHORT_ARGS: usize = 3;
/// The fields of a line that are loaded at once, whatever its state.
pub(crate) const SHORT_RECORD: usize = 4;
/// The most fields that a planned state or message may have.
pub(crate) const MOST_FIELDS: usize = 8;
/// A path begins with the line's fields in the first registers, and the event's from this one on.
pub(crate) const FIRST_ARG: usize = MOST_FIELDS;

/// The controller's first few variables follow.
pub(crate) const FIRST_VARIABLE: usize = FIRST_ARG + MOST_FIELDS;
pub(crate) const SHORT_VARIABLES: usize = 2;
/// The register that always has the mask of a whole line. A path's own registers come after it.
pub(crate) const EVERY_WORD: Register = (FIRST_VARIABLE + SHORT_VARIABLES) as Register;

/// A micro-operation. If it computes a value, its first operand is the register for that. One that
/// *requires* something moves on to the next path without it. One that *checks* something leaves the
/// event to the interpreter, which then deals with the rare case or reports the fault.
#[derive(Clone, Copy)]
#[repr(u8)]
pub(crate) enum Micro {
    Max(Register, Register, Register),
    Later(Register, Register, u64),
    Sender(Register),
    /// The data after an access. It checks that the access is a load or a store which may be performed,
    /// and if the path `completes` it, that it may be completed here.
    Performed {
        to: Register,
        op: Register,
        data: Register,
        completes: bool,
    },
    Other(Register, Function),
    Require(Register, bool),
    RequireNotAfter(Register, Register, bool),
    RequireClass(Register, bool, ClassSet),
    /// Checks that a register holds neither false nor `none`.
    Check(Register),
    /// Checks that an operation which the path has not performed may be completed here.
    CheckCompletes(Register),
    /// The rest of the rule has no planned form.
    Interpret,
}

/// What the rarer micro-operations compute. They are kept out of the loop that runs the others.
#[derive(Clone, Copy)]
pub(crate) enum Function {
    Const(Word),
    Variable(VariableId),
    Parent,
    Now,
    Min(Register, Register),
    NotAfter(Register, Register),
    /// A function for which [`Binary::of_words`] has a value.
    OfWords(Binary, Register, Register),
    /// Whether an operation passes this one of the protocol's tests of classes.
    IsOfClass(Register, usize),
    OpWords(Register),
    /// The data with a store's words. It checks that the operation is a store to the line.
    Patched {
        op: Register,
        data: Register,
    },
    /// A count itself. It checks that the count is in range.
    Count(Register),
    /// Nothing. It checks that a `retry` would find the queue empty, which is the line's own if it is `per_line`.
    NoneParked {
        queue: QueueId,
        per_line: bool,
    },
}

/// It holds its short lists itself, since each other allocation would be one more cache miss.
#[repr(align(64))]
pub(crate) struct Path {
    /// If the event is an operation, the classes that take the path.
    pub classes: Classes,
    pub code: Box<[Micro]>,
    pub actions: Actions,
    pub ending: Ending,
    /// The number of the path, among those of all the machines.
    pub number: usize,
    /// The path's handler, and the arms of `if`s that it takes.
    pub branches: Box<[BranchId]>,
}

/// Some classes of one kind of operation, whose [indices](OpClass::index) differ modulo 64. An operation's packet
/// has that index as its second field.
#[derive(Clone, Copy)]
pub(crate) struct Classes(u64);

impl Classes {
    pub const ALL: Self = Self(u64::MAX);

    pub fn retain(&mut self, kind: OpKind, keeps: impl Fn(OpClass) -> bool) {
        for class in OpClass::with_reductions().filter(|&it| it.kind == kind && !keeps(it)) {
            self.0 &= !(1 << (class.index() % 64));
        }
    }

    #[inline(always)]
    pub fn contains(self, index: Word) -> bool {
        self.0 >> (index % 64) & 1 == 1
    }
}

/// What a path does to its controller, in this order.
#[derive(Clone, Default)]
pub(crate) struct Actions {
    pub takes_mshr: bool,
    pub takes_way: bool,
    /// The operations that gain a reference or lose one. One that only moves from the event to its
    /// line or to a message does neither.
    pub references: ArrayVec<(Register, bool), 4>,
    pub performed: Option<Register>,
    pub variables: ArrayVec<(u8, Register), 4>,
    pub line: Option<LineChange>,
}

#[derive(Clone)]
pub(crate) struct LineChange {
    pub transition: Transition,
    pub fields: ArrayVec<Register, MOST_FIELDS>,
    /// Whether the path only assigns to fields, which is no change unless one gets another value.
    pub only_assigns: bool,
}

/// What a change of state means for a controller's resources.
#[derive(Clone, Copy)]
pub(crate) struct Transition {
    /// The new state.
    state: u8,
    /// The MSHRs that it frees, which is -1 if it takes one.
    pub freed_mshrs: i8,
    /// Whether it is a fill, during which its way stays reserved.
    pub reserves_way: bool,
}

impl Transition {
    #[inline(always)]
    pub fn new([old, new]: [StateId; 2], transient: StateSet, reserves_ways: bool) -> Self {
        let freed_mshrs = (transient >> old & 1) as i8 - (transient >> new & 1) as i8;
        Self {
            state: new as u8,
            freed_mshrs,
            reserves_way: reserves_ways && freed_mshrs == 1 && new != 0,
        }
    }

    #[inline(always)]
    pub fn state(self) -> StateId {
        self.state.into()
    }
}

/// What a path does last.
#[derive(Clone)]
// A plain tag is quicker to dispatch on than one that shares a field.
#[repr(u8)]
pub(crate) enum Ending {
    Done,
    Stalls,
    Sends(Send),
    Completes(Completion),
}

/// The completion of an operation, with those of the [`Actions`] that concern it.
#[derive(Clone, Copy)]
pub(crate) struct Completion {
    pub op: Register,
    pub performs: bool,
    pub releases: bool,
}

#[derive(Clone)]
pub(crate) struct Send {
    /// The [`Trigger::index`](cohesim_protocols::ir::Trigger::index) of the message.
    pub event: u16,
    pub to: Receiver,
    /// The registers of the fields, and then any.
    pub args: [Register; MOST_FIELDS],
    /// The data and the operation among those fields, on which the message's size depends.
    pub data: Option<Register>,
    pub op: Option<Register>,
    /// If the line is read from memory, the access that is performed there, if any.
    pub memory: Option<Option<Register>>,
}

#[derive(Clone, Copy)]
pub(crate) enum Receiver {
    Parent,
    Sender,
    Node(Register),
}
