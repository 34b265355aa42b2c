//! Symbolic execution of moves: each is run once for every way that its comparisons of times can
//! go.
//!
//! A part is interned with its times numbered from 1 in the order of visiting. A path's operands
//! are 0 for the constant, then the times of the values that it reads, then those that it makes.

use std::hash::BuildHasher;
use std::rc::Rc;

use cohesim_protocols::Word;
use cohesim_protocols::ir::BranchId;
use foldhash::fast::RandomState;
use foldhash::quality::FixedState;
use indexmap::IndexSet;
use itertools::Itertools;
use smallvec::SmallVec;

use super::inconclusive::Inconclusive;
use super::zone::{CAPACITY, TimeOp, Var, Zone};
use crate::engines::memo::{Cell, Memo};
use crate::model::fabric::{Scripts, Stop, Times};
use crate::model::monitors::knowledge::Flow;
use crate::model::symmetry::Permutation;
use crate::model::system::{
    Change, InFlight, Input, Move, Part, PartId, Pruned, Starts, StepResult, Summary, System,
};

/// The most ways in which one move's comparisons may go.
const MOST_PATHS: usize = 4096;

pub type SymbolicId = u32;
pub type Vars = SmallVec<[Var; 16]>;

/// An interned value of a part, or list of inputs for it, with the variables that its times stand
/// for.
#[derive(Clone)]
pub struct Instance {
    pub part: PartId,
    pub id: SymbolicId,
    pub times: Vars,
}

/// One way for a move, or for a part's taking of inputs, to go.
#[derive(Clone)]
pub struct SymbolicPath {
    pub ops: Vec<TimeOp>,
    /// `None` if it fails.
    pub result: Option<Writes>,
}

/// One way for a move to go.
#[derive(Clone)]
pub struct MovePath {
    pub made: Move,
    pub flows: Vec<Flow>,
    pub path: SymbolicPath,
    /// The branches on the path that had not been taken when it was found. They count once a zone
    /// admits its comparisons.
    pub new_branches: Vec<BranchId>,
    /// Whether the path leads to no state, and is kept only for its branches.
    pub is_blocked: bool,
}

#[derive(Clone, Default)]
pub struct Writes {
    pub parts: SmallVec<[Instance; 2]>,
    pub input_lists: Vec<Instance>,
}

/// What is known of an interned value.
#[derive(Clone, Copy, Default)]
pub struct ValueInfo {
    pub time_count: usize,
    pub summary: Summary,
    /// Which of a controller's times are its clocks, one bit each, and which is the physical clock.
    pub clocks: u64,
    pub now: u8,
    /// Whether a warp [keeps its clock from jumping](System::holds_clock).
    pub holds_clock: bool,
}

impl ValueInfo {
    /// A value with more times than a zone has is refused before its clocks are looked for.
    fn new(system: &System, part: PartId, value: &Part, time_count: usize) -> Self {
        let (fabric, controller) = (&system.fabric, value.controller());
        let clocks = (system.clocks.iter().filter(|it| it.controller == part)).filter_map(|it| {
            Some(fabric.variable(part, controller?, it.variable, it.warp.unwrap_or(0)))
        });
        Self {
            time_count,
            summary: system.summary(part, value),
            clocks: clocks.fold(0, |set, number| {
                set | 1_u64.unbounded_shl(number as u32 - 1)
            }),
            now: controller.map_or(0, |it| fabric.now(part, it).saturating_sub(1) as u8),
            holds_clock: system.holds_clock(part, value),
        }
    }
}

/// What a permutation makes of a value.
#[derive(Clone, Copy, Default)]
pub struct Image {
    /// Its Zobrist hash, which is never 0. A state's hash is the sum of those of its values.
    pub hash: u64,
    pub id: SymbolicId,
}

#[derive(Default)]
pub struct SymbolicPart {
    pub values: IndexSet<Part, RandomState>,
    /// By id.
    pub infos: Vec<ValueInfo>,
    /// By id and then by permutation, for the ids whose images have been asked for.
    pub images: Vec<Image>,
    /// For each image, the original's number for each of its times.
    pub image_times: Vec<Vars>,
    input_lists: IndexSet<Vec<Input>, RandomState>,
}

/// Where the paths of an action are in [`SymbolicTables::move_paths`].
#[derive(Clone, Copy, PartialEq, Eq)]
struct Moves {
    all: u32,
    /// Those that are not subject to the cap, and what all the others start.
    uncapped: u32,
    capped: Starts,
}

