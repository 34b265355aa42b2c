//! The step function: the one interpreter that the checker and the timing model share.

use smallvec::SmallVec;

use crate::host::Host;
use crate::ir::{
    Binary, Expr, Machine, MachineId, Place, Protocol, QueueId, StateId, Stmt, Trigger, Type, Unary,
};
use crate::op::OpKind;
use crate::topology::Node;

/// A value of any [`Type`].
pub type Word = u64;
/// A cache line's number.
pub type Line = u64;

/// The most slots that a handler's frame may need.
pub(crate) const FRAME_SLOTS: usize = 128;
/// How deep `retry` may nest before it is taken to be endless.
const RETRY_DEPTH: usize = 32;

/// Something that happens to a controller.
#[derive(Clone, Copy, Debug)]
pub struct Event<'a> {
    /// Its kind.
    pub trigger: Trigger,
    /// Its line, exactly if [`Protocol::has_line`].
    pub line: Option<Line>,
    /// The node that sent a message.
    pub sender: Word,
    /// A message's fields, or an operation alone.
    pub args: &'a [Word],
}

/// An [`Event`] that owns its fields.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HeldEvent {
    /// Its kind.
    pub trigger: Trigger,
    /// Its line.
    pub line: Option<Line>,
    /// The node that sent a message.
    pub sender: Word,
    /// Its fields.
    pub args: SmallVec<[Word; 4]>,
}

impl HeldEvent {
    /// Borrows it.
    pub fn event(&self) -> Event<'_> {
        Event {
            trigger: self.trigger,
            line: self.line,
            sender: self.sender,
            args: &self.args,
        }
    }
}

impl From<Event<'_>> for HeldEvent {
    fn from(
        Event {
            trigger,
            line,
            sender,
            args,
        }: Event<'_>,
    ) -> Self {
        Self {
            trigger,
            line,
            sender,
            args: SmallVec::from_slice(args),
        }
    }
}

/// What became of an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It is consumed.
    Done,
    /// It stays queued, and nothing changed. An `evict` or a `tick` with no handler ends so too.
    Stalled,
    /// As `Stalled`, until the physical clock reaches this time or the controller changes.
    StalledUntil(Word),
    /// It stays queued, but its handler had effects.
    Requeued,
}

/// A handler did something that no protocol may do.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Fault {
    /// No handler matches.
    #[error("no handler takes {event}{}", .state.as_ref().map(|s| format!(" in state {s}")).unwrap_or_default())]
    Unhandled {
        /// The event's name.
        event: String,
        /// The line's state, if the event has a line.
        state: Option<String>,
    },
    /// An `assert` failed.
    #[error("assertion failed: {0}")]
    Assertion(String),
    /// A count left the range that the system's size allows.
    #[error("a count reaches {0}, more than the size of the system can explain")]
    Overflow(i64),
    /// A value was used against the rules of the language.
    #[error("{0}")]
    Misuse(&'static str),
}

/// The interpreter's scratch space, kept between steps so that they do not allocate.
#[derive(Clone, Debug)]
pub struct Interpreter {
    frame: [Word; FRAME_SLOTS],
    lines: Vec<Line>,
    nodes: Vec<Word>,
    /// The fields of the message or the state that is being made.
    values: Vec<Word>,
    retries: Vec<Retry>,
}

#[derive(Clone, Copy, Debug)]
enum Retry {
    Op(Word),
    Queue(QueueId, Option<Line>),
}

impl Default for Interpreter {
    fn default() -> Self {
        Self {
            frame: [0; FRAME_SLOTS],
            lines: Vec::new(),
            nodes: Vec::new(),
            values: Vec::new(),
            retries: Vec::new(),
        }
    }
}

