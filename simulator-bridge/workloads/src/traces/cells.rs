//! The cells of a table that is kept as text.

use csv_core::ReadRecordResult;

use super::Fault;
use super::lines::{LINE_LIMIT, Lines};
use crate::Error;

pub(super) const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];
const CELL_LIMIT: usize = 1024;

/// A line's cells, well enough to choose a separator: one between quotation marks also divides.
pub(super) fn roughly(line: &[u8], separator: u8) -> impl Iterator<Item = &[u8]> {
    let cells = line.split(move |&byte| byte == separator);
    cells.map(|cell| match cell.trim_ascii() {
        [b'"', inner @ .., b'"'] | inner => inner,
    })
}

/// The cells of one row, unquoted.
pub(super) struct Cells {
    reader: csv_core::Reader,
    text: Vec<u8>,
    ends: Vec<usize>,
    count: usize,
}

impl Cells {
    pub fn new(separator: u8) -> Self {
        let reader = csv_core::ReaderBuilder::new().delimiter(separator).build();
        Self {
            reader,
            text: vec![0; LINE_LIMIT + 1],
            ends: vec![0; CELL_LIMIT],
            count: 0,
        }
    }

    /// Reads the current line, and more if a quoted cell goes on.
    pub fn read(&mut self, lines: &mut Lines) -> Result<(), Error> {
        let mut length = 0;
        self.count = 0;
        loop {
            for input in [lines.untrimmed(), b"\n"] {
                let (text, ends) = (&mut self.text[length..], &mut self.ends[self.count..]);
                let (result, _, written, ended) = self.reader.read_record(input, text, ends);
                length += written;
                self.count += ended;
                match result {
                    ReadRecordResult::InputEmpty => {}
                    ReadRecordResult::Record | ReadRecordResult::End => return Ok(()),
                    ReadRecordResult::OutputFull | ReadRecordResult::OutputEndsFull => {
                        let cause =
                            format!("the row is past the limit of 1 MiB or {CELL_LIMIT} cells");
                        return Err(
                            lines.fault(Fault::new(cause, "look for an unclosed quotation mark"))
                        );
                    }
                }
            }
            if !lines.advance()? {
                let fault = Fault::new(
                    "the file ends inside a quoted cell",
                    "close the quotation mark",
                );
                return Err(lines.fault(fault));
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        let ends = self.ends[..self.count].iter();
        ends.scan(0, |start, &end| {
            Some(self.text[std::mem::replace(start, end)..end].trim_ascii())
        })
    }
}
