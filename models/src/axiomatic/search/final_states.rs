//! The final states of an execution graph.

use itertools::Itertools;

use super::halt::Halt;
use crate::axiomatic::execution::graph::{Execution, Values};
use crate::test::limits::Budget;
use crate::test::{FinalState, Test, Variable};

/// Reads final states off executions. Only the variables that the test names are filled in.
pub(crate) struct FinalStates<'t> {
    pub test: &'t Test,
    pub observed: Vec<Variable>,
    /// The observed variables, and the filter's.
    pub named: Vec<Variable>,
}

impl<'t> FinalStates<'t> {
    pub fn new(test: &'t Test) -> Self {
        Self {
            test,
            observed: test.observed(),
            named: test.judged().sorted().dedup().collect(),
        }
    }

    /// Visits the final states that pass the filter: several if a location has several last writes,
    /// and none if a value comes out of thin air.
    pub fn each(
        &self,
        execution: &Execution,
        values: &Values,
        budget: &mut Budget,
        mut visit: impl FnMut(&FinalState) -> Result<(), Halt>,
    ) -> Result<(), Halt> {
        let threads = self.test.threads.iter();
        let mut state = FinalState {
            registers: threads.map(|it| vec![0; it.registers.len()]).collect(),
            memory: vec![0; self.test.locations.len()],
        };
        let mut contested = Vec::new();
        for &variable in &self.named {
            match (variable, execution.final_value(values, variable)) {
                (Variable::Register(thread, register), Some(value)) => {
                    state.registers[thread][register.0] = value
                }
                (Variable::Register(..), None) => return Ok(()),
                (Variable::Memory(location), Some(value)) => state.memory[location.0] = value,
                (Variable::Memory(location), None) => {
                    let last = execution
                        .last_writes(location)
                        .filter_map(|write| values.of_event(write))
                        .map(|value| self.test.type_of(variable).cast(value));
                    contested.push(last.unique().map(|value| (location, value)).collect_vec());
                }
            }
        }
        for choice in contested.into_iter().multi_cartesian_product() {
            budget.spend(self.named.len())?;
            choice
                .into_iter()
                .for_each(|(location, value)| state.memory[location.0] = value);
            if self.test.passes_filter(&state) {
                visit(&state)?;
            }
        }
        Ok(())
    }
}
