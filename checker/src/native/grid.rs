//! A memo from two ids to a number.

use foldhash::HashMap;

/// The most cells of the flat form. Past it, few cells are in use and hashing is cheaper.
const MOST_CELLS: usize = 1 << 20;

/// A number whose largest value is never stored, and so can mark a free cell.
pub trait Cell: Copy + Eq {
    const FREE: Self;
}

impl Cell for u32 {
    const FREE: Self = Self::MAX;
}

impl Cell for u64 {
    const FREE: Self = Self::MAX;
}

#[derive(Default)]
pub struct Grid<T> {
    /// Row after row, or nothing once that would be too many.
    cells: Vec<T>,
    columns: u32,
    rows: usize,
    entries: HashMap<(u32, u32), T>,
}

impl<T: Cell> Grid<T> {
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
        self.entries.insert((row, column), value);
        let columns = self.columns.max((column + 1).next_power_of_two());
        let rows = self.rows.max((row as usize + 1).next_power_of_two());
        if (columns, rows) != (self.columns, self.rows) {
            (self.columns, self.rows, self.cells) = (columns, rows, Vec::new());
            if rows * columns as usize <= MOST_CELLS {
                let mut cells = vec![T::FREE; rows * columns as usize];
                self.entries
                    .iter()
                    .for_each(|(&(row, column), &value)| cells[self.index(row, column)] = value);
                self.cells = cells;
            }
        } else if !self.cells.is_empty() {
            let index = self.index(row, column);
            self.cells[index] = value;
        }
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.cells[..]) + (11 + size_of::<T>()) * self.entries.capacity()
    }
}