impl Cell for Moves {
    const FREE: Self = Self {
        all: u32::MAX,
        uncapped: 0,
        capped: Starts::NOTHING,
    };
}

pub struct SymbolicTables<'a> {
    pub system: &'a System,
    pub by_part: Vec<SymbolicPart>,
    /// The symmetries of the system, the identity first.
    pub permutations: Vec<Permutation>,
    /// By branch, whether a path that some zone admits has taken it.
    pub fired: Vec<bool>,
    /// The moves that the cap has pruned, and perhaps more that no zone admits.
    pub pruned: Pruned,
    /// For each action, its moves by the ids of its source and its controller.
    moves: Vec<Memo<Moves>>,
    /// The first entry has no paths.
    move_paths: Vec<Rc<[MovePath]>>,
    /// For each part, an index into `input_paths` by the ids of a list of inputs and of a value.
    input_indices: Vec<Memo<u32>>,
    input_paths: Vec<Rc<[SymbolicPath]>>,
}

impl<'a> SymbolicTables<'a> {
    pub fn new(system: &'a System, permutations: Vec<Permutation>) -> Self {
        let by_part = system
            .roles
            .iter()
            .map(|_| SymbolicPart::default())
            .collect();
        Self {
            system,
            by_part,
            permutations,
            fired: vec![false; system.fabric.protocol.branch_count()],
            pruned: Pruned::default(),
            moves: system.actions.iter().map(|_| Memo::default()).collect(),
            move_paths: vec![Rc::from([])],
            input_indices: system.roles.iter().map(|_| Memo::default()).collect(),
            input_paths: Vec::new(),
        }
    }

    pub fn intern(&mut self, part: PartId, mut value: Part) -> Instance {
        let mut times = Vars::new();
        self.system
            .visit_times(part, &mut value, &mut numbering(&mut times));
        let table = &mut self.by_part[part];
        let (id, is_new) = table.values.insert_full(value);
        if is_new {
            (table.infos).push(ValueInfo::new(
                self.system,
                part,
                &table.values[id],
                times.len(),
            ));
        }
        Instance {
            part,
            id: id as SymbolicId,
            times,
        }
    }

    /// A value with its times numbered after `before` others, and how many times there are then.
    pub fn instantiate(&self, part: PartId, id: SymbolicId, before: usize) -> (Part, usize) {
        let table = &self.by_part[part];
        let mut value = table.values[id as usize].clone();
        self.system
            .visit_times(part, &mut value, &mut |time| *time += before as Word);
        (value, before + table.infos[id as usize].time_count)
    }

    /// The paths of an action, by the ids of its source and its controller, if it has any. They read the
    /// controller, and then the source if that is another part. `at_cap` is what is in flight, if no more may be.
    #[inline]
    pub fn moves(
        &mut self,
        action: usize,
        [source, controller]: [SymbolicId; 2],
        at_cap: Option<InFlight>,
    ) -> Result<Option<Rc<[MovePath]>>, Inconclusive> {
        let moves = match self.moves[action].get(source, controller) {
            Some(moves) => moves,
            None => self.fill_moves(action, source, controller)?,
        };
        let index = match at_cap {
            Some(count) if moves.uncapped != moves.all => {
                self.pruned.add(Pruned::at(count, moves.capped));
                moves.uncapped
            }
            _ => moves.all,
        };
        Ok((index != 0).then(|| Rc::clone(&self.move_paths[index as usize])))
    }

