//! Successor tables: each move's effect on the codes of groups, memoised from its effect on parts.
//!
//! Most moves stay inside one group, so each code has an entry that lists them. An action whose
//! controller is in another group is remote, and its moves are looked up with that group's code
//! too.

use std::ops::Range;

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use itertools::Itertools;
use smallvec::SmallVec;

use super::groups::{Code, CodeChange, GroupId, Groups, Tuple};
use super::move_set::{FULL, MoveSet, PRUNED, stop_flags};
use super::parts::{PartEdge, PartTables, RemoteInputs, ValueId};
use crate::engines::memo::Memo;
use crate::model::system::{ActionKind, PartId, Summary};

/// An entry lists its moves in this order, so that a search can take only the first classes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum MoveClass {
    Internal,
    Issue,
    Other,
}

impl MoveClass {
    fn of(kind: ActionKind) -> Self {
        match kind {
            ActionKind::Issue => Self::Issue,
            kind if kind.is_internal() => Self::Internal,
            _ => Self::Other,
        }
    }
}

/// A range of edges or of remote actions, sorted by class.
#[derive(Clone, Copy, Default)]
pub struct ClassRange {
    first: u32,
    /// By class, how many are of that class or an earlier one.
    counts: [u32; 3],
}

impl ClassRange {
    #[inline(always)]
    pub fn up_to(&self, class: MoveClass) -> Range<usize> {
        self.first as usize..self.first as usize + self.counts[class as usize] as usize
    }
}

/// The moves that one value of a group enables.
#[derive(Clone, Copy, Default)]
pub struct SuccessorEntry {
    pub edges: ClassRange,
    pub remote_actions: ClassRange,
    /// The flags of the edges, as in a [`MoveSet`].
    pub flags: u64,
    /// How many moves change nothing.
    pub self_loops: u32,
    is_known: bool,
}

#[derive(Clone, Copy)]
pub struct RemoteAction {
    pub action: u32,
    pub source: ValueId,
    /// The group of the action's controller.
    pub group: u32,
}

#[derive(Clone, Copy)]
pub struct GroupEdge {
    /// The change to the controller's group.
    pub own: CodeChange,
    /// What that change adds to a state's hash.
    pub hash_delta: u64,
    /// The first of its updates in [`SuccessorTables::remote_updates`], and their number.
    remote_updates: (u32, u32),
    /// As [`PartEdge::kind_flags`].
    pub kind_flags: u64,
}

impl GroupEdge {
    #[inline(always)]
    pub fn remote_updates(&self) -> Range<usize> {
        let (first, count) = self.remote_updates;
        first as usize..first as usize + count as usize
    }
}

/// What a move does to a group other than its controller's.
#[derive(Clone, Copy)]
pub struct RemoteUpdate {
    group: u32,
    effect_list: u32,
}

/// What a move does to one part.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum PartEffect {
    Set(u32, ValueId),
    Apply(RemoteInputs),
}

type EffectList = SmallVec<[PartEffect; 4]>;

impl PartEffect {
    fn part(self) -> PartId {
        let (Self::Set(part, _) | Self::Apply(RemoteInputs { part, .. })) = self;
        part as PartId
    }
}

pub struct SuccessorTable {
    /// The actions whose source is in the group, by class.
    actions: Vec<usize>,
    /// The bits of a state's summary that bar some of the actions. Only one kind can be barred.
    barred_by: u32,
    /// By whether that kind is allowed, and by code.
    entries: [Vec<SuccessorEntry>; 2],
    effect_lists: IndexSet<EffectList, RandomState>,
    /// The group's new code, by list of effects and old code.
    applied: Memo<Code>,
}

impl SuccessorTable {
    #[inline(always)]
    pub fn entry(&self, code: Code, summary: u32) -> Option<&SuccessorEntry> {
        let entries = &self.entries[usize::from(summary & self.barred_by == 0)];
        entries.get(code as usize).filter(|entry| entry.is_known)
    }
}

pub struct SuccessorTables {
    pub by_group: Vec<SuccessorTable>,
    pub edges: Vec<GroupEdge>,
    pub remote_updates: Vec<RemoteUpdate>,
    pub remote_actions: Vec<RemoteAction>,
    /// For each remote action, a [`MoveSet`] of `edges` by the source's id and the controller's
    /// code.
    remote_move_sets: Vec<Memo<u64>>,
}

