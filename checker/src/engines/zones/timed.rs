//! Successors in a protocol with times: a backtracking search of the paths of a move that the zone admits.

use super::inconclusive::Inconclusive;
use super::successors::{Stepper, Visitor};
use super::symbolic::{Instance, MovePath, SymbolicPath};
use super::working::VarList;
use super::zone::{TimeOp, Zone};
use crate::model::system::Action;

/// The lists of inputs that a move has yet to give to their parts, and the operands that their times index.
#[derive(Clone, Copy, Default)]
struct Pending<'m>(&'m [Instance], VarList);

impl Stepper<'_> {
    #[inline]
    pub(super) fn follow_timed<'m>(
        &mut self,
        action: &Action,
        move_paths: impl Iterator<Item = &'m MovePath>,
        zone: &Zone,
        visit: Visitor<'_>,
    ) -> Result<(), Inconclusive> {
        let (vars, times) = (&mut self.working.vars, &self.working.times);
        let operands = vars.height();
        vars.push(0);
        vars.push_all(times[action.controller]);
        if action.source != action.controller {
            vars.push_all(times[action.source]);
        }
        for it in move_paths {
            self.follow((it, &it.path), zone, operands, Pending::default(), visit)?;
        }
        self.working.vars.truncate(operands);
        Ok(())
    }

    /// Takes one path if the zone allows it, then gives its inputs and those that are `pending` to their
    /// parts. The path's operands lie on top of the stack, above the height `operands`.
    #[inline]
    fn follow(
        &mut self,
        paths @ (_, path): (&MovePath, &SymbolicPath),
        zone: &Zone,
        operands: usize,
        pending: Pending<'_>,
        visit: Visitor<'_>,
    ) -> Result<(), Inconclusive> {
        let (vars, spare) = (&mut self.working.vars, &mut self.spare_zones);
        let (height, mut changed, mut is_possible) = (vars.height(), None::<Box<Zone>>, true);
        let mut copy = || {
            let mut copy = spare.pop().unwrap_or_default();
            copy.set_rows(zone.rows());
            copy
        };
        for &op in &path.ops {
            let operand = |index| vars.get(vars.above(operands))[usize::from(index)];
            match op {
                TimeOp::Assume(a, b, strictly) => {
                    let (a, b) = (operand(a), operand(b));
                    let current = changed.as_deref().unwrap_or(zone);
                    if current.knows(b, a, !strictly) {
                        is_possible = false;
                        break;
                    } else if !current.knows(a, b, strictly) {
                        changed.get_or_insert_with(&mut copy).assume(a, b, strictly);
                    }
                }
                TimeOp::Later(time, by_one) => {
                    let new = (changed.get_or_insert_with(&mut copy)).later(operand(time), by_one);
                    vars.push(new.ok_or(Inconclusive::TooManyTimes)?);
                }
            }
        }
        if is_possible {
            let operands = vars.above(operands);
            let zone = changed.as_deref().unwrap_or(zone);
            self.write(paths, zone, operands, pending, visit)?;
        }
        self.working.vars.truncate(height);
        self.spare_zones.extend(changed);
        Ok(())
    }

    /// The rest of [`Self::follow`], once the comparisons of the path are in the zone.
    fn write(
        &mut self,
        (move_path, path): (&MovePath, &SymbolicPath),
        zone: &Zone,
        operands: VarList,
        pending: Pending<'_>,
        visit: Visitor<'_>,
    ) -> Result<(), Inconclusive> {
        let Some(writes) = self.take(move_path, path, visit) else {
            return Ok(());
        };
        let working = &mut self.working;
        let (so_far, mut old_times) = (working.changes.len(), [VarList::default(); 2]);
        for (written, old) in writes.parts.iter().zip(&mut old_times) {
            let height = working.vars.height();
            working.set(written.part, written.id);
            working.vars.push_chosen(operands, &written.times);
            *old = std::mem::replace(&mut working.times[written.part], working.vars.above(height));
        }
        let pending = match &writes.input_lists[..] {
            [] => pending,
            own => Pending(own, operands),
        };
        if let Pending([list, rest @ ..], indexed) = pending {
            let (operands, id) = (working.vars.height(), working.ids[list.part]);
            working.vars.push(0);
            working.vars.push_all(working.times[list.part]);
            working.vars.push_chosen(indexed, &list.times);
            for path in self.tables.apply_input(id, list)?.iter() {
                self.follow(
                    (move_path, path),
                    zone,
                    operands,
                    Pending(rest, indexed),
                    visit,
                )?;
            }
        } else {
            self.finish_move(move_path, zone, visit)?;
        }
        self.working.undo(so_far);
        for (written, old) in writes.parts.iter().zip(old_times).rev() {
            self.working.times[written.part] = old;
        }
        Ok(())
    }
}
