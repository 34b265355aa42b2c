//! A running thread, as an instruction window with renamed registers and no speculation.
//!
//! The thread fetches into its window as far as its branches are known. Fetching makes no choice, so
//! the order in which replies come does not change where a thread ends up.

use cohesim_models::{Barrier, Incomplete, Instruction, Operand, Update, Value};
use cohesim_protocols::{Issue, OpKind};

use super::code::{Tag, ThreadCode};
use crate::model::drivers::lifecycle::Lifecycle;
use crate::model::monitors::history::History;
use crate::report::Failure;

/// A thread remembers each barrier that it has come to, so a loop must not add them without end.
const MOST_ARRIVALS: usize = 256;

/// A set of a window's entries, one bit each.
pub type Entries = u32;

/// Where the value of a register or an operand comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    Known(Value),
    /// The result of an entry of the window.
    Awaited(Tag),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Entry {
    pub tag: Tag,
    instruction: Instruction<Source>,
    pub issued: bool,
    pub life: Lifecycle,
    /// The value that it found, kept until it retires.
    read: Value,
}

impl Entry {
    /// The instruction, once all its inputs are known.
    fn resolved(&self) -> Option<Instruction<Value>> {
        resolved(self.instruction)
    }

    /// What it does to its word, if it writes and its inputs are known.
    pub fn update(&self) -> Option<Update<Value>> {
        match self.resolved()? {
            Instruction::Store { value, .. } => Some(Update::Exchange(value)),
            Instruction::Atomic { update, .. } => Some(update),
            _ => None,
        }
    }

    fn is_mark(&self) -> bool {
        matches!(self.instruction, Instruction::Mark(_))
    }

    fn kind(&self) -> Option<OpKind> {
        self.instruction.operation().map(|(kind, ..)| kind)
    }
}

fn resolved(instruction: Instruction<Source>) -> Option<Instruction<Value>> {
    let mut known = true;
    let values = instruction.map(|source| match source {
        Source::Known(value) => value,
        Source::Awaited(_) => {
            known = false;
            0
        }
    });
    known.then_some(values)
}

fn awaits(instruction: Instruction<Source>, tag: Tag) -> bool {
    let mut found = false;
    instruction.map(|source| found |= source == Source::Awaited(tag));
    found
}

/// Whether an entry of the window can go on, or the thread can fetch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Readiness {
    Ready,
    /// The load can take the value of the last of these buffered stores.
    Forwards(Entries),
    /// The entry waits for the protocol.
    Issued,
    /// Nothing happens as long as any one of these entries stays.
    Blocked(Entries),
    /// Nothing is fetched until some entry retires.
    WindowFull,
    Paused(Pause),
    /// No code is left to fetch.
    Finished,
}

/// What a move does to a thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ThreadInput {
    Issued(Tag),
    /// With the value that the operation found.
    Performed(Tag, Value),
    Completed(Tag),
    Forwarded(Tag),
    /// The thread's [`Pause`] ends.
    Resumed,
}

impl ThreadInput {
    /// The input as two numbers, which compare without a branch on the variant.
    #[inline]
    pub fn key(self) -> (u16, Value) {
        let (variant, tag, value) = match self {
            Self::Issued(tag) => (0, tag, 0),
            Self::Performed(tag, value) => (1, tag, value),
            Self::Completed(tag) => (2, tag, 0),
            Self::Forwarded(tag) => (3, tag, 0),
            Self::Resumed => (4, 0, 0),
        };
        (u16::from_le_bytes([variant, tag]), value)
    }
}

/// Why a thread fetches nothing until a move resumes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pause {
    /// It has jumped back. Each round of a loop is a move, so that fetching always ends.
    LoopBack,
    Barrier(Barrier<Value>),
    /// It waits until no other thread of its warp is at an earlier instruction.
    Lockstep,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ThreadState {
    /// The next micro-operation to fetch.
    pub next: usize,
    registers: Vec<Source>,
    /// In program order.
    pub window: Vec<Entry>,
    pub pause: Option<Pause>,
    /// The barriers that it has come to, in order.
    pub arrivals: Vec<Barrier<Value>>,
    pub history: History,
}

impl ThreadState {
    pub fn new(code: &ThreadCode) -> Self {
        let mut thread = Self {
            next: 0,
            registers: (code.registers.iter().copied().map(Source::Known)).collect(),
            window: Vec::new(),
            pause: None,
            arrivals: Vec::new(),
            history: History::default(),
        };
        thread.fetch_ahead(code);
        thread
    }

    /// Whether an entry of the window has yet to complete.
    pub fn is_waiting(&self) -> bool {
        self.window.iter().any(|entry| !entry.life.completed)
    }

