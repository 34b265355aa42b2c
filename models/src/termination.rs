//! Whether a test's threads all finish, if each keeps running and each write is seen in the end.

use itertools::Itertools;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;

use crate::graph::{Execution, Values};
use crate::limits::{Budget, NEEDS_RUNNING};
use crate::path::End;
use crate::relation::{Set, members};
use crate::search::{Kind, Program, Stop, found};
use crate::unroll::{is_coherent, live_registers};
use crate::{Arrivals, Barrier, Cursor, Incomplete, Instruction, Limits, Model, Test, Value};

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
        // Loops that keep writing have no finite graph. But every model allows every interleaving.
        match some_interleaving_never_ends(test, &mut Budget::new(limits)) {
            Ok(true) => Ok(false),
            Ok(false) if self.only_interleaves(test) => Ok(true),
            Err(Incomplete::Cancelled) => Err(Incomplete::Cancelled),
            _ => Err(limit),
        }
    }

    fn can_hang(self, test: &Test, budget: &mut Budget) -> Result<bool, Incomplete> {
        let program = Program::new(test, self, 0, budget)?;
        let mut hangs = |execution: &Execution, _: &Values, _: &mut Budget| {
            if is_stuck(execution) {
                Err(Stop::Found)
            } else {
                Ok(())
            }
        };
        for first_stuck in 0..test.threads.len() {
            let ends = |thread: usize, end| match end {
                End::Finished => thread != first_stuck,
                End::Spins(_) | End::Waits => thread >= first_stuck,
                End::Cut => false,
            };
            if found(program.search(Kind::Allowed, ends, None, budget, &mut hangs))? {
                return Ok(true);
            }
        }
        program.cut.map_or(Ok(false), Err)
    }

    /// Whether the model plainly gives `test` no more behaviours than sequential consistency does.
    fn only_interleaves(self, test: &Test) -> bool {
        let locations = test
            .threads
            .iter()
            .flat_map(|thread| &thread.code)
            .filter_map(|instruction| instruction.location());
        match (self, locations.unique().at_most_one()) {
            (Self::Sc, _) | (_, Ok(None)) | (Self::Tso, Ok(_)) => true,
            (_, Ok(Some(location))) => is_coherent(test, location),
            _ => false,
        }
    }
}

/// The threads that spin have already seen the last writes.
fn is_stuck(execution: &Execution) -> bool {
    let graph = execution.graph;
    let spinning = graph
        .paths
        .iter()
        .enumerate()
        .fold(0, |set: Set, (thread, path)| match path.end {
            End::Spins(from) => {
                set | graph.of_thread(thread, (1 << path.events.len()) - (1 << from))
            }
            _ => set,
        });
    let fr = execution.fr();
    members(spinning).all(|event| fr.after(event) & !spinning == 0)
}

/// The threads running in turn on one memory.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Machine {
    cursors: Vec<Cursor>,
    waiting: Vec<Option<Barrier<Value>>>,
    arrivals: Arrivals,
    memory: Vec<Value>,
}

impl Machine {
    /// The machine after `thread` takes a step, if it can.
    fn after(&self, test: &Test, thread: usize) -> Option<Self> {
        let mut next = self.clone();
        if let Some(barrier) = next.waiting[thread].take() {
            return self
                .arrivals
                .is_open(test, thread, barrier, |other| self.cursors[other].pc)
                .then_some(next);
        }
        let cursor = &mut next.cursors[thread];
        let instruction = cursor.step(&test.threads[thread])?;
        if let (Some(to), Some(location)) = (instruction.output(), instruction.location()) {
            cursor.registers[to.0] = self.memory[location.0];
        }
        match instruction {
            Instruction::Store {
                location, value, ..
            } => next.memory[location.0] = value,
            Instruction::Atomic {
                location, update, ..
            } => next.memory[location.0] = update.apply(self.memory[location.0]),
            Instruction::Barrier(barrier) => {
                next.arrivals.arrive(thread, barrier);
                next.waiting[thread] = barrier.waits.then_some(barrier);
            }
            _ => {}
        }
        Some(next)
    }
}

/// Looks for a set of states with an unfinished thread that a fair schedule need never leave.
fn some_interleaving_never_ends(test: &Test, budget: &mut Budget) -> Result<bool, Incomplete> {
    let threads = 0..test.threads.len();
    let live = threads
        .clone()
        .map(|thread| live_registers(test, thread))
        .collect_vec();
    let mut states = indexmap::IndexSet::<_, foldhash::fast::RandomState>::default();
    states.insert(Machine {
        cursors: test.threads.iter().map(Cursor::new).collect(),
        waiting: vec![None; threads.len()],
        arrivals: Arrivals::default(),
        memory: test.locations.iter().map(|cell| cell.initial).collect(),
    });
    let words = test
        .threads
        .iter()
        .map(|thread| 32 + thread.registers.len())
        .sum::<usize>()
        + test.locations.len();
    let mut steps = DiGraph::<(), usize>::new();
    steps.add_node(());
    let mut from = 0;
    while let Some(state) = states.get_index(from).cloned() {
        for thread in threads.clone() {
            budget.spend(words + state.arrivals.len())?;
            let Some(mut next) = state.after(test, thread) else {
                continue;
            };
            let Cursor { pc, registers } = &mut next.cursors[thread];
            for dead in live[thread][*pc].iter().positions(|live| !live) {
                registers[dead] = 0;
            }
            let (to, _) = states.insert_full(next);
            steps.extend_with_edges([(NodeIndex::new(from), NodeIndex::new(to), thread)]);
        }
        from += 1;
    }

    Ok(kosaraju_scc(&steps).into_iter().any(|mut component| {
        component.sort();
        let is_treated_fairly = |thread| {
            component.iter().any(|&state| {
                let step = steps.edges(state).find(|step| *step.weight() == thread);
                step.is_none_or(|step| component.binary_search(&step.target()).is_ok())
            })
        };
        let state = &states[component[0].index()];
        let is_unfinished = |thread: usize| {
            state.waiting[thread].is_some()
                || state.cursors[thread].pc < test.threads[thread].code.len()
        };
        threads.clone().any(is_unfinished) && threads.clone().all(is_treated_fairly)
    }))
}
