//! Each move's effect with the times left open, worked out once for every way that its
//! comparisons can go.
//!
//! A part is interned with its times numbered from 1 in the order of visiting. A path's operands
//! are 0 for the constant, then the times of the things that it reads, then those that it makes.

use std::rc::Rc;

use cohesim_protocols::Word;
use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use itertools::Itertools;
use smallvec::SmallVec;

use super::Abandon;
use super::zone::{CAPACITY, TimeOp, Var, Zone};
use crate::engines::memo::Memo;
use crate::model::fabric::{Stop, Times};
use crate::model::symmetry::Permutation;
use crate::model::system::{Change, Input, Move, Part, PartId, Summary, System};

/// The most ways in which one move's comparisons may go.
const MOST_PATHS: usize = 4096;

pub type Id = u32;
pub type Moves = Rc<[(Move, Path)]>;
pub type Vars = SmallVec<[Var; 16]>;

/// A part or a batch of inputs, and what its times are.
#[derive(Clone)]
pub struct Bound {
    pub part: PartId,
    pub id: Id,
    pub times: Vars,
}

/// One way for a move, or for a part's taking of inputs, to go.
pub struct Path {
    pub ops: Vec<TimeOp>,
    /// `None` if it fails.
    pub result: Option<Written>,
}

#[derive(Default)]
pub struct Written {
    pub parts: SmallVec<[Bound; 2]>,
    pub batches: Vec<Bound>,
}

#[derive(Default)]
pub struct Column {
    pub values: IndexSet<Part, RandomState>,
    /// By id: how many times it holds, and its summary.
    pub facts: Vec<(usize, Summary)>,
    batches: IndexSet<Vec<Input>, RandomState>,
}

pub struct Symbolic<'a> {
    pub system: &'a System,
    pub columns: Vec<Column>,
    moves: HashMap<(usize, Id, Id), Moves>,
    applied: HashMap<(PartId, Id, Id), Rc<[Path]>>,
    /// For each part, an index into `imaged` by permutation and id.
    images: Vec<Memo<u32>>,
    imaged: Vec<Bound>,
}

impl<'a> Symbolic<'a> {
    pub fn new(system: &'a System) -> Self {
        let columns = system.roles.iter().map(|_| Column::default()).collect();
        Self {
            system,
            columns,
            moves: HashMap::default(),
            applied: HashMap::default(),
            images: system.roles.iter().map(|_| Memo::default()).collect(),
            imaged: Vec::new(),
        }
    }

    pub fn intern(&mut self, part: PartId, mut value: Part) -> Bound {
        let mut times = Vars::new();
        self.system
            .visit_times(part, &mut value, &mut numbering(&mut times));
        let column = &mut self.columns[part];
        let (id, is_new) = column.values.insert_full(value);
        if is_new {
            column
                .facts
                .push((times.len(), self.system.summary(part, &column.values[id])));
        }
        Bound {
            part,
            id: id as Id,
            times,
        }
    }

    /// A value whose times come after `before` others, and how many there are then.
    fn opened(&self, part: PartId, id: Id, before: usize) -> (Part, usize) {
        let column = &self.columns[part];
        let mut value = column.values[id as usize].clone();
        self.system
            .visit_times(part, &mut value, &mut |time| *time += before as Word);
        (value, before + column.facts[id as usize].0)
    }

    /// The paths of a action. They read the controller, and then the source if that is another part.
    pub fn moves(
        &mut self,
        action_index: usize,
        source: Id,
        controller: Id,
    ) -> Result<Moves, Abandon> {
        if let Some(known) = self.moves.get(&(action_index, source, controller)) {
            return Ok(Rc::clone(known));
        }
        let (system, action) = (self.system, self.system.actions[action_index]);
        let (before, count) = self.opened(action.controller, controller, 0);
        let (enabling, count) = self.opened(
            action.source,
            source,
            if action.source == action.controller {
                0
            } else {
                count
            },
        );
        let mut paths = Vec::new();
        let events = system.enabled_events(action, &enabling).into_iter();
        for (event, value) in events.cartesian_product([0, 1]) {
            let made = Move {
                action,
                event,
                value,
            };
            let step =
                |times: &mut dyn Times| system.step_controller(&made, [&enabling, &before], times);
            for (ops, stepped) in every_way(count, step)? {
                let result = match stepped.change.filter(|_| value == 0 || stepped.chose) {
                    Some(Err(Stop::Failed(_))) => None,
                    None | Some(Err(_)) => continue,
                    Some(Ok(change)) => {
                        Some(self.written(action.controller, action.source, change))
                    }
                };
                paths.push((made.clone(), Path { ops, result }));
            }
        }
        Ok(Rc::clone(
            self.moves
                .entry((action_index, source, controller))
                .or_insert(paths.into()),
        ))
    }

    fn written(&mut self, controller: PartId, source: PartId, change: Change) -> Written {
        let mut written = Written::default();
        written
            .parts
            .push(self.intern(controller, change.controller));
        written
            .parts
            .extend(change.source.map(|rest| self.intern(source, rest)));
        for (part, inputs) in &change.inputs.into_iter().chunk_by(|&(part, _)| part) {
            let (mut batch, mut times) =
                (inputs.map(|(_, input)| input).collect_vec(), Vars::new());
            batch.iter_mut().for_each(|input| {
                self.system
                    .visit_input_times(input, &mut numbering(&mut times))
            });
            written.batches.push(Bound {
                part,
                id: self.columns[part].batches.insert_full(batch).0 as Id,
                times,
            });
        }
        written
    }

