//! Symbolic successors: the post-image of a control state, its zone and its facts.

use smallvec::SmallVec;

use super::inconclusive::Inconclusive;
use super::invariants::Invariants;
use super::state::SymbolicState;
use super::symbolic::{Instance, MovePath, SymbolicId, SymbolicPath, SymbolicTables, Vars};
use super::zone::{self, CAPACITY, Rows, TimeOp, Var, Zone};
use crate::engines::memo::Memo;
use crate::model::monitors::knowledge::{Fact, Lanes, TRUE};
use crate::model::symmetry::Permutation;
use crate::model::system::{ActionKind, Move, Part, PartId, Role, Summary, System};

/// The representative of the orbit of a successor.
pub struct Successor<'a> {
    pub state: SymbolicState<'a>,
    /// The hash of the control state.
    pub hash: u64,
    /// The number of the permutation that made the successor into this.
    pub permutation: usize,
    /// The times of its zone that are clocks and free to jump.
    pub clocks: u64,
    /// The zone of 0, of the times of the [shared](Stepper::hide) parts before the move, and of those after it.
    pub relation: &'a Rows,
}

/// Is called with each move, and unless the move fails, with its successor.
pub type Visitor<'a> = &'a mut dyn FnMut(&Move, Option<Successor<'_>>);

pub struct Stepper<'a> {
    pub tables: SymbolicTables<'a>,
    /// By permutation, where each fact goes.
    permuted_facts: Vec<Vec<Fact>>,
    has_times: bool,
    invariants: Option<Invariants>,
    /// Whether runs may go on into further kernels.
    pub ends_kernels: bool,
    /// The state that is being expanded, which each move changes and then restores: each part's id,
    /// and the variables of the working zone that its times stand for.
    pub(super) ids: Vec<SymbolicId>,
    times: Vec<Vars>,
    /// The parts that the move has changed so far, each with its id before and after.
    pub(super) changes: Vec<(PartId, SymbolicId, SymbolicId)>,
    /// The facts before the move, and after it.
    facts: Vec<Lanes>,
    moved_facts: Vec<Lanes>,
    /// By permutation, the hash of the image of the state before the move, and of that after it.
    hashes: Vec<u64>,
    moved_hashes: Vec<u64>,
    /// Buffers for the representative of a successor.
    next_ids: Vec<SymbolicId>,
    next_facts: Vec<Lanes>,
    next_rows: Vec<[u64; 2]>,
    kept: Vec<Var>,
    /// The part that counts what is in flight, if there is a cap.
    counter: Option<PartId>,
    /// For each part, what a list of inputs makes of a value, in a protocol without times.
    pub(super) applied: Vec<Memo<SymbolicId>>,
    /// The controllers that make no moves, one bit each.
    hidden: u64,
    /// The parts that hidden controllers may change, 0 and their times before the move, and a buffer.
    shared: Vec<PartId>,
    shared_times: Vars,
    relation: Vec<[u64; 2]>,
}

impl<'a> Stepper<'a> {
    /// `permutations` start with the identity.
    pub fn new(system: &'a System, permutations: Vec<Permutation>) -> Self {
        let (parts, knowledge) = (system.roles.len(), system.knowledge.as_ref());
        let facts = vec![0; knowledge.map_or(0, |it| it.facts())];
        let permuted =
            |it: &Permutation| knowledge.map_or(Vec::new(), |all| all.permuted(&it.warps));
        Self {
            permuted_facts: permutations.iter().map(permuted).collect(),
            has_times: system.fabric.protocol.uses.time,
            invariants: Invariants::new(system),
            ends_kernels: true,
            ids: vec![0; parts],
            times: vec![Vars::new(); parts],
            changes: Vec::new(),
            moved_facts: facts.clone(),
            next_facts: facts.clone(),
            facts,
            hashes: vec![0; permutations.len()],
            moved_hashes: vec![0; permutations.len()],
            next_ids: vec![0; parts],
            next_rows: Vec::new(),
            kept: Vec::new(),
            counter: system.part_with(Role::InFlight),
            applied: (0..parts).map(|_| Memo::default()).collect(),
            hidden: 0,
            shared: Vec::new(),
            shared_times: Vars::new(),
            relation: Vec::new(),
            tables: SymbolicTables::new(system, permutations),
        }
    }

    /// Leaves out the moves of the `hidden` controllers, which have the `shared` parts in common with the rest.
    pub fn hide(&mut self, hidden: u64, shared: &[PartId]) {
        (self.hidden, self.shared) = (hidden, shared.to_vec());
        self.invariants.iter_mut().for_each(|it| it.hidden = hidden);
    }

