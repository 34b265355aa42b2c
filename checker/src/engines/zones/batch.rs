//! Successors that wait to be stored together, so that the cache misses of their look-ups overlap.

use super::state::{OwnedState, Successor, SymbolicState};

#[derive(Default)]
pub struct Batch {
    /// The ids, the rows and the facts of all the successors, end to end.
    contents: OwnedState,
    /// Each one's hash, its clocks and its number of rows.
    heads: Vec<(u64, u64, usize)>,
}

impl Batch {
    pub fn is_full(&self) -> bool {
        self.heads.len() >= 48
    }

    #[inline]
    pub fn push(&mut self, next: &Successor<'_>) {
        let SymbolicState { ids, rows, facts } = next.state;
        self.contents.ids.extend_from_slice(ids);
        self.contents.rows.extend_from_slice(rows);
        self.contents.facts.extend_from_slice(facts);
        self.heads.push((next.hash, next.clocks, rows.len()));
    }

    pub fn hashes(&self) -> impl Iterator<Item = u64> {
        self.heads.iter().map(|it| it.0)
    }

    /// Hands over each successor in turn, without its permutation. Each has so many `parts` and `facts`.
    pub fn drain(&mut self, [parts, facts]: [usize; 2], mut take: impl FnMut(&Successor<'_>)) {
        let (all, mut first_row) = (&mut self.contents, 0);
        for (index, (hash, clocks, rows)) in self.heads.drain(..).enumerate() {
            let state = SymbolicState {
                ids: &all.ids[index * parts..][..parts],
                rows: &all.rows[first_row..][..rows],
                facts: &all.facts[index * facts..][..facts],
            };
            first_row += rows;
            take(&Successor {
                state,
                hash,
                permutation: 0,
                clocks,
                relation: &[],
            });
        }
        all.ids.clear();
        all.rows.clear();
        all.facts.clear();
    }
}
