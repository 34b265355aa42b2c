//! Which events can lead to which, and which cannot be swapped.
//!
//! A protocol names its receivers at run time, so this is learnt from the steps that a search meets.
//! A reduced search is only trusted if it taught nothing new. That is enough: take a run of the
//! full system up to its first step that does something not yet learnt. Everything before that step
//! obeys what was learnt, so the reduction keeps a run that reaches the same step, and learns it.

use std::ops::BitOrAssign;

use cohesim_protocols::ir::{StateId, Trigger};
use cohesim_protocols::{ControllerId, Issue, Line, OpKind};
use itertools::Itertools;
use smallvec::SmallVec;

use super::agents::Agent;
use super::footprint::{self, Footprints, Parts, SHARED, always_stalls, line_part};
use super::program::{Program, Tag};
use super::tables::{Answer, Fate, Id, Interner};
use super::world::World;

/// Past this many kinds of event, several share a bit, which only adds dependencies.
pub const BITS: usize = 512;
const UNKNOWN: Id = Id::MAX;
/// In place of a signature, for a step that fails.
pub const FAILS: Id = Id::MAX - 1;

/// A set of kinds of event.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Events([u64; BITS / 64]);

impl Events {
    pub fn one(bit: usize) -> Self {
        let mut events = Self::default();
        events.0[bit % BITS / 64] = 1 << (bit % 64);
        events
    }

    #[inline]
    pub fn has(&self, bit: usize) -> bool {
        self.0[bit % BITS / 64] >> (bit % 64) & 1 == 1
    }

    /// The set as far as its first `WORDS` words.
    #[inline]
    pub fn head<const WORDS: usize>(&self) -> [u64; WORDS] {
        std::array::from_fn(|word| self.0[word])
    }
}

impl BitOrAssign for Events {
    fn bitor_assign(&mut self, other: Self) {
        (self.0.iter_mut().zip(other.0)).for_each(|(word, more)| *word |= more);
    }
}

/// A kind of letter, and all that it has been seen to touch.
struct Known {
    bit: usize,
    to: ControllerId,
    event: Option<(Trigger, Option<Line>)>,
    reads: Parts,
    writes: Parts,
}

/// All that decides what a step conflicts with.
#[derive(PartialEq, Eq, Hash)]
struct Signature {
    to: ControllerId,
    reads: Parts,
    writes: Parts,
    /// The line that it reads, with its state.
    line: Option<(Line, StateId)>,
    /// The bits of what it races with in a warp: loads that it stops from reading the store buffer,
    /// and the completion of what it performs.
    races: SmallVec<[usize; 1]>,
}

/// The bits of a thread's piece, and what it can lead to.
#[derive(Clone, Copy, Default)]
struct Piece {
    issue: Option<usize>,
    /// It is performed or completed.
    answer: usize,
    /// A load of its location reads the thread's store buffer.
    forward: Option<usize>,
    future: Events,
    /// The future of all the code that can run from here on.
    onwards: Events,
}

pub struct Causes<'a> {
    footprints: &'a Footprints,
    /// Rises whenever something is learnt.
    pub lessons: u32,
    bits: usize,
    /// By bit: what it can lead to, itself included.
    reach: Vec<Events>,
    known: Vec<Known>,
    /// By kind, an index into `known`.
    index_of_kind: Vec<Id>,
    pieces: Vec<Vec<Piece>>,
    /// By [`Agent::prospect`].
    futures: Vec<Events>,
    futures_as_of: u32,
    /// By set of pieces.
    answers: Vec<Events>,
    signatures: Interner<Signature>,
    signature_of_step: Vec<Id>,
    /// By signature, with the lessons that they take in.
    conflicts: Vec<(u32, Events)>,
}

impl<'a> Causes<'a> {
    pub fn new(footprints: &'a Footprints, world: &mut World) -> Self {
        let mut causes = Self {
            footprints,
            lessons: 1,
            bits: 0,
            reach: (0..BITS).map(Events::one).collect(),
            known: Vec::new(),
            index_of_kind: Vec::new(),
            pieces: Vec::new(),
            futures: Vec::new(),
            futures_as_of: 0,
            answers: Vec::new(),
            signatures: Interner::default(),
            signature_of_step: Vec::new(),
            conflicts: Vec::new(),
        };
        for thread in 0..world.runners.len() {
            let bits = causes.bits_of(world, thread);
            causes.pieces.push(bits);
        }
        causes
    }

