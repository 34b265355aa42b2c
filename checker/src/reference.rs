//! Stateright's breadth-first search on the plain step function, with no tables, and symmetry by
//! trying every renaming. It is slow, and exists to agree with the native engine.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use indexmap::IndexMap;
use stateright::{Checker, Model, Property};

use crate::options::Options;
use crate::progress::{self, Graph};
use crate::search::{Ending, Searched, retrace};
use crate::symmetry::{Renaming, every_renaming};
use crate::system::{State, Step, Stop, System};
use crate::watch::{Halt, Watch};

const PROPERTY: &str = "nothing is wrong";

pub fn search(system: &Arc<System>, watch: Watch<'_>) -> Searched {
    let renamings = every_renaming(system)
        .filter(|_| watch.options.symmetry)
        .unwrap_or_default();
    let log = Log {
        fired: vec![false; system.fabric.protocol.handlers.len()],
        ..Log::default()
    };
    let mut options = watch.options.clone();
    options.max_memory = Some(watch.max_memory);
    let checker = Reference {
        system: Arc::clone(system),
        renamings,
        options,
        log: Mutex::new(log),
    }
    .checker()
    .spawn_bfs()
    .join();
    let model = checker.model();
    // Rebuilding a path calls the model again, which must not count.
    let transitions = model.log().transitions;
    let discovery = checker.discovery(PROPERTY);
    let mut log = std::mem::take(&mut *model.log());
    let moves_to = |path: &[State]| retrace(system, &path[1..], |state| model.canonical(state));
    let ending = if let Some(path) = discovery {
        Ending::Flawed(moves_to(
            &path.into_states().into_iter().flatten().collect::<Vec<_>>(),
        ))
    } else if let Some(halt) = log.halt {
        Ending::Halted(halt)
    } else {
        match progress::first_doomed(&mut (model, &log), 0..log.parents.len(), watch) {
            Ok(None) => Ending::Clean,
            Ok(Some(node)) => Ending::Doomed(moves_to(&log.path_to(node))),
            Err(halt) => Ending::Halted(halt),
        }
    };
    let (states, depth) = (checker.unique_state_count() as u64, checker.max_depth());
    Searched {
        states,
        transitions,
        depth,
        fired: std::mem::take(&mut log.fired),
        ending,
    }
}

struct Reference {
    system: Arc<System>,
    renamings: Vec<Renaming>,
    options: Options,
    log: Mutex<Log>,
}

/// What stateright does not keep track of.
#[derive(Default)]
struct Log {
    expanded: u64,
    transitions: u64,
    fired: Vec<bool>,
    halt: Option<Halt>,
    /// For the progress check: every state, with the one from which it was first reached.
    parents: IndexMap<State, usize>,
}

impl Log {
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

impl Reference {
    fn log(&self) -> MutexGuard<'_, Log> {
        self.log.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn canonical(&self, state: &State) -> State {
        let images = self
            .renamings
            .iter()
            .map(|renaming| renaming.state(&self.system, state));
        images.min().unwrap_or_else(|| state.clone())
    }

    fn steps(&self, state: &State) -> Vec<Step> {
        self.system.steps(state, self.system.bounded_times())
    }
}

impl Model for Reference {
    /// `None` follows a move that fails.
    type State = Option<State>;
    /// Finding out whether a move is possible already makes its successor.
    type Action = Option<State>;

    fn init_states(&self) -> Vec<Self::State> {
        vec![Some(self.system.initial())]
    }

    fn actions(&self, state: &Self::State, actions: &mut Vec<Self::Action>) {
        let Some(state) = state else { return };
        let mut log = self.log();
        for step in self.steps(state) {
            step.reaction
                .fired
                .iter()
                .for_each(|&handler| log.fired[handler] = true);
            actions.extend(
                step.state()
                    .map(|next| Some(self.canonical(next)))
                    .or(step.failure().map(|_| None)),
            );
        }
        log.transitions += actions.len() as u64;
        log.expanded += 1;
        if !self.options.only_safety {
            let parent = log.parents.entry(state.clone());
            let index = parent.index();
            parent.or_insert(0);
            for next in actions.iter().flatten() {
                log.parents.entry(next.clone()).or_insert(index);
            }
        }
        // Stateright's queue holds whole states, and may be as long as the part that is done.
        let bytes = (log.expanded + log.parents.len() as u64) * 100 * state.len() as u64;
        let watch = Watch::new(&self.options, "searching", self.system.fabric.shape);
        log.halt = log.halt.take().or(watch.poll(log.expanded, bytes).err());
    }

    fn next_state(&self, _: &Self::State, successor: Self::Action) -> Option<Self::State> {
        Some(successor)
    }

    fn within_boundary(&self, _: &Self::State) -> bool {
        self.log().halt.is_none()
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![Property::always(
            PROPERTY,
            |model: &Self, state: &Self::State| {
                state.as_ref().is_some_and(|state| {
                    model
                        .system
                        .state_failure(state, &model.steps(state))
                        .is_none()
                })
            },
        )]
    }
}

impl Graph for (&Reference, &Log) {
    fn settles(&mut self, node: usize, successors: &mut Vec<usize>) -> Result<bool, Halt> {
        let (model, log) = *self;
        let (state, _) = log
            .parents
            .get_index(node)
            .expect("nodes are indices of states");
        let steps = model.steps(state);
        let internal = steps
            .iter()
            .filter(|step| step.made.route.kind.is_internal());
        let leaves = |step: &Step| match step.next {
            Some(Err(Stop::Pruned)) => model.system.fabric.protocol.uses.early_values,
            Some(Err(_)) => true,
            _ => false,
        };
        if model.system.is_quiet(state, &steps) || internal.clone().any(leaves) {
            return Ok(true);
        }
        successors.extend(
            internal.filter_map(|step| log.parents.get_index_of(&model.canonical(step.state()?))),
        );
        Ok(false)
    }
}
