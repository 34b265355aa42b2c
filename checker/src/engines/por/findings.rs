//! Judging how the runs of a search end, or fail to, and confirming each failure by replay.

use std::collections::BTreeMap;

use cohesim_graph::{Component, Edge, Graph, NodeId, Obligations, StateSet};
use cohesim_models::{FinalState, Incomplete, Outcome, Variable};
use foldhash::HashSet;
use itertools::Itertools;

use super::environment::{self, Disturbance, End, WarmUp};
use super::flat::{FlatState, FlatSystem};
use super::footprint::Footprints;
use super::recording::{Recording, UNREPLAYED};
use super::transition::{Status, Transition};
use crate::model::monitors::history::hang;
use crate::report::{Failure, Kind, RunError, Violation};
use crate::settings::{Bounds, ResourceLimits};
use crate::trace::replay::{Goal, PlanStep};

/// After this many runs that cannot be replayed, a search stops looking for one that can.
const MOST_UNREPLAYED: usize = 8;

/// What a search is asked to do.
pub struct Task<'a> {
    pub footprints: &'a Footprints,
    /// The variables that make up an outcome.
    pub observed: &'a [Variable],
    /// The failure that an outcome is, unless it is known to be allowed.
    pub suspect: &'a dyn Fn(&Outcome) -> Option<Failure>,
    pub bounds: Bounds,
    /// The disturbances of every run, beside those that the bounds allow.
    pub disturbances: &'a [Disturbance],
    /// Whether one forbidden outcome is enough.
    pub stops_early: bool,
    /// The most states of all its passes together.
    pub budget: u64,
    pub resources: ResourceLimits<'a>,
    /// Counts states for the listener, and gives the total.
    pub count_states: &'a dyn Fn(u64) -> u64,
}

/// What the runs of one placement showed.
#[derive(Default)]
pub struct Findings {
    /// Each with a run to it, unless it is known to be allowed.
    pub outcomes: BTreeMap<Outcome, Option<Violation>>,
    /// A failure of the protocol, which ends the search.
    pub failure: Option<Violation>,
    /// A fair run in which a thread spins or waits for ever.
    pub endless: Option<Violation>,
    /// The search has a run of that kind, which could not be replayed.
    pub suspects_endless: bool,
    pub incomplete: Option<Incomplete>,
    /// Some run could not be replayed.
    pub has_unreplayed: bool,
    /// A run of a test without loops grew too long, which is why the search is incomplete.
    pub ran_away: bool,
    /// Whether all runs without a disturbance were seen.
    pub has_all_undisturbed: bool,
    /// The longest warm-up after which every disturbance was tried, if any was.
    pub disturbed_after: Option<usize>,
    pub states: u64,
}

impl Findings {
    /// Takes in the runs that another search of the same placement has found.
    pub fn add_runs(&mut self, other: Self) {
        for (outcome, run) in other.outcomes {
            self.outcomes.entry(outcome).or_insert(run);
        }
        self.failure = self.failure.take().or(other.failure);
        self.endless = self.endless.take().or(other.endless);
        self.states += other.states;
    }
}

/// The search has ended early, and its findings say why.
pub struct Ended;

/// A state in which the test starts.
pub struct Start {
    pub state: FlatState,
    pub warm_ups: Vec<WarmUp>,
}

/// The part of a flat system that a search has explored.
pub struct Explored {
    pub flat: FlatSystem,
    pub states: StateSet,
    pub graph: Graph,
    pub starts: Vec<Start>,
    /// The node of each start, as far as this pass has come.
    pub roots: Vec<NodeId>,
}

impl Explored {
    /// Records a shortest run to a goal, and gives the node at its end.
    fn record_path(&mut self, is_goal: &dyn Fn(NodeId) -> bool) -> (NodeId, Recording) {
        let path = self.graph.shortest_path(&self.roots, is_goal);
        let (root, edges) = path.expect("every node was reached from a root");
        let start = self.roots.iter().position(|&it| it == root).unwrap_or(0);
        let warm_ups = &self.starts[start].warm_ups;
        let (_, mut recording) = environment::record_warm_up(&mut self.flat, warm_ups);
        self.record_edges(root, &edges, &mut recording);
        (edges.last().map_or(root, |edge| edge.to), recording)
    }

