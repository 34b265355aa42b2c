//! The plain CSV that a user writes from a script or a spreadsheet.

mod columns;
mod row;

use std::collections::BTreeMap;

use super::cells::{Cells, SEPARATORS, roughly};
use super::lines::Lines;
use super::record::{Action, Record};
use super::recorder::{Lanes, Recorder, WarpId};
use super::{Fault, Options};
use crate::{Error, Step, Steps, kernel::Split};
use columns::Columns;
use row::Row;

const KERNEL_LIMIT: u64 = 1 << 16;

pub(super) fn recognises<'a>(mut lines: impl Iterator<Item = &'a [u8]> + Clone) -> bool {
    lines.clone().any(|line| header_separator(line).is_some())
        || (lines.find(|line| !is_title(line))).is_some_and(|line| row_separator(line).is_some())
}

/// Whether the line can be neither a damaged row nor a header with titles of its own.
fn is_title(line: &[u8]) -> bool {
    let filled = |separator| roughly(line, separator).filter(|it| !it.is_empty()).count();
    match line {
        [b'#', ..] => true,
        [b'0'..=b'9', ..] => false,
        _ => SEPARATORS.into_iter().all(|it| filled(it) < 3),
    }
}

fn header_separator(line: &[u8]) -> Option<u8> {
    SEPARATORS
        .into_iter()
        .find(|&separator| Columns::is_header(roughly(line, separator)))
}

fn row_separator(line: &[u8]) -> Option<u8> {
    SEPARATORS
        .into_iter()
        .find(|&separator| Row::is_row(roughly(line, separator)))
}

/// Reads past any titles and the header, and tells whether a row follows.
fn read_heading(lines: &mut Lines) -> Result<(Cells, Columns, bool), Error> {
    // NumPy writes its header as a comment, so one counts unless a plain header follows.
    let mut commented: Option<(u8, Result<Columns, Error>)> = None;
    while lines.advance()? {
        let line = lines.line();
        match (header_separator(line), commented.take()) {
            (Some(separator), earlier) if line.starts_with(b"#") => {
                let columns = Columns::from_comment(roughly(line, separator));
                let columns = columns.map_err(|fault| lines.fault(fault));
                let earlier = earlier.filter(|(_, it)| it.is_ok() && columns.is_err());
                commented = earlier.or(Some((separator, columns)));
            }
            (Some(separator), _) => {
                let mut cells = Cells::new(separator);
                cells.read(lines)?;
                let columns = Columns::from_header(cells.iter());
                let columns = columns.map_err(|fault| lines.fault(fault))?;
                return Ok((cells, columns, lines.advance()?));
            }
            (None, Some((separator, columns))) if !line.starts_with(b"#") => {
                let separator = row_separator(line).unwrap_or(separator);
                return Ok((Cells::new(separator), columns?, true));
            }
            (None, earlier) => match row_separator(line) {
                Some(separator) => return Ok((Cells::new(separator), Columns::in_order(), true)),
                None => commented = earlier,
            },
        }
    }
    Ok((Cells::new(b','), Columns::in_order(), false))
}

pub(super) fn read(mut lines: Lines, options: Options) -> Result<Steps, Error> {
    let (mut cells, columns, mut more) = read_heading(&mut lines)?;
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
