//! The lowered form: names resolved, types checked, parameters folded, procedures inlined, and
//! handlers laid out as a table by state and event.

use std::fmt;
use std::hash::{Hash, Hasher};

use crate::issue::Issue;
use crate::network::Delivery;
use crate::op::{ClassSet, OpKind};
use crate::shape::Shape;
use crate::step::Word;

/// An index into [`Protocol::machines`].
pub type MachineId = usize;
/// An index into [`Protocol::messages`].
pub type MessageId = usize;
/// An index into [`Protocol::handlers`].
pub type HandlerId = usize;
/// An index into [`Machine::states`]. State 0 means "not here".
pub type StateId = usize;
/// An index into [`Machine::variables`].
pub type VariableId = usize;
/// An index into [`Machine::queues`].
pub type QueueId = usize;
/// A place in a handler's frame, which holds the state's fields, the event's, then locals.
pub type Slot = usize;
/// A set of states, one bit each.
pub type StateSet = u64;

/// A checked protocol. Its hash covers its meaning and names, and ignores layout and comments.
#[derive(Clone, Debug, Hash)]
#[non_exhaustive]
pub struct Protocol {
    /// The name after `protocol`.
    pub name: String,
    /// The memory model that it claims.
    pub promise: Promise,
    /// Whether the timing model is to give every access the latest value, at no cost.
    pub assumes_coherence: bool,
    /// What a warp overlaps.
    pub issue: Issue,
    /// Each parameter with the value in force.
    pub params: Vec<(String, i64)>,
    /// The `verify` lines.
    pub shapes: Vec<Shape>,
    /// The networks.
    pub networks: Vec<Network>,
    /// The messages.
    pub messages: Vec<Message>,
    /// The chain of machines, from the L1 to the home of memory.
    pub machines: Vec<Machine>,
    /// The handlers as they were written, for coverage and traces.
    pub handlers: Vec<Handler>,
    /// Which features the handlers use.
    pub uses: Uses,
}

/// The memory model that a protocol claims.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Promise {
    /// Sequential consistency.
    Sc,
    /// Total store order.
    Tso,
    /// NVIDIA's scoped model.
    Ptx,
    /// Sequential consistency for race-free programs.
    Drf,
    /// Nothing beyond the kernel-boundary rule.
    None,
}

impl Promise {
    pub(crate) const NAMES: [(&str, Self); 5] = [
        ("sc", Self::Sc),
        ("tso", Self::Tso),
        ("ptx", Self::Ptx),
        ("drf", Self::Drf),
        ("none", Self::None),
    ];

    /// The spelling in a `.coh` file.
    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].0
    }
}

/// What the handlers use. The checker leaves out whatever they cannot tell apart.
#[derive(Clone, Debug, Default, Hash)]
#[non_exhaustive]
pub struct Uses {
    /// Something has the type `time` or `clock`.
    pub time: bool,
    /// Every `perform` names a logical time with `at`.
    pub logical_order: bool,
    /// A handler looks at which words an operation or a line has.
    pub masks: bool,
    /// A store's value can be used before it is performed, or one step can perform several.
    pub early_values: bool,
    /// The order in which `each` visits lines may matter.
    pub line_order: bool,
    /// A handler reads the physical clock, with `now` or `stall until`.
    pub now: bool,
    /// A handler asks where a line's home is, with `local`.
    pub local: bool,
    /// Every question that is asked of an operation.
    pub op_tests: Vec<ClassSet>,
}

/// A named network.
#[derive(Clone, Debug, Hash)]
#[non_exhaustive]
pub struct Network {
    /// Its name.
    pub name: String,
    /// Its order.
    pub delivery: Delivery,
}

/// A kind of message.
#[derive(Clone, Debug, Hash)]
#[non_exhaustive]
pub struct Message {
    /// Its name.
    pub name: String,
    /// What it carries.
    pub fields: Vec<Field>,
    /// An index into [`Protocol::networks`].
    pub network: usize,
    /// False if it is declared `without line`.
    pub has_line: bool,
    /// Whether any handler of it names `sender`.
    pub sender_is_read: bool,
}