    /// Records the transitions that `edges` stand for, and gives them.
    fn record_edges(
        &mut self,
        from: NodeId,
        edges: &[Edge],
        recording: &mut Recording,
    ) -> Vec<Transition> {
        let (flat, mut state) = (&mut self.flat, self.states.get(from).to_vec());
        let (mut transitions, mut taken) = (Vec::new(), Vec::new());
        for edge in edges {
            flat.transitions(&state, &mut transitions);
            let in_every_way =
                |&it: &Transition| (0..flat.ways(&it)).map(move |way| it.in_way(way));
            let ways = transitions.iter().flat_map(in_every_way).collect_vec();
            let leads_there = |it: &&Transition| {
                let mut next = state.clone();
                (it.is_enabled() && flat.label(it) == edge.label)
                    && flat.fire(&mut next, it).is_ok()
                    && next == self.states.get(edge.to)
            };
            let transition = ways.iter().find(leads_there);
            let transition = transition.expect("an edge stands for a transition");
            let _ = recording.fire(flat, &mut state, transition);
            taken.push(*transition);
        }
        taken
    }
}

/// Turns what a search comes upon into findings.
pub struct Judge<'a> {
    pub findings: Findings,
    task: &'a Task<'a>,
    /// The variables that the test's claim and filter name.
    examined: Vec<Variable>,
    /// The part that matters of each last state that has been judged.
    pub ends: HashSet<FlatState>,
    /// The outcome of each run that could not be replayed, if it has one.
    unreplayed: Vec<Option<Outcome>>,
}

impl<'a> Judge<'a> {
    pub fn new(task: &'a Task<'a>, flat: &FlatSystem) -> Self {
        Self {
            findings: Findings::default(),
            task,
            examined: flat.program.test.examined(),
            ends: HashSet::default(),
            unreplayed: Vec::new(),
        }
    }

    /// The findings, which are incomplete if a suspect outcome was never shown by a real run.
    pub fn finish(mut self) -> Findings {
        let findings = &mut self.findings;
        findings.has_unreplayed =
            !self.unreplayed.is_empty() || findings.incomplete == Some(UNREPLAYED);
        if (self.unreplayed.iter().flatten()).any(|it| !findings.outcomes.contains_key(it)) {
            findings.incomplete = findings.incomplete.or(Some(UNREPLAYED));
        }
        self.findings
    }

    /// Ends the search at a transition of `node` that cannot be taken.
    #[cold]
    pub fn failed_transition(
        &mut self,
        explored: &mut Explored,
        (node, transition): (NodeId, Transition),
        error: RunError,
    ) -> Ended {
        let (_, mut recording) = explored.record_path(&|it| it == node);
        let mut state = explored.states.get(node).to_vec();
        let _ = recording.fire(&mut explored.flat, &mut state, &transition);
        self.failed_run(&explored.flat, &recording, error)
    }

    /// Ends the search at a recorded run that cannot go on.
    pub fn failed_run(
        &mut self,
        flat: &FlatSystem,
        recording: &Recording,
        error: RunError,
    ) -> Ended {
        self.end_with(match error {
            RunError::Failed(_) => recording.replay(flat, &Goal::Failure),
            RunError::Limit(limit) => Err(limit),
        })
    }

    fn end_with(&mut self, failure: Result<Violation, Incomplete>) -> Ended {
        match failure {
            Ok(violation) => self.findings.failure = Some(violation),
            Err(limit) => self.findings.incomplete = Some(limit),
        }
        Ended
    }

    /// Judges a state with no enabled transition.
    #[inline(never)]
    pub fn last_state(&mut self, explored: &mut Explored, node: NodeId) -> Result<(), Ended> {
        let (flat, state) = (&mut explored.flat, explored.states.get(node));
        let reads_memory = (self.examined.iter()).any(|it| matches!(it, Variable::Memory(_)));
        let matters = &state[if reads_memory { 0 } else { flat.first_thread }..];
        if self.ends.contains(matters) {
            return Ok(());
        }
        self.ends.insert(matters.to_vec());
        let (program, task) = (flat.program.clone(), self.task);
        let mut state = state.to_vec();
        let end = environment::end(flat, &mut state, &self.examined, &mut { Recording::OFF });
        let outcome_of = |end: &FinalState| end.outcome(task.observed);
        let outcome = match &end {
            Ok(End::Stranded) if self.findings.endless.is_some() => return Ok(()),
            Ok(End::Finished(end, None)) if !program.test.passes_filter(end) => return Ok(()),
            Ok(End::Finished(end, None)) => Some(outcome_of(end)),
            _ => None,
        };
        if let Some(outcome) = &outcome
            && (self.findings.outcomes.contains_key(outcome) || (task.suspect)(outcome).is_none())
        {
            self.findings.outcomes.entry(outcome.clone()).or_default();
            return Ok(());
        }
        let (_, mut recording) = explored.record_path(&|it| it == node);
        let (flat, mut state) = (&mut explored.flat, explored.states.get(node).to_vec());
        let _ = environment::end(flat, &mut state, &self.examined, &mut recording);
        let judge = |end: &FinalState| {
            let is_same = program.test.passes_filter(end) && Some(outcome_of(end)) == outcome;
            (task.suspect)(outcome.as_ref().filter(|_| is_same)?)
        };
        match (end, &outcome) {
            (Err(error), _) => Err(self.failed_run(flat, &recording, error)),
            (Ok(End::Stranded), _) => self.endless_run(recording.replay(flat, &Goal::Stranded)),
            (Ok(End::Finished(..)), outcome) => {
                match (recording.replay(flat, &Goal::End(&judge)), outcome) {
                    (Ok(run), Some(outcome)) if run.kind == Kind::Consistency => {
                        self.findings.outcomes.insert(outcome.clone(), Some(run));
                        if task.stops_early { Err(Ended) } else { Ok(()) }
                    }
                    (Err(_), Some(_)) => self.not_replayed(outcome.clone()),
                    (failure, _) => Err(self.end_with(failure)),
                }
            }
        }
    }

