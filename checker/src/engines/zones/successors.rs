//! The successors of a control state and its zone.

use super::Abandon;
use super::symbolic::{Bound, Id, Path, Symbolic, Vars};
use super::zone::{self, CAPACITY, TimeOp, Var, Zone};
use crate::model::symmetry::Permutation;
use crate::model::system::{Move, Part, Summary, System};

pub type Rows = [[u64; 2]];

/// Takes each move, with its control state and zone unless it fails.
pub type Visitor<'a> = &'a mut dyn FnMut(&Move, Option<(&[Id], &Rows)>);

pub struct Stepper<'a> {
    pub symbolic: Symbolic<'a>,
    /// All but the identity; none to run without symmetry.
    permutations: Vec<Permutation>,
    /// The state being changed: each part with its times in the working zone.
    parts: Vec<Bound>,
    ids: Vec<Id>,
    other_ids: Vec<Id>,
    kept: Vec<Var>,
    rows: Vec<[u64; 2]>,
}

impl<'a> Stepper<'a> {
    pub fn new(system: &'a System, permutations: Vec<Permutation>) -> Self {
        let (parts, ids, other_ids, kept, rows) = Default::default();
        Self {
            symbolic: Symbolic::new(system),
            permutations,
            parts,
            ids,
            other_ids,
            kept,
            rows,
        }
    }

    pub fn initial(&mut self) -> Result<(&[Id], &Rows), Abandon> {
        let values = self.symbolic.system.initial().into_iter().enumerate();
        self.parts = values
            .map(|(part, value)| self.symbolic.intern(part, value))
            .collect();
        self.settle(&Zone::unordered(1))
    }

    fn summary(&self, part: usize, id: Id) -> Summary {
        self.symbolic.columns[part].facts[id as usize].1
    }

    pub fn has_sharing_conflict(&self, ids: &[Id]) -> bool {
        let system = self.symbolic.system;
        system
            .fabric
            .controllers()
            .any(|id| self.summary(id, ids[id]).writable != 0)
            && system
                .sharing_conflict(|id| self.summary(id, ids[id]))
                .is_some()
    }

    pub fn expand(&mut self, ids: &[Id], rows: &Rows, visit: Visitor<'_>) -> Result<(), Abandon> {
        let (mut summary, mut next) = (Summary::default(), 1);
        for (part, &id) in ids.iter().enumerate() {
            let (count, own) = self.symbolic.columns[part].facts[id as usize];
            self.parts[part] = Bound {
                part,
                id,
                times: (next..next + count as Var).collect(),
            };
            (summary, next) = (summary.join(own), next + count as Var);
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

    /// Takes one path if the zone allows it, then feeds its batches and `pending` to their parts.
    fn follow(
        &mut self,
        made: &Move,
        path: &Path,
        zone: &Zone,
        mut operands: Vars,
        pending: &[Bound],
        visit: Visitor<'_>,
    ) -> Result<(), Abandon> {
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
                    operands.push(new.ok_or(Abandon::TooManyTimes)?);
                }
            }
        }
        let zone = changed.as_ref().unwrap_or(zone);
        let Some(written) = &path.result else {
            visit(made, None);
            return Ok(());
        };
        let resolve = |bound: &Bound| Bound {
            times: bound
                .times
                .iter()
                .map(|&time| operands[usize::from(time)])
                .collect(),
            ..*bound
        };
        let mut replaced: smallvec::SmallVec<[Bound; 2]> =
            written.parts.iter().map(resolve).collect();
        replaced
            .iter_mut()
            .for_each(|bound| std::mem::swap(&mut self.parts[bound.part], bound));
        let own: smallvec::SmallVec<[Bound; 4]> = written.batches.iter().map(resolve).collect();
        match if own.is_empty() { pending } else { &own } {
            [] => visit(made, Some(self.settle(zone)?)),
            [batch, rest @ ..] => {
                let Bound {
                    part,
                    id,
                    ref times,
                } = self.parts[batch.part];
                let operands: Vars = [0]
                    .iter()
                    .chain(times)
                    .chain(&batch.times)
                    .copied()
                    .collect();
                for path in self.symbolic.apply_input(part, id, batch)?.iter() {
                    self.follow(made, path, zone, operands.clone(), rest, visit)?;
                }
            }
        }
        replaced
            .iter_mut()
            .for_each(|bound| std::mem::swap(&mut self.parts[bound.part], bound));
        Ok(())
    }

    /// The stored form of the working state: renamed to its least control state, with only the
    /// times that it holds, and with its clocks free to jump.
    fn settle(&mut self, zone: &Zone) -> Result<(&[Id], &Rows), Abandon> {
        self.ids.clear();
        self.ids.extend(self.parts.iter().map(|bound| bound.id));
        self.other_ids.resize(self.ids.len(), 0);
        let mut best = None;
        for permutation in self.permutations.iter().enumerate() {
            for bound in &self.parts {
                let image = self.symbolic.image(permutation, bound.part, bound.id);
                self.other_ids[image.part] = image.id;
            }
            if self.other_ids < self.ids {
                std::mem::swap(&mut self.ids, &mut self.other_ids);
                best = Some(permutation);
            }
        }
        let mut starts = smallvec::SmallVec::<[usize; 32]>::new();
        let mut count = 1;
        for (column, &id) in self.symbolic.columns.iter().zip(&self.ids) {
            starts.push(count);
            count += column.facts[id as usize].0;
        }
        if count > CAPACITY {
            return Err(Abandon::TooManyTimes);
        }
        self.kept.resize(count, 0);
        for bound in self.parts.iter().filter(|bound| !bound.times.is_empty()) {
            let Some(permutation) = best else {
                self.kept[starts[bound.part]..][..bound.times.len()].copy_from_slice(&bound.times);
                continue;
            };
            let image = self.symbolic.image(permutation, bound.part, bound.id);
            for (kept, &time) in self.kept[starts[image.part]..].iter_mut().zip(&image.times) {
                *kept = bound.times[usize::from(time) - 1];
            }
        }
        zone.project(&self.kept, &mut self.rows);
        let system = self.symbolic.system;
        for clock in &system.clocks {
            let id = clock.controller;
            if let Part::Controller(controller) =
                &self.symbolic.columns[id].values[self.ids[id] as usize]
                && clock
                    .held_by
                    .is_none_or(|warp| !self.summary(warp, self.ids[warp]).unfinished)
            {
                let number =
                    system
                        .fabric
                        .variable(id, controller, clock.variable, clock.warp.unwrap_or(0));
                zone::release(&mut self.rows, starts[id] + number as usize - 1);
            }
        }
        Ok((&self.ids, &self.rows))
    }
}
