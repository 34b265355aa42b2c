//! The search for a deadlock or a fair cycle among a test's sequentially consistent runs.

use cohesim_graph::{Edge, Graph, Label, Obligations, StateSet, fair_components};

use super::machine::{Executed, Monitor, ScMachine};
use crate::test::Test;
use crate::test::limits::{Budget, Incomplete};

struct NoMonitor;

impl Monitor for NoMonitor {
    type History = ();
    type Error = Incomplete;

    fn executed<'h>(
        &mut self,
        _: Executed,
        _: &mut (),
        _: impl Iterator<Item = &'h ()>,
    ) -> Result<(), Incomplete> {
        Ok(())
    }
}

/// Whether some fair interleaving never finishes. A thread that can step stays able to until it
/// does, so strong and weak fairness agree.
pub(crate) fn can_hang_on_sc(test: &Test, budget: &mut Budget) -> Result<bool, Incomplete> {
    let too_wide = Incomplete::Size("it has more than 32 threads");
    let mut machine = ScMachine::new(test, NoMonitor).ok_or(too_wide)?;
    // A step costs about as many words as its state would take without sharing.
    let registers = test.threads.iter().map(|it| 32 + it.registers.len());
    let words = registers.sum::<usize>() + test.locations.len();
    let (mut states, mut graph) = (StateSet::default(), Graph::default());
    let mut node = states.intern(&machine.initial_state()?);
    while (node as usize) < states.len() {
        let (state, mut edges) = (states.get(node).to_vec(), Vec::new());
        for thread in 0..test.threads.len() {
            budget.spend(words + machine.arrivals(&state).len())?;
            if machine.is_enabled(&state, thread) {
                let mut next = state.clone();
                machine.step(&mut next, thread)?;
                let (to, label) = (states.intern(&next), thread as Label);
                edges.push(Edge { to, label });
            }
        }
        if edges.is_empty() && !machine.is_final(&state) {
            return Ok(true);
        }
        graph.set_edges(node, &edges);
        node += 1;
    }
    Ok(!fair_components(&graph, Obligations::EveryEdge).is_empty())
}
