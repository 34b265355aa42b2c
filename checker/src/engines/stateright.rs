//! A reference engine: stateright's breadth-first search on the plain machine.
//!
//! It has no tables, and reduces symmetry by trying every permutation. It is slow, and exists so
//! that tests can hold the native engine to it.

use std::hash::BuildHasher;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use cohesim_graph::{NodeId, first_trapped};
use foldhash::quality::FixedState;
use indexmap::IndexMap;
use stateright::{Checker, Model, Property};

use crate::engines::result::{SearchOutcome, SearchResult, retrace};
use crate::model::fabric::Stop;
use crate::model::symmetry::{Permutation, every_permutation};
use crate::model::system::{Pruned, State, Step, System};
use crate::settings::{Halt, Options, ResourceLimits};

const PROPERTY: &str = "nothing is wrong";

pub fn search(system: &Arc<System>, resources: ResourceLimits<'_>) -> SearchResult {
    let permutations = every_permutation(system)
        .filter(|_| resources.options.symmetry)
        .unwrap_or_default();
    let books = Bookkeeping {
        fired: vec![false; system.fabric.protocol.branch_count()],
        ..Bookkeeping::default()
    };
    let mut options = resources.options.clone();
    options.max_memory = Some(resources.max_memory);
    let checker = ReferenceModel {
        system: Arc::clone(system),
        permutations,
        options,
        books: Mutex::new(books),
    }
    .checker()
    .spawn_bfs()
    .join();
    let model = checker.model();
    // Rebuilding a path calls the model again, which must not count.
    let transitions = model.books().transitions;
    let discovery = checker.discovery(PROPERTY);
    let mut books = std::mem::take(&mut *model.books());
    let moves_to = |path: &[State]| retrace(system, &path[1..], |state| model.canonical(state));
    let outcome = if let Some(path) = discovery {
        SearchOutcome::Unsafe(moves_to(
            &path.into_states().into_iter().flatten().collect::<Vec<_>>(),
        ))
    } else if let Some(halt) = books.halt {
        SearchOutcome::Halted(halt)
    } else {
        let expand = |node: NodeId, successors: &mut _| {
            resources.poll(node.into(), 0)?;
            Ok(model.is_quiescent_or_leaves(&books, node, successors))
        };
        match first_trapped(0..books.parents.len() as NodeId, expand) {
            Ok(None) => SearchOutcome::Holds,
            Ok(Some(node)) => SearchOutcome::Livelock(moves_to(&books.path_to(node as usize))),
            Err(halt) => SearchOutcome::Halted(halt),
        }
    };
    let (states, depth) = (checker.unique_state_count() as u64, checker.max_depth());
    SearchResult {
        states,
        transitions,
        depth,
        fired: std::mem::take(&mut books.fired),
        pruned: Pruned::default(),
        outcome,
    }
}

struct ReferenceModel {
    system: Arc<System>,
    permutations: Vec<Permutation>,
    options: Options,
    books: Mutex<Bookkeeping>,
}

/// What stateright does not keep track of.
#[derive(Default)]
struct Bookkeeping {
    expanded: u64,
    transitions: u64,
    fired: Vec<bool>,
    halt: Option<Halt>,
    /// For the livelock check: every state, with the one from which it was first reached.
    parents: IndexMap<State, usize>,
}

impl Bookkeeping {
    fn path_to(&self, node: usize) -> Vec<State> {
        let nodes =
            std::iter::successors(Some(node), |&node| (node != 0).then(|| self.parents[node]));
        let mut path: Vec<State> = nodes
            .filter_map(|node| Some(self.parents.get_index(node)?.0.clone()))
            .collect();
        path.reverse();
        path
    }
}

impl ReferenceModel {
    fn books(&self) -> MutexGuard<'_, Bookkeeping> {
        self.books.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn canonical(&self, state: &State) -> State {
        let permuted = self
            .permutations
            .iter()
            .map(|permutation| permutation.state(&self.system, state));
        let least = permuted.min_by_key(|it| FixedState::default().hash_one(it));
        least.unwrap_or_else(|| state.clone())
    }

    /// Whether a node is quiescent or leaves the search by a bound. If not, appends its successors.
    fn is_quiescent_or_leaves(
        &self,
        books: &Bookkeeping,
        node: NodeId,
        successors: &mut Vec<NodeId>,
    ) -> bool {
        let (system, times) = (&self.system, self.system.bounded_times());
        let (state, _) =
            (books.parents.get_index(node as usize)).expect("nodes are indices of states");
        let internal = system.steps_of(state, times, &|action| action.kind.is_internal());
        let leaves = |step: &Step| match step.next {
            Some(Err(Stop::Pruned)) => system.fabric.protocol.uses.early_values,
            Some(Err(Stop::Cut | Stop::Full | Stop::Failed(_))) => true,
            None | Some(Ok(_)) => false,
        };
        let node_of = |step: &Step| books.parents.get_index_of(&self.canonical(step.state()?));
        successors.extend(internal.iter().filter_map(node_of).map(|it| it as NodeId));
        system.is_quiescent(state, times) || internal.iter().any(leaves)
    }

    fn steps(&self, state: &State) -> Vec<Step> {
        self.system.steps(state, self.system.bounded_times())
    }
}

impl Model for ReferenceModel {
    /// `None` follows a move that fails.
    type State = Option<State>;
    /// Finding out whether a move is possible already makes its successor.
    type Action = Option<State>;

    fn init_states(&self) -> Vec<Self::State> {
        vec![Some(self.system.initial())]
    }

    fn actions(&self, state: &Self::State, actions: &mut Vec<Self::Action>) {
        let Some(state) = state else { return };
        let mut books = self.books();
        for step in self.steps(state) {
            step.response
                .branches()
                .for_each(|branch| books.fired[branch] = true);
            actions.extend(
                step.state()
                    .map(|next| Some(self.canonical(next)))
                    .or(step.failure().map(|_| None)),
            );
        }
        books.transitions += actions.len() as u64;
        books.expanded += 1;
        if !self.options.only_safety {
            let parent = books.parents.entry(state.clone());
            let index = parent.index();
            parent.or_insert(0);
            for next in actions.iter().flatten() {
                books.parents.entry(next.clone()).or_insert(index);
            }
        }
        // Stateright's queue holds whole states, and may be as long as the part that is done.
        let bytes = (books.expanded + books.parents.len() as u64) * 100 * state.len() as u64;
        let resources = ResourceLimits::new(&self.options, "searching", self.system.fabric.shape);
        books.halt = books
            .halt
            .take()
            .or(resources.poll(books.expanded, bytes).err());
    }

    fn next_state(&self, _: &Self::State, successor: Self::Action) -> Option<Self::State> {
        Some(successor)
    }

    fn within_boundary(&self, _: &Self::State) -> bool {
        self.books().halt.is_none()
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![Property::always(
            PROPERTY,
            |model: &Self, state: &Self::State| {
                state.as_ref().is_some_and(|state| {
                    model
                        .system
                        .state_failure(state, model.system.bounded_times())
                        .is_none()
                })
            },
        )]
    }
}
