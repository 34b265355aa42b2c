//! Controllers' states and events as small ids, and each step worked out once.

use cohesim_models::{Incomplete, Update, Value};
use cohesim_protocols::ir::{HandlerId, Trigger, Type};
use cohesim_protocols::{ControllerId, Event, Lane, Line, Outcome, Word};
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use smallvec::SmallVec;

use super::footprint::longest_lease;
use crate::fabric::{Concrete, Controller, Effect, Fabric, Op, Packet, Reaction, signal, value_of};
use crate::grid::Grid;
use crate::report::Failure;

pub type Id = u32;
pub type Interner<T> = IndexSet<T, RandomState>;

/// A word of data is a byte, and one of its values means "missing".
const MOST_VALUES: usize = 255;
/// The most ticks that stand for "time passes".
const LONGEST_BURST: u64 = 4096;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Content {
    Packet(Packet),
    /// An encoded [`Op`].
    Op(Word),
    Signal(Trigger, Option<Line>),
    /// The physical clock advances.
    Elapse,
}

/// An event on its way to a controller.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Letter {
    pub to: ControllerId,
    pub content: Content,
}

impl Letter {
    pub fn signal(to: ControllerId, trigger: Trigger, line: Option<Line>) -> Self {
        Self {
            to,
            content: Content::Signal(trigger, line),
        }
    }

    pub const ELAPSE: Self = Self {
        to: 0,
        content: Content::Elapse,
    };

    pub fn event(&self, fabric: &Fabric) -> Option<Event<'_>> {
        match &self.content {
            Content::Packet(packet) => Some(fabric.arrival(packet)),
            Content::Op(op) => Some(fabric.request(op)),
            &Content::Signal(trigger, line) => Some(signal(trigger, line)),
            Content::Elapse => None,
        }
    }
}

/// What the search needs to know of a letter.
#[derive(Clone, Copy)]
pub struct Mark {
    pub to: u32,
    /// Letters with the same queue arrive in order.
    pub queue: Id,
    /// The same for letters that differ only in data, counts and times.
    pub kind: Id,
}

#[derive(PartialEq, Eq, Hash)]
enum Queue {
    Lane(ControllerId, usize, Lane),
    Own(Id),
}

#[derive(Clone, Debug)]
pub enum Fate {
    Taken,
    /// It had effects, and stays queued.
    Kept,
    Stalled,
    /// It stays queued while the physical clock advances to this time.
    Waits(Word),
    /// It is taken, and the physical clock advances to this time.
    Elapses(Word),
    Failed(Box<Failure>),
}

#[derive(Clone, Copy)]
pub struct Answer {
    pub op: Op,
    /// The value that was there if it is performed, and `None` if it is completed.
    pub found: Option<Value>,
}

/// What one letter does to one state of its controller.
pub struct Step {
    pub letter: Id,
    /// The letter's.
    pub mark: Mark,
    pub before: Id,
    pub after: Id,
    pub fate: Fate,
    pub sends: SmallVec<[Id; 4]>,
    pub answers: SmallVec<[Answer; 2]>,
    pub fired: SmallVec<[HandlerId; 2]>,
}

pub struct Tables {
    pub fabric: Fabric,
    pub controllers: Vec<Interner<Controller>>,
    pub letters: Interner<Letter>,
    pub marks: Vec<Mark>,
    pub steps: Vec<Step>,
    /// The value that each byte of data stands for.
    pub values: Interner<Value>,
    /// What each [`Op::value`] writes.
    updates: Interner<Update<Value>>,
    kinds: Interner<Letter>,
    queues: Interner<Queue>,
    /// By letter and state: twice the step, plus one if it stalls.
    step_of: Grid<Id>,
    times: Concrete,
    /// How much time passes at once: enough to end a lease.
    pub burst: u64,
}

impl Tables {
    /// With `short_leases`, every constant that is added to a time is 1.
    pub fn new(fabric: Fabric, short_leases: bool) -> Self {
        let (times, burst) = match short_leases {
            true => (Concrete::up_to(Word::MAX), 1),
            false => (Concrete::REAL, longest_lease(&fabric.protocol) + 1),
        };
        Self {
            controllers: fabric.controllers().map(|_| Interner::default()).collect(),
            fabric,
            letters: Interner::default(),
            marks: Vec::new(),
            steps: Vec::new(),
            values: Interner::from_iter([0]),
            updates: Interner::from_iter([Update::Exchange(0)]),
            kinds: Interner::default(),
            queues: Interner::default(),
            step_of: Grid::default(),
            times,
            burst,
        }
    }

    pub fn intern(&mut self, id: ControllerId, controller: Controller) -> Id {
        self.controllers[id].insert_full(controller).0 as Id
    }

    pub fn controller(&self, id: ControllerId, state: Id) -> &Controller {
        &self.controllers[id][state as usize]
    }

    pub fn byte_of(&mut self, value: Value) -> u8 {
        self.values.insert_full(value).0.min(MOST_VALUES - 1) as u8
    }

    /// The [`Op::value`] of a store or an atomic.
    pub fn byte_of_update(&mut self, update: Update<Value>) -> u8 {
        self.updates.insert_full(update).0.min(MOST_VALUES - 1) as u8
    }

    pub fn changes_a_value(&self, step: Id) -> bool {
        let changes = |op: Op, old| self.updates[usize::from(op.value)].apply(old) != old;
        let mut answers = self.steps[step as usize].answers.iter();
        answers
            .any(|it| it.op.class.kind.writes() && it.found.is_some_and(|old| changes(it.op, old)))
    }

