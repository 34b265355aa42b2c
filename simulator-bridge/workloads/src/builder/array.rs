//! Buffers as arrays of 4-byte elements, and accesses to them.

use crate::stream::{Emitter, Step, Transfer};

/// Bytes in an element.
pub(crate) const WORD: u64 = 4;

/// A generated buffer, seen as 4-byte elements.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Array {
    pub address: u64,
    pub bytes: u64,
}

impl Array {
    #[inline]
    pub fn at(self, element: u64) -> u64 {
        self.address + WORD * element
    }

    pub fn part(self, first: u64, count: u64) -> Self {
        Self {
            address: self.at(first),
            bytes: WORD * count,
        }
    }

    pub fn transfer(self) -> Transfer {
        Transfer {
            address: self.address,
            bytes: self.bytes,
        }
    }

    pub fn copy_in(self) -> Step {
        Step::CopyIn(self.transfer())
    }

    pub fn copy_out(self) -> Step {
        Step::CopyOut(self.transfer())
    }
}

impl Emitter {
    /// Touches `count` consecutive elements.
    #[inline]
    pub fn elements(&mut self, array: Array, first: u64, count: u64) -> &mut Self {
        self.span(array.at(first), WORD * count)
    }

    /// Loads `count` consecutive elements.
    #[inline(always)]
    pub fn load_elements(&mut self, array: Array, first: u64, count: u64) -> &mut Self {
        self.elements(array, first, count).load()
    }

    /// Stores `count` consecutive elements.
    #[inline(always)]
    pub fn store_elements(&mut self, array: Array, first: u64, count: u64) -> &mut Self {
        self.elements(array, first, count).store()
    }

    /// Loads the elements at these indices, which may be in any order.
    pub fn gather(&mut self, array: Array, indices: impl Iterator<Item = u64>) -> &mut Self {
        indices.for_each(|index| _ = self.span_anywhere(array.at(index), WORD));
        self.load()
    }

    /// Stores the elements at these indices, which may be in any order.
    pub fn scatter(&mut self, array: Array, indices: impl Iterator<Item = u64>) -> &mut Self {
        indices.for_each(|index| _ = self.span_anywhere(array.at(index), WORD));
        self.store()
    }
}
