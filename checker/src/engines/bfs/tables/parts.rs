//! Collapse compression: each part's values are interned, and each move's effect on them is
//! memoised.

use std::ops::Range;

use cohesim_protocols::Word;
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use itertools::Itertools;

use super::move_set::{FULL, KINDS, MoveSet, PRUNED};
use crate::engines::memo::Memo;
use crate::model::fabric::{Concrete, Event, Picks, Stop};
use crate::model::system::{
    Action, ActionKind, Change, Input, Move, Part, PartId, Pruned, Stored, System,
};
use crate::report::Kind;

/// An interned value of one part. Each part's initial value is 0.
pub type ValueId = u32;

#[derive(Default)]
pub struct PartTable {
    pub values: IndexSet<Part, RandomState>,
    /// Each value's summary, as bits.
    summaries: Vec<u32>,
    /// The Zobrist hash of each value's content. A state's hash is the sum of those of its parts.
    zobrists: Vec<u64>,
    /// The lists of inputs that one move can give this part.
    pub input_lists: IndexSet<Vec<Input>, RandomState>,
    /// The part's new id, by list of inputs and old id.
    applied: Memo<ValueId>,
}

/// A part's id before and after a move. The two may be equal.
#[derive(Clone, Copy)]
pub struct PartUpdate {
    pub part: u32,
    pub old: ValueId,
    pub new: ValueId,
}

#[derive(Clone, Copy)]
pub struct PartEdge {
    /// The updates of the source and of the controller.
    pub own: [PartUpdate; 2],
    /// The start and end of its inputs in [`PartTables::remote_inputs`].
    remote_inputs: (u32, u32),
    /// [`MoveSet::INTERNAL`] if it is internal, [`MoveSet::STALLS`] if it is an issue.
    pub kind_flags: u64,
    /// Twice its event's index in [`PartTables::events`], plus the value that it writes.
    pub choice: u32,
}

impl PartEdge {
    pub fn remote_inputs(&self) -> Range<usize> {
        self.remote_inputs.0 as usize..self.remote_inputs.1 as usize
    }
}

/// A list of inputs for a part that is neither an edge's source nor its controller.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct RemoteInputs {
    pub part: u32,
    pub input_list: u32,
}

pub struct PartTables<'a> {
    pub system: &'a System,
    pub by_part: Vec<PartTable>,
    /// For each action, its [`MoveSet`] by the ids of the source and the controller.
    move_sets: Vec<Memo<u64>>,
    pub edges: Vec<PartEdge>,
    pub remote_inputs: Vec<RemoteInputs>,
    /// Each event that has an edge, with what its handlers choose.
    pub events: IndexSet<(Event, Picks), RandomState>,
    /// Which branches have been taken. Entries are only made for states that were reached.
    pub fired: Vec<bool>,
    /// The moves that the cap has pruned, likewise.
    pub pruned: Pruned,
    times: Concrete,
}

impl<'a> PartTables<'a> {
    pub fn new(system: &'a System) -> Self {
        let mut tables = Self {
            system,
            by_part: system.roles.iter().map(|_| PartTable::default()).collect(),
            move_sets: system.actions.iter().map(|_| Memo::default()).collect(),
            edges: Vec::new(),
            remote_inputs: Vec::new(),
            events: IndexSet::default(),
            fired: vec![false; system.fabric.protocol.branch_count()],
            pruned: Pruned::default(),
            times: system.bounded_times(),
        };
        for (part, value) in system.initial().into_iter().enumerate() {
            tables.intern(part, value);
        }
        tables
    }

    /// Forgets every move, and makes later ones with times up to `bound`. Ids stay as they are.
    pub fn set_time_bound(&mut self, bound: Word) {
        self.times = Concrete::up_to(bound);
        self.move_sets.fill_with(Memo::default);
        (self.by_part.iter_mut()).for_each(|table| table.applied = Memo::default());
        self.edges.clear();
        self.remote_inputs.clear();
    }

