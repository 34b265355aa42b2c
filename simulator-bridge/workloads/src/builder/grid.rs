//! Cutting a grid of work-items into blocks and warps.

use std::iter;

use crate::stream::{Emitter, Flow, Kernel, Target, WarpState, contiguous_share};

/// Work-items, numbered block after block.
#[derive(Clone, Copy)]
pub(crate) struct Grid {
    target: Target,
    items: u64,
    block_items: u64,
}

/// The consecutive work-items of one warp.
#[derive(Clone, Copy)]
pub(crate) struct WorkItems {
    pub first: u64,
    pub count: u64,
}

impl WorkItems {
    /// The items as pieces of rows that are `width` long: row, first column and length.
    #[inline]
    pub fn rows(self, width: u64) -> impl Iterator<Item = (u64, u64, u64)> {
        let (mut row, mut column, mut left) = (self.first / width, self.first % width, self.count);
        iter::from_fn(move || {
            let piece = (row, column, left.min(width - column));
            (row, column, left) = (row + 1, 0, left - piece.2);
            (piece.2 > 0).then_some(piece)
        })
    }

    /// The same lanes, numbered within a block of `block_items`.
    #[inline]
    pub fn local(self, block_items: u64) -> Self {
        Self {
            first: self.first % block_items,
            ..self
        }
    }
}

impl Grid {
    pub fn new(target: Target, items: u64, block_items: u64) -> Self {
        Self {
            target,
            items,
            block_items,
        }
    }

    fn blocks(&self) -> u64 {
        self.items.div_ceil(self.block_items)
    }

    /// The GPU whose launch holds `block`, and so whose copy of a replicated input it reads.
    pub fn gpu_of(&self, block: u64) -> usize {
        contiguous_share(block, self.blocks(), self.target.gpus) as usize
    }

    /// A kernel that runs `code` for each warp that has any work-items.
    pub fn kernel(
        self,
        name: &str,
        code: impl Fn(WorkItems, &mut WarpState, &mut Emitter) -> Flow + Send + Sync + 'static,
    ) -> Kernel {
        let warps = self.block_items.div_ceil(self.target.lanes.into()) as u32;
        let code = move |state: &mut WarpState, out: &mut Emitter| match self.items_of(state) {
            WorkItems { count: 0, .. } => Flow::Done,
            items => code(items, state, out),
        };
        Kernel::new(name, &self.target, self.blocks(), warps, code)
    }

    #[inline]
    fn items_of(&self, state: &WarpState) -> WorkItems {
        let (start, lanes) = (state.block * self.block_items, u64::from(self.target.lanes));
        let first = start + u64::from(state.warp) * lanes;
        let end = self.items.min(start + self.block_items);
        WorkItems {
            first,
            count: end.saturating_sub(first).min(lanes),
        }
    }
}