    /// Notes a run that never ends, although the protocol may not be to blame.
    fn endless_run(&mut self, run: Result<Violation, Incomplete>) -> Result<(), Ended> {
        match run {
            Ok(run) if matches!(run.kind, Kind::Deadlock | Kind::Livelock) => {
                self.findings.endless = Some(run)
            }
            Ok(other_failure) => return Err(self.end_with(Ok(other_failure))),
            Err(_) => {
                self.findings.suspects_endless = true;
                self.unreplayed.push(None);
            }
        }
        Ok(())
    }

    /// Another run to the same outcome may fit the real constants, so the search goes on for a while.
    fn not_replayed(&mut self, outcome: Option<Outcome>) -> Result<(), Ended> {
        self.unreplayed.push(outcome);
        match self.unreplayed.len() < MOST_UNREPLAYED {
            true => Ok(()),
            false => Err(self.end_with(Err(UNREPLAYED))),
        }
    }

    /// Judges a set of states that a fair run need never leave.
    pub fn fair_component(
        &mut self,
        explored: &mut Explored,
        component: &Component,
    ) -> Result<(), Ended> {
        let (flat, program) = (&explored.flat, explored.flat.program.clone());
        let states = || component.nodes.iter().map(|&it| explored.states.get(it));
        let is_starved = |&thread: &usize| {
            let incomplete = |state| {
                let window = flat.thread(state, thread).window.iter();
                (window.filter(|it| it.issued && !it.life.completed)).map(|it| it.tag)
            };
            let stays = |tag| states().all(|state| incomplete(state).contains(&tag));
            let is_stuck = states()
                .map(|it| it[flat.first_thread + thread])
                .all_equal();
            is_stuck && states().all(|state| flat.thread(state, thread).is_waiting())
                || states().take(1).flat_map(incomplete).any(stays)
        };
        let all_finished = (program.threads()).all(|it| states().all(|s| flat.has_finished(s, it)));
        let starved = program.threads().find(is_starved);
        let (is_failure, message) = match (starved, component.is_terminal) {
            (Some(thread), true) => (
                true,
                format!("an operation of P{thread} can never complete"),
            ),
            (None, true) if all_finished => (true, "messages never come to rest".to_owned()),
            (Some(thread), false) => (false, format!("P{thread} starves")),
            (None, _) => (false, "a thread spins for ever".to_owned()),
        };
        let has_enough =
            self.findings.endless.is_some() || self.unreplayed.len() >= MOST_UNREPLAYED;
        if !is_failure && (has_enough || !program.test.loops()) {
            return Ok(());
        }
        let (entry, mut recording) = explored.record_path(&|node| component.contains(node));
        recording.push(PlanStep::CycleStart);
        let cycle = component.fair_cycle(&explored.graph, Obligations::EveryEdge, entry);
        let taken = explored.record_edges(entry, &cycle, &mut recording);
        let flat = &explored.flat;
        let failure = match program.test.has_properties() && !is_failure && starved.is_none() {
            true => hang(taken.iter().any(|it| changes_a_value(flat, it))),
            false => Failure::new(Kind::Livelock, message),
        };
        let run = recording.replay(flat, &Goal::Lasso(failure));
        match is_failure || program.test.has_properties() {
            true => Err(self.end_with(run)),
            false => self.endless_run(run),
        }
    }
}

fn changes_a_value(flat: &FlatSystem, transition: &Transition) -> bool {
    let Status::Step(step) = transition.status else {
        return false;
    };
    (flat.table.steps[step as usize].replies.iter()).any(|reply| {
        let changes = |old| flat.program.values().updated(reply.op.value, old) != old;
        reply.op.class.kind.writes() && reply.found.is_some_and(changes)
    })
}
