//! Every run of a test in one placement: cold, then warm, then disturbed.

mod endings;

use std::collections::BTreeMap;

use cohesim_models::{Incomplete, Outcome, Variable};
use foldhash::HashSet;
use itertools::Itertools;

use super::Bounds;
use super::agents::Agent;
use super::causes::Causes;
use super::errands::Warming;
use super::footprint::Footprints;
use super::graph::{Edge, Graph, NodeId, Visit};
use super::standard::Expectation;
use super::stubborn::{Chooser, members};
use super::tables::Id;
use super::trace::Log;
use super::world::{State, World};
use crate::report::Violation;
use crate::watch::Watch;

/// How many states go by between two looks at the limits.
const POLL: u64 = 4096;
/// How many times the allowance may be spent on disturbing a cold start, rather than none.
const COLD_LEEWAY: u64 = 8;
/// A test without loops has run away if one run has more steps than this.
const LONGEST_RUN: usize = 5000;
pub const RUNAWAY: Incomplete = Incomplete::Size("a run goes on for more than 5000 steps");

/// What the runs of one placement showed.
#[derive(Default)]
pub struct Findings {
    /// Each with a run to it, unless it is known to be allowed.
    pub outcomes: BTreeMap<Outcome, Option<Violation>>,
    /// A failure of the protocol, which ends the search.
    pub failure: Option<Violation>,
    /// A fair run in which a thread spins or waits for ever.
    pub endless: Option<Violation>,
    pub incomplete: Option<Incomplete>,
    /// Whether all runs without a disturbance were seen.
    pub has_all_undisturbed: bool,
    /// The most warming accesses after which every disturbance was tried, if any was.
    pub disturbed_after: Option<usize>,
    pub states: u64,
}

pub struct Task<'a> {
    pub footprints: &'a Footprints,
    pub expectation: &'a Expectation,
    pub bounds: Bounds,
    /// Whether one forbidden outcome is enough.
    pub stops_early: bool,
    /// The most states of all its searches together.
    pub budget: u64,
    pub watch: Watch<'a>,
    /// Counts states for the listener, and gives the total.
    pub tally: &'a (dyn Fn(u64) -> u64 + Sync),
}

/// A state in which the test starts.
struct Start {
    state: State,
    warmings: Vec<Warming>,
}

enum Chore {
    Enter(NodeId),
    Leave(NodeId),
}

/// The search has ended early, and its findings say why.
struct Ended;

pub fn search(mut world: World, task: &Task) -> Findings {
    let mut search = Search {
        causes: Causes::new(task.footprints, &mut world),
        named: world.test.examined(),
        world,
        task,
        graph: Graph::default(),
        starts: Vec::new(),
        roots: Vec::new(),
        visits: Vec::new(),
        visited: 0,
        chooser: Chooser::default(),
        disturbances: Vec::new(),
        reduces: false,
        has_cycle: false,
        ends: HashSet::default(),
        findings: Findings::default(),
        agents: Vec::new(),
        state: State::new(),
        next: State::new(),
    };
    let _ = search.run();
    if let Err(limit) = search.world.tables.has_room() {
        // Values have been mixed up, so nothing that was seen counts.
        return Findings {
            incomplete: Some(limit),
            states: search.findings.states,
            ..Findings::default()
        };
    }
    search.findings
}

struct Search<'a> {
    world: World<'a>,
    task: &'a Task<'a>,
    causes: Causes<'a>,
    named: Vec<Variable>,
    graph: Graph,
    starts: Vec<Start>,
    /// By start, as far as this pass has come.
    roots: Vec<NodeId>,
    /// How many states this pass had visited after each root.
    visits: Vec<usize>,
    visited: usize,
    chooser: Chooser,
    disturbances: Vec<Id>,
    reduces: bool,
    has_cycle: bool,
    /// What mattered of each last state that has been judged.
    ends: HashSet<State>,
    findings: Findings,
    agents: Vec<Agent>,
    state: State,
    next: State,
}

