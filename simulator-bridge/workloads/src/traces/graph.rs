//! Matrix Market files and edge lists.

use std::path::Path;
use std::sync::{Arc, atomic::AtomicBool};

use super::tokens::decimal;
use super::{Fault, dram, lines::Lines, quoted, recognise};
use crate::{Error, graph::Graph};

const MOST_VERTICES: u64 = 1 << 24;
const MOST_EDGES: u64 = 1 << 27;
const BANNER: &[u8] = b"%matrixmarket";
const BANNER_FIX: &str =
    "begin with a line such as `%%MatrixMarket matrix coordinate real general`";
const MATRIX_EXTENSIONS: [&str; 2] = ["mtx", "mm"];
const LIST_EXTENSIONS: [&str; 4] = ["el", "wel", "edges", "edgelist"];
/// What a heading may call the two ends of an edge.
const TITLES: [[&str; 3]; 2] = [["source", "src", "from"], ["target", "dst", "to"]];

fn has_extension(path: &Path, among: &[&str]) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let mut extensions = name.split('.').skip(1);
    extensions.any(|it| among.contains(&it.to_lowercase().as_str()))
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
    let edges = rows.iter().filter(|row| {
        !fields(row)
            .nth(2)
            .is_some_and(|it| it[0].is_ascii_alphabetic())
    });
    let targets = edges.filter_map(|row| Some(ends(row, FIRST_TWO)?[1]));
    if start.trim_ascii_start().starts_with(b"%") {
        true
    } else if recognise(start).is_none() {
        2 * targets.count() >= rows.len().max(1)
            || rows.iter().take(3).any(|row| titled(row).is_some())
    } else {
        // A line of Ramulator's is two numbers too, but its second is the address of a word.
        let vertices = targets.filter(|id| id % 4 != 0 && *id < MOST_VERTICES);
        rows.first().is_some_and(|row| dram::is_request(row)) && 4 * vertices.count() >= rows.len()
    }
}

pub(crate) fn read(path: &Path, stop: &Arc<AtomicBool>) -> Result<Graph, Error> {
    let mut lines = Lines::open(path, stop)?;
    let mut reader = Reader {
        needs_banner: has_extension(path, &MATRIX_EXTENSIONS),
        ..Reader::default()
    };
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
    match fields(line).next() {
        // A spreadsheet's error, such as `#REF!`, stands where a vertex should.
        Some(b"#N/A" | [b'#', b'A'..=b'Z', .., b'A'..=b'Z' | b'0', b'!' | b'?']) => false,
        None | Some([b'#' | b'%', ..] | [b'/', b'/', ..]) => true,
        Some(_) => false,
    }
}

const FIRST_TWO: [usize; 2] = [0, 1];

fn ends(line: &[u8], columns: [usize; 2]) -> Option<[u64; 2]> {
    let [from, to] = columns.map(|column| whole_number(fields(line).nth(column)?));
    Some([from?, to?])
}

/// Numerical tools write 3 as `3.0` or `3.000e+00`.
fn whole_number(field: &[u8]) -> Option<u64> {
    decimal(field).or_else(|| {
        let number: f64 = str::from_utf8(field).ok()?.parse().ok()?;
        (number >= 0.0 && number.fract() == 0.0).then_some(number as u64)
    })
}

/// The columns of an edge's ends, if this is a heading that names them.
fn titled(line: &[u8]) -> Option<[usize; 2]> {
    // A data frame's row numbers have no title.
    let untitled = usize::from(line.starts_with(b",") || line.starts_with(b"\"\","));
    let [from, to] = TITLES.map(|titles| {
        fields(line).position(|it| {
            titles
                .iter()
                .any(|title| it.eq_ignore_ascii_case(title.as_bytes()))
        })
    });
    Some([from? + untitled, to? + untitled])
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
                BANNER_FIX,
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
        let Some([row, column]) = ends(line, FIRST_TWO).filter(|_| numbers.count() >= self.values)
        else {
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
    needs_banner: bool,
    matrix: Option<Matrix>,
    edges: Vec<[u32; 2]>,
    /// The fields of an edge list's first edge.
    width: usize,
    /// The columns that its heading names.
    columns: Option<[usize; 2]>,
}

impl Reader {
    fn line(&mut self, line: &[u8]) -> Result<(), Fault> {
        let first = fields(line).next().unwrap_or_default();
        if first
            .windows(BANNER.len())
            .any(|it| it.eq_ignore_ascii_case(BANNER))
        {
            if self.matrix.is_some() || !self.edges.is_empty() {
                return Err(malformed("only one matrix, with its banner first", line));
            }
            self.matrix = Some(Matrix::from_banner(line)?);
            return Ok(());
        } else if is_comment(line) {
            return Ok(());
        }
        let edge = match &mut self.matrix {
            Some(matrix) => matrix.entry(line, self.edges.len() as u64)?,
            None if self.needs_banner => {
                return Err(Fault::new(
                    "the Matrix Market banner is missing",
                    BANNER_FIX,
                ));
            }
            None => self.listed(line)?,
        };
        self.edges.extend(edge.map(|ends| ends.map(|id| id as u32)));
        too_large(self.edges.len() as u64, "edges", MOST_EDGES)
    }

    /// The edge on this line of a list, unless it is a heading.
    fn listed(&mut self, line: &[u8]) -> Result<Option<[u64; 2]>, Fault> {
        let Some(edge) = ends(line, self.columns.unwrap_or(FIRST_TWO)) else {
            if !self.edges.is_empty() || fields(line).take(2).any(is_number) {
                return Err(malformed("two vertices, as whole numbers from 0", line));
            }
            self.columns = titled(line).or(self.columns);
            return Ok(None);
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
