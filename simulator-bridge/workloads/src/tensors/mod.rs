//! A memory manager for tensors with one growing dimension, over shared, GPU, peer and host memory.
//!
//! A row is a list of equal chunks, each of which may be at any level. Run a sample of the input
//! through one [`Manager`], and give its [`Profile`] to another, which reserves the fastest memory
//! for the hottest chunks. A row that outgrows them spills into what was kept back.
//!
//! ```
//! use cohesim_workloads::tensors::{Level, Machine, Manager, Scope};
//!
//! let mut machine = Machine::new(1, 1, 1);
//! machine.bytes = [128, 4096, 0, 0];
//! let mut manager = Manager::new(machine);
//! let sets = manager.tensor(&[2], Scope::Warp);
//! let row = manager.row(sets, 0, &[1]);
//! for value in 0..40 {
//!     manager.push(row, value)?;
//! }
//! assert_eq!((manager.len(row), manager.get(row, 39)), (40, 39));
//! assert_eq!([0, 39].map(|at| manager.place(row, at).level), [Level::Shared, Level::Gpu]);
//! # Ok::<(), cohesim_workloads::Error>(())
//! ```

mod arena;
mod placement;

pub use arena::{Level, Machine, Place};
pub use placement::Profile;

use crate::Error;
use arena::{Arenas, Chunk, Home};

/// Who has a copy of a tensor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Each warp.
    Warp,
    /// Each block.
    Block,
    /// There is one in all, whose rows are dealt to the GPUs. It cannot use shared memory.
    System,
}

/// Names a tensor of one [`Manager`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tensor(usize);

/// Names a row of one [`Manager`]: a growing list of words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Row(pub(crate) usize);

struct Declaration {
    dimensions: Vec<usize>,
    scope: Scope,
    first_row: usize,
    copies: usize,
}

impl Declaration {
    fn rows_per_copy(&self) -> usize {
        self.dimensions.iter().product()
    }
}

struct Contents {
    home: Home,
    len: usize,
    /// By position in the row.
    slots: Vec<Slot>,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    chunk: Option<Chunk>,
    /// Accesses since the manager last [forgot](Manager::forget_heat).
    heat: u64,
}

impl Contents {
    fn slot(&mut self, position: usize) -> &mut Slot {
        if self.slots.len() <= position {
            self.slots.resize(position + 1, Slot::default());
        }
        &mut self.slots[position]
    }
}

/// Holds the values of its tensors where it has placed them, and counts the accesses to each chunk.
pub struct Manager {
    machine: Machine,
    arenas: Arenas,
    tensors: Vec<Declaration>,
    rows: Vec<Contents>,
}

impl Manager {
    /// With no tensors.
    pub fn new(machine: Machine) -> Self {
        Self {
            arenas: Arenas::new(&machine),
            machine,
            tensors: Vec::new(),
            rows: Vec::new(),
        }
    }

    /// Declares a tensor with these fixed dimensions, and after them one that grows.
    pub fn tensor(&mut self, dimensions: &[usize], scope: Scope) -> Tensor {
        let Machine {
            gpus,
            blocks,
            warps,
            ..
        } = self.machine;
        let declaration = Declaration {
            dimensions: dimensions.to_vec(),
            scope,
            first_row: self.rows.len(),
            copies: match scope {
                Scope::Warp => gpus * blocks * warps,
                Scope::Block => gpus * blocks,
                Scope::System => 1,
            },
        };
        for copy in 0..declaration.copies {
            let block = match scope {
                Scope::Warp => Some(copy / warps),
                Scope::Block => Some(copy),
                Scope::System => None,
            };
            self.rows
                .extend((0..declaration.rows_per_copy()).map(|row| Contents {
                    home: Home {
                        block,
                        gpu: block.map_or(row % gpus, |block| block / blocks),
                    },
                    len: 0,
                    slots: Vec::new(),
                }));
        }
        self.tensors.push(declaration);
        Tensor(self.tensors.len() - 1)
    }

