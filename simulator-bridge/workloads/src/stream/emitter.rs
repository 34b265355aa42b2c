//! The memory coalescer, and the buffer into which kernel code writes a warp's instructions.

use cohesim_protocols::{OpKind, Order, Scope};

use super::instruction::{Access, Barrier, Instruction, Request, Update};

/// What a memory instruction does, how strongly it is ordered, and for whom.
pub(crate) type Operation = (OpKind, Order, Scope);

/// The aligned bytes in which an atomic unit updates all words in one pass, each for one lane.
const ATOMIC_SECTOR: u64 = 32;

/// A short batch of one warp's instructions. An access is written as the bytes that it touches and
/// then its kind: `out.span(address, 256).load().wait()`.
#[derive(Default)]
pub(crate) struct Emitter {
    /// Each instruction, with the index in `requests` at which its requests end.
    pub instructions: Vec<(Instruction, u32)>,
    pub requests: Vec<Request>,
    /// The update of each request, up to the last tracked one.
    pub updates: Vec<Update>,
    /// The [conflicts](crate::Warp::conflicts) of each request, up to the last that has any.
    pub conflicts: Vec<u8>,
    /// The passes that the atomic being written needs, each as a sector and its words in that pass.
    passes: Vec<(u64, u64)>,
    /// Where the requests of the access being written begin.
    open: usize,
    line_bytes: u64,
}

impl Emitter {
    pub fn new(line_bytes: u32) -> Self {
        Self {
            line_bytes: line_bytes.into(),
            ..Self::default()
        }
    }

    pub fn set_line_bytes(&mut self, line_bytes: u32) {
        self.line_bytes = line_bytes.into();
    }

    pub fn clear(&mut self) {
        self.instructions.clear();
        self.requests.clear();
        self.updates.clear();
        self.conflicts.clear();
        self.passes.clear();
        self.open = 0;
    }

    /// Touches consecutive bytes. They must lie in no line below one that this access has already
    /// touched, since only its last request is looked at for merging.
    #[inline]
    pub fn span(&mut self, address: u64, bytes: u64) -> &mut Self {
        self.cover(address, bytes, u64::MAX, find_last)
    }

    /// Touches consecutive bytes, which may share a line with any earlier part of this access.
    #[inline]
    pub fn span_anywhere(&mut self, address: u64, bytes: u64) -> &mut Self {
        self.cover(address, bytes, u64::MAX, |open, line| {
            open.iter_mut().rfind(|old| old.address == line)
        })
    }

    /// Touches the bytes of one lane of an atomic, and counts its conflict with any earlier lane.
    pub fn atomic_lane(&mut self, address: u64, bytes: u64) -> &mut Self {
        self.span_anywhere(address, bytes);
        let (sector, offset) = (address / ATOMIC_SECTOR, address % ATOMIC_SECTOR);
        let words = word_mask(offset, (offset + bytes).min(ATOMIC_SECTOR) - 1);
        let is_touched = self.passes.iter().any(|pass| pass.0 == sector);
        match (self.passes.iter_mut()).find(|pass| pass.0 == sector && pass.1 & words == 0) {
            Some(pass) => pass.1 |= words,
            None => {
                self.passes.push((sector, words));
                let line = address & !(self.line_bytes - 1);
                let request = self.requests.iter().rposition(|it| it.address == line);
                if let Some(request) = request.filter(|_| is_touched) {
                    self.add_conflicts(request, 1);
                }
            }
        }
        self
    }

    pub fn add_conflicts(&mut self, request: usize, conflicts: u8) {
        if self.conflicts.len() <= request {
            self.conflicts.resize(request + 1, 0);
        }
        self.conflicts[request] += conflicts;
    }

    /// Touches `count` pieces of `bytes` each, `stride` apart, under the same rule as `span`.
    #[inline]
    pub fn strided(&mut self, address: u64, bytes: u64, stride: u64, count: u64) -> &mut Self {
        let offset = address & (self.line_bytes - 1);
        if count == 0 {
            return self;
        } else if stride <= bytes {
            return self.span(address, (count - 1) * stride + bytes);
        } else if stride & (self.line_bytes - 1) == 0 && offset + bytes <= self.line_bytes {
            // Every piece has a line of its own, and the same words in it.
            let words = word_mask(offset, offset + bytes - 1);
            self.span(address, bytes);
            let lines = (1..count).map(|piece| address - offset + piece * stride);
            self.requests
                .extend(lines.map(|address| Request { address, words }));
            return self;
        } else if stride.is_power_of_two()
            && stride < self.line_bytes
            && (address | bytes).is_multiple_of(4)
        {
            // Every line has the same pattern of words, cut off at the two ends of the access.
            let repeated = u64::MAX / word_mask(0, stride - 1) * word_mask(0, bytes - 1);
            let pattern = repeated.rotate_left((offset / 4) as u32);
            return self.cover(address, (count - 1) * stride + bytes, pattern, find_last);
        }
        for piece in 0..count {
            self.span(address + piece * stride, bytes);
        }
        self
    }

