//! Enumerates executions: a path for each thread, then, a location at a time, the order of its
//! writes and the source of each read, then the order of fences and the meetings at barriers.

use itertools::Itertools;

use crate::axioms::Quiet;
use crate::graph::{Execution, Graph, Values};
use crate::inquiry::Inquiry;
use crate::limits::Budget;
use crate::meeting::meetings;
use crate::path::{End, Event, Path};
use crate::relation::{Relation, Set, members};
use crate::unroll::{Unrolling, paths};
use crate::{Condition, Incomplete, Model, Test};

/// Why a search ended before its last execution.
pub(crate) enum Stop {
    Found,
    Limit(Incomplete),
}

impl From<Incomplete> for Stop {
    fn from(limit: Incomplete) -> Self {
        Self::Limit(limit)
    }
}

/// Whether the search stopped at what it was looking for.
pub(crate) fn found(result: Result<(), Stop>) -> Result<bool, Incomplete> {
    match result {
        Ok(()) => Ok(false),
        Err(Stop::Found) => Ok(true),
        Err(Stop::Limit(limit)) => Err(limit),
    }
}

pub(crate) type Visitor<'v> = dyn FnMut(&Execution, &Values, &mut Budget) -> Result<(), Stop> + 'v;

/// Which executions a search visits.
#[derive(Clone, Copy)]
pub(crate) enum Kind<'i> {
    /// Those that the model allows.
    Allowed,
    /// Those that are sought, allowed or not, with a total order on each location's writes.
    Candidates(&'i Inquiry<'i>),
    /// Those in which this thread reaches the end of its path. Only the reads that it depends on
    /// are given a source, since others may read from past the end of a path.
    Reaching(usize),
}

/// A test with its threads unrolled.
pub(crate) struct Program<'t> {
    pub test: &'t Test,
    pub model: Model,
    paths: Vec<Vec<Path>>,
    /// Set if some execution may go past the end of a path.
    pub cut: Option<Incomplete>,
    /// If set, only executions with just these writes, in this order, are searched.
    order: Option<&'t [Write]>,
}

/// A thread, and its instruction that writes.
pub type Write = (usize, usize);

