//! Backtracking enumeration of executions. It chooses a path for each thread; then, a location at a
//! time, the order of its writes and the source of each read; and last the order of fences and the
//! arrivals that open each barrier.

use itertools::Itertools;

use super::candidates::CandidateFilter;
use super::halt::{Halt, was_found};
use super::unroll::{UnrollBounds, unroll_thread};
use crate::axiomatic::axioms::model::Model;
use crate::axiomatic::axioms::visitor::AllAxioms;
use crate::axiomatic::execution::barriers::barrier_orders;
use crate::axiomatic::execution::graph::{EventGraph, Execution, Values};
use crate::axiomatic::execution::path::{End, Event, Path};
use crate::axiomatic::execution::relation::{EventSet, Relation, members};
use crate::test::limits::{Budget, Incomplete, NEEDS_RUNNING};
use crate::test::{Condition, Test};

pub(crate) type ExecutionVisitor<'v> =
    dyn FnMut(&Execution, &Values, &mut Budget) -> Result<(), Halt> + 'v;

/// Whether a thread's path may end in some way.
pub(crate) type Ends<'e> = &'e dyn Fn(usize, End) -> bool;

/// The [`Ends`] of the executions in which every thread finishes.
pub(crate) const FINISHED: Ends = &|_, end| end == End::Finished;

/// Which executions a search visits.
#[derive(Clone, Copy)]
pub(crate) enum Mode<'i> {
    /// The executions that the model allows.
    Allowed,
    /// The executions that a filter seeks, allowed or not, with each location's writes in order.
    Candidates(&'i CandidateFilter<'i>),
    /// The executions in which this thread reaches the end of its path. Only the reads that it
    /// depends on are given a source, since others may read from past the end of a path.
    Reaching(usize),
}

/// A test with its threads unrolled.
pub(crate) struct UnrolledTest<'t> {
    pub test: &'t Test,
    pub model: Model,
    paths: Vec<Vec<Path>>,
    /// The limit that stopped the unrolling, if some execution may go past the end of a path.
    pub cut: Option<Incomplete>,
    /// If set, only executions with just these writes, in this order, are searched.
    order: Option<&'t [WriteSite]>,
}

/// A thread, and its instruction that writes.
pub type WriteSite = (usize, usize);

impl<'t> UnrolledTest<'t> {
    /// Unrolls no further than some execution can go.
    pub fn new(
        test: &'t Test,
        model: Model,
        idle_rounds: usize,
        budget: &mut Budget,
    ) -> Result<Self, Incomplete> {
        if test.has_properties() {
            return Err(NEEDS_RUNNING);
        }
        let unroll = |rounds| {
            let bounds = UnrollBounds {
                model,
                rounds,
                idle_rounds,
            };
            (0..test.threads.len())
                .map(|thread| unroll_thread(test, thread, bounds))
                .try_collect()
        };
        let mut program = Self {
            test,
            model,
            paths: unroll(0)?,
            cut: None,
            order: None,
        };
        let mut rounds = 0;
        while program.cut.is_none() {
            let deeper = match program.reaches_a_cut(budget) {
                Ok(false) => break,
                Ok(true) if rounds < budget.limits.unroll => unroll(rounds + 1),
                Ok(true) => Err(Incomplete::Unroll(rounds)),
                Err(limit) => Err(limit),
            };
            match deeper {
                Ok(paths) => (program.paths, rounds) = (paths, rounds + 1),
                Err(limit) => program.cut = Some(limit),
            }
        }
        Ok(program)
    }

    /// Leaves only the executions that have just these writes, in this order.
    pub fn restrict_to_order(&mut self, order: &'t [WriteSite]) {
        for (thread, paths) in self.paths.iter_mut().enumerate() {
            let own = order.iter().filter(|write| write.0 == thread);
            let own = own.map(|write| write.1).sorted().collect_vec();
            paths.retain(|path| path.writes().sorted().eq(own.iter().copied()));
        }
        self.order = Some(order);
    }

