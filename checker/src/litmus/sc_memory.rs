//! Every interleaving of a test with properties, on one sequentially consistent memory.
//!
//! A state is each thread's id, the set of threads that may step, and each location's value's id.

use std::collections::BTreeSet;
use std::time::Instant;

use cohesim_graph::{Edge, Graph, NodeId, Obligations, StateSet, fair_components};
use cohesim_models::{
    Cursor, FinalState, Incomplete, Instruction, Judgement, Mark, Outcome, Test, Value,
};
use cohesim_protocols::Shape;
use itertools::Itertools;

use super::properties::{Properties, ends_the_run};
use super::results::LitmusReport;
use crate::model::monitors::history::{self, History, at_mark, hang};
use crate::report::{Failure, RunError, TraceStep, Violation};
use crate::settings::{Options, ResourceLimits};

type Id = u32;
type Interner<T> = indexmap::IndexSet<T, foldhash::fast::RandomState>;

/// How many more states are searched for other kinds of violation, once there is one. A broken
/// algorithm often has no end of states.
const STATES_AFTER_A_VIOLATION: usize = 50_000;

/// Runs a test that [has properties](Test::has_properties) on sequentially consistent memory, in at
/// most so many states. Its violations are the shortest of each kind, and a long search ends
/// soon after the first.
///
/// ```
/// use cohesim_checker::{Options, litmus_on_sc};
/// use cohesim_models::TestFile;
///
/// let test = TestFile::find("write-skew".as_ref())[0].read()?;
/// let report = litmus_on_sc(&test, 100_000, &Options::default());
/// assert_eq!(report.properties.get("serializable"), Some(true));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn litmus_on_sc(test: &Test, states: u64, options: &Options) -> LitmusReport {
    let started = Instant::now();
    let mut search = Search {
        machine: Machine {
            test,
            live: (0..test.threads.len())
                .map(|it| test.live_registers(it))
                .collect(),
            threads: Interner::default(),
            values: Interner::default(),
            told: None,
        },
        states: StateSet::default(),
        graph: Graph::default(),
        outcomes: BTreeSet::new(),
        violations: Vec::new(),
    };
    let incomplete = search
        .run(
            states,
            ResourceLimits::new(options, &test.name, Shape::default()),
        )
        .err();
    let properties = Properties::new(test, &search.violations, incomplete.is_none(), true);
    LitmusReport {
        shown: Judgement::of_outcomes(test, search.outcomes, incomplete),
        forbidden: BTreeSet::new(),
        unseen: BTreeSet::new(),
        terminates: properties.terminates(),
        properties,
        violations: search.violations,
        endless: None,
        placements: 0,
        disturbed: 0,
        disturbed_from_every_start: 0,
        states: search.states.len() as u64,
        time: started.elapsed(),
    }
}

struct Machine<'a> {
    test: &'a Test,
    /// By thread and instruction, the registers that still matter.
    live: Vec<Vec<Vec<bool>>>,
    threads: Interner<(Cursor, History)>,
    values: Interner<Value>,
    /// The run so far, if it is being told.
    told: Option<Vec<TraceStep>>,
}

