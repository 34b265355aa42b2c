//! Symbolic successors: the post-image of a control state, its zone and its facts.

use super::inconclusive::Inconclusive;
use super::invariants::Invariants;
use super::representative::Representatives;
use super::state::{Successor, SymbolicState};
use super::symbolic::{MovePath, SymbolicId, SymbolicPath, SymbolicTables, ValueInfo, Writes};
use super::working::{VarList, WorkingState};
use super::zone::{CAPACITY, Rows, Var, Zone};
use crate::engines::memo::Memo;
use crate::model::monitors::knowledge::{Fact, Lanes, TRUE};
use crate::model::symmetry::Permutation;
use crate::model::system::{ActionKind, Move, Part, PartId, Role, Summary, System};

/// Is called with each move, and unless the move fails, with its successor.
pub type Visitor<'a> = &'a mut dyn FnMut(&Move, Option<Successor<'_>>);

pub struct Stepper<'a> {
    pub tables: SymbolicTables<'a>,
    has_times: bool,
    invariants: Option<Invariants>,
    /// Whether runs may go on into further kernels.
    pub ends_kernels: bool,
    pub(super) working: WorkingState,
    /// Of the state before the move: what is known of each part, their summary, and the facts.
    infos: Vec<ValueInfo>,
    summary: Summary,
    facts: Vec<Lanes>,
    representatives: Representatives,
    /// The part that counts what is in flight, if there is a cap.
    counter: Option<PartId>,
    /// For each part, what a list of inputs makes of a value, in a protocol without times.
    pub(super) applied: Vec<Memo<SymbolicId>>,
    /// Zones to work in.
    #[expect(clippy::vec_box, reason = "a zone is too large to move")]
    pub(super) spare_zones: Vec<Box<Zone>>,
    /// The controllers that make no moves, one bit each.
    hidden: u64,
    /// The parts that hidden controllers may change, 0 and their times before the move, and a buffer.
    shared: Vec<PartId>,
    shared_times: Vec<Var>,
    relation: Vec<[u64; 2]>,
}

impl<'a> Stepper<'a> {
    /// `permutations` start with the identity.
    pub fn new(system: &'a System, permutations: Vec<Permutation>) -> Self {
        let parts = system.roles.len();
        let facts = system.knowledge.as_ref().map_or(0, |it| it.facts());
        let tables = SymbolicTables::new(system, permutations);
        let working = WorkingState::new(parts, facts);
        Self {
            has_times: system.fabric.protocol.uses.time,
            invariants: Invariants::new(system),
            ends_kernels: true,
            infos: vec![ValueInfo::default(); parts],
            summary: Summary::default(),
            facts: vec![0; facts],
            representatives: Representatives::new(&tables, &working),
            counter: system.part_with(Role::InFlight),
            applied: (0..parts).map(|_| Memo::default()).collect(),
            spare_zones: Vec::new(),
            hidden: 0,
            shared: Vec::new(),
            shared_times: Vec::new(),
            relation: Vec::new(),
            tables,
            working,
        }
    }

    /// Leaves out the moves of the `hidden` controllers, which have the `shared` parts in common with the rest.
    pub fn hide(&mut self, hidden: u64, shared: &[PartId]) {
        (self.hidden, self.shared) = (hidden, shared.to_vec());
        self.invariants.iter_mut().for_each(|it| it.hidden = hidden);
    }

