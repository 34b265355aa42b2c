//! The dependency relation of the partial order reduction: which kinds of event may cause which, and
//! which conflict, so that their order matters.
//!
//! A protocol names its receivers at run time, so the relation is learnt from the steps that a search
//! meets. A reduced search is only trusted if it added nothing to the relation. That is enough: take
//! a run of the full system up to its first step that does something not yet learnt. Everything before
//! that step obeys the relation, so the reduction keeps a run that reaches the same step, and learns it.

use std::ops::BitOrAssign;

use cohesim_protocols::ir::{StateId, Trigger};
use cohesim_protocols::{ControllerId, Issue, Line, OpKind};
use itertools::Itertools;
use smallvec::SmallVec;

use super::flat::FlatSystem;
use super::footprint::{self, Footprint, Footprints, SHARED, always_stalls, line_part};
use super::step_table::{Id, Interner, Step};
use super::transition::Transition;
use crate::model::drivers::given_program::{Reply, Tag, ThreadCode};

/// Past this many kinds of event, several share a bit, which only adds dependencies.
pub const BITS: usize = 512;
const UNKNOWN: Id = Id::MAX;
/// Stands in place of the signature of a step that fails.
pub const FAILS: Id = Id::MAX - 1;

/// A set of kinds of event.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct KindSet([u64; BITS / 64]);

impl KindSet {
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

impl BitOrAssign for KindSet {
    fn bitor_assign(&mut self, other: Self) {
        (self.0.iter_mut().zip(other.0)).for_each(|(word, more)| *word |= more);
    }
}

/// A kind of event, and all that its steps have been seen to read and to write.
struct EventKind {
    bit: usize,
    to: ControllerId,
    event: Option<(Trigger, Option<Line>)>,
    reads: Footprint,
    writes: Footprint,
}

/// All that decides what a step conflicts with.
#[derive(PartialEq, Eq, Hash)]
struct Signature {
    to: ControllerId,
    reads: Footprint,
    writes: Footprint,
    /// The line that it reads, with its state.
    line: Option<(Line, StateId)>,
    /// The bits of what the step races with in a thread: the loads that it stops from reading the
    /// store buffer, and the completion of an operation that it only performs.
    races: SmallVec<[usize; 1]>,
}

/// The bits that stand for the events of one micro-operation, and what it may cause.
#[derive(Clone, Copy, Default)]
struct MicroOpBits {
    /// It reaches the L1.
    issue: Option<usize>,
    /// It is performed or completed.
    reply: usize,
    /// A load of its location reads the thread's store buffer.
    forward: Option<usize>,
    may_cause: KindSet,
    /// What all the code that can run from here on may cause.
    onwards: KindSet,
}

pub struct Dependency<'a> {
    footprints: &'a Footprints,
    /// Rises whenever the relation grows.
    pub version: u32,
    bits: usize,
    /// By bit, the kinds that it may cause, itself included.
    reach: Vec<KindSet>,
    known: Vec<EventKind>,
    /// By kind, an index into `known`.
    index_of_kind: Vec<Id>,
    /// By thread and tag.
    micro_ops: Vec<Vec<MicroOpBits>>,
    /// By [`Transition::may_cause`].
    may_cause: Vec<KindSet>,
    may_cause_version: u32,
    /// By set of micro-operations, the bits of their replies.
    replies: Vec<KindSet>,
    signatures: Interner<Signature>,
    signature_of_step: Vec<Id>,
    /// By signature, each with the version of the relation from which it was computed.
    conflicts: Vec<(u32, KindSet)>,
}

impl<'a> Dependency<'a> {
    pub fn new(footprints: &'a Footprints, flat: &mut FlatSystem) -> Self {
        let mut dependency = Self {
            footprints,
            version: 1,
            bits: 0,
            reach: (0..BITS).map(KindSet::one).collect(),
            known: Vec::new(),
            index_of_kind: Vec::new(),
            micro_ops: Vec::new(),
            may_cause: Vec::new(),
            may_cause_version: 0,
            replies: Vec::new(),
            signatures: Interner::default(),
            signature_of_step: Vec::new(),
            conflicts: Vec::new(),
        };
        for thread in flat.program.threads() {
            let bits = dependency.bits_of(flat, thread);
            dependency.micro_ops.push(bits);
        }
        dependency
    }

