//! Rows as lists of chunks, with a count of the accesses to each chunk.

use super::arena::{Arenas, Chunk, Hierarchy, Home, Level, Place};
use crate::stream::Error;

/// Who has a copy of a tensor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    /// Each warp has its own copy.
    Warp,
    /// Each block has its own copy.
    Block,
    /// There is one copy, whose rows are dealt to the GPUs in turn. It cannot use shared memory.
    System,
}

/// Names a tensor of one [`Manager`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tensor(usize);

/// Names a row of one [`Manager`]: a growing list of words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Row(pub(crate) usize);

pub(super) struct Declaration {
    dimensions: Vec<usize>,
    pub(super) owner: Owner,
    pub(super) first_row: usize,
    pub(super) copies: usize,
}

impl Declaration {
    pub fn rows_per_copy(&self) -> usize {
        self.dimensions.iter().product()
    }
}

pub(super) struct Contents {
    pub(super) home: Home,
    len: usize,
    /// The row's chunks, in order.
    pub(super) slots: Vec<Slot>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Slot {
    pub(super) chunk: Option<Chunk>,
    /// Accesses since [`Manager::reset_accesses`] was last called.
    pub(super) accesses: u64,
}

impl Contents {
    pub fn slot(&mut self, position: usize) -> &mut Slot {
        if self.slots.len() <= position {
            self.slots.resize(position + 1, Slot::default());
        }
        &mut self.slots[position]
    }
}

/// Holds the values of its tensors where it has placed them, and counts the accesses to each chunk.
pub struct Manager {
    pub(super) hierarchy: Hierarchy,
    pub(super) arenas: Arenas,
    pub(super) tensors: Vec<Declaration>,
    pub(super) rows: Vec<Contents>,
}

impl Manager {
    /// A manager with no tensors yet.
    pub fn new(hierarchy: Hierarchy) -> Self {
        Self {
            arenas: Arenas::new(&hierarchy),
            hierarchy,
            tensors: Vec::new(),
            rows: Vec::new(),
        }
    }

    /// Declares a tensor with these fixed dimensions, and after them one that grows.
    pub fn tensor(&mut self, dimensions: &[usize], owner: Owner) -> Tensor {
        let Hierarchy {
            gpus,
            blocks,
            warps,
            ..
        } = self.hierarchy;
        let declaration = Declaration {
            dimensions: dimensions.to_vec(),
            owner,
            first_row: self.rows.len(),
            copies: match owner {
                Owner::Warp => gpus * blocks * warps,
                Owner::Block => gpus * blocks,
                Owner::System => 1,
            },
        };
        for copy in 0..declaration.copies {
            let block = match owner {
                Owner::Warp => Some(copy / warps),
                Owner::Block => Some(copy),
                Owner::System => None,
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
        let copy = match tensor.owner {
            Owner::Warp => warp,
            Owner::Block => warp / self.hierarchy.warps,
            Owner::System => 0,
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

    /// Appends a word to a row. Past its reserved chunks, the row spills: it takes a chunk from the
    /// fastest level that has room, and the result is true. If no level has room, this fails and
    /// leaves the row as it was.
    pub fn push(&mut self, row: Row, value: u32) -> Result<bool, Error> {
        let contents = &mut self.rows[row.0];
        let (index, home) = (contents.len, contents.home);
        let chunk = &mut contents.slot(index / self.hierarchy.chunk_words).chunk;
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

    /// Empties a row, which keeps its reserved chunks. The others go back to their pools, and their
    /// places are returned.
    pub fn clear(&mut self, row: Row) -> Vec<Place> {
        let contents = &mut self.rows[row.0];
        contents.len = 0;
        let spilled = contents.slots.iter_mut();
        let spilled = spilled.filter_map(|slot| slot.chunk.take_if(|chunk| chunk.spilled));
        spilled.map(|chunk| self.arenas.give_back(chunk)).collect()
    }

    /// Where a word is stored. Asking does not count as an access.
    pub fn place(&self, row: Row, index: usize) -> Place {
        let (contents, words) = (&self.rows[row.0], self.hierarchy.chunk_words);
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
        (0..self.hierarchy.arenas(level))
            .map(|arena| self.extent(level, arena))
            .sum()
    }

    /// The bytes from an arena's start to the end of the last chunk that has ever been used.
    pub(crate) fn extent(&self, level: Level, arena: usize) -> u64 {
        4 * (self.arenas.peak(level, arena) * self.hierarchy.chunk_words) as u64
    }

    pub(crate) fn chunk_words(&self) -> usize {
        self.hierarchy.chunk_words
    }

    fn access(&mut self, row: Row, index: usize) -> &mut u32 {
        let place = self.place(row, index);
        self.rows[row.0].slots[index / self.hierarchy.chunk_words].accesses += 1;
        self.arenas.word(place)
    }
}
