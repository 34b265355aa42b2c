//! A memo from two ids to a number.

use foldhash::HashMap;

/// The most cells of the flat form. Past it, few cells are in use and hashing is cheaper.
const MOST_CELLS: usize = 1 << 20;
const EMPTY: u32 = u32::MAX;

#[derive(Default)]
pub struct Grid {
    /// Rows of `1 << shift` cells, or nothing once that would be too many.
    cells: Vec<u32>,
    shift: u32,
    rows: usize,
    entries: HashMap<(u32, u32), u32>,
}

impl Grid {
    #[inline(always)]
    pub fn get(&self, row: u32, column: u32) -> Option<u32> {
        let index = (row as usize) << self.shift | column as usize;
        match self.cells.get(index) {
            Some(&value) if value != EMPTY && u64::from(column) >> self.shift == 0 => Some(value),
            _ => self.get_sparse(row, column),
        }
    }

    #[inline(never)]
    fn get_sparse(&self, row: u32, column: u32) -> Option<u32> {
        self.entries.get(&(row, column)).copied()
    }

    pub fn insert(&mut self, row: u32, column: u32, value: u32) {
        self.entries.insert((row, column), value);
        let shift = self.shift.max(u32::BITS - column.leading_zeros());
        let rows = self.rows.max((row as usize + 1).next_power_of_two());
        if (shift, rows) != (self.shift, self.rows) {
            (self.shift, self.rows, self.cells) = (shift, rows, Vec::new());
            if rows << shift <= MOST_CELLS {
                self.cells.resize(rows << shift, EMPTY);
                for (&(row, column), &value) in &self.entries {
                    self.cells[(row as usize) << shift | column as usize] = value;
                }
            }
        } else if let Some(cell) = self
            .cells
            .get_mut((row as usize) << shift | column as usize)
        {
            *cell = value;
        }
    }

    pub fn bytes(&self) -> usize {
        4 * self.cells.len() + 15 * self.entries.capacity()
    }
}