    /// Fails once some value has had no byte left for it.
    pub fn has_room(&self) -> Result<(), Incomplete> {
        match self.values.len().max(self.updates.len()) > MOST_VALUES {
            true => Err(Incomplete::Size("it writes more than 255 different values")),
            false => Ok(()),
        }
    }

    pub fn letter(&mut self, letter: Letter) -> Id {
        let (id, is_new) = self.letters.insert_full(letter);
        if is_new {
            let letter = self.letters[id].clone();
            let lane = match &letter.content {
                Content::Packet(packet) => self.fabric.lane(packet),
                _ => (0, None),
            };
            let queue = match lane {
                (network, Some(lane)) => Queue::Lane(letter.to, network, lane),
                _ => Queue::Own(id as Id),
            };
            let mark = Mark {
                to: letter.to as u32,
                queue: self.queues.insert_full(queue).0 as Id,
                kind: self.kind(letter),
            };
            self.marks.push(mark);
        }
        id as Id
    }

    fn kind(&mut self, mut letter: Letter) -> Id {
        let mut blank = |ty, word: &mut Word| match ty {
            Type::Op => {
                let op = Op::decode(*word);
                *word = Op { value: 0, ..op }.encode();
            }
            Type::Node | Type::Set => {}
            _ => *word = 0,
        };
        match &mut letter.content {
            Content::Packet(packet) => self.fabric.visit_packet(packet, &mut blank),
            Content::Op(op) => blank(Type::Op, op),
            _ => {}
        }
        self.kinds.insert_full(letter).0 as Id
    }

    /// What a letter does to a state of its controller, and whether it stalls.
    #[inline(always)]
    pub fn step(&mut self, before: Id, letter: Id) -> (Id, bool) {
        let known = self.step_of.get(letter, before);
        let both = known.unwrap_or_else(|| self.work_out(before, letter));
        (both / 2, both % 2 == 1)
    }

    #[cold]
    fn work_out(&mut self, before: Id, letter: Id) -> Id {
        let to = self.letters[letter as usize].to;
        let (controller, reaction) = self.react(before, letter);
        let now = self.fabric.now(to, &controller);
        let after = match &controller == self.controller(to, before) {
            true => before,
            false => self.intern(to, controller),
        };
        let fate = match &reaction.outcome {
            _ if self.letters[letter as usize] == Letter::ELAPSE => Fate::Elapses(now + self.burst),
            Err(fault) => Fate::Failed(Box::new(fault.as_ref().into())),
            Ok(Outcome::Done) => Fate::Taken,
            &Ok(Outcome::StalledUntil(time)) => Fate::Waits(time),
            Ok(_) if after == before && reaction.effects.is_empty() => Fate::Stalled,
            Ok(_) => Fate::Kept,
        };
        let (mut sends, mut answers) = (SmallVec::new(), SmallVec::new());
        for effect in reaction.effects {
            match effect {
                Effect::Send { to, packet } => sends.push(self.letter(Letter {
                    to,
                    content: Content::Packet(packet),
                })),
                Effect::Complete(op) => answers.push(Answer { op, found: None }),
                Effect::Perform { op, before, .. } => {
                    let byte = value_of(before, op.words.trailing_zeros() as usize);
                    let found = Some(self.values[usize::from(byte.unwrap_or(0))]);
                    answers.push(Answer { op, found });
                }
            }
        }
        let step = 2 * self.steps.len() as Id + Id::from(matches!(fate, Fate::Stalled));
        self.steps.push(Step {
            letter,
            mark: self.marks[letter as usize],
            before,
            after,
            fate,
            sends,
            answers,
            fired: reaction.fired,
        });
        self.step_of.insert(letter, before, step);
        step
    }

    /// Runs the step function. A tick that only moves a clock is repeated until leases have ended.
    pub fn react(&mut self, before: Id, letter: Id) -> (Controller, Reaction) {
        let letter = &self.letters[letter as usize];
        let mut controller = self.controllers[letter.to][before as usize].clone();
        let Some(event) = letter.event(&self.fabric) else {
            return (controller, Reaction::default());
        };
        let (values, updates) = (&mut self.values, &self.updates);
        let mut writer = |op: Op, _, old: Option<u8>| {
            let new = updates[usize::from(op.value)].apply(values[usize::from(old.unwrap_or(0))]);
            values.insert_full(new).0.min(MOST_VALUES - 1) as u8
        };
        let mut run = |controller: &mut Controller| {
            let mut times = self.times;
            (self.fabric).run(letter.to, controller, event, &mut times, &mut writer)
        };
        let is_silent = |reaction: &Reaction| {
            reaction.outcome == Ok(Outcome::Done) && reaction.effects.is_empty()
        };
        let mut reaction = run(&mut controller);
        if event.trigger == Trigger::Tick && is_silent(&reaction) {
            for _ in 1..self.burst.min(LONGEST_BURST) {
                let mut later = controller.clone();
                let next = run(&mut later);
                for &handler in &next.fired {
                    if !reaction.fired.contains(&handler) {
                        reaction.fired.push(handler);
                    }
                }
                if !is_silent(&next) {
                    break;
                }
                controller = later;
            }
        }
        (controller, reaction)
    }

    /// An estimate, which takes each entry at a typical size.
    pub fn bytes(&self) -> usize {
        let states: usize = self.controllers.iter().map(Interner::len).sum();
        states * (140 + 48 * self.fabric.shape.lines)
            + self.letters.len() * 200
            + size_of_val(&self.steps[..])
            + self.step_of.bytes()
    }
}
