//! A memo table from a pair of ids to a small value: a dense array while small, and then a hash map.

use foldhash::HashMap;

/// The most cells of the flat form. Past it, few cells are in use and hashing is cheaper.
const MOST_CELLS: usize = 1 << 20;

/// A type with a value that is never stored, and so can mark a free cell.
pub trait Cell: Copy + Eq {
    const FREE: Self;
}

impl Cell for u32 {
    const FREE: Self = Self::MAX;
}

impl Cell for u64 {
    const FREE: Self = Self::MAX;
}

pub struct Memo<T> {
    /// Row after row, or nothing once that would be too many.
    cells: Vec<T>,
    columns: u32,
    /// All the entries, once the dense form has been given up.
    entries: HashMap<(u32, u32), T>,
}

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self {
            cells: Vec::new(),
            columns: 0,
            entries: HashMap::default(),
        }
    }
}

impl<T: Cell> Memo<T> {
    #[inline(always)]
    pub fn get(&self, row: u32, column: u32) -> Option<T> {
        match self.cells.get(self.index(row, column)) {
            Some(&value) if value != T::FREE && column < self.columns => Some(value),
            _ => self.get_sparse(row, column),
        }
    }

    #[inline(always)]
    fn index(&self, row: u32, column: u32) -> usize {
        row as usize * self.columns as usize + column as usize
    }

    #[cold]
    #[inline(never)]
    fn get_sparse(&self, row: u32, column: u32) -> Option<T> {
        self.entries.get(&(row, column)).copied()
    }

    pub fn insert(&mut self, row: u32, column: u32, value: T) {
        if self.entries.is_empty()
            && (column >= self.columns || self.index(row, column) >= self.cells.len())
        {
            self.grow(row, column);
        }
        let index = self.index(row, column);
        match self.cells.get_mut(index) {
            Some(cell) => *cell = value,
            None => self.entries.extend([((row, column), value)]),
        }
    }

    fn grow(&mut self, row: u32, column: u32) {
        let (old, old_columns) = (
            std::mem::take(&mut self.cells),
            self.columns.max(1) as usize,
        );
        let rows = (old.len() / old_columns).max((row as usize + 1).next_power_of_two());
        self.columns = self.columns.max((column + 1).next_power_of_two());
        let old_rows = old.chunks_exact(old_columns);
        if rows * self.columns as usize <= MOST_CELLS {
            self.cells = vec![T::FREE; rows * self.columns as usize];
            for (new, old) in self
                .cells
                .chunks_exact_mut(self.columns as usize)
                .zip(old_rows)
            {
                new[..old_columns].copy_from_slice(old);
            }
        } else {
            for (row, old) in (0..).zip(old_rows) {
                self.entries.extend(
                    (0..)
                        .zip(old)
                        .filter(|&(_, &value)| value != T::FREE)
                        .map(|(column, &value)| ((row, column), value)),
                );
            }
        }
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.cells[..]) + (11 + size_of::<T>()) * self.entries.capacity()
    }
}