    /// The paths on which a part takes a batch. They read the part, and then the batch.
    pub fn apply_input(
        &mut self,
        part: PartId,
        id: Id,
        batch: &Bound,
    ) -> Result<Rc<[Path]>, Abandon> {
        if let Some(known) = self.applied.get(&(part, id, batch.id)) {
            return Ok(Rc::clone(known));
        }
        let system = self.system;
        let (before, count) = self.opened(part, id, 0);
        let mut inputs = self.columns[part].batches[batch.id as usize].clone();
        inputs
            .iter_mut()
            .for_each(|input| system.visit_input_times(input, &mut |time| *time += count as Word));
        let ways = every_way(count + batch.times.len(), |times| {
            let mut value = before.clone();
            inputs
                .iter()
                .try_for_each(|input| system.apply_input(part, &mut value, input, times))
                .map(|()| value)
        })?;
        let paths = ways.into_iter().filter_map(|(ops, result)| match result {
            Err(Stop::Pruned | Stop::Cut | Stop::Full) => None,
            Err(Stop::Failed(_)) => Some(Path { ops, result: None }),
            Ok(value) => {
                let parts = smallvec::smallvec![self.intern(part, value)];
                Some(Path {
                    ops,
                    result: Some(Written {
                        parts,
                        batches: Vec::new(),
                    }),
                })
            }
        });
        let paths = paths.collect();
        Ok(Rc::clone(
            self.applied.entry((part, id, batch.id)).or_insert(paths),
        ))
    }

    /// A value under the permutation with this number; its times are given as the original's.
    #[inline]
    pub fn image(
        &mut self,
        (number, permutation): (usize, &Permutation),
        part: PartId,
        id: Id,
    ) -> &Bound {
        let known = self.images[part].get(number as u32, id);
        let index = known.unwrap_or_else(|| self.make_image((number, permutation), part, id));
        &self.imaged[index as usize]
    }

    #[cold]
    fn make_image(
        &mut self,
        (number, permutation): (usize, &Permutation),
        part: PartId,
        id: Id,
    ) -> u32 {
        let renamed = permutation.part(self.system, part, &self.columns[part].values[id as usize]);
        let (image, index) = (
            self.intern(permutation.parts[part], renamed),
            self.imaged.len() as u32,
        );
        self.images[part].insert(number as u32, id, index);
        self.imaged.push(image);
        index
    }

    pub fn bytes(&self) -> usize {
        2000 * self.moves.len() + 400 * self.applied.len() + 100 * self.imaged.len()
    }
}

/// Replaces each time by its number, and notes what it was.
fn numbering(times: &mut Vars) -> impl FnMut(&mut Word) {
    |time| {
        times.push(*time as Var);
        *time = times.len() as Word;
    }
}

/// Runs `step` on `count` unknown times, once for each way that its comparisons can go.
fn every_way<T>(
    count: usize,
    mut step: impl FnMut(&mut dyn Times) -> T,
) -> Result<Vec<(Vec<TimeOp>, T)>, Abandon> {
    let (mut ways, mut script) = (Vec::new(), Vec::new());
    while count < CAPACITY && ways.len() < MOST_PATHS {
        let mut recorder = Recorder {
            zone: Zone::unordered(1 + count),
            ops: Vec::new(),
            script,
            asked: 0,
            is_full: false,
        };
        let result = step(&mut recorder);
        if recorder.is_full {
            break;
        }
        ways.push((recorder.ops, result));
        script = recorder.script;
        let Some(last_yes) = script.iter().rposition(|&answer| answer) else {
            return Ok(ways);
        };
        script.truncate(last_yes);
        script.push(false);
    }
    Err(Abandon::TooManyTimes)
}

/// Answers undecided comparisons from a script, and yes once that runs out.
struct Recorder {
    zone: Zone,
    ops: Vec<TimeOp>,
    script: Vec<bool>,
    asked: usize,
    is_full: bool,
}

impl Times for Recorder {
    fn not_after(&mut self, a: Word, b: Word) -> bool {
        let (a, b) = (a as Var, b as Var);
        if self.zone.knows(a, b, false) || self.zone.knows(b, a, true) {
            return self.zone.knows(a, b, false);
        }
        if self.asked == self.script.len() {
            self.script.push(true);
        }
        let answer = self.script[self.asked];
        self.asked += 1;
        let (low, high) = if answer { (a, b) } else { (b, a) };
        self.zone.assume(low, high, !answer);
        self.ops.push(TimeOp::Assume(low, high, !answer));
        answer
    }

    fn elapse(&mut self, now: Word, _: u64) -> Word {
        self.later(now, u64::MAX)
    }

    fn later(&mut self, time: Word, by: u64) -> Word {
        self.ops.push(TimeOp::Later(time as Var, by == 1));
        let new = self.zone.later(time as Var, by == 1);
        self.is_full |= new.is_none();
        new.map_or(time, Word::from)
    }
}