impl<'t> Program<'t> {
    /// Unrolls no further than some execution can go.
    pub fn new(
        test: &'t Test,
        model: Model,
        idle_rounds: usize,
        budget: &mut Budget,
    ) -> Result<Self, Incomplete> {
        if test.has_properties() {
            return Err(crate::limits::NEEDS_RUNNING);
        }
        let unroll = |rounds| {
            let unrolling = Unrolling {
                model,
                rounds,
                idle_rounds,
            };
            (0..test.threads.len())
                .map(|thread| paths(test, thread, unrolling))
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
        loop {
            let deeper = match program.reaches_a_cut(budget) {
                Ok(false) => return Ok(program),
                Ok(true) if rounds < budget.limits.unroll => unroll(rounds + 1),
                Ok(true) => Err(Incomplete::Unroll(rounds)),
                Err(limit) => Err(limit),
            };
            match deeper {
                Ok(paths) => (program.paths, rounds) = (paths, rounds + 1),
                Err(limit) => {
                    return Ok(Self {
                        cut: Some(limit),
                        ..program
                    });
                }
            }
        }
    }

    /// Leaves only the executions that have just these writes, in this order.
    pub fn follow(&mut self, order: &'t [Write]) {
        for (thread, paths) in self.paths.iter_mut().enumerate() {
            let own = order.iter().filter(|write| write.0 == thread);
            let own = own.map(|write| write.1).sorted().collect_vec();
            paths.retain(|path| path.writes().sorted().eq(own.iter().copied()));
        }
        self.order = Some(order);
    }

    fn reaches_a_cut(&self, budget: &mut Budget) -> Result<bool, Incomplete> {
        for cut in (0..self.paths.len())
            .filter(|&thread| self.paths[thread].iter().any(|path| path.end == End::Cut))
        {
            let ends = |thread, end| thread != cut || end == End::Cut;
            if found(
                self.search(Kind::Reaching(cut), ends, None, budget, &mut |_, _, _| {
                    Err(Stop::Found)
                }),
            )? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Visits the executions whose threads end as `ends` permits, and that may satisfy `goal`.
    pub fn search(
        &self,
        kind: Kind,
        ends: impl Fn(usize, End) -> bool,
        goal: Option<&Condition>,
        budget: &mut Budget,
        visit: &mut Visitor,
    ) -> Result<(), Stop> {
        let choices = self.paths.iter().enumerate().map(|(thread, paths)| {
            paths
                .iter()
                .filter(|path| ends(thread, path.end))
                .collect_vec()
        });
        let mut too_large = Ok(());
        for paths in choices.multi_cartesian_product() {
            budget.spend(paths.iter().map(|path| 1 + path.events.len()).sum())?;
            let graph = match Graph::new(self.test, &paths) {
                Ok(graph) => graph,
                Err(limit) => {
                    too_large = Err(limit.into());
                    continue;
                }
            };
            let (mut writes, fences) = self.model.must_order(&graph);
            let mut execution = Execution::new(&graph);
            execution.sc = fences & graph.po;
            if let Kind::Candidates(_) = kind {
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
                execution.co = (execution.co | (writes & earlier)).repeated();
            }
            let unread = match kind {
                Kind::Reaching(thread) => graph.of_thread(thread, paths[thread].control),
                _ => graph.reads,
            };
            Search {
                model: self.model,
                kind,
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
    kind: Kind<'s>,
    goal: Option<&'s Condition>,
    /// The pairs that must be put in order.
    writes: Relation,
    fences: Relation,
    budget: &'s mut Budget<'b>,
    visit: &'s mut Visitor<'v>,
}

impl Search<'_, '_, '_> {
    /// Makes the next choice in every way. `unread` holds the reads that still need a source.
    fn extend(&mut self, execution: &Execution, unread: Set) -> Result<(), Stop> {
        let graph = execution.graph;
        self.budget.spend(graph.size())?;
        let values = execution.values();
        let misses_goal = |goal: &Condition| {
            goal.decide(&|variable| execution.settled(&values, variable)) == Some(false)
        };
        if !values.follow_the_paths() || self.goal.is_some_and(misses_goal) {
            return Ok(());
        }
        let Some(co) = self.check(execution, &values) else {
            return Ok(());
        };

        let (first_writes, first_reads) = match self.kind {
            Kind::Candidates(it) => (it.decisive_writes(graph), it.decisive_reads(execution)),
            _ => (0, 0),
        };
        let next_read = members(unread).min_by_key(|&read| {
            let location = graph.same_location.after(read).trailing_zeros();
            (first_reads >> read & 1 == 0, location)
        });
        let writes =
            graph.writes & next_read.map_or(Set::MAX, |read| graph.same_location.after(read));
        // A goal leaves most reads one source, and those then settle most of the order.
        let to_order =
            if matches!(self.kind, Kind::Allowed) && self.goal.is_some() && next_read.is_some() {
                0
            } else {
                writes | first_writes
            };
        if next_read.is_none() && matches!(self.kind, Kind::Reaching(_)) {
            (self.visit)(execution, &values, self.budget)
        } else if let Some(orders) = open_pair(&self.writes, &execution.co, to_order) {
            orders
                .into_iter()
                .try_for_each(|co| self.extend(&Execution { co, ..*execution }, unread))
        } else if let Some(read) = next_read {
            // Every model forbids reading from later in one's own thread, but it may be the
            // thing to explain.
            let later = if let Kind::Candidates(_) = self.kind {
                &graph.rmw
            } else {
                &graph.po
            };
            members(writes & !later.after(read)).try_for_each(|write| {
                let mut next = *execution;
                next.rf.insert(write, read);
                let needed = members(graph.dependency.before(write))
                    .filter(|&other| next.rf.before(other) == 0);
                self.extend(
                    &next,
                    needed.fold(unread & !(1 << read), |unread, other| unread | 1 << other),
                )
            })
        } else if let Some(orders) = open_pair(&self.fences, &execution.sc, graph.sc_fences) {
            orders
                .into_iter()
                .try_for_each(|sc| self.extend(&Execution { sc, ..*execution }, unread))
        } else if graph.barriers == 0 {
            (self.visit)(&Execution { co, ..*execution }, &values, self.budget)
        } else {
            self.open_barriers(execution, &values)
        }
    }

    fn open_barriers(&mut self, execution: &Execution, values: &Values) -> Result<(), Stop> {
        for barrier in meetings(execution.graph, values).into_iter().flatten() {
            self.budget.spend(execution.graph.size())?;
            let Some(met) = barrier.map(|barrier| Execution {
                barrier,
                ..*execution
            }) else {
                continue;
            };
            if let Some(co) = self.check(&met, values) {
                (self.visit)(&Execution { co, ..met }, values, self.budget)?;
            }
        }
        Ok(())
    }

    fn check(&self, execution: &Execution, values: &Values) -> Option<Relation> {
        match self.kind {
            Kind::Candidates(it) => {
                let is_sought = !it.is_stale(execution, values) && it.passes(self.model, execution);
                is_sought.then_some(execution.co)
            }
            _ => self.model.check(execution, &mut Quiet),
        }
    }
}

/// `order` extended both ways by the first pair `among` these events that it must yet decide.
fn open_pair(required: &Relation, order: &Relation, among: Set) -> Option<[Relation; 2]> {
    let partner = |a: usize| {
        members(required.after(a) & !order.after(a)).find(|&b| a < b && !order.contains(b, a))
    };
    let (a, b) = members(among).find_map(|a| Some((a, partner(a)?)))?;
    Some([(a, b), (b, a)].map(|(first, second)| {
        let mut extended = *order;
        extended.insert_transitively(first, second);
        extended
    }))
}