    pub fn intern(&mut self, part: PartId, value: Part) -> ValueId {
        let table = &mut self.by_part[part];
        let (id, is_new) = table.values.insert_full(value);
        if is_new {
            let value = &table.values[id];
            table
                .summaries
                .push(self.system.summary(part, value).bits());
            table.zobrists.push(Stored::from(value).zobrist(part));
        }
        id as ValueId
    }

    pub fn value(&self, part: PartId, id: ValueId) -> &Part {
        &self.by_part[part].values[id as usize]
    }

    #[inline(always)]
    pub fn zobrist(&self, part: PartId, id: ValueId) -> u64 {
        self.by_part[part].zobrists[id as usize]
    }

    /// A state's Zobrist hash. It depends on the content, and not on the order in which values were
    /// interned.
    #[inline]
    pub fn hash(&self, ids: &[ValueId]) -> u64 {
        let zobrists = self
            .by_part
            .iter()
            .zip(ids)
            .map(|(table, &id)| table.zobrists[id as usize]);
        zobrists.fold(0, u64::wrapping_add)
    }

    #[inline]
    pub fn summary_bits(&self, part: PartId, id: ValueId) -> u32 {
        self.by_part[part].summaries[id as usize]
    }

    /// The moves of an action. Their handlers count as fired, so the ids must be those of a
    /// reachable state.
    #[inline]
    pub fn moves(&mut self, action: usize, source: ValueId, controller: ValueId) -> MoveSet {
        let known = self.move_sets[action].get(source, controller).map(MoveSet);
        known.unwrap_or_else(|| self.fill_moves(action, source, controller))
    }

    /// A part's id after it takes some inputs, or a stop code.
    #[inline]
    pub fn apply_input(
        &mut self,
        RemoteInputs { part, input_list }: RemoteInputs,
        id: ValueId,
    ) -> ValueId {
        let known = self.by_part[part as PartId].applied.get(input_list, id);
        known.unwrap_or_else(|| self.fill_applied(part as PartId, id, input_list))
    }

    #[cold]
    fn fill_moves(&mut self, action_index: usize, source: ValueId, controller: ValueId) -> MoveSet {
        let system = self.system;
        let action = system.actions[action_index];
        let kind_flags = match action.kind {
            ActionKind::Issue => MoveSet::STALLS,
            kind if kind.is_internal() => MoveSet::INTERNAL,
            _ => 0,
        };
        let internal = kind_flags & MoveSet::INTERNAL;
        let mut moves = MoveSet(self.edges.len() as u64);
        for event in system.enabled_events(action, self.value(action.source, source)) {
            let parts = [
                self.value(action.source, source),
                self.value(action.controller, controller),
            ];
            for (made, result) in system.every_way(Move::new(action, event), parts, self.times) {
                (result.response.branches()).for_each(|branch| self.fired[branch] = true);
                match result
                    .change
                    .map(|change| self.edge(action, kind_flags, [source, controller], change?))
                {
                    None | Some(Err(Stop::Full)) => moves.0 |= kind_flags & MoveSet::STALLS,
                    Some(Ok((_, true))) if moves.self_loops() < MoveSet::MOST_SELF_LOOPS => {
                        moves.0 = (moves.0 + MoveSet::SELF_LOOP) | internal
                    }
                    // No move of the plain machine confirms this failure, so the check is incomplete.
                    Some(Ok(_)) if moves.edges() == MoveSet::MOST_EDGES => {
                        moves.0 |= 1 << (MoveSet::FAILURES_AT + Kind::Overflow as u32)
                    }
                    Some(Ok((edge, _))) => {
                        let event = self.events.insert_full((made.event, made.picks)).0;
                        let choice = 2 * event as u32 + u32::from(made.value);
                        self.edges.push(PartEdge { choice, ..edge });
                        moves.0 += MoveSet::EDGE;
                    }
                    Some(Err(Stop::Pruned | Stop::Cut)) => {
                        moves.0 |= MoveSet::CUT
                            | internal
                            | (u64::from(internal != 0) * MoveSet::INTERNAL_CUT)
                    }
                    Some(Err(Stop::Failed(failure))) => {
                        moves.0 |= internal | 1 << (MoveSet::FAILURES_AT + failure.kind as u32)
                    }
                }
            }
        }
        self.move_sets[action_index].insert(source, controller, moves.0);
        moves
    }