/// A field of a state or a message.
#[derive(Clone, Debug, Hash)]
#[non_exhaustive]
pub struct Field {
    /// Its name.
    pub name: String,
    /// Its type.
    pub ty: Type,
}

/// The type of a value. The word 0 is each type's first value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Type {
    /// 0 or 1.
    Bool,
    /// A small signed number, in two's complement.
    Count,
    /// A timestamp, as the host represents it.
    Time,
    /// The contents of a line, as the host represents them; 0 has no words.
    Data,
    /// Words of a line, one bit each.
    Mask,
    /// An operation, as the host represents it. It has no first value.
    Op,
    /// See [`crate::Node`]; 0 is `none`.
    Node,
    /// Units, as the host represents them; 0 is empty.
    Set,
}

impl Type {
    pub(crate) const NAMES: [(&str, Self); 8] = [
        ("bool", Self::Bool),
        ("count", Self::Count),
        ("time", Self::Time),
        ("data", Self::Data),
        ("mask", Self::Mask),
        ("op", Self::Op),
        ("node", Self::Node),
        ("set", Self::Set),
    ];

    /// The spelling in a `.coh` file.
    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].0
    }
}

/// How widely one instance of a machine is shared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Level {
    /// One for each compute unit.
    Cu,
    /// One for each module.
    Module,
    /// One for each GPU.
    Gpu,
    /// One in all.
    System,
}

impl Level {
    pub(crate) const NAMES: [(&str, Self); 4] = [
        ("cu", Self::Cu),
        ("module", Self::Module),
        ("gpu", Self::Gpu),
        ("system", Self::System),
    ];

    /// The spelling after `per`.
    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].0
    }
}

/// A state machine.
#[derive(Clone, Debug, Hash)]
#[non_exhaustive]
pub struct Machine {
    /// Its name.
    pub name: String,
    /// How widely an instance is shared.
    pub level: Level,
    /// Whether an instance is several controllers, with the lines spread over them.
    pub banked: bool,
    /// The states of a line.
    pub states: Vec<State>,
    /// The variables of a controller.
    pub variables: Vec<Variable>,
    /// The queues for `park` and `retry`.
    pub queues: Vec<Queue>,
    /// The cycles between ticks, if it has `on tick`.
    pub tick_period: Option<u64>,
    /// Whether its lines share more than clocks: another variable, a queue, `each` or `any`.
    pub couples_lines: bool,
    /// The rules by trigger and then by state; a trigger with no line has one column.
    pub(crate) table: Vec<Vec<Vec<Rule>>>,
    pub(crate) code: crate::step::Code,
}

impl Machine {
    /// The rules to try, in order, for `trigger` on a line in `state`. Pass state 0 for a trigger
    /// that has no line.
    pub fn rules(&self, trigger: Trigger, state: StateId) -> &[Rule] {
        &self.table[trigger.index()][state]
    }

    /// Whether it has any handler for `trigger`.
    pub fn handles(&self, trigger: Trigger) -> bool {
        self.table[trigger.index()]
            .iter()
            .any(|rules| !rules.is_empty())
    }

    /// The most fields that one of its states has.
    pub fn line_width(&self) -> usize {
        self.states
            .iter()
            .map(|state| state.fields.len())
            .max()
            .unwrap_or(0)
    }
}

/// A state of a line.
#[derive(Clone, Debug, Hash)]
#[non_exhaustive]
pub struct State {
    /// Its name.
    pub name: String,
    /// What a line holds while in it.
    pub fields: Vec<Field>,
    /// Whether it holds an MSHR.
    pub transient: bool,
    /// Whether it is `readable` or `writable`.
    pub readable: bool,
    /// Whether it is `writable`.
    pub writable: bool,
}

/// A variable of a controller.
#[derive(Clone, Debug, Hash)]
#[non_exhaustive]
pub struct Variable {
    /// Its name.
    pub name: String,
    /// Its type; a clock's is `Time`.
    pub ty: Type,
    /// Whether it may only rise.
    pub clock: bool,
    /// Whether each warp of the compute unit has its own.
    pub per_warp: bool,
}

/// A queue of parked events.
#[derive(Clone, Debug, Hash)]
#[non_exhaustive]
pub struct Queue {
    /// Its name.
    pub name: String,
    /// Whether each line has its own.
    pub per_line: bool,
}

