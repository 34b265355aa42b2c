//! A parallel map over long jobs, such as simulations and passes over traces.

use std::sync::OnceLock;

use rayon::prelude::*;

/// Gives the results of `job` in the order of `items`. No job starts after one has failed.
pub fn try_map<I: Sync, T: Send + Sync, E: Send + Sync>(
    items: &[I],
    job: impl Fn(&I) -> Result<T, E> + Sync,
) -> Result<Vec<T>, E> {
    let results: Vec<_> = items.iter().map(|_| OnceLock::new()).collect();
    run_until_failure(items.len(), &|index| {
        results[index].get_or_init(|| job(&items[index])).is_ok()
    });
    let finished = results.into_iter().filter_map(OnceLock::into_inner);
    finished.collect()
}

/// This function is not generic, so that rayon's machinery is compiled only once.
fn run_until_failure(count: usize, job: &(dyn Fn(usize) -> bool + Sync)) {
    (0..count).into_par_iter().with_max_len(1).all(job);
}
