//! Matrix Market files and edge lists.

mod list;
mod matrix;

use std::path::Path;
use std::sync::{Arc, atomic::AtomicBool};

use super::tokens::decimal;
use super::{Fault, Format, dram, lines::Lines, quoted, recognise};
use crate::{Error, graph::Graph};
use list::List;
use matrix::Matrix;

const MOST_VERTICES: u64 = 1 << 24;
const MOST_EDGES: u64 = 1 << 27;
const DIVIDERS: &[u8] = b" \t,;|\"";
const BANNER: &[u8] = b"%matrixmarket";
const BANNER_FIX: &str =
    "begin with a line such as `%%MatrixMarket matrix coordinate real general`";
const MATRIX_EXTENSIONS: [&str; 2] = ["mtx", "mm"];
const LIST_EXTENSIONS: [&str; 4] = ["el", "wel", "edges", "edgelist"];

/// Looks past the extension of a compressed file.
fn has_extension(path: &Path, among: &[&str]) -> bool {
    let name = path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase();
    let extensions = name
        .split('.')
        .skip(1)
        .filter(|it| !matches!(*it, "gz" | "xz"));
    extensions.last().is_some_and(|it| among.contains(&it))
}

/// Whether the file is meant as a graph, and not as a trace.
pub(crate) fn is_graph(path: &Path) -> bool {
    if has_extension(path, &MATRIX_EXTENSIONS) || has_extension(path, &LIST_EXTENSIONS) {
        return true;
    } else if !path.is_file() {
        // A pipe can be read only once.
        return false;
    }
    let Ok(mut lines) = Lines::open(path, &Arc::default()) else {
        return false;
    };
    let start = lines.peek().unwrap_or_default();
    let all = start.split(|byte| b"\r\n".contains(byte));
    let rows: Vec<_> = all.filter(|line| !is_comment(line)).take(1000).collect();
    start.trim_ascii_start().starts_with(b"%")
        || match recognise(start) {
            None if rows.iter().take(3).any(|row| list::is_heading(row)) => true,
            None | Some(Format::Dram) => are_edges(&rows),
            Some(_) => false,
        }
}

/// Whether most rows are two vertices, with at most a weight and a time.
fn are_edges(rows: &[&[u8]]) -> bool {
    let is_plain = |row: &[u8]| {
        // NetworkX ends each with its attributes in braces.
        let numbers = || fields(row).take_while(|field| !field.starts_with(b"{"));
        numbers().count() <= 4 && numbers().all(is_number)
    };
    let edges = rows.iter().filter(|row| is_plain(row));
    let edges = edges.filter_map(|row| Some((row, ends(fields(row), FIRST_TWO)?[1])));
    let edges: Vec<_> = edges.collect();
    // A line of Ramulator's is two numbers too, but its second is the address of a word.
    let vertices = edges.iter().filter(|(row, target)| {
        !dram::is_request(row) || (target % 4 != 0 && *target < MOST_VERTICES)
    });
    2 * edges.len() >= rows.len().max(1) && 4 * vertices.count() >= edges.len()
}

pub(crate) fn read(path: &Path, stop: &Arc<AtomicBool>) -> Result<Graph, Error> {
    let mut lines = Lines::open(path, stop)?;
    let mut reader = Reader {
        needs_banner: has_extension(path, &MATRIX_EXTENSIONS),
        ..Reader::default()
    };
    while lines.advance()? {
        reader.line(&mut lines)?;
    }
    reader.finish().map_err(|fault| lines.fault(fault))
}

/// The words of a line, whatever divides them. They need not be its columns.
fn fields(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    let fields = line.split(|byte| DIVIDERS.contains(byte));
    fields.filter(|field| !field.is_empty())
}

fn is_comment(line: &[u8]) -> bool {
    match fields(line).next() {
        // A spreadsheet's error, such as `#REF!`, stands where a vertex should.
        Some(b"#N/A" | [b'#', b'A'..=b'Z', .., b'A'..=b'Z' | b'0', b'!' | b'?']) => false,
        None => true,
        // After an empty cell it is a label.
        Some([b'#' | b'%', ..] | [b'/', b'/', ..]) => !matches!(line, [b',' | b';' | b'|', ..]),
        Some(_) => false,
    }
}

