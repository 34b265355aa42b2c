//! Breadth-first search of every interleaving of a test with properties, on the SC machine, with
//! each thread's history as a part of the state.

use std::collections::BTreeSet;
use std::time::Instant;

use cohesim_graph::{Edge, Graph, Label, NodeId, Obligations, StateSet, fair_components};
use cohesim_models::{
    Executed, Incomplete, Instruction, Judgement, Mark, Monitor, Outcome, ScMachine, Test,
};
use cohesim_protocols::Shape;
use itertools::Itertools;

use super::properties::{Properties, ends_the_run};
use super::results::LitmusReport;
use crate::model::monitors::history::{self, History, at_mark, hang};
use crate::report::{Failure, RunError, TraceStep, Violation};
use crate::settings::{Options, ResourceLimits};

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
        test,
        states: StateSet::default(),
        graph: Graph::default(),
        outcomes: BTreeSet::new(),
        violations: Vec::new(),
    };
    let resources = ResourceLimits::new(options, &test.name, Shape::default());
    let incomplete = search.run(states, resources).err();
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

/// Keeps each thread's history of marks and, during a replay, the steps of the trace.
struct Recorder<'a> {
    test: &'a Test,
    trace: Option<Vec<TraceStep>>,
}

type Machine<'a> = ScMachine<'a, Recorder<'a>>;

impl Monitor for Recorder<'_> {
    type History = History;
    type Error = RunError;

    fn executed<'h>(
        &mut self,
        executed: Executed,
        history: &mut History,
        all: impl Iterator<Item = &'h History>,
    ) -> Result<(), RunError> {
        if let Some(trace) = &mut self.trace {
            trace.extend(trace_step(self.test, executed));
        }
        if executed.values.is_some() {
            history.date(all.map(History::tally));
        } else if let Instruction::Mark(mark) = executed.instruction {
            let locate = |failure| at_mark(self.test, executed.thread, executed.pc, failure);
            history.record(mark).map_err(locate)?;
        }
        Ok(())
    }

    fn admit(&self, history: &History) -> Result<(), RunError> {
        Ok(history.has_room()?)
    }
}

/// The line of a trace for an access, a fence, a mark or a jump back. Other instructions have none.
fn trace_step(test: &Test, executed: Executed) -> Option<TraceStep> {
    let (thread, pc, instruction) = (executed.thread, executed.pc, executed.instruction);
    let event = if instruction.operation().is_some() || matches!(instruction, Instruction::Mark(_))
    {
        test.spell_instruction(thread, pc)
    } else {
        executed.loops.then(|| "goes round its loop".to_owned())?
    };
    let mut changes = Vec::new();
    if let Some((location, (old, new))) = instruction.location().zip(executed.values) {
        let name = &test.locations[location.0].name;
        changes.extend(instruction.output().map(|_| format!("finds {old}")));
        changes.extend((new != old).then(|| format!("{name} = {new}")));
    } else if let Instruction::Mark(Mark::Read(_, value) | Mark::Write(_, value)) = instruction {
        changes.push(format!("value {value}"));
    }
    Some(TraceStep {
        node: Some(format!("P{thread}")),
        event,
        changes,
        source: test.threads[thread].written_at(pc).map(ToString::to_string),
        ..TraceStep::default()
    })
}

/// The state graph so far. An edge's label is the thread that steps.
struct Search<'a> {
    test: &'a Test,
    states: StateSet,
    graph: Graph,
    outcomes: BTreeSet<Outcome>,
    violations: Vec<Violation>,
}