    pub fn has_finished(&self, code: &ThreadCode) -> bool {
        self.fetch_readiness(code) == Readiness::Finished && !self.is_waiting()
    }

    /// Fails once a loop has made what the thread remembers too long to search.
    pub fn check_limits(&self) -> Result<(), Incomplete> {
        self.history.has_room()?;
        match self.arrivals.len() > MOST_ARRIVALS {
            true => Err(Incomplete::Size("a thread comes to more than 256 barriers")),
            false => Ok(()),
        }
    }

    /// The registers of a thread that has finished. Those that the test does not name are 0.
    pub fn registers(&self) -> Vec<Value> {
        let value = |source: &Source| match *source {
            Source::Known(value) => value,
            Source::Awaited(_) => 0,
        };
        self.registers.iter().map(value).collect()
    }

    pub fn readiness(&self, index: usize, issue: Issue) -> Readiness {
        let entry = &self.window[index];
        if entry.issued {
            return Readiness::Issued;
        }
        let (mut blockers, mut buffered) = (self.awaited_by(entry.instruction), 0);
        if entry.is_mark() {
            blockers |= self.entries(Entry::is_mark) & ((1 << index) - 1);
        }
        for (place, earlier) in self.window[..index].iter().enumerate() {
            let (Some(first), Some(second), false) =
                (earlier.kind(), entry.kind(), earlier.life.completed)
            else {
                continue;
            };
            let location = entry.instruction.location();
            let share = location.is_some() && location == earlier.instruction.location();
            if share && issue.forwards(first, second) {
                buffered |= 1 << place;
                blockers |= self.awaited_by(earlier.instruction);
            } else if !issue.overlaps(first, second, share) {
                blockers |= 1 << place;
            }
        }
        match (blockers, buffered) {
            (0, 0) => Readiness::Ready,
            (0, _) => Readiness::Forwards(buffered),
            _ => Readiness::Blocked(blockers),
        }
    }

    /// Whether more can be fetched into the window.
    pub fn fetch_readiness(&self, code: &ThreadCode) -> Readiness {
        let instruction = match (self.pause, self.peek(code)) {
            (Some(pause), _) => return Readiness::Paused(pause),
            (None, None) => return Readiness::Finished,
            (None, Some(instruction)) => instruction,
        };
        let blockers = match instruction {
            Instruction::Branch { .. } | Instruction::Jump { .. } => self.awaited_by(instruction),
            Instruction::Barrier(_) => self.entries(|entry| !entry.life.completed),
            _ if self.window.len() == Entries::BITS as usize => return Readiness::WindowFull,
            // A loop's next round waits for the same entry of its last round, which keeps windows finite.
            _ => self.entries(|entry| usize::from(entry.tag) == self.next),
        };
        match blockers {
            0 => Readiness::Ready,
            _ => Readiness::Blocked(blockers),
        }
    }

    /// The value that a load takes from the store buffer.
    pub fn forwarded(&self, tag: Tag) -> Option<Value> {
        let index = self.window.iter().position(|entry| entry.tag == tag)?;
        let location = self.window[index].instruction.location();
        let mut earlier = self.window[..index].iter().rev();
        earlier.find_map(|entry| match entry.resolved()? {
            Instruction::Store {
                location: at,
                value,
                ..
            } if Some(at) == location && !entry.life.completed => Some(value),
            _ => None,
        })
    }

    pub(super) fn apply(&mut self, input: ThreadInput, code: &ThreadCode) -> Result<(), Failure> {
        match input {
            ThreadInput::Resumed => self.pause = None,
            ThreadInput::Issued(tag)
            | ThreadInput::Performed(tag, _)
            | ThreadInput::Completed(tag)
            | ThreadInput::Forwarded(tag) => self.advance_entry(tag, input, code)?,
        }
        self.fetch_ahead(code);
        Ok(())
    }

    /// Marks wait in the window for their values, so that they hold no access back, and take effect
    /// in their own order. A failure comes with the index of its instruction.
    pub(super) fn record_marks(&mut self, code: &ThreadCode) -> Result<(), (usize, Failure)> {
        while let Some(index) = self.window.iter().position(Entry::is_mark)
            && let Some(Instruction::Mark(mark)) = self.window[index].resolved()
        {
            let origin = code.micro_ops[usize::from(self.window.remove(index).tag)].origin;
            (self.history.record(mark)).map_err(|failure| (origin, failure))?;
            self.fetch_ahead(code);
        }
        Ok(())
    }

