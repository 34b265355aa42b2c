//! The interpreter's environment: the value domain, the storage and the effects that a step runs
//! against.

use super::abstraction::Abstraction;
use super::event::{Event, HeldEvent, Outcome};
use crate::ir::{
    BranchId, HandlerId, MessageId, QueueId, Range, StateId, StateSet, Trigger, VariableId,
};
use crate::semantics::operation::OpClass;
use crate::semantics::value::{Line, Node, UnitId, Word};

/// What a handler chooses among. There is at least one candidate.
#[derive(Clone, Copy, Debug)]
pub enum Candidates<'a> {
    /// True for an alternative of an `either`, and false for those after it.
    Alternative {
        /// The weight of the alternative.
        weight: u64,
        /// The sum of that and the weights after it.
        total: u64,
    },
    /// Numbers.
    Numbers(Range),
    /// The members of a set.
    Nodes(&'a [Word]),
}

/// One controller's storage, a representation of times, sets, data and operations, and a consumer
/// of effects. Values are immutable words; see [`crate::ir::Type`] for what 0 must mean.
pub trait Environment {
    /// A line's state and fields. Fields left out read as 0, so an absent line is `(0, &[])`, and
    /// words after the last field are ignored. In a machine `by region`, this and the next two methods
    /// take any line for its whole region.
    fn line(&self, line: Line) -> (StateId, &[Word]);
    /// Moves a line to a state.
    fn set_line(&mut self, line: Line, state: StateId, fields: &[Word]);
    /// Changes one field of a line, which may be absent if state 0 has fields.
    fn set_field(&mut self, line: Line, index: usize, value: Word);
    /// Appends the lines that are in one of `states`, which never include state 0. They must
    /// ascend if [`crate::ir::Uses::line_order`] is set. A machine `by region` gives one for each region.
    fn lines_in(&self, states: StateSet, lines: &mut Vec<Line>);
    /// Whether any line is in one of `states`, which never include state 0.
    fn any_line_in(&self, states: StateSet) -> bool;
    /// The lines of a line's region.
    fn region(&self, line: Line) -> std::ops::Range<Line>;
    /// A variable's value; for one that is `per warp`, that of the warp of `op`.
    fn variable(&self, id: VariableId, op: Option<Word>) -> Word;
    /// Changes a variable.
    fn set_variable(&mut self, id: VariableId, op: Option<Word>, value: Word);
    /// Reads a line of DRAM. A store performed on `memory` reads it and then writes it.
    fn memory(&mut self, line: Line) -> Word;
    /// Writes a line of DRAM.
    fn set_memory(&mut self, line: Line, data: Word);
    /// Appends an event to a queue; `line` is given if the queue is `per line`.
    fn park(&mut self, queue: QueueId, line: Option<Line>, event: Event<'_>);
    /// Empties a queue, oldest first.
    fn unpark(&mut self, queue: QueueId, line: Option<Line>) -> Vec<HeldEvent>;

    /// This controller's unit, as a node.
    fn here(&self) -> Word;
    /// The unit above, as a node.
    fn parent(&self) -> Word;
    /// The set of units below.
    fn children(&mut self) -> Word;
    /// Whether a line's home is in this unit's GPU, for a machine `per gpu`, or in its module, for
    /// one below that.
    fn is_local(&self, line: Line) -> bool;
    /// The largest magnitude that a stored count may have.
    fn count_limit(&self) -> u64;
    /// Makes a free choice.
    fn choose(&mut self, candidates: Candidates<'_>) -> Word;
    /// What gives sets, counts and names their meaning, if some caches are hidden.
    #[inline(always)]
    fn abstraction(&mut self) -> Option<&mut dyn Abstraction> {
        None
    }

    /// The physical clock, which all controllers share; a timing model counts it in cycles.
    fn now(&self) -> Word;
    /// Whether time `a` is at most `b`.
    fn not_after(&mut self, a: Word, b: Word) -> bool;
    /// The later of two times.
    fn max(&mut self, a: Word, b: Word) -> Word;
    /// A time plus a positive constant.
    fn later(&mut self, time: Word, by: u64) -> Word;

    /// The set of one unit.
    fn singleton(&mut self, unit: UnitId) -> Word;
    /// The members of either set.
    fn set_union(&mut self, a: Word, b: Word) -> Word;
    /// The members of `a` that are not in `b`.
    fn set_without(&mut self, a: Word, b: Word) -> Word;
    /// Whether a unit is in a set.
    fn set_contains(&self, set: Word, unit: UnitId) -> bool;
    /// How many members a set has.
    fn set_size(&self, set: Word) -> usize;
    /// Appends a set's members, as nodes.
    fn set_members(&self, set: Word, nodes: &mut Vec<Word>);

    /// The mask of a whole line.
    fn every_word(&self) -> Word;
    /// The mask of the words that `data` has.
    fn data_words(&self, data: Word) -> Word;
    /// `under`, with the words of `over` written over it.
    fn merge(&mut self, under: Word, over: Word) -> Word;
    /// `data` with only the words of `mask`.
    fn only(&mut self, data: Word, mask: Word) -> Word;
    /// `data` with the words of the store `op` written over it.
    fn patch(&mut self, op: Word, data: Word) -> Word;

    /// An operation's class.
    fn op_class(&self, op: Word) -> OpClass;
    /// An access's line.
    fn op_line(&self, op: Word) -> Line;
    /// The mask of an access's words; 0 for a fence.
    fn op_words(&self, op: Word) -> Word;
    /// Whether the operation comes from a warp of this controller's compute unit.
    fn owns(&self, op: Word) -> bool;

    /// Sends a message to the [`crate::Topology::receivers`], and gives their number.
    fn send(&mut self, to: Node, message: MessageId, line: Option<Line>, args: &[Word]) -> usize;
    /// Performs an access on `data`, at a logical time if the protocol names one. Gives the data
    /// afterwards, which is ignored for a load.
    fn perform(&mut self, op: Word, data: Word, at: Option<Word>) -> Word;
    /// Answers the warp.
    fn complete(&mut self, op: Word);
    /// Notes that a handler was chosen, even if it goes on to stall.
    fn fired(&mut self, handler: HandlerId);
    /// Notes that an arm of an `if` or an `either` was taken, even if the handler goes on to stall.
    fn took_arm(&mut self, arm: BranchId);
    /// Notes that a handler has ended, with the state in which it found its line, or 0 if it has none.
    fn handled(&mut self, _trigger: Trigger, _state: StateId, _outcome: Outcome) {}
    /// Notes that the effects from here on are those of a retried event: the operation given, or
    /// else the next event of the latest [`Environment::unpark`] that has any left.
    fn retrying(&mut self, _op: Option<Word>) {}
}
