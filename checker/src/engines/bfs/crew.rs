//! Sharing one step of a round among threads.
//!
//! A round takes milliseconds, and on a virtual machine so can waking a thread. So one that has
//! nothing to do stays awake for a while.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use rayon::Yield;
use rayon::prelude::*;

use crate::settings::Halt;

/// Fewer states or candidates than this are not worth another thread.
const WORTH_A_THREAD: usize = 64;
const PATIENCE: Duration = Duration::from_millis(5);
static CORES: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));

/// Does a `load` of work, a thread to each item.
pub fn each<T: Send>(items: &mut [T], load: usize, work: &(dyn Fn((usize, &mut T)) + Sync)) {
    if items.len() == 1 || load < WORTH_A_THREAD {
        return items.iter_mut().enumerate().for_each(work);
    }
    let items = items.par_iter_mut().with_max_len(1).enumerate();
    if rayon::current_num_threads() > *CORES {
        // One that stayed awake would keep another from its core.
        return items.for_each(work);
    }
    let unfinished = AtomicUsize::new(items.len());
    items.for_each(|item| {
        work(item);
        unfinished.fetch_sub(1, Relaxed);
        for () in while_patient() {
            // An item that nobody has begun may be this thread's to do.
            rayon::yield_local();
            if unfinished.load(Relaxed) == 0 {
                break;
            }
        }
    });
    let leader = rayon::current_thread_index();
    for _ in 1..rayon::current_num_threads() {
        rayon::spawn(move || {
            for () in while_patient() {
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

/// Goes on for a while, and lets other threads run between its items.
fn while_patient() -> impl Iterator<Item = ()> {
    let started = Instant::now();
    let later = std::iter::repeat_with(std::thread::yield_now);
    std::iter::once(()).chain(later.take_while(move |()| started.elapsed() < PATIENCE))
}
