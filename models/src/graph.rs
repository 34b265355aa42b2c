//! Execution graphs: the events of one path for each thread, and the choices made over them.

use cohesim_protocols::{Order, Scope};

use crate::path::{Action, Event, Formula, Path, Term};
use crate::relation::{Relation, Set, members};
use crate::{Incomplete, Location, MAX_EVENTS, Test, Value, Variable};

/// What the program alone fixes. Initial writes come first, then each thread's events in order.
pub(crate) struct Graph<'a> {
    pub test: &'a Test,
    pub paths: &'a [&'a Path],
    /// Each event with its thread; initial writes have none.
    pub events: Vec<(Option<usize>, Event)>,
    /// By thread: its first event, and its first slot in [`Values`].
    pub starts: Vec<(usize, usize)>,

    pub initial: Set,
    pub reads: Set,
    pub writes: Set,
    pub fences: Set,
    pub barriers: Set,
    pub atomic: Set,
    pub strong: Set,
    pub acquire: Set,
    pub release: Set,
    pub sc_fences: Set,

    pub po: Relation,
    pub same_location: Relation,
    pub rmw: Relation,
    pub dependency: Relation,
    pub morally_strong: Relation,
}

/// A graph with the choices made so far. Every relation only grows as more are made.
#[derive(Clone, Copy)]
pub(crate) struct Execution<'a> {
    pub graph: &'a Graph<'a>,
    pub rf: Relation,
    pub co: Relation,
    /// The order of `fence.sc`.
    pub sc: Relation,
    /// From each arrival at a barrier to the others that wait for it.
    pub barrier: Relation,
}

impl<'a> Graph<'a> {
    pub fn new(test: &'a Test, paths: &'a [&'a Path]) -> Result<Self, Incomplete> {
        let mut accessed = vec![false; test.locations.len()];
        for (location, _) in paths
            .iter()
            .flat_map(|path| &path.events)
            .filter_map(Event::access)
        {
            accessed[location.0] = true;
        }
        let mut events = Vec::new();
        for (index, cell) in test
            .locations
            .iter()
            .enumerate()
            .filter(|&(index, _)| accessed[index])
        {
            let action = Action::Write(Location(index), Term::Known(cell.initial));
            events.push((
                None,
                Event {
                    action,
                    order: Order::Weak,
                    scope: Scope::Sys,
                    atomic: false,
                    depends: 0,
                    pc: 0,
                },
            ));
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
            (0..size).fold(0, |set, e| set | Set::from(wanted(&events[e].1)) << e)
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
        let depends = |e: usize| {
            events[e]
                .0
                .map_or(0, |thread| events[e].1.depends << starts[thread].0)
        };
        Ok(Self {
            initial: (0..initial).fold(0, |set, e| set | 1 << e),
            reads,
            writes,
            fences,
            barriers: set(&|event| matches!(event.action, Action::Barrier(_))),
            atomic,
            strong: set(&|event| event.order != Order::Weak),
            acquire: (reads | fences)
                & set(&|event| matches!(event.order, Order::Acquire | Order::AcqRel | Order::Sc)),
            release: (writes | fences)
                & set(&|event| matches!(event.order, Order::Release | Order::AcqRel | Order::Sc)),
            sc_fences: fences & set(&|event| event.order == Order::Sc),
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

    pub fn po_loc(&self) -> Relation {
        self.po & self.same_location
    }

    /// Takes a set of one thread's events from the path's numbering to the graph's.
    pub fn of_thread(&self, thread: usize, events: Set) -> Set {
        events.unbounded_shl(self.starts[thread].0 as u32)
    }
}

impl<'a> Execution<'a> {
    /// Only the initial writes are placed.
    pub fn new(graph: &'a Graph<'a>) -> Self {
        let none = Relation::empty(graph.size());
        let co = graph
            .same_location
            .between(graph.initial, graph.writes & !graph.initial);
        Self {
            graph,
            rf: none,
            co,
            sc: none,
            barrier: none,
        }
    }

    /// From a read to the writes after its source.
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
                            Formula::Read(read) => members(sources.after(first_event + read))
                                .next()
                                .and_then(|write| values.of_event(write)),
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
        let is_here = move |write: usize| {
            self.graph.events[write]
                .1
                .access()
                .is_some_and(|(at, _)| at == location)
        };
        members(self.graph.writes).filter(move |&write| self.co.after(write) == 0 && is_here(write))
    }

    /// The final value of a variable, if no later choice can change it.
    pub fn settled(&self, values: &Values, variable: Variable) -> Option<Value> {
        match variable {
            Variable::Register(thread, register) => {
                values.of_term(thread, self.graph.paths[thread].registers[register.0])
            }
            Variable::Memory(location) => {
                let mut last = self
                    .last_writes(location)
                    .map(|write| values.of_event(write));
                let first = last
                    .next()
                    .unwrap_or(Some(self.graph.test.locations[location.0].initial));
                first.filter(|_| last.all(|other| other == first))
            }
        }
    }
}

/// What is known of each path's formulas.
pub(crate) struct Values<'a> {
    graph: &'a Graph<'a>,
    slots: Vec<Option<Value>>,
}

impl Values<'_> {
    pub fn of_term(&self, thread: usize, term: Term) -> Option<Value> {
        match term {
            Term::Known(value) => Some(value),
            Term::Open(index) => self.slots[self.graph.starts[thread].1 + index],
        }
    }

    pub fn of_event(&self, event: usize) -> Option<Value> {
        let (thread, event) = self.graph.events[event];
        self.of_term(thread.unwrap_or(0), event.access()?.1)
    }

    /// Whether every thread may still take its path.
    pub fn follow_the_paths(&self) -> bool {
        self.graph.paths.iter().enumerate().all(|(thread, path)| {
            path.assumptions.iter().all(|&(term, truth)| {
                self.of_term(thread, term)
                    .is_none_or(|value| (value != 0) == truth)
            })
        })
    }
}