    fn bits_of(&mut self, world: &mut World, thread: usize) -> Vec<Piece> {
        let mut pieces = vec![Piece::default(); world.runners[thread].program.code.len()];
        for (tag, bits) in pieces.iter_mut().enumerate() {
            if let Some(letter) = world.request_of(thread, tag as Tag, None) {
                bits.issue = Some(self.bit_of(world, letter));
                bits.answer = self.fresh_bit();
            }
        }
        let program = &world.runners[thread].program;
        let accesses = program.code.iter().enumerate();
        let accesses = accesses.filter_map(|(tag, piece)| {
            Some((piece.instruction.location()?, (tag, piece.class?.kind)))
        });
        for (_, group) in accesses.into_group_map().into_iter().sorted() {
            let stores = group.iter().any(|access| access.1 == OpKind::Store);
            if stores && program.issue == Issue::StoreBuffer {
                let bit = self.fresh_bit();
                (group.iter()).for_each(|&(tag, _)| pieces[tag].forward = Some(bit));
            }
        }
        pieces
    }

    /// How many bits stand for something.
    pub fn bits(&self) -> usize {
        self.bits
    }

    fn fresh_bit(&mut self) -> usize {
        self.bits += 1;
        (self.bits - 1) % BITS
    }

    #[inline]
    fn index_of(&mut self, world: &World, letter: Id) -> usize {
        let kind = world.tables.marks[letter as usize].kind as usize;
        match self.index_of_kind.get(kind) {
            Some(&index) if index != UNKNOWN => index as usize,
            _ => self.meet(world, letter, kind),
        }
    }

    #[cold]
    fn meet(&mut self, world: &World, letter: Id, kind: usize) -> usize {
        let (fabric, letter) = (world.fabric(), &world.tables.letters[letter as usize]);
        let event = (letter.event(fabric)).map(|event| (event.trigger, event.line));
        let machine = fabric.machine_id(letter.to);
        let known = Known {
            bit: self.fresh_bit(),
            to: letter.to,
            event,
            reads: event.map_or(SHARED, |event| self.footprints.reads(machine, event, &[])),
            writes: 0,
        };
        (self.index_of_kind).resize(self.index_of_kind.len().max(kind + 1), UNKNOWN);
        self.index_of_kind[kind] = self.known.len() as Id;
        self.known.push(known);
        self.lessons += 1;
        self.known.len() - 1
    }

    #[inline]
    pub fn bit_of(&mut self, world: &World, letter: Id) -> usize {
        let index = self.index_of(world, letter);
        self.known[index].bit
    }

    /// Takes in what a step does, and gives its signature or [`FAILS`].
    #[inline]
    pub fn learn(&mut self, world: &World, step: Id) -> Id {
        match self.signature_of_step.get(step as usize) {
            Some(&signature) if signature != UNKNOWN => signature,
            _ => self.study(world, step as usize),
        }
    }

    #[cold]
    fn study(&mut self, world: &World, id: usize) -> Id {
        let (tables, fabric) = (&world.tables, world.fabric());
        let step = &tables.steps[id];
        let index = self.index_of(world, step.letter);
        let Known { bit, to, event, .. } = self.known[index];
        let writes = footprint::writes(tables, to, step);
        let text = |event| (self.footprints).reads(fabric.machine_id(to), event, &step.fired);
        let reads = writes | event.map_or(0, text);
        let known = &mut self.known[index];
        if reads & !known.reads | writes & !known.writes != 0 {
            (known.reads, known.writes) = (known.reads | reads, known.writes | writes);
            self.lessons += 1;
        }
        for &letter in &step.sends {
            let effect = self.bit_of(world, letter);
            self.link(bit, effect);
        }
        let mut races = SmallVec::new();
        for answer in &step.answers {
            if let Some(thread) = world.thread_of(answer.op) {
                let Piece {
                    answer: answered,
                    forward,
                    ..
                } = self.pieces[thread][usize::from(answer.op.tag)];
                self.link(bit, answered);
                let drains = answer.found.is_none() && answer.op.class.kind == OpKind::Store;
                races.extend(forward.filter(|_| drains));
                let completes = |other: &Answer| other.found.is_none() && other.op == answer.op;
                if answer.op.class.kind != OpKind::Store && !step.answers.iter().any(completes) {
                    races.push(answered);
                }
            }
        }
        let line = event.and_then(|(_, line)| line.filter(|_| reads & line_part(line) != 0));
        let state = |line| fabric.line(to, tables.controller(to, step.before), line).0;
        let (signature, _) = self.signatures.insert_full(Signature {
            to,
            reads,
            writes,
            line: line.map(|line| (line, state(line))),
            races,
        });
        (self.conflicts).resize(self.signatures.len(), Default::default());
        (self.signature_of_step).resize(tables.steps.len(), UNKNOWN);
        self.signature_of_step[id] = match step.fate {
            Fate::Failed(_) => FAILS,
            _ => signature as Id,
        };
        self.signature_of_step[id]
    }