impl Interpreter {
    /// Handles one event, atomically, at the controller of `machine` that `host` stands for.
    /// After a fault the controller's state is not meaningful.
    pub fn step<H: Host>(
        &mut self,
        protocol: &Protocol,
        machine: MachineId,
        host: &mut H,
        event: Event<'_>,
    ) -> Result<Outcome, Box<Fault>> {
        self.retries.clear();
        self.handle(protocol, &protocol.machines[machine], host, event, 0)
    }

    /// Which of [`Machine::rules`] a step would take now. Nothing changes.
    pub fn choose<H: Host>(
        &mut self,
        protocol: &Protocol,
        machine: MachineId,
        host: &mut H,
        event: Event<'_>,
    ) -> Option<usize> {
        let mut run = Run {
            scratch: self,
            protocol,
            machine: &protocol.machines[machine],
            host,
            event,
            line: event.line,
            foreign: false,
        };
        run.choose().1
    }

    fn handle<H: Host>(
        &mut self,
        protocol: &Protocol,
        machine: &Machine,
        host: &mut H,
        event: Event<'_>,
        depth: usize,
    ) -> Result<Outcome, Box<Fault>> {
        let earlier_retries = self.retries.len();
        let outcome = Run {
            scratch: self,
            protocol,
            machine,
            host,
            event,
            line: event.line,
            foreign: false,
        }
        .dispatch()?;
        for index in earlier_retries..self.retries.len() {
            if depth == RETRY_DEPTH {
                return misuse("`retry` calls itself without end");
            }
            match self.retries[index] {
                Retry::Op(op) => {
                    host.retrying(Some(op));
                    let kind = host.op_class(op).kind;
                    let line = (kind != OpKind::Fence).then(|| host.op_line(op));
                    let again = Event {
                        trigger: Trigger::Op(kind),
                        line,
                        sender: 0,
                        args: &[op],
                    };
                    if self.handle(protocol, machine, host, again, depth + 1)? != Outcome::Done {
                        return misuse("a retried operation stalls, but no queue holds it");
                    }
                }
                Retry::Queue(queue, line) => {
                    for held in host.unpark(queue, line) {
                        host.retrying(None);
                        match self.handle(protocol, machine, host, held.event(), depth + 1)? {
                            Outcome::Done => {}
                            Outcome::StalledUntil(_) => {
                                return misuse(
                                    "a retried event waits for the clock, which wakes no parked event",
                                );
                            }
                            Outcome::Stalled | Outcome::Requeued => {
                                host.park(queue, line, held.event())
                            }
                        }
                    }
                }
            }
        }
        self.retries.truncate(earlier_retries);
        Ok(outcome)
    }
}

#[cold]
fn misuse<T>(what: &'static str) -> Result<T, Box<Fault>> {
    Err(Box::new(Fault::Misuse(what)))
}

/// One handler's run.
struct Run<'a, H> {
    scratch: &'a mut Interpreter,
    protocol: &'a Protocol,
    machine: &'a Machine,
    host: &'a mut H,
    event: Event<'a>,
    line: Option<Line>,
    /// A `per warp` variable was indexed by another compute unit's operation. Noting it here keeps
    /// expressions infallible.
    foreign: bool,
}

