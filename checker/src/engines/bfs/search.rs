//! The search of one shape: the safety of each level in turn, and then the livelock check.

use super::checkpointer::Checkpointer;
use super::levels::{LevelSearch, in_thread_pool};
use super::{livelock, paths};
use crate::distributed::checkpoint::OpenCheckpoint;
use crate::distributed::communicator::Communicator;
use crate::engines::result::{SearchOutcome, SearchResult};
use crate::model::system::{Pruned, System};
use crate::settings::{Halt, ResourceLimits};

/// Searches together with the other processes. Only the first process has a `checkpoint`.
pub fn search(
    system: &System,
    resources: ResourceLimits<'_>,
    communicator: &Communicator,
    checkpoint: Option<&mut OpenCheckpoint>,
) -> SearchResult {
    let result = in_thread_pool(resources, || {
        let mut search = LevelSearch::new(system, resources, communicator)?;
        let mut checkpointer = Checkpointer::new(checkpoint);
        let outcome = run(&mut search, &mut checkpointer)
            .unwrap_or_else(|halt| stop(&search, &mut checkpointer, halt));
        communicator.add_states(search.local.states());
        Ok(SearchResult {
            states: search.states(),
            transitions: search.transitions,
            depth: search.depth,
            pruned: search.local.shared.tables.pruned,
            fired: search.local.shared.tables.fired,
            outcome,
        })
    });
    result.unwrap_or_else(|halt| {
        communicator.abort();
        SearchResult {
            states: 0,
            transitions: 0,
            depth: 0,
            fired: Vec::new(),
            pruned: Pruned::default(),
            outcome: SearchOutcome::Halted(halt),
        }
    })
}

fn run(search: &mut LevelSearch, checkpointer: &mut Checkpointer) -> Result<SearchOutcome, Halt> {
    checkpointer.restore(search)?;
    if search.sizes.is_empty() {
        search.start()?;
    }
    while !search.is_finished() {
        search.resources.check_budget(search.states())?;
        checkpointer.spill_old_level(search)?;
        if let Some((failure, hash)) = search.expand_level(true)? {
            // A run that resumed past this level would never see the failure.
            checkpointer.stop_saving();
            return paths::to_failure(search, failure, hash).map(SearchOutcome::Unsafe);
        }
        checkpointer.save_if_due(search)?;
    }
    search.local.log_memory();
    match search.resources.options.only_safety {
        true => Ok(SearchOutcome::Holds),
        false => livelock::check(search),
    }
}

/// All processes agree on an interruption or on the memory limit, so they can still save. Any other
/// halt is this process's alone, so the others must stop waiting for it.
fn stop(search: &LevelSearch, checkpointer: &mut Checkpointer, halt: Halt) -> SearchOutcome {
    let halt = match halt {
        Halt::Interrupted | Halt::Memory(_) => checkpointer.save(search).err().unwrap_or(halt),
        Halt::Refused | Halt::Failed(_) | Halt::Budget => halt,
    };
    if matches!(halt, Halt::Refused | Halt::Failed(_)) {
        search.communicator.abort();
    }
    SearchOutcome::Halted(halt)
}