    fn advance_entry(
        &mut self,
        tag: Tag,
        input: ThreadInput,
        code: &ThreadCode,
    ) -> Result<(), Failure> {
        let class = code.micro_ops[usize::from(tag)].class;
        let class = class.expect("only a request is issued or answered");
        let index = self.window.iter().position(|entry| entry.tag == tag);
        let (mut life, mut read) = index.map_or((Lifecycle::RETIRED, 0), |index| {
            (self.window[index].life, self.window[index].read)
        });
        match input {
            ThreadInput::Performed(_, value) => life.perform(class.kind).map(|()| read = value)?,
            ThreadInput::Completed(_) => life.complete(class.kind, class.may_be_posted())?,
            ThreadInput::Forwarded(_) => {
                (life, read) = (Lifecycle::RETIRED, self.forwarded(tag).unwrap_or_default())
            }
            ThreadInput::Issued(_) | ThreadInput::Resumed => {}
        }
        match index {
            Some(index) if life == Lifecycle::RETIRED => self.retire(index, read),
            Some(index) => {
                let entry = &mut self.window[index];
                (entry.issued, entry.life, entry.read) = (true, life, read);
            }
            None => {}
        }
        Ok(())
    }

    /// Takes an entry out of the window, and gives its result to all that wait for it.
    fn retire(&mut self, index: usize, value: Value) {
        let entry = self.window.remove(index);
        let (awaited, value) = (
            Source::Awaited(entry.tag),
            entry.instruction.ty().cast(value),
        );
        let fill = |source| match source == awaited {
            true => Source::Known(value),
            false => source,
        };
        for register in &mut self.registers {
            *register = fill(*register);
        }
        for entry in &mut self.window {
            entry.instruction = entry.instruction.map(fill);
        }
    }

    fn peek(&self, code: &ThreadCode) -> Option<Instruction<Source>> {
        let source = |operand| match operand {
            Operand::Constant(value) => Source::Known(value),
            Operand::Register(register) => self.registers[register.0],
        };
        Some(code.micro_ops.get(self.next)?.instruction.map(source))
    }

    fn entries(&self, wanted: impl Fn(&Entry) -> bool) -> Entries {
        let places = self.window.iter().enumerate();
        places.fold(0, |set, (place, entry)| {
            set | Entries::from(wanted(entry)) << place
        })
    }

    fn awaited_by(&self, instruction: Instruction<Source>) -> Entries {
        self.entries(|entry| awaits(instruction, entry.tag))
    }

    fn fetch_ahead(&mut self, code: &ThreadCode) {
        loop {
            let result =
                |(index, entry): (usize, &Entry)| Some((index, entry.resolved()?.computed()?));
            if let Some((index, value)) = self.window.iter().enumerate().find_map(result) {
                self.retire(index, value);
            } else if let (Readiness::Ready, Some(next)) =
                (self.fetch_readiness(code), self.peek(code))
            {
                self.fetch(next, code);
            } else {
                return self.clear_dead_values(code);
            }
        }
    }

    fn fetch(&mut self, instruction: Instruction<Source>, code: &ThreadCode) {
        let tag = self.next as Tag;
        self.next += 1;
        match resolved(instruction) {
            _ if code.micro_ops[usize::from(tag)].is_lockstep_point => {
                self.pause = Some(Pause::Lockstep)
            }
            Some(jump @ (Instruction::Branch { .. } | Instruction::Jump { .. })) => {
                if let Some(target) = jump.taken_target() {
                    self.pause = (target < self.next).then_some(Pause::LoopBack);
                    self.next = target;
                }
            }
            Some(Instruction::Barrier(barrier)) => {
                self.arrivals.push(barrier);
                self.pause = barrier.waits.then_some(Pause::Barrier(barrier));
            }
            _ => {
                let kind = instruction.operation().map(|(kind, ..)| kind);
                let output = instruction.output();
                let output = output.filter(|to| code.live(self.next)[to.0]);
                if let Some(to) = output {
                    self.registers[to.0] = Source::Awaited(tag);
                }
                if kind.is_some() || output.is_some() || matches!(instruction, Instruction::Mark(_))
                {
                    self.window.push(Entry {
                        tag,
                        instruction,
                        issued: false,
                        life: Lifecycle::new(kind == Some(OpKind::Fence)),
                        read: 0,
                    });
                }
            }
        }
    }

    /// Values that can no longer matter would only split states.
    fn clear_dead_values(&mut self, code: &ThreadCode) {
        for (register, live) in self.registers.iter_mut().zip(code.live(self.next)) {
            if !live {
                *register = Source::Known(0);
            }
        }
        for index in 0..self.window.len() {
            let tag = self.window[index].tag;
            if !self.registers.contains(&Source::Awaited(tag))
                && self.entries(|entry| awaits(entry.instruction, tag)) == 0
            {
                self.window[index].read = 0;
            }
        }
    }
}