impl Search<'_> {
    fn run(&mut self) -> Result<(), Ended> {
        self.poll()?;
        self.find_starts()?;
        let may_reduce = self.task.watch.options.partial_order && !self.world.runs_on_a_clock();
        // Whether a loop ends is judged on every move, and with no help from disturbances.
        self.reduces = may_reduce && !self.world.judges_loops();
        self.explore()?;
        self.findings.has_all_undisturbed = true;

        self.reduces = may_reduce;
        let most = self.task.bounds.disturbances;
        let menus = (0..most).map(|spare| self.world.disturbances(spare));
        let menus = menus.collect_vec();
        let kinds = menus.first().map_or(0, Vec::len);
        let Some(warm) = self.affordable_warmth(kinds).filter(|_| most > 0) else {
            return Ok(());
        };
        self.starts.retain(|start| start.warmings.len() <= warm);
        for count in 1..=most {
            for picks in (0..kinds).combinations_with_replacement(count) {
                self.disturbances = (menus.iter().zip(picks).map(|(menu, it)| menu[it])).collect();
                self.explore()?;
            }
        }
        self.findings.disturbed_after = Some(warm);
        Ok(())
    }

    /// Each kind of disturbance costs about as much again as the search without it. Starts are
    /// taken in order, so the last search tells what fewer starts would cost.
    fn affordable_warmth(&self, kinds: usize) -> Option<usize> {
        let Bounds {
            warm, allowance, ..
        } = self.task.bounds;
        let cost = |warm: usize| {
            let starts = (self.starts).partition_point(|start| start.warmings.len() <= warm);
            (self.visits[starts - 1] * kinds) as u64
        };
        let most = self.starts.last().map_or(0, |start| start.warmings.len());
        let fits = |warm: &usize| {
            let leeway = if *warm == 0 { COLD_LEEWAY } else { 1 };
            allowance.is_none_or(|states| cost(*warm) <= states.saturating_mul(leeway))
        };
        let found = (0..=most).rev().find(fits);
        found.map(|found| if found == most { warm } else { found })
    }

    /// The distinct states that up to so many warming accesses leave, fewest accesses first.
    fn find_starts(&mut self) -> Result<(), Ended> {
        let menu = self.world.warmings();
        let mut seen = HashSet::from_iter([self.world.cold()]);
        self.starts.push(Start {
            state: self.world.cold(),
            warmings: Vec::new(),
        });
        let mut index = 0;
        while let Some(start) = self.starts.get(index) {
            let (state, so_far) = (start.state.clone(), start.warmings.clone());
            index += 1;
            let is_open =
                |it: &&Warming| so_far.len() < self.task.bounds.warm && so_far.last() < Some(it);
            for &warming in menu.iter().filter(is_open).collect_vec() {
                let (mut state, warmings) = (state.clone(), [&so_far[..], &[warming]].concat());
                self.count_state(self.starts.len())?;
                if let Err(stop) = self.world.warm(&mut state, warming, &mut { Log::OFF }) {
                    let (state, log, _) = self.world.begin(&warmings);
                    return self.stop(stop, log, &state);
                } else if seen.insert(state.clone()) {
                    self.starts.push(Start { state, warmings });
                }
            }
        }
        Ok(())
    }

    /// Searches from every start, again and again until a pass teaches the reduction nothing.
    /// Most lessons come early, so a pass keeps the moves that were chosen after the last one.
    /// Cycles are judged on the whole graph, so then it must hold nothing from earlier passes.
    fn explore(&mut self) -> Result<(), Ended> {
        let mut is_fresh = true;
        loop {
            let lessons = self.causes.lessons;
            match is_fresh {
                true => self.graph.clear(),
                false => self.graph.revisit(),
            }
            self.roots.clear();
            self.visits.clear();
            (self.visited, self.has_cycle) = (0, false);
            for index in 0..self.starts.len() {
                let mut state = self.starts[index].state.clone();
                (self.disturbances.iter()).for_each(|&letter| self.world.post(&mut state, letter));
                let root = self.graph.intern(&state);
                self.roots.push(root);
                self.descend(root)?;
                self.visits.push(self.visited);
            }
            if self.causes.lessons == lessons && (is_fresh || !self.has_cycle) {
                break;
            }
            is_fresh = self.has_cycle;
        }
        if self.has_cycle {
            for trap in self
                .graph
                .traps(!self.reduces && self.disturbances.is_empty())
            {
                self.judge_trap(&trap)?;
            }
        }
        Ok(())
    }

    /// Depth first, through the nodes that this pass has not visited.
    fn descend(&mut self, root: NodeId) -> Result<(), Ended> {
        let longest = match self.world.may_run_long() {
            true => usize::MAX,
            false => LONGEST_RUN,
        };
        let (mut chores, mut depth) = (vec![Chore::Enter(root)], 0);
        while let Some(chore) = chores.pop() {
            match chore {
                Chore::Enter(node) if self.graph.visits[node as usize] == Visit::Waiting => {
                    self.graph.visits[node as usize] = Visit::OnPath;
                    self.visit(node)?;
                    chores.push(Chore::Leave(node));
                    for edge in self.graph.edges(node).iter().rev() {
                        if self.graph.visits[edge.to as usize] == Visit::Waiting {
                            chores.push(Chore::Enter(edge.to));
                        }
                    }
                    depth += 1;
                    if depth == longest {
                        self.findings.incomplete = Some(RUNAWAY);
                        return Err(Ended);
                    }
                }
                Chore::Enter(_) => {}
                Chore::Leave(node) => {
                    self.graph.visits[node as usize] = Visit::Done;
                    depth -= 1;
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn visit(&mut self, node: NodeId) -> Result<(), Ended> {
        self.count_state(self.visited + 1)?;
        self.visited += 1;
        let goes_back = |edge: &Edge| self.graph.visits[edge.to as usize] == Visit::OnPath;
        match self.graph.nodes[node as usize].as_of >= self.causes.lessons
            && !self.graph.edges(node).iter().any(goes_back)
        {
            true => Ok(()),
            false => self.expand(node),
        }
    }

    #[inline(never)]
    fn expand(&mut self, node: NodeId) -> Result<(), Ended> {
        self.graph.unlink(node);
        self.state.clear();
        self.state.extend_from_slice(self.graph.state(node));
        self.world.agents(&self.state, &mut self.agents);
        let choice = match self.reduces {
            true => (self.chooser).choose(&mut self.causes, &self.world, &self.agents),
            false => None,
        };
        // No lesson can ask for more than every move.
        self.graph.nodes[node as usize].as_of = match choice {
            Some([enabled, chosen]) if chosen != enabled => self.causes.lessons,
            _ => u32::MAX,
        };
        let mut closes_cycle = false;
        if let Some([enabled, chosen]) = choice {
            for index in members(chosen) {
                closes_cycle |= self.follow(node, index)?;
            }
            // Round a cycle the other moves could be put off for ever, so there all are made.
            for index in members(if closes_cycle { enabled & !chosen } else { 0 }) {
                self.follow(node, index)?;
            }
        } else {
            for index in 0..self.agents.len() {
                closes_cycle |= self.agents[index].is_enabled() && self.follow(node, index)?;
            }
        }
        self.has_cycle |= closes_cycle;
        match self.graph.edges(node) {
            [] => self.conclude(node),
            _ => Ok(()),
        }
    }

    /// Makes an agent's move, and says whether it closes a cycle.
    #[inline(always)]
    fn follow(&mut self, node: NodeId, index: usize) -> Result<bool, Ended> {
        let agent = &self.agents[index];
        self.next.clone_from(&self.state);
        if let Err(stop) = self.world.apply(&mut self.next, agent) {
            return self.fail(node, *agent, stop).map(|()| false);
        }
        let (to, label) = (self.graph.intern(&self.next), self.world.label(agent));
        self.graph.link(node, Edge { to, label });
        Ok(self.graph.visits[to as usize] == Visit::OnPath)
    }

    /// Counts a state, with which one search has `held` so many.
    #[inline]
    fn count_state(&mut self, held: usize) -> Result<(), Ended> {
        self.findings.states += 1;
        let (most, budget) = (self.task.bounds.states, self.task.budget);
        if held as u64 > most || self.findings.states > budget {
            self.findings.incomplete = Some(Incomplete::States(most.min(budget)));
            return Err(Ended);
        }
        match self.findings.states % POLL {
            0 => self.poll(),
            _ => Ok(()),
        }
    }

    #[cold]
    fn poll(&mut self) -> Result<(), Ended> {
        let bytes = self.graph.bytes() + self.world.bytes() + 100 * self.ends.len();
        let total = (self.task.tally)(self.findings.states.min(POLL));
        let watch = Watch {
            shape: self.world.fabric().shape,
            ..self.task.watch
        };
        let polled = watch.poll(total, bytes as u64).map_err(Incomplete::from);
        self.findings.incomplete = polled.and(self.world.tables.has_room()).err();
        self.findings.incomplete.map_or(Ok(()), |_| Err(Ended))
    }
}
