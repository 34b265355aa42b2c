//! Execution graphs: the events of one path for each thread, and the choices made over them.

use cohesim_protocols::Order;
use itertools::Itertools;

use super::path::{Action, Event, Formula, Path, Term};
use super::relation::{EventSet, Relation, members};
use crate::test::limits::{Incomplete, MAX_EVENTS};
use crate::test::{Location, PtxScope, Test, Value, Variable};

/// The events of one path for each thread, and the sets and relations that the program alone fixes.
/// Initial writes come first, then each thread's events in order.
pub(crate) struct EventGraph<'a> {
    pub test: &'a Test,
    pub paths: &'a [&'a Path],
    /// Each event with its thread; initial writes have none.
    pub events: Vec<(Option<usize>, Event)>,
    /// By thread: its first event, and its first slot in [`Values`].
    pub starts: Vec<(usize, usize)>,

    pub initial: EventSet,
    pub reads: EventSet,
    pub writes: EventSet,
    pub fences: EventSet,
    pub barriers: EventSet,
    pub atomic: EventSet,
    /// The reads of reductions.
    pub blind: EventSet,
    pub strong: EventSet,
    pub acquire: EventSet,
    pub release: EventSet,
    pub sc_fences: EventSet,
    /// The events of the threads on cores.
    pub cores: EventSet,

    pub po: Relation,
    pub same_location: Relation,
    pub rmw: Relation,
    pub dependency: Relation,
    pub morally_strong: Relation,
}

/// A graph with the choices made so far. Every relation only grows as more are made.
#[derive(Clone, Copy)]
pub(crate) struct Execution<'a> {
    pub graph: &'a EventGraph<'a>,
    pub rf: Relation,
    pub co: Relation,
    /// The order of `fence.sc`.
    pub sc: Relation,
    /// The edges from each arrival at a barrier to the others that wait for it.
    pub barrier: Relation,
}

impl<'a> EventGraph<'a> {
    pub fn new(test: &'a Test, paths: &'a [&'a Path]) -> Result<Self, Incomplete> {
        let mut accessed = vec![false; test.locations.len()];
        let all = paths.iter().flat_map(|path| &path.events);
        for (location, _) in all.filter_map(Event::access) {
            accessed[location.0] = true;
        }
        let mut events = Vec::new();
        for index in accessed.iter().positions(|&is_accessed| is_accessed) {
            let value = Term::Concrete(test.locations[index].initial);
            let write = Action::Write(Location(index), value);
            events.push((None, Event::new(write, Order::Weak, PtxScope::Sys)));
        }
        let initial = events.len();
        let (mut starts, mut slots) = (Vec::new(), 0);
        for (thread, path) in paths.iter().enumerate() {
            starts.push((events.len(), slots));
            slots += path.formulas.len();
            events.extend(path.events.iter().map(|&event| (Some(thread), event)));
        }
        let size = events.len();
        if size > MAX_EVENTS {
            return Err(Incomplete::Events);
        }

        let set = |wanted: &dyn Fn(&Event) -> bool| {
            (0..size).fold(0, |set, e| set | EventSet::from(wanted(&events[e].1)) << e)
        };
        let reads = set(&|event| matches!(event.action, Action::Read(..)));
        let writes = set(&|event| matches!(event.action, Action::Write(..)));
        let fences = set(&|event| matches!(event.action, Action::Fence));
        let atomic = set(&|event| event.atomic);
        let location = |e: usize| events[e].1.access().map(|(location, _)| location);
        let morally_strong = |a: usize, b: usize| match (events[a], events[b]) {
            ((Some(here), first), (Some(there), second)) if a != b => {
                let covers = |event: Event, from, to| {
                    event.order != Order::Weak && test.covers(event.scope, from, to)
                };
                (here == there || covers(first, here, there) && covers(second, there, here))
                    && location(a).zip(location(b)).is_none_or(|(x, y)| x == y)
            }
            _ => false,
        };
        let depends = |e: usize| match events[e] {
            (Some(thread), event) => event.depends << starts[thread].0,
            (None, _) => 0,
        };
        Ok(Self {
            initial: (0..initial).fold(0, |set, e| set | 1 << e),
            reads,
            writes,
            fences,
            barriers: set(&|event| matches!(event.action, Action::Barrier(_))),
            atomic,
            blind: set(&|event| event.is_blind),
            strong: set(&|event| event.order != Order::Weak),
            acquire: (reads | fences) & set(&|event| event.order.acquires()),
            release: (writes | fences) & set(&|event| event.order.releases()),
            sc_fences: fences & set(&|event| event.order == Order::Sc),
            cores: (0..size)
                .filter(|&e| events[e].0.is_some_and(|it| test.threads[it].is_core))
                .fold(0, |set, e| set | 1 << e),
            po: Relation::from_pairs(size, |a, b| {
                a < b && a >= initial && events[a].0 == events[b].0
            }),
            same_location: Relation::from_pairs(size, |a, b| {
                location(a).is_some() && location(a) == location(b)
            }),
            rmw: Relation::from_rows(size, |e| (atomic & reads & 1 << e) << 1),
            dependency: Relation::from_rows(size, depends).inverse(),
            morally_strong: Relation::from_pairs(size, morally_strong),
            test,
            paths,
            events,
            starts,
        })
    }

    pub fn size(&self) -> usize {
        self.events.len()
    }

    pub fn location(&self, event: usize) -> Option<Location> {
        Some(self.events[event].1.access()?.0)
    }

    pub fn po_loc(&self) -> Relation {
        self.po & self.same_location
    }

    /// Takes a set of one thread's events from the path's numbering to the graph's.
    pub fn of_thread(&self, thread: usize, events: EventSet) -> EventSet {
        events.unbounded_shl(self.starts[thread].0 as u32)
    }
}

impl<'a> Execution<'a> {
    /// The execution with no choice made: `co` only puts the initial writes first.
    pub fn new(graph: &'a EventGraph<'a>) -> Self {
        let none = Relation::empty(graph.size());
        let co = graph
            .same_location
            .restricted(graph.initial, graph.writes & !graph.initial);
        Self {
            graph,
            rf: none,
            co,
            sc: none,
            barrier: none,
        }
    }