    #[cold]
    fn fill_moves(
        &mut self,
        action_index: usize,
        source: SymbolicId,
        controller: SymbolicId,
    ) -> Result<Moves, Inconclusive> {
        let (system, action) = (self.system, self.system.actions[action_index]);
        let (before, count) = self.instantiate(action.controller, controller, 0);
        let (enabling, count) = self.instantiate(
            action.source,
            source,
            if action.source == action.controller {
                0
            } else {
                count
            },
        );
        let (mut paths, mut capped) = (Vec::new(), Vec::new());
        let events = system.enabled_events(action, &enabling).into_iter();
        for (event, value) in events.cartesian_product([0, 1]) {
            let first = Move {
                value,
                ..Move::new(action, event)
            };
            for (made, ops, stepped) in every_path(system, &first, [&enabling, &before], count)? {
                let branches = stepped.response.branches();
                let new_branches = branches.filter(|&it| !self.fired[it]).collect_vec();
                let inputs = stepped.change.iter().flatten().flat_map(|it| &it.inputs);
                let mut starts = inputs.filter_map(|it| match it.1 {
                    Input::InFlight(change) => Some(change.starts),
                    _ => None,
                });
                let starts = starts.find(|it| it.is_subject_to(system.configuration.cap));
                let (result, is_blocked) = match stepped.change {
                    _ if value != 0 && !stepped.chose => continue,
                    Some(Err(Stop::Failed(_))) => (None, false),
                    None | Some(Err(_)) if new_branches.is_empty() => continue,
                    None | Some(Err(_)) => (None, true),
                    Some(Ok(change)) => (
                        Some(self.written(action.controller, action.source, change)),
                        false,
                    ),
                };
                paths.push(MovePath {
                    flows: system.flows(&made, &stepped.response),
                    made,
                    path: SymbolicPath { ops, result },
                    new_branches,
                    is_blocked,
                });
                capped.push(starts);
            }
        }
        let common = capped.iter().flatten().copied().reduce(Starts::and);
        let uncapped = common.map(|_| {
            let uncapped = paths.iter().zip(&capped).filter(|it| it.1.is_none());
            self.keep(uncapped.map(|it| it.0.clone()).collect())
        });
        let all = self.keep(paths);
        let moves = Moves {
            all,
            uncapped: uncapped.unwrap_or(all),
            capped: common.unwrap_or(Starts::NOTHING),
        };
        self.moves[action_index].insert(source, controller, moves);
        Ok(moves)
    }

    /// Adds an entry to `move_paths`, and gives its index.
    fn keep(&mut self, paths: Vec<MovePath>) -> u32 {
        if paths.is_empty() {
            return 0;
        }
        self.move_paths.push(paths.into());
        self.move_paths.len() as u32 - 1
    }

    fn written(&mut self, controller: PartId, source: PartId, change: Change) -> Writes {
        let mut written = Writes::default();
        written
            .parts
            .push(self.intern(controller, change.controller));
        written
            .parts
            .extend(change.source.map(|rest| self.intern(source, rest)));
        for (part, inputs) in &change.inputs.into_iter().chunk_by(|&(part, _)| part) {
            let (mut input_list, mut times) =
                (inputs.map(|(_, input)| input).collect_vec(), Vars::new());
            input_list.iter_mut().for_each(|input| {
                self.system
                    .visit_input_times(input, &mut numbering(&mut times))
            });
            written.input_lists.push(Instance {
                part,
                id: self.by_part[part].input_lists.insert_full(input_list).0 as SymbolicId,
                times,
            });
        }
        written
    }

    /// The paths on which a part takes a list of inputs. They read the part, and then the inputs.
    #[inline]
    pub fn apply_input(
        &mut self,
        id: SymbolicId,
        input_list: &Instance,
    ) -> Result<Rc<[SymbolicPath]>, Inconclusive> {
        let index = match self.input_indices[input_list.part].get(input_list.id, id) {
            Some(index) => index,
            None => self.fill_inputs(input_list.part, id, input_list)?,
        };
        Ok(Rc::clone(&self.input_paths[index as usize]))
    }

    #[cold]
    fn fill_inputs(
        &mut self,
        part: PartId,
        id: SymbolicId,
        input_list: &Instance,
    ) -> Result<u32, Inconclusive> {
        let system = self.system;
        let (before, count) = self.instantiate(part, id, 0);
        let mut inputs = self.by_part[part].input_lists[input_list.id as usize].clone();
        inputs
            .iter_mut()
            .for_each(|input| system.visit_input_times(input, &mut |time| *time += count as Word));
        let results = execute_symbolically(&unordered(count + input_list.times.len())?, |times| {
            let mut value = before.clone();
            inputs
                .iter()
                .try_for_each(|input| system.apply_input(part, &mut value, input, times))
                .map(|()| value)
        })?;
        let paths = results
            .into_iter()
            .filter_map(|(ops, result)| match result {
                Err(Stop::Pruned | Stop::Cut | Stop::Full) => None,
                Err(Stop::Failed(_)) => Some(SymbolicPath { ops, result: None }),
                Ok(value) => {
                    let parts = smallvec::smallvec![self.intern(part, value)];
                    Some(SymbolicPath {
                        ops,
                        result: Some(Writes {
                            parts,
                            input_lists: Vec::new(),
                        }),
                    })
                }
            });
        let (paths, index) = (paths.collect(), self.input_paths.len() as u32);
        self.input_paths.push(paths);
        self.input_indices[part].insert(input_list.id, id, index);
        Ok(index)
    }