    /// The edge of a move, and whether it changes nothing.
    fn edge(
        &mut self,
        action: Action,
        kind_flags: u64,
        [source, controller]: [ValueId; 2],
        change: Change,
    ) -> Result<(PartEdge, bool), Stop> {
        let (own, others): (Vec<_>, Vec<_>) = change
            .inputs
            .into_iter()
            .partition(|&(part, _)| part == action.source);
        let mut rest = change.source;
        for (_, input) in &own {
            let part = rest.get_or_insert_with(|| self.value(action.source, source).clone());
            self.system
                .apply_input(action.source, part, input, &mut { self.times })?;
        }
        let own = [
            PartUpdate {
                part: action.source as u32,
                old: source,
                new: rest.map_or(source, |rest| self.intern(action.source, rest)),
            },
            PartUpdate {
                part: action.controller as u32,
                old: controller,
                new: self.intern(action.controller, change.controller),
            },
        ];
        let is_self_loop = others.is_empty() && own.iter().all(|update| update.old == update.new);
        let by_part = others.into_iter().chunk_by(|&(part, _)| part);
        let remote_inputs = by_part
            .into_iter()
            .map(|(part, inputs)| self.input_list(part, inputs.map(|(_, input)| input).collect()))
            .collect_vec();

        let start = self.remote_inputs.len() as u32;
        self.remote_inputs.extend(remote_inputs);
        Ok((
            PartEdge {
                own,
                remote_inputs: (start, self.remote_inputs.len() as u32),
                kind_flags,
                choice: 0,
            },
            is_self_loop,
        ))
    }

    fn input_list(&mut self, part: PartId, inputs: Vec<Input>) -> RemoteInputs {
        RemoteInputs {
            part: part as u32,
            input_list: self.by_part[part].input_lists.insert_full(inputs).0 as u32,
        }
    }

    #[cold]
    fn fill_applied(&mut self, part: PartId, id: ValueId, input_list: u32) -> ValueId {
        let mut value = self.value(part, id).clone();
        let inputs = &self.by_part[part].input_lists[input_list as usize];
        let apply = |input| (self.system).apply_input(part, &mut value, input, &mut { self.times });
        let applied = inputs.iter().try_for_each(apply);
        if let (Err(_), &Part::InFlight(count), [Input::InFlight(change)]) =
            (&applied, &value, &inputs[..])
        {
            self.pruned.add(Pruned::at(count, change.starts));
        }
        let result = match applied {
            Ok(()) => self.intern(part, value),
            Err(Stop::Pruned | Stop::Cut) => PRUNED,
            Err(Stop::Full) => FULL,
            Err(Stop::Failed(failure)) => {
                PRUNED + KINDS * (self.by_part.len() - part) as u32 + failure.kind as u32
            }
        };
        self.by_part[part].applied.insert(input_list, id, result);
        result
    }

    /// An estimate of the memory in use, which takes each value and list of inputs at a typical
    /// size.
    pub fn bytes(&self) -> usize {
        let per_value = 220 + 48 * self.system.fabric.shape.lines;
        let table = |table: &PartTable| {
            (table.values.len() + table.input_lists.len()) * per_value + table.applied.bytes()
        };
        self.by_part.iter().map(table).sum::<usize>()
            + self.move_sets.iter().map(Memo::bytes).sum::<usize>()
            + size_of_val(&self.edges[..])
            + size_of_val(&self.remote_inputs[..])
    }
}