impl Machine<'_> {
    fn count(&self) -> usize {
        self.test.threads.len()
    }

    fn start(&mut self) -> Result<Vec<Id>, RunError> {
        let mut state = Vec::new();
        for (index, thread) in self.test.threads.iter().enumerate() {
            state.push(self.run_to_stop(index, Cursor::new(thread), History::default())?);
        }
        state.push(0);
        for cell in &self.test.locations {
            state.push(self.values.insert_full(cell.initial).0 as Id);
        }
        (0..self.count()).for_each(|thread| self.release(&mut state, thread));
        Ok(state)
    }

    /// Once no thread of a warp has a step left to take, those that are earliest get one each.
    fn release(&self, state: &mut [Id], thread: usize) {
        let rank = |lane: usize| {
            let (code, pc) = (
                &self.test.threads[lane],
                self.threads[state[lane] as usize].0.pc,
            );
            code.stops_at(pc).then(|| (code.origin(pc).1, lane))
        };
        let lanes = self.test.lanes(thread);
        if lanes
            .clone()
            .all(|lane| state[self.count()] >> lane & 1 == 0)
        {
            for (_, lane) in lanes.filter_map(rank).min_set_by_key(|it| it.0) {
                state[self.count()] |= 1 << lane;
            }
        }
    }

    fn step(&mut self, state: &mut [Id], index: usize) -> Result<(), RunError> {
        let count = self.count();
        let (mut cursor, mut history) = self.threads[state[index] as usize].clone();
        let (pc, mut changes) = (cursor.pc, Vec::new());
        let instruction = cursor.step(&self.test.threads[index]);
        if let Some((instruction, location)) = instruction.and_then(|it| Some((it, it.location()?)))
        {
            history.date(
                state[..count]
                    .iter()
                    .map(|&it| self.threads[it as usize].1.tally()),
            );
            let slot = &mut state[count + 1 + location.0];
            let old = self.values[*slot as usize];
            let new = match instruction {
                Instruction::Store { value, .. } => value,
                Instruction::Atomic { update, .. } => update.apply(old),
                _ => old,
            };
            *slot = self.values.insert_full(new).0 as Id;
            (instruction.output().into_iter()).for_each(|to| cursor.registers[to.0] = old);
            if self.told.is_some() {
                changes.extend(instruction.output().map(|_| format!("finds {old}")));
                let name = &self.test.locations[location.0].name;
                changes.extend((new != old).then(|| format!("{name} = {new}")));
            }
        }
        if instruction.is_some_and(|it| it.operation().is_some()) {
            self.tell(index, pc, |test| test.spell_instruction(index, pc), changes);
        } else if cursor.pc <= pc {
            self.tell(index, pc, |_| "goes round its loop".to_owned(), changes);
        }
        state[index] = self.run_to_stop(index, cursor, history)?;
        state[count] &= !(1 << index);
        self.release(state, index);
        Ok(())
    }

    fn run_to_stop(
        &mut self,
        index: usize,
        mut cursor: Cursor,
        mut history: History,
    ) -> Result<Id, RunError> {
        let thread = &self.test.threads[index];
        while !thread.stops_at(cursor.pc)
            && let Some(instruction) = cursor.step(thread)
        {
            if let Instruction::Mark(mark) = instruction {
                let pc = cursor.pc - 1;
                let value = match mark {
                    Mark::Read(_, value) | Mark::Write(_, value) => Some(value),
                    _ => None,
                };
                let changes = value
                    .filter(|_| self.told.is_some())
                    .map(|it| format!("value {it}"));
                self.tell(
                    index,
                    pc,
                    |test| test.spell_instruction(index, pc),
                    Vec::from_iter(changes),
                );
                (history.record(mark)).map_err(|failure| at_mark(self.test, index, pc, failure))?;
            }
        }
        history.has_room()?;
        for dead in self.live[index][cursor.pc].iter().positions(|live| !live) {
            cursor.registers[dead] = 0;
        }
        Ok(self.threads.insert_full((cursor, history)).0 as Id)
    }

    fn tell(
        &mut self,
        thread: usize,
        pc: usize,
        event: impl Fn(&Test) -> String,
        changes: Vec<String>,
    ) {
        if let Some(steps) = &mut self.told {
            steps.push(TraceStep {
                node: Some(format!("P{thread}")),
                event: event(self.test),
                changes,
                source: self.test.threads[thread].origin(pc).0.map(str::to_owned),
                ..TraceStep::default()
            });
        }
    }

    fn memory<'s>(&self, state: &'s [Id]) -> &'s [Id] {
        &state[self.count() + 1..]
    }

    /// Judges a state in which every thread has finished.
    fn end(&self, state: &[Id]) -> Result<(FinalState, Vec<Failure>), Incomplete> {
        let threads = (state[..self.count()].iter()).map(|&id| &self.threads[id as usize]);
        let mut end = FinalState {
            registers: threads.clone().map(|it| it.0.registers.clone()).collect(),
            memory: (self
                .memory(state)
                .iter()
                .map(|&id| self.values[id as usize]))
            .collect(),
        };
        let failures = history::judge(self.test, &threads.map(|it| &it.1).collect_vec(), &mut end)?;
        Ok((end, failures))
    }
}

struct Search<'a> {
    machine: Machine<'a>,
    states: StateSet,
    graph: Graph,
    outcomes: BTreeSet<Outcome>,
    violations: Vec<Violation>,
}

