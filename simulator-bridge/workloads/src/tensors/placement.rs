//! Profile-guided placement: the most accessed chunks get the fastest memory.

use std::cmp::Reverse;

use super::arena::{Chunk, Level, Place};
use super::manager::{Manager, Owner, Row};
use crate::stream::Error;

/// The accesses to each chunk in a sample, by tensor, fixed indices and position, over all copies.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    accesses: Vec<Vec<Vec<u64>>>,
}

impl Profile {
    /// The total of the sample's accesses.
    pub fn accesses(&self) -> u64 {
        self.accesses.iter().flatten().flatten().sum()
    }
}

/// A row's number, and a position in it.
type Position = (usize, usize);

impl Manager {
    /// The accesses since [`Manager::reset_accesses`] was last called.
    pub fn profile(&self) -> Profile {
        let accesses = self.tensors.iter().map(|tensor| {
            let mut accesses = vec![Vec::new(); tensor.rows_per_copy()];
            let rows = &self.rows[tensor.first_row..][..tensor.copies * accesses.len()];
            for (number, row) in rows.iter().enumerate() {
                let sums: &mut Vec<u64> = &mut accesses[number % tensor.rows_per_copy()];
                sums.resize(sums.len().max(row.slots.len()), 0);
                sums.iter_mut()
                    .zip(&row.slots)
                    .for_each(|(sum, slot)| *sum += slot.accesses);
            }
            accesses
        });
        Profile {
            accesses: accesses.collect(),
        }
    }

    /// Sets every chunk's count of accesses to zero.
    pub fn reset_accesses(&mut self) {
        let slots = self.rows.iter_mut().flat_map(|row| &mut row.slots);
        slots.for_each(|slot| slot.accesses = 0);
    }

    /// Gives each chunk, hottest first, the fastest level that it may use and that has room beyond
    /// a pool of `pool` per cent. Since chunks are of equal size, this greedy choice minimises the
    /// total cost of the accesses.
    ///
    /// The profile is of the same tensors, on `sample` per cent of the input. Its accesses are
    /// shared out among a tensor's copies, and a chunk that a copy is not expected to touch is left
    /// to spill.
    pub fn preallocate(&mut self, profile: &Profile, sample: u64, pool: u64) {
        let mut wanted: Vec<(f64, Position)> = Vec::new();
        for (tensor, rows) in self.tensors.iter().zip(&profile.accesses) {
            let scale = 100.0 / (sample.max(1) * tensor.copies as u64) as f64;
            let least = match tensor.owner {
                Owner::System => 0.0,
                _ => 1.0,
            };
            let numbers =
                tensor.first_row..tensor.first_row + tensor.copies * tensor.rows_per_copy();
            for (number, access_counts) in numbers.zip(rows.iter().cycle()) {
                let access_counts = access_counts
                    .iter()
                    .map(|&accesses| accesses as f64 * scale)
                    .enumerate();
                let access_counts = access_counts.filter(|&(_, accesses)| accesses >= least);
                wanted.extend(
                    access_counts.map(|(position, accesses)| (accesses, (number, position))),
                );
            }
        }
        wanted.sort_by(|a, b| b.0.total_cmp(&a.0));
        for (_, position) in wanted {
            self.reserve_chunk(position, pool);
        }
    }

    /// Reserves room for `words` in a row, as a program without a profile must.
    pub fn reserve(&mut self, row: Row, words: usize) -> Result<(), Error> {
        for position in 0..words.div_ceil(self.hierarchy.chunk_words) {
            self.reserve_chunk((row.0, position), 0)
                .ok_or(Error::Exhausted)?;
        }
        Ok(())
    }

    fn reserve_chunk(&mut self, (number, position): Position, pool: u64) -> Option<Chunk> {
        let row = &mut self.rows[number];
        let home = row.home;
        let chunk = &mut row.slot(position).chunk;
        *chunk = chunk.or_else(|| self.arenas.take(home, pool));
        *chunk
    }

    /// Exchanges hot chunks in slow memory with cold ones in faster memory, wherever the same
    /// accesses again would save more than the two copies cost. Returns the places of each pair,
    /// and resets the counts of accesses. It is for use between kernels, so shared memory, which
    /// ends with a kernel, is left out.
    pub fn rebalance(&mut self) -> Vec<[Place; 2]> {
        let mut exchanged = Vec::new();
        for [fast, slow] in [
            [Level::Gpu, Level::Host],
            [Level::Gpu, Level::Peer],
            [Level::Peer, Level::Host],
        ] {
            let [near, far] = [fast, slow].map(|level| self.hierarchy.costs[level as usize]);
            let copies = 2 * self.hierarchy.chunk_words as u64 * (near + far);
            for (mut cold, mut hot) in self
                .reserved_at(fast)
                .into_iter()
                .zip(self.reserved_at(slow))
            {
                cold.sort_by_key(|chunk| chunk.0);
                hot.sort_by_key(|chunk| Reverse(chunk.0));
                for (cold, hot) in cold.into_iter().zip(hot) {
                    if hot.0.saturating_sub(cold.0) * far.saturating_sub(near) <= copies {
                        break;
                    }
                    for ((number, position), chunk) in [(cold.1, hot.2), (hot.1, cold.2)] {
                        self.rows[number].slots[position].chunk = Some(chunk);
                    }
                    self.arenas.exchange([cold.2, hot.2]);
                    exchanged.push([cold.2, hot.2].map(|chunk| self.arenas.place(chunk, 0)));
                }
            }
        }
        self.reset_accesses();
        exchanged
    }

    /// The reserved chunks at a level, each with its accesses, grouped by the GPU of their rows.
    fn reserved_at(&self, level: Level) -> Vec<Vec<(u64, Position, Chunk)>> {
        let mut chunks = vec![Vec::new(); self.hierarchy.gpus];
        for (number, row) in self.rows.iter().enumerate() {
            for (position, slot) in row.slots.iter().enumerate() {
                let chunk = slot
                    .chunk
                    .filter(|chunk| chunk.level == level && !chunk.spilled);
                chunks[row.home.gpu]
                    .extend(chunk.map(|it| (slot.accesses, (number, position), it)));
            }
        }
        chunks
    }
}
