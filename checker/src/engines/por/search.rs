//! The depth-first search of one placement: from cold caches, from warm ones, and then disturbed.

use cohesim_graph::{Edge, Graph, NodeId, Obligations, StateSet, fair_components};
use cohesim_models::Incomplete;
use foldhash::HashSet;
use itertools::Itertools;

use super::dependency::Dependency;
use super::environment::{self, WarmUp};
use super::findings::{Ended, Explored, Findings, Judge, Start, Task};
use super::flat::{FlatState, FlatSystem};
use super::recording::Recording;
use super::step_table::Id;
use super::stubborn::StubbornSets;
use super::transition::{Transition, members};
use crate::settings::{Bounds, ResourceLimits};

/// How many states go by between two looks at the limits.
const POLL: u64 = 4096;
/// How many times the allowance may be spent on disturbing a cold start, rather than none.
const COLD_LEEWAY: u64 = 8;
/// A test without loops has run away if one run has more steps than this.
const LONGEST_RUN: usize = 5000;

enum Frame {
    Enter(NodeId),
    Leave(NodeId),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Colour {
    Unvisited,
    OnStack,
    Done,
}

pub fn search(mut flat: FlatSystem, task: &Task) -> Findings {
    let mut search = Search {
        dependency: Dependency::new(task.footprints, &mut flat),
        judge: Judge::new(task, &flat),
        explored: Explored {
            flat,
            states: StateSet::default(),
            graph: Graph::default(),
            starts: Vec::new(),
            roots: Vec::new(),
        },
        task,
        colours: Vec::new(),
        versions: Vec::new(),
        visited: 0,
        visited_by_root: Vec::new(),
        stubborn: StubbornSets::default(),
        disturbances: Vec::new(),
        reduces: false,
        has_cycle: false,
        transitions: Vec::new(),
        edges: Vec::new(),
        state: FlatState::new(),
        next: FlatState::new(),
    };
    let _ = search.run();
    let findings = search.judge.finish();
    let limit = search.explored.flat.program.values().check_limit();
    match limit {
        Ok(()) => findings,
        // Values have been mixed up, so nothing that was seen counts.
        Err(limit) => Findings {
            incomplete: Some(limit),
            states: findings.states,
            ..Findings::default()
        },
    }
}

struct Search<'a> {
    explored: Explored,
    judge: Judge<'a>,
    task: &'a Task<'a>,
    dependency: Dependency<'a>,
    stubborn: StubbornSets,
    /// By node.
    colours: Vec<Colour>,
    /// By node, the version of the dependency relation that chose its edges; 0 before that.
    versions: Vec<u32>,
    /// How many states this pass has visited, and how many it had after each root.
    visited: usize,
    visited_by_root: Vec<usize>,
    /// The events that are in flight at the start of this pass.
    disturbances: Vec<Id>,
    reduces: bool,
    has_cycle: bool,
    /// Buffers for the node that is being expanded.
    transitions: Vec<Transition>,
    edges: Vec<Edge>,
    state: FlatState,
    next: FlatState,
}