impl Search<'_> {
    /// Breadth first. An edge's label is the thread that steps.
    fn run(&mut self, most: u64, resources: ResourceLimits) -> Result<(), Incomplete> {
        let (test, count) = (self.machine.test, self.machine.count());
        let is_barrier = |it: &Instruction| matches!(it, Instruction::Barrier(_));
        if count > Id::BITS as usize || test.threads.iter().any(|it| it.code.iter().any(is_barrier))
        {
            return Err(Incomplete::Size(
                "it has a barrier, or more than 32 threads",
            ));
        }
        match self.machine.start() {
            Ok(start) => _ = self.states.intern(&start),
            Err(stop) => return self.stop(stop, None, None),
        }
        let (observed, mut node) = (test.observed(), 0);
        let mut last_sound = 0;
        while (node as usize) < self.states.len() {
            if self.violations.is_empty() {
                last_sound = node;
            }
            if self.states.len() as u64 > most {
                return Err(Incomplete::States(most));
            } else if (node - last_sound) as usize > STATES_AFTER_A_VIOLATION {
                return Err(Incomplete::Size(
                    "the search on SC memory ended after a violation",
                ));
            } else if node % 4096 == 0 {
                let bytes =
                    self.states.bytes() + self.graph.bytes() + 1000 * self.machine.threads.len();
                resources.poll(node.into(), bytes as u64)?;
            }
            let state = self.states.get(node).to_vec();
            let mut edges = Vec::new();
            for thread in (0..count).filter(|thread| state[count] >> thread & 1 == 1) {
                let (mut next, label) = (state.clone(), thread as Id);
                match self.machine.step(&mut next, thread) {
                    Ok(()) => {
                        let to = self.states.intern(&next);
                        edges.push(Edge { to, label });
                    }
                    Err(stop) => self.stop(stop, Some(node), Some(label))?,
                }
            }
            self.graph.set_edges(node, &edges);
            if state[count] == 0 {
                let (end, failures) = self.machine.end(&state)?;
                (self.outcomes).extend(test.passes_filter(&end).then(|| end.outcome(&observed)));
                for failure in failures {
                    self.stop(failure.into(), Some(node), None)?;
                }
            }
            node += 1;
        }
        // A failed step is no edge, so its thread would seem to be excused from taking it.
        if !self.violations.iter().any(ends_the_run) {
            self.find_hangs();
        }
        Ok(())
    }

    fn find_hangs(&mut self) {
        for trap in fair_components(&self.graph, Obligations::EveryEdge) {
            let states = trap.nodes.iter().map(|&node| self.states.get(node));
            let failure = hang(!states.map(|it| self.machine.memory(it)).all_equal());
            if self.is_new(&failure) {
                let path = self.path(|node| trap.contains(node));
                let tour = trap.fair_cycle(
                    &self.graph,
                    Obligations::EveryEdge,
                    path.last().map_or(0, |edge| edge.to),
                );
                self.replay(failure, &path, &tour);
            }
        }
    }

    fn is_new(&self, failure: &Failure) -> bool {
        self.violations.iter().all(|it| it.kind != failure.kind)
    }

    fn path(&self, is_goal: impl Fn(NodeId) -> bool) -> Vec<Edge> {
        let path = self.graph.shortest_path(&[0], &is_goal);
        path.map(|(_, edges)| edges).unwrap_or_default()
    }

    /// Notes a failure at `node`, or in a thread's step from there.
    fn stop(
        &mut self,
        stop: RunError,
        node: Option<NodeId>,
        step: Option<Id>,
    ) -> Result<(), Incomplete> {
        match stop {
            RunError::Limit(limit) => return Err(limit),
            RunError::Failed(failure) if self.is_new(&failure) => {
                let mut path = node.map_or(Vec::new(), |node| self.path(|it| it == node));
                path.extend(step.map(|label| Edge { to: 0, label }));
                self.replay(*failure, &path, &[]);
            }
            RunError::Failed(_) => {}
        }
        Ok(())
    }

    /// Runs the threads again from their start, and tells what they do.
    fn replay(&mut self, failure: Failure, path: &[Edge], tour: &[Edge]) {
        let machine = &mut self.machine;
        let mut cycle = None;
        machine.told = Some(Vec::new());
        if let Ok(mut state) = machine.start() {
            for (index, edge) in path.iter().chain(tour).enumerate() {
                if index == path.len() {
                    cycle = machine.told.as_ref().map(Vec::len);
                }
                let _ = machine.step(&mut state, edge.label as usize);
            }
        }
        self.violations.push(Violation {
            kind: failure.kind,
            message: format!("in {}, {}", machine.test.name, failure.message),
            shape: Shape::default(),
            nodes: Vec::new(),
            steps: machine.told.take().unwrap_or_default(),
            cycle,
            waiting: Vec::new(),
        });
    }
}
