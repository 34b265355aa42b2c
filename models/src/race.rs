//! Data races, for protocols that promise sequential consistency only to programs without them.

use crate::axioms::ptx::causality;
use crate::graph::{Execution, Values};
use crate::limits::Budget;
use crate::search::{Kind, Program, Stop, found};
use crate::{Incomplete, Limits, Model, Test};

impl Test {
    /// Whether no sequentially consistent execution has a data race: two accesses to a location,
    /// one a write, that are neither morally strong nor ordered by scoped happens-before.
    ///
    /// Relaxed accesses within their scope do not race, and yet need not be sequentially
    /// consistent; see [`Test::is_well_synchronised`].
    pub fn is_race_free(&self, limits: Limits) -> Result<bool, Incomplete> {
        let mut budget = Budget::new(limits);
        // A race may involve an idle round of a spin, but needs no more than one in each thread.
        let program = Program::new(self, Model::Sc, 1, &mut budget)?;
        let mut races = |execution: &Execution, _: &Values, _: &mut Budget| {
            if has_race(execution) {
                Err(Stop::Found)
            } else {
                Ok(())
            }
        };
        if found(program.search(Kind::Allowed, |_, _| true, None, &mut budget, &mut races))? {
            return Ok(false);
        }
        program.cut.map_or(Ok(true), Err)
    }

    /// Whether the test is race-free and its synchronisation is enough for sequential consistency:
    /// PTX allows it no other outcome. This is what a protocol that promises `drf` is owed.
    pub fn is_well_synchronised(&self, limits: Limits) -> Result<bool, Incomplete> {
        let test = self.without_filter();
        Ok(self.is_race_free(limits)?
            && Model::Ptx.allowed(&test, limits)? == Model::Sc.allowed(&test, limits)?)
    }
}

fn has_race(execution: &Execution) -> bool {
    let graph = execution.graph;
    let happens_before = graph.po | causality(execution).cause;
    let conflicts = graph
        .same_location
        .between(graph.writes & !graph.initial, !graph.initial);
    (conflicts - graph.morally_strong - happens_before - happens_before.inverse())
        .pairs()
        .any(|(a, b)| a != b)
}