    /// The row that `warp`, counted over all blocks, sees at these fixed indices.
    ///
    /// # Panics
    /// If the warp or an index is out of range.
    pub fn row(&self, tensor: Tensor, warp: usize, indices: &[usize]) -> Row {
        let tensor = &self.tensors[tensor.0];
        let copy = match tensor.scope {
            Scope::Warp => warp,
            Scope::Block => warp / self.machine.warps,
            Scope::System => 0,
        };
        assert!(copy < tensor.copies && indices.len() == tensor.dimensions.len());
        let axes = indices.iter().zip(&tensor.dimensions);
        Row(tensor.first_row
            + axes.fold(copy, |row, (index, length)| {
                assert!(index < length, "index {index} in a dimension of {length}");
                row * length + index
            }))
    }

    /// How many words a row holds.
    pub fn len(&self, row: Row) -> usize {
        self.rows[row.0].len
    }

    /// Adds a word to a row. Past its reserved chunks, it takes one from the fastest level that has
    /// room, and gives true. If none has, it fails and the row is as it was.
    pub fn push(&mut self, row: Row, value: u32) -> Result<bool, Error> {
        let contents = &mut self.rows[row.0];
        let (index, home) = (contents.len, contents.home);
        let chunk = &mut contents.slot(index / self.machine.chunk_words).chunk;
        let spills = chunk.is_none();
        if spills {
            let taken = self.arenas.take(home, 0).ok_or(Error::Exhausted)?;
            *chunk = Some(Chunk {
                spilled: true,
                ..taken
            });
        }
        contents.len += 1;
        self.set(row, index, value);
        Ok(spills)
    }

    /// Reads a word.
    ///
    /// # Panics
    /// This, [`Manager::set`] and [`Manager::place`] panic if `index` is past the row's end.
    pub fn get(&mut self, row: Row, index: usize) -> u32 {
        *self.access(row, index)
    }

    /// Replaces a word.
    pub fn set(&mut self, row: Row, index: usize, value: u32) {
        *self.access(row, index) = value;
    }

    /// Empties a row. It keeps its reserved chunks; the others return to their pools, and are listed.
    pub fn clear(&mut self, row: Row) -> Vec<Place> {
        let contents = &mut self.rows[row.0];
        contents.len = 0;
        let spilled = contents.slots.iter_mut();
        let spilled = spilled.filter_map(|slot| slot.chunk.take_if(|chunk| chunk.spilled));
        spilled.map(|chunk| self.arenas.give_back(chunk)).collect()
    }

    /// Where a word is. This is not an access.
    pub fn place(&self, row: Row, index: usize) -> Place {
        let (contents, words) = (&self.rows[row.0], self.machine.chunk_words);
        let slot = contents
            .slots
            .get(index / words)
            .filter(|_| index < contents.len);
        let chunk = slot
            .and_then(|slot| slot.chunk)
            .expect("an index within the row");
        self.arenas.place(chunk, index % words)
    }

    /// The most bytes that have been in use at a level, summed over its arenas.
    pub fn peak_bytes(&self, level: Level) -> u64 {
        (0..self.machine.arenas(level))
            .map(|arena| self.extent(level, arena))
            .sum()
    }

    /// The bytes from an arena's start to the end of the last chunk that has ever been used.
    pub(crate) fn extent(&self, level: Level, arena: usize) -> u64 {
        4 * (self.arenas.peak(level, arena) * self.machine.chunk_words) as u64
    }

    pub(crate) fn chunk_words(&self) -> usize {
        self.machine.chunk_words
    }

    fn access(&mut self, row: Row, index: usize) -> &mut u32 {
        let place = self.place(row, index);
        self.rows[row.0].slots[index / self.machine.chunk_words].heat += 1;
        self.arenas.word(place)
    }
}