    /// The initial state, in which facts are followed in these `lanes`. It must be asked for first.
    pub fn initial(&mut self, lanes: Lanes) -> Result<Successor<'_>, Inconclusive> {
        let (tables, working) = (&mut self.tables, &mut self.working);
        for (part, value) in tables.system.initial().into_iter().enumerate() {
            let (instance, height) = (tables.intern(part, value), working.vars.height());
            instance.times.iter().for_each(|&it| working.vars.push(it));
            (working.ids[part], working.times[part]) = (instance.id, working.vars.above(height));
            self.infos[part] = tables.by_part[part].infos[instance.id as usize];
        }
        working.facts.fill(0);
        (working.facts.get_mut(usize::from(TRUE)).into_iter()).for_each(|it| *it = lanes);
        self.representatives.reset(tables, &working.ids);
        self.representatives
            .of(tables, working, &Zone::unordered(1))
    }

    pub fn part(&self, part: PartId, ids: &[SymbolicId]) -> &Part {
        &self.tables.by_part[part].values[ids[part] as usize]
    }

    /// Whether the working state has a writer beside a reader.
    pub fn has_sharing_conflict(&self) -> bool {
        let summary = |id: PartId| self.infos[id].summary;
        self.summary.writable != 0 && self.tables.system.sharing_conflict(summary).is_some()
    }

    /// Makes `state` the working state.
    pub fn load(&mut self, state: SymbolicState<'_>) {
        // States that are expanded one after another differ in few parts.
        for (part, (old, &new)) in self.working.ids.iter_mut().zip(state.ids).enumerate() {
            if *old != new {
                (self.representatives).rebase(&mut self.tables, (part, *old, new));
                (*old, self.infos[part]) = (new, self.tables.by_part[part].infos[new as usize]);
            }
        }
        self.facts.copy_from_slice(state.facts);
        self.working.facts.copy_from_slice(state.facts);
        let summaries = self.infos.iter().map(|it| it.summary.bits());
        self.summary = Summary::from_bits(summaries.fold(0, |all, it| all | it));
        if self.has_times {
            let mut next = 1;
            for (times, info) in self.working.times.iter_mut().zip(&self.infos) {
                *times = VarList::consecutive(next, info.time_count);
                next += info.time_count;
            }
        }
        if !self.shared.is_empty() {
            let shared = self.shared.iter().flat_map(|&it| self.working.times_of(it));
            self.shared_times.clear();
            self.shared_times.extend([&0].into_iter().chain(shared));
        }
    }

    /// The working state, with this `zone`, once something outside it has given some `parts` new values and
    /// added some `facts`. The times of the shared parts change as the `relation` of a [`Successor`] says.
    /// `visit` gets `None` if an invariant may be broken.
    pub fn disturb(
        &mut self,
        zone: &Zone,
        parts: &[(PartId, SymbolicId)],
        relation: &Rows,
        facts: &[(Fact, Lanes)],
        visit: &mut dyn FnMut(Option<Successor<'_>>),
    ) -> Result<(), Inconclusive> {
        let (mut zone, mut vars) = (*zone, self.shared_times.clone());
        while vars.len() < relation.len() {
            vars.push(zone.unknown().ok_or(Inconclusive::TooManyTimes)?);
        }
        if !zone.assume_all(relation, &vars) {
            return Ok(());
        }
        parts.iter().for_each(|&(it, id)| self.working.set(it, id));
        let (mut later, mut old_times) = (vars.len() - self.shared_times.len(), Vec::new());
        for &part in self.shared.iter().filter(|_| !relation.is_empty()) {
            let count = self.tables.by_part[part].infos[self.working.ids[part] as usize].time_count;
            let times = VarList::consecutive(zone.len - later, count);
            old_times.push((
                part,
                std::mem::replace(&mut self.working.times[part], times),
            ));
            later -= count;
        }
        for &(fact, lanes) in facts {
            self.working.facts[usize::from(fact)] |= lanes;
        }
        visit(self.successor(&zone)?);
        self.working.undo(0);
        self.working.facts.copy_from_slice(&self.facts);
        (old_times.into_iter()).for_each(|(part, times)| self.working.times[part] = times);
        Ok(())
    }

    pub fn expand(
        &mut self,
        state: SymbolicState<'_>,
        visit: Visitor<'_>,
    ) -> Result<(), Inconclusive> {
        self.load(state);
        let mut zone = self.spare_zones.pop().unwrap_or_default();
        zone.set_rows(state.rows);
        let at_cap = self.counter.and_then(|it| match *self.part(it, state.ids) {
            Part::InFlight(count) => Some(count),
            _ => None,
        });
        let at_cap = at_cap.filter(|it| it.is_at(self.tables.system.configuration.cap));
        for (index, action) in self.tables.system.actions.iter().enumerate() {
            let [source, controller] = [action.source, action.controller].map(|it| state.ids[it]);
            // Every zone already lets the physical clock advance.
            let is_needless = action.kind == ActionKind::Elapse
                || action.kind == ActionKind::EndKernel && !self.ends_kernels
                || self.hidden >> action.controller & 1 == 1;
            if is_needless || !self.summary.allows(action.kind) || action.is_empty_at(source) {
                continue;
            }
            let Some(moves) = self.tables.moves(index, [source, controller], at_cap)? else {
                continue;
            };
            match self.has_times {
                true => self.follow_timed(action, moves.iter(), &zone, visit)?,
                false => (moves.iter()).try_for_each(|it| self.follow_untimed(it, &zone, visit))?,
            }
        }
        self.spare_zones.push(zone);
        Ok(())
    }

    /// Counts the branches of a path that the zone admits, and gives what it writes. If it fails, says so.
    #[inline]
    pub(super) fn take<'p>(
        &mut self,
        move_path: &MovePath,
        path: &'p SymbolicPath,
        visit: Visitor<'_>,
    ) -> Option<&'p Writes> {
        (move_path.new_branches.iter()).for_each(|&branch| self.tables.fired[branch] = true);
        if path.result.is_none() && !move_path.is_blocked {
            visit(&move_path.made, None);
        }
        path.result.as_ref()
    }

    #[inline]
    pub(super) fn finish_move(
        &mut self,
        move_path: &MovePath,
        zone: &Zone,
        visit: Visitor<'_>,
    ) -> Result<(), Inconclusive> {
        let facts = &mut self.working.facts;
        let changes_facts = (move_path.flows.iter()).fold(false, |any, it| it.apply(facts) | any);
        let is_new = || changes_facts && self.working.facts != self.facts;
        if self.has_times || !self.working.changes.is_empty() || is_new() {
            visit(&move_path.made, self.successor(zone)?);
        }
        if changes_facts {
            self.working.facts.copy_from_slice(&self.facts);
        }
        Ok(())
    }

    /// The representative of the working state. `None` if it may break an invariant, also once its clocks
    /// have jumped, so that the move that led to it counts as failing.
    fn successor(&mut self, zone: &Zone) -> Result<Option<Successor<'_>>, Inconclusive> {
        let mut next = (self.representatives).of(&mut self.tables, &self.working, zone)?;
        if let Some(invariants) = &mut self.invariants
            && invariants.may_be_broken(&self.tables, next.state.ids, next.state.rows)?
        {
            return Ok(None);
        }
        if self.has_times && !self.shared.is_empty() {
            let mut vars = self.shared_times.clone();
            vars.extend(self.shared.iter().flat_map(|&it| self.working.times_of(it)));
            if vars.len() > CAPACITY {
                return Err(Inconclusive::TooManyTimes);
            }
            zone.project(&vars, &mut self.relation);
            next.relation = &self.relation;
        }
        Ok(Some(next))
    }
}
