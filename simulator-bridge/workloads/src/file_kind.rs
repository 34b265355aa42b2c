//! Telling a graph from a trace.
//!
//! `3 4096` is an edge, and also a request in one of Ramulator's formats. A file of such lines is
//! taken for one or the other only if its name, its header or one of its lines settles the matter.

use std::path::Path;
use std::sync::Arc;

use crate::graph::{
    EDGE_LIST_EXTENSIONS, MATRIX_EXTENSIONS, is_comment, is_edge_list_header, is_plain_edge,
    starts_with_vertex_titles, starts_with_vertices,
};
use crate::input::{Lines, has_extension, peeked_lines};
use crate::stream::Error;
use crate::traces::{Format, is_cpu_request};

/// How many lines are looked at to tell an edge list from a file of some other format.
const SAMPLE_LINES: usize = 1000;

#[derive(Clone, Copy)]
pub(crate) enum FileKind {
    Graph,
    Trace,
}

impl FileKind {
    /// The kind that `graph:PATH` or `trace:PATH` chooses, with the path.
    pub fn from_prefix(name: &str) -> Option<(Self, &str)> {
        match name.split_once(':')? {
            ("graph", path) => Some((Self::Graph, path)),
            ("trace", path) => Some((Self::Trace, path)),
            _ => None,
        }
    }

    /// The kind of a file, or `None` if it could be either. Whatever is no graph counts as a trace,
    /// whose reader then says what is wrong with it.
    pub fn of(path: &Path) -> Option<Self> {
        if path.is_dir() {
            Some(Self::Trace)
        } else if has_extension(path, &MATRIX_EXTENSIONS)
            || has_extension(path, &EDGE_LIST_EXTENSIONS)
        {
            Some(Self::Graph)
        } else if path.is_file() {
            Self::from_content(path).unwrap_or(Some(Self::Trace))
        } else {
            // A pipe can be read only once.
            Some(Self::Trace)
        }
    }

    fn from_content(path: &Path) -> Result<Option<Self>, Error> {
        let mut lines = Lines::open(path, &Arc::default())?;
        let start = lines.peek()?;
        let rows = peeked_lines(start).filter(|line| !is_comment(line));
        let rows: Vec<_> = rows.take(SAMPLE_LINES).collect();
        let edges = rows.iter().filter(|row| is_plain_edge(row)).count();
        // A DRAM trace has only `#` comments, and none that names a source and a target.
        let has_graph_comment = (peeked_lines(start).take(SAMPLE_LINES))
            .any(|it| is_comment(it) && (it[0] != b'#' || starts_with_vertex_titles(it)));
        match Format::recognise(start) {
            _ if start.trim_ascii_start().starts_with(b"%") => return Ok(Some(Self::Graph)),
            None if rows.iter().take(3).any(|row| is_edge_list_header(row)) => {
                return Ok(Some(Self::Graph));
            }
            None | Some(Format::Dram) if 2 * edges >= rows.len().max(1) => {}
            _ => return Ok(Some(Self::Trace)),
        }
        if has_graph_comment {
            return Ok(Some(Self::Graph));
        } else if has_extension(path, &["trace"]) && is_cpu_request(rows[0]) {
            return Ok(Some(Self::Trace));
        }
        while lines.advance()? {
            match (lines.line(), is_cpu_request(lines.line())) {
                (line, true) if !starts_with_vertices(line) => return Ok(Some(Self::Trace)),
                (line, false) if is_plain_edge(line) => return Ok(Some(Self::Graph)),
                _ => {}
            }
        }
        Ok(None)
    }
}
