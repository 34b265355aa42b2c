//! Traces in CSV, as a user writes them from a script or a spreadsheet.

mod columns;
mod row;

use std::collections::BTreeMap;

use crate::input::{AtLine, Cells, Lines, Schema, Separator};
use crate::stream::{BlockMapping, Error, Steps};
use crate::traces::recording::{Action, RecordSorter, ReplayOptions, Value, WarpId};
use columns::{Column, Columns};
use row::Row;

const SCHEMA: Schema = Schema {
    separators: Separator::DELIMITERS,
    column_titled: |title| Column::titled(title).map(|column| column as usize),
    // Four columns are required. Taking three for a header lets the error name the missing one.
    least_titles: 3,
    is_row: |line, separator| Row::is_row(separator.split(line)),
};

/// Stands for the CPU among the numbers of GPUs, so that the cores' threads are a kernel's last blocks.
const CPU: u32 = u32::MAX;

pub(super) fn recognises<'a>(mut lines: impl Iterator<Item = &'a [u8]> + Clone) -> bool {
    let first_row = lines.clone().find(|line| !is_title(line));
    lines.any(|line| SCHEMA.header_separator(line).is_some())
        || first_row.is_some_and(|line| SCHEMA.row_separator(line).is_some())
}

/// Whether the line is a comment or a title: neither a damaged row nor a header of unknown columns.
fn is_title(line: &[u8]) -> bool {
    let filled = |separator: &Separator| separator.split(line).filter(|it| !it.is_empty()).count();
    match line {
        [b'#', ..] => true,
        [b'0'..=b'9', ..] => false,
        _ => SCHEMA.separators.iter().all(|it| filled(it) < 3),
    }
}

/// Reads past any titles and the header, and tells whether a row follows.
fn read_header(lines: &mut Lines) -> Result<(Cells, Columns, bool), Error> {
    // NumPy writes its header as a comment, so one counts unless a plain header follows.
    let mut commented: Option<(Separator, Result<Columns, Error>)> = None;
    while lines.advance()? {
        let line = lines.line();
        match (SCHEMA.header_separator(line), commented.take()) {
            (Some(separator), earlier) if line.starts_with(b"#") => {
                let columns = Columns::from_comment(separator.split(line)).at_line(lines);
                let earlier = earlier.filter(|(_, it)| it.is_ok() && columns.is_err());
                commented = earlier.or(Some((separator, columns)));
            }
            (Some(separator), _) => {
                let mut cells = Cells::new(separator);
                cells.read(lines)?;
                let columns = Columns::from_header(cells.iter()).at_line(lines)?;
                return Ok((cells, columns, lines.advance()?));
            }
            (None, Some((separator, columns))) if !line.starts_with(b"#") => {
                let separator = SCHEMA.row_separator(line).unwrap_or(separator);
                return Ok((Cells::new(separator), columns?, true));
            }
            (None, earlier) => match SCHEMA.row_separator(line) {
                Some(separator) => return Ok((Cells::new(separator), Columns::in_order(), true)),
                None => commented = earlier,
            },
        }
    }
    Ok((Cells::new(Separator::Blanks), Columns::in_order(), false))
}

pub(super) fn read(mut lines: Lines, mut options: ReplayOptions) -> Result<Steps, Error> {
    let (mut cells, columns, mut more) = read_header(&mut lines)?;
    let mut sorter = RecordSorter::new(&options.target);
    // Without a header, the widest row so far shows how many cells a whole row has.
    let mut width = columns.titles;
    let mut bad_value = None;
    while more {
        // A comment needs its blank, or a row that begins with `#N/A` would be dropped unseen.
        if !matches!(lines.line(), [b'#'] | [b'#', b' ', ..]) {
            cells.read(&mut lines)?;
            // Below the least number of cells, the row's own error says more.
            if cells.len() >= columns.least {
                cells.check_not_cut(width, &lines)?;
            }
            // Files that were joined end to end repeat their header.
            let is_header = || Columns::from_header(cells.iter()).is_ok_and(|it| it == columns);
            let row = Row::parse(&columns, cells.iter(), &options.target);
            let row = row.or_else(|error| is_header().then_some(None).ok_or(error));
            if let Some(mut row) = row.at_line(&lines)? {
                cells.check_not_cut(width, &lines)?;
                if columns.titles == 0 {
                    width = width.max(cells.len());
                }
                options.has_values |= row.is_wait;
                let value = std::mem::replace(&mut row.value, Ok(None));
                let value = value.unwrap_or_else(|error| {
                    bad_value.get_or_insert_with(|| Err(error).at_line(&lines));
                    None
                });
                if options.has_values {
                    bad_value.take().unwrap_or(Ok(()))?;
                }
                record(row, value, options.target.line_bytes.into(), &mut sorter)?;
            }
        }
        more = lines.advance()?;
    }

    let mut warps_on = BTreeMap::<(u32, u32), u64>::new();
    let mut cores_of = BTreeMap::<u32, Vec<u32>>::new();
    let recording = sorter.finish(&mut |id, _| match (id.block >> 32) as u32 {
        CPU => cores_of.entry(id.kernel).or_default().push(id.block as u32),
        gpu => *warps_on.entry((id.kernel, gpu)).or_default() += 1,
    })?;
    if warps_on.is_empty() && cores_of.is_empty() {
        let fix = "add rows under the header, such as `0,0,load,0x1000`";
        return Err(lines.error("the table has no rows", fix));
    }
    let kernels = recording.into_kernels(&options, Some(1));
    Ok(Steps::of_kernels(kernels.map(move |(number, kernel)| {
        let ends = (0..options.target.gpus).scan(0, |end, gpu| {
            *end += warps_on.get(&(number, gpu)).unwrap_or(&0);
            Some(*end)
        });
        let ends = ends.collect();
        (kernel.named(&format!("kernel {number}")))
            .with_cores(cores_of.remove(&number).unwrap_or_default())
            .mapped(BlockMapping::Pinned { ends })
    })))
}

/// Records a row. Each warp is a block of its own, so that it can be sent to its GPU.
fn record(
    row: Row,
    value: Option<Value>,
    line_bytes: u64,
    sorter: &mut RecordSorter,
) -> Result<(), Error> {
    let id = WarpId::new(
        row.kernel,
        u64::from(row.gpu.unwrap_or(CPU)) << 32 | u64::from(row.warp),
        0,
    );
    if row.delay > 0 {
        sorter.push_action(id, Action::Idle(row.delay))?;
    }
    let (mut address, end) = (row.address, row.address + row.bytes);
    loop {
        // A core makes one access for each line.
        let stop = row
            .gpu
            .map_or(end.min((address + 1).next_multiple_of(line_bytes)), |_| end);
        if let Some(value) = value {
            sorter.push_action(id, Action::Value(value))?;
        }
        sorter.touched.span(address, stop - address);
        sorter.push_action(id, Action::Operation(row.kind, row.order, row.scope))?;
        if stop == end {
            return Ok(());
        }
        address = stop;
    }
}
