//! The lines of an edge list. Its heading, or else its first edge, decides what divides them all.

use super::{DIVIDERS, FIRST_TWO, ends, fields, is_number, malformed};
use crate::Error;
use crate::traces::cells::{Cells, SEPARATORS, roughly};
use crate::traces::{Fault, lines::Lines};

/// What a heading may call the two ends of an edge.
const TITLES: [&[&str]; 2] = [
    &["source", "src", "from"],
    &["target", "destination", "dest", "dst", "to"],
];
/// What a title may have besides. With any other word, as in `src_port`, it names something else.
const FILLERS: [&str; 4] = ["vertex", "index", "node", "id"];

#[derive(Default)]
pub(super) struct List {
    /// None if blanks divide the columns.
    cells: Option<Cells>,
    /// The columns of an edge's ends, if a heading names them, and how many it has.
    heading: Option<([usize; 2], usize)>,
    /// The columns of the first edge.
    width: usize,
}

impl List {
    /// The edge on the current line, unless that is a title or a heading.
    pub fn edge(&mut self, lines: &mut Lines, before: u64) -> Result<Option<[u64; 2]>, Error> {
        if before == 0 && !self.begin(lines)? {
            return Ok(None);
        }
        let columns = self.heading.map_or(FIRST_TWO, |it| it.0);
        let (edge, width) = match &mut self.cells {
            Some(cells) => {
                cells.read(lines)?;
                if cells.iter().any(swallows_an_edge) {
                    let cause = "a quoted cell that ends here has a line that reads as an edge";
                    return Err(lines.fault(Fault::new(cause, "remove the stray quotation marks")));
                }
                let is_loose = columns == FIRST_TWO && cells.iter().next() != Some(b"");
                let loose = || loose_ends(lines.line()).filter(|_| is_loose);
                (
                    ends(cells.iter(), columns).or_else(loose),
                    width(cells.iter()),
                )
            }
            None if columns == FIRST_TWO => {
                (loose_ends(lines.line()), fields(lines.line()).count())
            }
            None => (
                ends(words(lines.line()), columns),
                words(lines.line()).count(),
            ),
        };
        let may_be_numbered = self.cells.is_some() || lines.line().starts_with(b"\"");
        let edge =
            edge.ok_or_else(|| malformed("two vertices, as whole numbers from 0", lines.line()));
        let edge = edge.and_then(|edge| self.check(edge, (width, may_be_numbered), before));
        edge.map(Some).map_err(|fault| lines.fault(fault))
    }

    /// Takes in a line while no edge has been read, and tells whether it is meant as the first.
    fn begin(&mut self, lines: &mut Lines) -> Result<bool, Error> {
        let line = lines.untrimmed();
        if fields(line).take(2).any(is_number) || self.is_labelled_edge(line) {
            if self.heading.is_none() {
                let is_edge = |cells: &[&[u8]]| ends(cells.iter().copied(), FIRST_TWO).is_some();
                self.cells = separator(line, is_edge)
                    .filter(|&it| it != b'\t')
                    .map(Cells::new);
            }
            return Ok(true);
        } else if is_heading(line) {
            // Tabs and blanks mix freely, unless a cell before the vertices may be empty.
            let is_blank =
                |it| it == b'\t' && titled(&Vec::from_iter(words(line))) == Some(FIRST_TWO);
            let separator = separator(line, |cells| titled(cells).is_some());
            self.cells = separator.filter(|&it| !is_blank(it)).map(Cells::new);
            let titles: Vec<_> = match &mut self.cells {
                Some(cells) => {
                    cells.read(lines)?;
                    cells.iter().collect()
                }
                None => words(line).collect(),
            };
            self.heading = titled(&titles).map(|columns| (columns, titles.len()));
        }
        Ok(false)
    }

    /// Under a heading, any columns may come before the vertices.
    fn is_labelled_edge(&self, line: &[u8]) -> bool {
        self.heading.is_some() && fields(line).any(is_number) && !is_heading(line)
    }

    fn check(
        &mut self,
        edge: [u64; 2],
        (width, may_be_numbered): (usize, bool),
        before: u64,
    ) -> Result<[u64; 2], Fault> {
        if before == 0 {
            self.width = width;
        }
        // Blanks cannot show an empty cell, or a title of two words.
        let is_misfit = |(columns, titles): ([usize; 2], usize)| match self.cells {
            // R numbers its rows in a first column that has no title.
            _ if columns == FIRST_TWO => before == 0 && may_be_numbered && width == titles + 1,
            Some(_) => width > titles,
            None => width != titles,
        };
        if let Some((_, titles)) = self.heading.filter(|&it| is_misfit(it)) {
            return Err(Fault::new(
                format!("the line has {width} columns, but the heading has {titles}"),
                "give each column one title, and separate them with commas",
            ));
        } else if self.heading.is_none() && (before, self.width, width) == (1, 3, 2) {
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
            None => Ok(edge),
        }
    }
}

fn words(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    let words = line.split(|byte| b" \t\"".contains(byte));
    words.filter(|word| !word.is_empty())
}

/// The first two numbers, whatever divides them, unless that shows an empty cell.
fn loose_ends(line: &[u8]) -> Option<[u64; 2]> {
    let rest = line.iter().skip_while(|byte| !byte.is_ascii_digit());
    let gap = rest.skip_while(|byte| !DIVIDERS.contains(byte));
    let gap = gap.take_while(|byte| !byte.is_ascii_digit());
    let has_empty_cell = gap.filter(|byte| b",;|".contains(byte)).count() > 1;
    ends(fields(line), FIRST_TWO).filter(|_| !has_empty_cell)
}

fn swallows_an_edge(cell: &[u8]) -> bool {
    let mut later = cell.split(|&byte| byte == b'\n').skip(1);
    later.any(|line| fields(line).filter(|field| is_number(field)).count() > 1)
}

/// Up to the last cell that is filled.
fn width<'a>(cells: impl Iterator<Item = &'a [u8]>) -> usize {
    let filled = cells.zip(1..).filter(|it| !it.0.is_empty());
    filled.last().map_or(0, |it| it.1)
}

/// The first under which the line's cells fit.
fn separator(line: &[u8], fit: impl Fn(&[&[u8]]) -> bool) -> Option<u8> {
    let mut all = SEPARATORS.into_iter();
    all.find(|&it| fit(&Vec::from_iter(roughly(line, it))))
}

/// Whether the line names the two ends of an edge.
pub(super) fn is_heading(line: &[u8]) -> bool {
    separator(line, |cells| titled(cells).is_some()).is_some()
        || titled(&Vec::from_iter(words(line))).is_some()
}

/// The columns of an edge's ends, under titles such as `src`, `Source Node` or `ToNodeId`.
fn titled(cells: &[&[u8]]) -> Option<[usize; 2]> {
    let bare = |cell: &&[u8]| {
        let title = String::from_utf8_lossy(cell).to_lowercase();
        let title = title.replace([' ', '_', '-', '.'], "");
        (FILLERS.iter()).fold(title, |title, filler| title.replace(filler, ""))
    };
    let bare: Vec<String> = cells.iter().map(bare).collect();
    let [from, to] = TITLES.map(|titles| bare.iter().position(|it| titles.contains(&&it[..])));
    Some([from?, to?])
}
