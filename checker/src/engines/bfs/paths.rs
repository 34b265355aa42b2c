//! Trace reconstruction without parent pointers: a parent is found by expanding the level before.
//!
//! Only hashes pass between processes, and the plain machine then follows them.

use super::levels::LevelSearch;
use super::tables::expand::SafetyFailure;
use super::tables::parts::ValueId;
use crate::engines::result::retrace;
use crate::model::system::{Move, State};
use crate::settings::Halt;

/// A shortest path to a failure in the level that was expanded last.
pub fn to_failure(
    search: &mut LevelSearch,
    failure: SafetyFailure,
    hash: u64,
) -> Result<Option<Vec<Move>>, Halt> {
    search.resources = search.resources.doing("tracing");
    // The memory limit may have left candidates behind.
    search.local.clear_outboxes();
    // A broken invariant in the newest level is as near as a failing move, and says more.
    let conflict = match failure {
        SafetyFailure::State(_) => None,
        SafetyFailure::Move(_) => {
            search.least_in_level(search.depth, &|_| false, &|worker, shared, _, _| {
                let (_, conflict) = shared.groups.summarise(shared.tables.system, &worker.codes);
                Some(conflict || shared.breaks_invariant(&worker.codes))
            })?
        }
    };
    let (depth, hash) = conflict.map_or((search.depth - 1, hash), |hash| (search.depth, hash));
    to_state(search, depth, hash)
}

/// A shortest path to a stored state, as moves of the plain machine. `None` if that machine cannot
/// follow the hashes.
pub fn to_state(
    search: &mut LevelSearch,
    depth: usize,
    mut hash: u64,
) -> Result<Option<Vec<Move>>, Halt> {
    search.resources = search.resources.doing("tracing");
    let mut path = Vec::new();
    for depth in (0..depth).rev() {
        path.push(hash);
        let parent = search.least_in_level(depth, &|_| false, &|worker, shared, _, _| {
            worker.expand(shared, false)?;
            let mut hashes = worker.candidates.iter().step_by(shared.layout.stride());
            Some(hashes.any(|&successor| successor == hash))
        })?;
        let Some(parent) = parent else {
            return Ok(None);
        };
        hash = parent;
    }
    path.reverse();
    let shared = &mut search.local.shared;
    Ok(retrace(shared.tables.system, &path, |state: &State| {
        let values = state.iter().cloned().enumerate();
        let ids: Vec<ValueId> =
            (values.map(|(part, value)| shared.tables.intern(part, value))).collect();
        let mut codes = Vec::new();
        shared.groups.intern(&shared.tables, &ids, &mut codes);
        shared.make_canonical(&mut codes);
        shared.groups.hash(codes)
    }))
}
