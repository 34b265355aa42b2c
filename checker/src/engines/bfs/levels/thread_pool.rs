//! Fork-join parallelism on a thread pool whose threads spin before they sleep.
//!
//! A round takes milliseconds, and on a virtual machine so can waking a thread. So an idle thread
//! stays awake for a while.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use rayon::Yield;
use rayon::prelude::*;

use crate::settings::{Halt, ResourceLimits, thread_pool};

/// A shard's index must fit a byte.
const MOST_THREADS: usize = 256;
/// Fewer states or candidates than this are not worth another thread.
const WORTH_A_THREAD: usize = 64;
const SPIN_TIME: Duration = Duration::from_millis(5);
static CORES: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));

pub fn thread_count(resources: ResourceLimits<'_>) -> usize {
    resources.options.threads.clamp(1, MOST_THREADS)
}

/// Runs a search in a pool of its own, or if it has one thread, on the caller's.
pub fn in_thread_pool<T: Send>(
    resources: ResourceLimits<'_>,
    search: impl FnOnce() -> Result<T, Halt> + Send,
) -> Result<T, Halt> {
    match thread_count(resources) {
        1 => search(),
        threads => thread_pool(threads)?.install(search),
    }
}

/// Runs `work` on each item, in parallel if the `load`, in states, is worth it.
pub fn each<T: Send>(items: &mut [T], load: usize, work: &(dyn Fn((usize, &mut T)) + Sync)) {
    if items.len() == 1 || load < WORTH_A_THREAD {
        return items.iter_mut().enumerate().for_each(work);
    }
    let items = items.par_iter_mut().with_max_len(1).enumerate();
    if rayon::current_num_threads() > *CORES {
        // A spinning thread would keep a working one from its core.
        return items.for_each(work);
    }
    let unfinished = AtomicUsize::new(items.len());
    items.for_each(|item| {
        work(item);
        unfinished.fetch_sub(1, Relaxed);
        for () in spin() {
            // An item that no thread has begun may be waiting in this thread's queue.
            rayon::yield_local();
            if unfinished.load(Relaxed) == 0 {
                break;
            }
        }
    });
    let leader = rayon::current_thread_index();
    for _ in 1..rayon::current_num_threads() {
        rayon::spawn(move || {
            for () in spin() {
                if rayon::current_thread_index() == leader
                    || rayon::yield_now() == Some(Yield::Executed)
                {
                    break;
                }
            }
        });
    }
}

pub fn try_each<T: Send>(
    items: &mut [T],
    load: usize,
    work: &(dyn Fn(usize, &mut T) -> Result<(), Halt> + Sync),
) -> Result<(), Halt> {
    let mut items: Vec<_> = items.iter_mut().map(|item| (item, Ok(()))).collect();
    each(&mut items, load, &|(index, (item, result))| {
        *result = work(index, item)
    });
    items.into_iter().try_for_each(|(_, result)| result)
}

/// Repeats for [`SPIN_TIME`], and lets other threads run between repetitions.
fn spin() -> impl Iterator<Item = ()> {
    let started = Instant::now();
    let later = std::iter::repeat_with(std::thread::yield_now);
    std::iter::once(()).chain(later.take_while(move |()| started.elapsed() < SPIN_TIME))
}
