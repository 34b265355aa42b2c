//! Symbolic successors: the post-image of a control state and its zone.

use super::inconclusive::Inconclusive;
use super::symbolic::{Instance, SymbolicId, SymbolicPath, SymbolicTables, Vars};
use super::zone::{self, CAPACITY, Rows, TimeOp, Var, Zone};
use crate::model::symmetry::Permutation;
use crate::model::system::{Move, Part, Summary, System};

/// Is called with each move, and unless the move fails, with the control state and zone after it.
pub type Visitor<'a> = &'a mut dyn FnMut(&Move, Option<(&[SymbolicId], &Rows)>);

pub struct ZoneStepper<'a> {
    pub symbolic: SymbolicTables<'a>,
    /// Every permutation but the identity. It is empty in a search without symmetry.
    permutations: Vec<Permutation>,
    /// The state being changed: each part with its times in the working zone.
    parts: Vec<Instance>,
    ids: Vec<SymbolicId>,
    other_ids: Vec<SymbolicId>,
    kept: Vec<Var>,
    rows: Vec<[u64; 2]>,
}

impl<'a> ZoneStepper<'a> {
    pub fn new(system: &'a System, permutations: Vec<Permutation>) -> Self {
        let (parts, ids, other_ids, kept, rows) = Default::default();
        Self {
            symbolic: SymbolicTables::new(system),
            permutations,
            parts,
            ids,
            other_ids,
            kept,
            rows,
        }
    }

    pub fn initial(&mut self) -> Result<(&[SymbolicId], &Rows), Inconclusive> {
        let values = self.symbolic.system.initial().into_iter().enumerate();
        self.parts = values
            .map(|(part, value)| self.symbolic.intern(part, value))
            .collect();
        self.normalise(&Zone::unordered(1))
    }

    fn summary(&self, part: usize, id: SymbolicId) -> Summary {
        self.symbolic.by_part[part].facts[id as usize].summary
    }

    pub fn has_sharing_conflict(&self, ids: &[SymbolicId]) -> bool {
        let system = self.symbolic.system;
        system
            .fabric
            .controllers()
            .any(|id| self.summary(id, ids[id]).writable != 0)
            && system
                .sharing_conflict(|id| self.summary(id, ids[id]))
                .is_some()
    }

    pub fn expand(
        &mut self,
        ids: &[SymbolicId],
        rows: &Rows,
        visit: Visitor<'_>,
    ) -> Result<(), Inconclusive> {
        let (mut summary, mut next) = (Summary::default(), 1);
        for (part, &id) in ids.iter().enumerate() {
            let facts = self.symbolic.by_part[part].facts[id as usize];
            let end = next + facts.time_count as Var;
            self.parts[part] = Instance {
                part,
                id,
                times: (next..end).collect(),
            };
            (summary, next) = (summary.join(facts.summary), end);
        }
        let zone = Zone::from_rows(rows);
        for (index, action) in self.symbolic.system.actions.iter().enumerate() {
            if !summary.allows(action.kind) || action.is_empty_at(ids[action.source]) {
                continue;
            }
            let mut operands = Vars::from_slice(&[0]);
            operands.extend_from_slice(&self.parts[action.controller].times);
            if action.source != action.controller {
                operands.extend_from_slice(&self.parts[action.source].times);
            }
            for (made, path) in self
                .symbolic
                .moves(index, ids[action.source], ids[action.controller])?
                .iter()
            {
                self.follow(made, path, &zone, operands.clone(), &[], visit)?;
            }
        }
        Ok(())
    }