impl Search<'_> {
    fn run(&mut self, max_states: u64, resources: ResourceLimits) -> Result<(), Incomplete> {
        let test = self.test;
        let machine = ScMachine::new(test, Recorder { test, trace: None });
        let Some(machine) = &mut machine.filter(|_| !test.has_barrier()) else {
            return Err(Incomplete::Size(
                "it has a barrier, or more than 32 threads",
            ));
        };
        let mut node = match machine.initial_state() {
            Ok(initial) => self.states.intern(&initial),
            Err(error) => return self.report(machine, error, 0, None),
        };
        let (observed, mut last_sound, mut edges) = (test.observed(), 0, Vec::new());
        while (node as usize) < self.states.len() {
            if self.violations.is_empty() {
                last_sound = node;
            }
            if self.states.len() as u64 > max_states {
                return Err(Incomplete::States(max_states));
            } else if (node - last_sound) as usize > STATES_AFTER_A_VIOLATION {
                return Err(Incomplete::Size(
                    "the search on SC memory ended after a violation",
                ));
            } else if node % 4096 == 0 {
                let bytes = self.states.bytes() + self.graph.bytes() + machine.bytes();
                resources.poll(node.into(), bytes as u64)?;
            }
            let state = self.states.get(node).to_vec();
            edges.clear();
            for thread in 0..test.threads.len() {
                if !machine.is_enabled(&state, thread) {
                    continue;
                }
                let (mut next, label) = (state.clone(), thread as Label);
                match machine.step(&mut next, thread) {
                    Ok(()) => {
                        let to = self.states.intern(&next);
                        edges.push(Edge { to, label });
                    }
                    Err(error) => self.report(machine, error, node, Some(label))?,
                }
            }
            self.graph.set_edges(node, &edges);
            if machine.is_final(&state) {
                let mut end = machine.final_state(&state);
                let histories = (0..test.threads.len()).map(|it| machine.history(&state, it));
                let failures = history::judge(test, &histories.collect_vec(), &mut end)?;
                (self.outcomes).extend(test.passes_filter(&end).then(|| end.outcome(&observed)));
                for failure in failures {
                    self.report(machine, failure.into(), node, None)?;
                }
            }
            node += 1;
        }
        // A failed step is no edge, so its thread would seem to be excused from taking it.
        if !self.violations.iter().any(ends_the_run) {
            self.report_fair_cycles(machine);
        }
        Ok(())
    }

    fn report_fair_cycles(&mut self, machine: &mut Machine) {
        for component in fair_components(&self.graph, Obligations::EveryEdge) {
            let states = component.nodes.iter().map(|&node| self.states.get(node));
            let failure = hang(!states.map(|it| machine.memory(it)).all_equal());
            if self.is_new(&failure) {
                let stem = self.path_to(&|node| component.contains(node));
                let entry = stem.last().map_or(0, |edge| edge.to);
                let cycle = component.fair_cycle(&self.graph, Obligations::EveryEdge, entry);
                self.replay(machine, failure, &stem, &cycle);
            }
        }
    }

    /// Reports a failure at `node`, or in the step of `thread` from there. A limit ends the search.
    fn report(
        &mut self,
        machine: &mut Machine,
        error: RunError,
        node: NodeId,
        thread: Option<Label>,
    ) -> Result<(), Incomplete> {
        match error {
            RunError::Limit(limit) => return Err(limit),
            RunError::Failed(failure) if self.is_new(&failure) => {
                let mut path = self.path_to(&|it| it == node);
                path.extend(thread.map(|label| Edge { to: node, label }));
                self.replay(machine, *failure, &path, &[]);
            }
            RunError::Failed(_) => {}
        }
        Ok(())
    }

    fn is_new(&self, failure: &Failure) -> bool {
        self.violations.iter().all(|it| it.kind != failure.kind)
    }

    fn path_to(&self, is_goal: &dyn Fn(NodeId) -> bool) -> Vec<Edge> {
        let path = self.graph.shortest_path(&[0], is_goal);
        path.map(|(_, edges)| edges).unwrap_or_default()
    }

    /// Runs a lasso again from the initial state, and records its trace as a violation.
    fn replay(&mut self, machine: &mut Machine, failure: Failure, stem: &[Edge], cycle: &[Edge]) {
        let mut cycle_start = None;
        machine.monitor.trace = Some(Vec::new());
        if let Ok(mut state) = machine.initial_state() {
            for (index, edge) in stem.iter().chain(cycle).enumerate() {
                if index == stem.len() {
                    cycle_start = machine.monitor.trace.as_ref().map(Vec::len);
                }
                // Only the last step can fail, and its failure is the one being reported.
                let _ = machine.step(&mut state, edge.label as usize);
            }
        }
        self.violations.push(Violation {
            kind: failure.kind,
            message: format!("in {}, {}", self.test.name, failure.message),
            shape: Shape::default(),
            nodes: Vec::new(),
            steps: machine.monitor.trace.take().unwrap_or_default(),
            cycle: cycle_start,
            waiting: Vec::new(),
            test: None,
            hint: None,
        });
    }
}
