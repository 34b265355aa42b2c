//! Delimited text: finding a table's separator and header, and reading its cells.

use csv_core::{ReadRecordResult, ReaderBuilder};

use super::lines::{LINE_LIMIT, Lines};
use crate::stream::Error;

const CELL_LIMIT: usize = 1024;

/// What stands between the cells of a row.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Separator {
    Delimiter(u8),
    /// Any run of spaces and tabs, which cannot show an empty cell.
    Blanks,
}

impl Separator {
    pub const TAB: Self = Self::Delimiter(b'\t');
    /// Every separator, in the order in which they are tried.
    pub const ALL: &[Self] = &[
        Self::Delimiter(b','),
        Self::Delimiter(b';'),
        Self::TAB,
        Self::Delimiter(b'|'),
        Self::Blanks,
    ];
    pub const DELIMITERS: &[Self] = Self::ALL.split_at(4).0;

    /// Splits a line even between quotation marks, which is good enough to choose a separator.
    pub fn split(self, line: &[u8]) -> impl Iterator<Item = &[u8]> {
        let cells = line.split(move |&byte| match self {
            Self::Delimiter(delimiter) => byte == delimiter,
            Self::Blanks => matches!(byte, b' ' | b'\t'),
        });
        let cells = cells.filter(move |cell| self != Self::Blanks || !cell.is_empty());
        cells.map(|cell| match cell.trim_ascii() {
            [b'"', inner @ .., b'"'] | inner => inner,
        })
    }
}

/// What tells the header and the rows of one kind of table from other lines.
pub(crate) struct Schema {
    pub separators: &'static [Separator],
    /// The number of the column that has this [`plain_title`].
    pub column_titled: fn(&str) -> Option<usize>,
    /// How many different columns a line must name to be the header.
    pub least_titles: u32,
    pub is_row: fn(&[u8], Separator) -> bool,
}

impl Schema {
    /// The first separator under which `line` is a header.
    pub fn header_separator(&self, line: &[u8]) -> Option<Separator> {
        self.separators.iter().copied().find(|separator| {
            let columns = separator.split(line).filter_map(|cell| self.column(cell));
            let named = columns.fold(0u32, |named, column| named | 1 << column);
            named.count_ones() >= self.least_titles
        })
    }

    /// The first separator under which `line` is a row.
    pub fn row_separator(&self, line: &[u8]) -> Option<Separator> {
        let mut separators = self.separators.iter().copied();
        separators.find(|&separator| (self.is_row)(line, separator))
    }

    /// The number of the column that a cell of the header names.
    pub fn column(&self, cell: &[u8]) -> Option<usize> {
        (self.column_titled)(&plain_title(cell))
    }
}

/// The letters and digits of a column's title, in lower case.
pub(crate) fn plain_title(cell: &[u8]) -> String {
    let kept = cell.iter().filter(|byte| byte.is_ascii_alphanumeric());
    kept.map(|it| char::from(it.to_ascii_lowercase())).collect()
}

/// The cells of one row, unquoted.
pub(crate) struct Cells {
    /// `None` if blanks separate the cells.
    reader: Option<csv_core::Reader>,
    text: Vec<u8>,
    /// Where each cell ends in `text`.
    ends: Vec<usize>,
    count: usize,
}

impl Cells {
    pub fn new(separator: Separator) -> Self {
        Self {
            reader: match separator {
                Separator::Delimiter(byte) => Some(ReaderBuilder::new().delimiter(byte).build()),
                Separator::Blanks => None,
            },
            text: vec![0; LINE_LIMIT + 1],
            ends: vec![0; CELL_LIMIT],
            count: 0,
        }
    }

    pub fn is_delimited(&self) -> bool {
        self.reader.is_some()
    }

    /// Reads the current line, and more if a quoted cell goes on.
    pub fn read(&mut self, lines: &mut Lines) -> Result<(), Error> {
        let mut length = 0;
        self.count = 0;
        let Some(reader) = &mut self.reader else {
            for (cell, end) in Separator::Blanks.split(lines.line()).zip(&mut self.ends) {
                self.text[length..][..cell.len()].copy_from_slice(cell);
                length += cell.len();
                (*end, self.count) = (length, self.count + 1);
            }
            return Ok(());
        };
        loop {
            for input in [lines.untrimmed(), b"\n"] {
                let (text, ends) = (&mut self.text[length..], &mut self.ends[self.count..]);
                let (result, _, written, ended) = reader.read_record(input, text, ends);
                length += written;
                self.count += ended;
                match result {
                    ReadRecordResult::InputEmpty => {}
                    ReadRecordResult::Record | ReadRecordResult::End => return Ok(()),
                    ReadRecordResult::OutputFull | ReadRecordResult::OutputEndsFull => {
                        let cause =
                            format!("the row is past the limit of 1 MiB or {CELL_LIMIT} cells");
                        return Err(lines.error(cause, "look for an unclosed quotation mark"));
                    }
                }
            }
            if !lines.advance()? {
                let cause = "the file ends inside a quoted cell";
                return Err(lines.error(cause, "close the quotation mark"));
            }
        }
    }

    /// Refuses a row that ends the file with no line end and has fewer cells than `width`. It may
    /// have lost digits as well as cells.
    pub fn check_not_cut(&self, width: usize, lines: &Lines) -> Result<(), Error> {
        if self.count >= width || !lines.is_unterminated() || self.iter().all(<[u8]>::is_empty) {
            return Ok(());
        }
        Err(lines.error(
            format!(
                "the file is cut: its last row has {} of the {width} cells, and no line end",
                self.count
            ),
            "copy or write the file again; if the row is whole, end it with a line end",
        ))
    }

    pub fn len(&self) -> usize {
        self.count
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        let ends = self.ends[..self.count].iter();
        ends.scan(0, |start, &end| {
            Some(self.text[std::mem::replace(start, end)..end].trim_ascii())
        })
    }
}
