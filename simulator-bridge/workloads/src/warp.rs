//! A running warp.

use std::{any::Any, ops::Range, sync::Arc};

use crate::{Error, Instruction, Request, Target, Update, emitter::Emitter, traces::ReplayState};

/// A kernel's code. Each call emits a warp's next few instructions, say one turn of a loop, so that
/// thousands of resident warps stay small.
pub(crate) type Program = dyn Fn(&mut Cursor, &mut Emitter) -> Flow + Send + Sync;

/// Whether a program has more to emit for this warp.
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

/// All that a program remembers of one warp between calls.
#[derive(Default)]
pub(crate) struct Cursor {
    pub block: u64,
    pub warp: u32,
    /// How many calls came before this one.
    pub turn: u64,
    /// The program's own variables, zero at first.
    pub locals: [u64; 4],
    /// What the last tracked load or atomic returned, by request.
    pub results: Vec<u32>,
    /// Whatever else the program keeps, nothing at first.
    pub state: Option<Box<dyn Any + Send + Sync>>,
    pub replay: ReplayState,
}

/// The instruction stream of one warp. Keep one for each hardware slot and give it to
/// [`crate::Kernel::start`] again and again: once warm it never allocates.
#[derive(Default)]
pub struct Warp {
    program: Option<Arc<Program>>,
    running: bool,
    cursor: Cursor,
    batch: Emitter,
    next: usize,
    requests: Range<usize>,
}

impl Warp {
    pub(crate) fn restart(
        &mut self,
        program: &Arc<Program>,
        target: &Target,
        block: u64,
        warp: u32,
    ) {
        if !self
            .program
            .as_ref()
            .is_some_and(|old| Arc::ptr_eq(old, program))
        {
            self.program = Some(Arc::clone(program));
        }
        self.running = true;
        self.cursor.block = block;
        self.cursor.warp = warp;
        self.cursor.turn = 0;
        self.cursor.locals = [0; 4];
        self.cursor.state = None;
        self.batch.set_line_bytes(target.line_bytes);
        self.clear_batch();
    }

    /// Its block, and its number in that.
    #[inline]
    pub fn place(&self) -> (u64, u32) {
        (self.cursor.block, self.cursor.warp)
    }

    /// The next instruction, or `None` once the warp has ended. Its accesses may still be in flight.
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

    /// The next instruction and its first request, if the program has already made them.
    #[inline]
    pub fn peek(&self) -> (Option<Instruction>, Option<Request>) {
        let instruction = self.batch.instructions.get(self.next).map(|it| it.0);
        (
            instruction,
            self.batch.requests.get(self.requests.end).copied(),
        )
    }

    /// The line requests of the instruction that [`Warp::advance`] last returned.
    #[inline]
    pub fn requests(&self) -> &[Request] {
        &self.batch.requests[self.requests.clone()]
    }

    /// Replaces the words of each of those requests, for a machine that loads whole sectors.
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

    /// Tells the warp the value that request number `request` of the current, tracked load or
    /// atomic found in its word, before any update.
    pub fn deliver(&mut self, request: usize, value: u32) {
        self.cursor.results.resize(self.requests.len(), 0);
        self.cursor.results[request] = value;
    }

    fn clear_batch(&mut self) {
        self.batch.clear();
        self.next = 0;
        self.requests = 0..0;
    }

    fn refill(&mut self) -> Result<bool, Error> {
        self.clear_batch();
        let Some(program) = &self.program else {
            return Ok(false);
        };
        while self.running && self.batch.instructions.is_empty() {
            let flow = program(&mut self.cursor, &mut self.batch);
            self.cursor.turn += 1;
            self.running = matches!(flow, Flow::More);
            if let Flow::Failed(error) = flow {
                self.batch.clear();
                return Err(*error);
            }
        }
        Ok(!self.batch.instructions.is_empty())
    }
}
