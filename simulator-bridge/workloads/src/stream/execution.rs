//! The part of the stream for warps that execute code, and whose accesses carry whole lines of
//! values. Unlike a tracked access, such a load does not hold up its warp.

use std::any::Any;
use std::collections::BTreeMap;

use cohesim_ptx::{Change, Work};

use super::warp::Warp;

/// The values that one request takes to its line, and brings back.
#[derive(Clone, Debug, Default)]
pub struct Exchange {
    /// If the warp needs the words that the request finds, the number for [`Warp::deliver_line`].
    pub ticket: Option<u32>,
    /// What a store or an atomic does to the line.
    pub change: Option<Change>,
    /// Whether the access shows that the warp is getting further, as a poll does not.
    pub is_progress: bool,
}

/// The threads behind a warp's instructions.
pub(crate) trait Threads: Any + Send + Sync {
    fn exchange(&self, request: usize) -> Exchange;

    fn deliver(&mut self, ticket: u32, request: usize, line: &[u32]);

    fn watch(&mut self, _is_watched: bool) {}

    fn may_get_further(&self) -> bool {
        true
    }

    fn source(&self) -> u32 {
        0
    }

    fn describe_wait(&self) -> Option<[String; 2]> {
        None
    }
}

/// What passes between the timing model and the code of a warp.
#[derive(Default)]
pub(crate) struct Execution {
    /// The warp's CU, counted over all GPUs, and the present cycle.
    pub cu: u32,
    pub cycle: u64,
    /// What the warp's latest [`crate::Instruction::Execute`] stands for.
    pub work: Work,
    /// Whether `threads` are those of the present warp, rather than storage left by an earlier one.
    pub is_active: bool,
    threads: Option<Box<dyn Threads>>,
}

impl Execution {
    /// Makes the warp one that executes, and gives its threads, which an earlier warp may have used.
    pub fn threads<T: Threads + Default>(&mut self) -> &mut T {
        if !self
            .threads
            .as_deref()
            .is_some_and(|it| (it as &dyn Any).is::<T>())
        {
            self.threads = Some(Box::<T>::default());
        }
        self.is_active = true;
        let threads = self
            .threads
            .as_deref_mut()
            .and_then(|it| (it as &mut dyn Any).downcast_mut());
        threads.expect("the threads have just been given this type")
    }
}

impl Warp {
    #[inline(always)]
    fn threads(&self) -> Option<&dyn Threads> {
        let execution = &self.state.execution;
        execution
            .is_active
            .then_some(execution.threads.as_deref())
            .flatten()
    }

    /// Whether the warp executes code. That is known from its first instruction on.
    #[inline(always)]
    pub fn executes(&self) -> bool {
        self.state.execution.is_active
    }

    /// Tells the warp its CU, counted over all GPUs, and the cycle in which it is about to advance.
    #[inline(always)]
    pub fn locate(&mut self, cu: u32, cycle: u64) {
        (self.state.execution.cu, self.state.execution.cycle) = (cu, cycle);
    }

    /// What the current [`crate::Instruction::Execute`] stands for.
    #[inline]
    pub fn work(&self) -> Work {
        self.state.execution.work
    }

    /// The values of request number `request` of the current access, if the warp executes code.
    #[inline(always)]
    pub fn exchange(&self, request: usize) -> Option<Exchange> {
        self.threads().map(|it| it.exchange(request))
    }

    /// Tells the warp the words that a request found in its line, before any change.
    pub fn deliver_line(&mut self, ticket: u32, request: usize, line: &[u32]) {
        if let Some(threads) = &mut self.state.execution.threads {
            threads.deliver(ticket, request, line);
        }
    }

    /// The source line of the current instruction, as a position from 1 in
    /// [`crate::Steps::sources`], or 0 if there is none.
    pub fn source(&self) -> u32 {
        self.threads().map_or(0, Threads::source)
    }

    /// Makes a warp that executes code remember its states from here on, or stop doing so.
    pub fn watch(&mut self, is_watched: bool) {
        if let Some(threads) = &mut self.state.execution.threads {
            threads.watch(is_watched);
        }
    }

    /// Whether a watched warp may get further by itself. It cannot if it has ended, waits at a
    /// barrier, or has come back to an earlier state.
    pub fn may_get_further(&self) -> bool {
        self.threads().is_some_and(Threads::may_get_further)
    }

    /// For a warp that executes code and has not ended: where it is, and which warp it is.
    pub fn describe_wait(&self) -> Option<[String; 2]> {
        self.threads()?.describe_wait()
    }
}

/// What global memory holds before the first kernel. It is zero wherever nothing is set.
#[derive(Debug, Default)]
pub struct Contents(BTreeMap<u64, Vec<u8>>);

impl Contents {
    /// Sets the bytes from `address` on, which is at the start of a line.
    pub(crate) fn set(&mut self, address: u64, mut bytes: Vec<u8>) {
        bytes.resize(bytes.len().next_multiple_of(4), 0);
        self.0.insert(address, bytes);
    }

    /// Reads the words of the line at `address`.
    #[inline]
    pub fn read(&self, address: u64, line: &mut [u32]) {
        line.fill(0);
        if let Some((start, bytes)) = self.0.range(..=address).next_back()
            && let Some(bytes) = bytes.get((address - start) as usize..)
        {
            line.iter_mut()
                .zip(bytes.as_chunks().0)
                .for_each(|(word, bytes)| *word = u32::from_le_bytes(*bytes));
        }
    }
}
