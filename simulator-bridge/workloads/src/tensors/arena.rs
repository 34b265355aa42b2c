//! The levels of the memory hierarchy, with an arena allocator of equal chunks for each.

/// A kind of memory, fastest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// A block's shared memory. There is an arena for each block.
    Shared,
    /// A GPU's own memory. There is an arena for each GPU.
    Gpu,
    /// Memory that another GPU lends. There is an arena for each borrower.
    Peer,
    /// Pinned host memory, in one arena.
    Host,
}

impl Level {
    /// Every level, fastest first.
    pub const ALL: [Self; 4] = [Self::Shared, Self::Gpu, Self::Peer, Self::Host];
}

/// The warps that use a [`Manager`](super::Manager), and the memory that it has.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Hierarchy {
    pub(super) gpus: usize,
    pub(super) blocks: usize,
    pub(super) warps: usize,
    /// The 4-byte words in a chunk, at least one.
    pub chunk_words: usize,
    /// By level, the capacity of each arena.
    pub bytes: [u64; 4],
    /// By level, the cost of an access, in rising order.
    pub costs: [u64; 4],
}

impl Hierarchy {
    /// A hierarchy of `gpus` GPUs with `blocks` blocks of `warps` warps each, with chunks of 128 B
    /// and no memory yet.
    pub fn new(gpus: usize, blocks: usize, warps: usize) -> Self {
        Self {
            gpus,
            blocks,
            warps,
            chunk_words: 32,
            bytes: [0; 4],
            // The costs are nanoseconds. The middle two are unloaded latencies on `rdma`, and the
            // others are assumed.
            costs: [30, 270, 590, 1000],
        }
    }

    pub(crate) fn arenas(&self, level: Level) -> usize {
        match level {
            Level::Shared => self.gpus * self.blocks,
            Level::Gpu | Level::Peer => self.gpus,
            Level::Host => 1,
        }
    }
}

/// Where a word is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Place {
    /// The word's level.
    pub level: Level,
    /// Which arena of that level.
    pub arena: usize,
    /// Words from the arena's start.
    pub word: usize,
    /// Whether its chunk came from a pool, and so must be found through a table.
    pub spilled: bool,
}

/// The block and the GPU whose arenas a row uses.
#[derive(Clone, Copy)]
pub(super) struct Home {
    pub block: Option<usize>,
    pub gpu: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Chunk {
    pub level: Level,
    pub arena: usize,
    pub number: usize,
    pub spilled: bool,
}

#[derive(Clone, Default)]
struct Arena {
    /// The most chunks that have been in use at once.
    peak: usize,
    returned: Vec<usize>,
    /// The arena's contents, up to the last word that has been used.
    words: Vec<u32>,
}

pub(super) struct Arenas {
    chunk_words: usize,
    /// By level, the capacity of each arena in chunks.
    capacity: [u64; 4],
    arenas: [Vec<Arena>; 4],
}

impl Arenas {
    pub fn new(hierarchy: &Hierarchy) -> Self {
        Self {
            chunk_words: hierarchy.chunk_words,
            capacity: hierarchy
                .bytes
                .map(|bytes| bytes / (4 * hierarchy.chunk_words as u64)),
            arenas: Level::ALL.map(|level| vec![Arena::default(); hierarchy.arenas(level)]),
        }
    }

    /// A chunk from the fastest of a home's arenas that would still have `kept` per cent free.
    pub fn take(&mut self, home: Home, kept: u64) -> Option<Chunk> {
        let arenas = [home.block, Some(home.gpu), Some(home.gpu), Some(0)];
        Level::ALL
            .into_iter()
            .zip(arenas)
            .find_map(|(level, index)| {
                let (capacity, index) = (self.capacity[level as usize], index?);
                let arena = &mut self.arenas[level as usize][index];
                let used = (arena.peak - arena.returned.len()) as u64;
                (used + capacity * kept / 100 < capacity).then(|| Chunk {
                    level,
                    arena: index,
                    number: arena.returned.pop().unwrap_or_else(|| {
                        arena.peak += 1;
                        arena.peak - 1
                    }),
                    spilled: false,
                })
            })
    }

    pub fn give_back(&mut self, chunk: Chunk) -> Place {
        self.arenas[chunk.level as usize][chunk.arena]
            .returned
            .push(chunk.number);
        self.place(chunk, 0)
    }

    pub fn place(&self, chunk: Chunk, offset: usize) -> Place {
        Place {
            level: chunk.level,
            arena: chunk.arena,
            word: chunk.number * self.chunk_words + offset,
            spilled: chunk.spilled,
        }
    }

    pub fn word(&mut self, place: Place) -> &mut u32 {
        let words = &mut self.arenas[place.level as usize][place.arena].words;
        if words.len() <= place.word {
            words.resize(place.word + 1, 0);
        }
        &mut words[place.word]
    }

    pub fn exchange(&mut self, chunks: [Chunk; 2]) {
        for offset in 0..self.chunk_words {
            let [first, second] = chunks.map(|chunk| self.place(chunk, offset));
            let value = *self.word(first);
            *self.word(first) = std::mem::replace(self.word(second), value);
        }
    }

    pub fn peak(&self, level: Level, arena: usize) -> usize {
        self.arenas[level as usize][arena].peak
    }
}