    /// The from-reads relation: from a read to the writes after its source.
    pub fn fr(&self) -> Relation {
        self.rf.inverse().then(&self.co)
    }

    /// The values that the reads chosen so far determine.
    pub fn values(&self) -> Values<'a> {
        let graph = self.graph;
        let mut values = Values {
            graph,
            slots: vec![None; graph.paths.iter().map(|path| path.formulas.len()).sum()],
        };
        let sources = self.rf.inverse();
        let mut progress = true;
        while std::mem::take(&mut progress) {
            for (thread, (path, &(first_event, first_slot))) in
                graph.paths.iter().zip(&graph.starts).enumerate()
            {
                for (slot, &(formula, _)) in (first_slot..).zip(&path.formulas) {
                    if values.slots[slot].is_none() {
                        values.slots[slot] = match formula {
                            Formula::Read(read, ty) => {
                                members(sources.successors(first_event + read))
                                    .next()
                                    .and_then(|write| Some(ty.cast(values.of_event(write)?)))
                            }
                            _ => formula.evaluate(|term| values.of_term(thread, term)),
                        };
                        progress |= values.slots[slot].is_some();
                    }
                }
            }
        }
        values
    }

    /// The writes to `location` that no other follows.
    pub fn last_writes(&self, location: Location) -> impl Iterator<Item = usize> {
        let is_here = move |write: usize| self.graph.location(write) == Some(location);
        members(self.graph.writes)
            .filter(move |&write| self.co.successors(write) == 0 && is_here(write))
    }

    /// The final value of a variable, if no later choice can change it.
    pub fn final_value(&self, values: &Values, variable: Variable) -> Option<Value> {
        let cell = self.graph.test.declaration(variable);
        let cast = |value: Option<Value>| Some(cell.ty.cast(value?));
        match variable {
            Variable::Register(thread, register) => {
                cast(values.of_term(thread, self.graph.paths[thread].registers[register.0]))
            }
            Variable::Memory(location) => {
                let mut last = self
                    .last_writes(location)
                    .map(|it| cast(values.of_event(it)));
                let first = last.next().unwrap_or(cast(Some(cell.initial)));
                first.filter(|_| last.all(|other| other == first))
            }
        }
    }
}

/// The values that are known of each path's formulas.
pub(crate) struct Values<'a> {
    graph: &'a EventGraph<'a>,
    slots: Vec<Option<Value>>,
}

impl Values<'_> {
    pub fn of_term(&self, thread: usize, term: Term) -> Option<Value> {
        match term {
            Term::Concrete(value) => Some(value),
            Term::Symbolic(index) => self.slots[self.graph.starts[thread].1 + index],
        }
    }

    pub fn of_event(&self, event: usize) -> Option<Value> {
        let (thread, event) = self.graph.events[event];
        self.of_term(thread.unwrap_or(0), event.access()?.1)
    }

    /// Whether every thread may still take its path.
    pub fn meet_path_conditions(&self) -> bool {
        self.graph.paths.iter().enumerate().all(|(thread, path)| {
            path.conditions.iter().all(|&(term, truth)| {
                self.of_term(thread, term)
                    .is_none_or(|value| (value != 0) == truth)
            })
        })
    }
}