/// A handler as it was written.
#[derive(Clone, Debug, Hash)]
#[non_exhaustive]
pub struct Handler {
    /// The machine that has it.
    pub machine: MachineId,
    /// Its states and events, such as `I, S on store, atomic`.
    pub heading: String,
    /// Where it is.
    pub origin: Origin,
    pub(crate) guard: GuardText,
}

/// A handler's `when` as it was written. It does not count towards a protocol's hash.
#[derive(Clone, Debug)]
pub(crate) struct GuardText(pub Option<String>);

impl Hash for GuardText {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

/// A line of a source file. It does not count towards a protocol's hash.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Origin {
    /// The file's name as the user gave it.
    pub file: String,
    /// The line, from 1.
    pub line: usize,
}

impl Hash for Origin {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// The kind of an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Trigger {
    /// A warp's operation reaches its L1.
    Op(OpKind),
    /// The line's place is wanted.
    Evict,
    /// Time passes.
    Tick,
    /// A kernel's warps have drained.
    Finish,
    /// A kernel is about to start.
    Launch,
    /// A message arrives.
    Message(MessageId),
}

impl Trigger {
    pub(crate) const BUILT_IN: [(&str, Self); 8] = [
        ("load", Self::Op(OpKind::Load)),
        ("store", Self::Op(OpKind::Store)),
        ("atomic", Self::Op(OpKind::Atomic)),
        ("fence", Self::Op(OpKind::Fence)),
        ("evict", Self::Evict),
        ("tick", Self::Tick),
        ("finish", Self::Finish),
        ("launch", Self::Launch),
    ];

    /// Its place among [`Protocol::triggers`].
    pub fn index(self) -> usize {
        match self {
            Self::Op(kind) => kind as usize,
            Self::Evict => 4,
            Self::Tick => 5,
            Self::Finish => 6,
            Self::Launch => 7,
            Self::Message(id) => 8 + id,
        }
    }
}

impl Protocol {
    /// Every trigger that a machine could handle.
    pub fn triggers(&self) -> impl Iterator<Item = Trigger> + Clone + use<> {
        let built_in = Trigger::BUILT_IN.into_iter().map(|(_, trigger)| trigger);
        built_in.chain((0..self.messages.len()).map(Trigger::Message))
    }

    /// The spelling of `trigger` after `on`.
    pub fn trigger_name(&self, trigger: Trigger) -> &str {
        match trigger {
            Trigger::Message(id) => &self.messages[id].name,
            _ => Trigger::BUILT_IN[trigger.index()].0,
        }
    }

    /// Whether an event of this kind concerns one line.
    pub fn has_line(&self, trigger: Trigger) -> bool {
        match trigger {
            Trigger::Op(kind) => kind != OpKind::Fence,
            Trigger::Evict => true,
            Trigger::Tick | Trigger::Finish | Trigger::Launch => false,
            Trigger::Message(id) => self.messages[id].has_line,
        }
    }

    /// Every rule that a machine has for `trigger`, whatever the state.
    pub fn rules_for(&self, machine: MachineId, trigger: Trigger) -> impl Iterator<Item = &Rule> {
        self.machines[machine].table[trigger.index()]
            .iter()
            .flatten()
    }

    /// The order of the network that carries `message`.
    pub fn delivery(&self, message: MessageId) -> Delivery {
        self.networks[self.messages[message].network].delivery
    }

    /// The stages of a kernel boundary, which begins once every warp's operations have completed.
    /// Every controller of a stage's machine takes its event, in any order, before the next stage:
    /// `finish` goes from the L1s up, then `launch` comes back down.
    pub fn boundary_stages(&self) -> Vec<(MachineId, Trigger)> {
        let machines = 0..self.machines.len();
        let finish = machines.clone().map(|id| (id, Trigger::Finish));
        let launch = machines.rev().map(|id| (id, Trigger::Launch));
        finish
            .chain(launch)
            .filter(|&(id, trigger)| self.machines[id].handles(trigger))
            .collect()
    }
}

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
    /// Whether an operation's class is among those at this index of [`Uses::op_tests`].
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
