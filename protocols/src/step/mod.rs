//! The step function: the one interpreter that the checker and the timing model share.

mod code;
mod run;

use smallvec::SmallVec;

use crate::host::Host;
use crate::ir::{Machine, MachineId, Protocol, QueueId, Trigger};
use crate::op::OpKind;
pub(crate) use code::Code;
use run::Run;

/// A value of any [`Type`](crate::ir::Type).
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
#[derive(Clone, Debug, Default)]
pub struct Interpreter {
    frame: Vec<Word>,
    lines: Vec<Line>,
    nodes: Vec<Word>,

    retries: Vec<Retry>,
}

#[derive(Clone, Copy, Debug)]
enum Retry {
    Op(Word),
    Queue(QueueId, Option<Line>),
}

impl Interpreter {
    /// Handles one event, atomically, at the controller of `machine` that `host` stands for.
    /// After a fault the controller's state is not meaningful.
    #[inline]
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
        Run::new(self, protocol, &protocol.machines[machine], host, &event).choose()
    }

    #[inline(always)]
    fn handle<H: Host>(
        &mut self,
        protocol: &Protocol,
        machine: &Machine,
        host: &mut H,
        event: Event<'_>,
        depth: usize,
    ) -> Result<Outcome, Box<Fault>> {
        let earlier_retries = self.retries.len();
        let outcome = Run::new(self, protocol, machine, host, &event).dispatch()?;
        if self.retries.len() > earlier_retries {
            self.retry(protocol, machine, host, earlier_retries, depth)?;
        }
        Ok(outcome)
    }

    /// Handles again what the last handler asked for, which follows the `earlier_retries`.
    #[inline(never)]
    fn retry<H: Host>(
        &mut self,
        protocol: &Protocol,
        machine: &Machine,
        host: &mut H,
        earlier_retries: usize,
        depth: usize,
    ) -> Result<(), Box<Fault>> {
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
        Ok(())
    }
}

#[cold]
fn misuse<T>(what: &'static str) -> Result<T, Box<Fault>> {
    Err(Box::new(Fault::Misuse(what)))
}