impl<H: Host> Run<'_, H> {
    /// Fills the frame, and gives the line's state and the first rule whose guard holds.
    #[inline(always)]
    fn choose(&mut self) -> (StateId, Option<usize>) {
        let (state, fields) = self.line.map_or((0, 0), |line| self.load_fields(line, 0));
        for (slot, &arg) in self.scratch.frame[fields..].iter_mut().zip(self.event.args) {
            *slot = arg;
        }
        let rules = self.machine.rules(self.event.trigger, state);
        let rule = rules.iter().position(|rule| {
            rule.guard
                .as_ref()
                .is_none_or(|guard| self.eval(guard) != 0)
        });
        (state, rule)
    }

    fn dispatch(&mut self) -> Result<Outcome, Box<Fault>> {
        let (state, rule) = self.choose();
        let rule = rule.map(|index| &self.machine.rules(self.event.trigger, state)[index]);
        let outcome = match (rule, self.event.trigger) {
            (Some(rule), _) => {
                self.host.fired(rule.handler);
                self.block(&rule.body)?
            }
            (None, Trigger::Evict | Trigger::Tick) => Outcome::Stalled,
            (None, Trigger::Finish | Trigger::Launch) => Outcome::Done,
            (None, trigger) => {
                return Err(Box::new(Fault::Unhandled {
                    event: self.protocol.trigger_name(trigger).to_owned(),
                    state: self.line.map(|_| self.machine.states[state].name.clone()),
                }));
            }
        };
        if self.foreign {
            return misuse("a `per warp` variable is indexed by another compute unit's operation");
        }
        Ok(outcome)
    }

    /// Copies a line's fields into the frame, and gives its state and their number.
    fn load_fields(&mut self, line: Line, base: usize) -> (StateId, usize) {
        let (state, fields) = self.host.line(line);
        let count = self.machine.states[state].fields.len();
        for (index, slot) in self.scratch.frame[base..base + count]
            .iter_mut()
            .enumerate()
        {
            *slot = fields.get(index).copied().unwrap_or(0);
        }
        (state, count)
    }

    /// Lowering admits what needs a line only where there is one.
    fn current_line(&self) -> Line {
        self.line.unwrap_or_default()
    }

    fn block(&mut self, block: &[Stmt]) -> Result<Outcome, Box<Fault>> {
        for stmt in block {
            match stmt {
                Stmt::Assign(place, ty, value) => {
                    let value = self.stored(value, *ty)?;
                    self.assign(place, value)?;
                }
                Stmt::Send {
                    message,
                    args,
                    to,
                    multicast,
                    copies,
                } => {
                    let sent = self.send(*message, args, to, *multicast)?;
                    if let Some(slot) = copies {
                        self.scratch.frame[*slot] = sent as Word;
                    }
                }
                Stmt::Perform { op, on, at } => {
                    let op = self.access(op)?;
                    let at = at.as_ref().map(|at| self.eval(at));
                    let kind = self.host.op_class(op).kind;
                    let before = self.read(on);
                    if kind.reads() && self.host.op_words(op) & !self.host.data_words(before) != 0 {
                        return misuse("an access is performed on data that lacks its words");
                    }
                    let after = self.host.perform(op, before, at);
                    if kind.writes() {
                        self.assign(on, after)?;
                    }
                }
                Stmt::Patch(place, op) => {
                    let op = self.access(op)?;
                    if self.host.op_class(op).kind != OpKind::Store {
                        return misuse("only a store can patch data");
                    }
                    let before = self.read(place);
                    let after = self.host.patch(op, before);
                    self.assign(place, after)?;
                }
                Stmt::Complete(op) => {
                    let op = self.own_op(op)?;
                    self.host.complete(op);
                }
                Stmt::Goto(state, args) => {
                    self.values(args, &self.machine.states[*state].fields)?;
                    self.host
                        .set_line(self.current_line(), *state, &self.scratch.values);
                }
                Stmt::If(condition, then, otherwise) => {
                    let taken = if self.eval(condition) != 0 {
                        then
                    } else {
                        otherwise
                    };
                    match self.block(taken)? {
                        Outcome::Done => {}
                        early => return Ok(early),
                    }
                }
                Stmt::Each(base, arms) => self.each(*base, arms)?,
                Stmt::Assert(condition, text) => {
                    if self.eval(condition) == 0 {
                        return Err(Box::new(Fault::Assertion(text.clone())));
                    }
                }
                Stmt::Stall => return Ok(Outcome::Stalled),
                Stmt::StallUntil(time) => {
                    let time = self.eval(time);
                    if !self.host.not_after(time, self.host.now()) {
                        return Ok(Outcome::StalledUntil(time));
                    }
                }
                Stmt::Requeue => return Ok(Outcome::Requeued),
                Stmt::Park(queue) => self.host.park(*queue, self.queue_line(*queue), self.event),
                Stmt::RetryQueue(queue) => {
                    let retry = Retry::Queue(*queue, self.queue_line(*queue));
                    self.scratch.retries.push(retry);
                }
                Stmt::RetryOp(op) => {
                    let op = self.own_op(op)?;
                    self.scratch.retries.push(Retry::Op(op));
                }
            }
        }
        Ok(Outcome::Done)
    }

    fn queue_line(&self, queue: QueueId) -> Option<Line> {
        self.line.filter(|_| self.machine.queues[queue].per_line)
    }

    fn send(
        &mut self,
        message: usize,
        args: &[Expr],
        to: &Expr,
        multicast: bool,
    ) -> Result<usize, Box<Fault>> {
        let declared = &self.protocol.messages[message];
        self.values(args, &declared.fields)?;
        let line = self.line.filter(|_| declared.has_line);
        let to = self.eval(to);
        if !multicast {
            let Some(node) = Node::from_word(to) else {
                return misuse("a message is sent to `none`");
            };
            return Ok(self.host.send(node, message, line, &self.scratch.values));
        }
        self.scratch.nodes.clear();
        self.host.set_members(to, &mut self.scratch.nodes);
        let members = self
            .scratch
            .nodes
            .iter()
            .filter_map(|&word| Node::from_word(word));
        Ok(members
            .map(|node| self.host.send(node, message, line, &self.scratch.values))
            .sum())
    }

    fn each(&mut self, base: usize, arms: &[(StateId, Vec<Stmt>)]) -> Result<(), Box<Fault>> {
        let outer = self.line;
        self.scratch.lines.clear();
        let states = arms.iter().fold(0, |set, (state, _)| set | 1 << state);
        self.host.lines_in(states, &mut self.scratch.lines);
        // `each` does not nest, so the list stays as it is.
        for index in 0..self.scratch.lines.len() {
            let line = self.scratch.lines[index];
            self.line = Some(line);
            let (state, _) = self.load_fields(line, base);
            if let Some((_, body)) = arms.iter().find(|arm| arm.0 == state) {
                self.block(body)?;
            }
        }
        self.line = outer;
        Ok(())
    }

    fn access(&mut self, op: &Expr) -> Result<Word, Box<Fault>> {
        let op = self.eval(op);
        if self.host.op_class(op).kind == OpKind::Fence {
            misuse("a fence is used as an access")
        } else if Some(self.host.op_line(op)) != self.line {
            misuse("an access is applied to another line's data")
        } else {
            Ok(op)
        }
    }

    fn own_op(&mut self, op: &Expr) -> Result<Word, Box<Fault>> {
        let op = self.eval(op);
        if self.host.owns(op) {
            Ok(op)
        } else {
            misuse("an operation is answered by another compute unit's L1")
        }
    }

    #[inline(always)]
    fn values(&mut self, args: &[Expr], fields: &[crate::ir::Field]) -> Result<(), Box<Fault>> {
        self.scratch.values.clear();
        for (arg, field) in args.iter().zip(fields) {
            let value = self.stored(arg, field.ty)?;
            self.scratch.values.push(value);
        }
        Ok(())
    }

    /// Evaluates a value that is about to be kept.
    #[inline]
    fn stored(&mut self, expr: &Expr, ty: Type) -> Result<Word, Box<Fault>> {
        let value = self.eval(expr);
        if ty == Type::Count && (value as i64).unsigned_abs() > self.host.count_limit() {
            return Err(Box::new(Fault::Overflow(value as i64)));
        }
        Ok(value)
    }

    fn read(&mut self, place: &Place) -> Word {
        match place {
            Place::Local(slot) | Place::Field(slot, _) => self.scratch.frame[*slot],
            Place::Variable(id, op) => self.variable(*id, op.as_deref()),
            Place::Memory => self.host.memory(self.current_line()),
        }
    }

    fn assign(&mut self, place: &Place, value: Word) -> Result<(), Box<Fault>> {
        match place {
            Place::Local(slot) => self.scratch.frame[*slot] = value,
            Place::Field(slot, index) => {
                self.scratch.frame[*slot] = value;
                self.host.set_field(self.current_line(), *index, value);
            }
            Place::Variable(id, op) => {
                let op = op.as_deref().map(|op| self.own_op(op)).transpose()?;
                if self.machine.variables[*id].clock
                    && !self.host.not_after(self.host.variable(*id, op), value)
                {
                    return misuse("a clock is set back");
                }
                self.host.set_variable(*id, op, value);
            }
            Place::Memory => self.host.set_memory(self.current_line(), value),
        }
        Ok(())
    }

    fn variable(&mut self, id: usize, op: Option<&Expr>) -> Word {
        let op = op.map(|op| self.eval(op));
        if op.is_some_and(|op| !self.host.owns(op)) {
            self.foreign = true;
            return 0;
        }
        self.host.variable(id, op)
    }

    /// Most operands are slots, so those are read without a call.
    #[inline(always)]
    fn eval(&mut self, expr: &Expr) -> Word {
        match expr {
            Expr::Local(slot) => self.scratch.frame[*slot],
            _ => self.compute(expr),
        }
    }

    fn compute(&mut self, expr: &Expr) -> Word {
        match expr {
            Expr::Const(value, _) => *value,
            Expr::Local(slot) => self.scratch.frame[*slot],
            Expr::Variable(id, op) => self.variable(*id, op.as_deref()),
            Expr::Memory => self.host.memory(self.current_line()),
            Expr::Sender => self.event.sender,
            Expr::Here => self.host.here(),
            Expr::Parent => self.host.parent(),
            Expr::Children => self.host.children(),
            Expr::Now => self.host.now(),
            Expr::IsLocal => self.host.is_local(self.current_line()).into(),
            Expr::EveryWord => self.host.every_word(),
            Expr::Any(states) => self.host.any_line_in(*states).into(),
            Expr::Unary(function, operand) => {
                let value = self.eval(operand);
                self.unary(*function, value)
            }
            Expr::Binary(function, operands) => match (function, self.eval(&operands[0])) {
                (Binary::And, 0) => 0,
                (Binary::Or, 1) => 1,
                (_, left) => {
                    let right = self.eval(&operands[1]);
                    self.binary(*function, left, right)
                }
            },
        }
    }

    #[inline]
    fn unary(&mut self, function: Unary, value: Word) -> Word {
        match function {
            Unary::Not => value ^ 1,
            Unary::Later(by) => self.host.later(value, by),
            Unary::Singleton => {
                Node::from_word(value).map_or(0, |node| self.host.singleton(node.unit))
            }
            Unary::Size => self.host.set_size(value) as Word,
            Unary::OpTest(test) => self.protocol.uses.op_tests[test]
                .contains(self.host.op_class(value))
                .into(),
            Unary::OpWords => self.host.op_words(value),
            Unary::DataWords => self.host.data_words(value),
        }
    }

    #[inline]
    fn binary(&mut self, function: Binary, left: Word, right: Word) -> Word {
        match function {
            Binary::And | Binary::Or => right,
            Binary::Equal => (left == right).into(),
            Binary::Add => left.wrapping_add(right),
            Binary::Subtract => left.wrapping_sub(right),
            Binary::AtMost => (left as i64 <= right as i64).into(),
            Binary::NotAfter => self.host.not_after(left, right).into(),
            Binary::Max => self.host.max(left, right),
            Binary::Union => self.host.set_union(left, right),
            Binary::Without => self.host.set_without(left, right),
            Binary::Member => Node::from_word(left)
                .is_some_and(|node| self.host.set_contains(right, node.unit))
                .into(),
            Binary::MaskUnion => left | right,
            Binary::MaskWithout => left & !right,
            Binary::Merge => self.host.merge(left, right),
            Binary::Only => self.host.only(left, right),
        }
    }
}
