//! The plain CSV that a user writes from a script or a spreadsheet.

mod columns;
mod row;

use std::collections::BTreeMap;

use csv_core::ReadRecordResult;

use super::lines::{LINE_LIMIT, Lines};
use super::record::{Action, Record};
use super::recorder::{Lanes, Recorder, WarpId};
use super::{Fault, Options};
use crate::{Error, Step, Steps, kernel::Split};
use columns::Columns;
use row::Row;

const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];
const CELL_LIMIT: usize = 1024;
const KERNEL_LIMIT: u64 = 1 << 16;

pub(super) fn is_header(line: &[u8]) -> bool {
    header_separator(line).is_some()
}

/// Whether the line is a row of a file that has no header.
pub(super) fn is_row(line: &[u8]) -> bool {
    row_separator(line).is_some()
}

fn header_separator(line: &[u8]) -> Option<u8> {
    SEPARATORS
        .into_iter()
        .find(|&separator| Columns::is_header(line.split(|&b| b == separator)))
}

fn row_separator(line: &[u8]) -> Option<u8> {
    SEPARATORS
        .into_iter()
        .find(|&separator| Row::is_row(line.split(|&b| b == separator)))
}

pub(super) fn read(mut lines: Lines, options: Options) -> Result<Steps, Error> {
    // What comes before the header or the first row is a title.
    let mut start = None;
    while start.is_none() && lines.advance()? {
        let line = lines.line();
        let header = header_separator(line).map(|separator| (separator, true));
        start = header.or(row_separator(line).map(|separator| (separator, false)));
    }
    let (separator, has_header) = start.unwrap_or((b',', false));
    let mut cells = Cells::new(separator);
    let mut columns = Columns::in_order();
    let mut more = start.is_some();
    if has_header {
        cells.read(&mut lines)?;
        columns = Columns::from_header(cells.iter()).map_err(|fault| lines.fault(fault))?;
        more = lines.advance()?;
    }

    let mut recorder = Recorder::new(&options.target);
    while more {
        // A comment needs its blank, or a row that begins with `#N/A` would be dropped unseen.
        if !matches!(lines.line(), [b'#'] | [b'#', b' ', ..]) {
            cells.read(&mut lines)?;
            // Files that were joined end to end repeat their header.
            let row = match Row::parse(&columns, cells.iter(), options.target.gpus) {
                Err(_)
                    if Columns::from_header(cells.iter()).is_ok_and(|again| again == columns) =>
                {
                    Ok(None)
                }
                row => row,
            };
            if let Some(row) = row.map_err(|fault| lines.fault(fault))? {
                record(row, &mut recorder)?;
            }
        }
        more = lines.advance()?;
    }

    let mut warps_on = BTreeMap::<(u32, u32), u64>::new();
    let recording = recorder.finish(|id, _| {
        *warps_on
            .entry((id.kernel, (id.block >> 32) as u32))
            .or_default() += 1;
    })?;
    if warps_on.is_empty() {
        let fix = "add rows under the header, such as `0,0,load,0x1000`";
        return Err(lines.fault(Fault::new("the table has no rows", fix)));
    }
    let kernels = recording.into_kernels(options.target, Some(options.window.unwrap_or(1)));
    Ok(Steps::new(kernels.map(move |(extent, kernel)| {
        let ends = (0..options.target.gpus).scan(0, |end, gpu| {
            *end += warps_on.get(&(extent.kernel, gpu)).unwrap_or(&0);
            Some(*end)
        });
        let kernel = kernel.named(&format!("kernel {}", extent.kernel));
        Ok(Step::Kernel(kernel.split(Split::Pinned {
            ends: ends.collect(),
        })))
    })))
}

/// Each warp is a block of its own, so that it can be sent to its GPU.
fn record(row: Row, recorder: &mut Recorder) -> Result<(), Error> {
    let block = u64::from(row.gpu) << 32 | u64::from(row.warp);
    let id = WarpId {
        kernel: row.kernel,
        block,
        warp: 0,
    };
    if row.delay > 0 {
        recorder.push(id, Lanes::default(), Record::plain(Action::Idle(row.delay)))?;
    }
    recorder.touched.span(row.address, row.bytes);
    let action = Action::Operation(row.kind, row.order, row.scope);
    recorder.push(id, Lanes::default(), Record::plain(action))
}

/// The cells of one row, unquoted.
struct Cells {
    reader: csv_core::Reader,
    text: Vec<u8>,
    ends: Vec<usize>,
    count: usize,
}

impl Cells {
    fn new(separator: u8) -> Self {
        let reader = csv_core::ReaderBuilder::new().delimiter(separator).build();
        Self {
            reader,
            text: vec![0; LINE_LIMIT + 1],
            ends: vec![0; CELL_LIMIT],
            count: 0,
        }
    }

    /// Reads the current line, and more if a quoted cell goes on.
    fn read(&mut self, lines: &mut Lines) -> Result<(), Error> {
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

    fn iter(&self) -> impl Iterator<Item = &[u8]> {
        let ends = self.ends[..self.count].iter();
        ends.scan(0, |start, &end| {
            Some(self.text[std::mem::replace(start, end)..end].trim_ascii())
        })
    }
}
