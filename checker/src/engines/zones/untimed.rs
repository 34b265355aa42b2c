//! Successors in a protocol without times, where a move has one path and needs no backtracking.

use super::inconclusive::Inconclusive;
use super::successors::{Stepper, Visitor};
use super::symbolic::{Instance, MovePath, SymbolicId};
use super::zone::Zone;

/// What stands for a value if its inputs fail, and if they lead to no state.
const FAILED: SymbolicId = SymbolicId::MAX - 2;
const DROPPED: SymbolicId = SymbolicId::MAX - 1;

impl Stepper<'_> {
    #[inline]
    pub(super) fn follow_untimed(
        &mut self,
        move_path: &MovePath,
        zone: &Zone,
        visit: Visitor<'_>,
    ) -> Result<(), Inconclusive> {
        (move_path.new_branches.iter()).for_each(|&branch| self.tables.fired[branch] = true);
        let Some(writes) = &move_path.path.result else {
            if !move_path.is_blocked {
                visit(&move_path.made, None);
            }
            return Ok(());
        };
        writes.parts.iter().for_each(|it| self.set(it, it.id));
        let mut last = 0;
        for list in &writes.input_lists {
            last = match self.applied[list.part].get(list.id, self.ids[list.part]) {
                Some(id) => id,
                None => self.fill_applied(list)?,
            };
            if last >= FAILED {
                break;
            }
            self.set(list, last);
        }
        match last {
            FAILED => visit(&move_path.made, None),
            DROPPED => {}
            _ => self.finish_move(move_path, zone, visit)?,
        }
        while let Some((part, old, _)) = self.changes.pop() {
            self.ids[part] = old;
        }
        Ok(())
    }

    #[inline]
    fn set(&mut self, &Instance { part, .. }: &Instance, id: SymbolicId) {
        let old = std::mem::replace(&mut self.ids[part], id);
        if old != id {
            self.changes.push((part, old, id));
        }
    }

    #[cold]
    fn fill_applied(&mut self, list: &Instance) -> Result<SymbolicId, Inconclusive> {
        let old = self.ids[list.part];
        let paths = self.tables.apply_input(old, list)?;
        let new = paths.first().map_or(DROPPED, |path| {
            (path.result.as_ref()).map_or(FAILED, |writes| writes.parts[0].id)
        });
        self.applied[list.part].insert(list.id, old, new);
        Ok(new)
    }
}