    fn link(&mut self, cause: usize, effect: usize) {
        if self.reach[cause].has(effect) {
            return;
        }
        let more = self.reach[effect];
        let used = self.reach.iter_mut().take(self.bits);
        (used.filter(|reach| reach.has(cause))).for_each(|reach| *reach |= more);
        self.lessons += 1;
    }

    /// The events that can change what a step with this signature does, or whose effect it can change.
    #[inline]
    pub fn conflicts(&mut self, world: &World, signature: Id) -> &Events {
        let signature = signature as usize;
        if self.conflicts[signature].0 != self.lessons {
            self.conflicts[signature] = (self.lessons, self.find_conflicts(world, signature));
        }
        &self.conflicts[signature].1
    }

    #[cold]
    fn find_conflicts(&self, world: &World, signature: usize) -> Events {
        let step = &self.signatures[signature];
        let mut events = Events::default();
        for other in &self.known {
            let is_here = other.to == step.to;
            let overlap = step.writes & other.reads | step.reads & other.writes;
            let is_held = match (other.event, step.line) {
                (Some((trigger, Some(line))), Some((own, state))) if is_here && line == own => {
                    always_stalls(world.fabric().machine(step.to), trigger, state)
                }
                _ => false,
            };
            if overlap & if is_here { Parts::MAX } else { SHARED } != 0 && !is_held {
                events |= Events::one(other.bit);
            }
        }
        (step.races.iter()).for_each(|&bit| events |= Events::one(bit));
        events
    }

    /// Brings [`Causes::future`] and [`Causes::answers`] up to date.
    #[inline]
    pub fn refresh_futures(&mut self, world: &World) {
        if self.futures_as_of != self.lessons || self.answers.len() != world.sets.len() {
            self.find_futures(world);
        }
    }

    #[cold]
    fn find_futures(&mut self, world: &World) {
        let is_stale = std::mem::replace(&mut self.futures_as_of, self.lessons) != self.lessons;
        let most = world.sets.len().max(self.index_of_kind.len());
        (self.futures).resize(2 * most, Events::default());
        let first = if is_stale { 0 } else { self.answers.len() };
        if is_stale {
            for (runner, pieces) in world.runners.iter().zip(&mut self.pieces) {
                foresee(&runner.program, pieces, &self.reach);
            }
            for (kind, &index) in (0..).zip(&self.index_of_kind) {
                if let Some(known) = self.known.get(index as usize) {
                    self.futures[Agent::prospect_of_kind(kind) as usize] = self.reach[known.bit];
                }
            }
        }
        self.answers.resize(world.sets.len(), Events::default());
        for (id, set) in world.sets.iter().enumerate().skip(first) {
            let pieces = &self.pieces[set.thread];
            let onwards = set.onwards.and_then(|at| pieces.get(at));
            let mut future = onwards.map_or(Events::default(), |piece| piece.onwards);
            for piece in set.tags.iter().map(|&tag| &pieces[usize::from(tag)]) {
                future |= piece.future;
                self.answers[id] |= Events::one(piece.answer);
            }
            self.futures[Agent::prospect_of_pieces(id as Id) as usize] = future;
        }
    }

    /// What an agent can lead to.
    #[inline]
    pub fn future(&self, agent: &Agent) -> &Events {
        &self.futures[agent.prospect as usize]
    }

    /// The events that answer one of a set of pieces.
    #[inline]
    pub fn answers(&self, set: Id) -> &Events {
        &self.answers[set as usize]
    }
}

/// Works out what each piece of a program can lead to.
fn foresee(program: &Program, pieces: &mut [Piece], reach: &[Events]) {
    let mut onwards = Events::default();
    for (piece, code) in pieces.iter_mut().zip(&program.code).rev() {
        piece.future = piece.issue.map_or(Events::default(), |bit| reach[bit]);
        if code.class.is_some_and(|class| class.kind == OpKind::Load) {
            (piece.forward.iter()).for_each(|&bit| piece.future |= Events::one(bit));
        }
        onwards |= piece.future;
        piece.onwards = onwards;
    }
    for at in 0..pieces.len() {
        pieces[at].onwards = pieces[program.earliest_after(at)].onwards;
    }
}
