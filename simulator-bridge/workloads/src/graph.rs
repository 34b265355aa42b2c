//! Graphs and sparse matrices, as compressed rows.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, PoisonError};

use crate::{Error, traces};

/// Row `i` is `columns[offsets[i]..offsets[i + 1]]`.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Graph {
    pub offsets: Vec<u32>,
    pub columns: Vec<u32>,
}

impl Graph {
    /// Each row is sorted, and has no column twice.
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

    /// Rows of `width` columns each.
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

    /// With each edge in both directions.
    pub fn symmetric(&self) -> Self {
        let edges = self.edges().flat_map(|[from, to]| [[from, to], [to, from]]);
        Self::from_edges(self.vertices(), edges.collect())
    }

    /// With each edge leading to its higher end, and no loops.
    pub fn upwards(&self) -> Self {
        let edges = self.edges().filter(|[from, to]| from != to);
        let edges = edges.map(|[from, to]| [from.min(to), from.max(to)]);
        Self::from_edges(self.vertices(), edges.collect())
    }
}

/// A user's graph, which is read once for all the runs of a workload.
#[derive(Debug)]
pub(crate) struct GraphFile {
    pub path: PathBuf,
    graph: Mutex<Option<Arc<Graph>>>,
}

impl GraphFile {
    pub fn new(path: PathBuf) -> Self {
        let graph = Mutex::default();
        Self { path, graph }
    }

    /// Whether reading it takes well under a second, or fails.
    pub fn is_small(&self) -> bool {
        self.path.metadata().map_or(true, |it| it.len() <= 16 << 20)
    }

    pub fn read(&self, stop: &Arc<AtomicBool>) -> Result<Arc<Graph>, Error> {
        let mut kept = self.graph.lock().unwrap_or_else(PoisonError::into_inner);
        let graph = match kept.take() {
            Some(graph) => graph,
            None => Arc::new(traces::graph::read(&self.path, stop)?),
        };
        Ok(Arc::clone(kept.insert(graph)))
    }
}