const FIRST_TWO: [usize; 2] = [0, 1];

fn ends<'a>(cells: impl Iterator<Item = &'a [u8]>, [from, to]: [usize; 2]) -> Option<[u64; 2]> {
    let mut cells = cells.skip(from.min(to));
    let (left, right) = (cells.next()?, cells.nth(from.abs_diff(to).checked_sub(1)?)?);
    let (left, right) = (whole_number(left)?, whole_number(right)?);
    Some(if from < to {
        [left, right]
    } else {
        [right, left]
    })
}

/// Numerical tools write 3 as `3.0` or `3.000e+00`.
fn whole_number(field: &[u8]) -> Option<u64> {
    decimal(field).or_else(|| {
        let number: f64 = str::from_utf8(field).ok()?.parse().ok()?;
        (number >= 0.0 && number.fract() == 0.0).then_some(number as u64)
    })
}

fn is_number(field: &[u8]) -> bool {
    // Fortran writes an exponent with a D.
    let text = String::from_utf8_lossy(field).replace(['d', 'D'], "e");
    text.parse::<f64>().is_ok()
}

fn malformed(expected: &str, line: &[u8]) -> Fault {
    let cause = format!("expected {expected}, found {}", quoted(line));
    Fault::new(cause, "correct the line, or start it with % to skip it")
}

fn too_large(count: u64, what: &str, most: u64) -> Result<(), Fault> {
    if count <= most {
        return Ok(());
    }
    let cause = format!("{count} {what} are past the limit of {most}");
    Err(Fault::new(cause, "simulate a part of the graph"))
}

#[derive(Default)]
struct Reader {
    needs_banner: bool,
    matrix: Option<Matrix>,
    edges: Vec<[u32; 2]>,
    list: List,
}

impl Reader {
    fn line(&mut self, lines: &mut Lines) -> Result<(), Error> {
        let (line, before) = (lines.line(), self.edges.len() as u64);
        let mut marks = fields(line)
            .next()
            .unwrap_or_default()
            .windows(BANNER.len());
        let edge = if marks.any(|it| it.eq_ignore_ascii_case(BANNER)) {
            self.banner(line).map(|()| None)
        } else if is_comment(line) {
            Ok(None)
        } else if let Some(matrix) = &mut self.matrix {
            matrix.entry(line, before)
        } else if self.needs_banner {
            Err(Fault::new(
                "the Matrix Market banner is missing",
                BANNER_FIX,
            ))
        } else {
            Ok(self.list.edge(lines, before)?)
        };
        let edge = edge.map_err(|fault| lines.fault(fault))?;
        self.edges.extend(edge.map(|ends| ends.map(|id| id as u32)));
        too_large(self.edges.len() as u64, "edges", MOST_EDGES).map_err(|fault| lines.fault(fault))
    }

    fn banner(&mut self, line: &[u8]) -> Result<(), Fault> {
        if self.matrix.is_some() || !self.edges.is_empty() {
            return Err(malformed("only one matrix, with its banner first", line));
        }
        self.matrix = Some(Matrix::from_banner(line)?);
        Ok(())
    }

    fn finish(mut self) -> Result<Graph, Fault> {
        let found = self.edges.len() as u64;
        let size = self.matrix.as_ref().and_then(|matrix| matrix.size);
        if let Some([.., entries]) = size.filter(|size| size[2] > found) {
            let cause = format!("the file ends after {found} of its {entries} entries");
            return Err(Fault::damaged(cause));
        } else if found == 0 {
            return Err(Fault::new(
                "the file has no edges",
                "give a Matrix Market file, or two vertex numbers on each line",
            ));
        }
        let vertices = match size {
            Some([rows, columns, _]) => rows.max(columns),
            None => number_from_zero(self.edges.as_flattened_mut()),
        };
        too_large(vertices, "vertices", MOST_VERTICES)?;
        let graph = Graph::from_edges(vertices as usize, self.edges);
        Ok(match self.matrix.is_some_and(|matrix| matrix.mirrored) {
            true => graph.symmetric(),
            false => graph,
        })
    }
}

/// Gives the number of vertices. A list without vertex 0 counts from 1. Ids that leave most of
/// their range unused are labels, and are replaced by their ranks.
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
