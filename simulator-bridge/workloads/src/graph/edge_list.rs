//! Edge lists: tables with an edge in each row, whose header or first row gives the separator.

use super::syntax::{FIRST_TWO, is_number, malformed, vertices_in, words};
use crate::input::{AtLine, Cells, LineError, Lines, Schema, Separator};
use crate::stream::Error;

const SCHEMA: Schema = Schema {
    separators: Separator::ALL,
    column_titled,
    least_titles: 2,
    is_row: |line, separator| vertices_in(separator.split(line), FIRST_TWO).is_some(),
};

/// Column 0 is an edge's source and column 1 its target, under titles such as `src`, `Source Node`
/// or `ToNodeId`. With any other word, as in `src_port`, a title names something else.
fn column_titled(title: &str) -> Option<usize> {
    let fillers = ["vertex", "index", "node", "id"].into_iter();
    match &*fillers.fold(title.to_owned(), |title, word| title.replace(word, "")) {
        "source" | "src" | "from" => Some(0),
        "target" | "destination" | "dest" | "dst" | "to" => Some(1),
        _ => None,
    }
}

#[derive(Clone, Copy)]
struct Header {
    /// The cells that hold an edge's source and target.
    vertex_cells: [usize; 2],
    titles: usize,
}

impl Header {
    fn of<'a>(cells: impl Iterator<Item = &'a [u8]>) -> Option<Self> {
        let columns: Vec<_> = cells.map(|cell| SCHEMA.column(cell)).collect();
        let [source, target] = [0, 1].map(|end| columns.iter().position(|&it| it == Some(end)));
        Some(Self {
            vertex_cells: [source?, target?],
            titles: columns.len(),
        })
    }
}

pub(crate) fn is_edge_list_header(line: &[u8]) -> bool {
    SCHEMA.header_separator(line).is_some()
}

/// Whether the line is a header that starts with the source and the target. It may be a comment,
/// like `# FromNodeId ToNodeId` in the SNAP data sets.
pub(crate) fn starts_with_vertex_titles(line: &[u8]) -> bool {
    let line = line.strip_prefix(b"#").unwrap_or(line);
    let header = SCHEMA
        .header_separator(line)
        .and_then(|it| Header::of(it.split(line)));
    header.is_some_and(|header| header.vertex_cells == FIRST_TWO)
}

/// Whether the line is two vertices, with at most a weight and a time.
pub(crate) fn is_plain_edge(line: &[u8]) -> bool {
    // NetworkX ends each edge with its attributes in braces.
    let numbers = || words(line).take_while(|word| !word.starts_with(b"{"));
    numbers().count() <= 4
        && numbers().all(is_number)
        && vertices_in(numbers(), FIRST_TWO).is_some()
}

/// Whether the line starts with two vertices whose ids are within the limit.
pub(crate) fn starts_with_vertices(line: &[u8]) -> bool {
    vertices_in(words(line), FIRST_TWO).is_some_and(|edge| check_ids(edge).is_ok())
}

pub(super) struct EdgeList {
    cells: Cells,
    header: Option<Header>,
    /// How many cells the first edge has.
    first_width: usize,
}

impl Default for EdgeList {
    fn default() -> Self {
        Self {
            cells: Cells::new(Separator::Blanks),
            header: None,
            first_width: 0,
        }
    }
}

impl EdgeList {
    /// The edge on the current line, after `before` others; none for a title or the header.
    pub fn edge(&mut self, lines: &mut Lines, before: u64) -> Result<Option<[u64; 2]>, Error> {
        if before == 0 && !self.read_preamble(lines)? {
            return Ok(None);
        }
        self.cells.read(lines)?;
        if self.cells.is_delimited() && self.cells.iter().any(hides_an_edge) {
            let cause = "a quoted cell that ends here has a line that reads as an edge";
            return Err(lines.error(cause, "remove the stray quotation marks"));
        }
        let vertex_cells = self.header.map_or(FIRST_TWO, |it| it.vertex_cells);
        let edge = vertices_in(self.cells.iter(), vertex_cells).or_else(|| {
            let has_source = vertex_cells == FIRST_TWO && self.cells.iter().next() != Some(b"");
            edge_with_own_separator(lines.line()).filter(|_| has_source)
        });
        let edge =
            edge.ok_or_else(|| malformed("two vertices, as whole numbers from 0", lines.line()));
        let edge = edge.at_line(lines)?;
        if self.cells.is_delimited() {
            let width = self.header.map_or(self.first_width, |it| it.titles);
            self.cells.check_not_cut(width, lines)?;
        }
        if before < 2 || vertex_cells != FIRST_TWO {
            self.check_width(lines, before)?;
        }
        check_ids(edge).map(|()| Some(edge)).at_line(lines)
    }

