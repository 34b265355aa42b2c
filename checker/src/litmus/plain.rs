//! Exhaustive search of a test on the plain machine: the reference for the memoised, reduced search.

use std::collections::BTreeSet;
use std::sync::Arc;

use cohesim_models::{Test, Value};
use cohesim_protocols::Protocol;
use indexmap::IndexSet;

use super::placements::placements;
use crate::model::drivers::given_program::GivenProgram;
use crate::model::fabric::Concrete;
use crate::model::system::System;

/// The threads' registers at the end of each undisturbed run from cold caches, with the threads as
/// far apart as the test allows. Gives nothing if a move fails, or past so many states.
#[doc(hidden)]
pub fn registers_on_plain_machine(
    protocol: &Protocol,
    test: &Test,
    most_states: usize,
) -> Option<BTreeSet<Vec<Vec<Value>>>> {
    let placement = placements(protocol, test, 0)?.into_iter().next()?;
    let (program, fabric) = GivenProgram::new(protocol, test, &placement, 1).ok()?;
    let system = System::running(Arc::new(program), fabric, 1);
    let (mut reached, mut ends) = (IndexSet::from([system.initial()]), BTreeSet::new());
    for done in 0..most_states {
        let Some(state) = reached.get_index(done) else {
            return Some(ends);
        };
        if !system.summarise(state).waiting {
            ends.insert((system.threads(state).iter().map(|it| it.registers())).collect());
        }
        for step in system.steps_of(state, Concrete::REAL, &|it| system.is_fair_to(it)) {
            reached.extend(step.next.transpose().ok()?);
        }
    }
    None
}
