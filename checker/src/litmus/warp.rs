//! A warp running a thread.
//!
//! It reads ahead into a window as far as its branches are known, and never guesses. Reading ahead
//! makes no choice, so the order in which answers come does not change where a warp ends up.

use cohesim_models::{Barrier, Instruction, Operand, Value};
use cohesim_protocols::{Issue, OpKind};

use super::program::{Program, Tag};
use crate::report::{Failure, Kind};
use crate::transactions::History;

/// A set of a window's entries, one bit each.
pub type Entries = u32;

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
    performed: bool,
    pub completed: bool,
    read: Value,
}

impl Entry {
    /// The instruction, once all its inputs are known.
    pub fn resolved(&self) -> Option<Instruction<Value>> {
        resolved(self.instruction)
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

/// What an entry of the window, or the code beyond it, can do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// Go to the L1.
    Ready,
    /// Take the value of the last of these buffered stores.
    Forwards(Entries),
    /// Wait for the protocol.
    Issued,
    /// Nothing, as long as any one of these entries stays.
    Blocked(Entries),
    /// Nothing, until some entry leaves.
    Full,
    /// Go round a loop.
    Turning,
    /// Leave a barrier, if it is open.
    Meeting(Barrier<Value>),
    /// Take its next step, if no other thread of its warp is earlier.
    Gated,
    Finished,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    Issued(Tag),
    /// With the value that was there.
    Performed(Tag, Value),
    Completed(Tag),
    Forwarded(Tag),
    /// It turns or leaves a barrier.
    Resumed,
}

impl Input {
    /// The same in a form that is compared without a branch on the variant.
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Pause {
    Turning,
    Meeting(Barrier<Value>),
    Gated,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Warp {
    /// The next piece to read.
    pub at: usize,
    registers: Vec<Source>,
    /// In program order.
    pub window: Vec<Entry>,
    pause: Option<Pause>,
    pub arrivals: Vec<Barrier<Value>>,
    pub history: History,
}

impl Warp {
    pub fn new(program: &Program) -> Self {
        let mut warp = Self {
            at: 0,
            registers: (program.registers.iter().copied().map(Source::Known)).collect(),
            window: Vec::new(),
            pause: None,
            arrivals: Vec::new(),
            history: History::default(),
        };
        warp.read_ahead(program);
        warp
    }

    /// The registers of a warp that has finished. Those that the test does not name are 0.
    pub fn registers(&self) -> Vec<Value> {
        let value = |source: &Source| match *source {
            Source::Known(value) => value,
            Source::Awaited(_) => 0,
        };
        self.registers.iter().map(value).collect()
    }

    pub fn standing(&self, index: usize, issue: Issue) -> Standing {
        let entry = &self.window[index];
        if entry.issued {
            return Standing::Issued;
        }
        let (mut blockers, mut buffered) = (self.awaited_by(entry.instruction), 0);
        if entry.is_mark() {
            blockers |= self.entries(Entry::is_mark) & ((1 << index) - 1);
        }
        for (place, earlier) in self.window[..index].iter().enumerate() {
            let (Some(first), Some(second), false) =
                (earlier.kind(), entry.kind(), earlier.completed)
            else {
                continue;
            };
            let location = entry.instruction.location();
            let share = location.is_some() && location == earlier.instruction.location();
            if share && (issue, first, second) == (Issue::StoreBuffer, OpKind::Store, OpKind::Load)
            {
                buffered |= 1 << place;
                blockers |= self.awaited_by(earlier.instruction);
            } else if !issue.overlaps(first, second, share) {
                blockers |= 1 << place;
            }
        }
        match (blockers, buffered) {
            (0, 0) => Standing::Ready,
            (0, _) => Standing::Forwards(buffered),
            _ => Standing::Blocked(blockers),
        }
    }

    /// The standing of the code beyond the window; `Ready` if more can be read.
    pub fn beyond(&self, program: &Program) -> Standing {
        let instruction = match (self.pause, self.next(program)) {
            (Some(Pause::Turning), _) => return Standing::Turning,
            (Some(Pause::Meeting(barrier)), _) => return Standing::Meeting(barrier),
            (Some(Pause::Gated), _) => return Standing::Gated,
            (None, None) => return Standing::Finished,
            (None, Some(instruction)) => instruction,
        };
        let blockers = match instruction {
            Instruction::Branch { .. } | Instruction::Jump { .. } => self.awaited_by(instruction),
            Instruction::Barrier(_) => self.entries(|entry| !entry.completed),
            _ if self.window.len() == Entries::BITS as usize => return Standing::Full,
            // A loop's next round waits for the same piece of its last, which keeps windows finite.
            _ => self.entries(|entry| usize::from(entry.tag) == self.at),
        };
        match blockers {
            0 => Standing::Ready,
            _ => Standing::Blocked(blockers),
        }
    }

    /// The value that the entry at `index` takes from the store buffer.
    pub fn forwarded(&self, index: usize) -> Option<Value> {
        let location = self.window[index].instruction.location();
        let mut earlier = self.window[..index].iter().rev();
        earlier.find_map(|entry| match entry.resolved()? {
            Instruction::Store {
                location: at,
                value,
                ..
            } if Some(at) == location && !entry.completed => Some(value),
            _ => None,
        })
    }

    pub fn take(&mut self, input: Input, program: &Program) -> Result<(), Failure> {
        match input {
            Input::Resumed => self.pause = None,
            Input::Issued(tag)
            | Input::Performed(tag, _)
            | Input::Completed(tag)
            | Input::Forwarded(tag) => self.update(tag, input).map_err(|fault| {
                let class = program.code[usize::from(tag)].class;
                let name = class.map_or("operation", |class| class.kind.name());
                Failure::new(Kind::Misuse, format!("the {name} {fault}"))
            })?,
        }
        self.read_ahead(program);
        Ok(())
    }

    /// Marks wait in the window for their values, so that they hold no access back, and take effect
    /// in their own order. A failure comes with its instruction.
    pub fn record_marks(&mut self, program: &Program) -> Result<(), (usize, Failure)> {
        while let Some(index) = self.window.iter().position(Entry::is_mark)
            && let Some(Instruction::Mark(mark)) = self.window[index].resolved()
        {
            let origin = program.code[usize::from(self.window.remove(index).tag)].origin;
            (self.history.record(mark)).map_err(|failure| (origin, failure))?;
            self.read_ahead(program);
        }
        Ok(())
    }

    fn update(&mut self, tag: Tag, input: Input) -> Result<(), &'static str> {
        let twice = match input {
            Input::Performed(..) => "is performed a second time",
            _ => "is completed a second time",
        };
        let index = (self.window.iter().position(|entry| entry.tag == tag)).ok_or(twice)?;
        let forwarded = self.forwarded(index);
        let entry = &mut self.window[index];
        match input {
            Input::Performed(..) if entry.performed => return Err(twice),
            Input::Completed(_) if entry.completed => return Err(twice),
            Input::Completed(_) if !entry.performed && entry.kind() != Some(OpKind::Store) => {
                return Err("is completed before it is performed");
            }
            Input::Performed(_, value) => (entry.performed, entry.read) = (true, value),
            Input::Completed(_) => entry.completed = true,
            Input::Forwarded(_) => {
                (entry.performed, entry.completed) = (true, true);
                entry.read = forwarded.unwrap_or_default();
            }
            Input::Issued(_) | Input::Resumed => entry.issued = true,
        }
        if entry.performed && entry.completed {
            let value = entry.read;
            self.retire(index, value);
        }
        Ok(())
    }

    fn retire(&mut self, index: usize, value: Value) {
        let awaited = Source::Awaited(self.window.remove(index).tag);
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

    fn next(&self, program: &Program) -> Option<Instruction<Source>> {
        let source = |operand| match operand {
            Operand::Constant(value) => Source::Known(value),
            Operand::Register(register) => self.registers[register.0],
        };
        Some(program.code.get(self.at)?.instruction.map(source))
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

    fn read_ahead(&mut self, program: &Program) {
        loop {
            let result = |(index, entry): (usize, &Entry)| match entry.resolved()? {
                Instruction::Move { value, .. } => Some((index, value)),
                Instruction::Compute {
                    op, left, right, ..
                } => Some((index, op.apply(left, right))),
                _ => None,
            };
            if let Some((index, value)) = self.window.iter().enumerate().find_map(result) {
                self.retire(index, value);
            } else if let (Standing::Ready, Some(next)) = (self.beyond(program), self.next(program))
            {
                self.read(next, program);
            } else {
                return self.forget(program);
            }
        }
    }

    fn read(&mut self, instruction: Instruction<Source>, program: &Program) {
        let tag = self.at as Tag;
        self.at += 1;
        match resolved(instruction) {
            _ if program.code[usize::from(tag)].is_gate => self.pause = Some(Pause::Gated),
            Some(Instruction::Branch {
                when, left, right, ..
            }) if !when.holds(left, right) => {}
            Some(Instruction::Branch { target, .. } | Instruction::Jump { target }) => {
                self.pause = (target < self.at).then_some(Pause::Turning);
                self.at = target;
            }
            Some(Instruction::Barrier(barrier)) => {
                self.arrivals.push(barrier);
                self.pause = barrier.waits.then_some(Pause::Meeting(barrier));
            }
            _ => {
                let kind = instruction.operation().map(|(kind, ..)| kind);
                let output = instruction.output();
                let output = output.filter(|to| program.live(self.at)[to.0]);
                if let Some(to) = output {
                    self.registers[to.0] = Source::Awaited(tag);
                }
                if kind.is_some() || output.is_some() || matches!(instruction, Instruction::Mark(_))
                {
                    self.window.push(Entry {
                        tag,
                        instruction,
                        issued: false,
                        performed: kind == Some(OpKind::Fence),
                        completed: false,
                        read: 0,
                    });
                }
            }
        }
    }

    /// Values that can no longer matter would only split states.
    fn forget(&mut self, program: &Program) {
        for (register, live) in self.registers.iter_mut().zip(program.live(self.at)) {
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