    /// Takes in a line while no edge has been read, and tells whether it is meant as the first.
    fn read_preamble(&mut self, lines: &mut Lines) -> Result<bool, Error> {
        let line = lines.untrimmed();
        let starts_with_number = words(line).take(2).any(is_number);
        if let Some(separator) = SCHEMA
            .header_separator(line)
            .filter(|_| !starts_with_number)
        {
            // Tabs and spaces mix freely, unless a cell before the vertices may be empty.
            let is_blank = separator == Separator::TAB && starts_with_vertex_titles(line);
            self.cells = Cells::new(if is_blank {
                Separator::Blanks
            } else {
                separator
            });
            self.cells.read(lines)?;
            self.header = Header::of(self.cells.iter());
            return Ok(false);
        } else if self.header.is_some() {
            // Under a header, any cells may come before the vertices.
            return Ok(words(line).any(is_number));
        } else if starts_with_number {
            let separator = SCHEMA
                .row_separator(line)
                .filter(|&it| it != Separator::TAB);
            self.cells = Cells::new(separator.unwrap_or(Separator::Blanks));
        }
        Ok(starts_with_number)
    }

    /// Refuses a row whose number of cells shows that its vertices may be in other cells.
    fn check_width(&mut self, lines: &Lines, before: u64) -> Result<(), Error> {
        let filled = self.cells.iter().zip(1..).filter(|it| !it.0.is_empty());
        let width = filled.last().map_or(0, |it| it.1);
        if before == 0 {
            self.first_width = width;
        }
        let is_delimited = self.cells.is_delimited();
        let is_misfit = |header: &Header| match header.vertex_cells {
            // R numbers its rows in a first column that has no title.
            FIRST_TWO => {
                let may_be_numbered = is_delimited || lines.line().starts_with(b"\"");
                before == 0 && may_be_numbered && width == header.titles + 1
            }
            _ if is_delimited => width > header.titles,
            // Blanks cannot show an empty cell, or a title of two words.
            _ => width != header.titles,
        };
        match self.header {
            Some(header @ Header { titles, .. }) if is_misfit(&header) => Err(lines.error(
                format!("the line has {width} columns, but the heading has {titles}"),
                "give each column one title, and separate them with commas",
            )),
            None if (self.first_width, width) == (3, 2) => Err(lines.error(
                "the line before has three numbers and this has two, so that may give sizes",
                "remove that line, or add the banner `%%MatrixMarket matrix coordinate pattern general`",
            )),
            _ => Ok(()),
        }
    }
}

fn check_ids(edge: [u64; 2]) -> Result<(), LineError> {
    let Some(id) = edge.into_iter().find(|&id| id > u32::MAX.into()) else {
        return Ok(());
    };
    let cause = format!("vertex {id} is past the limit of {}", u32::MAX);
    Err(LineError::new(cause, "number the vertices from 0"))
}

/// The edge on a line that does not follow the table's separator, or that has a remark after it.
fn edge_with_own_separator(mut line: &[u8]) -> Option<[u64; 2]> {
    // A spreadsheet that kept the line in one cell has quoted it, and may have added empty cells.
    while let [rest @ .., b',' | b';' | b'|' | b' ' | b'\t'] = line {
        line = rest;
    }
    if let [b'"', inner @ .., b'"'] = line
        && !inner.contains(&b'"')
    {
        line = inner;
    }
    let precedes_remark = |pair: &[u8]| {
        b" \t,;|".contains(&pair[0])
            && (pair[1].is_ascii_alphabetic() || b"#%/{".contains(&pair[1]))
    };
    let remark = line.windows(2).position(precedes_remark);
    let line = &line[..remark.unwrap_or(line.len())];
    vertices_in(SCHEMA.row_separator(line)?.split(line), FIRST_TWO)
}

/// Whether a quoted cell runs on over a line with two numbers, as after a stray quotation mark.
fn hides_an_edge(cell: &[u8]) -> bool {
    let mut later = cell.split(|&byte| byte == b'\n').skip(1);
    later.any(|line| words(line).filter(|word| is_number(word)).count() > 1)
}
