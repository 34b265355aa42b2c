//! A running warp, as a coroutine that generates its instructions in small batches.

use std::{any::Any, ops::Range, sync::Arc};

use super::emitter::Emitter;
use super::error::Error;
use super::execution::Execution;
use super::instruction::{Instruction, Request, Update};
use super::target::Target;

/// A kernel's code. Each call emits a warp's next few instructions, such as one iteration of a
/// loop, so that thousands of resident warps need little memory.
pub(crate) type KernelCode = dyn Fn(&mut WarpState, &mut Emitter) -> Flow + Send + Sync;

/// Whether the kernel code has more to emit for this warp.
pub(crate) enum Flow {
    More,
    Done,
    Failed(Box<Error>),
}

impl Flow {
    pub(crate) fn more_if(more: bool) -> Self {
        if more { Self::More } else { Self::Done }
    }
}

impl From<Result<Flow, Error>> for Flow {
    fn from(result: Result<Flow, Error>) -> Self {
        result.unwrap_or_else(|error| Self::Failed(Box::new(error)))
    }
}

/// The state that kernel code keeps for one warp between calls.
#[derive(Default)]
pub(crate) struct WarpState {
    pub block: u64,
    pub warp: u32,
    /// How many calls came before this one.
    pub iteration: u64,
    /// The kernel code's own variables, which start at zero.
    pub locals: [u64; 4],
    /// What the last tracked load or atomic returned, by request.
    pub results: Vec<u32>,
    pub execution: Execution,
    /// Storage that outlives the warp, so that the next warp in the same slot need not allocate.
    storage: Option<Box<dyn Any + Send + Sync>>,
}

impl WarpState {
    /// State that is too large for `locals`. An earlier warp may have left it behind, so the kernel
    /// must reset it in its first iteration.
    pub fn storage<T: Any + Default + Send + Sync>(&mut self) -> &mut T {
        if !self.storage.as_ref().is_some_and(|old| old.is::<T>()) {
            self.storage = Some(Box::<T>::default());
        }
        let stored = self.storage.as_mut().and_then(|it| it.downcast_mut());
        stored.expect("the storage has just been given this type")
    }
}

/// The instruction stream of one warp. Keep one for each hardware slot and pass it to
/// [`crate::Kernel::start`] for every warp that runs there, so that its buffers are reused.
#[derive(Default)]
pub struct Warp {
    code: Option<Arc<KernelCode>>,
    running: bool,
    pub(super) state: WarpState,
    batch: Emitter,
    next: usize,
    requests: Range<usize>,
}

impl Warp {
    pub(crate) fn restart(
        &mut self,
        code: &Arc<KernelCode>,
        target: &Target,
        block: u64,
        warp: u32,
    ) {
        let is_loaded = |old| Arc::ptr_eq(old, code);
        if !self.code.as_ref().is_some_and(is_loaded) {
            self.code = Some(Arc::clone(code));
        }
        self.running = true;
        self.state.block = block;
        self.state.warp = warp;
        self.state.iteration = 0;
        self.state.locals = [0; 4];
        self.state.execution.is_active = false;

        self.batch.set_line_bytes(target.line_bytes);
        self.clear_batch();
    }

    /// The warp's block, and its index in that block.
    #[inline]
    pub fn id(&self) -> (u64, u32) {
        (self.state.block, self.state.warp)
    }

    /// The next instruction, or `None` once the warp has ended, perhaps with accesses in flight.
    #[inline]
    pub fn advance(&mut self) -> Result<Option<Instruction>, Error> {
        if self.next == self.batch.instructions.len() && !self.refill()? {
            return Ok(None);
        }
        let (instruction, end) = self.batch.instructions[self.next];
        self.next += 1;
        self.requests = self.requests.end..end as usize;
        Ok(Some(instruction))
    }

    /// The instructions that have been generated and not yet given, each with a number that only the
    /// warp uses, and their requests. A caller may prefetch them.
    #[doc(hidden)]
    #[inline]
    pub fn upcoming(&self) -> (&[(Instruction, u32)], &[Request]) {
        (
            self.batch.instructions.get(self.next..).unwrap_or(&[]),
            self.batch.requests.get(self.requests.end..).unwrap_or(&[]),
        )
    }

    /// The line requests of the instruction that [`Warp::advance`] last returned.
    #[inline]
    pub fn requests(&self) -> &[Request] {
        &self.batch.requests[self.requests.clone()]
    }

    /// Applies `cover` to the words of each current request, for caches that load whole sectors.
    pub fn widen(&mut self, cover: impl Fn(u64) -> u64) {
        for request in &mut self.batch.requests[self.requests.clone()] {
            request.words = cover(request.words);
        }
    }

    /// What request number `request` of the current, tracked instruction does to its word.
    pub fn update(&self, request: usize) -> Update {
        let update = self.batch.updates.get(self.requests.start + request);
        update.copied().unwrap_or(Update::Keep)
    }

    /// The passes that request number `request` of the current atomic needs beyond one for each
    /// 32-byte sector, because several of its lanes update one word.
    pub fn conflicts(&self, request: usize) -> u8 {
        let conflicts = self.batch.conflicts.get(self.requests.start + request);
        conflicts.copied().unwrap_or(0)
    }

    /// Tells the warp the value that request number `request` of the current, tracked load or
    /// atomic found in its word, before any update.
    pub fn deliver(&mut self, request: usize, value: u32) {
        self.state.results.resize(self.requests.len(), 0);
        self.state.results[request] = value;
    }

    fn clear_batch(&mut self) {
        self.batch.clear();
        self.next = 0;
        self.requests = 0..0;
    }

    fn refill(&mut self) -> Result<bool, Error> {
        self.clear_batch();
        let Some(code) = &self.code else {
            return Ok(false);
        };
        while self.running && self.batch.instructions.is_empty() {
            let flow = code(&mut self.state, &mut self.batch);
            self.state.iteration += 1;
            self.running = matches!(flow, Flow::More);
            if let Flow::Failed(error) = flow {
                self.batch.clear();
                return Err(*error);
            }
        }
        Ok(!self.batch.instructions.is_empty())
    }
}