impl SuccessorTables {
    pub fn new(tables: &PartTables<'_>, groups: &Groups) -> Self {
        let all = &tables.system.actions;
        let table = |group| {
            let actions = all
                .iter()
                .positions(|it| groups.locations[it.source].0 == group);
            let actions =
                (actions.sorted_by_key(|&action| MoveClass::of(all[action].kind))).collect_vec();
            let bars = actions
                .iter()
                .map(|&action| all[action].kind.barred_by().bits());
            let bar = bars.filter(|&bits| bits != 0).dedup().at_most_one().ok();
            SuccessorTable {
                barred_by: (bar.expect("warps and the boundary are in different groups"))
                    .unwrap_or(0),
                actions,
                entries: Default::default(),
                effect_lists: IndexSet::default(),
                applied: Memo::default(),
            }
        };
        Self {
            by_group: (0..groups.all.len()).map(table).collect(),
            edges: Vec::new(),
            remote_updates: Vec::new(),
            remote_actions: Vec::new(),
            remote_move_sets: all.iter().map(|_| Memo::default()).collect(),
        }
    }

    #[inline(always)]
    pub fn remote_moves(&self, remote: RemoteAction, codes: &[Code]) -> Option<MoveSet> {
        let code = codes[remote.group as GroupId];
        (self.remote_move_sets[remote.action as usize].get(remote.source, code)).map(MoveSet)
    }

    #[inline(always)]
    pub fn apply(
        &self,
        RemoteUpdate { group, effect_list }: RemoteUpdate,
        codes: &[Code],
    ) -> Option<CodeChange> {
        let old = codes[group as GroupId];
        let new = self.by_group[group as GroupId]
            .applied
            .get(effect_list, old)?;
        Some(CodeChange { group, old, new })
    }

    /// Makes every entry that expanding a state needs.
    pub fn fill(&mut self, tables: &mut PartTables<'_>, groups: &mut Groups, codes: &[Code]) {
        let summary = groups.summarise(tables.system, codes).0;
        let mut filler = Filler {
            successors: self,
            tables,
            groups,
            codes,
        };
        for (group, &code) in codes.iter().enumerate() {
            let known = filler.successors.by_group[group]
                .entry(code, summary.bits())
                .copied();
            let entry = known.unwrap_or_else(|| filler.fill_entry(group, summary));
            filler.fill_updates(entry.edges.up_to(MoveClass::Other));
            for remote in entry.remote_actions.up_to(MoveClass::Other) {
                let remote = filler.successors.remote_actions[remote];
                let known = filler.successors.remote_moves(remote, codes);
                let moves = known.unwrap_or_else(|| filler.fill_remote_moves(remote));
                filler.fill_updates(moves.range());
            }
        }
    }

    fn intern_effects(&mut self, group: GroupId, effects: &[PartEffect]) -> RemoteUpdate {
        let effect_lists = &mut self.by_group[group].effect_lists;
        let known = effect_lists.get_index_of(effects);
        RemoteUpdate {
            group: group as u32,
            effect_list: known.unwrap_or_else(|| effect_lists.insert_full(effects.into()).0) as u32,
        }
    }

    /// Whether the indices into these tables, and into the parts' tables, still fit 32 bits.
    pub fn fits_32_bits(&self, tables: &PartTables<'_>) -> bool {
        let own = [
            self.edges.len(),
            self.remote_updates.len(),
            self.remote_actions.len(),
        ];
        (own.into_iter()
            .chain([tables.edges.len(), tables.remote_inputs.len()]))
        .all(|len| len < 1 << 31)
    }

    pub fn bytes(&self) -> usize {
        let table = |table: &SuccessorTable| {
            let entries = table.entries.iter().map(|it| size_of_val(&it[..]));
            entries.sum::<usize>() + 80 * table.effect_lists.len() + table.applied.bytes()
        };
        self.by_group.iter().map(table).sum::<usize>()
            + self.remote_move_sets.iter().map(Memo::bytes).sum::<usize>()
            + size_of_val(&self.edges[..])
            + size_of_val(&self.remote_updates[..])
            + size_of_val(&self.remote_actions[..])
    }
}

/// Makes the entries that one state needs and no others, since making one counts its handlers as
/// fired.
struct Filler<'a, 's> {
    successors: &'a mut SuccessorTables,
    tables: &'a mut PartTables<'s>,
    groups: &'a mut Groups,
    codes: &'a [Code],
}

impl Filler<'_, '_> {
    fn id(&self, part: PartId) -> ValueId {
        let (group, index) = self.groups.locations[part];
        self.groups.all[group].tuple(self.codes[group])[index]
    }

