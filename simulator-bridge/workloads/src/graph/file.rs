//! Reading a user's graph from a Matrix Market file or an edge list.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, atomic::AtomicBool};

use super::csr::Graph;
use super::edge_list::EdgeList;
use super::matrix_market::{BANNER_FIX, Matrix, is_banner};
use super::syntax::{MOST_EDGES, MOST_VERTICES, check_limit, is_comment, malformed};
use crate::input::{AtLine, LineError, Lines, has_extension};
use crate::stream::Error;

pub(crate) const MATRIX_EXTENSIONS: [&str; 2] = ["mtx", "mm"];
pub(crate) const EDGE_LIST_EXTENSIONS: [&str; 4] = ["el", "wel", "edges", "edgelist"];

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

    /// Whether reading the file takes well under a second, or fails at once.
    pub fn is_small(&self) -> bool {
        self.path.metadata().map_or(true, |it| it.len() <= 16 << 20)
    }

    pub fn read(&self, stop: &Arc<AtomicBool>) -> Result<Arc<Graph>, Error> {
        let mut kept = self.graph.lock().unwrap_or_else(PoisonError::into_inner);
        let graph = match kept.take() {
            Some(graph) => graph,
            None => Arc::new(read(&self.path, stop)?),
        };
        Ok(Arc::clone(kept.insert(graph)))
    }
}

fn read(path: &Path, stop: &Arc<AtomicBool>) -> Result<Graph, Error> {
    let mut lines = Lines::open(path, stop)?;
    let mut reader = Reader {
        needs_banner: has_extension(path, &MATRIX_EXTENSIONS),
        ..Reader::default()
    };
    while lines.advance()? {
        reader.line(&mut lines)?;
    }
    reader.finish().at_line(&lines)
}

#[derive(Default)]
struct Reader {
    needs_banner: bool,
    matrix: Option<Matrix>,
    edges: Vec<[u32; 2]>,
    list: EdgeList,
}

impl Reader {
    fn line(&mut self, lines: &mut Lines) -> Result<(), Error> {
        let (line, before) = (lines.line(), self.edges.len() as u64);
        let edge = if is_banner(line) {
            self.banner(line).map(|()| None)
        } else if is_comment(line) {
            Ok(None)
        } else if let Some(matrix) = &mut self.matrix {
            matrix.entry(line, before)
        } else if self.needs_banner {
            let cause = "the Matrix Market banner is missing";
            Err(LineError::new(cause, BANNER_FIX))
        } else {
            Ok(self.list.edge(lines, before)?)
        };
        let edge = edge.at_line(lines)?;
        self.edges.extend(edge.map(|ids| ids.map(|id| id as u32)));
        check_limit(self.edges.len() as u64, "edges", MOST_EDGES).at_line(lines)
    }

    fn banner(&mut self, line: &[u8]) -> Result<(), LineError> {
        if self.matrix.is_some() || !self.edges.is_empty() {
            return Err(malformed("only one matrix, with its banner first", line));
        }
        self.matrix = Some(Matrix::from_banner(line)?);
        Ok(())
    }

    fn finish(mut self) -> Result<Graph, LineError> {
        let found = self.edges.len() as u64;
        let size = self.matrix.as_ref().and_then(|matrix| matrix.size);
        if let Some([.., entries]) = size.filter(|size| size[2] > found) {
            let cause = format!("the file ends after {found} of its {entries} entries");
            return Err(LineError::damaged(cause));
        } else if found == 0 {
            return Err(LineError::new(
                "the file has no edges",
                "give a Matrix Market file, or two vertex numbers on each line",
            ));
        }
        let vertices = match size {
            Some([rows, columns, _]) => rows.max(columns),
            None => number_from_zero(self.edges.as_flattened_mut()),
        };
        check_limit(vertices, "vertices", MOST_VERTICES)?;
        let graph = Graph::from_edges(vertices as usize, self.edges);
        Ok(match self.matrix.is_some_and(|matrix| matrix.mirrored) {
            true => graph.symmetric(),
            false => graph,
        })
    }
}

/// Renumbers `ids` from 0 and returns the number of vertices. A list without vertex 0 counts from
/// 1. Ids that leave most of their range unused are labels, and are replaced by their ranks.
fn number_from_zero(ids: &mut [u32]) -> u64 {
    let mut used = ids.to_vec();
    used.sort_unstable();
    used.dedup();
    let base = used[0].min(1);
    let range = u64::from(used[used.len() - 1] - base) + 1;
    if range <= 4 * used.len() as u64 {
        ids.iter_mut().for_each(|id| *id -= base);
        return range;
    }
    for id in ids {
        *id = used.partition_point(|other| other < id) as u32;
    }
    used.len() as u64
}