    /// The initial state, in which facts are followed in these `lanes`.
    pub fn initial(&mut self, lanes: Lanes) -> Result<Successor<'_>, Inconclusive> {
        for (part, value) in self.tables.system.initial().into_iter().enumerate() {
            let instance = self.tables.intern(part, value);
            (self.ids[part], self.times[part]) = (instance.id, instance.times);
        }
        (self.moved_facts.get_mut(usize::from(TRUE)).into_iter()).for_each(|it| *it = lanes);
        self.hash_state();
        self.representative(&Zone::unordered(1))
    }

    pub fn part(&self, part: PartId, ids: &[SymbolicId]) -> &Part {
        &self.tables.by_part[part].values[ids[part] as usize]
    }

    pub fn has_sharing_conflict(&self, ids: &[SymbolicId]) -> bool {
        let system = self.tables.system;
        let summary = |id: PartId| self.tables.by_part[id].infos[ids[id] as usize].summary;
        (system.fabric.controllers()).any(|id| summary(id).writable != 0)
            && system.sharing_conflict(summary).is_some()
    }

    fn hash_state(&mut self) {
        self.hashes.fill(0);
        for (part, &id) in self.ids.iter().enumerate() {
            for (hash, image) in self.hashes.iter_mut().zip(self.tables.images(part, id)) {
                *hash = hash.wrapping_add(image.hash);
            }
        }
    }

    /// Makes `state` the working state, and gives its summary.
    pub fn load(&mut self, state: SymbolicState<'_>) -> Summary {
        self.ids.copy_from_slice(state.ids);
        self.facts.copy_from_slice(state.facts);
        self.hash_state();
        let (mut summary, mut next) = (Summary::default(), 1);
        for (part, &id) in state.ids.iter().enumerate() {
            let info = self.tables.by_part[part].infos[id as usize];
            summary = summary.join(info.summary);
            if self.has_times {
                self.times[part] = (next..next + info.time_count as Var).collect();
                next += info.time_count as Var;
            }
        }
        let shared = self.shared.iter().flat_map(|&part| &self.times[part]);
        self.shared_times = [0].into_iter().chain(shared.copied()).collect();
        summary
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
        for &(part, id) in parts {
            let old = std::mem::replace(&mut self.ids[part], id);
            self.changes.push((part, old, id));
        }
        let (mut later, mut old_times) = (&vars[self.shared_times.len()..], Vec::new());
        for &part in self.shared.iter().filter(|_| !relation.is_empty()) {
            let count = self.tables.by_part[part].infos[self.ids[part] as usize].time_count;
            let times = Vars::from_slice(&later[..count]);
            old_times.push((part, std::mem::replace(&mut self.times[part], times)));
            later = &later[count..];
        }
        self.moved_facts.copy_from_slice(&self.facts);
        for &(fact, lanes) in facts {
            self.moved_facts[usize::from(fact)] |= lanes;
        }
        match self.invariants.is_some() && self.breaks_invariant(&zone)? {
            true => visit(None),
            false => visit(Some(self.representative(&zone)?)),
        }
        while let Some((part, old, _)) = self.changes.pop() {
            self.ids[part] = old;
        }
        (old_times.into_iter()).for_each(|(part, times)| self.times[part] = times);
        Ok(())
    }

    pub fn expand(
        &mut self,
        state: SymbolicState<'_>,
        visit: Visitor<'_>,
    ) -> Result<(), Inconclusive> {
        let (summary, zone) = (self.load(state), Zone::from_rows(state.rows));
        let is_at_cap = self.counter.is_some_and(|part| {
            matches!(*self.part(part, state.ids), Part::InFlight(count) if self.tables.system.is_at_cap(count))
        });
        for (index, action) in self.tables.system.actions.iter().enumerate() {
            let [source, controller] = [action.source, action.controller].map(|it| state.ids[it]);
            // Every zone already lets the physical clock advance.
            let is_needless = action.kind == ActionKind::Elapse
                || action.kind == ActionKind::EndKernel && !self.ends_kernels
                || self.hidden >> action.controller & 1 == 1;
            if is_needless || !summary.allows(action.kind) || action.is_empty_at(source) {
                continue;
            }
            let moves = self.tables.moves(index, source, controller)?;
            let mut moves = moves.iter().filter(|it| !(is_at_cap && it.is_capped));
            if !self.has_times {
                moves.try_for_each(|it| self.follow_untimed(it, &zone, visit))?;
                continue;
            }
            let read_too = match action.source == action.controller {
                true => &[][..],
                false => &self.times[action.source],
            };
            let operands = self.operands(action.controller, read_too);
            moves.try_for_each(|it| self.follow(it, &it.path, &zone, &operands, &[], visit))?;
        }
        Ok(())
    }

    /// The operands of a path that reads a part, and then something with these times.
    #[inline]
    fn operands(&self, part: PartId, more: &[Var]) -> Vars {
        let mut operands = Vars::from_slice(&[0]);
        operands.extend_from_slice(&self.times[part]);
        operands.extend_from_slice(more);
        operands
    }

    /// Takes one path if the zone allows it, then gives its inputs and those that are `pending` to
    /// their parts.
    #[inline]
    fn follow(
        &mut self,
        move_path: &MovePath,
        path: &SymbolicPath,
        zone: &Zone,
        operands: &[Var],
        pending: &[Instance],
        visit: Visitor<'_>,
    ) -> Result<(), Inconclusive> {
        if path.ops.is_empty() {
            return self.write(move_path, path, zone, operands, pending, visit);
        }
        let (mut changed, mut operands) = (None::<Zone>, Vars::from_slice(operands));
        for &op in &path.ops {
            match op {
                TimeOp::Assume(a, b, strictly) => {
                    let (a, b) = (operands[usize::from(a)], operands[usize::from(b)]);
                    let current = changed.as_ref().unwrap_or(zone);
                    if current.knows(b, a, !strictly) {
                        return Ok(());
                    } else if !current.knows(a, b, strictly) {
                        changed.get_or_insert(*zone).assume(a, b, strictly);
                    }
                }
                TimeOp::Later(time, by_one) => {
                    let new =
                        (changed.get_or_insert(*zone)).later(operands[usize::from(time)], by_one);
                    operands.push(new.ok_or(Inconclusive::TooManyTimes)?);
                }
            }
        }
        let zone = changed.as_ref().unwrap_or(zone);
        self.write(move_path, path, zone, &operands, pending, visit)
    }

    /// The rest of [`Self::follow`], once the comparisons of the path are in the zone.
    fn write(
        &mut self,
        move_path: &MovePath,
        path: &SymbolicPath,
        zone: &Zone,
        operands: &[Var],
        pending: &[Instance],
        visit: Visitor<'_>,
    ) -> Result<(), Inconclusive> {
        (move_path.new_branches.iter()).for_each(|&branch| self.tables.fired[branch] = true);
        let Some(writes) = &path.result else {
            if !move_path.is_blocked {
                visit(&move_path.made, None);
            }
            return Ok(());
        };
        let resolve = |times: &Vars| times.iter().map(|&it| operands[usize::from(it)]).collect();
        let (so_far, mut old_times) = (self.changes.len(), SmallVec::<[Vars; 2]>::new());
        for &Instance {
            part,
            id,
            ref times,
        } in &writes.parts
        {
            let old = std::mem::replace(&mut self.ids[part], id);
            self.changes.extend((old != id).then_some((part, old, id)));
            old_times.push(std::mem::replace(&mut self.times[part], resolve(times)));
        }
        let resolved: SmallVec<[Instance; 4]>;
        let inputs = match &writes.input_lists[..] {
            [] => pending,
            own => {
                let instance = |it: &Instance| Instance {
                    times: resolve(&it.times),
                    ..*it
                };
                resolved = own.iter().map(instance).collect();
                &resolved
            }
        };
        if let [list, rest @ ..] = inputs {
            let operands = self.operands(list.part, &list.times);
            for path in self.tables.apply_input(self.ids[list.part], list)?.iter() {
                self.follow(move_path, path, zone, &operands, rest, visit)?;
            }
        } else {
            self.finish_move(move_path, zone, visit)?;
        }
        for (part, old, _) in self.changes.drain(so_far..).rev() {
            self.ids[part] = old;
        }
        for (written, old) in writes.parts.iter().zip(old_times).rev() {
            self.times[written.part] = old;
        }
        Ok(())
    }

    #[inline]
    pub(super) fn finish_move(
        &mut self,
        move_path: &MovePath,
        zone: &Zone,
        visit: Visitor<'_>,
    ) -> Result<(), Inconclusive> {
        self.moved_facts.copy_from_slice(&self.facts);
        (move_path.flows.iter()).for_each(|flow| flow.apply(&mut self.moved_facts));
        if self.has_times || !self.changes.is_empty() || self.moved_facts != self.facts {
            match self.invariants.is_some() && self.breaks_invariant(zone)? {
                true => visit(&move_path.made, None),
                false => visit(&move_path.made, Some(self.representative(zone)?)),
            }
        }
        Ok(())
    }

    /// Whether the working state may break an invariant, also once its clocks have jumped. The move that
    /// led to it then counts as failing.
    #[inline(never)]
    fn breaks_invariant(&mut self, zone: &Zone) -> Result<bool, Inconclusive> {
        self.representative(zone)?;
        let check =
            |it: &mut Invariants| it.may_be_broken(&self.tables, &self.next_ids, &self.next_rows);
        self.invariants.as_mut().map_or(Ok(false), check)
    }

    /// The image of the working state that has the least hash.
    fn representative(&mut self, zone: &Zone) -> Result<Successor<'_>, Inconclusive> {
        self.moved_hashes.copy_from_slice(&self.hashes);
        for &(part, old, new) in &self.changes {
            for (hash, image) in self
                .moved_hashes
                .iter_mut()
                .zip(self.tables.images(part, old))
            {
                *hash = hash.wrapping_sub(image.hash);
            }
            for (hash, image) in self
                .moved_hashes
                .iter_mut()
                .zip(self.tables.images(part, new))
            {
                *hash = hash.wrapping_add(image.hash);
            }
        }
        let hashes = self.moved_hashes.iter().copied().zip(0..);
        let (hash, best) = hashes.min().expect("the identity is a permutation");
        let (tables, count) = (&self.tables, self.hashes.len());
        if best == 0 {
            self.next_ids.copy_from_slice(&self.ids);
            self.next_facts.copy_from_slice(&self.moved_facts);
        } else {
            let parts = tables.permutations[best].parts.iter().zip(&tables.by_part);
            for ((&to, table), &id) in parts.zip(&self.ids) {
                self.next_ids[to] = table.images[id as usize * count + best].id;
            }
            for (&to, &lanes) in self.permuted_facts[best].iter().zip(&self.moved_facts) {
                self.next_facts[usize::from(to)] = lanes;
            }
        }
        let clocks = match self.has_times {
            true => self.project(zone, best)?,
            false => 0,
        };
        if self.has_times && !self.shared.is_empty() {
            let mut vars = self.shared_times.clone();
            vars.extend(self.shared.iter().flat_map(|&it| &self.times[it]).copied());
            if vars.len() > CAPACITY {
                return Err(Inconclusive::TooManyTimes);
            }
            zone.project(&vars, &mut self.relation);
        }
        let state = SymbolicState {
            ids: &self.next_ids,
            rows: &self.next_rows,
            facts: &self.next_facts,
        };
        Ok(Successor {
            state,
            hash,
            permutation: best,
            clocks,
            relation: &self.relation,
        })
    }

    /// Makes the zone of the representative, which keeps only the times that the state holds, and in
    /// which the clocks are free to jump. Gives the set of those clocks.
    fn project(&mut self, zone: &Zone, permutation: usize) -> Result<u64, Inconclusive> {
        let (tables, mut starts, mut count) = (&self.tables, SmallVec::<[usize; 48]>::new(), 1);
        for (table, &id) in tables.by_part.iter().zip(&self.next_ids) {
            starts.push(count);
            count += table.infos[id as usize].time_count;
        }
        if count > CAPACITY {
            return Err(Inconclusive::TooManyTimes);
        }
        self.kept.resize(count, 0);
        for (part, times) in self.times.iter().enumerate().filter(|it| !it.1.is_empty()) {
            let image = self.ids[part] as usize * self.hashes.len() + permutation;
            let kept = &mut self.kept[starts[tables.permutations[permutation].parts[part]]..];
            for (kept, &time) in kept
                .iter_mut()
                .zip(&tables.by_part[part].image_times[image])
            {
                *kept = times[usize::from(time) - 1];
            }
        }
        zone.project(&self.kept, &mut self.next_rows);
        let part = |part: PartId| &tables.by_part[part].values[self.next_ids[part] as usize];
        let mut clocks = 0;
        for clock in (tables.system.clocks.iter()).filter(|it| tables.system.may_jump(it, part)) {
            let (id, warp) = (clock.controller, clock.warp.unwrap_or(0));
            if let Some(controller) = part(id).controller() {
                let number = tables
                    .system
                    .fabric
                    .variable(id, controller, clock.variable, warp);
                let clock = 1 << (starts[id] + number as usize - 1);
                zone::free_upwards(&mut self.next_rows, clock);
                clocks |= clock;
            }
        }
        let fabric = &tables.system.fabric;
        if fabric.protocol.uses.now {
            let copies_of_now = fabric.controllers().filter_map(|id| {
                Some(1 << (starts[id] + fabric.now(id, part(id).controller()?) as usize - 1))
            });
            let now = copies_of_now.sum();
            zone::free_upwards(&mut self.next_rows, now);
            clocks |= now;
        }
        Ok(clocks)
    }
}
