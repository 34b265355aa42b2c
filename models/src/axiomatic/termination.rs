//! Termination under fair scheduling and memory fairness: each thread keeps running, and each write
//! is seen in the end.

use itertools::Itertools;

use crate::axiomatic::axioms::model::Model;
use crate::axiomatic::execution::graph::Execution;
use crate::axiomatic::execution::path::End;
use crate::axiomatic::execution::relation::{EventSet, members};
use crate::axiomatic::search::enumerate::{Mode, UnrolledTest};
use crate::operational::hang::can_hang_on_sc;
use crate::test::Test;
use crate::test::limits::{Budget, Incomplete, Limits, NEEDS_RUNNING};

impl Model {
    /// Whether no thread can spin or wait for ever under fair scheduling.
    pub fn terminates(self, test: &Test, limits: Limits) -> Result<bool, Incomplete> {
        if !test.loops_or_waits() {
            return Ok(true);
        } else if test.has_properties() {
            return Err(NEEDS_RUNNING);
        }
        // With nothing observed, a register that only counts rounds does not keep a spin busy.
        let test = &Test {
            locations: test.locations.clone(),
            threads: test.threads.clone(),
            ..Test::new("")
        };
        let limit = match self.can_hang(test, &mut Budget::new(limits)) {
            Ok(hangs) => return Ok(!hangs),
            Err(limit) => limit,
        };
        // Loops that keep writing have no finite execution graph. But every model allows every
        // interleaving, so a hang on the SC machine is a hang in any.
        match can_hang_on_sc(test, &mut Budget::new(limits)) {
            Ok(true) => Ok(false),
            Ok(false) if self.only_interleaves(test) => Ok(true),
            Err(Incomplete::Cancelled) => Err(Incomplete::Cancelled),
            _ => Err(limit),
        }
    }

    fn can_hang(self, test: &Test, budget: &mut Budget) -> Result<bool, Incomplete> {
        let program = UnrolledTest::new(test, self, 0, budget)?;
        for first_stuck in 0..test.threads.len() {
            let ends = |thread: usize, end| match end {
                End::Finished => thread != first_stuck,
                End::Spins(_) | End::Waits => thread >= first_stuck,
                End::Cut => false,
            };
            if program.any(Mode::Allowed, &ends, budget, is_stuck)? {
                return Ok(true);
            }
        }
        program.cut.map_or(Ok(false), Err)
    }

    /// Whether the model plainly gives `test` no more behaviours than sequential consistency does.
    fn only_interleaves(self, test: &Test) -> bool {
        let locations = test.instructions().filter_map(|it| it.location());
        match (self, locations.unique().at_most_one()) {
            (Self::Sc, _) | (_, Ok(None)) | (Self::Tso, Ok(_)) => true,
            (_, Ok(Some(location))) => test.is_coherent(location),
            (Self::Tso | Self::Ptx, Err(_)) => false,
        }
    }
}

/// Whether the threads that spin have already seen the last writes, so that nothing can free them.
fn is_stuck(execution: &Execution) -> bool {
    let graph = execution.graph;
    let spinning =
        graph
            .paths
            .iter()
            .enumerate()
            .fold(0, |set: EventSet, (thread, path)| match path.end {
                End::Spins(from) => {
                    set | graph.of_thread(thread, (1 << path.events.len()) - (1 << from))
                }
                _ => set,
            });
    let fr = execution.fr();
    members(spinning).all(|event| fr.successors(event) & !spinning == 0)
}
