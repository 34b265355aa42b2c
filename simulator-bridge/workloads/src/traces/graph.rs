//! Matrix Market files and edge lists.

use std::path::Path;
use std::sync::{Arc, atomic::AtomicBool};

use super::tokens::decimal;
use super::{Fault, dram, lines::Lines, quoted, recognise};
use crate::{Error, graph::Graph};

const MOST_VERTICES: u64 = 1 << 24;
const MOST_EDGES: u64 = 1 << 27;
const BANNER: &[u8] = b"%matrixmarket";
const EXTENSIONS: [&str; 6] = ["mtx", "mm", "el", "wel", "edges", "edgelist"];

/// Whether the file is meant as a graph, and not as a trace.
pub(crate) fn is_graph(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let mut extensions = name.split('.').skip(1);
    if extensions.any(|it| EXTENSIONS.contains(&it.to_lowercase().as_str())) {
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
    let edges = rows.iter().filter(|row| {
        !fields(row)
            .nth(2)
            .is_some_and(|it| it[0].is_ascii_alphabetic())
    });
    let targets = edges.filter_map(|row| Some(ends(row)?[1]));
    if start.trim_ascii_start().starts_with(b"%") {
        true
    } else if recognise(start).is_none() {
        2 * targets.count() >= rows.len().max(1)
    } else {
        // A line of Ramulator's is two numbers too, but its second is the address of a word.
        let vertices = targets.filter(|id| id % 4 != 0 && *id < MOST_VERTICES);
        rows.first().is_some_and(|row| dram::is_request(row)) && 4 * vertices.count() >= rows.len()
    }
}

pub(crate) fn read(path: &Path, stop: &Arc<AtomicBool>) -> Result<Graph, Error> {
    let mut lines = Lines::open(path, stop)?;
    let mut reader = Reader::default();
    while lines.advance()? {
        let read = reader.line(lines.line());
        read.map_err(|fault| lines.fault(fault))?;
    }
    reader.finish().map_err(|fault| lines.fault(fault))
}

fn fields(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    let fields = line.split(|byte| b" \t,;|\"".contains(byte));
    fields.filter(|field| !field.is_empty())
}

fn is_comment(line: &[u8]) -> bool {
    let first = fields(line).next();
    first.is_none_or(|it| matches!(it, [b'#' | b'%', ..] | [b'/', b'/', ..]))
}

fn ends(line: &[u8]) -> Option<[u64; 2]> {
    let mut fields = fields(line);
    Some([decimal(fields.next()?)?, decimal(fields.next()?)?])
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

/// What a Matrix Market file says of itself.
struct Matrix {
    /// The numbers after an entry's row and column.
    values: usize,
    mirrored: bool,
    /// Rows, columns and entries, once their line has been read.
    size: Option<[u64; 3]>,
}

impl Matrix {
    fn from_banner(line: &[u8]) -> Result<Self, Fault> {
        let line = line.to_ascii_lowercase();
        let words: Vec<_> = fields(&line).skip(1).collect();
        let expected = |what| {
            Fault::new(
                format!(
                    "expected {what} in the banner, found {}",
                    quoted(&words.join(&b' '))
                ),
                "write it as `%%MatrixMarket matrix coordinate real general`",
            )
        };
        match words[..] {
            [b"matrix", b"array", ..] => Err(Fault::new(
                "this is a dense array, which has no irregular structure",
                "save it as a sparse matrix, in the coordinate format",
            )),
            [b"matrix", b"coordinate", field, symmetry] => Ok(Self {
                values: match field {
                    b"pattern" => 0,
                    b"real" | b"double" | b"integer" | b"unsigned-integer" => 1,
                    b"complex" => 2,
                    _ => return Err(expected("real, integer, complex or pattern")),
                },
                mirrored: match symmetry {
                    b"general" => false,
                    b"symmetric" | b"skew-symmetric" | b"hermitian" => true,
                    _ => return Err(expected("general, symmetric, skew-symmetric or hermitian")),
                },
                size: None,
            }),
            _ => Err(expected("`matrix coordinate`, a type and a symmetry")),
        }
    }

    /// The entry on this line, counted from 0, unless it is the line of sizes.
    fn entry(&mut self, line: &[u8], before: u64) -> Result<Option<[u64; 2]>, Fault> {
        let Some([rows, columns, entries]) = self.size else {
            let numbers: Option<Vec<_>> = fields(line).map(decimal).collect();
            let Some(&[rows, columns, entries]) = numbers.as_deref() else {
                return Err(malformed("the numbers of rows, columns and entries", line));
            };
            too_large(rows.max(columns), "rows or columns", MOST_VERTICES)?;
            too_large(entries, "entries", MOST_EDGES)?;
            if self.mirrored && rows != columns {
                return Err(malformed("a symmetric matrix to be square", line));
            }
            self.size = Some([rows, columns, entries]);
            return Ok(None);
        };
        let numbers = fields(line).skip(2).take_while(|field| is_number(field));
        let Some([row, column]) = ends(line).filter(|_| numbers.count() >= self.values) else {
            let form = ["a row and a column", "a row, a column and a value"];
            return Err(malformed(form[self.values.min(1)], line));
        };
        if !(1..=rows).contains(&row) || !(1..=columns).contains(&column) {
            return Err(Fault::new(
                format!("entry ({row}, {column}) is outside the {rows} x {columns} matrix"),
                "count rows and columns from 1, or correct the line of sizes",
            ));
        } else if before == entries {
            return Err(Fault::new(
                format!("there are more entries than the {entries} that the file declares"),
                "correct the line of sizes",
            ));
        }
        Ok(Some([row - 1, column - 1]))
    }
}

#[derive(Default)]
struct Reader {
    matrix: Option<Matrix>,
    edges: Vec<[u32; 2]>,
    /// The fields of an edge list's first edge.
    width: usize,
}

impl Reader {
    fn line(&mut self, line: &[u8]) -> Result<(), Fault> {
        let is_banner = |word: &[u8]| word.to_ascii_lowercase().ends_with(BANNER);
        if is_comment(line) {
            if fields(line).next().is_some_and(is_banner) {
                if self.matrix.is_some() || !self.edges.is_empty() {
                    return Err(malformed("only one matrix, with its banner first", line));
                }
                self.matrix = Some(Matrix::from_banner(line)?);
            }
            return Ok(());
        }
        let edge = match &mut self.matrix {
            Some(matrix) => matrix.entry(line, self.edges.len() as u64)?,
            None => self.listed(line)?,
        };
        self.edges.extend(edge.map(|ends| ends.map(|id| id as u32)));
        too_large(self.edges.len() as u64, "edges", MOST_EDGES)
    }

    /// The edge on this line of a list, unless it is a heading.
    fn listed(&mut self, line: &[u8]) -> Result<Option<[u64; 2]>, Fault> {
        let Some(edge) = ends(line) else {
            return match self.edges.is_empty() && !fields(line).take(2).any(is_number) {
                true => Ok(None),
                false => Err(malformed("two vertices, as whole numbers from 0", line)),
            };
        };
        let width = fields(line).count();
        if self.edges.is_empty() {
            self.width = width;
        } else if self.edges.len() == 1 && (self.width, width) == (3, 2) {
            return Err(Fault::new(
                "the line before has three numbers and this has two, so that may give sizes",
                "remove that line, or add the banner `%%MatrixMarket matrix coordinate pattern general`",
            ));
        }
        match edge.into_iter().find(|&id| id > u32::MAX.into()) {
            Some(id) => Err(Fault::new(
                format!("vertex {id} is past the limit of {}", u32::MAX),
                "number the vertices from 0",
            )),
            None => Ok(Some(edge)),
        }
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