    fn reaches_a_cut(&self, budget: &mut Budget) -> Result<bool, Incomplete> {
        let has_cut = |paths: &Vec<Path>| paths.iter().any(|path| path.end == End::Cut);
        for cut in self.paths.iter().positions(has_cut) {
            let ends = |thread, end| thread != cut || end == End::Cut;
            if self.any(Mode::Reaching(cut), &ends, budget, |_| true)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether `is_wanted` is true of an execution whose threads end as `ends` permits.
    pub fn any(
        &self,
        mode: Mode,
        ends: Ends,
        budget: &mut Budget,
        is_wanted: fn(&Execution) -> bool,
    ) -> Result<bool, Incomplete> {
        let visit: &mut ExecutionVisitor = &mut |it, _, _| Halt::if_found(is_wanted(it));
        was_found(self.search(mode, ends, None, budget, visit))
    }

    /// Visits the executions whose threads end as `ends` permits, and that may satisfy `goal`.
    pub fn search(
        &self,
        mode: Mode,
        ends: Ends,
        goal: Option<&Condition>,
        budget: &mut Budget,
        visit: &mut ExecutionVisitor,
    ) -> Result<(), Halt> {
        let choices = self.paths.iter().enumerate().map(|(thread, paths)| {
            paths
                .iter()
                .filter(|path| ends(thread, path.end))
                .collect_vec()
        });
        let mut too_large = Ok(());
        for paths in choices.multi_cartesian_product() {
            budget.spend(paths.iter().map(|path| 1 + path.events.len()).sum())?;
            let graph = match EventGraph::new(self.test, &paths) {
                Ok(graph) => graph,
                Err(limit) => {
                    too_large = Err(limit.into());
                    continue;
                }
            };
            let (mut writes, fences) = self.model.must_order(&graph);
            let mut execution = Execution::new(&graph);
            execution.sc = fences & graph.po;
            if let Mode::Candidates(_) = mode {
                writes = Model::Sc.must_order(&graph).0;
            } else {
                execution.co = execution.co | (writes & graph.po);
            }
            if let Some(order) = self.order {
                let place = |&(thread, event): &(Option<usize>, Event)| {
                    order
                        .iter()
                        .position(|&it| Some(it) == thread.zip(Some(event.pc)))
                };
                let places = graph.events.iter().map(place).collect_vec();
                let earlier = Relation::from_pairs(graph.size(), |a, b| places[a] < places[b]);
                execution.co = (execution.co | (writes & earlier)).transitive_closure();
            }
            let unread = match mode {
                Mode::Reaching(thread) => graph.of_thread(thread, paths[thread].control),
                _ => graph.reads,
            };
            Search {
                model: self.model,
                mode,
                goal,
                writes,
                fences,
                budget,
                visit,
            }
            .extend(&execution, unread)?;
        }
        too_large
    }
}

struct Search<'s, 'b, 'v> {
    model: Model,
    mode: Mode<'s>,
    goal: Option<&'s Condition>,
    /// The pairs that must be put in order.
    writes: Relation,
    fences: Relation,
    budget: &'s mut Budget<'b>,
    visit: &'s mut ExecutionVisitor<'v>,
}

impl Search<'_, '_, '_> {
    /// Makes the next choice in every way. `unread` holds the reads that still need a source.
    fn extend(&mut self, execution: &Execution, unread: EventSet) -> Result<(), Halt> {
        let graph = execution.graph;
        self.budget.spend(graph.size())?;
        let values = execution.values();
        let misses_goal = |goal: &Condition| {
            goal.decide(&|variable| execution.final_value(&values, variable)) == Some(false)
        };
        if !values.meet_path_conditions() || self.goal.is_some_and(misses_goal) {
            return Ok(());
        }
        let Some(co) = self.check(execution, &values) else {
            return Ok(());
        };

        let (first_writes, first_reads) = match self.mode {
            Mode::Candidates(it) => (it.relevant_writes(graph), it.relevant_reads(execution)),
            _ => (0, 0),
        };
        let next_read = members(unread).min_by_key(|&read| {
            let location = graph.same_location.successors(read).trailing_zeros();
            (first_reads >> read & 1 == 0, location)
        });
        let writes = graph.writes
            & next_read.map_or(EventSet::MAX, |read| graph.same_location.successors(read));
        // A goal leaves most reads one source, and those sources settle most of the order of
        // writes. So with a goal the reads are chosen first.
        let to_order =
            if matches!(self.mode, Mode::Allowed) && self.goal.is_some() && next_read.is_some() {
                0
            } else {
                writes | first_writes
            };
        if next_read.is_none() && matches!(self.mode, Mode::Reaching(_)) {
            (self.visit)(execution, &values, self.budget)
        } else if let Some(orders) = order_next_pair(&self.writes, &execution.co, to_order) {
            orders
                .into_iter()
                .try_for_each(|co| self.extend(&Execution { co, ..*execution }, unread))
        } else if let Some(read) = next_read {
            // Every model forbids a read from later in its own thread, but a candidate may have
            // one, since that may be what is to be explained.
            let later = match self.mode {
                Mode::Candidates(_) => &graph.rmw,
                Mode::Allowed | Mode::Reaching(_) => &graph.po,
            };
            members(writes & !later.successors(read)).try_for_each(|write| {
                let mut next = *execution;
                next.rf.insert(write, read);
                let needed = members(graph.dependency.predecessors(write))
                    .filter(|&other| next.rf.predecessors(other) == 0);
                self.extend(
                    &next,
                    needed.fold(unread & !(1 << read), |unread, other| unread | 1 << other),
                )
            })
        } else if let Some(orders) = order_next_pair(&self.fences, &execution.sc, graph.sc_fences) {
            orders
                .into_iter()
                .try_for_each(|sc| self.extend(&Execution { sc, ..*execution }, unread))
        } else if graph.barriers == 0 {
            (self.visit)(&Execution { co, ..*execution }, &values, self.budget)
        } else {
            self.open_barriers(execution, &values)
        }
    }

    fn open_barriers(&mut self, execution: &Execution, values: &Values) -> Result<(), Halt> {
        let orders = barrier_orders(execution.graph, values);
        for barrier in orders.into_iter().flatten() {
            self.budget.spend(execution.graph.size())?;
            let Some(barrier) = barrier else { continue };
            let mut met = *execution;
            met.barrier = barrier;
            if let Some(co) = self.check(&met, values) {
                (self.visit)(&Execution { co, ..met }, values, self.budget)?;
            }
        }
        Ok(())
    }

    fn check(&self, execution: &Execution, values: &Values) -> Option<Relation> {
        match self.mode {
            Mode::Candidates(it) => {
                let is_sought =
                    !it.is_fruitless(execution, values) && it.passes(self.model, execution);
                is_sought.then_some(execution.co)
            }
            _ => self.model.check(execution, &mut AllAxioms),
        }
    }
}

/// `order` extended both ways by the first pair `among` these events that it must yet decide.
fn order_next_pair(
    required: &Relation,
    order: &Relation,
    among: EventSet,
) -> Option<[Relation; 2]> {
    let partner = |a: usize| {
        members(required.successors(a) & !order.successors(a))
            .find(|&b| a < b && !order.contains(b, a))
    };
    let (a, b) = members(among).find_map(|a| Some((a, partner(a)?)))?;
    Some([(a, b), (b, a)].map(|(first, second)| {
        let mut extended = *order;
        extended.insert_transitively(first, second);
        extended
    }))
}