impl Search<'_> {
    fn run(&mut self) -> Result<(), Ended> {
        self.poll()?;
        self.find_starts()?;
        let (flat, options) = (&self.explored.flat, self.task.resources.options);
        let may_reduce = options.partial_order && !flat.loops_pass_time();
        // Whether a loop ends is judged on every move, and with no help from disturbances. A test
        // with properties leaves that to its placements with one bank, since a fence reaches many
        // banks in too many orders.
        let (test, has_banks) = (&flat.program.test, flat.fabric().shape.banks > 1);
        self.reduces = may_reduce && (!test.loops() || test.has_properties() && has_banks);
        let fixed = self.task.disturbances.iter();
        let fixed = fixed
            .filter_map(|it| it.intern(&mut self.explored.flat))
            .collect_vec();
        self.disturbances.clone_from(&fixed);
        self.explore()?;
        self.judge.findings.has_all_undisturbed = true;

        self.reduces = may_reduce;
        let (flat, most) = (&mut self.explored.flat, self.task.bounds.disturbances);
        let choices = (0..most).map(|bystander| environment::disturbances(flat, bystander));
        let choices = choices.collect_vec();
        let kinds = choices.first().map_or(0, Vec::len);
        let Some(warm) = self.affordable_warm_up(kinds).filter(|_| most > 0) else {
            return Ok(());
        };
        (self.explored.starts).retain(|start| start.warm_ups.len() <= warm);
        for count in 1..=most {
            for picks in (0..kinds).combinations_with_replacement(count) {
                self.disturbances = (choices.iter().zip(picks).map(|(all, it)| all[it])).collect();
                self.disturbances.extend(&fixed);
                self.explore()?;
            }
        }
        self.judge.findings.disturbed_after = Some(warm);
        Ok(())
    }

    /// The longest warm-up after which disturbances fit the allowance. Each kind of disturbance costs
    /// about as much as the search without it, and that search took the starts shortest first.
    fn affordable_warm_up(&self, kinds: usize) -> Option<usize> {
        let Bounds {
            warm, allowance, ..
        } = self.task.bounds;
        let starts = &self.explored.starts;
        let cost = |warm: usize| {
            let count = starts.partition_point(|start| start.warm_ups.len() <= warm);
            (self.visited_by_root[count - 1] * kinds) as u64
        };
        let most = starts.last().map_or(0, |start| start.warm_ups.len());
        let fits = |warm: &usize| {
            let leeway = if *warm == 0 { COLD_LEEWAY } else { 1 };
            allowance.is_none_or(|states| cost(*warm) <= states.saturating_mul(leeway))
        };
        let found = (0..=most).rev().find(fits);
        found.map(|found| if found == most { warm } else { found })
    }

    /// Lists the distinct states that the warm-ups within the bound leave, shortest first.
    fn find_starts(&mut self) -> Result<(), Ended> {
        let accesses = environment::warm_ups(&self.explored.flat);
        let (state, warm_ups) = (self.explored.flat.initial(), Vec::new());
        let mut seen = HashSet::from_iter([state.clone()]);
        self.explored.starts.push(Start { state, warm_ups });
        let mut index = 0;
        while let Some(start) = self.explored.starts.get(index) {
            let (state, so_far) = (start.state.clone(), start.warm_ups.clone());
            index += 1;
            let may_follow =
                |it: &&WarmUp| so_far.len() < self.task.bounds.warm && so_far.last() < Some(it);
            for &access in accesses.iter().filter(may_follow).collect_vec() {
                let (mut state, warm_ups) = (state.clone(), [&so_far[..], &[access]].concat());
                self.count_state(self.explored.starts.len())?;
                let (flat, mut recording) = (&mut self.explored.flat, Recording::OFF);
                if let Err(error) = environment::warm(flat, &mut state, access, &mut recording) {
                    (_, recording) = environment::record_warm_up(flat, &warm_ups);
                    return Err(self.judge.failed_run(flat, &recording, error));
                } else if seen.insert(state.clone()) {
                    self.explored.starts.push(Start { state, warm_ups });
                }
            }
        }
        Ok(())
    }

    /// Makes passes from every start until one leaves the dependency relation as it was. Most of the
    /// relation is learnt early, so a pass keeps the edges that its latest version chose. But cycles
    /// are judged on the whole graph, so then that must hold nothing from earlier passes.
    fn explore(&mut self) -> Result<(), Ended> {
        let mut is_fresh = true;
        loop {
            let version = self.dependency.version;
            if is_fresh {
                self.explored.states.clear();
                self.explored.graph.clear();
                self.colours.clear();
                self.versions.clear();
            }
            self.colours.fill(Colour::Unvisited);
            self.explored.roots.clear();
            self.visited_by_root.clear();
            (self.visited, self.has_cycle) = (0, false);
            for index in 0..self.explored.starts.len() {
                self.next.clone_from(&self.explored.starts[index].state);
                for &event in &self.disturbances {
                    self.explored.flat.post(&mut self.next, event);
                }
                let root = self.intern_next();
                self.explored.roots.push(root);
                self.descend(root)?;
                self.visited_by_root.push(self.visited);
            }
            if self.dependency.version == version && (is_fresh || !self.has_cycle) {
                break;
            }
            is_fresh = self.has_cycle;
        }
        if self.has_cycle {
            // Fairness can be judged only with every move; otherwise only terminal components count.
            let has_every_move = !self.reduces && self.disturbances.is_empty();
            for component in fair_components(&self.explored.graph, Obligations::EveryEdge) {
                if component.is_terminal || has_every_move {
                    self.judge.fair_component(&mut self.explored, &component)?;
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn intern_next(&mut self) -> NodeId {
        let node = self.explored.states.intern(&self.next);
        if node as usize == self.colours.len() {
            self.colours.push(Colour::Unvisited);
            self.versions.push(0);
        }
        node
    }

    /// Visits the nodes below `root` that this pass has not.
    fn descend(&mut self, root: NodeId) -> Result<(), Ended> {
        let flat = &self.explored.flat;
        let longest = match flat.normalises_times() || flat.program.test.loops() {
            true => usize::MAX,
            false => LONGEST_RUN,
        };
        let (mut stack, mut depth) = (vec![Frame::Enter(root)], 0);
        while let Some(frame) = stack.pop() {
            match frame {
                Frame::Enter(node) if self.colours[node as usize] == Colour::Unvisited => {
                    self.colours[node as usize] = Colour::OnStack;
                    self.visit(node)?;
                    stack.push(Frame::Leave(node));
                    for edge in self.explored.graph.edges(node).iter().rev() {
                        if self.colours[edge.to as usize] == Colour::Unvisited {
                            stack.push(Frame::Enter(edge.to));
                        }
                    }
                    depth += 1;
                    if depth == longest {
                        let limit = Incomplete::Size("a run goes on for more than 5000 steps");
                        let findings = &mut self.judge.findings;
                        (findings.incomplete, findings.ran_away) = (Some(limit), true);
                        return Err(Ended);
                    }
                }
                Frame::Enter(_) => {}
                Frame::Leave(node) => {
                    self.colours[node as usize] = Colour::Done;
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
        let goes_back = |edge: &Edge| self.colours[edge.to as usize] == Colour::OnStack;
        match self.versions[node as usize] >= self.dependency.version
            && !self.explored.graph.edges(node).iter().any(goes_back)
        {
            true => Ok(()),
            false => self.expand(node),
        }
    }

    #[inline(never)]
    fn expand(&mut self, node: NodeId) -> Result<(), Ended> {
        let flat = &mut self.explored.flat;
        self.edges.clear();
        self.state.clear();
        self.state.extend_from_slice(self.explored.states.get(node));
        flat.transitions(&self.state, &mut self.transitions);
        let choice = match self.reduces {
            true => (self.stubborn).choose(&mut self.dependency, flat, &self.transitions),
            false => None,
        };
        // No later version of the relation can ask for more than every transition.
        self.versions[node as usize] = match choice {
            Some([enabled, chosen]) if chosen != enabled => self.dependency.version,
            _ => u32::MAX,
        };
        let mut closes_cycle = false;
        if let Some([enabled, chosen]) = choice {
            for index in members(chosen) {
                closes_cycle |= self.follow(node, index)?;
            }
            // The cycle proviso: round a cycle the other transitions could be put off for ever.
            for index in members(if closes_cycle { enabled & !chosen } else { 0 }) {
                self.follow(node, index)?;
            }
        } else {
            for index in 0..self.transitions.len() {
                closes_cycle |= self.transitions[index].is_enabled() && self.follow(node, index)?;
            }
        }
        self.has_cycle |= closes_cycle;
        self.explored.graph.set_edges(node, &self.edges);
        match self.edges.is_empty() {
            true => self.judge.last_state(&mut self.explored, node),
            false => Ok(()),
        }
    }

    /// Takes a transition of the node that is being expanded in each of its ways, and says whether one
    /// closes a cycle.
    #[inline(always)]
    fn follow(&mut self, node: NodeId, index: usize) -> Result<bool, Ended> {
        let (first, mut closes_cycle) = (self.transitions[index], false);
        for way in 0..self.explored.flat.ways(&first) {
            let (flat, transition) = (&mut self.explored.flat, first.in_way(way));
            self.next.clone_from(&self.state);
            if let Err(error) = flat.fire(&mut self.next, &transition) {
                let failed = (node, transition);
                return Err((self.judge).failed_transition(&mut self.explored, failed, error));
            }
            let (label, to) = (flat.label(&transition), self.intern_next());
            self.edges.push(Edge { to, label });
            closes_cycle |= self.colours[to as usize] == Colour::OnStack;
        }
        Ok(closes_cycle)
    }

    /// Counts one more state, with which this pass has `held` so many.
    #[inline]
    fn count_state(&mut self, held: usize) -> Result<(), Ended> {
        let findings = &mut self.judge.findings;
        findings.states += 1;
        let (most, budget) = (self.task.bounds.states, self.task.budget);
        if held as u64 > most || findings.states > budget {
            findings.incomplete = Some(Incomplete::States(most.min(budget)));
            return Err(Ended);
        }
        match findings.states % POLL {
            0 => self.poll(),
            _ => Ok(()),
        }
    }

    #[cold]
    fn poll(&mut self) -> Result<(), Ended> {
        let Explored {
            flat,
            states,
            graph,
            ..
        } = &self.explored;
        let bytes = states.bytes() + graph.bytes() + flat.bytes() + 100 * self.judge.ends.len();
        let findings = &mut self.judge.findings;
        let total = (self.task.count_states)(findings.states.min(POLL));
        let resources = ResourceLimits {
            shape: flat.fabric().shape,
            ..self.task.resources
        };
        let polled = resources
            .poll(total, bytes as u64)
            .map_err(Incomplete::from);
        findings.incomplete = polled.and(flat.program.values().check_limit()).err();
        findings.incomplete.map_or(Ok(()), |_| Err(Ended))
    }
}
