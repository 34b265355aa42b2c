//! Data races, for protocols that promise sequential consistency only to programs without them.

use crate::axiomatic::axioms::model::Model;
use crate::axiomatic::axioms::ptx::causality;
use crate::axiomatic::execution::graph::Execution;
use crate::axiomatic::search::enumerate::{Mode, UnrolledTest};
use crate::test::Test;
use crate::test::limits::{Budget, Incomplete, Limits};

impl Test {
    /// Whether no sequentially consistent execution has a data race: two accesses to a location,
    /// one a write, that are neither morally strong nor ordered by scoped happens-before.
    ///
    /// Relaxed accesses within their scope do not race, and yet need not be sequentially
    /// consistent; see [`Test::is_well_synchronised`].
    pub fn is_race_free(&self, limits: Limits) -> Result<bool, Incomplete> {
        let mut budget = Budget::new(limits);
        // A race may involve an idle round of a spin, but needs no more than one in each thread.
        let program = UnrolledTest::new(self, Model::Sc, 1, &mut budget)?;
        if program.any(Mode::Allowed, &|_, _| true, &mut budget, has_race)? {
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
        .restricted(graph.writes & !graph.initial, !graph.initial);
    (conflicts - graph.morally_strong - happens_before - happens_before.inverse())
        .pairs()
        .any(|(a, b)| a != b)
}