    /// Takes one path if the zone allows it, then gives its inputs and those that are `pending` to
    /// their parts.
    fn follow(
        &mut self,
        made: &Move,
        path: &SymbolicPath,
        zone: &Zone,
        mut operands: Vars,
        pending: &[Instance],
        visit: Visitor<'_>,
    ) -> Result<(), Inconclusive> {
        let mut changed: Option<Zone> = None;
        for &op in &path.ops {
            match op {
                TimeOp::Assume(a, b, strictly) => {
                    let (a, b) = (operands[usize::from(a)], operands[usize::from(b)]);
                    let current = changed.as_ref().unwrap_or(zone);
                    if current.knows(b, a, !strictly) {
                        return Ok(());
                    }
                    if !current.knows(a, b, strictly) {
                        changed.get_or_insert(*zone).assume(a, b, strictly);
                    }
                }
                TimeOp::Later(time, by_one) => {
                    let new = changed
                        .get_or_insert(*zone)
                        .later(operands[usize::from(time)], by_one);
                    operands.push(new.ok_or(Inconclusive::TooManyTimes)?);
                }
            }
        }
        let zone = changed.as_ref().unwrap_or(zone);
        let Some(written) = &path.result else {
            visit(made, None);
            return Ok(());
        };
        let resolve = |instance: &Instance| Instance {
            times: instance
                .times
                .iter()
                .map(|&time| operands[usize::from(time)])
                .collect(),
            ..*instance
        };
        let mut replaced: smallvec::SmallVec<[Instance; 2]> =
            written.parts.iter().map(resolve).collect();
        replaced
            .iter_mut()
            .for_each(|instance| std::mem::swap(&mut self.parts[instance.part], instance));
        let own: smallvec::SmallVec<[Instance; 4]> =
            written.input_lists.iter().map(resolve).collect();
        match if own.is_empty() { pending } else { &own } {
            [] => visit(made, Some(self.normalise(zone)?)),
            [input_list, rest @ ..] => {
                let Instance {
                    part,
                    id,
                    ref times,
                } = self.parts[input_list.part];
                let operands: Vars = [0]
                    .iter()
                    .chain(times)
                    .chain(&input_list.times)
                    .copied()
                    .collect();
                for path in self.symbolic.apply_input(part, id, input_list)?.iter() {
                    self.follow(made, path, zone, operands.clone(), rest, visit)?;
                }
            }
        }
        replaced
            .iter_mut()
            .for_each(|instance| std::mem::swap(&mut self.parts[instance.part], instance));
        Ok(())
    }

    /// Normalises the working state: it is permuted to its least control state, keeps only the
    /// times that it holds, and has its clocks free to jump.
    fn normalise(&mut self, zone: &Zone) -> Result<(&[SymbolicId], &Rows), Inconclusive> {
        self.ids.clear();
        self.ids
            .extend(self.parts.iter().map(|instance| instance.id));
        self.other_ids.resize(self.ids.len(), 0);
        let mut best = None;
        for permutation in self.permutations.iter().enumerate() {
            for instance in &self.parts {
                let permuted = self
                    .symbolic
                    .permuted(permutation, instance.part, instance.id);
                self.other_ids[permuted.part] = permuted.id;
            }
            if self.other_ids < self.ids {
                std::mem::swap(&mut self.ids, &mut self.other_ids);
                best = Some(permutation);
            }
        }
        let mut starts = smallvec::SmallVec::<[usize; 32]>::new();
        let mut count = 1;
        for (table, &id) in self.symbolic.by_part.iter().zip(&self.ids) {
            starts.push(count);
            count += table.facts[id as usize].time_count;
        }
        if count > CAPACITY {
            return Err(Inconclusive::TooManyTimes);
        }
        self.kept.resize(count, 0);
        for instance in self
            .parts
            .iter()
            .filter(|instance| !instance.times.is_empty())
        {
            let Some(permutation) = best else {
                self.kept[starts[instance.part]..][..instance.times.len()]
                    .copy_from_slice(&instance.times);
                continue;
            };
            let permuted = self
                .symbolic
                .permuted(permutation, instance.part, instance.id);
            for (kept, &time) in self.kept[starts[permuted.part]..]
                .iter_mut()
                .zip(&permuted.times)
            {
                *kept = instance.times[usize::from(time) - 1];
            }
        }
        zone.project(&self.kept, &mut self.rows);
        let system = self.symbolic.system;
        for clock in &system.clocks {
            let id = clock.controller;
            if let Part::Controller(controller) =
                &self.symbolic.by_part[id].values[self.ids[id] as usize]
                && clock
                    .held_by
                    .is_none_or(|warp| !self.summary(warp, self.ids[warp]).unfinished)
            {
                let number =
                    system
                        .fabric
                        .variable(id, controller, clock.variable, clock.warp.unwrap_or(0));
                zone::free_upwards(&mut self.rows, starts[id] + number as usize - 1);
            }
        }
        Ok((&self.ids, &self.rows))
    }
}
