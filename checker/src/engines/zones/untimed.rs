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
        let Some(writes) = self.take(move_path, &move_path.path, visit) else {
            return Ok(());
        };
        (writes.parts.iter()).for_each(|it| self.working.set(it.part, it.id));
        let mut last = 0;
        for list in &writes.input_lists {
            last = match self.applied[list.part].get(list.id, self.working.ids[list.part]) {
                Some(id) => id,
                None => self.fill_applied(list)?,
            };
            if last >= FAILED {
                break;
            }
            self.working.set(list.part, last);
        }
        match last {
            FAILED => visit(&move_path.made, None),
            DROPPED => {}
            _ => self.finish_move(move_path, zone, visit)?,
        }
        self.working.undo(0);
        Ok(())
    }

    #[cold]
    fn fill_applied(&mut self, list: &Instance) -> Result<SymbolicId, Inconclusive> {
        let old = self.working.ids[list.part];
        let paths = self.tables.apply_input(old, list)?;
        let new = paths.first().map_or(DROPPED, |path| {
            (path.result.as_ref()).map_or(FAILED, |writes| writes.parts[0].id)
        });
        self.applied[list.part].insert(list.id, old, new);
        Ok(new)
    }
}