    /// Touches the words that the bits of `chosen` select among the 64 from `address`, which is at
    /// a line boundary. Nothing else may be part of this access.
    #[inline]
    pub fn words(&mut self, mut address: u64, mut chosen: u64) -> &mut Self {
        let line_words = (self.line_bytes / 4) as u32;
        while chosen != 0 {
            let words = chosen & (u64::MAX >> (64 - line_words));
            if words != 0 {
                self.requests.push(Request { address, words });
            }
            chosen = chosen.unbounded_shr(line_words);
            address += self.line_bytes;
        }
        self
    }

    /// Touches, in each line of a range of bytes, the words that `pattern` selects. `find` looks
    /// for an earlier request to the same line.
    #[inline]
    fn cover(
        &mut self,
        mut address: u64,
        bytes: u64,
        pattern: u64,
        find: impl Fn(&mut [Request], u64) -> Option<&mut Request>,
    ) -> &mut Self {
        let end = address + bytes;
        while address < end {
            let line = address & !(self.line_bytes - 1);
            let stop = end.min(line + self.line_bytes);
            let words = pattern & word_mask(address - line, stop - 1 - line);
            match find(&mut self.requests[self.open..], line) {
                Some(request) => request.words |= words,
                None => self.requests.push(Request {
                    address: line,
                    words,
                }),
            }
            address = stop;
        }
        self
    }

    #[inline]
    pub fn load(&mut self) -> &mut Self {
        self.access(OpKind::Load, Order::Weak, Scope::Sys)
    }

    #[inline]
    pub fn store(&mut self) -> &mut Self {
        self.access(OpKind::Store, Order::Weak, Scope::Sys)
    }

    /// Ends the access being written. An access that touches nothing is left out.
    #[inline]
    pub fn access(&mut self, kind: OpKind, order: Order, scope: Scope) -> &mut Self {
        if self.open == self.requests.len() {
            return self;
        }
        self.push(Instruction::Memory(Access {
            kind,
            order,
            scope,
            tracked: false,
            is_reduction: false,
        }))
    }

    /// Makes the atomic that has just been written one that returns nothing.
    pub fn without_result(&mut self) -> &mut Self {
        if let Some((Instruction::Memory(access), _)) = self.instructions.last_mut() {
            access.is_reduction = access.kind == OpKind::Atomic;
        }
        self
    }

    /// Accesses one word of a tracked buffer. The next call of the kernel code has the result.
    pub fn tracked(&mut self, operation: Operation, address: u64, update: Update) -> &mut Self {
        self.tracked_words(operation, &[(address, update)])
    }

    /// Like [`Emitter::tracked`], for several words that are each in a line of their own.
    pub fn tracked_words(
        &mut self,
        (kind, order, scope): Operation,
        words: &[(u64, Update)],
    ) -> &mut Self {
        self.updates.resize(self.requests.len(), Update::Keep);
        for &(address, update) in words {
            self.updates.push(update);
            self.span(address, 4);
        }
        self.push(Instruction::Memory(Access {
            kind,
            order,
            scope,
            tracked: true,
            is_reduction: false,
        }))
    }

    #[inline]
    pub fn compute(&mut self, count: u32) -> &mut Self {
        if count == 0 {
            self
        } else {
            self.push(Instruction::Compute(count))
        }
    }

    /// Waits for every load and atomic so far.
    #[inline]
    pub fn wait(&mut self) -> &mut Self {
        self.push(Instruction::Wait { pending: 0 })
    }

    pub fn barrier(&mut self) -> &mut Self {
        self.push(Instruction::Barrier(Barrier::BLOCK))
    }

    #[inline]
    pub fn push(&mut self, instruction: Instruction) -> &mut Self {
        self.open = self.requests.len();
        self.passes.clear();
        self.instructions.push((instruction, self.open as u32));
        self
    }
}

#[inline]
fn find_last(open: &mut [Request], line: u64) -> Option<&mut Request> {
    open.last_mut().filter(|last| last.address == line)
}

/// The mask of the words that hold a line's bytes from `first` to `last`.
#[inline]
fn word_mask(first: u64, last: u64) -> u64 {
    (u64::MAX << (first / 4)) & (u64::MAX >> (63 - last / 4))
}