    /// The images of a value, by permutation.
    #[inline]
    pub fn images(&mut self, part: PartId, id: SymbolicId) -> &[Image] {
        let count = self.permutations.len();
        let first = id as usize * count;
        if (self.by_part[part].images.get(first)).is_none_or(|image| image.hash == 0) {
            self.fill_images(part, id);
        }
        &self.by_part[part].images[first..first + count]
    }

    #[cold]
    fn fill_images(&mut self, part: PartId, id: SymbolicId) {
        let count = self.permutations.len();
        let table = &mut self.by_part[part];
        let length = table.images.len().max((id as usize + 1) * count);
        table.images.resize(length, Image::default());
        table.image_times.resize(length, Vars::new());
        for number in 0..count {
            let (permutation, value) = (
                &self.permutations[number],
                &self.by_part[part].values[id as usize],
            );
            let image = self.intern(
                permutation.parts[part],
                permutation.part(self.system, part, value),
            );
            let (table, index) = (&mut self.by_part[part], id as usize * count + number);
            table.images[index] = Image {
                hash: FixedState::default().hash_one((image.part, image.id)) | 1,
                id: image.id,
            };
            table.image_times[index] = image.times;
        }
    }

    /// An estimate of the memory in use, which takes each entry at a typical size.
    pub fn bytes(&self) -> usize {
        let images: usize = self.by_part.iter().map(|it| it.images.len()).sum();
        2000 * self.move_paths.len() + 400 * self.input_paths.len() + 100 * images
    }
}

/// Replaces each time by its number, and notes what it was.
fn numbering(times: &mut Vars) -> impl FnMut(&mut Word) {
    |time| {
        times.push(*time as Var);
        *time = times.len() as Word;
    }
}

/// The zone of `count` unknown times.
fn unordered(count: usize) -> Result<Zone, Inconclusive> {
    (count < CAPACITY)
        .then(|| Zone::unordered(1 + count))
        .ok_or(Inconclusive::TooManyTimes)
}

/// Each way that the choices and the comparisons of a move can go, on `count` unknown times. Leases of
/// different lengths above 1 come to the same here, so only the first is kept.
fn every_path(
    system: &System,
    first: &Move,
    parts: [&Part; 2],
    count: usize,
) -> Result<Vec<(Move, Vec<TimeOp>, StepResult)>, Inconclusive> {
    let (zone, mut scripts) = (unordered(count)?, Scripts::default());
    let mut paths = Vec::<(Move, Vec<TimeOp>, StepResult)>::new();
    while let Some(picks) = scripts.take() {
        let (made, earlier) = (
            Move {
                picks,
                ..first.clone()
            },
            paths.len(),
        );
        for (ops, stepped) in
            execute_symbolically(&zone, |times| system.step_controller(&made, parts, times))?
        {
            if scripts.is_one_way(&made.picks, &stepped.response.choices)
                && !paths[..earlier]
                    .iter()
                    .any(|it| it.1 == ops && it.2.is_like(&stepped))
            {
                paths.push((made.clone(), ops, stepped));
            }
        }
        if paths.len() > MOST_PATHS {
            return Err(Inconclusive::TooManyTimes);
        }
    }
    Ok(paths)
}

/// Runs `step` on the times of a zone, once for each way that its comparisons can go.
pub fn execute_symbolically<T>(
    zone: &Zone,
    mut step: impl FnMut(&mut dyn Times) -> T,
) -> Result<Vec<(Vec<TimeOp>, T)>, Inconclusive> {
    let (mut results, mut script) = (Vec::new(), Vec::new());
    while results.len() < MOST_PATHS {
        let mut recorder = PathRecorder {
            zone: *zone,
            ops: Vec::new(),
            script,
            asked: 0,
            is_full: false,
        };
        let result = step(&mut recorder);
        if recorder.is_full {
            break;
        }
        results.push((recorder.ops, result));
        script = recorder.script;
        let Some(last_yes) = script.iter().rposition(|&answer| answer) else {
            return Ok(results);
        };
        script.truncate(last_yes);
        script.push(false);
    }
    Err(Inconclusive::TooManyTimes)
}

/// Answers undecided comparisons from a script, and yes once that runs out.
struct PathRecorder {
    zone: Zone,
    ops: Vec<TimeOp>,
    script: Vec<bool>,
    asked: usize,
    is_full: bool,
}

impl Times for PathRecorder {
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
