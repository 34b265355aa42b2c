//! The limits on a running task, and why one stops.

use std::sync::atomic::Ordering;

use cohesim_models::Incomplete;
use cohesim_protocols::Shape;
use serde::{Deserialize, Serialize};

use super::options::{Options, Progress};
use crate::memory::MemoryLimit;

/// Why a search ended before it was done.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Halt {
    #[error("interrupted")]
    Interrupted,
    #[error("the memory limit of {} MiB was reached; check a smaller shape, or raise --max-memory if the system allows more", .0.div_ceil(1 << 20))]
    Memory(u64),
    #[error("the system refused more memory or threads; check a smaller shape")]
    Refused,
    /// A file or a link failed.
    #[error("{0}")]
    Failed(String),
    /// The search has more states than it was allowed, which its caller expects and handles.
    #[error("the budget of states was spent")]
    Budget,
}

impl From<Halt> for Incomplete {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::Interrupted => Self::Cancelled,
            Halt::Memory(_) | Halt::Refused | Halt::Failed(_) | Halt::Budget => {
                Self::Size("its search reached the memory limit")
            }
        }
    }
}

/// A running task's limits, and the name under which it reports progress.
#[derive(Clone, Copy)]
pub struct ResourceLimits<'a> {
    pub options: &'a Options,
    pub task: &'a str,
    pub shape: Shape,
    pub max_memory: u64,
    /// The states past which the task gives up. Unlike the other limits, it is the same everywhere.
    pub budget: Option<u64>,
}

impl<'a> ResourceLimits<'a> {
    pub fn new(options: &'a Options, task: &'a str, shape: Shape) -> Self {
        Self {
            options,
            task,
            shape,
            max_memory: options.max_memory.unwrap_or_else(|| most_of_free_memory(1)),
            budget: None,
        }
    }

    pub fn doing(self, task: &'a str) -> Self {
        Self { task, ..self }
    }

    pub fn within(self, budget: Option<u64>) -> Self {
        Self { budget, ..self }
    }

    pub fn check_budget(&self, states: u64) -> Result<(), Halt> {
        match self.budget.is_some_and(|most| states > most) {
            true => Err(Halt::Budget),
            false => Ok(()),
        }
    }

    /// Reports progress, and says whether the task may go on with `bytes` in use.
    pub fn poll(&self, states: u64, bytes: u64) -> Result<(), Halt> {
        if let Some(listener) = &self.options.listener {
            listener(Progress {
                task: self.task,
                shape: self.shape,
                states,
            });
        }
        if self.options.interrupted.load(Ordering::Relaxed) {
            Err(Halt::Interrupted)
        } else if bytes > self.max_memory {
            Err(Halt::Memory(self.max_memory))
        } else {
            Ok(())
        }
    }
}

impl Options {
    /// The options of one of several tasks that run at once, each with a thread and its share of the memory.
    pub(crate) fn for_one_thread(&self) -> Self {
        let memory = ResourceLimits::new(self, "", Shape::default()).max_memory;
        Self {
            threads: 1,
            max_memory: Some(memory / self.threads.max(1) as u64),
            stage_listener: None,
            ..self.clone()
        }
    }
}

pub fn thread_pool(threads: usize) -> Result<rayon::ThreadPool, Halt> {
    let builder = rayon::ThreadPoolBuilder::new().num_threads(threads);
    builder.build().map_err(|_| Halt::Refused)
}

/// Runs `work` in a pool of the options' threads, or in the global pool if the system refuses them.
pub fn on_threads<T: Send>(options: &Options, work: impl FnOnce() -> T + Send) -> T {
    match thread_pool(options.threads) {
        Ok(pool) => pool.install(work),
        Err(_) => work(),
    }
}

/// The default limit of a search, in each of this many processes that run side by side.
pub fn most_of_free_memory(processes: usize) -> u64 {
    let limits = MemoryLimit::all().into_iter();
    let each = limits.map(|limit| limit.shared_by(processes).for_a_search());
    each.min().unwrap_or(u64::MAX)
}
