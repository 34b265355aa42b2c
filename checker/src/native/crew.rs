//! Sharing one step of a round among threads.
//!
//! A round takes milliseconds, and on a virtual machine so can waking a thread. So one that has
//! nothing to do stays awake for a while.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use rayon::Yield;
use rayon::prelude::*;

use crate::options::Halt;

/// Fewer states or candidates than this are not worth another thread.
const WORTH_A_THREAD: usize = 64;
const PATIENCE: Duration = Duration::from_millis(5);

/// Does a `load` of work, a thread to each item.
pub fn each<T: Send>(items: &mut [T], load: usize, work: &(dyn Fn((usize, &mut T)) + Sync)) {
    if items.len() == 1 || load < WORTH_A_THREAD {
        return items.iter_mut().enumerate().for_each(work);
    }
    let unfinished = AtomicUsize::new(items.len());
    items
        .par_iter_mut()
        .with_max_len(1)
        .enumerate()
        .for_each(|item| {
            work(item);
            unfinished.fetch_sub(1, Relaxed);
            stay_awake(|| {
                // An item that nobody has begun may be this thread's to do.
                rayon::yield_local();
                unfinished.load(Relaxed) == 0
            });
        });
    let leader = rayon::current_thread_index();
    for _ in 1..rayon::current_num_threads() {
        rayon::spawn(move || {
            stay_awake(|| {
                rayon::current_thread_index() == leader
                    || rayon::yield_now() == Some(Yield::Executed)
            })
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

fn stay_awake(is_over: impl Fn() -> bool) {
    let started = Instant::now();
    while !is_over() && started.elapsed() < PATIENCE {
        std::thread::yield_now();
    }
}