    fn bits_of(&mut self, flat: &mut FlatSystem, thread: usize) -> Vec<MicroOpBits> {
        let mut micro_ops = vec![MicroOpBits::default(); flat.program.code[thread].micro_ops.len()];
        for (tag, bits) in micro_ops.iter_mut().enumerate() {
            if let Some(op) = flat.program.request(thread, tag as Tag, None) {
                let event = flat.intern_issue(op);
                bits.issue = Some(self.bit_of(flat, event));
                bits.reply = self.fresh_bit();
            }
        }
        let code = &flat.program.code[thread];
        let accesses = code.micro_ops.iter().enumerate();
        let accesses = accesses.filter_map(|(tag, micro_op)| {
            Some((
                micro_op.instruction.location()?,
                (tag, micro_op.class?.kind),
            ))
        });
        for (_, group) in accesses.into_group_map().into_iter().sorted() {
            let stores = group.iter().any(|access| access.1 == OpKind::Store);
            if stores && code.issue == Issue::StoreBuffer {
                let bit = self.fresh_bit();
                (group.iter()).for_each(|&(tag, _)| micro_ops[tag].forward = Some(bit));
            }
        }
        micro_ops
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
    fn index_of(&mut self, flat: &FlatSystem, event: Id) -> usize {
        let kind = flat.table.infos[event as usize].kind as usize;
        match self.index_of_kind.get(kind) {
            Some(&index) if index != UNKNOWN => index as usize,
            _ => self.add_kind(flat, event, kind),
        }
    }

    #[cold]
    fn add_kind(&mut self, flat: &FlatSystem, event: Id, kind: usize) -> usize {
        let (fabric, &(to, ref event)) = (flat.fabric(), &flat.table.events[event as usize]);
        let event = (fabric.for_handler(event)).map(|event| (event.trigger, event.line));
        let machine = fabric.machine_id(to);
        let known = EventKind {
            bit: self.fresh_bit(),
            to,
            event,
            reads: event.map_or(SHARED, |event| self.footprints.reads(machine, event, &[])),
            writes: 0,
        };
        (self.index_of_kind).resize(self.index_of_kind.len().max(kind + 1), UNKNOWN);
        self.index_of_kind[kind] = self.known.len() as Id;
        self.known.push(known);
        self.version += 1;
        self.known.len() - 1
    }

    #[inline]
    pub fn bit_of(&mut self, flat: &FlatSystem, event: Id) -> usize {
        let index = self.index_of(flat, event);
        self.known[index].bit
    }

    /// Adds what a step does to the relation, and gives its signature or [`FAILS`].
    #[inline]
    pub fn learn(&mut self, flat: &FlatSystem, step: Id) -> Id {
        match self.signature_of_step.get(step as usize) {
            Some(&signature) if signature != UNKNOWN => signature,
            _ => self.learn_step(flat, step as usize),
        }
    }

    /// A transition that can choose does all that any of its ways does.
    #[cold]
    fn learn_step(&mut self, flat: &FlatSystem, id: usize) -> Id {
        let (table, fabric) = (&flat.table, flat.fabric());
        let ways = &table.steps[id..][..table.steps[id].ways as usize];
        let index = self.index_of(flat, ways[0].event);
        let EventKind { bit, to, event, .. } = self.known[index];
        let (mut reads, mut writes, mut races) = (0, 0, SmallVec::new());
        for step in ways {
            writes |= footprint::writes(fabric, table, step);
            let text = |event| (self.footprints).reads(fabric.machine_id(to), event, &step.fired);
            reads |= writes | event.map_or(0, text);
            self.learn_effects(flat, (bit, step), &mut races);
        }
        let known = &mut self.known[index];
        if reads & !known.reads | writes & !known.writes != 0 {
            (known.reads, known.writes) = (known.reads | reads, known.writes | writes);
            self.version += 1;
        }
        let line = event.and_then(|(_, line)| line.filter(|_| reads & line_part(line) != 0));
        let state = |line| {
            fabric
                .line(to, table.controller(to, ways[0].before), line)
                .0
        };
        let (signature, _) = self.signatures.insert_full(Signature {
            to,
            reads,
            writes,
            line: line.map(|line| (line, state(line))),
            races,
        });
        (self.conflicts).resize(self.signatures.len(), Default::default());
        (self.signature_of_step).resize(table.steps.len(), UNKNOWN);
        self.signature_of_step[id] = match ways.iter().any(|it| it.is_consumed.is_err()) {
            true => FAILS,
            false => signature as Id,
        };
        self.signature_of_step[id]
    }

    /// Links the kind at `bit` to what one of its steps causes, and adds what that step `races` with.
    fn learn_effects(
        &mut self,
        flat: &FlatSystem,
        (bit, step): (usize, &Step),
        races: &mut SmallVec<[usize; 1]>,
    ) {
        for &event in &step.sends {
            let effect = self.bit_of(flat, event);
            self.link(bit, effect);
        }
        for reply in &step.replies {
            if let Some(thread) = flat.program.thread_on(reply.op.warp) {
                let MicroOpBits {
                    reply: replied,
                    forward,
                    ..
                } = self.micro_ops[thread][usize::from(reply.op.tag)];
                self.link(bit, replied);
                let drains = reply.found.is_none() && reply.op.class.kind == OpKind::Store;
                races.extend(forward.filter(|_| drains));
                let completes = |other: &Reply| other.found.is_none() && other.op == reply.op;
                if reply.op.class.kind != OpKind::Store && !step.replies.iter().any(completes) {
                    races.push(replied);
                }
            }
        }
    }

    /// Notes that one kind may cause another, and keeps the relation transitive.
    fn link(&mut self, cause: usize, effect: usize) {
        if self.reach[cause].has(effect) {
            return;
        }
        let more = self.reach[effect];
        let used = self.reach.iter_mut().take(self.bits);
        (used.filter(|reach| reach.has(cause))).for_each(|reach| *reach |= more);
        self.version += 1;
    }

    /// The events that can change what a step with this signature does, or whose effect it can change.
    #[inline]
    pub fn conflicts(&mut self, flat: &FlatSystem, signature: Id) -> &KindSet {
        let signature = signature as usize;
        if self.conflicts[signature].0 != self.version {
            self.conflicts[signature] = (self.version, self.find_conflicts(flat, signature));
        }
        &self.conflicts[signature].1
    }

    #[cold]
    fn find_conflicts(&self, flat: &FlatSystem, signature: usize) -> KindSet {
        let step = &self.signatures[signature];
        let mut events = KindSet::default();
        for other in &self.known {
            let is_here = other.to == step.to;
            let overlap = step.writes & other.reads | step.reads & other.writes;
            let is_held = match (other.event, step.line) {
                (Some((trigger, Some(line))), Some((own, state))) if is_here && line == own => {
                    always_stalls(flat.fabric().machine(step.to), trigger, state)
                }
                _ => false,
            };
            if overlap & if is_here { Footprint::MAX } else { SHARED } != 0 && !is_held {
                events |= KindSet::one(other.bit);
            }
        }
        (step.races.iter()).for_each(|&bit| events |= KindSet::one(bit));
        events
    }

    /// Brings [`Dependency::may_cause`] and [`Dependency::replies`] up to date.
    #[inline]
    pub fn refresh_may_cause(&mut self, flat: &FlatSystem) {
        if self.may_cause_version != self.version || self.replies.len() != flat.op_sets.len() {
            self.compute_may_cause(flat);
        }
    }

    #[cold]
    fn compute_may_cause(&mut self, flat: &FlatSystem) {
        let is_stale = std::mem::replace(&mut self.may_cause_version, self.version) != self.version;
        let most = flat.op_sets.len().max(self.index_of_kind.len());
        (self.may_cause).resize(2 * most, KindSet::default());
        let first = if is_stale { 0 } else { self.replies.len() };
        if is_stale {
            for (code, micro_ops) in flat.program.code.iter().zip(&mut self.micro_ops) {
                accumulate_may_cause(code, micro_ops, &self.reach);
            }
            for (kind, &index) in (0..).zip(&self.index_of_kind) {
                if let Some(known) = self.known.get(index as usize) {
                    self.may_cause[Transition::caused_by_kind(kind) as usize] =
                        self.reach[known.bit];
                }
            }
        }
        self.replies.resize(flat.op_sets.len(), KindSet::default());
        for (id, set) in flat.op_sets.iter().enumerate().skip(first) {
            let micro_ops = &self.micro_ops[set.thread];
            let onwards = set.onwards.and_then(|at| micro_ops.get(at));
            let mut may_cause = onwards.map_or(KindSet::default(), |micro_op| micro_op.onwards);
            for micro_op in set.tags.iter().map(|&tag| &micro_ops[usize::from(tag)]) {
                may_cause |= micro_op.may_cause;
                self.replies[id] |= KindSet::one(micro_op.reply);
            }
            self.may_cause[Transition::caused_by_ops(id as Id) as usize] = may_cause;
        }
    }

    /// The kinds of event that a transition may cause.
    #[inline]
    pub fn may_cause(&self, transition: &Transition) -> &KindSet {
        &self.may_cause[transition.may_cause as usize]
    }

    /// The replies to a set of micro-operations.
    #[inline]
    pub fn replies(&self, set: Id) -> &KindSet {
        &self.replies[set as usize]
    }
}

/// Works out what each micro-operation of a thread may cause.
fn accumulate_may_cause(thread: &ThreadCode, micro_ops: &mut [MicroOpBits], reach: &[KindSet]) {
    let mut onwards = KindSet::default();
    for (micro_op, code) in micro_ops.iter_mut().zip(&thread.micro_ops).rev() {
        micro_op.may_cause = micro_op.issue.map_or(KindSet::default(), |bit| reach[bit]);
        if code.class.is_some_and(|class| class.kind == OpKind::Load) {
            (micro_op.forward.iter()).for_each(|&bit| micro_op.may_cause |= KindSet::one(bit));
        }
        onwards |= micro_op.may_cause;
        micro_op.onwards = onwards;
    }
    for at in 0..micro_ops.len() {
        micro_ops[at].onwards = micro_ops[thread.earliest_after(at)].onwards;
    }
}
