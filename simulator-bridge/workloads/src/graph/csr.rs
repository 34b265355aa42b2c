//! Graphs and sparse matrices in compressed sparse row (CSR) form.

use std::ops::Range;

/// Row `i` is `columns[offsets[i]..offsets[i + 1]]`.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Graph {
    pub offsets: Vec<u32>,
    pub columns: Vec<u32>,
}

impl Graph {
    /// The graph of these edges, in which each row is sorted and has no column twice.
    pub fn from_edges(vertices: usize, mut edges: Vec<[u32; 2]>) -> Self {
        edges.sort_unstable();
        edges.dedup();
        let mut offsets = vec![0; vertices + 1];
        for &[from, _] in &edges {
            offsets[from as usize + 1] += 1;
        }
        for vertex in 0..vertices {
            offsets[vertex + 1] += offsets[vertex];
        }
        let columns = edges.iter().map(|edge| edge[1]).collect();
        Self { offsets, columns }
    }

    /// The graph whose rows have `width` columns each.
    pub fn regular(width: u32, columns: Vec<u32>) -> Self {
        let offsets = (0..=columns.len() as u32).step_by(width as usize).collect();
        Self { offsets, columns }
    }

    pub fn vertices(&self) -> usize {
        self.offsets.len() - 1
    }

    #[inline]
    pub fn span(&self, row: usize) -> Range<usize> {
        self.offsets[row] as usize..self.offsets[row + 1] as usize
    }

    #[inline]
    pub fn row(&self, row: usize) -> &[u32] {
        &self.columns[self.span(row)]
    }

    pub fn edges(&self) -> impl Iterator<Item = [u32; 2]> {
        let row = move |from| self.row(from).iter().map(move |&to| [from as u32, to]);
        (0..self.vertices()).flat_map(row)
    }

    /// The same graph with each edge in both directions.
    pub fn symmetric(&self) -> Self {
        let edges = self.edges().flat_map(|[from, to]| [[from, to], [to, from]]);
        Self::from_edges(self.vertices(), edges.collect())
    }

    /// The same graph without loops, and with each edge leading to its higher-numbered vertex.
    pub fn oriented_by_id(&self) -> Self {
        let edges = self.edges().filter(|[from, to]| from != to);
        let edges = edges.map(|[from, to]| [from.min(to), from.max(to)]);
        Self::from_edges(self.vertices(), edges.collect())
    }
}