    fn fill_entry(&mut self, group: GroupId, summary: Summary) -> SuccessorEntry {
        let mut entry = SuccessorEntry::default();
        entry.edges.first = self.successors.edges.len() as u32;
        entry.remote_actions.first = self.successors.remote_actions.len() as u32;
        for at in 0..self.successors.by_group[group].actions.len() {
            let index = self.successors.by_group[group].actions[at];
            let action = self.tables.system.actions[index];
            let (source, class) = (self.id(action.source), MoveClass::of(action.kind) as usize);
            if action.is_empty_at(source) || !summary.allows(action.kind) {
                continue;
            }
            let (range, more) = if action.controller == group {
                let moves = self.moves(index);
                entry.flags |= moves.0;
                entry.self_loops += moves.self_loops() as u32;
                (&mut entry.edges, moves.edges() as u32)
            } else {
                self.successors.remote_actions.push(RemoteAction {
                    action: index as u32,
                    source,
                    group: action.controller as u32,
                });
                (&mut entry.remote_actions, 1)
            };
            (range.counts[class..].iter_mut()).for_each(|count| *count += more);
        }
        entry.is_known = true;
        let table = &mut self.successors.by_group[group];
        let code = self.codes[group] as usize;
        let entries = &mut table.entries[usize::from(summary.bits() & table.barred_by == 0)];
        entries.resize(entries.len().max(code + 1), SuccessorEntry::default());
        entries[code] = entry;
        entry
    }

    fn fill_remote_moves(&mut self, remote: RemoteAction) -> MoveSet {
        let moves = self.moves(remote.action as usize);
        let memo = &mut self.successors.remote_move_sets[remote.action as usize];
        memo.insert(remote.source, self.codes[remote.group as GroupId], moves.0);
        moves
    }

    /// Adds the edges of one action.
    fn moves(&mut self, index: usize) -> MoveSet {
        let action = self.tables.system.actions[index];
        let (source, controller) = (self.id(action.source), self.id(action.controller));
        let moves = self.tables.moves(index, source, controller);
        let (first, mut flags) = (self.successors.edges.len(), 0);
        for edge in moves.range() {
            match self.edge(action.controller, self.tables.edges[edge]) {
                edge if edge.own.new == FULL => flags |= stop_flags(edge.kind_flags, FULL),
                edge => self.successors.edges.push(edge),
            }
        }
        MoveSet(moves.with_edges(first..self.successors.edges.len()).0 | flags)
    }

    fn edge(&mut self, own: GroupId, edge: PartEdge) -> GroupEdge {
        let changed = edge.own.iter().filter(|it| it.old != it.new);
        let inputs = &self.tables.remote_inputs[edge.remote_inputs()];
        let mut effects: SmallVec<[PartEffect; 16]> = (changed
            .map(|it| PartEffect::Set(it.part, it.new)))
        .chain(inputs.iter().copied().map(PartEffect::Apply))
        .collect();
        let group_of = |effect: &PartEffect| self.groups.locations[effect.part()].0;
        effects.sort_by_key(group_of);
        let (mut inside, start) = (&effects[..0], self.successors.remote_updates.len());
        for effect_list in effects.chunk_by(|a, b| group_of(a) == group_of(b)) {
            match group_of(&effect_list[0]) {
                group if group == own => inside = effect_list,
                group => {
                    let update = self.successors.intern_effects(group, effect_list);
                    self.successors.remote_updates.push(update);
                }
            }
        }

        let own = CodeChange {
            group: own as u32,
            old: self.codes[own],
            new: self.after(own, inside),
        };
        GroupEdge {
            own,
            hash_delta: self.groups.hash_delta(own),
            remote_updates: (
                start as u32,
                (self.successors.remote_updates.len() - start) as u32,
            ),
            kind_flags: edge.kind_flags,
        }
    }

    fn fill_updates(&mut self, edges: Range<usize>) {
        for edge in edges {
            (self.successors.edges[edge].remote_updates())
                .for_each(|update| self.fill_update(self.successors.remote_updates[update]));
        }
    }

    #[inline]
    fn fill_update(&mut self, update: RemoteUpdate) {
        if self.successors.apply(update, self.codes).is_none() {
            let group = update.group as GroupId;
            let effect_list =
                self.successors.by_group[group].effect_lists[update.effect_list as usize].clone();
            let new = self.after(group, &effect_list);
            let applied = &mut self.successors.by_group[group].applied;
            applied.insert(update.effect_list, self.codes[group], new);
        }
    }

    /// A group's code after some effects, or the highest stop code that one of them gives.
    fn after(&mut self, group: GroupId, effects: &[PartEffect]) -> Code {
        let mut tuple = Tuple::from_slice(self.groups.all[group].tuple(self.codes[group]));
        let mut highest = 0;
        for &effect in effects {
            let id = &mut tuple[self.groups.locations[effect.part()].1];
            *id = match effect {
                PartEffect::Set(_, new) => new,
                PartEffect::Apply(inputs) => self.tables.apply_input(inputs, *id),
            };
            highest = highest.max(*id);
        }
        match highest {
            PRUNED.. => highest,
            _ => self.groups.all[group].intern(self.tables, &tuple),
        }
    }
}
